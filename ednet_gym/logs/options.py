"""The reader's options, and helpers that spell them in messages.

A message names an option as the user would type it, which differs between the command line and
Python.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from ednet_gym.core.errors import EdNetError, option, require_choice
from ednet_gym.logs.layouts import ANSWER_TABLE, ROLES

_CHOICES = {
    "dates": ("day-first", "month-first"),
    "cells": ("marks", "answers"),
    "quizzes": ("same", "different"),
}


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `read_logs`, whose docstring explains them."""

    columns: Mapping[str, str] = field(default_factory=dict)  # a role's heading, or "" for none
    encoding: str | None = None
    pass_mark: float | None = None
    skip_bad: bool = False
    dates: str | None = None
    cells: str | None = None
    sheet: str | None = None
    quizzes: str | None = None

    def __post_init__(self) -> None:
        given, example = self.columns or {}, column_option("student_id", "pupil")
        if not isinstance(given, Mapping) or not all(isinstance(h, str) for h in given.values()):
            raise EdNetError(f"columns must give a heading for each name, as in {example}.")
        if unknown := sorted(set(given) - ROLES - {"order"}, key=str):
            raise EdNetError(
                f"Unknown column name {unknown[0]!r}. Give one of {', '.join(ANSWER_TABLE.roles)}, "
                f"and then the heading in your file, as in {example}."
            )
        roles = {"order_id" if role == "order" else role: given[role] for role in given}
        object.__setattr__(self, "columns", roles)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise EdNetError(
                    f"Unknown encoding {self.encoding!r}. Try cp1252, latin-1 or utf-16."
                ) from None
        mark = self.pass_mark
        if mark is not None and not (isinstance(mark, Real) and math.isfinite(mark)):
            raise EdNetError(f"{option('pass_mark')} must be a number, such as 0.5, not {mark!r}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                require_choice(option(name), getattr(self, name), choices)

    def assuming(self, options: Mapping[str, Any]) -> "ReadOptions":
        """Return a copy with further options. Their `columns` are added to the present ones."""
        columns = {**self.columns, **options.get("columns", {})}
        return replace(self, **{**options, "columns": columns})


def either(name: str) -> str:
    """Spell both choices of an option, as in `--cells marks or --cells answers`."""
    return " or ".join(option_with(name, choice) for choice in _CHOICES[name])


def option_with(name: str, value: object) -> str:
    """Spell an option with a value, as in `--pass-mark 0.5` or `pass_mark=0.5`."""
    if option(name) == name:
        return f"{name}={value!r}"
    return option(name) if value is True else f"{option(name)} {value}"


def column_option(role: str, heading: str = "HEADING") -> str:
    return column_options({role: heading})


def column_options(columns: Mapping[str, str]) -> str:
    """Spell the option that names these columns, for the command line or for Python."""
    if option("columns") == "columns":
        return f"columns={dict(columns)}"
    pairs = [f"{role}={heading}" for role, heading in columns.items()]
    return " ".join(f'--column "{pair}"' if " " in pair else f"--column {pair}" for pair in pairs)


def encoding_advice() -> str:
    return (
        f"Name its encoding, as in {option_with('encoding', 'cp1252')}, latin-1 or utf-16, or save "
        "the table as CSV (UTF-8)."
    )


def listed(headings: Sequence[str], most: int = 30) -> str:
    shown = [repr(heading[:40]) for heading in headings if heading]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more
