"""What a suite owns, and its tasks. Everything outside `suites/` works through these."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ednet_gym.core.errors import EdNetError, option, require_whole
from ednet_gym.core.formats import content_hash
from ednet_gym.core.model_folder import ModelFolder
from ednet_gym.core.policies import Policy
from ednet_gym.core.simulator import Simulator
from ednet_gym.core.types import Array

if TYPE_CHECKING:
    from ednet_gym.core.registry import ModelSource
    from ednet_gym.datasets.dataset import Dataset

GROUPS = ("original", "strong", "weak")  # of students
LOGGED = "logged"  # the kind of task that holds real students' steps
DEFAULT_TIMEOUT = 3600.0  # seconds for one run, wherever it is trained
MAX_EPISODES = 100_000

Returns: TypeAlias = float | Array  # an exact value, or each fixed student's return
# A policy as plain arrays, from which anyone can recompute its scores and run none of its code:
# its table under TABLE, or else the actions that it took, under each group of students.
Record: TypeAlias = dict[str, Array]
TABLE = "table"


class Scale(NamedTuple):
    """The returns that score 0 and 100."""

    zero: Returns
    hundred: Returns


class Scorer(Protocol):
    """`models` has one for each group of students, and `seed` decides the fixed students."""

    def record(self, policy: Policy, models: Mapping[str, Any], seed: int) -> Record: ...

    def returns(self, record: Record, models: Mapping[str, Any], seed: int) -> dict[str, Returns]:
        """The record may be a stranger's, and is refused if it is not sound."""

    def scale(self, model: Any, group: str, seed: int) -> Scale: ...

    def episode_scale(self, model: Any, steps: int) -> tuple[float, float]:
        """The undiscounted returns over so many steps of the policies that score 0 and 100."""

    def smaller(self, record: Record) -> Record:
        """The record at a lower precision, if it has one, for an entry that would be too large."""
        return record

    def diagnostics(self, record: Record, model: Any, data: "Dataset") -> dict[str, float]:
        """Further figures of a run, by name."""
        return {}


class Shuffled(NamedTuple):
    """A relabelled dataset, and the way from a policy for it to one for the task itself."""

    data: "Dataset"
    restore: Callable[[Policy], Policy]


class Environment(NamedTuple):
    """What a registered id stands for."""

    folder: Path
    students: str = GROUPS[0]


@dataclass(frozen=True)
class BuiltInAgent:
    """A file with `train(data, seed, **params)`, and its setting on one suite."""

    path: Path
    params: Mapping[str, Any] = field(default_factory=dict)
    tuning_budget: str | None = None  # if not the one that the file declares
    extra: str | None = None  # the optional dependency that it needs


@dataclass(frozen=True, kw_only=True)
class Logger(ABC):
    """What makes a task's datasets."""

    kind: str
    about: str
    episodes: int | None  # how many a dataset has by default; None for all that there are
    reveals: str = ""  # what the reward tells a learner, where a suite's tasks differ in that
    observable: bool = False  # whether a real tutor could see such a reward

    @abstractmethod
    def dataset(self, task: "Task", seed: int, episodes: int | None) -> "Dataset": ...

    def has_data(self, task: "Task") -> bool:
        """Whether the task's model holds what its datasets are made of."""
        return True

    def model_options(self, seed: int) -> Mapping[str, Any]:
        """The options of `load_mdp` that give the model which this seed's dataset is of."""
        return {}

    def returns(self, task: "Task", seed: int) -> Returns | None:
        """The logger's own, where they are known."""
        return None


