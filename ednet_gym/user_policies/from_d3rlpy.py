"""Makes a `Policy` of a trained d3rlpy model."""

import math
from collections import deque
from typing import Any

import numpy as np

from ednet_gym.core.arrays import normalized
from ednet_gym.core.errors import EdNetError, import_extra
from ednet_gym.core.policies import (
    Policy,
)
from ednet_gym.core.spaces import Spaces
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.user_policies.libraries import (
    ROWS_AT_ONCE,
    is_from,
    other_observations,
    require_actions,
)


def d3rlpy_policy(given: Any, spaces: Spaces, observation: str | None) -> Policy:
    """Wrap a d3rlpy model. The shape of its input shows which kind of observation it takes."""
    is_transformer = is_from("d3rlpy.algos.transformer", given)
    model = getattr(given, "algo", given)
    if is_transformer and model is given:
        raise EdNetError(
            "A decision transformer needs a return to aim at. Give the policy as "
            "model.as_stateful_wrapper(target_return=...)."
        )
    if getattr(model, "impl", None) is None:
        raise EdNetError("The d3rlpy model has not been fitted.")
    require_actions(model.action_size, spaces)
    shape = tuple(model.observation_shape)
    kinds = [observation] if observation else [spaces.flat_observation, *spaces.observation_kinds]
    for kind in kinds:
        if (spaces.observation_space(kind).shape or (1,)) != shape:
            continue
        if is_transformer:
            return _Transformer(given, kind, spaces.n_actions)
        return spaces.function_policy(
            lambda seen: model.predict(seen.reshape(-1, *shape).astype(np.float32)), kind
        )
    raise other_observations(shape)


class _Transformer(Policy):
    """Acts as d3rlpy's wrapper of a decision transformer does, but in many episodes at once."""

    def __init__(self, wrapper: Any, observation: str, n_actions: int) -> None:
        super().__init__(n_actions, observation, stateful=True)
        self._model, self._sampler = wrapper.algo, wrapper._action_sampler
        self._target_return = float(wrapper._target_return)

    def reset(self, count: int) -> None:
        self._to_go, self._step = np.full(count, self._target_return), 0
        # The last steps' observations, actions, returns to go and times. Zeros pad the start.
        size, shape = self._model.config.context_size, self._model.observation_shape
        padding = (np.zeros((count, *shape), dtype=np.float32), *np.zeros((3, count)))
        self._context = deque([padding] * size, maxlen=size)

    def choose(self, observations: Array, last: Step) -> Array:
        if self._step:
            self._context[-1][1][:] = last.actions  # the newest action was not known until now
        self._step += 1
        self._to_go = self._to_go - last.rewards
        actions = np.zeros(len(observations), dtype=np.int64)
        time = np.full(len(actions), min(self._step, self._model.config.max_timestep))
        inputs = observations.reshape(-1, *self._model.observation_shape)
        self._context.append((inputs, actions, self._to_go, time))
        running = np.flatnonzero(~last.terminated)
        parts = np.array_split(running, math.ceil(len(running) / ROWS_AT_ONCE))
        answers = self._answers(np.vstack([self._logits(rows) for rows in parts]))
        everyone = np.full((len(observations), *answers.shape[1:]), answers[0])
        everyone[running] = answers  # the answers for ended episodes are ignored
        return everyone

    def _answers(self, logits: Array) -> Array:
        samplers = import_extra("d3rlpy", "d3rlpy").algos
        if type(self._sampler) is samplers.GreedyTransformerActionSampler:
            return logits.argmax(axis=1)
        if type(self._sampler) is samplers.SoftmaxTransformerActionSampler:
            # This sampler draws from NumPy's global generator, so a score would never repeat. The
            # rollout is given its probabilities instead, and draws from a seeded stream.
            shifted = logits - logits.max(axis=1, keepdims=True)
            weights = np.exp(shifted.astype(float) / self._sampler._temperature)
            return np.pad(normalized(weights), ((0, 0), (0, self.n_actions - weights.shape[1])))
        return np.array([self._sampler(row) for row in logits])

    def _logits(self, rows: Array) -> Any:
        torch, config = import_extra("torch", "d3rlpy"), self._model.config
        observations, actions, to_go, times = (
            torch.tensor(
                np.stack([step[rows] for step in column], axis=1),
                dtype=torch.float32,
                device=self._model.impl.device,
            )
            for column in zip(*self._context, strict=True)
        )
        if config.observation_scaler:
            observations = config.observation_scaler.transform(observations)
        if config.reward_scaler:
            to_go = config.reward_scaler.transform(to_go)
        network, is_padding = self._model.impl.modules.transformer.eval(), (times == 0).float()
        with torch.no_grad():
            _, logits = network(observations, actions, to_go[..., None], times.long(), is_padding)
        return logits[:, -1].cpu().numpy()
