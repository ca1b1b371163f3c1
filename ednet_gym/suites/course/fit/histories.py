"""Applying the Course's rules to real logs: each answer's level and run, and how each log ends."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ednet_gym.core.actions import CORRECT, LECTURE, LEVELS
from ednet_gym.core.arrays import offsets_of, ranges, row_blocks
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array
from ednet_gym.logs import LoggedSteps
from ednet_gym.suites import privacy
from ednet_gym.suites.course.parameters import RUN_TO_PASS
from ednet_gym.suites.difficulty import question_levels
from ednet_gym.suites.metrics import folds_of

MAX_ANSWERS = 200  # only a student's first answers count, or heavy users would decide the fit
FOLDS = 5
# This is the limit for the test in `Endings.checked`. Its statistic is at most 0.5 if students
# leave at steady rates, and is 1 if everyone stops at the end of the same quiz.
_LATE = 0.6


@dataclass(frozen=True, eq=False)
class Histories:
    """Students' answers. Student i gave those from `offsets[i]` to `offsets[i + 1]`.

    Every other array has one value for each answer. Nothing here numbers states, so a course may
    have any number of parts, and a history may go on after all of them are passed.
    """

    n_parts: int
    offsets: Array
    actions: Array  # LEVELS × part + level, both from 0
    correct: Array  # bool

    @property
    def n_students(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Array:
        """The number of answers of each student."""
        return np.diff(self.offsets)

    @cached_property
    def students(self) -> Array:
        return np.repeat(np.arange(self.n_students), self.lengths)

    @cached_property
    def positions(self) -> Array:
        """How many answers the student gave before this one."""
        return np.arange(len(self.actions)) - self.offsets[self.students]

    @cached_property
    def is_last(self) -> Array:
        return self.positions + 1 == self.lengths[self.students]

    @cached_property
    def parts(self) -> Array:
        return self.actions // LEVELS

    @cached_property
    def passed(self) -> Array:
        """Whether the part was already passed when the question was asked."""
        index = np.arange(len(self.actions))
        pairs = self.students * self.n_parts + self.parts
        full_runs = np.flatnonzero(self.correct & (self._streaks == RUN_TO_PASS - 1))
        if not len(full_runs):
            return np.zeros(len(index), dtype=bool)
        # A student passes a part with their first full run in it.
        passing_pairs, first = np.unique(pairs[full_runs], return_index=True)
        found = np.searchsorted(passing_pairs, pairs).clip(max=len(first) - 1)
        return (passing_pairs[found] == pairs) & (full_runs[first][found] < index)

    @cached_property
    def run_lengths(self) -> Array:
        """The length of the run in the part when the question was asked: 0, 1 or 2."""
        return np.where(self.passed, 0, self._streaks)

    @cached_property
    def passes(self) -> Array:
        """Whether this answer passes its part."""
        return self.correct & (self.run_lengths == RUN_TO_PASS - 1)

    @cached_property
    def finishes(self) -> Array:
        """Whether this answer passes the student's last part."""
        passing = np.flatnonzero(self.passes)
        students = self.students[passing]
        parts_passed = 1 + np.arange(len(passing)) - np.searchsorted(students, students)
        finishing = np.zeros(len(self.actions), dtype=bool)
        finishing[passing[parts_passed == self.n_parts]] = True
        return finishing

    @cached_property
    def rewards(self) -> Array:
        """An answer that passes a part pays the lowest level of its run, counted from 1."""
        passing = np.flatnonzero(self.passes)
        runs = passing[:, None] - np.arange(RUN_TO_PASS)
        paid = np.zeros(len(self.actions))
        paid[passing] = 1 + (self.actions[runs] % LEVELS).min(axis=1)
        return paid

    @cached_property
    def _streaks(self) -> Array:
        """The student's correct answers in a row in this part, just before this answer."""
        index = np.arange(len(self.actions))
        continues = self.positions > 0
        continues[1:] &= self.correct[:-1] & (self.parts[1:] == self.parts[:-1])
        return index - np.maximum.accumulate(np.where(continues, 0, index))

    def of_students(self, students: Array) -> "Histories":
        """The histories of the students with these indices."""
        lengths = self.lengths[students]
        rows = ranges(self.offsets[students], lengths)
        return Histories(self.n_parts, offsets_of(lengths), self.actions[rows], self.correct[rows])

    def blocks(self) -> Iterator["Histories"]:
        """Split into groups of whole students, whose arrays fit in the processor's cache."""
        for first, last in row_blocks(self.offsets):
            yield self.of_students(np.arange(first, last))


