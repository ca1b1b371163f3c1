"""Strong and weak students, made by moving probability between the original next states."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ednet_gym.core.actions import CORRECT, WRONG
from ednet_gym.core.arrays import row_blocks, row_numbers
from ednet_gym.core.errors import EdNetError, require_choice
from ednet_gym.core.suite import GROUPS
from ednet_gym.core.types import Array
from ednet_gym.suites.paper.tables import Joint, Tables

# A filter takes a feature's next and present bins, and says which moves suit the kind of student.
Filter = Callable[[Array, Array], Array]

_BASIC: dict[str, dict[str, Filter]] = {
    "topic_fam": {"strong": np.greater, "weak": np.equal},
    "correct_so_far": {"strong": np.greater_equal, "weak": np.less},
    "av_time": {"strong": np.less_equal, "weak": np.greater},
}
_EXTENDED: dict[str, dict[str, Filter]] = _BASIC | {
    "expl_received": {"strong": np.greater, "weak": np.less},
    "av_fam": {"strong": np.greater, "weak": np.less},
    "prev_correct": {
        "strong": lambda after, _: after == CORRECT + 1,
        "weak": lambda after, _: after == WRONG + 1,
    },
}
FILTER_SETS = {"basic": _BASIC, "extended": _EXTENDED}


@dataclass(frozen=True)
class Perturbation:
    """Which students to simulate, how far (`c`) they differ, and in which set of features."""

    kind: str = "original"
    c: float = 0.05
    filters: str = "basic"

    def __post_init__(self) -> None:
        require_choice("student type", self.kind, GROUPS)
        require_choice("filter set", self.filters, FILTER_SETS)
        if not isinstance(self.c, Real | float) or not 0 <= self.c <= 1:
            raise EdNetError(f"c must be a number from 0 to 1, not {self.c!r}.")


def perturb(joint: Joint, tables: Tables, students: Perturbation) -> Joint:
    """Move probability toward the next states that suit strong or weak students.

    Each likely next state gains c for every filter that it meets, and loses the mean of those gains
    over the likely next states. The probabilities are then clipped at 0 and normalized.
    """
    if students.kind == "original":
        return joint
    n_states, n_actions = tables.support.shape
    filters = [
        (tables.states[:, tables.features.index(feature)].astype(np.int8), by_kind[students.kind])
        for feature, by_kind in FILTER_SETS[students.filters].items()
        if feature in tables.features
    ]
    probabilities = joint.probabilities.copy()
    for first, last in row_blocks(joint.offsets):
        entries = slice(joint.offsets[first], joint.offsets[last])
        pairs = row_numbers(joint.offsets[first : last + 1])
        # A next state can appear under two outcomes. They move together, which leaves the reward
        # given the next state unchanged.
        moves, move_of = _distinct(pairs * n_states + joint.next_states[entries])
        pair, after = np.divmod(moves, n_states)
        now = (pair + first) // n_actions
        before = np.bincount(move_of, probabilities[entries])

        likely = (before >= tables.likely) & (now > 0)
        met = np.zeros(len(moves))
        for column, meets in filters:
            met += meets(column[after], column[now])
        mean = np.bincount(pair, met * likely) / np.maximum(np.bincount(pair, likely), 1)
        moved = np.maximum(before + students.c * (met - mean[pair]) * likely, 0)
        moved /= np.bincount(pair, moved)[pair]
        probabilities[entries] *= (moved / before)[move_of]
    return joint._replace(probabilities=probabilities)


def _distinct(keys: Array) -> tuple[Array, Array]:
    """Return the distinct keys, and the position of each key among them."""
    # Asking for first indices selects NumPy's stable sort, which is quick on sorted runs.
    values, _, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return values, inverse
