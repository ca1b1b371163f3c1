"""The Markov chain that a Course becomes under a fixed policy, with a copy for each hidden type."""

import numpy as np
from scipy.sparse import csr_matrix, identity
from scipy.sparse.csgraph import breadth_first_order
from scipy.sparse.linalg import splu

from ednet_gym.core.actions import GAMMA
from ednet_gym.core.types import Array
from ednet_gym.suites.course.elimination import start_values
from ednet_gym.suites.course.rules import Probabilities, Rules
from ednet_gym.tabular.process import RewardProcess


def type_values(rules: Rules, probabilities: Probabilities, shares: Array, policy: Array) -> Array:
    """Compute the policy's exact value for each type, by the quicker of two methods."""
    if np.count_nonzero(policy > 0) > len(policy):  # a stochastic policy may reach any state
        return start_values(rules, probabilities, policy)
    process = follow(rules, probabilities, shares, policy)
    return _solve_in_order(process.chain, process.rewards).compress(process.states == 0)


def follow(
    rules: Rules, probabilities: Probabilities, shares: Array, policy: Array
) -> RewardProcess:
    """Build the chain over the states that the policy can reach, usually a few hundred."""
    states = _reachable(rules, policy)
    rows, actions = np.nonzero(policy[states])
    pairs = states[rows] * policy.shape[1] + actions
    weights = policy.take(pairs)
    node_of = np.zeros(len(policy), dtype=np.int32)
    node_of[states] = np.arange(len(states))

    p_correct, next_states, going_on = branches(rules, probabilities, pairs)
    n_types, size = len(shares), len(states)
    first_nodes = np.arange(n_types, dtype=np.int32)[:, None] * size
    entries = np.tile(2 * np.bincount(rows, minlength=size), n_types)
    chain = csr_matrix(
        (
            (going_on * weights[:, None]).ravel(),
            (first_nodes + node_of.take(next_states).ravel()).ravel(),
            np.append(0, np.cumsum(entries)),
        ),
        shape=(n_types * size, n_types * size),
    )
    chain.sum_duplicates()
    paid = p_correct * (weights * rules.payouts.take(pairs))
    rewards = np.bincount((first_nodes + rows).ravel(), paid.ravel(), n_types * size)
    start = np.outer(shares, states == 0).ravel()
    return RewardProcess(chain, rewards, start, np.tile(states, n_types))


def branches(
    rules: Rules, probabilities: Probabilities, pairs: Array
) -> tuple[Array, Array, Array]:
    """Work out what can follow each of these state-action pairs.

    Returns three arrays. The first is the probability of a correct answer, by type and pair. The
    second is the next state, by pair and outcome. The third is the probability of having that
    outcome and going on, by type, pair and outcome.
    """
    p_correct = probabilities.correct[:, probabilities.cases.take(pairs)]
    next_states = rules.next_states.reshape(-1, 2).take(pairs, axis=0)
    going_on = np.stack([1 - p_correct, p_correct], axis=2)
    going_on *= 1 - probabilities.leave[:, None]
    going_on *= next_states != rules.finished
    return p_correct, next_states, going_on


def _reachable(rules: Rules, policy: Array) -> Array:
    n_states, n_actions = policy.shape
    pairs = np.flatnonzero(policy > 0)
    targets = rules.next_states.reshape(-1, 2).take(pairs, axis=0).ravel()
    offsets = 2 * np.append(0, np.cumsum(np.bincount(pairs // n_actions, minlength=n_states)))
    links = csr_matrix((np.ones(len(targets)), targets, offsets), shape=(n_states, n_states))
    reached = breadth_first_order(links, 0, return_predecessors=False)
    return np.sort(reached[reached != rules.finished])


def _solve_in_order(chain: csr_matrix, rewards: Array) -> Array:
    """Solve (I − γP) v = r without reordering the states.

    Passed parts and misses only grow, so the matrix is already triangular apart from small blocks,
    and its factors stay sparse. It needs no pivoting.
    """
    transposed = (identity(len(rewards), format="csr") - GAMMA * chain).T
    factors = splu(transposed, permc_spec="NATURAL", diag_pivot_thresh=0, panel_size=1, relax=1)
    return factors.solve(rewards, trans="T")
