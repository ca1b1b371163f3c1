"""Keeping single students out of a model, so that the model can be shared."""

import hashlib
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from ednet_gym.core.arrays import offsets_of, ranges, row_blocks, row_numbers
from ednet_gym.core.types import Array
from ednet_gym.logs import LoggedSteps

# A figure about one question, topic or state is stored only if this many students stand behind it.
MIN_STUDENTS = 3


def count_students(offsets: Array, keys: Array, n_keys: int, chosen: Array | None = None) -> Array:
    """Count the different students who have each key, such as each question.

    Student i has the keys from `offsets[i]` to `offsets[i + 1]`. Keys run from 0 to `n_keys - 1`.
    If `chosen` is given, only the students that it marks are counted.
    """
    counts = np.zeros(n_keys, dtype=np.int64)
    for first, last in row_blocks(offsets):
        students = row_numbers(offsets[first : last + 1] - offsets[first]).astype(np.int64)
        pairs = np.sort(students * n_keys + keys[offsets[first] : offsets[last]])
        students, found = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], n_keys)
        np.add.at(counts, found if chosen is None else found[chosen[first + students]], 1)
    return counts


def rare_items(steps: LoggedSteps, chosen: Array | None = None) -> Array:
    """Mark the questions and lectures that too few of these students have met."""
    n_items = len(steps.catalog.item_ids)
    return count_students(steps.offsets, steps.items, n_items, chosen) < MIN_STUDENTS


def shuffled(trajectories: Mapping[str, Array]) -> dict[str, Array]:
    """Shuffle the students, who arrive sorted by id, so that a class list cannot name the rows.

    They are sorted by a hash of their own steps. That order says nothing about their ids, and
    unlike a seeded shuffle it cannot be undone. The same logs still give the same model.
    """
    offsets = trajectories["offsets"]
    actions, outcomes = trajectories["actions"], trajectories["outcomes"]
    hashes = [
        hashlib.sha256(actions[start:end].tobytes() + outcomes[start:end].tobytes()).digest()
        for start, end in pairwise(offsets.tolist())
    ]
    students = np.array(sorted(range(len(hashes)), key=hashes.__getitem__))
    lengths = np.diff(offsets)[students]
    steps = ranges(offsets[students], lengths)
    # Every other array has either one value for each step, or one for each student.
    return {"offsets": offsets_of(lengths)} | {
        name: array[steps if len(array) == len(steps) else students]
        for name, array in trajectories.items()
        if name != "offsets"
    }
