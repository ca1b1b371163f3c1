"""Greedy iterative feature augmentation (GIFA): add the feature that helps most, and repeat."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ednet_gym.core.actions import EPISODE_STEPS
from ednet_gym.core.errors import EdNetError, option, require_choice, require_whole
from ednet_gym.core.tables import Table, number
from ednet_gym.core.types import Array, Progress, StrPath, no_progress
from ednet_gym.logs import LoggedSteps, read_steps
from ednet_gym.suites.metrics import standard_error
from ednet_gym.suites.paper.fit.encoding import Encoding, Measurements, eligible
from ednet_gym.suites.paper.fit.estimators import MIN_STEPS_PER_STATE, Settings
from ednet_gym.suites.paper.fit.features import (
    FEATURES,
    LACKS,
    Features,
    can_supply,
    feature_list,
    starting_features,
)
from ednet_gym.suites.paper.fit.two_stage import TwoStageModel
from ednet_gym.suites.paper.fit.validation import FOLDS, OptimalPolicy, fit_judge

CRITERIA = ("held-out", "in-sample")
NO_GAIN = 1e-4  # a solver's rounding
_HELD_OUT_RULE = (
    "A feature's gain is how much more the best policy earns with it than without it, in a model "
    "of held-out students. A feature is chosen only if its gain is larger than the standard "
    "error, and the score rises too."
)


@dataclass(frozen=True)
class Search:
    """The options of a search. The docstring of `select_features` explains each field."""

    criterion: str = "held-out"
    start: Features | None = None
    pool: Features | None = None
    max_features: int | None = None
    min_steps_per_state: float = MIN_STEPS_PER_STATE
    folds: int = FOLDS
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("criterion", self.criterion, CRITERIA)
        require_whole("folds", self.folds, 2)
        require_whole("seed", self.seed, 0)
        if self.max_features is not None:
            require_whole("max_features", self.max_features, 1)
        if not 0 <= self.min_steps_per_state < math.inf:
            raise EdNetError(
                f"{option('min_steps_per_state')} must be 0 or more: {self.min_steps_per_state}."
            )


@dataclass(frozen=True)
class Trial:
    """One feature, tried in one round. It has a score, or a reason why it was refused."""

    feature: str
    states: int  # how many states students were seen in
    score: float | None = None
    gain: float | None = None
    standard_error: float | None = None
    refused: str | None = None

    def improves_on(self, score: float) -> bool:
        """Whether the feature raises the score, and also gains more than its standard error.

        The score alone could mislead, because the feature also changes the held-out model.
        """
        if self.score is None or self.gain is None:
            return False
        return self.score > score and self.gain > max(self.standard_error or 0, NO_GAIN)


@dataclass(frozen=True)
class Round:
    """The candidates for adding to `features`, best first."""

    features: Features
    candidates: list[Trial]
    chosen: str | None

    def table(self, position: int) -> Table:
        rows = [
            [
                trial.feature,
                f"{trial.states:,}",
                *map(number, (trial.score, trial.gain, trial.standard_error)),
                self._verdict(trial),
            ]
            for trial in self.candidates
        ]
        return Table(
            f"Round {position}, adding to {', '.join(self.features)}",
            ["Feature", "States seen", "Score", "Gain", "Standard error", "Verdict"],
            rows,
            [f"{trial.feature}: {trial.refused}" for trial in self.candidates if trial.refused],
        )

    def _verdict(self, trial: Trial) -> str:
        if trial.refused:
            return "refused"
        return "chosen" if trial.feature == self.chosen else ""


@dataclass(frozen=True, repr=False)
class Selection:
    """The result of `select_features`. Printing it shows a table for each round.

    Attributes:
        features: The chosen features, with the starting ones first.
        criterion: How policies were valued, which is "held-out" or "in-sample".
        estimator: How models were estimated, which is "pooled" or "counts".
        students: The number of students on whom all the candidates were compared.
        start_score: The value of the optimal policy with the starting features alone.
        skipped: The features that the logs cannot supply, each with the reason.
        rounds: Every candidate's score and gain in every round.
    """

    features: Features
    criterion: str
    estimator: str
    students: int
    start_score: float
    skipped: dict[str, str]
    rounds: list[Round]

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain values, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        header = [
            f"Features were compared by their {self.criterion} value, with the {self.estimator} "
            f"estimator, on {self.students:,} students. The starting features score "
            f"{number(self.start_score)}."
        ]
        if self.criterion == "held-out":
            header.append(_HELD_OUT_RULE)
        header += [f"Skipped {name}: {why}." for name, why in self.skipped.items()]
        tables = [round_.table(n).text() for n, round_ in enumerate(self.rounds, start=1)]
        return "\n\n".join(["\n".join(header), *tables, f"Chosen: {','.join(self.features)}"])


def select_features(
    logs: StrPath | Sequence[StrPath],
    contents: StrPath | None = None,
    *,
    criterion: str = "held-out",
    estimator: str = "pooled",
    start: str | Sequence[str] | None = None,
    pool: Sequence[str] | None = None,
    max_features: int | None = None,
    min_steps_per_state: float = MIN_STEPS_PER_STATE,
    min_support: int | None = None,
    max_steps: int = EPISODE_STEPS,
    folds: int = FOLDS,
    seed: int = 0,
    **reading: Any,
) -> Selection:
    """Choose the features that make up a student's state, as `ednet-gym select` does.

    Each round adds the feature that raises the optimal policy's value most, until none raises it.

    Args:
        logs: The files, folders or zips that hold the answers, as for `read_logs`.
        contents: The catalog, which gives each question's part. You can leave it out if the logs
            have a column of parts.
        criterion: How to value a policy. `"held-out"` values it in a model of students who were
            left out of its fit. `"in-sample"` values it in its own model, as the paper does.
        estimator: How to estimate each model. It is `"pooled"`, or `"counts"` as in the paper.
        start: The features to start from, as a list or the name of a representation. The default
            is `"base"`.
        pool: The features to try adding. By default all are tried.
        max_features: The search stops at this many features, including the starting ones.
        min_steps_per_state: A feature is refused if it leaves the average state with fewer
            logged steps than this.
        min_support: How many logged steps an action needs to be available. The default depends on
            the estimator.
        max_steps: How many of each student's first steps to use. With 0, all are used.
        folds: The students are split into this many groups, and each is held out in turn.
        seed: The seed that splits the students into those groups.
        **reading: These are passed to `read_logs`. Examples are `columns` and `pass_mark`.

    Returns:
        A `Selection`, which holds the chosen `features` and the `rounds` that led to them.

    Raises:
        EdNetError: The logs cannot be read or are too few, or an option is invalid.

    Example:
        These made-up students get part 1 right after a wrong answer and part 2 after a right one,
        so a tutor needs to know the previous answer.

        >>> import pathlib, random, tempfile
        >>> import ednet_gym
        >>> draw, rows = random.Random(0), ["student_id,question_id,part,correct"]
        >>> for student in range(20):
        ...     correct = 0
        ...     for part in draw.choices([1, 2], k=100):
        ...         correct = int(part == 1 + correct)
        ...         rows.append(f"{student},q{part},{part},{correct}")
        >>> log = pathlib.Path(tempfile.mkdtemp(), "log.csv")
        >>> _ = log.write_text("\\n".join(rows))
        >>> selection = ednet_gym.select_features(log, start="av_fam", pool=["ssl", "prev_correct"])
        >>> selection.rounds[0].chosen
        'prev_correct'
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
    return Selector(read_steps(logs, contents, **reading), search, max_steps).select(settings)


