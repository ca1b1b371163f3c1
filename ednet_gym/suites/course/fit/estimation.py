"""Fitting a Course's parameters, choosing the number of types, and giving intervals."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ednet_gym.core.actions import LEVELS
from ednet_gym.core.arrays import normalized
from ednet_gym.core.types import Array, Progress, no_progress
from ednet_gym.scoring.statistics import Interval
from ednet_gym.suites.course.fit.abilities import decreasing
from ednet_gym.suites.course.fit.histories import FOLDS, Endings, Histories
from ednet_gym.suites.course.fit.mixture import (
    N_CHOICES,
    Counts,
    Mixture,
    count_situations,
    fit_mixture,
)
from ednet_gym.suites.course.parameters import Parameters
from ednet_gym.suites.metrics import folds_of, standard_error
from ednet_gym.suites.privacy import MIN_STUDENTS, count_students

MAX_TYPES = 5
# A log with this many students, each with this many answers, gets every type without a search.
_PLENTY_OF_STUDENTS, _PLENTY_OF_ANSWERS = 1000, 20
_SAMPLE_SIZE = 10_000  # a log with more students starts from a fit to this many
_TIGHT, _LOOSE = 1e-10, 1e-5  # EM's tolerances
_Z = 1.96


@dataclass(frozen=True, eq=False)
class Fit:
    """The fitted parameters, with the counts and the mixture that they came from."""

    parameters: Parameters
    counts: Counts
    mixture: Mixture


def fit_course(
    histories: Histories,
    part_names: tuple[str, ...],
    endings: Endings,
    n_types: int | None = None,
    ranked: bool = False,
    progress: Progress = no_progress,
) -> Fit:
    """Fit both equations and the types' shares. By default the data choose `n_types`.

    `ranked` says that the levels rank the questions, so that a higher one cannot be easier.
    """
    counts = count_situations(histories, endings)
    sample = _sample(counts)
    if n_types is None:
        plenty = (histories.lengths >= _PLENTY_OF_ANSWERS).sum() >= _PLENTY_OF_STUDENTS
        n_types = MAX_TYPES if plenty else choose_n_types(sample, progress)

    progress("Fitting", 0, 2)
    mixture = fit_mixture(sample, Mixture.first_guess(sample, n_types), _TIGHT)
    progress("Fitting", 1, 2)
    if sample.n_students < counts.n_students:
        mixture = fit_mixture(counts, mixture, _LOOSE)
    progress("Fitting", 2, 2)

    mixture = _without_rare_terms(mixture, histories)
    parameters = _parameters(mixture, part_names, _action_shares(histories))
    if ranked:
        parameters = replace(parameters, easiness=ranked_easiness(parameters))
    return Fit(replace(parameters, onboarding_answers=endings.onboarding), counts, mixture)


def _without_rare_terms(mixture: Mixture, histories: Histories) -> Mixture:
    """Make a part or a level average if its weight would give away a few students' results."""
    vector = mixture.vector.copy()
    for term, keys in (("part", histories.parts), ("action", histories.actions)):
        places = mixture.regression.terms[term]
        vector[places[count_students(histories.offsets, keys, len(places)) < MIN_STUDENTS]] = 0
    return replace(mixture, vector=vector)


def ranked_easiness(parameters: Parameters) -> Array:
    """Give each part's easiness by level, averaging the levels that noise put out of order."""
    return np.array(list(map(decreasing, parameters.easiness, parameters.habits)))


def choose_n_types(counts: Counts, progress: Progress = no_progress) -> int:
    """Add types for as long as the held-out log likelihood gains more than its standard error."""
    if counts.n_students < FOLDS:
        return 1
    best = _held_out_log_likelihoods(counts, 1)
    for n_types in range(2, MAX_TYPES + 1):
        progress("Choosing the number of types", n_types - 1, MAX_TYPES)
        found = _held_out_log_likelihoods(counts, n_types)
        if np.mean(found - best) <= standard_error(found - best):
            return n_types - 1
        best = found
    return MAX_TYPES


