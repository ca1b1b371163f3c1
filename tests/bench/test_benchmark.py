"""`ednet_gym.benchmark`, and its results."""

import csv
import dataclasses
import hashlib
import json
import threading

import numpy as np
import pytest

import ednet_gym
from ednet_gym import EdNetError, benchmark
from ednet_gym.agents.registry import find_agent
from ednet_gym.bench import aggregate, standings
from ednet_gym.bench.frames import results_csv
from ednet_gym.bench.latex import latex_text
from ednet_gym.bench.runs import Run, RunResult, run_all
from ednet_gym.bench.selection import select_offline
from ednet_gym.cli import main
from ednet_gym.core.registry import find_suite, find_task
from ednet_gym.core.sampling import derived_seed
from ednet_gym.scoring.scores import Score
from ednet_gym.suites.baselines import RANDOM
from tests import toy_suite as toy

TASK = "base-random-v0"
NAME = "[my]_agent & $5"


def constant(action):
    mdp = ednet_gym.load_mdp("EdNet/Base-Original-v0")
    return ednet_gym.normalized_score(np.full(mdp.n_states, action), TASK)


@pytest.fixture(scope="module")
def grid():
    # A closure, which only pickling by value can send.
    offsets = {derived_seed(seed, "agent"): 3 * seed for seed in range(5)}

    def train(data, seed, first=0):
        return [first + offsets[seed] + data.n_episodes] * data.n_states

    params = {NAME: {"first": np.array([1, 6])}}
    return benchmark({NAME: train}, tasks=TASK, seeds=range(5), params=params, episodes=[2, 3])


def test_a_row_a_run_with_its_parameters_and_size(grid):
    frame = grid.to_pandas()
    assert list(frame)[:6] == ["agent", "task", "seed", "episodes", "first", "normalized"]
    assert len(frame) == 20 and set(frame.agent) == {NAME}
    expected = [constant(action) for action in frame["first"] + 3 * frame.seed + frame.episodes]
    assert frame.normalized.tolist() == pytest.approx(expected, abs=1e-4)
    assert next(csv.reader(results_csv(grid).splitlines())) == list(frame)
    with pytest.raises(dataclasses.FrozenInstanceError):
        grid.agents[0].runs[0].seed = 1


def test_a_tasks_score_is_one_figure_everywhere(grid):
    scores = [constant(1 + 3 * seed + 2) for seed in range(5)]
    figure = np.mean(scores)
    assert abs(figure - np.maximum(scores, 0).mean()) > 0.2
    assert grid.to_dict()["agents"][0]["by_task"][TASK] == pytest.approx(figure, abs=1e-4)
    assert f"{figure:.1f}" in repr(grid).split("Ranking")[0]
    assert f"{abs(figure):.1f}" in grid.to_latex()
    curves = {line.get_label(): line for line in grid.plot().axes[0].lines}
    curve = curves[r"[my]_agent & \$5 (first=1)"]
    assert dict(curve.get_xydata().tolist())[2] == pytest.approx(figure, abs=1e-4)
    assert {"logger", "line to beat"} < set(curves)


def test_latex(grid, tmp_path):
    table = grid.to_latex(tmp_path / "table.tex")
    assert (tmp_path / "table.tex").read_text() == table
    rows = [line for line in table.splitlines() if line.endswith(r"\\")]
    assert {row.replace(r"\&", "").count("&") for row in rows if "episodes" not in row} == {2}
    assert sum(row.startswith(r"{[}my]\_agent \& \$5 (first=") for row in rows) == 4
    assert table.count(r"\textbf") == 4 and table.count(r"\midrule") == 3
    assert r"\emph{3 episodes}" in table and "Episodes" not in table
    with pytest.raises(EdNetError, match="path must be a path"):
        grid.to_latex(3)
    assert latex_text("a\\b%--~\n") == (
        r"a\textbackslash{}b\%-{}-\textasciitilde{}\textbackslash{}n"
    )


