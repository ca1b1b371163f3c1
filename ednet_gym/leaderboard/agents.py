"""A suite's board: submitting an agent, recomputing its scores, and recording its retraining."""

import ast
import json
import platform
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ednet_gym._version import __version__
from ednet_gym.agents.registry import Agent, read_agent
from ednet_gym.bench.runs import Run, run_all
from ednet_gym.bench.sandbox import Sandbox
from ednet_gym.bench.standings import PUBLISHED, published_standings
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.files import locked, write_files
from ednet_gym.core.formats import content_hash, json_text, pack_arrays, read_arrays
from ednet_gym.core.registry import find_suite
from ednet_gym.core.scorer import TABLE, PolicyRecord
from ednet_gym.core.suite import DEFAULT_TIMEOUT, Suite, Task
from ednet_gym.core.types import Array, Progress
from ednet_gym.leaderboard import agent_views
from ednet_gym.leaderboard.board import Board, Generated
from ednet_gym.leaderboard.entries import (
    ENTRY_FILE,
    MAX_CURVE_POINTS,
    MAX_PARAMS_LENGTH,
    MAX_TEXT_BYTES,
    AgentEntry,
    Details,
    EntryFolder,
    Params,
    StatedRun,
    first_difference,
    read_validated,
    require_size,
    validated,
)
from ednet_gym.leaderboard.ranking import Place, place_among
from ednet_gym.leaderboard.retraining import Retraining, judge, retrain
from ednet_gym.leaderboard.standings import Row, Standings, make_row, make_standings
from ednet_gym.scoring.scores import score_record, scored_model
from ednet_gym.scoring.statistics import Interval

Folder = EntryFolder[AgentEntry]
PastAnswers = dict[tuple[Task, int], PolicyRecord]  # by task and seed
Curves = dict[tuple[Task, int], list[tuple[int, float]]]

_ROOM_FOR_JSON = 100_000  # bytes for entry.json, apart from its curves
_ROOM_FOR_POINT = 70  # bytes for one point of a curve
_NPY_HEADER = 128  # bytes


