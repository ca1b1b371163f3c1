"""Reading a student's history from a list, a data frame or a log."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ednet_gym.core.actions import LECTURE
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array
from ednet_gym.logs import Catalog, LoggedSteps, LogWarning, answer_order, answer_times
from ednet_gym.logs.clock import DAY_MS
from ednet_gym.suites.guide import History
from ednet_gym.tutor.days import day_number

NEW = -1  # the item of a question that the model does not know

_MEASURES = ("elapsed_ms", "explanations", "changes")
_FORMS = (
    "A history is a list of (question_id, correct), with elapsed_ms or a date as an optional third "
    "value, or one student's rows of read_logs"
)

Columns = Mapping[str, Sequence[Any]]  # item_id, correct, days and any measures; None is missing


class HistoryReader:
    """Looks each question up in a model's catalog, and leaves out those that it lacks."""

    def __init__(self, catalog: Catalog, timed: bool) -> None:
        self._catalog, self._timed = catalog, timed
        # A lecture may share its id with a question.
        keys = zip(catalog.item_ids.tolist(), catalog.is_lecture.tolist(), strict=True)
        self._items = {key: item for item, key in enumerate(keys)}

    def question(self, question_id: object) -> int:
        if (item := self._find(question_id)) == NEW:
            examples = ", ".join(map(repr, self._catalog.item_ids[:3]))
            raise EdNetError(
                f"Unknown question {question_id!r:.100}. The model's catalog has ids such as "
                f"{examples}. To add questions, build the model again with logs that hold them."
            )
        return item

    def read(self, history: Any) -> History:
        is_frame = hasattr(history, "columns")
        columns = _frame_columns(history, self._timed) if is_frame else _list_columns(history)
        outcomes = np.array([_outcome(correct) for correct in columns["correct"]], dtype=np.int8)
        found = map(self._find, columns["item_id"], (outcomes == LECTURE).tolist())
        items = np.fromiter(found, np.int64)
        measures = [_amounts(name, columns.get(name), len(items)) for name in ("days", *_MEASURES)]
        known = items != NEW
        if not known.all():
            ids = [_as_text(columns["item_id"][step]) for step in np.flatnonzero(~known).tolist()]
            _warn_of_new(list(dict.fromkeys(ids)), len(ids), len(items))
        return History(items[known], outcomes[known], *(measure[known] for measure in measures))

    def split(self, steps: LoggedSteps) -> Iterator[tuple[str, History, int]]:
        """Give each student's id, history and number of steps, counting those left out."""
        ids, is_lecture = steps.catalog.item_ids, steps.catalog.is_lecture
        keys = zip(ids.tolist(), is_lecture.tolist(), strict=True)
        items = np.array([self._items.get(key, NEW) for key in keys])[steps.items]
        known = items != NEW
        if not known.all():
            _warn_of_new(ids[np.unique(steps.items[~known])].tolist(), (~known).sum(), len(items))
        for index, (start, end) in enumerate(pairwise(steps.offsets.tolist())):
            rows = start + np.flatnonzero(known[start:end])
            missing = np.full(len(rows), np.nan)
            history = History(
                items[rows],
                steps.outcomes[rows],
                missing if steps.timestamps is None else steps.timestamps[rows] / DAY_MS,
                steps.elapsed_ms[rows],
                steps.explanations[rows] if steps.has_materials[index] else missing,
                steps.changes[rows] if steps.has_changes[index] else missing,
            )
            yield steps.student_ids[index], history, end - start

    def _find(self, item_id: object, is_lecture: bool = False) -> int:
        name = _as_text(item_id)
        item = self._items.get((name, is_lecture), NEW)
        if item == NEW and (name, not is_lecture) in self._items:
            raise EdNetError(
                f"{name!r} is a question, so it needs an answer: True or False."
                if is_lecture
                else f"{name!r} is a lecture, which has no answer. In a history, give it None."
            )
        return item


def _warn_of_new(ids: list[str], answers: int, total: int) -> None:
    warnings.warn(
        f"{answers:,} of {total:,} answers are to questions that the model does not know, such as "
        f"{', '.join(f'{name!r:.60}' for name in ids[:3])}. The tutor goes by the other answers. "
        "Building the model again with these logs would add the questions.",
        LogWarning,
        stacklevel=4,
    )


def _frame_columns(frame: Any, timed: bool) -> Columns:
    id_column = "item_id" if "item_id" in frame.columns else "question_id"
    if id_column not in frame.columns or "correct" not in frame.columns:
        raise EdNetError(
            f"{_FORMS}. This table needs the columns item_id (or question_id) and correct, and "
            f"has {list(frame.columns)}."
        )
    if "student_id" in frame.columns and (students := frame["student_id"].nunique()) > 1:
        raise EdNetError(
            f"A history is one student's, and these rows hold {students:,} students. Select one, "
            "or use `ednet-gym recommend` for them all."
        )
    frame = frame.iloc[answer_order(frame)]
    present = [name for name in ("correct", *_MEASURES) if name in frame.columns]
    columns = {name: frame[name].to_numpy(object, na_value=None).tolist() for name in present}
    if timed:
        columns["days"] = (answer_times(frame) / DAY_MS).tolist()
    return columns | {"item_id": frame[id_column].tolist()}


def _list_columns(history: Any) -> Columns:
    if isinstance(history, str | bytes | Mapping) or not isinstance(history, Iterable):
        raise EdNetError(f"{_FORMS}, not {history!r:.100}.")
    rows = list(history)
    for row in rows:
        if not isinstance(row, tuple | list | np.ndarray) or len(row) not in (2, 3):
            raise EdNetError(f"{_FORMS}. This one holds {row!r:.100}.")
    columns = {"item_id": [row[0] for row in rows], "correct": [row[1] for row in rows]}
    third = [row[2] if len(row) == 3 else None for row in rows]
    if not any(isinstance(value, str | date) for value in third):
        return columns | {"elapsed_ms": third}
    columns["days"] = [day_number("In a history, an answer's time", value) for value in third]
    moments = pd.to_datetime(np.rint(np.multiply(columns["days"], DAY_MS)), unit="ms", utc=True)
    order = answer_order(pd.DataFrame({"timestamp": moments}))
    return {name: [values[step] for step in order] for name, values in columns.items()}


def _as_text(item_id: object) -> str:
    """A data frame may hold the id 7 as the number 7, or as 7.0."""
    if isinstance(item_id, str):
        return item_id.strip()
    if isinstance(item_id, Real) and float(item_id).is_integer():
        return str(item_id).removesuffix(".0")
    return str(item_id)


def _outcome(correct: Any) -> int:
    if correct is None:
        return LECTURE
    if not isinstance(correct, int | np.bool_ | Real) or correct not in (0, 1):
        raise EdNetError(f"In a history, correct is True or False, not {correct!r:.100}.")
    return int(correct == 1)


def _amounts(name: str, values: Sequence[Any] | None, length: int) -> Array:
    if values is None:
        return np.full(length, np.nan)
    for value in values:
        if value is not None and (
            not isinstance(value, float | Real) or value < 0 or value == math.inf
        ):
            raise EdNetError(f"In a history, {name} is a number of at least 0, not {value!r:.100}.")
    return np.array(values, dtype=float)
