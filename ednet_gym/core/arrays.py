"""Small operations on arrays.

Rows of unequal length are kept end to end in one flat array. Row i then runs from `offsets[i]` to
`offsets[i + 1]`.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ednet_gym.core.types import Array


def frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array


def offsets_of(lengths: Array) -> Array:
    """Return where each row starts, followed by the total length."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def row_numbers(offsets: Array) -> Array:
    """Return the number of the row that each entry is in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: Array, lengths: Array) -> Array:
    """Join `arange(start, start + length)` for each start and length."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def row_blocks(offsets: Array, size: int = 1 << 16) -> Iterator[tuple[int, int]]:
    """Split the rows into blocks of about `size` entries, to limit the memory that is used.

    Each block is given as its first row and the row after its last.
    """
    cuts = np.searchsorted(offsets, np.arange(size, offsets[-1], size))
    return pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1}))


def normalized(weights: Array) -> Array:
    """Scale weights to sum to 1 along the last axis. Rows of zeros stay zero."""
    # A running sum adds in a fixed order; `sum` does not, and datasets must never change a bit.
    totals = np.cumsum(weights, axis=-1, dtype=np.float64)[..., -1:]
    return np.divide(weights, totals, out=np.zeros(weights.shape), where=totals > 0)


def sigmoid(logits: Array) -> Array:
    """SciPy's `expit`, for the simulators, which do not load SciPy."""
    return 1 / (1 + np.exp(-logits))
