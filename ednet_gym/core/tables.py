"""Tables for a terminal or for Markdown, in which a cell's text is always shown as text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_MARKDOWN = re.compile(r"[\\`*_{}\[\]<>|&~$!#@:]|(?<=www)\.", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    text_columns: int = 1  # the rest hold numbers and align right

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.columns, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = [
            "  ".join(
                cell.ljust(width) if i < self.text_columns else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        return "\n".join([printable(self.title), *lines, *map(printable, self.notes)])

    def markdown(self) -> str:
        """Write the table and its notes, without the title."""
        rows = [[markdown_text(cell) for cell in row] for row in (self.columns, *self.rows)]
        rows.insert(1, ["---" if i < self.text_columns else "--:" for i in range(len(rows[0]))])
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join([table, *map(markdown_text, self.notes)])


def printable(text: str) -> str:
    """Escape control characters, which could otherwise command a terminal or end a row."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def number(value: float | None, digits: int = 1) -> str:
    if value is None:
        return "–"
    return f"{value:.3g}" if abs(value) >= 1e7 else f"{value:z.{digits}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else f"{share:z.{digits}%}"


def interval(estimate: Mapping[str, Any] | None) -> str:
    """Write `value [low, high]`, or only the value if it has no interval."""
    if estimate is None:
        return "–"
    if estimate["low"] is None:
        return number(estimate["value"])
    return f"{number(estimate['value'])} [{number(estimate['low'])}, {number(estimate['high'])}]"
