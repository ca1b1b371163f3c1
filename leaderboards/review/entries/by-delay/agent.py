"""Decomposition with a memory where rewards come during an episode, and A-learning where not.

Decomposition is the more accurate of the two when a reward covers a few steps. Over a whole episode
it is biased, because later observations reveal how able the student is and it credits that to the
actions. A-learning has no such bias. This agent looks at when the dataset pays, and runs one of
those two built-in agents with its own settings.
"""

import runpy

from ednet_gym import Dataset
from ednet_gym.suites.review.agents import AGENTS

TUNING_BUDGET = (
    "that of its two methods; the rule was chosen from their scores on seeds 100 and 101"
)


def train(data: Dataset, seed: int) -> object:
    is_paid_early = data.rewards[~data.terminated].any()
    method = AGENTS["decomposition-memory" if is_paid_early else "a-learning"]
    return runpy.run_path(str(method.path))["train"](data, seed)
