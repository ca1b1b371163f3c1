"""Off-policy estimators of a policy's discounted return over episodes as long as the logged ones.

Each is called as `estimator(data, policy, *, horizon=None, resamples=200, seed=0, min_ess=10)` and
returns an `Estimate`. The policy is taken as it is, with no softening. `horizon` keeps each
episode's first steps. Under an effective sample size of `min_ess` no interval is given, because
the bootstrap then rarely covers the truth.

In the formulas, wᵢₜ is the product of π(a|s) ÷ behavior(a|s) over episode i's steps up to t, wᵢ
that product over the whole episode, and Gᵢ its discounted return.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym._types import Array
from ednet_gym.offline.dataset import Dataset
from ednet_gym.scoring.estimate import (
    MIN_ESS,
    Estimate,
    Evaluation,
    Statistic,
    summarize,
)
from ednet_gym.scoring.fitted_q import FittedQ

__all__ = [
    "ESTIMATORS",
    "Estimate",
    "dr",
    "fqe",
    "mis",
    "ois",
    "pdis",
    "sfqe",
    "wdr",
    "wis",
    "wpdis",
]

_NO_WEIGHT = "no estimate: all weights are 0, since no logged episode follows the policy"

# A statistic, or None where it has no value, and the effective sample size if there are weights.
_Formula = tuple[Statistic | None, float | None]


class Estimator(Protocol):
    def __call__(
        self,
        data: Dataset,
        policy: Any,
        *,
        horizon: int | None = None,
        resamples: int = 200,
        seed: int = 0,
        min_ess: float = MIN_ESS,
    ) -> Estimate: ...


def _estimator(formula: Callable[[Evaluation], _Formula]) -> Estimator:
    def estimate(
        data: Dataset,
        policy: Any,
        *,
        horizon: int | None = None,
        resamples: int = 200,
        seed: int = 0,
        min_ess: float = MIN_ESS,
    ) -> Estimate:
        evaluation = Evaluation.of(data, policy, horizon)
        with np.errstate(over="ignore", invalid="ignore"):  # `summarize` checks what comes out
            statistic, ess = formula(evaluation)
            if statistic is None:
                return Estimate(None, ess=ess, note=_NO_WEIGHT)
            return summarize(statistic, data.n_episodes, ess, resamples, seed, min_ess)

    estimate.__name__ = estimate.__qualname__ = formula.__name__
    estimate.__doc__ = formula.__doc__
    return estimate


@_estimator
def ois(e: Evaluation) -> _Formula:
    """Ordinary importance sampling: the mean of wᵢGᵢ."""
    returns = e.per_episode(e.discounted(e.data.rewards))
    return _mean(np.exp(e.final_log_weights) * returns) if e.ess else None, e.ess


@_estimator
def wis(e: Evaluation) -> _Formula:
    """Weighted importance sampling: Σ wᵢGᵢ ÷ Σ wᵢ."""
    returns = e.per_episode(e.discounted(e.data.rewards))

    def statistic(draws: Array) -> Array:
        # Scaled within each resample, which may lack the episode that dwarfs the others.
        logs = np.where(draws > 0, e.final_log_weights[:, None], -np.inf)
        weights = draws * np.exp(logs - logs.max(axis=0))
        values: Array = returns @ weights / weights.sum(axis=0)
        return values

    return statistic if e.ess else None, e.ess


@_estimator
def pdis(e: Evaluation) -> _Formula:
    """Per-decision importance sampling: the mean of Σₜ γᵗ wᵢₜ rᵢₜ."""
    terms = e.per_episode(np.exp(e.log_weights) * e.discounted(e.data.rewards))
    return _mean(terms) if np.isfinite(e.log_weights).any() else None, e.ess


@_estimator
def wpdis(e: Evaluation) -> _Formula:
    """Weighted per-decision importance sampling: Σₜ γᵗ (Σᵢ wᵢₜ rᵢₜ ÷ Σᵢ wᵢₜ)."""
    statistic = _weighted_by_step(e, e.log_weights, e.data.rewards)
    return statistic if np.isfinite(e.log_weights).any() else None, e.ess


@_estimator
def dr(e: Evaluation) -> _Formula:
    """Doubly robust: the mean of Σₜ γᵗ (wᵢₜ (rᵢₜ − Qᵢₜ) + wᵢ,ₜ₋₁ Vᵢₜ), with Q and V from FQE."""
    q_values, values = FittedQ(e).along_episodes()
    surprises = np.exp(e.log_weights) * (e.data.rewards - q_values)
    return _mean(e.per_episode(e.discounted(surprises + np.exp(_earlier(e)) * values))), e.ess


@_estimator
def wdr(e: Evaluation) -> _Formula:
    """Weighted doubly robust: `dr` with the weights of each step normalized over episodes."""
    q_values, values = FittedQ(e).along_episodes()
    surprises = _weighted_by_step(e, e.log_weights, e.data.rewards - q_values)
    expectations = _weighted_by_step(e, _earlier(e), values)
    return lambda draws: surprises(draws) + expectations(draws), e.ess


@_estimator
def fqe(e: Evaluation) -> _Formula:
    """Tabular fitted Q evaluation. It uses no propensities."""
    return FittedQ(e).start_values, None


@_estimator
def sfqe(e: Evaluation) -> _Formula:
    """Smoothed FQE: each pair borrows ten steps, so that a rare one cannot decide the estimate."""
    return FittedQ(e, prior_steps=10).start_values, None


@_estimator
def mis(e: Evaluation) -> _Formula:
    """Marginalized importance sampling (Xie et al., 2019), self-normalized at each step.

    A step's weight is its own ratio times the mean weight of the episodes now in its state, so
    ratios are averaged over paths rather than multiplied along one. The effective sample size is
    the mean over steps, weighted as the steps' rewards are.
    """
    data = e.data
    starts, lengths = data.offsets[:-1], np.diff(data.offsets)

    def sweep(draws: Array) -> tuple[Array, Array]:
        value, ess, scale = np.zeros((3, draws.shape[1]))
        total, alive = draws.sum(axis=0), np.arange(len(draws))
        weights = np.ones(draws.shape)
        for step in range(len(e.survival)):
            going = lengths[alive] > step
            alive, draws, weights = alive[going], draws[going], weights[going]
            rows = starts[alive] + step
            _, group = np.unique(data.states[rows], return_inverse=True)
            members = csr_matrix((np.ones(len(rows)), (group, np.arange(len(rows)))))
            weights = _ratio(members @ (draws * weights), members @ draws)[group]
            weights *= e.ratios[rows, None]
            weights = _ratio(weights, (draws * weights).sum(axis=0))
            share = data.gamma**step * draws.sum(axis=0) / total
            value += share * (data.rewards[rows] @ (draws * weights))
            ess += share * _ratio(np.ones(1), (draws * weights**2).sum(axis=0))
            scale += share
        return value, ess / scale

    ess = float(sweep(np.ones((data.n_episodes, 1)))[1][0])
    return (lambda draws: sweep(draws)[0]) if ess else None, ess


ESTIMATORS = {
    "ois": ois,
    "wis": wis,
    "pdis": pdis,
    "wpdis": wpdis,
    "dr": dr,
    "wdr": wdr,
    "fqe": fqe,
    "sfqe": sfqe,
    "mis": mis,
}


def _mean(terms: Array) -> Statistic:
    return lambda draws: terms / len(terms) @ draws


def _ratio(top: Array, bottom: Array) -> Array:
    """top ÷ bottom, and 0 where there is no weight to divide by."""
    quotient: Array = top / np.where(bottom > 0, bottom, np.inf)
    return quotient


def _earlier(e: Evaluation) -> Array:
    """log wᵢ,ₜ₋₁, which is 0 before the first step."""
    return np.where(e.data.steps == 0, 0, np.roll(e.log_weights, 1))


def _weighted_by_step(e: Evaluation, log_weights: Array, values: Array) -> Statistic:
    """Σₜ γᵗ (Σᵢ wᵢₜ xᵢₜ ÷ Σᵢ wᵢₜ). An episode that has ended keeps its last weight, with x = 0."""
    data, n_steps = e.data, len(e.survival)
    lengths = np.diff(data.offsets)
    ended = np.flatnonzero(lengths < n_steps)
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
            kept = np.logaddexp.accumulate(np.log(endings @ draws) + top_ended[:, None], axis=0)
        totals: Array = _ratio(terms @ draws, weights @ draws + np.exp(kept - top[:, None]))
        return np.asarray(totals.sum(axis=0))

    return statistic
