"""The loggers of the Course's tasks. Each one runs a behavior policy to make a dataset."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ednet_gym.core.actions import LEVELS
from ednet_gym.core.arrays import offsets_of, ranges, row_numbers
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.rollouts import Behavior
from ednet_gym.core.suite import ModelSource, Task
from ednet_gym.core.types import Array
from ednet_gym.datasets.collecting import STEPS, Episodes, RealStudents, SimulatedLogger, simulate
from ednet_gym.suites.course import behavior
from ednet_gym.suites.course.behavior import BehaviorPolicy, students_table
from ednet_gym.suites.course.model import Course
from ednet_gym.suites.course.stored import read_parameters
from ednet_gym.tabular.model import TableStudents

_REFERENCE_BLOCKS, _REFERENCE_BLOCK = 20, 5000  # the 100,000 episodes behind a logger's value
_REFERENCE_SEED = 2**31  # no dataset uses this seed
_MOST_STAYING = 0.99  # so that a change of part keeps a propensity above 0

MakePolicy = Callable[[Course, TableStudents, np.random.PCG64], BehaviorPolicy]
Trajectories = dict[str, Array]  # the arrays that `build` stores under that name


@dataclass(frozen=True, kw_only=True)
class CourseLogger(SimulatedLogger):
    policy: MakePolicy
    block: int = 1000
    delays_rewards: bool = False

    def behavior(self, task: Task) -> Behavior:
        return self.policy

    def simulate(self, task: Task, model: Course, random: np.random.PCG64) -> Episodes:
        logged = _simulate(model, self.policy, self.block, random)
        return logged._replace(rewards=_paid_at_the_end(logged)) if self.delays_rewards else logged

    def returns(self, task: Task, seed: int) -> float:
        """Give the mean discounted return of this logger's episodes, truncated as in a dataset."""
        # The bundled Course carries these figures, since each takes seconds to simulate.
        if task.source.folder.has("loggers"):
            return float(task.source.folder.arrays("loggers")[self.kind])
        return self.simulated_value(task.mdp())

    def simulated_value(self, course: Course) -> float:
        return _mean_return(course, self.policy, self.stream)


def _simulate(course: Course, make: MakePolicy, count: int, random: np.random.PCG64) -> Episodes:
    students = course.reset(count, random)
    policy = make(course, students, random)
    assigned, passed = policy.assigned, course.states[:, : course.parameters.n_parts] > 0

    def has_passed_its_parts(students: TableStudents) -> Array:
        return np.all(passed[students.states] >= np.asarray(assigned), axis=1)

    is_cut = None if assigned is None else has_passed_its_parts
    return simulate(course, students, policy, STEPS, random, "index", is_cut)


@lru_cache(maxsize=16)
def _mean_return(course: Course, make: MakePolicy, stream: int) -> float:
    total = 0.0
    for block in range(_REFERENCE_BLOCKS):
        random = np.random.PCG64([_REFERENCE_SEED, stream, block])
        logged = _simulate(course, make, _REFERENCE_BLOCK, random)
        steps = ranges(np.zeros_like(logged.lengths), logged.lengths)
        total += float(logged.rewards @ course.gamma**steps)
    return total / (_REFERENCE_BLOCKS * _REFERENCE_BLOCK)


def _paid_at_the_end(episodes: Episodes) -> Array:
    offsets, rewards = offsets_of(episodes.lengths), np.zeros(len(episodes.rewards))
    rewards[offsets[1:] - 1] = np.add.reduceat(episodes.rewards, offsets[:-1])
    return rewards


def _replay(source: ModelSource, stored: Trajectories) -> tuple[Episodes, bool]:
    course = source.model()
    answers = _answers_in(course, read_parameters(source.folder).part_names, stored)
    return replay_answers(course, answers), "propensities" not in answers


