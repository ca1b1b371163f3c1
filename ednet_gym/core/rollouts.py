"""Many episodes at once, of any simulator under any policy."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ednet_gym.core.policies import Policy
from ednet_gym.core.simulator import Simulator, Students
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array

# Makes a policy for these very students of a model, so it may know what is hidden in them.
Behavior: TypeAlias = Callable[[Any, Students, np.random.PCG64], Policy]


class Turn(NamedTuple):
    """One step of every episode. One that had ended is not `running`, and is paid 0."""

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
    """Until all have terminated or taken `steps` steps.

    With `policy_random`, the policy's own draws leave the students' luck as it is.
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
    """A row an episode and a column a step."""
    return np.array([turn.step.rewards for turn in turns]).T
