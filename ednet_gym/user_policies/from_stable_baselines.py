"""Makes a `Policy` of a trained Stable-Baselines3 model."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from ednet_gym.core.errors import EdNetError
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


def stable_baselines_policy(given: Any, spaces: Spaces) -> Policy:
    """Wrap a model, or a pair of a model and its normalizer, so that it acts greedily."""
    model = given[0] if isinstance(given, tuple) else given
    require_actions(getattr(model.action_space, "n", None), spaces)
    kind, normalize = _training_inputs(given, spaces)
    if any(is_from(f"sb3_contrib.{part}", model) for part in ("ppo_recurrent", "common.recurrent")):
        return _Recurrent(model, normalize, kind, spaces.n_actions)
    is_maskable = "action_masks" in inspect.signature(model.predict).parameters
    # Only tabular suites have unavailable actions. There `greedy` is given all the states in
    # order, so the rows of `available` line up with its observations.
    available = getattr(spaces, "available", None) if is_maskable else None

    def greedy(observations: Array) -> Array:
        inputs, actions = normalize(observations), []
        for first in range(0, len(inputs), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            masks = {} if available is None else {"action_masks": available[rows].copy()}
            actions.append(model.predict(inputs[rows], deterministic=True, **masks)[0])
        return np.concatenate(actions)

    return spaces.function_policy(greedy, kind)


def _training_inputs(given: Any, spaces: Spaces) -> tuple[str, Callable[[Array], Array]]:
    """Find the kind of observation that the model was trained on, and how it was normalized."""
    is_stated = isinstance(given, tuple)
    model, normalizer = given if is_stated else (given, None)
    space = model.observation_space
    for kind in spaces.observation_kinds:
        ours = spaces.observation_space(kind)
        if ours.shape == space.shape and getattr(ours, "n", None) == getattr(space, "n", None):
            break
    else:
        raise other_observations(space.shape)

    has_environment = getattr(model, "env", None) is not None
    if has_environment and not is_stated:
        normalizer = model.get_vec_normalize_env()
    if getattr(getattr(normalizer, "obs_rms", None), "count", 1) < 1:
        raise EdNetError(
            "The model's normalizer has seen no observation. Give it the statistics of its "
            "training, as VecNormalize.load does."
        )
    is_transformed = space != ours
    if (normalize := getattr(normalizer, "normalize_obs", None)) and not is_transformed:
        return kind, normalize
    if isinstance(normalizer, gymnasium.Wrapper) and normalizer.has_wrapper_attr("obs_rms"):
        running, epsilon = map(normalizer.get_wrapper_attr, ("obs_rms", "epsilon"))
        return kind, lambda seen: ((seen - running.mean) / np.sqrt(running.var + epsilon)).astype(
            "f4"
        )
    if is_transformed:
        raise EdNetError(
            "The model was trained on observations that a wrapper had changed. If that wrapper "
            "was NormalizeObservation, give the policy as (model, wrapped_env). Otherwise give a "
            "callable that transforms the observations and then calls model.predict."
        )
    if normalizer is not None:
        raise EdNetError(
            f"{normalizer!r:.100} is neither a VecNormalize nor a NormalizeObservation."
        )
    # An on-policy model keeps this only under VecNormalize, which can normalize only a Box.
    had_normalizer = getattr(model, "_last_original_obs", None) is not None
    is_elsewhere = not has_environment or (had_normalizer and hasattr(model, "rollout_buffer"))
    if isinstance(space, gymnasium.spaces.Box) and is_elsewhere and not is_stated:
        raise EdNetError(
            "This model has no environment, so we cannot tell whether it was trained under "
            "VecNormalize. If it was, give the policy as (model, normalizer), with the "
            "normalizer from VecNormalize.load. If not, give (model, None)."
        )
    return kind, lambda seen: seen


class _Recurrent(Policy):
    """A recurrent Stable-Baselines3 model, acting greedily."""

    def __init__(
        self, model: Any, normalize: Callable[[Array], Array], observation: str, n_actions: int
    ) -> None:
        super().__init__(n_actions, observation, stateful=True)
        self._model, self._normalize = model, normalize

    def reset(self, count: int) -> None:
        self._memory: Any = None
        self._rows = np.arange(count)  # the episodes that the memory still covers

    def choose(self, observations: Array, last: Step) -> Array:
        running, memory = ~last.terminated[self._rows], self._memory
        rows = self._rows = self._rows[running]
        starting = np.full(len(rows), memory is None)
        memory = memory and tuple(part[:, running] for part in memory)
        actions = np.zeros(len(observations), dtype=np.int64)
        actions[rows], self._memory = self._model.predict(
            self._normalize(observations[rows]), memory, starting, deterministic=True
        )
        return actions
