"""Finds the column that says when each row was answered, and reads it as milliseconds.

A date or time without an offset is taken as this computer's local time.
"""

import re
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ednet_gym.core.types import Array
from ednet_gym.logs.cells import floats, parse_numbers, read_numbers
from ednet_gym.logs.header import key_of
from ednet_gym.logs.options import ReadOptions, column_option, either, listed
from ednet_gym.logs.sources import BadFile
from ednet_gym.logs.table import LogTable, Text

MINUTE_MS = 60_000
DAY_MS = 86_400_000

# No number gives a date from 1998 to 2096 in two of the units below, so its size tells its unit.
_YEARS_MS = (9e11, 4e12)
_UNITS: dict[str, Callable[[Array], Array]] = {  # each as milliseconds since 1970
    "milliseconds since 1970": lambda numbers: numbers,
    "seconds since 1970": lambda numbers: numbers * 1e3,
    "microseconds since 1970": lambda numbers: numbers / 1e3,
    "nanoseconds since 1970": lambda numbers: numbers / 1e6,
    # A spreadsheet saves too few decimals of a day to show anything finer than a second.
    "a spreadsheet's day numbers": lambda numbers: np.round((numbers - 25_569) * DAY_MS, -3),
    "dates such as 20240304": lambda numbers: floats(
        pc.strptime(pc.cast(numbers, pa.string()), "%Y%m%d", "ms", error_is_null=True).cast("int64")
    ),
}
_LOCAL_UNITS = ("a spreadsheet's day numbers", "dates such as 20240304")  # these have no zone
_QUARTER_HOUR_MS = 15 * MINUTE_MS  # A zone's offset only ever changes on a quarter of an hour.
_LONGEST_LOG_YEARS = 8
_YEAR_LAST = r"^(?P<first>\d{1,2})(?P<mark>[./-]) ?(?P<second>\d{1,2})[./-] ?(?P<year>\d{4}|\d\d)\b"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?"
# A date must have its year, month and day, because the parser would fill in today's.
_DATE = (
    r"(?:[a-z]+,? +)?(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-] ?\d\d?[./-] ?(?:\d{4}|\d\d)"
    rf"|\d\d?\w{{0,2}}\W+{_MONTH}\W+\d\d+|{_MONTH}\W+\d\d?\w{{0,2}}\W+(?:{_TIME}.*)?\d{{4}})"
    r"(?:[t ,].*)?"
)
_WITH_ZONE = r".*(?::\d\d(?:[.,]\d+)?|[ap]m|t\d+) ?(?:z|utc|gmt|(?:utc|gmt)?[+-]\d[\d:]*)\b.*"
_EPOCH = r"[1-3]\d{9}(\d{3})*(\.\d+)?"
# These look like dates, but are not used as a clock unless the user names the column. They are in
# other languages, lack a year or separators, or are plain numbers.
_LIKE_A_DATE = (
    rf"{_EPOCH}|20\d{{6}}(t?\d{{4,6}}z?)?|4\d{{4}}[.,]\d+|\d\d?/\d\d? {_TIME}"
    rf"|(\d\d?\W+\S+\W+20\d\d|20\d\d\D+\d\d?\D+\d\d?|{_MONTH} \d\d?|\d\d?\W+{_MONTH})(\W.*)?"
)
# The next three patterns match headings in the form that `key_of` gives.
_TIME_OF_DAY = re.compile(
    r"(start|end|submi[a-z]+|clock|local)?time(ofday|submitted|answered)?|(uhr)?zeit|heure|h?ora"
)
_LIKE_A_CLOCK = re.compile(
    r"(start|end|answer|review|submi[a-z]+|event|unix)?time|.*timestamp.*|date.*|when|.*edat|ts"
    r"|(?!.*candidate).*date|created|(log|row|attempt)id|week|day|trial|seq(uence)?"
)
_NOT_OF_THE_ANSWER = re.compile(r".*(birth|enrol|regist|joined|deadline).*|dob|born|due.*")