class AgentBoard(Board[AgentEntry]):
    kind = AgentEntry

    @property
    def suite(self) -> Suite:
        return find_suite(self.name)

    @property
    def max_entry_bytes(self) -> int:
        return self.suite.entry_limits.max_bytes

    def check(self, folder: Folder) -> None:
        entry, suite, path = folder.entry, self.suite, folder.path / ENTRY_FILE
        if others := {*entry.tasks, *(run.task for run in entry.runs)} - {*suite.task_names}:
            raise EdNetError(
                f"{path}: this board belongs to the {suite.name} suite, which has no task or task "
                f"version called {min(others)!r}."
            )
        # An older entry may lack some of the board's tasks, but must have every run of the others.
        if not entry.tasks:
            raise EdNetError(f"{path} has no tasks.")
        names = [_run_name(run.task, run.seed) for run in entry.runs]
        _require_all_runs(path, names, self._tasks_of(entry), suite.seeds)
        groups = suite.tasks[0].groups
        if any(run.scores.keys() != {*groups} for run in entry.runs):
            raise EdNetError(f"{path}: each run needs a score for {', '.join(groups)} students.")
        if read_agent(folder.code_path, entry.name).knows_model and not entry.reference:
            raise EdNetError(f"{path}: the agent declares KNOWS_MODEL, so it must be a reference.")

    def recompute(self, folders: Sequence[Folder], progress: Progress) -> None:
        score = _scorer()
        for done, folder in enumerate(folders):
            progress(f"Verifying {self.name}", done, len(folders))
            entry, path = folder.entry, folder.path / ENTRY_FILE
            hashes = {task: stated.model_dump() for task, stated in entry.tasks.items()}
            current = _task_hashes(self._tasks_of(entry), self.suite.seeds)
            if where := first_difference(hashes, current, "tasks"):
                raise EdNetError(
                    f"{path}: the hash at {where} shows that the entry was made on another task "
                    "version. Submit again with the current release."
                )
            stated = {(run.task, run.seed): run.model_dump(exclude={"curve"}) for run in entry.runs}
            for (task, seed), record in self.records(folder).items():
                run = f"{task.name}, seed {seed}"
                try:
                    true = score(record, task, seed).model_dump(exclude={"curve"})
                except EdNetError as error:
                    raise EdNetError(f"{folder.arrays_path}, {run}: {error}") from None
                if where := first_difference(stated[task.name, seed], true):
                    group, figure = where.split(".")
                    raise EdNetError(
                        f"{path}: on {run}, {where} is given as "
                        f"{stated[task.name, seed][group][figure]}, but its policy scores "
                        f"{true[group][figure]}."
                    )
        progress(f"Verifying {self.name}", len(folders), len(folders))

    def generate(self, folders: Sequence[Folder]) -> Generated:
        standings = self.standings(folders)
        view = agent_views.board_view(standings)
        return Generated(standings.to_dict(), agent_views.markdown_pages(standings, view), view)

    def standings(self, folders: Sequence[Folder]) -> Standings:
        return make_standings(self.suite, [self.row(folder.entry) for folder in folders])

    def row(self, entry: AgentEntry) -> Row:
        labelled, blind = self._retraining(entry, blind=False), self._retraining(entry, blind=True)
        return make_row(entry, self.suite, labelled, blind)

    def records(self, folder: Folder) -> PastAnswers:
        """Read the policies. A table is named TASK_SEED, and a group's trace TASK_SEED.GROUP."""
        path, suite = folder.arrays_path, self.suite
        stored: dict[str, PolicyRecord] = {}
        for name, array in read_arrays(path, suite.entry_limits.max_unpacked_bytes).items():
            if array.dtype.kind not in "iufb":
                raise EdNetError(f"{path}: {name!r:.100} does not hold numbers.")
            run, _, group = name.partition(".")
            stored.setdefault(run, {})[group or TABLE] = array
        tasks = self._tasks_of(folder.entry)
        _require_all_runs(path, list(stored), tasks, suite.seeds)
        records = {(t, s): stored[_run_name(t.name, s)] for t in tasks for s in suite.seeds}
        needed = "a table"
        if suite.entry_limits.takes_traces:
            needed += ", or a trace for each group of students"
        for (task, seed), record in records.items():
            are_traces = suite.entry_limits.takes_traces and record.keys() == {*task.groups}
            if not are_traces and record.keys() != {TABLE}:
                raise EdNetError(f"{path}: {task.name}, seed {seed} must have {needed}.")
        return records

    def submit(
        self,
        agent: Agent,
        details: Details,
        *,
        reference: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
        **running: Any,
    ) -> tuple[dict[str, Any], Place | None]:
        """Run the agent on every task and seed, and add its entry. `running` is for `run_all`.

        Returns its row of the standings and its place among this board's entries and the published
        ones, whatever their divisions. A reference has no place.
        """
        suite, name = self.suite, details.name
        require_size(agent.path, len(agent.source), MAX_TEXT_BYTES)
        self.require_room(name)
        is_published = self.root.resolve() == PUBLISHED.resolve()
        published = [] if is_published else published_standings(suite.name)["entries"]
        if any(row["name"].casefold() == name.casefold() for row in published):
            raise EdNetError(f"The name {name!r} is taken by the published board. Choose another.")
        # Train it as it will be retrained: without the files beside it, and with params from JSON.
        agent = replace(agent, siblings=False, params=_stored_params(agent.params))

        records, curves, seconds = _train(agent, suite, timeout, running)
        json_bytes = _ROOM_FOR_JSON + _ROOM_FOR_POINT * sum(map(len, curves.values()))
        records, arrays = _packed(records, suite, len(agent.source) + json_bytes)
        score, runs = _scorer(), []
        for (task, seed), record in records.items():
            run = score(record, task, seed).model_dump(exclude_unset=True)
            if curves[task, seed]:
                run["curve"] = curves[task, seed]
            runs.append(run)
        entry = validated(
            AgentEntry,
            **details.model_dump(),
            format_version=3,
            params=agent.params,
            reference=reference or agent.knows_model,
            versions=_versions(agent.source),
            training_seconds=round(seconds, 2),
            **AgentEntry.hashes(agent.source, arrays),
            tasks=_task_hashes(suite.tasks, suite.seeds),
            runs=runs,
        )
        standings = self.add(name, entry.files(agent.source, arrays)).standings
        rows = {row["name"]: row for row in [*published, *standings["entries"]]}
        row = rows.pop(name)
        if entry.reference:
            return row, None
        rivals = {n: Interval(**each["score"]) for n, each in rows.items() if each["rank"]}
        return row, place_among(Interval(**row["score"]), rivals)

    def retrain(
        self, name: str, sandbox: Sandbox | None, **options: Any
    ) -> tuple[Row, Retraining | None, Retraining]:
        """Retrain an entry and record the result. `options` are passed on to `retrain`.

        The blind retraining comes first. An agent that keeps its score there has passed the harder
        test, so only the others are trained with the labels too. Returns the entry's row, the
        record of the labelled retraining if there was one, and the record of the blind one.
        """
        folder, suite = self.entry(name), self.suite
        if folder.entry.reference:
            raise EdNetError(f"{name} is a reference, which has no rank and is not retrained.")
        if missing := self.row(folder.entry).missing_tasks:
            raise EdNetError(
                f"{name} has no runs on {', '.join(missing)}, so retraining could not give it a "
                "rank. Submit it again."
            )
        blind, labelled = retrain(folder, suite, sandbox, blind=True, **options), None
        files = {self._retraining_file(name, blind=True): json_text(blind.model_dump())}
        labelled_file = self._retraining_file(name, blind=False)
        if judge(folder.entry, suite, blind).status != "passed":
            labelled = retrain(folder, suite, sandbox, blind=False, **options)
            files[labelled_file] = json_text(labelled.model_dump())
        with locked(self.root):
            write_files(files)
            if labelled is None:  # an earlier verdict must not outlive this one
                labelled_file.unlink(missing_ok=True)
            self.update()
        return self.row(folder.entry), labelled, blind

    def _tasks_of(self, entry: AgentEntry) -> tuple[Task, ...]:
        return tuple(task for task in self.suite.tasks if task.name in entry.tasks)

    def _retraining_file(self, name: str, blind: bool) -> Path:
        return self.folder / ("retrained/blind" if blind else "retrained") / f"{name}.json"

    def _retraining(self, entry: AgentEntry, blind: bool) -> Retraining | None:
        """The stored record, unless it belongs to an earlier submission of the same name."""
        path = self._retraining_file(entry.name, blind)
        if not path.exists():
            return None
        record = read_validated(Retraining, path)
        if not record.is_of(entry):
            return None
        if record.error is None and record.scores.keys() != entry.tasks.keys():
            raise EdNetError(f"{path} does not have scores for the same tasks as its entry.")
        return record


