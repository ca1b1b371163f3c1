"""What any board shows, in a form that the terminal, Markdown, the site and CSV all share.

`agent_views` and `estimator_views` fill these classes from the two kinds of standings.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ednet_gym.core.pages import render
from ednet_gym.core.spreadsheets import csv_text
from ednet_gym.core.suite import SUITES
from ednet_gym.core.tables import Table, markdown_text, number
from ednet_gym.leaderboard.entries import Details, EntryFolder
from ednet_gym.leaderboard.measures import Mean
from ednet_gym.leaderboard.standings import rounded
from ednet_gym.scoring.statistics import TIE

PAGE, CHART = "README.md", "standings.svg"
FRONT_BOARD = "review"
# Estimators are ranked apart on Review, where a policy is not a table.
TABULAR_ESTIMATORS, REVIEW_ESTIMATORS = "estimators", "review-estimators"
ESTIMATOR_BOARDS = {REVIEW_ESTIMATORS: "Review", TABULAR_ESTIMATORS: "tabular tasks"}
_HEADLINE_ROWS = 5


class Cell(NamedTuple):
    text: str
    value: float | str | None  # what the column sorts by, and what the CSV holds
    note: str = ""  # follows the text, in smaller type
    mark: str = ""  # "best" or "low"

    def __str__(self) -> str:
        return f"{self.text} {self.note}".strip()


class Heading(NamedTuple):
    """The title of a group of entries, and a sentence that says who is in it."""

    title: str
    meaning: str


@dataclass(frozen=True)
class Line:
    """One entry in a board's table and chart."""

    name: str
    group: str  # empty on a board that has no groups
    score: Mean
    cells: dict[str, Cell]  # by the column's key
    more: dict[str, Any]  # further columns, which only the CSV has


@dataclass(frozen=True)
class View:
    """A board under one setting of its filters. Every figure in it belongs to that setting."""

    caption: str
    opening: str  # the sentences that say who leads
    columns: dict[str, str]  # each heading, by the key that the web address and the CSV use
    tasks: Sequence[str]  # the keys of the columns that hold one task each
    lines: list[Line]
    ticks: Sequence[float]  # on the chart's axis
    notes: Sequence[str] = ()
    headings: Mapping[str, Heading] = field(default_factory=dict)  # of the groups that have lines
    line_to_beat: Line | None = None
    loggers: Line | None = None

    @property
    def groups(self) -> dict[str, list[Line]]:
        groups: dict[str, list[Line]] = {}
        for line in self.lines:
            groups.setdefault(line.group, []).append(line)
        return groups

    @property
    def footer(self) -> list[Line]:
        return [line for line in (self.line_to_beat, self.loggers) if line]

    @property
    def summary_keys(self) -> list[str]:
        """The columns that fit in a narrow table."""
        return [key for key in self.columns if key not in (*self.tasks, "tuning_budget")]

    def along_axis(self, score: float | None) -> float:
        """Where a score lies on the chart's axis, in percent."""
        return along(self.ticks, score or 0)

    @cached_property
    def csv(self) -> list[str]:
        """The header, and then a line of text for each of `lines`."""
        rows = [
            {key: line.cells[key].value for key in self.columns} | line.more for line in self.lines
        ]
        header = list(rows[0] if rows else self.columns)
        return csv_text(header, (rounded(list(row.values())) for row in rows)).splitlines()

    def table(self, title: str, keys: Sequence[str], lines: Sequence[Line]) -> Table:
        rows = [[str(line.cells.get(key, "")) for key in keys] for line in lines]
        return Table(title, [self.columns[key] for key in keys], rows, (), keys.index("score"))

    def summaries(self) -> list[Table]:
        """A table for each group. The line to beat closes the first of them."""
        tables: list[Table] = []
        for group, lines in self.groups.items():
            if self.line_to_beat and not tables:
                lines = [*lines, self.line_to_beat]
            title = self.headings[group].title if group else self.caption
            tables.append(self.table(title, self.summary_keys, lines))
        return tables

    def by_task(self) -> Table:
        return self.table("By task", ["name", "score", *self.tasks], [*self.lines, *self.footer])

    def top(self) -> str:
        """The best general entries and the line to beat, in Markdown for the project's README."""
        lines = [line for line in self.lines if line.group in ("general", "")][:_HEADLINE_ROWS]
        if self.line_to_beat:
            lines.append(self.line_to_beat)
        return self.table("", ["rank", "name", "score", "worst_task"], lines).markdown()


