"""Putting a table's rows in order: by student, then by time, each repeated row once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ednet_gym._types import Array
from ednet_gym.logs.bad_file import BadFile, Location
from ednet_gym.logs.table import Table, Text
from ednet_gym.logs.times import read_timestamps


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that count, in order."""

    positions: Array  # in the table
    students: Array  # ascending, into student_ids
    timestamps: Array  # NaN for a student who has none
    student_ids: Array
    student_files: Array  # into the table's files


def order_rows(
    table: Table,
    files: Sequence[Location],
    cells: Mapping[str, Text | Array],
    dropped: Counter[str],
) -> Rows:
    """`cells` holds the columns that the caller has cleaned; a row blank in all is no row."""
    filled = np.zeros(table.columns.num_rows, dtype=bool)
    for column in cells.values():
        filled |= ~column.among("") if isinstance(column, Text) else ~np.isnan(column)
    stamps = read_timestamps(table) if "timestamp" in table else np.full(len(filled), np.nan)
    if "student_id" in table:
        names = table.text("student_id")
        nameless = names.among("")
        table.refuse(filled & nameless, names, "the row has no student_id. Fill it in.")
        filled |= ~nameless
        students, student_ids = names.codes, np.asarray(names.values, dtype=object)
        student_files = np.zeros(len(student_ids), dtype=np.intp)
    else:
        student_files = np.arange(len(files), dtype=np.int32)
        students = np.repeat(student_files, table.file_rows)
        student_ids = np.array([file.stem for file in files], dtype=object)

    dated = stamps >= 0
    kept = filled | dated
    if not dated.all():
        # A row without a time has no place among rows that have one.
        needs_dates = np.bincount(students[dated], minlength=len(student_ids)) > 0
        undated = kept & ~dated & (needs_dates[students] | ("action_type" in table))
        dropped["missing or negative timestamp"] += int(undated.sum())
        kept &= ~undated
        stamps = np.where(dated, stamps, np.nan)
    positions = np.flatnonzero(kept)
    if len(positions) < len(kept):
        students, stamps = students[positions], stamps[positions]
    order = _time_order(students, stamps)
    if order is not None:
        positions, students, stamps = positions[order], students[order], stamps[order]
    if "student_id" not in table:
        _refuse_rounded(table, positions, students, stamps)
    if "action_type" in table:
        _require_milliseconds(table, positions, students, stamps)
    repeats = _repeats(table, cells, positions, students, stamps)
    dropped["repeated row"] += len(repeats)
    if len(repeats):
        first_seen = np.ones(len(positions), dtype=bool)
        first_seen[repeats] = False
        positions, students, stamps = (a[first_seen] for a in (positions, students, stamps))
    return Rows(positions, students, stamps, student_ids, student_files)


def _time_order(students: Array, stamps: Array) -> Array | None:
    """The stable order by student and time; None if the rows are in it already."""
    if (students[1:] < students[:-1]).any():
        return np.lexsort((stamps, students))
    backward = (stamps[1:] < stamps[:-1]) & (students[1:] == students[:-1])
    if not backward.any():
        return None
    # Few files of a download are out of order: sort only those.
    unsorted = np.flatnonzero(np.isin(students, students[1:][backward], kind="table"))
    order = np.arange(len(students))
    order[unsorted] = unsorted[np.lexsort((stamps[unsorted], students[unsorted]))]
    return order


def _refuse_rounded(table: Table, positions: Array, students: Array, stamps: Array) -> None:
    """1.57E+12 saved once more as a plain number is 1570000000000, in every row of the file."""
    starts = np.flatnonzero(np.diff(students, prepend=-1))
    ends = np.append(starts[1:], len(students))
    for file in np.flatnonzero((stamps[starts] >= 1e12) & (stamps[starts] % 1e7 == 0)):
        rows = slice(starts[file], ends[file])
        if len(stamps[rows]) >= 10 and (stamps[rows] % 1e7 == 0).all():
            raise BadFile(
                f"every timestamp is rounded like {stamps[rows][0]:.0f}, as a spreadsheet does, so "
                "the order and times of the rows are lost. Export the original again.",
                table.lines[positions[rows].min()],
            )


def _require_milliseconds(table: Table, positions: Array, students: Array, stamps: Array) -> None:
    """Visits are timed by their timestamps, so another unit would silently scale the times."""
    starts = np.flatnonzero(np.diff(students, prepend=-1))
    first = stamps[starts]
    in_seconds = (first >= 1e9) & (first < 4e9)
    in_days = (first < 1e5) & (first % 1 != 0)
    other_unit = in_seconds | in_days | (first >= 1e14)
    if other_unit.any():
        row = starts[other_unit.argmax()]
        raise BadFile(
            f"timestamp {stamps[row]:.15g} looks like a date in another unit than milliseconds. "
            "Convert the column to milliseconds since 1970, or to dates with seconds.",
            table.lines[positions[row]],
        )


def _repeats(
    table: Table,
    cells: Mapping[str, Text | Array],
    positions: Array,
    students: Array,
    stamps: Array,
) -> Array:
    """Where a row equals an earlier one in every column. Only tied timestamps can."""
    tied = np.zeros(len(positions) + 1, dtype=bool)
    tied[1:-1] = (stamps[1:] == stamps[:-1]) & (students[1:] == students[:-1])
    suspects = np.flatnonzero(tied[:-1] | tied[1:])
    if not len(suspects):
        return suspects
    rows = positions[suspects]
    keys = {"tie": np.cumsum(~tied[suspects])}
    for name in set(table.header.names) - {"timestamp", "student_id"}:
        if name in cells:
            column = cells[name]
            keys[name] = column.codes[rows] if isinstance(column, Text) else column[rows]
        else:
            keys[name] = _trimmed(table, name, rows)
    groups = pa.table({**keys, "row": suspects}).group_by(list(keys), use_threads=False)
    firsts = groups.aggregate([("row", "min")])["row_min"].to_numpy()
    return suspects[~np.isin(suspects, firsts, kind="table")]


def _trimmed(table: Table, name: str, rows: Array) -> Array:
    column = table.columns[name].take(rows).combine_chunks()
    if pa.types.is_binary(column.type):
        column = pc.ascii_trim_whitespace(column.view(pa.string()))
    elif pa.types.is_dictionary(column.type):
        column = pc.utf8_trim_whitespace(column.dictionary_decode())
    return np.asarray(pc.dictionary_encode(column, null_encoding="encode").indices)
