"""The behavior policies that make the Course's datasets.

Most of them know something that the state does not show, such as the last action or a plan drawn
for the episode, so they are not tables over states.
"""

from collections.abc import Callable

import numpy as np

from ednet_gym.core.actions import LEVELS
from ednet_gym.core.arrays import normalized
from ednet_gym.core.policies import Policy
from ednet_gym.core.sampling import AliasTable
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.suites.course.model import Course
from ednet_gym.tabular.model import TableStudents

STAYING = 0.92  # how often real students simply keep to the part of their last question
_LEVEL_BY_TYPE = np.array([1, 2, 3, 4, 4])
_LISTENING_PARTS = 4  # the rest are reading


class BehaviorPolicy(Policy):
    """A policy that draws each action from one row of `table`.

    `rows` picks that row for every episode, from its state and its last action, which is -1 at the
    start. `assigned` may mark some parts for each episode. The episode is then truncated once those
    parts are passed.
    """

    def __init__(
        self, table: Array, rows: Callable[[Array, Array], Array], assigned: Array | None = None
    ) -> None:
        super().__init__(table.shape[1], "index", stateful=True)
        self._table, self._rows, self.assigned = table, rows, assigned
        self._alias = AliasTable.from_dense(table)

    def choose(self, observations: Array, last: Step) -> Array:
        return self._table[self._rows(observations, last.actions)]

    def sample(
        self, observations: Array, last: Step, random: np.random.PCG64
    ) -> tuple[Array, Array]:
        rows = self._rows(observations, last.actions)
        actions = self._alias.draw(rows, random.random_raw(len(rows)))
        return actions, self._table.take(rows * self.n_actions + actions)


def real_students(
    course: Course, students: TableStudents, random: np.random.PCG64
) -> BehaviorPolicy:
    """Choose as real students do: mostly stay in the last part, and ignore what is passed."""
    return BehaviorPolicy(
        students_table(course.parameters.habits, STAYING), lambda _, last: last // LEVELS + 1
    )


def students_table(frequencies: Array, staying: float) -> Array:
    """Make the students' action probabilities: row 0 for the first step, and row p after part p."""
    parts = normalized(np.cumsum(frequencies, axis=1)[:, -1])
    next_parts = np.vstack([parts, staying * np.eye(len(parts)) + (1 - staying) * parts])
    table: Array = next_parts[:, :, None] * normalized(frequencies)
    return table.reshape(len(table), -1)


def uniform(course: Course, students: TableStudents, random: np.random.PCG64) -> BehaviorPolicy:
    table = np.full((1, course.n_actions), 1 / course.n_actions)
    return BehaviorPolicy(table, lambda states, _: np.zeros_like(states))


def tutors(course: Course, students: TableStudents, random: np.random.PCG64) -> BehaviorPolicy:
    """Give each episode a random order of the parts and one random level."""
    ranks, levels = _drawn_plans(course, len(students.types), random)
    return BehaviorPolicy(_epsilon_greedy(course, 0.2), _in_order(course, ranks, levels))


def narrow(course: Course, students: TableStudents, random: np.random.PCG64) -> BehaviorPolicy:
    """Take the parts in order, at level 2."""
    return BehaviorPolicy(
        _epsilon_greedy(course, 0.1), _in_order(course, _first_to_last(course), 2)
    )


def confounded(course: Course, students: TableStudents, random: np.random.PCG64) -> BehaviorPolicy:
    """Take the parts in order, at a level that depends on the student's hidden type."""
    intended = _in_order(course, _first_to_last(course), _LEVEL_BY_TYPE[students.types])
    return BehaviorPolicy(_epsilon_greedy(course, 0.1), intended)


def split(course: Course, students: TableStudents, random: np.random.PCG64) -> BehaviorPolicy:
    """Act as `tutors`, but keep each episode to the listening parts or to the reading parts."""
    ranks, levels = _drawn_plans(course, len(students.types), random)
    is_listening = _first_to_last(course) < _LISTENING_PARTS
    assigned = is_listening == (random.random_raw(len(students.types)) % 2 == 0)[:, None]
    half = is_listening.repeat(LEVELS)
    table = _epsilon_greedy(course, 0.1, among=half == half[:, None])
    own_half_first = np.where(assigned, ranks, ranks + len(is_listening))
    return BehaviorPolicy(table, _in_order(course, own_half_first, levels), assigned)


def _epsilon_greedy(course: Course, epsilon: float, among: Array | bool = True) -> Array:
    """Make one row of probabilities for each intended action. A random draw may also give it."""
    intended = np.eye(course.n_actions)
    return (1 - epsilon) * intended + epsilon * normalized(np.broadcast_to(among, intended.shape))


def _in_order(course: Course, ranks: Array, levels: Array | int) -> Callable[[Array, Array], Array]:
    """Make a rule that asks the unpassed part with the lowest rank, at a fixed level."""
    n_parts = course.parameters.n_parts
    to_the_back = (2 * n_parts * course.states[:, :n_parts]).astype(np.int8)
    ranks = ranks.astype(np.int8)

    def intended(states: Array, last_actions: Array) -> Array:
        parts = (ranks + to_the_back.take(states, axis=0)).argmin(axis=1)
        return LEVELS * parts + levels - 1

    return intended


def _first_to_last(course: Course) -> Array:
    return np.arange(course.parameters.n_parts)


def _drawn_plans(course: Course, count: int, random: np.random.PCG64) -> tuple[Array, Array]:
    """Draw a random ranking of the parts, and a level, for each episode."""
    ranks = random.random_raw((count, course.parameters.n_parts)).argsort(axis=1)
    return ranks, (random.random_raw(count) % LEVELS).astype(np.int64) + 1
