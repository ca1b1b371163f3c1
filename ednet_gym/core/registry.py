"""Registers the suites, and finds a suite or a task by its name."""

from pathlib import Path

import gymnasium

from ednet_gym.core.actions import EPISODE_STEPS
from ednet_gym.core.errors import EdNetError, id_or_path, require_choice
from ednet_gym.core.suite import GROUPS, LOGGED, SUITES, Suite, Task, find_source
from ednet_gym.core.types import StrPath

CUSTOM_ID = "EdNet/Custom-v0"


def register_suite(suite: Suite) -> None:
    SUITES[suite.name] = suite
    for env_id in (*suite.environments, CUSTOM_ID):
        if env_id not in gymnasium.registry:
            gymnasium.register(
                env_id,
                entry_point="ednet_gym.envs.single:EdNetEnv",  # Minari datasets store this name
                vector_entry_point="ednet_gym.envs.vector:EdNetVectorEnv",
                max_episode_steps=EPISODE_STEPS,
                # The environment checks its own inputs, which is faster than these two wrappers.
                order_enforce=False,
                disable_env_checker=True,
                kwargs={} if env_id == CUSTOM_ID else {"bundled": env_id},
            )


def find_suite(name: str) -> Suite:
    require_choice("suite", name, SUITES)
    return SUITES[name]


def bundled_tasks() -> dict[str, Task]:
    return {task.name: task for suite in SUITES.values() for task in suite.tasks}


def find_task(name: str, model: StrPath | None = None) -> Task:
    """Find a bundled task by its id. With `model`, find that folder's task of the named kind."""
    if not isinstance(name, str):
        raise EdNetError(
            f'task must be an id such as "course-tutors-v0", not a {type(name).__name__}. If '
            "you also give a policy, it comes first."
        )
    bundled = bundled_tasks()
    if model is None:
        if name == LOGGED:
            raise EdNetError(
                "The logged task needs a model that you built. The bundled models do not hold any "
                "real student's steps."
            )
        require_choice("task", name, bundled)
        return bundled[name]
    tasks = own_tasks(model)
    kind = bundled[name].logger.kind if name in bundled else name.removeprefix("custom-")
    require_choice("task", kind, tasks)
    return tasks[kind]


def task_or_file(given: object, model: StrPath | None = None) -> Task | Path:
    """Find a task as `find_task` does. Any other name is the path of a saved dataset."""
    own = {} if model is None else own_tasks(model)
    ids = dict.fromkeys([*own, *(task.name for task in own.values()), *bundled_tasks()])
    is_logged = isinstance(given, str) and given == LOGGED
    found = LOGGED if is_logged else id_or_path("task", given, ids)
    return found if isinstance(found, Path) else find_task(found, model)


def own_tasks(model: StrPath) -> dict[str, Task]:
    """Return the tasks of a folder written by `build`, by kind."""
    source = find_source(model)
    if source.students != GROUPS[0]:
        raise EdNetError(
            f"A task's datasets always come from the original students, and {model} has "
            f"{source.students} ones. For a dataset of those students, call collect. For a "
            "policy's value on them, call monte_carlo."
        )
    path = str(source.folder.path)
    return {one.kind: Task(f"custom-{one.kind}", path, one) for one in source.suite.own_loggers}
