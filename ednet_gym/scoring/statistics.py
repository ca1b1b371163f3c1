"""The statistics that compare agents over tasks and seeds.

`scores` is always an array of normalized scores, with a row for each task and a column for each
seed. Agents are ranked by `overall_score`. The interquartile mean, the probability of improvement
and the performance profile are further figures, from Agarwal et al. (NeurIPS 2021).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ednet_gym.core.types import Array

PROFILE_THRESHOLDS = np.arange(-50, 101, 2.5)
TIE = 1e-4  # scores closer than this differ only by a solver's rounding


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def has_width(self) -> bool:
        """An interval has no width if its values showed no spread, and then it is not shown."""
        return self.high - self.low > TIE


def task_scores(scores: Array) -> Array:
    """Return each task's mean over seeds, which may be negative."""
    return scores.mean(axis=1)


def seed_scores(scores: Array) -> Array:
    """Return each seed's mean over tasks, where a run below 0 counts as 0.

    Acting at random scores 0. Without this floor, a method would gain by giving up on a hard task.
    """
    return np.maximum(scores, 0).mean(axis=0)


def overall_score(scores: Array) -> float:
    """Return the score that ranks an agent, which is the mean of its seeds' scores."""
    return float(seed_scores(scores).mean())


def score_interval(scores: Array, ceiling: float = math.inf) -> Interval:
    """Return the overall score with its 95% interval, which stays between 0 and `ceiling`.

    The runs of one seed may share their luck, as Review's share a syllabus. Different seeds share
    nothing, so the interval treats each seed as one observation.
    """
    value, low, high = mean_interval(seed_scores(scores))
    return Interval(value, max(low, 0.0), max(min(high, ceiling), value))


def mean_interval(values: Array) -> Interval:
    """Return the mean of independent values, with Student's 95% t interval.

    A single value says nothing about the spread, so its interval has no width.
    """
    mean, count = float(values.mean()), len(values)
    if count == 1:
        return Interval(mean, mean, mean)
    margin = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / math.sqrt(count))
    return Interval(mean, mean - margin, mean + margin)


def interquartile_mean(scores: Array) -> float:
    """Return the mean of the middle half of all runs. It can leave out a whole task."""
    runs, cut = np.sort(scores, axis=None), scores.size // 4
    return float(runs[cut : len(runs) - cut].mean())


def probability_of_improvement(scores: Array, others: Array) -> float:
    """Return the chance that a run beats another agent's run on the same task. A tie is half."""
    gaps = scores[:, :, None] - others[:, None, :]
    return float(np.mean((gaps > TIE) + 0.5 * (np.abs(gaps) <= TIE)))


def performance_profile(scores: Array) -> Array:
    """Return the share of runs that score above each of `PROFILE_THRESHOLDS`."""
    return (scores.reshape(-1, 1) > PROFILE_THRESHOLDS + TIE).mean(axis=0)
