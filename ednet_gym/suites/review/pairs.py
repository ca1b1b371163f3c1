"""Logged answers, grouped by student and question for the fit of a Review model."""

from dataclasses import dataclass, replace

import numpy as np

from ednet_gym.core.actions import CORRECT, LECTURE
from ednet_gym.core.arrays import ranges, row_numbers
from ednet_gym.core.types import Array
from ednet_gym.logs import LoggedSteps
from ednet_gym.logs.clock import DAY_MS

# The fit takes one pass for each attempt of the longest pair, so one runaway pair must not set its
# time. No real learner reviews a card this often.
MAX_ATTEMPTS = 1000


@dataclass(frozen=True, eq=False)
class Pairs:
    """A pair is one student and one question, with all of that student's attempts at it.

    A *repeat* is any attempt but the first. The pairs are sorted from the longest to the shortest,
    so the pairs that have an nth attempt always come first.

    Attributes:
        students: Each pair's student.
        questions: Each pair's question.
        starts: Where each pair's first attempt is in `correct` and `days`. The rest follow it.
        lengths: How many attempts each pair has.
        logits: Each pair's ability plus easiness. These are zeros until they have been fitted.
        correct: Whether each attempt was correct.
        days: When each attempt was made, in days.
    """

    students: Array
    questions: Array
    starts: Array
    lengths: Array
    logits: Array
    correct: Array
    days: Array

    @classmethod
    def from_steps(cls, steps: LoggedSteps) -> "Pairs":
        answered = steps.outcomes != LECTURE
        students, items = row_numbers(steps.offsets)[answered], steps.items[answered]
        assert steps.timestamps is not None
        days = steps.timestamps[answered] / DAY_MS
        return cls.from_answers(students, items, steps.outcomes[answered] == CORRECT, days)

    @classmethod
    def from_answers(
        cls, students: Array, questions: Array, correct: Array, days: Array
    ) -> "Pairs":
        """Group answers that are in each student's own order. `days` is NaN without a time.

        A pair ends before its first repeat whose gap is unknown.
        """
        keys = students.astype(np.int64) * (int(questions.max()) + 1) + questions
        order = np.argsort(keys, kind="stable")
        _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        firsts, days = order[starts], days[order]
        lengths, logits = counts.clip(max=MAX_ATTEMPTS), np.zeros(len(starts))
        pairs = cls(
            students[firsts], questions[firsts], starts, lengths, logits, correct[order], days
        )
        return pairs.cut_before(~(np.diff(days, prepend=np.nan) >= 0))

    def __len__(self) -> int:
        return len(self.students)

    @property
    def n_repeats(self) -> int:
        return int((self.lengths - 1).sum())

    def select(self, which: Array | slice) -> "Pairs":
        """Return some of the pairs. They share `correct` and `days` with these."""
        names = "students", "questions", "starts", "lengths", "logits"
        return replace(self, **{name: getattr(self, name)[which] for name in names})

    def cut_before(self, is_end: Array) -> "Pairs":
        """End each pair before its first repeat that is marked. `is_end` is indexed as `days`."""
        ends = np.append(np.flatnonzero(is_end), len(is_end))
        lengths = np.minimum(self.lengths, ends[ends.searchsorted(self.starts + 1)] - self.starts)
        return replace(self, lengths=lengths).select(np.argsort(-lengths, kind="stable"))

    def blocks(self, size: int) -> list[slice]:
        """Split the pairs into runs of `size`, so that a calculation's arrays stay small."""
        return [slice(start, start + size) for start in range(0, len(self), size)]

    def attempt(self, number: int) -> Array:
        """Return where each pair's attempt of this number is, for the pairs that have one."""
        return self.starts[: np.count_nonzero(self.lengths > number)] + number

    def repeats(self) -> Array:
        """Return where every repeat is in `correct` and `days`, pair after pair."""
        return ranges(self.starts + 1, self.lengths - 1)

    def gaps(self, repeats: Array) -> Array:
        """Return the days between each of these repeats and the attempt before it."""
        return self.days[repeats] - self.days[repeats - 1]
