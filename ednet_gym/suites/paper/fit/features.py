"""The twelve state features. Each uses the step itself and earlier ones only."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ednet_gym.core.actions import CORRECT, LECTURE
from ednet_gym.core.arrays import offsets_of, ranges, row_blocks
from ednet_gym.core.errors import EdNetError, option, require_choice
from ednet_gym.core.types import Array
from ednet_gym.logs import Catalog, LoggedSteps

SSL_CAP = 200
_FIXED_POINT = 2.0**40
_COLUMNS = ("items", "outcomes", "elapsed_ms", "explanations", "changes")

Features = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Cohort:
    """Some students' first steps, with the running quantities that features are made of."""

    catalog: Catalog
    students: Array  # indices into the `LoggedSteps` that they came from
    offsets: Array
    items: Array
    outcomes: Array
    elapsed_ms: Array
    explanations: Array
    changes: Array

    @classmethod
    def of(cls, steps: LoggedSteps, chosen: Array, max_steps: int) -> "Cohort":
        students = np.flatnonzero(chosen)
        lengths = np.diff(steps.offsets)[students]
        if max_steps:
            lengths = np.minimum(lengths, min(max_steps, len(steps.items)))
        columns = [getattr(steps, name) for name in _COLUMNS]
        if lengths.sum() < len(steps.items):
            used = np.zeros(len(steps.items), dtype=bool)
            used[ranges(steps.offsets[students], lengths)] = True
            columns = [column[used] for column in columns]
        return cls(steps.catalog, students, offsets_of(lengths), *columns)

    def __len__(self) -> int:
        return len(self.items)

    def blocks(self) -> Iterator[tuple[slice, "Cohort"]]:
        """Split into groups of whole students that fit in the processor's cache, with slices."""
        for first, last in row_blocks(self.offsets):
            where = slice(self.offsets[first], self.offsets[last])
            offsets = self.offsets[first : last + 1] - self.offsets[first]
            columns = (getattr(self, name)[where] for name in _COLUMNS)
            yield where, Cohort(self.catalog, self.students[first:last], offsets, *columns)

    def per_step(self, values: Array) -> Array:
        """Repeat each student's value for each of their steps."""
        return np.repeat(values, np.diff(self.offsets))

    def running(self, amounts: Array) -> Array:
        """Give each student's running total. Integers keep it exact, whoever is before them."""
        totals = np.cumsum(amounts, dtype=np.int64)
        starts = self.offsets[:-1]
        return totals - self.per_step(totals[starts] - amounts[starts])

    def per_answer(self, amounts: Array) -> Array:
        """The mean per answer so far, and 0 before any answer."""
        return self.running(amounts) / np.maximum(self.running(self.outcomes != LECTURE), 1)

    @cached_property
    def parts(self) -> Array:
        return self.catalog.item_parts.take(self.items)

    @cached_property
    def part_shares(self) -> Array:
        """1 ÷ the size of each step's part, and 0 for parts 0 and -1."""
        parts = np.maximum(self.catalog.item_parts, 0)
        shares = 1 / np.maximum(np.bincount(parts), 1)
        shares[0] = 0
        return shares.take(np.maximum(self.parts, 0))

    def by_part(self) -> tuple[Array, Array]:
        """Sort the steps by part and student. Returns that order, and where each group starts."""
        order = np.argsort(self.parts, kind="stable")
        parts, students = self.parts[order], self.per_step(self.students)[order]
        opens = np.ones(len(self), dtype=bool)
        opens[1:] = (parts[1:] != parts[:-1]) | (students[1:] != students[:-1])
        return order, opens


