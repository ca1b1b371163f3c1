"""The simulator: students who learn a syllabus, forget it, and sit an exam."""

import math
import struct
from dataclasses import asdict
from functools import cached_property, lru_cache
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError, require_choice, require_whole
from ednet_gym.core.formats import content_hash
from ednet_gym.core.policies import Policy
from ednet_gym.core.sampling import stream, uniforms
from ednet_gym.core.simulator import LastStep, Simulator
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.suites.review import rendering, schedules
from ednet_gym.suites.review.memory import LEAST_STABILITY, ReviewParameters
from ednet_gym.suites.review.records import (
    ATTEMPTS,
    COLUMNS,
    CORRECT,
    DAYS_LEFT,
    DAYS_SINCE,
    LAST_ANSWER,
    LONGEST_GAP,
    MAX_QUESTIONS,
    SLOT,
    Calendar,
    PastAnswers,
    ReviewSpaces,
)
from ednet_gym.suites.review.stored import Bank

REWARDS = ("gain", "daily", "final", "pre-post", "exam")
TEST_REWARDS = ("pre-post", "exam")  # the rewards that count correct answers in a sampled test
QUESTIONS = 40
# The quantiles of ability that each group of students lies between.
ABILITY_QUANTILES = {"original": (0, 1), "strong": (2 / 3, 1), "weak": (0, 1 / 3)}
# Gains are rounded to millionths of a mark, since processors differ in the last bit of `exp`.
_PRECISION = 1e6
_OWN = 4  # the columns that only an answer to the question changes
_pack_own = struct.Struct(f"{_OWN}f").pack_into  # three times as fast as assigning them
_normal_quantile = NormalDist().inv_cdf


class ReviewStudents(NamedTuple):
    """A batch of students. An agent can observe only `records`.

    The tables have a row for each student and a column for each question.
    """

    priors: Array
    stabilities: Array
    unpaid: Array  # each student's gain since their last reward
    records: PastAnswers


