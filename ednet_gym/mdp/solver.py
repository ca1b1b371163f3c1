"""Policy iteration on any sparse MDP.

Evaluate the policy, v = r + γPv; improve it, π(s) = argmax r(s, a) + γ Σ P(s′ | s, a) v(s′); and
stop when exact values leave no action better than the policy's own. Early evaluations are rough,
since they only steer the next improvement.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym._types import Array
from ednet_gym.mdp.linear import ConvergenceError, chain_values, exact_tolerance

MAX_ITERATIONS = 1000
_ROUGHNESS = 0.03  # an evaluation's tolerance, as a share of the last improvement
_SHORTLIST_SHARE = 0.25  # above this, copying a shortlist's rows costs more than it saves


def solve(
    transitions: csr_matrix,
    rewards: Array,
    available: Array,
    gamma: float,
    groups: Array | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> tuple[Array, Array]:
    """An optimal policy over the available actions, and its values. Ties go to the lowest action.

    Row `state * n_actions + action` of `transitions` must sum to 1 if that action is available.
    `groups` is as in `chain_values`.
    """
    backup = _Backup(transitions, rewards, available, gamma)
    values, paid = np.zeros(len(rewards)), rewards.reshape(-1)
    pairs = backup.greedy
    chain, tolerance = transitions[pairs], _ROUGHNESS * float(np.ptp(backup.best))
    for _ in range(max_iterations):
        exact = exact_tolerance(paid[pairs])
        tie, tolerance = 10 * exact / (1 - gamma), max(tolerance, exact)
        values = chain_values(chain, paid[pairs], gamma, groups, values, tolerance)
        backup.update(values, tie)
        gains = backup.best - paid[pairs] - gamma * (chain @ values)
        if gains.max() > tie:
            pairs = np.where(gains > tie, backup.greedy, pairs)
            chain = transitions[pairs]
            # The fewer states change, the nearer the end, and the more an evaluation is worth.
            roughness = min(_ROUGHNESS, float(np.mean(gains > tie)))
            tolerance = min(tolerance / 2, roughness * gains.max())
        elif tolerance > exact:
            tolerance = exact
        else:
            return backup.first_within(tie) % rewards.shape[1], values
    raise ConvergenceError(f"Policy iteration did not converge in {max_iterations} iterations.")


class _Shortlist(NamedTuple):
    """The pairs whose Q-value was within `reach` of their state's best, in order."""

    reach: float
    pairs: Array
    states: Array
    starts: Array
    rewards: Array
    transitions: csr_matrix


class _Backup:
    """Each state's best action, skipping the actions that provably cannot be it.

    When values move by Δ, the gap between two actions' Q-values moves by at most γ × span(Δ). So
    after one full backup, only the actions within that of the best need another.
    """

    def __init__(
        self, transitions: csr_matrix, rewards: Array, available: Array, gamma: float
    ) -> None:
        self._transitions, self._gamma = transitions, gamma
        self._rewards = rewards if available.all() else np.where(available, rewards, -np.inf)
        self._first_pairs = np.arange(len(rewards)) * rewards.shape[1]
        self._full(np.zeros(len(rewards)), self._rewards)

    def _full(self, values: Array, q_values: Array) -> None:
        self.greedy: Array = self._first_pairs + q_values.argmax(axis=1)
        self.best: Array = q_values.take(self.greedy)
        self._full_values, self._full_q, self._full_best = values, q_values, self.best
        self._short: _Shortlist | None = None

    def update(self, values: Array, tie: float) -> None:
        """Set `best` and `greedy`: each state's highest Q-value, and a pair that has it."""
        needed = self._gamma * float(np.ptp(values - self._full_values)) + tie
        if self._short is None or self._short.reach < needed:
            self._short = self._shortlist(1.25 * needed)
        ahead = self._gamma * values
        if self._short is None:
            q_values = (self._transitions @ ahead).reshape(self._rewards.shape)
            q_values += self._rewards
            self._full(values, q_values)
        else:
            self._short_q = self._short.rewards + self._short.transitions @ ahead
            self.best = np.maximum.reduceat(self._short_q, self._short.starts)
            self.greedy = self.first_within(0)

    def first_within(self, tie: float) -> Array:
        """Each state's lowest pair within `tie` of the best."""
        short, least = self._short, self.best - tie
        if short is None:
            pairs: Array = self._first_pairs + (self._full_q >= least[:, None]).argmax(axis=1)
        else:
            good = np.flatnonzero(self._short_q >= least.take(short.states))
            pairs = short.pairs[good[np.diff(short.states[good], prepend=-1) > 0]]
        return pairs

    def _shortlist(self, reach: float) -> _Shortlist | None:
        close = self._full_q >= (self._full_best - reach)[:, None]
        if np.count_nonzero(close) > _SHORTLIST_SHARE * close.size:
            return None
        pairs = np.flatnonzero(close)
        states = pairs // close.shape[1]
        starts = np.flatnonzero(np.diff(states, prepend=-1))
        rewards = self._rewards.take(pairs)
        return _Shortlist(reach, pairs, states, starts, rewards, self._transitions[pairs])
