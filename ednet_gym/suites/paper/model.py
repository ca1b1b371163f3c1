"""One of the paper's models, for one group of students and one rule for unavailable actions."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ednet_gym.core import actions
from ednet_gym.core.arrays import frozen, normalized, ranges, row_blocks, row_numbers
from ednet_gym.core.errors import EdNetError, require_choice, require_index
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.suites.paper.sampler import TableSampler, TableStudent, refuse_unavailable
from ednet_gym.suites.paper.students import Perturbation, perturb
from ednet_gym.suites.paper.tables import Joint, RewardTable, Tables, expand
from ednet_gym.tabular.model import FullyObserved, Outcomes, TableStudents, view_of

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from ednet_gym.datasets.states import TabularDataset
    from ednet_gym.tabular.process import RewardProcess


class MDP(FullyObserved):
    """The exact dynamics of one of the paper's environments.

    Get one from `load_mdp` or `env.unwrapped.mdp`. All arrays are read-only. The large ones are
    computed on first use, and SciPy is imported only then, so that making an environment is quick.

    Attributes:
        n_states: The number of states.
        n_actions: The number of actions.
        gamma: The discount factor.
        features: The names of the features that make up a state.
        states: The bin of each feature, with one row for each state.
        action_parts: The part, or topic, that each action asks about.
        action_levels: The level of difficulty of each action, from 1 to 4. Level 0 is a lecture.
        available: Whether each action can be taken in each state.
        behavior: The probability that the logged students took each action in each state.
        support: How often each action was logged in each state.
        transitions: A sparse matrix of the probabilities of the next states. The row for a state
            and an action is `state * n_actions + action`.
        rewards: The expected reward of each action in each state.

    Example:
        >>> import ednet_gym
        >>> mdp = ednet_gym.load_mdp("EdNet/Base-Original-v0")
        >>> mdp.transitions.shape, mdp.rewards.shape
        ((2405, 65), (65, 37))
    """

    def __init__(
        self, tables: Tables, students: Perturbation | None = None, unavailable: str = "behavior"
    ) -> None:
        require_choice("rule for unavailable actions", unavailable, actions.UNAVAILABLE_RULES)
        self.tables = tables
        self.students = students or Perturbation()
        self.unavailable = unavailable
        self.gamma = tables.gamma
        self.features = tables.features
        self.bins = tables.bins
        self.states = self.state_bins = tables.states
        self.support = tables.support
        self.available = tables.available
        self.behavior = frozen(normalized(tables.behavior_weights))
        self.action_parts = frozen(actions.action_parts(tables.n_parts))
        self.action_levels = frozen(actions.action_levels(tables.n_parts))
        self.payouts = frozen(tables.rewards.by_action(self.action_levels))
        self.shares = frozen(np.ones(1))

    @classmethod
    def from_dataset(cls, data: "TabularDataset") -> "MDP":
        """Fit a model to a dataset, with the same pooled estimator as the bundled environments.

        Args:
            data: A dataset of the paper's suite.

        Returns:
            An `MDP`. It has the dataset's states, and any others that its transitions lead to.

        Raises:
            EdNetError: The dataset is of another suite.

        Example:
            >>> import ednet_gym
            >>> ednet_gym.MDP.from_dataset(ednet_gym.load_dataset("base-random-v0", 100))
            MDP(65 states, 37 actions, original)
        """
        from ednet_gym.suites.paper.fit.encoding import TransitionCounts
        from ednet_gym.suites.paper.fit.pooled import fit_pooled

        if getattr(data, "action_table", ()) is not None:
            raise EdNetError("MDP.from_dataset takes only a dataset of the paper's suite.")
        # An outcome that was never logged at some level is assumed to pay the least.
        paid = np.full((actions.LEVELS + 1, 3), data.rewards.min())
        paid[data.action_levels[data.actions], data.outcomes] = data.rewards
        rewards = RewardTable(tuple(paid[1:, actions.CORRECT]), tuple(paid[1:, actions.WRONG]))
        steps = (data.states, data.actions, data.outcomes, data.next_states)
        shape = (data.features, data.bins, data.state_bins, data.n_parts)
        return cls(fit_pooled(TransitionCounts.of_steps(*shape, steps), rewards, min_support=1))

    def __reduce__(self) -> tuple[Any, ...]:
        return MDP, (self.tables, self.students, self.unavailable)

    def __repr__(self) -> str:
        return f"MDP({self.n_states} states, {self.n_actions} actions, {self.students.kind})"

    def reset(self, count: int, random: np.random.PCG64) -> TableStudents:
        return TableStudents(*np.zeros((2, count), dtype=np.int64))

    def step(self, students: TableStudents, actions: Array, random: np.random.PCG64) -> Step:
        return self.sampler.step(students.states, actions, random)

    def new_student(self, kind: str, random: np.random.Generator) -> TableStudent:
        return TableStudent(self.sampler, view_of(self, kind))

    def describe(self, state: int) -> str:
        """Describe a state by the bin of each feature, as in "topic_fam=2/4"."""
        bins = zip(self.features, self.states[state], self.bins, strict=True)
        return " ".join(f"{name}={value}/{size}" for name, value, size in bins)

    def progress(self, state: int) -> Array:
        """Return each feature's bin divided by its number of bins, for drawing the state."""
        return self.states[state] / self.bins

    @property
    def types(self) -> tuple["MDP"]:
        """Nothing is hidden here, so the model is its own only type of student."""
        return (self,)

    @property
    def fingerprint(self) -> str:
        """A hash of the fitted tables."""
        return self.tables.fingerprint

    @cached_property
    def joint(self) -> Joint:
        """The probability of each outcome and next state, for this group of students."""
        return Joint(*map(frozen, perturb(expand(self.tables), self.tables, self.students)))

    @cached_property
    def sampler(self) -> TableSampler:
        return TableSampler(self)

    @cached_property
    def moves(self) -> "csr_matrix":
        """Like `transitions`, with empty rows for unavailable actions. Entries may be repeated."""
        from scipy.sparse import csr_matrix

        offsets, next_states, _, probabilities = self.joint
        shape = (self.available.size, self.n_states)
        return csr_matrix((probabilities, next_states, offsets), shape=shape)

    @cached_property
    def transitions(self) -> "csr_matrix":
        """P(next state | state, action) in row `state * n_actions + action`, for every action."""
        from scipy.sparse import csr_matrix

        from ednet_gym.tabular.process import frozen_matrix, pair_weights

        rows = np.flatnonzero(~self.available)
        shape = self.moves.shape
        instead = csr_matrix((np.ones(len(rows)), (rows, rows // self.n_actions)), shape=shape)
        if self.unavailable == "behavior":
            instead = instead @ (pair_weights(self.behavior) @ self.moves)
        return frozen_matrix(self.moves + instead)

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
        return frozen(self._fill_unavailable(table, actions.PENALTY))

    def _fill_unavailable(self, table: Array, penalized: Array | float) -> Array:
        """Fill in the entries of unavailable actions in a table by state and action.

        Under the rule "behavior" they get the mean over the logged students' choices. Under the
        other rules they get `penalized`.
        """
        if self.unavailable == "behavior":
            penalized = (np.where(self.available, table, 0) * self.behavior).sum(1, keepdims=True)
        return np.where(self.available, table, penalized)

    def executed(self, policy: Array) -> Array:
        """Apply the rule for unavailable actions to a policy's table of probabilities."""
        stray = np.where(self.available, 0.0, policy)
        if self.unavailable == "penalize" or not stray.any():
            return policy
        if self.unavailable == "raise":
            refuse_unavailable(*np.argwhere(stray)[0])
        return policy - stray + stray.sum(axis=1, keepdims=True) * self.behavior

    def follow(self, policy: Array) -> "RewardProcess":
        """Return the Markov chain and the rewards that result from following a policy."""
        from scipy.sparse import diags

        from ednet_gym.tabular.process import RewardProcess, pair_weights

        policy = self.executed(policy)
        if np.count_nonzero(policy) == self.n_states:
            chain = self.moves[np.flatnonzero(policy)]  # selecting rows is quicker than averaging
        else:
            chain = pair_weights(policy) @ self.moves
        if self.unavailable == "penalize":
            chain = chain + diags(np.where(self.available, 0, policy).sum(axis=1))
        rewards, states = np.einsum("sa,sa->s", policy, self.rewards), np.arange(self.n_states)
        return RewardProcess(chain, rewards, 1.0 * (states == 0), states)

    def type_values(self, policy: Array) -> Array:
        """Return a policy's exact value for each type of student. Here there is only one type."""
        from ednet_gym.tabular.solver import chain_values

        process = self.follow(policy)
        return chain_values(process.chain, process.rewards, self.gamma, self._groups)[:1]

    def optimum(self) -> tuple[Array, Array]:
        """Find an optimal policy over the available actions, and its values."""
        from ednet_gym.tabular.solver import solve

        return solve(self.moves, self.rewards, self.available, self.gamma, self._groups)

    @cached_property
    def _groups(self) -> Array:
        """Groups of states that students seldom move between, which speed the solver up."""
        from ednet_gym.tabular.solver import slow_groups

        return slow_groups(self.moves, self.available, self.states)

    def q_values(self, values: Array) -> Array:
        """Return the value of every action, available or not, given the next states' values."""
        ahead = (self.moves @ values).reshape(self.rewards.shape)
        penalized = actions.PENALTY + self.gamma * values[:, None]
        return self._fill_unavailable(self.rewards + self.gamma * ahead, penalized)

    def outcomes(self, state: int, action: int) -> Outcomes:
        """List each possible pair of next state and reward once, with its probability."""
        require_index("state", state, self.n_states)
        require_index("action", action, self.n_actions)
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
        probabilities = np.bincount(pair_of.ravel(), joint.probabilities[entries] * mix[taken])
        pairs = pairs[probabilities > 0]
        return Outcomes(pairs[:, 0].astype(np.int64), pairs[:, 1], probabilities[probabilities > 0])
