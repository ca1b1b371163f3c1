"""Two regressions that a learned simulator uses. Both are fitted by Newton's method.

Features come in blocks of rows, so that each calculation stays small. No random number is drawn,
so the same data always gives the same model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ednet_gym.core.types import Array

_MAX_ITERATIONS = 30
_TOLERANCE = 0.05  # a gain in log likelihood that is too small to matter
_STEP_PRIOR = 0.5  # the prior standard deviation of the log of each factor in a step's share
_PAYMENT_PRIOR = 10.0  # the same for a payment's own terms, in standard deviations of a payment
_MAX_LOG_SHARE = 20  # keeps a trial step of the search from overflowing
_MOST_EARNED = 3  # in standard deviations of a payment

# An objective takes the coefficients, and returns the loss with its gradient and its curvature.
Objective = Callable[[Array], tuple[float, Array, Array]]


def fit_logistic(features: Sequence[Array], correct: Sequence[Array]) -> Array:
    """Return the coefficients of a logistic regression, each with a standard normal prior."""

    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        loss, gradient = coefficients @ coefficients / 2, coefficients.copy()
        curvature = np.eye(len(coefficients))
        for block, answers in zip(features, correct, strict=True):
            rows = block.astype(float)
            logits = rows @ coefficients
            probabilities = expit(logits)
            loss += np.sum(np.logaddexp(0, logits) - answers * logits)
            gradient += (probabilities - answers) @ rows
            rows *= np.sqrt(probabilities * (1 - probabilities))[:, None]
            curvature += rows.T @ rows
        return float(loss), gradient, curvature

    return _minimize(objective, features[0].shape[1])


class PaymentFeatures(NamedTuple):
    """The features of some payments, each of which pays for several steps."""

    steps: Array  # of shape (payments, steps, features)
    own: Array  # of shape (payments, features), for what belongs to none of the steps


@dataclass(frozen=True, eq=False)
class SumRegression:
    """Predicts a payment as the sum of its steps' shares, plus a linear term of its own.

    A step's share is `scale * exp(features @ step_coefficients)`, so its effects multiply.
    """

    scale: float
    step_coefficients: Array
    own_coefficients: Array

    def predict(self, features: PaymentFeatures) -> tuple[Array, Array]:
        """Return each step's share, and the rest of each payment."""
        logs = np.minimum(features.steps @ self.step_coefficients, _MAX_LOG_SHARE)
        return self.scale * np.exp(logs), features.own @ self.own_coefficients


def fit_sums(features: Sequence[PaymentFeatures], payments: Sequence[Array]) -> SumRegression:
    """Fit by least squares, with a normal prior on each coefficient."""
    paid = np.concatenate(payments)
    _, span, n_step_features = features[0].steps.shape
    spread = float(paid.std()) or 1.0
    # The search starts from equal shares. The steps are not credited with a large constant.
    scale = min(float(np.abs(paid).mean()), _MOST_EARNED * spread) / span
    deviations = [_STEP_PRIOR] * n_step_features
    deviations += [_PAYMENT_PRIOR * spread] * features[0].own.shape[1]
    precisions = 1 / np.square(deviations)

    def regression(coefficients: Array) -> SumRegression:
        return SumRegression(scale, *np.split(coefficients, [n_step_features]))

    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        model, size = regression(coefficients), len(coefficients)
        squares, gradient, curvature = 0.0, np.zeros(size), np.zeros((size, size))
        for block, actual in zip(features, payments, strict=True):
            steps = block.steps.astype(float)
            shares, rest = model.predict(PaymentFeatures(steps, block.own))
            errors = shares.sum(axis=1) + rest - actual
            slopes = np.hstack([(shares[:, None] @ steps)[:, 0], block.own])
            squares += errors @ errors
            gradient += errors @ slopes
            curvature += slopes.T @ slopes
        # The variance of the errors is estimated too. Its floor allows for a perfect fit.
        variance = squares / len(paid) + (spread / 100) ** 2
        return (
            float(len(paid) * np.log(variance) + precisions @ coefficients**2) / 2,
            gradient / variance + precisions * coefficients,
            curvature / variance + np.diag(precisions),
        )

    return regression(_minimize(objective, len(precisions)))


def _minimize(objective: Objective, size: int) -> Array:
    """Take Newton steps from zero, and halve any step that makes the loss worse."""
    best = np.zeros(size)
    loss, gradient, curvature = objective(best)
    step = np.linalg.solve(curvature, gradient)
    for _ in range(_MAX_ITERATIONS):
        if step @ gradient < _TOLERANCE:
            break
        new_loss, new_gradient, curvature = objective(best - step)
        if new_loss < loss:
            best, loss, gradient = best - step, new_loss, new_gradient
            step = np.linalg.solve(curvature, gradient)
        else:
            step = step / 2
    return best
