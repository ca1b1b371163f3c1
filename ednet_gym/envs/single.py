"""One simulated student."""

from operator import index
from typing import Any

import gymnasium
import numpy as np

from ednet_gym._types import Array, StrPath
from ednet_gym.envs import common
from ednet_gym.errors import EdNetError

_DRAWS_AT_ONCE = 1024


class EdNetEnv(gymnasium.Env[Any, Any]):
    """Choose a student's next activity.

    ## Action space
    `5 * (part - 1) + level`: level 0 is a lecture, and 1 to 4 a question from easiest to hardest.
    The last two actions are lectures of part 0 and part -1.

    ## Observation space
    The student's binned features, as `observation="index"` (Discrete), `"features"`
    (MultiDiscrete) or `"onehot"` (Box).

    ## Rewards
    1, 2, 3 or 4 for a correct answer, by level; -8, -6, -4 or -2 for a wrong one; 0 for a lecture.

    ## Starting state
    Always state 0, whose features are all 0.

    ## Episode end
    Nothing terminates. `gym.make` truncates at 1,000 steps.

    ## Information
    `action_mask`; after a step also the `action` carried out, its `part` and `level`, and the
    `outcome`: 0 wrong, 1 correct, 2 lecture, 3 penalized.

    ## Arguments
    `observation`, and `model`, `students`, `unavailable`, `c` and `filters` as in `load_mdp`.
    """

    metadata = {"render_modes": common.RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        model: StrPath | None = None,
        observation: str = "index",
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.mdp = common.configured_mdp(model, render_mode, options)
        self.render_mode = render_mode
        table = self.mdp.observations(observation)
        self._observations = None if observation == "index" else table
        self.observation_space = common.observation_space(self.mdp, observation)
        self.action_space = gymnasium.spaces.Discrete(self.mdp.n_actions)

        # Lists, because `step` indexes them faster than arrays.
        self._masks = list(self.mdp.available.astype(np.int8))
        self._parts = self.mdp.action_parts.tolist()
        self._levels = self.mdp.action_levels.tolist()
        self._bits: list[int] = []
        self._state = 0
        self._last: tuple[int, int] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        common.refuse_reset_options(options)
        super().reset(seed=seed)
        self._bits, self._state, self._last = [], 0, None
        observation = 0 if self._observations is None else self._observations[0].copy()
        return observation, {"action_mask": self._masks[0].copy()}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mdp, bits = self.mdp, self._bits
        try:
            chosen = index(action)
        except TypeError:
            chosen = -1
        if not 0 <= chosen < mdp.n_actions:
            raise EdNetError(
                f"Unknown action {action!r}: actions are integers from 0 to {mdp.n_actions - 1}."
            )
        if len(bits) < 4:
            bits += self.np_random.integers(1 << 32, size=_DRAWS_AT_ONCE, dtype=np.uint32).tolist()
        chosen, state, outcome, reward = mdp.sampler.step_one(self._state, chosen, bits)
        self._state, self._last = state, (chosen, outcome)
        info = {
            "action_mask": self._masks[state].copy(),
            "action": chosen,
            "part": self._parts[chosen],
            "level": self._levels[chosen],
            "outcome": outcome,
        }
        observation = state if self._observations is None else self._observations[state].copy()
        return observation, reward, False, False, info

    def action_masks(self) -> Array:
        """The available actions, as MaskablePPO asks for them."""
        mask: Array = self.mdp.available[self._state].copy()
        return mask

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return common.describe(self.mdp, self._state, self._last)
