"""The equations of a student's memory, which the simulator, the fit and the tutor share."""

import math
from dataclasses import asdict, dataclass, fields
from numbers import Real

import numpy as np

from ednet_gym.core.arrays import sigmoid
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array

# Adding this changes no bit of an ordinary stability, and keeps a long run of lapses above zero.
LEAST_STABILITY = 1e-100


@dataclass(frozen=True)
class ReviewParameters:
    """The numbers that say how students answer, learn and forget.

    Each student has a hidden ability, a hidden memory factor m, and a hidden term z for each
    question, which says how much easier or harder that question is for them. A question's
    stability is a number of days. The larger it is, the more slowly the student forgets.

    Attributes:
        spread: The standard deviation of z, in logits.
        ceiling: How much of the gap between the prior and certainty is closed just after an answer.
        stability: The first stability of a typical question for a typical student, in days.
        stability_sd: The standard deviation of m. A student's stabilities are multiplied by exp(m).
        growth: A correct review at recall r multiplies the stability by exp(growth * (1 - r)).
        ability_mean: The mean of the students' abilities, in logits.
        ability_sd: The standard deviation of the students' abilities, in logits.
        decay: The exponent of the recall curve.
        lapse: A wrong answer multiplies the stability by this.
        link: A question's first stability is multiplied by exp(link * z / spread), so a positive
            link makes hard questions fade sooner.
    """

    spread: float
    ceiling: float
    stability: float
    stability_sd: float
    growth: float
    ability_mean: float
    ability_sd: float
    decay: float = 0.5
    lapse: float = 1.0
    link: float = 0.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            low, high = _LIMITS[name]
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise EdNetError(f"{name} must be a number from {low} to {high}, not {value!r}.")

    def without_defaults(self) -> dict[str, float]:
        """The parameters by name, leaving out decay, lapse and link where they have their defaults.

        Fingerprints hash this, so models that were stored without those terms keep theirs.
        """
        values = asdict(self)
        return {f.name: values[f.name] for f in fields(self) if values[f.name] != f.default}

    @property
    def scale(self) -> float:
        """Keeps a first answer's probability, averaged over z, near sigmoid(ability + easiness)."""
        return math.sqrt(1 + math.pi * self.spread**2 / 8)

    def prior(self, logits: Array, z: Array) -> Array:
        """The probability of a correct first answer. `logits` are ability plus easiness."""
        return sigmoid(self.scale * logits + z)

    def first_stability(self, m: Array | float, standard_z: Array | float) -> Array:
        """A question's stability before it is first asked. `standard_z` is z / spread."""
        return self.stability * np.exp(m) * np.exp(self.link * standard_z)

    def recall(self, days: Array | float, stability: Array) -> Array:
        """What is left of a memory after `days`. Pass infinity for a question never asked."""
        if self.decay == 0.5:  # a square root is faster, and the frozen datasets rest on its bits
            return 1 / np.sqrt(1 + days / stability)
        return (1 + days / stability) ** -self.decay

    def probability(self, prior: Array, recalled: Array) -> Array:
        """The probability of a correct answer."""
        return prior + (1 - prior) * self.ceiling * recalled

    def grown(self, stability: Array, recalled: Array) -> Array:
        """The stability after a correct answer to a question that was asked before."""
        return stability * np.exp(self.growth * (1 - recalled))

    def next_stability(self, stability: Array, recalled: Array, correct: Array | bool) -> Array:
        """The stability after any answer. `recalled` is 0 for a first answer.

        A wrong answer always counts as a lapse. A correct first answer changes nothing.
        """
        if_correct = np.exp(self.growth * (1 - recalled) * (recalled > 0))
        return stability * np.where(correct, if_correct, self.lapse) + LEAST_STABILITY


_LIMITS = {
    "spread": (0, 10),
    "ceiling": (0, 1),
    "stability": (1e-4, 1e5),
    "stability_sd": (0, 10),
    "growth": (0, 20),
    "ability_mean": (-20, 20),
    "ability_sd": (0, 10),
    "decay": (0.01, 5),
    "lapse": (0.01, 2),
    "link": (-10, 10),
}


def normal_nodes(count: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes and weights for an average over the standard normal distribution."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()
