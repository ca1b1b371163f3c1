"""What all estimators share: their arguments, the checks on those, and their kind of result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from ednet_gym.core.errors import EdNetError, require_whole
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.datasets.states import TabularDataset
from ednet_gym.ope.evaluation import Evaluation, Statistic
from ednet_gym.ope.intervals import margin_of_error, standard_error, why_no_interval
from ednet_gym.user_policies import as_policy

MIN_ESS = 10


@dataclass(frozen=True)
class Estimate:
    """A policy's estimated value. Whatever is missing is None, and `note` says why.

    `stderr`, `low` and `high` are given together or not at all. They are given only where the
    interval holds the true value at least nine times in ten.

    Args:
        value: The estimated discounted return.
        low: The lower end of a 95% interval.
        high: The upper end of that interval.
        ess: The effective number of episodes, if the estimator uses importance weights.
        note: A sentence or two on what is missing, and on any reason to doubt the value.
        stderr: The standard error, found by resampling the episodes.

    Example:
        >>> import ednet_gym
        >>> ednet_gym.ope.Estimate(12.5, low=11.0, high=14.0).value
        12.5
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    ess: float | None = None
    note: str = ""
    stderr: float | None = None


class Found(NamedTuple):
    """What an estimator's formula gives. `note` explains a missing value, or warns about one."""

    value: float | None
    ess: float | None = None
    note: str = ""
    statistic: Statistic | None = None  # gives the value again for each resample of the episodes


@dataclass(frozen=True)
class Traits:
    table: bool = False  # It needs a table of states.
    weights: bool = True  # It needs propensities.
    model: bool = False  # It has a model to fall back on where the weights fail.
    memory: bool = False  # It takes a policy with a memory.
    interval: bool = False  # It gives an interval, if enough episodes are effective.


class Estimator(Protocol):
    traits: Traits

    def __call__(
        self,
        data: Dataset,
        policy: Any,
        *,
        horizon: int | None = None,
        resamples: int = 200,
        seed: int = 0,
        min_ess: float = MIN_ESS,
        observation: str | None = None,
    ) -> Estimate: ...


def estimator(**traits: bool) -> Callable[[Callable[[Evaluation], Found]], Estimator]:
    """Turn a formula into an estimator, which keeps the formula's name and docstring."""
    return lambda formula: _make(formula, Traits(**traits))


def _make(formula: Callable[[Evaluation], Found], traits: Traits) -> Any:
    name = formula.__name__

    def estimate(
        data: Dataset,
        policy: Any,
        *,
        horizon: int | None = None,
        resamples: int = 200,
        seed: int = 0,
        min_ess: float = MIN_ESS,
        observation: str | None = None,
    ) -> Estimate:
        if not isinstance(data, Dataset):
            raise EdNetError(f"An estimator takes a Dataset first, not a {type(data).__name__}.")
        if traits.table and not isinstance(data, TabularDataset):
            raise EdNetError(
                f"{name} needs a table of states, and this dataset has none. Use ope.model_based, "
                "which needs neither a table nor propensities."
            )
        require_whole("resamples", resamples, 0)
        require_whole("seed", seed, 0)
        # A probability that is used as a weight must be exact, so every batch is checked.
        policy = as_policy(policy, data, observation, check_always=traits.weights)
        if policy.stateful and not traits.memory:
            raise EdNetError(f"{name} cannot value a policy with a memory. Use ope.model_based.")
        evaluation = Evaluation.of(data, policy, horizon, seed)
        if refusal := why_no_estimate(traits, data):
            return Estimate(None, note=refusal)
        with np.errstate(over="ignore", invalid="ignore"):  # `_report` checks what comes out
            return _report(formula(evaluation), evaluation, traits, resamples, min_ess)

    estimate.__name__ = estimate.__qualname__ = name
    estimate.__module__, estimate.__doc__ = formula.__module__, formula.__doc__
    estimate.__dict__["traits"] = traits
    return estimate


def why_no_estimate(traits: Traits, data: Dataset) -> str:
    """Say why such an estimator can value no policy from this dataset, or return ""."""
    if data.propensities is None:
        # A model needs no propensities. `model_based` warns that such data may be confounded.
        if traits.weights:
            return "There is no estimate, because no propensities were logged. Use model_based."
    elif data.no_estimate:
        return f"There is no estimate, because {data.no_estimate}."
    return ""


def _report(
    found: Found, evaluation: Evaluation, traits: Traits, resamples: int, min_ess: float
) -> Estimate:
    """Give the value unless it cannot be believed, and then the interval on the same terms."""
    value, ess = found.value, found.ess
    if value is None:
        return Estimate(None, ess=ess, note=found.note)
    if not np.isfinite(value):
        note = "There is no estimate, because the weights are too large to represent."
        return Estimate(None, ess=ess, note=note)
    if ess is not None and ess < min_ess - 1e-9 and not traits.model:
        note = (
            f"There is no estimate, because the weights leave {ess:.1f} effective episodes and it "
            f"takes {min_ess:g}. Use model_based for a policy this far from the logger."
        )
        return Estimate(None, ess=ess, note=note)

    estimate = Estimate(value, ess=ess)
    if found.statistic is None:
        reason = "this estimator's bias is often larger than its noise"
    elif not (reason := why_no_interval(evaluation, resamples)):
        stderr = standard_error(found.statistic, evaluation, resamples)
        margin = margin_of_error(stderr, evaluation)
        return replace(estimate, low=value - margin, high=value + margin, stderr=stderr)
    return replace(estimate, note=f"{found.note} There is no interval, because {reason}.".strip())
