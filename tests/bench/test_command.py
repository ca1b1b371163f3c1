"""The `bench` command."""

import csv
import json
import os
import subprocess
import sys

import pytest

from ednet_gym.agents import registry
from ednet_gym.cli.grid_options import parse_params
from ednet_gym.core.registry import find_task

QUICK = ("--task", "base-behavior-v0", "--seeds", 2, "--episodes", 5)


@pytest.mark.parametrize("task", ["base-random-v0", "course-random-v0", "review-random-v0"])
def test_the_tour_ranks_and_then_sets_estimates_beside_true_values(cli, task, monkeypatch):
    suite = find_task(task).suite
    assert "random" in suite.tour.task_kinds and suite.tour.agents[0] == "random"
    shorter = suite.tour._replace(agents=suite.tour.agents[:2])  # only for speed
    monkeypatch.setattr(suite, "tour", shorter)
    first, *tables = cli("bench", "--seeds", 1, "--task", task, "--episodes", 200).out.split("\n\n")
    assert suite.title in first
    assert tables[0].startswith("Ranking") and "WIS is empty" in tables[1]
    ranking, estimates = ({row.split()[0]: row.split() for row in t.splitlines()} for t in tables)
    assert abs(float(ranking["random"][2])) < 0.1
    truth, _, _, low, high = (float(cell.strip("[,]")) for cell in estimates["random"][1:])
    assert low < truth < high
    for agent in suite.tour.agents:
        assert estimates[agent].count("–") <= 1  # only WIS may be missing


def test_details_check_exact_values_by_rollouts(cli):
    returns = cli("bench", "optimal", *QUICK, "--details").out.split("\n\n")[1]
    exact, _, low, high = (float(c.strip("[,]")) for c in returns.splitlines()[3].split()[2:])
    assert low < exact < high


def test_a_tour_has_few_tasks_and_only_agents_that_run_on_them(cli, monkeypatch):
    def look(agents, tasks, **_):
        print(*agents, *tasks)
        sys.exit()

    monkeypatch.setattr("ednet_gym.bench.api.benchmark", look)
    assert cli("bench").out.endswith("base-random-v0 rich-random-v0 broad-random-v0\n")
    mixed = cli("bench", "--task", "base-random-v0", "--task", "course-split-v0").out
    assert "policy-iteration" in mixed and "mastery-rule" not in mixed and "optimal" not in mixed


def test_the_course_with_each_tasks_logger_and_the_ranking_last(cli):
    arguments = ("bench", "random", "--suite", "course", "--seeds", 1, "--episodes", 5)
    first, by_task, ranking = cli(*arguments).out.split("\n\n")
    assert first == "These results are on the Course. Choose another suite with --suite."
    assert by_task.splitlines()[1].split() == [
        *("Task", "random", "logger", "line", "to", "beat", "episodes")
    ]
    rows = {line.split()[0]: line.split()[1:] for line in by_task.splitlines()[3:-1]}
    assert len(rows) == 7 and {(row[0], row[3]) for row in rows.values()} == {("0.0", "5")}
    assert float(rows["course-confounded-v0"][1]) > float(rows["course-students-v0"][1]) > 0
    assert ranking.startswith("Ranking") and len(ranking.splitlines()) < 8


@pytest.mark.parametrize("name", ["results.json", "results.csv", "results.md", "results.png"])
def test_somebody_elses_file_is_not_replaced(cli, write, tmp_path, name):
    file = write(name, "mine")
    assert cli("bench", "--out", tmp_path, "--fresh").refused(name, "not replaced")
    assert file.read_text() == "mine"


def test_files_of_results(cli, write, tmp_path):
    lectures = write("=lectures|$x^$.py", "def train(d, s): return [0] * d.n_states")
    out = tmp_path / "out"
    assert cli("bench", lectures, "constant", *QUICK, "--out", out).status == 0
    results = json.loads((out / "results.json").read_text())
    assert results["agents"][0]["unavailable"] == pytest.approx(1)
    assert "leaderboard" not in results["agents"][0]
    rows = list(csv.DictReader((out / "results.csv").read_text().splitlines()))
    assert [row["agent"] for row in rows] == ["'=lectures|$x^$"] * 2 + ["constant"] * 2
    assert float(rows[3]["weak_exact"]) == results["runs"][3]["weak"]["exact"]
    page = (out / "results.md").read_text()
    assert r"=lectures\|\$x^\$" in page and "Probability that" in page
    assert (out / "results.png").read_bytes().startswith(b"\x89PNG")

    (out / "results.md").write_text(page + "My notes")
    assert cli("bench", "constant", *QUICK, "--out", out, "--resume").refused("results.md", "since")


