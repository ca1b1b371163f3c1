"""The Gymnasium environment, which simulates one student at a time."""

from operator import index
from typing import Any

import gymnasium

from ednet_gym.core.errors import EdNetError, require_choice
from ednet_gym.core.registry import CUSTOM_ID
from ednet_gym.core.simulator import RENDER_MODES, Simulator, Student
from ednet_gym.core.step import NO_STEP
from ednet_gym.core.suite import find_source
from ednet_gym.core.types import Array, StrPath


class EdNetEnv(gymnasium.Env[Any, Any]):
    """Choose a student's next question. The manual has a page on each suite's environments.

    The info holds `action_mask`, `executed_action`, `outcome`, and the action's labels, such as its
    part and level. `reset` gives the same keys as `step`, because Minari's collector needs that.
    All but the mask are then -1.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        model: StrPath | None = None,
        observation: str | None = None,
        render_mode: str | None = None,
        bundled: str | None = None,
        **options: Any,
    ) -> None:
        self.mdp, self._kind = configure(model, bundled, observation, render_mode, options)
        self.render_mode = render_mode
        self.observation_space = self.mdp.observation_space(self._kind)
        self.action_space = gymnasium.spaces.Discrete(self.mdp.n_actions)
        self._infos = _Infos(self.mdp)
        self._student: Student | None = None
        self._last: tuple[Any, ...] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            raise EdNetError(f"Unknown reset option {next(iter(options))!r}: reset takes none.")
        super().reset(seed=seed)
        self._student, self._last = self.mdp.new_student(self._kind, self.np_random), None
        observation, mask = self._student.observe()
        return observation, self._infos.at_reset | {"action_mask": mask}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        student, infos = self._student or self._started(), self._infos.by_action
        try:
            chosen = index(action)
        except TypeError:
            chosen = -1
        if not 0 <= chosen < len(infos):
            raise EdNetError(
                f"Unknown action {action!r}: actions are integers from 0 to {len(infos) - 1}."
            )
        step = student.step(chosen, self._np_random or self.np_random)
        observation, mask, action, outcome, reward, terminated = step
        self._last = action, outcome, reward
        info = infos[action].copy()
        info["action_mask"], info["outcome"] = mask, outcome
        return observation, reward, terminated, False, info

    def action_masks(self) -> Array:
        """Return which actions are available now. MaskablePPO calls this method."""
        return self._started().observe()[1].astype(bool)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return self.mdp.render(self._started().as_batch(), 0, self._last, self.render_mode)

    def _started(self) -> Student:
        if self._student is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._student


class _Infos:
    """The info of each action, made in advance so that a step only has to copy it."""

    def __init__(self, model: Simulator) -> None:
        labels = model.action_labels
        keys = ("action_mask", "executed_action", *labels, "outcome")
        self.at_reset: dict[str, Any] = dict.fromkeys(keys, NO_STEP)
        self.by_action = [
            self.at_reset
            | {"executed_action": action}
            | {k: int(v[action]) for k, v in labels.items()}
            for action in range(model.n_actions)
        ]

    def __deepcopy__(self, memo: object) -> "_Infos":
        return self  # it never changes


def configure(
    model: StrPath | None,
    bundled: str | None,
    observation: str | None,
    render_mode: str | None,
    options: dict[str, Any],
) -> tuple[Any, str]:
    """Check an environment's arguments, and return its model and its kind of observation.

    `bundled` is the id that was given to `gym.make`, or None for the id of users' own models.
    """
    if bundled is not None and model is not None and model != bundled:
        raise EdNetError(
            f"{bundled} has its own model, and takes no model=. For another, make {CUSTOM_ID}."
        )
    chosen = bundled or model
    if chosen is None:
        raise EdNetError(f"{CUSTOM_ID} needs model=, a folder written by `ednet-gym build`.")
    if render_mode is not None:
        require_choice("render mode", render_mode, RENDER_MODES)
    simulator = find_source(chosen).model(**options)
    kind = simulator.observation_kinds[0] if observation is None else observation
    require_choice("observation", kind, simulator.observation_kinds)
    return simulator, kind
