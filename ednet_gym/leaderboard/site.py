"""The boards as static web pages, which open from disk and fetch nothing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.files import locked, require_folder, write_ours
from ednet_gym.core.pages import render
from ednet_gym.core.tables import Table
from ednet_gym.leaderboard import agent_views, estimator_views, views
from ednet_gym.leaderboard.agents import AgentBoard
from ednet_gym.leaderboard.board import Board
from ednet_gym.leaderboard.entries import WEB_ADDRESS
from ednet_gym.leaderboard.estimators import EstimatorBoard

_ALL = "all"


@dataclass(frozen=True)
class Content:
    """What one board puts on the site."""

    title: str
    tasks: list[str]  # the choices in the filter of tasks
    students: list[str]  # the choices in the filter of students
    shown: dict[str, views.View]  # a view for each pair of choices, the whole board first
    terms: Mapping[str, str]
    table: Table
    profiles: Mapping[str, views.Profile]


@dataclass(frozen=True)
class Links:
    """The links of a page. `up` is the path from that page to the site's root."""

    boards: Mapping[str, str]  # the title of each tab
    manual: str | None
    repository: str | None
    up: str = ""

    def to_manual(self, page: str, heading: str = "") -> str | None:
        if self.manual is None:
            docs = f"{self.repository}/blob/HEAD/docs"
            return self.repository and f"{docs}/{page}.md{heading}"
        is_relative = not urlsplit(self.manual).scheme and not self.manual.startswith("/")
        manual = self.up + self.manual if is_relative else self.manual
        return f"{manual.removesuffix('/')}/{page}.html{heading}"

    def of_board(self, board: str) -> dict[str, str]:
        targets = {text: self.to_manual(*at) for text, at in views.manual_links(board).items()}
        return {text: target for text, target in targets.items() if target}


def write_site(
    boards: Sequence[Board[Any]],
    out: Path,
    manual: str | None = None,
    repository: str | None = None,
) -> None:
    """Write every page. The first tab is also the front page. A withdrawn entry loses its page."""
    if repository and not re.fullmatch(WEB_ADDRESS, repository):
        raise EdNetError(
            f"{option('repository')} must be an http or https address, not {repository!r}."
        )
    if manual and not re.fullmatch(rf"{WEB_ADDRESS}|[\w./-]+", manual):
        raise EdNetError(f"{option('manual')} must be a web address or a path, not {manual!r}.")
    require_folder(out)
    repository = repository.rstrip("/").removesuffix(".git") if repository else None
    names = [board.name for board in boards]
    tabs = {name: title for name, title in views.board_titles().items() if name in names}
    links = Links(tabs, manual or None, repository)

    files = {}
    for board in boards:
        content = _content(board)
        shared = {"board": board.name, "content": content}
        files[f"{board.name}.html"] = _render("board.html", links=links, **shared)
        files[f"{board.name}.csv"] = "\n".join(next(iter(content.shown.values())).csv) + "\n"
        for name, profile in content.profiles.items():
            below = replace(links, up="../")
            page = _render("entry.html", links=below, profile=profile, **shared)
            files[f"{board.name}/{name}.html"] = page
    files["index.html"] = files[f"{next(iter(tabs))}.html"]
    of_entries = tuple(f"{board.name}/" for board in boards)  # some may have been withdrawn
    with locked(out):
        write_ours(out, files, prune=lambda name: name.startswith(of_entries))


def _render(template: str, **values: Any) -> str:
    return render("ednet_gym.leaderboard", template, **values)


def _content(board: Board[Any]) -> Content:
    if isinstance(board, AgentBoard):
        return _agents(board)
    assert isinstance(board, EstimatorBoard)
    return _estimators(board)


def _agents(board: AgentBoard) -> Content:
    suite, folders = board.suite, {folder.entry.name: folder for folder in board.entries()}
    standings = board.standings(list(folders.values()))
    task_sets = _task_sets({task: views.task_label(task, suite.name) for task in standings.tasks})
    groups = list(standings.line.scores)
    return Content(
        title=agent_views.board_title(suite),
        tasks=list(task_sets),
        students=groups,
        shown={
            f"{choice} {group}": agent_views.board_view(standings.narrowed(tasks, group))
            for choice, tasks in task_sets.items()
            for group in groups
        },
        terms=agent_views.terms(suite),
        table=agent_views.task_table(suite),
        profiles={
            row.entry.name: agent_views.profile(folders[row.entry.name], row, standings)
            for row in standings.rows
        },
    )


def _estimators(board: EstimatorBoard) -> Content:
    folders, listed = board.entries(), board.candidates.listed
    task_sets = _task_sets({task: views.task_label(task) for task in listed.tasks})
    standings = {choice: board.standings(folders, tasks) for choice, tasks in task_sets.items()}
    profiles = board.profiles(folders, standings[_ALL])
    return Content(
        title=estimator_views.board_title(board.name),
        tasks=list(task_sets),
        students=[],
        shown={
            choice: estimator_views.board_view(each, profiles) for choice, each in standings.items()
        },
        terms=estimator_views.terms(standings[_ALL].rows),
        table=estimator_views.candidate_table(standings[_ALL]),
        profiles=profiles,
    )


def _task_sets(labels: Mapping[str, str]) -> dict[str, list[str]]:
    """The filter's choices: all tasks, the tasks that share a word in their names, and each one."""
    by_word: dict[str, list[str]] = {}
    for task, label in labels.items():
        for word in label.split("-"):
            by_word.setdefault(word, []).append(task)
    shared = {word: tasks for word, tasks in by_word.items() if 1 < len(tasks) < len(labels)}
    return {_ALL: list(labels), **shared, **{label: [task] for task, label in labels.items()}}
