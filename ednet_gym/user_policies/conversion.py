"""Recognizes which kind of policy a user has given, and checks its answers."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ednet_gym.core.errors import EdNetError, as_path, require_choice
from ednet_gym.core.formats import read_array
from ednet_gym.core.policies import (
    SUM_TOLERANCE,
    Policy,
    TablePolicy,
    checked_answers,
    probabilities_of,
)
from ednet_gym.core.spaces import MAX_PAIRS, Spaces
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.user_policies.from_d3rlpy import d3rlpy_policy
from ednet_gym.user_policies.from_stable_baselines import stable_baselines_policy
from ednet_gym.user_policies.libraries import is_from

_CALLS = 3
_ROWS_REPEATED = 32


def as_policy(
    given: Any, spaces: Spaces, observation: str | None = None, *, check_always: bool = False
) -> Policy:
    """Make a policy from an array, an .npy file, a callable, a model or an object with a memory.

    A callable must give the same answers when it is asked again. That is checked on a sample of its
    inputs, or on all of them with `check_always`.
    """
    if observation is not None:
        require_choice("observation", observation, spaces.observation_kinds)
    if isinstance(given, Policy):
        return given
    if isinstance(given, str | os.PathLike):
        path = as_path("policy", given)
        array = read_array(path, max_bytes=8 * MAX_PAIRS + 1024)
        try:
            return spaces.array_policy(array)
        except EdNetError as error:
            raise EdNetError(f"{path}: {error}") from None
    if isinstance(given, type):
        raise EdNetError(f"The policy is a class. Give an object of it: {given.__name__}().")
    _require_same_syllabus(given, spaces)
    if is_from("d3rlpy", given):
        return d3rlpy_policy(given, spaces, observation)
    is_pair = isinstance(given, tuple) and len(given) == 2
    if is_from("stable_baselines3", given[0] if is_pair else given):
        return stable_baselines_policy(given, spaces)

    has_memory = all(callable(getattr(given, name, None)) for name in ("reset", "act"))
    if not has_memory and not callable(given):
        return spaces.array_policy(given)
    kind = observation or getattr(given, "observation", spaces.flat_observation)
    require_choice("observation", kind, spaces.observation_kinds)
    if has_memory:
        return _StatefulObject(given, kind, spaces.n_actions)
    return spaces.function_policy(_Steady(given, spaces.n_actions, check_always), kind)


def stateless_policy(given: Any, spaces: Spaces, observation: str | None = None) -> Policy:
    """Make a policy whose answers can serve as propensities.

    They would be wrong if the policy had a memory or drew at random, so every call is checked.
    """
    policy = as_policy(given, spaces, observation, check_always=True)
    if policy.stateful:
        raise EdNetError(
            "This policy has a memory, so it has no exact value and gives no propensities. "
            "monte_carlo, score and benchmark estimate its value by rollouts."
        )
    return policy


def policy_table(given: Any, spaces: Spaces, observation: str | None = None) -> Array:
    """Return a policy's probabilities, with a row for each state and a column for each action."""
    policy = stateless_policy(given, spaces, observation)
    if not isinstance(policy, TablePolicy):
        raise EdNetError("This needs a table of states, and this suite has none.")
    return policy.table


def remember_syllabus(learner: Any, data: Spaces) -> None:
    """Mark a learner, so that it is never scored on other questions than it learned."""
    learner.ednet_gym_syllabus = data.syllabus


def _require_same_syllabus(given: Any, spaces: Spaces) -> None:
    learned = getattr(given, "ednet_gym_syllabus", None)
    if None not in (learned, spaces.syllabus) and learned != spaces.syllabus:
        raise EdNetError(
            f"This policy was trained on syllabus {learned}, and would be scored on syllabus "
            f"{spaces.syllabus}, which has other questions. Score it with the dataset that it was "
            "trained on, as in normalized_score(policy, data). To test it on other questions on "
            "purpose, give its predict method as the policy."
        )


class _Steady:
    """Wraps a user's function, and raises an error if it has a memory or draws at random.

    One call cannot show either, so calls are repeated. The first batch is repeated whole. A
    function may begin to draw later in an episode, so a few rows of every later batch are too.
    """

    def __init__(self, function: Callable[[Array], Any], n_actions: int, always: bool) -> None:
        self._function, self._n_actions = function, n_actions
        self._always, self._is_first = always, True

    def __call__(self, observations: Array) -> Any:
        if self._always or self._is_first:
            self._is_first = False
            return self._repeated(observations, _CALLS)
        self._repeated(observations[:: len(observations) // _ROWS_REPEATED + 1], 2)
        return self._function(observations)

    def _repeated(self, observations: Array, calls: int) -> Array:
        count, n_actions = len(observations), self._n_actions
        first, *later = (
            checked_answers(self._function(observations.copy()), count, n_actions)
            for _ in range(calls)
        )
        for answers in later:
            if np.array_equal(answers, first):
                continue
            change = probabilities_of(answers, n_actions) - probabilities_of(first, n_actions)
            if np.abs(change).max() > SUM_TOLERANCE:
                raise EdNetError(
                    "The policy's answers change from call to call. If it is a network with "
                    "dropout, call its eval() first. If it draws actions at random, return their "
                    "probabilities instead. If it has a memory, give an object with reset(n) and "
                    "act(observations, rewards)."
                )
        return first


class _StatefulObject(Policy):
    """A user's object with `reset(n)` and `act(observations, rewards)`."""

    def __init__(self, given: Any, observation: str, n_actions: int) -> None:
        super().__init__(n_actions, observation, stateful=True)
        self._given = given

    def reset(self, count: int) -> None:
        self._given.reset(count)

    def choose(self, observations: Array, last: Step) -> Array:
        answers = self._given.act(observations, last.rewards.copy())
        return checked_answers(answers, len(observations), self.n_actions)