@dataclass(frozen=True, eq=False)
class Clock:
    """When each row of a table was answered.

    Attributes:
        stamps: Each row's time in milliseconds since 1970, or NaN if it has none.
        tick: The finest step that the times show, in milliseconds. It is a day for dates without
            a time. It is 0 if the stamps are not times at all, and only put the rows in order.
        note: What the report should say about how the times were read.
        swapped: If no date shows whether its day or its month comes first, `stamps` takes the day
            first, and this holds the other reading.
        ambiguity: The error to raise if those two readings turn out to give different results.
    """

    stamps: Array
    tick: int = 0
    note: str = ""
    swapped: Array | None = None
    ambiguity: BadFile | None = None

    @staticmethod
    def of_times(times: Array, is_local: Array | None = None, note: str = "") -> "Clock":
        """Make a clock from milliseconds since 1970. `is_local` marks times without a zone."""
        tick = _tick(times)
        if is_local is not None and is_local.any():
            times = times.copy()
            times[is_local] = from_local(times[is_local])
        return Clock(times, tick, note)


def _tick(times: Array) -> int:
    for tick in (DAY_MS, MINUTE_MS, 1000):
        # The first few times usually settle it, which spares a pass over all of them.
        if not (times[:100] % tick > 0).any() and not (times % tick > 0).any():
            return tick
    return 1


def from_local(wall: Array) -> Array:
    """Turn this computer's wall-clock times into true ones. Both are milliseconds since 1970."""

    def offset(seconds: float) -> float:
        return seconds - (datetime(1970, 1, 1) + timedelta(seconds=seconds)).timestamp()

    distinct, places = np.unique(wall, return_inverse=True)
    true = distinct - _offsets(distinct, offset)
    # A time in the hour that is skipped in spring must not end up after the times that follow it.
    return np.fmin.accumulate(true[::-1])[::-1][places]


def to_local(times: Array) -> Array:
    """Turn true times into this computer's wall-clock times. This undoes `from_local`."""
    return times + _offsets(times, lambda seconds: time.localtime(seconds).tm_gmtoff)


def _offsets(times: Array, offset: Callable[[float], float]) -> Array:
    """Return each time's offset from UTC in milliseconds. `offset` takes and gives seconds."""
    # Some systems know no offsets before 1970 or far in the future.
    known = np.nan_to_num(times).clip(2 * DAY_MS, _YEARS_MS[1])
    quarters, places = np.unique(known - known % _QUARTER_HOUR_MS, return_inverse=True)
    return 1000 * np.array([offset(quarter / 1000) for quarter in quarters.tolist()])[places]


def find_clock(table: LogTable, students: Array, options: ReadOptions) -> None:
    """Give the table its timestamp column, if no heading names one but a column holds dates.

    If the dates and the times of day are in two columns, this also joins them.
    """
    if options.columns.get("timestamp") == "":
        return
    keys = list(map(key_of, table.header.headings))
    times = [place for place in table.header.unused if _TIME_OF_DAY.fullmatch(keys[place])]
    times = [place for place in times if table.text(str(place)).matches(_TIME).any()]
    is_ranked = "order_id" in table and (table.header.layout.signs or "order_id" in options.columns)
    if "timestamp" not in table and not is_ranked:
        clocks, doubtful = [], list(times)
        for place, text in table.unused().items():
            is_named = _LIKE_A_CLOCK.fullmatch(keys[place])
            if _NOT_OF_THE_ANSWER.fullmatch(keys[place]):
                continue
            if text.all_match(_DATE) or (is_named and text.all_match(_EPOCH)):
                clocks.append(place)
            # Short numbers under "time" are durations.
            elif (is_named and keys[place] != "time") or text.all_match(_LIKE_A_DATE):
                doubtful.append(place)
        if clocks:
            _choose_clock(table, clocks, students, options)
        elif "order_id" not in table:
            for place in doubtful:
                _require_row_order(table, place, students)
    if times and "timestamp" in table:
        dates = table.text("timestamp")
        dates = Text.of(pc.replace_substring(dates.values, " 00:00:00", ""), dates.codes)
        if dates.all_match(_DATE) and not dates.matches(".*:.*").any():
            table.assign("time_of_day", times[0])
            table["timestamp"] = dates.joined(table.text("time_of_day"), " ")


