"""Many simulated students, stepped together by NumPy."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from ednet_gym._types import Array, StrPath
from ednet_gym.envs import common
from ednet_gym.errors import EdNetError, require_whole
from ednet_gym.mdp.actions import EPISODE_STEPS
from ednet_gym.mdp.arrays import frozen

_METADATA: dict[str, Any] = {"render_modes": common.RENDER_MODES, "render_fps": 4}
if _modes := getattr(gymnasium.vector, "AutoresetMode", None):  # not in Gymnasium 1.0
    _METADATA["autoreset_mode"] = _modes.NEXT_STEP


class EdNetVectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """`EdNetEnv` in a batch. All episodes are truncated together, and the next step resets them."""

    metadata = _METADATA

    def __init__(
        self,
        num_envs: int = 1,
        model: StrPath | None = None,
        observation: str = "index",
        render_mode: str | None = None,
        max_episode_steps: int | None = EPISODE_STEPS,
        **options: Any,
    ) -> None:
        require_whole("num_envs", num_envs, 1)
        if max_episode_steps not in (None, -1):  # Gymnasium's two spellings of "no limit"
            require_whole("max_episode_steps", max_episode_steps, 1)
        self.mdp = common.configured_mdp(model, render_mode, options)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.max_episode_steps = max_episode_steps
        self._observations = self.mdp.observations(observation)
        self.single_observation_space = common.observation_space(self.mdp, observation)
        self.single_action_space = gymnasium.spaces.Discrete(self.mdp.n_actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        self._masks = self.mdp.available.astype(np.int8)
        self._everyone = frozen(np.ones(num_envs, dtype=bool))
        self._states = np.zeros(num_envs, dtype=np.int64)
        self._last: tuple[Array, Array] | None = None
        self._elapsed = 0
        self._source: np.random.PCG64 | None = None

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """One stream serves the whole batch; a list of seeds seeds it jointly."""
        common.refuse_reset_options(options)
        if seed is None or isinstance(seed, int):
            super().reset(seed=seed)
        else:
            self.np_random = np.random.default_rng(seed)
        self._source = np.random.PCG64(self.np_random.integers(1 << 63))
        self._states = np.zeros(self.num_envs, dtype=np.int64)
        self._last, self._elapsed = None, 0
        info = {"action_mask": self._masks[self._states], "_action_mask": self._everyone}
        return self._observations[self._states], info

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if self._source is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        size, mdp, everyone = self.num_envs, self.mdp, self._everyone
        if self._elapsed == self.max_episode_steps:
            observations, info = self.reset()
            return observations, np.zeros(size), ~everyone, ~everyone, info

        taken, states, outcomes, rewards = mdp.sampler.step(
            self._states, self._checked(actions), self._source
        )
        self._states, self._last = states, (taken, outcomes)
        self._elapsed += 1
        info = {
            "action_mask": self._masks.take(states, axis=0),
            "action": taken,
            "part": mdp.action_parts.take(taken),
            "level": mdp.action_levels.take(taken),
            "outcome": outcomes,
            "_action_mask": everyone,
            "_action": everyone,
            "_part": everyone,
            "_level": everyone,
            "_outcome": everyone,
        }
        truncated = everyone.copy() if self._elapsed == self.max_episode_steps else ~everyone
        return self._observations.take(states, axis=0), rewards, ~everyone, truncated, info

    def _checked(self, actions: Any) -> Array:
        given = np.asarray(actions)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise EdNetError(
                f"Actions must be {self.num_envs} integers, not {given.dtype} of shape "
                f"{given.shape}."
            )
        checked = given.astype(np.int64)
        unsigned = checked.view(np.uint64)  # a negative action becomes a huge one
        if unsigned.max() >= self.mdp.n_actions:
            raise EdNetError(
                f"Unknown action {given[unsigned.argmax()]}: actions are integers from 0 to "
                f"{self.mdp.n_actions - 1}."
            )
        return checked

    def action_masks(self) -> Array:
        masks: Array = self.mdp.available[self._states]
        return masks

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        lasts = zip(*self._last, strict=True) if self._last else [None] * self.num_envs
        return tuple(
            common.describe(self.mdp, state, last)
            for state, last in zip(self._states.tolist(), lasts, strict=True)
        )
