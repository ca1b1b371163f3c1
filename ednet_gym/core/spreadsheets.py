"""Writing CSV cells so that a spreadsheet neither runs them as formulas nor changes them.

A spreadsheet treats a cell that begins with an apostrophe as text.
"""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ednet_gym.core.tables import printable

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_SIGN = r"[\W_]"
# A spreadsheet would run such text, or turn it into a number, a date, a time or a truth value.
_CONVERTED = re.compile(
    rf"""
    \s* [=+\-@\#] .*
    | true | false
    | (?: {_SIGN} | {_MONTH} )* \d (?: \d | {_SIGN} | {_MONTH} | [et] \d | e [+-] | [ap]m )*
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_SHOWN_AS_WRITTEN = re.compile(r"0|[1-9][0-9]{0,10}")


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Write rows as CSV, with an apostrophe before any text that would run as a formula."""

    def inert(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        return ("'" if cell.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(cell)

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(inert, row) for row in (columns, *rows))
    return out.getvalue()


def marked(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would change, such as `007`."""
    return f"'{text}" if _needs_mark(text) else text


def unmarked(cell: str) -> str:
    """Undo `marked`. An apostrophe that protects nothing, as in `'tis`, is kept."""
    return cell[1:] if cell.startswith("'") and _needs_mark(cell[1:]) else cell


def _needs_mark(text: str) -> bool:
    bare = text.lstrip("'")
    return bool(_CONVERTED.fullmatch(bare)) and not _SHOWN_AS_WRITTEN.fullmatch(bare)