def test_bad_agents_fail_alone_and_get_no_score(cli, write):
    bodies = {
        "raises": ("1 / 0", "ZeroDivisionError"),
        "shape": ("return [1, 2]", "shape (2,)"),
    }
    paths = [write(f"{n}.py", f"def train(data, seed):\n    {b}") for n, (b, _) in bodies.items()]
    options = ("--task", "base-behavior-v0", "--seeds", 1, "--episodes", 1, "--json")
    finished = cli("bench", *paths, write("empty.py", "x = 1"), "constant", *options)
    results = json.loads(finished.out)
    assert finished.status == 1
    assert [agent["score"] is None for agent in results["agents"]] == [True] * 3 + [False]
    errors = {run["agent"]: run["error"] for run in results["runs"] if run["error"]}
    assert all(cause in errors[name] for name, (_, cause) in bodies.items())
    assert "raises.py, line 2" in errors["raises"] and "no function train" in errors["empty"]


def test_when_every_run_fails_the_files_say_why(cli, write, tmp_path):
    agent = write("agent.py", "def train(d, s): 1 / 0")
    options = ("--task", "base-random-v0", "--seeds", 1, "--episodes", "2,3", "--out", tmp_path)
    assert "ZeroDivisionError" in cli("bench", agent, *options).out
    assert "ZeroDivisionError" in (tmp_path / "results.csv").read_text()


def test_a_built_models_tasks(cli, course_model):
    options = ("--model", course_model, "--seeds", 1, "--episodes", 3, "--task", "logged")
    finished = cli("bench", "optimal", *options, "--task", "base-random-v0")
    assert "custom-logged is scored on a model fitted to its own steps" in finished.out
    rows = [line.split()[:2] for line in finished.out.splitlines()]
    assert ["custom-logged", "100.0"] in rows and ["custom-random", "100.0"] in rows


def test_a_grid_from_the_command_line(cli, write):
    agent = write("mine.py", "def train(d, s, action=0): return [action] * d.n_states")
    options = ("--task", "base-random-v0", "--seeds", 1, "--episodes", "3,2", "--no-picks")
    results = cli("bench", agent, "random", "--param", "action=3,4", *options, "--json").json
    assert [(run["agent"], run["params"], run["episodes"]) for run in results["runs"]] == [
        *(("mine", {"action": action}, size) for action in (3, 4) for size in (2, 3)),
        *(("random", {}, size) for size in (2, 3)),
    ]
    assert results["agents"][0]["name"] == "mine (action=3, episodes=2)"
    assert results["episodes"] == [2, 3] and results["picks"] == []


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("x=0.1,1,1e-3", [0.1, 1, 0.001]),
        ("x = -1, 2,", [-1, 2]),
        ("x=true,False,none", [True, False, None]),
        ("x=(64,64),(32,),[1, 2]", [(64, 64), (32,), [1, 2]]),
        ("x=relu,a-b,'1,2',a:b=c", ["relu", "a-b", "1,2", "a:b=c"]),
        ("mine:x=1", [1]),
    ],
)
def test_values_of_param(option, values):
    agents = [registry.function_agent("mine", lambda data, seed, x=None: 0)]
    assert repr(parse_params([option], agents)) == repr({"mine": {"x": values}})


def test_a_deep_baseline_without_its_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    assert cli("bench", "cql").refused('pip install ".[d3rlpy]"')


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody"], "Unknown agent"),
        (["--task", "base"], "Unknown task"),
        (["--suite", "base"], "Unknown suite"),
        (["--seeds", 0], "seeds"),
        (["--seeds", 10**9], "limit"),
        (["--jobs", 0], "jobs"),
        (["--timeout", "nan"], "timeout"),
        (["--episodes", 10**9], "limit"),
        (["--episodes", "1,000"], "Commas separate"),
        (["--episodes", "5,5"], "twice"),
        (["--model", "nowhere"], "no such file or folder"),
        (["--out", __file__], "is a file"),
        (["--resume"], "--resume needs the folder"),
        (["--resume", "--fresh"], "not both"),
        (["--first-seed", -1], "--first-seed"),
        (["optimal", "--suite", "course"], "not on the Course"),
        (["pessimistic", "--param", "caution"], "Cannot read --param"),
        (["pessimistic", "--param", "caution="], "no values"),
        (["pessimistic", "--param", "caution=nan"], "finite"),
        (["pessimistic", "--param", "caution=[1,2]"], "without nesting"),
        (["pessimistic", "--param", "cuation=1"], "It takes: caution"),
        (["pessimistic", "--param", "cql:alpha=1"], "the agents are: pessimistic"),
        (["pessimistic", "--param", "caution=1", "--param", "caution=2"], "twice"),
        (["dqn", "--param", "hidden=64,32"], "itself a sequence"),
    ],
)
def test_bad_arguments(cli, arguments, cause):
    assert cli("bench", *arguments).refused(cause)


def test_a_console_without_greek_letters_still_gets_its_tables():
    command = [sys.executable, "-m", "ednet_gym", "bench", "random", *map(str, QUICK), "--details"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"Probability that" in subprocess.check_output(command, env=environment)
