"""Make the candidates of an estimators' board: python -m scripts.estimator_candidates review

Give `tabular` for the other board. Its Course candidates are some of the policies that
scripts/tune.py trains, and those of the paper's task are read from the leaderboard's entries.
Review's candidates are regressions of the reward, which this file fits in a few seconds.

After making new candidates, submit every estimator on that board again.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ednet_gym import load_dataset
from ednet_gym.agents.loading import load_function
from ednet_gym.agents.registry import find_agent
from ednet_gym.core.files import data_path, write_files
from ednet_gym.core.registry import find_suite
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.leaderboard.candidates import Origin, candidate_files, published_folder
from ednet_gym.leaderboard.networks import Network, RewardMemory, on_grid
from ednet_gym.leaderboard.views import REVIEW_ESTIMATORS, TABULAR_ESTIMATORS
from scripts.tune import GRIDS, SEED, settings_of

SCORED_SEEDS = range(5, 10)

COURSE_TASKS = [f"course-{kind}-v0" for kind in ("students", "tutors", "confounded")]
COURSE_AGENTS = [
    "myopic",
    "pessimistic",
    "model-based",
    "bc",
    "double-dqn",
    "bcq",
    "cql",
    "sac",
    "iql",
]
SETTINGS = (0, 5, 7)  # places in each agent's grid; the built-in estimators were tuned on others

PAPER_BOARD, PAPER_TASK = data_path("leaderboards") / "paper", "base-behavior-v0"
PAPER_ENTRIES = [
    *("behavior-cloning", "constant", "myopic", "policy-iteration", "pessimistic", "spibb"),
    *("pooled", "bc", "dqn", "double-dqn", "bcq", "cql", "sac"),
]
PAPER_SEEDS = (0, 1)

REVIEW_TASKS = [f"review-{kind}-v0" for kind in ("tutors", "random", "confounded")]
# Each combination of these gives one candidate, so that they range from poor to good.
REVIEW_EPISODES = (50, 1000)
REVIEW_UNITS = (8, 24)
REVIEW_VARIANTS: list[dict[str, Any]] = [
    {"period": 1},
    {"period": 3},
    {"period": 3, "epsilon": 0.3},
    {"period": 12, "epsilon": 0.1},
    {"period": 3, "memory": True},
    {"period": 12, "memory": True},
]


def course_policies(task: str, trained: Path | None) -> Iterator[tuple[Origin, Array]]:
    for name, number in product(COURSE_AGENTS, SETTINGS):
        settings = list(settings_of(GRIDS["course"][name]))[number]
        if trained:
            policy = np.load(trained / f"{name}_{number}_{task}_{SEED}.npy")
        else:
            agent = find_agent(name, find_suite("course"))
            train = load_function(agent.source, agent.path, "train", "data, seed")
            policy = train(load_dataset(task, SEED), SEED, **{**agent.params, **settings})
        yield Origin(agent=name, settings=json.loads(json.dumps(settings)), seed=SEED), policy


def paper_policies() -> Iterator[tuple[Origin, Array]]:
    for name, seed in product(PAPER_ENTRIES, PAPER_SEEDS):
        with np.load(PAPER_BOARD / "entries" / name / "policies.npz") as policies:
            yield Origin(agent=name, settings={}, seed=seed), policies[f"{PAPER_TASK}_{seed}"]


def review_policies(task: str) -> Iterator[tuple[Origin, Network]]:
    for episodes in REVIEW_EPISODES:
        data = load_dataset(task, SEED, episodes=episodes)
        inputs = chosen_inputs(data)
        for number, (units, variant) in enumerate(product(REVIEW_UNITS, REVIEW_VARIANTS)):
            settings = {"units": units, "weights_seed": episodes + number, **variant}
            network = regression(inputs, data.rewards, **settings)
            settings["episodes"] = episodes
            yield Origin(agent="regression", settings=settings, seed=SEED), network


def chosen_inputs(data: Dataset) -> Array:
    """For each logged step, the row of the question that was asked, with the memory's inputs."""
    memory, rewards, inputs = RewardMemory(data.n_episodes), np.zeros(data.n_episodes), []
    for rows in np.arange(len(data)).reshape(data.n_episodes, -1).T:
        seen = memory.inputs(data._observe(rows, "questions"), rewards)
        inputs.append(seen[np.arange(len(rows)), data.actions[rows]])
        rewards = data.rewards[rows]
    return np.stack(inputs, axis=1).reshape(len(data), -1)


def regression(
    inputs: Array,
    rewards: Array,
    units: int,
    weights_seed: int,
    period: int,
    epsilon: float = 0.0,
    memory: bool = False,
) -> Network:
    """Fit a network whose outputs add up to the reward of every `period` steps.

    The hidden layer is random, so the output layer is a ridge regression.
    """
    inputs = inputs if memory else inputs[:, :-2]
    random = np.random.default_rng(weights_seed)
    directions = random.normal(size=(inputs.shape[1], units)) / (inputs.std(axis=0)[:, None] + 0.01)
    hidden = on_grid(directions / 2)
    biases = on_grid(random.normal(size=units) - inputs.mean(axis=0) @ hidden)
    sums = np.maximum(inputs @ hidden + biases, 0).reshape(-1, period, units).sum(axis=1)
    sums -= sums.mean(axis=0)
    paid = rewards.reshape(-1, period).sum(axis=1)
    output = np.linalg.solve(sums.T @ sums + np.eye(units), sums.T @ paid)
    output = on_grid(output / np.abs(output).max())  # only the order of the questions matters
    return Network(hidden, biases, output, np.array(epsilon), np.array(memory))


def distinct(policies: Iterable[tuple[Origin, Array]]) -> list[tuple[Origin, Array]]:
    first: dict[bytes, tuple[Origin, Array]] = {}
    for origin, policy in policies:
        first.setdefault(policy.astype(float).tobytes(), (origin, policy))
    return list(first.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("board", choices=["review", "tabular"])
    parser.add_argument(
        "--trained", type=Path, help="a folder written by tune.py --policies, to skip the training"
    )
    arguments = parser.parse_args()
    policies: dict[str, list[Any]]
    if arguments.board == "review":
        folder = published_folder(REVIEW_ESTIMATORS)
        policies = {task: list(review_policies(task)) for task in REVIEW_TASKS}
    else:
        folder = published_folder(TABULAR_ESTIMATORS)
        policies = {t: distinct(course_policies(t, arguments.trained)) for t in COURSE_TASKS}
        policies[PAPER_TASK] = distinct(paper_policies())
    files = candidate_files(policies, SCORED_SEEDS)
    write_files({folder / name: content for name, content in files.items()})
    print({task: len(found) for task, found in policies.items()})


if __name__ == "__main__":
    main()
