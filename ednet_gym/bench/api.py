"""`benchmark`, which trains and scores each agent on each task and seed.

It checks its arguments with `arguments.py`, and lists the runs. `runs.py` trains each one in a
process from `processes.py`, and scores it. `summary.py` and `aggregate.py` sum the scores up.
"""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from typing import Any

from ednet_gym.agents.registry import Agent
from ednet_gym.bench import arguments
from ednet_gym.bench.arguments import Agents, Tasks
from ednet_gym.bench.results import FILES, Results, write_results
from ednet_gym.bench.runs import Run, RunResult, Setting, require_timeout, run_all
from ednet_gym.bench.selection import select_offline
from ednet_gym.bench.standings import Place, published_place
from ednet_gym.bench.storage import require_resumable
from ednet_gym.bench.summary import AgentResult, TaskResult, aggregate_runs, grids, variant_name
from ednet_gym.core.errors import as_path
from ednet_gym.core.files import require_ours
from ednet_gym.core.suite import DEFAULT_TIMEOUT, LOGGED, Task
from ednet_gym.core.types import Progress, StrPath, no_progress
from ednet_gym.scoring.scores import Score, line_to_beat, logger_score, scored_model
from ednet_gym.suites import DEFAULT_SUITE


class BenchmarkWarning(UserWarning):
    """Some runs failed."""


def benchmark(
    agents: Agents,
    *,
    suite: str = DEFAULT_SUITE,
    tasks: Tasks | None = None,
    seeds: int | Iterable[int] = range(5),
    params: Mapping[str, Mapping[str, Any]] | None = None,
    episodes: int | Iterable[int] | None = None,
    jobs: int = 1,
    out: StrPath | None = None,
    resume: bool = False,
    fresh: bool = False,
    model: StrPath | None = None,
    picks: bool = True,
    details: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    dask: str | None = None,
    progress: Progress = no_progress,
) -> Results:
    """Train agents on offline datasets, and score the policies that they learn.

    Each run trains in a child process. A run that fails does not stop the others. It raises a
    warning, and its agent gets no score.

    Args:
        agents: An agent is a function `train(data, seed, **params)`, a file that defines one, or
            the name of a built-in agent. Give one agent, a list, or a dictionary whose keys are
            the names to show. `train` returns a policy, or yields `(step, policy)` as it learns.
        suite: The suite whose tasks are run, unless `tasks` or `model` is given. It is "paper",
            "course" or "review".
        tasks: The tasks to run. Each is the id of a task in any suite, a dataset of your own, or
            its .npz file. Give a dictionary to name your datasets.
        seeds: The seeds of the datasets to train on. A number n means the seeds 0 to n − 1. The
            leaderboards score seeds 0 to 4, so tune on seeds from 100.
        params: The hyperparameters to try for each agent, as in `{"cql": {"alpha": [0.1, 1]}}`.
            Every combination of the values is run.
        episodes: The number of episodes in each dataset, or a list of numbers to compare. By
            default each task has its own number.
        jobs: The number of runs to train at the same time.
        out: A folder in which to write the results, and to store each run as it finishes. If it
            already holds runs, you must also give `resume` or `fresh`.
        resume: Reuse the runs in `out` that have the same agent, parameters and dataset. A change
            in what an agent imports or reads is not noticed.
        fresh: Delete these agents' runs in `out`, and train them again.
        model: A folder that `build` wrote. Its tasks are run in place of a suite's.
        picks: If an agent has several settings, ask each off-policy estimator to choose one from
            the data alone. Turn this off to save time.
        details: Also value each policy by Monte Carlo and by off-policy estimators, on the first
            seed of one task. That is a task with a uniformly random logger, if there is one.
        timeout: The seconds that an agent may take in one run, both to train and to act.
        dask: The address of a Dask scheduler. If it is given, the runs train on that cluster.
        progress: A function to call with a label, the number of finished runs and the total.

    Returns:
        The `Results`, which print as tables. They also give data frames, LaTeX and figures.

    Raises:
        EdNetError: An argument is not valid, or `out` holds earlier runs or someone else's files.
            Nothing has been trained then.

    Example:
        >>> import ednet_gym
        >>> def train(data, seed, action=0):
        ...     return [action] * data.n_states
        >>> results = ednet_gym.benchmark(
        ...     {"mine": train}, tasks="base-random-v0", seeds=[0], episodes=5,
        ...     params={"mine": {"action": [3, 4]}},
        ... )
        >>> [agent.name for agent in results.agents]
        ['mine (action=3)', 'mine (action=4)']
    """
    chosen_tasks = arguments.choose_tasks(tasks, suite, model)
    chosen_agents = arguments.choose_agents(agents, chosen_tasks)
    settings = arguments.choose_settings(chosen_agents, params or {})
    chosen_seeds, sizes = arguments.choose_seeds(seeds), arguments.choose_sizes(episodes)
    arguments.require_feasible(settings, chosen_tasks, chosen_seeds, sizes)
    require_timeout(timeout)
    folder = None if out is None else as_path("out", out).absolute()
    runs_folder = folder / "runs" if folder else None
    require_resumable(runs_folder, resume, fresh)
    if folder:
        require_ours(folder, FILES)
    detailed = (arguments.task_for_details(chosen_tasks), chosen_seeds[0]) if details else None

    # This order lets a worker finish one agent before it loads the next. It also keeps the runs on
    # one dataset together.
    runs = [
        Run(
            agent=by_suite[task.suite.name],
            task=task,
            seed=seed,
            episodes=size,
            params=setting,
            timeout=timeout,
            with_details=(task, seed) == detailed,
            with_estimates=picks and len(settings[name]) > 1,
        )
        for name, by_suite in chosen_agents.items()
        for size in sizes
        for seed in chosen_seeds
        for task in chosen_tasks
        for setting in settings[name]
    ]

    # Train and score them all. They may finish in any order.
    finished: dict[tuple[str, str, int | None, str, int], RunResult] = {}
    comparisons = _Comparisons()
    sweep = run_all(
        runs,
        jobs=jobs,
        dask=dask,
        folder=runs_folder,
        resume=resume,
        fresh=fresh,
        progress=progress,
    )
    with closing(sweep):
        for run, result, _ in sweep:
            comparisons.measure(run.task, run.seed)  # now, while this seed's model is in memory
            if not run.with_estimates:  # a resumed run may have them from an earlier sweep
                result = replace(result, estimates=None)
            finished[result.agent, repr(run.params), run.episodes, result.task, run.seed] = result

    # Sum the runs up, in one row for each agent, setting and size of dataset.
    task_results = tuple(
        comparisons.task_result(task, chosen_seeds, sizes, finished.values())
        for task in chosen_tasks
    )
    rows = []
    for name, by_suite in chosen_agents.items():
        agent = by_suite[chosen_tasks[0].suite.name]
        for setting, size in product(settings[name], sizes):
            own_runs = tuple(
                finished[name, repr(setting), size, task.name, seed]
                for task, seed in product(chosen_tasks, chosen_seeds)
            )
            row = _agent_result(agent, setting, size, sizes, task_results, own_runs)
            rows.append(replace(row, place=_place(row, agent, chosen_tasks, chosen_seeds)))

    selections = tuple(
        selection
        for (name, size), grid in grids(rows).items()
        for selection in select_offline(name, size, grid)
    )
    results = Results(task_results, chosen_seeds, sizes, tuple(rows), selections)
    if folder:
        write_results(results, folder)
    _warn_of_failures(results.runs)
    return results


