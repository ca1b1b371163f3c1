"""Policy iteration on any sparse MDP.

Evaluate the policy, v = r + γPv; improve it, π(s) = argmax r(s, a) + γ Σ P(s′ | s, a) v(s′); and
stop when exact values leave no action better than the policy's own.
"""

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym._types import Array
from ednet_gym.mdp.linear import ConvergenceError, chain_values, exact_tolerance

MAX_ITERATIONS = 1000


def solve(
    transitions: csr_matrix,
    rewards: Array,
    available: Array,
    gamma: float,
    max_iterations: int = MAX_ITERATIONS,
) -> tuple[Array, Array]:
    """An optimal policy over the available actions, and its values. Ties go to the lowest action.

    Row `state * n_actions + action` of `transitions` must sum to 1 if that action is available.
    """
    n_states, n_actions = rewards.shape
    states = np.arange(n_states)
    masked = np.where(available, rewards, -np.inf)
    policy = masked.argmax(axis=1)
    exact = exact_tolerance(masked[states, policy])
    tie = 10 * exact / (1 - gamma)
    values = np.zeros(n_states)
    for _ in range(max_iterations):
        chain = transitions[states * n_actions + policy]
        values = chain_values(chain, rewards[states, policy], gamma, values, exact)
        q_values = masked + gamma * (transitions @ values).reshape(rewards.shape)
        best = q_values.max(axis=1)
        if (best - q_values[states, policy]).max() <= tie:
            return (q_values >= best[:, None] - tie).argmax(axis=1), values
        policy = q_values.argmax(axis=1)
    raise ConvergenceError(f"Policy iteration did not converge in {max_iterations} iterations.")
