"""The estimators' formulas.

The ratio ρ of a step is the policy's probability of the logged action, divided by the logger's.
The weight wᵢₜ is the product of episode i's ratios up to step t, and wᵢ is that product over the
whole episode. Gᵢ is the episode's discounted return.
"""

from collections.abc import Iterable

import numpy as np

from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.datasets.states import TabularDataset
from ednet_gym.ope.estimator import Found, estimator
from ednet_gym.ope.evaluation import Evaluation, Statistic, marginalized, weighted_by_step
from ednet_gym.ope.fitted_q import FittedQ
from ednet_gym.ope.learned_table import LearnedTable
from ednet_gym.ope.simulation import simulated_value

_NO_WEIGHT = Found(
    None,
    ess=0.0,
    note="There is no estimate, because no logged episode follows the policy, so all weights are "
    "0. Use model_based for a policy this far from the logger.",
)


@estimator(weights=False, memory=True)
def model_based(e: Evaluation) -> Found:
    """Fit a simulator to the dataset, and find the policy's return in that simulator.

    It works on every suite, for policies with or without a memory, and needs no propensities. The
    simulator is fitted once for each dataset object, so further policies are quick to value.

    Args:
        data: The logged episodes.
        policy: A function from observations to actions or probabilities, a trained d3rlpy or
            Stable-Baselines3 model, an array, or an object with `reset` and `act`.
        horizon: If it is given, only the return of this many first steps is estimated.
        resamples: It has no effect here. All estimators take the same keywords.
        seed: It decides the 500 simulated students, who are the same for every policy.
        min_ess: It has no effect here.
        observation: The kind of observation that a function is given. The default is "onehot", or
            "flat" on Review.

    Returns:
        An `Estimate` of the discounted return, in the dataset's own rewards. It has no interval,
        because the simulator's bias is unknown. Its `note` warns if the policy chooses what the
        logs never show. The value is None if nearly all of its steps do, or with fewer than 20
        episodes.

    Raises:
        EdNetError: The policy does not give valid actions or probabilities.

    Example:
        >>> import ednet_gym
        >>> data = ednet_gym.load_dataset("review-narrow-v0", seed=100)
        >>> def in_turn(observations):  # the question with the fewest attempts
        ...     return observations[:, :, 0].argmin(axis=1)
        >>> round(ednet_gym.ope.model_based(data, in_turn, observation="questions").value)
        5
    """
    return simulated_value(e)


@estimator(interval=True)
def wis(e: Evaluation) -> Found:
    """Weighted importance sampling: Σ wᵢGᵢ ÷ Σ wᵢ.

    Gᵢ is the discounted return of episode i. Its weight wᵢ is the product, over its steps, of the
    policy's probability of the logged action divided by the logger's.

    Args:
        data: The logged episodes.
        policy: A function from observations to actions or probabilities, a trained d3rlpy or
            Stable-Baselines3 model, or an array. It may not have a memory.
        horizon: If it is given, only the return of this many first steps is estimated.
        resamples: The standard error comes from this many resamples of the episodes. With fewer
            than 20, there is none.
        seed: It decides the resamples.
        min_ess: With fewer effective episodes than this, importance sampling gives no value.
        observation: The kind of observation that a function is given. The default is "onehot", or
            "flat" on Review.

    Returns:
        An `Estimate` of the discounted return, over episodes that are truncated as the logged ones
        are. It has an interval only if the policy is close to the logger.

    Raises:
        EdNetError: The policy has a memory, or does not give valid actions or probabilities.

    Example:
        >>> import ednet_gym
        >>> data = ednet_gym.load_dataset("base-behavior-v0", seed=100)
        >>> logger = ednet_gym.load_mdp(data.model).behavior
        >>> round(ednet_gym.ope.wis(data, logger, horizon=10).value, 1)
        2.1
    """

    def statistic(draws: Array) -> Array:
        # Each resample is scaled by its own largest weight, so that none overflows.
        logs = np.where(draws > 0, e.final_log_weights[:, None], -np.inf)
        weights = draws * np.exp(logs - logs.max(axis=0))
        return e.returns @ weights / weights.sum(axis=0)

    return _resampled(e, statistic) if e.ess else _NO_WEIGHT


@estimator(interval=True)
def ois(e: Evaluation) -> Found:
    """Ordinary importance sampling: the mean of wᵢGᵢ.

    It takes the same arguments as `wis`.
    """
    terms = np.exp(e.final_log_weights) * e.returns
    return _resampled(e, _mean(terms)) if e.ess else _NO_WEIGHT


@estimator(interval=True)
def pdis(e: Evaluation) -> Found:
    """Per-decision importance sampling: the mean of Σₜ γᵗ wᵢₜ rᵢₜ.

    Each reward is weighted by the steps up to it. It takes the same arguments as `wis`.
    """
    terms = e.per_episode(np.exp(e.log_weights) * e.discounted(e.data.rewards))
    return _resampled(e, _mean(terms)) if np.isfinite(e.log_weights).any() else _NO_WEIGHT


