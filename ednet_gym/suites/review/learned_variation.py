"""How the learned simulator's rewards vary around the values that it predicts.

Students differ in ways that their answers do not show, and their rewards do. A policy with a memory
can use that, so simulated rewards must vary as the logged ones do. Each step's predicted share is
multiplied by three random factors with a mean of 1:

- one for the student, who has a factor for first attempts and another for reviews;
- one for that student and that question;
- one for the step alone.

Their variances are fitted to the products of the errors in each pair of one student's payments.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ednet_gym.core.sampling import uniforms
from ednet_gym.core.types import Array
from ednet_gym.suites.review.learned_features import Asked

_MAX_VARIANCE = 1.0  # a larger estimate comes from noise in the rewards, and would swamp the mean


class Factors(NamedTuple):
    """The lasting factors of some students, with a row for each student."""

    by_kind: Array  # a column for first attempts, and one for reviews
    by_question: Array


@dataclass(frozen=True)
class Variation:
    """The variance of each factor, and the correlation between a student's two."""

    first: float = 0.0
    review: float = 0.0
    question: float = 0.0
    step: float = 0.0
    correlation: float = 0.0

    def lasting(self, count: int, n_questions: int, random: np.random.PCG64) -> Factors:
        first, other = ndtri(uniforms(random, 2, count))
        review = self.correlation * first + np.sqrt(1 - self.correlation**2) * other
        by_kind = np.column_stack([_factors(first, self.first), _factors(review, self.review)])
        by_question = _factors(ndtri(uniforms(random, count, n_questions)), self.question)
        return Factors(by_kind, by_question)

    def of_steps(self, lasting: Factors, asked: Asked, random: np.random.PCG64) -> Array:
        """Return the product of the three factors, for steps with a row for each student."""
        by_kind = np.where(asked.is_first, lasting.by_kind[:, :1], lasting.by_kind[:, 1:])
        by_question = np.take_along_axis(lasting.by_question, asked.questions, axis=1)
        return by_kind * by_question * _factors(ndtri(uniforms(random, *by_kind.shape)), self.step)


def fit_variation(blocks: Iterable[tuple[Asked, Array, Array]], n_questions: int) -> Variation:
    """Each block has the steps of some episodes, their predicted shares, and the payments' errors.

    The shares have the shape (episodes, payments, steps), and the errors (episodes, payments).
    """
    gram, moments = np.zeros((5, 5)), np.zeros(5)
    for asked, shares, errors in blocks:
        firsts = (shares * asked.is_first.reshape(shares.shape)).sum(axis=2, keepdims=True)
        reviews = shares.sum(axis=2, keepdims=True) - firsts
        by_question = np.zeros((*errors.shape, n_questions))
        episodes, payments, _ = np.indices(shares.shape)
        np.add.at(by_question, (episodes, payments, asked.questions.reshape(shares.shape)), shares)
        # The covariance of two payments is linear in the factors' variances, with these terms.
        terms = [
            firsts @ firsts.mT,
            reviews @ reviews.mT,
            by_question @ by_question.mT,
            (shares**2).sum(axis=2, keepdims=True) * np.eye(errors.shape[1]),
            firsts @ reviews.mT + reviews @ firsts.mT,
        ]
        flat = np.reshape(terms, (5, -1))
        gram += flat @ flat.T
        moments += flat @ (errors[:, :, None] * errors[:, None, :]).ravel()
    solution = np.linalg.lstsq(gram, moments)[0]
    first, review, question, step = solution[:4].clip(0, _MAX_VARIANCE)
    correlation = np.clip(solution[4] / np.sqrt(first * review), -1, 1) if first * review else 0.0
    return Variation(first, review, question, step, correlation)


def _factors(normals: Array, variance: float) -> Array:
    """Return log-normal factors. Their mean over students is made exactly 1, to lessen noise."""
    factors = np.exp(np.sqrt(np.log1p(variance)) * normals)
    return factors / factors.mean(axis=0)
