"""Reference schedules. The simple ones read observations; the informed ones read the students."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ednet_gym.core.errors import require_choice
from ednet_gym.core.policies import FunctionPolicy, Policy
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.suites.review.records import ATTEMPTS, CORRECT, DAYS_SINCE, MAX_STEPS, TICKS_A_DAY

INFORMED, LEAST_LIKELY = "informed", "least_likely"
_HALVINGS = np.ldexp(1.0, -np.arange(MAX_STEPS + 1))  # looking these up is faster than `ldexp`


def in_turn(observations: Array) -> Array:
    return observations[..., ATTEMPTS].argmin(axis=1)


def leitner(observations: Array, interval: float | Array) -> Array:
    """Ask the most overdue question. If none is due, ask a new one, or else the nearest to due.

    A question is due `interval` × 2^(correct answers) days after it was last asked.
    """
    correct = np.rint(np.exp(observations[..., CORRECT]) - 1).astype(np.intp)
    overdue = _ticks_since(observations) / (TICKS_A_DAY * interval) * _HALVINGS.take(correct)
    is_new = observations[..., ATTEMPTS] == 0
    start_new = (overdue.max(axis=1) < 1) & is_new.any(axis=1)
    return np.where(start_new, is_new.argmax(axis=1), overdue.argmax(axis=1))


def cramming(observations: Array) -> Array:
    """Ask the first question never answered correctly, or else the one asked longest ago."""
    unsolved = observations[..., CORRECT] == 0
    oldest = observations[..., DAYS_SINCE].argmax(axis=1)
    return np.where(unsolved.any(axis=1), unsolved.argmax(axis=1), oldest)


def _ticks_since(observations: Array) -> Array:
    """Return the time since each question in whole ticks, so that rounding affects no choice."""
    return np.rint((np.exp(observations[..., DAYS_SINCE].astype(np.float64)) - 1) * TICKS_A_DAY)


class InformedPolicy(Policy):
    """Asks the question that ranks highest by a hidden quantity, which only the simulator has.

    It is marked as stateful, because its choices cannot be worked out from a dataset.
    """

    def __init__(self, n_actions: int, ranking: str) -> None:
        super().__init__(n_actions, ranking, stateful=True)

    def choose(self, observations: Array, last: Step) -> Array:
        return observations.argmax(axis=1)


def schedule(name: str, n_actions: int, interval: float | Array = 8) -> Policy:
    simple: dict[str, Callable[[Array], Array]] = {
        "in_turn": in_turn,
        "leitner": partial(leitner, interval=interval),
        "cramming": cramming,
    }
    require_choice("schedule", name, (*simple, INFORMED, LEAST_LIKELY))
    if name in simple:
        return FunctionPolicy(simple[name], "questions", n_actions)
    return InformedPolicy(n_actions, name)
