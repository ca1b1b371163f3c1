"""Translating a policy that was learned on a shuffled dataset back to the task's own labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ednet_gym.core.policies import Policy
from ednet_gym.core.step import NO_STEP, Step
from ednet_gym.core.types import AnyDataset, Array


class Shuffled(NamedTuple):
    """A relabelled dataset. `restore` turns a policy learned on it into one for the real task."""

    data: AnyDataset
    restore: Callable[[Policy], Policy]


class RelabelledPolicy(Policy):
    """A policy learned on a shuffled dataset, acting in the task's own labels.

    `relabel` turns the task's observations into the policy's, and `labels` holds the number that
    each action had in that dataset. The policy is not told the outcomes of its steps.
    """

    def __init__(
        self,
        policy: Policy,
        observation: str | None,
        relabel: Callable[[Array], Array],
        labels: Array,
    ) -> None:
        super().__init__(policy.n_actions, observation, policy.stateful)
        self._policy, self._relabel, self._labels = policy, relabel, labels

    def reset(self, count: int) -> None:
        self._policy.reset(count)

    def choose(self, observations: Array | None, last: Step) -> Array:
        seen = None if observations is None else self._relabel(observations)
        actions = np.append(self._labels, NO_STEP)[last.actions]
        told = last._replace(actions=actions, outcomes=np.zeros_like(actions))
        answers = self._policy.choose(seen, told)
        return self._labels.argsort()[answers] if answers.ndim == 1 else answers[:, self._labels]
