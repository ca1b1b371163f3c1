"""A `train` that yields its policies as it learns."""

import inspect
import random
import threading
import time

import numpy as np
import pandas
import pytest

import ednet_gym
from ednet_gym import benchmark
from ednet_gym.agents.registry import function_agent
from ednet_gym.bench import processes
from ednet_gym.bench.figures import _mean_curve
from ednet_gym.bench.processes import AgentError, MachineError, Worker
from ednet_gym.bench.runs import RunResult
from ednet_gym.bench.summary import AgentResult
from ednet_gym.core.registry import find_task

TABULAR, REVIEW = "base-random-v0", "review-random-v0"
QUICK = {"seeds": [100], "episodes": 3}


def cycle_score(length):
    def policy(seen):
        return seen[:, ::7][:, :length].argmin(axis=1)

    return pytest.approx(ednet_gym.normalized_score(policy, REVIEW, 100))


def test_each_policy_is_scored_as_it_was_when_yielded():
    def changing(data, seed):
        length = np.zeros(1, int)

        class Cycle:  # a class of its own, which reads what training goes on changing
            def __call__(self, seen):
                return seen[:, ::7][:, : length[0]].argmin(axis=1)

        for step, length[0] in [(0, 5), (np.int64(10), 20), (25, 30)]:
            yield step, Cycle()
        length[0] = 1

    def plain(data, seed):
        return lambda seen: seen[:, ::7][:, :30].argmin(axis=1)

    yielded, returned = benchmark([changing, plain], tasks=REVIEW, **QUICK).runs
    assert yielded.curve == ((0, cycle_score(5)), (10, cycle_score(20)), (25, cycle_score(30)))
    assert yielded.scores == returned.scores and returned.curve == ()
    assert yielded.curve[-1][1] == yielded.score.normalized


@pytest.mark.parametrize("can_be_copied", [True, False])
def test_scoring_leaves_the_agents_random_numbers_alone(can_be_copied):
    def train(data, seed):
        own = np.random.default_rng(seed)

        class Drawing:
            def __init__(self):
                self.own = own if can_be_copied else np.random.default_rng(0)
                self.lock = None if can_be_copied else threading.Lock()

            def reset(self, n):
                pass

            def act(self, observations, rewards):
                random.random(), np.random.random()
                return self.own.integers(40, size=len(rewards))

        assert (yield 1, Drawing()) is None
        assert own.random() == np.random.default_rng(seed).random()
        assert random.random() == random.Random(seed).random()
        assert np.random.random() == np.random.RandomState(seed % 2**32).random()
        yield 2, Drawing()

    (run,) = benchmark(train, tasks=REVIEW, **QUICK).runs
    assert [step for step, _ in run.curve] == [1, 2]


def test_training_time_leaves_out_scoring_and_the_last_policy_needs_no_scoring():
    def train(data, seed):
        for action in (3, 4):
            time.sleep(0.05)
            yield action, [action] * data.n_states

    agent, data = function_agent("mine", train), find_task(TABULAR).dataset(100, 1)
    with Worker() as worker:
        policy, _ = worker.train(agent, data, 0, 60)
        assert policy.table[:, 4].all()
        started = time.perf_counter()
        _, seconds = worker.train(agent, data, 0, 60, on_yield=lambda *_: time.sleep(0.2))
        assert 0.1 <= seconds <= time.perf_counter() - started - 0.4


def test_a_bad_generator_fails_with_its_cause_and_the_other_runs_go_on(monkeypatch):
    def train(data, seed, fault=None):
        table = [3] * data.n_states
        yield from {
            "at least once": [],
            "Steps must rise": [(1, table), (1, table)],
            "from 0": [(-1, table)],
            "whole number": [(table, 1)],
            "yielded list": [table],
            "step 1: A policy gives": [(1, [3]), (2, table)],
            "limit": [(step, table) for step in range(4)],
        }.get(fault, [(1, table)])
        return table if fault == "and returns" else None

    monkeypatch.setattr(processes, "MAX_CURVE_POINTS", 3)
    faults = ["at least once", "Steps must rise", "from 0", "whole number", "yielded list"]
    faults += ["step 1: A policy gives", "limit", "and returns"]
    params = {"train": {"fault": [*faults, None]}}
    with pytest.warns(UserWarning, match="8 of 9 runs failed"):
        *failed, sound = benchmark(train, tasks=TABULAR, params=params, picks=False, **QUICK).runs
    assert all(fault in run.error for fault, run in zip(faults, failed, strict=True))
    assert sound.error is None and len(sound.curve) == 1


def test_running_out_of_memory_is_the_machines_failure_and_not_the_agents():
    def train(data, seed, cause):
        raise ValueError("no network") from cause

    agent, data = function_agent("mine", train), find_task(TABULAR).dataset(100, 1)
    with Worker() as worker:
        for cause, kind in [(MemoryError(), MachineError), (KeyError(), AgentError)]:
            with pytest.raises(AgentError) as raised:
                worker.train(agent, data, 0, 60, {"cause": cause})
            assert raised.type is kind


def stepping(data, seed, first=3):
    for step in (10, 20):
        yield step, [first + step // 10] * data.n_states


def constant_score(action):
    return pytest.approx(ednet_gym.normalized_score([action] * 65, TABULAR), abs=1e-4)


def test_curves_reach_the_frame_the_figure_and_the_folder_and_survive_resuming(tmp_path):
    agent = tmp_path / "mine.py"
    agent.write_text(inspect.getsource(stepping).replace("stepping", "train"))
    out, options = tmp_path / "out", {"tasks": TABULAR, "seeds": [100, 101], "episodes": 2}
    results = benchmark([agent, "random"], out=out, **options)
    expected = [
        ["mine", TABULAR, seed, step, constant_score(action)]
        for seed in (100, 101)
        for step, action in [(10, 4), (20, 5)]
    ]
    frame = results.curves()
    assert list(frame) == ["agent", "task", "seed", "step", "normalized"]
    assert frame.values.tolist() == expected
    assert pandas.read_csv(out / "results-curves.csv").values.tolist() == expected
    assert results.to_dict()["runs"][0]["curve"] == [row[3:] for row in expected[:2]]
    line = results.plot_curves().axes[0].lines[0]
    assert line.get_xydata().tolist() == [row[3:] for row in expected[:2]]

    again = benchmark(agent, out=out, resume=True, **options)
    assert all(run.resumed for run in again.runs) and again.curves().equals(frame)

    plain = benchmark("random", out=out, resume=True, **options)
    assert plain.curves().empty and not list(out.glob("results-curves.*"))
    with pytest.raises(ednet_gym.EdNetError, match="No agent has a learning curve"):
        plain.plot_curves()


def test_seeds_that_yield_at_other_steps_count_with_their_latest_policies():
    curves = [((1, 10.0), (3, 30.0), (6, 60.0)), ((2, 0.0), (4, 100.0))]
    runs = [RunResult("a", "t", seed, 1, {}, curve=curve) for seed, curve in enumerate(curves)]
    agent = AgentResult("a", "a", {}, None, False, "", tuple(runs), None)
    means = {step: score.value for step, score in _mean_curve(agent, "t").items()}
    assert means == {2: 5, 3: 15, 4: 65, 6: 80}
