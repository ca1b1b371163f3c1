"""Checking a Course by fitting it to each half of the students and predicting the other half."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ednet_gym.core.actions import GAMMA, LEVELS
from ednet_gym.core.errors import EdNetError, require_whole
from ednet_gym.core.tables import Table, number, percent, printable
from ednet_gym.core.types import Array, Progress, no_progress
from ednet_gym.logs import LoggedSteps
from ednet_gym.suites.course.fit.estimation import fit_course
from ednet_gym.suites.course.fit.histories import Endings, FirstAnswers, Histories
from ednet_gym.suites.course.model import Course
from ednet_gym.suites.course.parameters import RUN_TO_PASS, Parameters
from ednet_gym.suites.metrics import auc, folds_of, log_loss
from ednet_gym.tabular.values import policy_iteration, policy_value

_PLANNED_PARTS = 7  # each further part would double the time to find the optimal policies
_SIMULATED_STUDENTS = 25_000  # at least this many are simulated for each half


@dataclass(frozen=True)
class Comparison:
    """The real mean over `count` held-out cases, and the model's. Both are None if it is 0."""

    count: int
    real: float | None
    model: float | None

    @classmethod
    def of(cls, real: Array, model: Array) -> "Comparison":
        if not len(real):
            return cls(0, None, None)
        return cls(len(real), float(real.mean()), float(model.mean()))


@dataclass(frozen=True)
class Validation:
    """Every student is held out once, and each answer is predicted from their earlier ones."""

    students: int
    answers: int
    types: int
    auc: float | None  # None if all answers are right, or all wrong
    log_loss: float
    constant_log_loss: float  # of always predicting the fitted half's accuracy
    accuracy_by_level: tuple[Comparison, ...]
    leaving_after_wrong: Comparison
    leaving_after_correct: Comparison
    earnings: Comparison  # a student's discounted rewards, on the questions that they were asked
    optimum_kept: tuple[float, ...]  # see `optimum_shares`
    optimum_parts: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Half:
    """A model of one half of the students, and the other half's answers at that model's levels."""

    parameters: Parameters
    accuracy: float
    held_out: Histories


