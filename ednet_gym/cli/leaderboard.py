"""The `leaderboard` commands. Each covers every board in the folder, unless --suite names one."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ednet_gym.cli import common
from ednet_gym.cli.common import AsJson, Jobs, Timeout
from ednet_gym.cli.submit import LEADERBOARDS
from ednet_gym.core.errors import EdNetError, require_choice, require_whole
from ednet_gym.core.suite import DEFAULT_TIMEOUT
from ednet_gym.core.tables import Table

app = typer.Typer(no_args_is_help=True, help="Check entries, update standings and write pages.")

Folder = Annotated[Path, typer.Argument(help="The folder that holds the leaderboards.")]
OneBoard = Annotated[
    str | None, typer.Option(help="Use only this board, such as review or estimators.")
]
TrustCode = Annotated[
    bool,
    typer.Option("--trust-code", help="Run the entry's code even if there is no sandbox for it."),
]


@app.command()
def verify(
    folder: Folder = LEADERBOARDS,
    suite: OneBoard = None,
    retrain: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Check only this entry, train it again in a sandbox on fresh datasets, and record "
            "its division.",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Repeat the retraining whose record has this seed.")
    ] = None,
    trust_code: TrustCode = False,
    estimators: Annotated[
        bool,
        typer.Option("--estimators", help="Also run the built-in estimators again on a sample."),
    ] = False,
    jobs: Jobs = 1,
    timeout: Timeout = DEFAULT_TIMEOUT,
    as_json: AsJson = False,
) -> None:
    """Recompute every score from what the entries store, and check the standings."""
    from ednet_gym.bench.runs import require_timeout
    from ednet_gym.leaderboard.estimators import EstimatorBoard
    from ednet_gym.leaderboard.folders import find_boards

    require_timeout(timeout)
    require_whole("jobs", jobs, 1)
    require_whole("seed", seed or 0, 0)
    boards = find_boards(folder, suite)
    if retrain is not None:
        _retrain(boards, retrain, trust_code, as_json, timeout=timeout, jobs=jobs, seed=seed)
        return
    if estimators:
        others = (each for each in find_boards(boards[0].root) if each not in boards)
        boards += [each for each in others if isinstance(each, EstimatorBoard)]
    lines = []
    with common.progress_display() as progress:
        for board in boards:
            board.verify(progress)
            lines.append(f"Verified {len(board.names())} entries in {board.folder}.")
            if estimators and isinstance(board, EstimatorBoard):
                count = len(board.sample_built_in(progress))
                lines.append(f"{count} built-in estimators reproduced a sample of their estimates.")
    document = {board.name: {"verified": board.names()} for board in boards}
    common.show(as_json, document, [common.lines(*lines)])


@app.command()
def update(folder: Folder = LEADERBOARDS, suite: OneBoard = None, as_json: AsJson = False) -> None:
    """Write the standings and pages again, from the scores that the entries state."""
    from ednet_gym.leaderboard.folders import find_boards, move_older_layout

    for note in move_older_layout(folder):
        typer.echo(common.lines(note), err=True)
    documents, blocks = {}, list[Table | str]()
    for board in find_boards(folder, suite):
        generated = board.update()
        documents[board.name] = generated.standings
        blocks += [common.lines(f"Updated {board.folder}."), *generated.view.summaries()]
    common.show(as_json, documents, blocks)


@app.command()
def site(
    out: Annotated[Path, typer.Option(help="The folder in which to write the pages.")],
    folder: Folder = LEADERBOARDS,
    manual: Annotated[
        str | None, typer.Option(help="The manual's web address, or its path from --out.")
    ] = None,
    repository: Annotated[
        str | None,
        typer.Option(
            envvar="EDNET_GYM_REPOSITORY",
            help="The repository's web address. Without --manual, the pages link to the docs "
            "folder there.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the boards as web pages, which also open from disk."""
    from ednet_gym.leaderboard.folders import find_boards
    from ednet_gym.leaderboard.site import write_site

    write_site(find_boards(folder), out, manual, repository)
    index = out / "index.html"
    common.show(as_json, {"index": str(index)}, [common.lines(f"Wrote {index}")])


@app.command()
def schema(as_json: AsJson = False) -> None:
    """Print the JSON Schema of an agent's entry.json."""
    from ednet_gym.leaderboard.entries import entry_schema

    common.show(True, entry_schema(), [])


def _retrain(boards: list[Any], name: str, trusted: bool, as_json: bool, **options: Any) -> None:
    from ednet_gym.leaderboard.agent_views import GROUPS, retraining_facts
    from ednet_gym.leaderboard.agents import AgentBoard
    from ednet_gym.leaderboard.retraining import sandbox_for

    boards = [board for board in boards if isinstance(board, AgentBoard)]
    require_choice("entry", name, sorted({each for board in boards for each in board.names()}))
    board, *others = (board for board in boards if name in board.names())
    if others:
        suites = ", ".join(each.name for each in (board, *others))
        raise EdNetError(f"{name} is on several boards: {suites}. Say which with --suite.")
    sandbox = sandbox_for(board.root, trusted)
    with common.progress_display() as progress:
        board.verify(progress, only=name)
        row, labelled, blind = board.retrain(name, sandbox, progress=progress, **options)

    lines = [f"{title}: {fact}" for title, fact in retraining_facts(row).items()]
    for title, record in (("The blind run", blind), ("The run with labels", labelled)):
        if record and record.error:
            lines.append(f"{title} failed {record.error}")
    lines.append(f"In {board.folder}, {name} is now listed under: {GROUPS[row.group].title}.")
    document = {"name": name, "suite": board.name, "division": row.division}
    document |= asdict(row.retrain) | {"scores": (labelled or blind).scores}
    document["blind"] = asdict(row.blind) | {"scores": blind.scores}
    common.show(as_json, document, [common.lines(*lines)])
    if row.retrain.status != "passed":
        raise typer.Exit(1)
