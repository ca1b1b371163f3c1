"""Single and vector environments, and start-up, against ICU-Sepsis and Gymnasium's own."""

import compileall
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import icu_sepsis  # noqa: F401  (registers its environments)
import numpy as np

import ednet_gym
from ednet_gym.suites.paper.suite import FAMILIES as PAPER_FAMILIES
from ednet_gym.suites.paper.suite import environment_id
from perf.timing import medians, report, seconds

FAMILIES = ("course", *PAPER_FAMILIES)
SEPSIS = "Sepsis/ICU-Sepsis-v2"
STEPS = 100_000
BATCH, BATCH_STEPS = 1024, 2000


def single_rate(env_id: str) -> Callable[[], float]:
    """Steps a second under uniformly random actions, available or not, with resets."""
    env: Any = gym.make(env_id)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=STEPS).tolist()

    def run() -> None:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return lambda: STEPS / seconds(run)


def vector_rate(env_id: str, masked: bool = True) -> Callable[[], float]:
    envs: Any = gym.make_vec(env_id, BATCH, vectorization_mode="vector_entry_point")
    _, info = envs.reset(seed=0)
    choices = np.arange(envs.single_action_space.n)
    if masked and "action_mask" in info:
        choices = np.flatnonzero(info["action_mask"][0])
    batches = list(np.random.default_rng(0).choice(choices, (BATCH_STEPS, BATCH)))

    def run() -> None:
        for actions in batches:
            envs.step(actions)

    return lambda: BATCH * BATCH_STEPS / seconds(run)


def startup_time(module: str, env_id: str, step: bool = False) -> Callable[[], float]:
    code = f"import gymnasium, {module}; env = gymnasium.make({env_id!r}); env.reset(seed=0)"
    if step:
        code += "; env.step(1)"
    command = [sys.executable, "-c", code]
    return partial(seconds, partial(subprocess.run, command, check=True, capture_output=True))


def stepping() -> None:
    peers = {"ICU-Sepsis": SEPSIS, "FrozenLake": "FrozenLake-v1"}
    measures = {family: single_rate(environment_id(family)) for family in FAMILIES}
    rates = medians(measures | {peer: single_rate(env_id) for peer, env_id in peers.items()})
    for family in FAMILIES:
        for peer in peers:
            shown = (f"{rates[family] / 1e3:.0f}k/s", f"{peer}: {rates[peer] / 1e3:.0f}k/s")
            report(f"`step`, `{family}`", *shown, rates[family] / rates[peer])


def vector() -> None:
    measures = {f"`{family}`": vector_rate(environment_id(family)) for family in FAMILIES}
    unmasked = {
        "`rich`, a quarter of actions unavailable": vector_rate(environment_id("rich"), False)
    }
    rates = medians(measures | unmasked | {"peer": vector_rate("CartPole-v1")}, repeats=9)
    for name in measures | unmasked:
        shown = (f"{rates[name] / 1e6:.1f}M/s", f"CartPole: {rates['peer'] / 1e6:.1f}M/s")
        report(f"1,024 environments, {name}", *shown, rates[name] / rates["peer"])


def startup() -> None:
    # pip compiled the peer to bytecode, and would ours, were it not an editable install.
    compileall.compile_dir(Path(ednet_gym.__file__).parent, quiet=1)
    rows = {
        "New process to first `step`, `course`": startup_time(
            "ednet_gym", environment_id("course"), True
        ),
        **{
            f"New process to first `reset`, `{name}`": startup_time(
                "ednet_gym", environment_id(name)
            )
            for name in PAPER_FAMILIES
        },
        "New process to first `step`, `rich`": startup_time(
            "ednet_gym", environment_id("rich"), True
        ),
        "The floor: first `reset` of FrozenLake": startup_time("gymnasium", "FrozenLake-v1"),
    }
    peer = {"peer": startup_time("icu_sepsis", SEPSIS)}
    times = medians(rows | peer, repeats=41)  # single starts vary by half
    for name in rows:
        shown = (f"{times[name]:.2f} s", f"ICU-Sepsis: {times['peer']:.2f} s")
        report(name, *shown, times["peer"] / times[name])
