"""What sandboxed code can reach, of files and a loopback server that these tests set up."""

import socket
from pathlib import Path

import numpy as np
import pytest

import ednet_gym
from ednet_gym.agents.registry import read_agent
from ednet_gym.bench import sandbox
from ednet_gym.bench.processes import AgentError, Worker
from ednet_gym.bench.sandbox import Sandbox, sandbox_problem

PROBE = """
import multiprocessing, os, pathlib, socket, numpy as np, scipy.sparse
def works(attempt):
    try:
        return bool(attempt())
    except OSError:
        return False
def train(data, seed, port, secret, entry, visible, beside):
    print("\\x1b[2Jhello")
    found = [
        works(lambda: socket.create_connection(("127.0.0.1", port), 5)),
        works(lambda: pathlib.Path(secret).read_bytes()),
        works(lambda: pathlib.Path(entry).read_bytes()),
        works(lambda: pathlib.Path(beside).write_bytes(b"x")),
        "BENCH_TEST_SECRET" in os.environ,
        works(lambda: pathlib.Path(visible).read_bytes()),
        works(lambda: pathlib.Path("scratch").write_bytes(b"x")),
        works(multiprocessing.Lock),
    ]
    return np.resize(found, data.n_states).astype(int)
"""


@pytest.fixture(scope="module")
def data():
    if problem := sandbox_problem():
        pytest.skip(problem)
    return ednet_gym.load_dataset("base-random-v0", episodes=2)


def test_it_reaches_only_packages_and_its_scratch_folder(data, write, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCH_TEST_SECRET", "1")
    packages, folders = tmp_path / "home" / "packages", sandbox._site()
    monkeypatch.setattr(sandbox, "_site", lambda: [*folders, packages])
    files = {
        "secret": write("home/secret", "x"),
        "entry": write("home/packages/ednet_gym/_data/leaderboards/entry", "x"),
        "visible": write("home/packages/library.py", "x"),
        "beside": packages / "planted.py",
    }
    agent = read_agent(write("agent.py", PROBE), "probe")

    def reached(confined):
        params = {"port": server.getsockname()[1]} | {key: str(f) for key, f in files.items()}
        with Worker(confined) as worker:
            return worker.train(agent, data, 0, 60, params)[0].table.argmax(axis=1)[:8].tolist()

    with socket.create_server(("127.0.0.1", 0)) as server:
        assert reached(Sandbox()) == [0, 0, 0, 0, 0, 1, 1, 1]
        assert not files["beside"].exists() and not Path("scratch").exists()
        assert "\\x1b[2Jhello" in capfd.readouterr().err
        assert reached(None) == [1] * 8  # so each probe can succeed


def test_a_hidden_folder_is_covered_wherever_a_link_shows_it(tmp_path, monkeypatch):
    (tmp_path / "lib" / "board").mkdir(parents=True)
    (tmp_path / "lib64").symlink_to("lib")
    monkeypatch.setattr(sandbox, "_site", lambda: [tmp_path / "lib", tmp_path / "lib64"])
    command = " ".join(Sandbox((tmp_path / "lib" / "board",)).command([]))
    assert all(f"--tmpfs {tmp_path / name / 'board'}" in command for name in ("lib", "lib64"))


def test_an_estimator_serves_many_calls_until_one_hangs(data, write):
    source = b"""
import time
seen = []
def estimate(data, policy):
    seen.append(data)
    time.sleep(300 * policy[0])
    return [None, (len(set(map(id, seen))), 0, 9), data.n_episodes][len(seen) - 1]
"""
    with Worker(Sandbox()) as worker:
        estimate = worker.estimator(source, Path("mine.py"), timeout=1.5)
        found = [estimate(one, np.zeros(1)) for one in (data, data, data._subset(1, 0))]
        assert found == [(None, None, None), (1, 0, 9), (1, None, None)]
        with pytest.raises(AgentError, match=r"timed out after 1\.5 s"):
            estimate(data, np.ones(1))


def test_it_says_when_bubblewrap_is_missing_or_fails(write, monkeypatch):
    broken = write("bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1")
    monkeypatch.setenv("PATH", str(broken.parent))
    assert "not installed" in sandbox_problem()
    broken.chmod(0o755)
    assert "no namespaces" in sandbox_problem()
