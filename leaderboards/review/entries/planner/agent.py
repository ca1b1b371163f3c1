"""Fit the student model to the answers, infer each student as it goes, and ask for the best gain.

It knows the form of Review's equations, and none of their numbers. It never reads a reward. Hidden
terms are summed over grids: a student's ability and memory, and for each question the logit of the
student's prior, which is normal around the question's easiness plus the ability.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, softmax

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100, after 1 trial run"
LAST_ANSWER = 2  # the column

Array = NDArray[Any]

LOGITS = np.linspace(-6, 6, 11)
PRIORS = expit(LOGITS).astype(np.float32)
ABILITIES, MEMORIES = np.linspace(-2.7, 2.7, 9), np.linspace(-2.4, 2.4, 5)  # in deviations
LOG_STUDENT = -(MEMORIES[:, None] ** 2 + ABILITIES**2) / 2


class Model(NamedTuple):
    easiness: Array  # in logits of the prior, as the next two are
    ability_sd: float
    spread: float
    ceiling: float
    stability: float
    stability_sd: float
    growth: float

    @classmethod
    def at(cls, point: Array) -> "Model":
        """Any real numbers give a valid model, and zeros are where the fit starts."""
        ability_sd, spread, odds, *rest = np.exp(point[-6:]).tolist()
        return cls(point[:-6], ability_sd, spread, odds / (1 + odds), *rest)

    def deviations(self) -> Array:
        """Of each logit from its mean, in spreads: (questions, abilities, logits)."""
        means = self.easiness[:, None] + self.ability_sd * ABILITIES
        return (LOGITS - means[..., None]) / self.spread

    def first_stabilities(self) -> Array:
        return self.stability * np.exp(self.stability_sd * MEMORIES)

    def grown(self, stabilities: Array, recalled: Array) -> Array:
        """After a correct answer. A first one, where nothing is recalled, changes nothing."""
        return stabilities * np.exp(self.growth * (1 - recalled) * (recalled > 0))


def train(
    data: Any, seed: int, novelty: float = 1.0, iterations: int = 15, shrinkage: float = 0.5
) -> object:
    """A new question's gain counts `1 + novelty` times at first, and once by the last step."""
    return Planner(fit(data, iterations, shrinkage), data.calendar, novelty)


def recall(days: Array, stabilities: Array) -> Array:
    return 1 / np.sqrt(1 + days / stabilities)


def likelihood(lifts: Array, correct: Array) -> Array:
    """Of each answer: (answers, memories, logits). A lift is the ceiling times the recall."""
    wrong = (1 - lifts[..., None]) * (1 - PRIORS)
    return np.abs(correct[:, None, None] - wrong)


def fit(data: Any, iterations: int, shrinkage: float) -> Model:
    """Maximize the answers' likelihood, with a normal prior of precision `shrinkage`."""
    shape = (data.n_actions, data.n_episodes, len(MEMORIES), len(LOGITS))
    cells, correct = data.actions * data.n_episodes + data.episodes, data.outcomes == 1
    times = data.calendar.times[data.steps]
    # `rounds` holds the rows of first attempts, those of second attempts, and so on.
    order = np.argsort(cells, kind="stable")
    attempts = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    rounds = [order[attempts == attempt] for attempt in range(attempts.max() + 1)]

    def lifts_of(model: Model) -> Array:
        lifts = np.zeros((len(cells), len(MEMORIES)), dtype=np.float32)
        stabilities = np.tile(model.first_stabilities(), (len(cells), 1))
        for attempt in range(1, len(rounds)):
            places = np.flatnonzero(attempts == attempt)
            rows, earlier = order[places], order[places - 1]
            before = stabilities[earlier]
            recalled = recall((times[rows] - times[earlier])[:, None], before)
            stabilities[rows] = np.where(correct[rows, None], model.grown(before, recalled), before)
            lifts[rows] = model.ceiling * recalled
        return lifts

    def loss(point: Array) -> tuple[float, Array]:
        model = Model.at(point)
        lifts, deviations = lifts_of(model), model.deviations()
        weights = softmax(-(deviations**2) / 2, axis=2).astype(np.float32)
        answers = likelihood(lifts, correct)
        records = np.ones((shape[0] * shape[1], *shape[2:]), dtype=np.float32)
        for rows in rounds:
            records[cells[rows]] *= answers[rows]
        records = records.reshape(shape[0], -1, shape[3])
        marginals = records @ weights.mT + 1e-30  # (questions, students × memories, abilities)
        joint = (
            np.log(marginals).sum(axis=0, dtype=float).reshape(shape[1], -1) + LOG_STUDENT.ravel()
        )
        total = np.logaddexp.reduce(joint, axis=1).sum()

        # The gradient is the posterior mean of the gradient with the hidden terms known.
        ratios = softmax(joint, axis=1).reshape(marginals.shape[1:]).astype(np.float32) / marginals
        counts = (ratios.mT @ records) * weights
        pulls = (counts - counts.sum(axis=2, keepdims=True) * weights) * deviations
        by_mean = pulls.sum(axis=2) / model.spread
        gradient = [*by_mean.sum(axis=1), model.ability_sd * (by_mean @ ABILITIES).sum()]
        gradient.append((pulls * deviations).sum())
        posterior = ((ratios @ weights) * records).reshape(-1, *shape[2:])[cells]
        by_lift = (posterior / answers) @ (1 - PRIORS) * np.where(correct, 1, -1)[:, None]
        for nudge in 1e-3 * np.eye(len(point))[-4:]:
            gradient.append((by_lift * (lifts_of(Model.at(point + nudge)) - lifts)).sum() / 1e-3)
        penalty = shrinkage * point @ point / 2
        return (penalty - total) / shape[1], (shrinkage * point - gradient) / shape[1]

    start, bounds = np.zeros(data.n_actions + 6), [(-6, 6)] * data.n_actions + [(-2, 2.5)] * 6
    found = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": iterations})
    return Model.at(found.x)


