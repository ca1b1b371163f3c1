"""Training a discrete d3rlpy algorithm on a dataset: seeded, quiet, masked, writing no files."""

from dataclasses import replace
from typing import Any

import numpy as np

from ednet_gym._types import Array
from ednet_gym.errors import require_whole
from ednet_gym.extras import import_extra
from ednet_gym.offline.dataset import Dataset


def train_d3rlpy(config: Any, data: Dataset, seed: int, steps: int) -> Array:
    """Make `steps` updates of `config.create()` on one-hot observations, and return its actions.

    d3rlpy has no action masks. The network gets outputs only for actions that were logged, so that
    no target can lean on an untrained one, and each state's final choice is among its available
    actions. Steps whose action is available nowhere are still learned from.
    """
    require_whole("steps", steps, 1)
    d3rlpy = import_extra("d3rlpy", "d3rlpy")
    d3rlpy.seed(seed)
    logged, renumbered = np.unique(data.actions, return_inverse=True)
    compact = replace(data, actions=renumbered, available=data.available[:, logged])
    batches = _Batches(compact.to_d3rlpy(), d3rlpy.dataset.TransitionMiniBatch)

    observations = data.observations("onehot")
    model = config.create(device="cpu:0")
    model.create_impl(observations.shape[1:], len(logged))
    random = np.random.default_rng(seed)
    for _ in range(steps):
        model.update(batches.at(random.integers(len(data), size=config.batch_size)))

    actions: Array = logged[model.predict(observations)]
    blocked = ~data.available[np.arange(data.n_states), actions]
    if blocked.any():
        scores = np.full((blocked.sum(), data.n_actions), np.finfo(float).min)
        scores[:, logged] = _preferences(model, observations[blocked], len(logged))
        actions[blocked] = np.where(data.available[blocked], scores, -np.inf).argmax(axis=1)
    return actions


class _Batches:
    """A replay buffer's transitions as arrays. d3rlpy's own sampler visits them one by one in
    Python, which takes longer than the update does.
    """

    def __init__(self, buffer: Any, batch_type: Any) -> None:
        episodes = buffer.episodes
        self._observations, self._actions, self._rewards = (
            np.concatenate([getattr(episode, name) for episode in episodes]).astype(np.float32)
            for name in ("observations", "actions", "rewards")
        )
        final_rows = np.cumsum([episode.size() for episode in episodes]) - 1
        self._rows = np.delete(np.arange(len(self._actions)), final_rows)
        self._batch_type = batch_type

    def at(self, transitions: Array) -> Any:
        rows = self._rows[transitions]
        ones = np.ones((len(rows), 1), dtype=np.float32)
        return self._batch_type(
            observations=self._observations[rows],
            actions=self._actions[rows],
            rewards=self._rewards[rows],
            next_observations=self._observations[rows + 1],
            next_actions=self._actions[rows + 1],
            terminals=0 * ones,
            intervals=ones,
            transitions=[],
        )


def _preferences(model: Any, observations: Array, n_actions: int) -> Any:
    """Q-values, or the logits of an algorithm that has none."""
    if hasattr(model.impl.modules, "q_funcs"):
        every = np.arange(n_actions)[:, None].repeat(len(observations), axis=1)
        return np.column_stack([model.predict_value(observations, actions) for actions in every])
    torch = import_extra("torch", "d3rlpy")
    return model.impl.modules.imitator(torch.from_numpy(observations)).logits.detach().numpy()
