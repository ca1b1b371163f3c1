"""What `build --review` and `validate --review` run, and what `build` prints."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.model_folder import open_model
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.logs import LoggedSteps
from ednet_gym.logs.options import either
from ednet_gym.suites.fitting import FittedModel, Fitter, HeldOutReport
from ednet_gym.suites.review.fit import fit_review
from ednet_gym.suites.review.memory import ReviewParameters
from ednet_gym.suites.review.pairs import MAX_ATTEMPTS, Pairs
from ednet_gym.suites.review.stored import BUNDLED, Bank, read_bank, save_bank
from ednet_gym.suites.review.validation import validate_review

_MEANINGS = {
    "stability": "Stability of a new memory: {:.3g} days",
    "decay": "Exponent of the recall curve: {:.2f}",
    "growth": "Growth of stability after a correct review: {:.2f}",
    "lapse": "Factor on stability after a wrong answer: {:.2f}",
    "link": "How much sooner hard questions fade: {:.2f}",
    "ceiling": "Ceiling just after a review: {:.2f}",
    "spread": "Spread of a student's questions: {:.2f}",
    "stability_sd": "Spread of the students' memories: {:.2f}",
}


def bundled_parameters() -> ReviewParameters:
    """Return EdNet's parameters, which are the prior of every fit."""
    return read_bank(open_model(BUNDLED)).parameters


@dataclass(frozen=True)
class ReviewFitter(Fitter):
    """Fits how students learn and forget. What the logs cannot decide stays near EdNet's value."""

    title = "a review model"
    needs_timestamps = True

    def fit(self, steps: LoggedSteps, progress: Progress = no_progress) -> FittedModel:
        progress("Fitting the forgetting curve", 0, 1)
        pairs, catalog = _timed_pairs(steps), steps.catalog
        n_questions = int(np.count_nonzero(~catalog.is_lecture))
        fit = fit_review(pairs, n_questions, bundled_parameters())
        progress("Fitting the forgetting curve", 1, 1)
        # Rounding loses far less than the fit's own error, and keeps the solver's last digits from
        # changing a simulation.
        rounded = {
            name: float(f"{value:.3g}") if name == "stability" else round(value, 2) + 0.0
            for name, value in asdict(fit.parameters).items()
        }
        bank = Bank(
            parameters=ReviewParameters(**rounded),
            ids=tuple(catalog.item_ids[:n_questions]),
            parts=catalog.item_parts[:n_questions],
            part_names=catalog.part_names,
            easiness=fit.easiness.round(2) + 0.0,  # no negative zero
            first_attempts=fit.first_attempts,
        )
        summary = {
            "kind": "review",
            "students": len(np.unique(pairs.students)),
            "questions": n_questions,
            "first_attempts": len(pairs),
            "repeats": pairs.n_repeats,
            "students_with_repeats": len(np.unique(pairs.students[pairs.lengths > 1])),
            "parameters": rounded,
            "own_shares": {name: round(fit.own_shares[name] or 0, 2) for name in _MEANINGS},
            "on_limits": [name for name in _MEANINGS if fit.own_shares[name] is None],
        }
        lectures = int(np.count_nonzero(catalog.is_lecture[steps.items]))
        late = len(steps.items) - lectures - int(pairs.lengths.sum())
        unused = {
            "lecture, which a review model does not have": lectures,
            f"repeat without a time, or after {MAX_ATTEMPTS:,} attempts at a question": late,
        }
        warnings = [] if pairs.n_repeats else [_NO_REPEATS]
        return FittedModel(summary, partial(save_bank, bank), unused=unused, warnings=warnings)

    def describe(self, summary: Mapping[str, Any]) -> list[str]:
        lines = [
            f"Fitted a review model of {summary['questions']:,} questions to "
            f"{summary['first_attempts']:,} first attempts and {summary['repeats']:,} timed "
            "repeats."
        ]
        for name, meaning in _MEANINGS.items():
            if name in summary["on_limits"]:
                source = "the limit of what the fit allows, so do not rely on it"
            else:
                source = f"{summary['own_shares'][name]:.0%} from these logs, the rest from EdNet"
            lines.append(f"  {meaning.format(summary['parameters'][name])} ({source})")
        return lines

    def validate(
        self, steps: LoggedSteps, seed: int = 0, progress: Progress = no_progress
    ) -> HeldOutReport:
        """Check the fit on later reviews. The split is by time, so `seed` changes nothing."""
        progress("Validating the forgetting curve", 0, 1)
        report = validate_review(_timed_pairs(steps), bundled_parameters())
        progress("Validating the forgetting curve", 1, 1)
        return report


_NO_REPEATS = (
    "No student answered a question twice, so the forgetting curve is EdNet's. Only ability and "
    "easiness come from these logs."
)


def _timed_pairs(steps: LoggedSteps) -> Pairs:
    answered = ~steps.catalog.is_lecture[steps.items]
    if steps.timestamps is None or np.isnan(steps.timestamps[answered]).all():
        raise EdNetError(
            "A review model is fitted to the time between answers, and no answer in these logs has "
            "a time. Add a column named timestamp, with the date and time of each answer. If it "
            f"has dates such as 3/4/2025, say how to read them, with {either('dates')}."
        )
    return Pairs.from_steps(steps)
