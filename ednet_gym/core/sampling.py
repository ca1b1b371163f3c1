"""Random streams, and drawing from them.

Datasets, fixed students and published intervals use PCG64's raw output, because NumPy may change
the streams of its `Generator` methods.
"""

import math
import zlib

import numpy as np

from ednet_gym.core.arrays import offsets_of, row_blocks
from ednet_gym.core.types import Array

_CELL = 1 << 32  # the mass that one cell holds


def stream(seed: int, purpose: str) -> np.random.PCG64:
    """Make this purpose's own stream. It differs from any dataset's and `default_rng(seed)`'s."""
    key = zlib.crc32(purpose.encode())
    return np.random.PCG64(np.random.SeedSequence(int(seed), spawn_key=(key,)))


def derived_seed(seed: int, purpose: str) -> int:
    """Derive a seed for code that makes its own streams. At 31 bits, any library takes it."""
    return int(stream(seed, purpose).random_raw()) >> 33


def uniforms(random: np.random.PCG64, *shape: int) -> Array:
    """Draw uniform numbers that are strictly between 0 and 1."""
    return ((random.random_raw(shape) >> 12) + 0.5) / 2.0**52


def random_indices(random: np.random.PCG64, size: int, shape: tuple[int, ...]) -> Array:
    """Draw whole numbers uniformly from 0 to `size` - 1."""
    return (random.random_raw(math.prod(shape)) % size).astype(np.int64).reshape(shape)


class AliasTable:
    """Walker's alias tables for many distributions at once, in integer arithmetic.

    One 64-bit draw chooses a row's cell with its high half, and one of the cell's two values by
    comparing its low half with the cell's threshold.
    """

    def __init__(self, offsets: Array, probabilities: Array, values: Array) -> None:
        self.spans = np.stack([offsets[:-1], np.diff(offsets)], axis=1).astype(np.uint32)
        # Threshold, value and alias lie side by side, so that a draw costs one cache miss.
        self.cells = np.empty((len(values), 3), dtype=np.uint32)
        for first, last in row_blocks(offsets):
            entries = slice(offsets[first], offsets[last])
            lengths = np.diff(offsets[first : last + 1])
            if lengths.any():
                masses = _masses(probabilities[entries], lengths[lengths > 0])
                thresholds, aliases = _sweep(masses)
                self.cells[entries, 0] = np.minimum(thresholds, _CELL - 1)
                self.cells[entries, 1] = values[entries]
                self.cells[entries, 2] = values[entries][aliases]
        # Indexing a memoryview gives Python integers, several times faster than an array does.
        self._starts, self._lengths = (column.data for column in self.spans.T)
        self._thresholds, self._values, self._aliases = (column.data for column in self.cells.T)

    @classmethod
    def from_dense(cls, table: Array) -> "AliasTable":
        """Make the tables that draw a column from each row of an array of probabilities."""
        rows, columns = np.nonzero(table)
        return cls(offsets_of(np.count_nonzero(table, axis=1)), table[rows, columns], columns)

    def draw(self, rows: Array, bits: Array) -> Array:
        spans = self.spans.take(rows, axis=0)
        chosen = bits >> 32
        chosen *= spans[:, 1]
        chosen >>= 32
        chosen += spans[:, 0]
        cells = self.cells.take(chosen.view(np.int64), axis=0)
        own = bits.astype(np.uint32) < cells[:, 0]
        return np.where(own, cells[:, 1], cells[:, 2]).astype(np.int64)

    def draw_one(self, row: int, high: int, low: int) -> int:
        cell: int = self._starts[row] + (high * self._lengths[row] >> 32)
        return self._values[cell] if low < self._thresholds[cell] else self._aliases[cell]


def _masses(probabilities: Array, lengths: Array) -> Array:
    """Turn probabilities into integers that fill each row's cells exactly. Zeros stay zero."""
    starts = offsets_of(lengths)[:-1]
    masses: Array = (probabilities * np.repeat(lengths * _CELL, lengths)).astype(np.int64)
    # Every row has an entry of about a cell or more; the first takes the rounding error.
    large = np.flatnonzero(masses >= _CELL // 2)
    shortfalls = lengths * _CELL - np.add.reduceat(masses, starts)
    masses[large[np.searchsorted(large, starts)]] += shortfalls
    return masses


def _sweep(masses: Array) -> tuple[Array, Array]:
    """Fill the light entries' cells from the heavy entries, in order.

    A row's deficits and excesses are equal in total, so running sums over all rows line up at each
    row's end and no row borrows from another.
    """
    light, heavy = np.flatnonzero(masses < _CELL), np.flatnonzero(masses > _CELL)
    deficits = offsets_of(_CELL - masses[light])
    excesses = np.cumsum(masses[heavy] - _CELL)
    thresholds, aliases = masses.copy(), np.arange(len(masses))
    aliases[light] = heavy[np.searchsorted(excesses, deficits[:-1], side="right")]
    # A heavy entry that gave more than its excess is topped up by the next heavy one.
    overdrawn = deficits[np.searchsorted(deficits, excesses)] - excesses
    thresholds[heavy] = _CELL - overdrawn
    topped_up = np.flatnonzero(overdrawn)
    aliases[heavy[topped_up]] = heavy[topped_up + 1]
    return thresholds, aliases
