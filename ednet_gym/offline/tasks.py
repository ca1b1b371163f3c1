"""Offline tasks: an environment, and the policy that logged a dataset in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ednet_gym._types import Array, StrPath
from ednet_gym.bundled import FAMILIES, find_model, load_mdp, original_id
from ednet_gym.errors import EdNetError, require_choice, require_whole
from ednet_gym.mdp.arrays import normalized, row_numbers
from ednet_gym.mdp.model import MDP
from ednet_gym.mdp.policies import policy_table, random_policy, softened
from ednet_gym.offline.dataset import MAX_STEPS, Dataset, read_dataset, select_rows
from ednet_gym.offline.medium import medium_policy

SIMULATED = ("behavior", "random", "medium")
LOGGED = "logged"
TASKS = {f"{family}-{kind}-v0": (family, kind) for family in FAMILIES for kind in SIMULATED}
SEEDS = range(5)

EPISODES = 500
STEPS = 200
MAX_EPISODES = 100_000
MEDIUM_EPSILON = 0.2


@dataclass(frozen=True)
class Task:
    name: str
    model: str  # an environment id, or a folder's absolute path
    kind: str

    def mdp(self, students: str = "original") -> MDP:
        return load_mdp(self.model, students=students)


def find_task(name: str, model: StrPath | None = None) -> Task:
    """A bundled task by id; or, with `model`, that folder's task of the kind named."""
    if model is None:
        if name == LOGGED:
            raise EdNetError(
                "The logged task needs a model that you built: bundled ones hold no student's rows."
            )
        require_choice("task", name, TASKS)
        return Task(name, original_id(TASKS[name][0]), TASKS[name][1])
    kind = TASKS[name][1] if name in TASKS else name.removeprefix("custom-")
    require_choice("task", kind, (*SIMULATED, LOGGED))
    return Task(f"custom-{kind}", str(find_model(model).path), kind)


def load_dataset(
    task: StrPath, seed: int = 0, *, episodes: int | None = None, model: StrPath | None = None
) -> Dataset:
    """A task's dataset, or a file written by `Dataset.save`.

    Args:
        task: An id such as "base-behavior-v0". With `model`: "behavior", "random", "medium" or
            "logged". Only "logged" is real; the others are simulated from the fitted model.
        seed: The same seed gives the same bytes.
        episodes: How many; fewer are a subset of more. 500 by default, and all for "logged".
        model: A folder written by `ednet-gym build`.
    """
    if not isinstance(task, str) or task.endswith(".npz") or _is_saved(task, model):
        if (seed, episodes, model) != (0, None, None):
            raise EdNetError("A saved dataset opens whole: it takes no seed, episodes or model.")
        return read_dataset(Path(task))
    return task_dataset(find_task(task, model), seed, episodes)


def _is_saved(task: str, model: StrPath | None) -> bool:
    return model is None and task not in TASKS and Path(task).is_file()


def task_dataset(task: Task, seed: int, episodes: int | None = None) -> Dataset:
    require_whole("seed", seed, 0)
    require_episodes(episodes)
    if task.kind == LOGGED:
        return _logged(task, seed, episodes)
    mdp, episodes = task.mdp(), episodes or EPISODES
    policy = _logging_policy(task, mdp)
    blocks = [
        mdp.sampler.rollout(
            policy, EPISODES, STEPS, np.random.PCG64([seed, SIMULATED.index(task.kind), block])
        )
        for block in range(-(-episodes // EPISODES))
    ]
    actions, next_states, outcomes, _ = (
        np.concatenate(column)[:episodes].ravel() for column in zip(*blocks, strict=True)
    )
    offsets = np.arange(episodes + 1) * STEPS
    return trajectory_dataset(
        mdp, policy, offsets, actions, outcomes, next_states, task=task.name, model=task.model
    )


def require_episodes(episodes: int | None) -> None:
    if episodes is not None:
        require_whole("episodes", episodes, 1)
        if episodes > MAX_EPISODES:
            raise EdNetError(f"episodes is {episodes:,}, and the limit is {MAX_EPISODES:,}.")


def trajectory_dataset(
    mdp: MDP,
    policy: Array | None,
    offsets: Array,
    actions: Array,
    outcomes: Array,
    next_states: Array,
    **labels: Any,
) -> Dataset:
    """Episodes from the start state, logged by `policy` or, if None, by real students."""
    states = np.roll(next_states, 1)
    states[offsets[:-1]] = 0
    return Dataset(
        episodes=row_numbers(offsets),
        states=states,
        actions=actions,
        outcomes=outcomes,
        rewards=mdp.payouts[actions, outcomes],
        next_states=next_states,
        propensities=(_estimated_policy(mdp) if policy is None else policy)[states, actions],
        available=mdp.available,
        state_bins=mdp.states,
        features=mdp.features,
        bins=mdp.bins,
        gamma=mdp.gamma,
        model_fingerprint=mdp.tables.fingerprint,
        propensities_estimated=policy is None,
        **labels,
    )


def _logging_policy(task: Task, mdp: MDP) -> Array:
    if task.kind == "behavior":
        return mdp.behavior
    if task.kind == "random":
        return random_policy(mdp.available)
    # Bundled models carry the policy, so that their datasets do not depend on a solver.
    folder = find_model(task.model)
    fixed = folder.arrays("medium")["policy"] if folder.has("medium") else medium_policy(mdp)
    return softened(policy_table(fixed, mdp), mdp.available, MEDIUM_EPSILON)


def _estimated_policy(mdp: MDP) -> Array:
    """The model's behavior policy, making room for logged actions that it does not offer."""
    unoffered = np.where(mdp.available, 0, normalized(mdp.support))
    policy: Array = unoffered + mdp.behavior * (1 - unoffered.sum(axis=1, keepdims=True))
    return policy


def _logged(task: Task, seed: int, episodes: int | None) -> Dataset:
    folder = find_model(task.model)
    if not folder.has("trajectories"):
        raise EdNetError(f"{folder.path} holds no trajectories: it was built without them.")
    if folder.provenance["steps"] > MAX_STEPS:
        raise EdNetError(f"{folder.path} has over {MAX_STEPS:,} steps, the limit for a dataset.")
    data = trajectory_dataset(
        task.mdp(), None, **folder.arrays("trajectories"), task=task.name, model=task.model
    )
    if episodes is None:
        return data
    if episodes > data.n_episodes:
        raise EdNetError(f"episodes is {episodes:,}, but {data.n_episodes:,} students were logged.")
    ranks = np.random.PCG64(seed).random_raw(data.n_episodes).argsort().argsort()
    return select_rows(data, (ranks < episodes)[data.episodes])
