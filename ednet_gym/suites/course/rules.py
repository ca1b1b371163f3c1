"""The Course's states, and where a correct or a wrong answer leads from each.

Three correct answers in a row in a part pass it, and pay the lowest of their three levels. Any
other answer ends the run. `misses` counts the wrong answers since the last pass, up to three.
"""

from functools import cached_property, lru_cache

import numpy as np

from ednet_gym.core.actions import LEVELS
from ednet_gym.core.arrays import frozen
from ednet_gym.core.types import Array
from ednet_gym.suites.course.parameters import RUN_TO_PASS, Parameters

MAX_PARTS = 10  # 167,933 states; one more part would pass the limits on tables
MAX_MISSES = 3


class Rules:
    """The rules as tables, with a row for each state and a column for each action.

    An action is numbered `LEVELS * (part - 1) + (level - 1)`. States are ordered by their set of
    passed parts, read as a binary number, and then by their misses. So the start comes first, the
    finished state comes last, and no answer leads to an earlier set of passed parts.
    """

    def __init__(self, n_parts: int) -> None:
        self.n_parts = n_parts
        passed_names = tuple(f"passed_{part}" for part in range(1, n_parts + 1))
        self.features = (*passed_names, "run_part", "run_length", "run_level", "misses")
        self.bins = (*(1,) * n_parts, n_parts, RUN_TO_PASS - 1, LEVELS, MAX_MISSES)
        self.action_parts = frozen(np.arange(1, n_parts + 1).repeat(LEVELS))
        self.action_levels = frozen(np.tile(np.arange(1, LEVELS + 1), n_parts))

        possible = _possible_states(n_parts)
        self._coordinates = np.nonzero(possible)
        passed_set, misses, *run = self._coordinates
        passed = (passed_set[:, None] >> np.arange(n_parts)) & 1
        self.states = frozen(np.column_stack([passed, *run, misses]))
        self.finished = len(self.states) - 1
        self._numbers = np.full(possible.shape, -1, dtype=np.int32)
        self._numbers[possible] = np.arange(len(self.states))

    def index(self, features: Array) -> Array:
        """Find the state for each row of features, or -1 if the rules never reach it."""
        *passed, run_part, run_length, run_level, misses = np.moveaxis(features, -1, 0)
        passed_set = sum(flag << part for part, flag in enumerate(passed))
        numbers: Array = self._numbers[passed_set, misses, run_part, run_length, run_level]
        return numbers.astype(np.int64)

    @cached_property
    def passed(self) -> Array:
        """Whether the action's part is already passed."""
        return frozen(self.states[:, : self.n_parts].astype(bool).repeat(LEVELS, axis=1))

    @cached_property
    def run_lengths(self) -> Array:
        """The length of the run in the action's part."""
        _, _, run_part, run_length, _ = self._coordinates
        by_part = (run_part[:, None] == np.arange(1, self.n_parts + 1)) * run_length[:, None]
        return frozen(by_part.astype(np.int8).repeat(LEVELS, axis=1))

    @cached_property
    def payouts(self) -> Array:
        """What a correct answer pays. A wrong one pays nothing."""
        run_level = self._coordinates[-1].astype(np.int8)[:, None]
        lowest = np.minimum(run_level, self.action_levels.astype(np.int8))
        return frozen(lowest * (self.run_lengths == RUN_TO_PASS - 1))

    @cached_property
    def next_states(self) -> Array:
        """The next state. A third axis has it after a wrong answer, and after a correct one."""
        numbers = self._numbers
        passed_set, misses, run_part, run_length, run_level = self._coordinates
        after = np.empty((len(self.states), self.n_parts, LEVELS, 2), dtype=np.int32)
        wrong, correct = after[..., 0], after[..., 1]

        wrong[:] = numbers[passed_set, np.minimum(misses + 1, MAX_MISSES), 0, 0, 0][:, None, None]

        # A correct answer starts a run, unless its part is passed: that only ends the present run.
        started = numbers[passed_set, misses, 1:, 1, 1:]
        ended = numbers[passed_set, misses, 0, 0, 0][:, None, None]
        correct[:] = np.where(self.passed.reshape(started.shape), ended, started)

        # In the part of the present run it lengthens the run, or passes the part.
        rows = np.flatnonzero(run_length == 1)
        lowest = np.minimum(run_level[rows, None], np.arange(1, LEVELS + 1))
        lengthened = numbers[passed_set[rows], misses[rows], run_part[rows], 2]
        correct[rows, run_part[rows] - 1] = np.take_along_axis(lengthened, lowest, axis=1)
        rows = np.flatnonzero(run_length == 2)
        larger_set = passed_set[rows] | (1 << (run_part[rows] - 1))
        correct[rows, run_part[rows] - 1] = numbers[larger_set, 0, 0, 0, 0][:, None]

        after[self.finished] = self.finished
        return frozen(after.reshape(len(self.states), -1, 2))


rules_for = lru_cache(maxsize=MAX_PARTS)(Rules)


def _possible_states(n_parts: int) -> Array:
    """Mark the combinations of passed set, misses, run part, length and level that can occur."""
    possible = np.zeros((2**n_parts, MAX_MISSES + 1, n_parts + 1, RUN_TO_PASS, LEVELS + 1), bool)
    possible[:, :, 0, 0, 0] = True  # no run
    for part in range(n_parts):
        unpassed = (np.arange(2**n_parts) >> part) & 1 == 0
        possible[unpassed, :, part + 1, 1:, 1:] = True
    possible[-1, 1:] = False  # the last pass clears the misses and ends the episode
    return possible


_PASSED = RUN_TO_PASS
_STANDINGS = RUN_TO_PASS + 1


class Probabilities:
    """Each type's probabilities of a correct answer and of leaving, laid out for quick look-up.

    The state affects an answer only through the standing of the part that is asked: whether it is
    passed and, if not, the length of the run in it. We call an action with a standing a case, and
    store one probability for each case.
    """

    def __init__(self, parameters: Parameters, rules: Rules) -> None:
        n_actions = len(rules.action_parts)
        standings = rules.run_lengths + np.int8(_PASSED) * rules.passed
        first_cases = np.arange(n_actions, dtype=np.uint8) * _STANDINGS
        self.cases: Array = frozen(first_cases + standings.view(np.uint8))  # (states, actions)

        actions, standing = np.divmod(np.arange(n_actions * _STANDINGS), _STANDINGS)
        passed = standing == _PASSED
        self.correct = frozen(parameters.p_correct(actions, standing * ~passed, passed))
        self.leave = frozen(parameters.p_leave())
