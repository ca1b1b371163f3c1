"""The values that give a score its scale: 0 is the random policy and 100 the optimum."""

from functools import cached_property, lru_cache

import numpy as np

from ednet_gym.errors import EdNetError
from ednet_gym.mdp.model import MDP
from ednet_gym.mdp.policies import random_policy
from ednet_gym.mdp.values import policy_iteration, policy_value


class References:
    def __init__(self, mdp: MDP) -> None:
        self._mdp = mdp
        self.optimal = policy_iteration(mdp)
        self.random = policy_value(mdp, random_policy(mdp.available))

    def normalized(self, value: float) -> float:
        span = self.optimal.ecr - self.random
        if span < 1e-6:
            raise EdNetError(
                "This model has no scale to score on: its optimum is no better than acting at "
                "random. Build it from more logs."
            )
        return 100 * (value - self.random) / span

    @cached_property
    def best_constant(self) -> tuple[int, float]:
        """The action that is best to take in every state, and its value."""
        mdp = self._mdp
        values = {
            action: policy_value(mdp, np.full(mdp.n_states, action))
            for action in np.flatnonzero(mdp.available.any(axis=0)).tolist()
        }
        return max(values.items(), key=lambda item: item[1])


references = lru_cache(maxsize=12)(References)