def test_figures_in_three_formats(grid, tmp_path):
    for name, mark in {"a.pdf": b"%PDF", "a.svg": b"<svg", "a.PNG": b"\x89PNG"}.items():
        grid.plot(tmp_path / name)
        assert mark in (tmp_path / name).read_bytes()[:400]
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
    with pytest.raises(EdNetError, match=r"\.pdf, \.svg or \.png"):
        grid.plot(tmp_path / "a.docx")


def test_estimators_pick_within_a_grid(grid):
    assert {picks.estimator for picks in grid.picks} <= set(ednet_gym.ope.SELECTORS)
    assert {picks.episodes for picks in grid.picks} == {2, 3}
    for picks in grid.picks:
        for pick in (pick for pick in picks.picks if pick.params):
            scores = {n: constant(n + 3 * pick.seed + picks.episodes) for n in (1, 6)}
            regret = max(scores.values()) - scores[pick.params["first"]]
            assert pick.regret == pytest.approx(regret, abs=1e-4)
    assert "would pick" in repr(grid) and any(picks.answered for picks in grid.picks)


def test_regret_by_hand_and_abstaining_never_pays():
    def run(seed, x, score, **estimates):
        scores = {"original": Score(0, score)}
        return RunResult("a", "t", seed, 1, {"x": x}, scores=scores, estimates=estimates)

    runs = [
        run(0, 1, 50, good=9, bad=1, shy=9, half=1, silent=None),
        run(0, 2, 20, good=3, bad=2, shy=3, half=None, silent=None),
        run(1, 1, 30, good=0, bad=1, shy=None, half=1, silent=None),
        run(1, 2, 40, good=1, bad=0, shy=None, half=1, silent=None),
    ]
    found = {picks.estimator: picks for picks in select_offline("a", None, runs)}
    assert {name: (picks.regret, picks.answered) for name, picks in found.items()} == {
        "good": (0, 2),
        "bad": (20, 2),
        "shy": (5, 1),
        "half": (20, 1),
        "silent": (20, 0),
    }
    assert {picks.regret_at_random for picks in found.values()} == {10}
    assert (found["shy"].favorite, found["silent"].favorite) == (({"x": 1}, 1), (None, 0))


def test_the_ranking_counts_the_hardest_task_and_names_it():
    by_task = {task: [80.0] * 5 for task in "abcdef"} | {"hard": [10.0] * 5}
    found = aggregate.Aggregate.of({"original": by_task})
    assert (found.score.value, found.iqm, found.worst_task) == (70, 80, ("hard", 10))


def test_a_suite_without_a_table_of_states(toy_suite, write):
    def fixed(data, seed, action=0):
        return lambda tallies: np.full(len(tallies), action)

    agents = {"greedy": write("greedy.py", toy.AGENT), "fixed": fixed}
    results = benchmark(agents, suite="toy", seeds=2, params={"fixed": {"action": [0, 1]}})
    greedy, first, _ = results.agents
    for run in greedy.runs:
        expected = ednet_gym.normalized_score(lambda seen: seen.argmax(axis=1), toy.TASK, run.seed)
        assert run.score.normalized == pytest.approx(expected) and expected > 50
    assert first.aggregate.score == results.line_to_beat.score  # which differs from seed to seed
    assert results.to_pandas().line_to_beat.nunique() == 2
    assert [picks.estimator for picks in results.picks] == ["model_based", "wis"]
    assert toy_suite.hundred in repr(results) and "(estimate)" not in repr(results)
    assert json.dumps(results.to_dict(), allow_nan=False)


def test_review_is_scored_as_normalized_score_scores_it():
    def hardest_first(data, seed):
        return lambda seen: seen.reshape(len(seen), data.n_actions, -1)[..., 0].argmin(axis=1)

    task = find_suite("review").task_names[0]
    (run,) = benchmark(hardest_first, tasks=task, seeds=[3], episodes=5).runs
    policy = hardest_first(ednet_gym.load_dataset(task, 3, episodes=5), 0)
    assert run.score.normalized == pytest.approx(ednet_gym.normalized_score(policy, task, 3))


