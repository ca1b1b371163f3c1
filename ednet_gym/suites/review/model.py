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
from ednet_gym.core.simulator import LastStep, Simulator, Step
from ednet_gym.core.types import Array
from ednet_gym.suites.review import rendering, schedules
from ednet_gym.suites.review.memory import ReviewParameters, recall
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
    Records,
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
    """Only `records` can be observed. Tables have a row a student and a column a question."""

    priors: Array
    stabilities: Array
    unpaid: Array  # each student's gain since their last reward
    records: Records


class Review(ReviewSpaces, Simulator):
    """A syllabus of questions, and students who learn and forget them. Get one from `load_mdp`.

    Attributes:
        question_ids, easiness: Of each question. Action i asks question i.
        parameters: `spread`, `ceiling`, `stability`, `stability_sd`, `growth`, `ability_mean` and
            `ability_sd`.
        calendar: `days`, `per_day`, `exam_delay`, `exam_day`, `steps`, and each step's `times`.
        syllabus, reward, students: As given to `load_mdp`.
        n_actions, gamma: The number of questions, and 1.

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
        settings = asdict(self.parameters), asdict(self.calendar), self.students, self.reward
        return content_hash(self.easiness, *settings)

    def schedule(self, name: str, interval: float = 8) -> Policy:
        """A reference schedule, which can be scored like any policy.

        Args:
            name: "in_turn", "leitner" or "cramming". Or one that is told what is hidden in each
                student: "informed", which scores 100, or "least_likely".
            interval: Leitner's, in days. It doubles with each correct answer.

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
        priors, stability = self._hidden(ability, memory, _normals(random, count, self.n_actions))
        stabilities = stability.repeat(self.n_actions).reshape(priors.shape)
        records = Records(self.calendar, count, self.n_actions)
        return ReviewStudents(priors, stabilities, np.zeros(count), records)

    def _hidden(self, ability: list[float], memory: list[float], z: Array) -> tuple[Array, Array]:
        """Priors and first stabilities, from each student's uniform draws and standard normal z."""
        parameters, (low, high) = self.parameters, ABILITY_QUANTILES[self.students]
        # The upper third is drawn as the mirror of the lower, since 1 has no quantile.
        sign, share = (-1 if low else 1), high - low
        deviations = sign * np.array([_normal_quantile(share * u) for u in ability])
        logits = (parameters.ability_mean + parameters.ability_sd * deviations)[:, None]
        factors = np.exp(parameters.stability_sd * np.array([*map(_normal_quantile, memory)]))
        priors = parameters.prior(logits + self.easiness, parameters.spread * z)
        return priors, parameters.stability * factors

    def step(self, students: ReviewStudents, actions: Array, random: np.random.PCG64) -> Step:
        parameters, calendar, records = self.parameters, self.calendar, students.records
        if records.step == calendar.steps:
            raise _episode_over()
        now, cells = calendar.times[records.step], records.first_cells + actions
        prior, stability = students.priors.take(cells), students.stabilities.take(cells)
        then = calendar.asked_at.take(records.last_steps.take(cells))

        recalled = recall(now - then, stability)
        correct = uniforms(random, len(cells)) < parameters.probability(prior, recalled)
        grown = np.where(correct & (recalled > 0), parameters.grown(stability, recalled), stability)
        lift = recall(calendar.exam_day - now, grown) - recall(calendar.exam_day - then, stability)
        gains = np.rint((1 - prior) * (parameters.ceiling * _PRECISION) * lift)
        students.stabilities.ravel()[cells] = grown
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
        """The true probability of each student answering each question correctly on a day.

        Args:
            students: From `reset`.
            day: No earlier than their last step.

        Returns:
            A row a student. On the exam's day, a row's sum is the expected mark.

        Example:
            >>> import ednet_gym, numpy as np
            >>> review = ednet_gym.load_mdp("EdNet/Review-Original-v0")
            >>> review.probabilities(review.reset(5, np.random.PCG64(0)), 33).shape
            (5, 40)
        """
        return self.parameters.probability(students.priors, self._recall(students, day))

    def expected_gains(self, students: ReviewStudents) -> Array:
        """What asking each question next would add to the expected mark, on average.

        Args:
            students: From `reset`, and perhaps stepped since.

        Returns:
            A row a student and a column a question.

        Example:
            >>> import ednet_gym, numpy as np
            >>> review = ednet_gym.load_mdp("EdNet/Review-Original-v0")
            >>> bool(review.expected_gains(review.reset(5, np.random.PCG64(0))).min() > 0)
            True
        """
        parameters, exam = self.parameters, self.calendar.exam_day
        now, stabilities = self.calendar.times[students.records.step], students.stabilities
        recalled = self._recall(students, now)
        grows = parameters.probability(students.priors, recalled) * (recalled > 0)
        if_wrong = recall(exam - now, stabilities)
        if_correct = recall(exam - now, parameters.grown(stabilities, recalled))
        lift = if_wrong + grows * (if_correct - if_wrong) - self._recall(students, exam)
        return (1 - students.priors) * parameters.ceiling * lift

    def _recall(self, students: ReviewStudents, day: float) -> Array:
        then = self.calendar.asked_at.take(students.records.last_steps)
        return recall(day - then.reshape(students.priors.shape), students.stabilities)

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
    """`Review.step` and `Records` for one student, in plain Python.

    An observation is one gather from a list of its distinct values: each question's own four, and
    then those of the calendar's moment, which all questions share.
    """

    def __init__(self, model: Review, kind: str, random: np.random.Generator) -> None:
        count, self._model, self._step, self._unpaid = model.n_actions, model, 0, 0
        ability, memory = random.random() or 0.5, random.random() or 0.5  # 0 has no quantile
        priors, stability = model._hidden([ability], [memory], random.standard_normal(count))
        self._priors: list[float] = priors[0].tolist()
        # Of each question: stability, when last asked, attempts, correct answers, longest gap.
        self._records = [(stability.item(), -math.inf, 0, 0, 0.0)] * count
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
        calendar, ceiling = model.calendar, model.parameters.ceiling
        if step == calendar.steps:
            raise _episode_over()
        now, exam, prior = calendar.moments[step][0], calendar.exam_day, self._priors[action]
        stability, then, attempts, right, longest = self._records[action]

        recalled = (1 + (now - then) / stability) ** -0.5
        correct = 1 if random.random() < prior + (1 - prior) * ceiling * recalled else 0
        before = (1 + (exam - then) / stability) ** -0.5
        if correct and attempts:
            stability *= math.exp(model.parameters.growth * (1 - recalled))
            longest = max(longest, math.log1p(now - then))
        lift = (1 + (exam - now) / stability) ** -0.5 - before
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
        records = Records(self._model.calendar, 1, len(self._priors))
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
    """Where a new `ReviewStudent` finds each number of an observation among its values."""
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
