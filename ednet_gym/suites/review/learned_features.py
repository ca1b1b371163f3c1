"""What the learned simulator knows about a step. It all comes from earlier actions and answers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ednet_gym.core.types import Array
from ednet_gym.suites.review.records import (
    ATTEMPTS,
    CORRECT,
    DAYS_LEFT,
    DAYS_SINCE,
    LAST_ANSWER,
    LONGEST_GAP,
    Calendar,
    PastAnswers,
)

# The effect of the time since a question was last asked is a line that bends at these days.
_GAP_KNOTS = np.log1p([0, 1, 2, 4, 8, 16])
_SAME_DAY = 0.5  # in log(1 + days)
_MOST_ATTEMPTS = np.log1p(8)  # more than this count as this many, since few logs show more
_SAME_DAY_SCALE = 4  # widens the prior, since a repeat within minutes may be worth almost nothing

N_SITUATIONS = 4 * len(_GAP_KNOTS)


class Asked(NamedTuple):
    """The question of each step, as it stood before the answer. The arrays share one shape."""

    questions: Array
    attempts: Array  # this and the next five are columns of the observation
    correct: Array
    last_answer: Array
    gap: Array
    longest_gap: Array
    days_left: Array
    first_answer: Array  # 1, -1, or 0 if the question was never asked
    gaps_passed: Array  # the sum of log(1 + days) over the gaps that ended in a correct answer

    @property
    def is_first(self) -> Array:
        return self.attempts == 0

    @property
    def is_spaced(self) -> Array:
        """Whether the question was last asked on an earlier day."""
        return self.gap > _SAME_DAY


class Histories:
    """The observable records of a batch of students, with two more summaries of each question."""

    def __init__(self, calendar: Calendar, count: int, questions: int) -> None:
        self.records = PastAnswers(calendar, count, questions)
        self._first_answers, self._gaps_passed = np.zeros((2, count * questions))

    def ask(self, questions: Array) -> Asked:
        cells = self.records.first_cells + questions
        columns = [ATTEMPTS, CORRECT, LAST_ANSWER, DAYS_SINCE, LONGEST_GAP, DAYS_LEFT]
        observed = self.records.observe(cells).T[columns].astype(float)
        summaries = self._first_answers[cells], self._gaps_passed[cells]
        return Asked._make([questions, *observed, *summaries])

    def answer(self, asked: Asked, correct: Array) -> None:
        cells = self.records.first_cells + asked.questions
        self._first_answers[cells] = np.where(asked.is_first, 2 * correct - 1, asked.first_answer)
        self._gaps_passed[cells] += asked.gap * correct
        self.records.add(cells, correct)


def stacked(steps: Sequence[Asked]) -> Asked:
    """Join consecutive steps into arrays with a row for each student and a column for each step."""
    return Asked(*(np.stack(column, axis=1) for column in zip(*steps, strict=True)))


def situations(asked: Asked) -> Array:
    """Number each step by its earlier attempts (0, 1, 2, or more) and by the length of its gap."""
    attempts = np.minimum(np.rint(np.expm1(asked.attempts)), 3).astype(np.int64)
    return attempts * len(_GAP_KNOTS) + np.digitize(asked.gap, _GAP_KNOTS[1:] - 0.1)


def answer_features(asked: Asked, easiness: Array, traits: list[Array]) -> Array:
    """Return the features that predict whether the answer is correct."""
    general = [np.ones(easiness.shape), easiness, *traits]
    past = _past(asked)
    review, spaced = ~asked.is_first, asked.is_spaced
    return _columns(
        *general,
        *past,
        *_bends(asked.gap),
        *(review * each for each in general),
        *(spaced * each for each in (*general[1:], *past)),
        asked.gap * asked.longest_gap,
    )


def reward_features(asked: Asked, correct: Array, easiness: Array, traits: list[Array]) -> Array:
    """Return the features that predict a step's share of the reward, once its answer is known."""
    time = asked.days_left - 0.5
    general = [np.ones(easiness.shape), easiness, time, *traits]
    past, bends = _past(asked), _bends(asked.gap)
    review, passed = ~asked.is_first, asked.is_spaced * correct
    return _columns(
        *general,
        correct - 0.5,
        (correct - 0.5) * easiness,
        easiness**2 / 2,
        time**2,
        *past,
        *bends,
        *(review * each for each in general),
        _SAME_DAY_SCALE * (review & ~asked.is_spaced),
        *(passed * each for each in (*general, *past, *bends[1:])),
        asked.gap * asked.longest_gap / 2,
        asked.gap * time,
    )


def _past(asked: Asked) -> list[Array]:
    wrong = np.log1p(np.expm1(asked.attempts) - np.expm1(asked.correct))
    return [
        np.minimum(asked.correct, _MOST_ATTEMPTS),
        np.minimum(wrong, _MOST_ATTEMPTS),
        asked.first_answer,
        asked.last_answer,
        asked.longest_gap,
        np.log1p(asked.gaps_passed),
    ]


def _bends(gap: Array) -> list[Array]:
    """Each feature rises from 0 to 1 between two knots, so a gap that no log shows adds nothing."""
    return [np.clip((gap - low) / (high - low), 0, 1) for low, high in pairwise(_GAP_KNOTS)]


def _columns(*features: Array) -> Array:
    return np.stack(features, axis=-1, dtype=np.float32)
