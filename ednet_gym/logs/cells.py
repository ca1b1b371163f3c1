"""Reads numbers, marks, ids and parts in the ways that programs and spreadsheets spell them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ednet_gym.core.errors import option
from ednet_gym.core.spreadsheets import unmarked
from ednet_gym.core.types import Array
from ednet_gym.logs.header import SEQUENCE_REFUSAL, key_of
from ednet_gym.logs.options import column_option, option_with
from ednet_gym.logs.report import Tally
from ednet_gym.logs.sources import BadFile
from ednet_gym.logs.table import MISSING, LogTable, Text

# Besides 0, 1 and LECTURE, a row can have these outcomes while it is being read.
BLANK = -1
MINUS_ONE = -2  # The mark is -1. `merge` decides from the other marks if it is wrong or blank.
UNGRADED = -3  # The question is worth no points, as when a form asks for the student's name.

RIGHT = ("true", "t", "yes", "y", "correct", "right", "pass", "passed", "\u2713", "\u2714")
WRONG = ("false", "f", "no", "n", "incorrect", "wrong", "fail", "failed", "\u2717", "\u2718")
_WORDS = dict.fromkeys(MISSING) | dict.fromkeys(RIGHT, True) | dict.fromkeys(WRONG, False)
_RATINGS, _AGAIN = (1, 2, 3, 4), 1
_SCORE = r"^'?(?P<score>.*?) *(?:(?:/|out of|of) *(?P<most>\d[\d.,]*)|(?P<percent>%))?$"

_GROUP_SPACES = "[ '\u2019]"
_NUMBER = (
    r"^[+-]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d{{1,2}})?$"
)
_WITH_POINT = _NUMBER.format(group=",", mark=".")
_WITH_COMMA = _NUMBER.format(group=".", mark=",")
_WITH_DECIMALS = r"^(-?\d+)[.,]0+$"  # a column with a blank in it is saved as 1.0, 2.0, ...


def read_numbers(table: LogTable, role: str, advice: str = "") -> Array:
    """Read a column of numbers. A blank cell is NaN, and so is all of a missing column."""
    if role not in table:
        return np.broadcast_to(np.nan, len(table))
    if pa.types.is_primitive(table.columns[role].type):
        return floats(table.columns[role])
    text = table.text(role, lower=True)
    numbers = text.spread(parse_numbers(table, text, role))
    table.refuse(
        np.isnan(numbers) & ~text.among(*MISSING),
        text,
        f"{table.header.heading(role)} {{}} is not a number. "
        + (advice or f"Correct it, or leave the column out with {column_option(role, '')}."),
    )
    return numbers


def floats(column: Any) -> Array:
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.float64)


def parse_numbers(table: LogTable, text: Text, role: str) -> Array:
    """Return each distinct value as a number, or NaN if it is not one.

    The column as a whole shows whether its decimal mark is a point or a comma.
    """
    values = pc.replace_substring_regex(text.values, rf"{_GROUP_SPACES}(\d{{3}})", r"\1")
    values = pc.replace_substring(values, "\u2212", "-")
    with_point, with_comma = _matches(values, _WITH_POINT), _matches(values, _WITH_COMMA)
    if (with_point & ~with_comma).any():
        valid, group = with_point, ","
    elif (with_comma & ~with_point).any():
        valid, group = with_comma, "."
    else:
        valid, group = with_point, ","
        # Every value can be read both ways. A point is still a decimal point in a comma-separated
        # file, and in DataShop's. Any other point or comma is ambiguous.
        has_points = table.header.separator == "," or table.header.layout.elapsed_unit_ms > 1
        table.refuse(
            text.spread(valid & _matches(values, "," if has_points else "[.,]")),
            text,
            f"{table.header.heading(role)} {{}} is ambiguous: the mark may separate thousands or "
            "decimals. Save the column as plain whole numbers.",
        )
    plain = pc.replace_substring(pc.replace_substring(values, group, ""), ",", ".")
    return floats(pc.cast(pc.if_else(valid, plain, None), pa.float64()))


def _matches(values: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(values, pattern))


def read_marks(table: LogTable, pass_mark: float | None, tally: Tally) -> Array:
    """Return each row's outcome, from words, ratings or scores.

    A score that has a maximum counts as a share of it. To save time, this works on the column's
    distinct cells: `said` is the outcome that a cell states in words, `scores` is its number, and
    `maxima` is the maximum that it gives, as in 3/4. Each is NaN where it does not apply.
    """
    text = table.text("correct", lower=True)
    table.refuse(text.matches(r"\[?([01][,; ] ?){2,}[01]\]?"), text, SEQUENCE_REFUSAL)
    subject = "a mark" if table.header.questions else table.header.heading("correct")
    cells, most, percent = pc.extract_regex(text.values, _SCORE).flatten()
    words = _WORDS | dict(table.header.layout.marks)
    meanings = np.array([*(BLANK if word is None else word for word in words.values()), np.nan])
    said = meanings[pc.index_in(cells, pa.array(list(words))).fill_null(-1)]
    scores, maxima = (parse_numbers(table, Text(x, text.codes), subject) for x in (cells, most))
    advice = "Write 1 or 0, true or false, or correct or incorrect."
    if table.header.has_ratings:
        advice = "Write a rating from 1 (Again) to 4 (Easy)."
    table.refuse(
        text.spread(np.isnan(said) & np.isnan(scores)), text, subject + " is {}. " + advice
    )
    if table.header.has_ratings and pass_mark is None:
        table.refuse(
            text.spread(np.isnan(said) & ~np.isin(scores, _RATINGS)),
            text,
            subject + " is {}, but a rating runs from 1 (Again) to 4 (Easy). For another scale, "
            f"give the lowest rating that counts as correct, with {option('pass_mark')}.",
        )
        said = np.where(np.isnan(said), scores > _AGAIN, said)
    if pass_mark is None or pass_mark <= 1:
        maxima = np.where(pc.equal(percent, "%"), 100, maxima)

    # Each distinct cell is judged once, unless its maximum differs from row to row.
    codes = text.codes
    # Ones and zeros under the heading `correct` mean right and wrong, whatever the maximum is.
    are_flags = np.isin(np.nan_to_num(scores), (-1, 0, 1)).all()
    if "max_score" in table and not (are_flags and key_of(subject) in ("correct", "iscorrect")):
        said, scores, maxima = map(text.spread, (said, scores, maxima))
        maxima = np.where(np.isnan(maxima), read_numbers(table, "max_score"), maxima)
        codes = np.arange(len(table))
    if pass_mark is not None and pass_mark > 1 and not np.isnan(maxima).all():
        raise BadFile(
            "the file states each question's maximum, so the pass mark is a share of it. Give one "
            f"from 0 to 1, as in {option_with('pass_mark', 0.5)}."
        )
    is_share = maxima > 0
    shares = np.divide(scores, maxima, out=scores.copy(), where=is_share).round(9)
    minus_one = (shares == -1) & ~is_share & ~((shares < 0) & (shares != -1)).any()
    is_score = np.isnan(said) & ~minus_one & (maxima != 0)
    if pass_mark is None:
        shares[is_share] = shares[is_share].clip(0, 1)  # a penalty is wrong, and a bonus is right
        _require_whole_marks(table, text, subject, np.where(is_score, shares, np.nan)[codes])
    else:
        # A mark that is the word "wrong" stands for a score below every pass mark.
        seen = np.append(shares[is_score], np.where(said == 0, -np.inf, np.nan))
        seen = seen[~np.isnan(seen)]
        tally.scores.update((seen.min(), seen.max()) if len(seen) else ())
    passed = shares >= (1 if pass_mark is None else pass_mark)
    cases = [maxima == 0, ~np.isnan(said), minus_one]
    return np.select(cases, [UNGRADED, said, MINUS_ONE], passed).astype(np.int8).take(codes)


def _require_whole_marks(table: LogTable, text: Text, subject: str, scores: Array) -> None:
    """Refuse partial credit, for which the user must give a pass mark. NaN is not a score."""
    is_partial = ~np.isnan(scores) & (scores != 0) & (scores != 1)
    if is_partial.any():
        lowest, highest = np.nanmin(scores), np.nanmax(scores)
        example = 0.5 if highest <= 1 else math.ceil((lowest + highest) / 2)
        table.refuse(
            is_partial,
            text,
            subject + " is {}, neither full marks nor 0. For partial credit, give the lowest "
            f"score that counts as correct, as in {option_with('pass_mark', example)}. If the file "
            "states each question's maximum, give a share of that.",
            assume={"pass_mark": example},
        )


def read_parts(table: LogTable) -> Text:
    """Return each row's part, or "" if it has none."""
    parts = _labels(table, "part")
    if "part_id" in table:
        either = Text.stacked([parts, _labels(table, "part_id")])
        return either[np.arange(len(table)) + len(table) * parts.among("")]
    return parts


