"""An estimator's measures and its rank, which follow from its estimates of the candidates.

A missing estimate counts as the worst one that could have been given, so abstaining never pays.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ednet_gym.core.types import Array
from ednet_gym.scoring.statistics import mean_interval

Estimates = Mapping[str, Array]  # by task: seeds × policies × (value, low, high), NaN for none

_DECIMALS = 8  # values that agree this far are tied, whatever the machine's rounding
_LARGEST = 1e100  # an estimate is cut to this, so that its square is finite


class Truths(NamedTuple):
    """What a task's estimates are compared with."""

    values: Array  # each candidate's true value, with a row for each dataset seed
    spans: Array  # for each seed, the difference in return between the scores 0 and 100


@dataclass(frozen=True)
class Mean:
    """A mean over dataset seeds, with its 95% interval if there are several."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Measures:
    """Regret and error are in score points. A case is one candidate on one dataset."""

    rank_correlation: Mean
    among_best: Mean  # the rank correlation within the truly better half of the policies
    regret: Mean
    error: Mean  # the root mean square; there is none unless every case has an estimate
    answered: float  # the share of cases that have an estimate
    intervals: float  # the share of cases that have an interval
    covered: float  # the share of cases that have an interval which holds the true value


@dataclass(frozen=True)
class EstimatorRow(Measures):
    """An estimator on a board. The measures that it inherits are means over the tasks."""

    name: str
    rank: int
    tasks: dict[str, Measures]

    @property
    def worst_task(self) -> str:
        return min(self.tasks, key=lambda task: self.tasks[task].rank_correlation.value or 0)


@dataclass(frozen=True)
class TaskSummary:
    name: str
    policies: int
    lowest: float
    highest: float
    random_regret: float  # the mean regret of picking a policy at random


@dataclass(frozen=True)
class EstimatorStandings:
    seeds: list[int]
    tasks: list[TaskSummary]
    rows: list[EstimatorRow]


def make_standings(
    truths: Mapping[str, Truths], seeds: Sequence[int], estimates: Mapping[str, Estimates]
) -> EstimatorStandings:
    """`truths` goes by task, and `estimates` by the estimator's name."""
    by_seed = {
        name: {task: measure(given[task], *true) for task, true in truths.items()}
        for name, given in estimates.items()
    }
    overall = {name: summed_up(np.mean([*by_seed[name].values()], axis=0)) for name in estimates}
    means = {name: round(m.rank_correlation.value or 0, _DECIMALS) for name, m in overall.items()}
    rows = [
        EstimatorRow(
            **vars(overall[name]),
            name=name,
            rank=1 + sum(other > means[name] for other in means.values()),
            tasks={task: summed_up(figures) for task, figures in by_seed[name].items()},
        )
        for name in sorted(estimates, key=lambda name: (-means[name], name))
    ]
    summaries = [_task_summary(task, true) for task, true in truths.items()]
    return EstimatorStandings(list(seeds), summaries, rows)


def measure(estimates: Array, truths: Array, spans: Array | float) -> Array:
    """An array with a row for each field of `Measures`, and a column for each seed.

    `truths` and `spans` are given for each seed, or once for all of them.
    """
    all_values, lows, highs = np.moveaxis(estimates.clip(-_LARGEST, _LARGEST), -1, 0)
    truths, spans = np.broadcast_to(truths, all_values.shape), np.broadcast_to(spans, len(lows))
    columns = []
    for values, low, high, true, span in zip(all_values, lows, highs, truths, spans, strict=True):
        better = true >= np.median(true)
        column = [
            rank_correlation(values, true),
            rank_correlation(values[better], true[better]),
            _regret(values, 100 * (true.max() - true) / span),
            100 * np.sqrt(np.mean((values - true) ** 2)) / span,
            np.mean(~np.isnan(values)),
            np.mean(~np.isnan(low + high)),
            np.mean((low <= true) & (true <= high)),
        ]
        columns.append(column)
    return np.array(columns).T


def summed_up(by_seed: Array) -> Measures:
    correlation, among_best, regret, error, *shares = by_seed
    means = (_mean(correlation, -1, 1), _mean(among_best, -1, 1), _mean(regret), _mean(error))
    return Measures(*means, *(float(share.mean()) for share in shares))


def rank_correlation(values: Array, truths: Array) -> float:
    """Spearman's correlation, with ties broken at random and each NaN where it does most harm."""
    middle, given = (len(truths) - 1) / 2, ~np.isnan(values)
    true_ranks = np.empty(len(truths))
    true_ranks[truths.argsort()] = _tie_means(truths, truths.argsort().argsort() - middle)
    ordered = _tie_means(values[given], true_ranks[given])
    missing = np.sort(true_ranks[~given])[::-1]

    # least[i, j] is the least Σ rank × true rank of the first i + j places, if j of them are NaN.
    least = np.full((len(ordered) + 1, len(missing) + 1), np.inf)
    least[0, 0] = 0
    for i, j in product(*map(range, least.shape)):
        rank = i + j - 1 - middle
        if i:
            least[i, j] = least[i - 1, j] + rank * ordered[i - 1]
        if j:
            least[i, j] = min(least[i, j], least[i, j - 1] + rank * missing[j - 1])
    return float(least[-1, -1] / (true_ranks @ true_ranks or 1))


def _task_summary(task: str, truths: Truths) -> TaskSummary:
    """Each figure is a mean over the seeds."""
    values, spans = truths
    lowest, highest = values.min(axis=1), values.max(axis=1)
    regret = 100 * (highest - values.mean(axis=1)) / spans
    return TaskSummary(task, values.shape[1], lowest.mean(), highest.mean(), regret.mean())


def _tie_means(keys: Array, values: Array) -> Array:
    """The values in the order of their keys. Those whose keys tie all become their mean."""
    _, ties, sizes = np.unique(keys.round(_DECIMALS), return_inverse=True, return_counts=True)
    return np.repeat(np.bincount(ties, values) / sizes, sizes)


def _regret(values: Array, losses: Array) -> float:
    """Return the score that is lost by choosing the policy with the highest estimate.

    If a policy has no estimate and would lose more, we assume that it was chosen instead.
    """
    given = ~np.isnan(values)
    return float(max([*_tie_means(values[given], losses[given])[-1:], *losses[~given]]))


def _mean(by_seed: Array, least: float = 0, most: float = np.inf) -> Mean:
    if np.isnan(by_seed).any():
        return Mean(None)
    if len(by_seed) == 1:
        return Mean(float(by_seed[0]))
    value, low, high = mean_interval(by_seed)
    return Mean(value, float(max(low, least)), float(min(high, most)))
