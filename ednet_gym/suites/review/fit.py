"""Fits a Review model to logged answers.

The first attempts give each student's ability and each question's easiness. The repeats then give
the forgetting curve. docs/review-fit.md describes the method and how well it does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from ednet_gym.core.arrays import sigmoid
from ednet_gym.core.types import Array
from ednet_gym.suites.privacy import MIN_STUDENTS
from ednet_gym.suites.review.likelihood import LEAST_SD, TERMS, weigh
from ednet_gym.suites.review.memory import ReviewParameters
from ednet_gym.suites.review.pairs import Pairs

ENOUGH_FIRST_ATTEMPTS = 30  # for a student's ability to count toward `ability_sd`
_PRIOR_STUDENTS = 5  # The prior's `ability_sd` counts as much as this many students.
_FOLDS = 5
_SAMPLE_REPEATS = 30_000  # A larger log is first fitted on a sample of this size, which is quicker.

# The values that the fit may give each term.
RANGES = {
    "growth": (0.02, 20),
    "decay": (0.02, 3),
    "lapse": (0.02, 2),
    "link": (-8, 8),
    "ceiling": (0.01, 0.99),
    "spread": (0.05, 7),
    "stability": (0.0001, 1000),
    "stability_sd": (LEAST_SD, 4),
}
# How far another population's terms are thought to lie from the prior's, in `_coordinate`s.
_PRIOR_SDS = {
    "growth": 0.4,
    "decay": 0.7,
    "lapse": 0.7,
    "link": 1.0,
    "ceiling": 0.8,
    "spread": 0.4,
    "stability": 2.0,
    "stability_sd": 0.5,
}
# The likelihood can have several peaks, so the search starts both from the prior and from here,
# where memories begin short and then fade slowly, as those of flashcards do.
_SECOND_START = {"stability": 0.05, "decay": 0.2, "lapse": 0.5, "link": 1.5}

Loss = Callable[[Array], tuple[float, Array]]  # gives the value and the gradient at a point


@dataclass(frozen=True, eq=False)
class Curve:
    """A fitted forgetting curve.

    Attributes:
        parameters: The fitted `TERMS`. The other parameters are still the prior's.
        own_shares: For each term, the share of its prior variance that the logs removed. It is None
            for a term that ended on a limit of its range, since the logs did not find its value.
    """

    parameters: ReviewParameters
    own_shares: dict[str, float | None]


@dataclass(frozen=True, eq=False)
class ReviewFit:
    """A fitted model. `easiness` and `first_attempts` have a value for every question."""

    parameters: ReviewParameters
    own_shares: dict[str, float | None]
    easiness: Array
    first_attempts: Array


def fit_review(pairs: Pairs, n_questions: int, prior: ReviewParameters) -> ReviewFit:
    """Fit every parameter. What the logs cannot decide stays near the `prior`."""
    abilities, easiness = rasch(pairs, int(pairs.students.max()) + 1, n_questions)
    curve = fit_curve(with_logits(pairs), prior)

    attempts = np.bincount(pairs.students)
    known = abilities[attempts >= min(ENOUGH_FIRST_ATTEMPTS, np.median(attempts[attempts > 0]))]
    squares = (len(known) - 1) * known.var() + _PRIOR_STUDENTS * prior.ability_sd**2
    ability_sd = math.sqrt(squares / (len(known) - 1 + _PRIOR_STUDENTS))
    parameters = replace(curve.parameters, ability_mean=float(known.mean()), ability_sd=ability_sd)

    # The easiness of a question that few students answered would give their answers away. It would
    # also count them twice, since a student's own answer already shows in their z.
    first_attempts = np.bincount(pairs.questions, minlength=n_questions)
    is_seen = first_attempts > 0
    easiness[is_seen & (first_attempts < MIN_STUDENTS)] = easiness[is_seen].mean()
    return ReviewFit(parameters, curve.own_shares, easiness, first_attempts)


def rasch(
    pairs: Pairs, n_students: int, n_questions: int, tolerance: float = 1e-8
) -> tuple[Array, Array]:
    """Fit each student's ability and each question's easiness to the pairs' first answers.

    These are the most probable values under unit normal priors. Newton's steps are taken on the
    abilities and on the easiness in turn. The easiness that is returned includes the intercept.
    """
    correct = pairs.correct[pairs.starts]
    sides = pairs.students, pairs.questions
    effects = np.zeros(n_students), np.zeros(n_questions)
    seen = [np.bincount(side, minlength=len(e)) > 0 for side, e in zip(sides, effects, strict=True)]
    intercept = 0.0
    for _ in range(500):
        largest = 0.0
        for side, effect, present in zip(sides, effects, seen, strict=True):
            p = sigmoid(intercept + effects[0][sides[0]] + effects[1][sides[1]])
            slope = np.bincount(side, correct - p, len(effect)) - effect
            step = slope / (np.bincount(side, p * (1 - p), len(effect)) + 1)
            effect += step.clip(-1, 1)
            # The intercept takes the mean, which changes no prediction. Its own prior is wide,
            # and matters only if every answer is the same.
            shift = (effect.sum() - intercept / 100) / (present.sum() + 1 / 100)
            effect[present] -= shift
            intercept += shift
            largest = max(largest, np.abs(step).max())
        if largest < tolerance:
            break
    return effects[0], effects[1] + intercept


def with_logits(pairs: Pairs, known: Array | None = None) -> Pairs:
    """Fit each pair's ability plus easiness to the first answers of other pairs.

    A pair's own answer must be left out, because its z has to explain that. If `known` is given,
    only the pairs that it marks are fitted to.
    """
    sizes = int(pairs.students.max()) + 1, int(pairs.questions.max()) + 1
    known = np.ones(len(pairs), dtype=bool) if known is None else known
    # A pair keeps its fold however the pairs are sorted. Unknown pairs make one further fold.
    folds = np.random.PCG64(0).random_raw(len(pairs.days))[pairs.starts] % _FOLDS
    folds[~known] = _FOLDS
    logits = np.zeros(len(pairs))
    for fold in np.unique(folds):
        held = folds == fold
        abilities, easiness = rasch(pairs.select(known & ~held), *sizes, tolerance=1e-3)
        logits[held] = abilities[pairs.students[held]] + easiness[pairs.questions[held]]
    return replace(pairs, logits=logits)


def fit_curve(pairs: Pairs, prior: ReviewParameters) -> Curve:
    """Find the most probable `TERMS`, under normal priors that are centered on the `prior`."""
    pairs = pairs.select(pairs.lengths > 1)
    if not len(pairs):
        return Curve(prior, dict.fromkeys(TERMS, 0.0))
    students = np.unique(pairs.students, return_inverse=True)[1]
    pairs, is_one_student = replace(pairs, students=students), not students.any()
    center = _point(prior)
    limits = np.array([[_coordinate(name, end) for end in RANGES[name]] for name in TERMS]).T
    precisions = np.array([_PRIOR_SDS[name] ** -2 for name in TERMS])

    def parameters_at(point: Array) -> ReviewParameters:
        values = dict(zip(TERMS, map(_value, TERMS, point.tolist()), strict=True))
        return replace(prior, **values)

    def loss_of(some: Pairs) -> Loss:
        """Return the negative log posterior, as if all of the pairs were like these."""
        weight = pairs.n_repeats / some.n_repeats

        def loss(point: Array) -> tuple[float, Array]:
            parameters = parameters_at(point)
            if is_one_student:  # `stability` is then their own, and they cannot show its spread
                parameters = replace(parameters, stability_sd=LEAST_SD)
            log_likelihood, gradient, _, _ = weigh(some, parameters)
            if is_one_student:
                gradient[TERMS.index("stability_sd")] = 0
            pull = precisions * (point - center)
            return pull @ (point - center) / 2 - weight * log_likelihood, pull - weight * gradient

        return loss

    sample = _sample(pairs)
    rough_loss, rough_curvature = loss_of(sample), np.diag(precisions + pairs.n_repeats / 30)
    tolerance = 0.005 * pairs.n_repeats / sample.n_repeats
    peaks = [
        _minimize(rough_loss, start, rough_curvature, limits, steps=100, tolerance=tolerance)
        for start in (center, _point(replace(prior, **_SECOND_START)))
    ]
    best = min(peaks, key=lambda point: rough_loss(point)[0])
    curvature = _curvature(rough_loss, best, precisions)
    if len(sample) < len(pairs):
        best = _minimize(loss_of(pairs), best, curvature, limits, steps=8, tolerance=0.2)

    shares = (1 - np.linalg.inv(curvature).diagonal() * precisions).clip(0, 1)
    is_on_limit = (np.abs(best - limits) < 0.01).any(axis=0)
    own_shares = {
        name: None if is_on_limit[i] else float(shares[i]) for i, name in enumerate(TERMS)
    }
    return Curve(parameters_at(best), own_shares)


def _point(parameters: ReviewParameters) -> Array:
    return np.array([_coordinate(name, getattr(parameters, name)) for name in TERMS])


def _coordinate(name: str, value: float) -> float:
    """Put a term on the scale on which it is fitted."""
    if name == "link":
        return value
    return math.log(value / (1 - value) if name == "ceiling" else value)


def _value(name: str, coordinate: float) -> float:
    """Undo `_coordinate`, and keep the value within the term's range."""
    value = coordinate if name == "link" else math.exp(coordinate)
    if name == "ceiling":
        value /= 1 + value
    low, high = RANGES[name]
    return float(min(max(value, low), high))


