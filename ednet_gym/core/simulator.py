"""The methods that a model of students must have, for environments, datasets and rollouts."""

from collections.abc import Mapping
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.policies import Policy
from ednet_gym.core.spaces import Spaces
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array

RENDER_MODES = ("ansi", "rgb_array")

# Each simulator keeps a batch of students in its own kind of named tuple. Every array in it has
# one row for each student, and `Simulator.step` changes the arrays in place.
Students: TypeAlias = Any
LastStep: TypeAlias = tuple[int, int, float] | None  # the action, its outcome and its reward


class Student(Protocol):
    """One student of a single environment. Plain Python steps one faster than NumPy does."""

    def observe(self) -> tuple[Any, Array]:
        """Return new copies of the observation and of the action mask, which is `int8`."""

    def step(
        self, action: int, random: np.random.Generator
    ) -> tuple[Any, Array, int, int, float, bool]:
        """Take a step. Return the two values of `observe`, followed by the four of a `Step`."""

    def as_batch(self) -> Students: ...


class Simulator(Spaces, Protocol):
    """A model that simulates a batch of students.

    A model never changes and is hashed by identity, so results can be cached for each model.
    """

    gamma: float
    episode_length: int | None = None  # set this if all episodes have the same number of steps

    @property
    def fingerprint(self) -> str:
        """A hash of what was fitted. With the group and the options, it decides the dynamics."""

    def reset(self, count: int, random: np.random.PCG64) -> Students:
        """Draw new students. Use only the stream's raw output, so that datasets never change."""

    def step(self, students: Students, actions: Array, random: np.random.PCG64) -> Step:
        """Step every student. The results for those whose episode has ended are ignored."""

    def observe(self, students: Students, kind: str) -> Array:
        """Return a new array with one observation for each student."""

    def render(self, students: Students, member: int, last: LastStep, mode: str) -> Any:
        """Show one student as text or as a picture."""

    @property
    def action_labels(self) -> Mapping[str, Array]:
        """Whole numbers that describe each action, by their key in an environment's info."""
        return {}

    def action_masks(self, students: Students) -> Array:
        """Return a new `int8` array that is 1 for each student's available actions."""
        return np.ones((len(students[0]), self.n_actions), dtype=np.int8)

    def as_executed(self, policy: Policy) -> Policy:
        """Return the policy that results once the model replaces unavailable actions."""
        return policy

    def restart(self, students: Students, members: Array, random: np.random.PCG64) -> None:
        """Put new students in these rows."""
        for column, new in zip(students, self.reset(len(members), random), strict=True):
            column[members] = new

    def new_student(self, kind: str, random: np.random.Generator) -> Student:
        """Draw a single student, whose observations are of this kind."""
        return BatchOfOne(self, kind, random)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a tree search copies environments often


class BatchOfOne:
    """A `Student` made from a batch of one, for a simulator that has no faster kind."""

    def __init__(self, model: Simulator, kind: str, random: np.random.Generator) -> None:
        self._model, self._kind = model, kind
        self._students = model.reset(1, _bits(random))

    def observe(self) -> tuple[Any, Array]:
        model, students = self._model, self._students
        return model.observe(students, self._kind)[0], model.action_masks(students)[0]

    def step(
        self, action: int, random: np.random.Generator
    ) -> tuple[Any, Array, int, int, float, bool]:
        step = self._model.step(self._students, np.array([action]), _bits(random))
        executed, outcome, reward, terminated = (column.item() for column in step)
        return *self.observe(), executed, outcome, reward, terminated

    def as_batch(self) -> Students:
        return self._students


def require_model(mdp: object) -> None:
    if Simulator not in type(mdp).__mro__:
        raise EdNetError(
            f"mdp must be a model, not {mdp!r:.60}. Get one from load_mdp(id) or env.unwrapped.mdp."
        )


def _bits(random: np.random.Generator) -> np.random.PCG64:
    return np.random.PCG64(random.integers(1 << 63))
