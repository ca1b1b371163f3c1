"""The result of reading logs: a catalog of items, and every student's steps as flat arrays.

A *step* is an answered question or an opened lecture. An *item* is a question or a lecture.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ednet_gym.core.actions import LECTURE
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array
from ednet_gym.logs.sources import Location


@dataclass(frozen=True, eq=False)
class Catalog:
    """Every question and then every lecture. An item's number is its index in these arrays."""

    item_ids: Array  # str objects, as the catalog spells them
    item_parts: Array  # int16, from 1 to n_parts. It is 0 or -1 for an item that has no part.
    is_lecture: Array  # bool
    part_names: tuple[str, ...]  # the catalog's label of part 1, part 2, ...
    # Only the reader needs these two. They hold str objects, and "" where an item has none.
    correct_answers: Array | None = None  # in lower case
    bundle_ids: Array | None = None

    @property
    def n_parts(self) -> int:
        return len(self.part_names)


@dataclass(frozen=True, eq=False)
class LoggedSteps:
    """Every student's steps, in time order. Students are sorted by id, and each has a step."""

    catalog: Catalog

    # These have one value for each student. Student i owns steps offsets[i] to offsets[i + 1].
    student_ids: Array  # str objects
    offsets: Array  # int64, one longer than student_ids
    has_times: Array  # bool: more than half of the answers have an elapsed time
    has_changes: Array  # bool: the log shows changed answers (KT2 and up)
    has_materials: Array  # bool: a log in the same folder shows explanations or lectures (KT3, KT4)

    # These have one value for each step.
    items: Array  # int32, into the catalog
    outcomes: Array  # int8: 0 wrong, 1 correct, 2 lecture
    elapsed_ms: Array  # float64; NaN for a lecture or an untimed answer
    explanations: Array  # int32: explanations that the student opened before this step
    changes: Array  # int16: times this answer was changed within its visit

    # What was read and what was left out, ready for JSON. `report.make_report` writes it.
    report: dict[str, Any]

    # Each step's time in milliseconds since 1970, or NaN. It is kept only on request. Kaggle's
    # files count from the student's first step instead.
    timestamps: Array | None = None

    # These have a value for each step, but only if a tutor logged them for every step.
    levels: Array | None = None  # int8, 1 to 4; the part is that of the step's item
    propensities: Array | None = None  # float64: the probability of this part and level


STEP_COLUMNS = {
    "items": np.int32,
    "outcomes": np.int8,
    "elapsed_ms": np.float64,
    "explanations": np.int32,
    "changes": np.int16,
    "timestamps": np.float64,
    "levels": np.int8,
    "propensities": np.float64,
}


@dataclass(frozen=True, eq=False)
class Chunk:
    """The steps of some of the students. `assemble` joins the chunks into the final arrays."""

    # These have one value for each student who has a step.
    student_ids: Array
    files: list[Location]
    lengths: Array
    has_times: Array

    columns: dict[str, Array]  # one value for each step. A column that is left out is all zeros.
    has_changes: bool = False
    files_with_materials: Sequence[Location] = ()

    @staticmethod
    def of(
        ids: Array, files: Sequence[Location], students: Array, columns: dict[str, Array]
    ) -> "Chunk":
        """Make a chunk. `students` holds each step's index into `ids` and `files`, sorted."""
        lengths = np.bincount(students, minlength=len(ids))
        is_lecture = columns["outcomes"] == LECTURE
        lectures, untimed = (
            np.bincount(students[steps], minlength=len(ids))
            for steps in (is_lecture, np.isnan(columns["elapsed_ms"]) & ~is_lecture)
        )
        present = np.flatnonzero(lengths)
        return Chunk(
            student_ids=ids[present],
            files=[files[student] for student in present.tolist()],
            lengths=lengths[present],
            has_times=((untimed == 0) | (2 * untimed < lengths - lectures))[present],
            columns={name: a.astype(STEP_COLUMNS[name], copy=False) for name, a in columns.items()},
        )


def assemble(
    chunks: Sequence[Chunk], catalog: Catalog, timestamps: bool, served: int
) -> LoggedSteps:
    """Join the chunks, with the students sorted by id.

    `served` counts the steps that have a propensity. The columns are taken out of the chunks one at
    a time, so that the steps are never held in memory twice.
    """
    ids = np.concatenate([chunk.student_ids for chunk in chunks])
    order = np.array(sorted(range(len(ids)), key=ids.tolist().__getitem__))
    files = [file for chunk in chunks for file in chunk.files]
    if len(twice := np.flatnonzero(ids[order[1:]] == ids[order[:-1]])):
        first, second = order[twice[0] : twice[0] + 2]
        raise EdNetError(
            f"Student {ids[first]!r} is in both {files[first]} and {files[second]}. Give each "
            "student once. EdNet's releases KT1 to KT4 describe the same students."
        )
    lengths = np.concatenate([chunk.lengths for chunk in chunks])
    offsets = np.concatenate([[0], np.cumsum(lengths[order])]).astype(np.int64)
    sizes = [len(chunk.lengths) for chunk in chunks]
    chunk_starts = np.split(offsets[np.argsort(order)], np.cumsum(sizes)[:-1])

    names = ["items", "outcomes", "elapsed_ms", "explanations", "changes"]
    names += ["timestamps"] if timestamps else []
    names += ["levels", "propensities"] if served == offsets[-1] else []
    columns: dict[str, Any] = {}
    for name in names:
        columns[name] = np.zeros(offsets[-1], dtype=STEP_COLUMNS[name])
        for chunk, starts in zip(chunks, chunk_starts, strict=True):
            if name in chunk.columns:
                places = np.repeat(starts - np.cumsum(chunk.lengths) + chunk.lengths, chunk.lengths)
                places += np.arange(len(places))
                columns[name][places] = chunk.columns.pop(name)

    # KT2 and KT3 share a header, so a file is KT3 if any file of its folder shows materials.
    resolve = cache(lambda given, inside: str(given.resolve() / inside))

    def folder(file: Location) -> str:
        if file.member:
            return resolve(file.given, file.member.rpartition("/")[0])
        return resolve(file.given.parent, "")

    showing = {folder(file) for chunk in chunks for file in chunk.files_with_materials}
    has_changes = np.repeat([chunk.has_changes for chunk in chunks], sizes)
    has_materials = has_changes & [bool(showing) and folder(file) in showing for file in files]
    has_times = np.concatenate([chunk.has_times for chunk in chunks])
    flags = {"has_times": has_times, "has_changes": has_changes, "has_materials": has_materials}
    columns |= {name: flag[order] for name, flag in flags.items()}
    return LoggedSteps(catalog, ids[order], offsets, report={}, **columns)


def part_labels(catalog: Catalog) -> Array:
    """Return each item's part as the catalog labels it, as numbers if all the labels are."""
    labels = np.array(["0", *catalog.part_names, "-1"], dtype=object)[catalog.item_parts]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", name) for name in catalog.part_names):
        return labels.astype(np.int32)
    return labels
