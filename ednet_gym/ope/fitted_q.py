"""Tabular fitted Q evaluation, which gives the policy's value in a model made of the logged steps.

A pair is a state and an action. A pair that was never logged pays its action's mean reward, and
moves or terminates as its state does on average. With `prior_steps`, every pair is given that many
steps of this kind on top of its own. A state with no logged step leads back to itself.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym.core.types import Array
from ednet_gym.ope.evaluation import Evaluation


class _Chain(NamedTuple):
    """The states and rewards that the policy leads to in the dataset's model."""

    moves: csr_matrix  # states × states; a row sums to the probability of not terminating
    rewards: Array  # the expected reward in each state
    action_means: Array  # the mean logged reward of each action


class FittedQ:
    def __init__(self, evaluation: Evaluation, prior_steps: float = 0) -> None:
        self._evaluation, self._prior_steps = evaluation, prior_steps
        data = self._data = evaluation.data
        seen, numbers = np.unique([data.states, data.next_states], return_inverse=True)
        self._states, self._next_states = numbers.reshape(2, -1)
        self._policy, self._n_states = evaluation.table[seen], len(seen)

        pairs, self._pairs = np.unique(
            self._states * data.n_actions + data.actions, return_inverse=True
        )
        self._pair_states, self._pair_actions = np.divmod(pairs, data.n_actions)
        self._pair_probabilities = self._policy.ravel()[pairs]

        # A link is one entry of the chain's matrix: a logged move, or a state's loop to itself.
        moves, loops = self._states * len(seen) + self._next_states, np.arange(len(seen))
        links, numbers = np.unique(np.append(moves, loops * (len(seen) + 1)), return_inverse=True)
        self._links, self._loops = np.split(numbers, [len(data)])
        starts, self._link_ends = np.divmod(links, len(seen))
        self._link_offsets = np.searchsorted(starts, np.arange(len(seen) + 1))

    def start_value(self) -> float:
        """Return the policy's value, averaged over the logged first states."""
        data, chain = self._data, self._chain()
        here = np.bincount(self._states[data._offsets[:-1]], minlength=self._n_states)
        forward, value = chain.moves.T, 0.0
        for weight in self._evaluation.step_weights:
            value += weight * (here @ chain.rewards)
            here = forward @ here
        return float(value / data.n_episodes)

    def along_episodes(self) -> tuple[Array, Array]:
        """Return Q(s, a) and V(s) at each logged step, for the steps that remain after it."""
        data, states, pairs = self._data, self._states, self._pairs
        chain, going = self._chain(), 1.0 * ~data.terminated

        def summed(groups: Array, n_groups: int) -> csr_matrix:
            """Return the matrix that sums next states' values over each group's logged steps."""
            shape = (n_groups, self._n_states)
            return csr_matrix((going, (groups, self._next_states)), shape=shape)

        by_pair, by_state = summed(pairs, pairs.max() + 1), summed(states, self._n_states)
        own, state_visits = np.bincount(pairs)[pairs], np.bincount(states)[states]
        paid = np.bincount(pairs, data.rewards)[pairs]
        prior, weights = self._prior_steps, self._evaluation.step_weights
        discounts = np.append(weights[1:] / weights[:-1], 0)

        q_logged, v_logged = np.zeros((2, len(data)))
        values = np.zeros(self._n_states)
        for step in reversed(range(len(weights))):
            rows, ahead = self._evaluation.rows_at(step), discounts[step] * values
            typical = (by_state @ ahead)[states[rows]] / state_visits[rows]
            borrowed = chain.action_means[data.actions[rows]] + typical
            totals = paid[rows] + (by_pair @ ahead)[pairs[rows]] + prior * borrowed
            values = chain.rewards + chain.moves @ ahead
            q_logged[rows], v_logged[rows] = totals / (own[rows] + prior), values[states[rows]]
        return q_logged, v_logged

    def _chain(self) -> _Chain:
        """Fit the model to the logged steps."""
        data, n_states = self._data, self._n_states
        visits = np.bincount(self._pairs)
        paid = np.bincount(self._pairs, data.rewards)

        def by_state(of_pairs: Array) -> Array:
            return np.bincount(self._pair_states, of_pairs, n_states)

        taken = np.bincount(self._pair_actions, visits, data.n_actions)
        earned = np.bincount(self._pair_actions, paid, data.n_actions)
        overall = np.full(data.n_actions, paid.sum() / visits.sum())
        means = np.divide(earned, taken, out=overall, where=taken > 0)

        # A state's probability is divided among its logged steps: each gets a share as one of its
        # pair's own, and what is left over is spread evenly.
        own = self._pair_probabilities / np.maximum(visits + self._prior_steps, 1)
        state_visits = by_state(visits)
        spread = (1 - by_state(own * visits)) / np.maximum(state_visits, 1)
        shares = (own + spread[self._pair_states])[self._pairs] * ~data.terminated
        probabilities = np.bincount(self._links, shares, len(self._link_ends))
        probabilities[self._loops[state_visits == 0]] = 1
        entries = (probabilities, self._link_ends, self._link_offsets)
        moves = csr_matrix(entries, shape=(n_states, n_states), copy=True)
        moves.eliminate_zeros()

        surplus = by_state(own * (paid - visits * means[self._pair_actions]))
        return _Chain(moves, self._policy @ means + surplus, means)
