"""The `estimators` commands."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ednet_gym.cli import common
from ednet_gym.cli import submit as shared
from ednet_gym.cli.common import AsJson
from ednet_gym.cli.leaderboard import Folder, TrustCode
from ednet_gym.cli.submit import LEADERBOARDS
from ednet_gym.core.errors import require_choice

app = typer.Typer(no_args_is_help=True, help="Judge off-policy estimators on trained policies.")


@app.command()
def practice(
    estimators: Annotated[
        list[str], typer.Argument(help="Files with estimate(data, policy), or built-in names.")
    ],
    task: Annotated[list[str] | None, typer.Option(help="Repeat for several; default all.")] = None,
    seeds: Annotated[int, typer.Option(help="How many dataset seeds.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Judge estimators as the board does, on other datasets than it scores. Tune with this."""
    from ednet_gym.leaderboard.estimator_views import practice_tables
    from ednet_gym.leaderboard.estimators import practice

    with common.progress_display() as progress:
        standings = practice(estimators, task or [], seeds, progress)
    common.show(as_json, asdict(standings), practice_tables(standings))


@app.command()
def submit(
    estimator: Annotated[
        str, typer.Argument(help="A file with estimate(data, policy), or a built-in name.")
    ],
    name: shared.Name,
    author: shared.Author,
    description: shared.Description = None,
    link: shared.Link = None,
    tuning_budget: shared.TuningBudget = None,
    into: shared.Into = LEADERBOARDS,
    as_json: AsJson = False,
) -> None:
    """Estimate every candidate policy on the scored datasets, and write an entry."""
    from ednet_gym.leaderboard.entries import Details, validated
    from ednet_gym.leaderboard.estimators import ESTIMATORS, find_estimator
    from ednet_gym.leaderboard.folders import board_in

    board, code = board_in(into, ESTIMATORS), find_estimator(estimator)
    details = validated(
        Details,
        name=name,
        author=author,
        description=code.description if description is None else description,
        link=link,
        tuning_budget=tuning_budget or code.tuning_budget,
    )
    with common.progress_display() as progress:
        generated = board.submit(code, details, progress)
    row = next(row for row in generated.standings["rows"] if row["name"] == name)
    folder = board.entry_folder(name)
    blocks = [*generated.view.summaries(), common.lines(f"Wrote {folder}.")]
    common.show(
        as_json, row | {"folder": str(folder)}, [*blocks, shared.how_to_publish(name, board)]
    )


@app.command()
def verify(
    folder: Folder = LEADERBOARDS,
    recompute: Annotated[
        bool, typer.Option("--recompute", help="Also compute a sample of the built-in estimates.")
    ] = False,
    rerun: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also run this entry's code in a sandbox, and compare."),
    ] = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Recompute the exact values, and every measure from the stored estimates."""
    from ednet_gym.leaderboard.retraining import sandbox_for

    board, names = _board(folder), rerun or []
    for name in names:
        require_choice("entry", name, board.names())
    sandbox = sandbox_for(board.root, trust_code) if names else None
    lines = [f"Verified {len(board.names())} estimators: every measure follows from the estimates."]
    with common.progress_display() as progress:
        board.verify(progress)
        for name in board.sample_built_in(progress) if recompute else ():
            lines.append(f"The built-in {name} gives a sample of its stored estimates.")
        for name in names:
            board.rerun(name, sandbox, progress)
            lines.append(f"The code of {name} gives its stored estimates.")
    common.show(as_json, {"verified": board.names(), "rerun": names}, [common.lines(*lines)])


@app.command()
def update(folder: Folder = LEADERBOARDS, as_json: AsJson = False) -> None:
    """Write the board's page again from the stored estimates, and print the ranking."""
    from ednet_gym.leaderboard.folders import move_older_layout

    for note in move_older_layout(folder):
        typer.echo(common.lines(note), err=True)
    generated = _board(folder).update()
    common.show(as_json, generated.standings, generated.view.summaries())


def _board(folder: Path) -> Any:
    from ednet_gym.leaderboard.estimators import ESTIMATORS
    from ednet_gym.leaderboard.folders import find_boards

    return find_boards(folder, ESTIMATORS)[0]
