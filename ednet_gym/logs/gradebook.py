"""Turns a gradebook, which has a column for each question, into one row for each answer."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ednet_gym.core.types import Array
from ednet_gym.logs.catalog import Contents
from ednet_gym.logs.cells import RIGHT, WRONG, parse_numbers, read_numbers
from ednet_gym.logs.clock import find_clock
from ednet_gym.logs.header import is_name, key_of, question_columns
from ednet_gym.logs.layouts import GRADEBOOK, MAXIMA, POINTS
from ednet_gym.logs.options import ReadOptions, column_option, either, listed
from ednet_gym.logs.report import SUMMARY, Tally
from ednet_gym.logs.sources import BadFile, Location
from ednet_gym.logs.table import LogTable, Text

# These labels stand in place of a student's name in rows such as totals and answer keys.
_STATISTIC = (
    r"totals?|sum|count|mean|averages?|avg\.?|median|mode|minimum|highest|lowest"
    r"|st(d|andard)?\.? ?dev(\.|iation)?"
)
_SUMMARY = (
    rf"((overall|group|class|grand|question) )?({_STATISTIC})( {POINTS}| correct)?( ?\(.*\))?"
    r"|(%|percent|number) correct|(answer )?key|(correct )?answers?|solutions?"
)
_MARK = "|".join([r"[01]([.,]0+)?", *RIGHT, *WRONG])
_ZERO = r"0([.,]0+)?"
_ROW_ROLES = ("student_id", "email", "login", "surname", "name", "group", "timestamp", "order_id")


def unfold(
    table: LogTable, file: Location, contents: Contents | None, options: ReadOptions, tally: Tally
) -> LogTable:
    """Return a table with a row for each filled cell of the students' rows, from left to right."""
    table, maxima = _without_summaries(table, tally)
    if "first_name" in table:
        table["student_id"] = table.text("first_name").joined(table.text("student_id"), " ")
    elif "student_id" not in table:
        names = [f"{file.stem} row {line}" for line in table.lines]
        table["student_id"] = Text.of(pa.array(names, pa.string()))
    find_clock(table, table.text("student_id").codes, options)
    _refuse_namesakes(table, options)
    cells, width = _cells(table), len(maxima)
    _warn_of_other_marks(table, cells, tally)
    quiz = f"{file.stem}: " if options.quizzes == "different" else ""
    ids = pa.array([quiz + question.ids[0] for question in table.header.questions])
    holds_answers = _holds_answers(table, cells, ids, maxima, contents, options)
    if "state" in table and not holds_answers:
        cells = _with_skipped_as_wrong(table, cells, tally)
    if "n_incorrect" in table:
        cells = _without_unmarked_essays(table, cells, tally)

    rows, columns = np.nonzero(~cells.among("").reshape(width, -1).T)
    kept = {role: table.columns[role] for role in _ROW_ROLES if role in table}
    unfolded = LogTable(table.header, kept, table.lines).take(rows)
    unfolded["question_id"] = Text(ids, columns)
    unfolded["user_answer" if holds_answers else "correct"] = cells[columns * len(table) + rows]
    unfolded.columns["max_score"] = pa.array(maxima[columns])
    tally.notes.add("A gradebook's answers are taken from left to right.")
    return unfolded


def _cells(table: LogTable) -> Text:
    """Return the cells of all the questions, with each column stacked under the one before."""
    names = (table.header.names[question.marks_place] for question in table.header.questions)
    return table.text(*names, lower=True)


def _replaced(cells: Text, where: Array, value: str) -> Text:
    values = pa.concat_arrays([cells.values, pa.array([value])])
    return Text.of(values, np.where(where, len(cells.values), cells.codes))


def _with_skipped_as_wrong(table: LogTable, cells: Text, tally: Tally) -> Text:
    """Moodle writes a dash for a skipped question, and grades it 0 once the attempt is finished."""
    is_finished = table.text("state", lower=True).among("finished")
    is_skipped = cells.matches("'?-") & np.tile(is_finished, len(table.header.questions))
    tally.repaired["question skipped in a finished attempt, taken as wrong"] += int(
        is_skipped.sum()
    )
    return _replaced(cells, is_skipped, "0")


