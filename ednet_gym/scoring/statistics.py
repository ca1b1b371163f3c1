"""Comparing agents over tasks and seeds, after Agarwal et al. (NeurIPS 2021).

Scores are arrays of shape (tasks, seeds).
"""

import math
from typing import NamedTuple

import numpy as np

from ednet_gym._types import Array

RESAMPLES = 2000
PROFILE_THRESHOLDS = np.arange(-50, 101, 2.5)
_TIE = 1e-4  # scores closer than this differ only by a solver's rounding


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def random_indices(source: np.random.PCG64, size: int, shape: tuple[int, ...]) -> Array:
    """Uniform draws below `size` from the raw stream, so that published intervals never change."""
    return (source.random_raw(math.prod(shape)) % size).astype(np.int64).reshape(shape)


def interquartile_mean(scores: Array) -> Array:
    """The mean of the middle half of the runs, over the last two axes."""
    runs = np.sort(scores.reshape(*scores.shape[:-2], -1), axis=-1)
    cut = runs.shape[-1] // 4
    middle: Array = runs[..., cut : runs.shape[-1] - cut].mean(axis=-1)
    return middle


def iqm_interval(scores: Array, seed: int = 0) -> Interval:
    """The interquartile mean and its 95% interval, resampling seeds within each task."""
    picks = random_indices(np.random.PCG64(seed), scores.shape[1], (RESAMPLES, *scores.shape))
    resampled = scores[np.arange(len(scores))[:, None], picks]
    low, high = np.quantile(interquartile_mean(resampled), [0.025, 0.975])
    return Interval(float(interquartile_mean(scores)), float(low), float(high))


def probability_of_improvement(scores: Array, others: Array) -> float:
    """The chance that a run beats another agent's run on the same random task. Ties count half."""
    gaps = scores[:, :, None] - others[:, None, :]
    return float(np.mean((gaps > _TIE) + 0.5 * (np.abs(gaps) <= _TIE)))


def performance_profile(scores: Array) -> Array:
    """The share of runs that score above each of `PROFILE_THRESHOLDS`."""
    shares: Array = (scores.reshape(-1, 1) > PROFILE_THRESHOLDS + _TIE).mean(axis=0)
    return shares
