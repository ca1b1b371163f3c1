"""From the transitions of state-action pairs to a policy's chain between states."""

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix, identity

from ednet_gym._types import Array
from ednet_gym.mdp.arrays import row_numbers

_LOOKUP_CELLS = 1 << 18


def pair_weights(policy: Array) -> csr_matrix:
    """The matrix that averages rows of state-action pairs into rows of states."""
    pairs = np.flatnonzero(policy)
    offsets = np.searchsorted(pairs, np.arange(len(policy) + 1) * policy.shape[1])
    return csr_matrix((policy.ravel()[pairs], pairs, offsets), shape=(len(policy), policy.size))


class Averager:
    """`pair_weights(policy) @ moves`, several times faster from the second policy on.

    Every policy's chain fits the same links between states. Knowing which link each entry of
    `moves` adds to turns the product of two sparse matrices into a product with a vector.
    """

    def __init__(self, moves: csr_matrix) -> None:
        n_pairs, n_states = moves.shape
        by_state = moves.indptr[:: n_pairs // n_states]
        pattern = (np.ones(moves.nnz, dtype=bool), moves.indices, by_state)
        square = csr_matrix(pattern, shape=(n_states, n_states))
        links = self._links = square @ identity(n_states, dtype=bool, format="csr")

        step = max(_LOOKUP_CELLS // n_states, 1)
        lookup = np.empty(step * n_states, dtype=np.int32)
        link_of = np.empty(moves.nnz, dtype=np.int32)
        for first in range(0, n_states, step):
            own, entries = (o[first : first + step + 1] for o in (links.indptr, by_state))
            keys = row_numbers(own) * n_states + links.indices[own[0] : own[-1]]
            lookup[keys] = np.arange(own[0], own[-1])
            where = slice(entries[0], entries[-1])
            link_of[where] = lookup[row_numbers(entries) * n_states + moves.indices[where]]
        self._spread = csc_matrix((moves.data, link_of, moves.indptr), shape=(links.nnz, n_pairs))

    def chain(self, policy: Array) -> csr_matrix:
        links = self._links
        entries = (self._spread @ policy.ravel(), links.indices, links.indptr)
        return csr_matrix(entries, shape=links.shape)
