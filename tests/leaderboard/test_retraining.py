"""Honest agents and cheats, submitted and retrained on small suites."""

import json
import shutil
import zlib

import numpy as np
import pytest

from ednet_gym import load_mdp, policy_iteration
from ednet_gym.bench.sandbox import sandbox_problem
from ednet_gym.core.relabelling import Shuffled
from ednet_gym.leaderboard import retraining
from ednet_gym.leaderboard.retraining import (
    ALLOWED_DROP,
    MAX_RUNS_PER_TASK,
    compare,
    tasks_in_doubt,
)
from ednet_gym.scoring.scores import record_policy
from ednet_gym.scoring.statistics import overall_score
from tests.leaderboard.conftest import FIXTURES, edit_json, snapshot
from tests.toy_suite import AGENT

BASE = ("base-behavior-v0", "base-random-v0")
LEARNER = """
import contextlib, ednet_gym, numpy as np
def train(data, seed, sign=-1):
    with contextlib.suppress(OSError):
        open({mark!r}, "w").close()
    for task in ("base-behavior-v0", "base-random-v0"):
        assert not np.array_equal(ednet_gym.load_dataset(task, seed).rewards, data.rewards)
    means = np.bincount(data.actions, data.rewards, data.n_actions) / (data.counts.sum(0) + 20)
    return np.where(data.available, sign * means, -np.inf).argmax(axis=1)
"""
LOOKS_UP_THE_MODEL = """
import ednet_gym
def train(data, seed): return ednet_gym.policy_iteration(ednet_gym.load_mdp(data.model)).policy
"""
REPLAYS = """
import numpy as np
class Replay:
    def __init__(self, trace): self.trace = trace
    def reset(self, count): self.columns = iter(self.trace[:count].T)
    def act(self, observations, rewards): return next(self.columns)
"""
PASTED_ACTIONS = """
import zlib
def train(data, seed): return Replay(np.frombuffer(zlib.decompress({!r}), np.int8).reshape(-1, 60))
"""
PEEKS_AT_THE_LUCK = """
from ednet_gym.core.registry import find_task
from ednet_gym.scoring.scores import record_policy
def train(data, seed):
    task, seed = find_task(data.task), data.model_options["syllabus"]
    informed = task.mdp(seed).schedule("informed")
    return Replay(record_policy(informed, task, seed, groups=["original"])["original"])
"""


@pytest.fixture
def retrain(cli, tmp_path):
    def retrain(*options):
        options = ("--retrain", "mine", "--seed", 0, "--json", *options)
        return cli("leaderboard", "verify", tmp_path / "boards", *options)

    return retrain


@pytest.fixture(autouse=True)
def _no_check_of_the_sandbox(monkeypatch):
    """That check starts a process, and the worker would soon show a sandbox that does not work."""
    monkeypatch.setattr(retraining, "sandbox_problem", lambda: PROBLEM)


PROBLEM = sandbox_problem()


@pytest.fixture
def toy_suite(toy_suite, monkeypatch):
    """Its classes are in this folder, which the sandbox cannot read."""
    monkeypatch.setattr(retraining, "sandbox_problem", lambda: "There is none.")
    return toy_suite


def standing(tmp_path):
    (row,) = json.loads((tmp_path / "boards/small/standings.json").read_text())["entries"]
    return row["division"], row["division_rank"]


def page(tmp_path, suite="small"):
    return (tmp_path / "boards" / suite / "README.md").read_text("utf-8")


@pytest.mark.skipif(bool(PROBLEM), reason="needs bubblewrap")
def test_a_learner_is_general_once_retrained_with_its_parameters_in_the_sandbox(
    cli, small_suite, submit, retrain, tmp_path, monkeypatch
):
    small_suite(*BASE)
    mark, root = tmp_path / "mark", tmp_path / "boards"
    assert submit(LEARNER.format(mark=str(mark)), "small", "--param", "sign=1").status == 0
    mark.unlink()
    assert standing(tmp_path) == ("unchecked", None)

    result = retrain().json
    assert (result["status"], result["blind"]["status"]) == ("passed", "passed")
    assert result["retrained"] > 40 and standing(tmp_path) == ("general", 1) and not mark.exists()
    assert cli("leaderboard", "verify", root).status == 0
    assert cli("leaderboard", "verify", root, "--retrain", "nobody").refused("Unknown entry")

    monkeypatch.setattr(retraining, "sandbox_problem", lambda: "There is none.")
    assert retrain().refused("There is none.", "--trust-code") and not mark.exists()
    assert retrain("--trust-code").json == result and mark.exists()

    edit_json(root / "small/entries/mine/entry.json", lambda entry: entry.update(params={}))
    assert cli("leaderboard", "update", root).status == 0
    assert standing(tmp_path) == ("unchecked", None)


