"""Parts, levels and outcomes, and how actions are numbered where there are lectures."""

import numpy as np

from ednet_gym.core.types import Array

LEVELS = 4
ACTIONS_PER_PART = LEVELS + 1

WRONG, CORRECT, LECTURE, PENALIZED = range(4)
OUTCOME_NAMES = ("wrong", "correct", "lecture", "penalized")
N_OUTCOMES = 3  # an action that is carried out is never penalized

UNAVAILABLE_RULES = ("behavior", "penalize", "raise")
PENALTY = -9999.0
GAMMA = 0.99
EPISODE_STEPS = 1000


def action_parts(n_parts: int) -> Array:
    """Return each action's part. Each part has five, and parts 0 and -1 come last with one each."""
    return np.append(np.repeat(np.arange(1, n_parts + 1), ACTIONS_PER_PART), [0, -1])


def action_levels(n_parts: int) -> Array:
    """Return each action's level. It is 0 for a lecture, and 1 (easiest) to 4 for a question."""
    return np.append(np.tile(np.arange(ACTIONS_PER_PART), n_parts), [0, 0])


def action_number(parts: Array, levels: Array, n_parts: int) -> Array:
    parts = parts.astype(np.int32)
    general = ACTIONS_PER_PART * n_parts - parts
    return np.where(parts > 0, ACTIONS_PER_PART * (parts - 1) + levels, general)