REMEMBERING = """
import numpy as np
class Remembering:
    observation = "index"
    def reset(self, n): self.n = n
    def act(self, observations, rewards): return np.full(self.n, 3)
def train(data, seed): return Remembering()
"""


def test_a_policy_with_a_memory_is_an_estimate_in_every_output(write, tmp_path):
    agent, out = write("agent.py", REMEMBERING), tmp_path / "out"
    results = benchmark(agent, tasks=TASK, seeds=1, episodes=2, out=out)
    score = results.runs[0].scores["original"]
    assert score.exact is None and abs(score.normalized - constant(3)) < score.high - score.low < 10
    ticks = results.plot().axes[0].get_yticklabels()
    for text in (repr(results), results.to_latex(), (out / "results.md").read_text(), str(ticks)):
        assert "(estimate)" in text
    assert f"±{(score.high - score.low) / 2:.1f}" in repr(results)
    assert results.to_pandas().estimated.all() and results.to_dict()["agents"][0]["estimated"]
    again = benchmark(agent, tasks=TASK, seeds=1, episodes=2, out=out, resume=True).runs[0]
    assert again.resumed and again.scores == results.runs[0].scores

    task = find_task(TASK)
    for_a_board = Run(find_agent(agent, task.suite), task, 0, 2, tables_only=True)
    (finished,) = run_all([for_a_board], folder=out / "runs", resume=True)
    assert "memory" in finished.result.error


def test_datasets_of_ones_own(tmp_path):
    def train(data, seed):
        return [data.actions[0]] * data.n_states

    def logged(action):
        policy = np.full(ednet_gym.load_mdp("EdNet/Base-Original-v0").n_states, action)
        return ednet_gym.collect("EdNet/Base-Original-v0", policy, episodes=action, seed=0)

    for action in (3, 4):  # other data under the same name must not resume
        results = benchmark(
            train, tasks={"mine": logged(action)}, seeds=1, out=tmp_path, resume=True
        )
        (run,) = results.runs
        assert (run.task, run.episodes, run.resumed) == ("mine", action, False)
        assert run.scores["original"].normalized == pytest.approx(constant(action), abs=1e-4)
    assert results.tasks[0].logger is None and "has one dataset" in repr(results)


def test_tasks_of_both_suites_and_a_failure_that_warns():
    def train(data, seed):
        assert data.n_actions == 28, "only the Course"
        return [0] * data.n_states

    with pytest.warns(UserWarning, match="1 of 4 runs failed.*only the Course"):
        results = benchmark([train, "random"], tasks=[TASK, "course-split-v0"], seeds=1, episodes=2)
    failed, random = results.agents
    assert failed.aggregate is None and "failed" in results.to_latex()
    assert random.aggregate.by_task() == pytest.approx({TASK: 0, "course-split-v0": 0}, abs=1e-3)


def test_an_agent_is_placed_among_the_published_entries_but_not_against_its_own(
    toy_suite, write, tmp_path, monkeypatch
):
    def row(name, value, division="general", **more):
        score = {"value": value, "low": value - 1, "high": value + 1}
        fixed = {"rank": 1}
        return {"name": name, "score": score, "division": division, **fixed, **more}

    file = write("mine.py", toy.AGENT.replace("seed)", "seed, x=0)"))
    itself = row("entered", 500, agent_sha256=hashlib.sha256(file.read_bytes()).hexdigest())
    rows = [itself, row("random", -500), row("expert", 400, "domain-knowledge")]
    rows.append(row("incomplete", 900, rank=None))
    write("boards/toy/standings.json", json.dumps({"entries": rows}))
    monkeypatch.setattr(standings, "PUBLISHED", tmp_path / "boards")
    monkeypatch.setattr(type(toy_suite), "agents", RANDOM)

    options = {"suite": "toy", "seeds": 2, "params": {"mine": {"x": [0, 1]}}, "picks": False}
    results = benchmark({"mine": file, "renamed": "random"}, **options)
    places = [(a.place.rank, a.place.of, a.place.general_rank) for a in results.agents]
    assert places == [(2, 3, 1), (3, 4, 2), (3, 3, 2)]
    assert "would rank 1 of 2 in the general division, and 2 of 3 among all" in repr(results)


