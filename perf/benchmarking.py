"""What `benchmark` adds to the work that it cannot avoid, on all of Review's runs."""

import resource
import subprocess
import sys
from functools import partial

from perf.timing import medians, report

_POLICY = """
import ednet_gym
from ednet_gym.core.registry import find_suite
def in_turn(observations):
    return observations[:, ::7].argmin(axis=1)
"""
_BENCHMARK = """
print(ednet_gym.benchmark({"in-turn": lambda data, seed: in_turn}, suite="review"))
"""
_DIRECT = """
for seed in range(5):
    for task in find_suite("review").task_names:
        ednet_gym.load_dataset(task, seed)
        print(ednet_gym.normalized_score(in_turn, task, seed))
"""


def processor_seconds(code: str) -> float:
    """Run the code in a new interpreter, so nothing is cached. Count its workers' time too."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run([sys.executable, "-c", _POLICY + code], check=True, stdout=subprocess.DEVNULL)
    return used() - before


def benchmarking(repeats: int = 7) -> None:
    programs = {"benchmark": _BENCHMARK, "direct": _DIRECT}
    times = medians({n: partial(processor_seconds, code) for n, code in programs.items()}, repeats)
    report(
        "`benchmark` of an agent that learns nothing, `review`",
        f"{times['benchmark']:.1f} s",
        f"loading the datasets and scoring directly: {times['direct']:.1f} s",
        times["direct"] / times["benchmark"],
    )