@estimator(interval=True)
def wpdis(e: Evaluation) -> Found:
    """Weighted per-decision importance sampling: Σₜ γᵗ (Σᵢ wᵢₜ rᵢₜ ÷ Σᵢ wᵢₜ).

    It takes the same arguments as `wis`.
    """
    statistic = weighted_by_step(e, e.log_weights, e.data.rewards)
    return _resampled(e, statistic) if np.isfinite(e.log_weights).any() else _NO_WEIGHT


@estimator(table=True, model=True)
def dr(e: Evaluation) -> Found:
    """Doubly robust: the mean of Σₜ γᵗ (wᵢₜ (rᵢₜ − Qᵢₜ) + wᵢ,ₜ₋₁ Vᵢₜ), with Q and V from FQE.

    It takes the same arguments as `wis`, and needs a table of states.
    """
    q_values, values = FittedQ(e).along_episodes()
    surprises = np.exp(e.log_weights) * (e.data.rewards - q_values)
    expectations = np.exp(e.earlier_log_weights) * values
    return Found(float(e.per_episode(e.discounted(surprises + expectations)).mean()), e.ess)


@estimator(table=True, model=True)
def wdr(e: Evaluation) -> Found:
    """Weighted doubly robust: the weights of each step are divided by their sum over episodes.

    It takes the same arguments as `wis`, and needs a table of states.
    """
    q_values, values = FittedQ(e).along_episodes()
    surprises = weighted_by_step(e, e.log_weights, e.data.rewards - q_values)
    expectations = weighted_by_step(e, e.earlier_log_weights, values)
    return Found(_of_all_episodes(e, surprises) + _of_all_episodes(e, expectations), e.ess)


@estimator(table=True, weights=False)
def fqe(e: Evaluation) -> Found:
    """Tabular fitted Q evaluation. It uses no propensities.

    If an action was never logged in a state, it pays its mean reward over all states, and leads
    where that state does on average. It takes the same arguments as `wis`, and needs a table of
    states.
    """
    return Found(FittedQ(e).start_value())


@estimator(table=True, weights=False)
def sfqe(e: Evaluation) -> Found:
    """Smoothed FQE. It adds ten imaginary steps to each state and action, so rare ones count less.

    A pair is a state and an action, and the borrowed steps are those that `fqe` assumes for a pair
    that was never logged. It takes the same arguments as `wis`, and needs a table of states.
    """
    # Ten was the best of eight values on base-behavior-v0, with seeds 100 to 102.
    return Found(FittedQ(e, prior_steps=10).start_value())


@estimator(table=True, weights=False)
def gfqe(e: Evaluation) -> Found:
    """FQE that generalizes over features, by backing up values through learned decision trees.

    Tabular FQE knows a state and an action only by their own logged steps. Here a regression and
    decision trees over the features predict the reward and the next state, even where none was
    logged. It takes the same arguments as `wis`, and needs a table of states but no propensities.
    """
    return Found(LearnedTable(e.data).solve(e.table, e.step_weights).value)


@estimator(table=True)
def hybrid(e: Evaluation) -> Found:
    """The model of gfqe, corrected by the importance weights of each step and the one before it.

    The model's errors in predicting outcomes are fitted again with those weights, and added back.
    That undoes confounding within two steps, and leaves the long range to the model. The weights
    are those of the policy mixed half and half with random actions, so that every step counts. The
    value is still that of the policy itself. It takes the same arguments as `wis`, and needs a
    table of states.
    """
    data = e.data
    ratios = data._logged_probabilities(e.policy.softened(0.5)) / data.propensities
    weights = ratios * np.where(data.steps == 0, 1, np.roll(ratios, 1))
    return Found(LearnedTable(data, weights).solve(e.table, e.step_weights).value)


@estimator(table=True)
def mis(e: Evaluation) -> Found:
    """Marginalized importance sampling (Xie et al., 2019), self-normalized at each step.

    A step's weight is its own ratio times the mean weight of the episodes that are now in its
    state. Ratios are therefore averaged over paths, instead of multiplied along one. The effective
    sample size is a mean over the steps. It takes the same arguments as `wis`, and needs a table of
    states.
    """
    value, ess = marginalized(e)
    return Found(value, ess) if ess else _NO_WEIGHT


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
    "gfqe": gfqe,
    "hybrid": hybrid,
    "model_based": model_based,
}

# `benchmark` lets these choose among an agent's settings. There are one or two of each family.
SELECTORS = ("model_based", "wis", "wdr", "fqe", "sfqe", "gfqe", "hybrid")


def applicable(names: Iterable[str], data: Dataset) -> tuple[str, ...]:
    """Return those of the named estimators that take this kind of dataset."""
    has_table = isinstance(data, TabularDataset)
    return tuple(name for name in names if has_table or not ESTIMATORS[name].traits.table)


def _mean(terms: Array) -> Statistic:
    return lambda draws: terms / len(terms) @ draws


def _of_all_episodes(e: Evaluation, statistic: Statistic) -> float:
    return float(statistic(np.ones((e.data.n_episodes, 1)))[0])


def _resampled(e: Evaluation, statistic: Statistic) -> Found:
    return Found(_of_all_episodes(e, statistic), e.ess, statistic=statistic)