def takes_x(data, seed, x=0):
    pass


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("agents", "options", "cause"),
    [
        ([], {}, "at least one agent"),
        ([np.zeros(3)], {}, "call score"),
        ([lambda d, s: 0, lambda d, s: 1], {}, "Name them"),
        (lambda d, s, lock=LOCK: 0, {}, "cannot be sent"),
        (takes_x, {"params": {"x": [1]}}, "The agents are: takes_x"),
        (takes_x, {"params": {"takes_x": [1]}}, "a dictionary of its parameters"),
        (takes_x, {"params": {"takes_x": {"y": [1]}}}, "It takes: x"),
        (takes_x, {"params": {"takes_x": {"x": [1, 1]}}}, "twice"),
        (takes_x, {"params": {"takes_x": {"x": [print]}}}, "record it"),
        (takes_x, {"params": {"takes_x": {"x": range(10**9)}}}, "limit"),
        (takes_x, {"params": {"takes_x": {"x": range(999)}}, "seeds": 99}, "runs, and the limit"),
        (takes_x, {"seeds": []}, "at least one"),
        (takes_x, {"seeds": [0, 0]}, "twice"),
        (takes_x, {"episodes": [1.5]}, "whole number"),
        (takes_x, {"tasks": []}, "empty"),
        (takes_x, {"tasks": [3]}, "not a dataset"),
        (takes_x, {"out": 3}, "out must be a path"),
        (takes_x, {"model": 3}, "Unknown model 3"),
        (None, {}, "NoneType is none of these"),
    ],
)
def test_bad_arguments(agents, options, cause):
    with pytest.raises(EdNetError, match=cause):
        benchmark(agents, **options)


def test_a_dataset_of_weak_students_is_ranked_on_them():
    weak = ednet_gym.load_mdp("EdNet/Base-Weak-v0")
    uniform = weak.available / weak.available.sum(axis=1, keepdims=True)
    data = ednet_gym.collect("EdNet/Base-Weak-v0", uniform, episodes=2)
    results = benchmark(["optimal", "random"], tasks=[data, TASK], seeds=1, episodes=2)
    detailed = benchmark("random", tasks=data, seeds=1, details=True).runs[0]
    assert list(results.agents[0].aggregate.by_task().values()) == pytest.approx([100, 100])
    assert results.runs[1].scores["original"].normalized < 95
    assert "was logged with weak students, and is ranked on them" in repr(results)
    target = ednet_gym.policy_value(weak, uniform, horizon=200)
    assert detailed.off_policy["ope_target"]["exact"] == pytest.approx(target, abs=1e-4)


def test_a_saved_dataset_is_a_task_on_the_command_line(tmp_path, capsys):
    ednet_gym.load_dataset(TASK, episodes=3).save(tmp_path / "own.npz")
    with pytest.raises(SystemExit, match="0"):
        main(["bench", "random", "--task", str(tmp_path / "own.npz"), "--seeds", "1", "--json"])
    assert json.loads(capsys.readouterr().out)["episodes_by_task"] == {"own": [3]}


def test_only_a_reference_may_see_what_is_hidden_in_the_students():
    def peeking(data, seed):
        import ednet_gym

        return ednet_gym.load_mdp(data.model, **data.model_options).schedule("informed")

    agents = {"informed": "informed", "peeking": peeking}
    with pytest.warns(UserWarning, match="KNOWS_MODEL may observe 'informed'"):
        results = benchmark(agents, tasks="review-narrow-v0", seeds=[100])
    informed, undeclared = results.agents
    assert informed.aggregate.score.value == pytest.approx(100) and undeclared.aggregate is None


def test_the_output_says_what_selection_left_out():
    params = {"pessimistic": {"caution": [0, 1]}}
    results = benchmark("pessimistic", tasks="course-split-v0", seeds=1, episodes=2, params=params)
    assert not results.picks and "leaves out course-split-v0" in repr(results)
    assert "course-split-v0" in results.to_dict()["left_out_of_picks"][0]
