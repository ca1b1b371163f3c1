"""A Review dataset, which stores actions and answers and computes observations when asked."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar

from ednet_gym.core.errors import require_whole
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset, require, require_below
from ednet_gym.suites.review.observations import ObservationTables, observation_tables
from ednet_gym.suites.review.records import MAX_QUESTIONS, Calendar, ReviewSpaces


class ComputedObservations(ReviewSpaces, Dataset):
    """A dataset that computes its observations from `ObservationTables`."""

    starts: Array  # where each step's episode begins in the tables
    _tables: ObservationTables

    def _observe(self, rows: Array, kind: str, after: bool = False) -> Array:
        return self._observe_at(rows, kind, [after])[0]

    def _observe_transitions(self, rows: Array, kind: str) -> list[Array]:
        return self._observe_at(rows, kind, [False, True])

    def _observe_at(self, rows: Array, kind: str, moments: list[bool]) -> list[Array]:
        shape = (len(rows), *self.observation_shape(kind))
        found = self._tables.observe(self.starts[rows], self.steps[rows], moments)
        return [seen.reshape(shape) for seen in found]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ReviewDataset(ComputedObservations):
    """Besides its steps, a learner may know `n_actions` and the `calendar`."""

    _kind: ClassVar[str] = "review"
    # Equal options can be written in different ways, so `concat` compares the model's fingerprint.
    _may_differ: ClassVar[tuple[str, ...]] = (*Dataset._may_differ, "model_options")

    n_actions: int
    days: int
    per_day: int
    exam_delay: int

    @classmethod
    def _own_fields(cls, model: Any, lengths: Array, recorded: None) -> dict[str, Any]:
        return {"n_actions": model.n_actions, **asdict(model.calendar)}

    def __post_init__(self) -> None:
        require_whole("n_actions", self.n_actions, 1)
        require(self.n_actions <= MAX_QUESTIONS, f"n_actions must be at most {MAX_QUESTIONS:,}")
        object.__setattr__(self, "calendar", Calendar(self.days, self.per_day, self.exam_delay))
        if self.model:
            object.__setattr__(self, "syllabus", self.model_options.get("syllabus", 0))
        super().__post_init__()
        require_below("outcomes", self.outcomes, 2)
        require_below("steps", self.steps, self.calendar.steps)
        on_time = self.terminated == (self.steps == self.calendar.steps - 1)
        require(on_time.all(), f"episodes must terminate after {self.calendar.steps} steps")

    def _fit_simulator(self) -> Any:
        from ednet_gym.suites.review.learned import LearnedReview  # which loads SciPy

        return LearnedReview(self, self.calendar)

    @cached_property
    def starts(self) -> Array:  # type: ignore[override]
        return self._offsets[self.episodes]

    @cached_property
    def _tables(self) -> ObservationTables:  # type: ignore[override]
        return observation_tables(
            self.calendar, self.n_actions, self._offsets, self.actions, self.outcomes
        )