class Planner:
    """Arrays have an axis for students, then questions, then the grids."""

    observation = "questions"

    def __init__(self, model: Model, calendar: Any, novelty: float) -> None:
        self.model, self.calendar, self.novelty = model, calendar, novelty
        self.weights = softmax(-(model.deviations() ** 2) / 2, axis=2).astype(np.float32)

    def reset(self, count: int) -> None:
        shape = (count, len(self.weights), len(MEMORIES))
        self.step, self.asked = 0, np.zeros(count, dtype=int)
        self.asked_at = np.full((*shape[:2], 1), -np.inf, dtype=np.float32)
        self.stabilities = np.full(shape, self.model.first_stabilities(), dtype=np.float32)
        self.records = np.ones((*shape, len(LOGITS)), dtype=np.float32)
        self.log_student = np.tile(LOG_STUDENT, (count, 1, 1))
        # The means of 1 − prior and of its square, given the student's memory and ability.
        self.rooms = np.empty((2, *shape, len(ABILITIES)), dtype=np.float32)
        for power, room in enumerate(self.rooms, start=1):
            room[:] = (self.weights @ (1 - PRIORS) ** power)[:, None]

    def act(self, observations: Array, rewards: Array) -> Array:
        if self.step:
            self.update(observations[..., LAST_ANSWER], self.calendar.times[self.step - 1])
        model, stabilities = self.model, self.stabilities
        now, exam = float(self.calendar.times[self.step]), self.calendar.exam_day
        student = softmax(self.log_student, axis=(1, 2)).astype(np.float32)
        room, square = np.einsum("psqma,sma->psqm", self.rooms, student)
        recalled = recall(now - self.asked_at, stabilities)
        room_if_correct = room - square * (1 - model.ceiling * recalled)
        before = recall(exam - self.asked_at, stabilities)
        if_wrong = recall(exam - now, stabilities)
        if_correct = recall(exam - now, model.grown(stabilities, recalled))
        gains = (room * (if_wrong - before) + room_if_correct * (if_correct - if_wrong)).sum(axis=2)
        # A first attempt also opens the way to reviews, while there is time for them.
        is_new = np.isinf(self.asked_at[..., 0])
        gains *= 1 + is_new * self.novelty * (1 - self.step / self.calendar.steps)
        self.step, self.asked = self.step + 1, gains.argmax(axis=1)
        return self.asked

    def update(self, answers: Array, time: float) -> None:
        cells = np.arange(len(answers)), self.asked
        correct, stabilities = answers[cells] > 0, self.stabilities[cells]
        recalled = recall(time - self.asked_at[cells], stabilities)
        weights, before = self.weights[self.asked].mT, self.records[cells]
        after = before * likelihood(self.model.ceiling * recalled, correct)
        marginals = after @ weights
        self.log_student += np.log(marginals / (before @ weights))
        for power, room in enumerate(self.rooms, start=1):
            room[cells] = (after * (1 - PRIORS) ** power) @ weights / marginals
        self.records[cells] = after / after.max(axis=(1, 2), keepdims=True)
        grown = self.model.grown(stabilities, recalled)
        self.stabilities[cells] = np.where(correct[:, None], grown, stabilities)
        self.asked_at[cells] = time
