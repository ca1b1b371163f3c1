"""Stored runs are reused only on request, and only for the same agent, setting and data."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import ednet_gym
from ednet_gym import EdNetError
from ednet_gym.agents.registry import find_agent, function_agent
from ednet_gym.bench import runs as runner
from ednet_gym.bench.runs import Run, stored_name
from ednet_gym.core.registry import find_task

TASK = "base-behavior-v0"


@pytest.fixture
def bench(tmp_path):
    def run(agent, **options):
        options = {"tasks": TASK, "seeds": 2, "episodes": 5, "out": tmp_path / "out"} | options
        return ednet_gym.benchmark(agent, **options)

    return run


@pytest.fixture(autouse=True)
def no_figure(monkeypatch):
    monkeypatch.setattr("ednet_gym.core.figures.png", lambda figure: b"")  # drawing is slow


def resumed(results):
    return [run.resumed for run in results.runs]


def values(results):
    return [run.score.exact for run in results.runs]


def value_of(action):
    mdp = ednet_gym.load_mdp("EdNet/Base-Original-v0")
    return pytest.approx(ednet_gym.policy_value(mdp, np.full(mdp.n_states, action)))


def test_a_rerun_reports_no_stale_score(write, bench):
    source = "from lib.helper import ACTION\ndef train(d, s): return [ACTION] * d.n_states"
    agent, helper = write("agent.py", source), write("lib/helper.py", "ACTION = 3")
    assert values(bench(agent)) == [value_of(3)] * 2
    helper.write_text("ACTION = 9")
    with pytest.raises(EdNetError, match=r"holds earlier runs.*fresh=True.*resume=True"):
        bench(agent)
    assert values(bench(agent, seeds=1, fresh=True)) == [value_of(9)]
    again = bench(agent, resume=True)  # the second seed's old run has gone too
    assert values(again) == [value_of(9)] * 2 and resumed(again) == [True, False]


def test_offline_selection_is_stored_with_the_run(bench, monkeypatch):
    def grid(*cautions, **options):
        return bench(
            "pessimistic", seeds=1, params={"pessimistic": {"caution": cautions}}, **options
        )

    grid(0)
    first = grid(0, 5, resume=True)  # the stored table is valued now, and not trained again
    assert resumed(first) == [True, False] and all(run.estimates for run in first.runs)
    monkeypatch.setattr(runner, "_train", None)
    monkeypatch.setattr("ednet_gym.scoring.scorecard.selection_estimates", None)
    again = grid(0, 5, resume=True)
    assert again.picks == first.picks
    assert again.runs == tuple(replace(run, resumed=True) for run in first.runs)


def test_the_key_covers_the_agent_its_parameters_the_dataset_and_our_version(write, monkeypatch):
    task = find_task(TASK)
    agent = find_agent("pessimistic", task.suite)
    files = [find_agent(write(f"{folder}/a.py", ""), task.suite) for folder in ("one", "two")]
    different = [
        Run(agent, task, 0),
        Run(agent, task, 1),
        Run(agent, task, 0, episodes=5),
        Run(agent, find_task("base-random-v0"), 0),
        Run(agent, find_task("rich-behavior-v0"), 0),
        Run(replace(agent, source=b""), task, 0),
        Run(replace(agent, params={"caution": 9}), task, 0),
        *(Run(file, task, 0) for file in files),  # each may have other files beside it
        *(Run(agent, task, 0, params={"x": x}) for x in (1, 1.0, True, "1", [1], (1,))),
    ]
    names = list(map(stored_name, different))
    assert len(set(names)) == len(different)
    assert stored_name(Run(agent, task, 0, episodes=500)) == names[0]
    monkeypatch.setattr(runner, "__version__", "9")
    assert stored_name(different[0]) != names[0]


def test_a_function_is_known_by_its_code_and_the_values_that_it_uses(write, monkeypatch):
    def source(text):
        session = {"__name__": "__main__"}  # as in a notebook
        exec(compile(text, f"<cell {len(text)}>", "exec"), session)
        return function_agent("mine", session["train"]).source

    text = "class Choice:\n def action(self): return 3\ndef train(d, s): return Choice().action()"
    assert source(text) == source(f"# A new line\n{text}") != source(text.replace("3", "4"))

    module = write("bench_test_module.py", text)
    monkeypatch.syspath_prepend(module.parent)
    train = import_module(module.stem).train
    before = function_agent("mine", train).source
    module.write_text(text.replace("3", "4"))
    assert function_agent("mine", train).source != before


@pytest.mark.parametrize(("choice", "kept"), [("resume", 2), ("fresh", 1)])
def test_a_folder_that_the_third_release_wrote_is_still_ours(bench, tmp_path, choice, kept):
    """Its run is trained again, as every run of another version is, and scores what it did."""
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "v3-bench", tmp_path / "out")
    (released,) = json.loads((out / "results.json").read_text())["runs"]
    with pytest.raises(EdNetError, match="holds earlier runs"):
        bench("constant", seeds=[100])
    results = bench("constant", seeds=[100], **{choice: True})
    assert values(results) == [pytest.approx(released["original"]["exact"])]
    assert len(list(out.glob("runs/*.npz"))) == kept


def test_an_interrupted_command_says_how_to_resume(cli, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("ednet_gym.bench.api.run_all", interrupt)
    stopped = cli("bench", "--out", tmp_path)
    assert stopped.status and "repeat the command with --resume" in stopped.err


def test_a_killed_sweep_resumes_with_nothing_lost(cli, write, tmp_path):
    source = """
import pathlib, time
def train(data, seed):
    here = pathlib.Path(__file__).parent
    with (here / "calls").open("a") as calls:
        print(data.n_episodes, file=calls)
    while data.n_episodes == 4 and (here / "stall").exists():
        time.sleep(0.05)
    print("an agent may print")
    return [data.n_episodes] * data.n_states
"""
    agent, out, calls = write("agent.py", source), tmp_path / "out", write("calls", "")
    stall = write("stall", "")
    arguments = ["bench", agent, "--task", TASK, "--seeds", 1, "--episodes", "3,4", "--out", out]
    with subprocess.Popen([sys.executable, "-m", "ednet_gym", *map(str, arguments)]) as process:
        while "4" not in calls.read_text():
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    stall.unlink()

    assert cli(*arguments).refused("--resume", "--fresh")
    assert "Reused runs: 1 of agent (episodes=3)" in cli(*arguments, "--resume").out
    assert calls.read_text().split() == ["3", "4", "4"]
    next(out.glob("runs/*.npz")).write_bytes(b"damaged")
    again = cli(*arguments, "--resume", "--json").json["runs"]
    assert sorted(run["resumed"] for run in again) == [False, True]
    assert [run["original"]["exact"] for run in again] == [value_of(3), value_of(4)]
