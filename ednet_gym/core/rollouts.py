"""Runs many episodes at once, in any simulator and with any policy."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ednet_gym.core.policies import Policy
from ednet_gym.core.simulator import Simulator, Students
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array

# A function that makes a policy for one batch of students. It is given the model and the students,
# so the policy may use what is hidden in them.
Behavior: TypeAlias = Callable[[Any, Students, np.random.PCG64], Policy]


class Turn(NamedTuple):
    """One step of every episode. An episode that has ended is not `running`, and is paid 0."""

    running: Array
    asked: Array
    propensities: Array
    step: Step


def roll_out(
    model: Simulator,
    students: Students,
    policy: Policy,
    steps: int,
    random: np.random.PCG64,
    policy_random: np.random.PCG64 | None = None,
) -> Iterator[Turn]:
    """Yield one turn at a time, until every episode has terminated or taken `steps` steps.

    If `policy_random` is given, the policy draws from that stream. The students then get the same
    random numbers whatever the policy is.
    """
    last = Step.none(len(students[0]))
    observations, running = None, ~last.terminated
    policy.reset(len(running))
    for _ in range(steps):
        if last.terminated.all():
            return
        if policy.observation:
            earlier, observations = observations, model.observe(students, policy.observation)
            if policy.stateful and earlier is not None:
                observations[~running] = earlier[~running]  # an ended episode shows nothing new
        running = ~last.terminated
        asked, propensities = policy.sample(observations, last, policy_random or random)
        step = model.step(students, asked, random)
        rewards = np.where(running, step.rewards, 0.0)
        last = Step(step.actions, step.outcomes, rewards, last.terminated | step.terminated)
        yield Turn(running, asked, propensities, last)


def rewards_of(turns: Iterator[Turn]) -> Array:
    """Return the rewards, with a row for each episode and a column for each step."""
    return np.array([turn.step.rewards for turn in turns]).T
