"""Draws random steps from one of the paper's models, for many students or for one."""

from functools import cached_property
from typing import Any, NoReturn, Protocol

import numpy as np

from ednet_gym.core.actions import PENALIZED, PENALTY
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.sampling import AliasTable
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.suites.paper.tables import Joint
from ednet_gym.tabular.model import StateView, TableStudents

_DRAWS_AT_ONCE = 1024


class Dynamics(Protocol):
    """What the sampler reads from a model."""

    available: Array
    behavior: Array
    payouts: Array  # the reward of each action and outcome
    unavailable: str  # the rule for unavailable actions

    @property
    def joint(self) -> Joint: ...


def refuse_unavailable(state: int, action: int) -> NoReturn:
    raise EdNetError(
        f"Action {action} is not available in state {state}. Choose from the action mask, or pass "
        "unavailable='behavior' or 'penalize'."
    )


class TableSampler:
    """Draws the next step of many students at once. Their episodes never terminate.

    The alias tables are built by the first step, so that `reset` stays quick on a large model.
    """

    def __init__(self, mdp: Dynamics) -> None:
        self._mdp = mdp
        self.n_actions: int = mdp.available.shape[1]
        self.rule = mdp.unavailable
        self._missing, self._payouts = ~mdp.available.ravel(), mdp.payouts.ravel()
        # `TableStudent` uses these copies, because Python indexes bytes and lists faster.
        self.is_missing = self._missing.tobytes()
        self.payout_list: list[float] = self._payouts.tolist()

    @cached_property
    def moves(self) -> AliasTable:
        """Draws a next state and an outcome together, as the number 4 × next state + outcome."""
        joint = self._mdp.joint
        values = (joint.next_states << 2) | joint.outcomes
        return AliasTable(joint.offsets, joint.probabilities, values)

    @cached_property
    def behavior(self) -> AliasTable:
        return AliasTable.from_dense(self._mdp.behavior)

    def __reduce__(self) -> tuple[Any, ...]:
        return TableSampler, (self._mdp,)

    def __deepcopy__(self, memo: object) -> "TableSampler":
        return self  # it never changes

    def step(self, states: Array, actions: Array, random: np.random.PCG64) -> Step:
        """Take one step for each student, and overwrite `states` with their next states."""
        rows = states * self.n_actions
        rows += actions
        missing = self._missing.take(rows).nonzero()[0]
        if len(missing):
            stuck = states[missing]
            if self.rule == "raise":
                refuse_unavailable(stuck[0], actions[missing[0]])
            chosen = self.behavior.draw(stuck, random.random_raw(len(stuck)))
            rows[missing] = stuck * self.n_actions + chosen
        values = self.moves.draw(rows, random.random_raw(len(rows)))
        if len(missing):
            if self.rule == "penalize":
                values[missing] = (stuck << 2) | PENALIZED
            else:
                actions = actions.copy()
                actions[missing] = chosen
        outcomes = values & 3
        rewards = self._payouts.take(4 * actions + outcomes)
        np.right_shift(values, 2, out=states)
        return Step(actions, outcomes, rewards, np.zeros(len(rows), dtype=bool))


class TableStudent:
    """One student. It steps as `TableSampler` does, but in plain Python, which is faster here."""

    def __init__(self, sampler: TableSampler, view: StateView) -> None:
        self.state = 0
        self._sampler, self._view = sampler, view
        # Random bits are drawn in bulk: one call to NumPy costs more than the rest of a step.
        self._bits: list[int] = []
        self._drawn_from: np.random.Generator | None = None

    def observe(self) -> tuple[Any, Array]:
        return self._view.observe(self.state)

    def as_batch(self) -> TableStudents:
        return TableStudents(np.array([self.state]), np.zeros(1, dtype=np.int64))

    def step(
        self, action: int, random: np.random.Generator
    ) -> tuple[Any, Array, int, int, float, bool]:
        sampler, bits = self._sampler, self._bits
        if len(bits) < 4 or random is not self._drawn_from:
            self._refill(random)
        row = self.state * sampler.n_actions
        if sampler.is_missing[row + action]:
            if sampler.rule == "raise":
                refuse_unavailable(self.state, action)
            if sampler.rule == "penalize":
                return *self.observe(), action, PENALIZED, PENALTY, False
            action = sampler.behavior.draw_one(self.state, bits.pop(), bits.pop())
        drawn = sampler.moves.draw_one(row + action, bits.pop(), bits.pop())
        self.state, outcome = drawn >> 2, drawn & 3
        seen, mask = self._view.observe(self.state)
        return seen, mask, action, outcome, sampler.payout_list[4 * action + outcome], False

    def _refill(self, random: np.random.Generator) -> None:
        if random is not self._drawn_from:
            self._bits.clear()  # a new generator must decide the very next step
        self._bits += random.integers(1 << 32, size=_DRAWS_AT_ONCE, dtype=np.uint32).tolist()
        self._drawn_from = random