class Review(ReviewSpaces, Simulator):
    """A syllabus of questions, and students who learn and forget them. Get one from `load_mdp`.

    Attributes:
        question_ids: The id of each question. Action i asks question i.
        easiness: How easy each question is, in logits.
        parameters: The numbers in the students' equations. They are `spread`, `ceiling`,
            `stability`, `stability_sd`, `growth`, `ability_mean`, `ability_sd`, `decay`, `lapse`
            and `link`.
        calendar: When the steps happen. It has `days`, `per_day`, `exam_delay`, `exam_day`,
            `steps`, and `times`, which gives each step's time in days.
        syllabus: The number that chose the questions.
        reward: The name of the reward.
        students: Which students are simulated: "original", "strong" or "weak".
        n_actions: The number of questions.
        gamma: The discount factor, which is 1.

    Example:
        >>> import ednet_gym
        >>> review = ednet_gym.load_mdp("EdNet/Review-Original-v0", syllabus=3)
        >>> len(review.question_ids), review.calendar.exam_day, review.parameters.ceiling
        (40, 33, 0.75)
    """

    gamma = 1.0

    def __init__(
        self,
        bank: Bank,
        students: str = "original",
        *,
        syllabus: int = 0,
        reward: str = "gain",
        questions: int | None = None,
        **calendar: int,
    ) -> None:
        require_whole("syllabus", syllabus, 0)
        require_choice("reward", reward, REWARDS)
        self.syllabus, self.reward, self.students = int(syllabus), reward, students
        self.calendar = Calendar(**calendar)
        self.parameters: ReviewParameters = bank.parameters
        chosen = _draw_syllabus(bank, self.syllabus, questions)
        self.question_ids = tuple(bank.ids[question] for question in chosen)
        self.easiness = frozen(bank.easiness[chosen])
        self.n_actions, self.episode_length = len(chosen), self.calendar.steps
        periods = {"gain": 1, "daily": self.calendar.per_day}
        self._paid_every = periods.get(reward, self.calendar.steps)

    def __repr__(self) -> str:
        return (
            f"Review({self.n_actions} questions, {self.calendar.days} days, "
            f"syllabus {self.syllabus}, {self.students})"
        )

    @cached_property
    def fingerprint(self) -> str:
        parameters, calendar = self.parameters.without_defaults(), asdict(self.calendar)
        return content_hash(self.easiness, parameters, calendar, self.students, self.reward)

    def schedule(self, name: str, interval: float = 8) -> Policy:
        """Return a reference schedule, which can be scored like any policy.

        Args:
            name: The schedules "in_turn", "leitner" and "cramming" see only what an agent sees.
                The schedules "informed" and "least_likely" are told what is hidden in each
                student, and "informed" scores 100.
            interval: Leitner's schedule first waits this many days, and doubles the wait with
                each correct answer.

        Returns:
            A policy.

        Raises:
            EdNetError: There is no such schedule, or the interval is not above 0.

        Example:
            >>> import ednet_gym
            >>> informed = ednet_gym.load_mdp("EdNet/Review-Original-v0").schedule("informed")
            >>> round(ednet_gym.normalized_score(informed, "review-narrow-v0", seed=100))
            100
        """
        if not isinstance(interval, Real | float) or not 0 < interval < math.inf:
            raise EdNetError(f"interval must be a number of days above 0, not {interval!r:.100}.")
        return schedules.schedule(name, self.n_actions, interval)

    def reset(self, count: int, random: np.random.PCG64) -> ReviewStudents:
        ability, memory = uniforms(random, 2, count).tolist()
        priors, stabilities = self._hidden(ability, memory, _normals(random, count, self.n_actions))
        records = PastAnswers(self.calendar, count, self.n_actions)
        return ReviewStudents(priors, stabilities, np.zeros(count), records)

    def _hidden(self, ability: list[float], memory: list[float], z: Array) -> tuple[Array, Array]:
        """Turn random draws into each student's priors and first stabilities.

        `ability` and `memory` hold one uniform draw for each student. `z` holds a standard normal
        draw for each student and question.
        """
        parameters, (low, high) = self.parameters, ABILITY_QUANTILES[self.students]
        # The upper third is drawn as the mirror of the lower, since 1 has no quantile.
        sign, share = (-1 if low else 1), high - low
        deviations = sign * np.array([_normal_quantile(share * u) for u in ability])
        logits = (parameters.ability_mean + parameters.ability_sd * deviations)[:, None]
        m = parameters.stability_sd * np.array([*map(_normal_quantile, memory)])
        priors = parameters.prior(logits + self.easiness, parameters.spread * z)
        return priors, parameters.first_stability(m[:, None], z)

    def step(self, students: ReviewStudents, actions: Array, random: np.random.PCG64) -> Step:
        parameters, calendar, records = self.parameters, self.calendar, students.records
        if records.step == calendar.steps:
            raise _episode_over()
        now, cells = calendar.times[records.step], records.first_cells + actions
        prior, stability = students.priors.take(cells), students.stabilities.take(cells)
        then = calendar.asked_at.take(records.last_steps.take(cells))

        recalled = parameters.recall(now - then, stability)
        correct = uniforms(random, len(cells)) < parameters.probability(prior, recalled)
        after = parameters.next_stability(stability, recalled, correct)
        exam = calendar.exam_day
        lift = parameters.recall(exam - now, after) - parameters.recall(exam - then, stability)
        gains = np.rint((1 - prior) * (parameters.ceiling * _PRECISION) * lift)
        students.stabilities.ravel()[cells] = after
        records.add(cells, correct)

        rewards, ended = np.zeros(len(cells)), records.step == calendar.steps
        students.unpaid[:] += gains
        if self.reward in TEST_REWARDS:
            if ended:
                rewards += self._sit_exam(students, uniforms(random, *records.shape))
        elif records.step % self._paid_every == 0:
            rewards = students.unpaid / _PRECISION
            students.unpaid[:] = 0
        return Step(actions, correct.astype(np.int64), rewards, np.full(len(cells), ended))

    def _sit_exam(self, students: ReviewStudents, luck: Array) -> Array:
        """Each student's correct answers in the exam, less the pretest's under "pre-post"."""
        marks = (luck < self.probabilities(students, self.calendar.exam_day)).sum(axis=1)
        if self.reward == "pre-post":
            # A pretest teaches nothing, so it can be marked last. Its luck is the lower half of the
            # bits of the exam's, which is independent of the upper half and needs no further draw.
            marks -= (luck * 2**26 % 1 < students.priors).sum(axis=1)
        return marks

    def probabilities(self, students: ReviewStudents, day: float) -> Array:
        """Return each student's true probability of answering each question correctly on a day.

        Args:
            students: These are the students that `reset` returned.
            day: The day must not be earlier than the students' last step.

        Returns:
            A table with a row for each student and a column for each question. On the exam's day,
            the sum of a row is that student's expected mark.

        Example:
            >>> import ednet_gym, numpy as np
            >>> review = ednet_gym.load_mdp("EdNet/Review-Original-v0")
            >>> review.probabilities(review.reset(5, np.random.PCG64(0)), 33).shape
            (5, 40)
        """
        return self.parameters.probability(students.priors, self._recall(students, day))

    def expected_gains(self, students: ReviewStudents) -> Array:
        """Return how much asking each question next would add to the expected mark, on average.

        Args:
            students: These are the students that `reset` returned. They may have taken steps since.

        Returns:
            A table with a row for each student and a column for each question.

        Example:
            >>> import ednet_gym, numpy as np
            >>> review = ednet_gym.load_mdp("EdNet/Review-Original-v0")
            >>> bool(review.expected_gains(review.reset(5, np.random.PCG64(0))).min() > 0)
            True
        """
        parameters, exam = self.parameters, self.calendar.exam_day
        now, stabilities = self.calendar.times[students.records.step], students.stabilities
        recalled = self._recall(students, now)
        p_correct = parameters.probability(students.priors, recalled)
        if_wrong, if_correct = (
            parameters.recall(exam - now, parameters.next_stability(stabilities, recalled, correct))
            for correct in (False, True)
        )
        lift = if_wrong + p_correct * (if_correct - if_wrong) - self._recall(students, exam)
        return (1 - students.priors) * parameters.ceiling * lift

    def _recall(self, students: ReviewStudents, day: float) -> Array:
        then = self.calendar.asked_at.take(students.records.last_steps)
        days = day - then.reshape(students.priors.shape)
        return self.parameters.recall(days, students.stabilities)

    def observe(self, students: ReviewStudents, kind: str) -> Array:
        records = students.records
        # Two rankings that no environment offers, for the schedules that are told what is hidden.
        if kind == schedules.LEAST_LIKELY:
            return -self.probabilities(students, self.calendar.times[records.step])
        if kind == schedules.INFORMED:
            # A first attempt also opens the way to reviews, while there is time for them.
            is_new = records.attempts.reshape(records.shape) == 0
            weights = np.where(is_new, 2 - records.step / self.calendar.steps, 1)
            return weights * self.expected_gains(students)
        return records.observe().reshape(-1, *self.observation_shape(kind))

    def render(self, students: ReviewStudents, member: int, last: LastStep, mode: str) -> Any:
        rows = students.records.observe_one(member)
        if mode == "ansi":
            return rendering.as_text(rows, self.calendar, self.question_ids, last)
        return rendering.as_picture(rows, last)

    def restart(self, students: ReviewStudents, members: Array, random: np.random.PCG64) -> None:
        if len(members) < len(students.priors):
            raise EdNetError("Review's students share a calendar, so they only reset together.")
        new = self.reset(len(members), random)
        students.priors[:], students.stabilities[:], students.unpaid[:] = new[:3]
        vars(students.records).update(vars(new.records))

    def new_student(self, kind: str, random: np.random.Generator) -> "ReviewStudent":
        return ReviewStudent(self, kind, random)


