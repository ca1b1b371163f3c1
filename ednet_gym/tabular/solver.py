"""Policy iteration and policy evaluation on any sparse MDP."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_matrix, identity
from scipy.sparse.linalg import LinearOperator, bicgstab, splu, spsolve

from ednet_gym.core.errors import ConvergenceError
from ednet_gym.core.types import Array

MAX_ITERATIONS = 1000
_ROUGH_ITERATIONS = 30
_SETTLED = 0.002  # `_head_start` stops once less than this share of the states change their action
# The residual that counts as exact, relative to the largest reward. The error in any value is at
# most the residual ÷ (1 − γ).
EXACT = 1e-10
_ROUGHNESS = 0.03  # the share of its residual that a rough evaluation leaves
_RESTARTS, _STEPS = 3, 200  # of BiCGSTAB
_SAMPLED_PAIRS = 2000


class Transitions(Protocol):
    """The solver needs only some rows of a sparse matrix, and its product with a vector."""

    def __getitem__(self, rows: Array) -> csr_matrix: ...

    def __matmul__(self, vector: Array) -> Array: ...


def solve(
    transitions: Transitions,
    rewards: Array,
    available: Array,
    gamma: float,
    groups: Array | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> tuple[Array, Array]:
    """Find an optimal policy and its values by policy iteration (Puterman, 1994, section 6.4).

    Two steps alternate until the second changes nothing:

        evaluate:  solve v = r_π + γ P_π v
        improve:   π(s) ← argmax over available a of  r(s, a) + γ Σ P(s′ | s, a) v(s′)

    Args:
        transitions: The sparse matrix P, with the pair (s, a) in row `s * n_actions + a`. If a row
            sums to less than 1, the rest is the probability that the episode ends.
        rewards: The array r, with a row for each state and a column for each action.
        available: An array of the same shape that marks the actions that each state allows.
        gamma: The discount, which must be below 1.
        groups: A group number for each state, chosen so that moves between groups are rare. It
            affects only the speed.
        max_iterations: The solver gives up after this many iterations.

    Returns:
        Each state's best action, and each state's value. If actions tie, the lowest is chosen.

    Raises:
        ConvergenceError: The tolerance was not reached.

    Example:
        >>> import numpy as np
        >>> from scipy.sparse import csr_matrix
        >>> from ednet_gym import tabular
        >>> stay = csr_matrix(np.ones((2, 1)))  # one state, and two actions that stay in it
        >>> tabular.solve(stay, np.array([[1.0, 2.0]]), np.ones((1, 2), bool), gamma=0.5)
        (array([1]), array([4.]))
    """
    problem = _Problem(transitions, np.where(available, rewards, -np.inf), gamma)
    policy, values = _head_start(problem, min(max_iterations, _ROUGH_ITERATIONS))
    for _ in range(max_iterations):
        values = chain_values(*problem.chain(policy), gamma, groups, guess=values)
        q_values = problem.q_values(values)
        improved = problem.improve(policy, q_values)
        if np.array_equal(improved, policy):
            return problem.lowest_tied(policy, q_values), values
        policy = improved
    raise ConvergenceError(f"Policy iteration did not converge in {max_iterations} iterations.")


@dataclass(frozen=True)
class _Problem:
    transitions: Transitions
    rewards: Array  # −∞ where an action is unavailable
    gamma: float

    def chain(self, policy: Array) -> tuple[csr_matrix, Array]:
        """Return the policy's transitions P_π and its rewards r_π."""
        rows = np.arange(len(policy)) * self.rewards.shape[1] + policy
        return self.transitions[rows], _chosen(self.rewards, policy)

    def q_values(self, values: Array) -> Array:
        q_values: Array = (self.transitions @ (self.gamma * values)).reshape(self.rewards.shape)
        q_values += self.rewards
        return q_values

    def improve(self, policy: Array, q_values: Array) -> Array:
        """A state keeps its action unless another is clearly better, so ties cannot cycle."""
        greedy = q_values.argmax(axis=1)
        gains = _chosen(q_values, greedy) - _chosen(q_values, policy)
        return np.where(gains > self._tie(policy), greedy, policy)

    def lowest_tied(self, policy: Array, q_values: Array) -> Array:
        """Return each state's lowest action that is as good as its best."""
        least = q_values.max(axis=1) - self._tie(policy)
        return (q_values >= least[:, None]).argmax(axis=1)

    def _tie(self, policy: Array) -> float:
        """Q-values closer than this may differ only by the error in evaluating `policy`."""
        return 10 * exact_tolerance(_chosen(self.rewards, policy)) / (1 - self.gamma)


def _chosen(table: Array, actions: Array) -> Array:
    """Return each state's entry for its action."""
    return table.take(np.arange(len(actions)) * table.shape[1] + actions)


