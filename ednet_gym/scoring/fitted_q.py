"""Tabular fitted Q evaluation, whose fixed point is the policy's value in the dataset's own model.

A pair that was never logged pays its action's mean reward and moves as its state does on average.
With `prior_steps`, every pair is given that many steps of this kind on top of its own. A state
that the dataset never leaves stays put. Episodes end at the rate that the logged ones do.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym._types import Array
from ednet_gym.scoring.estimate import Evaluation

_NEGLIGIBLE = 1e-13  # a discount below which later steps cannot change the sum


class _Model(NamedTuple):
    visits: Array  # (states, actions)
    borrowed: Array  # (states, actions): pseudo-steps
    rewards: Array  # (states, actions)
    moves: Array  # weight of each distinct (state, action, next state)


class FittedQ:
    def __init__(self, evaluation: Evaluation, prior_steps: float = 0) -> None:
        self._prior_steps = prior_steps
        data = self._data = evaluation.data
        self._policy, self._survival = evaluation.policy, evaluation.survival
        self._pairs = data.states * data.n_actions + data.actions
        moves, self._move_of = np.unique(
            self._pairs * data.n_states + data.next_states, return_inverse=True
        )
        self._move_pairs, self._move_next = np.divmod(moves, data.n_states)
        self._move_states = self._move_pairs // data.n_actions
        links, self._link_of = np.unique(
            self._move_states * data.n_states + self._move_next, return_inverse=True
        )
        sources, self._link_next = np.divmod(links, data.n_states)
        self._link_offsets = np.searchsorted(sources, np.arange(data.n_states + 1))

    def start_values(self, draws: Array) -> Array:
        """One estimate a column, with each episode counted as often as it was drawn."""
        return np.array([self._start_value(column) for column in draws.T])

    def _start_value(self, draws: Array) -> float:
        data, policy = self._data, self._policy
        weights = draws[data.episodes]
        model = self._fit(weights)
        state_visits = model.visits.sum(axis=1)
        per_step = policy / (model.visits + model.borrowed)
        typical = (per_step * model.borrowed).sum(axis=1) / np.maximum(state_visits, 1)
        chances = model.moves * (per_step.take(self._move_pairs) + typical[self._move_states])
        links = (np.bincount(self._link_of, chances), self._link_next, self._link_offsets)
        forward = csr_matrix(links, shape=(data.n_states, data.n_states)).T
        stuck, rewards = state_visits == 0, (policy * model.rewards).sum(axis=1)

        here = np.bincount(data.states[data.offsets[:-1]], draws, data.n_states) / draws.sum()
        value = 0.0
        for step, alive in enumerate(np.bincount(data.steps, weights) / draws.sum()):
            if data.gamma**step < _NEGLIGIBLE:
                break
            value += data.gamma**step * alive * (here @ rewards)
            here = forward @ here + here * stuck
        return float(value)

    def along_episodes(self) -> tuple[Array, Array]:
        """Q(s, a) and V(s) at each logged step, for the steps that remain after it."""
        data, survival = self._data, self._survival
        model = self._fit(np.ones(len(data)))
        shape = (data.available.size, data.n_states)
        moves = csr_matrix((model.moves, (self._move_pairs, self._move_next)), shape=shape)
        state_visits = model.visits.sum(axis=1)
        continuing = np.append(survival[1:] / survival[:-1], 0)
        starts, lengths = data.offsets[:-1], np.diff(data.offsets)

        q_logged, v_logged = np.zeros(len(data)), np.zeros(len(data))
        values = np.zeros(data.n_states)
        for step in reversed(range(len(survival))):
            if data.gamma**step < _NEGLIGIBLE:
                continue
            totals = (moves @ values).reshape(model.visits.shape)
            typical = np.divide(totals.sum(1), state_visits, out=values, where=state_visits > 0)
            ahead = (totals + model.borrowed * typical[:, None]) / (model.visits + model.borrowed)
            q_values = model.rewards + data.gamma * continuing[step] * ahead
            values = (self._policy * q_values).sum(axis=1)
            rows = starts[lengths > step] + step
            q_logged[rows] = q_values.ravel()[self._pairs[rows]]
            v_logged[rows] = values[data.states[rows]]
        return q_logged, v_logged

    def _fit(self, weights: Array) -> _Model:
        data = self._data
        size, shape = data.available.size, data.available.shape
        visits = np.bincount(self._pairs, weights, size).reshape(shape)
        paid = np.bincount(self._pairs, weights * data.rewards, size).reshape(shape)
        by_action = visits.sum(axis=0)
        overall = np.full(data.n_actions, paid.sum() / visits.sum())
        means = np.divide(paid.sum(axis=0), by_action, out=overall, where=by_action > 0)
        borrowed = np.maximum(visits == 0, self._prior_steps)
        rewards = (paid + borrowed * means) / (visits + borrowed)
        return _Model(visits, borrowed, rewards, np.bincount(self._move_of, weights))