class ReviewStudent:
    """One simulated student. This repeats `Review.step` in plain Python, which is faster for one.

    Each question has a hidden prior b and a stability S. Asking it t days after it was last asked
    (t is infinite the first time) follows these equations::

        recall        r = (1 + t / S) ** -decay
        P(correct)    p = b + (1 - b) * ceiling * r
        if wrong      S becomes S * lapse
        if correct    S becomes S * exp(growth * (1 - r)), except on the first attempt
        gain          (1 - b) * ceiling * (r on the exam's day, after this step less before it)

    An observation has a row for each question, with these columns::

        0  log(1 + attempts)                      4  log(1 + longest gap before a correct answer)
        1  log(1 + correct answers)               5  the share of the study days that is left
        2  the last answer: 1, -1, or 0 if none   6  the step's place within its day
        3  log(1 + days since last asked)

    Rewriting all of those numbers on every step would be slow, so each distinct number is kept
    once, in `_values`. It starts with columns 0, 1, 2 and 4 of each question, which only an answer
    to that question changes. The rest comes from the calendar: column 3 for a question that was
    last asked at each step, and then columns 5 and 6. `_places` has the shape of an observation and
    holds indexes into `_values`, so an observation is `_values[_places]`.
    """

    def __init__(self, model: Review, kind: str, random: np.random.Generator) -> None:
        count, self._model, self._step, self._unpaid = model.n_actions, model, 0, 0
        ability, memory = random.random() or 0.5, random.random() or 0.5  # 0 has no quantile
        priors, stabilities = model._hidden([ability], [memory], random.standard_normal(count))
        self._priors: list[float] = priors[0].tolist()
        # A record holds a question's stability, the day when it was last asked, its attempts, its
        # correct answers and column 4.
        self._records = [(first, -math.inf, 0, 0, 0.0) for first in stabilities[0].tolist()]
        self._shared = slice(_OWN * count, None)
        self._values: Any = np.zeros(_OWN * count + len(model.calendar.moments[0][1]), np.float32)
        self._values[self._shared] = model.calendar.moments[0][1]
        shape = model.observation_shape(kind)
        self._places = _first_places(count, model.calendar.steps).reshape(shape).copy()
        self._mask = np.ones(count, dtype=np.int8)

    def observe(self) -> tuple[Array, Array]:
        return self._values[self._places], self._mask.copy()

    def step(
        self, action: int, random: np.random.Generator
    ) -> tuple[Array, Array, int, int, float, bool]:
        model, values, step = self._model, self._values, self._step
        calendar, parameters = model.calendar, model.parameters
        ceiling, power = parameters.ceiling, -parameters.decay
        if step == calendar.steps:
            raise _episode_over()
        now, exam, prior = calendar.moments[step][0], calendar.exam_day, self._priors[action]
        stability, then, attempts, right, longest = self._records[action]

        recalled = (1 + (now - then) / stability) ** power
        correct = 1 if random.random() < prior + (1 - prior) * ceiling * recalled else 0
        before = (1 + (exam - then) / stability) ** power
        if not correct:
            stability = stability * parameters.lapse + LEAST_STABILITY
        elif attempts:
            stability *= math.exp(parameters.growth * (1 - recalled))
            longest = max(longest, math.log1p(now - then))
        lift = (1 + (exam - now) / stability) ** power - before
        self._unpaid += round((1 - prior) * ceiling * _PRECISION * lift)

        attempts, right = attempts + 1, right + correct
        self._records[action] = stability, now, attempts, right, longest
        log_attempts, log_right = math.log1p(attempts), math.log1p(right)
        _pack_own(values, 4 * _OWN * action, log_attempts, log_right, 2 * correct - 1, longest)
        self._places.flat[action * len(COLUMNS) + DAYS_SINCE] = self._shared.start + step
        self._step = step = step + 1
        values[self._shared] = calendar.moments[step][1]

        reward, ended = 0.0, step == calendar.steps
        if model.reward in TEST_REWARDS:
            if ended:
                reward = float(model._sit_exam(self.as_batch(), random.random(model.n_actions))[0])
        elif step % model._paid_every == 0:
            reward, self._unpaid = self._unpaid / _PRECISION, 0
        return values[self._places], self._mask.copy(), action, correct, reward, ended

    def as_batch(self) -> ReviewStudents:
        records = PastAnswers(self._model.calendar, 1, len(self._priors))
        places = self._places.reshape(-1, len(COLUMNS))
        records.step, records.last_steps[:] = self._step, places[:, DAYS_SINCE] - self._shared.start
        stabilities, _, records.attempts[:], records.correct[:], _ = zip(
            *self._records, strict=True
        )
        records.rows[:] = self._values[places]
        tables = np.array([self._priors]), np.array([stabilities])
        return ReviewStudents(*tables, np.array([float(self._unpaid)]), records)