class _Comparisons:
    """The scores that agents are compared with: each task's logger, and the line to beat."""

    def __init__(self) -> None:
        self._loggers: dict[tuple[str, int], float | None] = {}
        self._lines: dict[tuple[str, int], dict[str, Score]] = {}
        self._lines_by_model: dict[tuple[str, int], dict[str, Score]] = {}

    def measure(self, task: Task, seed: int) -> None:
        if (task.name, seed) in self._loggers:
            return
        model = scored_model(task, seed).fingerprint, seed
        if model not in self._lines_by_model:  # tasks on one model have the same line to beat
            self._lines_by_model[model] = line_to_beat(task, seed)
        self._lines[task.name, seed] = self._lines_by_model[model]
        self._loggers[task.name, seed] = logger_score(task, seed)

    def task_result(
        self,
        task: Task,
        seeds: Sequence[int],
        sizes: tuple[int | None, ...],
        runs: Iterable[RunResult],
    ) -> TaskResult:
        return TaskResult(
            name=task.name,
            identity=task.identity,
            suite=task.suite.name,
            students=task.students,
            episodes=tuple(sorted({run.episodes for run in runs if run.task == task.name})),
            loggers=tuple(self._loggers[task.name, seed] for seed in seeds),
            lines=tuple(self._lines[task.name, seed] for seed in seeds),
            same_data_every_seed=task.logger.episodes is None and sizes == (None,),
            scored_on_its_own_fit=task.logger.kind == LOGGED,
        )


def _agent_result(
    agent: Agent,
    setting: Setting,
    size: int | None,
    sizes: Sequence[int | None],
    tasks: Sequence[TaskResult],
    runs: tuple[RunResult, ...],
) -> AgentResult:
    varied = {**setting, "episodes": size} if len(sizes) > 1 else setting
    return AgentResult(
        name=variant_name(agent.name, varied),
        agent=agent.name,
        params=setting,
        episodes=size,
        reference=agent.knows_model,
        tuning_budget=agent.tuning_budget,
        runs=runs,
        aggregate=aggregate_runs(tasks, runs),
    )


def _place(
    row: AgentResult, agent: Agent, tasks: Sequence[Task], seeds: tuple[int, ...]
) -> Place | None:
    """Return the row's place on the leaderboard, if it used that board's tasks, seeds and sizes."""
    suite = tasks[0].suite
    is_whole_suite = tuple(tasks) == suite.tasks and seeds == suite.seeds
    is_usual_size = all(row.episodes in (None, task.logger.episodes) for task in tasks)
    is_accepted = not row.reference and (suite.entry_limits.takes_traces or not row.estimated)
    if row.aggregate and is_whole_suite and is_usual_size and is_accepted:
        return published_place(suite.name, agent, row.params, row.aggregate.score)
    return None


def _warn_of_failures(runs: Sequence[RunResult]) -> None:
    if failed := [run for run in runs if run.error is not None]:
        first = failed[0]
        warnings.warn(
            f"{len(failed)} of {len(runs)} runs failed. The first was {first.agent} on "
            f"{first.task}, seed {first.seed}: {first.error}",
            BenchmarkWarning,
            stacklevel=3,
        )
