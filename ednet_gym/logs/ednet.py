"""Reads EdNet's own files, thousands at a time.

KT1 has a row for each answer. KT2 to KT4 have a row for each action, such as entering a bundle of
questions, responding to one of them, or submitting the bundle.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ednet_gym.core.actions import LECTURE
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array
from ednet_gym.logs.catalog import Contents
from ednet_gym.logs.cells import UNGRADED, read_marks, read_numbers
from ednet_gym.logs.clock import read_clock
from ednet_gym.logs.header import Body
from ednet_gym.logs.options import ReadOptions
from ednet_gym.logs.report import BLANK_ANSWER, PHANTOM, REPEATED, REPLACED, UNDATED, Tally
from ednet_gym.logs.sources import BadFile, Location
from ednet_gym.logs.steps import Chunk
from ednet_gym.logs.table import LogTable, Text

_PHANTOM_LEAD_MS, _PHANTOM_SLACK_MS = 213_350_000.0, 5_000.0
_NO_BUNDLE = np.iinfo(np.int32).min
_ACTIONS = (
    *("enter", "respond", "submit", "quit", "erase_choice", "eliminate_choice"),
    *("undo_erase_choice", "undo_eliminate_choice", "play_audio", "pause_audio"),
    *("play_video", "pause_video", "pay", "refund", "enroll_coupon", "text_enter"),
)

Files = Sequence[tuple[Location, Body]]


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows that are kept, sorted by student and then by time."""

    positions: Array  # in the table
    students: Array  # ascending, into student_ids
    timestamps: Array  # NaN for a student who has none
    student_ids: Array
    student_files: list[Location]

    def chunk(self, steps: Array, columns: dict[str, Array]) -> Chunk:
        columns["timestamps"] = self.timestamps[steps]
        return Chunk.of(self.student_ids, self.student_files, self.students[steps], columns)


def read_ednet(
    table: LogTable, files: Files, contents: Contents, options: ReadOptions, tally: Tally
) -> Chunk:
    tally.headers[table.header] += len(files)
    read = _action_steps if "action_type" in table else _answer_steps
    return read(table, files, contents, options, tally)


def _answer_steps(
    table: LogTable, files: Files, contents: Contents, options: ReadOptions, tally: Tally
) -> Chunk:
    """Read KT1, in which every answered row is a step."""
    role = "correct" if "correct" in table else "user_answer"
    cells = {"question_id": table.text("question_id"), role: table.text(role, lower=True)}
    times = read_numbers(table, "elapsed_time", "Give milliseconds.")
    rows = _order_rows(table, files, cells, options, tally)
    ids, answers = (column[rows.positions] for column in cells.values())
    times = times[rows.positions]

    marks = None
    if role == "correct":
        marks = read_marks(table, options.pass_mark, tally)[rows.positions]
    blank = contents.is_blank(answers) if marks is None else marks < 0
    tally.drop(BLANK_ANSWER, blank)
    items = ids.spread(contents.questions.find(ids.values))
    tally.drop_unknown(ids[(items < 0) & ~blank])
    phantom = _phantoms(rows, items, answers.codes, times) & ~blank & (items >= 0)
    tally.drop(PHANTOM, phantom)
    steps = np.flatnonzero(~blank & (items >= 0) & ~phantom)
    if marks is None:
        outcomes = contents.grade(items[steps], answers[steps], files[0][0], tally)
        steps, outcomes = steps[outcomes != UNGRADED], outcomes[outcomes != UNGRADED]
    else:
        outcomes = marks[steps]
    elapsed = tally.clip_times(times[steps])
    return rows.chunk(steps, {"items": items[steps], "outcomes": outcomes, "elapsed_ms": elapsed})


