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

MAX_PAIRS = 10_000_000  # the most pairs of a state and an action that a table may have


class Spaces(Protocol):
    """The actions and observations of a model, or of a dataset that came from it."""

    observation_kinds: ClassVar[tuple[str, ...]]  # the first is an environment's default
    flat_observation: ClassVar[str]  # the kind that is a row of floats; functions get it by default
    n_actions: int
    syllabus: int | None = None  # which set of questions this is, if a suite has several

    def observation_space(self, kind: str) -> gymnasium.Space[Any]: ...

    def function_policy(self, function: Callable[[Array], Array], kind: str) -> Policy:
        """Make a policy from a function that maps observations to actions or probabilities."""
        return FunctionPolicy(function, kind, self.n_actions)

    def array_policy(self, array: Any) -> Policy:
        raise EdNetError(
            f"This suite has no table of states, so a policy cannot be a {type(array).__name__}. "
            "Give a callable on a batch of observations, a fitted d3rlpy or Stable-Baselines3 "
            "model, or an object with reset(n) and act(observations, rewards)."
        )


class TableSpaces(Spaces):
    """Spaces with few enough states to list, so that any policy without a memory is a table."""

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
        """Return what an agent sees in each state, with one row for each state."""
        return state_observations(self.state_bins, self.bins, kind)

    def observation_table(self, kind: str) -> Array:
        """Return `observations` as a read-only array that is computed only once."""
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
    # Each feature gets a column for 0, which marks the start state, and then one for each bin.
    columns = zip(state_bins.T, bins, strict=True)
    return np.hstack([np.eye(size + 1, dtype=np.float32)[column] for column, size in columns])