def _answers_in(course: Course, fitted: tuple[str, ...], stored: Trajectories) -> Trajectories:
    """Keep the answers in the environment's parts, and renumber their actions to match it."""
    chosen = course.parameters.part_names
    places = np.array([chosen.index(name) if name in chosen else -1 for name in fitted])
    parts, levels = np.divmod(stored["actions"].astype(np.int64), LEVELS)
    actions, inside = LEVELS * places[parts] + levels, places[parts] >= 0
    if inside.all():
        return stored | {"actions": actions}
    if not inside.any():
        raise EdNetError(f"The logs hold no answer in the parts {', '.join(chosen)}.")
    # The logged propensities describe a choice among more parts, so they are dropped.
    lengths = np.add.reduceat(inside, stored["offsets"][:-1], dtype=np.int64)
    return {
        "offsets": offsets_of(lengths[lengths > 0]),
        "actions": actions[inside],
        "outcomes": stored["outcomes"][inside],
        "left": stored["left"][lengths > 0],
    }


def replay_answers(course: Course, stored: Trajectories) -> Episodes:
    """Apply the rules to each student's answers, until the log ends or every part is passed."""
    rules = course.rules
    offsets, actions, outcomes = (
        stored[name].astype(np.int64) for name in ("offsets", "actions", "outcomes")
    )
    starts, lengths = offsets[:-1], np.diff(offsets)
    states, next_states = np.zeros((2, len(actions)), dtype=np.int64)
    for step in range(lengths.max()):
        rows = starts[lengths > step] + step
        states[rows] = next_states[rows - 1] if step else 0
        next_states[rows] = rules.next_states[states[rows], actions[rows], outcomes[rows]]
    rewards = rules.payouts[states, actions] * outcomes
    terminated = next_states == rules.finished
    terminated[offsets[1:] - 1] |= stored["left"].astype(bool)
    propensities = stored.get("propensities")
    if propensities is None:
        propensities = _estimated_propensities(course.parameters.habits, actions, starts)

    unfinished = states != rules.finished
    columns = (actions, outcomes, rewards, terminated, propensities, next_states)
    return Episodes(
        np.bincount(row_numbers(offsets)[unfinished]), *(column[unfinished] for column in columns)
    )


def _estimated_propensities(frequencies: Array, actions: Array, starts: Array) -> Array:
    """Estimate propensities with the `students` logger, fitted to how often these change part."""
    parts = actions // LEVELS + 1
    earlier = np.roll(parts, 1)
    earlier[starts] = 0
    later = earlier > 0
    stayed, by_chance = (parts == earlier).sum(), frequencies.sum(axis=1)[earlier[later] - 1].sum()
    staying = np.clip((stayed - by_chance) / max(later.sum() - by_chance, 1), 0, _MOST_STAYING)
    return students_table(frequencies, staying)[earlier, actions]


STUDENTS = CourseLogger(
    kind="students",
    about="simulated with questions chosen as real students choose them, even from passed parts",
    stream=10,
    policy=behavior.real_students,
)
RANDOM = CourseLogger(
    kind="random", about="simulated under the uniform policy", stream=11, policy=behavior.uniform
)
TUTORS = CourseLogger(
    kind="tutors",
    about="simulated under tutors who each draw an order of parts and a level",
    stream=12,
    policy=behavior.tutors,
)
NARROW = CourseLogger(
    kind="narrow",
    about="a few episodes, simulated under one tutor at level 2",
    stream=13,
    policy=behavior.narrow,
    episodes=100,
)
CONFOUNDED = CourseLogger(
    kind="confounded",
    about="simulated under a tutor who sets the level by the student's hidden type",
    stream=14,
    policy=behavior.confounded,
)
SPLIT = CourseLogger(
    kind="split",
    about="simulated under tutors who each teach only parts 1 to 4, or only parts 5 to 7",
    stream=15,
    policy=behavior.split,
    no_estimate="each episode keeps to half of the parts, so other actions have no support",
)
DELAYED = replace(
    TUTORS,
    kind="delayed",
    about="the tutors' episodes, with all their rewards paid on the last step",
    delays_rewards=True,
    no_estimate="the logged rewards are delayed to each episode's last step, while the environment "
    "pays them as they come",
)

LOGGERS = (STUDENTS, RANDOM, TUTORS, NARROW, CONFOUNDED, SPLIT, DELAYED)
# `confounded` needs five types, and `split` EdNet's listening and reading parts.
OWN_LOGGERS = (STUDENTS, RANDOM, TUTORS, NARROW, DELAYED, RealStudents(replay=_replay))
