"""Steps as states and actions, with levels and bin edges learned from chosen students."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ednet_gym._types import Array
from ednet_gym.errors import EdNetError, require_whole
from ednet_gym.fit.cohort import Cohort
from ednet_gym.fit.difficulty import bin_of, quantile_edges, question_levels
from ednet_gym.fit.features import FEATURES, LACKS, can_supply
from ednet_gym.fit.state_codes import START, strides
from ednet_gym.logs.steps import Steps
from ednet_gym.mdp.actions import action_number
from ednet_gym.mdp.arrays import offsets_of


def eligible(steps: Steps, features: Sequence[str]) -> tuple[Array, dict[str, int]]:
    """Who can supply all the features, and how many others lack what."""
    chosen = np.ones(len(steps.student_ids), dtype=bool)
    left_out: Counter[str] = Counter()
    for feature in features:
        if flag := FEATURES[feature].needs:
            able = can_supply(steps, feature)
            left_out[f"{feature}: {LACKS[flag]}"] = int((chosen & ~able).sum())
            chosen &= able
    return chosen, dict(+left_out)


class Measurements:
    """Feature values of the students who can supply `features`, before any binning.

    With `keep`, values that depend on no population are computed once, for all folds.
    """

    def __init__(
        self, steps: Steps, features: Sequence[str], max_steps: int, keep: bool = False
    ) -> None:
        require_whole("max_steps", max_steps, 0)
        chosen, self.left_out = eligible(steps, features)
        reasons = "".join(f" {n:,} cannot supply {why}." for why, n in self.left_out.items())
        self.who_was_left_out = reasons
        if not chosen.any():
            raise EdNetError(
                f"Too little data: no student has all of {', '.join(features)}.{reasons} "
                "Choose other features; the `broad` representation needs only answers."
            )
        self.steps = steps
        self.cohort = Cohort.of(steps, chosen, max_steps)
        self._keep = keep
        self._kept: dict[str, Array] = {}

    def values(self, name: str, fitted: Array) -> Array:
        if name in self._kept:
            return self._kept[name]
        feature = FEATURES[name]
        measure = feature.learn(self.cohort, fitted) if feature.learn else feature.measure
        assert measure is not None
        values = np.empty(len(self.cohort))
        for where, block in self.cohort.blocks():
            values[where] = measure(block)
        if self._keep and not feature.learn:
            self._kept[name] = values
        return values


@dataclass(frozen=True, eq=False)
class Episodes:
    """Students' trajectories in one representation. States are codes, which outlive a model."""

    features: tuple[str, ...]
    n_parts: int
    offsets: Array
    actions: Array
    outcomes: Array
    next_codes: Array

    @property
    def bins(self) -> tuple[int, ...]:
        return tuple(FEATURES[name].bins for name in self.features)

    @property
    def codes(self) -> Array:
        """The state before each step."""
        codes = np.roll(self.next_codes, 1)
        codes[self.offsets[:-1]] = START
        return codes


class Encoding:
    """Levels and bins that know nothing of the `held_out` students, a mask over the cohort."""

    def __init__(self, measurements: Measurements, held_out: Array | None = None) -> None:
        self._measurements = measurements
        cohort = self._cohort = measurements.cohort
        self._held_out = np.zeros(len(cohort.students), bool) if held_out is None else held_out
        known = np.ones(len(measurements.steps.student_ids), dtype=bool)
        known[cohort.students[self._held_out]] = False
        self.levels = question_levels(measurements.steps, known)
        self.edges: dict[str, Array] = {}
        self._bins: dict[str, Array] = {}
        self._fitted = cohort.per_step(~self._held_out)
        catalog = cohort.catalog
        self._actions = action_number(catalog.item_parts, self.levels, catalog.n_parts)

    def bins(self, name: str) -> Array:
        if name not in self._bins:
            feature = FEATURES[name]
            values = self._measurements.values(name, self._fitted)
            if feature.edges is None:
                self.edges[name] = quantile_edges(values[self._fitted], feature.bins)
            else:
                self.edges[name] = np.array(feature.edges, dtype=float)
            self._bins[name] = bin_of(values, self.edges[name])
        return self._bins[name]

    def episodes(self, features: Sequence[str], held_out: bool = False) -> Episodes:
        """The trajectories of the students being fitted, or of the held-out ones."""
        cohort = self._cohort
        students = self._held_out == held_out
        where = slice(None) if students.all() else cohort.per_step(students)
        offsets = offsets_of(np.diff(cohort.offsets)[students])
        columns = [self.bins(name) for name in features]
        codes = np.ones(offsets[-1], dtype=np.int32)
        for column, stride in zip(
            columns, strides([FEATURES[name].bins for name in features]), strict=True
        ):
            codes += (column[where] - 1) * np.int32(stride)
        actions = self._actions[cohort.items[where]]
        outcomes = cohort.outcomes[where]
        return Episodes(tuple(features), cohort.catalog.n_parts, offsets, actions, outcomes, codes)
