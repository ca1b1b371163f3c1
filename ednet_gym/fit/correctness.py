"""P(correct | state, action) for the pooled estimator."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix, diags
from scipy.special import expit

from ednet_gym._types import Array
from ednet_gym.fit.tally import Tally
from ednet_gym.mdp.actions import CORRECT, WRONG
from ednet_gym.mdp.observations import observation_table

PRIOR_ANSWERS = 100
RIDGE = 1.0


def correct_probabilities(tally: Tally) -> Array:
    """A pair's own answers, plus pseudo-answers from a logistic fit on features and action."""
    correct = tally.outcome_counts[:, :, CORRECT]
    answers = correct + tally.outcome_counts[:, :, WRONG]
    onehot = csr_matrix(observation_table(tally.state_bins, tally.bins, "onehot"), dtype=float)
    prior = expit(_logits(onehot, correct, answers))
    chances: Array = (correct + PRIOR_ANSWERS * prior) / (answers + PRIOR_ANSWERS)
    return chances


def _logits(onehot: csr_matrix, correct: Array, answers: Array) -> Array:
    """Ridge regression of logit(s, a) = onehot(s) · u + v(a), without listing the pairs."""
    split = onehot.shape[1]

    def logits(weights: Array) -> Array:
        table: Array = (onehot @ weights[:split])[:, None] + weights[split:]
        return table

    def loss(weights: Array) -> tuple[float, Array]:
        z = logits(weights)
        excess = answers * expit(z) - correct
        gradient = np.concatenate([onehot.T @ excess.sum(axis=1), excess.sum(axis=0)])
        value = (answers * np.logaddexp(0, z) - correct * z).sum() + RIDGE / 2 * weights @ weights
        return float(value), gradient + RIDGE * weights

    def hessian(weights: Array) -> Array:
        chances = expit(logits(weights))
        spread = answers * chances * (1 - chances)
        features = (onehot.T @ diags(spread.sum(axis=1)) @ onehot).toarray()
        cross = onehot.T @ spread
        blocks = np.block([[features, cross], [cross.T, np.diag(spread.sum(axis=0))]])
        curvature: Array = blocks + RIDGE * np.eye(len(weights))
        return curvature

    start = np.zeros(split + answers.shape[1])
    return logits(minimize(loss, start, jac=True, hess=hessian, method="trust-exact").x)
