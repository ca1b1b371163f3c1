"""Inferring a student's present ability in each topic from their answers.

A student has a general ability, and an ability in each topic that starts out near it. After every
answer there is a small chance that the ability in that topic jumps, because the student has
learned it or lost it. Recent answers therefore count more than old ones, but only when the two
disagree. A student whose record is steady is judged by all of it.

Abilities are logits, and every distribution here is a row of probabilities on a grid of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ednet_gym.core.arrays import normalized
from ednet_gym.core.types import Array

JUMP_PROBABILITY = 0.01  # after each answer
JUMP_SD = 2.0  # going from 20% correct to 85% is a jump of 3.1
_TAILS = 4  # degrees of freedom of a t distribution, which lets a few students have a real gap
# Ten factors of at least exp(-60) cannot underflow, and rescaling less often halves the time.
_LEAST_LOG, _RESCALE_EVERY = -60, 10


def offset_weights(offsets: Array, sd: float) -> Array:
    """How likely an ability in a topic is to lie this far from the general one, up to a factor."""
    return (1 + (offsets / sd) ** 2 / (_TAILS - 2)) ** (-(_TAILS + 1) / 2)


@dataclass(frozen=True, eq=False)
class Posterior:
    """What one student's answers say about their present ability in each topic."""

    rows: Array  # one for each topic with answers, and a last one that serves for any other topic
    places: Mapping[int, int]  # the row of each topic with answers

    def rows_of(self, topics: Array) -> Array:
        return np.array([self.places.get(topic, -1) for topic in topics.tolist()], dtype=np.intp)

    def in_topics(self, topics: Array) -> Array:
        """The distribution of the student's ability in each of these topics."""
        return self.rows[self.rows_of(topics)]


@dataclass(frozen=True, eq=False)
class AbilityPrior:
    """What we expect of a student before seeing any answer.

    Attributes:
        grid: The values that an ability in a topic can take.
        log_general: The log probability of each general ability, up to a constant. A model with
            another hidden trait, such as memory, gives that trait a leading axis here and in the
            likelihoods, and finds it again in the posterior.
        given_general: For each general ability (rows), the distribution of the first ability in
            a topic.
    """

    grid: Array
    log_general: Array
    given_general: Array

    def posterior(self, topics: Array, log_likelihoods: Array) -> Posterior:
        """Infer the abilities from answers, oldest first.

        Each answer has a topic, and a log likelihood for every ability on the grid.
        """
        order = topics.argsort(kind="stable")
        answered, starts = np.unique(topics[order], return_index=True)
        log_likelihoods = log_likelihoods[order].astype(np.float64)

        # Every topic is evidence on the general ability. Each topic then starts from what the
        # other topics say, and follows its own answers.
        by_topic = _scaled(np.add.reduceat(log_likelihoods, starts))
        evidence = np.log(by_topic @ self.given_general.T)
        log_general = self.log_general + evidence.sum(axis=0, keepdims=True)
        rows = _scaled(np.concatenate([log_general - evidence, log_general])) @ self.given_general
        for row, likelihoods in enumerate(np.split(_scaled(log_likelihoods), starts)[1:]):
            rows[row] = self._after(rows[row], likelihoods)
        rows[-1] /= rows[-1].sum()
        return Posterior(rows, {topic: row for row, topic in enumerate(answered.tolist())})

    def _after(self, belief: Array, likelihoods: Array) -> Array:
        """Update a belief about one topic with each answer in turn, allowing a jump after it."""
        for start in range(0, len(likelihoods), _RESCALE_EVERY):
            for likelihood in likelihoods[start : start + _RESCALE_EVERY]:
                belief = (belief * likelihood).dot(self._jumps)
            belief /= belief.sum()
        return belief

    @cached_property
    def _jumps(self) -> Array:
        """The probability of each ability after an answer (columns), given the one before."""
        sizes = normalized(np.exp(-0.5 * ((self.grid - self.grid[:, None]) / JUMP_SD) ** 2))
        return (1 - JUMP_PROBABILITY) * np.eye(len(self.grid)) + JUMP_PROBABILITY * sizes


def _scaled(logs: Array) -> Array:
    """Undo the logarithm, and scale each entry of the first axis so that it peaks at 1."""
    peaks = logs.max(axis=tuple(range(1, logs.ndim)), keepdims=True)
    return np.exp(np.maximum(logs - peaks, _LEAST_LOG))
