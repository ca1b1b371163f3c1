"""`Tutor`, which gives one student's state, a prediction, or their next questions."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from ednet_gym.core.suite import find_source
from ednet_gym.core.types import StrPath
from ednet_gym.suites.guide import Advice, Guide, Plan
from ednet_gym.tutor.assignment import Assignment, now_for, read_today
from ednet_gym.tutor.history import HistoryReader


def open_guide(
    model: StrPath, policy: Any = None, parts: Sequence[str | int] | None = None
) -> Guide:
    source = find_source(model)
    guide: Guide = source.suite.guide(
        source.folder, policy=policy, parts=parts, students=source.students
    )
    return guide


class Tutor:
    """Recommends real questions to real students, from a fitted model.

    The tutor estimates how a student is doing in each topic, and gives most of the work to the
    weakest topics. No recommendation has been tried on real students.

    A tutor remembers no student, so each call takes the student's whole history. That is either
    their rows of `read_logs`, or a list of `(question_id, correct)` with the oldest answer first.
    Each item of the list may have a third value: the milliseconds that the answer took, or its
    date. A Review model needs the dates. Answers to questions that the model does not know are
    left out, with a `LogWarning`.

    Args:
        model: The id of an environment, or a folder written by `build`.
        policy: A policy of your own to follow, such as an array of one action for each state or
            a trained model. By default the tutor chooses from its own estimate.
        parts: The names or numbers of the topics to teach, at most ten. Only a Course takes them.
            By default the tutor teaches the topics chosen in `build`, or else all of them.

    Raises:
        EdNetError: The model is the paper's kind and no policy is given, or it was built by a
            release that did not store its questions.

    Example:
        >>> import ednet_gym
        >>> tutor = ednet_gym.Tutor("EdNet/Course-Original-v0")
        >>> tutor.next_question([("q1", False), ("q7", False), ("q9", False)]).reason
        'Topic 1 is not mastered yet: 0 of 3 correct.'
    """

    def __init__(
        self, model: StrPath, policy: Any = None, *, parts: Sequence[str | int] | None = None
    ) -> None:
        self._guide = open_guide(model, policy, parts)
        self._histories = HistoryReader(self._guide.catalog, self._guide.timed)

    def state(self, history: Any) -> int:
        """Find the state that the environment would be in after these answers.

        The paper's kind of model may lack that state, or may use a feature that the history does
        not show, such as answer times. The result is then the model's closest state.

        Args:
            history: The student's answers so far.

        Returns:
            The index of a row in the model's `states`. A student with no answers is in state 0.

        Raises:
            EdNetError: The model has no table of states, or it teaches more than ten topics.

        Example:
            >>> import ednet_gym
            >>> ednet_gym.Tutor("EdNet/Course-Original-v0").state([])
            0
        """
        return self._guide.state(self._histories.read(history))

    def predict(
        self, history: Any, question_id: str | int, *, today: date | str | None = None
    ) -> float:
        """Predict whether the student would answer this question correctly if it came next.

        Args:
            history: The student's answers so far.
            question_id: The id of a question in the model's catalog.
            today: The day on which the student would answer. Only a Review model takes it, and
                the default is now.

        Returns:
            The probability of a correct answer.

        Raises:
            EdNetError: The model does not know the question, or the history cannot be read.

        Example:
            >>> import ednet_gym
            >>> tutor = ednet_gym.Tutor("EdNet/Course-Original-v0")
            >>> tutor.predict([("q1", True)], "q9") > tutor.predict([("q1", False)], "q9")
            True
        """
        items = np.array([self._histories.question(question_id)])
        steps = self._histories.read(history)
        now = now_for(steps, read_today(self._guide.timed, today))
        return float(self._guide.p_correct(steps, items, now)[0])

    def next_question(
        self,
        history: Any,
        explore: float = 0.0,
        seed: int | None = None,
        *,
        exam: date | str | None = None,
        today: date | str | None = None,
    ) -> Advice:
        """Choose the student's next question.

        Args:
            history: The student's answers so far.
            explore: The probability of choosing the topic and the level uniformly at random.
            seed: With the same seed and history, the tutor gives the same advice. Give each
                student their own seed, or students with equal histories get equal draws.
            exam: The date of the exam to prepare for. A Review model needs it.
            today: The day to choose for. Only a Review model takes it, and the default is now.

        Returns:
            The question, with its topic, its level, the chance of a correct answer, its
            propensity and the reason for it. If the student has mastered every topic of a
            Course, `question_id` is None.

        Raises:
            EdNetError: The history cannot be read, the exam is in the past, or a Review model is
                given answers without dates.

        Example:
            >>> import ednet_gym
            >>> tutor = ednet_gym.Tutor("EdNet/Course-Original-v0")
            >>> advice = tutor.next_question([("q1", True)], explore=1.0, seed=0)
            >>> round(1 / advice.propensity)  # seven topics at four levels
            28
        """
        return self._plan(history, 1, explore, seed, exam, today).advice[0]

    def next_questions(
        self,
        history: Any,
        count: int,
        explore: float = 0.0,
        seed: int | None = None,
        *,
        exam: date | str | None = None,
        today: date | str | None = None,
    ) -> list[Advice]:
        """Choose several different questions at once, such as a week's work.

        Args:
            history: The student's answers so far.
            count: The number of questions, at most 1,000.
            explore: The probability, for each question, of choosing the topic and the level
                uniformly at random.
            seed: With the same seed and history, the tutor gives the same advice.
            exam: The date of the exam to prepare for. A Review model needs it.
            today: The day to choose for. Only a Review model takes it, and the default is now.

        Returns:
            The questions in the order to ask them. There are fewer than `count` if the topics
            left to master do not have enough, and none if the student has finished.

        Raises:
            EdNetError: The history cannot be read, the exam is in the past, or a Review model is
                given answers without dates.

        Example:
            >>> import ednet_gym
            >>> week = ednet_gym.Tutor("EdNet/Course-Original-v0").next_questions([], 6)
            >>> len({advice.question_id for advice in week})
            6
        """
        return self._plan(history, count, explore, seed, exam, today).questions

    def _plan(
        self,
        history: Any,
        count: int,
        explore: float,
        seed: int | None,
        exam: object,
        today: object,
    ) -> Plan:
        assignment = Assignment.checked(self._guide.timed, count, explore, exam, today)
        steps = self._histories.read(history)
        return self._guide.plan(steps, assignment.request(steps, seed))
