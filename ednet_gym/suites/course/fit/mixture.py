"""A mixture of logistic regressions over hidden types, fitted by expectation maximization (EM).

All that EM needs of a student is how often each situation arose, and how it ended. A situation is
either a question (its action, the run, whether the part is passed, whether it is onboarding) or
the choice to leave after a wrong or a correct answer. Each ends in no or yes.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu
from scipy.special import expit, log_expit, logit, ndtri, softmax

from ednet_gym.core.actions import LEVELS
from ednet_gym.core.types import Array
from ednet_gym.suites.course.fit.histories import Endings, Histories
from ednet_gym.suites.course.parameters import RUN_TO_PASS

# A question's stage is the length of the run in its part, or PASSED once that part is passed.
PASSED = RUN_TO_PASS
N_STAGES = PASSED + 1
N_CHOICES = 2  # to leave after a wrong answer, and after a correct one
BUNDLED_LEAVING_RATE = 0.007  # after each answer
_LARGEST_STEP = 1.0  # in logits; far from the optimum, a full Newton step can overshoot
# Imagined students of each type. Without them very different shares fit almost equally well.
_PRIOR_STUDENTS = 10
_MAX_ROUNDS = 200


@dataclass(frozen=True, eq=False)
class Counts:
    """How often each student met each situation, and how it ended.

    `table` has a row for each student, and two columns for each situation: no and yes. The two
    choices to leave come first. The questions follow, and the other arrays describe them.
    """

    table: sparse.csr_array
    n_parts: int
    actions: Array
    stages: Array
    in_onboarding: Array

    @property
    def n_students(self) -> int:
        return int(self.table.shape[0])

    def of_students(self, students: Array) -> "Counts":
        return replace(self, table=self.table[students])

    def totals(self) -> Array:
        """Count how often each situation (rows) ended in no and in yes, over all students."""
        return np.asarray(self.table.sum(axis=0)).reshape(-1, 2)


def count_situations(histories: Histories, endings: Endings) -> Counts:
    """Count in one pass, after which the fit's time does not depend on the number of answers."""
    shape = (histories.n_parts * LEVELS, N_STAGES, 2)
    blocks = [_count_block(block, endings, shape) for block in histories.blocks()]
    table = sparse.vstack(blocks, format="csr")
    arose = np.asarray(table.sum(axis=0)).reshape(-1, 2).sum(axis=1) > 0
    arose[:N_CHOICES] = True
    actions, stages, in_onboarding = np.unravel_index(np.flatnonzero(arose[N_CHOICES:]), shape)
    return Counts(table[:, np.repeat(arose, 2)], histories.n_parts, actions, stages, in_onboarding)


def _count_block(
    histories: Histories, endings: Endings, shape: tuple[int, int, int]
) -> sparse.csr_array:
    stages = np.where(histories.passed, PASSED, histories.run_lengths)
    in_onboarding = histories.positions < endings.onboarding
    questions = N_CHOICES + np.ravel_multi_index((histories.actions, stages, in_onboarding), shape)
    answering = 2 * questions + histories.correct
    leaving = 2 * histories.correct + histories.is_last
    free = endings.could_leave(histories)

    rows = np.concatenate([histories.students, histories.students[free]]).astype(np.int32)
    columns = np.concatenate([answering, leaving[free]]).astype(np.int32)
    size = (histories.n_students, 2 * (N_CHOICES + int(np.prod(shape))))
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=size)