def _choose_clock(
    table: LogTable, places: list[int], students: Array, options: ReadOptions
) -> None:
    """Use the first column of dates, unless it has gaps or the columns give different orders."""
    headings = [table.header.headings[place] for place in places]
    remedy = column_option("timestamp", headings[0])
    undated = table.text(str(places[0])).is_missing()
    if np.isin(students[undated], students[~undated]).any():
        raise BadFile(
            f"the column {headings[0]!r} dates only some of a student's rows. To sort by it and "
            f"leave out the rows that have no date, use {remedy}. If the rows are already in "
            f"order, use {column_option('timestamp', '')}."
        )
    orders, ranks = set(), read_numbers(table, "order_id")
    for place in reversed(places):
        table.assign("timestamp", place)
        if len(places) > 1 or "order_id" in table:
            stamps = read_clock(table, options).stamps
            orders.add(np.lexsort((ranks, stamps, students)).tobytes())
            orders.add(np.lexsort((stamps, ranks, students)).tobytes())
    if len(orders) > 1:
        headings += [table.header.heading("order_id")] if "order_id" in table else []
        raise BadFile(
            f"the columns {listed(headings)} put the answers in different orders. Name the one to "
            f"go by, as in {remedy}, or ignore the dates with {column_option('timestamp', '')}."
        )


def _require_row_order(table: LogTable, place: int, students: Array) -> None:
    """Refuse a column that looks like a clock but cannot be read, if it may change the order."""
    by_student = np.argsort(students, kind="stable")
    text = table.text(table.header.names[place])[by_student]
    numbers = text.spread(pd.to_numeric(text.values.to_pylist(), errors="coerce"))
    in_order = (np.diff(numbers) >= 0) | (np.diff(text.codes) == 0)
    if (~in_order & (np.diff(students[by_student]) == 0)).any():
        heading = table.header.headings[place]
        raise BadFile(
            f"the column {heading!r} may give the order of the answers, but holds no dates that "
            f"can be read. If it numbers the answers, use {column_option('order_id', heading)}. "
            f"If the rows are already in order, use {column_option('timestamp', '')}."
        )


def read_clock(table: LogTable, options: ReadOptions) -> Clock:
    """Read the timestamp column, which holds either dates or numbers."""
    if "timestamp" not in table:
        return Clock(np.broadcast_to(np.nan, len(table)))
    if pa.types.is_primitive(table.columns["timestamp"].type):
        return _from_numbers(floats(table.columns["timestamp"]), table)
    text = table.text("timestamp")
    present, is_date = ~text.is_missing(), text.matches(_DATE)
    if is_date.any():
        clock = _from_dates(table, text, options.dates)
        present &= ~is_date | np.isnan(clock.stamps)
    else:
        _refuse_rounded(table, text)
        numbers = parse_numbers(table, Text(pc.utf8_lower(text.values), text.codes), "timestamp")
        clock = _from_numbers(text.spread(numbers), table)
        present &= text.spread(np.isnan(numbers))
    table.refuse(
        present,
        text,
        f"{table.header.heading('timestamp')} {{}} cannot be read. Give every row a number, or "
        "every row a date such as 2019-08-06 12:55:51.",
    )
    return clock


def _from_numbers(numbers: Array, table: LogTable) -> Clock:
    """Read numbers as times if each is a date in some unit. Otherwise they only give the order."""
    numbers = np.where(numbers >= 0, numbers, np.nan)
    if table.header.layout.clock_in_ms:
        return Clock.of_times(numbers)
    stamps, units, unread = numbers.copy(), [], numbers > 0
    is_local = np.zeros(len(numbers), dtype=bool)
    for unit, convert in _UNITS.items():
        reading = convert(numbers[unread])
        fits = (reading >= _YEARS_MS[0]) & (reading < _YEARS_MS[1])
        if fits.any():
            stamps[unread] = reading
            is_local[unread] = unit in _LOCAL_UNITS
            unread[unread] = ~fits
            units.append(unit)
    if units and not unread.any():
        return Clock.of_times(
            stamps, is_local, f"The timestamps were read as {' and '.join(units)}."
        )
    note = "The timestamps are not dates in any usual unit. They only put the answers in order."
    return Clock(numbers, note=note if unread.any() else "")


