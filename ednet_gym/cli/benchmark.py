"""The commands `bench` and `score`."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ednet_gym.cli import common
from ednet_gym.cli.common import AsJson, Jobs, Model, Timeout
from ednet_gym.core.errors import require_whole
from ednet_gym.core.suite import DEFAULT_TIMEOUT, Task
from ednet_gym.suites import DEFAULT_SUITE

Seeds = Annotated[int, typer.Option(help="The number of datasets to train on for each task.")]
Resume = Annotated[
    bool,
    typer.Option("--resume", help="Reuse stored runs that have the same agent, setting and data."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Delete the stored runs, and train again.")]


def bench(
    agents: Annotated[
        list[str] | None,
        typer.Argument(help="Names of built-in agents, or files that define train(data, seed)."),
    ] = None,
    suite: Annotated[
        str, typer.Option(help="The suite to run: paper, course or review.")
    ] = DEFAULT_SUITE,
    task: Annotated[
        list[str] | None,
        typer.Option(
            help="A task's id, or a saved dataset's .npz file. Repeat it for several. By default "
            "all of the suite's tasks are run."
        ),
    ] = None,
    seeds: Seeds = 5,
    first_seed: Annotated[
        int, typer.Option(help="The first dataset's seed. Use 100 or more for tuning.")
    ] = 0,
    episodes: Annotated[
        str | None,
        typer.Option(
            metavar="N,N",
            help="The number of episodes in each dataset, or several numbers to compare, as in "
            "100,1000. By default each task has its own number.",
        ),
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[AGENT:]NAME=V,V",
            help="Values to try for an argument of train, as in alpha=0.1,1. Repeat it for more.",
        ),
    ] = None,
    picks: Annotated[
        bool,
        typer.Option(
            help="With several settings, show which one each off-policy estimator would pick."
        ),
    ] = True,
    model: Model = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the results, and for each run as it finishes.")
    ] = None,
    resume: Resume = False,
    fresh: Fresh = False,
    jobs: Jobs = 1,
    dask: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler to train on.")
    ] = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    details: Annotated[
        bool, typer.Option("--details", help="Also print off-policy estimates and further figures.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train agents on the offline tasks and compare them. Name no agent for a quick tour."""
    from ednet_gym.bench import tables
    from ednet_gym.bench.api import BenchmarkWarning, benchmark
    from ednet_gym.bench.arguments import choose_agents, choose_tasks
    from ednet_gym.cli.grid_options import parse_episodes, parse_params

    require_whole("seeds", seeds, 1)
    require_whole("first_seed", first_seed, 0)
    tasks = choose_tasks(task or None, suite, model)
    is_tour = not agents
    if is_tour and not task:
        tasks = [one for one in tasks if one.logger.kind in one.suite.tour.task_kinds] or tasks
    names = agents or _tour_agents(tasks)
    found = [by_suite[tasks[0].suite.name] for by_suite in choose_agents(names, tasks).values()]
    with resume_hint(out), common.progress_display() as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", BenchmarkWarning)  # the output lists the failures
        results = benchmark(
            names,
            tasks=task or [one.name for one in tasks],
            seeds=range(first_seed, first_seed + seeds),
            params=parse_params(param or [], found),
            episodes=parse_episodes(episodes),
            jobs=jobs,
            out=out,
            resume=resume,
            fresh=fresh,
            model=model,
            picks=picks,
            details=details or is_tour,
            timeout=timeout,
            dask=dask,
            progress=progress,
        )
    shown = tables.tour_tables(results) if is_tour else tables.brief_tables(results)
    if details:
        shown = [*tables.detailed_tables(results), *tables.brief_tables(results)]
    common.show(as_json, results.to_dict(), [_first_line(tasks, not task and not model), *shown])
    if any(run.error is not None for run in results.runs):
        raise typer.Exit(1)


def _tour_agents(tasks: list[Task]) -> list[str]:
    """Return those of the first suite's tour agents that can run on every one of these tasks."""
    return [
        name
        for name in tasks[0].suite.tour.agents
        if all(name in task.suite.agents for task in tasks)
    ]


def _first_line(tasks: list[Task], is_from_option: bool) -> str:
    titles = " and ".join(dict.fromkeys(task.suite.title for task in tasks))
    hint = " Choose another suite with --suite." if is_from_option else ""
    return f"These results are on {titles}.{hint}"


@contextmanager
def resume_hint(folder: Path | None) -> Iterator[None]:
    """If the command is interrupted, say how to resume from the runs stored in this folder."""
    try:
        yield
    except KeyboardInterrupt:
        if folder:
            hint = f"Interrupted. The finished runs are in {folder}. To go on, repeat the command"
            print(common.lines(f"{hint} with --resume (and without --fresh)."), file=sys.stderr)
        raise


def score(
    policy: Annotated[Path, typer.Argument(help="An .npy file of actions or of probabilities.")],
    task: Annotated[str, typer.Option(help="A task's id, such as base-behavior-v0.")],
    seed: Annotated[
        int, typer.Option(help="The seed of the dataset that the policy was trained on.")
    ] = 0,
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Print one policy's scorecard."""
    from ednet_gym.scoring import scorecard

    card = scorecard.score(policy, task, seed, model=model)
    common.show(as_json, card.to_dict(), [str(card)])
