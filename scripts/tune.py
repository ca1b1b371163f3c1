"""The tuning behind the built-in agents' settings: python scripts/tune.py [--suite S] [AGENT...]

Every agent gets eight settings. Each is run once on a few of the suite's tasks, with dataset seed
100. The setting with the best score, by the statistic that ranks the boards, is the agent's for the
whole suite. The script prints a CSV row for each run, and each agent's best setting on standard
error.
"""

import argparse
import csv
import json
import sys
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

import ednet_gym
from ednet_gym.agents.loading import load_function
from ednet_gym.agents.registry import find_agent
from ednet_gym.core.registry import find_suite
from ednet_gym.scoring.statistics import overall_score

Grid = dict[str, list[Any]]

SEED = 100
TASKS = {
    "paper": [f"{family}-behavior-v0" for family in ("base", "rich", "broad")],
    "course": [f"course-{kind}-v0" for kind in ("students", "tutors", "confounded", "split")],
    "review": [f"review-{kind}-v0" for kind in ("tutors", "cram", "final")],  # paid three ways
}

NETWORK: Grid = {"hidden": [(16,), (64, 64)], "weight_decay": [0.0, 1e-4]}
GAMMAS: Grid = {"gamma": [0.9, 0.97]}
BOTH_SUITES: dict[str, Grid] = {
    "myopic": {"prior_steps": [1, 3, 10, 30, 100, 300, 1000, 3000]},
    "pessimistic": {"caution": [0.25, 0.5, 1, 1.5, 2, 3, 5, 8]},
    "spibb": {"min_count": [2, 3, 5, 10, 20, 30, 50, 100]},
    "model-based": {"caution": [0.25, 0.5, 1, 1.5, 2, 3, 5, 8]},
    "bc": NETWORK | {"learning_rate": [0.001, 0.003]},
}
PAPER: dict[str, Grid] = {
    **dict.fromkeys(("dqn", "double-dqn", "bcq", "cql", "sac"), NETWORK | {"gamma": [0.9, 0.99]}),
    "iql": GAMMAS | {"expectile": [0.7, 0.9], "inverse_temperature": [10.0, 50.0]},
}
COURSE: dict[str, Grid] = {
    "dqn": {"gamma": [0.8, 0.9, 0.95, 0.99], "weight_decay": [0.0, 1e-4]},
    "double-dqn": {"gamma": [0.8, 0.9, 0.95, 0.99], "weight_decay": [0.0, 1e-4]},
    "bcq": GAMMAS | {"action_flexibility": [0.03, 0.1, 0.3, 0.6]},
    "cql": GAMMAS | {"alpha": [0.003, 0.01, 0.03, 0.1]},
    "sac": GAMMAS | {"temperature": [0.003, 0.01, 0.03, 0.1]},
    "iql": GAMMAS | {"expectile": [0.7, 0.9], "inverse_temperature": [30.0, 100.0]},
}
HORIZONS: Grid = {"gamma": [0.5, 0.8, 0.95, 1.0]}
REGRESSION: Grid = {"learning_rate": [0.003, 0.01], "weight_decay": [0.03, 0.3, 1.0, 3.0]}
REVIEW: dict[str, Grid] = {
    "leitner": {"interval": [2.0, 4.0, 8.0, 12.0, 16.0, 24.0, 48.0, 96.0]},
    "sm2": {"stretch": [1.0, 4.0, 8.0, 12.0, 16.0, 24.0, 48.0, 96.0]},
    "fsrs": {"desired_retention": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2]},
    "hardest-in-turn": {"share": [0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1.0]},
    "planner": {"novelty": [0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 4.0]},
    "myopic": REGRESSION,
    "decomposition": REGRESSION,
    "decomposition-memory": {"bonus": [0.0, 0.25, 0.5, 1.0], "weight_decay": [0.03, 0.3]},
    "a-learning": {"caution": [0.0, 0.5, 1.0, 2.0], "penalty": [0.003, 0.03]},
    "bc": {"learning_rate": [0.003, 0.01, 0.03, 0.1], "weight_decay": [0.0, 0.01]},
    "dqn": HORIZONS | {"learning_rate": [0.003, 0.01]},
    "cql": HORIZONS | {"alpha": [0.03, 0.3]},
    "bcq": HORIZONS | {"action_flexibility": [0.01, 0.3]},
    "iql": HORIZONS | {"inverse_temperature": [3.0, 10.0]},
    "crr": HORIZONS | {"inverse_temperature": [3.0, 10.0]},
    "flat-cql": HORIZONS | {"alpha": [0.3, 3.0]},
    "decision-transformer": {"learning_rate": [0.003, 0.01], "quantile": [0.25, 0.5, 0.9, 0.99]},
    "online": {"gamma": [0.0, 0.5, 0.8, 1.0], "epsilon": [0.1, 0.3]},
}
GRIDS = {"paper": BOTH_SUITES | PAPER, "course": BOTH_SUITES | COURSE, "review": REVIEW}

load_dataset = cache(ednet_gym.load_dataset)


def settings_of(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def best_setting(tried: dict[str, list[float]]) -> str:
    """The setting whose scores on the tasks are best, by the statistic that ranks the boards.

    If most settings fail on a task, a score above 0 there is luck, so that task is left out. If
    that is so on every task, the plain mean decides.
    """
    scores = np.array(list(tried.values()))
    learned = scores[:, np.median(scores, axis=0) > 0]
    ranking = [overall_score(row[:, None]) for row in learned] if learned.size else scores.mean(1)
    return list(tried)[int(np.argmax(ranking))]


def save(policy: Any, stem: Path) -> None:
    """A table goes in an .npy file, and any other policy in a pickle."""
    if isinstance(policy, np.ndarray):
        np.save(stem.with_suffix(".npy"), policy)
    else:
        stem.with_suffix(".pkl").write_bytes(cloudpickle.dumps(policy))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=GRIDS, default="paper")
    parser.add_argument("--policies", type=Path, help="an existing folder to save each policy in")
    parser.add_argument("agents", nargs="*")
    arguments = parser.parse_args()
    grids, rows = GRIDS[arguments.suite], csv.writer(sys.stdout, lineterminator="\n")
    if untuned := set(arguments.agents) - set(grids):
        parser.error(f"{untuned.pop()!r} has no grid; choose from {', '.join(grids)}")

    rows.writerow(["agent", "setting", "task", "normalized"])
    for name in arguments.agents or grids:
        agent = find_agent(name, find_suite(arguments.suite))
        train = load_function(agent.source, agent.path, "train", "data, seed")
        tried: dict[str, list[float]] = {}
        for number, setting in enumerate(settings_of(grids[name])):
            scores = []
            for task in TASKS[arguments.suite]:
                policy = train(load_dataset(task, SEED), SEED, **{**agent.params, **setting})
                if isinstance(policy, Iterator):
                    *_, (_, policy) = policy
                scores.append(ednet_gym.normalized_score(policy, task, SEED))
                rows.writerow([name, json.dumps(setting), task, f"{scores[-1]:.2f}"])
                sys.stdout.flush()
                if arguments.policies:
                    save(policy, arguments.policies / f"{name}_{number}_{task}_{SEED}")
            tried[json.dumps(setting)] = scores
        best = best_setting(tried)
        print(f"{name}: {best} scores {np.round(tried[best], 1)}", file=sys.stderr)


if __name__ == "__main__":
    main()