class Regression:
    """Both equations as one logistic regression, with a row for each situation and type.

    The ridge is a normal prior on each weight. It pools the parts: an action's easiness is its
    level's weight, plus its part's, plus one of its own, and the last two stay near 0 until answers
    move them. `terms` says where each term lies among the weights.
    """

    def __init__(self, counts: Counts, n_types: int) -> None:
        self.n_types = n_types
        # Each term's prior means and standard deviation. Those of single parts come first, so
        # that factoring the Hessian fills in nothing, and takes time linear in the parts.
        priors = {
            "action": (np.zeros(counts.n_parts * LEVELS), 0.3),
            "part": (np.zeros(counts.n_parts), 0.7),
            "level": (np.linspace(0.75, -0.75, LEVELS), 1.0),
            "momentum": (np.zeros(RUN_TO_PASS - 1), 0.5),
            "familiar": (np.zeros(1), 0.5),
            "onboarding": (np.zeros(1), 0.5),
            "ability": (np.full(n_types, 0.5), 2.0),
            "patience": (np.full(n_types, logit(BUNDLED_LEAVING_RATE)), 1.0),
            "encouraged": (np.zeros(1), 0.5),
        }
        self.prior_means = np.concatenate([means for means, _ in priors.values()])
        self._precisions = np.concatenate([np.full(len(m), sd**-2) for m, sd in priors.values()])
        ends = np.cumsum([len(means) for means, _ in priors.values()])
        self.terms = dict(zip(priors, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        self._design = self._design_matrix(counts)
        self._transposed = self._design.T.tocsr()

    def logits(self, weights: Array) -> Array:
        """Give the logit of a yes, for each situation (rows) and type of student."""
        return np.asarray(self._design @ weights).reshape(-1, self.n_types)

    def log_prior(self, weights: Array) -> float:
        return -0.5 * float(self._precisions @ (weights - self.prior_means) ** 2)

    def improved(self, weights: Array, noes: Array, yeses: Array) -> Array:
        """The weights after one Newton step on these counts, which are shaped like the logits."""
        residuals = yeses - (noes + yeses) * expit(self.logits(weights))
        pull = self._precisions * (self.prior_means - weights)
        gradient = self._transposed @ residuals.ravel() + pull
        step = self.curvature(weights, noes + yeses).solve(gradient)
        return weights + step / max(1, np.abs(step).max() / _LARGEST_STEP)

    def curvature(self, weights: Array, trials: Array) -> SuperLU:
        """The factored negative Hessian of the log posterior: the weights' inverse covariance."""
        probabilities = expit(self.logits(weights))
        variances = sparse.diags_array((trials * probabilities * (1 - probabilities)).ravel())
        hessian = self._transposed @ variances @ self._design + sparse.diags_array(self._precisions)
        return splu(hessian.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)

    def _design_matrix(self, counts: Counts) -> sparse.csr_array:
        """Make the matrix that has a 1 wherever a weight is part of a row's logit."""
        terms, actions, stages = self.terms, counts.actions, counts.stages
        all_rows = np.arange((N_CHOICES + len(actions)) * self.n_types).reshape(-1, self.n_types)
        choices, questions = all_rows[:N_CHOICES], all_rows[N_CHOICES:]
        in_run = (stages > 0) & (stages < PASSED)
        rows_and_weights = [
            (questions, terms["ability"]),
            (questions, terms["level"][actions % LEVELS, None]),
            (questions, terms["part"][actions // LEVELS, None]),
            (questions, terms["action"][actions, None]),
            (questions[in_run], terms["momentum"][stages[in_run] - 1, None]),
            (questions[stages == PASSED], terms["familiar"]),
            (questions[counts.in_onboarding == 1], terms["onboarding"]),
            (choices, terms["patience"]),
            (choices[1], terms["encouraged"]),
        ]
        pairs = [np.reshape(np.broadcast_arrays(*pair), (2, -1)) for pair in rows_and_weights]
        rows, columns = np.hstack(pairs)
        shape = (all_rows.size, len(self.prior_means))
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


@dataclass(frozen=True, eq=False)
class Mixture:
    """The regression's weights and the types' log shares, as one vector that EM can extrapolate."""

    regression: Regression
    vector: Array

    @classmethod
    def first_guess(cls, counts: Counts, n_types: int) -> "Mixture":
        """Start from equal shares, and abilities at the quantiles of a normal distribution."""
        regression = Regression(counts, n_types)
        weights = regression.prior_means.copy()
        weights[regression.terms["ability"]] += ndtri((np.arange(n_types) + 0.5) / n_types)
        return cls(regression, np.concatenate([weights, np.full(n_types, -np.log(n_types))]))

    @property
    def weights(self) -> Array:
        return self.vector[: -self.regression.n_types]

    @property
    def shares(self) -> Array:
        return np.asarray(softmax(self.vector[-self.regression.n_types :]))

    def term(self, name: str) -> Array:
        return self.weights.take(self.regression.terms[name])

    def explain(self, counts: Counts) -> tuple[Array, Array]:
        """Each student's log likelihood, and the probability that they are of each type."""
        logits = self.regression.logits(self.weights)
        no_and_yes = np.stack([log_expit(-logits), log_expit(logits)], axis=1)
        by_student = counts.table @ no_and_yes.reshape(-1, self.regression.n_types)
        # Types go in the rows, because NumPy sums over a few long rows much faster.
        log_joint = np.ascontiguousarray(by_student.T) + np.log(self.shares)[:, None]
        highest = log_joint.max(axis=0)
        joint = np.exp(log_joint - highest)
        total = joint.sum(axis=0)
        return highest + np.log(total), (joint / total).T


def fit_mixture(counts: Counts, start: Mixture, tolerance: float) -> Mixture:
    """Run EM until a round raises the log posterior by less than `tolerance` for each student.

    Neighboring types overlap, so plain EM is slow. Each round therefore takes two steps and jumps
    ahead along their path, unless that is worse (SQUAREM; Varadhan and Roland, 2008).
    """
    mixture, previous = start, -np.inf
    for _ in range(_MAX_ROUNDS):
        once, score = em_step(counts, mixture)
        if score - previous < tolerance * counts.n_students:
            return once
        twice, score_once = em_step(counts, once)
        landed, score_ahead = em_step(counts, _ahead(mixture, once, twice))
        mixture, previous = (landed if score_ahead >= score_once else twice), score
    return mixture


def em_step(counts: Counts, mixture: Mixture) -> tuple[Mixture, float]:
    """Take one step of EM. Returns the new mixture, and the log posterior of the old one."""
    regression = mixture.regression
    log_likelihoods, memberships = mixture.explain(counts)
    log_prior = regression.log_prior(mixture.weights)
    log_prior += _PRIOR_STUDENTS * np.log(mixture.shares).sum()

    expected = counts.table.T @ memberships
    weights = regression.improved(mixture.weights, noes=expected[0::2], yeses=expected[1::2])
    members = memberships.sum(axis=0) + _PRIOR_STUDENTS
    vector = np.concatenate([weights, np.log(members / members.sum())])
    return replace(mixture, vector=vector), float(log_likelihoods.sum() + log_prior)


def _ahead(start: Mixture, once: Mixture, twice: Mixture) -> Mixture:
    velocity = once.vector - start.vector
    bend = twice.vector - once.vector - velocity
    steps = max(float(np.linalg.norm(velocity) / (np.linalg.norm(bend) + 1e-12)), 1)
    jump = 2 * steps * velocity + steps**2 * bend
    return replace(start, vector=start.vector + jump / max(1, np.abs(jump).max()))
