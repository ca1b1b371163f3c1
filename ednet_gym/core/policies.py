"""The form of policy that rollouts, estimators and scorers all use."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ednet_gym.core.arrays import normalized
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.sampling import AliasTable, uniforms
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array

SUM_TOLERANCE = 1e-4  # admits a softmax computed in 32-bit floats


class Policy(ABC):
    """Chooses actions for many episodes at once. `as_policy` makes one from a user's policy."""

    def __init__(self, n_actions: int, observation: str | None, stateful: bool = False) -> None:
        self.n_actions = n_actions
        self.observation = observation  # the kind that it takes; None if it looks at none
        self.stateful = stateful  # whether an answer depends on more than the observation

    def reset(self, count: int) -> None:  # noqa: B027 (only a stateful policy has work to do)
        """Prepare for this many new episodes."""

    @abstractmethod
    def choose(self, observations: Any, last: Step) -> Array:
        """Return an action for each episode, or a row of probabilities for each.

        `last.terminated` marks the episodes that have ended, whose answers are ignored.
        """

    def probabilities(self, observations: Any, last: Step) -> Array:
        return probabilities_of(self.choose(observations, last), self.n_actions)

    def sample(self, observations: Any, last: Step, random: np.random.PCG64) -> tuple[Array, Array]:
        """Draw an action for each episode, and also return the probability of that action."""
        answers = self.choose(observations, last)
        if answers.ndim == 1:
            return answers, np.ones(len(answers))
        totals = np.cumsum(answers, axis=1)
        actions = (totals < uniforms(random, len(answers), 1) * totals[:, -1:]).sum(axis=1)
        return actions, answers[np.arange(len(answers)), actions]

    def softened(self, epsilon: float) -> "Policy":
        """Return a policy that acts at random with probability `epsilon`, or else as this one."""
        return _Softened(self, epsilon)


class TablePolicy(Policy):
    """A tabular policy, which has a row of probabilities for each state."""

    def __init__(self, table: Array, available: Array) -> None:
        super().__init__(table.shape[1], "index")
        self.table, self.available = table, available

    @cached_property
    def _alias(self) -> AliasTable:
        return AliasTable.from_dense(self.table)

    def choose(self, observations: Array, last: Step) -> Array:
        return self.table[observations]

    def sample(
        self, observations: Array, last: Step, random: np.random.PCG64
    ) -> tuple[Array, Array]:
        actions = self._alias.draw(observations, random.random_raw(len(observations)))
        return actions, self.table.take(observations * self.n_actions + actions)

    def softened(self, epsilon: float) -> "TablePolicy":
        return TablePolicy(softened(self.table, self.available, epsilon), self.available)


class FunctionPolicy(Policy):
    """A policy that is a function of the present observations alone."""

    def __init__(self, function: Callable[[Array], Any], observation: str, n_actions: int) -> None:
        super().__init__(n_actions, observation)
        self._function = function

    def choose(self, observations: Array, last: Step) -> Array:
        return checked_answers(self._function(observations), len(observations), self.n_actions)


class UniformPolicy(Policy):
    """A policy that gives every action the same probability, even an unavailable one."""

    def __init__(self, n_actions: int) -> None:
        super().__init__(n_actions, None)

    def choose(self, observations: None, last: Step) -> Array:
        return np.full((len(last.actions), self.n_actions), 1 / self.n_actions)


class _Softened(Policy):
    def __init__(self, policy: Policy, epsilon: float) -> None:
        super().__init__(policy.n_actions, policy.observation, policy.stateful)
        self._policy, self._epsilon = policy, epsilon

    def reset(self, count: int) -> None:
        self._policy.reset(count)

    def choose(self, observations: Any, last: Step) -> Array:
        intended = self._policy.probabilities(observations, last)
        return (1 - self._epsilon) * intended + self._epsilon / self.n_actions


def random_policy(available: Array) -> Array:
    """Return the table that is uniform over each state's available actions."""
    return normalized(available)


def softened(table: Array, available: Array, epsilon: float) -> Array:
    return (1 - epsilon) * table + epsilon * random_policy(available)


def probabilities_of(answers: Array, n_actions: int) -> Array:
    """Turn actions into rows of probabilities. Such rows are returned unchanged."""
    if answers.ndim == 2:
        return answers
    rows = np.zeros((len(answers), n_actions))
    rows[np.arange(len(answers)), answers] = 1
    return rows


def checked_answers(answers: Any, count: int, n_actions: int, row: str = "row") -> Array:
    """Check a policy's answers, which must be `count` actions or `count` rows of probabilities.

    Actions are returned as integers, and probabilities are rescaled to sum to 1. `row` is the word
    that an error message uses for one answer.
    """

    def refuse(faults: Array, cause: str) -> None:
        if faults.any():
            raise EdNetError(f"The policy {cause}, first in {row} {np.argwhere(faults)[0, 0]}.")

    expected = (
        f"A policy gives an array of actions {(count,)} or of probabilities {(count, n_actions)}"
    )
    try:
        array = np.asarray(answers)
    except (ValueError, TypeError, RuntimeError) as error:
        raise EdNetError(f"{expected}; this one is not an array ({error}).") from error
    if array.dtype.kind not in "iufb":
        raise EdNetError(f"{expected}; got {type(answers).__name__} that does not hold numbers.")
    if array.shape not in {(count,), (count, n_actions)}:
        raise EdNetError(f"{expected}; this one has shape {array.shape}.")
    if array.dtype.kind == "i" and array.ndim == 1 and ((array >= 0) & (array < n_actions)).all():
        return array.astype(np.int64)  # the usual answer, which is checked at every step
    array = array.astype(np.float64)
    refuse(~np.isfinite(array), "holds NaN or infinity")
    if array.ndim == 1:
        unknown = (array < 0) | (array >= n_actions) | (array != np.floor(array))
        refuse(unknown, f"has an action that is not a whole number from 0 to {n_actions - 1}")
        return array.astype(np.int64)
    refuse(array < 0, "has a negative probability")
    totals = array.sum(axis=1, keepdims=True)
    refuse(np.abs(totals - 1) > SUM_TOLERANCE, "has probabilities that do not sum to 1")
    return array / totals
