"""Turns one parsed table into one row for each answer, in the same columns for every layout.

EdNet's own files do not come here. See `ednet` for those.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ednet_gym.core.actions import LECTURE, LEVELS
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array
from ednet_gym.logs import cells, gradebook, order
from ednet_gym.logs.catalog import Contents
from ednet_gym.logs.cells import BLANK, UNGRADED, read_numbers, read_parts
from ednet_gym.logs.clock import find_clock, read_clock
from ednet_gym.logs.header import Header, key_of, matching
from ednet_gym.logs.layouts import ROUND_SIGNS
from ednet_gym.logs.options import ReadOptions, column_option, listed, option_with
from ednet_gym.logs.report import (
    BLANK_ANSWER,
    LATER_ATTEMPT,
    REPEATED,
    RESCHEDULED,
    SAME_ANSWER,
    UNDATED,
    Tally,
)
from ednet_gym.logs.sources import BadFile, Location
from ednet_gym.logs.table import LogTable, Text


@dataclass(frozen=True, eq=False)
class Answers:
    """One file's answers, sorted by student and then in the order answered.

    Attributes:
        file: Where they were read from.
        header: The file's header.
        rows: The columns `student`, `question` and `part` are indexes into `labels`. `item` is the
            index in the catalog, or -1, and `outcome` is the mark. If the file has them, there are
            also `timestamp`, `swapped` (see `Clock`), `rank` (the order_id), `attempt`,
            `elapsed_ms`, `level` and `propensity`.
        labels: The distinct texts of the columns `student`, `question` and `part`.
        identities: Anything else that identifies a student, such as an email address. Each entry
            has the role, the student, the value and the line.
        tick: The finest step of time that the file shows, as in `Clock`.
        ambiguity: The error to raise if it matters whether dates have the day or the month first.
    """

    file: Location
    header: Header
    rows: pd.DataFrame
    labels: dict[str, Any]
    identities: list[tuple[str, str, str, int]]
    tick: int
    ambiguity: BadFile | None

    @property
    def is_round(self) -> bool:
        """Whether this is a round that `recommend` wrote, whose answers an export may have too."""
        is_ours = ROUND_SIGNS.issubset(map(key_of, self.header.headings))
        return is_ours or ("propensity" in self.rows and "timestamp" not in self.rows)


def read_answers(
    table: LogTable, file: Location, contents: Contents | None, options: ReadOptions, tally: Tally
) -> Answers:
    """Read a table's answers. `tally` counts every row that is left out, with the reason."""
    # First get a table that has one row for each answer, and read its students, times and parts.
    if table.header.questions:
        table = gradebook.unfold(table, file, contents, options, tally)
    else:
        table = _rows_of_answers(table, file, options, tally)
    tally.headers[table.header] += 1
    students, questions = (cells.plain_ids(table.text(r)) for r in ("student_id", "question_id"))
    table.refuse(students.among(""), students, "the row has no student_id. Fill it in.")
    for ids in (students, questions):
        cells.refuse_rounded_ids(table, ids)
    clock, ranks, parts = read_clock(table, options), order.read_ranks(table), read_parts(table)
    tally.notes.add(clock.note)

    # Mark each answer, and decide which rows to keep.
    is_lecture = read_numbers(table, "is_lecture") == 1
    items = _find_items(table.text("question_id"), is_lecture, contents)
    outcomes = _outcomes(table, file, items, contents, options, tally)
    outcomes[is_lecture] = LECTURE
    tally.drop(BLANK_ANSWER, outcomes == BLANK)
    tally.drop("lecture not in the catalog", is_lecture & (items < 0))
    kept = (outcomes != BLANK) & (outcomes != UNGRADED) & (~is_lecture | (items >= 0))
    if contents is not None and not contents.is_open:
        tally.drop_unknown(questions[kept & (items < 0)])
        kept &= items >= 0
    undated = kept & order.has_no_place(students.codes, clock.stamps, ranks)
    tally.drop(UNDATED, undated)
    kept &= ~undated

    # Gather the columns. One that the file leaves blank throughout is left out.
    texts = {"student": students, "question": questions, "part": parts}
    columns = {name: text.codes for name, text in texts.items()}
    columns |= {"item": items, "outcome": outcomes}
    optional = {"timestamp": clock.stamps, "swapped": clock.swapped, "rank": ranks}
    optional["elapsed_ms"] = _elapsed_ms(table, students.codes, clock.stamps, ranks, is_lecture)
    optional["attempt"] = _attempts(table) if "attempt" in table else None
    optional |= _served(table, kept, parts, items, contents)
    columns |= {name: a for name, a in optional.items() if a is not None and not np.isnan(a).all()}
    if "timestamp" not in columns and "rank" not in columns:
        tally.notes.add("A table without timestamp or order_id is taken in the order of its rows.")

    # Sort the rows, and drop those that only repeat another.
    places = order.row_order(table, np.flatnonzero(kept), students.codes, clock, ranks, options)
    rows = pd.DataFrame({name: a[places] for name, a in columns.items()}, places, copy=False)
    rows = _without(rows, order.further_skills(rows), SAME_ANSWER, tally)
    if "attempt" in rows:
        order.require_first_attempts_first(rows, table)
    tick = clock.tick if "timestamp" in rows else 0
    rows = _without(rows, order.repeats(rows, tick), REPEATED, tally)
    if "elapsed_ms" in rows:
        rows = rows.assign(elapsed_ms=tally.clip_times(rows["elapsed_ms"].to_numpy()))
    labels = {name: text.values for name, text in texts.items()}
    identities = _identities(table, students)
    return Answers(file, table.header, rows, labels, identities, tick, clock.ambiguity)


