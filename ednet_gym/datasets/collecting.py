"""Making datasets: by simulating a logger or a user's policy, or from real students' steps."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ednet_gym.core.arrays import offsets_of, row_numbers
from ednet_gym.core.errors import EdNetError, option, require_whole
from ednet_gym.core.formats import content_hash
from ednet_gym.core.policies import Policy
from ednet_gym.core.rollouts import Behavior, roll_out
from ednet_gym.core.simulator import Simulator, Students
from ednet_gym.core.suite import (
    LOGGED,
    MAX_EPISODES,
    Logger,
    ModelSource,
    Task,
    find_source,
    require_episodes,
)
from ednet_gym.core.types import Array, StrPath
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.datasets.files import MAX_STEPS
from ednet_gym.user_policies import stateless_policy

STEPS = 200  # where a simulated dataset's episodes are truncated
_BLOCK = 500
_COLLECTED_STREAM = 3  # no task uses this stream number


class Episodes(NamedTuple):
    """Some episodes. `lengths` has one value for each, and the rest have one for each step."""

    lengths: Array
    actions: Array
    outcomes: Array
    rewards: Array
    terminated: Array
    propensities: Array | None
    recorded: Any  # the observation after the step, if the suite's datasets store one


def simulate(
    model: Simulator,
    students: Students,
    policy: Policy,
    steps: int,
    random: np.random.PCG64,
    recorded: str | None,
    is_cut: Callable[[Students], Array] | None = None,
) -> Episodes:
    """Run one episode for each student. `is_cut` marks those to truncate after this step."""
    turns, taken = [], []
    going_on = np.ones(len(students[0]), dtype=bool)
    for turn in roll_out(model, students, policy, steps, random):
        seen = model.observe(students, recorded) if recorded else None
        turns.append((*turn.step, turn.propensities, seen))
        taken.append(going_on & turn.running)
        if is_cut:
            going_on = going_on & ~is_cut(students)
    mask = np.array(taken).T
    columns: list[Any] = [
        None if column[0] is None else np.array(column).swapaxes(0, 1)[mask]
        for column in zip(*turns, strict=True)
    ]
    return Episodes(mask.sum(axis=1), *columns)


def as_dataset(
    source: ModelSource, options: Mapping[str, Any], episodes: Episodes, **labels: Any
) -> Dataset:
    """Make a dataset of these episodes, which came from the source's model with these options."""
    model, dataset_type = source.model(**options), source.suite.dataset_type
    columns = episodes._asdict()
    lengths, recorded = columns.pop("lengths"), columns.pop("recorded")
    return dataset_type(
        episodes=row_numbers(offsets_of(lengths)),
        **columns,
        **dataset_type._own_fields(model, lengths, recorded),
        gamma=model.gamma,
        model=source.name,
        model_options=dict(options),
        model_fingerprint=model.fingerprint,
        **labels,
    )


