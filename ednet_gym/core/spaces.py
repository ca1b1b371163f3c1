"""What a model and a dataset both know: the actions, and the ways to observe a student."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Protocol

import gymnasium
import numpy as np

from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError, require_choice
from ednet_gym.core.policies import (
    FunctionPolicy,
    Policy,
    TablePolicy,
    checked_answers,
    probabilities_of,
)
from ednet_gym.core.types import Array

MAX_PAIRS = 10_000_000  # of a state and an action


class Spaces(Protocol):
    observation_kinds: ClassVar[tuple[str, ...]]  # the first is an environment's default
    flat_observation: ClassVar[str]  # the kind that is one row of floats, as callables are given
    n_actions: int
    syllabus: int | None = None  # which set of questions this is, if a suite has several

    def observation_space(self, kind: str) -> gymnasium.Space[Any]: ...

    def function_policy(self, function: Callable[[Array], Array], kind: str) -> Policy:
        """The policy of a function from a batch of observations to actions or probabilities."""
        return FunctionPolicy(function, kind, self.n_actions)

    def array_policy(self, array: Any) -> Policy:
        raise EdNetError(
            f"This suite has no table of states, so a policy cannot be a {type(array).__name__}. "
            "Give a callable on a batch of observations, a fitted d3rlpy or Stable-Baselines3 "
            "model, or an object with reset(n) and act(observations, rewards)."
        )


class TableSpaces(Spaces):
    """Few enough states to list, so that every policy without a memory is a table."""

    observation_kinds: ClassVar[tuple[str, ...]] = ("index", "features", "onehot")
    flat_observation: ClassVar[str] = "onehot"

    available: Array  # which actions each state offers
    state_bins: Array  # each state's features
    bins: tuple[int, ...]  # each feature's largest value

    @cached_property
    def n_states(self) -> int:
        return len(self.available)

    @cached_property
    def n_actions(self) -> int:  # type: ignore[override]
        return int(self.available.shape[1])

    def observations(self, kind: str = "onehot") -> Array:
        """What an agent sees of each state, one row a state."""
        return state_observations(self.state_bins, self.bins, kind)

    def observation_table(self, kind: str) -> Array:
        """`observations`, computed once and shared."""
        tables = self.__dict__.setdefault("_observation_tables", {})
        if kind not in tables:
            tables[kind] = frozen(self.observations(kind))
        return tables[kind]

    def observation_space(self, kind: str) -> gymnasium.Space[Any]:
        sizes = np.array(self.bins) + 1
        if kind == "index":
            return gymnasium.spaces.Discrete(self.n_states)
        if kind == "features":
            return gymnasium.spaces.MultiDiscrete(sizes)
        return gymnasium.spaces.Box(0, 1, (int(sizes.sum()),), dtype=np.float32)

    def function_policy(self, function: Callable[[Array], Array], kind: str) -> Policy:
        return self.array_policy(function(self.observations(kind)))

    def array_policy(self, array: Any) -> TablePolicy:
        answers = checked_answers(array, self.n_states, self.n_actions, "state")
        return TablePolicy(probabilities_of(answers, self.n_actions), self.available)


def state_observations(state_bins: Array, bins: tuple[int, ...], kind: str) -> Array:
    require_choice("observation", kind, TableSpaces.observation_kinds)
    if kind == "index":
        return np.arange(len(state_bins))
    if kind == "features":
        return state_bins.astype(np.int64)
    # A block has a slot for each bin, after one for the start's 0.
    columns = zip(state_bins.T, bins, strict=True)
    return np.hstack([np.eye(size + 1, dtype=np.float32)[column] for column, size in columns])
