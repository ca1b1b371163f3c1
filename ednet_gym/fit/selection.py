"""Greedy iterative feature augmentation (GIFA): add the feature that helps most, and repeat."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from ednet_gym._types import Progress, StrPath, no_progress
from ednet_gym.errors import EdNetError, require_choice, require_whole
from ednet_gym.fit.encoding import Encoding, Measurements, eligible
from ednet_gym.fit.features import FEATURES, LACKS, can_supply, feature_list, starting_features
from ednet_gym.fit.folds import Plan, fit_judge, split
from ednet_gym.fit.intervals import standard_error
from ednet_gym.fit.settings import MIN_STEPS_PER_STATE, Settings
from ednet_gym.logs import read_steps
from ednet_gym.logs.steps import Steps
from ednet_gym.mdp.actions import EPISODE_STEPS
from ednet_gym.tabulate import Table, number

CRITERIA = ("held-out", "in-sample")
_NO_GAIN = 1e-4  # a solver's rounding

Features = tuple[str, ...]


@dataclass(frozen=True)
class Search:
    criterion: str = "held-out"
    start: Features | None = None
    pool: Features | None = None
    max_features: int | None = None
    min_steps_per_state: float = MIN_STEPS_PER_STATE
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("criterion", self.criterion, CRITERIA)
        require_whole("folds", self.folds, 2)
        require_whole("seed", self.seed, 0)
        if self.max_features is not None:
            require_whole("max_features", self.max_features, 1)
        if not 0 <= self.min_steps_per_state < np.inf:
            raise EdNetError(f"min_steps_per_state must be 0 or more: {self.min_steps_per_state}.")


@dataclass(frozen=True)
class Candidate:
    feature: str
    states: int  # that students were seen in
    score: float | None = None
    gain: float | None = None
    standard_error: float | None = None
    refused: str | None = None

    @property
    def gains(self) -> bool:
        return self.gain is not None and self.gain > max(self.standard_error or 0, _NO_GAIN)


@dataclass(frozen=True)
class Round:
    features: Features
    candidates: list[Candidate]
    chosen: str | None


@dataclass(frozen=True, repr=False)
class Selection:
    """The chosen `features`, and every round that led to them. Prints as tables."""

    features: Features
    criterion: str
    estimator: str
    students: int
    start_score: float
    skipped: dict[str, str]
    rounds: list[Round]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        header = [
            f"{self.criterion} selection, {self.estimator} estimator, {self.students:,} students. "
            f"The starting features score {number(self.start_score)}.",
            *(f"Skipped {name}: {why}." for name, why in self.skipped.items()),
        ]
        tables = [round_table(n, round_).text() for n, round_ in enumerate(self.rounds, start=1)]
        return "\n\n".join(["\n".join(header), *tables, f"Chosen: {','.join(self.features)}"])


def round_table(position: int, round_: Round) -> Table:
    return Table(
        f"Round {position}, adding to {', '.join(round_.features)}",
        ["Feature", "States seen", "Score", "Gain", "Standard error", "Verdict"],
        [
            [
                c.feature,
                f"{c.states:,}",
                *map(number, (c.score, c.gain, c.standard_error)),
                "chosen" if c.feature == round_.chosen else "refused" * bool(c.refused),
            ]
            for c in round_.candidates
        ],
        [f"{c.feature}: {c.refused}" for c in round_.candidates if c.refused],
    )


def select_features(
    logs: StrPath | Sequence[StrPath],
    contents: StrPath,
    *,
    criterion: str = "held-out",
    estimator: str = "pooled",
    start: str | Sequence[str] | None = None,
    pool: Sequence[str] | None = None,
    max_features: int | None = None,
    min_steps_per_state: float = MIN_STEPS_PER_STATE,
    min_support: int | None = None,
    max_steps: int = EPISODE_STEPS,
    folds: int = 5,
    seed: int = 0,
) -> Selection:
    """Choose state features as `ednet-gym select` does.

    Args:
        criterion: "held-out", the gain on students left out of the fit, or "in-sample" ECR.
        start: A representation or a list of features; `base` by default.
        pool: The features to try; all by default.
        max_features: Stop at this many, those of `start` included.
        min_steps_per_state: Refuse a candidate whose states have fewer steps on average.
    """
    search = Search(
        criterion,
        None if start is None else feature_list(start),
        None if pool is None else feature_list(pool),
        max_features,
        min_steps_per_state,
        folds,
        seed,
    )
    settings = Settings(estimator, min_support, max_steps)
    return run_selection(read_steps(logs, contents), search, settings)


def run_selection(
    steps: Steps, search: Search, settings: Settings, progress: Progress = no_progress
) -> Selection:
    return Candidates(steps, search, settings.max_steps).select(
        search.criterion, settings, progress
    )


class Candidates:
    """The features that the logs can supply, measured once, on one set of students."""

    def __init__(self, steps: Steps, search: Search, max_steps: int) -> None:
        self.search = search
        self.start = search.start or starting_features(steps)
        if search.max_features is not None:
            require_whole(
                "max_features, which counts the starting ones,",
                search.max_features,
                len(self.start),
            )
        students, _ = eligible(steps, self.start)
        self.pool: list[str] = []
        self.skipped: dict[str, str] = {}
        for name in search.pool or FEATURES:
            lacking = int((students & ~can_supply(steps, name)).sum())
            # Trying a feature costs every candidate the students who lack it.
            if 2 * lacking > students.sum():
                why = LACKS[str(FEATURES[name].needs)]
                self.skipped[name] = f"{lacking:,} of {students.sum():,} students have {why}"
            elif name not in self.start:
                self.pool.append(name)
        self.measurements = Measurements(steps, [*self.start, *self.pool], max_steps, keep=True)
        self.everyone = Encoding(self.measurements)

    @cached_property
    def folds(self) -> list[Encoding]:
        return split(self.measurements, self.search.folds, self.search.seed)

    def states_seen(self, features: Features) -> int:
        return 1 + int(np.count_nonzero(np.bincount(self.everyone.episodes(features).next_codes)))

    def select(self, criterion: str, settings: Settings, progress: Progress) -> Selection:
        features, rounds = self.start, list[Round]()
        plans = self.plans(features, criterion, settings)
        start_score = fmean(self.values(features, criterion, settings, plans)[0])
        limit = self.search.max_features or len(FEATURES)
        while len(features) < limit and (pool := [f for f in self.pool if f not in features]):
            candidates, planned = [], {}
            for done, name in enumerate(pool):
                progress(f"Selecting {criterion}, round {len(rounds) + 1}", done, len(pool))
                candidate, planned[name] = self._try((*features, name), plans, criterion, settings)
                candidates.append(candidate)
            candidates.sort(key=lambda c: np.inf if c.gain is None else -round(c.gain, 4))
            chosen = next((c.feature for c in candidates if c.gains), None)
            rounds.append(Round(features, candidates, chosen))
            if chosen is None:
                break
            features, plans = (*features, chosen), planned[chosen]
        students = len(self.measurements.cohort.students)
        return Selection(
            features, criterion, settings.estimator, students, start_score, self.skipped, rounds
        )

    def plans(self, features: Features, criterion: str, settings: Settings) -> list[Plan]:
        encodings = self.folds if criterion == "held-out" else [self.everyone]
        return [Plan(settings.estimate(encoding.episodes(features))) for encoding in encodings]

    def values(
        self, features: Features, criterion: str, settings: Settings, *plans: list[Plan]
    ) -> list[list[float]]:
        """For each list of plans, one value a fold. Held out, they all face the same judge."""
        if criterion == "in-sample":
            return [[plan.ecr for plan in each] for each in plans]
        values: list[list[float]] = [[] for _ in plans]
        for position, fold in enumerate(self.folds):
            judge = fit_judge(fold.episodes(features, held_out=True), settings, len(self.folds))
            for found, each in zip(values, plans, strict=True):
                found.append(each[position].value_on(judge))
        return values

    def _try(
        self, features: Features, current: list[Plan], criterion: str, settings: Settings
    ) -> tuple[Candidate, list[Plan]]:
        candidate = Candidate(features[-1], self.states_seen(features))
        support = len(self.measurements.cohort) / candidate.states
        if support < self.search.min_steps_per_state:
            why = f"{support:.1f} steps a state, under {self.search.min_steps_per_state:g}."
            return replace(candidate, refused=why), []
        try:
            plans = self.plans(features, criterion, settings)
            after, before = self.values(features, criterion, settings, plans, current)
        except EdNetError as error:
            return replace(candidate, refused=str(error)), []
        gains = np.subtract(after, before)
        error_of_gain = standard_error(gains) if len(gains) > 1 else None
        scored = replace(
            candidate, score=fmean(after), gain=fmean(gains), standard_error=error_of_gain
        )
        return scored, plans