def validate_course(
    steps: LoggedSteps,
    endings: Endings,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Validation:
    """Check a Course on held-out students. `seed` decides who is in each half.

    Both halves are fitted with as many types of student as a fit to everyone has.
    """
    require_whole("seed", seed, 0)
    everyone = FirstAnswers.of(steps)
    if len(everyone.students) < 2:
        raise EdNetError(
            "Checking a Course on held-out students needs at least two students, and the logs "
            "have one."
        )
    progress("Fitting all students", 0, 4)
    names = steps.catalog.part_names
    endings = endings.checked(np.diff(everyone.offsets))
    whole = fit_course(everyone.histories(everyone.levels()), names, endings).parameters
    progress("Fitting each half", 1, 4)
    halves = _fit_halves(everyone, endings, whole.n_types, seed)

    def over_held_out(measure: Callable[[_Half, Histories], Array]) -> Array:
        blocks = ((half, block) for half in halves for block in half.held_out.blocks())
        return np.concatenate([measure(half, block) for half, block in blocks])

    progress("Predicting", 2, 4)
    correct = over_held_out(lambda _, block: block.correct)
    levels = over_held_out(lambda _, block: block.actions % LEVELS)
    predicted = over_held_out(lambda half, block: predictions(half.parameters, block))
    constant = over_held_out(lambda half, block: np.full(len(block.actions), half.accuracy))
    free = over_held_out(lambda _, block: endings.could_leave(block))
    left = over_held_out(lambda _, block: block.is_last)
    leaving = over_held_out(lambda half, block: leaving_predictions(half.parameters, block))
    real_earnings = over_held_out(lambda _, block: _earnings(block))
    random = np.random.default_rng(seed)
    simulated_earnings = np.concatenate([_simulated_earnings(half, random) for half in halves])

    progress("Planning", 3, 4)
    parts = sorted(np.argsort(-whole.habits.sum(axis=1), kind="stable")[:_PLANNED_PARTS].tolist())
    return Validation(
        students=len(everyone.students),
        answers=len(correct),
        types=whole.n_types,
        auc=auc(predicted, correct),
        log_loss=log_loss(predicted, correct),
        constant_log_loss=log_loss(constant, correct),
        accuracy_by_level=tuple(
            Comparison.of(correct[levels == level], predicted[levels == level])
            for level in range(LEVELS)
        ),
        leaving_after_wrong=Comparison.of(left[free & ~correct], leaving[free & ~correct]),
        leaving_after_correct=Comparison.of(left[free & correct], leaving[free & correct]),
        earnings=Comparison.of(real_earnings, simulated_earnings),
        optimum_kept=optimum_shares([half.parameters.with_parts(parts) for half in halves]),
        optimum_parts=tuple(names[part] for part in parts),
    )


def describe_validation(found: Validation) -> list[Table | str]:
    def rates(name: str, rate: Comparison, digits: int) -> list[str]:
        return [name, f"{rate.count:,}", percent(rate.real, digits), percent(rate.model, digits)]

    overview = (
        f"Students: {found.students:,}. Answers: {found.answers:,}. Types of student: "
        f"{found.types}.\n"
        "The students were split in two. A model of each half predicted the other half's answers, "
        "each from that student's earlier ones.\n"
        f"AUC: {number(found.auc, 3)} (0.5 is chance). Log loss: {found.log_loss:.3f} "
        f"({found.constant_log_loss:.3f} for a constant prediction; lower is better)."
    )
    earned = found.earnings
    rows = [
        *(
            rates(f"Correct at level {level}", accuracy, 1)
            for level, accuracy in enumerate(found.accuracy_by_level, start=1)
        ),
        rates("Leaves after a wrong answer", found.leaving_after_wrong, 2),
        rates("Leaves after a correct answer", found.leaving_after_correct, 2),
        [
            "A student's return",
            f"{earned.count:,}",
            number(earned.real, 2),
            number(earned.model, 2),
        ],
    ]
    note = "The return is the discounted reward on the questions that each student was asked."
    shares = " and ".join(percent(share, 1) for share in found.optimum_kept)
    planning = (
        f"The policies that are best in one half's model earn {shares} of the best possible return "
        "in the other half's model.\n"
        f"They were planned over these parts: {printable(', '.join(found.optimum_parts))}."
    )
    table = Table("Held-out students", ["Measure", "Cases", "Logged", "Model"], rows, [note])
    return [overview, table, planning]


def optimum_shares(pair: Sequence[Parameters]) -> tuple[float, ...]:
    """Measure how much of each model's optimal value the other model's optimal policies earn.

    Each type of student gets the policy that is optimal for the same type in the other model.
    """
    courses = [Course(parameters) for parameters in pair]
    optima = [[policy_iteration(mdp) for mdp in course.types] for course in courses]
    shares = []
    for course, own, others in zip(courses, optima, optima[::-1], strict=True):
        earned = [
            policy_value(mdp, other.policy) for mdp, other in zip(course.types, others, strict=True)
        ]
        shares.append(float(course.shares @ earned / (course.shares @ [best.ecr for best in own])))
    return tuple(shares)


def _fit_halves(everyone: FirstAnswers, endings: Endings, n_types: int, seed: int) -> list[_Half]:
    steps = everyone.steps
    in_first = np.zeros(len(steps.student_ids), dtype=bool)
    in_first[everyone.students] = folds_of(len(everyone.students), 2, seed) == 0
    first, second = FirstAnswers.of(steps, in_first), FirstAnswers.of(steps, ~in_first)
    halves = []
    for fitted, other in ((first, second), (second, first)):
        histories = fitted.histories(fitted.levels())
        fit = fit_course(
            histories, steps.catalog.part_names, endings, n_types, steps.levels is None
        )
        accuracy = (histories.correct.sum() + 1) / (len(histories.correct) + 2)
        held_out = other.histories(other.levels_learned_from(fitted))
        halves.append(_Half(fit.parameters, accuracy, held_out))
    return halves


def _earnings(histories: Histories) -> Array:
    discounted = histories.rewards * GAMMA**histories.positions
    return np.bincount(histories.students, discounted, minlength=histories.n_students)


def _simulated_earnings(half: _Half, random: np.random.Generator) -> Array:
    students = np.arange(half.held_out.n_students)
    copies = half.held_out.of_students(np.tile(students, -(-_SIMULATED_STUDENTS // len(students))))
    return np.concatenate(
        [_earnings(replay(half.parameters, block, random)) for block in copies.blocks()]
    )


def replay(parameters: Parameters, histories: Histories, random: np.random.Generator) -> Histories:
    """Let simulated students of random types answer the same questions, without leaving."""
    n_students = histories.n_students
    types = random.choice(parameters.n_types, size=n_students, p=parameters.shares)
    passed = np.zeros((n_students, histories.n_parts), dtype=bool)
    run_parts, run_lengths = np.full(n_students, -1), np.zeros(n_students, dtype=np.int64)
    correct = np.zeros(len(histories.actions), dtype=bool)

    for position in range(histories.lengths.max()):
        students = np.flatnonzero(histories.lengths > position)
        answers = histories.offsets[students] + position
        parts = histories.parts[answers]
        was_passed = passed[students, parts]
        runs = np.where((run_parts[students] == parts) & ~was_passed, run_lengths[students], 0)

        onboarding = _onboarding_terms(parameters, np.array(position))
        by_type = parameters.p_correct(histories.actions[answers], runs, was_passed, onboarding)
        right = random.random(len(students)) < np.choose(types[students], by_type)

        correct[answers] = right
        run_parts[students], run_lengths[students] = parts, np.where(right, runs + 1, 0)
        passed[students, parts] |= run_lengths[students] == RUN_TO_PASS
    return replace(histories, correct=correct)


def _beliefs(parameters: Parameters, histories: Histories) -> Array:
    """Give the probability of each type (rows) before each answer, from the earlier answers."""
    evidence = _evidence(parameters, histories)
    earlier = np.cumsum(evidence, axis=1) - evidence
    own = earlier - earlier[:, histories.offsets[histories.students]]
    return softmax(np.log(parameters.shares)[:, None] + own, axis=0)


def predictions(parameters: Parameters, histories: Histories) -> Array:
    """The probability that each answer is correct, given that student's earlier ones."""
    by_type = _beliefs(parameters, histories) * _p_correct(parameters, histories)
    return by_type.sum(axis=0)


def leaving_predictions(parameters: Parameters, histories: Histories) -> Array:
    """Give the probability of leaving after each answer, from that answer and the earlier ones."""
    weights = _beliefs(parameters, histories) * _likelihoods(parameters, histories)
    leaving = parameters.p_leave()[:, histories.correct.astype(np.int8)]
    return np.asarray(np.average(leaving, axis=0, weights=weights))


def _onboarding_terms(parameters: Parameters, positions: Array) -> Array:
    """What is added to the logit of the answers at these places in a real history."""
    return np.where(positions < parameters.onboarding_answers, parameters.onboarding, 0.0)


def _p_correct(parameters: Parameters, histories: Histories) -> Array:
    """Give each type's (rows) probability of answering each question correctly."""
    onboarding = _onboarding_terms(parameters, histories.positions)
    return parameters.p_correct(
        histories.actions, histories.run_lengths, histories.passed, onboarding
    )


def _likelihoods(parameters: Parameters, histories: Histories) -> Array:
    """Give each type's (rows) probability of the outcome that each answer had."""
    p_correct = _p_correct(parameters, histories)
    return np.where(histories.correct, p_correct, 1 - p_correct)


def _evidence(parameters: Parameters, histories: Histories) -> Array:
    """Give each type's (rows) log probability of each answer, and of staying after it."""
    answering = np.log(_likelihoods(parameters, histories))
    staying = np.log1p(-parameters.p_leave())[:, histories.correct.astype(np.int8)]
    # Leaving was not fitted during onboarding, so staying through it tells nothing.
    staying[:, histories.positions < parameters.onboarding_answers] = 0
    return answering + staying
