"""What the tutor asks of a suite: predictions for one student, and their next questions."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ednet_gym.core.types import Array
from ednet_gym.logs import Catalog
from ednet_gym.suites.topics import Topics


@dataclass(frozen=True, eq=False)
class History:
    """One student's steps, oldest first. Each array has one value for each step."""

    items: Array  # indices into the guide's catalog
    outcomes: Array  # WRONG, CORRECT or LECTURE
    # The rest are floats, with NaN where the log does not show them.
    days: Array  # the time of the step, in days since 1970
    elapsed_ms: Array
    explanations: Array
    changes: Array


@dataclass(frozen=True, eq=False)
class Request:
    """What the tutor wants for one student. It has already checked these values."""

    count: int  # how many questions
    explore: float  # the probability of choosing at random
    random: np.random.Generator
    # These are days since 1970, and the last answer <= now <= exam. An untimed guide gets NaN.
    now: float
    exam: float


@dataclass(frozen=True)
class Advice:
    """A question for one student, from `Tutor.next_question` or `Tutor.next_questions`.

    If the student has finished the course, everything but `reason` is None.

    Attributes:
        question_id: The question to ask, spelled as in the catalog.
        part: The question's topic, labelled as `read_logs` labels it.
        level: The question's difficulty within its topic, from 1 (easiest) to 4. It is None on a
            Review model.
        p_correct: The probability that the student answers the question correctly now.
        propensity: The probability that the tutor had of choosing this topic and level. It is
            None on a Review model.
        reason: One sentence that tells a teacher why the question was chosen.

    Example:
        >>> import ednet_gym
        >>> advice = ednet_gym.Tutor("EdNet/Course-Original-v0").next_question([])
        >>> advice.reason
        'Topic 1 is a new topic for this student.'
    """

    question_id: str | None
    part: int | str | None
    level: int | None
    p_correct: float | None
    propensity: float | None
    reason: str


@dataclass(frozen=True, eq=False)
class Plan:
    """How a student is doing, and the questions that follow from it.

    Attributes:
        topics: The estimate that the questions were chosen from.
        questions: The questions in order. There are none if the student has finished.
        why_finished: What to tell the teacher if there are no questions.
    """

    topics: Topics
    questions: list[Advice]
    why_finished: str = "This student has mastered every topic."

    @property
    def advice(self) -> list[Advice]:
        """The questions or, for a student who has finished, one piece of advice that says so."""
        return self.questions or [Advice(None, None, None, None, None, self.why_finished)]


class Guide(Protocol):
    """The part of the tutor that differs between suites. `Suite.guide` makes one for a model.

    A guide remembers no student, can be pickled, and raises `EdNetError` for what it cannot do.
    """

    catalog: Catalog
    timed: bool  # whether it plans toward an exam, and so needs the time of every answer

    def state(self, history: History) -> int:
        """Find the student's row among the model's states."""

    def p_correct(self, history: History, items: Array, now: float) -> Array:
        """Give the probability of a correct answer to each of these questions, if it came next."""

    def plan(self, history: History, request: Request) -> Plan:
        """Estimate how the student is doing, and choose their next questions."""
