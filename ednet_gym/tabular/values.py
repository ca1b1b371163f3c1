"""The exact value of any tabular policy, and the optimal policy."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError, require_whole
from ednet_gym.core.policies import random_policy
from ednet_gym.core.scorer import Scale
from ednet_gym.core.types import Array
from ednet_gym.tabular.model import FullyObserved, TabularModel, require_table
from ednet_gym.user_policies import policy_table

_NEGLIGIBLE = 1e-18  # a step that is discounted below this cannot change a float's value


@dataclass(frozen=True, eq=False)
class Solution:
    """An optimal action and the optimal value for each state."""

    policy: Array
    values: Array
    _mdp: FullyObserved = field(repr=False)

    @property
    def ecr(self) -> float:
        """The expected cumulative reward, which is the value of the start state."""
        return float(self.values[0])

    @cached_property
    def q_values(self) -> Array:
        """The value of taking each action, available or not, and then following the policy."""
        return frozen(self._mdp.q_values(self.values))


def policy_iteration(mdp: TabularModel) -> Solution:
    """Find the optimal policy of a fully observed model, among its available actions.

    Args:
        mdp: One of the paper's models, or one of a Course's `types`.

    Returns:
        A solution whose `policy` has an action for each state. If actions tie, the lowest is
        chosen. It also has `values`, `q_values`, and `ecr`, which is the value of the start state.

    Raises:
        EdNetError: The model has hidden types of student, or no table of states.
        ConvergenceError: The solver did not reach its tolerance.

    Example:
        >>> import ednet_gym
        >>> best = ednet_gym.policy_iteration(ednet_gym.load_mdp("EdNet/Base-Original-v0"))
        >>> round(best.ecr, 1)
        189.3
    """
    require_table(mdp)
    if len(mdp.types) > 1:
        raise EdNetError(
            f"This model mixes {len(mdp.types)} hidden types of student, so its observed state is "
            "not Markov and policy iteration does not apply. Solve one type with "
            "policy_iteration(course.types[k]), and judge its policy on all of them with "
            "policy_value(course, policy)."
        )
    (only,) = mdp.types
    policy, values = only.optimum()
    return Solution(frozen(policy), frozen(values), only)


def policy_value(
    mdp: TabularModel, policy: Any, *, horizon: int | None = None, observation: str | None = None
) -> float:
    """Compute a policy's exact expected discounted return from the start state.

    Args:
        mdp: A model from `load_mdp`. On a Course the value is the mean over its hidden types.
        policy: An array of actions or probabilities, an .npy file that holds one, a function from
            observations to either, or a trained d3rlpy or Stable-Baselines3 model.
        horizon: If it is given, only this many steps are counted.
        observation: The kind of observation that a function is given. The default is "onehot".

    Returns:
        The value, in units of reward.

    Raises:
        EdNetError: The model has no table of states, or the policy has a memory or does not give
            valid actions or probabilities.

    Example:
        >>> import ednet_gym
        >>> course = ednet_gym.load_mdp("EdNet/Course-Original-v0")
        >>> ednet_gym.policy_value(course, [0] * course.n_states, horizon=2)  # too short to pass
        0.0
    """
    require_table(mdp)
    if horizon is not None:
        require_whole("horizon", horizon, 0)
    table = policy_table(policy, mdp, observation)
    if horizon is None:
        return float(mdp.shares @ mdp.type_values(table))
    steps_that_count = math.ceil(math.log(_NEGLIGIBLE, max(mdp.gamma, _NEGLIGIBLE)))
    discounts = mdp.gamma ** np.arange(min(horizon, steps_that_count))
    return mdp.follow(table).expected_return(discounts)


@lru_cache(maxsize=24)
def best_constant(mdp: TabularModel) -> tuple[int, float]:
    """Find the best policy that always takes the same action. It is the suite's line to beat.

    Args:
        mdp: A model from `load_mdp`.

    Returns:
        The action, and its exact value.

    Raises:
        EdNetError: The model has no table of states.

    Example:
        >>> import ednet_gym
        >>> round(ednet_gym.tabular.best_constant(ednet_gym.load_mdp("EdNet/Base-Original-v0"))[1])
        151
    """
    require_table(mdp)
    values = {
        action: policy_value(mdp, np.full(mdp.n_states, action))
        for action in np.flatnonzero(mdp.available.any(axis=0)).tolist()
    }
    return max(values.items(), key=lambda item: item[1])


@lru_cache(maxsize=24)
def exact_scale(mdp: TabularModel) -> Scale:
    """Return the values of acting at random, and of the optimum given each student's type."""
    optima = [optimum(one).ecr for one in mdp.types]
    ceiling = float(np.average(optima, weights=mdp.shares))
    return Scale(policy_value(mdp, random_policy(mdp.available)), ceiling)


optimum = lru_cache(maxsize=24)(policy_iteration)