@dataclass(frozen=True)
class Task:
    """A model and a logger, which give a dataset for each seed."""

    name: str
    model: str  # an environment id, or a folder's absolute path
    logger: Logger

    def __reduce__(self) -> tuple[Any, ...]:
        return Task, (self.name, self.model, self.logger)  # without the model that it has found

    @cached_property
    def source(self) -> "ModelSource":
        from ednet_gym.core.registry import find_source  # which imports this module

        return find_source(self.model)

    @property
    def suite(self) -> "Suite":
        return self.source.suite

    @property
    def students(self) -> str:
        """The group that its datasets are of, and that its agents are ranked on."""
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
        """The model that this seed's dataset is of, or that model with other students."""
        return self.source.model(students, **{**self.logger.model_options(seed), **options})

    def scored_seed(self, seed: int | None) -> int:
        """0 by default, unless each seed has a model of its own, for which a policy was learned."""
        if seed is None and self.logger.model_options(0) != self.logger.model_options(1):
            raise EdNetError(
                f"Each seed of {self.name} has its own questions. Give the dataset that the policy "
                f"was trained on in place of the task, or give that dataset's {option('seed')}."
            )
        require_whole("seed", 0 if seed is None else seed, 0)
        return seed or 0

    def dataset(self, seed: int, episodes: int | None = None) -> "Dataset":
        require_whole("seed", seed, 0)
        require_episodes(episodes)
        return self.logger.dataset(self, seed, episodes)


class Suite(ABC):
    """One kind of model, with its environments, its tasks and its way of scoring.

    A suite is made when the package is imported, so it imports what is slow only on first use.
    """

    name: str
    title: str  # as in "the standings of the Course"
    kind: str  # what its models' folders call themselves
    environments: Mapping[str, Environment]
    options: tuple[str, ...] = ()  # those of `load_mdp` that its models take
    scoring_options: Mapping[str, Any] = {}  # those that give the rewards which are scored
    hundred: str  # who scores 100, as in "the optimal policy"
    ceiling: float = math.inf  # the score that no policy can pass
    line: str  # what the line to beat is, as in "the best constant action"

    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    tour: tuple[str, ...] = ()  # the kinds of task that `bench` shows when no agent is named
    tour_agents: tuple[str, ...] = ()  # and the agents, none of which needs an extra
    board_takes_traces: bool = True  # whether an entry may hold actions in place of a table
    max_entry_bytes: int = 20_000_000
    max_unpacked_bytes: int = 32_000_000  # of an entry's records

    @abstractmethod
    def make_model(self, folder: ModelFolder, students: str, **options: Any) -> Simulator: ...

    def groups(self, folder: ModelFolder) -> tuple[str, ...]:
        """The groups of students that this model has."""
        return GROUPS

    @property
    @abstractmethod
    def tasks(self) -> tuple[Task, ...]:
        """What its leaderboard scores, with every seed."""

    @property
    def own_loggers(self) -> tuple[Logger, ...]:
        """Those of a model that a user built."""
        return tuple({task.logger.kind: task.logger for task in self.tasks}.values())

    @property
    @abstractmethod
    def dataset_type(self) -> type["Dataset"]: ...

    @property
    @abstractmethod
    def scorer(self) -> Scorer: ...

    @abstractmethod
    def line_to_beat(self, model: Any) -> Policy:
        """A simple policy that an agent should pass."""

    @abstractmethod
    def shuffle(self, data: Any, blind: bool, random: np.random.Generator) -> Shuffled:
        """Relabel a dataset for retraining. A blind one tells nothing of what its labels mean."""

    @property
    def agents(self) -> Mapping[str, BuiltInAgent]:
        return {}

    def describe(self, source: "ModelSource") -> dict[str, Any]:
        """What `ednet-gym info` shows of a model, besides its provenance."""
        return {"fingerprint": source.model().fingerprint}

    def fitter(self) -> Any:
        """How `build` fits this kind of model."""
        raise EdNetError(f"A model of {self.title} cannot be fitted to logs.")

    def guide(self, folder: ModelFolder, **options: Any) -> Any:
        """How `Tutor` chooses questions with this kind of model."""
        raise EdNetError(f"A model of {self.title} cannot recommend questions.")

    @property
    def task_names(self) -> tuple[str, ...]:
        return tuple(task.name for task in self.tasks)

    @property
    def n_runs(self) -> int:
        return len(self.tasks) * len(self.seeds)


def require_episodes(episodes: int | None) -> None:
    if episodes is not None:
        require_whole("episodes", episodes, 1)
        if episodes > MAX_EPISODES:
            raise EdNetError(
                f"{option('episodes')} is {episodes:,}, and the limit is {MAX_EPISODES:,}."
            )
