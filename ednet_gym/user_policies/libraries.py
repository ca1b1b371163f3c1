"""What the adapters of d3rlpy and Stable-Baselines3 share. It imports neither library."""

from typing import Any

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.spaces import Spaces

# A model is asked about this many observations at a time, to limit the memory that it uses.
ROWS_AT_ONCE = 512


def is_from(library: str, given: Any) -> bool:
    """Whether the object's class, or one that it derives from, is in this package."""
    return any(f"{base.__module__}.".startswith(f"{library}.") for base in type(given).__mro__)


def other_observations(shape: object) -> EdNetError:
    return EdNetError(
        f"The model takes observations of shape {shape}, which match no observation kind here. "
        "Was it trained on another environment? If it was trained on stacked frames, give an "
        "object with reset(n) and act(observations, rewards) that stacks them and calls the model."
    )


def require_actions(count: object, spaces: Spaces) -> None:
    if not isinstance(count, int | np.integer) or count > spaces.n_actions:
        raise EdNetError(
            f"The model has other actions than this environment, which has {spaces.n_actions} "
            "discrete actions."
        )