def _phantoms(rows: _Rows, items: Array, answers: Array, times: Array) -> Array:
    """Mark KT1's false copies of rows, which stand 213,350 s before the true ones."""
    keys = {
        "student": rows.students,
        "item": items,
        "answer": answers,
        "time": np.nan_to_num(times),
    }
    # A copy must have the same sum as its original. Few rows share a sum, so we search only those.
    sums = rows.students * 2.0**32 + items * 100_003.0 + keys["time"]
    order = np.argsort(sums)
    twice = order[_tied(np.diff(sums[order]) == 0)[: len(order)]]
    suspects = pd.DataFrame({name: column[twice] for name, column in keys.items()})
    suspects = suspects.assign(at=rows.timestamps[twice], row=twice).dropna().sort_values("at")
    copies = suspects.assign(at=suspects["at"] + _PHANTOM_LEAD_MS)
    found = pd.merge_asof(
        copies, suspects, on="at", by=list(keys), direction="nearest", tolerance=_PHANTOM_SLACK_MS
    )
    return np.bincount(found.dropna()["row_x"], minlength=len(items)) > 0


def _tied(same_as_next: Array) -> Array:
    """Mark the rows that equal the one before or the one after."""
    return np.asarray(np.append(same_as_next, False) | np.append(False, same_as_next))


def _action_steps(
    table: LogTable, files: Files, contents: Contents, options: ReadOptions, tally: Tally
) -> Chunk:
    """Read KT2 to KT4, in which a step is a lecture or a visit's last response to a question.

    A *visit* runs from entering a bundle to submitting it.
    """
    if not len(contents.bundles):
        raise EdNetError(
            f"{files[0][0]} logs visits to bundles, but {contents.name} has no bundle_id. "
            f"Add that column to the catalog."
        )
    cells = {
        "action_type": table.text("action_type", lower=True),
        "item_id": table.text("item_id"),
        "user_answer": table.text("user_answer", lower=True),
    }
    rows = _order_rows(table, files, cells, options, tally)
    _require_milliseconds(table, rows)
    actions, ids, answers = (column[rows.positions] for column in cells.values())
    tally.drop("unknown action type", ~actions.among(*_ACTIONS))

    # Sort what was entered into lectures, explanations and bundles.
    bundle_of = contents.bundles.find(ids.values)
    lecture_of = contents.lectures.find(ids.values)
    # An id that the catalog lacks still shows its kind by EdNet's prefix.
    is_lecture = (bundle_of < 0) & ((lecture_of >= 0) | _starts_with(ids, "l"))
    is_explanation = (bundle_of < 0) & ~is_lecture & _starts_with(ids, "e")
    enters = np.flatnonzero(actions.among("enter"))
    entered = ids[enters]
    lectures = enters[entered.spread(is_lecture)]
    explanations = enters[entered.spread(is_explanation)]
    opens = enters[entered.spread(~is_lecture & ~is_explanation)]

    # Cut the rows into visits. One starts at each entry to a bundle, and ends at that bundle's
    # first submit. A student's first row starts one too, which has no bundle and gives no steps.
    firsts = np.flatnonzero(np.diff(rows.students, prepend=-1))
    starts = np.sort(np.concatenate([firsts, opens]), kind="stable")
    visits = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(actions.codes)))
    row_bundles = ids.spread(_identities(bundle_of))
    bundles = np.full(len(starts), _NO_BUNDLE)
    bundles[visits[opens]] = row_bundles[opens]
    submits = np.flatnonzero(actions.among("submit"))
    submits = submits[bundles[visits[submits]] == row_bundles[submits]]
    ends = np.full(len(starts), len(visits))
    np.minimum.at(ends, visits[submits], submits)

    # Keep the responses to a visit's own questions, if the visit was submitted.
    responses = np.flatnonzero(actions.among("respond"))
    blank = contents.is_blank(answers[responses])
    tally.drop(BLANK_ANSWER, blank)
    responses = responses[~blank]
    questions = ids[responses].spread(_identities(contents.questions.find(ids.values)))
    visit = visits[responses]
    own_bundle = contents.question_bundles[questions.clip(min=0)] == bundles[visit]
    is_open = (bundles[visit] != _NO_BUNDLE) & (responses < ends[visit])
    inside = is_open & (own_bundle | (questions < 0))
    tally.drop("response outside a visit", ~inside)
    submitted = inside & (ends[visit] < len(visits))
    tally.drop("response in a visit never submitted", inside & ~submitted)
    responses, questions, visit = responses[submitted], questions[submitted], visit[submitted]

    # The last response to each question is its answer.
    last, changes = _last_responses(visit, questions, answers.codes[responses])
    tally.dropped[REPLACED] += len(responses) - len(last)
    known = questions[last] >= 0
    tally.drop_unknown(ids[responses[last[~known]]])
    last, changes = last[known], changes[known]
    outcomes = contents.grade(questions[last], answers[responses[last]], files[0][0], tally)
    last, changes, outcomes = (each[outcomes != UNGRADED] for each in (last, changes, outcomes))
    visit = visit[last]
    duration = rows.timestamps[ends[visit]] - rows.timestamps[starts[visit]]

    with_materials = rows.students[np.concatenate([lectures, explanations])]
    if "cursor_time" in table:
        with_materials = np.arange(len(rows.student_ids))
    lecture_items = ids[lectures].spread(lecture_of)
    tally.drop_unknown(ids[lectures[lecture_items < 0]])
    lectures, lecture_items = lectures[lecture_items >= 0], lecture_items[lecture_items >= 0]

    # Put the lectures in among the answers.
    places = np.searchsorted(responses[last], lectures)
    steps = np.insert(responses[last], places, lectures)
    elapsed = duration / contents.bundle_sizes[bundles[visit]]
    columns = {
        "items": np.insert(questions[last], places, len(contents.questions) + lecture_items),
        "outcomes": np.insert(outcomes, places, LECTURE),
        "elapsed_ms": np.insert(elapsed, places, np.nan),
        "changes": np.insert(changes.clip(max=np.iinfo(np.int16).max), places, 0),
        "explanations": _count_before(steps, explanations, rows.students),
    }
    shown = [rows.student_files[student] for student in np.unique(with_materials).tolist()]
    return replace(rows.chunk(steps, columns), has_changes=True, files_with_materials=shown)


