"""The errors that we raise, and the checks of arguments that many modules share."""

import contextlib
import io
import os
from collections.abc import Collection
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import Any

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)


class EdNetError(ValueError):
    """The input is not valid. The message names the cause, and the remedy if there is one.

    This is a kind of `ValueError`. A command prints the message, and exits with status 2.

    Example:
        >>> import ednet_gym
        >>> try:
        ...     ednet_gym.load_dataset("course-tutors-v0", seed=-1)
        ... except ednet_gym.EdNetError as error:
        ...     print(error)
        seed must be a whole number of at least 0, not -1.
    """


class UnknownOptionError(EdNetError, TypeError):
    """An environment was given an option that it does not have.

    It is also a `TypeError`, which other libraries expect when they try an option out.
    """


class ConvergenceError(RuntimeError):
    """A solver stopped without reaching its tolerance. No approximate answer is returned.

    Example:
        >>> import ednet_gym
        >>> issubclass(ednet_gym.ConvergenceError, RuntimeError)
        True
    """


def option(name: str, flag: str | None = None) -> str:
    """Spell an argument as its user does: `pass_mark` in Python, and `--pass-mark` in a shell."""
    return (flag or f"--{name.replace('_', '-')}") if on_command_line.get() else name


def require_choice(kind: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise EdNetError(f"Unknown {kind} {value!r:.100}. Choose from: {', '.join(choices)}.")


def require_whole(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise EdNetError(
            f"{option(name)} must be a whole number of at least {minimum}, not {value!r:.100}."
        )


def require_index(name: str, value: int, size: int) -> None:
    require_whole(name, value, 0)
    if value >= size:
        raise EdNetError(f"Unknown {name} {value}: they run from 0 to {size - 1}.")


def as_path(name: str, value: object) -> Path:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise EdNetError(f"{option(name)} must be a path, not {value!r:.100}.")
    return Path(text)


def id_or_path(kind: str, given: object, ids: Collection[str]) -> str | Path:
    """Return `given` if it is one of the ids, and otherwise the existing path that it names.

    An id wins over a file of the same name.
    """
    if isinstance(given, str) and given in ids:
        return given
    if isinstance(given, str | os.PathLike) and os.path.lexists(given):
        return Path(given)
    shown = repr(os.fspath(given)) if isinstance(given, os.PathLike) else f"{given!r:.300}"
    raise EdNetError(
        f"Unknown {kind} {shown}: there is no such file or folder, and the ids are: "
        f"{', '.join(ids)}."
    )


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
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
