"""Runs the paper's whole study on any logs, and collects the results for JSON."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from statistics import fmean
from typing import Any

from ednet_gym._version import __version__
from ednet_gym.core.actions import GAMMA
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.logs import LoggedSteps, shareable
from ednet_gym.suites.paper.fit.encoding import Encoding, Measurements
from ednet_gym.suites.paper.fit.estimators import ESTIMATORS, Settings, dropped_parts
from ednet_gym.suites.paper.fit.features import FEATURES, REPRESENTATIONS, Features
from ednet_gym.suites.paper.fit.selection import Search, Selection, Selector
from ednet_gym.suites.paper.fit.validation import summarized, validate
from ednet_gym.suites.paper.study.analyses import analyze
from ednet_gym.suites.paper.study.simple_policies import simple_policies
from ednet_gym.suites.paper.tables import RewardTable

START = "starting features"


def run_study(
    steps: LoggedSteps,
    search: Search,
    settings: Settings,
    other_rewards: RewardTable,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Run every analysis. One that needs more logs is left out, and listed under "not_run"."""
    selector = Selector(steps, search, settings.max_steps)
    # If the logs are too few for even the smallest model, this raises an error that says why.
    held_out = selector.select(settings, progress, "held-out")
    episodes = selector.everyone.episodes(selector.start)
    parts, cohort = steps.catalog.part_names, selector.measurements.cohort
    results: dict[str, Any] = {
        "version": __version__,
        "logs": shareable(steps.report),
        "students_read": len(steps.student_ids),
        "students": len(cohort.students),
        "students_left_out": selector.measurements.left_out,
        "steps": len(cohort),
        "propensities_estimated": steps.propensities is None,
        "parts": list(parts),
        "dropped_parts": dropped_parts(episodes, settings.estimate(episodes), settings, parts),
        "ceiling": max(0, *settings.rewards.correct, *settings.rewards.wrong) / (1 - GAMMA),
        "settings": asdict(settings) | {"folds": search.folds, "seed": search.seed},
        "other_rewards": asdict(other_rewards),
        "start_features": list(selector.start),
        "skipped_features": selector.skipped,
        "rounds": _held_out_rounds(selector, held_out, settings),
        "in_sample_selections": [],
        "models": [],
        "validation": [],
        "simple_policies": None,
        "not_run": {},
    }

    @contextmanager
    def attempt(what: str) -> Iterator[None]:
        try:
            yield
        except EdNetError as error:
            results["not_run"][what] = str(error)

    for estimator in ESTIMATORS:
        with attempt(f"in-sample selection, {estimator}"):
            selection = selector.select(settings.with_estimator(estimator), progress, "in-sample")
            results["in_sample_selections"].append(selection.to_dict())

    nested = _nested_representations(selector)
    pairs = [(estimator, name) for estimator in ESTIMATORS for name in nested]
    for done, (estimator, name) in enumerate(pairs):
        progress("Analyzing", done, len(pairs))
        with attempt(f"{name}, {estimator}"):
            episodes = selector.everyone.episodes(nested[name])
            found = analyze(episodes, settings.with_estimator(estimator), other_rewards)
            results["models"].append({"name": name, **found})

    def check(name: str, features: Features, students: int, folds: Sequence[Encoding]) -> None:
        figures = validate(folds, features, settings, progress)
        results["validation"].append(
            {"name": name, "features": list(features), "students": students, "estimators": figures}
        )

    # These use the search's folds, so that a model has one held-out value throughout the report.
    checked = {selector.start: START}
    checked.setdefault(list(nested.values())[-1], "most features")
    for features, name in checked.items():
        with attempt(f"validation, {name}"):
            check(name, features, len(cohort.students), selector.folds)
    with attempt("simple policies"):
        pooled = settings.with_estimator("pooled")
        results["simple_policies"] = simple_policies(selector.folds, selector.start, pooled)
    with attempt("validation, broad"):
        broad = REPRESENTATIONS["broad"]
        everyone = Measurements(steps, broad, settings.max_steps, cache=True)
        folds = everyone.split(search.folds, search.seed)
        check("broad", broad, len(steps.student_ids), folds)
    return results


def _nested_representations(selector: Selector) -> dict[str, Features]:
    """List the paper's growing sets of features, without the features that the logs lack."""
    features, nested = selector.start, {START: selector.start}
    for name in REPRESENTATIONS["mdp4"]:
        if name in selector.pool:
            features = nested[f"+ {FEATURES[name].label}"] = (*features, name)
    return nested


def _held_out_rounds(
    selector: Selector, selection: Selection, settings: Settings
) -> list[dict[str, Any]]:
    """Collect each feature's held-out value and its gain.

    The gain compares the policies with and without the feature in the same held-out model.
    """

    def compared(features: Features) -> dict[str, Any]:
        before, after = selector.values(features, "held-out", settings)
        return {"feature": features[-1], "value": fmean(after), "gain": summarized(after - before)}

    return [
        {
            "features": list(round_.features),
            "value": fmean(selector.values(round_.features, "held-out", settings).after),
            "tried": [
                compared((*round_.features, trial.feature))
                for trial in round_.candidates
                if not trial.refused
            ],
            "refused": {t.feature: t.refused for t in round_.candidates if t.refused},
            "chosen": round_.chosen,
        }
        for round_ in selection.rounds
    ]
