"""A simulator with a table of states, learned from a dataset's features.

A tabular policy's value in it is solved for exactly. With the expected rewards r and the moves P
under the policy, the value is Σₜ γᵗ survival[t] (start Pᵗ) · r. That is also what the backups of
fitted Q evaluation give. Any other policy is simulated step by step.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym.core.sampling import random_indices, uniforms
from ednet_gym.core.spaces import TableSpaces
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.datasets.states import TabularDataset
from ednet_gym.ope.feature_model import FeatureModel
from ednet_gym.ope.outcome_model import outcome_probabilities

# Choosing among policies asks about one dataset many times, and its trees are slow to grow.
_TREES: WeakKeyDictionary[TabularDataset, FeatureModel] = WeakKeyDictionary()


class Simulated(NamedTuple):
    """A policy's return in a learned simulator."""

    value: float
    unlogged: float  # the share of its steps at which it chooses what the logs never show


class _Students(NamedTuple):
    states: Array
    unlogged: Array  # whether the logs show nothing like each student's last step


class LearnedTable(TableSpaces):
    """`weights` say how much each logged step counts in a correction of the outcomes' model."""

    def __init__(self, data: TabularDataset, weights: Array | None = None) -> None:
        self.available, self.state_bins, self.bins = data.available, data.state_bins, data.bins
        if data not in _TREES:
            _TREES[data] = FeatureModel(data)
        self._trees = _TREES[data]
        self._outcomes = outcome_probabilities(data, weights)
        self._outcome_codes = np.unique(data.outcomes)
        self._paid = self._trees.reward.mean_by_leaf(data.rewards)
        self._ending = self._trees.ending.mean_by_leaf(data.terminated)
        self._starts = data.states[data._offsets[:-1]]

        # A choice is unlogged if the action was never taken with that value of some feature.
        self._unlogged = np.zeros(data.available.shape, dtype=bool)
        for feature in data.state_bins.T:
            logged = np.zeros((feature.max() + 1, data.n_actions), dtype=bool)
            logged[feature[data.states], data.actions] = True
            self._unlogged |= ~logged[feature]

    def solve(self, table: Array, step_weights: Array) -> Simulated:
        """Return the exact value of a table of probabilities."""
        n_states = self.n_states
        joint = self._outcomes * table
        states, actions, outcomes = np.nonzero(joint.transpose(1, 2, 0))
        branches = self._trees.branches(states, actions, outcomes, joint[outcomes, states, actions])
        states = states[branches.origins]
        probabilities = branches.probabilities / np.bincount(states, branches.probabilities)[states]
        rewards = np.bincount(states, probabilities * self._paid[branches.reward_leaves], n_states)
        going_on = probabilities * (1 - self._ending[branches.ending_leaves])
        forward = csr_matrix((going_on, (states, branches.next_states)), (n_states, n_states)).T

        here = np.bincount(self._starts, minlength=n_states) / len(self._starts)
        visits = np.zeros(n_states)
        for weight in step_weights:
            visits += weight * here
            here = forward @ here
        unlogged = visits @ (table * self._unlogged).sum(axis=1) / visits.sum()
        return Simulated(float(visits @ rewards), float(unlogged))

    def reset(self, count: int, random: np.random.PCG64) -> _Students:
        states = self._starts[random_indices(random, len(self._starts), (count,))]
        return _Students(states, np.zeros(count, dtype=bool))

    def observe(self, students: _Students, kind: str) -> Array:
        return self.observation_table(kind).take(students.states, axis=0)

    def step(self, students: _Students, actions: Array, random: np.random.PCG64) -> Step:
        states, count = students.states, len(actions)
        for_outcome, for_move, for_ending = uniforms(random, 3, count)
        outcomes = (self._outcomes[:-1, states, actions].cumsum(axis=0) < for_outcome).sum(axis=0)
        branches = self._trees.branches(states, actions, outcomes, np.ones(count))
        # Each student's branches are consecutive and sum to 1, so student i's lie from i to i + 1.
        chosen = np.searchsorted(branches.probabilities.cumsum()[:-1], np.arange(count) + for_move)
        students.unlogged[:] = self._unlogged[states, actions]
        states[:] = branches.next_states[chosen]
        rewards = self._paid[branches.reward_leaves[chosen]]
        ended = for_ending < self._ending[branches.ending_leaves[chosen]]
        return Step(actions, self._outcome_codes[outcomes], rewards, ended)
