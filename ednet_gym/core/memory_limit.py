"""Refusing at once an array that is too large for this machine's memory."""

import numpy as np

from ednet_gym.core.errors import EdNetError

_SMALL = 100_000_000  # bytes that are not worth a check


def require_memory(size: int, what: str, remedy: str) -> None:
    """Raise an error if `size` more bytes will not fit. `what` is the subject of its message."""
    if size > _SMALL and not _fits(size):
        raise EdNetError(
            f"{what} would take {size / 1e9:.1f} GB of memory, which is more than is free. {remedy}"
        )


def _fits(size: int) -> bool:
    import psutil  # imported here, so that `gym.make` does not wait for it

    try:
        np.empty(size, dtype=np.uint8)  # this uses no memory, but fails if the process has a limit
    except MemoryError:
        return False
    return size <= psutil.virtual_memory().available