def _starts_with(ids: Text, prefix: str) -> Array:
    return np.asarray(pc.starts_with(pc.ascii_lower(ids.values), prefix))


def _identities(found: Array) -> Array:
    """Give each id its position in the catalog, or a negative number of its own if it has none."""
    return np.where(found >= 0, found, -1 - np.arange(len(found), dtype=np.int32))


def _count_before(steps: Array, events: Array, students: Array) -> Array:
    """Count, for each step, its student's events that come before it."""
    per_student = np.bincount(students[events], minlength=students.max(initial=0) + 1)
    of_earlier_students = np.cumsum(per_student) - per_student
    return np.asarray(np.searchsorted(events, steps) - of_earlier_students[students[steps]])


def _last_responses(visits: Array, questions: Array, answers: Array) -> tuple[Array, Array]:
    """Find each visit's last response to each question, and count how often it was changed."""
    keys = (visits.astype(np.int64) << 32) + questions
    order = np.argsort(keys, kind="stable")
    keys, answers = keys[order], answers[order]
    repeats = np.zeros(len(keys) + 1, dtype=bool)
    repeats[1:-1] = keys[1:] == keys[:-1]
    changed = repeats[:-1].copy()
    changed[1:] &= answers[1:] != answers[:-1]
    ends = np.flatnonzero(~repeats[1:])
    changes = np.full(len(keys), -1)
    changes[order[ends]] = np.diff(np.cumsum(changed)[ends], prepend=0)
    last = np.flatnonzero(changes >= 0)
    return last, changes[last]


