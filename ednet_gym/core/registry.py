"""Registers the suites, and finds a suite, a model or a task by its name."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import gymnasium

from ednet_gym.core.actions import EPISODE_STEPS
from ednet_gym.core.errors import EdNetError, UnknownOptionError, id_or_path, require_choice
from ednet_gym.core.model_folder import ModelFolder, open_model
from ednet_gym.core.suite import GROUPS, LOGGED, Suite, Task
from ednet_gym.core.types import StrPath

CUSTOM_ID = "EdNet/Custom-v0"
SUITES: dict[str, Suite] = {}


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


def environment_ids() -> dict[str, Suite]:
    return {env_id: suite for suite in SUITES.values() for env_id in suite.environments}


def bundled_tasks() -> dict[str, Task]:
    return {task.name: task for suite in SUITES.values() for task in suite.tasks}


@dataclass(frozen=True, eq=False)
class ModelSource:
    """The folder that a model is stored in, and the suite that can read it."""

    name: str  # an environment id, or the folder's absolute path
    suite: Suite
    folder: ModelFolder
    students: str  # "original", "strong" or "weak", as the id says

    def model(self, students: str | None = None, **options: Any) -> Any:
        """Make the model for a group of students. Equal arguments give the same object."""
        for unknown in options.keys() - self.suite.options:
            known = ", ".join(("students", *self.suite.options))
            raise UnknownOptionError(
                f"Unknown option {unknown!r}: __init__() got an unexpected keyword argument "
                f"{unknown!r}. The models of {self.suite.title} take: {known}."
            )
        students = self.students if students is None else students
        require_choice("student type", students, GROUPS)
        plain = {name: _hashable(name, value) for name, value in sorted(options.items())}
        return _make_model(self.suite, self.folder, students, **plain)


def find_source(model: StrPath) -> ModelSource:
    """Find the model of an environment's id, or of a folder written by `build`."""
    ids = environment_ids()
    found = id_or_path("model", model, ids)
    if not isinstance(found, Path):
        path, students = ids[found].environments[found]
        return ModelSource(found, ids[found], open_model(path), students)
    folder = open_model(found.absolute())
    for suite in SUITES.values():
        if suite.kind == folder.kind and isinstance(folder.manifest.get(suite.kind), dict):
            return ModelSource(str(folder.path), suite, folder, GROUPS[0])
    raise EdNetError(
        f"{found} holds a model of the kind {folder.kind!r:.100}, which this release cannot read. "
        "Upgrade ednet-gym."
    )


def load_mdp(model: StrPath, *, students: str | None = None, **options: Any) -> Any:
    """Load the model behind an environment, for example to solve it or to value a policy in it.

    Args:
        model: The id of an environment, or a folder written by `build`.
        students: The students to simulate, who are "original", "strong" or "weak". By default they
            are those that the id names, or the original ones for a folder.
        options: These are the same options as the environment takes. Examples are `parts` for a
            Course, `syllabus` for a Review, and `unavailable` for the paper's models.

    Returns:
        An `MDP`, a `Course` or a `Review`.

    Raises:
        EdNetError: There is no such model, it is damaged, or an option does not apply.

    Example:
        >>> import ednet_gym
        >>> ednet_gym.load_mdp("EdNet/Base-Weak-v0")
        MDP(65 states, 37 actions, weak)
        >>> ednet_gym.load_mdp("EdNet/Course-Original-v0", parts=[5, 6])
        Course(141 states, 8 actions, 5 types)
    """
    return find_source(model).model(students, **options)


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
            f"Tasks log original students, and {model} has {source.students} ones. For a dataset "
            "of those students, call collect. For a policy's value on them, call monte_carlo."
        )
    path = str(source.folder.path)
    return {one.kind: Task(f"custom-{one.kind}", path, one) for one in source.suite.own_loggers}


def _hashable(name: str, value: Any) -> Any:
    """Turn a list into a tuple, so that the option can be part of the cache's key."""
    plain = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
    try:
        hash(plain)
    except TypeError:
        raise EdNetError(f"{name} cannot be {value!r:.100}.") from None
    return plain


# Every environment of one id shares its model.
@lru_cache(maxsize=32, typed=True)
def _make_model(suite: Suite, folder: ModelFolder, students: str, /, **options: Any) -> Any:
    return suite.make_model(folder, students, **options)
