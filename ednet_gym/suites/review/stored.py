"""Saves and reads a Review model, which is its parameters and its bank of questions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ednet_gym.core.formats import pack_texts, unpack_texts
from ednet_gym.core.model_folder import ModelFolder, save_folder
from ednet_gym.core.types import Array
from ednet_gym.suites.review.memory import ReviewParameters

KIND = "review"
BUNDLED = Path(__file__).parent / "bundled"
_BANK = "bank"
_WELL_KNOWN = 30  # A question's easiness is well known after this many first attempts.


@dataclass(frozen=True, eq=False)
class Bank:
    """Every question of the catalog, and the students who were fitted to them."""

    parameters: ReviewParameters
    ids: tuple[str, ...]
    parts: Array
    part_names: tuple[str, ...]
    easiness: Array
    first_attempts: Array

    def pool(self, size: int) -> Array:
        """Return the questions from which a syllabus of this size is drawn.

        They are the questions whose easiness is well known, or all of them if those are too few.
        """
        known = np.flatnonzero(self.first_attempts >= _WELL_KNOWN)
        return known if len(known) >= size else np.arange(len(self.ids))


def save_bank(
    bank: Bank,
    folder: Path,
    provenance: Mapping[str, Any],
    groups: Mapping[str, Mapping[str, Array]],
    force: bool,
) -> None:
    section = {"parameters": bank.parameters.without_defaults(), "part_names": bank.part_names}
    arrays: dict[str, Array] = {
        "ids": pack_texts(bank.ids),
        "parts": bank.parts.astype(np.int16),
        "easiness": bank.easiness,
        "first_attempts": bank.first_attempts.astype(np.int32),
    }
    save_folder(folder, KIND, section, {_BANK: arrays, **groups}, provenance, force)


@lru_cache(maxsize=4)
def read_bank(folder: ModelFolder) -> Bank:
    section, arrays = folder.settings, folder.arrays(_BANK)
    return Bank(
        parameters=ReviewParameters(**section["parameters"]),
        ids=tuple(unpack_texts(arrays.pop("ids"))),
        part_names=tuple(section["part_names"]),
        **arrays,
    )
