"""Puts one table's rows in the order answered, and finds the rows that only repeat another.

A row's *rank* is its order_id.
"""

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
_FEW_FALLS = 5  # If the date falls from one student to the next this often, it is no accident.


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
    """Mark all the rows of each student who has any row without a time."""
    return np.asarray(np.isin(students, students[np.isnan(stamps)], kind="table"))


def has_no_place(students: Array, stamps: Array, ranks: Array) -> Array:
    """Mark the rows with neither a time nor a rank, if their student's other rows have times."""
    rows: Array = np.isnan(stamps) & np.isnan(ranks)
    if rows.any():
        rows &= np.isin(students, students[~np.isnan(stamps)], kind="table")
    return rows


def row_order(
    table: LogTable, rows: Array, students: Array, clock: Clock, ranks: Array, options: ReadOptions
) -> Array:
    """Sort these rows by student, then by time, then by rank.

    Tied rows keep the file's order, or take the opposite one if the file runs newest first.
    """
    # NumPy sorts a narrow integer type in linear time.
    narrow = students[rows].astype(np.min_scalar_type(students.max(initial=0)))
    as_filed = rows[np.argsort(narrow, kind="stable")]
    students, ranks = students[as_filed], ranks[as_filed]
    is_same_student = np.diff(students) == 0

    def sorted_by(stamps: Array) -> Array:
        stamps = stamps[as_filed]
        lacks_times = _lacks_times(students, stamps)  # such a student is sorted by rank alone
        first_key = np.where(lacks_times, ranks, stamps)
        moves = np.diff(first_key)[is_same_student]
        if not (moves <= 0).any():
            return as_filed
        if (abs(moves) > 0).any():
            is_backward = (moves < 0).sum() > NEARLY_ALL * (abs(moves) > 0).sum()
        else:
            has_ties = np.diff(table.lines[as_filed])[is_same_student].any()
            in_file_order = first_key[np.argsort(as_filed)]
            is_backward = _students_run_backward(in_file_order, has_ties and np.isnan(ranks).all())
        keys = (np.nan_to_num(ranks), np.where(lacks_times, 0, stamps), students)
        ties = np.where(is_backward & ~np.isnan(first_key), -table.lines[as_filed], 0)
        order = np.lexsort([key for key in (ties, *keys) if key.any()] or [students])
        if "order_id" in table and "order_id" not in options.columns and not np.isnan(ranks).any():
            _refuse_restarting_ranks(table, keys, order)
        return np.asarray(as_filed[order])

    order = sorted_by(clock.stamps)
    if clock.ambiguity and clock.swapped is not None and (order != sorted_by(clock.swapped)).any():
        raise clock.ambiguity
    return order


def _students_run_backward(stamps: Array, it_matters: bool | np.bool_) -> bool:
    """Whether a file runs newest first, judged by how the date changes between students.

    There is no other evidence when each student's rows have a single date.
    """
    moves = np.diff(stamps)
    is_backward = (moves < 0).any() and not (moves > 0).any()
    if is_backward and it_matters and (moves < 0).sum() < _FEW_FALLS:
        raise BadFile(
            "each student has one date, and the dates get earlier down the file, so the rows may "
            "be newest first. If they are, reverse them. If they are already in order, use "
            f"{column_option('timestamp', '')}."
        )
    return bool(is_backward)


def _refuse_restarting_ranks(table: LogTable, keys: tuple[Array, ...], order: Array) -> None:
    """Refuse a file in which a student has the same rank and time in rows that are not adjacent.

    The numbers then probably start again, for example in each quiz.
    """
    runs_as_filed = np.any([np.diff(key) != 0 for key in keys], axis=0).sum()
    runs_sorted = np.any([np.diff(key[order]) != 0 for key in keys], axis=0).sum()
    if runs_sorted < runs_as_filed:
        heading = table.header.heading("order_id")
        raise BadFile(
            f"the numbers in {heading!r} recur within a student's rows, so they may start again, "
            "for example in each quiz. To sort by them anyway, use "
            f"{column_option('order_id', heading)}. If the rows are already in order, use "
            f"{column_option('order_id', '')}."
        )


def _occasions(rows: pd.DataFrame) -> Any:
    """Group a student's rows on one question that have the same time and rank."""
    keys = [name for name in ("student", "question", "timestamp", "rank") if name in rows]
    return rows.groupby(keys, dropna=False, sort=False)


def further_skills(rows: pd.DataFrame) -> pd.Index:
    """Find the extra rows where one answer is listed once for each of its question's skills."""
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
    # If such rows often have different marks, they are different questions that share a number.
    agreed = agree.index[agree & (agree.mean() >= NEARLY_ALL)]
    is_further = rows["part"] != rows.groupby("occasion")["part"].transform("first")
    return rows.index[is_further & rows["occasion"].isin(agreed)]


def require_first_attempts_first(rows: pd.DataFrame, table: LogTable) -> None:
    """Refuse a file that lists attempt 2 before attempt 1, if no time or rank orders the two."""
    firsts = _occasions(rows)["attempt"].transform("first")
    if len(early := rows.index[(rows["attempt"] < firsts) & (rows["attempt"] >= 0)]):
        raise BadFile(
            "this attempt comes after one with a higher number. To go by the numbers, use "
            f"{column_option('order_id', table.header.heading('attempt'))}. If the rows are in "
            f"order as they stand, use {column_option('attempt', '')}.",
            table.lines[early[0]],
        )


def repeats(rows: pd.DataFrame, tick: int) -> pd.Index:
    """Find the rows that repeat another exactly, since nobody answers twice within a second.

    If the clock shows only minutes or days, or never moves, equal rows may be separate attempts.
    """
    if not 0 < tick < MINUTE_MS:
        return rows.index[:0]
    gaps = np.where(np.diff(rows["student"]) == 0, np.diff(rows["timestamp"]), np.nan)
    is_tied = np.append(gaps == 0, False) | np.append(False, gaps == 0)
    suspects = rows[is_tied[: len(rows)] & (gaps > 0).any()]
    return suspects.index[suspects.drop(columns="part").duplicated()]


def answer_order(frame: pd.DataFrame) -> Array:
    """Return the positions of one student's rows in the order answered, as in a file."""
    rows, student = np.arange(len(frame)), np.zeros(len(frame), dtype=np.int32)
    try:
        table, clock = _frame_clock(frame)
        ranks = read_ranks(table)
        if not has_no_place(student, clock.stamps, ranks).any():
            return row_order(table, rows, student, clock, ranks, ReadOptions())
        # Some rows have no time. That is how `read_logs` gives an undated round, already in its
        # place, so the order stands if the other rows agree with it.
        if (np.diff(clock.stamps[~np.isnan(clock.stamps)]) < 0).any():
            raise BadFile("some rows have no timestamp, and the others are out of order.")
    except BadFile as problem:
        raise EdNetError(f"The history cannot be put in order: {problem.cause}") from None
    return rows


def answer_times(frame: pd.DataFrame) -> Array:
    """Return each row's time in milliseconds since 1970, or NaN if it has none."""
    try:
        clock = _frame_clock(frame)[1]
    except BadFile as problem:
        raise EdNetError(f"The history's times cannot be read: {problem.cause}") from None
    return np.where(clock.tick > 0 and not clock.ambiguity, clock.stamps, np.nan)


def _frame_clock(frame: pd.DataFrame) -> tuple[LogTable, Clock]:
    """Find and read a data frame's times by the same rules as a file's."""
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
