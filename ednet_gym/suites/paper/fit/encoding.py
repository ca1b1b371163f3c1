"""Turning students' steps into states and actions, and counting their transitions."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ednet_gym.core.actions import ACTIONS_PER_PART, N_OUTCOMES, action_number
from ednet_gym.core.arrays import offsets_of, ranges
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array
from ednet_gym.logs import LoggedSteps
from ednet_gym.suites.difficulty import bin_of, quantile_edges, question_levels
from ednet_gym.suites.metrics import folds_of
from ednet_gym.suites.paper.fit.features import FEATURES, LACKS, Cohort, can_supply
from ednet_gym.suites.paper.tables import Tables, require_model_size
from ednet_gym.suites.privacy import MIN_STUDENTS, count_students

# A state's code is one integer, so that states can be sorted, counted and looked up. The start's is
# 0, and every other is 1 + the bins, less one each, read as a mixed-radix number.
START = 0


def strides(bins: Sequence[int]) -> list[int]:
    return [math.prod(bins[i + 1 :]) for i in range(len(bins))]


def to_codes(states: Array, bins: Sequence[int]) -> Array:
    return np.where(states[:, 0] == 0, START, (states - 1) @ np.array(strides(bins)) + 1)


def to_states(codes: Array, bins: Sequence[int]) -> Array:
    digits = (codes[:, None] - 1) // np.array(strides(bins)) % np.array(bins)
    return np.where(codes[:, None] == START, 0, digits + 1)


def index_by_code(codes: Array, bins: Sequence[int]) -> Array:
    """Make a table that gives each code's position in `codes`, or -1 if it is not there."""
    index = np.full(math.prod(bins) + 1, -1, dtype=np.int32)
    index[codes] = np.arange(len(codes))
    return index


def state_index(tables: Tables) -> Array:
    """Make a table that gives each code's state in the model, or -1 if it has none."""
    return index_by_code(to_codes(tables.states, tables.bins), tables.bins)


def eligible(steps: LoggedSteps, features: Sequence[str]) -> tuple[Array, dict[str, int]]:
    """Mark the students who can supply all the features, and count the others by reason."""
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

    With `cache`, values that do not depend on other students are computed once, for all folds.
    """

    def __init__(
        self, steps: LoggedSteps, features: Sequence[str], max_steps: int, cache: bool = False
    ) -> None:
        chosen, self.left_out = eligible(steps, features)
        if not chosen.any():
            raise EdNetError(
                f"Too little data: no student has all of {', '.join(features)}."
                f"{self._why_left_out} Choose other features; `broad` needs only answers."
            )
        self.steps = steps
        self.cohort = Cohort.of(steps, chosen, max_steps)
        self._caching = cache
        self._cache: dict[str, Array] = {}

    def values(self, name: str, learned: Array | None = None) -> Array:
        if name in self._cache:
            return self._cache[name]
        values = np.empty(len(self.cohort))
        for where, block in self.cohort.blocks():
            values[where] = FEATURES[name].values(block, learned)
        if self._caching and learned is None:
            self._cache[name] = values
        return values

    def split(self, folds: int, seed: int) -> list["Encoding"]:
        """Make an encoding for each fold, with levels and bins from the other folds' students."""
        students = len(self.cohort.students)
        if students < folds:
            raise EdNetError(
                f"Too few students: {folds} folds need at least {folds}, and {students} can supply "
                f"these features.{self._why_left_out} Add logs."
            )
        fold_of = folds_of(students, folds, seed)
        return [Encoding(self, fold_of == fold) for fold in range(folds)]

    @property
    def _why_left_out(self) -> str:
        return "".join(f" {n:,} cannot supply {why}." for why, n in self.left_out.items())

    def in_cohort(self, column: Array) -> Array:
        """Take a column with a value for every logged step, and keep the cohort's steps."""
        starts = self.steps.offsets[self.cohort.students]
        return column.take(ranges(starts, np.diff(self.cohort.offsets)))


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Students' trajectories under one choice of features. States are given as codes."""

    features: tuple[str, ...]
    n_parts: int
    offsets: Array
    actions: Array
    outcomes: Array
    next_codes: Array
    propensities: Array | None = None  # only where a tutor logged them

    @property
    def bins(self) -> tuple[int, ...]:
        return tuple(FEATURES[name].bins for name in self.features)

    @property
    def codes(self) -> Array:
        """The state before each step."""
        codes = np.roll(self.next_codes, 1)
        codes[self.offsets[:-1]] = START
        return codes

    def in_model(self, tables: Tables) -> dict[str, Array]:
        """Give the arrays that a model stores, with the model's own state numbers.

        A student's last steps are cut if they lead to states that the model dropped as dead ends.
        """
        next_states = state_index(tables)[self.next_codes]
        known = next_states >= 0
        cut = np.searchsorted(np.flatnonzero(~known), self.offsets)
        lengths = np.diff(self.offsets - cut)
        arrays = {
            "offsets": offsets_of(lengths[lengths > 0]),
            "actions": self.actions[known].astype(np.min_scalar_type(tables.support.shape[1])),
            "outcomes": self.outcomes[known],
            "next_states": next_states[known].astype(np.min_scalar_type(len(tables.states))),
        }
        if self.propensities is not None:
            arrays["propensities"] = self.propensities[known]
        return arrays


