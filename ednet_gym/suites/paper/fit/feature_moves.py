"""The pooled estimator's prior over next states.

The next state is drawn one feature at a time, and each feature depends on only a few others, which
we call its context. All states share these small tables, so even a state that was never seen moves
as students do.

A table allows only the moves that the logs show in the coarsest version of the context. If that
context was never logged, the feature stays as it is. So the prior never adds a move that a real
student could not make.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ednet_gym.core.actions import N_OUTCOMES, action_parts
from ednet_gym.core.types import Array
from ednet_gym.suites.paper.fit.encoding import TransitionCounts, strides

BACKOFF_STEPS = 30  # pseudo-steps that a context borrows from the coarser one before it

# Less probable moves are folded into their likelier siblings, which keeps models small. Running
# averages and totals change bin rarely, yet those moves are the student's progress: keep them all
# but the most unlikely coincidences.
SLOW_FLOOR = 2e-4
QUICK_FLOOR = 2e-3


class _Rule(NamedTuple):
    """How one feature is drawn. Moves that are less probable than `floor` are dropped.

    The contexts run from coarse to fine, and each adds its terms to those before it. A name with an
    apostrophe, such as `ssl'`, is that feature's bin in the next state, which has already been
    drawn.
    """

    floor: float
    contexts: tuple[tuple[str, ...], ...]


_EXPERIENCE = ("av_fam", "topic_fam")

# In drawing order. Terms about features that a representation lacks are left out.
_RULES = {
    "prev_correct": _Rule(SLOW_FLOOR, (("outcome",),)),
    "av_fam": _Rule(SLOW_FLOOR, (("av_fam", "topical"), ("topic_fam",), ("part",))),
    "lects_consumed": _Rule(SLOW_FLOOR, (("lects_consumed", "outcome"),)),
    "expl_received": _Rule(SLOW_FLOOR, (("expl_received",), _EXPERIENCE)),
    "correct_so_far": _Rule(SLOW_FLOOR, (("correct_so_far", "outcome"), _EXPERIENCE)),
    "av_time": _Rule(SLOW_FLOOR, (("av_time", "outcome"), _EXPERIENCE, ("part",))),
    "sec_guess": _Rule(SLOW_FLOOR, (("sec_guess", "outcome"), _EXPERIENCE)),
    "part_fam": _Rule(SLOW_FLOOR, (("part_fam", "topical"), ("av_fam'",), ("part",))),
    "ssl": _Rule(QUICK_FLOOR, (("started", "av_fam'"), ("ssl",), ("part",), ("topic_fam",))),
    "time_in_part": _Rule(QUICK_FLOOR, (("time_in_part", "repeat"), ("part",))),
    "topic_fam": _Rule(
        QUICK_FLOOR, (("topic_fam", "topical", "repeat", "av_fam'"), ("part",), ("ssl'",))
    ),
    "slow_answer": _Rule(QUICK_FLOOR, (("outcome",), ("slow_answer", "av_time"))),
}


class Moves(NamedTuple):
    """The possible next states of several rows, as codes. Each row's probabilities sum to 1."""

    rows: Array
    codes: Array
    probabilities: Array


@dataclass(frozen=True, eq=False)
class _Conditional:
    terms: dict[str, int]  # and how many values each takes
    probabilities: Array  # (finest contexts, bins)

    @cached_property
    def largest(self) -> Array:
        return self.probabilities.max(axis=1)


