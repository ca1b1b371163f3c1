"""The folders that earlier releases wrote, whole."""

import json
import shutil
from pathlib import Path

import pytest

from ednet_gym.leaderboard.agents import AgentBoard
from ednet_gym.scoring.scores import score_record
from tests.leaderboard.conftest import FIXTURES, snapshot

SUBMIT = ("submit", "random", "--suite", "paper", "--name", "a", "--author", "A", "--into")


@pytest.fixture
def older(tmp_path):
    return shutil.copytree(FIXTURES / "v1-board", tmp_path / "boards")


def test_the_first_releases_folder_is_moved_and_nothing_is_lost(cli, older):
    (older / "estimators.json").write_text("{}")
    before = sorted(snapshot(older).values())
    assert cli("leaderboard", "verify", older).refused("leaderboard update")
    assert cli(*SUBMIT, older).refused("update")

    updated = cli("leaderboard", "update", older, "--json")
    (row,) = updated.json["paper"]["entries"]
    assert (row["retrain"]["status"], row["division"], row["rank"]) == ("passed", "unchecked", 1)
    released = json.loads((FIXTURES / "v1-board" / "standings.json").read_text())["entries"][0]
    assert (row["iqm"]["value"], row["scores"]) == (released["iqm"]["value"], released["scores"])
    assert "older-pages-1" in updated.err and set(before) <= set(snapshot(older).values())
    assert {path.name for path in older.glob("[!.]*")} == {"paper", "older-pages-1"}
    assert cli("leaderboard", "verify", older).status == 0

    moved = snapshot(older)
    assert not cli("leaderboard", "update", older).err and snapshot(older) == moved


def test_the_second_releases_folder_is_moved_and_its_records_count(cli, tmp_path):
    root = shutil.copytree(FIXTURES / "v2-release" / "leaderboards", tmp_path / "boards")
    updated = cli("leaderboard", "update", root, "--json").json
    for suite in ("paper", "course"):
        assert [row["division"] for row in updated[suite]["entries"]] == ["general"]
    assert cli("leaderboard", "verify", root, "--estimators", "--json").json == {
        "course": {"verified": ["myopic"]},
        "paper": {"verified": ["myopic"]},
        "estimators": {"verified": ["first", "wis"]},
    }
    assert list(cli("leaderboard", "verify", root / "paper", "--json").json) == ["paper"]
    assert cli("leaderboard", "verify", root, "--retrain", "myopic").refused("course, paper")

    misplaced = cli(*SUBMIT, root / "course")
    assert misplaced.refused("is the board 'course'")
    shutil.copytree(root / "course/entries", root / "paper/entries", dirs_exist_ok=True)
    assert cli("leaderboard", "verify", root / "paper").refused("has no task", "paper suite")


@pytest.mark.parametrize("failing", [1, 3, 5])
def test_an_interrupted_move_is_finished_by_the_next_update(cli, older, monkeypatch, failing):
    before, calls, rename = set(snapshot(older).values()), [], Path.rename

    def flaky(path, target):
        calls.append(path)
        if len(calls) == failing:
            raise OSError("interrupted")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", flaky)
    assert cli("leaderboard", "update", older).refused("interrupted")
    (row,) = cli("leaderboard", "update", older, "--json").json["paper"]["entries"]
    assert row["retrain"]["status"] == "passed" and before <= set(snapshot(older).values())


def test_a_move_replaces_no_entry_and_touches_no_other_folder(cli, older, tmp_path):
    shutil.copytree(older / "entries", older / "paper" / "entries")
    (tmp_path / "diary" / "entries" / "monday").mkdir(parents=True)
    (tmp_path / "diary" / "standings.json").touch()
    before = snapshot(tmp_path)
    assert cli("leaderboard", "update", older).refused("which exists")
    assert cli("leaderboard", "update", tmp_path / "diary").refused("monday", "entry.json")
    assert cli("leaderboard", "update", tmp_path / "absent").refused("no leaderboard")
    assert snapshot(tmp_path) == before and not (tmp_path / "absent").exists()


@pytest.mark.parametrize(
    ("fixture", "expected"),
    [
        ("v1", {"paper": ("pessimistic", "passed", "unchecked")}),
        (
            "v2/boards",
            {
                "course": ("mastery-rule", "passed", "domain-knowledge"),
                "paper": ("constant", "passed", "general"),
            },
        ),
    ],
)
def test_stored_entries_and_records_count_without_their_pages(cli, tmp_path, fixture, expected):
    root = shutil.copytree(FIXTURES / fixture, tmp_path / "boards")
    assert expected == {
        suite: (row["name"], row["retrain"]["status"], row["division"])
        for suite, standings in cli("leaderboard", "update", root, "--json").json.items()
        for row in standings["entries"]
    }
    assert cli("leaderboard", "verify", root).status == 0


def test_an_entry_from_before_a_task_was_added_verifies_and_has_no_rank(cli, tmp_path):
    shutil.copytree(FIXTURES / "v3/boards/review", tmp_path / "review")
    (row,) = cli("leaderboard", "update", tmp_path, "--json").json["review"]["entries"]
    assert row["missing_tasks"] == ["review-final-v0", "review-trial-v0"]
    assert (row["rank"], row["division_rank"], row["retrain"]["status"]) == (None, None, "passed")
    assert cli("leaderboard", "verify", tmp_path, "--json").json["review"]["verified"] == ["turn"]
    page = (tmp_path / "review/README.md").read_text("utf-8")
    assert "## Lacking a task" in page and "| – | turn |" in page
    assert "| an exam mark | yes |" in page and "| the episode's true gain | no |" in page
    refused = cli("leaderboard", "verify", tmp_path, "--retrain", "turn", "--trust-code")
    assert refused.refused("review-trial-v0", "Submit it again")


@pytest.mark.parametrize(
    ("suite", "params", "division"),
    [("review", {}, "domain-knowledge"), ("course", {"prior_steps": 3000}, "general")],
)
def test_entries_with_traces_or_parameters_open_and_their_records_count(suite, params, division):
    board = AgentBoard(FIXTURES / "v3" / "boards", suite)
    (folder,) = board.entries()
    assert (folder.entry.params, board.row(folder.entry).division) == (params, division)
    (task, seed), record = board.records(folder).popitem()
    for group, score in score_record(record, task, seed).items():
        assert score.normalized == pytest.approx(folder.entry.runs[-1].scores[group].normalized)
