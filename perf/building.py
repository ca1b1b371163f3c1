"""Times `build` on generated logs up to EdNet's full size, and the use of its model."""

import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ednet_gym.core.arrays import ranges
from ednet_gym.logs.clock import DAY_MS
from perf.timing import medians, report, seconds
from scripts.review_recovery import TRUTH, generated_pairs

COMMAND = (sys.executable, "-m", "ednet_gym")
# A process starts with its parent's peak memory as its own, so a small one stands in between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def synthetic_logs(work: Path, level: str, fraction: float) -> Path:
    folder = work / f"{level}-{fraction:g}"
    if not (folder / f"synthetic-{level}.zip").exists():
        options = ("--level", level, "--fraction", fraction, "--out", folder)
        measured(sys.executable, "-m", "perf.synthetic", *options)
    return folder / f"synthetic-{level}.zip"


def generated_reviews(work: Path) -> Path:
    """Write a log of 2,000 generated students, who review 60 cards 10 times each."""
    pairs = generated_pairs(TRUTH, "Anki-like", 2000, 60, 10, seed=101)
    rows = ranges(pairs.starts, pairs.lengths)
    log = {
        "student_id": pairs.students.repeat(pairs.lengths),
        "question_id": pairs.questions.repeat(pairs.lengths),
        "correct": pairs.correct[rows].astype(int),
        "timestamp": (1.6e12 + pairs.days[rows] * DAY_MS).astype(np.int64),
    }
    pd.DataFrame(log).to_csv(work / "reviews.csv", index=False)
    return work / "reviews.csv"


def measured(*command: object) -> tuple[float, float]:
    """Run a command, and return its seconds and its peak resident memory in GB (on Linux)."""
    launch = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    taken, kilobytes = map(float, subprocess.check_output(launch).split())
    return taken, kilobytes * 1024 / 1e9


def build(logs: Path, representation: str = "mdp4") -> tuple[float, float]:
    return _build(logs, "model", "--representation", representation, "--max-steps", 0)


def build_course(logs: Path) -> tuple[float, float]:
    return _build(logs, "course", "--course", "--onboarding")


def _build(logs: Path, out: str, *options: object) -> tuple[float, float]:
    folders = ("--contents", logs.parent / "contents", "--out", logs.parent / out, "--force")
    return measured(*COMMAND, "build", logs, *folders, *options)


def read_with_pandas(logs: Path) -> None:
    with zipfile.ZipFile(logs) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".csv"):
                with archive.open(member) as file:
                    pd.read_csv(file)


def building(work: Path) -> None:
    """Time `build` on a tenth of EdNet's size, which is small enough to repeat."""
    logs = synthetic_logs(work, "KT3", 0.1)
    peer = partial(seconds, partial(read_with_pandas, logs))
    found = medians(
        {"mdp4": lambda: build(logs)[0], "course": lambda: build_course(logs)[0], "peer": peer}
    )
    _report("`build` of `mdp4`, 10% of KT3", found["mdp4"], found["peer"])
    _report("`build --course`, 10% of KT3", found["course"], found["peer"])


def full_size(work: Path) -> None:
    logs = synthetic_logs(work, "KT3", 1)
    ours = {
        "`build` of `mdp4`, all of KT3": build(logs),
        "`build --course`, all of KT3": build_course(logs),
    }
    peer = seconds(partial(read_with_pandas, logs))
    for name, (taken, _) in ours.items():
        _report(name, taken, peer)
    print("\n| Work | Seconds | Peak GB |\n|---|--:|--:|")
    for fraction in (0.01, 0.1):
        _row(
            f"`build` of `mdp4`, {fraction:.0%} of KT3",
            *build(synthetic_logs(work, "KT3", fraction)),
        )
    for name, (taken, memory) in ours.items():
        _row(name, taken, memory)
    _row("`build` of `rich`, all of KT1", *build(synthetic_logs(work, "KT1", 1), "rich"))
    options = ("--review", "--out", work / "review", "--force")
    _row(
        "`build --review`, 1.2 million reviews",
        *measured(*COMMAND, "build", generated_reviews(work), *options),
    )


def full_size_use(work: Path) -> None:
    logs = synthetic_logs(work, "KT3", 1)
    model = logs.parent / "model"
    if not model.exists():
        build(logs)
    code = f"""
import gymnasium, ednet_gym
env = gymnasium.make("EdNet/Custom-v0", model={str(model)!r}, unavailable="raise")
env.reset(seed=0)
assert env.step(0)[4]["outcome"] == 2, "a lecture"
"""
    _row("`gym.make`, `reset` and a lecture", *measured(sys.executable, "-c", code))
    _row("`bench --model`", *measured(*COMMAND, "bench", "--model", model))
    options = (
        "--contents",
        logs.parent / "contents",
        "--representation",
        "mdp3",
        "--pool",
        "av_fam",
    )
    _row("`select`, `mdp3` against `mdp4`, 5 folds", *measured(*COMMAND, "select", logs, *options))


def _report(work: str, ours: float, peer: float) -> None:
    report(work, f"{ours:.1f} s", f"pandas: {peer:.1f} s", peer / ours)


def _row(work: str, taken: float, memory: float) -> None:
    print(f"| {work} | {taken:.1f} | {memory:.2f} |", flush=True)
