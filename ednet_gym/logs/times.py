"""Timestamps and durations, as programs and spreadsheets spell them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ednet_gym._types import Array
from ednet_gym.logs.dates import parse_dates
from ednet_gym.logs.table import MISSING, Table, Text

_GROUP_SPACES = "[ '\u2019\u00a0\u202f]"
_NUMBER = r"^[+-]?(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?(e[+-]?\d{{1,2}})?$"
_WITH_POINT = _NUMBER.format(group=",", mark=".")
_WITH_COMMA = _NUMBER.format(group=".", mark=",")


def read_durations(table: Table) -> Array:
    """The elapsed_time column; NaN where it is blank."""
    if _is_parsed(table, "elapsed_time"):
        return _floats(table.columns["elapsed_time"])
    text = table.text("elapsed_time", lower=True)
    numbers = text.spread(_parse_numbers(table, text, "elapsed_time"))
    table.refuse(
        np.isnan(numbers) & ~text.among(*MISSING),
        text,
        "elapsed_time {} is not a number. Give milliseconds.",
    )
    return numbers


def read_timestamps(table: Table) -> Array:
    """The timestamp column, with dates as milliseconds since 1970; NaN where it is blank."""
    if _is_parsed(table, "timestamp"):
        return _floats(table.columns["timestamp"])
    text = table.text("timestamp")
    lowered = Text(pc.utf8_lower(text.values), text.codes)
    present = ~lowered.among(*MISSING)
    _refuse_rounded(table, text)
    stamps = text.spread(_parse_numbers(table, lowered, "timestamp"))
    if np.isnan(stamps[present]).sum() > present.sum() / 2:
        stamps = text.spread(parse_dates(table, text))
    table.refuse(
        np.isnan(stamps) & present,
        text,
        "timestamp {} cannot be read. Give every row a number of milliseconds, or every row "
        "a date such as 2019-08-06 12:55:51.",
    )
    return stamps


def _is_parsed(table: Table, name: str) -> bool:
    return bool(pa.types.is_integer(table.columns[name].type))


def _floats(column: Any) -> Array:
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.float64)


def _matches(values: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(values, pattern))


def _parse_numbers(table: Table, text: Text, name: str) -> Array:
    """Each distinct value as a number, or NaN. The column as a whole tells its decimal mark."""
    values = pc.replace_substring_regex(text.values, rf"{_GROUP_SPACES}(\d{{3}})", r"\1")
    values = pc.replace_substring(values, "\u2212", "-")
    with_point, with_comma = _matches(values, _WITH_POINT), _matches(values, _WITH_COMMA)
    if (with_point & ~with_comma).any():
        valid, group = with_point, ","
    elif (with_comma & ~with_point).any():
        valid, group = with_comma, "."
    else:
        valid, group = with_point, ","
        # Between commas a point is a decimal point; any other lone mark could be either.
        marks = "," if table.header.separator == "," else "[.,]"
        table.refuse(
            text.spread(valid & _matches(values, marks)),
            text,
            name + " {} is ambiguous: the mark may separate thousands or decimals. "
            "Save the column as plain whole numbers.",
        )
    plain = pc.replace_substring(pc.replace_substring(values, group, ""), ",", ".")
    return _floats(pc.cast(pc.if_else(valid, plain, None), pa.float64()))


def _refuse_rounded(table: Table, text: Text) -> None:
    """Scientific notation passes only if the column still shows digits down to the units."""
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
