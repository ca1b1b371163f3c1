"""A leaderboard's entries as `Results`, to put beside one's own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ednet_gym.bench.results import Results
from ednet_gym.bench.runs import RunResult
from ednet_gym.bench.standings import published_standings
from ednet_gym.bench.summary import AgentResult, TaskResult, aggregate_runs
from ednet_gym.core.errors import EdNetError, require_choice
from ednet_gym.core.registry import find_suite, find_task
from ednet_gym.core.suite import GROUPS
from ednet_gym.scoring.scores import Score


def published(suite: str, entries: str | Iterable[str] | None = None) -> Results:
    """Load the results on a suite's leaderboard, as of this release, without training anything.

    Add them to your own, as in `mine + published("review")`, to have both in one table or figure.
    Your results must be of the whole suite, with its default seeds and sizes of dataset.

    Args:
        suite: The name of the suite, which is "paper", "course" or "review".
        entries: The names of the entries to load. By default all are loaded, except those that
            lack a task and those whose score could not be reproduced.

    Returns:
        The entries' `Results`, with every run's scores and learning curve.

    Raises:
        EdNetError: There is no such suite or entry, or a named entry lacks a task.

    Example:
        >>> import ednet_gym
        >>> results = ednet_gym.published("course", ["pessimistic", "cql"])
        >>> [agent.name for agent in results.agents], len(results.to_pandas())
        (['pessimistic', 'cql'], 70)
    """
    title = find_suite(suite).title
    standings = published_standings(suite)
    rows = _chosen_rows({row["name"]: row for row in standings["entries"]}, entries)
    if not rows:
        raise EdNetError(f"There are no published entries of {title} to load.")
    tasks = tuple(_task(name, standings) for name in standings["tasks"])
    agents = tuple(_agent(row, tasks) for row in rows)
    return Results(tasks, tuple(standings["seeds"]), (None,), agents)


def _chosen_rows(rows: Mapping[str, Any], entries: Any) -> list[Any]:
    if entries is None:
        complete = [row for row in rows.values() if not row["missing_tasks"]]
        return [row for row in complete if row["division"] != "rejected"]
    is_several = isinstance(entries, Iterable) and not isinstance(entries, str)
    names = list(entries) if is_several else [entries]
    for name in names:
        require_choice("entry", name, rows)
        if missing := rows[name]["missing_tasks"]:
            raise EdNetError(
                f"The entry {name} has no runs on {', '.join(missing)}, so it cannot be compared "
                "with results on the whole suite."
            )
    return [rows[name] for name in dict.fromkeys(names)]


def _task(name: str, standings: Mapping[str, Any]) -> TaskResult:
    task = find_task(name)
    return TaskResult(
        name=name,
        identity=task.identity,
        suite=task.suite.name,
        students=task.students,
        episodes=(standings["episodes"][name],),
        loggers=tuple(standings["loggers_by_seed"][name]),
        lines=tuple(_scores(run) for run in _runs_on(name, standings["line_runs"])),
    )


def _agent(row: Mapping[str, Any], tasks: Sequence[TaskResult]) -> AgentResult:
    runs = tuple(
        RunResult(
            agent=row["name"],
            task=task.name,
            seed=run["seed"],
            episodes=task.episodes[0],
            params={},
            students=task.students,
            scores=_scores(run),
            curve=tuple((step, score) for step, score in run.get("curve") or ()),
        )
        for task in tasks
        for run in _runs_on(task.name, row["runs"])
    )
    return AgentResult(
        name=row["name"],
        agent=row["name"],
        params={},
        episodes=None,
        reference=row["reference"],
        tuning_budget=row["tuning_budget"],
        runs=runs,
        aggregate=aggregate_runs(tasks, runs),
        division=row["division"],
    )


def _runs_on(task: str, runs: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return sorted((run for run in runs if run["task"] == task), key=lambda run: run["seed"])


def _scores(run: Mapping[str, Any]) -> dict[str, Score]:
    return {group: _score(run[group]) for group in GROUPS if run.get(group)}


def _score(stated: Mapping[str, Any]) -> Score:
    if stated.get("exact") is not None:
        return Score(stated["exact"], stated["normalized"])
    return Score(stated["value"], stated["normalized"], stated["low"], stated["high"])
