"""The error raised for a user's mistake, and the checks that many modules share."""

from collections.abc import Collection
from numbers import Integral


class EdNetError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


def require_choice(kind: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise EdNetError(f"Unknown {kind} {value!r}. Choose from: {', '.join(choices)}.")


def require_whole(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise EdNetError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
