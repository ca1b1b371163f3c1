"""An agent's scores on many runs, summed up for tables and for ranking."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from ednet_gym.core.suite import GROUPS
from ednet_gym.core.types import Array
from ednet_gym.scoring.statistics import (
    TIE,
    Interval,
    interquartile_mean,
    mean_interval,
    overall_score,
    score_interval,
    task_scores,
)

Scores: TypeAlias = Mapping[str, Mapping[str, Sequence[float]]]  # by group, task and seed


@dataclass(frozen=True)
class Aggregate:
    """An agent's normalized scores on all tasks and seeds. `score` is the figure that ranks it."""

    scores: Scores  # holds only the groups of students that every task has
    ranked: Mapping[str, Sequence[float]]  # by task and seed, for the students of the task's data
    ceiling: float  # no policy can score higher than this

    @classmethod
    def of(
        cls, scores: Scores, ceiling: float = math.inf, students: Mapping[str, str] | None = None
    ) -> Self:
        """`students` names the group that each task is ranked on, by default the original one."""
        own = students or dict.fromkeys(scores[GROUPS[0]], GROUPS[0])
        shared = {group: tasks for group, tasks in scores.items() if tasks.keys() == own.keys()}
        return cls(shared, {task: scores[group][task] for task, group in own.items()}, ceiling)

    @cached_property
    def score(self) -> Interval:
        """The mean of all runs, where a run below 0 counts as 0, with its 95% interval."""
        return score_interval(self.matrix(), self.ceiling)

    @property
    def iqm(self) -> float:
        """The interquartile mean of all runs. It can leave out a whole task."""
        return interquartile_mean(self.matrix())

    def matrix(self, group: str | None = None) -> Array:
        """Return the scores with a row for each task and a column for each seed."""
        return np.array(list((self.scores[group] if group else self.ranked).values()))

    def by_task(self, group: str | None = None) -> dict[str, float]:
        """Return each task's mean over seeds, which may be negative."""
        tasks = self.scores[group] if group else self.ranked
        return dict(zip(tasks, task_scores(self.matrix(group)).tolist(), strict=True))

    def task_interval(self, task: str) -> Interval:
        """Return one task's mean over seeds, with its 95% interval."""
        value, low, high = mean_interval(np.array(self.ranked[task]))
        return Interval(value, low, max(min(high, self.ceiling), value))

    @property
    def worst_task(self) -> tuple[str, float]:
        return _lowest(self.by_task())

    @property
    def score_by_students(self) -> dict[str, float]:
        return {group: overall_score(self.matrix(group)) for group in self.scores}

    @property
    def worst_students(self) -> str:
        return _lowest(self.score_by_students)[0]

    def to_dict(self) -> dict[str, Any]:
        return {
            "score": self.score._asdict(),
            "worst_task": dict(zip(("task", "value"), self.worst_task, strict=True)),
            "score_by_students": self.score_by_students,
            "worst_students": self.worst_students,
            "iqm": {"value": self.iqm},
            "by_task": self.by_task(),
            "scores": {
                group: {task: list(seeds) for task, seeds in tasks.items()}
                for group, tasks in self.scores.items()
            },
        }


def _lowest(scores: Mapping[str, float]) -> tuple[str, float]:
    """Of scores that tie, return the first, so that a solver's rounding does not decide."""
    least = min(scores.values())
    return next((name, score) for name, score in scores.items() if score <= least + TIE)
