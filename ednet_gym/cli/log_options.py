"""The options of every command that reads logs, and the function that reads them."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.tables import printable
from ednet_gym.core.types import Progress

if TYPE_CHECKING:
    from ednet_gym.logs import Catalog, LoggedSteps, ReadOptions


def _flag(name: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel="Reading logs")


Logs = Annotated[
    list[Path],
    typer.Argument(help="The logs to read. Each is a CSV or .xlsx file, a folder or a zip."),
]
Contents = Annotated[
    Path | None,
    _flag(
        "--contents",
        "The catalog, which says what part (topic) each question is in. Give a table of "
        "question_id and part, or EdNet's contents. Without it, the parts come from the logs.",
    ),
]
Column = Annotated[
    list[str] | None,
    _flag(
        "--column",
        "Name a column, as in student_id=pupil. Repeat this option for each column.",
        "NAME=HEADING",
    ),
]
Encoding = Annotated[
    str | None,
    _flag("--encoding", "The files' encoding if it is not UTF-8, such as cp1252 or utf-16."),
]
PassMark = Annotated[
    float | None,
    _flag(
        "--pass-mark",
        "The lowest score that counts as correct. If the file states each question's maximum, "
        "give a share of it, such as 0.5.",
    ),
]
SkipBad = Annotated[bool, _flag("--skip-bad", "Skip unreadable files and list them.")]
Dates = Annotated[
    str | None, _flag("--dates", "Say if dates such as 3/4/2025 are day-first or month-first.")
]
Cells = Annotated[str | None, _flag("--cells", "Say if a gradebook's cells hold marks or answers.")]
Sheet = Annotated[str | None, _flag("--sheet", "The workbook's sheet that holds the log.")]
Quizzes = Annotated[
    str | None,
    _flag(
        "--quizzes",
        "If several gradebooks have a Q1, say if their quizzes are the same or different.",
    ),
]


def read_options(
    column: Column,
    encoding: Encoding,
    pass_mark: PassMark,
    skip_bad: SkipBad,
    dates: Dates,
    cells: Cells,
    sheet: Sheet,
    quizzes: Quizzes,
) -> "ReadOptions":
    """Gather the values of the flags above, which every command that reads logs has."""
    from ednet_gym.logs import ReadOptions

    columns = _columns(column or [])
    return ReadOptions(columns, encoding, pass_mark, skip_bad, dates, cells, sheet, quizzes)


def _columns(pairs: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        name, equals, heading = (piece.strip() for piece in pair.partition("="))
        if not equals:
            raise EdNetError(f"--column takes NAME=HEADING, as in student_id=pupil, not {pair!r}.")
        if columns.setdefault(name, heading) != heading:
            raise EdNetError(f"--column gives {name} two headings. Keep one.")
    return columns


def read_steps(
    logs: list[Path],
    contents: "Path | Catalog | None",
    reading: "ReadOptions",
    progress: Progress,
    keep_timestamps: bool = False,
) -> "LoggedSteps":
    """Read the logs, and print any warnings as plain lines."""
    from ednet_gym.logs import read_steps

    with printed_warnings():
        return read_steps(
            logs, contents, progress=progress, keep_timestamps=keep_timestamps, **vars(reading)
        )


@contextmanager
def printed_warnings() -> Iterator[None]:
    """Show the block's warnings as plain lines, as they come."""
    from ednet_gym.logs import LogWarning

    with warnings.catch_warnings(action="always", category=LogWarning):
        warnings.showwarning = _print_warning
        yield


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {printable(str(message))}", file=sys.stderr)
