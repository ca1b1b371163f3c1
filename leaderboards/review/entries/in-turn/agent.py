"""Ask every question in turn. It counts the steps, and reads neither the data nor the student."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ednet_gym import Dataset

TUNING_BUDGET = "nothing to tune"


def train(data: Dataset, seed: int) -> object:
    return InTurn(data.n_actions)


class InTurn:
    def __init__(self, questions: int) -> None:
        self.questions = questions

    def reset(self, count: int) -> None:
        self.step = 0

    def act(self, observations: NDArray[Any], rewards: NDArray[Any]) -> NDArray[Any]:
        question = self.step % self.questions
        self.step += 1
        return np.full(len(observations), question)
