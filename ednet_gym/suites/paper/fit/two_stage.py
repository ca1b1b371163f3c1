"""Solving and simulating a fitted model as it is stored: an outcome first, then a next state.

An environment multiplies the two stages out, which makes every step quick but costs seconds on a
course with many parts. Selection and the study fit hundreds of models and use each once or twice,
so they keep the stages apart.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym.core.actions import N_OUTCOMES
from ednet_gym.core.arrays import offsets_of
from ednet_gym.core.types import Array
from ednet_gym.suites.paper.model import MDP
from ednet_gym.suites.paper.tables import Tables
from ednet_gym.tabular.process import RewardProcess, pair_weights
from ednet_gym.tabular.solver import chain_values, solve


@dataclass(frozen=True, eq=False)
class _Product:
    """Stands for `left @ right`, but computes only the rows or the product that is asked for."""

    left: csr_matrix
    right: csr_matrix

    def __getitem__(self, rows: Array | slice) -> csr_matrix:
        return self.left[rows] @ self.right

    def __matmul__(self, vector: Array) -> Array:
        return self.left @ (self.right @ vector)


class TwoStageModel:
    """A fitted model. An unavailable action is replaced by what the logged students did."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.mdp = MDP(tables)  # we use only its small tables, and never build its large ones
        totals = tables.outcome_weights @ np.ones(N_OUTCOMES)
        self.outcome_probabilities = (
            tables.outcome_weights / np.where(totals > 0, totals, 1)[..., None]
        )
        payouts = self.mdp.payouts[:, :N_OUTCOMES]
        self.rewards = np.einsum("sao,ao->sa", self.outcome_probabilities, payouts)

    @cached_property
    def transitions(self) -> _Product:
        """The transition matrix, as the product of its two stages."""
        tables = self.tables
        weights = tables.successor_weights.astype(float)
        shape = (len(tables.successor_offsets) - 1, len(tables.states))
        successors = csr_matrix((weights, tables.successors, tables.successor_offsets), shape=shape)
        # Dividing the first stage by the rows' totals spares a pass over the much larger second.
        totals = successors @ np.ones(shape[1])
        possible = self.outcome_probabilities > 0
        rows = tables.successor_rows[possible]
        offsets = offsets_of(possible.ravel())[::N_OUTCOMES]
        branches = (self.outcome_probabilities[possible] / totals[rows], rows, offsets)
        return _Product(csr_matrix(branches, shape=(tables.support.size, shape[0])), successors)

    def optimum(self) -> tuple[Array, Array]:
        """Each state's best action and its value."""
        return solve(self.transitions, self.rewards, self.tables.available, self.tables.gamma)

    def follow(self, policy: Array) -> RewardProcess:
        """The policy's transitions between states, and its expected reward in each."""
        weights = pair_weights(self.mdp.executed(policy))
        moves = (weights @ self.transitions.left) @ self.transitions.right
        states = np.arange(len(policy))
        start = (states == 0).astype(float)
        return RewardProcess(moves, weights @ self.rewards.ravel(), start, states)

    def value(self, policy: Array) -> float:
        """The exact discounted return from the start state."""
        process = self.follow(policy)
        return float(chain_values(process.chain, process.rewards, self.tables.gamma)[0])

    def simulate(self, policy: Array, episodes: int, steps: int, seed: int) -> Array:
        """Simulate episodes from the start state, and return one row of rewards for each."""
        random, tables = np.random.default_rng(seed), self.tables
        choices = pair_weights(self.mdp.executed(policy))
        draw_pair = _RowSampler(choices.indptr, choices.data)
        draw_successor = _RowSampler(tables.successor_offsets, tables.successor_weights)
        states, rewards = np.zeros(episodes, dtype=np.int64), np.empty((episodes, steps))
        for step in range(steps):
            actions = choices.indices[draw_pair(states, random)] % self.mdp.n_actions
            cumulative = self.outcome_probabilities[states, actions].cumsum(axis=1)
            outcomes = (cumulative > random.random((episodes, 1)) * cumulative[:, -1:]).argmax(1)
            rewards[:, step] = self.mdp.payouts[actions, outcomes]
            rows = tables.successor_rows[states, actions, outcomes]
            states = tables.successors[draw_successor(rows, random)]
        return rewards


class _RowSampler:
    """Draws an entry from each of some rows, in proportion to the entries' weights."""

    def __init__(self, offsets: Array, weights: Array) -> None:
        self._offsets = offsets
        self._totals = np.append(0, np.cumsum(weights, dtype=np.float64))

    def __call__(self, rows: Array, random: np.random.Generator) -> Array:
        first, last = self._offsets[rows], self._offsets[rows + 1]
        low, high = self._totals[first], self._totals[last]
        drawn = low + (high - low) * random.random(len(rows))
        return np.minimum(self._totals.searchsorted(drawn, "right"), last) - 1
