"""The result of one step, which a simulator returns and a policy is told."""

from typing import NamedTuple

import numpy as np

from ednet_gym.core.types import Array

NO_STEP = -1  # the action and the outcome before an episode's first step


class Step(NamedTuple):
    """The result of one action for each student in a batch.

    `actions` are those that were carried out. They differ from the policy's choices where the
    environment replaced an unavailable action.
    """

    actions: Array
    outcomes: Array
    rewards: Array
    terminated: Array

    @classmethod
    def none(cls, count: int) -> "Step":
        """Return the placeholder that a policy gets as the last step when episodes begin."""
        actions, outcomes = np.full((2, count), NO_STEP)
        return cls(actions, outcomes, np.zeros(count), np.zeros(count, dtype=bool))
