"""A dataset whose observations are the rows of a table of states."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ednet_gym.core import actions as lecture_numbering
from ednet_gym.core.arrays import frozen, offsets_of
from ednet_gym.core.policies import Policy, TablePolicy
from ednet_gym.core.spaces import TableSpaces
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset, require, require_below
from ednet_gym.datasets.files import TABULAR
from ednet_gym.user_policies import policy_table

# The released fingerprints hash the arrays in this order.
_HASHED = ("episodes", "states", "actions", "outcomes", "rewards", "next_states", "propensities")
_NONE_TERMINATED: Any = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TabularDataset(TableSpaces, Dataset):
    """A `Dataset` of the paper's suite or of the Course.

    It has these fields besides those of every dataset. `observations(kind)` returns what an agent
    sees in each state.

    Attributes:
        states: The number of the state before each step.
        next_states: The number of the state after each step.
        counts: How often each action was logged in each state.
        n_states: The number of states.
        available: Whether each action can be taken in each state.
        features: The names of the features that make up a state.
        action_parts: The part, or topic, that each action asks about.
        action_levels: The level of difficulty of each action, from 1 to 4. Level 0 is a lecture.

    Example:
        >>> import ednet_gym
        >>> data = ednet_gym.load_dataset("course-narrow-v0", seed=100)
        >>> data.counts.shape, data.observations("onehot")[data.states].shape[1]
        ((14845, 28), 34)
    """

    _kind: ClassVar[str] = TABULAR
    _step_arrays: ClassVar[Mapping[str, Any]] = {
        **Dataset._step_arrays,
        "states": np.int64,
        "next_states": np.int64,
    }
    _other_arrays: ClassVar[Mapping[str, Any]] = {
        "state_bins": np.int64,
        "available": np.bool_,
        "action_table": np.int64,
    }
    _recorded_observation: ClassVar[str | None] = "index"

    states: Array
    next_states: Array
    terminated: Array = _NONE_TERMINATED
    available: Array
    state_bins: Array
    features: tuple[str, ...]
    bins: tuple[int, ...]
    action_table: Array | None = None  # each action's part and level; None for the paper's order

    @classmethod
    def _own_fields(cls, model: Any, lengths: Array, recorded: Array) -> dict[str, Any]:
        return {
            "states": earlier_states(recorded, lengths),
            "next_states": recorded,
            "available": model.available,
            "state_bins": model.states,
            "features": model.features,
            "bins": model.bins,
            "action_table": model.action_table,
        }

    def __post_init__(self) -> None:
        if self.terminated is None:
            object.__setattr__(self, "terminated", np.zeros(np.shape(self.states), dtype=bool))
        for name in ("features", "bins"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        object.__setattr__(self, "available", np.asarray(self.available))
        require(self.available.ndim == 2, "available must have one row for each state")
        super().__post_init__()
        shape = (self.n_states, len(self.bins))
        fits = self.state_bins.shape == shape and len(self.features) == len(self.bins)
        require(fits, "state_bins must have one row for each state and one column for each feature")
        within = (self.state_bins >= 0) & (self.state_bins <= self.bins)
        require(within.all(), "state_bins must be from 0 to each feature's number of bins")
        if self.action_table is not None:
            fits = self.action_table.shape == (self.n_actions, 2)
            require(fits, "action_table must have one row for each action")
        require_below("states", self.states, self.n_states)
        require_below("next_states", self.next_states, self.n_states)

    @property
    def n_parts(self) -> int:
        return int(self.action_parts.max())

    @property
    def action_parts(self) -> Array:
        if self.action_table is None:
            n_parts = self.n_actions // lecture_numbering.ACTIONS_PER_PART
            return lecture_numbering.action_parts(n_parts)
        return self.action_table[:, 0]

    @property
    def action_levels(self) -> Array:
        if self.action_table is None:
            return lecture_numbering.action_levels(self.n_parts)
        return self.action_table[:, 1]

    @cached_property
    def counts(self) -> Array:
        pairs = self.states * self.n_actions + self.actions
        return frozen(np.bincount(pairs, minlength=self.available.size).reshape(self.n_states, -1))

    @property
    def _arrays(self) -> dict[str, Array]:
        """The arrays that are stored and hashed, in the order that keeps released fingerprints.

        The paper's datasets were released without `terminated` and `action_table`.
        """
        every = super()._arrays
        if self.action_table is None and not self.terminated.any():
            del every["terminated"]
        order = (*_HASHED, "state_bins", "available", "terminated", "action_table")
        return {name: every[name] for name in order if name in every}

    def _observe(self, rows: Array, kind: str, after: bool = False) -> Array:
        return self.observation_table(kind).take(self._states(after)[rows], axis=0)

    def _action_masks(self, rows: Array, after: bool = False) -> Array:
        return self.available[self._states(after)[rows]].astype(np.int8)

    def _as_executed(self, policy: Policy) -> Policy:
        table = policy_table(policy, self)
        if table[~self.available].any():
            table = self._source_model("A policy that takes unavailable actions").executed(table)
        return TablePolicy(table, self.available)

    def _logged_probabilities(self, policy: Policy) -> Array:
        return policy_table(policy, self)[self.states, self.actions]

    def _states(self, after: bool) -> Array:
        return self.next_states if after else self.states


def earlier_states(next_states: Array, lengths: Array) -> Array:
    """Return the state before each step. Every episode starts in state 0."""
    states = np.roll(next_states, 1)
    states[offsets_of(lengths)[:-1]] = 0
    return states
