"""Checking what the user asks the tutor for, and turning it into a request for each student."""

import math
import time
import zlib
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ednet_gym.core.errors import EdNetError, option, require_whole
from ednet_gym.suites.guide import History, Request
from ednet_gym.tutor.days import DAY_SECONDS, day_number, local_date

MAX_COUNT = 1000
_FIRST_REAL_DAY = 3650  # a count in some other unit, taken as milliseconds, falls before 1980
_DAYS_AHEAD = 2  # today may have just begun here, and end a day later in another time zone


@dataclass(frozen=True)
class Assignment:
    """What every student is to get. Days count from 1970, and are NaN if the guide is untimed."""

    count: int
    explore: float
    today: float
    exam: float

    @classmethod
    def checked(
        cls, timed: bool, count: int, explore: float, exam: object, today: object
    ) -> "Assignment":
        require_whole("count", count, 1)
        if count > MAX_COUNT:
            raise EdNetError(f"{option('count')} can be {MAX_COUNT:,} at most, not {count:,}.")
        if not isinstance(explore, Real | float) or not 0 <= explore <= 1:
            raise EdNetError(f"{option('explore')} must be a number from 0 to 1, not {explore!r}.")
        if timed and exam is None:
            raise EdNetError(
                "This model plans toward an exam. Give its date, such as 2027-06-01, as "
                f"{option('exam')}."
            )
        first_day, exam_day = read_today(timed, today), _read_day(timed, "exam", exam)
        if timed and local_date(exam_day) < local_date(first_day):
            raise EdNetError(
                f"The exam on {local_date(exam_day)} is in the past: today is "
                f"{local_date(first_day)}. Give a later {option('exam')}."
            )
        return cls(count, explore, first_day, exam_day)

    def request(self, history: History, seed: int | None) -> Request:
        now = now_for(history, self.today)
        return Request(
            self.count, self.explore, _generator(seed, history), now, max(self.exam, now)
        )


def read_today(timed: bool, today: object) -> float:
    """Read the user's `today`, which is the present moment by default."""
    if timed and today is None:
        return time.time() / DAY_SECONDS
    return _read_day(timed, "today", today)


def now_for(history: History, today: float) -> float:
    """Give the moment to choose for. It is never before the student's last answer."""
    if math.isnan(today) or not len(history.days):
        return today
    if not (history.days > _FIRST_REAL_DAY).all():
        raise EdNetError(
            "This model needs the date of every answer, and some have none. Give logs with a "
            "timestamp column of dates, or a list of (question_id, correct, date)."
        )
    last = float(history.days.max())
    if last > today + _DAYS_AHEAD:
        raise EdNetError(
            f"An answer is dated after today, {local_date(today)}. Check the logs' dates, or give "
            f"a later {option('today')}."
        )
    return max(today, last)


def _read_day(timed: bool, name: str, when: object) -> float:
    if when is None:
        return math.nan
    if not timed:
        raise EdNetError(
            f"{option(name)} needs a model of forgetting. Build one with "
            f"{option('review=True', '--review')}."
        )
    return day_number(option(name), when)


def _generator(seed: int | None, history: History) -> np.random.Generator:
    """Mix the history into the seed, so that a caller who keeps one seed gets new draws."""
    if seed is None:
        return np.random.default_rng()
    require_whole("seed", seed, 0)
    answers = np.stack([history.items, history.outcomes]).astype("<i4")
    return np.random.default_rng([zlib.crc32(answers.tobytes()), seed])
