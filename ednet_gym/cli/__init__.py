"""The command line, which only reads arguments and prints results.

Each command imports what it needs when it runs, so that `--help` is quick.
"""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ednet_gym._version import __version__
from ednet_gym.cli import (
    benchmark,
    describe,
    estimators,
    fitting,
    leaderboard,
    paper,
    recommend,
    submit,
)
from ednet_gym.core.errors import EdNetError, on_command_line
from ednet_gym.core.tables import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(benchmark.bench)
app.command()(benchmark.score)
app.command("list")(describe.list_all)
app.command()(describe.info)
app.command()(fitting.build)
app.command()(fitting.validate)
app.command()(paper.select)
app.command()(paper.study)
app.command()(recommend.recommend)
app.command()(submit.submit)
app.add_typer(leaderboard.app, name="leaderboard")
app.add_typer(estimators.app, name="estimators")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ednet-gym {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Gymnasium environments and an offline-RL benchmark fitted from real tutoring logs."""


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console has ε
    token = on_command_line.set(True)
    try:
        app(arguments, prog_name="ednet-gym")
    except (EdNetError, OSError) as error:
        lines = map(printable, str(error).split("\n"))
        print("Error: " + "\n".join(lines), file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: out of memory. Use fewer features, students or episodes.", file=sys.stderr)
        sys.exit(2)
    finally:
        on_command_line.reset(token)
