"""Drawing a Course's steps, for its environments, its datasets and Monte Carlo."""

from bisect import bisect_right
from typing import Any

import numpy as np

from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.suites.course.rules import Probabilities, Rules
from ednet_gym.tabular.model import StateView, TableStudents

_HALF = 2.0**32  # each half of a 64-bit draw decides one event


class CourseSampler:
    """Steps a batch of students at once."""

    def __init__(self, rules: Rules, probabilities: Probabilities, shares: Array) -> None:
        self._arguments = (rules, probabilities, shares)
        self._type_edges = np.cumsum(shares)[:-1]
        self.n_actions, self._n_cases = len(rules.action_parts), probabilities.correct.shape[1]
        self._cases, self._payouts = probabilities.cases.ravel(), rules.payouts.ravel()
        self._rewards = np.outer(self._payouts, np.array([0, 1], dtype=np.int8)).ravel()
        self._next_states = rules.next_states.ravel()
        self._correct_below = _thresholds(probabilities.correct)
        self._leave_below = _thresholds(probabilities.leave)

        # `CourseStudent` reads these lists and memoryviews, which Python indexes faster.
        self.type_edges: list[float] = self._type_edges.tolist()
        self.finished = rules.finished
        self.cases, self.payouts = self._cases.data, self._payouts.data
        self.next_states = self._next_states.data
        self.p_correct: list[list[float]] = probabilities.correct.tolist()
        self.p_leave: list[list[float]] = probabilities.leave.tolist()

    def __reduce__(self) -> tuple[Any, ...]:
        return CourseSampler, self._arguments

    def __deepcopy__(self, memo: object) -> "CourseSampler":
        return self  # it never changes

    def draw_types(self, count: int, random: np.random.PCG64) -> Array:
        return self._type_edges.searchsorted(random.random_raw(count) / 2.0**64, side="right")

    def step(self, students: TableStudents, actions: Array, random: np.random.PCG64) -> Step:
        states, types = students
        draws = random.random_raw(len(states)).astype("<u8", copy=False).view("<u4")
        pairs = states * self.n_actions
        pairs += actions
        cases = types * self._n_cases
        cases += self._cases.take(pairs)
        correct = (draws[1::2] < self._correct_below.take(cases)).astype(np.int64)
        left = draws[::2] < self._leave_below.take(types + types + correct)
        branches = pairs + pairs + correct
        states[:] = self._next_states.take(branches)
        rewards = self._rewards.take(branches).astype(np.float64)
        return Step(actions, correct, rewards, left | (states == self.finished))


class CourseStudent:
    """Does what `CourseSampler.step` does for a single student, without NumPy's overhead."""

    def __init__(
        self, sampler: CourseSampler, view: StateView, random: np.random.Generator
    ) -> None:
        self.state = 0
        self._course, self._view = sampler, view
        self._type = bisect_right(sampler.type_edges, random.random())
        self._p_correct, self._p_leave = sampler.p_correct[self._type], sampler.p_leave[self._type]

    def observe(self) -> tuple[Any, Array]:
        return self._view.observe(self.state)

    def as_batch(self) -> TableStudents:
        return TableStudents(np.array([self.state]), np.array([self._type]))

    def step(
        self, action: int, random: np.random.Generator
    ) -> tuple[Any, Array, int, int, float, bool]:
        course = self._course
        pair = self.state * course.n_actions + action
        p_correct, draw = self._p_correct[course.cases[pair]], random.random()
        # One draw decides both the answer and whether the student leaves. The lowest draws mean a
        # correct answer and then leaving, and the highest mean a wrong answer and then leaving.
        if draw < p_correct:
            correct, reward = 1, float(course.payouts[pair])
            left = draw < p_correct * self._p_leave[1]
        else:
            correct, reward = 0, 0.0
            left = 1 - draw <= (1 - p_correct) * self._p_leave[0]
        self.state = state = course.next_states[2 * pair + correct]
        seen, mask = self._view.observe(state)
        return seen, mask, action, correct, reward, left or state == course.finished


def _thresholds(probabilities: Array) -> Array:
    return (probabilities.ravel() * _HALF).clip(max=_HALF - 1).astype(np.uint32)
