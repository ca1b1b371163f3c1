"""Fitting and checking a Course for `build` and `validate`, and telling the user what was found."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ednet_gym.core.actions import LECTURE, LEVELS
from ednet_gym.core.tables import counted
from ednet_gym.core.types import Array, Progress, no_progress
from ednet_gym.logs import LoggedSteps
from ednet_gym.suites.course.fit.abilities import ABILITIES, fit_abilities
from ednet_gym.suites.course.fit.estimation import (
    MAX_TYPES,
    Fit,
    fit_course,
    leaving_rate,
    part_accuracies,
)
from ednet_gym.suites.course.fit.histories import (
    EDNET_ENDINGS,
    MAX_ANSWERS,
    Endings,
    FirstAnswers,
    Histories,
)
from ednet_gym.suites.course.fit.validation import describe_validation, validate_course
from ednet_gym.suites.course.rules import MAX_PARTS
from ednet_gym.suites.course.stored import choose_parts, save_course
from ednet_gym.suites.fitting import FittedModel, Fitter, HeldOutReport
from ednet_gym.suites.question_bank import QUESTIONS, question_arrays, slots_of

_FEW_ANSWERS = 20  # with fewer, the other parts decide much of a part's accuracy
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class CourseFitter(Fitter):
    """Fits a Course. The docstring of `ednet_gym.build` explains both fields."""

    parts: str | Sequence[str | int] | None = None
    onboarding: bool = False

    title = "a Course"

    def fit(self, steps: LoggedSteps, progress: Progress = no_progress) -> FittedModel:
        names, is_logged = steps.catalog.part_names, steps.levels is not None
        answers = FirstAnswers.of(steps)
        histories = answers.histories(answers.levels())
        endings = self._endings.checked(histories.lengths)
        fit = fit_course(histories, names, endings, ranked=not is_logged, progress=progress)
        parts = _listed(self.parts, names) if isinstance(self.parts, str) else self.parts
        chosen = None if parts is None else choose_parts(fit.parameters, parts).part_names
        levels = answers.levels_from(answers.students)
        slots = slots_of(steps.catalog, levels)
        abilities = fit_abilities(
            steps.offsets, steps.items, steps.outcomes, slots, not is_logged, answers.rare_items
        )

        lectures = int(np.count_nonzero(steps.outcomes == LECTURE))
        later = len(steps.items) - lectures - len(answers.places)
        return FittedModel(
            summary={
                "kind": "course",
                "students": histories.n_students,
                "steps": len(answers.places),
                "parts": list(names),
                "environment_parts": None if chosen is None else list(chosen),
                "types": fit.parameters.n_types,
                "levels": "logged" if is_logged else "cross-fitted",
                "onboarding_answers": endings.onboarding,
                "shows_leaving": endings.show_leaving,
                "leaving_rate": leaving_rate(fit)._asdict(),
                "accuracy_by_part": _accuracy_by_part(fit, histories),
                "ability_sd": abilities.ability_sd,
                "part_sd": abilities.part_sd,
            },
            save=lambda out, provenance, groups, force: save_course(
                out, fit.parameters, provenance, groups, force, chosen
            ),
            trajectories=lambda: _trajectories(answers, histories, endings),
            groups={
                QUESTIONS: question_arrays(steps.catalog, levels),
                ABILITIES: abilities.arrays(),
            },
            unused={
                "lectures, which a Course does not have": lectures,
                f"answers past a student's first {MAX_ANSWERS}, which only the tutor uses": later,
            },
        )

    def describe(self, summary: Mapping[str, Any]) -> list[str]:
        by_part, leaving = summary["accuracy_by_part"], summary["leaving_rate"]
        margins = [50 * (part["high"] - part["low"]) for part in by_part.values()]
        lines = [
            f"Fitted {counted(len(by_part), 'part')} and {counted(summary['types'], 'type')} of "
            f"student to {counted(summary['steps'], 'answer')} by "
            f"{counted(summary['students'], 'student')}.",
            f"Students leave after {leaving['value']:.2%} of answers "
            f"(95% interval {leaving['low']:.2%} to {leaving['high']:.2%})."
            if summary["shows_leaving"]
            else "The logs do not show when students choose to leave, as happens with a quiz or a "
            f"term. The model takes the bundled Course's rate, {leaving['value']:.1%} of answers.",
            f"A typical part's accuracy is known to ±{np.median(margins):.0f} percentage points, "
            f"and the least certain part's to ±{max(margins):.0f} (95% intervals).",
        ]
        if summary["types"] < MAX_TYPES:
            lines.append("The students are too few, or too alike, to tell more types apart.")
        if summary["levels"] == "logged":
            lines.append("The logged levels and propensities were kept.")
        if thin := [name for name, part in by_part.items() if 0 < part["answers"] < _FEW_ANSWERS]:
            lines.append(
                f"These parts have fewer than {_FEW_ANSWERS} answers, so their figures come partly "
                f"from the other parts: {_some(thin)}."
            )
        if unseen := [name for name, part in by_part.items() if not part["answers"]]:
            lines.append(f"Parts with no fitted answer are taken to be average: {_some(unseen)}.")
        if len(by_part) > MAX_PARTS and summary["environment_parts"] is None:
            lines.append(
                f"The tutor uses every part, but an environment has at most {MAX_PARTS}. Choose "
                f"them with parts={list(by_part)[:3]} in gym.make, or with --parts in build."
            )
        return lines

    def validate(
        self, steps: LoggedSteps, seed: int = 0, progress: Progress = no_progress
    ) -> HeldOutReport:
        found = validate_course(steps, self._endings, seed, progress)
        return HeldOutReport(asdict(found), describe_validation(found))

    @property
    def _endings(self) -> Endings:
        return EDNET_ENDINGS if self.onboarding else Endings()


def _accuracy_by_part(fit: Fit, histories: Histories) -> dict[str, dict[str, float]]:
    answers = np.bincount(histories.parts, minlength=histories.n_parts).tolist()
    parts = zip(fit.parameters.part_names, answers, part_accuracies(fit), strict=True)
    return {name: {"answers": count, **accuracy._asdict()} for name, count, accuracy in parts}


def _trajectories(
    answers: FirstAnswers, histories: Histories, endings: Endings
) -> dict[str, Array]:
    arrays = {
        "offsets": histories.offsets,
        "actions": histories.actions.astype(np.min_scalar_type(histories.n_parts * LEVELS)),
        "outcomes": histories.correct.astype(np.int8),
        # A student who stops during onboarding is gone too, though the fit does not count it.
        "left": replace(endings, onboarding=0, stops=()).departures(histories),
    }
    if answers.steps.propensities is not None:
        arrays["propensities"] = answers.steps.propensities.take(answers.places)
    return arrays


def _listed(text: str, names: Sequence[str]) -> list[str]:
    """Split names at commas, as in a row of CSV. Text that is exactly one name is not split."""
    if text in names:
        return [text]
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    return [cell.strip() for cell in cells if cell.strip()]


def _some(names: Sequence[str]) -> str:
    others = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {others:,} more" if others > 0 else "")
