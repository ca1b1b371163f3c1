"""Following one real student through the Course's rules, answer by answer."""

from dataclasses import dataclass

import numpy as np

from ednet_gym.core.types import Array
from ednet_gym.suites.course.parameters import RUN_TO_PASS
from ednet_gym.suites.course.rules import MAX_MISSES


@dataclass
class Standing:
    """The features that the environment observes. Unlike `Rules`, it takes any number of parts."""

    passed: list[bool]  # one for each part
    run_part: int = 0  # from 1, or 0 without a run
    run_length: int = 0
    run_level: int = 0  # the lowest level of the run, or 0 without a run
    misses: int = 0

    def record(self, part: int, level: int, correct: bool) -> None:
        """Apply the rules to one answer. The part and the level count from 1."""
        if correct and not self.passed[part - 1]:
            if part != self.run_part:
                self.run_part, self.run_length, self.run_level = part, 0, level
            self.run_length += 1
            self.run_level = min(self.run_level, level)
            if self.run_length < RUN_TO_PASS:
                return
            self.passed[part - 1], self.misses = True, 0
        elif not correct and self.misses < MAX_MISSES and not all(self.passed):
            self.misses += 1
        self.run_part = self.run_length = self.run_level = 0

    @property
    def features(self) -> Array:
        """The row that `Rules.index` takes."""
        return np.array([*self.passed, self.run_part, self.run_length, self.run_level, self.misses])
