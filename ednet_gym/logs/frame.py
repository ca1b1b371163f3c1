"""The steps as a data frame."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ednet_gym._types import Array, StrPath
from ednet_gym.logs.chunk import LECTURE
from ednet_gym.logs.reader import read_steps
from ednet_gym.logs.steps import Catalog

if TYPE_CHECKING:
    import pandas as pd


def read_logs(
    logs: StrPath | Sequence[StrPath], contents: StrPath, *, skip_bad: bool = False
) -> "pd.DataFrame":
    """Read EdNet files or answer tables as one row a step, by student and in time order.

    Args:
        logs: KT1 to KT4 student files and answer tables, as files, folders or zips.
        contents: The catalog: EdNet's contents folder or zip, or a table of questions.
        skip_bad: Go on without the files that cannot be read, and list them in the report.

    Returns:
        The columns `student_id`, `item_id`, `part` (as the catalog labels it), `correct`
        (missing for a lecture), `elapsed_ms`, `explanations` (opened before this step),
        `changes` (of this answer) and `timestamp`. What a log cannot show is missing.
        `attrs` holds the report: `inputs`, `dropped`, `repaired` and `skipped`.

    Raises:
        EdNetError: An input cannot be read. The message names the file and the cause.
    """
    import pandas as pd

    steps = read_steps(logs, contents, skip_bad=skip_bad, keep_timestamps=True)
    students = np.repeat(np.arange(len(steps.student_ids), dtype=np.int32), np.diff(steps.offsets))
    item_codes, item_ids = pd.factorize(steps.catalog.item_ids)
    frame = pd.DataFrame(
        {
            "student_id": pd.Categorical.from_codes(students, steps.student_ids),
            "item_id": pd.Categorical.from_codes(item_codes[steps.items], item_ids),
            "part": _part_labels(steps.catalog)[steps.items],
            "correct": pd.arrays.BooleanArray(steps.outcomes == 1, steps.outcomes == LECTURE),
            "elapsed_ms": steps.elapsed_ms,
            "explanations": pd.arrays.IntegerArray(
                steps.explanations, ~steps.has_materials[students]
            ),
            "changes": pd.arrays.IntegerArray(steps.changes, ~steps.has_changes[students]),
            "timestamp": steps.timestamps,
        },
        copy=False,
    )
    frame.attrs.update(steps.report)
    return frame


def _part_labels(catalog: Catalog) -> Array:
    """Each item's part as the catalog labels it: whole numbers where all labels are."""
    labels = np.array(["0", *catalog.part_names, "-1"], dtype=object)[catalog.item_parts]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", name) for name in catalog.part_names):
        return labels.astype(np.int32)
    return labels
