"""The fitted numbers that say how a Course's students answer, and when they leave."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ednet_gym.core.actions import LEVELS
from ednet_gym.core.arrays import frozen, normalized, sigmoid
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.formats import content_hash
from ednet_gym.core.types import Array

RUN_TO_PASS = 3  # correct answers in a row

_ARRAYS = ("shares", "ability", "patience", "easiness", "momentum", "habits")


@dataclass(frozen=True, eq=False)
class Parameters:
    """The parameters of two equations. For a student of hidden type k, they are:

        logit P(correct) = ability[k] + easiness[part, level] + momentum[run in this part]
                           + familiar × (the part is passed)
        logit P(leave)   = patience[k] + encouraged × (the answer was correct)

    Types are in order of ability. On a real history the first `onboarding_answers` answers also
    get the term `onboarding`, which the environments leave out.
    """

    part_names: tuple[str, ...]
    shares: Array  # (types,)
    ability: Array  # (types,)
    patience: Array  # (types,)
    easiness: Array  # (parts, levels)
    momentum: Array  # (RUN_TO_PASS,)
    familiar: float
    encouraged: float
    habits: Array  # (parts, levels): the share of the fitted answers, above 0 everywhere
    onboarding: float = 0.0
    onboarding_answers: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "part_names", tuple(self.part_names))
        for name in _ARRAYS:
            object.__setattr__(self, name, frozen(np.array(getattr(self, name), np.float64)))
        types, actions = (self.shares.size,), (self.n_parts, LEVELS)
        shapes = (types, types, types, actions, (RUN_TO_PASS,), actions)
        for name, shape in zip(_ARRAYS, shapes, strict=True):
            array = getattr(self, name)
            if array.shape != shape or not array.size or not np.isfinite(array).all():
                raise EdNetError(f"A Course's {name} must be finite numbers of shape {shape}.")
        if self.shares.min() <= 0 or self.habits.min() <= 0:
            raise EdNetError("A Course's shares and habits must be above 0.")

    @property
    def n_parts(self) -> int:
        return len(self.part_names)

    @property
    def n_types(self) -> int:
        return len(self.shares)

    @cached_property
    def fingerprint(self) -> str:
        return content_hash(self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Give plain values from which `Parameters(**result)` restores this object exactly."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {name: values[name].tolist() for name in _ARRAYS}

    def p_correct(
        self, actions: Array, run_lengths: Array, passed: Array, extra: Array | float = 0.0
    ) -> Array:
        """Give the probability of a correct answer, with one row for each type.

        `run_lengths` and `passed` describe the part that each action asks. The arguments broadcast.
        """
        logits = self.easiness.take(actions) + self.momentum.take(run_lengths)
        return sigmoid(np.add.outer(self.ability, logits + self.familiar * passed + extra))

    def p_leave(self) -> Array:
        """Give each type's (rows) probability of leaving after a wrong and a correct answer."""
        return sigmoid(np.add.outer(self.patience, [0, self.encouraged]))

    def of_group(self, group: str) -> "Parameters":
        """Keep all the types, the abler half ("strong") or the other half ("weak")."""
        if group not in self.groups:
            raise EdNetError(
                f"This Course has one type of student, so it has no {group} ones. More logs may "
                "show more types."
            )
        return self if group == "original" else self.with_types(self.groups[group])

    @property
    def groups(self) -> dict[str, range]:
        """With an odd number of types, the middle one is neither strong nor weak."""
        count, half = self.n_types, self.n_types // 2
        types = {
            "original": range(count),
            "strong": range(count - half, count),
            "weak": range(half),
        }
        return {group: members for group, members in types.items() if members}

    def with_types(self, types: Sequence[int]) -> "Parameters":
        """Keep only these types, in the same proportions."""
        chosen = list(types)
        return replace(
            self,
            shares=normalized(self.shares[chosen]),
            ability=self.ability[chosen],
            patience=self.patience[chosen],
        )

    def with_parts(self, parts: Sequence[int]) -> "Parameters":
        """Make a shorter course of these parts, which are counted from 0."""
        chosen = list(parts)
        return replace(
            self,
            part_names=tuple(self.part_names[part] for part in chosen),
            easiness=self.easiness[chosen],
            habits=normalized(self.habits[chosen].ravel()).reshape(-1, LEVELS),
        )