@dataclass(frozen=True)
class CurvePanel:
    """The learning curves on one task. Points are in percent of the panel, from its top left."""

    title: str
    first_step: int
    last_step: int
    runs: list[list[tuple[float, float]]]
    ticks: Mapping[int, float]  # each score on the axis, and its distance from the top
    line_to_beat: float  # its distance from the top


@dataclass(frozen=True)
class Profile:
    """What an entry's own page shows."""

    folder: EntryFolder[Any]
    facts: dict[str, str]
    table: Table
    commands: list[str]
    curves: Sequence[CurvePanel] = ()
    built_in: bool = False  # whether it is one of our own estimators


def board_titles() -> dict[str, str]:
    """The title of each board's tab, in the order of the tabs."""
    suites = sorted(SUITES, key=lambda name: name != FRONT_BOARD)
    estimators = {name: f"Estimators on {tasks}" for name, tasks in ESTIMATOR_BOARDS.items()}
    return {name: name.title() for name in suites} | estimators


def manual_links(board: str) -> dict[str, tuple[str, str]]:
    """Each link's text, with a page of the manual and a heading in it."""
    if board in SUITES:
        return {
            "Submit an agent": ("leaderboard", "#submit-an-agent"),
            "Scores and ranks": ("leaderboard", "#scores-and-ranks"),
            "Retraining": ("leaderboard", "#retraining"),
        }
    return {
        "Submit an estimator": ("leaderboard", "#submit-an-estimator"),
        "The estimators": ("estimators", ""),
    }


def markdown_files(board: str, title: str, view: View, parts: Sequence[str]) -> dict[str, str]:
    """A board's Markdown page, which goes on with `parts`, and its chart."""
    tabs = [
        f"**{text}**" if name == board else f"[{text}](../{name}/{PAGE})"
        for name, text in board_titles().items()
    ]
    links = [
        f"[{text}](../../docs/{page}.md{at})" for text, (page, at) in manual_links(board).items()
    ]
    head = [
        f"# {title}",
        "<!-- Generated by `ednet-gym leaderboard update`; do not edit. -->",
        " · ".join(tabs + links),
        markdown_text(view.opening),
        f"![Each entry's score and its 95% interval]({CHART})",
    ]
    return {
        PAGE: "\n\n".join(filter(None, [*head, *parts])) + "\n",
        CHART: render("ednet_gym.leaderboard", "chart.svg", view=view) + "\n",
    }


def markdown_terms(terms: Mapping[str, str]) -> str:
    return "\n".join(f"- **{term}.** {markdown_text(text)}" for term, text in terms.items())


def task_label(task: str, suite_name: str = "") -> str:
    """A task's id without what all of its suite's share, so `course-split-v0` becomes `split`."""
    return task.removeprefix(f"{suite_name}-").removesuffix("-v0")


def tasks_caption(labels: Mapping[str, str]) -> str:
    if len(labels) == 1:
        return f"the task {next(iter(labels.values()))}"
    return f"{len(labels)} tasks"


def number_cell(value: float | None, digits: int = 1) -> Cell:
    return Cell(number(value, digits), value)


def interval_cell(mean: Mean, digits: int = 1) -> Cell:
    """Seeds that all score the same say nothing about the spread, so they get no interval."""
    low, high = mean.low or 0, mean.high or 0
    ends = f"[{number(low, digits)}, {number(high, digits)}]" if high - low > TIE else ""
    return Cell(number(mean.value, digits), mean.value, ends)


def credit(entry: Details) -> dict[str, Any]:
    return entry.model_dump(include={"author", "description", "link"})


def score_ticks(scores: Sequence[float]) -> list[int]:
    """Round scores for an axis that holds 0, 100 and all of these."""
    lowest, highest, step = min(0, *scores), max(100, *scores), 25
    while (highest - lowest) / step > 5:
        step *= 2
    first, last = math.floor((lowest + TIE) / step), math.ceil((highest - TIE) / step)
    return [step * n for n in range(first, last + 1)]


def along(ticks: Sequence[float], value: float) -> float:
    """How far a value lies from the first tick toward the last, in percent."""
    return round(100 * (value - ticks[0]) / (ticks[-1] - ticks[0] or 1), 1)
