"""FSRS, from the `fsrs` package, with its default parameters. An answer is rated Good or Again.

The policy asks the question that is most overdue for its interval. If none is due, it asks a new
one, and failing that the one that is nearest to due.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from fsrs import Card, Rating, Scheduler
from numpy.typing import NDArray

TUNING_BUDGET = "8 settings, each on 3 tasks with dataset seed 100"
LAST_ANSWER = 2  # the column
START, DAY = datetime(2000, 1, 1, tzinfo=UTC), timedelta(days=1)

History = tuple[tuple[int, bool], ...]  # of one question: each answer's day, and whether correct


def train(data: Any, seed: int, desired_retention: float = 0.2) -> object:
    scheduler = Scheduler(
        desired_retention=desired_retention,
        learning_steps=(),
        relearning_steps=(),
        enable_fuzzing=False,
    )
    return FSRS(scheduler, data.n_actions, data.calendar.times)


class FSRS:
    observation = "questions"

    def __init__(self, scheduler: Scheduler, questions: int, times: NDArray[Any]) -> None:
        self.scheduler, self.questions, self.times = scheduler, questions, times
        self.cards: dict[History, Card] = {}  # many students share a history

    def card_after(self, history: History) -> Card:
        if history not in self.cards:
            card = self.card_after(history[:-1]) if len(history) > 1 else Card(card_id=0)
            day, correct = history[-1]
            rating = Rating.Good if correct else Rating.Again
            self.cards[history] = self.scheduler.review_card(card, rating, START + day * DAY)[0]
        return self.cards[history]

    def reset(self, count: int) -> None:
        self.histories: list[list[History]] = [[()] * self.questions for _ in range(count)]
        self.asked_at, self.intervals = np.ones((2, count, self.questions))
        self.asked, self.step = np.zeros(count, dtype=int), 0

    def act(self, observations: NDArray[Any], rewards: NDArray[Any]) -> NDArray[Any]:
        answers = observations[..., LAST_ANSWER]
        if self.step:
            self.record(answers, self.times[self.step - 1])
        overdue = (self.times[self.step] - self.asked_at) / self.intervals
        # A new question ranks just under one that is due.
        self.asked = np.where(answers == 0, 1 - 1e-6, overdue).argmax(axis=1)
        self.step += 1
        return self.asked

    def record(self, answers: NDArray[Any], time: float) -> None:
        day = int(time)
        for student, question in enumerate(self.asked.tolist()):
            self.histories[student][question] += ((day, bool(answers[student, question] > 0)),)
            card = self.card_after(self.histories[student][question])
            self.asked_at[student, question] = time
            self.intervals[student, question] = (card.due - START).days - day
