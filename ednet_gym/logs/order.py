"""One table's rows in the order answered, each answer once."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array
from ednet_gym.logs.cells import read_numbers
from ednet_gym.logs.clock import MINUTE_MS, Clock, find_clock, from_local, read_clock, since_1970
from ednet_gym.logs.header import Header, assign
from ednet_gym.logs.layouts import ANSWER_TABLE
from ednet_gym.logs.options import ReadOptions, column_option
from ednet_gym.logs.sources import BadFile
from ednet_gym.logs.table import LogTable

NEARLY_ALL = 0.8
_FEW_FALLS = 5  # this many students, each earlier than the last, are no accident


def read_ranks(table: LogTable) -> Array:
    ranks = read_numbers(table, "order_id")
    blank = np.isnan(ranks)
    if blank.any() and not blank.all():
        raise BadFile(
            f"the row has no {table.header.heading('order_id')}. Fill it in, or leave the column "
            f"out with {column_option('order_id', '')}.",
            table.lines[blank.argmax()],
        )
    return ranks


def _lacks_times(students: Array, stamps: Array) -> Array:
    """The rows of students who have a row without a time."""
    return np.asarray(np.isin(students, students[np.isnan(stamps)], kind="table"))


def has_no_place(students: Array, stamps: Array, ranks: Array) -> Array:
    """The rows with neither time nor rank, of students whose other rows have a time."""
    rows: Array = np.isnan(stamps) & np.isnan(ranks)
    if rows.any():
        rows &= np.isin(students, students[~np.isnan(stamps)], kind="table")
    return rows


def row_order(
    table: LogTable, rows: Array, students: Array, clock: Clock, ranks: Array, options: ReadOptions
) -> Array:
    """These rows by student, time and rank. Ties follow the direction of the file."""
    # A narrow type sorts in linear time.
    narrow = students[rows].astype(np.min_scalar_type(students.max(initial=0)))
    as_filed = rows[np.argsort(narrow, kind="stable")]
    students, ranks = students[as_filed], ranks[as_filed]
    is_own = np.diff(students) == 0

    def by(stamps: Array) -> Array:
        stamps = stamps[as_filed]
        lacks_times = _lacks_times(students, stamps)  # rank alone orders such a student
        lead = np.where(lacks_times, ranks, stamps)
        moves = np.diff(lead)[is_own]
        if not (moves <= 0).any():
            return as_filed
        backward = (moves < 0).sum() > NEARLY_ALL * (abs(moves) > 0).sum()
        if not (abs(moves) > 0).any():  # so the step from one student to the next tells
            moves = np.diff(lead[np.argsort(as_filed)])
            backward = (moves < 0).any() and not (moves > 0).any()
            has_ties = np.diff(table.lines[as_filed])[is_own].any() and np.isnan(ranks).all()
            if backward and has_ties and (moves < 0).sum() < _FEW_FALLS:
                raise BadFile(
                    "each student has one date, and the dates fall, so the rows may be newest "
                    "first. If they are, reverse them. If they are in order as they stand, use "
                    f"{column_option('timestamp', '')}."
                )
        keys = (np.nan_to_num(ranks), np.where(lacks_times, 0, stamps), students)
        ties = np.where(backward & ~np.isnan(lead), -table.lines[as_filed], 0)
        order = np.lexsort([key for key in (ties, *keys) if key.any()] or [students])
        if "order_id" in table and "order_id" not in options.columns and not np.isnan(ranks).any():
            runs = np.any([np.diff(key) != 0 for key in keys], axis=0).sum()
            if np.any([np.diff(key[order]) != 0 for key in keys], axis=0).sum() < runs:
                heading = table.header.heading("order_id")
                raise BadFile(
                    f"the numbers in {heading!r} recur within a student, so they may start afresh. "
                    "If they give the order all the same, use "
                    f"{column_option('order_id', heading)}. If the rows are in order as they "
                    f"stand, use {column_option('order_id', '')}."
                )
        return np.asarray(as_filed[order])

    order = by(clock.stamps)
    if clock.ambiguity and clock.swapped is not None and (order != by(clock.swapped)).any():
        raise clock.ambiguity
    return order


def _occasions(rows: pd.DataFrame) -> Any:
    """A student's rows on one question that nothing but their place in the file orders."""
    keys = [name for name in ("student", "question", "timestamp", "rank") if name in rows]
    return rows.groupby(keys, dropna=False, sort=False)


