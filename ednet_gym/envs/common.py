"""What the single and the vector environment share."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ednet_gym._types import StrPath
from ednet_gym.bundled import load_mdp
from ednet_gym.errors import EdNetError, require_choice
from ednet_gym.mdp.actions import OUTCOME_NAMES
from ednet_gym.mdp.model import MDP

RENDER_MODES = ["ansi"]
_OPTIONS = (
    "model",
    "observation",
    "students",
    "unavailable",
    "c",
    "filters",
    "render_mode",
    "max_episode_steps",
)


def configured_mdp(model: StrPath | None, render_mode: str | None, options: dict[str, Any]) -> MDP:
    for option in options:
        require_choice("option", option, _OPTIONS)
    if render_mode is not None:
        require_choice("render mode", render_mode, RENDER_MODES)
    if model is None:
        raise EdNetError("EdNet/Custom-v0 needs model=, a folder written by `ednet-gym build`.")
    return load_mdp(model, **options)


def observation_space(mdp: MDP, kind: str) -> spaces.Space[Any]:
    sizes = np.array(mdp.bins) + 1
    if kind == "index":
        return spaces.Discrete(mdp.n_states)
    if kind == "features":
        return spaces.MultiDiscrete(sizes)
    return spaces.Box(0, 1, (int(sizes.sum()),), dtype=np.float32)


def refuse_reset_options(options: dict[str, Any] | None) -> None:
    if options:
        raise EdNetError(f"Unknown reset option {next(iter(options))!r}: reset takes none.")


def describe(mdp: MDP, state: int, last: tuple[int, int] | None) -> str:
    """One line: the last action and its outcome, if any, and the state that it led to."""
    bins = " ".join(
        f"{name}={value}/{size}"
        for name, value, size in zip(mdp.features, mdp.states[state], mdp.bins, strict=True)
    )
    now = f"state {state}: {bins if state else 'start'}"
    if last is None:
        return now
    action, outcome = last
    level = mdp.action_levels[action]
    activity = f"part {mdp.action_parts[action]} " + (f"level {level}" if level else "lecture")
    return f"{activity}: {OUTCOME_NAMES[outcome]} ({mdp.payouts[action, outcome]:+g}) -> {now}"
