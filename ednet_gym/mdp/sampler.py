"""The one sampler behind the environments, the datasets and Monte Carlo."""

from typing import NamedTuple, NoReturn

import numpy as np

from ednet_gym._types import Array
from ednet_gym.errors import EdNetError
from ednet_gym.mdp.actions import PENALIZED
from ednet_gym.mdp.alias import AliasTable
from ednet_gym.mdp.joint import Joint


class Sampled(NamedTuple):
    """`actions` are those carried out, which differ from those asked for if unavailable."""

    actions: Array
    next_states: Array
    outcomes: Array
    rewards: Array


def refuse_unavailable(state: int, action: int) -> NoReturn:
    raise EdNetError(
        f"Action {action} is not available in state {state}. Choose from the action mask, or pass "
        "unavailable='behavior' or 'penalize'."
    )


class Sampler:
    """Draws come from PCG64's raw output, whose stream NumPy guarantees never to change."""

    def __init__(
        self, joint: Joint, available: Array, behavior: Array, payouts: Array, unavailable: str
    ) -> None:
        # A drawn value holds the next state above two bits of outcome.
        values = (joint.next_states << 2) | joint.outcomes
        self._moves = AliasTable(joint.offsets, joint.probabilities, values)
        self._behavior = AliasTable.from_dense(behavior)
        self._n_actions: int = available.shape[1]
        self._missing = ~available.ravel()
        self._payouts = payouts.ravel()
        self._rule = unavailable
        self._is_missing = self._missing.tobytes()
        self._payout_list: list[float] = self._payouts.tolist()

    def step(self, states: Array, actions: Array, source: np.random.PCG64) -> Sampled:
        rows = states * self._n_actions
        rows += actions
        missing = self._missing.take(rows).nonzero()[0]
        if len(missing):
            stuck = states[missing]
            if self._rule == "raise":
                refuse_unavailable(stuck[0], actions[missing[0]])
            chosen = self._behavior.draw(stuck, source.random_raw(len(stuck)))
            rows[missing] = stuck * self._n_actions + chosen
        values = self._moves.draw(rows, source.random_raw(len(rows)))
        if len(missing):
            if self._rule == "penalize":
                values[missing] = (stuck << 2) | PENALIZED
            else:
                actions = actions.copy()
                actions[missing] = chosen
        outcomes = values & 3
        return Sampled(actions, values >> 2, outcomes, self._payouts.take(4 * actions + outcomes))

    def step_one(self, state: int, action: int, bits: list[int]) -> tuple[int, int, int, float]:
        """`step` for one student in plain Python, popping up to four 32-bit draws from `bits`."""
        row = state * self._n_actions
        if self._is_missing[row + action]:
            if self._rule == "raise":
                refuse_unavailable(state, action)
            if self._rule == "penalize":
                return action, state, PENALIZED, self._payout_list[4 * action + PENALIZED]
            action = self._behavior.draw_one(state, bits.pop(), bits.pop())
        value = self._moves.draw_one(row + action, bits.pop(), bits.pop())
        outcome = value & 3
        return action, value >> 2, outcome, self._payout_list[4 * action + outcome]

    def rollout(self, policy: Array, episodes: int, steps: int, source: np.random.PCG64) -> Sampled:
        """Episodes from the start state under a table of probabilities: one row an episode."""
        choices = AliasTable.from_dense(policy)
        states = np.zeros(episodes, dtype=np.int64)
        history = []
        for _ in range(steps):
            actions = choices.draw(states, source.random_raw(episodes))
            history.append(self.step(states, actions, source))
            states = history[-1].next_states
        return Sampled(*(np.stack(column, axis=1) for column in zip(*history, strict=True)))
