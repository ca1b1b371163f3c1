"""Suites, their tasks and their models. Code outside `suites/` knows a suite only through these.

A `Suite` is one kind of model together with its benchmark. A `ModelSource` is a folder that holds
a model of that kind. A `Task` pairs such a model with a `Logger`, which makes its datasets. These
four refer to one another, which is why they share a file.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ednet_gym.core.errors import (
    EdNetError,
    UnknownOptionError,
    id_or_path,
    option,
    require_choice,
    require_whole,
)
from ednet_gym.core.formats import content_hash
from ednet_gym.core.model_folder import ModelFolder, open_model
from ednet_gym.core.policies import Policy
from ednet_gym.core.relabelling import Shuffled
from ednet_gym.core.scorer import Returns, Scorer
from ednet_gym.core.simulator import Simulator
from ednet_gym.core.types import AnyDataset, StrPath

GROUPS = ("original", "strong", "weak")  # the groups of students that a model can simulate
LOGGED = "logged"  # the kind of task that holds real students' steps
DEFAULT_TIMEOUT = 3600.0  # how many seconds one run may train for
MAX_EPISODES = 100_000

SUITES: dict[str, "Suite"] = {}  # `register_suite` adds each suite under its name


class Environment(NamedTuple):
    """The model and the group of students that an environment's id stands for."""

    folder: Path
    students: str = GROUPS[0]


@dataclass(frozen=True)
class BuiltInAgent:
    """A file with `train(data, seed, **params)`, and its hyperparameters on one suite."""

    path: Path
    params: Mapping[str, Any] = field(default_factory=dict)
    tuning_budget: str | None = None  # replaces the one that the file declares
    extra: str | None = None  # the optional dependency that it needs


class Tour(NamedTuple):
    """The quick comparison that `ednet-gym bench` runs when no agent is named."""

    task_kinds: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()  # none of these may need an optional dependency


class EntryLimits(NamedTuple):
    """What a suite's leaderboard accepts in an entry."""

    takes_traces: bool = True  # whether it may hold a policy's actions instead of its table
    max_bytes: int = 20_000_000
    max_unpacked_bytes: int = 32_000_000


class Suite(ABC):
    """One kind of model, with its environments, its tasks and its way of scoring.

    A new suite gives the members of part 1 below, and may leave the rest as they are.
    `tests/toy_suite.py` is the smallest example. Every suite is created when the package is
    imported, so it should import slow modules inside the methods that need them.
    """

    # 1. Every suite must give these six attributes and six methods.

    name: str  # what a user types after --suite
    kind: str  # the kind of model, as its folder's manifest names it
    environments: Mapping[str, Environment]  # by Gymnasium id

    title: str  # completes "These results are on ...", as in "the Course"
    hundred: str  # completes "... scores 100", as in "the optimal policy"
    line: str  # completes "The line to beat is ...", as in "the best constant action"

    @abstractmethod
    def make_model(self, folder: ModelFolder, students: str, **options: Any) -> Simulator:
        """Read the model in a folder, and make its simulator for one group of students."""

    @property
    @abstractmethod
    def tasks(self) -> tuple["Task", ...]:
        """The tasks that the suite's leaderboard scores."""

    @property
    @abstractmethod
    def dataset_type(self) -> type[AnyDataset]:
        """The subclass of `Dataset` that holds this suite's episodes."""

    @property
    @abstractmethod
    def scorer(self) -> Scorer:
        """The object that computes a policy's returns."""

    @abstractmethod
    def line_to_beat(self, model: Any) -> Policy:
        """Return a simple policy that a good agent should outscore."""

    @abstractmethod
    def shuffle(self, data: AnyDataset, blind: bool, random: np.random.Generator) -> Shuffled:
        """Relabel a dataset for retraining. If `blind`, also hide what its labels mean."""

    # 2. Optional: more about its models.

    options: tuple[str, ...] = ()  # the options of `load_mdp` that its models take

    def groups(self, folder: ModelFolder) -> tuple[str, ...]:
        """Return the groups of students that this model has."""
        return GROUPS

    def describe(self, source: "ModelSource") -> dict[str, Any]:
        """Return what `ednet-gym info` shows of a model, besides where it came from."""
        return {"fingerprint": source.model().fingerprint}

    # 3. Optional: its benchmark and its leaderboard.

    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)  # the seeds of the datasets that are scored
    scoring_options: Mapping[str, Any] = {}  # the options of the model that policies are scored in
    ceiling: float = math.inf  # no policy can score more than this
    tour = Tour()
    entry_limits = EntryLimits()

    @property
    def agents(self) -> Mapping[str, BuiltInAgent]:
        """The built-in agents, by id."""
        return {}

    @property
    def task_names(self) -> tuple[str, ...]:
        return tuple(task.name for task in self.tasks)

    # 4. Optional: fitting a model to a user's own logs, and tutoring with it.

    def fitter(self) -> Any:
        """Return the `Fitter` class with which `build` fits this kind of model."""
        raise EdNetError(f"A model of {self.title} cannot be fitted to logs.")

    def guide(self, folder: ModelFolder, **options: Any) -> Any:
        """Return the `Guide` with which `Tutor` chooses questions from this model."""
        raise EdNetError(f"A model of {self.title} cannot recommend questions.")

    @property
    def own_loggers(self) -> tuple["Logger", ...]:
        """The loggers that make datasets from a model that a user built."""
        return tuple({task.logger.kind: task.logger for task in self.tasks}.values())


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


