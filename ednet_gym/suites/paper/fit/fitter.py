"""`build` and `validate` for the paper's kind of model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ednet_gym.core.errors import EdNetError, option, require_whole
from ednet_gym.core.types import Array, Progress, no_progress
from ednet_gym.logs import LoggedSteps
from ednet_gym.suites.difficulty import question_levels
from ednet_gym.suites.fitting import FittedModel, Fitter, HeldOutReport
from ednet_gym.suites.paper.fit.encoding import (
    Encoding,
    Measurements,
    Trajectories,
    TransitionCounts,
)
from ednet_gym.suites.paper.fit.estimators import (
    MIN_STEPS_PER_STATE,
    Settings,
    dropped_parts,
    dropped_parts_warning,
)
from ednet_gym.suites.paper.fit.features import (
    Cohort,
    Features,
    chosen_features,
    representation_name,
    starting_features,
)
from ednet_gym.suites.paper.fit.pooled import fit_pooled
from ednet_gym.suites.paper.fit.validation import FOLDS, validate, validation_tables
from ednet_gym.suites.paper.tables import Tables, save_model
from ednet_gym.suites.privacy import MIN_STUDENTS, count_students, rare_items
from ednet_gym.suites.question_bank import LEARNED, QUESTIONS, question_arrays


@dataclass(frozen=True)
class PaperFitter(Fitter):
    """Fits the paper's model. The docstring of `ednet_gym.build` explains each field."""

    title = "the paper's model"

    representation: str | None = None
    features: str | Sequence[str] | None = None
    estimator: str | None = None
    min_support: int | None = None
    max_steps: int | None = None
    rewards: str | Sequence[float] | None = None

    def __post_init__(self) -> None:
        _ = self.settings, self.chosen  # reading these properties checks the options

    @property
    def settings(self) -> Settings:
        return Settings.from_options(self.estimator, self.min_support, self.max_steps, self.rewards)

    @property
    def chosen(self) -> Features | None:
        return chosen_features(self.representation, self.features)

    def fit(self, steps: LoggedSteps, progress: Progress = no_progress) -> FittedModel:
        features, settings = self.chosen or starting_features(steps), self.settings
        measurements = Measurements(steps, features, settings.max_steps)
        encoding = Encoding(measurements)
        for done, name in enumerate(features):
            progress("Fitting", done, len(features) + 1)
            encoding.bins(name)
        episodes = encoding.episodes(features)
        progress("Fitting", len(features), len(features) + 1)
        tables, fitted = _estimate(episodes, settings)

        cohort, catalog = measurements.cohort, steps.catalog
        logged = int(np.diff(steps.offsets)[cohort.students].sum())
        dropped = dropped_parts(episodes, tables, settings, catalog.part_names)
        warning = dropped_parts_warning(dropped, catalog.n_parts)
        questions = ~catalog.is_lecture
        levels = question_levels(steps, np.ones_like(steps.has_times), rare_items(steps))
        groups = {QUESTIONS: question_arrays(catalog, levels)}
        if encoding.learned:
            groups[LEARNED] = _without_rare_times(encoding.learned, cohort)
        return FittedModel(
            summary={
                "students": len(cohort.students),
                "steps": fitted,
                "states": len(tables.states),
                "actions": tables.support.shape[1],
                "available_actions": int(tables.available.any(axis=0).sum()),
                "n_parts": catalog.n_parts,
                "dropped_parts": dropped,
                "features": list(features),
                "representation": representation_name(features),
                "settings": asdict(settings) | {"min_support": settings.support_needed},
                "students_left_out": measurements.left_out,
            },
            save=lambda out, *rest: save_model(out, tables, *rest),
            trajectories=lambda: episodes.in_model(tables),
            groups=groups,
            details={
                "parts": list(catalog.part_names),
                "bin_edges": {name: encoding.edges[name].tolist() for name in features},
                # Every `gym.make` parses this, and lists are quicker than a key for each question.
                "question_levels": {
                    str(level): sorted(catalog.item_ids[questions & (levels == level)])
                    for level in np.unique(levels[questions])
                },
            },
            unused={
                "steps of students left out": len(steps.items) - logged,
                "steps past max_steps": logged - len(cohort),
                "steps into a dead end": len(cohort) - fitted,
            },
            warnings=[warning] if warning else [],
        )

    def describe(self, summary: Mapping[str, Any]) -> list[str]:
        sizes = (
            "Fitted {states:,} states and {available_actions:,} of {actions:,} actions to "
            "{steps:,} steps of {students:,} students."
        )
        left_out = summary["students_left_out"]
        lines = [
            sizes.format_map(summary),
            f"  Features: {', '.join(summary['features'])}",
            f"  Estimator: {summary['settings']['estimator']}",
            *(f"  Students left out: {why} ({n:,})" for why, n in left_out.items()),
            "This is the paper's model. It pays for correct answers, so its best policy avoids "
            "what students find hard. To teach a class, build with "
            f"{option('course=True', '--course')}.",
        ]
        if summary["settings"]["estimator"] == "counts":
            lines.append(
                "The counts estimator stores every logged move, even one that a single student "
                "made. For a model that you will share, use the default estimator."
            )
        return lines

    def validate(
        self, steps: LoggedSteps, seed: int = 0, progress: Progress = no_progress
    ) -> HeldOutReport:
        require_whole("seed", seed, 0)
        features = self.chosen or starting_features(steps)
        measurements = Measurements(steps, features, self.settings.max_steps, cache=True)
        found = validate(measurements.split(FOLDS, seed), features, self.settings, progress)
        students = len(measurements.cohort.students)
        overview = (
            f"{students:,} of {len(steps.student_ids):,} students can supply "
            f"{', '.join(features)}. Each of {FOLDS} folds of them is held out in turn."
        )
        figures = {"students": students, "features": list(features), "estimators": found}
        return HeldOutReport(figures, [overview, *validation_tables(found)])


def _estimate(episodes: Trajectories, settings: Settings) -> tuple[Tables, int]:
    """Fit the tables to store, and count the steps that they were fitted to."""
    if settings.estimator == "counts":  # the paper's own estimator is nothing but the raw counts
        tables = settings.estimate(episodes)
        return tables, int(tables.support.sum())
    logged = TransitionCounts.of_episodes(episodes)
    tables = fit_pooled(logged, settings.rewards, settings.support_needed, logged.sharing(episodes))
    steps, states = len(episodes.actions), len(np.unique(logged.states))
    if steps < MIN_STEPS_PER_STATE * states:  # the model would be nearly all prior
        raise EdNetError(
            f"Too little data for this representation: there are {steps:,} steps in {states:,} "
            f"states, and the pooled estimator needs {MIN_STEPS_PER_STATE} steps for each state. "
            "Use fewer features or more logs."
        )
    return tables, steps


def _without_rare_times(learned: Mapping[str, Array], cohort: Cohort) -> dict[str, Array]:
    """Replace a question's mean time by the overall mean if few students were timed on it."""
    stored = dict(learned)
    if "slow_answer" in stored:
        n_items, is_timed = len(cohort.catalog.item_ids), np.isfinite(cohort.elapsed_ms)
        timed_items = np.where(is_timed, cohort.items, n_items)
        is_rare = count_students(cohort.offsets, timed_items, n_items + 1)[:-1] < MIN_STUDENTS
        overall = cohort.elapsed_ms[is_timed].sum() / max(is_timed.sum(), 1)
        stored["slow_answer"] = np.where(is_rare, overall, stored["slow_answer"])
    return stored
