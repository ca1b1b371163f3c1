"""Policy iteration on any sparse MDP.

Evaluate the policy, v = r + γPv; improve it, π(s) = argmax r(s, a) + γ Σ P(s′ | s, a) v(s′); and
stop when exact values leave no action better than the policy's own. Early evaluations are rough,
since they only steer the next improvement.
"""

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
    best, pairs = backup.best(values, 0)
    chain, tolerance = transitions[pairs], _ROUGHNESS * float(np.ptp(best))
    for _ in range(max_iterations):
        exact = exact_tolerance(paid[pairs])
        tie, tolerance = 10 * exact / (1 - gamma), max(tolerance, exact)
        values = chain_values(chain, paid[pairs], gamma, groups, values, tolerance)
        best, greedy = backup.best(values, tie)
        gains = best - paid[pairs] - gamma * (chain @ values)
        if gains.max() > tie:
            pairs = np.where(gains > tie, greedy, pairs)
            chain = transitions[pairs]
            tolerance = min(tolerance / 2, _ROUGHNESS * gains.max())
        elif tolerance > exact:
            tolerance = exact
        else:
            return backup.first_within(tie) % rewards.shape[1], values
    raise ConvergenceError(f"Policy iteration did not converge in {max_iterations} iterations.")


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
        self._anchor: Array | None = None  # the values at the last full backup
        self._reach = -1.0  # how far below the best the shortlist goes
        self._short_q: Array | None = None

    def best(self, values: Array, tie: float) -> tuple[Array, Array]:
        """The highest Q-value of each state, and a pair that has it."""
        if self._anchor is not None:
            needed = self._gamma * float(np.ptp(values - self._anchor)) + tie
            if needed <= self._reach or self._shortlist(1.25 * needed):
                self._short_q = self._short_rewards + self._short_rows @ (self._gamma * values)
                self._best = np.maximum.reduceat(self._short_q, self._short_starts)
                return self._best, self.first_within(0)

        self._q = self._rewards
        if values.any():
            self._q = (self._transitions @ (self._gamma * values)).reshape(self._rewards.shape)
            self._q += self._rewards
        pairs = self._first_pairs + self._q.argmax(axis=1)
        self._best = self._anchor_best = self._q.reshape(-1)[pairs]
        self._anchor, self._reach, self._short_q = values, -1.0, None
        return self._best, pairs

    def first_within(self, tie: float) -> Array:
        """Each state's lowest pair within `tie` of the best, at the last backup."""
        if self._short_q is None:
            pairs: Array = self._first_pairs + (self._q >= self._best[:, None] - tie).argmax(axis=1)
            return pairs
        good = np.flatnonzero(self._short_q >= (self._best - tie)[self._short_states])
        pairs = self._short_pairs[good[np.diff(self._short_states[good], prepend=-1) > 0]]
        return pairs

    def _shortlist(self, reach: float) -> bool:
        close = self._q >= (self._anchor_best - reach)[:, None]
        if np.count_nonzero(close) > _SHORTLIST_SHARE * close.size:
            return False
        pairs = self._short_pairs = np.flatnonzero(close)
        self._short_states = pairs // close.shape[1]
        self._short_starts = np.flatnonzero(np.diff(self._short_states, prepend=-1))
        self._short_rows = self._transitions[pairs]
        self._short_rewards = self._rewards.reshape(-1)[pairs]
        self._reach = reach
        return True
