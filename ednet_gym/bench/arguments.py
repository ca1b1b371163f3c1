"""The arguments of `benchmark`, checked and put in one form before anything is trained."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import numpy as np

from ednet_gym.agents.registry import Agent, find_agent, function_agent
from ednet_gym.bench.runs import Setting
from ednet_gym.core.errors import EdNetError, option, require_whole
from ednet_gym.core.registry import find_suite, own_tasks, task_or_file
from ednet_gym.core.suite import SUITES, Suite, Task, require_episodes
from ednet_gym.core.types import StrPath
from ednet_gym.datasets.collecting import dataset_task
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.datasets.files import read_dataset

MAX_SEEDS = 100
MAX_SIZES = 100
MAX_SETTINGS = 1000  # for one agent
MAX_RUNS = 100_000

AgentLike: TypeAlias = StrPath | Callable[..., Any]
Agents: TypeAlias = AgentLike | Iterable[AgentLike] | Mapping[str, AgentLike]
Tasks: TypeAlias = StrPath | Dataset | Iterable[StrPath | Dataset] | Mapping[str, StrPath | Dataset]
BySuite: TypeAlias = Mapping[str, Agent]  # a built-in agent has its own setting on each suite


def choose_tasks(given: Tasks | None, suite: str, model: StrPath | None) -> list[Task]:
    """Return the tasks that were given. If none were, return the model's, or else the suite's."""
    default = find_suite(suite)
    if given is None:
        every = default.tasks if model is None else own_tasks(model).values()
        return _in_order(task for task in every if task.logger.has_data(task))
    if isinstance(given, Mapping):
        tasks = [_task(one, model, str(name)) for name, one in given.items()]
    else:
        several: Any = given if _is_several(given) else [given]
        tasks = _in_order(dict.fromkeys(_task(one, model) for one in several))
    if not tasks:
        raise EdNetError("tasks is empty. Leave it out to run the whole suite.")
    if len({task.name for task in tasks}) < len(tasks):
        remedy = option('Name them: tasks={"a": one, "b": two}', "Rename one of the files")
        raise EdNetError(f"Two datasets have the same name. {remedy}.")
    return tasks


def choose_agents(given: Agents, tasks: Iterable[Task]) -> dict[str, BySuite]:
    named = given if isinstance(given, Mapping) else _named(given)
    if not named:
        raise EdNetError("Give at least one agent: a function, a file or a built-in name.")
    suites = list(dict.fromkeys(task.suite for task in tasks))
    return {name: _by_suite(name, agent, suites) for name, agent in named.items()}


def choose_settings(
    agents: Mapping[str, BySuite], grids: Mapping[str, Mapping[str, Any]]
) -> dict[str, list[Setting]]:
    """Return every combination of each agent's values. A lone value counts as a list of one."""
    if not isinstance(grids, Mapping) or any(name not in agents for name in grids):
        raise EdNetError(
            "The keys of params must be the agents' names, as in "
            f'{{"{next(iter(agents))}": {{"alpha": [0.1, 1]}}}}. '
            f"The agents are: {', '.join(agents)}."
        )
    return {name: _settings(by_suite, grids.get(name, {})) for name, by_suite in agents.items()}


def choose_seeds(given: int | Iterable[int]) -> tuple[int, ...]:
    """A number n means the seeds from 0 to n − 1."""
    if not isinstance(given, Iterable):
        require_whole("seeds", given, 1)
        given = range(given)
    return _whole_numbers("seeds", given, 0, MAX_SEEDS)


def choose_sizes(given: int | Iterable[int] | None) -> tuple[int | None, ...]:
    """A size of None stands for each task's own number of episodes."""
    if given is None:
        return (None,)
    sizes = _whole_numbers("episodes", given if _is_several(given) else [given], 1, MAX_SIZES)
    require_episodes(sizes[-1])
    return sizes


def require_feasible(
    settings: Mapping[str, list[Setting]],
    tasks: Sequence[Task],
    seeds: Sequence[int],
    sizes: Sequence[int | None],
) -> None:
    """Refuse too many runs, and real students' logs that are missing or too small."""
    runs = sum(map(len, settings.values())) * len(tasks) * len(seeds) * len(sizes)
    if runs > MAX_RUNS:
        raise EdNetError(f"That makes {runs:,} runs, and the limit is {MAX_RUNS:,}.")
    for task in tasks:
        if task.logger.episodes is None:
            task.dataset(seeds[0], sizes[-1])


def task_for_details(tasks: Sequence[Task]) -> Task:
    """Prefer uniformly random logs, since they show off-policy estimators every action."""
    return next((task for task in tasks if task.logger.kind == "random"), tasks[0])


def _is_several(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)


