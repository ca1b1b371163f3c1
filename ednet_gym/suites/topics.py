"""How a student is doing in each topic. The choice, the reasons and the class page all read this.

A topic is what the logs and the environments call a part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ednet_gym.core.actions import CORRECT, LECTURE
from ednet_gym.core.types import Array
from ednet_gym.logs import Catalog

# Each verdict needs a chance, in percent, and enough answers in the topic to believe it.
HELP_BELOW, HELP_ANSWERS = 50, 3
MASTERED_FROM, MASTERED_ANSWERS = 80, 5
_NEW_TOPIC = 60  # a topic with too few answers gets as many questions as one with this chance
_LEAST_DISTANCE = 5  # in percentage points, so that every topic has some claim

WITHIN_REACH = 0.6  # the tutor looks for questions that offer at least this chance of success


def topic_name(catalog: Catalog, part: int) -> str:
    """The name that a teacher reads. `part` counts from 0."""
    name = catalog.part_names[part]
    return f"Topic {name}" if name.isdecimal() else name


@dataclass(frozen=True, eq=False)
class Topics:
    """One student's standing. Every array has one value for each topic that the tutor teaches.

    Attributes:
        catalog: The questions.
        parts: The topics' numbers in the catalog, counted from 0.
        chances: The estimated probability of answering a typical question correctly now.
        correct: How many of the student's answers were correct.
        answers: How many answers the student gave.
    """

    catalog: Catalog
    parts: Array
    chances: Array
    correct: Array
    answers: Array

    @classmethod
    def with_record(
        cls, catalog: Catalog, parts: Array, chances: Array, items: Array, outcomes: Array
    ) -> "Topics":
        """Count the record from a history's items and outcomes."""
        correct, answers = (
            np.bincount(catalog.item_parts[items[counted]] - 1, minlength=catalog.n_parts)[parts]
            for counted in (outcomes == CORRECT, outcomes != LECTURE)
        )
        return cls(catalog, parts, chances, correct, answers)

    @cached_property
    def percents(self) -> Array:
        """The chances as the page shows them. Verdicts use these, so that the two always agree."""
        return np.rint(100 * self.chances).astype(int)

    @cached_property
    def needs_help(self) -> Array:
        """Marks the topics that the class page flags."""
        return (self.answers >= HELP_ANSWERS) & (self.percents < HELP_BELOW)

    @cached_property
    def mastered(self) -> Array:
        return (self.answers >= MASTERED_ANSWERS) & (self.percents >= MASTERED_FROM)

    @cached_property
    def needs(self) -> Array:
        """Each topic's claim on the student's time: its distance from mastery, squared.

        A topic at 40% therefore gets four times as many questions as a topic at 60%. All topics
        with too few answers to judge have the same claim, so they start in the course's order.
        """
        percents = np.where(self.answers >= HELP_ANSWERS, 100 * self.chances, _NEW_TOPIC)
        return np.maximum(MASTERED_FROM - percents, _LEAST_DISTANCE) ** 2

    def reason(self, place: int) -> str:
        """Say in one sentence why the student gets a question on the topic at this place."""
        name = topic_name(self.catalog, self.parts[place])
        record = f"{self.correct[place]:,} of {self.answers[place]:,} correct"
        is_judged = self.answers >= HELP_ANSWERS
        if not self.answers[place]:
            return f"{name} is a new topic for this student."
        if self.mastered[place]:
            return f"{name} is mastered, and this question keeps it fresh."
        if not is_judged[place] or self.percents[place] >= MASTERED_FROM:
            return f"{name} needs a few more answers before we can tell: {record} so far."
        if is_judged.sum() > 1 and self.chances[place] == self.chances[is_judged].min():
            return f"{name} is this student's weakest topic: {record}."
        if self.needs_help[place]:
            return f"This student needs help with {name}: {record}."
        return f"{name} is not mastered yet: {record}."
