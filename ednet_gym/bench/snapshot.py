"""Keeping a yielded policy apart from the training that goes on after it."""

import pickle
import random
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import cloudpickle
import numpy as np


def snapshot(policy: Any) -> Any:
    """Copy a policy together with all that it refers to, such as a network in a closure.

    Further training then cannot change the copy, and scoring the copy cannot change the training.
    A policy that cannot be pickled is returned itself. It is still scored before training goes on.
    """
    try:
        pickled = cloudpickle.dumps(policy)
        # If cloudpickle recognized a class that `train` defined, it would put the copied methods
        # on the original class, and later policies would use the copied network.
        cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.clear()
        return pickle.loads(pickled)
    except Exception:
        return policy


def save_random_states() -> list[Callable[[], object]]:
    """Return calls that put the global generators of Python, NumPy and PyTorch back as they are."""
    restorers: list[Callable[[], object]] = [
        partial(random.setstate, random.getstate()),
        partial(np.random.set_state, np.random.get_state()),
    ]
    if torch := sys.modules.get("torch"):
        restorers.append(partial(torch.set_rng_state, torch.get_rng_state()))
    return restorers
