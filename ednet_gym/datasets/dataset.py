"""An offline dataset. It holds what a learner may know, and nothing of the true dynamics."""

import math
import os
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np

from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError, as_path, require_choice, require_whole
from ednet_gym.core.formats import content_hash
from ednet_gym.core.memory_limit import require_memory
from ednet_gym.core.policies import Policy
from ednet_gym.core.sampling import stream
from ednet_gym.core.spaces import Spaces
from ednet_gym.core.step import Step
from ednet_gym.core.suite import find_source
from ednet_gym.core.types import Array, StrPath
from ednet_gym.datasets import adapters
from ednet_gym.datasets.files import MAX_STEPS, write_dataset

_ROWS_AT_ONCE = 4096


class Batch(NamedTuple):
    """Some transitions. Each array has one row for each of them."""

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    terminated: Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset(Spaces):
    """The episodes that a behavior policy logged. Get one from `load_dataset` or `collect`.

    Each array has one entry for each step, with the episodes one after another. The arrays are
    read-only. Call `batch` to get observations. A dataset of the Course or of the paper's suite is
    a `TabularDataset`, which also has `states` and `counts`.

    Attributes:
        episodes: The number of each step's episode, from 0.
        steps: The number of each step within its episode, from 0.
        actions: The action that was taken.
        outcomes: It is 0 for a wrong answer, 1 for a correct one and 2 for a lecture. With the
            option `unavailable="penalize"`, it is 3 for an unavailable action.
        rewards: The reward that the step paid.
        terminated: It is True for the last step of an episode that reached its end.
        truncated: It is True for the last step of an episode that was cut off.
        propensities: The behavior policy's probability of the action that it took. The whole
            field is None if these were not logged.
        propensities_estimated: It is True if the propensities are estimates, and False if they
            are exact.
        n_episodes: The number of episodes. The number of steps is `len(data)`.
        n_actions: The number of actions.
        gamma: The discount factor.
        task: The id of the task that the dataset belongs to.
        model: The id or the folder of the environment that the dataset came from.
        model_options: The options that this environment was made with.
        model_fingerprint: A hash of that environment's model, which shows if it has changed since.
        step_limit: The number of steps after which an episode was cut off, or None if unknown.
        no_estimate: The reason why off-policy estimators refuse this dataset. Usually it is empty.

    Example:
        >>> import ednet_gym
        >>> data = ednet_gym.load_dataset("course-narrow-v0", seed=100)
        >>> data.n_episodes, int(data.terminated.sum() + data.truncated.sum())
        (100, 100)
    """

    # Names that begin with an underscore are for the rest of this package, and not for users.
    #
    # A subclass sets the next four. `_kind` is its name in a file. `_step_arrays` and
    # `_other_arrays` give the type of each array. `_recorded_observation` is the kind of
    # observation that it stores after each step, if it stores any.
    _kind: ClassVar[str]
    _step_arrays: ClassVar[Mapping[str, Any]] = {  # the arrays that have a row for each step
        "episodes": np.int64,
        "actions": np.int64,
        "outcomes": np.int64,
        "rewards": np.float64,
        "propensities": np.float64,
        "terminated": np.bool_,
    }
    _other_arrays: ClassVar[Mapping[str, Any]] = {}
    _recorded_observation: ClassVar[str | None] = None
    # The settings that may differ between datasets of one environment.
    _may_differ: ClassVar[tuple[str, ...]] = (
        "task",
        "propensities_estimated",
        "step_limit",
        "no_estimate",
    )

    episodes: Array
    actions: Array
    outcomes: Array
    rewards: Array
    propensities: Array | None = None
    terminated: Array
    gamma: float

    task: str = ""
    model: str = ""  # the id or folder of the environment that scores the task
    model_options: Mapping[str, Any] = field(default_factory=dict)
    model_fingerprint: str = ""
    propensities_estimated: bool = False
    step_limit: int | None = None
    no_estimate: str = ""

    @classmethod
    @abstractmethod
    def _own_fields(cls, model: Any, lengths: Array, recorded: Any) -> dict[str, Any]:
        """Return the fields that the subclass adds, for episodes of these lengths in this model.

        `recorded` holds the `_recorded_observation` after each step.
        """

    @abstractmethod
    def _observe(self, rows: Array, kind: str, after: bool = False) -> Array:
        """Return the observation before each of these steps, or after it. Users call `batch`."""

    def _observe_transitions(self, rows: Array, kind: str) -> list[Array]:
        """Return the observations before these steps, and those after them."""
        return [self._observe(rows, kind), self._observe(rows, kind, after=True)]

    def _fit_simulator(self) -> Any:
        """Fit the suite's own simulator for `ope.model_based`. Return None if it has none."""
        return None

    def _action_masks(self, rows: Array, after: bool = False) -> Array:
        return np.ones((len(rows), self.n_actions), dtype=np.int8)

    def __post_init__(self) -> None:
        for name, dtype in {**self._step_arrays, **self._other_arrays}.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _as_array(name, getattr(self, name), dtype))
        is_discount = isinstance(self.gamma, Real | float) and 0 <= self.gamma <= 1
        require(is_discount, f"gamma must be from 0 to 1, not {self.gamma!r}")
        if self.step_limit is not None:
            require_whole("step_limit", self.step_limit, 1)
        self._check_steps()

    def __reduce__(self) -> tuple[Any, ...]:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return partial(type(self), **given), ()

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        if self.propensities is None:
            kind = "no"
        else:
            kind = "estimated" if self.propensities_estimated else "exact"
        size = f"{self.n_episodes} episodes, {len(self)} steps"
        return f"Dataset({self.task!r}, {size}, {kind} propensities)"

    @property
    def n_episodes(self) -> int:
        return int(self.episodes[-1]) + 1

    @cached_property
    def _offsets(self) -> Array:
        """The first row of each episode, followed by the number of rows."""
        return frozen(np.searchsorted(self.episodes, np.arange(self.n_episodes + 1)))

    @cached_property
    def steps(self) -> Array:
        return frozen(np.arange(len(self)) - self._offsets[self.episodes])

    @cached_property
    def _last(self) -> Array:
        """Marks each episode's last step."""
        return frozen(np.diff(self.episodes, append=-1) != 0)

    @cached_property
    def truncated(self) -> Array:
        return frozen(self._last & ~self.terminated)

    @cached_property
    def survival(self) -> Array:
        """For each step, the probability that an episode has not been truncated before it.

        An episode that terminated shows nothing about later truncation, so this is Kaplan and
        Meier's estimate. Where nothing terminates, it is the share of episodes that get that far.
        """
        size = max(int(self.steps.max()) + 1, self.step_limit or 0)
        at_risk = np.bincount(self.steps[~self.terminated], minlength=size)
        cut = np.bincount(self.steps[self.truncated], minlength=size) / np.maximum(at_risk, 1)
        return frozen(np.trim_zeros(np.cumprod(np.append(1, 1 - cut[:-1])), "b"))

    @property
    def _arrays(self) -> dict[str, Array]:
        """The arrays that are stored in a file, and that the fingerprint is computed from."""
        every = {name: getattr(self, name) for name in (*self._step_arrays, *self._other_arrays)}
        return {name: array for name, array in every.items() if array is not None}

    @property
    def _settings(self) -> dict[str, Any]:
        """The fields that are not arrays."""
        names = (field.name for field in fields(self))
        arrays = {*self._step_arrays, *self._other_arrays}
        return {name: getattr(self, name) for name in names if name not in arrays}

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of the arrays. Two datasets with the same hash hold the same steps."""
        return content_hash(*self._arrays.values())

    def batch(self, rows: Any, observation: str | None = None) -> Batch:
        """Return some of the transitions, with their observations. This works on every suite.

        Args:
            rows: The steps to return. Give their row numbers, a mask over all rows, or a slice.
            observation: The kind of observation to return. The default is "flat" on Review and
                "onehot" elsewhere. Both are a row of floats.

        Returns:
            A named tuple of `observations`, `actions`, `rewards`, `next_observations` and
            `terminated`. Each is an array with one row for each transition.

        Raises:
            EdNetError: A row is out of range, or the suite has no such observation.

        Example:
            >>> import ednet_gym
            >>> data = ednet_gym.load_dataset("course-narrow-v0", seed=100)
            >>> data.batch([0, 5, 9]).observations.shape
            (3, 34)
        """
        kind, rows = self._observation_kind(observation), self._row_numbers(rows)
        if len(rows) > _ROWS_AT_ONCE:
            self._require_room(2 * len(rows), kind, "The batch")
        before, after = self._observe_transitions(rows, kind)
        return Batch(before, self.actions[rows], self.rewards[rows], after, self.terminated[rows])

    def make_env(self, **options: Any) -> gymnasium.Env[Any, Any]:
        """Make the environment that this dataset came from, for example to fine-tune in it.

        It has the same students, questions, reward and limit on an episode's steps. Its
        observations are of the same kind as those of `batch` and `to_d3rlpy`.

        Args:
            options: Further arguments of `gymnasium.make`, such as `render_mode`. They take the
                place of the dataset's own.

        Returns:
            A Gymnasium environment.

        Raises:
            EdNetError: The dataset does not name its model. That is so when a leaderboard's
                maintainer retrains an agent, because an offline agent may not use the simulator.

        Example:
            >>> import ednet_gym
            >>> env = ednet_gym.load_dataset("review-narrow-v0", seed=100).make_env()
            >>> env.observation_space.shape, env.unwrapped.mdp.syllabus
            ((280,), 100)
        """
        return adapters.make_env(self, options)

    def to_pandas(self) -> Any:
        """Put the steps in a pandas data frame.

        Returns:
            A `DataFrame` with one row for each step.
        """
        return adapters.to_pandas(self)

    def to_d3rlpy(self, observation: str | None = None) -> Any:
        """Convert the dataset for d3rlpy.

        Every transition is kept, and a terminated episode is marked differently from a truncated
        one. The result holds all the observations in memory.

        Args:
            observation: The kind of observation to store. The default is the same as for `batch`.

        Returns:
            A d3rlpy `ReplayBuffer`.
        """
        return adapters.to_d3rlpy(self, self._observation_kind(observation))

    def to_minari(self, dataset_id: str | None = None, observation: str | None = None) -> Any:
        """Write the dataset into Minari's local store.

        Args:
            dataset_id: The id to store it under, such as "name-v0". By default the id is made from
                the dataset's content.
            observation: The kind of observation to store. The default is the kind that the
                environment gives.

        Returns:
            The `MinariDataset`. Its reference scores are undiscounted, as Minari's are.
        """
        kind = self._observation_kind(observation or self.observation_kinds[0])
        return adapters.to_minari(self, dataset_id, kind)

    def save(self, path: StrPath) -> None:
        """Save the dataset as one file, which `load_dataset` opens.

        Args:
            path: The file to write. Its name usually ends in .npz.
        """
        write_dataset(self, as_path("path", path))

    def split(self, share: float, seed: int = 0) -> tuple[Self, Self]:
        """Split the episodes at random into two datasets.

        Args:
            share: The share of the episodes that the first dataset gets. The second gets the rest.
            seed: The same seed always gives the same split.

        Returns:
            The two datasets.

        Raises:
            EdNetError: One of them would be empty.

        Example:
            >>> import ednet_gym
            >>> fitting, checking = ednet_gym.load_dataset("course-narrow-v0", 100).split(0.8)
            >>> fitting.n_episodes, checking.n_episodes
            (80, 20)
        """
        is_share = isinstance(share, Real | float) and 0 < share < 1
        count = round(share * self.n_episodes) if is_share else 0
        if not 0 < count < self.n_episodes:
            raise EdNetError(
                f"A share of {share!r} of {self.n_episodes:,} episodes leaves one side empty. Give "
                "a share between 0 and 1."
            )
        first = self._random_episodes(count, seed, "split")
        return self._select(first), self._select(~first)

    def _subset(self, episodes: int | None, seed: int) -> Self:
        """Keep this many random episodes, or all of them if `episodes` is None.

        With the same seed, a smaller subset is contained in a larger one.
        """
        if episodes is None:
            return self
        if episodes > self.n_episodes:
            raise EdNetError(f"{episodes:,} episodes are too many: there are {self.n_episodes:,}.")
        return self._select(self._random_episodes(episodes, seed, "subset"))

    def _select(self, chosen: Array) -> Self:
        """Keep the marked rows. In each episode, they must be its first steps or all of them."""
        columns: dict[str, Any] = {name: array[chosen] for name, array in self._columns().items()}
        columns["episodes"] = np.cumsum(np.diff(columns["episodes"], prepend=-1) != 0) - 1
        return replace(self, **columns)

    def _observation_kind(self, given: str | None) -> str:
        kind = self.flat_observation if given is None else given
        require_choice("observation", kind, self.observation_kinds)
        return kind

    def _source_model(self, needed_for: str) -> Any:
        """Load the model that the dataset came from. `needed_for` begins any error message."""
        if not self.model:
            raise EdNetError(
                f"{needed_for} needs the dataset's model, and this dataset names none."
            )
        model = find_source(self.model).model(**self.model_options)
        if model.fingerprint != self.model_fingerprint:
            raise EdNetError(
                f"{needed_for} needs the dataset's model, and {self.model} now holds another one."
            )
        return model

    def _as_executed(self, policy: Policy) -> Policy:
        """Return the policy that results once the environment replaces unavailable actions."""
        return policy

    def _logged_probabilities(self, policy: Policy) -> Array:
        """Return the probability that a policy without a memory gives to each logged action."""
        found = []
        for first in range(0, len(self), _ROWS_AT_ONCE):
            rows = np.arange(first, min(first + _ROWS_AT_ONCE, len(self)))
            seen = self._observe(rows, policy.observation) if policy.observation else None
            probabilities = policy.probabilities(seen, Step.none(len(rows)))
            found.append(probabilities[rows - first, self.actions[rows]])
        return np.concatenate(found)

    def _require_room(self, observations: int, kind: str, what: str) -> None:
        each = 4 * math.prod(self.observation_space(kind).shape or ())
        remedy = (
            "Use fewer episodes, or take a few steps at a time with data.batch(rows). fit_d3rlpy "
            "does that, and needs no such memory."
        )
        require_memory(observations * each, what, remedy)

    def _columns(self) -> dict[str, Array]:
        every = {name: getattr(self, name) for name in self._step_arrays}
        return {name: column for name, column in every.items() if column is not None}

    def _random_episodes(self, count: int, seed: int, purpose: str) -> Array:
        require_whole("seed", seed, 0)
        ranks = stream(seed, purpose).random_raw(self.n_episodes).argsort().argsort()
        return (ranks < count)[self.episodes]

    def _row_numbers(self, rows: Any) -> Array:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        given = np.asarray(rows)
        if given.dtype == bool and given.shape == (len(self),):
            return np.flatnonzero(given)
        if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
            raise EdNetError("rows must be a list of row numbers, a mask of all rows or a slice.")
        if given.size and not -len(self) <= int(given.min()) <= int(given.max()) < len(self):
            raise EdNetError(f"rows must be from 0 to {len(self) - 1}.")
        return given.astype(np.int64) % len(self)

    def _check_steps(self) -> None:
        size = self.actions.size
        flat = all(column.shape == (size,) for column in self._columns().values())
        require(flat and size, "columns must be flat, equally long and not empty")
        gaps = np.diff(self.episodes)
        in_order = self.episodes[0] == 0 and ((gaps == 0) | (gaps == 1)).all()
        require(in_order, "episodes must be numbered 0, 1, 2, ... in order")
        require_below("actions", self.actions, self.n_actions)
        require(np.isfinite(self.rewards).all(), "rewards must be finite, with no NaN")
        if self.propensities is not None:
            possible = (self.propensities > 0) & (self.propensities <= 1 + 1e-9)
            require(possible.all(), "propensities must be above 0 and at most 1")
        require(self._last[self.terminated].all(), "episodes can terminate only on their last step")


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """Join datasets that come from the same environment.

    Each step keeps its propensity, which is that of the behavior policy that logged it.

    Args:
        datasets: The datasets to join. Their episodes are put in this order.

    Returns:
        A dataset of all their episodes. If one of them has no propensities, it has none.

    Raises:
        EdNetError: The datasets come from different environments, or have over 100 million steps.

    Example:
        >>> import ednet_gym
        >>> tasks = ["course-narrow-v0", "course-tutors-v0"]
        >>> ednet_gym.concat([ednet_gym.load_dataset(task, 100) for task in tasks]).n_episodes
        1100
    """
    parts = list(datasets) if isinstance(datasets, Iterable) else []
    if not parts or not all(isinstance(part, Dataset) for part in parts):
        raise EdNetError("concat takes a list of one or more datasets.")
    first = parts[0]
    for other in parts[1:]:
        if _environment(first) != _environment(other):
            raise EdNetError(
                f"{first!r} and {other!r} come from different environments, so they cannot be "
                f"joined. They came from {_origin(first)} and {_origin(other)}. A model that was "
                "built again counts as a different one."
            )
    if sum(map(len, parts)) > MAX_STEPS:
        raise EdNetError(f"Together they have over {MAX_STEPS:,} steps, the limit for a dataset.")
    columns: dict[str, Any] = {}
    for name in first._step_arrays:
        pieces = [getattr(part, name) for part in parts]
        columns[name] = None if any(piece is None for piece in pieces) else np.concatenate(pieces)
    last = np.concatenate([part._last for part in parts])
    columns["episodes"] = np.cumsum(last) - last
    return replace(
        first,
        **columns,
        task="-and-".join(dict.fromkeys(part.task.removesuffix("-v0") for part in parts)),
        propensities_estimated=any(part.propensities_estimated for part in parts),
        step_limit=max(part.step_limit or 0 for part in parts) or None,
        no_estimate=next((part.no_estimate for part in parts if part.no_estimate), ""),
    )


def require(condition: object, rule: str) -> None:
    if not condition:
        raise EdNetError(f"A dataset's {rule}.")


def require_below(name: str, column: Array, size: int) -> None:
    require(0 <= column.min() <= column.max() < size, f"{name} must be from 0 to {size - 1}")


def _environment(data: Dataset) -> str:
    """Hash everything but the steps and the logger, to tell whether datasets can be joined."""
    settings = {
        name: value for name, value in data._settings.items() if name not in data._may_differ
    }
    settings["model"] = os.path.realpath(data.model)
    return content_hash(data._kind, settings, *(getattr(data, name) for name in data._other_arrays))


def _origin(data: Dataset) -> str:
    return (
        f"{data.model!r} with {dict(data.model_options)}"
        if data.model_options
        else repr(data.model)
    )


def _as_array(name: str, values: Any, dtype: Any) -> Array:
    """Convert values to a read-only array. Refuse them if the conversion would change any."""
    try:
        given = np.asarray(values)
        with np.errstate(invalid="ignore"):
            array = given.astype(dtype, copy=False)
    except (TypeError, ValueError) as error:
        raise EdNetError(f"A dataset's {name} must be an array of numbers: {error}.") from None
    if array.dtype.kind != "f" and array is not given:
        kind = "True or False" if dtype is np.bool_ else "whole numbers"
        require((array == given).all(), f"{name} must be {kind}")
    return frozen(array.view())