def _without_unmarked_essays(table: LogTable, cells: Text, tally: Tally) -> Text:
    """Canvas gives an essay 0 points until it is marked, but does not count it in `n incorrect`.

    So a row has as many unmarked essays as it has zeros beyond that count. The file does not say
    which questions are essays, so this looks for columns that account for every row's extra zeros.
    """
    # The count includes the questions that the catalog leaves out.
    _, questions = question_columns(table.header.headings, is_long=False)
    points = Text.stacked([table.text(table.header.names[each.marks_place]) for each in questions])
    shape = len(questions), len(table)
    is_graded = np.array([float(question.maximum.replace(",", ".")) > 0 for question in questions])
    zeros = points.matches(_ZERO).reshape(shape) & is_graded[:, None]
    incorrect = read_numbers(table, "n_incorrect")
    extra = np.nan_to_num(zeros.sum(axis=0) - incorrect).clip(min=0)
    if not extra.any():
        return cells

    # A zero in a row without extra ones is a wrong answer, so its question is not an essay.
    suspects = zeros & ~zeros[:, extra == 0].any(axis=1, keepdims=True)
    certain_essays = np.asarray(suspects[:, suspects.sum(axis=0) == extra].any(axis=1))
    never_scored = np.asarray(points.matches(f"{_ZERO}|").reshape(shape).all(axis=1))
    for is_essay in (certain_essays, never_scored):
        unmarked = zeros & is_essay[:, None]
        if (unmarked.sum(axis=0) == extra).all():
            by_place = {each.place: row for each, row in zip(questions, unmarked, strict=True)}
            left_out = np.concatenate([by_place[each.place] for each in table.header.questions])
            tally.drop("essay that is not marked yet", left_out)
            return _replaced(cells, left_out, "")
    raise BadFile(
        "the row has more zeros than its column 'n incorrect' says, so some zeros are essays "
        "that are not marked yet. The file does not show which. Mark the essays and export "
        "again, or delete their columns. To take every zero as wrong, use "
        f"{column_option('n_incorrect', '')}.",
        table.lines[extra.argmax()],
        assume={"columns": {"n_incorrect": ""}},
    )


def _without_summaries(table: LogTable, tally: Tally) -> tuple[LogTable, Array]:
    """Drop the rows that are not students', and return each question's maximum or NaN.

    A maximum comes from the question's heading, or else from a row such as Points Possible.
    """
    header = table.header
    maxima = np.array([float(q.maximum.replace(",", ".") or "nan") for q in header.questions])
    # A summary has its label in the first column or in the students' column, and no name beside it.
    names = [role for role in ("student_id", "email", "login", "first_name") if role in table]
    labels = [table.text(name) for name in (header.names[0], *names)]
    summary = f"({MAXIMA}|{_SUMMARY}):?"
    is_summary = np.any([text.matches(summary) for text in labels], axis=0)
    for text in labels[1:]:
        is_summary &= text.matches(summary) | text.is_missing()
    is_maxima = is_summary & np.any([text.matches(f"({MAXIMA}):?") for text in labels], axis=0)
    if is_maxima.any():
        maxima = np.where(np.isnan(maxima), _scores(table.without(~is_maxima))[0], maxima)
    if names and len(table) and np.isnan(maxima).all():
        _refuse_doubtful_maxima(table, labels[1])
    tally.drop(SUMMARY, is_summary)
    table = table.without(is_summary)
    if names and len(table) > 2:
        _refuse_doubtful_summary(table, table.text(names[0]))
    return table, maxima


def _scores(table: LogTable) -> Array:
    cells = _cells(table)
    return cells.spread(parse_numbers(table, cells, "a mark")).reshape(-1, len(table)).T


def _refuse_doubtful_maxima(table: LogTable, students: Text) -> None:
    """Refuse a row of top scores under a label such as Max, which could also be a name."""
    scores = np.nan_to_num(_scores(table))
    is_top = (scores == scores.max(axis=0)).all(axis=1) & (scores.max() > 1)
    is_first = table.lines == table.lines[0]
    label = r"/|total.*|max\.? \w*(punkte|punt\w+)|(.* )?(points|punkte|weights?|worth|value)"
    table.refuse(
        is_top & (students.matches(r"max\.?") | (is_first & students.matches(label))),
        students,
        "{} may be a student, or each question's maximum. If the row holds the maxima, call it "
        "Maximum. If it is a student, add to the name so that it is clearly one.",
    )


