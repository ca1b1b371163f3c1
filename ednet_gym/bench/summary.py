"""From runs to aggregate scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ednet_gym._types import Array
from ednet_gym.mdp.students import STUDENT_TYPES
from ednet_gym.offline.tasks import Task
from ednet_gym.scoring.exact import line_to_beat
from ednet_gym.scoring.statistics import interquartile_mean, iqm_interval


def aggregate(runs: Sequence[Mapping[str, Any]], tasks: Sequence[str]) -> dict[str, Any]:
    """One agent's normalized scores by student type, task and seed, and what sums them up."""
    ordered = sorted(runs, key=lambda run: run["seed"])
    scores = {
        students: {
            task: [run[students]["normalized"] for run in ordered if run["task"] == task]
            for task in tasks
        }
        for students in STUDENT_TYPES
    }
    by_students = {
        students: float(interquartile_mean(score_matrix(scores, students))) for students in scores
    }
    return {
        "iqm": iqm_interval(score_matrix(scores))._asdict(),
        "iqm_by_students": by_students,
        "worst_students": min(by_students, key=lambda students: round(by_students[students], 4)),
        "scores": scores,
    }


def score_matrix(scores: Mapping[str, Mapping[str, Any]], students: str = "original") -> Array:
    """Tasks × seeds, from the `scores` of an aggregate."""
    return np.array(list(scores[students].values()))


def constant_line(tasks: Sequence[Task], n_seeds: int) -> dict[str, Any]:
    """The true best constant action, aggregated as if it were an agent."""
    scores = {task.name: line_to_beat(task) for task in tasks}
    runs = [
        {"task": task, "seed": seed, **by_students}
        for task, by_students in scores.items()
        for seed in range(n_seeds)
    ]
    exact = {
        task: {students: score["exact"] for students, score in by_students.items()}
        for task, by_students in scores.items()
    }
    return aggregate(runs, list(scores)) | {"exact": exact}


def overlap(first: Mapping[str, float], second: Mapping[str, float]) -> bool:
    """Whether two intervals meet, give or take a solver's rounding."""
    return max(first["low"], second["low"]) <= min(first["high"], second["high"]) + 1e-4
