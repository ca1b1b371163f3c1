"""The policies that log Review's tasks. Each dataset seed has its own syllabus."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ednet_gym.core.policies import Policy
from ednet_gym.core.rollouts import Behavior
from ednet_gym.core.sampling import random_indices
from ednet_gym.core.scorer import Returns
from ednet_gym.core.suite import Task
from ednet_gym.datasets.collecting import Episodes, SimulatedLogger
from ednet_gym.scoring.replay import fixed_returns, uniform_behavior
from ednet_gym.scoring.scores import scored_model
from ednet_gym.suites.review.model import TEST_REWARDS, Review, ReviewStudents
from ednet_gym.suites.review.schedules import LEAST_LIKELY, schedule


@dataclass(frozen=True)
class Softened:
    """A schedule that acts at random with probability `epsilon`. Each episode draws an interval."""

    name: str
    epsilon: float
    intervals: tuple[int, ...] = (8,)

    def __call__(self, model: Review, students: ReviewStudents, random: np.random.PCG64) -> Policy:
        drawn = random_indices(random, len(self.intervals), (len(students.priors), 1))
        policy = schedule(self.name, model.n_actions, np.take(self.intervals, drawn))
        return policy.softened(self.epsilon)


@dataclass(frozen=True, kw_only=True)
class ReviewLogger(SimulatedLogger):
    policy: Softened
    reward: str
    steps: int = 60

    def behavior(self, task: Task) -> Behavior:
        return self.policy

    def model_options(self, seed: int) -> Mapping[str, Any]:
        return {"syllabus": int(seed), "reward": self.reward}

    def simulate(self, task: Task, model: Review, random: np.random.PCG64) -> Episodes:
        episodes = super().simulate(task, model, random)
        # A logger that knows what is hidden would give it away in its propensities.
        return episodes._replace(propensities=None) if self.no_estimate else episodes

    def returns(self, task: Task, seed: int) -> Returns:
        # A wholly random logger is the policy that defines 0, whose returns are known already.
        behavior = uniform_behavior if self.policy.epsilon == 1 else self.policy
        return fixed_returns(scored_model(task, seed), behavior, task.students, seed)


_REVEALS = {
    "gain": "each step's true gain",
    "daily": "each day's true gain",
    "final": "the episode's true gain",
    "pre-post": "an exam mark less a pretest mark",
    "exam": "an exam mark",
}


def _logger(kind: str, reward: str, **settings: Any) -> ReviewLogger:
    return ReviewLogger(
        kind=kind,
        reward=reward,
        reveals=_REVEALS[reward],
        observable=reward in TEST_REWARDS,
        **settings,
    )


_TUTORS = Softened("leitner", 0.2, (1, 2, 4, 8))
_UNIFORM = Softened("in_turn", 1.0)
# From the reward that reveals most to the one that reveals least. Tasks with the same stream and
# policy have the same episodes.
REVIEW_LOGGERS = (
    _logger(
        "tutors",
        "gain",
        about="Leitner's schedule with an interval of 1, 2, 4 or 8 days, and 20% random questions",
        policy=_TUTORS,
        stream=30,
    ),
    _logger(
        "narrow",
        "gain",
        about="a small log of Leitner's schedule at 8 days, with 10% random questions",
        policy=Softened("leitner", 0.1),
        stream=31,
        episodes=100,
        block=100,
    ),
    _logger("random", "daily", about="uniformly random questions", policy=_UNIFORM, stream=32),
    _logger(
        "cram",
        "daily",
        about="each question until it is answered correctly, with 20% random questions",
        policy=Softened("cramming", 0.2),
        stream=33,
    ),
    _logger(
        "confounded",
        "daily",
        about="the question that the student is least likely to know, with 10% random questions",
        policy=Softened(LEAST_LIKELY, 0.1),
        stream=34,
        no_estimate="its logger knew what is hidden in each student, and logged no propensities",
    ),
    _logger(
        "final",
        "final",
        about="the same episodes as the random task, paid only at the end",
        policy=_UNIFORM,
        stream=32,
    ),
    _logger(
        "trial",
        "pre-post",
        about="a large randomized trial of uniformly random questions",
        policy=_UNIFORM,
        stream=32,
        episodes=10_000,
    ),
    _logger(
        "exam",
        "exam",
        about="the same episodes as the tutors task, paid only by the exam",
        policy=_TUTORS,
        stream=30,
    ),
)