def _run_name(task: str, seed: int) -> str:
    return f"{task}_{seed}"


def _require_all_runs(
    path: Path, names: list[str], tasks: Sequence[Task], seeds: Sequence[int]
) -> None:
    expected = [_run_name(task.name, seed) for task in tasks for seed in seeds]
    if missing := [name for name in expected if name not in names]:
        raise EdNetError(
            f"{path} is missing {len(missing)} of the {len(expected)} runs, such as {missing[0]}."
        )
    if len(names) > len(expected):
        raise EdNetError(f"{path} has {len(names)} runs: some are repeated or not on the board.")


def _task_hashes(tasks: Sequence[Task], seeds: tuple[int, ...]) -> dict[str, dict[str, Any]]:
    return {task.name: _hashes_of(task, seeds) for task in tasks}


@cache
def _hashes_of(task: Task, seeds: tuple[int, ...]) -> dict[str, Any]:
    return {
        "model": task.mdp().fingerprint,
        "datasets": [task.dataset(seed).fingerprint for seed in seeds],
    }


def _scorer() -> Callable[[PolicyRecord, Task, int], StatedRun]:
    """A function that scores each distinct record only once, since many runs give the same one."""
    known: dict[str, dict[str, Any]] = {}

    def score(record: PolicyRecord, task: Task, seed: int) -> StatedRun:
        fixed_students = None if TABLE in record else seed
        model = scored_model(task, seed).fingerprint
        key = content_hash(model, fixed_students, list(record), *record.values())
        if key not in known:
            known[key] = {
                group: s.to_dict() for group, s in score_record(record, task, seed).items()
            }
        return StatedRun(task=task.name, seed=seed, **known[key])

    return score


