"""What every off-policy estimator starts from: a policy's weights along a dataset's episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym.core.errors import require_whole
from ednet_gym.core.policies import Policy
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.user_policies import as_policy, policy_table

_LOG_HUGE = 200  # the exponential of this can still be squared
_NEGLIGIBLE = 1e-13  # below this discount, later steps cannot change the sum

# A statistic takes how often each episode was drawn, with a row for each episode and a column for
# each resample. It returns a value for each resample.
Statistic = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One policy on one dataset, up to a horizon.

    The quantity to estimate is Σₜ γᵗ survival[t] E[rₜ]. `survival` is the probability that an
    episode has not been truncated yet. Whoever collected the data decided that, so it is the same
    for every policy. Termination depends on the policy, and is part of E[rₜ].
    """

    whole_data: Dataset
    policy: Policy
    horizon: int | None
    seed: int

    @classmethod
    def of(cls, data: Dataset, policy: Any, horizon: int | None, seed: int = 0) -> "Evaluation":
        if horizon is not None:
            require_whole("horizon", horizon, 1)
        policy = as_policy(policy, data, check_always=True)
        return cls(data, policy if policy.stateful else data._as_executed(policy), horizon, seed)

    @cached_property
    def data(self) -> Any:
        """The steps before the horizon. It is a `TabularDataset` if the estimator needs one."""
        whole = self.whole_data
        return whole if self.horizon is None else whole._select(whole.steps < self.horizon)

    @property
    def table(self) -> Array:
        return policy_table(self.policy, self.data)

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.data._offsets)

    def rows_at(self, step: int) -> Array:
        """Return the row of this step in each episode that lasts so long."""
        return self.data._offsets[:-1][self.lengths > step] + step

    @cached_property
    def step_weights(self) -> Array:
        """γᵗ survival[t], for as many steps as matter."""
        survival = self.whole_data.survival[: self.horizon]
        discounts = self.whole_data.gamma ** np.arange(len(survival))
        return (discounts * survival)[discounts >= _NEGLIGIBLE]

    @cached_property
    def returns(self) -> Array:
        """Each logged episode's discounted return."""
        return self.per_episode(self.discounted(self.data.rewards))

    @cached_property
    def ratios(self) -> Array:
        """The policy's probability of each logged action, divided by the logger's."""
        return self.data._logged_probabilities(self.policy) / self.data.propensities

    @cached_property
    def log_weights(self) -> Array:
        """The log of the product of an episode's ratios up to each step, which may be -inf."""
        data, impossible = self.data, self.ratios == 0

        def running(values: Array) -> Array:
            totals, starts = np.cumsum(values), data._offsets[:-1]
            return totals - (totals[starts] - values[starts])[data.episodes]

        logs = running(np.log(np.where(impossible, 1, self.ratios)))
        return np.where(running(impossible.astype(np.int64)) > 0, -np.inf, logs)

    @cached_property
    def earlier_log_weights(self) -> Array:
        """The log weight of the step before each step, and 0 at the start of an episode."""
        return np.where(self.data.steps == 0, 0, np.roll(self.log_weights, 1))

    @cached_property
    def final_log_weights(self) -> Array:
        return self.log_weights[self.data._last]

    @cached_property
    def ess(self) -> float:
        """The effective number of episodes, judged by their final weights."""
        return _effective_size(self.final_log_weights)

    def longest_horizon(self, min_ess: float) -> int:
        """Return how many first steps leave this many effective episodes. It reads no reward."""
        starts = self.data._offsets[:-1]
        for step in range(self.lengths.max()):
            so_far = self.log_weights[starts + np.minimum(step, self.lengths - 1)]
            if _effective_size(so_far) < min_ess:
                return step
        return int(self.lengths.max())

    def discounted(self, values: Array) -> Array:
        return values * self.data.gamma**self.data.steps

    def per_episode(self, values: Array) -> Array:
        return np.bincount(self.data.episodes, values)


def weighted_by_step(e: Evaluation, log_weights: Array, values: Array) -> Statistic:
    """Σₜ γᵗ (Σᵢ wᵢₜ xᵢₜ ÷ Σᵢ wᵢₜ). An episode that has ended keeps its last weight, with x = 0."""
    data, lengths, n_steps = e.data, e.lengths, e.lengths.max()
    ended = np.flatnonzero(lengths < n_steps)

    # Each step's weights are divided by their largest, so that none overflows.
    top_ended = np.full(n_steps, -np.inf)
    np.maximum.at(top_ended, lengths[ended], e.final_log_weights[ended])
    top = np.maximum.accumulate(top_ended)
    np.maximum.at(top, data.steps, log_weights)
    top[top == -np.inf] = 0

    def by_step(entries: Array, steps: Array, episodes: Array) -> csr_matrix:
        return csr_matrix((entries, (steps, episodes)), shape=(n_steps, data.n_episodes))

    scaled = np.exp(log_weights - top[data.steps])
    weights = by_step(scaled, data.steps, data.episodes)
    terms = by_step(scaled * e.discounted(values), data.steps, data.episodes)
    last = np.exp(e.final_log_weights[ended] - np.nan_to_num(top_ended[lengths[ended]], neginf=0))
    endings = by_step(last, lengths[ended], ended)

    def statistic(draws: Array) -> Array:
        with np.errstate(divide="ignore"):
            held = np.logaddexp.accumulate(np.log(endings @ draws) + top_ended[:, None], axis=0)
        totals: Array = _ratio(terms @ draws, weights @ draws + np.exp(held - top[:, None]))
        return np.asarray(totals.sum(axis=0))

    return statistic


def marginalized(e: Evaluation) -> tuple[float, float]:
    """Return the value and the effective sample size of marginalized importance sampling."""
    data = e.data
    value = ess = scale = 0.0
    going = 1.0  # the probability that the policy's episode has not terminated
    lengths, weights = e.lengths, np.ones(data.n_episodes)
    for step, step_weight in enumerate(e.step_weights[: lengths.max()]):
        reached, rows = lengths > step, e.rows_at(step)
        lengths, weights = lengths[reached], weights[reached]

        # The episodes that are now in one state share their mean weight.
        _, group = np.unique(data.states[rows], return_inverse=True)
        weights = (np.bincount(group, weights) / np.bincount(group))[group] * e.ratios[rows]
        weights = _ratio(weights, weights.sum())

        share = step_weight * going
        value += share * (data.rewards[rows] @ weights)
        ess += share * _ratio(np.ones(()), weights @ weights)
        scale += share
        going *= 1 - data.terminated[rows] @ weights
    return float(value), float(ess / scale)


def _ratio(top: Array, bottom: Array) -> Array:
    """Return top ÷ bottom, or 0 where there is no weight to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _effective_size(log_weights: Array) -> float:
    """Return (Σ w)² ÷ Σ w², counting any weight that is clearly missing as one more episode.

    Weights should have a mean of 1. If their mean is well below that, the policy's typical episodes
    were not logged, however even the weights are. On the Course, this happens when only the
    students who left at once never strayed from the policy.
    """
    top = log_weights.max()
    if top == -np.inf:
        return 0.0
    weights = np.exp(log_weights - top)
    total, squares = weights.sum(), weights @ weights
    expected = len(weights) * np.exp(min(-top, _LOG_HUGE))
    missing = max(expected - total - 2 * np.sqrt(squares), 0)  # beyond two standard errors
    return float((total + missing) ** 2 / (squares + missing**2))