@dataclass(frozen=True)
class Feature:
    """One feature of a student's state.

    Most features have `measure`, which gives a value for each step. A feature that compares a
    student with the others has two functions instead. `learn` summarizes the steps being fitted,
    and `compare` measures a student against that summary.
    """

    label: str  # in a reader's words
    bins: int
    measure: Callable[[Cohort], Array] | None = None
    learn: Callable[[Cohort, Array], Array] | None = None
    compare: Callable[[Cohort, Array], Array] | None = None
    edges: tuple[float, ...] | None = None  # quantiles of the steps being fitted if None
    needs: str | None = None  # the flag of `LoggedSteps` that a student must have

    def values(self, steps: Cohort, learned: Array | None = None) -> Array:
        if self.measure:
            return self.measure(steps)
        assert self.compare is not None and learned is not None
        return self.compare(steps, learned)


def _position_in_run(opens: Array) -> Array:
    index = np.arange(len(opens))
    return index - np.maximum.accumulate(index * opens)


def _topic_fam(steps: Cohort) -> Array:
    order, opens = steps.by_part()
    earlier = np.empty(len(steps))
    earlier[order] = _position_in_run(opens)
    sizes = np.bincount(np.maximum(steps.catalog.item_parts, 0)).astype(float)
    sizes[0] = np.inf
    return earlier / sizes.take(np.maximum(steps.parts, 0))


def _av_time(steps: Cohort) -> Array:
    """The mean over the answers that have a time, and 0 before the first."""
    microseconds = np.rint(np.fmax(steps.elapsed_ms, 0) * 1000).astype(np.int64)
    timed = steps.running(np.isfinite(steps.elapsed_ms))
    return steps.running(microseconds) / np.maximum(timed, 1) / 1000


def _ssl(steps: Cohort) -> Array:
    order, opens = steps.by_part()
    gaps = np.empty(len(steps))
    gaps[order] = np.where(opens, SSL_CAP, np.minimum(np.diff(order, prepend=0), SSL_CAP))
    return gaps


def _av_fam(steps: Cohort) -> Array:
    shares = np.rint(steps.part_shares * _FIXED_POINT).astype(np.int64)
    return steps.running(shares) / (_FIXED_POINT * steps.catalog.n_parts)


def _time_in_part(steps: Cohort) -> Array:
    opens = np.diff(steps.parts, prepend=0) != 0
    opens[steps.offsets[:-1]] = True
    return _position_in_run(opens) + 1


def _familiarities(steps: Cohort) -> Array:
    sizes = np.bincount(np.maximum(steps.catalog.item_parts, 0))
    parts = range(1, steps.catalog.n_parts + 1)
    return np.stack([steps.running(steps.parts == part) / sizes[part] for part in parts])


def _learn_part_fam(cohort: Cohort, fitted: Array) -> Array:
    """The mean familiarity with each part, and the first principal axis."""
    n_parts, count = cohort.catalog.n_parts, fitted.sum()
    total, products = np.zeros(n_parts), np.zeros((n_parts, n_parts))
    for where, block in cohort.blocks():
        rows = _familiarities(block)[:, fitted[where]]
        total += rows.sum(axis=1)
        products += rows @ rows.T
    mean = total / count
    axis = np.linalg.eigh(products / count - np.outer(mean, mean))[1][:, -1]
    if axis.sum() < 0:  # the sign is arbitrary; make more familiar mean higher
        axis = -axis
    return np.stack([mean, axis])


def _part_fam(steps: Cohort, learned: Array) -> Array:
    mean, axis = learned
    return (axis[:, None] * (_familiarities(steps) - mean[:, None])).sum(axis=0)


def _learn_slow_answer(cohort: Cohort, fitted: Array) -> Array:
    """The mean time spent on each item."""
    timed = fitted & np.isfinite(cohort.elapsed_ms)
    items, times = cohort.items[timed], cohort.elapsed_ms[timed]
    size = len(cohort.catalog.item_ids)
    counts = np.bincount(items, minlength=size)
    means = np.full(size, times.mean() if len(times) else 0.0)  # for a question never fitted
    np.divide(np.bincount(items, times, size), counts, out=means, where=counts > 0)
    return means


def _slow_answer(steps: Cohort, means: Array) -> Array:
    # The margin keeps rounding in the mean from calling equal times slow.
    return steps.elapsed_ms > means[steps.items] + 1e-6


