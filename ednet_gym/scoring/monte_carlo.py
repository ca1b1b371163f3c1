"""A policy's return by simulation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ednet_gym._types import Array
from ednet_gym.errors import EdNetError, require_whole
from ednet_gym.mdp.actions import EPISODE_STEPS
from ednet_gym.mdp.model import MDP
from ednet_gym.mdp.policies import policy_table

MAX_SIMULATED_STEPS = 20_000_000


@dataclass(frozen=True, eq=False)
class MonteCarlo:
    """The mean discounted return with its 95% interval, and the same after every step."""

    value: float
    low: float
    high: float
    curve: Array = field(repr=False)
    curve_low: Array = field(repr=False)
    curve_high: Array = field(repr=False)


def monte_carlo(
    mdp: MDP,
    policy: Any,
    *,
    rollouts: int = 100,
    horizon: int = EPISODE_STEPS,
    seed: int = 0,
    observation: str | None = None,
) -> MonteCarlo:
    """First-visit returns from the start state, with a Student's t interval."""
    require_whole("rollouts", rollouts, 2)
    require_whole("horizon", horizon, 1)
    require_whole("seed", seed, 0)
    if rollouts * horizon > MAX_SIMULATED_STEPS:
        raise EdNetError(f"rollouts × horizon may be at most {MAX_SIMULATED_STEPS:,}.")
    table = mdp.executed(policy_table(policy, mdp, observation))
    rewards = mdp.sampler.rollout(table, rollouts, horizon, np.random.PCG64(seed)).rewards
    returns = np.cumsum(rewards * mdp.gamma ** np.arange(horizon), axis=1)
    mean = returns.mean(axis=0)
    margin = stdtrit(rollouts - 1, 0.975) * returns.std(axis=0, ddof=1) / np.sqrt(rollouts)
    low, high = mean - margin, mean + margin
    return MonteCarlo(float(mean[-1]), float(low[-1]), float(high[-1]), mean, low, high)
