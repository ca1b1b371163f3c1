"""The vector environment, which steps many simulated students together in NumPy."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from ednet_gym.core.actions import EPISODE_STEPS
from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError, require_choice, require_whole
from ednet_gym.core.simulator import Students
from ednet_gym.core.step import NO_STEP, Step
from ednet_gym.core.types import Array, StrPath
from ednet_gym.envs.single import EdNetEnv, configure

NEXT_STEP, SAME_STEP, DISABLED = "NextStep", "SameStep", "Disabled"  # Gymnasium's own values

_NEVER = 1 << 60  # the deadline of an episode that has no time limit


class EdNetVectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """A batch of `EdNetEnv`, which supports all three of Gymnasium's autoreset modes.

    Each environment in the batch is called a member.
    """

    metadata = EdNetEnv.metadata

    def __init__(
        self,
        num_envs: int = 1,
        model: StrPath | None = None,
        observation: str | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = EPISODE_STEPS,
        autoreset_mode: Any = NEXT_STEP,
        bundled: str | None = None,
        **options: Any,
    ) -> None:
        require_whole("num_envs", num_envs, 1)
        if max_episode_steps not in (None, -1):  # Gymnasium's two spellings of "no limit"
            require_whole("max_episode_steps", max_episode_steps, 1)
        self._mode = getattr(autoreset_mode, "value", autoreset_mode)
        require_choice("autoreset mode", self._mode, (NEXT_STEP, SAME_STEP, DISABLED))
        if modes := getattr(gymnasium.vector, "AutoresetMode", None):  # not in Gymnasium 1.0
            self.autoreset_mode = modes(self._mode)
            self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        elif self._mode != NEXT_STEP:
            raise EdNetError(
                f"The autoreset mode {self._mode!r} needs Gymnasium 1.1 or newer. The wrappers of "
                "Gymnasium 1.0 assume the default mode, and would report wrong returns."
            )
        self.mdp, self._kind = configure(model, bundled, observation, render_mode, options)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.max_episode_steps = max_episode_steps
        self.single_observation_space = self.mdp.observation_space(self._kind)
        self.single_action_space = gymnasium.spaces.Discrete(self.mdp.n_actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        # After a reset the action is -1. That indexes this extra entry, so its labels are -1 too.
        self._labels = {key: np.append(row, NO_STEP) for key, row in self.mdp.action_labels.items()}
        self._keys = ("action_mask", "executed_action", *self._labels, "outcome")
        self._everyone = self._present(frozen(np.ones(num_envs, dtype=bool)))
        self._students: Students = None
        limit = max_episode_steps or -1
        self._limit = min(limit, _NEVER) if limit > 0 else _NEVER
        # A member's deadline is the time at which its episode is truncated. Steps before the
        # earliest deadline do not need to look at them.
        self._time, self._first_deadline = 0, self._limit
        self._deadlines = np.full(num_envs, self._limit)
        self._ended = np.zeros(0, dtype=np.int64)  # the members that wait for a reset
        self._last = Step.none(num_envs)
        self._bits = np.random.PCG64(0)
        self._seeded_from: np.random.Generator | None = None

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Start new episodes for all members, or for those in `options["reset_mask"]`.

        All members share one random stream. A list of seeds is combined into one seed for it.
        """
        mask = self._reset_mask(options or {})
        if seed is None or isinstance(seed, int | Integral):
            super().reset(seed=None if seed is None else int(seed))
        elif np.asarray(seed).shape != (self.num_envs,):
            raise EdNetError(
                f"seed must be one number, or a list of {self.num_envs} with one for each "
                f"environment, not {seed!r:.100}."
            )
        elif given := [one for one in seed if one is not None]:
            self.np_random = np.random.default_rng(given)
        self._reseed()
        if mask is None or self._students is None:
            self._students = self.mdp.reset(self.num_envs, self._bits)
            self._time, self._first_deadline, self._deadlines[:] = 0, self._limit, self._limit
            self._ended, self._last = self._ended[:0], Step.none(self.num_envs)
            return self._observe(), self._info()
        self._last = Step(*(column.copy() for column in self._last))  # the user holds the old one
        self._restart(np.flatnonzero(mask))
        self._ended = self._ended[~mask[self._ended]]
        return self._observe(), self._info() | self._present(mask)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self._require_reset()
        waiting = self._ended
        if len(waiting) and self._mode == DISABLED:
            raise gymnasium.error.ResetNeeded("An episode has ended. Reset it with reset_mask.")
        if len(waiting) == self.num_envs:
            observations, info = self.reset()
            none_ended = self._last.terminated
            return observations, self._last.rewards, none_ended, none_ended.copy(), info
        if self._np_random is not self._seeded_from:
            self._reseed()

        step = self._last = self.mdp.step(self._students, self._checked(actions), self._bits)
        self._time += 1
        if len(waiting):
            self._restart(waiting)
            step.rewards[waiting], step.terminated[waiting] = 0, False
        ended, truncated = step.terminated, np.zeros(self.num_envs, dtype=bool)
        if self._time >= self._first_deadline:
            truncated = self._deadlines == self._time
            ended, self._first_deadline = ended | truncated, int(self._deadlines.min())
        self._ended = ended.nonzero()[0]
        final = self._restart_at_once(ended) if self._mode == SAME_STEP and len(self._ended) else {}
        return self._observe(), step.rewards, step.terminated, truncated, self._info(**final)

    def action_masks(self) -> Array:
        self._require_reset()
        return self.mdp.action_masks(self._students).astype(bool)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._require_reset()
        steps = zip(*(column.tolist() for column in self._last[:3]), strict=True)
        return tuple(
            self.mdp.render(
                self._students, n, None if step[0] == NO_STEP else step, self.render_mode
            )
            for n, step in enumerate(steps)
        )

    def _require_reset(self) -> None:
        if self._students is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")

    def _restart(self, members: Array) -> None:
        """Give these members new students, in place of the step that they last took."""
        self.mdp.restart(self._students, members, self._bits)
        self._deadlines[members] = self._time + self._limit
        self._last.actions[members] = self._last.outcomes[members] = NO_STEP

    def _restart_at_once(self, ended: Array) -> dict[str, Any]:
        """Restart the ended episodes, and return their final observations and infos."""
        members, self._ended = self._ended, self._ended[:0]
        final_observations = np.full(self.num_envs, None, dtype=object)
        for member, observation in zip(members, self._observe()[members], strict=True):
            final_observations[member] = observation
        info = {key: value.copy() for key, value in self._info().items()}
        self._restart(members)
        return {
            "final_obs": final_observations,
            "_final_obs": ended.copy(),
            "final_info": info | self._present(ended.copy()),
            "_final_info": ended.copy(),
        }

    def _reseed(self) -> None:
        self._seeded_from = self.np_random
        self._bits = np.random.PCG64(self.np_random.integers(1 << 63))

    def _observe(self) -> Array:
        return self.mdp.observe(self._students, self._kind)

    def _info(self, **info: Any) -> dict[str, Any]:
        actions = info["executed_action"] = self._last.actions
        info["action_mask"] = self.mdp.action_masks(self._students)
        info["outcome"] = self._last.outcomes
        for key, labels in self._labels.items():
            info[key] = labels.take(actions)
        info.update(self._everyone)
        return info

    def _present(self, members: Array) -> dict[str, Array]:
        """Make the masks, such as `_outcome`, that tell Gymnasium which members have each key."""
        return {f"_{key}": members for key in self._keys}

    def _reset_mask(self, options: dict[str, Any]) -> Array | None:
        for unknown in options.keys() - {"reset_mask"}:
            raise EdNetError(f"Unknown reset option {unknown!r}: reset takes only reset_mask.")
        if not options:
            return None
        mask = np.array(options["reset_mask"])
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise EdNetError(f"reset_mask must be {self.num_envs} values of True or False.")
        return mask

    def _checked(self, actions: Any) -> Array:
        try:
            given = np.asarray(actions)
        except ValueError as error:
            raise EdNetError(f"Actions must be {self.num_envs} integers: {error}") from None
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise EdNetError(
                f"Actions must be {self.num_envs} integers, not {given.dtype} of shape "
                f"{given.shape}."
            )
        checked = given.astype(np.int64)
        unsigned = checked.view(np.uint64)  # a negative action becomes a huge one
        largest = unsigned.argmax()  # quicker than max
        if unsigned[largest] >= self.mdp.n_actions:
            raise EdNetError(
                f"Unknown action {given[largest]}: actions are integers from 0 to "
                f"{self.mdp.n_actions - 1}."
            )
        return checked
