"""The Course as a model: its rules, and a mixture of hidden types of student."""

from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from ednet_gym.core.actions import GAMMA
from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError, require_index
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.suites.course.parameters import RUN_TO_PASS, Parameters
from ednet_gym.suites.course.rules import MAX_PARTS, Probabilities, rules_for
from ednet_gym.suites.course.sampler import CourseSampler, CourseStudent
from ednet_gym.tabular.model import FullyObserved, Outcomes, TableStudents, TabularModel, view_of

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from ednet_gym.tabular.process import RewardProcess


class Course(TabularModel):
    """The exact dynamics of a Course environment. Get one from `load_mdp` or `env.unwrapped.mdp`.

    Attributes:
        n_states: The number of states.
        n_actions: The number of actions.
        gamma: The discount factor.
        features: The names of the features that make up a state.
        states: The values of those features, with one row for each state.
        action_parts: The part that each action asks about, counted from 1.
        action_levels: The level of difficulty of each action, from 1 to 4.
        available: Whether each action can be taken in each state. In a Course it always can.
        shares: How common each hidden type of student is, from the least able to the most.
        types: One ordinary MDP for each type of student, with `transitions` and `rewards`.

    Example:
        >>> import ednet_gym
        >>> course = ednet_gym.load_mdp("EdNet/Course-Original-v0")
        >>> course.n_states, course.n_actions, len(course.types)
        (14845, 28, 5)
    """

    def __init__(self, parameters: Parameters) -> None:
        if parameters.n_parts > MAX_PARTS:
            raise EdNetError(
                f"An environment can have at most {MAX_PARTS} parts, not {parameters.n_parts:,}."
            )
        self.parameters = parameters
        self.rules = rules = rules_for(parameters.n_parts)
        self.gamma = GAMMA
        self.features: tuple[str, ...] = rules.features
        self.bins: tuple[int, ...] = rules.bins
        self.states = self.state_bins = rules.states
        self.available = frozen(np.ones((len(rules.states), len(rules.action_parts)), dtype=bool))
        self.action_parts, self.action_levels = rules.action_parts, rules.action_levels
        self.action_table = np.column_stack([self.action_parts, self.action_levels])
        self.shares = parameters.shares

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.parameters,)

    def __repr__(self) -> str:
        sizes = f"{self.n_states} states, {self.n_actions} actions, {len(self.shares)} types"
        return f"{type(self).__name__}({sizes})"

    @property
    def fingerprint(self) -> str:
        """A hash of everything that decides the dynamics."""
        return self.parameters.fingerprint

    @cached_property
    def types(self) -> tuple["StudentType", ...]:
        alone = (self.parameters.with_types([k]) for k in range(len(self.shares)))
        return tuple(_TYPES.setdefault(one.fingerprint, StudentType(one)) for one in alone)

    @cached_property
    def probabilities(self) -> Probabilities:
        return Probabilities(self.parameters, self.rules)

    @cached_property
    def sampler(self) -> CourseSampler:
        return CourseSampler(self.rules, self.probabilities, self.shares)

    def reset(self, count: int, random: np.random.PCG64) -> TableStudents:
        return TableStudents(
            np.zeros(count, dtype=np.int64), self.sampler.draw_types(count, random)
        )

    def restart(self, students: TableStudents, members: Array, random: np.random.PCG64) -> None:
        students.states[members] = 0
        students.types[members] = self.sampler.draw_types(len(members), random)

    def step(self, students: TableStudents, actions: Array, random: np.random.PCG64) -> Step:
        return self.sampler.step(students, actions, random)

    def new_student(self, kind: str, random: np.random.Generator) -> CourseStudent:
        return CourseStudent(self.sampler, view_of(self, kind), random)

    def action_masks(self, students: TableStudents) -> Array:
        return np.ones((len(students.states), self.n_actions), dtype=np.int8)

    def type_values(self, policy: Array) -> Array:
        """Compute a tabular policy's exact value for each type of student."""
        from ednet_gym.suites.course.following import type_values

        return type_values(self.rules, self.probabilities, self.shares, policy)

    def follow(self, policy: Array) -> "RewardProcess":
        """Build the Markov chain of states and rewards that a tabular policy gives."""
        from ednet_gym.suites.course.following import follow

        return follow(self.rules, self.probabilities, self.shares, policy)

    def describe(self, state: int) -> str:
        """Describe a state in words."""
        *passed, run_part, run_length, run_level, misses = self.states[state].tolist()
        parts = " ".join(str(part) for part, flag in enumerate(passed, start=1) if flag)
        run = f"{run_length} in part {run_part} at level {run_level}" if run_part else "none"
        return f"passed {parts or 'none'}, run {run}, misses {misses}"

    def progress(self, state: int) -> Array:
        """Say how much of each part is done, from 0 to 1."""
        *passed, run_part, run_length, _, _ = self.states[state]
        in_run = np.arange(1, len(passed) + 1) == run_part
        return np.array(passed) + in_run * run_length / RUN_TO_PASS


class StudentType(Course, FullyObserved):
    """A Course of one type of student. Nothing is hidden, so it is an ordinary MDP."""

    @cached_property
    def transitions(self) -> "csr_matrix":
        """P(next state | state, action) in row `state * n_actions + action`.

        A row sums to the probability that the episode goes on.
        """
        from scipy.sparse import csr_matrix

        from ednet_gym.suites.course.following import branches
        from ednet_gym.tabular.process import frozen_matrix

        n_pairs = self.available.size
        _, next_states, going_on = branches(self.rules, self.probabilities, np.arange(n_pairs))
        rows = (going_on.ravel(), next_states.ravel(), np.arange(0, 2 * n_pairs + 1, 2))
        return frozen_matrix(csr_matrix(rows, shape=(n_pairs, self.n_states)))

    @cached_property
    def rewards(self) -> Array:
        """The expected reward of each state and action."""
        return frozen(
            self.probabilities.correct[0].take(self.probabilities.cases) * self.rules.payouts
        )

    def optimum(self) -> tuple[Array, Array]:
        """Find an optimal policy, and each state's value under it."""
        from ednet_gym.tabular.solver import solve

        return solve(self.transitions, self.rewards, self.available, self.gamma)

    def q_values(self, values: Array) -> Array:
        """The value of each action, given each next state's value."""
        ahead = (self.transitions @ values).reshape(self.rewards.shape)
        return self.rewards + self.gamma * ahead

    def outcomes(self, state: int, action: int) -> Outcomes:
        """What a wrong and a correct answer lead to and pay, whether or not the student stays."""
        require_index("state", state, self.n_states)
        require_index("action", action, self.n_actions)
        p_correct = self.probabilities.correct[0, self.probabilities.cases[state, action]]
        return Outcomes(
            self.rules.next_states[state, action].astype(np.int64),
            np.array([0.0, self.rules.payouts[state, action]]),
            np.array([1 - p_correct, p_correct]),
        )


# The original, strong and weak students have types in common. Sharing them solves each only once.
_TYPES: WeakValueDictionary[str, StudentType] = WeakValueDictionary()
