"""The tutor's model of a student: a general ability, and one in each part.

    logit P(correct) = ability[student] + offset[student, part] + easiness[question]

Every term has a prior that is fitted to the logs, so a question or a part with few answers stays
near the average. The tutor cannot use the environment's types of student, because each type has
one ability for all parts. The fit takes abilities to be constant, and `suites/ability.py` then lets
them change.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit

from ednet_gym.core.actions import CORRECT, LECTURE, LEVELS
from ednet_gym.core.arrays import normalized, offsets_of, ranges
from ednet_gym.core.types import Array
from ednet_gym.suites.ability import AbilityPrior, Posterior, offset_weights

ABILITIES = "abilities"  # the group of arrays in a model's folder
GRID = np.linspace(-6, 6, 49)  # the abilities that a posterior is computed on
# These are about the spreads in our sample of EdNet. Every fit is shrunk toward them.
EDNET_ABILITY_SD, EDNET_PART_SD = 0.75, 0.4

_MAX_STEPS = 500_000  # a larger log is fitted from a sample of its students
_ROUNDS = 15
_PRIOR_CASES = 3  # a spread's first guess counts as this many cases
_CENTER_SD = 2.0  # a prior keeps the mean finite even if every answer is correct
_SHAPE_ANSWERS, _SHAPE_ROUNDS = 30_000, 30  # these limit the fit of the offsets' distribution
_SHAPE_PRIOR_CASES = 5

_MIDDLE = len(GRID) // 2
# For a general ability (rows) and one in a part (columns): the offset's place on the grid.
_OFFSET_PLACES = (np.arange(len(GRID)) - np.arange(len(GRID))[:, None] + _MIDDLE).clip(
    0, 2 * _MIDDLE
)


@dataclass(frozen=True, eq=False)
class Abilities:
    """The fitted model. General abilities are normal with the mean 0."""

    ability_sd: float
    offsets: Array  # the probability of each offset on the grid
    easiness: Array  # one for each item
    variance: Array  # the uncertainty of each easiness

    @classmethod
    def of_spreads(
        cls, ability_sd: float, part_sd: float, easiness: Array, variance: Array
    ) -> "Abilities":
        """Make a model whose offsets follow a t distribution with the deviation `part_sd`."""
        offsets = normalized(offset_weights(GRID, part_sd))
        return cls(ability_sd, offsets, easiness, variance)

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Array]) -> "Abilities":
        rest = (arrays[name].astype(float) for name in ("offsets", "easiness", "variance"))
        return cls(arrays["ability_sd"].item(), *rest)

    def arrays(self) -> dict[str, Array]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @property
    def part_sd(self) -> float:
        return float(np.sqrt(np.cov(GRID, aweights=self.offsets, ddof=0)))

    def p_correct(self, items: Array) -> Array:
        """Give the chance of a correct answer for each item (rows) and each ability on the grid."""
        return expit(self._logits(items))

    def posterior(self, items: Array, parts: Array, correct: Array) -> Posterior:
        """Infer one student's abilities from their answers to these items, oldest first."""
        return self._prior.posterior(parts, self._log_likelihoods[correct.astype(np.intp), items])

    def with_fitted_offsets(
        self, students: Array, items: Array, parts: Array, correct: Array
    ) -> "Abilities":
        """Fit the whole distribution of the offsets by EM, since it is seldom a bell curve."""
        n_parts = parts.max() + 1
        pairs, likelihoods = self._likelihoods(items, students * n_parts + parts, correct)
        _, starts, owners = np.unique(pairs // n_parts, return_index=True, return_inverse=True)
        model = self
        for _ in range(_SHAPE_ROUNDS):
            evidence = likelihoods @ model._prior.given_general.T
            general = self._general(np.add.reduceat(np.log(evidence), starts))
            joint = (general[owners] / evidence).T @ likelihoods * model._prior.given_general
            counts = np.bincount(_OFFSET_PLACES.ravel(), joint.ravel())
            model = replace(self, offsets=normalized(counts + _SHAPE_PRIOR_CASES * self.offsets))
        return model

    def _general(self, log_evidence: Array) -> Array:
        log_weights = log_evidence + self._prior.log_general
        weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    def _likelihoods(self, items: Array, keys: Array, correct: Array) -> tuple[Array, Array]:
        """Give the distinct keys, and the likelihood of each key's answers, scaled to peak at 1."""
        order = keys.argsort(kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(keys.searchsorted(keys) == np.arange(len(keys)))
        by_answer = self._log_likelihoods[correct[order].astype(np.intp), items[order]]
        by_key = np.add.reduceat(by_answer, starts, dtype=np.float64)
        return keys[starts], np.exp(by_key - by_key.max(axis=1, keepdims=True))

    def _logits(self, items: Array | slice) -> Array:
        return (self.easiness[items, None] + GRID) * _flattening(self.variance[items, None])

    @cached_property
    def _log_likelihoods(self) -> Array:
        """The log likelihood of an answer, by outcome, item and ability."""
        logits = self._logits(slice(None)).astype(np.float32)
        return log_expit(np.stack([-logits, logits]))

    @cached_property
    def _prior(self) -> AbilityPrior:
        # The small constant keeps every history of answers possible.
        given_general = normalized(self.offsets[_OFFSET_PLACES] + 1e-12)
        return AbilityPrior(GRID, -0.5 * (GRID / self.ability_sd) ** 2, given_general)


def fit_abilities(
    offsets: Array,
    items: Array,
    outcomes: Array,
    slots: Array,
    ranked: bool,
    hidden: Array | None = None,
) -> Abilities:
    """Fit the model by variational EM, which updates the questions and the students in turn.

    Args:
        offsets: Student i has the steps from `offsets[i]` to `offsets[i + 1]`.
        items: Each step's question.
        outcomes: Each step's outcome.
        slots: Each question's part and level, numbered as the Course's actions are.
        ranked: Whether to make sure that no question is easier than one of a lower level.
        hidden: Marks the questions whose own easiness must not be stored. They get the mean of
            the other questions in their part.
    """
    is_sample = len(items) > _MAX_STEPS
    students, places = _sample(offsets, _MAX_STEPS)
    answered = outcomes[places] != LECTURE
    students, places = students[answered], places[answered]
    items, correct = items[places].astype(np.intp), outcomes[places] == CORRECT

    parts = slots // LEVELS
    n_parts = parts.max() + 1
    pairs, cells = np.unique(students * n_parts + parts[items], return_inverse=True)
    # Levels help to predict easiness only if they come from more answers than this sample.
    # Otherwise the same answers would count twice.
    questions = _NestedEffects(slots if is_sample else parts, 0.7, 1.0)
    abilities = _NestedEffects(pairs // n_parts, EDNET_ABILITY_SD, EDNET_PART_SD)

    for _ in range(_ROUNDS):
        # Single precision halves the time.
        flattening = _flattening(
            _each(questions.variances, items) + _each(abilities.variances, cells)
        )
        for effects, members in ((questions, items), (abilities, cells)):
            logits = (_each(questions.means, items) + _each(abilities.means, cells)) * flattening
            p = 0.5 + 0.5 * np.tanh(logits / 2)
            effects.update(members, correct - p, p * (1 - p) * flattening)
        # Only the sum of the two means shows in the answers, so the students' is set to 0.
        questions.shift(abilities.center)
        abilities.shift(-abilities.center)

    easiness, variances = questions.means, questions.variances
    if hidden is not None:
        easiness[hidden] = _means_without(hidden, easiness, parts, questions.center)[hidden]
        variances[hidden] = questions.member_sd**2
    if ranked:
        order = np.lexsort((-easiness, slots))
        for part in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
            easiness[part] = decreasing(easiness[part], 1 / variances[part])
    spreads = abilities.group_sd, abilities.member_sd
    model = Abilities.of_spreads(*spreads, easiness, variances)
    students, few = _sample(offsets_of(np.bincount(students)), _SHAPE_ANSWERS)
    return model.with_fitted_offsets(students, items[few], parts[items[few]], correct[few])


def _means_without(hidden: Array, values: Array, parts: Array, default: float) -> Array:
    """Give each item the mean of its part's values that are not hidden, or else the default."""
    places = np.unique(parts, return_inverse=True)[1]
    totals, sizes = np.bincount(places, values * ~hidden), np.bincount(places, ~hidden)
    return np.where(sizes > 0, totals / np.maximum(sizes, 1), default)[places]


def decreasing(values: Array, weights: Array) -> Array:
    """Find the closest values that never rise, by averaging those that are out of order."""
    from scipy.optimize import isotonic_regression  # slow to import, and serving does not need it

    return isotonic_regression(values, weights=weights, increasing=False).x


class _NestedEffects:
    """Effects that are normally distributed around the effect of their group.

    It is used twice. Questions are the members of their part, and a student's abilities in the
    parts are the members of that student.
    """

    def __init__(self, groups: Array, group_sd: float, member_sd: float) -> None:
        self._groups = np.unique(groups, return_inverse=True)[1]
        self._first_guesses = group_sd, member_sd
        self.center, self.group_sd, self.member_sd = 0.0, group_sd, member_sd
        self.means, self.variances = np.zeros(len(groups)), np.zeros(len(groups))

    def shift(self, amount: float) -> None:
        self.center += amount
        self.means += amount

    def update(self, members: Array, gradients: Array, curvatures: Array) -> None:
        """Take a Newton step on the members' effects, and then update their prior.

        Each argument has one value for each answer: its member, and the first and the negated
        second derivative of its log likelihood.
        """
        groups, within, between = self._groups, self.member_sd**2, self.group_sd**2
        precision = np.bincount(members, curvatures, len(groups))
        pull = np.bincount(members, gradients, len(groups)) + precision * (self.means - self.center)
        pooling = 1 / (1 + within * precision)  # 1 for a member without answers

        group_variances = 1 / (1 / between + np.bincount(groups, pooling * precision))
        group_means = group_variances * np.bincount(groups, pooling * pull)
        inherited, inherited_variances = group_means[groups], group_variances[groups]
        own = within * pooling * (pull - precision * inherited)
        self.means = self.center + inherited + own
        self.variances = within * pooling + pooling**2 * inherited_variances

        # MacKay's update divides the sum of squares by how many effects the answers determine.
        groups_known = np.sum(1 - group_variances / between)
        own_known = np.sum((1 - pooling) * (1 - (1 - pooling) * inherited_variances / within))
        pull_to_zero = between / _CENTER_SD**2
        self.center += (group_means.sum() - pull_to_zero * self.center) / (
            groups_known + pull_to_zero
        )
        self.group_sd = _spread(group_means, groups_known, self._first_guesses[0])
        self.member_sd = _spread(own, own_known, self._first_guesses[1])


def _sample(offsets: Array, size: int) -> tuple[Array, Array]:
    """Sample about `size` steps by taking evenly spaced students whole.

    Returns each sampled step's student and its index in the log.
    """
    students = np.flatnonzero(np.diff(offsets))[:: -(-offsets[-1] // size)]
    lengths = np.diff(offsets)[students]
    return students.repeat(lengths), ranges(offsets[students], lengths)


def _each(values: Array, members: Array) -> Array:
    return values.astype(np.float32).take(members)


def _spread(effects: Array, known: float, first_guess: float) -> float:
    squares = effects @ effects + _PRIOR_CASES * first_guess**2
    return float(np.sqrt(squares / (known + _PRIOR_CASES)))


def _flattening(variance: Array) -> Array:
    """Give the factor on a logit that averages its probability over an error of this variance."""
    return 1 / np.sqrt(1 + np.pi / 8 * variance)