def _stored_params(params: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return TypeAdapter(Params).validate_json(json.dumps(dict(params), allow_nan=False))
    except (TypeError, ValueError):
        raise EdNetError(
            f"An entry's parameters must be finite JSON of up to {MAX_PARAMS_LENGTH:,} characters, "
            f"not {params!r:.200}."
        ) from None


def _train(
    agent: Agent, suite: Suite, timeout: float, running: Mapping[str, Any]
) -> tuple[PastAnswers, Curves, float]:
    """Every run's record and curve, and the seconds that they took. One failure stops them all."""
    runs = [
        Run(agent, task, seed, timeout=timeout, tables_only=not suite.entry_limits.takes_traces)
        for task in suite.tasks
        for seed in suite.seeds
    ]
    records, curves, seconds = {}, {}, 0.0
    with closing(run_all(runs, **running)) as finished:
        for done in finished:
            result = done.result
            if done.record is None:
                raise EdNetError(
                    f"Nothing was submitted: {result.agent} failed on {result.task}, seed "
                    f"{result.seed}: {result.error}{_second_file_advice(agent, result.error)}"
                )
            records[done.run.task, result.seed] = done.record
            curves[done.run.task, result.seed] = _thinned(result.curve)
            seconds += result.seconds or 0.0
    in_order = {(run.task, run.seed): records[run.task, run.seed] for run in runs}
    return in_order, curves, seconds


def _thinned(curve: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    """As many evenly spread points as an entry may hold, with the first and the last among them."""
    kept = np.linspace(0, len(curve) - 1, min(len(curve), MAX_CURVE_POINTS)).round().astype(int)
    return [(int(curve[index][0]), round(float(curve[index][1]), 3)) for index in kept]


def _second_file_advice(agent: Agent, error: str | None) -> str:
    """What to do if a run failed for want of a module that lies beside the agent's file."""
    missing = re.search(r"No module named '(\w+)", error or "")
    for name in (f"{missing[1]}.py", missing[1]) if missing else ():
        if (agent.path.parent / name).exists():
            return (
                f"\nAn entry is one file, so {agent.path.name} cannot import {name} from beside "
                f"it, as it can in bench. Copy what it needs into {agent.path.name}, or make "
                f"{name} a package that anyone can install with pip."
            )
    return ""


def _packed(records: PastAnswers, suite: Suite, other_bytes: int) -> tuple[PastAnswers, bytes]:
    """The records at the highest precision that fits in an entry, and their file."""
    arrays = _named_arrays(records)
    packed, unpacked = pack_arrays(arrays), _unpacked_bytes(arrays)
    size = len(packed) + other_bytes
    limits = suite.entry_limits
    if size <= limits.max_bytes and unpacked <= limits.max_unpacked_bytes:
        return records, packed
    smaller = {run: suite.scorer.smaller(record) for run, record in records.items()}
    if _unpacked_bytes(_named_arrays(smaller)) < unpacked:
        return _packed(smaller, suite, other_bytes)
    raise EdNetError(
        f"Nothing was submitted: at the lowest precision the entry would take {size / 1e6:.1f} MB, "
        f"and {unpacked / 1e6:.1f} MB unpacked. The limits are {limits.max_bytes / 1e6:g} and "
        f"{limits.max_unpacked_bytes / 1e6:g} MB."
    )


def _named_arrays(records: PastAnswers) -> dict[str, Array]:
    return {
        _run_name(task.name, seed) + ("" if key == TABLE else f".{key}"): array
        for (task, seed), record in records.items()
        for key, array in record.items()
    }


def _unpacked_bytes(arrays: Mapping[str, Array]) -> int:
    return sum(array.nbytes + _NPY_HEADER for array in arrays.values())


def _versions(source: bytes) -> dict[str, str]:
    """The versions of the libraries that scores rest on, and of those that the agent imports."""
    imported = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            imported.add(node.module.partition(".")[0])
    if imported & {"d3rlpy", "stable_baselines3"}:
        imported.add("torch")
    libraries = {"gymnasium", "numpy", "scipy"}
    if others := imported - {*libraries, "ednet_gym", *sys.stdlib_module_names}:
        providers = metadata.packages_distributions()  # slow, so it is asked only when needed
        libraries |= {name for module in others for name in providers.get(module, [])}
    versions = {name: metadata.version(name) for name in sorted(libraries)}
    return {"python": platform.python_version(), "ednet-gym": __version__, **versions}
