"""How likely the logged repeats are under a forgetting curve, and what it predicts for others.

Two hidden terms must be integrated out: z for each pair, and the memory factor m for each student.
Leaving m out would bias the fit whenever timing follows the answers, as under any flashcard
scheduler, because the long gaps would then belong to the students with good memories.

z is summed over Gauss-Hermite nodes. That would not do for m, since a long log pins a student's m
down far more finely than such nodes. Instead we work with the student's *level*, which is
log(stability) + m. Their log likelihood is a smooth function of it, so we compute that at a few
levels, interpolate it with a spline, and integrate it over a fine grid.

Everything is conditional on each pair's first answer, which the Rasch model has explained already.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import log_softmax

from ednet_gym.core.arrays import sigmoid
from ednet_gym.core.types import Array
from ednet_gym.suites.review.memory import ReviewParameters, normal_nodes
from ednet_gym.suites.review.pairs import Pairs

# A gradient has an entry for each of these. It is by the logit of `ceiling`, by `link` itself, and
# by the logarithm of each of the others.
TERMS = ("growth", "decay", "lapse", "link", "ceiling", "spread", "stability", "stability_sd")
LEAST_SD = 0.1  # of the levels. The fine grid cannot show a narrower distribution.

_Z, _Z_WEIGHTS = normal_nodes(7)
# The levels run from four seconds to sixty years. With only 11, the spline's error biases `link`.
_LEVELS = np.linspace(-10, 10, 15)
_FINE_LEVELS = np.linspace(-10, 10, 201)
_SPLINE = make_interp_spline(_LEVELS, np.eye(len(_LEVELS)), k=5)(_FINE_LEVELS)  # (fine, levels)
_PAIRS_A_BLOCK = 192  # so that a block's arrays fit in the processor's cache
_STUDENTS_A_BLOCK = 4096


class Evidence(NamedTuple):
    """What the repeats say under one set of parameters."""

    log_likelihood: float
    gradient: Array
    level_means: Array  # the posterior mean of each student's level
    level_sds: Array


def weigh(pairs: Pairs, parameters: ReviewParameters) -> Evidence:
    """Compute the log likelihood of the pairs' repeats, with z and m integrated out."""
    n_students = int(pairs.students.max(initial=0)) + 1
    by_pair = np.empty((len(_LEVELS), len(pairs)), np.float32)
    slopes = np.empty((6, *by_pair.shape), np.float32)
    for block in pairs.blocks(_PAIRS_A_BLOCK):
        by_pair[:, block], slopes[..., block] = _at_each_level(pairs.select(block), parameters)
    by_student = np.column_stack([np.bincount(pairs.students, row, n_students) for row in by_pair])

    deviations = (_FINE_LEVELS - math.log(parameters.stability)) / parameters.stability_sd
    log_prior = log_softmax(-(deviations**2) / 2)
    # How the prior's logarithm changes with those of `stability` and `stability_sd`.
    prior_slopes = np.column_stack([deviations / parameters.stability_sd, deviations**2])
    prior_slopes -= np.exp(log_prior) @ prior_slopes

    total, prior_gradient = 0.0, np.zeros(2)
    weights, (means, squares) = np.empty_like(by_student), np.empty((2, n_students))
    for start in range(0, n_students, _STUDENTS_A_BLOCK):
        block = slice(start, start + _STUDENTS_A_BLOCK)
        log_totals, posterior = _normalized(by_student[block] @ _SPLINE.T + log_prior)
        total += log_totals.sum()
        prior_gradient += posterior.sum(axis=0) @ prior_slopes
        weights[block] = posterior @ _SPLINE
        means[block], squares[block] = posterior @ _FINE_LEVELS, posterior @ _FINE_LEVELS**2

    # The gradient is the posterior mean of what it would be if the hidden terms were known.
    gradient = np.einsum("tlp,pl->t", slopes, weights[pairs.students])
    sds = np.sqrt((squares - means**2).clip(min=0))
    return Evidence(float(total), np.append(gradient, prior_gradient), means, sds)


def _normalized(logs: Array) -> tuple[Array, Array]:
    """Return the log of the sum of exp(logs) along axis 1, and each entry's share of that sum."""
    largest = logs.max(axis=1, keepdims=True)
    shares = np.exp((logs - largest).clip(min=-60))
    totals = shares.sum(axis=1, keepdims=True)
    return (largest + np.log(totals)).squeeze(1), shares / totals


