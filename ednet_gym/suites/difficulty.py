"""Quantile bins, and each question's level of difficulty."""

import numpy as np

from ednet_gym.core.actions import CORRECT, LEVELS, N_OUTCOMES, WRONG
from ednet_gym.core.arrays import row_blocks
from ednet_gym.core.types import Array
from ednet_gym.logs import LoggedSteps

_PRIOR_ANSWERS = 5


def quantile_edges(values: Array, bins: int) -> Array:
    """Find the distinct edges between `bins` equal shares. This sorts `values` in place."""
    values.sort()  # NumPy sorts faster than it selects
    return np.unique(np.quantile(values, np.arange(1, bins) / bins, overwrite_input=True))


def bin_of(values: Array, edges: Array) -> Array:
    """Number each value's bin from 1. A value on an edge belongs to the lower bin."""
    bins = np.ones(len(values), dtype=np.uint8)
    for edge in edges:
        bins += values > edge
    return bins


def question_levels(steps: LoggedSteps, students: Array, hidden: Array | None = None) -> Array:
    """Give each question a level from 1 to 4, and each lecture the level 0.

    The levels are the quartiles of a part's error rates, among the `students` marked. The answers
    to `hidden` questions are ignored, so those count as average. If a tutor logged a question's
    level, the question keeps the level that was logged most often.
    """
    catalog = steps.catalog
    counts = np.zeros(len(catalog.item_ids) * N_OUTCOMES, dtype=np.int64)
    for first, last in row_blocks(steps.offsets, 1 << 20):
        where = slice(steps.offsets[first], steps.offsets[last])
        used = np.repeat(students[first:last], np.diff(steps.offsets[first : last + 1]))
        keys = steps.items[where] * N_OUTCOMES + steps.outcomes[where]
        counts += np.bincount(keys[used], minlength=len(counts))
    if hidden is not None:
        counts[hidden.repeat(N_OUTCOMES)] = 0
    correct = counts[CORRECT::N_OUTCOMES]
    answers = correct + counts[WRONG::N_OUTCOMES]

    levels = (~catalog.is_lecture).astype(np.int8)
    for part in range(1, catalog.n_parts + 1):
        questions = np.flatnonzero((catalog.item_parts == part) & ~catalog.is_lecture)
        right, given = correct[questions], answers[questions]
        if given.any():
            accuracy = right.sum() / given.sum()
            errors = 1 - (right + _PRIOR_ANSWERS * accuracy) / (given + _PRIOR_ANSWERS)
            levels[questions] = bin_of(errors, quantile_edges(errors[given > 0], LEVELS))
    if steps.levels is not None:
        logged = np.zeros((len(levels), LEVELS + 1), dtype=np.int64)
        np.add.at(logged, (steps.items, steps.levels), 1)
        served = logged.any(axis=1)
        levels[served] = logged[served].argmax(axis=1)
    return levels
