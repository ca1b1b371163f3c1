"""Options and output that several commands share."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from ednet_gym.core.formats import json_text
from ednet_gym.core.tables import Table, printable
from ednet_gym.core.types import Progress

_SECONDS_BETWEEN_LINES = 5

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Model = Annotated[Path | None, typer.Option(help="Use the tasks of a folder written by build.")]
Jobs = Annotated[int, typer.Option(help="How many runs to train at the same time.")]
Timeout = Annotated[float, typer.Option(help="How many seconds one run may take.")]


def show(as_json: bool, document: Any, blocks: Iterable[Table | str]) -> None:
    """Print the document as JSON, or else the blocks as text."""
    if as_json:
        sys.stdout.write(json_text(document))
    else:
        print("\n\n".join(b.text() if isinstance(b, Table) else b for b in blocks))


def lines(*texts: str) -> str:
    """Join lines of text, and escape any character that could control the terminal."""
    return "\n".join(map(printable, texts))


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Show a progress bar on a terminal. Elsewhere, as in a log, print a line now and then."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield _LineProgress()
        return
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = (label, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Starting", total=None)
        yield lambda activity, done, total: display.update(
            task, description=activity, completed=done, total=total
        )


class _LineProgress:
    def __init__(self) -> None:
        self._activity, self._shown_at = "", 0.0

    def __call__(self, activity: str, done: int, total: int) -> None:
        now = time.monotonic()
        if activity != self._activity or now - self._shown_at >= _SECONDS_BETWEEN_LINES:
            self._activity, self._shown_at = activity, now
            print(f"{activity}: {done:,} of {total:,}", file=sys.stderr, flush=True)
