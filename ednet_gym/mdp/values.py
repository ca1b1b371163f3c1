"""Exact values on an MDP: the optimum, and any policy's."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, diags

from ednet_gym._types import Array
from ednet_gym.errors import require_whole
from ednet_gym.mdp.actions import PENALTY
from ednet_gym.mdp.arrays import frozen
from ednet_gym.mdp.linear import chain_values
from ednet_gym.mdp.model import MDP
from ednet_gym.mdp.policies import policy_table
from ednet_gym.mdp.solver import solve


@dataclass(frozen=True, eq=False)
class Solution:
    """An optimal action and the optimal value for each state."""

    policy: Array
    values: Array
    _mdp: MDP = field(repr=False)

    @property
    def ecr(self) -> float:
        """The expected cumulative reward: the value of the start state."""
        return float(self.values[0])

    @cached_property
    def q_values(self) -> Array:
        """The value of taking each action once, unavailable ones included, and then the policy."""
        mdp = self._mdp
        ahead = (mdp.moves @ self.values).reshape(mdp.rewards.shape)
        penalized = PENALTY + mdp.gamma * self.values[:, None]
        return frozen(mdp.fill_unavailable(mdp.rewards + mdp.gamma * ahead, penalized))


def policy_iteration(mdp: MDP) -> Solution:
    """The optimum over available actions. Raises `ConvergenceError` rather than approximate."""
    policy, values = solve(mdp.moves, mdp.rewards, mdp.available, mdp.gamma, mdp.groups)
    return Solution(frozen(policy), frozen(values), mdp)


def policy_value(
    mdp: MDP, policy: Any, *, horizon: int | None = None, observation: str | None = None
) -> float:
    """The exact discounted return from the start state: for ever, or over `horizon` steps."""
    if horizon is not None:
        require_whole("horizon", horizon, 0)
    table = mdp.executed(policy_table(policy, mdp, observation))
    rewards = np.einsum("sa,sa->s", table, mdp.rewards)
    chain = policy_chain(mdp, table)
    if horizon is None:
        return float(chain_values(chain, rewards, mdp.gamma, mdp.groups)[0])
    values = np.zeros(mdp.n_states)
    for step in range(horizon):
        if mdp.gamma**step < 1e-18:  # the rest is below a float's precision
            break
        values = rewards + mdp.gamma * (chain @ values)
    return float(values[0])


def policy_chain(mdp: MDP, executed: Array) -> csr_matrix:
    """P(next state | state) under a table of probabilities from `mdp.executed`."""
    if np.count_nonzero(executed) == mdp.n_states:
        chain = mdp.moves[np.flatnonzero(executed)]
    else:
        chain = mdp.averager.chain(executed)
    if mdp.unavailable == "penalize":
        chain = chain + diags(np.where(mdp.available, 0, executed).sum(axis=1))
    return chain
