"""Storing a Course in a model's folder, and choosing the parts that its environment has."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.model_folder import ModelFolder, save_folder
from ednet_gym.core.types import Array
from ednet_gym.suites.course.parameters import Parameters
from ednet_gym.suites.course.rules import MAX_PARTS

KIND = "course"
_NAMES_SHOWN = 12


class TooManyPartsError(EdNetError):
    """The model is sound, but an environment needs a choice of its parts."""


def save_course(
    folder: Path,
    parameters: Parameters,
    provenance: Mapping[str, Any],
    extras: Mapping[str, Mapping[str, Array]] | None = None,
    force: bool = False,
    parts: Sequence[str | int] | None = None,
) -> None:
    """Write a Course. Its environment has the given `parts`, unless a user chooses others."""
    if parts is not None:
        parts = choose_parts(parameters, parts).part_names
    section = {"parameters": parameters.to_json(), "parts": parts}
    save_folder(folder, KIND, section, extras or {}, provenance, force)


def read_parameters(folder: ModelFolder) -> Parameters:
    """Read the parameters of all the parts that were fitted."""
    return Parameters(**folder.settings["parameters"])


def environment_parameters(folder: ModelFolder, parts: Sequence[str | int] | None) -> Parameters:
    """Read the parameters of these parts. By default they are those chosen in `build`, or all."""
    parameters = read_parameters(folder)
    parts = folder.settings["parts"] if parts is None else parts
    if parts is not None:
        return choose_parts(parameters, parts)
    if parameters.n_parts > MAX_PARTS:
        raise TooManyPartsError(
            f"The Course in {folder.path} has {parameters.n_parts:,} parts, and an environment has "
            f"at most {MAX_PARTS}. Choose some: pass parts={list(parameters.part_names[:3])} to "
            f"gym.make, load_mdp or Tutor, or build the model again with {option('parts')}."
        )
    return parameters


def choose_parts(parameters: Parameters, parts: Sequence[str | int]) -> Parameters:
    """Make a shorter course. A part is given by its name, or by its position counted from 1.

    If any part's name is itself a number, every number is taken as a name.
    """
    names, parts = parameters.part_names, listed_parts(parts)
    if not 1 <= len(parts) <= MAX_PARTS:
        raise EdNetError(f"Choose 1 to {MAX_PARTS} parts, not {len(parts):,}.")
    known: dict[str | int, int] = {name: index for index, name in enumerate(names)}
    if any(name.isdecimal() for name in names):
        parts = tuple(map(str, parts))
    else:
        known |= {index + 1: index for index in range(len(names))}
    for part in parts:
        if part not in known:
            shown = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if names[_NAMES_SHOWN:] else "")
            raise EdNetError(f"Unknown part {part!r}. The parts are: {shown}.")
    chosen = [known[part] for part in parts]
    if len(set(chosen)) < len(chosen):
        raise EdNetError(f"{option('parts')} names a part twice: {list(parts)}.")
    return parameters if chosen == list(range(len(names))) else parameters.with_parts(chosen)


def listed_parts(parts: object) -> tuple[str | int, ...]:
    if isinstance(parts, Iterable) and not isinstance(parts, str):
        listed = tuple(parts)
        if all(isinstance(part, str | Integral) for part in listed):
            return listed
    raise EdNetError(f"parts must be a list of names or numbers, not {parts!r}.")
