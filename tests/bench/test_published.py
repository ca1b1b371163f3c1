"""`published`, and adding results together."""

import json
from dataclasses import replace

import pytest

import ednet_gym
from ednet_gym import EdNetError, benchmark, published
from ednet_gym.bench import standings


@pytest.mark.parametrize("suite", ["paper", "course", "review"])
def test_it_gives_the_scores_that_the_board_shows(suite):
    board = standings.published_standings(suite)
    rows = {row["name"]: row for row in board["entries"]}
    results = published(suite)
    assert {row["name"] for row in rows.values() if row["rank"]} <= {a.name for a in results.agents}
    for agent in results.agents:
        shown = rows[agent.name]
        assert agent.aggregate.score._asdict() == pytest.approx(shown["score"], abs=1e-4)
        assert agent.aggregate.by_task() == pytest.approx(shown["by_task"], abs=1e-4)
    line = board["line_to_beat"]["score"]["value"]
    assert results.line_to_beat.score.value == pytest.approx(line, abs=1e-4)
    points = sum(len(run.get("curve", ())) for a in results.agents for run in rows[a.name]["runs"])
    assert len(results.curves()) == points
    assert json.dumps(results.to_dict(), allow_nan=False) and "Ranking" in repr(results)


@pytest.fixture
def toy_board(toy_suite, cli, write, tmp_path, monkeypatch):
    source = """
import numpy as np
def train(data, seed):
    yield 1, lambda tallies: np.ones(len(tallies))
    yield 2, lambda tallies: tallies.argmax(axis=1)
"""
    agent, boards = write("greedy.py", source), tmp_path / "boards"
    options = ("--suite", "toy", "--name", "theirs", "--author", "A", "--into", boards)
    assert cli("submit", agent, *options).status == 0
    monkeypatch.setattr(standings, "PUBLISHED", boards)
    return agent


def test_an_entry_joins_ones_own_results_and_equals_the_same_agent_trained_again(toy_board):
    mine = benchmark({"mine": toy_board}, suite="toy", seeds=2, episodes=400)
    for both in (mine + published("toy"), published("toy", "theirs") + mine):
        for frame in (both.to_pandas(), both.curves()):
            ours, theirs = (frame[frame.agent == name].normalized for name in ("mine", "theirs"))
            assert len(ours) and ours.tolist() == pytest.approx(theirs.tolist(), abs=1e-3)
        labels = str(both.plot().axes[0].get_yticklabels())
        for text in (repr(both), both.to_latex(), labels):
            assert "mine" in text and "theirs" in text
    assert "not been reproduced: theirs" in repr(both)

    path = standings.PUBLISHED / "toy" / "standings.json"
    board = json.loads(path.read_text())
    board["entries"][0]["missing_tasks"] = ["toy-new-v0"]
    path.write_text(json.dumps(board))
    with pytest.raises(EdNetError, match="no runs on toy-new-v0"):
        published("toy", ["theirs"])
    with pytest.raises(EdNetError, match="no published entries"):
        published("toy")


def test_results_that_cannot_be_compared_are_not_joined():
    theirs = published("course", ["cql"])
    mine = published("course", "random")
    first, *others = mine.tasks
    for changed, cause in [
        (replace(mine, seeds=(100, 101)), "seeds differ. The first has 100, 101, and the second"),
        (replace(mine, tasks=tuple(others)), "tasks differ"),
        (replace(mine, tasks=(replace(first, episodes=(5,)), *others)), "numbers of episodes on"),
        (replace(mine, tasks=(replace(first, identity="x"), *others)), "different data"),
        (theirs, "Both results have an agent called 'cql'"),
    ]:
        with pytest.raises(EdNetError, match=cause):
            changed + theirs
    with pytest.raises(TypeError):
        mine + 1


@pytest.mark.parametrize("arguments", [("base",), ("course", ["nobody"]), ("course", 3)])
def test_an_unknown_suite_or_entry(arguments):
    with pytest.raises(ednet_gym.EdNetError, match="Unknown"):
        published(*arguments)
