"""Commands killed, or out of space, part way: earlier results stay whole and a rerun succeeds."""

import json
import multiprocessing
import random
import shutil
import signal
import subprocess
import sys
from itertools import count

import pytest

from ednet_gym import load_mdp
from ednet_gym.core.model_folder import open_model

# Writes are a sliver of a command's time, so kills are aimed at them: just before the nth one.
KILLED = """
import os, signal, sys
from ednet_gym.cli import main
events, left = ("open", "os.rename", "os.remove"), [nth]
def hook(event, details):
    reading = event == "open" and "w" not in str(details[1])
    if event in events and not reading and folder in str(details[0]):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main(arguments)
"""
LIMITED = """
import resource, sys
from ednet_gym.cli import main
resource.setrlimit(getattr(resource, sys.argv[1]), (int(sys.argv[2]),) * 2)
main(sys.argv[3:])
"""


def run(code, *arguments):
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def was_killed(folder, nth, arguments):
    # Forking from a process that has done the imports saves a second on each of many kills.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ednet_gym.cli", "ednet_gym.building", "ednet_gym.bench.api"])
    names = {"folder": str(folder), "nth": nth, "arguments": [*map(str, arguments)]}
    process = context.Process(target=exec, args=(KILLED, names))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def whole_features(folder):
    assert len(open_model(folder).arrays("trajectories")["actions"]) == 4800
    return tuple(load_mdp(folder).features)


@pytest.mark.slow
def test_build(cli, course, course_model, tmp_path):
    out = tmp_path / "model"
    arguments = ("build", course[0], "--contents", course[1], "--features", "ssl", "--out", out)
    arguments += ("--trajectories",)
    found = []
    for nth in count(1):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(course_model, out)
        if not was_killed(out, nth, (*arguments, "--force")):
            break
        found.append(whole_features(out))
        assert cli(*arguments, "--force").status == 0 and whole_features(out) == ("ssl",)
    assert set(found) == {("topic_fam", "correct_so_far"), ("ssl",)}

    shutil.rmtree(out)
    assert was_killed(tmp_path, 3, arguments)
    full = run(LIMITED, "RLIMIT_FSIZE", 3000, *arguments)
    assert full.returncode == 2 and "Could not write" in full.stderr
    assert not (out / "model.json").exists()
    assert cli(*arguments).status == 0 and whole_features(out) == ("ssl",)


@pytest.mark.parametrize("nth", random.Random(0).sample(range(1, 11), 3))
@pytest.mark.slow
def test_bench(cli, tmp_path, nth):
    options = ("--task", "base-random-v0", "--seeds", 1, "--episodes", 5, "--out", tmp_path)
    assert cli("bench", "random", *options).status == 0
    arguments = ("bench", "random", "constant", *options, "--resume", "--json")
    assert was_killed(tmp_path, nth, arguments)
    full = run(LIMITED, "RLIMIT_FSIZE", 3000, *arguments)
    assert full.returncode == 2 and "Could not write" in full.stderr
    assert json.loads((tmp_path / "results.json").read_text())["agents"][0]["name"] == "random"
    assert cli(*arguments).json["runs"][0]["resumed"]


def test_limits_are_refused_under_a_memory_cap(tmp_path):
    """A thousand parts make 5,002 actions, and these students visit thousands of states."""
    draw = random.Random(0).randrange
    (tmp_path / "q.csv").write_text(
        "question_id,part\n" + "".join(f"q{n},{n % 1000 + 1}\n" for n in range(4000))
    )
    rows = (
        f"{student},q{draw(1 + student * 4)},{draw(2)},{draw(9999)}"
        for student in range(1000)
        for _ in range(300)
    )
    (tmp_path / "a.csv").write_text(
        "student_id,question_id,correct,elapsed_time\n" + "\n".join(rows)
    )
    features = "topic_fam,correct_so_far,av_time,ssl,prev_correct,av_fam,slow_answer,time_in_part"
    build = ("build", tmp_path / "a.csv", "--contents", tmp_path / "q.csv", "--features", features)
    for arguments, limit in (
        ((*build, "--out", tmp_path / "m"), "10,000,000 state-action pairs"),
        (("bench", "--episodes", 10**8), "limit is 100,000"),
    ):
        finished = run(LIMITED, "RLIMIT_DATA", 2 << 30, *arguments)
        assert finished.returncode == 2 and limit in finished.stderr
