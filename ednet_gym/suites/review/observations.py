"""Computing the observations of logged steps, which would take 1 kB each to store.

A question's row of the observation is the row that its last answer left, plus a part that depends
only on the time that has passed since. A question that was never asked has only the second part.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ednet_gym.core.types import Array
from ednet_gym.suites.review.records import (
    COLUMNS,
    DAYS_LEFT,
    DAYS_SINCE,
    ROW,
    Calendar,
    PastAnswers,
)

_CELLS_AT_ONCE = 1 << 16


class ObservationTables(NamedTuple):
    """All that is needed to compute a dataset's observations. Nothing here names a column."""

    asked: Array  # the question of each logged step
    left: Array  # the row that each logged step left its question with
    until: Array  # the last step of the episode whose observation still shows that row
    elapsed: Array  # the part that time adds, by the present step and the question's last step
    unasked: Array  # each step's observation, if no question had been asked

    def observe(self, starts: Array, steps: Array, moments: Sequence[bool]) -> list[Array]:
        """Observe these steps of the episodes that begin in the rows `starts`.

        There is one array for each of the `moments`, where False means before the step and True
        means after it. Asking for both together saves a third of the work.
        """
        found = [self.unasked.take(steps + after, axis=0) for after in moments]
        size = _CELLS_AT_ONCE // max(self.unasked.shape[:2])
        for first in range(0, len(steps), size):
            part = slice(first, first + size)
            self._fill([seen[part] for seen in found], starts[part], steps[part], moments)
        return found

    def _fill(
        self, found: list[Array], starts: Array, steps: Array, moments: Sequence[bool]
    ) -> None:
        """Write the rows of the questions that have been asked."""
        length, questions = self.elapsed.shape[1], self.unasked.shape[1]
        now = steps.astype(self.until.dtype)[:, None]
        is_shown = sliding_window_view(self.until, length)[starts] >= now
        is_shown &= np.arange(length, dtype=now.dtype) < now
        # `shown` numbers each pair of an observation and an earlier step whose row it still shows.
        shown = np.flatnonzero(is_shown)
        members = shown // length
        earlier = shown - members * length
        sources = starts.take(members) + earlier
        cells, left = members * questions + self.asked.take(sources), self.left.take(sources, 0)
        gaps = (steps * length).take(members) + earlier
        for seen, after in zip(found, moments, strict=True):
            rows = self.elapsed[int(after) :].reshape(-1, len(COLUMNS)).take(gaps, axis=0)
            rows += left
            seen.view(ROW).put(cells, rows.view(ROW))
            if after:
                own = starts + steps
                answered = self.left[own] + self.elapsed[steps + 1, steps]
                seen[np.arange(len(own)), self.asked[own]] = answered

    def relabelled(self, labels: Array, columns: Array) -> "ObservationTables":
        """Return the tables with question i renamed `labels[i]`, and the columns reordered."""
        left, elapsed, unasked = (
            table.take(columns, axis=-1) for table in (self.left, self.elapsed, self.unasked)
        )
        return ObservationTables(labels[self.asked], left, self.until, elapsed, unasked)


def observation_tables(
    calendar: Calendar, questions: int, offsets: Array, actions: Array, outcomes: Array
) -> ObservationTables:
    """Replay the logged answers. Episode e has the rows from `offsets[e]` to `offsets[e + 1]`."""
    left = np.zeros((len(actions), len(COLUMNS)), dtype=np.float32)
    # The padding lets every episode be read as if it had the full length.
    until = np.full(len(actions) + calendar.steps, calendar.steps, dtype=np.int16)
    size = _CELLS_AT_ONCE // questions
    for first in range(0, len(offsets) - 1, size):
        bounds = offsets[first : first + size + 1]
        starts, lengths = bounds[:-1], np.diff(bounds)
        records = PastAnswers(calendar, len(starts), questions)
        for step in range(lengths.max()):
            running = lengths > step
            rows = starts[running] + step
            cells = records.first_cells[running] + actions[rows]
            previous = records.last_steps[cells]
            until[(starts[running] + previous)[previous < step]] = step
            left[rows] = records.add(cells, outcomes[rows] == 1)
    left[:, DAYS_LEFT] = 0  # it belongs to the part that time adds

    elapsed = calendar.clock[:, None].repeat(calendar.steps, axis=1)
    elapsed[..., DAYS_SINCE] = calendar.log_gaps[:, :-1]
    unasked = calendar.clock[:, None].repeat(questions, axis=1)
    return ObservationTables(actions, left, until, elapsed, unasked)
