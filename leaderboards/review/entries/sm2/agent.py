"""SM-2 (Wozniak, 1990), with a correct answer graded 4 and a wrong one 2.

Intervals run 1 day, 6 days, and then grow by the question's ease. A wrong answer starts them again.
Neither grade changes the ease: SM-2 leaves it alone after a lapse, and its update is zero at grade
4. `stretch` multiplies every interval. The policy asks the question that is most overdue for its
interval. If none is due, it asks a new one, and failing that the one that is nearest to due.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"
LAST_ANSWER, DAYS_SINCE = 2, 3  # columns
MINUTES_A_DAY = 1440
EASE = 2.5


def train(data: Any, seed: int, stretch: float = 16.0) -> object:
    return SM2(data.n_actions, stretch)


class SM2:
    observation = "questions"

    def __init__(self, questions: int, stretch: float) -> None:
        self.questions, self.stretch = questions, stretch

    def reset(self, count: int) -> None:
        self.streaks = np.zeros((count, self.questions), dtype=int)
        self.intervals = np.ones(self.streaks.shape)
        self.asked: NDArray[Any] | None = None

    def act(self, observations: NDArray[Any], rewards: NDArray[Any]) -> NDArray[Any]:
        answers = observations[..., LAST_ANSWER]
        if self.asked is not None:
            cells = np.arange(len(observations)), self.asked
            correct = answers[cells] > 0
            self.streaks[cells] = streak = (self.streaks[cells] + 1) * correct
            later = np.ceil(self.intervals[cells] * EASE)
            self.intervals[cells] = np.select([streak <= 1, streak == 2], [1, 6], later)
        minutes = np.rint(np.expm1(observations[..., DAYS_SINCE]) * MINUTES_A_DAY)
        overdue = minutes / (self.stretch * self.intervals * MINUTES_A_DAY)
        # A new question ranks just under one that is due.
        self.asked = asked = np.where(answers == 0, 1 - 1e-6, overdue).argmax(axis=1)
        return asked
