"""Ask the hardest questions in turn, hardest first, with difficulty counted from first attempts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ednet_gym import Dataset

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"
ATTEMPTS = 0  # the column


def train(data: Dataset, seed: int, share: float = 0.95) -> object:
    """`share` of the questions are asked, and the easiest are left out."""
    _, first = np.unique(data.episodes * data.n_actions + data.actions, return_index=True)
    asked = np.bincount(data.actions[first], minlength=data.n_actions)
    correct = np.bincount(data.actions[first], data.outcomes[first], data.n_actions)
    hardest = np.argsort((correct + 1) / (asked + 2), kind="stable")
    chosen = hardest[: max(1, round(share * data.n_actions))]

    def policy(observations: NDArray[Any]) -> NDArray[Any]:
        rows = observations.reshape(len(observations), data.n_actions, -1)
        return chosen[rows[:, chosen, ATTEMPTS].argmin(axis=1)]

    return policy
