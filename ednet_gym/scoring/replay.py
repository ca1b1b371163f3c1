"""Scores any policy on a fixed set of simulated students, in a way that anyone can check.

The policy's actions are recorded in a trace. The students and their luck come from a separate
random stream, so replaying the same actions always earns the same returns. A trace has one row for
each student and one column for each step. It holds -1 after an episode has ended.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ednet_gym.core.actions import EPISODE_STEPS
from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.policies import Policy, UniformPolicy
from ednet_gym.core.rollouts import Behavior, Turn, rewards_of, roll_out
from ednet_gym.core.sampling import stream
from ednet_gym.core.scorer import PolicyRecord, Returns, Scale, Scorer
from ednet_gym.core.simulator import Simulator
from ednet_gym.core.step import NO_STEP, Step
from ednet_gym.core.suite import GROUPS
from ednet_gym.core.types import Array

FIXED_STUDENTS = dict(zip(GROUPS, (1000, 250, 250), strict=True))


@dataclass(frozen=True)
class ReplayScorer(Scorer):
    """A uniformly random policy scores 0 and `reference` scores 100, on the same students."""

    reference: Behavior

    def record(self, policy: Policy, models: Mapping[str, Any], seed: int) -> PolicyRecord:
        return record_traces(policy, models, seed)

    def returns(
        self, record: PolicyRecord, models: Mapping[str, Any], seed: int
    ) -> dict[str, Returns]:
        return replay_traces(record, models, seed)

    def scale(self, model: Any, group: str, seed: int) -> Scale:
        ends = (uniform_behavior, self.reference)
        return Scale(*(fixed_returns(model, behavior, group, seed) for behavior in ends))

    def episode_scale(self, model: Any, steps: int) -> tuple[float, float]:
        zero, hundred = (
            float(rewards_of(_fixed_turns(model, behavior, GROUPS[0], 0, steps)).sum(axis=1).mean())
            for behavior in (uniform_behavior, self.reference)
        )
        return zero, hundred


def record_traces(policy: Policy, models: Mapping[str, Simulator], seed: int) -> PolicyRecord:
    record = {}
    for group, model in models.items():
        turns = _fixed_turns(model, lambda *_: policy, group, seed)
        trace = np.array([np.where(turn.running, turn.asked, NO_STEP) for turn in turns]).T
        record[group] = np.ascontiguousarray(trace, dtype=np.min_scalar_type(-model.n_actions))
    return record


def replay_traces(
    record: PolicyRecord, models: Mapping[str, Simulator], seed: int
) -> dict[str, Returns]:
    """Replay each group's trace, and return each student's discounted return."""
    if missing := models.keys() - record.keys():
        raise EdNetError(f"There is no trace of the {min(missing)} students.")
    return {group: _replay(record[group], model, group, seed) for group, model in models.items()}


@lru_cache(maxsize=256)
def fixed_returns(model: Simulator, behavior: Behavior, group: str, seed: int) -> Array:
    """Return each fixed student's discounted return under one of a suite's own policies."""
    return frozen(_discounted(rewards_of(_fixed_turns(model, behavior, group, seed)), model.gamma))


def _fixed_turns(
    model: Simulator, behavior: Behavior, group: str, seed: int, steps: int = EPISODE_STEPS
) -> Iterator[Turn]:
    luck, choices = stream(seed, f"{group} students"), stream(seed, f"choices for {group} students")
    students = model.reset(FIXED_STUDENTS[group], luck)
    return roll_out(model, students, behavior(model, students, choices), steps, luck, choices)


def _replay(trace: Array, model: Simulator, group: str, seed: int) -> Array:
    count, what = FIXED_STUDENTS[group], f"The trace of the {group} students"
    if trace.ndim != 2 or len(trace) != count or trace.dtype.kind != "i" or not trace.size:
        raise EdNetError(
            f"{what} must be whole numbers, with a row for each of {count:,} students."
        )
    if trace.min() < NO_STEP or trace.max() >= model.n_actions:
        raise EdNetError(f"{what} has an action that is not from 0 to {model.n_actions - 1}.")
    policy = _Trace(trace, what, model.n_actions)
    rewards = rewards_of(_fixed_turns(model, lambda *_: policy, group, seed))
    if rewards.shape != trace.shape:
        raise EdNetError(f"{what} goes on after every episode has ended.")
    return _discounted(rewards, model.gamma)


class _Trace(Policy):
    """A policy that repeats the recorded actions, and checks that the episodes end with them."""

    def __init__(self, trace: Array, what: str, n_actions: int) -> None:
        super().__init__(n_actions, None, stateful=True)
        self._columns, self._what = enumerate(trace.T, start=1), what

    def choose(self, observations: None, last: Step) -> Array:
        step, actions = next(self._columns, (0, None))
        if actions is None:
            raise EdNetError(f"{self._what} is cut short: some episodes have not ended.")
        if ((actions == NO_STEP) != last.terminated).any():
            raise EdNetError(
                f"{self._what} ends other episodes at step {step} than those that end when its "
                "actions are replayed."
            )
        return np.maximum(actions, 0).astype(np.int64)


def uniform_behavior(model: Simulator, students: object, random: object) -> Policy:
    return UniformPolicy(model.n_actions)


def _discounted(rewards: Array, gamma: float) -> Array:
    return rewards @ gamma ** np.arange(rewards.shape[1])
