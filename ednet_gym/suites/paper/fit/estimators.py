"""Turning trajectories into a model's tables, by the paper's counts or by the pooled estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ednet_gym.core.actions import ACTIONS_PER_PART, EPISODE_STEPS, LEVELS, N_OUTCOMES
from ednet_gym.core.arrays import offsets_of
from ednet_gym.core.errors import EdNetError, option, require_choice, require_whole
from ednet_gym.core.tables import counted
from ednet_gym.suites.paper.fit.encoding import Trajectories, TransitionCounts
from ednet_gym.suites.paper.fit.pooled import MIN_SUPPORT, fit_pooled
from ednet_gym.suites.paper.tables import RewardTable, Tables
from ednet_gym.suites.privacy import MIN_STUDENTS

MIN_STEPS_PER_STATE = 5
_PARTS_NAMED = 5


def fit_counts(logged: TransitionCounts, rewards: RewardTable, min_support: int = 1) -> Tables:
    """Use the raw counts as the model, as the paper does.

    An action is available in a state if it was logged there `min_support` times. If no action was,
    the state's most logged actions are available.
    """
    logged = _without_dead_ends(logged)
    support = logged.outcome_counts.sum(axis=2)
    available = support >= np.minimum(support.max(axis=1, keepdims=True), min_support)
    outcome_counts = logged.outcome_counts * available[:, :, None]

    used = logged.where(available[logged.states, logged.actions])
    shape = (*logged.shape, N_OUTCOMES)
    branches = np.ravel_multi_index((used.states, used.actions, used.outcomes), shape)
    branches, lengths = np.unique(branches, return_counts=True)
    rows = np.zeros(shape, dtype=np.int32)
    rows.flat[branches] = np.arange(len(branches))
    return Tables(
        features=logged.features,
        bins=logged.bins,
        states=logged.state_bins,
        support=support,
        behavior_weights=support * available,
        outcome_weights=outcome_counts,
        successor_rows=rows,
        successor_offsets=offsets_of(lengths),
        successors=used.next_states,
        successor_weights=used.counts,
        rewards=rewards,
        likely=0.0,
    )


def _without_dead_ends(logged: TransitionCounts) -> TransitionCounts:
    """Remove transitions into states that have no outgoing one, until there are none."""
    while True:
        alive = np.bincount(logged.states, minlength=len(logged.state_bins)) > 0
        if not alive[0]:
            raise EdNetError(
                "Too little data for this representation: no student ever returns to a state, so "
                "every path is a dead end. Use fewer features or more logs."
            )
        if alive[logged.next_states].all():
            return logged.renumbered(logged.state_bins[alive], np.cumsum(alive) - 1)
        logged = logged.where(alive[logged.next_states])


# Each with its default `min_support`.
ESTIMATORS = {"pooled": (fit_pooled, MIN_SUPPORT), "counts": (fit_counts, 1)}


@dataclass(frozen=True)
class Settings:
    """How a model is estimated, whatever its features."""

    estimator: str = "pooled"
    min_support: int | None = None  # the estimator's own default if None
    max_steps: int = EPISODE_STEPS
    rewards: RewardTable = field(default_factory=RewardTable)

    def __post_init__(self) -> None:
        require_choice("estimator", self.estimator, ESTIMATORS)
        require_whole("min_support", self.support_needed, 1)
        require_whole("max_steps", self.max_steps, 0)

    @classmethod
    def from_options(
        cls,
        estimator: str | None,
        min_support: int | None,
        max_steps: int | None,
        rewards: str | Sequence[float] | None,
    ) -> "Settings":
        """Read the options as a user writes them. An option that is None takes its default."""
        return cls(
            cls.estimator if estimator is None else str(estimator).lower(),
            min_support,
            cls.max_steps if max_steps is None else max_steps,
            RewardTable() if rewards is None else reward_table(rewards),
        )

    @property
    def support_needed(self) -> int:
        return ESTIMATORS[self.estimator][1] if self.min_support is None else self.min_support

    def with_estimator(self, estimator: str) -> "Settings":
        """`min_support` means something else to each estimator, so it does not carry over."""
        if estimator == self.estimator:
            return self
        return Settings(estimator, None, self.max_steps, self.rewards)

    def estimate(self, episodes: Trajectories) -> Tables:
        fit = ESTIMATORS[self.estimator][0]
        return fit(TransitionCounts.of_episodes(episodes), self.rewards, self.support_needed)


def reward_table(rewards: str | Sequence[float], name: str = "rewards") -> RewardTable:
    cells = rewards.replace("−", "-").split(",") if isinstance(rewards, str) else rewards
    try:
        numbers = tuple(float(cell) for cell in cells)
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != 2 * LEVELS:
        raise EdNetError(
            f"{option(name)} must be eight numbers separated by commas: for a correct answer at "
            f"levels 1 to 4, then for a wrong one, as in 1,2,3,4,-8,-6,-4,-2. "
            f"Got {rewards!r}."
        )
    return RewardTable(numbers[:LEVELS], numbers[LEVELS:])


def dropped_parts(
    episodes: Trajectories, tables: Tables, settings: Settings, part_names: Sequence[str]
) -> dict[str, str]:
    """Say why the model offers no question of some parts, starting with the most answered."""
    n_parts, n_actions = len(part_names), tables.support.shape[1]
    questions = np.arange(n_parts * ACTIONS_PER_PART).reshape(n_parts, -1)[:, 1:]
    answers = np.bincount(episodes.actions, minlength=n_actions)[questions]
    offered = tables.available.sum(axis=0)[questions].sum(axis=1) > 0

    def reason(total: int, busiest: int) -> str:
        if not total:
            return "no answers"
        count = counted(total, "answer")
        if settings.estimator == "pooled":
            needed = settings.support_needed
            if busiest >= needed:
                return f"{count}, but no level has answers from {MIN_STUDENTS} students"
            return f"{count}, at most {busiest:,} at one level, and a level needs {needed:,}"
        return f"{count}, in states that were dead ends or gave other actions more support"

    return {
        part_names[part]: reason(int(answers[part].sum()), int(answers[part].max()))
        for part in np.argsort(-answers.sum(axis=1), kind="stable")
        if not offered[part]
    }


def dropped_parts_warning(dropped: Mapping[str, str], n_parts: int) -> str | None:
    """A few sentences for the user, or None if the model offers every part."""
    if not dropped:
        return None
    named = [f"{name} ({why})" for name, why in list(dropped.items())[:_PARTS_NAMED]]
    if len(dropped) > _PARTS_NAMED:
        named.append(f"and {len(dropped) - _PARTS_NAMED:,} more")
    return (
        f"The model offers only {n_parts - len(dropped):,} of {n_parts:,} parts. It has too little "
        f"data for: {'; '.join(named)}. For a class of your own, build with "
        f"{option('course=True', '--course')}, which pools across parts and keeps them all. Or add "
        f"logs, or lower {option('min_support')}."
    )