FEATURES = {
    "topic_fam": Feature("familiarity with the present part", 4, _topic_fam),
    "correct_so_far": Feature(
        "share of correct answers", 4, lambda steps: steps.per_answer(steps.outcomes == CORRECT)
    ),
    "av_time": Feature("mean answer time", 4, _av_time, needs="has_times"),
    "expl_received": Feature(
        "explanations opened", 4, lambda steps: steps.explanations, needs="has_materials"
    ),
    "ssl": Feature("steps since the part was met", 8, _ssl, edges=(1, 2, 4, 9, 24, 74, 199)),
    "prev_correct": Feature(
        "last answer right or wrong", 3, lambda steps: steps.outcomes + 1, edges=(1, 2)
    ),
    "av_fam": Feature("familiarity with the course", 4, _av_fam),
    "part_fam": Feature("mix of parts seen", 8, learn=_learn_part_fam, compare=_part_fam),
    "slow_answer": Feature(
        "last answer slow or fast",
        2,
        learn=_learn_slow_answer,
        compare=_slow_answer,
        edges=(0,),
        needs="has_times",
    ),
    "lects_consumed": Feature(
        "lectures opened",
        4,
        lambda steps: steps.running(steps.outcomes == LECTURE),
        needs="has_materials",
    ),
    "time_in_part": Feature("steps in a row in the part", 4, _time_in_part),
    "sec_guess": Feature(
        "changes of answer", 4, lambda steps: steps.per_answer(steps.changes), needs="has_changes"
    ),
}

LACKS = {
    "has_times": "no answer times",
    "has_changes": "no record of changed answers (KT2 and up have one)",
    "has_materials": "no record of explanations and lectures (KT3 and up have one)",
}

_BASE = ("topic_fam", "correct_so_far", "av_time")
REPRESENTATIONS: dict[str, Features] = {
    "base": _BASE,
    "mdp1": (*_BASE, "expl_received"),
    "mdp2": (*_BASE, "expl_received", "ssl"),
    "mdp3": (*_BASE, "expl_received", "ssl", "prev_correct"),
    "mdp4": (*_BASE, "expl_received", "ssl", "prev_correct", "av_fam"),
    "rich": (*_BASE, "ssl", "prev_correct", "av_fam"),
    "broad": ("topic_fam", "correct_so_far", "ssl", "prev_correct"),
}


def feature_list(features: str | Sequence[str]) -> Features:
    """Read features from a representation's name, a list, or names separated by commas."""
    if isinstance(features, str):
        if features.lower() in REPRESENTATIONS:
            return REPRESENTATIONS[features.lower()]
        features = features.lower().replace(",", " ").split()
    for feature in features:
        require_choice("feature", feature, FEATURES)
    if not features or len(set(features)) < len(features):
        raise EdNetError(f"List at least one feature, and each once, not {list(features)}.")
    return tuple(features)


def chosen_features(
    representation: str | None, features: str | Sequence[str] | None
) -> Features | None:
    """What the user chose with either option, or None if with neither."""
    if representation is None:
        return None if features is None else feature_list(features)
    if features is not None:
        raise EdNetError(f"Give {option('representation')} or {option('features')}, not both.")
    require_choice("representation", str(representation).lower(), REPRESENTATIONS)
    return feature_list(representation)


def representation_name(features: Features) -> str | None:
    return next((name for name, listed in REPRESENTATIONS.items() if listed == features), None)


def starting_features(steps: LoggedSteps) -> Features:
    """Give the default features, which are those of `base`.

    `av_time` is left out if the students who have answer times gave under a quarter of the steps.
    """
    lengths = np.diff(steps.offsets)
    return tuple(
        name for name in _BASE if 4 * lengths[can_supply(steps, name)].sum() >= lengths.sum()
    )


def can_supply(steps: LoggedSteps, name: str) -> Array:
    """Marks the students whose logs hold what the feature needs."""
    flag = FEATURES[name].needs
    return getattr(steps, flag) if flag else np.ones(len(steps.student_ids), dtype=bool)
