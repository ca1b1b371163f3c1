"""The fitted tables that ship with the package, and finding a model by id, name or folder."""

import os
from functools import lru_cache
from pathlib import Path

from ednet_gym._types import StrPath
from ednet_gym.errors import EdNetError, require_choice
from ednet_gym.mdp.model import MDP, UNAVAILABLE_RULES
from ednet_gym.mdp.storage import ModelFolder, open_model
from ednet_gym.mdp.students import STUDENT_TYPES, Students

FOLDER = Path(__file__).parent
FAMILIES = ("base", "rich", "broad")
ENVIRONMENTS = {
    f"EdNet/{family.title()}-{students.title()}-v0": (family, students)
    for family in FAMILIES
    for students in STUDENT_TYPES
}


def load_mdp(
    model: StrPath,
    *,
    students: str | None = None,
    unavailable: str = "behavior",
    c: float = 0.05,
    filters: str = "basic",
) -> MDP:
    """The exact dynamics behind an environment id, or of a folder written by `build`.

    Args:
        students: "original", "strong" or "weak". An id has its own; a folder's is "original".
        unavailable: "behavior", "penalize" or "raise".
        c: How far strong and weak students differ from the original.
        filters: "basic" or "extended": the features in which they differ.
    """
    source = find_model(model)
    if students is None:
        students = ENVIRONMENTS[str(model)][1] if model in ENVIRONMENTS else "original"
    kind = Students(students, c, filters)
    require_choice("rule for unavailable actions", unavailable, UNAVAILABLE_RULES)
    return _shared(source.tables, kind, unavailable)


def find_model(model: StrPath) -> ModelFolder:
    if not isinstance(model, str | os.PathLike):
        raise EdNetError(f"A model is an environment id or a folder, not {model!r}.")
    if isinstance(model, str):
        if model in ENVIRONMENTS:
            return open_model(FOLDER / ENVIRONMENTS[model][0])
        if model.lower().startswith("ednet/") and not Path(model).exists():
            raise EdNetError(f"Unknown id {model!r}. Choose from: {', '.join(ENVIRONMENTS)}.")
    return open_model(Path(model).absolute())


def original_id(family: str) -> str:
    return f"EdNet/{family.title()}-Original-v0"


# Every environment of one id shares its expanded tables and its sampler.
_shared = lru_cache(maxsize=12)(MDP)