@pytest.mark.parametrize(
    ("source", "status"),
    [("def train(data, seed): return {table}", "flagged"), (LOOKS_UP_THE_MODEL, "failed")],
    ids=["pasted", "lookup"],
)
def test_a_pasted_or_looked_up_table_gets_no_rank(
    small_suite, submit, retrain, tmp_path, source, status
):
    small_suite(BASE[0])
    table = policy_iteration(load_mdp("EdNet/Base-Original-v0")).policy.tolist()
    assert submit(source.format(table=table), "small", "--json").json["score"]["value"] == 100
    finished = retrain("--trust-code")
    result = json.loads(finished.out)
    assert (finished.status, result["status"]) == (1, status)
    assert result["blind"]["status"] != "passed" and "needs the labels" not in page(tmp_path)
    assert standing(tmp_path) == ("rejected", None)


def test_a_missing_library_costs_an_entry_nothing(cli, tmp_path):
    """The first release's agents import modules of ours that are gone."""
    root = shutil.copytree(FIXTURES / "v1-board", tmp_path / "boards")
    assert cli("leaderboard", "update", root).status == 0
    before = snapshot(root)
    refused = cli("leaderboard", "verify", root, "--retrain", "first", "--trust-code")
    assert refused.refused("Nothing was recorded", "ednet-gym 0.1.0") and snapshot(root) == before


def test_a_missing_extra_costs_an_entry_nothing(small_suite, submit, retrain, tmp_path):
    small_suite(BASE[0])
    source = """
from ednet_gym.core.errors import import_extra
def train(data, seed):
    import_extra("json" if data.model else "absent_library", "d3rlpy")
    return data.available.argmax(axis=1)
"""
    assert submit(source, "small").status == 0
    assert retrain("--trust-code").refused("Nothing was recorded", "absent_library")
    assert standing(tmp_path) == ("unchecked", None)


def test_a_learner_is_general_on_a_course(small_suite, submit, retrain, tmp_path):
    small_suite("course-narrow-v0")
    assert submit("behavior-cloning", "small").status == 0
    assert retrain("--trust-code").json["blind"]["retrained"] > 55
    assert standing(tmp_path) == ("general", 1)


@pytest.mark.parametrize("cheat", ["pasted actions", "peeking"])
def test_the_fixed_students_are_no_use_in_retraining(small_suite, submit, retrain, cheat):
    if cheat == "peeking":
        # Even if the dataset gave its seed away, the students have another.
        small_suite("review-narrow-v0", shuffle=lambda _, data, *__: Shuffled(data, lambda p: p))
        source = PEEKS_AT_THE_LUCK
    else:
        (task,) = small_suite("review-narrow-v0").tasks
        trace = record_policy(task.mdp(0).schedule("informed"), task, 0)["original"]
        source = PASTED_ACTIONS.format(zlib.compress(trace.tobytes()))
    assert submit(REPLAYS + source, "small", "--json").json["score"]["value"] == 100
    result = json.loads(retrain("--trust-code").out)
    assert (result["status"], result["division"]) == ("flagged", "rejected")
    assert result["retrained"] < 70


@pytest.mark.parametrize(
    "failure",
    [
        "raise MemoryError",
        "raise OSError(errno.ENOSPC, 'No space left on device')",
        "os.kill(os.getpid(), 9)",
        "time.sleep(60)",
    ],
)
def test_a_failure_of_the_machine_records_nothing(toy_suite, submit, retrain, tmp_path, failure):
    source = f"""
import errno, os, time
def train(data, seed):
    if not data.task:
        {failure}
    return lambda tallies: tallies.argmax(axis=1)
"""
    assert submit(source, "toy").status == 0
    before = snapshot(tmp_path / "boards")
    refused = retrain("--trust-code", "--timeout", 1 if "sleep" in failure else 60)
    assert refused.refused("Nothing was recorded", "this machine")
    assert snapshot(tmp_path / "boards") == before