@dataclass(frozen=True)
class Endings:
    """Decides when the end of a log counts as the student's choice to leave."""

    onboarding: int = 0  # a service's opening answers, which also get a term of their own
    stops: tuple[int, ...] = ()  # other lengths at which the service, not the student, stops
    show_leaving: bool = True

    def checked(self, lengths: Array) -> "Endings":
        """Set `show_leaving` by whether logs of these lengths look like students leaving.

        A Course's students leave at steady rates, so their departures come early or are spread
        evenly over all the answers given. If the logs mostly end late and together, a quiz or a
        term has ended instead. The test is the total time on test statistic of reliability theory.
        """
        possible = np.arange(MAX_ANSWERS + 1)
        free = self._is_free(possible)
        ended = np.bincount(lengths, minlength=len(possible))
        # Count the choices to stay or leave that all students made up to each length of log.
        choices = np.cumsum(np.cumsum(ended[::-1])[::-1] * free)
        left = ended * free
        is_steady = left @ choices < _LATE * left.sum() * choices[-1]
        return replace(self, show_leaving=bool(is_steady))

    def could_leave(self, histories: Histories) -> Array:
        """The answers after which the log shows a free choice between staying and leaving."""
        return self._is_free(histories.positions + 1) & ~histories.finishes & self.show_leaving

    def departures(self, histories: Histories) -> Array:
        """Mark the students who chose to leave. The others finished, or their logs were cut."""
        return np.concatenate([self.could_leave(b)[b.is_last] for b in histories.blocks()])

    def _is_free(self, given: Array) -> Array:
        return (given > self.onboarding) & ~np.isin(given, self.stops) & (given < MAX_ANSWERS)


# Many of EdNet's logs end after exactly 7, 30 or 40 answers.
EDNET_ENDINGS = Endings(onboarding=30, stops=(40,))


@dataclass(frozen=True, eq=False)
class FirstAnswers:
    """Some students' first answers, as places in the steps that they came from."""

    steps: LoggedSteps
    students: Array  # indices into the steps' students
    offsets: Array
    places: Array  # each answer's index among the steps

    @classmethod
    def of(cls, steps: LoggedSteps, chosen: Array | None = None) -> "FirstAnswers":
        """Take the students marked in `chosen`, or all. Those with only lectures are left out."""
        places = np.flatnonzero(steps.outcomes != LECTURE)
        offsets = np.searchsorted(places, steps.offsets)
        lengths = np.diff(offsets).clip(max=MAX_ANSWERS)
        students = np.flatnonzero(lengths if chosen is None else lengths * chosen)
        if not len(students):
            raise EdNetError("The logs hold no answers, and a Course is fitted to answers alone.")
        rows = ranges(offsets[students], lengths[students])
        return cls(steps, students, offsets_of(lengths[students]), places[rows])

    @cached_property
    def items(self) -> Array:
        return self.steps.items.take(self.places)

    @cached_property
    def rare_items(self) -> Array:
        """Marks the questions that so few students answered that their answers must not show."""
        return privacy.rare_items(self.steps, self._marked(self.students))

    def levels_from(self, students: Array) -> Array:
        """Each question's level, from all answers of the students with these indices."""
        return question_levels(self.steps, self._marked(students), self.rare_items)

    def _marked(self, students: Array) -> Array:
        marked = np.zeros(len(self.steps.student_ids), dtype=bool)
        marked[students] = True
        return marked

    def levels(self) -> Array:
        """Give each answer its logged level, or else the level that the other folds give it.

        If an answer helped to set its own level, easy questions would look easier than new students
        find them.
        """
        if self.steps.levels is not None:
            return self.steps.levels.take(self.places)
        folds = folds_of(len(self.students), FOLDS)
        by_fold = np.stack([self.levels_from(self.students[folds != k]) for k in range(FOLDS)])
        return by_fold[np.repeat(folds, np.diff(self.offsets)), self.items]

    def levels_learned_from(self, others: "FirstAnswers") -> Array:
        """Give each answer its logged level, or else its level in a model of the `others`."""
        if self.steps.levels is not None:
            return self.levels()
        return others.levels_from(others.students).take(self.items)

    def histories(self, levels: Array) -> Histories:
        """Make the histories, given each answer's level from 1 to 4."""
        catalog = self.steps.catalog
        actions = LEVELS * (catalog.item_parts.take(self.items) - 1) + (levels - 1)
        correct = self.steps.outcomes.take(self.places) == CORRECT
        return Histories(catalog.n_parts, self.offsets, actions, correct)