def further_skills(rows: pd.DataFrame) -> pd.Index:
    """An answer may be listed once for each of its question's skills, with the same mark."""
    questions, parts = rows["question"].to_numpy(), rows["part"].to_numpy()
    a_part = np.zeros(questions.max(initial=0) + 1, dtype=parts.dtype)
    a_part[questions] = parts
    several = questions[parts != a_part[questions]]
    if not len(several):
        return rows.index[:0]
    rows = rows[np.isin(questions, several)]
    rows = rows.assign(occasion=_occasions(rows).ngroup()).sort_index()
    marks = rows.groupby(["occasion", "part"])["outcome"].agg(["size", "sum"]).groupby("occasion")
    agree = (marks.nunique() == 1).all(axis="columns")[marks.size() > 1]
    # Where marks often differ, each part has numbered its own questions from 1.
    agreed = agree.index[agree & (agree.mean() >= NEARLY_ALL)]
    is_further = rows["part"] != rows.groupby("occasion")["part"].transform("first")
    return rows.index[is_further & rows["occasion"].isin(agreed)]


def require_first_attempts_first(rows: pd.DataFrame, table: LogTable) -> None:
    """Where nothing orders the attempts at a question, the rows must follow their numbers."""
    firsts = _occasions(rows)["attempt"].transform("first")
    if len(early := rows.index[(rows["attempt"] < firsts) & (rows["attempt"] >= 0)]):
        raise BadFile(
            "this attempt comes after one with a higher number. To go by the numbers, use "
            f"{column_option('order_id', table.header.heading('attempt'))}. If the rows are in "
            f"order as they stand, use {column_option('attempt', '')}.",
            table.lines[early[0]],
        )


def repeats(rows: pd.DataFrame, tick: int) -> pd.Index:
    """Nobody gives one answer twice in a second. Under a coarser or stopped clock they may."""
    if not 0 < tick < MINUTE_MS:
        return rows.index[:0]
    gaps = np.where(np.diff(rows["student"]) == 0, np.diff(rows["timestamp"]), np.nan)
    is_tied = np.append(gaps == 0, False) | np.append(False, gaps == 0)
    suspects = rows[is_tied[: len(rows)] & (gaps > 0).any()]
    return suspects.index[suspects.drop(columns="part").duplicated()]


def answer_order(frame: pd.DataFrame) -> Array:
    """The positions of one student's rows in the order answered, as a file of them is read."""
    rows, student = np.arange(len(frame)), np.zeros(len(frame), dtype=np.int32)
    try:
        table, clock = _frame_clock(frame)
        ranks = read_ranks(table)
        if not has_no_place(student, clock.stamps, ranks).any():
            return row_order(table, rows, student, clock, ranks, ReadOptions())
        # So `read_logs` gives a tutor's rounds: in their place, and without times.
        if (np.diff(clock.stamps[~np.isnan(clock.stamps)]) < 0).any():
            raise BadFile("some rows have no timestamp, and the others are out of order.")
    except BadFile as problem:
        raise EdNetError(f"The history cannot be put in order: {problem.cause}") from None
    return rows


def answer_times(frame: pd.DataFrame) -> Array:
    """Each row's time in milliseconds since 1970, or NaN."""
    try:
        clock = _frame_clock(frame)[1]
    except BadFile as problem:
        raise EdNetError(f"The history's times cannot be read: {problem.cause}") from None
    return np.where(clock.tick > 0 and not clock.ambiguity, clock.stamps, np.nan)


def _frame_clock(frame: pd.DataFrame) -> tuple[LogTable, Clock]:
    headings = tuple(map(str, frame.columns))
    header = Header(ANSWER_TABLE, headings, assign(headings, ANSWER_TABLE, {}))
    columns = {}
    for name, (_, cells) in zip(header.names, frame.items(), strict=True):
        may_be_clock = "timestamp" not in header.places or cells.dtype.kind == "O"
        if name == "timestamp" and cells.dtype.kind == "M":
            times = since_1970(pd.to_datetime(cells, utc=True))
            columns[name] = pa.array(times if cells.dt.tz else from_local(times))
        elif name in ("timestamp", "order_id") and cells.dtype.kind in "iuf":
            columns[name] = pa.array(cells.to_numpy(float, na_value=np.nan))
        elif name in ("timestamp", "order_id") or may_be_clock:
            columns[name] = pa.array(cells.astype("string").fillna("").tolist(), pa.string())
    table = LogTable(header, columns, np.arange(len(frame)))
    find_clock(table, np.zeros(len(frame), dtype=np.int32), ReadOptions())
    return table, read_clock(table, ReadOptions())