def _without(rows: pd.DataFrame, dropped: pd.Index, reason: str, tally: Tally) -> pd.DataFrame:
    tally.dropped[reason] += len(dropped)
    return rows.drop(dropped) if len(dropped) else rows


def _rows_of_answers(
    table: LogTable, file: Location, options: ReadOptions, tally: Tally
) -> LogTable:
    """Prepare a table that has a row for each answer, by dropping the rows that are not answers.

    Those are empty rows, totals, rescheduled cards and DataShop's later attempts at a step. If the
    table names no students, this also names its one student after the file.
    """
    questions = table.text("question_id", lower=True)
    has_none = questions.among("")
    is_empty = has_none & table.text("correct" if "correct" in table else "user_answer").among("")
    nameless = table.text("student_id").among("")
    if "student_id" in table or table.header.has_ratings:
        has_none |= nameless & questions.among("total", "totals", "grand total")
    if "step" in table:
        has_none |= table.text("step").among("")
        table["question_id"] = table.text("question_id").joined(table.text("step"), " / ")
    tally.drop("row without a question", has_none & ~(is_empty & nameless))
    table = table.without(has_none)
    if table.header.has_ratings:
        is_manual = table.text("correct").matches(r"0([.,]0+)?")
        tally.drop(RESCHEDULED, is_manual)
        table = table.without(is_manual)

    named = "student_id" in table
    if not named:
        table["student_id"] = Text(pa.array([file.stem]), np.zeros(len(table), dtype=np.int32))
    find_clock(table, table.text("student_id").codes, options)
    if not named:
        _require_one_student(table, options, tally)
    if table.header.layout.has_kc_models and "part" in table and "part" not in options.columns:
        _choose_kc_model(table, tally)
    is_later = read_numbers(table, "attempt_at_step") > 1
    tally.drop(LATER_ATTEMPT, is_later)
    table = table.without(is_later)
    roles = table.header.layout.one_answer
    if roles and all(role in table for role in roles):
        keys = pd.DataFrame({role: table.text(role).codes for role in ("student_id", *roles)})
        is_further = keys.duplicated().to_numpy()
        tally.drop(SAME_ANSWER, is_further)
        table = table.without(is_further)
    return table


def _require_one_student(table: LogTable, options: ReadOptions, tally: Tally) -> None:
    """Take a log without student_id as one student's, unless another column could name them."""
    headings, known = table.header.headings, set(map(key_of, table.header.layout.bookkeeping))
    varies = any(
        len(text.values) > 1 and key_of(headings[place]) not in known
        for place, text in table.unused().items()
    )
    if varies and options.columns.get("student_id") != "":
        raise BadFile(
            "the header has no column student_id. The columns found are "
            f"{listed(table.header.headings)}. Name it, as in {column_option('student_id')}. If "
            f"all the answers are one student's, use {column_option('student_id', '')}.",
            assume={"columns": {"student_id": ""}},
        )
    tally.notes.add("A log that names no students is taken as one student's, named after the file.")


def _choose_kc_model(table: LogTable, tally: Tally) -> None:
    """Take the parts from DataShop's first model that has more than one knowledge component."""
    headings, first = table.header.headings, table.header.places["part"]
    places = matching(headings, table.header.layout.roles["part"][0])
    models = [place for place in places if headings.index(headings[place]) == place]
    # Keep every model's column, because trying each one overwrites `part`, which holds the first.
    columns = {place: table.columns[table.header.names[place]] for place in [*models, first]}
    for place in [*models, first]:
        table.columns["part"] = columns[place]
        if len(set(read_parts(table).values.to_pylist()) - {"", "."}) > 1:
            break
    table.header = table.header.with_role("part", place)
    if others := [headings[other] for other in models if other != place]:
        tally.notes.add(
            f"The parts come from the KC model {headings[place]!r}. To use {listed(others)} "
            f"instead, name it with {column_option('part')}."
        )


def _attempts(table: LogTable) -> Array:
    """Return each row's attempt number. Labels become negative numbers, which imply no order."""
    text = table.text("attempt")
    numbers = text.spread(pd.to_numeric(text.values.to_pylist(), errors="coerce"))
    return np.where(np.isnan(numbers), -1 - text.codes, numbers)


