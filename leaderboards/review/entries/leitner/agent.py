"""Leitner's boxes: each correct answer doubles the days until a question is due.

The policy asks the question that is most overdue for its interval. If none is due, it asks a new
one, and failing that the one that is nearest to due.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ednet_gym import Dataset

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"
ATTEMPTS, CORRECT, DAYS_SINCE = 0, 1, 3  # columns, each a log(1 + x)
MINUTES_A_DAY = 1440


def train(data: Dataset, seed: int, interval: float = 16.0) -> object:
    def policy(observations: NDArray[Any]) -> NDArray[Any]:
        rows = observations.reshape(len(observations), data.n_actions, -1)
        due_after = interval * 2 ** np.expm1(rows[..., CORRECT]).round()
        minutes = np.rint(np.expm1(rows[..., DAYS_SINCE]) * MINUTES_A_DAY)
        overdue = minutes / (due_after * MINUTES_A_DAY)
        # A new question ranks just under one that is due.
        return np.where(rows[..., ATTEMPTS] == 0, 1 - 1e-6, overdue).argmax(axis=1)

    return policy
