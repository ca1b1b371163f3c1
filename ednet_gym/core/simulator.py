"""What environments, datasets and rollouts need of a model of students."""

from collections.abc import Mapping
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.policies import Policy
from ednet_gym.core.spaces import Spaces
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array

RENDER_MODES = ("ansi", "rgb_array")

# A simulator's own named tuple of arrays, each with a row a student. Steps change it in place.
Students: TypeAlias = Any
LastStep: TypeAlias = tuple[int, int, float] | None  # the action, its outcome and its reward


class Student(Protocol):
    """One student of a single environment. Plain Python steps one faster than NumPy does."""

    def observe(self) -> tuple[Any, Array]:
        """A new copy of the observation, and of the action mask as `int8`."""

    def step(
        self, action: int, random: np.random.Generator
    ) -> tuple[Any, Array, int, int, float, bool]:
        """What `observe` would now give, and then the four values of a `Step`."""

    def as_batch(self) -> Students: ...


class Simulator(Spaces, Protocol):
    """A model never changes, and is hashed by identity, so that what is solved for it is cached."""

    gamma: float
    episode_length: int | None = None  # if every episode terminates after so many steps

    @property
    def fingerprint(self) -> str:
        """A hash of what was fitted. With the group and the options, it decides the dynamics."""

    def reset(self, count: int, random: np.random.PCG64) -> Students:
        """New students, drawn from the stream's raw output."""

    def step(self, students: Students, actions: Array, random: np.random.PCG64) -> Step:
        """Students whose episode has ended are stepped too, and what comes of that is ignored."""

    def observe(self, students: Students, kind: str) -> Array:
        """A new array, with a row a student."""

    def render(self, students: Students, member: int, last: LastStep, mode: str) -> Any:
        """One student as text or as a picture."""

    @property
    def action_labels(self) -> Mapping[str, Array]:
        """Whole numbers that describe each action, by their key in an environment's info."""
        return {}

    def action_masks(self, students: Students) -> Array:
        """1 for each available action, as a new array of `int8`."""
        return np.ones((len(students[0]), self.n_actions), dtype=np.int8)

    def as_executed(self, policy: Policy) -> Policy:
        """What a policy does once its unavailable actions are replaced."""
        return policy

    def restart(self, students: Students, members: Array, random: np.random.PCG64) -> None:
        """Put new students in these rows."""
        for column, new in zip(students, self.reset(len(members), random), strict=True):
            column[members] = new

    def new_student(self, kind: str, random: np.random.Generator) -> Student:
        """A student who is observed in this way."""
        return BatchOfOne(self, kind, random)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a tree search copies environments often


class BatchOfOne:
    """The `Student` of a simulator that has no quicker one."""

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