class FeatureMoves:
    def __init__(self, logged: TransitionCounts) -> None:
        self._bins = dict(zip(logged.features, logged.bins, strict=True))
        self._strides = dict(zip(logged.features, strides(logged.bins), strict=True))
        self._sizes = {
            "outcome": N_OUTCOMES,
            "part": logged.n_parts + 2,
            "topical": 2,
            "started": 2,
        }
        for name, size in self._bins.items():
            self._sizes |= {name: size + 1, f"{name}'": size + 1}
        if "ssl" in self._bins:
            self._sizes["repeat"] = 2

        state_bins = logged.state_bins.astype(np.int8)
        parts = action_parts(logged.n_parts).astype(np.int16)[logged.actions]
        terms = self._terms(state_bins[logged.states], parts, logged.outcomes)
        for name, column in zip(logged.features, state_bins.T, strict=True):
            _note_drawn(terms, name, column[logged.next_states])
        self._tables = {
            name: self._fit(name, terms, logged.counts) for name in _RULES if name in self._bins
        }

    def moves(self, state_bins: Array, parts: Array, outcomes: Array) -> Moves:
        """List the next states, treating each given state, part and outcome as one row."""
        terms = self._terms(state_bins.astype(np.int8), parts, outcomes)
        drawn: dict[str, Array] = {}
        rows = np.arange(len(parts))
        codes, mass = np.ones(len(rows), dtype=np.int64), np.ones(len(rows))
        for name, table in self._tables.items():
            known = {term: terms[term][rows] for term in table.terms if term in terms} | drawn
            contexts = _context(table.terms, known)
            probabilities = table.probabilities.take(contexts, axis=0)
            least = np.minimum(_RULES[name].floor / mass, table.largest.take(contexts))
            likely = np.flatnonzero(probabilities >= least[:, None])
            parent, digit = np.divmod(likely, probabilities.shape[1])
            shares = probabilities.take(likely)
            mass = mass[parent] * shares / np.bincount(parent, shares)[parent]
            rows, codes = rows[parent], codes[parent] + digit * self._strides[name]
            drawn = {term: column[parent] for term, column in drawn.items()}
            _note_drawn(drawn, name, (digit + 1).astype(np.int8))
        return Moves(rows, codes, mass)

    def _terms(self, state_bins: Array, parts: Array, outcomes: Array) -> dict[str, Array]:
        return {
            **dict(zip(self._bins, np.ascontiguousarray(state_bins.T), strict=True)),
            "outcome": outcomes,
            "part": parts + 1,
            "topical": parts > 0,
            "started": state_bins[:, 0] > 0,
        }

    def _fit(self, name: str, terms: dict[str, Array], counts: Array) -> _Conditional:
        size = self._bins[name]
        levels = [[t for t in context if t in self._sizes] for context in _RULES[name].contexts]
        sizes = {term: self._sizes[term] for level in levels for term in level}
        keys = _context(sizes, terms) * size + terms[f"{name}'"] - 1
        shape = (*sizes.values(), size)
        finest = np.bincount(keys, counts, int(np.prod(shape))).reshape(shape)

        probabilities, depth = _unlogged_move(name, sizes, size), 0
        for level in filter(None, levels):
            # The coarsest context borrows nothing, unless it was never logged.
            borrowed = BACKOFF_STEPS if depth else 0
            depth += len(level)
            seen = finest.sum(axis=tuple(range(depth, len(sizes))), keepdims=True)
            total = seen.sum(axis=-1, keepdims=True)
            weight = np.where(total > 0, borrowed, 1)
            probabilities = (seen + weight * probabilities) / (total + weight)
        return _Conditional(sizes, np.broadcast_to(probabilities, shape).reshape(-1, size))


def _unlogged_move(name: str, sizes: dict[str, int], bins: int) -> Array:
    """Where a feature goes in a context that the logs never show."""
    grid = dict(zip(sizes, np.indices(tuple(sizes.values()), sparse=True), strict=True))
    if name == "prev_correct":
        target = grid["outcome"] + 1
    elif name == "ssl":
        target = np.where(grid["started"], 1, bins)
    elif name == "slow_answer":
        target = np.ones_like(grid["outcome"])
    elif name == "topic_fam":
        target = np.where(grid["topical"], np.maximum(grid[name], 1), 1)
    elif name == "time_in_part":
        target = np.where(grid.get("repeat", 1), np.maximum(grid[name], 1), 1)
    else:
        target = np.maximum(grid[name], 1)
    return np.eye(bins)[target - 1]


def _note_drawn(terms: dict[str, Array], name: str, bins: Array) -> None:
    terms[f"{name}'"] = bins
    if name == "ssl":
        terms["repeat"] = bins == 1


def _context(sizes: dict[str, int], terms: dict[str, Array]) -> Array:
    """Number each combination of the terms. `ravel_multi_index` takes three times as long."""
    first, *others = sizes
    context = terms[first].astype(np.int64)
    for term in others:
        context *= sizes[term]
        context += terms[term]
    return context