def _labels(table: LogTable, role: str) -> Text:
    text, pattern = table.text(role), table.header.layout.part_pattern
    labels = [_label(cell, pattern) for cell in _without_marks(text.values).to_pylist()]
    return Text.of(pa.array(labels, pa.string()), text.codes)


def _label(cell: str, pattern: str) -> str:
    """Undo what spreadsheets do to a part's label, such as 5.0 for 5, or #N/A for a blank."""
    if pattern and (several := re.fullmatch(pattern, cell)):
        cell = several[1]
    label = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if re.fullmatch(r"(?i)nan|n/a|#n/a|#[a-z/0]+[!?]", label):
        return ""
    if re.fullmatch(r"(?i)-?\d+([.,]0+|([.,]\d+)?e\+\d\d?)", label):
        return f"{float(label.replace(',', '.')):.15g}"
    return label


class Ids:
    """A list of ids in which others can be looked up.

    An id also matches in another letter case or spacing, and 7.0 matches 7, unless the list has two
    ids that differ only in that way.
    """

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = pa.array(ids, pa.string())
        loose = _loosened(self._ids)
        self._loose = pc.if_else(
            pd.Index(np.asarray(loose), dtype=object).duplicated(keep=False), None, loose
        )

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, value: object) -> bool:
        exact, loose = self._spellings
        return value in exact or _loosened(pa.array([value]))[0].as_py() in loose

    @cached_property
    def _spellings(self) -> tuple[set[str], set[str]]:
        return set(self._ids.to_pylist()), set(self._loose.to_pylist())

    def find(self, values: Any) -> Array:
        """Return each value's position in the list, or -1 if it is not there."""
        found = pc.index_in(_loosened(values), self._loose)
        if self._loose.null_count:  # some ids differ only in their spelling
            found = pc.coalesce(pc.index_in(values, self._ids), found)
        return np.asarray(found.fill_null(-1))


