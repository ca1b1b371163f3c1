"""The `submit` command, and the options that `estimators submit` shares with it."""

import shlex
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ednet_gym.cli import common
from ednet_gym.cli.benchmark import Fresh, Resume, resume_hint
from ednet_gym.cli.common import AsJson, Jobs, Timeout
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.files import require_folder
from ednet_gym.core.suite import DEFAULT_TIMEOUT, SUITES
from ednet_gym.core.tables import number

if TYPE_CHECKING:
    from ednet_gym.agents.registry import Agent
    from ednet_gym.leaderboard.board import Board
    from ednet_gym.leaderboard.ranking import Place

LEADERBOARDS = Path("leaderboards")

Name = Annotated[
    str, typer.Option(help="The entry's name, in letters, digits, dots, hyphens and underscores.")
]
Author = Annotated[str, typer.Option(help="The person or team that the board credits.")]
Description = Annotated[
    str | None,
    typer.Option(help="What the method does. The default is the first line of its docstring."),
]
Link = Annotated[str | None, typer.Option(help="An http or https link to a paper or to code.")]
TuningBudget = Annotated[
    str | None,
    typer.Option(help="What you tried while tuning. The default is the file's TUNING_BUDGET."),
]
Into = Annotated[Path, typer.Option(help="The folder that holds the leaderboards.")]


def submit(
    agent: Annotated[
        str, typer.Argument(help="A file that defines train(data, seed), or a built-in agent.")
    ],
    name: Name,
    author: Author,
    suite: Annotated[
        str | None,
        typer.Option(help="The board to enter: review, course or paper. Without it you are asked."),
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="A keyword argument of train, which the entry stores."
        ),
    ] = None,
    description: Description = None,
    link: Link = None,
    tuning_budget: TuningBudget = None,
    reference: Annotated[
        bool,
        typer.Option(
            "--reference", help="Declare that the agent uses the true model. It then gets no rank."
        ),
    ] = False,
    into: Into = LEADERBOARDS,
    runs: Annotated[
        Path | None,
        typer.Option(help="A folder in which to store each finished run, so that you can resume."),
    ] = None,
    resume: Resume = False,
    fresh: Fresh = False,
    jobs: Jobs = 1,
    timeout: Timeout = DEFAULT_TIMEOUT,
    as_json: AsJson = False,
) -> None:
    """Train an agent on every task and seed of a suite, and write its leaderboard entry."""
    from ednet_gym.agents.registry import UNDECLARED, find_agent
    from ednet_gym.bench.runs import require_timeout
    from ednet_gym.core.registry import find_suite
    from ednet_gym.leaderboard.entries import Details, validated
    from ednet_gym.leaderboard.folders import board_in
    from ednet_gym.leaderboard.measures import Mean
    from ednet_gym.leaderboard.views import interval_cell

    require_timeout(timeout)
    require_folder(runs)
    if (resume or fresh) and runs is None:
        raise EdNetError("--resume and --fresh need --runs, the folder that holds the runs.")
    if suite is None:
        suite = _ask_for_suite()
    found = _with_params(find_agent(agent, find_suite(suite)), param or [])
    board = board_in(into, suite)
    details = validated(
        Details,
        name=name,
        author=author,
        description=found.description if description is None else description,
        link=link,
        tuning_budget=tuning_budget or found.tuning_budget,
    )
    with resume_hint(runs), common.progress_display() as progress:
        row, place = board.submit(
            found,
            details,
            reference=reference,
            timeout=timeout,
            jobs=jobs,
            folder=runs,
            resume=resume,
            fresh=fresh,
            progress=progress,
        )
    score, worst = interval_cell(Mean(**row["score"])), row["worst_task"]
    lines = [
        f"Wrote {board.entry_folder(name)}.",
        f"{name} scores {score}. Its worst task is {worst['task']}, at {number(worst['value'])}.",
        _placing(place) if place else "It is a reference, so it has no rank.",
    ]
    if row["tuning_budget"] == UNDECLARED:
        lines.append("You have not said how you tuned it. Please do, with --tuning-budget.")
    document = row | (asdict(place) if place else {}) | {"folder": str(board.entry_folder(name))}
    common.show(as_json, document, [common.lines(*lines), how_to_publish(name, board)])


def how_to_publish(name: str, board: "Board[Any]") -> str:
    written = shlex.quote(str(board.entry_folder(name).absolute()))
    return common.lines(
        "To publish it, in your fork of ednet-gym:",
        f"  git switch -c entry-{name}",
        f"  cp -r {written} {LEADERBOARDS}/{board.name}/entries/  # unless it is there",
        "  ednet-gym leaderboard update",
        f"  ednet-gym leaderboard verify --suite {board.name}",
        f"  git add leaderboards README.md && git commit -m 'Add the entry {name}'",
        f"  git push -u origin entry-{name}",
        "Then open a pull request from that branch.",
    )


def _ask_for_suite() -> str:
    """There is no default, since a submission to the wrong board can waste hours of training."""
    choices = ", ".join(SUITES)
    if not (sys.stdin and sys.stdin.isatty()):
        raise EdNetError(f"Say which board to enter with --suite. Choose from: {choices}.")
    return typer.prompt(f"Which suite's board do you want to enter ({choices})?", err=True)


def _placing(place: "Place") -> str:
    text = f"Among all entries, that score would rank {place.rank} of {place.of}."
    if place.not_separated:
        text += f" Its interval overlaps with: {', '.join(place.not_separated)}."
    return f"{text} It gets a rank on the board once a maintainer has retrained it."


def _with_params(agent: "Agent", given: list[str]) -> "Agent":
    from ednet_gym.cli.grid_options import parse_params

    params = dict(agent.params)
    for key, values in parse_params(given, [agent]).get(agent.name, {}).items():
        if len(values) != 1:
            raise EdNetError(f"An entry has one value of {key}. Compare several with bench.")
        params[key] = values[0]
    return replace(agent, params=params)
