"""The main jobs in a Python that lacks what Windows lacks, which is as near to it as Linux gets."""

import os
import subprocess
import sys

import pytest

# Workers load this too. Libraries that choose by `sys.platform` keep what they had.
SITE = """
import os, signal, subprocess, sys, asyncio, multiprocessing.util, psutil, types, warnings
psutil.signal = subprocess.signal = types.SimpleNamespace(**vars(signal))
warnings.filterwarnings("error", category=EncodingWarning, module="ednet_gym")
for module in ("fcntl", "termios", "resource", "pwd", "grp", "pty", "tty"):
    sys.modules[module] = None
for name in "fork setsid killpg getpgid setpgid getuid geteuid getsid mkfifo O_NONBLOCK".split():
    delattr(os, name)
for name in "SIGKILL SIGHUP SIGALRM SIGUSR1 SIGQUIT alarm setitimer".split():
    delattr(signal, name)
"""
PROGRAM = """
import sys
from ednet_gym.cli import main
import ednet_gym, gymnasium

def run(*words):
    try:
        main(words)
    except SystemExit as stopped:
        assert not stopped.code, words

log, catalog = sys.argv[1:]
run("build", log, "--contents", catalog, "--course", "--out", "model")
run("build", log, "--contents", catalog, "--course", "--out", "model", "--force")
run("recommend", "model", log, "--out", "next.csv")
run("bench", "constant", "--model", "model", "--task", "narrow", "--seeds", "1", "--out", "results")
run("submit", "constant", "--suite", "paper", "--name", "a", "--author", "A", "--into", "boards")
run("leaderboard", "verify", "boards")
assert "fcntl" in sys.modules and sys.modules["fcntl"] is None
"""


@pytest.mark.slow
def test_building_recommending_benchmarking_and_submitting(course, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITE)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    # Any text file opened without an encoding would be read in the system's code page.
    flags = ["-X", "warn_default_encoding"]
    finished = subprocess.run(
        [sys.executable, *flags, "-c", PROGRAM, *course],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    assert (tmp_path / "next.csv").exists() and (tmp_path / "results" / "results.csv").exists()
