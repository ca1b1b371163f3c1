"""A simulator with a table of states, which also has transition matrices and exact values.

Such a model is a mixture of hidden types of student. Every episode starts in state 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ednet_gym.core.actions import OUTCOME_NAMES
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.policies import Policy, TablePolicy
from ednet_gym.core.simulator import LastStep, Simulator, require_model
from ednet_gym.core.spaces import TableSpaces
from ednet_gym.core.types import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from ednet_gym.tabular.process import RewardProcess

_HEIGHT, _WIDTH, _MARGIN, _STRIP = 96, 160, 8, 10
_EMPTY, _PARTLY, _FULL = (226, 230, 235), (86, 180, 233), (0, 114, 178)
_OUTCOME_COLORS = ((213, 94, 0), (0, 158, 115), (153, 153, 153), (0, 0, 0))


class TableStudents(NamedTuple):
    states: Array
    types: Array


class Outcomes(NamedTuple):
    next_states: Array
    rewards: Array
    probabilities: Array


class TabularModel(TableSpaces, Simulator, ABC):
    """The base of the tabular suites' models. Its methods take a policy as a table."""

    features: tuple[str, ...]
    states: Array  # a row of features for each state
    action_parts: Array
    action_levels: Array
    action_table: Array | None = None  # as its datasets store it
    shares: Array  # each hidden type's share of the students

    @property
    @abstractmethod
    def types(self) -> Sequence["FullyObserved"]: ...

    @abstractmethod
    def type_values(self, policy: Array) -> Array:
        """Return a policy's exact value for each hidden type."""

    @abstractmethod
    def follow(self, policy: Array) -> "RewardProcess":
        """Return the chain of states and rewards under a policy."""

    @abstractmethod
    def describe(self, state: int) -> str:
        """Describe a state in a few words."""

    @abstractmethod
    def progress(self, state: int) -> Array:
        """Return a few numbers from 0 to 1, which are drawn as a state's bars."""

    def executed(self, policy: Array) -> Array:
        """Return what a policy does once its unavailable actions have been replaced."""
        return policy

    def as_executed(self, policy: Policy) -> Policy:
        if isinstance(policy, TablePolicy):
            return TablePolicy(self.executed(policy.table), self.available)
        return policy

    @property
    def action_labels(self) -> Mapping[str, Array]:
        return {"part": self.action_parts, "level": self.action_levels}

    def observe(self, students: TableStudents, kind: str) -> Array:
        if kind == "index":
            return students.states.copy()
        return self.observation_table(kind).take(students.states, axis=0)

    def action_masks(self, students: TableStudents) -> Array:
        return self.masks.take(students.states, axis=0)

    @cached_property
    def masks(self) -> Array:
        return self.available.astype(np.int8)

    def render(self, students: TableStudents, member: int, last: LastStep, mode: str) -> Any:
        state = int(students.states[member])
        if mode == "rgb_array":
            return _picture(self.progress(state), last)
        now = f"state {state}: {self.describe(state) if state or last else 'start'}"
        if last is None:
            return now
        action, outcome, reward = last
        level = self.action_levels[action]
        activity = f"part {self.action_parts[action]} " + (f"level {level}" if level else "lecture")
        return f"{activity}: {OUTCOME_NAMES[outcome]} ({reward:+g}) -> {now}"


class FullyObserved(TabularModel):
    """A model of one type, whose state is Markov, so that policy iteration finds its optimum."""

    @property
    @abstractmethod
    def transitions(self) -> "csr_matrix":
        """P(next state | state, action), with a row for each state and action."""

    @property
    @abstractmethod
    def rewards(self) -> Array: ...

    @abstractmethod
    def optimum(self) -> tuple[Array, Array]:
        """Return an optimal policy and its values."""

    @abstractmethod
    def q_values(self, values: Array) -> Array:
        """Return the value of each action, given the value of each next state."""


class StateView:
    """Each state's observation and action mask, in the form that is quickest to look up."""

    def __init__(self, model: TabularModel, kind: str) -> None:
        self._arguments = model, kind
        self.observations = None if kind == "index" else model.observation_table(kind)
        masks = model.masks
        # Where every state has the same mask, one shared row stays in the processor's cache.
        self.masks = [masks[0]] * len(masks) if (masks == masks[0]).all() else list(masks)

    def __reduce__(self) -> tuple[Any, ...]:
        return view_of, self._arguments

    def __deepcopy__(self, memo: object) -> "StateView":
        return self

    def observe(self, state: int) -> tuple[Any, Array]:
        table = self.observations
        return state if table is None else table[state].copy(), self.masks[state].copy()


def view_of(model: TabularModel, kind: str) -> StateView:
    views = model.__dict__.setdefault("_views", {})
    return views.get(kind) or views.setdefault(kind, StateView(model, kind))


def require_table(mdp: object) -> None:
    require_model(mdp)
    if not isinstance(mdp, TabularModel):
        raise EdNetError(
            "This model has no table of states, and so no exact values. normalized_score and "
            "monte_carlo estimate a policy's value by rollouts."
        )


def _picture(shares: Array, last: LastStep) -> Array:
    """Draw a bar for each measure of progress, over a strip in the outcome's color."""
    picture = np.full((_HEIGHT, _WIDTH, 3), 255, dtype=np.uint8)
    bottom = _HEIGHT - 2 * _MARGIN - _STRIP
    edges = np.linspace(_MARGIN, _WIDTH - _MARGIN + 2, len(shares) + 1).astype(int)
    for share, left, right in zip(shares, edges, edges[1:] - 2, strict=False):
        top = bottom - round(share * (bottom - _MARGIN))
        picture[_MARGIN:top, left:right] = _EMPTY
        picture[top:bottom, left:right] = _FULL if share == 1 else _PARTLY
    strip = picture[bottom + _MARGIN : -_MARGIN, _MARGIN:-_MARGIN]
    strip[:] = _EMPTY if last is None else _OUTCOME_COLORS[last[1]]
    return picture