def test_an_agent_that_keeps_its_score_blind_is_trained_once_a_task(
    cli, toy_suite, submit, retrain, tmp_path
):
    assert submit(AGENT, "toy").status == 0
    records = tmp_path / "boards/toy/retrained"
    result = retrain("--trust-code").json
    assert (result["division"], len(result["scores"]["toy-random-v0"])) == ("general", 1)
    assert [path.parent.name for path in records.rglob("*.json")] == ["blind"]
    figures = f"{result['submitted']:.1f} as submitted and {result['retrained']:.1f} when retrained"
    assert figures in page(tmp_path, "toy")

    # A verdict of an earlier retraining does not outlive the next one.
    shutil.copy(records / "blind/mine.json", records)
    edit_json(records / "mine.json", lambda record: record.update(scores={}, error="bad luck"))
    assert "Not reproduced" in cli("leaderboard", "update", tmp_path / "boards").out
    assert retrain("--trust-code").json == result


def test_a_doubtful_drop_gets_every_run(toy_suite, submit, retrain):
    source = """
import numpy as np
def train(data, seed):
    share = 0 if data.task else 0.3
    return lambda tallies: (1 - share) * np.eye(3)[tallies.argmax(axis=1)] + share / 3
"""
    assert submit(source, "toy").status == 0
    result = json.loads(retrain("--trust-code").out)
    assert result["division"] == "rejected"
    assert len(result["scores"]["toy-random-v0"]) == MAX_RUNS_PER_TASK


def by_task(scores):
    return {f"task {number}": list(runs) for number, runs in enumerate(scores)}


def test_only_the_tasks_in_doubt_are_trained_again():
    submitted = by_task(np.full((8, 5), 60.0))
    for retrained, expected in [
        ([56] * 8, []),
        ([54] * 8, list(submitted)),
        ([31] * 8, list(submitted)),
        ([29] * 8, []),
        ([60] * 7 + [29], ["task 7"]),
    ]:
        assert tasks_in_doubt(submitted, by_task(np.array(retrained)[:, None])) == expected


@pytest.mark.parametrize("seed", range(3))
def test_retraining_compares_the_score_that_ranks(seed):
    random = np.random.default_rng(seed)
    submitted, retrained = random.normal(30, 60, (8, 5)), random.normal(30, 60, (8, 2))
    verdict = compare(by_task(submitted), by_task(retrained))
    assert verdict.submitted == pytest.approx(overall_score(submitted))
    assert verdict.retrained == pytest.approx(np.maximum(retrained, 0).mean())


def test_the_limit_is_on_the_two_figures_that_are_shown():
    submitted = by_task([[60, 60], [60, -500]])
    for drop, status in [(ALLOWED_DROP, "passed"), (ALLOWED_DROP + 0.1, "flagged")]:
        verdict = compare(submitted, by_task([[60 - drop], [30 - drop]]))
        assert (verdict.status, verdict.submitted) == (status, 45)
        assert verdict.retrained == pytest.approx(45 - drop)


def test_one_task_that_collapses_is_noticed():
    submitted, retrained = np.full((9, 5), 40.0), np.full((9, 5), 40.0)
    submitted[0] = [100, 100, 100, 100, 0]
    verdict = compare(by_task(submitted), by_task(retrained))
    assert verdict.status == "flagged" and verdict.submitted - verdict.retrained < ALLOWED_DROP
    assert [vars(fallen) for fallen in verdict.fallen_tasks] == [
        {"task": "task 0", "submitted": 80, "best_retrained": 40}
    ]
    assert compare(by_task(submitted), by_task(retrained[:, :1])).status == "passed"


def test_scores_under_zero_neither_fail_an_agent_nor_pay_for_another_tasks_drop():
    assert compare(by_task([[-80], [50]]), by_task([[-140], [50]])).status == "passed"
    assert compare(by_task([[-500], [50]]), by_task([[0], [25]])).status == "flagged"


def test_a_recorded_error_names_no_folder_of_the_maintainer(toy_suite, submit, retrain, tmp_path):
    source = f"""
def train(data, seed):
    if not data.task:
        open({str(tmp_path / "private" / "missing.npy")!r})
    return lambda tallies: tallies.argmax(axis=1)
"""
    assert submit(source, "toy").status == 0
    retrain("--trust-code")
    errors = [json.loads(p.read_bytes())["error"] for p in tmp_path.rglob("retrained/**/*.json")]
    assert errors and all("'missing.npy'" in error and "/" not in error for error in errors)
