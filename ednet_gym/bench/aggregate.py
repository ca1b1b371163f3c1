"""From runs' scores to an agent's, and where that would stand on a published leaderboard."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from ednet_gym.bench.standings import PUBLISHED as PUBLISHED
from ednet_gym.bench.standings import STANDINGS_FILE as STANDINGS_FILE
from ednet_gym.bench.standings import published_standings as published_standings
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


@dataclass(frozen=True)
class Place:
    """Where a score stands among all entries that compete, and in the general division alone."""

    rank: int
    of: int
    not_separated: list[str]
    general_rank: int
    general_of: int

    @classmethod
    def among(cls, rows: Sequence[Mapping[str, Any]], score: Mapping[str, float]) -> Self:
        general = place(score, [row for row in rows if row["division"] == "general"])
        return cls(**place(score, rows), general_rank=general["rank"], general_of=general["of"])

    def __str__(self) -> str:
        close = ", ".join(self.not_separated)
        return (
            f"{self.general_rank} of {self.general_of} in the general division, and "
            f"{self.rank} of {self.of} among all entries{close and f', not separated from {close}'}"
        )


def place(score: Mapping[str, float], rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The rank of a score among `rows` and itself, and the rows that it is not separated from.

    Equal scores share a rank, so the rows go by their names.
    """
    rivals = sorted(filter(competes, rows), key=lambda row: (-row["score"]["value"], row["name"]))
    return {
        "rank": 1 + sum(row["score"]["value"] > score["value"] + TIE for row in rivals),
        "of": len(rivals) + 1,
        "not_separated": [row["name"] for row in rivals if _overlap(score, row["score"])],
    }


def competes(row: Mapping[str, Any]) -> bool:
    return not row["reference"] and row["retrain"]["status"] in ("passed", "not run")


def _overlap(first: Mapping[str, float], second: Mapping[str, float]) -> bool:
    return max(first["low"], second["low"]) <= min(first["high"], second["high"]) + TIE