def _at_each_level(pairs: Pairs, parameters: ReviewParameters) -> tuple[Array, Array]:
    """Return each pair's log likelihood at each level, and its slopes by the first six `TERMS`.

    This follows the equations of `ReviewParameters`, and carries their derivatives along. Arrays
    have the axes (level, z, pair). It takes nearly all of the fit's time, so it uses float32.
    """
    growth, decay, ceiling = parameters.growth, parameters.decay, parameters.ceiling
    spread, scale, log_lapse = parameters.spread, parameters.scale, math.log(parameters.lapse)
    z, first_correct = _Z[:, None], pairs.correct[pairs.starts]
    shape = len(_LEVELS), len(_Z), len(pairs)

    # The first answer gives a belief about z.
    log_odds = (scale * pairs.logits + spread * z).clip(-30, 30)
    prior, room = sigmoid(log_odds), sigmoid(-log_odds)
    log_odds_by_spread = spread * z + (scale - 1 / scale) * pairs.logits
    belief = _Z_WEIGHTS[:, None] * np.where(first_correct, prior, room)
    belief /= belief.sum(axis=0)
    belief_by_spread = (first_correct - prior) * log_odds_by_spread
    belief_by_spread -= (belief * belief_by_spread).sum(axis=0)
    prior, room = prior.astype(np.float32), room.astype(np.float32)

    log_likelihood = np.full(shape, np.log(belief), np.float32)
    by_ceiling, by_log_odds = np.zeros((2, *shape), np.float32)
    first_level = _LEVELS[:, None, None] + parameters.link * z
    log_stability = (first_level + log_lapse * ~first_correct).astype(np.float32)
    # The slopes of log stability and of the log likelihood, by growth, decay, lapse and link.
    stability_slopes, slopes = np.zeros((2, 4, *shape), np.float32)
    stability_slopes[2], stability_slopes[3] = ~first_correct, z

    for number in range(1, pairs.lengths[0]):
        repeats = pairs.attempt(number)
        active = np.s_[..., : len(repeats)]
        correct = pairs.correct[repeats].astype(np.float32)
        log_gap = np.log(pairs.gaps(repeats).clip(min=1e-30)).astype(np.float32)

        ratio = np.exp((log_gap - log_stability[active]).clip(-40, 40))  # gap / stability
        log_recall = -decay * np.log(1 + ratio)
        recalled = np.exp(log_recall)
        recall_slopes = decay * recalled * (ratio / (1 + ratio)) * stability_slopes[active]
        recall_slopes[1] += recalled * log_recall

        # Recall moves `lift` from the probability of a wrong answer to that of a correct one.
        sign, most_lift = 2 * correct - 1, ceiling * room[active]
        lift = most_lift * recalled
        probability = np.where(correct, prior[active], room[active]) + sign * lift
        log_likelihood[active] += np.log(probability)
        by_lift = sign / probability
        by_ceiling[active] += by_lift * lift
        by_log_odds[active] += by_lift * (room[active] - lift)
        slopes[active] += by_lift * most_lift * recall_slopes

        grown = growth * correct * (1 - recalled)
        log_stability[active] += grown + log_lapse * (1 - correct)
        stability_slopes[active] -= growth * correct * recall_slopes
        stability_slopes[0][active] += grown
        stability_slopes[2][active] += 1 - correct

    by_spread = by_log_odds * (prior * log_odds_by_spread) + belief_by_spread
    log_totals, posterior = _normalized(log_likelihood)
    all_slopes = (*slopes, (1 - ceiling) * by_ceiling, by_spread)
    return log_totals, np.array([(posterior * each).sum(axis=1) for each in all_slopes])


def predict(
    pairs: Pairs, parameters: ReviewParameters, level_means: Array, level_sds: Array
) -> Array:
    """Return the probability that each repeat is correct, given its pair's earlier attempts.

    The result is in the order of `pairs.repeats()`. Each student's level is taken to be normal,
    with the given mean and standard deviation.
    """
    nodes, node_weights = normal_nodes(5)
    predictions, z = np.zeros(len(pairs.days)), _Z[:, None]
    for block in map(pairs.select, pairs.blocks(_PAIRS_A_BLOCK)):
        levels = level_means[block.students] + level_sds[block.students] * nodes[:, None, None]
        stability = parameters.first_stability(levels - math.log(parameters.stability), z)
        prior = parameters.prior(block.logits, parameters.spread * z)
        belief = np.outer(node_weights, _Z_WEIGHTS)[..., None]
        for number in range(block.lengths[0]):
            attempts = block.attempt(number)
            active, correct = np.s_[..., : len(attempts)], block.correct[attempts]
            recalled = parameters.recall(
                block.gaps(attempts) if number else np.inf, stability[active]
            )
            p = parameters.probability(prior[active], recalled).clip(1e-6, 1 - 1e-6)
            predictions[attempts] = (belief[active] * p).sum(axis=(0, 1))
            belief = belief[active] * np.where(correct, p, 1 - p)
            belief /= belief.sum(axis=(0, 1))
            stability = parameters.next_stability(stability[active], recalled, correct)
    return predictions[pairs.repeats()]
