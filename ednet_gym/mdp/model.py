"""A fitted model for one student type and one rule for unavailable actions."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ednet_gym._types import Array
from ednet_gym.errors import EdNetError, require_choice, require_whole
from ednet_gym.mdp import actions
from ednet_gym.mdp.arrays import frozen, normalized, ranges, row_blocks, row_numbers
from ednet_gym.mdp.joint import Joint, expand
from ednet_gym.mdp.observations import observation_table
from ednet_gym.mdp.sampler import Sampler, refuse_unavailable
from ednet_gym.mdp.students import Students, perturb
from ednet_gym.mdp.tables import Tables

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from ednet_gym.mdp.chains import Averager

UNAVAILABLE_RULES = ("behavior", "penalize", "raise")


class Outcomes(NamedTuple):
    next_states: Array
    rewards: Array
    probabilities: Array


class MDP:
    """The exact dynamics of an environment. Get one from `load_mdp` or `env.unwrapped.mdp`.

    All arrays are read-only. The large ones are computed on first use, and SciPy is imported only
    then, so that making an environment stays quick.
    """

    def __init__(
        self, tables: Tables, students: Students | None = None, unavailable: str = "behavior"
    ) -> None:
        require_choice("rule for unavailable actions", unavailable, UNAVAILABLE_RULES)
        self.tables = tables
        self.students = students or Students()
        self.unavailable = unavailable
        self.n_states: int = tables.support.shape[0]
        self.n_actions: int = tables.support.shape[1]
        self.gamma = tables.gamma
        self.features = tables.features
        self.bins = tables.bins
        self.states = tables.states
        self.support = tables.support
        self.available = tables.available
        self.behavior = frozen(normalized(tables.behavior_weights))
        self.action_parts = frozen(actions.action_parts(tables.n_parts))
        self.action_levels = frozen(actions.action_levels(tables.n_parts))
        self.payouts = frozen(tables.rewards.by_action(self.action_levels))

    def __reduce__(self) -> tuple[Any, ...]:
        return MDP, (self.tables, self.students, self.unavailable)

    def __repr__(self) -> str:
        return f"MDP({self.n_states} states, {self.n_actions} actions, {self.students.kind})"

    def observations(self, kind: str = "onehot") -> Array:
        """What an agent sees of each state, one row a state."""
        return observation_table(self.states, self.bins, kind)

    @cached_property
    def joint(self) -> Joint:
        return Joint(*map(frozen, perturb(expand(self.tables), self.tables, self.students)))

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.joint, self.available, self.behavior, self.payouts, self.unavailable)

    @cached_property
    def moves(self) -> "csr_matrix":
        """`transitions` of the available actions only. A next state may be listed twice."""
        from scipy.sparse import csr_matrix

        offsets, next_states, _, probabilities = self.joint
        shape = (self.available.size, self.n_states)
        return csr_matrix((probabilities, next_states, offsets), shape=shape)

    @cached_property
    def averager(self) -> "Averager":
        from ednet_gym.mdp.chains import Averager

        return Averager(self.moves)

    @cached_property
    def groups(self) -> Array:
        """States numbered by their slowest features, which lets the solver take a short cut."""
        pairs = np.flatnonzero(self.available)
        pairs = pairs[:: max(len(pairs) // 2000, 1)]
        sample = self.moves[pairs].tocoo()
        changed = self.states[pairs[sample.row] // self.n_actions] != self.states[sample.col]
        groups = np.zeros(self.n_states, dtype=np.int64)
        for feature in np.argsort((changed * sample.data[:, None]).sum(axis=0)):
            finer = groups * (self.bins[feature] + 1) + self.states[:, feature]
            distinct, finer = np.unique(finer, return_inverse=True)
            if len(distinct) > np.clip(self.n_states // 8, 100, 2000):
                break
            groups = finer
        return frozen(groups.astype(np.int32))

    @cached_property
    def transitions(self) -> "csr_matrix":
        """P(next state | state, action) in row `state * n_actions + action`, as the env steps."""
        from scipy.sparse import csr_matrix

        rows = np.flatnonzero(~self.available)
        shape = self.moves.shape
        instead = csr_matrix((np.ones(len(rows)), (rows, rows // self.n_actions)), shape=shape)
        if self.unavailable == "behavior":
            instead = instead @ self.averager.chain(self.behavior)
        matrix = self.moves + instead
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        for array in (matrix.data, matrix.indices, matrix.indptr):
            frozen(array)
        return matrix

    @cached_property
    def rewards(self) -> Array:
        """The expected reward of each state and action."""
        offsets, _, outcomes, probabilities = self.joint
        means = np.zeros(self.available.size)
        for first, last in row_blocks(offsets):
            entries = slice(offsets[first], offsets[last])
            rows = row_numbers(offsets[first : last + 1])
            paid = self.payouts[(rows + first) % self.n_actions, outcomes[entries]]
            means[first:last] = np.bincount(rows, paid * probabilities[entries], last - first)
        table = means.reshape(self.available.shape)
        return frozen(self.fill_unavailable(table, actions.PENALTY))

    def fill_unavailable(self, table: Array, penalized: Array | float) -> Array:
        """Complete a table of expectations with what the rule makes of unavailable actions."""
        if self.unavailable == "behavior":
            penalized = (np.where(self.available, table, 0) * self.behavior).sum(1, keepdims=True)
        return np.where(self.available, table, penalized)

    def executed(self, policy: Array) -> Array:
        """What a table of probabilities does once the rule for unavailable actions is applied."""
        stray = np.where(self.available, 0.0, policy)
        if self.unavailable == "penalize" or not stray.any():
            return policy
        if self.unavailable == "raise":
            refuse_unavailable(*np.argwhere(stray)[0])
        moved: Array = policy - stray + stray.sum(axis=1, keepdims=True) * self.behavior
        return moved

    def outcomes(self, state: int, action: int) -> Outcomes:
        """The joint distribution of next state and reward, each pair listed once."""
        for name, value, size in (
            ("state", state, self.n_states),
            ("action", action, self.n_actions),
        ):
            require_whole(name, value, 0)
            if value >= size:
                raise EdNetError(f"Unknown {name} {value}: they run from 0 to {size - 1}.")
        if self.available[state, action]:
            mix = (np.arange(self.n_actions) == action).astype(float)
        elif self.unavailable == "behavior":
            mix = self.behavior[state]
        elif self.unavailable == "penalize":
            return Outcomes(np.array([state]), np.array([actions.PENALTY]), np.ones(1))
        else:
            refuse_unavailable(state, action)

        joint, taken = self.joint, np.flatnonzero(mix)
        rows = int(state) * self.n_actions + taken
        lengths = joint.offsets[rows + 1] - joint.offsets[rows]
        entries, taken = ranges(joint.offsets[rows], lengths), np.repeat(taken, lengths)
        listed = [joint.next_states[entries], self.payouts[taken, joint.outcomes[entries]]]
        pairs, pair_of = np.unique(np.column_stack(listed), axis=0, return_inverse=True)
        chances = np.bincount(pair_of.ravel(), joint.probabilities[entries] * mix[taken])
        pairs = pairs[chances > 0]
        return Outcomes(pairs[:, 0].astype(np.int64), pairs[:, 1], chances[chances > 0])
