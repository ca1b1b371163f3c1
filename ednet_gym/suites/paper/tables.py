"""A fitted model as it is stored, with the original students' dynamics in two stages.

An action first has an outcome, which is a wrong answer, a correct one or a lecture. The outcome
then points to a row of next states. Rows can be shared. Under the pooled estimator, a part's four
levels use the same one.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ednet_gym.core.actions import (
    ACTIONS_PER_PART,
    CORRECT,
    GAMMA,
    LEVELS,
    N_OUTCOMES,
    OUTCOME_NAMES,
    PENALIZED,
    PENALTY,
    WRONG,
)
from ednet_gym.core.arrays import frozen, normalized, offsets_of, ranges, row_blocks, row_numbers
from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.formats import content_hash
from ednet_gym.core.model_folder import TABLES, ModelFolder, save_folder
from ednet_gym.core.spaces import MAX_PAIRS
from ednet_gym.core.types import Array

MAX_STATES = 200_000
MAX_TRANSITIONS = 500_000_000  # an environment holds each in 25 bytes

ARRAY_TYPES = {
    "states": np.int64,
    "support": np.int64,
    "behavior_weights": np.float64,
    "outcome_weights": np.float64,
    "successor_rows": np.int32,
    "successor_offsets": np.int64,
    "successors": np.int32,
    "successor_weights": np.uint32,
}


def require_model_size(n_states: int, n_actions: int) -> None:
    if n_states > MAX_STATES or n_states * n_actions > MAX_PAIRS:
        raise EdNetError(
            f"The model has {n_states:,} states and {n_actions:,} actions. The limits are "
            f"{MAX_STATES:,} states and {MAX_PAIRS:,} state-action pairs. Use fewer features."
        )


def require_transition_count(count: float) -> None:
    if count > MAX_TRANSITIONS:
        raise EdNetError(
            f"The model has about {count / 1e6:,.0f} million transitions. The limit is "
            f"{MAX_TRANSITIONS / 1e6:,.0f} million. Use fewer features, or "
            + option('estimator="counts".', "--estimator counts.")
        )


@dataclass(frozen=True)
class RewardTable:
    """The reward for a correct and a wrong answer at each level. A lecture pays 0."""

    correct: tuple[float, ...] = (1.0, 2.0, 3.0, 4.0)
    wrong: tuple[float, ...] = (-8.0, -6.0, -4.0, -2.0)

    def __post_init__(self) -> None:
        for name, row in (("correct", self.correct), ("wrong", self.wrong)):
            # Beyond this size the penalty for an unavailable action would stop being the worst.
            if len(row) != LEVELS or not all(math.isfinite(r) and abs(r) <= 1000 for r in row):
                raise EdNetError(
                    f"Rewards for {name} answers must be {LEVELS} numbers from -1000 to 1000, "
                    f"one for each level, not {list(row)}."
                )
            object.__setattr__(self, name, tuple(float(reward) for reward in row))

    def by_action(self, levels: Array) -> Array:
        """The reward of each action (rows) and outcome (columns)."""
        table = np.zeros((len(levels), len(OUTCOME_NAMES)))
        table[:, WRONG] = np.array([0, *self.wrong])[levels]
        table[:, CORRECT] = np.array([0, *self.correct])[levels]
        table[:, PENALIZED] = PENALTY
        return table


@dataclass(frozen=True, eq=False)
class Tables:
    """The stored arrays. Weights need not sum to 1. An action with no outcome is unavailable."""

    features: tuple[str, ...]
    bins: tuple[int, ...]
    states: Array  # (states, features); state 0 is the start and all zeros
    support: Array  # (states, actions): logged steps
    behavior_weights: Array  # (states, actions)
    outcome_weights: Array  # (states, actions, outcomes)
    successor_rows: Array  # (states, actions, outcomes): index into successor_offsets
    successor_offsets: Array
    successors: Array
    successor_weights: Array
    rewards: RewardTable
    likely: float  # student types move only successors at least this probable
    gamma: float = GAMMA

    def __post_init__(self) -> None:
        for name, dtype in ARRAY_TYPES.items():
            array = np.ascontiguousarray(getattr(self, name), dtype=dtype)
            object.__setattr__(self, name, frozen(array))
        self._check_shapes()
        self._check_values()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tables, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_parts(self) -> int:
        return int(self.support.shape[1] // ACTIONS_PER_PART)

    @cached_property
    def available(self) -> Array:
        return frozen(self.outcome_weights @ np.ones(N_OUTCOMES) > 0)

    @cached_property
    def action_accuracies(self) -> Array:
        """Each action's accuracy over all states. An action with no answers gets the mean."""
        counts = np.einsum("sa,sao->ao", self.support, normalized(self.outcome_weights))
        correct, answers = counts[:, CORRECT], counts[:, CORRECT] + counts[:, WRONG]
        overall = np.full(len(answers), correct.sum() / max(answers.sum(), 1))
        return frozen(np.divide(correct, answers, out=overall, where=answers > 0))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides the dynamics."""
        rewards = [self.rewards.correct, self.rewards.wrong]
        settings = [self.features, self.bins, rewards, self.likely, self.gamma]
        return content_hash(settings, *(getattr(self, name) for name in ARRAY_TYPES))

    def _check_shapes(self) -> None:
        pairs = self.support.shape
        _require(len(pairs) == 2 and pairs[0] > 0, "support is not states × actions")
        require_model_size(*pairs)
        _require(
            pairs[1] % ACTIONS_PER_PART == 2, "the actions are not five for each part and two more"
        )
        _require(len(self.features) == len(self.bins), "features and bins differ in number")
        entries = (self.successors.size,)
        for name, shape in {
            "states": (pairs[0], len(self.features)),
            "behavior_weights": pairs,
            "outcome_weights": (*pairs, N_OUTCOMES),
            "successor_rows": (*pairs, N_OUTCOMES),
            "successor_offsets": (max(self.successor_offsets.size, 2),),
            "successors": entries,
            "successor_weights": entries,
        }.items():
            _require(getattr(self, name).shape == shape, f"{name} does not have shape {shape}")

    def _check_values(self) -> None:
        _require(0 <= self.gamma < 1, "the discount is not below 1")
        for weights in (self.behavior_weights, self.outcome_weights):
            _require(0 <= weights.min() <= weights.max() < np.inf, "a weight is negative or NaN")
        _require(self.available.any(axis=1).all(), "a state has no available action")
        _require(self.behavior_weights.any(axis=1).all(), "a state has no behavior")
        _require(not self.behavior_weights[~self.available].any(), "behavior is not available")
        later = self.states[1:]
        _require(not self.states[0].any(), "the start state is not all zeros")
        _require(((later >= 1) & (later <= self.bins)).all(), "a state is outside its bins")
        offsets, lengths = self.successor_offsets, np.diff(self.successor_offsets)
        in_order = offsets[0] == 0 and lengths.min() >= 0
        _require(in_order and offsets[-1] == len(self.successors), "successor rows overlap")
        rows = self.successor_rows[self.outcome_weights > 0]
        _require(rows.min() >= 0 and rows.max() < len(lengths), "a successor row is missing")
        used = lengths.take(rows)
        _require(used.all(), "an outcome has no successor")
        require_transition_count(used.sum())
        known = self.successors.min() >= 0 and self.successors.max() < len(self.states)
        _require(known and self.successor_weights.all(), "a successor is unknown or has no weight")


class Joint(NamedTuple):
    """The distribution over (next state, outcome) of every state and action, as flat arrays.

    Row `state * n_actions + action`. An unavailable action's row is empty.
    """

    offsets: Array
    next_states: Array
    outcomes: Array
    probabilities: Array


def successor_probabilities(tables: Tables) -> Array:
    rows = row_numbers(tables.successor_offsets)
    return tables.successor_weights / np.bincount(rows, tables.successor_weights)[rows]


def expand(tables: Tables) -> Joint:
    """Multiply out the two stages of the stored tables."""
    p_outcome = normalized(tables.outcome_weights).ravel()
    rows = np.where(p_outcome > 0, tables.successor_rows.ravel(), 0)
    lengths = np.diff(tables.successor_offsets)[rows] * (p_outcome > 0)
    offsets = offsets_of(lengths)
    shares = successor_probabilities(tables)

    next_states = np.empty(offsets[-1], dtype=np.int32)
    probabilities = np.empty(offsets[-1])
    for first, last in row_blocks(offsets):
        block, entries = slice(first, last), slice(offsets[first], offsets[last])
        source = ranges(tables.successor_offsets[rows[block]], lengths[block])
        next_states[entries] = tables.successors[source]
        probabilities[entries] = shares[source] * np.repeat(p_outcome[block], lengths[block])
    outcomes = np.tile(np.arange(N_OUTCOMES, dtype=np.int8), tables.support.size).repeat(lengths)
    return Joint(offsets[::N_OUTCOMES].copy(), next_states, outcomes, probabilities)


def save_model(
    folder: Path,
    tables: Tables,
    provenance: Mapping[str, Any],
    extras: Mapping[str, Mapping[str, Array]] | None = None,
    force: bool = False,
) -> None:
    """Write the paper's kind of model: its tables, and any further groups of arrays."""
    arrays = {name: _narrowed(getattr(tables, name)) for name in ARRAY_TYPES}
    settings = {
        "features": tables.features,
        "bins": tables.bins,
        "rewards": asdict(tables.rewards),
        "likely": tables.likely,
        "gamma": tables.gamma,
    }
    groups = {TABLES: arrays, **(extras or {})}
    save_folder(folder, TABLES, settings, groups, provenance, force)


@lru_cache(maxsize=6)
def read_tables(folder: ModelFolder) -> Tables:
    settings = folder.settings
    return Tables(
        features=tuple(settings["features"]),
        bins=tuple(settings["bins"]),
        rewards=RewardTable(**settings["rewards"]),
        likely=settings["likely"],
        gamma=settings["gamma"],
        **folder.arrays(TABLES),
    )


def _narrowed(array: Array) -> Array:
    """Convert to the smallest type that loses nothing, which is quicker to unpack."""
    whole = array.astype(np.min_scalar_type(int(array.max())))
    return whole if np.array_equal(whole, array) else array


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise EdNetError(f"The model's tables are inconsistent: {fault}.")