def _identities(table: LogTable, students: Text) -> list[tuple[str, str, str, int]]:
    """List each student's distinct addresses, logins, names and classes, for `merge` to check."""
    found = []
    for role in filter(table.__contains__, ("email", "login", "surname", "name", "group")):
        text = table.text(role, lower=True)
        if role == "name" and not _names_students(table, students, text):
            continue
        is_new = ~pd.DataFrame({"student": students.codes, role: text.codes}).duplicated()
        rows = np.flatnonzero(is_new & ~text.is_missing())
        names, values = (
            each.values.take(each.codes[rows]).to_pylist() for each in (students, text)
        )
        found += [(role, *row) for row in zip(names, values, table.lines[rows], strict=True)]
    return found


def _names_students(table: LogTable, students: Text, names: Text) -> bool:
    """Whether a column of names holds students' names.

    In a table of answers, a column headed just "name" may name the question or the quiz instead.
    Then every answer to a question has the same name, or students share the names.
    """
    if table.header.questions or key_of(table.header.heading("name")) != "name":
        return True
    questions = table.text("question_id")
    rows = pd.DataFrame(
        {"student": students.codes, "question": questions.codes, "name": names.codes}
    )
    names_questions = rows.groupby("question")["name"].nunique().max() == 1
    is_shared = rows.groupby("name")["student"].nunique().median() > 1
    return not names_questions and not is_shared


def _find_items(ids: Text, is_lecture: Array, contents: Contents | None) -> Array:
    """Return each row's index in the catalog, or -1 if it is not there."""
    if contents is None:
        return np.full(len(is_lecture), -1, dtype=np.int32)
    items = ids.spread(contents.questions.find(ids.values))
    lectures = ids[is_lecture].spread(contents.lectures.find(ids.values))
    items[is_lecture] = np.where(lectures < 0, -1, len(contents.questions) + lectures)
    return items


def _outcomes(
    table: LogTable,
    file: Location,
    items: Array,
    contents: Contents | None,
    options: ReadOptions,
    tally: Tally,
) -> Array:
    """Read each row's mark, or mark its chosen answer against the catalog."""
    if "correct" in table:
        outcomes = cells.read_marks(table, options.pass_mark, tally)
        if options.pass_mark is not None and (outcomes == 0).any() and not (outcomes == 1).any():
            tally.warnings.add(f"No score in {file.portable} reaches the pass mark.")
        return outcomes
    if contents is None:
        raise EdNetError(
            f"{file} gives the chosen answers, but not whether they are correct. Give a table of "
            f"question_id, part and correct_answer, as in {option_with('contents', 'key.csv')}."
        )
    answers = table.text("user_answer", lower=True)
    outcomes = np.where(contents.is_blank(answers), np.int8(BLANK), np.int8(0))
    rows = np.flatnonzero((outcomes != BLANK) & (items >= 0))
    outcomes[rows] = contents.grade(items[rows], answers[rows], file, tally)
    return outcomes


def _elapsed_ms(
    table: LogTable, students: Array, stamps: Array, ranks: Array, is_lecture: Array
) -> Array | None:
    role = "prior_time" if "prior_time" in table and "bundle_id" in table else "elapsed_time"
    if role not in table:
        return None
    times = read_numbers(table, role, "Give milliseconds.")
    times = np.where(times == -1, np.nan, times * table.header.layout.elapsed_unit_ms)
    if role == "elapsed_time":
        return times
    # Kaggle's files record a bundle's time on the rows of the student's next bundle. Move it back.
    rows = np.lexsort((ranks, stamps, students))
    rows = rows[~is_lecture[rows]]
    students, bundles = students[rows], table.text("bundle_id").codes[rows]
    opens = (np.diff(bundles, prepend=-1) != 0) | (np.diff(students, prepend=-1) != 0)
    own_times = pd.Series(times[rows[opens]]).groupby(students[opens]).shift(-1).to_numpy()
    times = np.full(len(table), np.nan)
    times[rows] = own_times[np.cumsum(opens) - 1]
    return times


def _served(
    table: LogTable, kept: Array, parts: Text, items: Array, contents: Contents | None
) -> dict[str, Array]:
    """Read the level that a tutor chose, and its propensity. A row keeps both or neither."""
    if "propensity" not in table:
        return {}
    levels, propensities = read_numbers(table, "level"), read_numbers(table, "propensity")
    served = kept & ~np.isnan(levels + propensities)
    table.refuse(
        served & ~np.isin(levels, np.arange(1, LEVELS + 1)),
        table.text("level"),
        f"level is {{}}. In a row that has a propensity, it must be the level that the tutor "
        f"chose, from 1 to {LEVELS}.",
    )
    table.refuse(
        served & ((propensities <= 0) | (propensities > 1)),
        table.text("propensity"),
        "propensity is {}. It must be a probability: above 0, and at most 1.",
    )
    if contents is not None:
        logged = parts.spread(cells.Ids(contents.catalog.part_names).find(parts.values)) + 1
        table.refuse(
            served & (items >= 0) & (logged != contents.catalog.item_parts[items]),
            parts,
            "part is {}, but the catalog has this question in another part. Give the catalog "
            "that the tutor used, or leave the propensities out with "
            f"{column_option('propensity', '')}.",
        )
    blank = np.where(served, 0, np.nan)
    return {"level": levels + blank, "propensity": propensities + blank}