@lru_cache(maxsize=8)
def _first_places(questions: int, steps: int) -> Array:
    """Return `ReviewStudent._places` for a student who has been asked nothing."""
    places = np.empty((questions, len(COLUMNS)), dtype=np.intp)
    own = np.arange(_OWN * questions).reshape(questions, _OWN)
    places[:, [ATTEMPTS, CORRECT, LAST_ANSWER, LONGEST_GAP]] = own
    places[:, [DAYS_SINCE, DAYS_LEFT, SLOT]] = own.size + steps + np.arange(3)
    return places


def _draw_syllabus(bank: Bank, number: int, size: int | None) -> Array:
    size = min(QUESTIONS, len(bank.ids)) if size is None else size
    require_whole("questions", size, 1)
    if size > (most := min(MAX_QUESTIONS, len(bank.ids))):
        raise EdNetError(f"questions is {size:,}, and the limit for this model is {most:,}.")
    pool = bank.pool(size)
    return pool[stream(number, "syllabus").random_raw(len(pool)).argsort()[:size]]


def _normals(random: np.random.PCG64, rows: int, columns: int) -> Array:
    """Standard normal draws, by Box and Muller's method."""
    lengths, turns = uniforms(random, 2, rows, (columns + 1) // 2)
    # The tangent of half an angle gives its cosine and sine, and takes a fraction of their time.
    tangent = np.tan(np.pi * turns)
    scale = np.sqrt(-2 * np.log(lengths)) / (1 + tangent**2)
    return np.hstack([scale * (1 - tangent**2), scale * 2 * tangent])[:, :columns]


def _episode_over() -> EdNetError:
    return EdNetError(
        "The episode has ended, and its exam is over. Call reset() for a new student."
    )
