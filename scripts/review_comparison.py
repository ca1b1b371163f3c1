"""Fit Review to EdNet again, and compare it with FSRS.

    python -m scripts.review_comparison LOGS CONTENTS

This prints the EdNet tables of docs/review-fit.md, and changes no file. It needs the fsrs extra.
"""

import sys

import fsrs
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ednet_gym.core.tables import Table, number
from ednet_gym.core.types import Array
from ednet_gym.logs import read_steps
from ednet_gym.suites.metrics import auc, folds_of, log_loss
from ednet_gym.suites.review.fit import fit_curve, with_logits
from ednet_gym.suites.review.fitter import bundled_parameters
from ednet_gym.suites.review.likelihood import predict
from ednet_gym.suites.review.memory import ReviewParameters
from ednet_gym.suites.review.pairs import Pairs
from ednet_gym.suites.review.validation import fsrs_retrievability, recalibrated

DEFAULTS = np.array(fsrs.scheduler.DEFAULT_PARAMETERS)
BOUNDS = np.array([fsrs.scheduler.LOWER_BOUNDS_PARAMETERS, fsrs.scheduler.UPPER_BOUNDS_PARAMETERS])


def for_new_students(pairs: Pairs, parameters: ReviewParameters) -> Array:
    """Predict every repeat from its own pair's history, knowing nothing of the student's memory."""
    ones = np.ones(pairs.students.max() + 1)
    levels, sds = np.log(parameters.stability) * ones, parameters.stability_sd * ones
    return predict(pairs, parameters, levels, sds)


def retrievability(pairs: Pairs, w: Array) -> Array:
    """Compute `fsrs_retrievability` for any parameters `w`, fast enough to fit them."""
    power = -w[20]
    factor, easy = 0.9 ** (1 / power) - 1, w[4] - np.exp(3 * w[5]) + 1
    correct = pairs.correct[pairs.starts]
    stability = np.where(correct, w[2], w[0])
    difficulty = (w[4] - np.exp(2 * correct * w[5]) + 1).clip(1, 10)
    predictions = np.zeros(len(pairs.days))
    for attempt in range(1, pairs.lengths[0]):
        rows = pairs.attempt(attempt)
        s, d = stability[: len(rows)], difficulty[: len(rows)]
        gaps, correct = pairs.gaps(rows), pairs.correct[rows]
        predictions[rows] = (1 + factor * gaps / s) ** power

        forgotten = 1 - (1 + factor * np.floor(gaps) / s) ** power
        grown = s * (1 + np.exp(w[8]) * (11 - d) * s ** -w[9] * np.expm1(forgotten * w[10]))
        lapsed = w[11] * d ** -w[12] * ((s + 1) ** w[13] - 1) * np.exp(forgotten * w[14])
        spaced = np.where(correct, grown, np.minimum(lapsed, s / np.exp(w[17] * w[18])))
        same_day = s * np.exp(w[17] * (np.where(correct, 0, -2) + w[18])) * s ** -w[19]
        same_day = np.where(correct, np.maximum(same_day, s), same_day)
        stability = np.where(gaps < 1, same_day, spaced).clip(min=0.001)
        harder = d + np.where(correct, 0, 2 * w[6] * (10 - d) / 9)
        difficulty = (w[7] * easy + (1 - w[7]) * harder).clip(1, 10)
    return predictions[pairs.repeats()]


def fitted_fsrs(training: Pairs, pairs: Pairs) -> Array:
    """Fit FSRS's 21 parameters, with three more that weigh in ability and easiness."""
    units = np.append(DEFAULTS.clip(min=0.2), [1, 1, 1])

    def predicted(some: Pairs, point: Array) -> Array:
        w = point * units
        memory = logit(retrievability(some, w).clip(1e-6, 1 - 1e-6))
        logits = np.repeat(some.logits, some.lengths - 1)
        return expit((w[21] + w[22] * memory + w[23] * logits).clip(-15, 15))

    correct = training.correct[training.repeats()]
    bounds = np.hstack([BOUNDS, [[-5] * 3, [5] * 3]]) / units
    start = np.append(DEFAULTS, [0, 0.5, 0.5]) / units
    best = minimize(
        lambda point: log_loss(predicted(training, point), correct),
        start,
        bounds=bounds.T,
        options={"ftol": 1e-6},
    )
    return predicted(pairs, best.x)


def main(logs: str, contents: str) -> None:
    pairs = with_logits(Pairs.from_steps(read_steps(logs, contents, keep_timestamps=True)))
    pairs, frozen = pairs.select(pairs.lengths > 1), bundled_parameters()
    correct, refit = pairs.correct[pairs.repeats()], fit_curve(pairs, frozen)
    rows = [
        [name, *(number(x, 2) for x in (vars(frozen)[name], vars(refit.parameters)[name], share))]
        for name, share in refit.own_shares.items()
    ]
    losses = [log_loss(for_new_students(pairs, p), correct) for p in (frozen, refit.parameters)]
    rows.append(["Log loss", *(number(loss, 3) for loss in losses), ""])
    columns = ["Parameter", "Frozen", "Refitted", "Share from the logs"]
    print(Table("EdNet, fitted again", columns, rows).text())

    default = fsrs_retrievability(pairs)
    if not np.allclose(retrievability(pairs, DEFAULTS).clip(0.01, 0.99), default):
        sys.exit("This script's FSRS differs from the installed package's.")
    students, numbers = np.unique(pairs.students, return_inverse=True)
    halves = folds_of(len(students), 2)[numbers]
    predictions: dict[str, Array] = {}
    for half in (0, 1):
        training, is_fitted = pairs.select(halves == half), halves.repeat(pairs.lengths - 1) == half
        found = {
            "Review's curve": for_new_students(pairs, fit_curve(training, frozen).parameters),
            "FSRS 6, fitted, with ability and easiness": fitted_fsrs(training, pairs),
            "FSRS 6, defaults, with ability and easiness": recalibrated(default, pairs, is_fitted),
            "FSRS 6, defaults": default,
            "A constant": np.full(len(correct), correct[is_fitted].mean()),
        }
        for name, values in found.items():
            predictions.setdefault(name, np.zeros(len(correct)))[~is_fitted] = values[~is_fitted]
    rows = [
        [name, number(log_loss(values, correct), 3), number(auc(values, correct), 3)]
        for name, values in predictions.items()
    ]
    title = f"{len(correct):,} repeats of {len(students)} students, each half held out in turn"
    print(Table(title, ["Model", "Log loss", "AUC"], rows).text())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