def _task(given: object, model: StrPath | None, name: str | None = None) -> Task:
    if isinstance(given, Dataset):
        return dataset_task(given, name)
    if not isinstance(given, str | os.PathLike):
        raise EdNetError(
            'A task is an id such as "course-tutors-v0", a dataset, or the .npz file of a '
            f"dataset. {type(given).__name__} is not a dataset."
        )
    found = task_or_file(given, model)
    if isinstance(found, Path):
        return dataset_task(read_dataset(found), name or found.stem)
    return replace(found, name=name) if name else found


def _in_order(tasks: Iterable[Task]) -> list[Task]:
    """Bundled tasks come first, in their suites' order, however they were given."""
    bundled = [name for suite in SUITES.values() for name in suite.task_names]
    position = {name: number for number, name in enumerate(bundled)}
    return sorted(tasks, key=lambda task: position.get(task.name, len(position)))


def _named(agents: Any) -> dict[str, AgentLike]:
    listed = list(agents) if _is_several(agents) else [agents]
    names = [_short_name(agent) for agent in listed]
    named: dict[str, AgentLike] = {}
    for name, agent in zip(names, listed, strict=True):
        if names.count(name) > 1 and not callable(agent):
            name = str(agent)  # files that have the same name are shown by their paths
        if named.setdefault(name, agent) != agent:
            raise EdNetError(f'Two agents are called {name!r}. Name them: {{"a": f, "b": g}}.')
    return named


def _short_name(agent: object) -> str:
    if callable(agent):
        function = getattr(agent, "func", agent)
        return str(getattr(function, "__name__", type(function).__name__))
    return PurePath(_id_or_file(agent)).stem


def _id_or_file(agent: object) -> StrPath:
    if not isinstance(agent, str | os.PathLike):
        raise EdNetError(
            "An agent is a function train(data, seed), a file with one, or a built-in name. "
            f"{type(agent).__name__} is none of these. To score a trained policy, call score."
        )
    return agent


def _by_suite(name: object, given: object, suites: list[Suite]) -> BySuite:
    if not isinstance(name, str) or not name:
        raise EdNetError(f"An agent's name must be text, not {name!r}.")
    if callable(given):
        return dict.fromkeys((suite.name for suite in suites), function_agent(name, given))
    return {s.name: replace(find_agent(_id_or_file(given), s), name=name) for s in suites}


def _settings(by_suite: BySuite, grid: Mapping[str, Any]) -> list[Setting]:
    first = next(iter(by_suite.values()))
    if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
        raise EdNetError(
            "params must give each agent a dictionary of its parameters, as in "
            f'{{"{first.name}": {{"alpha": [0.1, 1]}}}}.'
        )
    for agent, name in product(by_suite.values(), grid):
        if not agent.takes(name):
            takes = ", ".join(agent.keywords or ["none"])
            raise EdNetError(f"{agent.name} has no parameter {name!r}. It takes: {takes}.")
    axes = [_values(name, given, first.defaults.get(name)) for name, given in grid.items()]
    if math.prod(map(len, axes)) > MAX_SETTINGS:
        raise EdNetError(
            f"{first.name} has more than {MAX_SETTINGS:,} settings, which is the limit."
        )
    return [dict(zip(grid, values, strict=True)) for values in product(*axes)]


def _values(name: str, given: Any, default: object) -> list[Any]:
    listed = islice(given, MAX_SETTINGS + 1) if _is_several(given) else [given]
    values = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in listed]
    if not values:
        raise EdNetError(f"The parameter {name} has no values to try.")
    try:
        json.dumps(values, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise EdNetError(
            f"The parameter {name} must be finite numbers, text, True, False or None, or tuples "
            f"of them, so that the results can record it: {error}."
        ) from error
    if _is_several(default) and any(isinstance(value, int | float) for value in values):
        example = option(f"[{default}]", f"'{name}={default}'")
        raise EdNetError(f"Each value of {name} is itself a sequence. Give them as in {example}.")
    if isinstance(default, int | float) and any(map(_is_several, values)):
        example = option("[1, 2]", f"{name}=1,2")
        raise EdNetError(
            f"Each value of {name} is one number. List them without nesting: {example}."
        )
    if len(set(map(str, values))) < len(values):
        raise EdNetError(f"The parameter {name} has the same value twice.")
    return values


def _whole_numbers(name: str, given: Any, minimum: int, most: int) -> tuple[int, ...]:
    values = list(islice(given, most + 1))
    if not 0 < len(values) <= most:
        raise EdNetError(
            f"{option(name)} needs at least one value, and the limit is {most} values."
        )
    for value in values:
        require_whole(name, value, minimum)
    if len(set(values)) < len(values):
        raise EdNetError(f"{option(name)} has the same value twice.")
    return tuple(sorted(map(int, values)))
