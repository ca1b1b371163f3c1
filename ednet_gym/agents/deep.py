"""Trains a discrete d3rlpy algorithm on a dataset, without printing or writing any file."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from ednet_gym.core.errors import EdNetError, import_extra, require_whole
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.datasets.states import TabularDataset
from ednet_gym.user_policies import remember_syllabus


def train_d3rlpy(config: Any, data: Dataset, seed: int, steps: int) -> Any:
    """Train a d3rlpy algorithm, and return a policy that takes only available actions.

    d3rlpy has no action masks, so this function adds them on the Course and the paper's suite. The
    network gets outputs only for the actions in the dataset, so that no target depends on an
    untrained output. The policy then takes the best available action in each state. Training uses
    every step, even one whose action is never available.

    Args:
        config: The config of a discrete Q-learning algorithm or of `DiscreteBC`. Its scalers are
            fitted to the data in a copy, so your config does not change.
        data: The dataset to learn from. The value of the next state counts after a truncated step,
            but not after a terminated one.
        seed: The seed of the network, the batches, and Python's, NumPy's and PyTorch's generators.
        steps: The number of gradient updates.

    Returns:
        An array with one action for each state. On Review, which has no table of states and no
        unavailable actions, it returns the trained learner, as `fit_d3rlpy` does.

    Raises:
        EdNetError: The config is of another kind, or a scaler divides by zero.

    Example:
        >>> import d3rlpy, ednet_gym
        >>> data = ednet_gym.load_dataset("base-random-v0", seed=100, episodes=5)
        >>> ednet_gym.train_d3rlpy(d3rlpy.algos.DiscreteCQLConfig(), data, seed=0, steps=10).shape
        (65,)
    """
    if not isinstance(data, TabularDataset):
        return fit_d3rlpy(config, data, seed, steps)
    logged, renumbered = np.unique(data.actions, return_inverse=True)
    compact = replace(
        data, actions=renumbered, available=data.available[:, logged], action_table=None
    )
    learner = fit_d3rlpy(config, compact, seed, steps)

    observations = data.observations("onehot")
    actions: Array = logged[learner.predict(observations)]
    blocked = ~data.available[np.arange(data.n_states), actions]
    if blocked.any():
        scores = np.full((blocked.sum(), data.n_actions), np.finfo(float).min)
        scores[:, logged] = _preferences(learner, observations[blocked], len(logged))
        actions[blocked] = np.where(data.available[blocked], scores, -np.inf).argmax(axis=1)
    return actions


def fit_d3rlpy(config: Any, data: Dataset, seed: int, steps: int) -> Any:
    """Train a d3rlpy algorithm, and return the learner, which you can score, save or fine-tune.

    The learner has an output for every action of the environment, even one that was never logged
    or is unavailable. For a policy that avoids those, use `train_d3rlpy`.

    Args:
        config: The config of a discrete Q-learning algorithm or of `DiscreteBC`. Its scalers are
            fitted to the data, in a copy that the learner keeps.
        data: The dataset to learn from.
        seed: The seed of the network, the batches, and Python's, NumPy's and PyTorch's generators.
        steps: The number of gradient updates.

    Returns:
        The trained learner. It takes "flat" observations on Review and "onehot" ones elsewhere.
        Every scoring function accepts it as a policy.

    Raises:
        EdNetError: The config is of another kind, or a scaler divides by zero.

    Example:
        >>> import d3rlpy, ednet_gym
        >>> data = ednet_gym.load_dataset("base-random-v0", seed=100, episodes=5)
        >>> learner = ednet_gym.fit_d3rlpy(d3rlpy.algos.DQNConfig(), data, seed=0, steps=10)
        >>> learner.grad_step, learner.action_size == data.n_actions
        (10, True)
    """
    *_, (_, learner) = d3rlpy_checkpoints(config, data, seed, steps, points=1)
    return learner


def d3rlpy_checkpoints(
    config: Any, data: Dataset, seed: int, steps: int, points: int = 10
) -> Iterator[tuple[int, Any]]:
    """Train as `fit_d3rlpy` does, and pause along the way so that the learner can be scored.

    An agent gets a learning curve by writing `yield from d3rlpy_checkpoints(...)` in its `train`.

    Args:
        config: The config of a discrete Q-learning algorithm or of `DiscreteBC`.
        data: The dataset to learn from.
        seed: The seed of the network, the batches, and Python's, NumPy's and PyTorch's generators.
        steps: The number of gradient updates in all.
        points: The number of pauses. They are evenly spaced, and the last is at the end.

    Returns:
        An iterator over pairs of the number of updates so far and the learner. Every pair holds
        the same learner, which goes on training when you ask for the next pair.

    Raises:
        EdNetError: The config is of another kind, or a scaler divides by zero.

    Example:
        >>> import d3rlpy, ednet_gym
        >>> data = ednet_gym.load_dataset("base-random-v0", seed=100, episodes=5)
        >>> config = d3rlpy.algos.DQNConfig()
        >>> [step for step, _ in ednet_gym.d3rlpy_checkpoints(config, data, 0, steps=9, points=3)]
        [3, 6, 9]
    """
    require_whole("steps", steps, 1)
    require_whole("points", points, 1)
    d3rlpy = import_extra("d3rlpy", "d3rlpy")
    d3rlpy.seed(seed)
    learner = _new_learner(d3rlpy, config)
    _fit_scalers(learner, data)
    batches = _Batches(data, learner)
    learner.create_impl(batches.observation_shape, data.n_actions)
    remember_syllabus(learner, data)
    random = np.random.default_rng(seed)
    pauses = {steps * point // points for point in range(1, points + 1)}
    for step in range(steps):
        learner.impl.update(batches.at(random.integers(len(data), size=config.batch_size)), step)
        if step + 1 in pauses:
            learner.set_grad_step(step + 1)
            yield step + 1, learner


def _new_learner(d3rlpy: Any, config: Any) -> Any:
    if isinstance(config, d3rlpy.base.LearnableConfig):
        # Without a copy, the config would keep these scalers when it is used on another dataset.
        learner = deepcopy(config).create(device="cpu:0")
        is_discrete = learner.get_action_type() == d3rlpy.ActionSpace.DISCRETE
        learns = not isinstance(learner, d3rlpy.algos.DiscreteRandomPolicy)
        if is_discrete and learns and isinstance(learner, d3rlpy.algos.QLearningAlgoBase):
            return learner
    raise EdNetError(
        "Give the config of a discrete d3rlpy algorithm that learns from single steps, such as "
        f"DiscreteCQLConfig(), not {type(config).__name__}. For a decision transformer, call "
        "d3rlpy's own fit on data.to_d3rlpy()."
    )


def _fit_scalers(learner: Any, data: Dataset) -> None:
    scalers = (learner.observation_scaler, learner.reward_scaler)
    if unfitted := [scaler for scaler in scalers if scaler and not scaler.built]:
        buffer = data.to_d3rlpy()
        for scaler in unfitted:
            scaler.fit_with_transition_picker(buffer.episodes, buffer.transition_picker)


class _Batches:
    """Makes d3rlpy's batches of scaled tensors directly from a dataset.

    d3rlpy's own sampler collects a batch one step at a time in Python, which takes longer than the
    update does. It also holds every observation in memory.
    """

    def __init__(self, data: Dataset, learner: Any) -> None:
        self._torch = import_extra("torch", "d3rlpy")
        self._batch_type = import_extra("d3rlpy", "d3rlpy").TorchMiniBatch
        self._data, self._scaler = data, learner.observation_scaler
        self.observation_shape = data.observation_space(data.flat_observation).shape
        self._rewards = self._scaled(data.rewards[:, None], learner.reward_scaler)
        next_actions = np.where(data._last, 0, np.roll(data.actions, -1))
        self._actions, self._next_actions, self._terminals = (
            column[:, None].astype(np.float32)
            for column in (data.actions, next_actions, data.terminated)
        )

    def _scaled(self, values: Array, scaler: Any) -> Array:
        scaled: Array = values.astype(np.float32)
        if scaler:
            scaled = scaler.transform(self._torch.from_numpy(scaled)).numpy()
        if not np.isfinite(scaled).all():
            raise EdNetError(
                f"{type(scaler).__name__} divides by zero, because an input never varies in this "
                "dataset. Use another scaler, or none."
            )
        return scaled

    def _tensor(self, seen: Array) -> Any:
        return self._torch.from_numpy(self._scaled(seen, self._scaler) if self._scaler else seen)

    def at(self, rows: Array) -> Any:
        batch = self._data.batch(rows)
        batch.next_observations[batch.terminated] = 0  # d3rlpy's own sampler blanks these too

        def picked(values: Array) -> Any:
            return self._torch.from_numpy(values.take(rows, axis=0))

        return self._batch_type(
            observations=self._tensor(batch.observations),
            actions=picked(self._actions),
            rewards=picked(self._rewards),
            next_observations=self._tensor(batch.next_observations),
            next_actions=picked(self._next_actions),
            returns_to_go=self._torch.zeros(len(rows), 1),  # no discrete algorithm reads them
            terminals=picked(self._terminals),
            intervals=self._torch.ones(len(rows), 1),
            device="cpu:0",
        )


def _preferences(learner: Any, observations: Array, n_actions: int) -> Any:
    """Return each action's Q-value, or its logit if the algorithm has no Q-function."""
    if hasattr(learner.impl.modules, "q_funcs"):
        every = np.arange(n_actions)[:, None].repeat(len(observations), axis=1)
        return np.column_stack([learner.predict_value(observations, actions) for actions in every])
    inputs = import_extra("torch", "d3rlpy").from_numpy(observations)
    if learner.observation_scaler:
        inputs = learner.observation_scaler.transform(inputs)
    return learner.impl.modules.imitator(inputs).logits.detach().numpy()