@dataclass(frozen=True, kw_only=True)
class SimulatedLogger(Logger):
    """Simulates whole blocks of episodes, so a small dataset is the start of a larger one."""

    episodes: int = 1000
    stream: int  # with the seed, it decides the random draws
    block: int = _BLOCK
    steps: int = STEPS
    no_estimate: str = ""

    @abstractmethod
    def behavior(self, task: Task) -> Behavior: ...

    def simulate(self, task: Task, model: Any, random: np.random.PCG64) -> Episodes:
        """Simulate one block of episodes."""
        students = model.reset(self.block, random)
        policy = self.behavior(task)(model, students, random)
        recorded = task.suite.dataset_type._recorded_observation
        return simulate(model, students, policy, self.steps, random, recorded)

    def dataset(self, task: Task, seed: int, episodes: int | None) -> Dataset:
        count, model = episodes or self.episodes, task.mdp(seed)
        blocks = (
            self.simulate(task, model, np.random.PCG64([seed, self.stream, block]))
            for block in range(-(-count // self.block))
        )
        return as_dataset(
            task.source,
            self.model_options(seed),
            _first_episodes(blocks, count),
            task=task.name,
            step_limit=self.steps,
            no_estimate=self.no_estimate,
        )


@dataclass(frozen=True, kw_only=True)
class RealStudents(Logger):
    """The trajectories that a model was fitted from. Propensities are exact only if logged."""

    # Turns the stored trajectories into episodes, and says if their propensities are estimates.
    replay: Callable[[ModelSource, dict[str, Array]], tuple[Episodes, bool]]
    kind: str = LOGGED
    about: str = "the students' own steps, as logged"
    episodes: None = None

    def has_data(self, task: Task) -> bool:
        return task.source.folder.has("trajectories")

    def dataset(self, task: Task, seed: int, episodes: int | None) -> Dataset:
        folder = task.source.folder
        if not self.has_data(task):
            raise EdNetError(
                f"{folder.path} holds no trajectories, which the logged task needs. Build the "
                f"model again with {option('trajectories=True', '--trajectories')}."
            )
        if folder.provenance.get("steps", 0) > MAX_STEPS:
            raise EdNetError(
                f"{folder.path} has over {MAX_STEPS:,} steps, the limit for a dataset."
            )
        logged, estimated = self.replay(task.source, folder.arrays("trajectories"))
        data = as_dataset(task.source, {}, logged, task=task.name, propensities_estimated=estimated)
        return data._subset(episodes, seed)


@dataclass(frozen=True, kw_only=True)
class _OwnDataset(Logger):
    data: Dataset = field(compare=False)
    about: str = "a dataset of your own"
    episodes: None = None

    def dataset(self, task: Task, seed: int, episodes: int | None) -> Dataset:
        return self.data._subset(episodes, seed)

    def model_options(self, seed: int) -> Mapping[str, Any]:
        return self.data.model_options


def dataset_task(data: Dataset, name: str | None = None) -> Task:
    """Make a task that gives this dataset for every seed, and is scored in the dataset's model."""
    data._source_model("Scoring")
    logger = _OwnDataset(kind=f"own-{content_hash(data.fingerprint, data._settings)}", data=data)
    return Task(name or f"own-{data.fingerprint[:8]}", data.model, logger)


@dataclass(frozen=True, kw_only=True)
class _UsersLogger(SimulatedLogger):
    policy: Policy
    options: Mapping[str, Any]
    kind: str = "collected"
    about: str = "simulated under a policy of your own"
    stream: int = _COLLECTED_STREAM

    def behavior(self, task: Task) -> Behavior:
        return lambda model, students, random: self.policy

    def model_options(self, seed: int) -> Mapping[str, Any]:
        return self.options


def collect(
    model: StrPath,
    policy: Any,
    episodes: int = 100,
    seed: int = 0,
    *,
    steps: int | None = None,
    observation: str | None = None,
    **options: Any,
) -> Dataset:
    """Simulate a policy, and log its steps with exact propensities.

    Args:
        model: The id of an environment, or a folder written by `build`.
        policy: A function from observations to actions or probabilities, a trained d3rlpy or
            Stable-Baselines3 model, or an array. A policy with a memory is refused, because it
            gives no propensities.
        episodes: The number of episodes. A smaller dataset is the start of a larger one.
        seed: The same seed always gives the same dataset.
        steps: Episodes are truncated after this many steps. The default is 200, or the whole
            episode if the environment has a fixed length.
        observation: The form of observation that a function is given. The default is "onehot",
            or "flat" on Review.
        options: These are passed to the environment. On Review, for example, they may be
            `syllabus` and `reward`.

    Returns:
        A `Dataset` of the simulated episodes.

    Raises:
        EdNetError: The policy is not sound, or there would be over 20 million steps.

    Example:
        >>> import ednet_gym
        >>> course = ednet_gym.load_mdp("EdNet/Course-Original-v0")
        >>> uniform = course.available / course.n_actions
        >>> ednet_gym.collect("EdNet/Course-Original-v0", uniform, episodes=10).n_episodes
        10
    """
    require_whole("episodes", episodes, 1)
    require_episodes(episodes)
    if "students" in options:
        raise EdNetError("collect takes no students=. Give the id of that group's environment.")
    source = find_source(model)
    simulator = source.model(**options)
    steps = (simulator.episode_length or STEPS) if steps is None else steps
    require_whole("steps", steps, 1)
    most = MAX_EPISODES * STEPS // max(episodes, _BLOCK)
    if steps > most:
        raise EdNetError(
            f"steps is {steps:,}, and the limit for {episodes:,} episodes is {most:,}."
        )
    logger = _UsersLogger(
        policy=simulator.as_executed(stateless_policy(policy, simulator, observation)),
        options=json.loads(json.dumps(options, default=_plain)),
        steps=int(steps),
    )
    return Task(logger.kind, source.name, logger).dataset(seed, episodes)


def _plain(value: Any) -> Any:
    """Convert an option to a value that JSON can hold."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else list(value)


def _first_episodes(blocks: Iterable[Episodes], count: int) -> Episodes:
    """Join the blocks, and keep the first `count` episodes."""
    lengths, *columns = zip(*blocks, strict=True)
    first = np.concatenate(lengths)[:count]
    joined: list[Any] = [
        None if column[0] is None else np.concatenate(column)[: first.sum()] for column in columns
    ]
    return Episodes(first, *joined)