class Encoding:
    """The levels and the bins, computed without the cohort's students marked in `held_out`."""

    def __init__(self, measurements: Measurements, held_out: Array | None = None) -> None:
        self._measurements = measurements
        cohort = self._cohort = measurements.cohort
        self._held_out = np.zeros(len(cohort.students), bool) if held_out is None else held_out
        known = np.ones(len(measurements.steps.student_ids), dtype=bool)
        known[cohort.students[self._held_out]] = False
        self.levels = question_levels(measurements.steps, known)
        self.edges: dict[str, Array] = {}
        self.learned: dict[str, Array] = {}  # what each feature's `learn` returned
        self._bins: dict[str, Array] = {}
        self._fitted = cohort.per_step(~self._held_out)

    def bins(self, name: str) -> Array:
        if name not in self._bins:
            feature = FEATURES[name]
            if feature.learn:
                self.learned[name] = feature.learn(self._cohort, self._fitted)
            values = self._measurements.values(name, self.learned.get(name))
            if feature.edges is None:
                self.edges[name] = quantile_edges(values[self._fitted], feature.bins)
            else:
                self.edges[name] = np.array(feature.edges, dtype=float)
            self._bins[name] = bin_of(values, self.edges[name])
        return self._bins[name]

    def episodes(self, features: Sequence[str], held_out: bool = False) -> Trajectories:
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
        logged = self._measurements.steps.propensities
        return Trajectories(
            tuple(features),
            cohort.catalog.n_parts,
            offsets,
            self._actions(where),
            cohort.outcomes[where],
            codes,
            None if logged is None else self._measurements.in_cohort(logged)[where],
        )

    def _actions(self, where: Array | slice) -> Array:
        """A step's level is the one that a tutor logged, or else that of its question."""
        cohort, logged = self._cohort, self._measurements.steps.levels
        catalog = cohort.catalog
        if logged is not None:
            levels = self._measurements.in_cohort(logged)
            return action_number(cohort.parts[where], levels[where], catalog.n_parts)
        by_item = action_number(catalog.item_parts, self.levels, catalog.n_parts)
        return by_item.take(cohort.items[where])


class Sharing(NamedTuple):
    """Marks the counts that rest on enough students to be stored in a model that is shared."""

    rows: Array  # the rows of `TransitionCounts` whose state and action enough students met
    actions: Array  # the actions that enough students met, in any state


@dataclass(frozen=True, eq=False)
class TransitionCounts:
    """Each distinct (state, action, outcome, next state), sorted, and how often it was seen."""

    features: tuple[str, ...]
    bins: tuple[int, ...]
    state_bins: Array  # (states, features)
    n_parts: int
    states: Array
    actions: Array
    outcomes: Array
    next_states: Array
    counts: Array

    @classmethod
    def of_steps(
        cls,
        features: tuple[str, ...],
        bins: tuple[int, ...],
        state_bins: Array,
        n_parts: int,
        steps: tuple[Array, Array, Array, Array],
    ) -> "TransitionCounts":
        """Count `steps`, which holds the states, actions, outcomes and next states of all steps."""
        shape = (len(state_bins), ACTIONS_PER_PART * n_parts + 2, N_OUTCOMES, len(state_bins))
        require_model_size(*shape[:2])
        keys = steps[0].astype(np.int64)
        for column, size in zip(steps[1:], shape[1:], strict=True):
            keys *= size
            keys += column
        keys.sort()
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        counts = np.diff(starts, append=len(keys))
        keys = keys[starts]
        columns = []
        for size in reversed(shape):
            columns.append((keys % size).astype(np.int32))
            keys //= size
        after, outcomes, actions, states = columns
        return cls(features, bins, state_bins, n_parts, states, actions, outcomes, after, counts)

    @classmethod
    def of_episodes(cls, episodes: Trajectories) -> "TransitionCounts":
        bins = episodes.bins
        seen = np.zeros(math.prod(bins) + 1, dtype=bool)
        seen[START] = seen[episodes.next_codes] = True
        codes = np.flatnonzero(seen)
        index = index_by_code(codes, bins)
        steps = (
            index[episodes.codes],
            episodes.actions,
            episodes.outcomes,
            index[episodes.next_codes],
        )
        return cls.of_steps(
            episodes.features, bins, to_states(codes, bins), episodes.n_parts, steps
        )

    def sharing(self, episodes: Trajectories) -> Sharing:
        """Find what rests on enough students, given the episodes that were counted."""
        n_states, n_actions = self.shape
        states = index_by_code(to_codes(self.state_bins, self.bins), self.bins)[episodes.codes]
        pairs = states * np.int32(n_actions) + episodes.actions
        by_pair = count_students(episodes.offsets, pairs, n_states * n_actions).reshape(self.shape)
        by_action = count_students(episodes.offsets, episodes.actions, n_actions)
        return Sharing(
            rows=by_pair[self.states, self.actions] >= MIN_STUDENTS,
            actions=by_action >= MIN_STUDENTS,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.state_bins), ACTIONS_PER_PART * self.n_parts + 2

    @cached_property
    def outcome_counts(self) -> Array:
        """Steps by state, action and outcome."""
        shape = (*self.shape, N_OUTCOMES)
        keys = np.ravel_multi_index((self.states, self.actions, self.outcomes), shape)
        return np.bincount(keys, self.counts, math.prod(shape)).reshape(shape)

    def where(self, rows: Array) -> "TransitionCounts":
        names = ("states", "actions", "outcomes", "next_states", "counts")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def renumbered(self, state_bins: Array, numbers: Array) -> "TransitionCounts":
        """The same counts over other states: the present state i becomes `numbers[i]`."""
        states, next_states = numbers[self.states], numbers[self.next_states]
        return replace(self, state_bins=state_bins, states=states, next_states=next_states)
