"""Checks a Review model on a log's later reviews, beside a constant and FSRS."""

from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from ednet_gym.core.arrays import sigmoid
from ednet_gym.core.errors import EdNetError, import_extra
from ednet_gym.core.tables import Table, number
from ednet_gym.core.types import Array
from ednet_gym.suites.fitting import HeldOutReport
from ednet_gym.suites.metrics import auc, calibration_error, log_loss
from ednet_gym.suites.review.fit import fit_curve, with_logits
from ednet_gym.suites.review.likelihood import predict, weigh
from ednet_gym.suites.review.memory import ReviewParameters
from ednet_gym.suites.review.pairs import Pairs

MODEL = "The fitted curve"
CONSTANT = "A constant"
FSRS_DEFAULT = "FSRS 6, default parameters"
FSRS_RECALIBRATED = "FSRS 6, recalibrated with ability and easiness"

FITTED_SHARE = 0.7
SPACED_DAYS = 1  # A review is spaced if it follows a gap of at least this many days.
_MIN_REPEATS = 20  # on each side of the split
# The upper end of each range of gaps, in days.
GAPS = {
    "Under 1 hour": 1 / 24,
    "1 hour to 1 day": 1,
    "1 to 3 days": 3,
    "3 to 7 days": 7,
    "7 to 14 days": 14,
    "14 days or more": np.inf,
}


def validate_review(pairs: Pairs, prior: ReviewParameters) -> HeldOutReport:
    """Fit to the earliest answers, and predict each later repeat from its pair's history."""
    cut = np.nanquantile(pairs.days, FITTED_SHARE, method="lower")
    is_later = pairs.days > cut
    pairs = with_logits(pairs, known=~is_later[pairs.starts])
    pairs = pairs.select(pairs.lengths > 1)
    repeats = pairs.repeats()
    later, correct, gaps = is_later[repeats], pairs.correct[repeats], pairs.gaps(repeats)
    if min(later.sum(), (~later).sum()) < _MIN_REPEATS:
        raise EdNetError(
            f"These logs have too few timed repeats of a question to validate. The earlier "
            f"{FITTED_SHARE:.0%} of the answers hold {(~later).sum():,} and the rest hold "
            f"{later.sum():,}, and each part needs {_MIN_REPEATS}."
        )

    earlier = pairs.cut_before(is_later)
    parameters = fit_curve(earlier, prior).parameters
    evidence = weigh(earlier, parameters)
    spaced = gaps >= SPACED_DAYS
    predictions = {
        MODEL: predict(pairs, parameters, evidence.level_means, evidence.level_sds),
        CONSTANT: np.where(spaced, *(_accuracy(correct[~later & s]) for s in (spaced, ~spaced))),
    }
    if find_spec("fsrs"):
        retrievability = fsrs_retrievability(pairs)
        predictions[FSRS_DEFAULT] = retrievability
        predictions[FSRS_RECALIBRATED] = recalibrated(retrievability, pairs, fitted=~later)

    def scores(rows: Array) -> dict[str, Any]:
        models = {name: _scores(p[rows], correct[rows]) for name, p in predictions.items()}
        return {"repeats": int(rows.sum()), "models": models}

    figures: dict[str, Any] = {
        "held_out": "later reviews",
        "students": len(np.unique(pairs.students)),
        **scores(later),
        "spaced": scores(later & spaced) if (later & spaced).any() else None,
        "by_gap": by_gap(gaps[later], correct[later], predictions[MODEL][later]),
    }
    return HeldOutReport(figures, _blocks(figures))


def _accuracy(correct: Array) -> float:
    """Return the share that is correct, kept off 0 and 1 by Laplace's rule."""
    return float((correct.sum() + 1) / (len(correct) + 2))


def _scores(predicted: Array, correct: Array) -> dict[str, float | None]:
    return {
        "log_loss": log_loss(predicted, correct),
        "auc": auc(predicted, correct),
        "calibration_error": calibration_error(predicted, correct),
    }