def _held_out_log_likelihoods(counts: Counts, n_types: int) -> Array:
    folds = folds_of(counts.n_students, FOLDS)
    start = Mixture.first_guess(counts, n_types)
    found = np.empty(counts.n_students)
    for fold in range(FOLDS):
        mixture = fit_mixture(counts.of_students(np.flatnonzero(folds != fold)), start, _LOOSE)
        found[folds == fold], _ = mixture.explain(counts.of_students(np.flatnonzero(folds == fold)))
    return found


def _sample(counts: Counts) -> Counts:
    every = -(-counts.n_students // _SAMPLE_SIZE)
    return counts.of_students(np.arange(0, counts.n_students, every))


def _action_shares(histories: Histories) -> Array:
    """Give each action's share of the answers. One imagined answer in each part avoids zeros."""
    asked = np.bincount(histories.actions, minlength=histories.n_parts * LEVELS)
    return normalized(asked + 1 / LEVELS).reshape(-1, LEVELS)


def _parameters(mixture: Mixture, part_names: tuple[str, ...], action_shares: Array) -> Parameters:
    term = mixture.term
    by_ability = np.argsort(term("ability"))
    return Parameters(
        part_names=part_names,
        shares=mixture.shares[by_ability],
        ability=term("ability")[by_ability],
        patience=term("patience")[by_ability],
        easiness=term("level") + term("part")[:, None] + term("action").reshape(-1, LEVELS),
        momentum=np.append(0, term("momentum")),
        familiar=term("familiar").item(),
        encouraged=term("encouraged").item(),
        habits=action_shares,
        onboarding=term("onboarding").item(),
    )


def part_accuracies(fit: Fit) -> list[Interval]:
    """Estimate how often an average student answers correctly in each part, outside a run.

    The levels are mixed as they were in the logs. The variance has two terms: that of the fitted
    weights, in a normal approximation, and that of the mean ability of this many students.
    """
    mixture, regression = fit.mixture, fit.mixture.regression
    mixes = normalized(fit.parameters.habits)
    n_parts, terms = len(mixes), regression.terms
    # Each column says how to combine the weights into one part's logit.
    combinations = np.zeros((len(mixture.weights), n_parts))
    combinations[terms["action"], np.arange(n_parts).repeat(LEVELS)] = mixes.ravel()
    combinations[terms["part"], np.arange(n_parts)] = 1
    combinations[terms["level"]] = mixes.T
    combinations[terms["ability"]] = mixture.shares[:, None]

    covariances = regression.curvature(mixture.weights, _trials(fit)).solve(combinations)
    spread = np.cov(mixture.term("ability"), aweights=mixture.shares, ddof=0)
    variances = (combinations * covariances).sum(axis=0) + spread / fit.counts.n_students
    return list(map(_interval_of_logit, mixture.weights @ combinations, variances))


def leaving_rate(fit: Fit) -> Interval:
    """The fitted probability of leaving after an answer, averaged over the choices in the logs."""
    probabilities = expit(fit.mixture.regression.logits(fit.mixture.weights)[:N_CHOICES])
    choices = _trials(fit)[:N_CHOICES]
    rate = np.average(probabilities, weights=choices if choices.any() else None)
    # A count's logarithm has the variance 1 ÷ the count. The prior is worth one departure.
    return _interval_of_logit(logit(rate), 1 / (rate * choices.sum() + 1))


def _interval_of_logit(mean: float, variance: float) -> Interval:
    """A probability, and the ends of its 95% interval."""
    margin = _Z * np.sqrt(variance)
    return Interval(*expit([mean, mean - margin, mean + margin]).tolist())


def _trials(fit: Fit) -> Array:
    """Count how often each type of student is expected to have met each situation."""
    _, memberships = fit.mixture.explain(fit.counts)
    expected = fit.counts.table.T @ memberships
    return np.asarray(expected[0::2] + expected[1::2])
