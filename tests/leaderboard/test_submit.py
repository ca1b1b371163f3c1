import errno
import io
import json
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ednet_gym
from ednet_gym.leaderboard.agents import AgentBoard
from tests.leaderboard.conftest import snapshot
from tests.toy_suite import AGENT

SOFTMAX = """
import numpy as np
def train(data, seed):
    weights = np.exp(np.random.default_rng(0).normal(size=data.available.shape))
    return weights / weights.sum(axis=1, keepdims=True)
"""
STATEFUL = """
import numpy as np
class Climb:
    "The first unpassed part, one level up after each reward."
    observation = "features"
    def reset(self, count):
        self.levels = np.ones(count, int)
    def act(self, observations, rewards):
        self.levels = np.clip(self.levels + np.where(rewards > 0, 1, 0), 0, 3)
        return 4 * observations[:, :7].argmin(axis=1) + self.levels
def train(data, seed):
    return Climb()
"""


@pytest.fixture
def one_run(small_suite):
    return small_suite("course-narrow-v0")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--name", "../up"], "cannot be a path"),
        (["--name", "a\n"], "not allowed"),
        (["--name", "FIRST"], "taken"),
        (["--name", "CQL"], "taken by the published board"),
        (["--link", "file:///x"], "http or https"),
        (["--author", " "], "author"),
        (["--suite", "estimators"], "Unknown suite"),
        (["--param", "size=1,2"], "one value of size"),
        (["--param", "size="], "one value of size"),
        (["--param", "size=1e999"], "size"),
        (["--resume"], "--runs"),
        ([], "Nothing was submitted"),
    ],
)
def test_a_refused_submit_leaves_the_board_as_it_was(submit, boards, options, cause):
    before = snapshot(boards)
    source = "def train(data, seed, size=1): return [99] * data.n_states"
    assert submit(source, "paper", *options).refused(cause)
    assert snapshot(boards) == before


def test_an_entry_stores_its_parameters_and_stored_runs_need_a_flag(submit, toy_suite, tmp_path):
    source = "def train(data, seed, sign=1):\n    return lambda rows: (sign * rows).argmax(axis=1)"
    options = ("--param", "sign=-1", "--runs", tmp_path / "runs", "--json")
    row = submit(source, "toy", *options).json
    entry = json.loads(Path(row["folder"], "entry.json").read_text())
    assert entry["params"] == row["params"] == {"sign": -1} and row["worst_task"]["value"] < 0
    assert entry["format_version"] == 3 and {"python", "numpy"} <= entry["versions"].keys()

    assert submit(source, "toy", *options, name="again").refused("--resume", "--fresh")
    again = submit(source, "toy", *options, "--resume", name="again").json
    assert again["training_seconds"] == row["training_seconds"]
    assert (again["rank"], again["of"], again["not_separated"]) == (1, 2, ["mine"])