def _sample(pairs: Pairs) -> Pairs:
    """Choose pairs with about `_SAMPLE_REPEATS` repeats, or all of them if they have fewer.

    Some students are favored, because a student's memory shows only in several of their pairs.
    """
    random = np.random.default_rng(0)
    favor = random.random(pairs.students.max() + 1)
    order = np.argsort(favor[pairs.students] + random.random(len(pairs)))
    count = np.cumsum(pairs.lengths[order] - 1).searchsorted(_SAMPLE_REPEATS) + 1
    return pairs.select(np.sort(order[:count]))


def _minimize(
    loss: Loss, start: Array, curvature: Array, limits: Array, steps: int, tolerance: float
) -> Array:
    """Minimize the loss within the limits, until a step gains less than `tolerance`.

    The better the guess of the loss's `curvature`, the fewer steps this takes.
    """
    # SLSQP starts from the identity as its curvature, so search in units where that is the guess.
    units = np.linalg.cholesky(np.linalg.inv(curvature))

    def in_units(move: Array) -> tuple[float, Array]:
        value, gradient = loss((start + units @ move).clip(*limits))
        return value, gradient @ units

    within = LinearConstraint(units, *(limits - start))
    options = {"maxiter": steps, "ftol": tolerance}
    found = minimize(
        in_units,
        np.zeros(len(start)),
        jac=True,
        method="SLSQP",
        constraints=within,
        options=options,
    )
    return (start + units @ found.x).clip(*limits)


def _curvature(loss: Loss, point: Array, precisions: Array) -> Array:
    """Return the loss's Hessian, raised where needed so that it is nowhere below the prior's."""
    nudge, gradient = 0.01, loss(point)[1]
    rows = np.array([loss(point + step)[1] - gradient for step in nudge * np.eye(len(point))])
    scales = np.sqrt(np.outer(precisions, precisions))
    values, vectors = np.linalg.eigh((rows + rows.T) / (2 * nudge * scales))
    return (vectors * np.abs(values).clip(min=1)) @ vectors.T * scales
