"""The standard error of importance sampling, and the rules for when it can be believed.

A resample can only repeat what was logged. If a large weight or a large return is possible but was
not logged, both the estimate and its standard error come out too small. Each rule looks for a sign
of that. `scripts/estimator_figures.py` measures how often the remaining intervals hold the truth.
"""

import numpy as np
from scipy.special import stdtrit

from ednet_gym.core.sampling import random_indices, stream
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.ope.evaluation import Evaluation, Statistic

_MIN_RESAMPLES = 20
_MIN_VARIED_EPISODES = 15
_WEIGHTS_AT_ONCE = 2_000_000


def interval_ess(data: Dataset) -> float:
    """Return the number of effective episodes that an interval needs."""
    return max(100, data.n_episodes / 2)


def why_no_interval(evaluation: Evaluation, resamples: int) -> str:
    """Return the reason that an interval could not be believed, or "" if it can."""
    data = evaluation.data
    if data.propensities_estimated:
        return "the propensities are estimated, which adds a bias of unknown size"
    if evaluation.ess < interval_ess(data) - 1e-6:
        return f"it would often miss with fewer than {interval_ess(data):,.0f} effective episodes"

    # Weights average 1, unless the policy takes actions that the logs do not show.
    weights = np.exp(evaluation.final_log_weights)
    if 1 - weights.mean() > 2 * (weights.std() + 0.1) / np.sqrt(len(weights)):
        return "the policy sometimes takes actions that the logs do not show"

    # This counts the episodes that the variance rests on, as the ESS does for the weights.
    returns = evaluation.returns
    squares = (weights * (returns - np.average(returns, weights=weights))) ** 2
    if np.ptp(returns) == 0 or squares.sum() ** 2 < _MIN_VARIED_EPISODES * (squares @ squares):
        return "too few of the logged returns differ from the rest to show how much they vary"
    if resamples < _MIN_RESAMPLES:
        return f"it takes at least {_MIN_RESAMPLES} resamples"
    return ""


def standard_error(statistic: Statistic, evaluation: Evaluation, resamples: int) -> float:
    """Return the statistic's spread over resamples, with an allowance for unseen episodes."""
    count, random, values = evaluation.data.n_episodes, stream(evaluation.seed, "resamples"), []
    batch = max(_WEIGHTS_AT_ONCE // count, 1)
    for done in range(0, resamples, batch):
        chosen = random_indices(random, count, (min(batch, resamples - done), count))
        draws = [np.bincount(row, minlength=count) for row in chosen]
        values.append(statistic(np.column_stack(draws).astype(float)))
    returns, spread = evaluation.returns, np.concatenate(values).std(ddof=1)
    unseen = unseen_margin(returns.mean(), returns.min(), returns.max(), evaluation.ess)
    return float(np.hypot(spread, unseen / 2))


def unseen_margin(mean: Array, lowest: Array, highest: Array, count: float) -> Array:
    """Return how far a mean return could be moved by a kind of episode that the sample lacks.

    A kind that makes up 3 in `count` episodes is missing from one sample in twenty. We suppose that
    it earns 0, or the lowest or highest return seen, whichever is furthest from the mean. Without
    this, an interval misses too often where a few students leave at once, or only a few are paid.
    """
    share = 1 - 0.05 ** (1 / count)
    return share * np.maximum(mean - np.minimum(lowest, 0), np.maximum(highest, 0) - mean)


def margin_of_error(stderr: float, evaluation: Evaluation) -> float:
    """Return half the width of a 95% interval."""
    return float(stdtrit(evaluation.ess - 1, 0.975)) * stderr
