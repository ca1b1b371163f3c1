"""A policy's return by simulation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ednet_gym.core.actions import EPISODE_STEPS
from ednet_gym.core.errors import EdNetError, require_whole
from ednet_gym.core.rollouts import rewards_of, roll_out
from ednet_gym.core.sampling import stream
from ednet_gym.core.simulator import Simulator, require_model
from ednet_gym.core.types import Array
from ednet_gym.core.user_policies import as_policy

MAX_SIMULATED_STEPS = 20_000_000
_CELLS_AT_ONCE = 2_000_000  # a student takes memory for each action, so many go in groups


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
    mdp: Simulator,
    policy: Any,
    *,
    rollouts: int = 100,
    horizon: int = EPISODE_STEPS,
    seed: int = 0,
    observation: str | None = None,
) -> MonteCarlo:
    """Estimate a policy's discounted return from the start state by simulating episodes.

    Args:
        mdp: A model from `load_mdp`.
        policy: A callable on a batch of observations, which gives actions or probabilities; a
            fitted d3rlpy or Stable-Baselines3 model; an object with `reset(n)` and
            `act(observations, rewards)`; or, for a table of states, an array or its .npy file.
        rollouts: How many episodes.
        horizon: Where an episode is truncated.
        seed: Of the students, and of the draws from the policy's probabilities.
        observation: What a callable or `act` is given; "onehot" or "flat" by default.

    Returns:
        `value`, with `low` and `high` of a 95% Student's t interval. `curve`, `curve_low` and
        `curve_high` hold the same after each step.

    Raises:
        EdNetError: The policy is not sound, or there would be over 20 million steps.

    Example:
        >>> import ednet_gym
        >>> mdp = ednet_gym.load_mdp("EdNet/Base-Original-v0")
        >>> result = ednet_gym.monte_carlo(mdp, mdp.behavior)
        >>> result.low < ednet_gym.policy_value(mdp, mdp.behavior) < result.high
        True
    """
    require_model(mdp)
    require_whole("rollouts", rollouts, 2)
    require_whole("horizon", horizon, 1)
    require_whole("seed", seed, 0)
    horizon = min(horizon, mdp.episode_length or horizon)
    if rollouts * horizon > MAX_SIMULATED_STEPS:
        raise EdNetError(f"rollouts × horizon may be at most {MAX_SIMULATED_STEPS:,}.")
    chosen = mdp.as_executed(as_policy(policy, mdp, observation))
    luck, choices = stream(seed, "Monte Carlo students"), stream(seed, "Monte Carlo choices")
    rewards, size = np.zeros((rollouts, horizon)), max(1, _CELLS_AT_ONCE // mdp.n_actions)
    for first in range(0, rollouts, size):
        part = rewards[first : first + size]
        paid = rewards_of(roll_out(mdp, mdp.reset(len(part), luck), chosen, horizon, luck, choices))
        part[:, : paid.shape[1]] = paid
    returns = np.cumsum(rewards * mdp.gamma ** np.arange(horizon), axis=1)
    mean = returns.mean(axis=0)
    margin = stdtrit(rollouts - 1, 0.975) * returns.std(axis=0, ddof=1) / np.sqrt(rollouts)
    low, high = mean - margin, mean + margin
    return MonteCarlo(float(mean[-1]), float(low[-1]), float(high[-1]), mean, low, high)