def environment_ids() -> dict[str, Suite]:
    return {env_id: suite for suite in SUITES.values() for env_id in suite.environments}


@dataclass(frozen=True, kw_only=True)
class Logger(ABC):
    """Makes a task's datasets, usually by simulating a behavior policy."""

    kind: str  # the middle of the task's id, such as "random"
    about: str
    episodes: int | None  # how many a dataset has by default; None for all that there are
    reveals: str = ""  # what the reward tells a learner, if a suite's tasks differ in that
    observable: bool = False  # whether a real tutor could see such a reward

    @abstractmethod
    def dataset(self, task: "Task", seed: int, episodes: int | None) -> AnyDataset: ...

    def has_data(self, task: "Task") -> bool:
        """Whether the task's model holds everything that this logger needs."""
        return True

    def model_options(self, seed: int) -> Mapping[str, Any]:
        """Return the options of `load_mdp` for the model that this seed's dataset comes from."""
        return {}

    def returns(self, task: "Task", seed: int) -> Returns | None:
        """Return the behavior policy's own returns, or None if they are not known."""
        return None


@dataclass(frozen=True)
class Task:
    """A model and a logger, which give a dataset for each seed."""

    name: str
    model: str  # an environment id, or a folder's absolute path
    logger: Logger

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached `source` is left out, so another process finds the model for itself.
        return Task, (self.name, self.model, self.logger)

    @cached_property
    def source(self) -> ModelSource:
        return find_source(self.model)

    @property
    def suite(self) -> Suite:
        return self.source.suite

    @property
    def students(self) -> str:
        """The group of students that the datasets come from, and that agents are ranked on."""
        return self.source.students

    @cached_property
    def groups(self) -> tuple[str, ...]:
        """All the groups that a policy is scored on."""
        return self.suite.groups(self.source.folder)

    @cached_property
    def identity(self) -> str:
        """A hash of everything that decides its datasets."""
        return content_hash(
            self.source.folder.manifest["checksum"], self.students, self.logger.kind
        )

    def mdp(self, seed: int = 0, students: str | None = None, **options: Any) -> Any:
        """Return the model that this seed's dataset comes from, optionally with other students."""
        return self.source.model(students, **{**self.logger.model_options(seed), **options})

    def scored_seed(self, seed: int | None) -> int:
        """Check the seed to score with. It defaults to 0, unless each seed has its own model."""
        if seed is None and self.logger.model_options(0) != self.logger.model_options(1):
            raise EdNetError(
                f"Each seed of {self.name} has its own questions. Give the dataset that the policy "
                f"was trained on in place of the task, or give that dataset's {option('seed')}."
            )
        require_whole("seed", 0 if seed is None else seed, 0)
        return seed or 0

    def dataset(self, seed: int, episodes: int | None = None) -> AnyDataset:
        require_whole("seed", seed, 0)
        require_episodes(episodes)
        return self.logger.dataset(self, seed, episodes)


def require_episodes(episodes: int | None) -> None:
    if episodes is not None:
        require_whole("episodes", episodes, 1)
        if episodes > MAX_EPISODES:
            raise EdNetError(
                f"{option('episodes')} is {episodes:,}, and the limit is {MAX_EPISODES:,}."
            )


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