def _from_dates(table: LogTable, text: Text, dates: str | None) -> Clock:
    """Read dates. One such as 31/01/2020 shows that the whole column has the day first.

    If no date shows which comes first, the option `dates` decides. Without it, both readings are
    kept.
    """
    values = pc.replace_substring_regex(
        text.values, r"^[A-Za-z]+,? +(\d+[./-])", r"\1"
    )  # a weekday
    first, mark, second, year = pc.extract_regex(values, _YEAR_LAST).flatten()
    first, second = (np.asarray(field.fill_null("0").cast("int8")) for field in (first, second))

    years = pd.to_numeric(year.drop_null().unique().to_pylist(), errors="coerce")
    if len(years := years[years < 100]) and np.ptp(years) > _LONGEST_LOG_YEARS:
        raise BadFile("its dates may start with the year, as in 25-03-13. Write years in full.")

    def read(day_first: bool) -> Clock:
        pattern = r"\4-\3-\1" if day_first else r"\4-\1-\3"
        year_first = pc.replace_substring_regex(values, _YEAR_LAST, pattern)
        year_first = pc.replace_substring_regex(year_first, r"^(\d\d-\d\d?-\d)", r"20\1")
        # A lenient parser would swap an impossible month with the day.
        year_first = pc.if_else((second if day_first else first) > 12, "", year_first)
        return Clock.of_times(text.spread(_milliseconds(year_first)), ~text.matches(_WITH_ZONE))

    if (first > 12).any() or (second > 12).any():
        return read(day_first=bool((first > 12).any()))
    if dates or (first == second).all() or pc.all(pc.equal(mark, ".")).as_py():
        return read(day_first=dates != "month-first")
    row = int(text.spread(first != second).argmax())
    ambiguity = BadFile(
        f"{table.header.heading('timestamp')} {text.values[text.codes[row]].as_py()!r} is "
        "ambiguous: no date in the column shows whether the day or the month comes first. Say "
        f"which, with {either('dates')}.",
        table.lines[row],
        assume={"dates": "day-first"},
    )
    note = (
        "Some dates do not show whether the day comes first. Both readings give the same order, "
        f"but no times were kept. To keep them, use {either('dates')}."
    )
    return replace(read(True), note=note, swapped=read(False).stamps, ambiguity=ambiguity)


def _milliseconds(values: Any) -> Array:
    """Parse dates as milliseconds since 1970, as if those without an offset were in UTC.

    The name of a zone is ignored, because a name such as CST stands for three different zones.
    """
    values = pc.replace_substring_regex(values, r" ?(?:GMT|UTC)([+-]\d)", r" \1")
    values = pc.replace_substring_regex(values, r"(?i:(:\d\d(?: ?[ap]m)?)) [A-Z]{3,5}\b", r"\1")
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(values.to_pylist(), format="mixed", utc=True, errors="coerce")
    return since_1970(dates)


def since_1970(dates: Any) -> Array:
    """Turn pandas' dates with a zone into milliseconds since 1970. A missing date is NaN."""
    return np.asarray((dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(milliseconds=1))


def _refuse_rounded(table: LogTable, text: Text) -> None:
    """Refuse timestamps in scientific notation, unless they still have all of their digits."""
    scientific = r"^\d[.,]?(?P<decimals>\d*)[eE]\+?(?P<exponent>\d{1,2})$"
    found = pc.extract_regex(text.values, scientific)
    if found.null_count < len(found):
        decimals, exponents = found.drop_null().flatten()
        if pc.max(pc.utf8_length(decimals)).as_py() < pc.max(exponents.cast(pa.int8())).as_py():
            table.refuse(
                text.spread(found.is_valid()),
                text,
                "timestamp {} was rounded by a spreadsheet, so the order and times of the rows "
                "are lost. Export the original again, with the column formatted as text.",
            )
