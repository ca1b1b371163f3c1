"""A dataset in the forms that pandas, d3rlpy, Minari and Gymnasium take."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from ednet_gym.core.actions import EPISODE_STEPS
from ednet_gym.core.errors import EdNetError, import_extra
from ednet_gym.core.formats import content_hash
from ednet_gym.core.registry import CUSTOM_ID
from ednet_gym.core.suite import environment_ids, find_source
from ednet_gym.core.types import Array

if TYPE_CHECKING:
    from ednet_gym.datasets.dataset import Dataset

_FRAME_COLUMNS = {
    "episode": "episodes",
    "step": "steps",
    "state": "states",
    "action": "actions",
    "outcome": "outcomes",
    "reward": "rewards",
    "next_state": "next_states",
    "propensity": "propensities",
    "truncated": "truncated",
    "terminated": "terminated",
}
_EPISODES_AT_ONCE = 100


def to_pandas(data: "Dataset") -> Any:
    import pandas as pd

    columns = {heading: getattr(data, name, None) for heading, name in _FRAME_COLUMNS.items()}
    frame = pd.DataFrame({name: column for name, column in columns.items() if column is not None})
    frame.attrs = {"task": data.task, "propensities_estimated": data.propensities_estimated}
    return frame


def to_d3rlpy(data: "Dataset", observation: str) -> Any:
    d3rlpy = import_extra("d3rlpy", "d3rlpy")
    data._require_room(len(data) + data.n_episodes, observation, "d3rlpy's replay buffer")
    episodes = []
    for rows, observations in _episodes(
        data, lambda rows, after: data._observe(rows, observation, after)
    ):
        # d3rlpy takes a transition's next observation from the next row, so a truncated episode
        # gets one more, for its final state. That row's action and reward are never trained on.
        terminated = bool(data.terminated[rows][-1])
        size = len(observations) - terminated
        episodes.append(
            d3rlpy.dataset.Episode(
                observations=_as_floats(observations[:size]),
                actions=np.append(data.actions[rows], 0)[:size, None],
                rewards=np.append(data.rewards[rows], 0).astype(np.float32)[:size, None],
                terminated=terminated,
            )
        )
    first = episodes[0]
    return d3rlpy.dataset.ReplayBuffer(
        d3rlpy.dataset.InfiniteBuffer(),
        episodes=episodes,
        # With all of this given, d3rlpy neither guesses nor logs.
        observation_signature=first.observation_signature,
        action_signature=first.action_signature,
        reward_signature=first.reward_signature,
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=data.n_actions,
    )


def make_env(data: "Dataset", options: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    model = data._source_model("An environment")
    defaults: dict[str, Any] = {"observation": data.flat_observation, **data.model_options}
    if data.step_limit != model.episode_length:
        defaults["max_episode_steps"] = data.step_limit
    if data.model in environment_ids():
        return gymnasium.make(data.model, **{**defaults, **options})
    return gymnasium.make(CUSTOM_ID, **{"model": data.model, **defaults, **options})


def to_minari(data: "Dataset", dataset_id: str | None, observation: str) -> Any:
    minari = import_extra("minari", "minari")
    env, steps = make_env(data, {"observation": observation}), data.step_limit or EPISODE_STEPS
    if dataset_id is None:
        name = data.task.removesuffix("-v0")
        content = content_hash(data.fingerprint, data._settings, steps)
        dataset_id = f"ednet/{name}-{observation}-{content[:8]}-v0"
        if dataset_id in minari.list_local_datasets():  # the id is a hash, so this is the same data
            return minari.load_dataset(dataset_id)
    elif not isinstance(dataset_id, str) or not re.fullmatch(
        r"([\w-]{2,}/)*[\w-]+-v\d+", dataset_id
    ):
        # Minari would fail half way, and leave a folder that breaks its whole store.
        raise EdNetError(
            f"A Minari id looks like 'name-v0' or 'group/name-v0', not {dataset_id!r}."
        )
    elif dataset_id in minari.list_local_datasets():
        raise EdNetError(f"Minari already holds {dataset_id!r}. Choose another id.")
    data._require_room(len(data) + data.n_episodes, observation, "Minari's episodes")

    observed = _episodes(data, lambda rows, after: data._observe(rows, observation, after))
    masked = _episodes(data, data._action_masks)
    buffers: list[Any] = []
    for (rows, observations), (_, masks) in zip(observed, masked, strict=True):
        infos = {"action_mask": masks}
        if data.propensities is not None:
            # Infos have a row for the reset, which no action led to.
            infos["propensity"] = np.append(1.0, data.propensities[rows])
        buffers.append(
            minari.data_collector.EpisodeBuffer(
                id=len(buffers),
                observations=observations,
                actions=data.actions[rows],
                rewards=data.rewards[rows],
                terminations=data.terminated[rows],
                truncations=data.truncated[rows],
                infos=infos,
            )
        )
    suite = find_source(data.model).suite
    zero, hundred = suite.scorer.episode_scale(data._source_model("Minari"), steps)
    description = (
        f"{_origin(data)} The reference scores are the undiscounted returns of the random policy "
        f"and of {suite.hundred}, in episodes of at most {steps:,} steps."
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*is set to None")  # author and such
        return minari.create_dataset_from_buffers(
            dataset_id,
            buffers,
            env=env,
            algorithm_name=data.task,
            description=description,
            ref_min_score=zero,
            ref_max_score=hundred,
        )


def _origin(data: "Dataset") -> str:
    if data.propensities_estimated:
        return "Logged trajectories, with estimated propensities."
    propensities = "no" if data.propensities is None else "exact"
    origin = f"Episodes in a model fitted to tutoring logs, with {propensities} propensities."
    return f"{origin} Note that {data.no_estimate}." if data.no_estimate else origin


def _episodes(
    data: "Dataset", look: Callable[[Array, bool], Array]
) -> Iterator[tuple[slice, Array]]:
    """Yield each episode's rows, and what `look` gives before each step and after the last."""
    for episode in range(0, data.n_episodes, _EPISODES_AT_ONCE):
        offsets = data._offsets[episode : episode + _EPISODES_AT_ONCE + 1]
        before, final = look(np.arange(offsets[0], offsets[-1]), False), look(offsets[1:] - 1, True)
        for number, (first, end) in enumerate(pairwise(offsets)):
            own = before[first - offsets[0] : end - offsets[0]]
            yield slice(first, end), np.concatenate([own, final[number : number + 1]])


def _as_floats(observations: Array) -> Array:
    """Make each observation a row of floats, since d3rlpy does not take scalars."""
    rows = observations[:, None] if observations.ndim == 1 else observations
    return rows.astype(np.float32, copy=False)