def _head_start(problem: _Problem, iterations: int) -> tuple[Array, Array]:
    """Find a nearly optimal policy, and a guess at its values. This only saves time.

    Early evaluations just steer the next improvement, so rough ones do as well as exact ones.
    """
    policy, values = problem.rewards.argmax(axis=1), np.zeros(len(problem.rewards))
    for _ in range(iterations):
        values = _rough_values(*problem.chain(policy), problem.gamma, guess=values)
        previous, policy = policy, problem.improve(policy, problem.q_values(values))
        if np.mean(policy != previous) < _SETTLED:
            break
    return policy, values


def exact_tolerance(rewards: Array) -> float:
    return EXACT * max(float(np.abs(rewards).max()), 1e-6)


def chain_values(
    chain: csr_matrix,
    rewards: Array,
    gamma: float,
    groups: Array | None = None,
    guess: Array | None = None,
) -> Array:
    """Return each state's value, after checking that r + γPv − v is within `exact_tolerance`.

    If a row of `chain` sums to less than 1, the rest is the probability that the episode ends.
    `groups` (from `slow_groups`) and `guess` affect only the speed.
    """
    system, tolerance = _system(chain, gamma), exact_tolerance(rewards)
    preconditioner = None if groups is None else _group_preconditioner(chain, gamma, groups)
    values: Array = np.zeros(len(rewards)) if guess is None else guess

    def error(values: Array) -> float:
        return float(np.abs(rewards - system @ values).max())

    # BiCGSTAB is the quickest method, but it can break down. A restart usually cures that.
    for _ in range(_RESTARTS):
        with np.errstate(all="ignore"):
            values, _ = bicgstab(
                system, rewards, values, rtol=0, atol=tolerance, maxiter=_STEPS, M=preconditioner
            )
            if error(values) <= tolerance:
                return values

    # It always fails on long deterministic cycles, which are cheap to factorize.
    values = spsolve(identity(len(rewards), format="csr") - gamma * chain, rewards)
    if error(values) <= tolerance:
        return values
    raise ConvergenceError(f"Policy evaluation stopped at a residual of {error(values):.3g}.")


def _rough_values(chain: csr_matrix, rewards: Array, gamma: float, guess: Array) -> Array:
    """Return values that are usually, but not always, much nearer the solution than `guess`."""
    system = _system(chain, gamma)
    residual = rewards - system @ guess
    with np.errstate(all="ignore"):
        step, failed = bicgstab(system, residual, rtol=_ROUGHNESS, maxiter=_STEPS)
    return guess + (residual if failed else step)


def _system(chain: csr_matrix, gamma: float) -> LinearOperator:
    """Return the operator I − γP."""
    return LinearOperator(chain.shape, lambda v: v - gamma * (chain @ v), dtype=np.float64)


def slow_groups(transitions: csr_matrix, available: Array, states: Array) -> Array:
    """Group the states by the features that change least often.

    A student's experience changes far more rarely than their last answer does, and an iterative
    solver takes longest to find such slow moves. Solving the small chain between the groups
    directly makes an exact value on `rich` about three times as quick. No result depends on it.

    `states` has a row of features for each state, and `transitions` a row for each pair.
    """
    n_states, n_actions = available.shape
    pairs = np.flatnonzero(available)
    pairs = pairs[:: max(len(pairs) // _SAMPLED_PAIRS, 1)]
    sample = transitions[pairs].tocoo()
    changed = states[pairs[sample.row] // n_actions] != states[sample.col]
    most_groups = np.clip(n_states // 8, 100, 2000)

    groups = np.zeros(n_states, dtype=np.int32)
    for feature in np.argsort(sample.data @ changed):
        bins = states[:, feature].astype(np.int64)
        distinct, finer = np.unique(groups * (bins.max() + 1) + bins, return_inverse=True)
        if len(distinct) > most_groups:
            break
        groups = finer.astype(np.int32)
    return groups


def _group_preconditioner(chain: csr_matrix, gamma: float, groups: Array) -> LinearOperator:
    """Return an approximate inverse of I − γP that is exact for the moves between groups."""
    size, n_groups = len(groups), groups.max() + 1
    # The distribution after two steps approximates the time spent in each state.
    weights = chain.T @ (chain.T @ np.ones(size)) + 1e-3
    weights /= np.bincount(groups, weights)[groups]
    average = csr_matrix((weights, (groups, np.arange(size))), shape=(n_groups, size))
    to_groups = (chain.data, groups.take(chain.indices), chain.indptr)
    between = average @ csr_matrix(to_groups, shape=(size, n_groups))
    factors = splu((identity(n_groups, format="csr") - gamma * between).tocsc())

    def correct(residual: Array) -> Array:
        means = average @ residual
        return residual + (factors.solve(means) - means).take(groups)

    return LinearOperator((size, size), correct, dtype=np.float64)