class PairedValues(NamedTuple):
    """The values of the optimal policies without a feature and with it, in each fold."""

    before: Array
    after: Array


class Selector:
    """Searches the features that the logs can supply, all measured on the same students."""

    def __init__(self, steps: LoggedSteps, search: Search, max_steps: int) -> None:
        self.search = search
        self.start = search.start or starting_features(steps)
        if search.max_features is not None:
            require_whole("max_features", search.max_features, len(self.start))
        students, _ = eligible(steps, self.start)
        self.pool: list[str] = []
        self.skipped: dict[str, str] = {}
        for name in search.pool or FEATURES:
            lacking = int((students & ~can_supply(steps, name)).sum())
            # All candidates are compared on the same students, so whoever lacks one feature is
            # left out for all of them.
            if 2 * lacking > students.sum():
                why = LACKS[str(FEATURES[name].needs)]
                self.skipped[name] = f"{lacking:,} of {students.sum():,} students have {why}"
            elif name not in self.start:
                self.pool.append(name)
        self.measurements = Measurements(steps, [*self.start, *self.pool], max_steps, cache=True)
        self.everyone = Encoding(self.measurements)
        # Fitting is nearly all of the work, and several selections ask for the same fits.
        self.values = cache(self._values)
        self.policy = cache(_optimal_policy)

    @cached_property
    def folds(self) -> list[Encoding]:
        return self.measurements.split(self.search.folds, self.search.seed)

    def select(
        self, settings: Settings, progress: Progress = no_progress, criterion: str | None = None
    ) -> Selection:
        criterion = criterion or self.search.criterion
        features, rounds = self.start, list[Round]()
        start_score = fmean(self.values(features, criterion, settings).after)
        limit = self.search.max_features or len(FEATURES)
        while len(features) < limit and (pool := [f for f in self.pool if f not in features]):
            activity = f"Selecting {criterion} ({settings.estimator}), round {len(rounds) + 1}"
            trials = []
            for done, name in enumerate(pool):
                progress(activity, done, len(pool))
                trials.append(self._try((*features, name), criterion, settings))
            trials.sort(key=lambda trial: np.inf if trial.gain is None else -round(trial.gain, 4))
            score = fmean(self.values(features, criterion, settings).after)
            chosen = next((trial.feature for trial in trials if trial.improves_on(score)), None)
            rounds.append(Round(features, trials, chosen))
            if chosen is None:
                break
            features = (*features, chosen)
        students = len(self.measurements.cohort.students)
        return Selection(
            features, criterion, settings.estimator, students, start_score, self.skipped, rounds
        )

    def _try(self, features: Features, criterion: str, settings: Settings) -> Trial:
        """The last of `features` is the one on trial."""
        visits = np.bincount(self.everyone.episodes(features).next_codes)
        trial = Trial(features[-1], states=1 + int(np.count_nonzero(visits)))
        support = len(self.measurements.cohort) / trial.states
        needed = self.search.min_steps_per_state
        if support < needed:
            return replace(trial, refused=f"{support:.1f} steps a state, under {needed:g}.")
        try:
            before, after = self.values(features, criterion, settings)
        except EdNetError as error:
            return replace(trial, refused=str(error))
        return replace(
            trial,
            score=fmean(after),
            gain=fmean(after - before),
            standard_error=standard_error(after - before) if criterion == "held-out" else None,
        )

    def _values(self, features: Features, criterion: str, settings: Settings) -> PairedValues:
        """Value the optimal policies without and with the last feature.

        With the held-out criterion, both are valued in the same model of each fold's students.
        """
        fewer = features if features == self.start else features[:-1]
        rows = []
        for encoding in self.folds if criterion == "held-out" else [self.everyone]:
            policies = [self.policy(encoding, each, settings) for each in (fewer, features)]
            if criterion == "held-out":
                held_out = encoding.episodes(features, held_out=True)
                judge = fit_judge(held_out, settings, len(self.folds))
                rows.append([policy.value_on(judge) for policy in policies])
            else:
                rows.append([policy.ecr for policy in policies])
        return PairedValues(*np.transpose(rows))


def _optimal_policy(encoding: Encoding, features: Features, settings: Settings) -> OptimalPolicy:
    return OptimalPolicy(TwoStageModel(settings.estimate(encoding.episodes(features))))
