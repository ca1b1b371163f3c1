"""The probabilities of a step's outcomes (wrong, correct, lecture) by state and action."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ednet_gym.core.types import Array
from ednet_gym.datasets.states import TabularDataset

# Each prior is a number of logged steps. With that many, an effect is shrunk by half.
_TERM_PRIOR = 1.0
_PAIR_PRIOR = 100.0
_CORRECTION_PRIOR = 30.0
_LEAST_PROBABILITY = 1e-3


class _Regression:
    """A weighted ridge regression with a term for each action and for each value of a feature.

    The mean of each state and action is then shrunk toward it. The target has a row for each
    outcome.
    """

    def __init__(self, data: TabularDataset, weights: Array, term_prior: float) -> None:
        self.weights, self._shape = weights, data.available.shape
        self._pairs = data.states * data.n_actions + data.actions
        onehot = self._onehot = data.observations("onehot").astype(float)
        counts = self.totals(np.ones((1, len(data))))[0]
        self._own_share = 1 / (counts + _PAIR_PRIOR)
        cross = counts.T @ onehot
        gram = np.block(
            [
                [np.diag(counts.sum(axis=0)), cross],
                [cross.T, onehot.T * counts.sum(axis=1) @ onehot],
            ]
        )
        self._factor = cho_factor(gram + term_prior * np.eye(len(gram)))

    def totals(self, logged: Array) -> Array:
        """Sum a value of each logged step, with its weight, for each state and action."""
        size = self._shape[0] * self._shape[1]
        sums = [np.bincount(self._pairs, self.weights * row, size) for row in logged]
        return np.reshape(sums, (-1, *self._shape))

    def at_steps(self, tables: Array) -> Array:
        return tables.reshape(len(tables), -1)[:, self._pairs]

    def fit(self, logged: Array) -> Array:
        totals = self.totals(logged)
        return (totals + _PAIR_PRIOR * self._additive(totals)) * self._own_share

    def _additive(self, totals: Array) -> Array:
        moments = np.hstack([totals.sum(axis=1), totals.sum(axis=2) @ self._onehot])
        by_action, by_feature = np.split(cho_solve(self._factor, moments.T), [self._shape[1]])
        return by_action.T[:, None, :] + (self._onehot @ by_feature).T[:, :, None]


def outcome_probabilities(data: TabularDataset, weights: Array | None = None) -> Array:
    """Return an array of shape (outcomes, states, actions), from a regression on all logged steps.

    With `weights`, a second regression is fitted to the first one's errors on the weighted steps,
    and added to it. Where the weights leave few steps, the second stays near 0.
    """
    seen = 1.0 * (data.outcomes == np.unique(data.outcomes)[:, None])
    plain = _Regression(data, np.ones(len(data)), _TERM_PRIOR)
    fitted = plain.fit(seen)
    if weights is not None:
        weighted = _Regression(data, _as_effective_steps(weights), _CORRECTION_PRIOR)
        fitted += weighted.fit(seen - plain.at_steps(fitted))

    # An action has only the outcomes that it was seen to have, or any if it was never taken.
    possible = np.array([np.bincount(data.actions, row, data.n_actions) > 0 for row in seen])
    possible |= ~possible.any(axis=0)
    floored = fitted.clip(_LEAST_PROBABILITY) * possible[:, None, :]
    return floored / floored.sum(axis=0)


def _as_effective_steps(weights: Array) -> Array:
    """Scale the weights to sum to their effective sample size, since the priors count steps."""
    shares = np.nan_to_num(weights).clip(np.finfo(float).tiny)
    shares /= shares.max()
    return shares * shares.sum() / (shares @ shares)