def _refuse_doubtful_summary(table: LogTable, students: Text) -> None:
    """Refuse a last row that holds the means or sums of the others, whatever it is called.

    A student could match the means by chance, so the row must also have a score that nobody else
    has.
    """
    scores = pd.DataFrame(_scores(table))
    others, last = scores.iloc[:-1], scores.iloc[-1]
    fits = [(last - row).abs().max() < 0.051 for row in (others.mean(), others.sum())]
    is_new = last.notna() & (others != last).all() & (others.nunique() > 1)
    in_percent = _cells(table).matches(".*%").reshape(-1, len(table)).sum(axis=0)
    if (any(fits) and is_new.any()) or (in_percent[-1] and not in_percent[:-1].any()):
        table.refuse(
            table.lines == table.lines[-1],
            students,
            "{} seems to sum up the rows above. If it does, call it Total. If it is a student, "
            "move the row up so that it is not the last.",
        )


def _holds_answers(
    table: LogTable,
    cells: Text,
    ids: pa.Array,
    maxima: Array,
    contents: Contents | None,
    options: ReadOptions,
) -> bool:
    """Whether the cells are the chosen answers, for the catalog to mark, rather than marks."""
    has_points = any(question.marks_place != question.place for question in table.header.questions)
    if has_points or table.header.layout is not GRADEBOOK:
        return False
    if options.cells:
        return options.cells == "answers"
    has_keys = False
    if contents is not None and options.pass_mark is None:
        items = contents.questions.find(ids)
        keys = contents.question_keys[items[items >= 0]]
        has_keys = bool(np.isin(contents.choices.find(cells.values), keys[keys >= 0]).any())
    mark = _MARK if np.isnan(maxima).all() else rf"{_MARK}|[\d.,]+"
    if cells.all_match(mark) and (has_keys or cells.matches("true|false|yes|no|[tfyn]").any()):
        raise BadFile(
            "the cells may be marks, or they may be the answers that the students chose. Chosen "
            "answers are marked against the catalog's correct_answer. Say which they are, with "
            f"{either('cells')}.",
            assume={"cells": "answers" if has_keys else "marks"},
        )
    return has_keys


def _refuse_namesakes(table: LogTable, options: ReadOptions) -> None:
    """Refuse two rows under one name, unless a time or a number shows them to be two attempts."""
    heading, students = table.header.heading("student_id"), table.text("student_id")
    is_told = "email" in table or "login" in table or "student_id" in options.columns
    if is_name(heading) and not is_told:
        keys = {role: table.text(role).codes for role in _ROW_ROLES if role in table}
        table.refuse(
            pd.DataFrame(keys).duplicated(keep=False).to_numpy() & ~students.among(""),
            students,
            "{} has several rows. If they are different students, tell their names apart. If they "
            f"are one student's attempts, in order, use {column_option('student_id', heading)}.",
            assume={"columns": {"student_id": heading}},
        )


def _warn_of_other_marks(table: LogTable, cells: Text, tally: Tally) -> None:
    """Warn about unused columns that look like questions which the catalog lacks."""
    header, usual, with_marks = table.header, ("0", "1", "", *cells.values.to_pylist()), []
    for place, text in table.unused().items():
        heading = header.headings[place]
        if header.layout is GRADEBOOK:
            is_total = key_of(heading).startswith(("total", "grade", "score", "sum"))
            has_marks = not is_total and all(table.text(str(place), lower=True).among(*usual))
        else:
            is_question = re.fullmatch(header.layout.question_pattern, heading, re.IGNORECASE)
            has_marks = bool(is_question) and not text.matches(".*/ ?0").all()
        if has_marks:
            with_marks.append(heading or f"column {place + 1}")
    if with_marks:
        tally.warnings.add(
            "Some columns seem to hold marks, but were left out, since no catalog lists such "
            f"questions: {listed(with_marks)}."
        )
