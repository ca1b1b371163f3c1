"""Shows a student's past answers as a line of text or a picture. Nothing hidden is shown."""

from collections.abc import Sequence

import numpy as np

from ednet_gym.core.simulator import LastStep
from ednet_gym.core.types import Array
from ednet_gym.suites.review.records import ATTEMPTS, DAYS_LEFT, DAYS_SINCE, LAST_ANSWER, Calendar

_HEIGHT, _MARGIN, _BAR, _BLOCK, _STRIP = 96, 8, 8, 8, 6
_EMPTY, _TIME, _MARK = (226, 230, 235), (0, 114, 178), (0, 0, 0)
_WRONG, _CORRECT = (213, 94, 0), (0, 158, 115)


def as_text(rows: Array, calendar: Calendar, question_ids: Sequence[str], last: LastStep) -> str:
    answers, days_left = rows[:, LAST_ANSWER], round(float(rows[0, DAYS_LEFT]) * calendar.days)
    record = "".join("x.o"[int(answer) + 1] for answer in answers)
    now = (
        f"{record} {np.count_nonzero(answers)} of {len(rows)} asked, {days_left} days of study left"
    )
    if last is None:
        return now
    action, outcome, reward = last
    answer = "correct" if outcome else "wrong"
    return f"question {action} ({question_ids[action]}): {answer} ({reward:+.3g}) -> {now}"


def as_picture(rows: Array, last: LastStep) -> Array:
    """Draw a column for each question, with a block for each attempt.

    A column has the color of the last answer, which fades as days pass. A strip along the bottom
    shows how many of the days of study have gone.
    """
    width, floor = _BAR * len(rows), _HEIGHT - _MARGIN - 3 * _STRIP
    picture = np.full((_HEIGHT, width + 2 * _MARGIN, 3), 255, dtype=np.uint8)
    canvas = picture[:, _MARGIN:-_MARGIN]
    for question, row in enumerate(rows):
        column = canvas[:, _BAR * question : _BAR * (question + 1) - 2]
        color = np.array(_CORRECT if row[LAST_ANSWER] > 0 else _WRONG)
        faded = 255 - (255 - color) / (1 + row[DAYS_SINCE] / 2)
        column[_MARGIN:floor] = _EMPTY
        for block in range(min(round(float(np.expm1(row[ATTEMPTS]))), floor // _BLOCK - 1)):
            column[floor - _BLOCK * (block + 1) + 1 : floor - _BLOCK * block] = faded
        if last is not None and question == last[0]:
            column[floor + 2 : floor + _STRIP] = _MARK
    strip = canvas[floor + 2 * _STRIP : floor + 3 * _STRIP]
    strip[:] = _EMPTY
    strip[:, : round(width * (1 - float(rows[0, DAYS_LEFT])))] = _TIME
    return picture
