"""A suite's entries in order, with their scores, the verdicts of retraining and their ranks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import product
from typing import Any, Literal, get_args

import numpy as np

from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.core.suite import Suite
from ednet_gym.leaderboard.entries import AgentEntry
from ednet_gym.leaderboard.ranking import place_among
from ednet_gym.leaderboard.retraining import Division, Retraining, Verdict, division, judge
from ednet_gym.scoring.scores import Score, line_to_beat, logger_score
from ednet_gym.scoring.statistics import TIE, task_scores

# The groups in which a board lists its entries, in order. All but "incomplete" are divisions.
Group = Literal["general", "domain-knowledge", "unchecked", "reference", "incomplete", "rejected"]
_RANKED_GROUPS = ("general", "domain-knowledge")


@dataclass(frozen=True)
class Row:
    """An entry on a board.

    The pages show `division_rank`, which an entry gets once it has been retrained. `rank` and
    `not_separated` compare it with every entry that competes, in any division or in none yet.
    """

    entry: AgentEntry
    summary: Aggregate  # of the tasks that the entry has
    missing_tasks: Sequence[str]
    labelled: Verdict
    blind: Verdict
    rank: int | None = None
    division_rank: int | None = None
    not_separated: Sequence[str] = ()

    @property
    def retrain(self) -> Verdict:
        """Whether the score was reproduced. Passing the blind retraining is enough."""
        if self.labelled.status == "not run" and self.blind.status == "passed":
            return self.blind
        return self.labelled

    @property
    def division(self) -> Division:
        return division(self.entry.reference, self.retrain, self.blind)

    @property
    def group(self) -> Group:
        if self.missing_tasks and self.division != "rejected":
            return "incomplete"
        return self.division

    @property
    def competes(self) -> bool:
        return self.group in (*_RANKED_GROUPS, "unchecked")

    def to_dict(self) -> dict[str, Any]:
        hidden = {"format_version", "policies_sha256", "tasks", "runs"}
        return {
            **self.entry.model_dump(exclude=hidden),
            "division": self.division,
            "missing_tasks": list(self.missing_tasks),
            "rank": self.rank,
            "division_rank": self.division_rank,
            "not_separated": list(self.not_separated),
            "retrain": rounded(asdict(self.retrain)),
            "blind": rounded(asdict(self.blind)),
            **rounded(self.summary.to_dict()),
            "runs": rounded(self._runs()),
        }

    def _runs(self) -> list[dict[str, Any]]:
        """By task and seed, in whatever order the entry gives them."""
        tasks = list(self.summary.by_task())
        runs = sorted(self.entry.runs, key=lambda run: (tasks.index(run.task), run.seed))
        return [run.model_dump(exclude_unset=True) for run in runs]


@dataclass(frozen=True)
class Standings:
    suite: Suite
    tasks: Sequence[str]
    students: str
    line: Aggregate  # the line to beat, summed up as if it were an entry
    loggers: dict[str, float | None]  # the score of each task's logger, where it is known
    rows: list[Row]

    def group(self, name: Group) -> list[Row]:
        return [row for row in self.rows if row.group == name]

    def narrowed(self, tasks: Sequence[str], students: str) -> "Standings":
        """The standings if only these tasks and this group of students counted."""

        def narrow(summary: Aggregate) -> Aggregate:
            scores = {t: summary.scores[students][t] for t in tasks if t in summary.by_task()}
            own_students = dict.fromkeys(scores, students)
            return Aggregate.of({students: scores}, self.suite.ceiling, own_students)

        rows = [
            replace(row, summary=narrow(row.summary))
            for row in self.rows
            if any(task not in row.missing_tasks for task in tasks)
        ]
        # A logger is scored only on the students that it taught.
        loggers = {t: self.loggers[t] if students == self.students else None for t in tasks}
        return Standings(self.suite, tasks, students, narrow(self.line), loggers, ranked(rows))

    def to_dict(self) -> dict[str, Any]:
        """standings.json. It holds every run, so that `published` needs no other file."""
        line_runs = [
            {"task": task, "seed": seed} | {group: score.to_dict() for group, score in run.items()}
            for (task, seed), run in _line_runs(self.suite).items()
        ]
        return {
            "format_version": 4,
            "suite": self.suite.name,
            "tasks": list(self.tasks),
            "seeds": list(self.suite.seeds),
            "episodes": {task.name: task.logger.episodes for task in self.suite.tasks},
            "line_to_beat": rounded(self.line.to_dict()),
            "line_runs": rounded(line_runs),
            "loggers": rounded(self.loggers),
            "loggers_by_seed": rounded(_logger_runs(self.suite)),
            "task_agreement": rounded(task_agreement(self.group("general"))),
            "entries": [row.to_dict() for row in self.rows],
        }


def make_row(
    entry: AgentEntry, suite: Suite, labelled: Retraining | None, blind: Retraining | None
) -> Row:
    return Row(
        entry,
        summary=Aggregate.of(entry.normalized(suite), ceiling=suite.ceiling),
        missing_tasks=[task for task in suite.task_names if task not in entry.tasks],
        labelled=judge(entry, suite, labelled),
        blind=judge(entry, suite, blind),
    )


def make_standings(suite: Suite, rows: Sequence[Row]) -> Standings:
    runs = _line_runs(suite)
    line = {
        group: {
            task: [runs[task, seed][group].normalized for seed in suite.seeds]
            for task in suite.task_names
        }
        for group in suite.tasks[0].groups
    }
    loggers = {
        task: None if None in scores else float(task_scores(np.array([scores]))[0])
        for task, scores in _logger_runs(suite).items()
    }
    return Standings(
        suite,
        suite.task_names,
        suite.tasks[0].students,
        Aggregate.of(line, ceiling=suite.ceiling),
        loggers,
        ranked(rows),
    )


def ranked(rows: Sequence[Row]) -> list[Row]:
    """The rows with their ranks, group by group, and the best first within each group."""

    def with_ranks(row: Row) -> Row:
        if not row.competes:
            return row
        rivals = [other for other in rows if other.competes and other is not row]
        overall = place_among(row.summary.score, {r.entry.name: r.summary.score for r in rivals})
        row = replace(row, rank=overall.rank, not_separated=overall.not_separated)
        if row.group not in _RANKED_GROUPS:
            return row
        peers = {r.entry.name: r.summary.score for r in rivals if r.group == row.group}
        return replace(row, division_rank=place_among(row.summary.score, peers).rank)

    def order(row: Row) -> tuple[int, float, str]:
        return get_args(Group).index(row.group), -rounded(row.summary.score.value), row.entry.name

    return sorted(map(with_ranks, rows), key=order)


def task_agreement(rows: Sequence[Row]) -> float | None:
    """Spearman's correlation between two tasks' orders of the entries, averaged over all pairs.

    It is None if there are fewer than three entries, or if fewer than two tasks tell any apart.
    """
    if len(rows) < 3:
        return None
    scores = np.array([list(row.summary.by_task().values()) for row in rows]).T
    gaps = scores[:, :, None] - scores[:, None, :]
    ranks = (gaps > TIE).sum(axis=2) + (np.abs(gaps) <= TIE).sum(axis=2) / 2
    ranks = ranks[np.ptp(ranks, axis=1) > 0]
    if len(ranks) < 2:
        return None
    return float(np.corrcoef(ranks)[np.triu_indices(len(ranks), 1)].mean())


def rounded(value: Any) -> Any:
    """Drop a solver's last digits and the minus sign of zero, which vary between machines."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(rounded, value))
    return round(float(value), 6) + 0.0 if isinstance(value, float) else value


@cache
def _line_runs(suite: Suite) -> dict[tuple[str, int], dict[str, Score]]:
    """The scores of the line to beat, by task and seed and then by group of students."""
    # The line does not depend on the logger, so it is computed once for each model.
    one_task = {task.model: task for task in suite.tasks}
    lines = {
        (model, seed): line_to_beat(task, seed)
        for (model, task), seed in product(one_task.items(), suite.seeds)
    }
    return {(t.name, seed): lines[t.model, seed] for t, seed in product(suite.tasks, suite.seeds)}


@cache
def _logger_runs(suite: Suite) -> dict[str, list[float | None]]:
    return {task.name: [logger_score(task, seed) for seed in suite.seeds] for task in suite.tasks}
