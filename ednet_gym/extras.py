"""Importing an optional dependency, or saying how to install it."""

import contextlib
import io
from importlib import import_module
from typing import Any

from ednet_gym.errors import EdNetError


def import_extra(module: str, extra: str) -> Any:
    try:
        # d3rlpy imports the old `gym`, which prints a notice.
        with contextlib.redirect_stderr(io.StringIO()):
            return import_module(module)
    except ImportError as error:
        raise missing_extra(module, extra) from error


def missing_extra(module: str, extra: str) -> EdNetError:
    return EdNetError(
        f"This needs {module}, which is not installed. In a clone of ednet-gym, run: "
        f'pip install ".[{extra}]"'
    )
