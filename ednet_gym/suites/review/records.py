"""Review's calendar, and the past answers that a tutor observes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import gymnasium
import numpy as np

from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError, require_choice, require_whole
from ednet_gym.core.spaces import Spaces
from ednet_gym.core.types import Array

COLUMNS = ("attempts", "correct", "last_answer", "days_since", "longest_gap", "days_left", "slot")
ATTEMPTS, CORRECT, LAST_ANSWER, DAYS_SINCE, LONGEST_GAP, DAYS_LEFT, SLOT = range(len(COLUMNS))
TICKS_A_DAY = 288  # a day's steps are five minutes apart
MAX_QUESTIONS = 1000
MAX_STEPS = 1000
MAX_EXAM_DELAY = 3650
ROW = np.dtype((np.void, 4 * len(COLUMNS)))  # a row as one item, which NumPy scatters faster


@dataclass(frozen=True)
class Calendar:
    """`per_day` steps on each of `days` days, and an exam `exam_delay` days after the last."""

    days: int = 20
    per_day: int = 3
    exam_delay: int = 14

    def __post_init__(self) -> None:
        for name in ("days", "per_day", "exam_delay"):
            require_whole(name, getattr(self, name), 1)
            object.__setattr__(self, name, int(getattr(self, name)))
        for name, value, most in (
            ("per_day", self.per_day, TICKS_A_DAY),
            ("days × per_day", self.steps, MAX_STEPS),
            ("exam_delay", self.exam_delay, MAX_EXAM_DELAY),
        ):
            if value > most:
                raise EdNetError(f"{name} is {value:,}, and the limit is {most:,}.")

    @cached_property
    def steps(self) -> int:
        """The number of steps in an episode. As the number of a step, it stands for "never"."""
        return self.days * self.per_day

    @cached_property
    def exam_day(self) -> int:
        return self.days - 1 + self.exam_delay

    @cached_property
    def times(self) -> Array:
        """The time of each step in days, followed by the time of the final observation."""
        day, slot = np.divmod(np.arange(self.steps + 1), self.per_day)
        return frozen(day + slot / TICKS_A_DAY)

    @cached_property
    def asked_at(self) -> Array:
        """The time of each step, followed by minus infinity for a question never asked."""
        return frozen(np.append(self.times[:-1], -np.inf))

    # Observations look their logarithms up. That is fast, and the same on every processor.

    @cached_property
    def log_counts(self) -> Array:
        return frozen(np.log1p(np.arange(self.steps + 1)).astype(np.float32))

    @cached_property
    def log_gaps(self) -> Array:
        """Entry [now, then] is log(1 + the days between those steps), or 0 if then is "never"."""
        return frozen(np.log1p((self.times[:, None] - self.times).clip(0)).astype(np.float32))

    @cached_property
    def clock(self) -> Array:
        """For each step, the columns that all questions share, with zeros in the others."""
        day, slot = np.divmod(np.arange(self.steps + 1), self.per_day)
        rows = np.zeros((self.steps + 1, len(COLUMNS)), dtype=np.float32)
        rows[:, DAYS_LEFT], rows[:, SLOT] = 1 - day / self.days, slot / self.per_day
        return frozen(rows)

    @cached_property
    def moments(self) -> list[tuple[float, Array]]:
        """For a single student: each step's time, and its `log_gaps`, days left and slot."""
        shared = np.hstack([self.log_gaps, self.clock[:, [DAYS_LEFT, SLOT]]])
        return list(zip(self.times.tolist(), shared, strict=True))


class ReviewSpaces(Spaces):
    """In Review, each question has one action and one row of the observation."""

    observation_kinds: ClassVar[tuple[str, ...]] = ("questions", "flat")
    flat_observation: ClassVar[str] = "flat"

    calendar: Calendar

    def observation_shape(self, kind: str) -> tuple[int, ...]:
        require_choice("observation", kind, self.observation_kinds)
        return (
            (self.n_actions * len(COLUMNS),) if kind == "flat" else (self.n_actions, len(COLUMNS))
        )

    def observation_space(self, kind: str) -> gymnasium.Space[Any]:
        shape = self.observation_shape(kind)
        low, high = (np.tile(row, self.n_actions).reshape(shape) for row in self.column_bounds())
        return gymnasium.spaces.Box(low, high, dtype=np.float32)

    def column_bounds(self) -> Array:
        """Return the least and the greatest value of each column."""
        count, gap = self.calendar.log_counts[-1], self.calendar.log_gaps.max()
        return np.array([[0, 0, -1, 0, 0, 0, 0], [count, count, 1, gap, gap, 1, 1]], np.float32)


class PastAnswers:
    """What a batch of students have been asked, and how they answered. All are at the same step.

    A cell is a pair of a student and a question. The arrays have one entry for each cell, and are
    flat because NumPy indexes flat arrays fastest.
    """

    def __init__(self, calendar: Calendar, count: int, questions: int) -> None:
        self.calendar, self.shape = calendar, (count, questions)
        self.step = 0
        self.first_cells = np.arange(count) * questions
        self.last_steps = np.full(count * questions, calendar.steps)
        self.attempts, self.correct = np.zeros((2, count * questions), dtype=np.int16)
        # `days_since` and `slot` change at every step, so they stay 0 here and `observe` sets them.
        self.rows = np.zeros((count * questions, len(COLUMNS)), dtype=np.float32)
        self.rows[:, DAYS_LEFT] = 1

    def add(self, cells: Array, correct: Array) -> Array:
        """Record one answer for each student, advance a step, and return the changed rows."""
        calendar, rows = self.calendar, self.rows.take(cells, axis=0)
        self.attempts[cells] = attempts = self.attempts.take(cells) + 1
        self.correct[cells] = right = self.correct.take(cells) + correct
        gaps = calendar.log_gaps[self.step].take(self.last_steps.take(cells))
        rows[:, ATTEMPTS] = calendar.log_counts.take(attempts)
        rows[:, CORRECT] = calendar.log_counts.take(right)
        rows[:, LAST_ANSWER] = 2 * correct - 1
        rows[:, LONGEST_GAP] = np.maximum(rows[:, LONGEST_GAP], gaps * correct)
        self.rows.view(ROW).put(cells, rows.view(ROW))
        self.last_steps[cells] = self.step
        self.step += 1
        if self.step % calendar.per_day == 0:
            self.rows[:, DAYS_LEFT] = calendar.clock[self.step, DAYS_LEFT]
        return rows

    def observe(self, cells: slice | Array = slice(None)) -> Array:
        """Return a new array with one row for each of these cells."""
        rows, gaps = self.rows[cells].copy(), self.calendar.log_gaps[self.step]
        rows[:, DAYS_SINCE] = gaps.take(self.last_steps[cells], mode="clip")
        if slot := self.calendar.clock[self.step, SLOT]:
            rows[:, SLOT] = slot
        return rows

    def observe_one(self, student: int) -> Array:
        return self.observe(slice(student * self.shape[1], (student + 1) * self.shape[1]))
