"""Results as plain rows, for data frames and CSV files."""

from typing import Any

from ednet_gym.bench.summary import Summary
from ednet_gym.core.spreadsheets import csv_text
from ednet_gym.core.suite import GROUPS

CURVE_COLUMNS = ["agent", "task", "seed", "step", "normalized"]


def run_rows(results: Summary) -> list[dict[str, Any]]:
    """The columns say what was run, then give each parameter, and then what was measured."""
    runs, tasks = results.runs, {task.name: task for task in results.tasks}
    parameters = dict.fromkeys(name for run in runs for name in run.params)
    diagnostics = dict.fromkeys(name for run in runs for name in run.diagnostics)
    estimators = dict.fromkeys(name for run in runs for name in run.estimates or ())
    rows = []
    for run in runs:
        task, seed = tasks[run.task], results.seeds.index(run.seed)
        own = run.scores.get(run.students)
        measured = {
            **{part: getattr(own, part, None) for part in ("normalized", "exact")},
            "estimated": run.estimated,
            **{part: getattr(own, part, None) for part in ("low", "high")},
            "students": run.students,
            **{
                f"{group}_{part}": getattr(run.scores.get(group), part, None)
                for group in GROUPS
                for part in ("normalized", "exact")
            },
            "logger": task.loggers[seed],
            "line_to_beat": task.lines[seed][run.students].normalized,
            **{name: run.diagnostics.get(name) for name in diagnostics},
            "seconds": run.seconds if run.error is None else None,
            "resumed": run.resumed,
            "error": run.error,
            **{f"estimate_{name}": (run.estimates or {}).get(name) for name in estimators},
        }
        row = {"agent": run.agent, "task": run.task, "seed": run.seed, "episodes": run.episodes}
        for name in parameters:
            column = name
            while column in row or column in measured:
                column = f"param_{column}"
            row[column] = run.params.get(name)
        rows.append(row | measured)
    return rows


def results_csv(results: Summary) -> str:
    def cell(value: Any) -> Any:
        return str(value) if isinstance(value, tuple | list | dict) else value

    rows = run_rows(results)
    return csv_text(list(rows[0]), (list(map(cell, row.values())) for row in rows))


def curve_rows(results: Summary) -> list[tuple[str, str, int, int, float]]:
    return [
        (agent.name, run.task, run.seed, step, score)
        for agent in results.agents
        for run in agent.runs
        for step, score in run.curve
    ]


def curves_csv(results: Summary) -> str:
    return csv_text(CURVE_COLUMNS, curve_rows(results))