def _order_rows(
    table: LogTable, files: Files, cells: Mapping[str, Text], options: ReadOptions, tally: Tally
) -> _Rows:
    """Sort the rows by student and time, without those that are blank, undated or repeated.

    `cells` holds the columns that the caller has cleaned.
    """
    clock = read_clock(table, options)
    if clock.ambiguity:
        raise clock.ambiguity
    stamps, dated = clock.stamps, ~np.isnan(clock.stamps)
    kept = np.any([dated, *(~column.among("") for column in cells.values())], axis=0)
    if "student_id" in table:
        names = table.text("student_id")
        table.refuse(kept & names.among(""), names, "the row has no student_id. Fill it in.")
        students, student_ids = names.codes, np.asarray(names.values, dtype=object)
        student_files = [files[0][0]] * len(student_ids)
    else:
        sizes = [body.n_lines for _, body in files] if len(files) > 1 else [len(table)]
        students = np.repeat(np.arange(len(files), dtype=np.int32), sizes)
        student_files = [file for file, _ in files]
        student_ids = np.array([file.stem for file in student_files], dtype=object)
    if not dated.all():
        # A row without a time has no place among rows that have one.
        needs_dates = (np.bincount(students, dated) > 0)[students] | ("action_type" in table)
        undated = kept & ~dated & needs_dates
        tally.drop(UNDATED, undated)
        kept &= ~undated

    positions = np.flatnonzero(kept)
    if "student_id" in table:
        positions = positions[np.argsort(students[positions], kind="stable")]
    students, stamps = students[positions], stamps[positions]
    # Few files of a download are out of order, so only those are sorted.
    is_own = np.diff(students) == 0
    late = students[1:][is_own & (np.diff(stamps) < 0)]
    unsorted = np.flatnonzero(np.isin(students, late, kind="table"))
    order = unsorted[np.lexsort((stamps[unsorted], students[unsorted]))]
    positions[unsorted], stamps[unsorted] = positions[order], stamps[order]
    _refuse_rounded_files(table, positions, students, stamps)

    # Drop exact repeats. To save time, every column is compared only for the rows that already
    # agree in their timestamp and in `cells`.
    tied = np.flatnonzero(_tied(is_own & (np.diff(stamps) == 0))[: len(stamps)])
    keys = {name: text.codes[positions[tied]] for name, text in cells.items()}
    alike = pd.DataFrame(keys | {"student_id": students[tied], "timestamp": stamps[tied]}, tied)
    alike = alike[alike.duplicated(keep=False)]
    if len(alike):
        own = table.take(positions[alike.index])
        rest = {name: own.text(name).codes for name in own.columns if name not in alike}
        repeats = alike.index[alike.assign(**rest).duplicated()]
        tally.dropped[REPEATED] += len(repeats)
        positions, students, stamps = (np.delete(a, repeats) for a in (positions, students, stamps))
    return _Rows(positions, students, stamps, student_ids, student_files)


def _refuse_rounded_files(
    table: LogTable, positions: Array, students: Array, stamps: Array
) -> None:
    """Refuse a file whose timestamps a spreadsheet rounded, as to 1570000000000 by 1.57E+12."""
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


def _require_milliseconds(table: LogTable, rows: _Rows) -> None:
    """Refuse timestamps in another unit, which would silently scale the length of every visit."""
    starts = np.flatnonzero(np.diff(rows.students, prepend=-1))
    first = rows.timestamps[starts]
    in_seconds = (first >= 1e9) & (first < 4e9)
    in_days = (first < 1e5) & (first % 1 != 0)
    other_unit = in_seconds | in_days | (first >= 1e14)
    if other_unit.any():
        row = starts[other_unit.argmax()]
        raise BadFile(
            f"timestamp {rows.timestamps[row]:.15g} looks like a date in another unit than "
            "milliseconds. Convert the column to milliseconds since 1970, or to dates.",
            table.lines[rows.positions[row]],
        )