def plain_ids(text: Text) -> Text:
    """Clean ids that no catalog lists. 7.0 becomes 7, but only if every id is a whole number."""
    values = _without_marks(text.values)
    whole = _without_decimals(values)
    return Text.of(whole if _matches(whole, r"^(-?\d+)?$").all() else values, text.codes)


def refuse_rounded_ids(table: LogTable, ids: Text) -> None:
    """Refuse long ids that a spreadsheet saved as 1.71168E+12, since different ones would merge."""
    table.refuse(
        ids.matches(r"\d([.,]\d{1,9})?e\+[1-9]\d"),
        ids,
        "the id {} was rounded by a spreadsheet, so different ids may have become one. Export the "
        "original again, with the column formatted as text.",
    )


def _loosened(values: Any) -> Any:
    values = pc.utf8_lower(_without_marks(values))
    if pc.all(pc.ascii_is_alnum(values)).as_py():  # EdNet's ids take this quick way out
        return values
    return _without_decimals(pc.replace_substring_regex(values, r"\s+", " "))


def _without_decimals(values: Any) -> Any:
    return pc.replace_substring_regex(values, _WITH_DECIMALS, r"\1")


def _without_marks(values: Any) -> Any:
    """Remove the apostrophes that `recommend` adds so that spreadsheets keep its cells as text."""
    if not pc.any(pc.starts_with(values, "'")).as_py():
        return values
    return pa.array(map(unmarked, values.to_pylist()), pa.string())