def test_probabilities_are_stored_at_a_precision_that_fits_and_scored_as_stored(
    cli, submit, one_run, tmp_path
):
    limits = one_run.entry_limits
    one_run.entry_limits = limits._replace(max_bytes=100_000)
    assert submit(SOFTMAX, "small", "--runs", tmp_path / "runs").refused("lowest precision")
    one_run.entry_limits = limits._replace(max_bytes=100_000 + limits.max_bytes // 35)
    row = submit(SOFTMAX, "small", "--runs", tmp_path / "runs", "--resume", "--json").json
    weights = np.load(Path(row["folder"], "policies.npz"))["course-narrow-v0_0"]
    stored = ednet_gym.normalized_score(weights / weights.sum(axis=1)[:, None], "course-narrow-v0")
    assert weights.dtype == np.uint8
    assert row["worst_task"]["value"] == pytest.approx(stored, abs=1e-6)
    assert cli("leaderboard", "verify", tmp_path / "boards").status == 0


def test_only_a_board_that_takes_traces_takes_a_memory(cli, submit, one_run, tmp_path):
    row = submit(STATEFUL, "small", "--json").json
    namespace = {}
    exec(STATEFUL, namespace)
    direct = ednet_gym.normalized_score(namespace["Climb"](), "course-narrow-v0")
    assert row["score"]["value"] == pytest.approx(direct, abs=1e-6) and direct > 30
    retrained = cli("leaderboard", "verify", tmp_path / "boards", "--retrain", "mine", "--seed", 0)
    assert "Retrained blind: It needs the labels" in retrained.out and retrained.status == 0
    one_run.entry_limits = one_run.entry_limits._replace(takes_traces=False)
    assert cli("leaderboard", "verify", tmp_path / "boards").refused("must have a table")
    assert submit(STATEFUL, "small", name="other").refused("Nothing was submitted", "table")


def test_without_a_suite_submit_asks_or_refuses(cli, toy_suite, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(AGENT)
    command = ["submit", tmp_path / "mine.py", "--name", "a", "--author", "A", "--into", tmp_path]
    assert cli(*command).refused("--suite", "review")
    terminal = io.StringIO("toy\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", terminal)
    answered = cli(*command)
    assert "Which suite" in answered.err and (tmp_path / "toy/entries/a").is_dir()
    assert "rank 1 of 1" in answered.out
    assert not re.search("general|domain|division", answered.out, re.IGNORECASE)


def test_an_entry_stores_its_curves_with_long_ones_thinned(cli, submit, toy_suite, tmp_path):
    source = """
def train(data, seed):
    for step in range(120):
        yield step, lambda tallies: -tallies.argmin(axis=1) % 3
    yield 1000, lambda tallies: tallies.argmax(axis=1)
"""
    row = submit(source, "toy", "--json").json
    stored = json.loads(Path(row["folder"], "entry.json").read_text())["runs"]
    assert [run["curve"] for run in row["runs"]] == [run["curve"] for run in stored]
    for run in stored:
        first, *_, last = run["curve"]
        assert len(run["curve"]) == 100 and first[0] == 0 and first[1] < 20
        assert last == [1000, pytest.approx(run["original"]["normalized"], abs=1e-3)]
    assert cli("leaderboard", "verify", tmp_path / "boards").status == 0


def test_an_agent_of_two_files_is_told_what_to_do(submit, toy_suite, tmp_path):
    (tmp_path / "helper.py").write_text(AGENT)
    refused = submit("import helper\ndef train(data, seed): pass", "toy")
    assert refused.refused("toy-random-v0, seed 0", "one file", "cannot import helper.py")


def renamed(board, name):
    first = board.entry("first")
    entry = first.entry.model_copy(update={"name": name})
    return entry.files(first.code, first.arrays_path.read_bytes())


def test_failed_writes_leave_the_board_as_it_was(boards, monkeypatch):
    board, before = AgentBoard(boards, "paper"), snapshot(boards)
    disk_full = OSError(errno.ENOSPC, "No space left on device")
    faults = [(os, "fsync", n, disk_full) for n in (1, 3, 4, 6)]
    faults += [(Path, "replace", n, disk_full) for n in (1, 2, 4)]
    faults += [(Path, "rename", 1, disk_full), (Path, "replace", 3, KeyboardInterrupt())]
    for owner, name, failing, error in faults:
        calls = []

        def flaky(*given, real=getattr(owner, name), calls=calls, failing=failing, error=error):  # noqa: B008
            calls.append(1)
            if len(calls) == failing:
                raise error
            return real(*given)

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, flaky)
            with pytest.raises((ednet_gym.EdNetError, KeyboardInterrupt)):
                board.add("second", renamed(board, "second"))
        assert snapshot(boards) == before
    board.add("second", renamed(board, "second"))
    board.verify()


@pytest.mark.parametrize("step", ["rename", "replace"])
def test_after_a_kill_an_entry_is_whole_or_absent(cli, boards, tmp_path, monkeypatch, step):
    board, real, copies = AgentBoard(boards, "paper"), getattr(Path, step), []

    def copy_first(path, target):
        """The copy is what a kill at this moment would leave."""
        copies.append(shutil.copytree(boards, tmp_path / f"killed-{len(copies)}"))
        return real(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, step, copy_first)
        board.add("second", renamed(board, "second"))
    names = ["first"] if step == "rename" else ["first", "second"]
    if step == "replace":
        again = ("random", "--suite", "paper", "--name", "second", "--author", "A", "--into")
        assert cli("submit", *again, copies[0]).refused("leaderboard update")
        assert cli("submit", *again, boards).refused("Choose another")
    for killed in copies:
        assert cli("leaderboard", "update", killed).status == 0
        assert cli("leaderboard", "verify", killed, "--json").json == {"paper": {"verified": names}}
    assert copies


def test_submissions_at_once_are_all_in_the_standings(boards):
    board, names = AgentBoard(boards, "paper"), ["a", "b", "c", "d"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: board.add(name, renamed(board, name)), names))
    stored = json.loads((board.folder / "standings.json").read_text())
    assert [row["name"] for row in stored["entries"]] == [*names, "first"]


@pytest.mark.parametrize("name", ["README.md", "standings.json", "standings.svg"])
def test_somebody_elses_file_is_not_replaced(submit, tmp_path, name):
    (tmp_path / "boards" / "paper").mkdir(parents=True)
    (tmp_path / "boards" / "paper" / name).write_text("{}")
    assert submit("random", "paper").refused(name, "not replaced")


def test_update_repairs_the_standings_but_keeps_somebodys_notes(cli, boards):
    whole = snapshot(boards)
    (boards / "paper" / "standings.json").write_text("<<<<<<< HEAD")
    assert cli("leaderboard", "update", boards).status == 0 and snapshot(boards) == whole
    (boards / "paper" / "README.md").write_text("My notes")
    assert cli("leaderboard", "update", boards).refused("README.md", "not replaced")


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_the_projects_readme_keeps_its_line_endings_and_other_bytes(cli, boards, tmp_path, end):
    root, page = shutil.move(boards, tmp_path / "leaderboards"), tmp_path / "README.md"
    before = b"Caf\xe9" + end + b"<!-- paper standings -->" + end
    after = b"<!-- /paper standings -->" + end
    page.write_bytes(before + after)
    assert cli("leaderboard", "verify", root).refused(str(page), "stale")
    assert cli("leaderboard", "update", root).status == 0
    text = page.read_bytes()
    assert text.startswith(before) and text.endswith(after) and b"| Worst task |" in text
    assert text.count(end) == text.count(b"\n")
    assert cli("leaderboard", "verify", root).status == 0
