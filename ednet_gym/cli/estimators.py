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

OnSuite = Annotated[
    str | None,
    typer.Option(
        help="Use --suite review for Review's board. The default is the board of the tabular "
        "tasks, which the Course and the paper's suite share."
    ),
]


@app.command()
def practice(
    estimators: Annotated[
        list[str],
        typer.Argument(help="Files that define estimate(data, policy), or built-in estimators."),
    ],
    suite: OnSuite = None,
    task: Annotated[
        list[str] | None,
        typer.Option(help="Use only this task of the board. Repeat the option for several."),
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many datasets of each task to use.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Judge estimators as the board does, but on other datasets. Use this for tuning."""
    from ednet_gym.leaderboard.estimator_views import practice_tables
    from ednet_gym.leaderboard.estimators import practice

    with common.progress_display() as progress:
        standings = practice(estimators, suite, task or [], seeds, progress)
    common.show(as_json, asdict(standings), practice_tables(standings))


@app.command()
def submit(
    estimator: Annotated[
        str,
        typer.Argument(help="A file that defines estimate(data, policy), or a built-in estimator."),
    ],
    name: shared.Name,
    author: shared.Author,
    suite: OnSuite = None,
    description: shared.Description = None,
    link: shared.Link = None,
    tuning_budget: shared.TuningBudget = None,
    into: shared.Into = LEADERBOARDS,
    as_json: AsJson = False,
) -> None:
    """Run an estimator on all of a board's policies and datasets, and write its entry."""
    from ednet_gym.leaderboard.entries import Details, validated
    from ednet_gym.leaderboard.estimators import board_for, find_estimator
    from ednet_gym.leaderboard.folders import board_in

    board = board_in(into, board_for(suite))
    code = find_estimator(estimator, board.candidates)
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
    suite: OnSuite = None,
    recompute: Annotated[
        bool,
        typer.Option("--recompute", help="Also run the built-in estimators again on a sample."),
    ] = False,
    rerun: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Also run this entry's code in a sandbox, and compare its estimates.",
        ),
    ] = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Recompute the policies' true values, and check the board against the stored estimates."""
    from ednet_gym.leaderboard.retraining import sandbox_for

    board, names = _board(folder, suite), rerun or []
    for name in names:
        require_choice("entry", name, board.names())
    sandbox = sandbox_for(board.root, trust_code) if names else None
    lines = [f"Verified {len(board.names())} estimators: every measure follows from the estimates."]
    with common.progress_display() as progress:
        board.verify(progress)
        for name in board.sample_built_in(progress) if recompute else ():
            lines.append(f"The built-in {name} reproduced a sample of its stored estimates.")
        for name in names:
            board.rerun(name, sandbox, progress)
            lines.append(f"The code of {name} gives its stored estimates.")
    common.show(as_json, {"verified": board.names(), "rerun": names}, [common.lines(*lines)])


@app.command()
def update(folder: Folder = LEADERBOARDS, suite: OnSuite = None, as_json: AsJson = False) -> None:
    """Write the board's page again from the stored estimates, and print the ranking."""
    from ednet_gym.leaderboard.folders import move_older_layout

    for note in move_older_layout(folder):
        typer.echo(common.lines(note), err=True)
    generated = _board(folder, suite).update()
    common.show(as_json, generated.standings, generated.view.summaries())


def _board(folder: Path, suite: str | None) -> Any:
    from ednet_gym.leaderboard.estimators import board_for
    from ednet_gym.leaderboard.folders import find_boards

    return find_boards(folder, board_for(suite))[0]