def fsrs_retrievability(pairs: Pairs) -> Array:
    """Return FSRS's prediction for each of `pairs.repeats()`. Answers are rated Good or Again."""
    fsrs = import_extra("fsrs", "fsrs")
    scheduler, now = fsrs.Scheduler(enable_fuzzing=False), datetime(2000, 1, 1, tzinfo=UTC)
    stabilities = []
    for start, length in zip(pairs.starts.tolist(), pairs.lengths.tolist(), strict=True):
        card = fsrs.Card(card_id=0)
        for attempt in range(start, start + length - 1):
            rating = fsrs.Rating.Good if pairs.correct[attempt] else fsrs.Rating.Again
            card, _ = scheduler.review_card(card, rating, now)
            stabilities.append(card.stability)
            # Only the gap matters, so the review moves back in time and `now` can stay as it is.
            gap = min(pairs.days[attempt + 1] - pairs.days[attempt], scheduler.maximum_interval)
            card.last_review = now - timedelta(days=gap)
    # The package's own formula counts whole days, and so is certain of every repeat within a day.
    power = -scheduler.parameters[20]
    elapsed = pairs.gaps(pairs.repeats()) / stabilities
    return np.clip((1 + (0.9 ** (1 / power) - 1) * elapsed) ** power, 0.01, 0.99)


def recalibrated(retrievability: Array, pairs: Pairs, fitted: Array) -> Array:
    """Combine FSRS's predictions with ability and easiness, by logistic regression on `fitted`."""
    logits, correct = np.repeat(pairs.logits, pairs.lengths - 1), pairs.correct[pairs.repeats()]
    inputs = np.column_stack([np.ones(len(logits)), logit(retrievability), logits])

    def predicted(weights: Array, rows: Array | slice) -> Array:
        return sigmoid((inputs[rows] @ weights).clip(-10, 10))

    def loss(weights: Array) -> float:
        # A weak ridge keeps the weights small where an input hardly varies, as for one learner.
        ridge = weights @ weights / (20 * fitted.sum())
        return float(log_loss(predicted(weights, fitted), correct[fitted]) + ridge)

    return predicted(minimize(loss, np.zeros(3)).x, slice(None))


def by_gap(gaps: Array, correct: Array, predicted: Array) -> list[dict[str, Any]]:
    """Compare real and predicted accuracy in each range of `GAPS` that has any repeats."""
    ranges = np.searchsorted(list(GAPS.values()), gaps, side="right")
    return [
        {
            "gap": label,
            "median_days": float(np.median(gaps[rows])),
            "answers": int(rows.sum()),
            "observed": float(correct[rows].mean()),
            "predicted": float(predicted[rows].mean()),
        }
        for place, label in enumerate(GAPS)
        if (rows := ranges == place).any()
    ]


def _blocks(figures: dict[str, Any]) -> list[Table | str]:
    blocks: list[Table | str] = [
        f"The model was fitted to the earliest {FITTED_SHARE:.0%} of the answers, and then "
        "predicted the later reviews. A lower log loss is better, and so is a higher AUC."
    ]
    if spaced := figures["spaced"]:
        title = f"The {spaced['repeats']:,} later reviews that follow a gap of a day or more"
        blocks.append(_score_table(title, spaced["models"]))
    blocks.append(_score_table(f"All {figures['repeats']:,} later reviews", figures["models"]))
    rows = [
        [row["gap"], f"{row['answers']:,}", f"{row['observed']:.0%}", f"{row['predicted']:.0%}"]
        for row in figures["by_gap"]
    ]
    columns = ["Gap", "Reviews", "Correct", "Predicted"]
    blocks.append(Table("Later reviews by the time since the last attempt", columns, rows))
    return [*blocks, _verdict(figures)]


def _score_table(title: str, models: dict[str, dict[str, float | None]]) -> Table:
    rows = [[name, *(number(x, 3) for x in scores.values())] for name, scores in models.items()]
    return Table(title, ["Model", "Log loss", "AUC", "Calibration error"], rows)


def _verdict(figures: dict[str, Any]) -> str:
    """Say in words whether the curve beat a constant and FSRS, on the spaced reviews if any."""
    models = (figures["spaced"] or figures)["models"]
    losses = {name: round(scores["log_loss"], 3) for name, scores in models.items()}
    reviews = "the spaced reviews" if figures["spaced"] else "these reviews"

    def comparison(rival: str, loss: float) -> str:
        ours = losses[MODEL]
        if ours < loss:
            return f"The fitted curve predicts {reviews} better than {rival} does."
        if ours == loss:
            return f"The fitted curve predicts {reviews} as well as {rival} does."
        return f"On your log, {rival} predicts {reviews} better than the fitted curve does."

    sentences = [comparison("a constant", losses[CONSTANT])]
    if FSRS_DEFAULT in losses:
        sentences.append(comparison("FSRS", min(losses[FSRS_DEFAULT], losses[FSRS_RECALIBRATED])))
        sentences.append(
            "FSRS was told only whether each answer was correct, and its own parameters were not "
            "fitted, so it may do better in a flashcard app."
        )
    else:
        sentences.append("To compare it with FSRS too, install the extra named fsrs.")
    return " ".join(sentences)
