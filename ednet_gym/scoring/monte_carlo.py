"""Estimating a policy's return by simulating episodes."""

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
from ednet_gym.ope.intervals import unseen_margin
from ednet_gym.user_policies import as_policy

MAX_SIMULATED_STEPS = 20_000_000
_CELLS_AT_ONCE = 2_000_000  # a student takes memory for each action, so many go in groups


@dataclass(frozen=True, eq=False)
class MonteCarlo:
    """The mean discounted return with its 95% interval. The curves hold those after every step."""

    value: float
    low: float | None
    high: float | None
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
        policy: A function from a batch of observations to actions or their probabilities, a trained
            d3rlpy or Stable-Baselines3 model, or an object with `reset(n)` and
            `act(observations, rewards)`. On a tabular suite it can also be an array or an .npy
            file.
        rollouts: The number of episodes to simulate.
        horizon: An episode is cut off after this many steps.
        seed: It decides the students, and the draws from the policy's probabilities.
        observation: The kind of observation that a function or `act` is given. The default is
            "flat" on Review and "onehot" elsewhere.

    Returns:
        The mean return as `value`, and its 95% interval as `low` and `high`. That is Student's t
        interval, widened to allow for a rare kind of episode that no rollout showed. There is none
        if no rollout was paid anything. The arrays `curve`, `curve_low` and `curve_high` hold the
        same figures after each step, with NaN for a missing interval.

    Raises:
        EdNetError: The policy does not give valid actions or probabilities, or there would be over
            20 million steps.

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
    unseen = unseen_margin(mean, returns.min(axis=0), returns.max(axis=0), rollouts)
    # Returns that are all 0 say nothing about the size of a rare reward.
    margin = np.where(unseen > 0, np.hypot(margin, unseen), np.nan)
    lows, highs = mean - margin, mean + margin
    low, high = (float(lows[-1]), float(highs[-1])) if unseen[-1] else (None, None)
    return MonteCarlo(float(mean[-1]), low, high, mean, lows, highs)
