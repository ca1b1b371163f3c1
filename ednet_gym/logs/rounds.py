"""Puts the tutor's filled-in rounds among the answers that other systems exported.

A round is a file that `recommend` wrote, and in which someone then entered the marks. The same
answers may also be in an export, and must then count once.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ednet_gym.core.types import Array
from ednet_gym.logs.clock import DAY_MS, from_local, to_local
from ednet_gym.logs.order import NEARLY_ALL


class _Placement(NamedTuple):
    """Where one row of a round belongs among its student's exported answers."""

    row: Any
    answers_before: int
    could_be_exported: bool  # whether the export has any answer at the row's time
    copy: int | None  # the index of the same answer in the export


def place_rounds(exports: pd.DataFrame, rounds: pd.DataFrame) -> pd.DataFrame:
    """Return the answers of both in one order, with each answer once.

    `exports` must be sorted by student and time. A round goes where its date says, and where its
    order_id says within that day or if it has no date.
    """
    rounds = _in_order(rounds)

    # A student may give one answer again by chance. So a round counts as exported only if nearly
    # all of its rows that could be in the export are there.
    possible, found = Counter[int](), Counter[int]()
    for placement in _placements(exports, rounds, set(rounds["file"])):
        possible[placement.row.file] += placement.could_be_exported
        found[placement.row.file] += placement.copy is not None
    exported = {file for file in possible if found[file] >= NEARLY_ALL * possible[file]}
    placements = list(_placements(exports, rounds, exported))

    # Of two copies the export's is kept, and takes the level and propensity from the round.
    exports = exports.assign(position=exports.groupby("student").cumcount().astype(float))
    rounds["position"] = [placement.answers_before - 0.5 for placement in placements]
    copies = {each.row.Index: each.copy for each in placements if each.copy is not None}
    for name in rounds.columns.intersection(["level", "propensity"]):
        exports.loc[list(copies.values()), name] = rounds.loc[list(copies), name].to_numpy()
    rows = pd.concat([exports, rounds.drop(list(copies))])
    rows = rows.take(np.lexsort((rows["position"], rows["student"])))

    # A date alone reads as midnight, so a round takes the time of the answer before it if that is
    # later. A round without a date stays without one.
    latest = rows.groupby("student")["timestamp"].cummax()
    return rows.assign(timestamp=rows["timestamp"].mask(rows.index.isin(rounds.index), latest))


def _in_order(rounds: pd.DataFrame) -> pd.DataFrame:
    """Sort the rounds, and drop any that was given twice.

    This adds the columns `time` and `end`, between which a row was answered, and `start`, which is
    the student's first order_id in the round.
    """
    rounds = rounds.assign(time=rounds["timestamp"].where(rounds["tick"] > 0), end=_ends(rounds))
    has_place = rounds["time"].notna() | rounds["rank"].notna()
    is_copy = rounds.duplicated(["student", "time", "rank", "item", "outcome"])
    rounds = rounds[~(has_place & is_copy)]
    rounds = rounds.assign(start=rounds.groupby(["student", "file"])["rank"].transform("min"))
    keys = (rounds["file"], rounds["start"], rounds["time"].fillna(rounds["start"]))
    return rounds.take(np.lexsort((*keys, rounds["student"])))


def _ends(rows: pd.DataFrame) -> Array:
    """Return when each row's timestamp ends. 09:00 lasts a minute, and a date lasts a day."""
    times, ticks = rows["timestamp"].to_numpy(float), rows["tick"].to_numpy()
    ends: Array = times + ticks
    is_date = ticks == DAY_MS
    ends[is_date] = from_local(to_local(times[is_date]) + DAY_MS)
    return ends


def _placements(
    exports: pd.DataFrame, rounds: pd.DataFrame, exported: set[int]
) -> Iterator[_Placement]:
    """Place each row of the rounds. Only the files in `exported` are searched for copies."""
    positions = exports.groupby("student").indices
    items, outcomes = exports["item"].to_numpy(), exports["outcome"].to_numpy()
    starts, ends = np.where(exports["tick"] > 0, [exports["timestamp"], _ends(exports)], -np.inf)
    for student, student_rows in groupby(rounds.itertuples(), key=lambda row: row.student):
        own = positions.get(student, np.zeros(0, dtype=int))
        own_starts, own_ends = starts[own], np.maximum.accumulate(ends[own])
        unmatched = defaultdict[tuple[int, int], deque[int]](deque)
        for at, answer in enumerate(zip(items[own].tolist(), outcomes[own].tolist(), strict=True)):
            unmatched[answer].append(at)

        before = added = 0
        for file, rows in groupby(student_rows, key=lambda row: row.file):
            added_by_earlier_rounds = added
            for row in rows:
                # An order_id counts the answers of earlier rounds too, which the export may lack.
                # This is NaN if the round has no order_id.
                by_order_id = row.start - 1 - added_by_earlier_rounds
                # A copy of the row can only be among the exported answers from `first` to `last`.
                if np.isnan(row.time):
                    first = before = int(max(np.fmin(by_order_id, len(own)), before))
                    last = len(own)
                else:
                    last = int(own_starts.searchsorted(row.end))
                    first = int(own_ends.searchsorted(row.time, side="right"))
                    first = int(min(np.fmax(by_order_id, first), last))
                    before = last if np.isnan(by_order_id) else first

                equal, copy = unmatched[row.item, row.outcome], None
                while equal and equal[0] < first:
                    equal.popleft()
                if file in exported and equal and equal[0] < last:
                    copy = exports.index[own[equal.popleft()]]
                else:
                    added += 1
                yield _Placement(row, before, first < last, copy)
