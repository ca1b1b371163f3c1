"""Review's candidate policies, which are small networks stored as plain arrays.

A network gives each question a number, from that question's row of the observation, and the policy
asks the question with the highest. Weights and inputs are multiples of 1/1024, so every sum is
exact in 64-bit floats. The policy therefore chooses the same questions on every machine.
"""

from typing import NamedTuple

import numpy as np

from ednet_gym.core.types import Array

_STEPS_IN_ONE = 1024
_EPISODES_AT_ONCE = 50  # so that the hidden units stay in the processor's cache
_ATTEMPTS = 0  # the column of an observation that rises whenever its question is asked


class Network(NamedTuple):
    hidden: Array  # the weights from each input to each hidden unit
    biases: Array  # one for each hidden unit
    output: Array  # the weight of each hidden unit
    epsilon: Array  # the probability of asking a random question instead
    remembers: Array  # whether the inputs include those of `RewardMemory`

    def choose(self, inputs: Array) -> Array:
        """Actions or probabilities, from inputs that have a row for each episode and question."""
        count, n_actions, width = inputs.shape
        actions = np.empty(count, dtype=np.int64)
        for first in range(0, count, _EPISODES_AT_ONCE):
            batch = slice(first, first + _EPISODES_AT_ONCE)
            units = self.hidden.T @ on_grid(inputs[batch]).reshape(-1, width).T
            units += self.biases[:, None]
            values = self.output @ np.maximum(units, 0, out=units)
            actions[batch] = values.reshape(-1, n_actions).argmax(axis=1)
        if not self.epsilon:
            return actions
        return (1 - self.epsilon) * np.eye(n_actions)[actions] + self.epsilon / n_actions

    def policy(self) -> "PlainPolicy | PolicyWithMemory":
        """The policy in the form that a user would write it, and that an estimator is given."""
        return PolicyWithMemory(self) if self.remembers else PlainPolicy(self)


class RewardMemory:
    """Adds two inputs to each row: what the question last paid, and the episode's mean reward.

    A reward is credited to every question that was asked since the previous reward.
    """

    def __init__(self, count: int) -> None:
        self._steps, self._total = 0, np.zeros(count)

    def inputs(self, observations: Array, rewards: Array) -> Array:
        """Call this once a step, with the rewards of the step before."""
        attempts = observations[..., _ATTEMPTS]
        if self._steps == 0:
            self._attempts_when_paid, self._paid = attempts.copy(), np.zeros(attempts.shape)
        credited = (attempts > self._attempts_when_paid) & (rewards != 0)[:, None]
        self._paid = np.where(credited, rewards[:, None], self._paid)
        self._attempts_when_paid[credited] = attempts[credited]
        self._total += rewards
        mean = np.broadcast_to(self._total[:, None] / max(self._steps, 1), attempts.shape)
        self._steps += 1
        return np.concatenate([observations, self._paid[..., None], mean[..., None]], 2, dtype="f4")


class PlainPolicy:
    observation = "questions"

    def __init__(self, network: Network) -> None:
        self._network = network

    def __call__(self, observations: Array) -> Array:
        return self._network.choose(observations)


class PolicyWithMemory:
    observation = "questions"

    def __init__(self, network: Network) -> None:
        self._network = network

    def reset(self, count: int) -> None:
        self._memory = RewardMemory(count)

    def act(self, observations: Array, rewards: Array) -> Array:
        return self._network.choose(self._memory.inputs(observations, rewards))


def on_grid(values: Array) -> Array:
    """Round to multiples of 1/1024."""
    return (np.rint(values * _STEPS_IN_ONE) / _STEPS_IN_ONE).astype(np.float64, copy=False)
