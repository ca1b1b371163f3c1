"""Type aliases shared across the package."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
StrPath: TypeAlias = str | os.PathLike[str]
# A `Dataset`, where `core` passes one along without looking inside it.
AnyDataset: TypeAlias = Any

# Called with what is being done, how much of it is finished and how much there is.
Progress: TypeAlias = Callable[[str, int, int], None]


def no_progress(activity: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
