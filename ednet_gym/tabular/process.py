"""A Markov reward process, which is what a model becomes once a policy is fixed."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym.core.arrays import frozen
from ednet_gym.core.types import Array


@dataclass(frozen=True, eq=False)
class RewardProcess:
    """Its nodes are states, or pairs of a hidden type and a state.

    A row of `chain` sums to the probability that the episode goes on.
    """

    chain: csr_matrix
    rewards: Array
    start: Array  # the probability of starting at each node
    states: Array  # what the agent sees at each node

    def expected_return(self, step_weights: Array) -> float:
        """Return Σₜ step_weights[t] × the expected reward at step t."""
        return float(self._occupancy(step_weights) @ self.rewards)

    def visits(self, step_weights: Array, n_states: int) -> Array:
        """Return Σₜ step_weights[t] × the probability of acting in each state at step t."""
        return np.bincount(self.states, self._occupancy(step_weights), n_states)

    def _occupancy(self, step_weights: Array) -> Array:
        forward, here = self.chain.T, self.start
        total = np.zeros(len(here))
        for weight in step_weights:
            total += weight * here
            here = forward @ here
        return total


def pair_weights(policy: Array) -> csr_matrix:
    """Build the matrix that averages over each state's actions, as a policy weights them.

    Args:
        policy: An array of probabilities, with a row for each state.

    Returns:
        A sparse matrix. Its product with a model's `transitions` is the policy's transition matrix.

    Example:
        >>> import numpy as np
        >>> from ednet_gym import tabular
        >>> tabular.pair_weights(np.array([[0.5, 0.5], [0.0, 1.0]])).toarray().tolist()
        [[0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0]]
    """
    pairs = np.flatnonzero(policy)
    offsets = np.searchsorted(pairs, np.arange(len(policy) + 1) * policy.shape[1])
    return csr_matrix((policy.ravel()[pairs], pairs, offsets), shape=(len(policy), policy.size))


def frozen_matrix(matrix: csr_matrix) -> csr_matrix:
    """Make the matrix read-only, with each entry that is not 0 listed once."""
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    for array in (matrix.data, matrix.indices, matrix.indptr):
        frozen(array)
    return matrix
