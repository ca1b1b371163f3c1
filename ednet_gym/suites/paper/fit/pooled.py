"""The pooled estimator: rare states and actions borrow from related ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.special import expit

from ednet_gym.core.actions import CORRECT, LECTURE, N_OUTCOMES, WRONG, action_levels, action_parts
from ednet_gym.core.errors import ConvergenceError, EdNetError, option
from ednet_gym.core.spaces import state_observations
from ednet_gym.core.types import Array
from ednet_gym.suites.paper.fit.encoding import (
    Sharing,
    TransitionCounts,
    index_by_code,
    to_codes,
    to_states,
)
from ednet_gym.suites.paper.fit.feature_moves import FeatureMoves
from ednet_gym.suites.paper.tables import (
    RewardTable,
    Tables,
    require_model_size,
    require_transition_count,
)
from ednet_gym.suites.privacy import MIN_STUDENTS

MIN_SUPPORT = 100  # steps in all that make an action available everywhere
PRIOR_ANSWERS = 100
RIDGE = 1.0
PRIOR_MOVES = 100
PRIOR_CHOICES = 10
MIN_EXPECTED_VISITS = 0.005  # for a state that no student was seen in to join the model

_MAX_NEWTON_STEPS = 100
_SETTLED = 1e-7  # a Newton step this small leaves an error of about its square
_RESOLUTION = 1 << 16  # probabilities are stored as whole multiples of its inverse
_ROWS_AT_ONCE = 8192


def fit_pooled(
    logged: TransitionCounts,
    rewards: RewardTable,
    min_support: int = MIN_SUPPORT,
    sharing: Sharing | None = None,
) -> Tables:
    """Add each state and action's own counts to a prior that is fitted to all the counts.

    With `sharing`, a state and action that few students met gets the prior alone, and an action
    that few students met is not offered.
    """
    totals = np.bincount(logged.actions, logged.counts, logged.shape[1])
    offered = totals >= min_support
    if not offered.any():
        raise EdNetError(
            f"Too little data: no action was logged {min_support} times (the most is "
            f"{int(totals.max())}). Add logs, or lower {option('min_support')}. For a class of "
            f"your own, build with {option('course=True', '--course')}, which pools across parts."
        )
    if sharing is not None:
        offered &= sharing.actions
        if not offered.any():
            raise EdNetError(
                f"Too little data: the paper's model needs at least {MIN_STUDENTS} students in "
                "the same part and level, or it would give away their answers. To teach fewer "
                f"students, build with {option('course=True', '--course')}."
            )
    events = _Events.of(offered, logged.n_parts)
    prior = FeatureMoves(logged.where(offered[logged.actions]))
    _require_room(prior, events, logged)
    logged, prior_rows = _with_likely_states(logged, prior, events)
    own = logged if sharing is None else logged.where(sharing.rows)
    successors = _successor_weights(own, prior_rows, events)

    support = own.outcome_counts @ np.ones(N_OUTCOMES)
    correct = np.clip(np.rint(correct_probabilities(logged, own) * _RESOLUTION), 1, _RESOLUTION - 1)
    possible = events.numbers >= 0
    outcome_weights = np.stack([_RESOLUTION - correct, correct, np.ones(logged.shape)], axis=2)
    outcome_weights *= possible
    first_rows = np.arange(logged.shape[0], dtype=np.int32) * len(events.parts)
    rows = np.add.outer(first_rows, events.numbers)
    rows *= possible
    return Tables(
        features=logged.features,
        bins=logged.bins,
        states=logged.state_bins,
        support=support,
        behavior_weights=(support + PRIOR_CHOICES * totals / totals[offered].sum()) * offered,
        outcome_weights=outcome_weights,
        successor_rows=rows,
        successor_offsets=successors.indptr,
        successors=successors.indices,
        successor_weights=successors.data,
        rewards=rewards,
        likely=0.01,
    )


def correct_probabilities(logged: TransitionCounts, own: TransitionCounts) -> Array:
    """Estimate the chance of a correct answer for each state and action.

    Its answers in `own` are mixed with imagined ones, which follow a logistic fit to `logged`.
    """
    onehot = state_observations(logged.state_bins, logged.bins, "onehot").astype(float)
    by_bin, by_action = _logistic_weights(onehot, *_correct_and_answers(logged))
    prior = expit(np.add.outer(onehot @ by_bin, by_action))
    correct, answers = _correct_and_answers(own)
    return (correct + PRIOR_ANSWERS * prior) / (answers + PRIOR_ANSWERS)


def _correct_and_answers(logged: TransitionCounts) -> tuple[Array, Array]:
    correct = logged.outcome_counts[:, :, CORRECT]
    return correct, correct + logged.outcome_counts[:, :, WRONG]


def _logistic_weights(onehot: Array, correct: Array, answers: Array) -> list[Array]:
    """Fit the ridge regression logit(s, a) = onehot(s) · u + v(a), by Newton's method."""
    n_states, n_actions = answers.shape
    states, actions = np.nonzero(answers)
    given, right = answers[states, actions], correct[states, actions]
    split = onehot.shape[1]

    def logits(weights: Array) -> Array:
        return (onehot @ weights[:split])[states] + weights[split:][actions]

    def loss(weights: Array) -> float:
        z = logits(weights)
        return float(given @ np.logaddexp(0, z) - right @ z + RIDGE / 2 * weights @ weights)

    weights = np.zeros(split + n_actions)
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = expit(logits(weights))
        excess = given * probabilities - right
        by_state = np.bincount(states, excess, n_states)
        gradient = np.append(by_state @ onehot, np.bincount(actions, excess, n_actions))
        spread = csr_matrix(
            (given * probabilities * (1 - probabilities), (states, actions)), answers.shape
        )
        step = _newton_step(onehot, spread, gradient + RIDGE * weights)
        if np.abs(step).max() < _SETTLED:
            return np.split(weights - step, [split])
        allowed = loss(weights) * (1 + 1e-12)  # near the optimum, a gain is lost in rounding
        while loss(weights - step) > allowed:
            step /= 2
        weights -= step
    raise ConvergenceError("The logistic fit of correctness did not converge.")


def _newton_step(onehot: Array, spread: csr_matrix, gradient: Array) -> Array:
    """Hessian⁻¹ × gradient, in time linear in the number of actions.

    The Hessian is [[A, B], [Bᵀ, D]], with the bins first. An answer has only one action, so D is
    diagonal, and eliminating the actions leaves a system as small as A.
    """
    split = onehot.shape[1]
    a = (onehot.T * np.ravel(spread.sum(axis=1))) @ onehot + RIDGE * np.eye(split)
    b = onehot.T @ spread
    d = np.ravel(spread.sum(axis=0)) + RIDGE
    by_bin = np.linalg.solve(a - (b / d) @ b.T, gradient[:split] - (b / d) @ gradient[split:])
    return np.append(by_bin, (gradient[split:] - by_bin @ b) / d)


@dataclass(frozen=True, eq=False)
class _Events:
    """The pairs of a part and an outcome that available actions lead to.

    No feature depends on a question's level, so a part's four levels share their next states.
    """

    parts: Array
    outcomes: Array
    numbers: Array  # (actions, outcomes): the event, or -1

    @classmethod
    def of(cls, offered: Array, n_parts: int) -> "_Events":
        possible = np.zeros((len(offered), N_OUTCOMES), dtype=bool)
        is_question = action_levels(n_parts) > 0
        possible[:, WRONG] = possible[:, CORRECT] = offered & is_question
        possible[:, LECTURE] = offered & ~is_question
        actions, outcomes = np.nonzero(possible)
        listed = np.column_stack([action_parts(n_parts)[actions], outcomes])
        events, event_of = np.unique(listed, axis=0, return_inverse=True)
        numbers = np.full(possible.shape, -1, dtype=np.int32)
        numbers[possible] = event_of.ravel()
        return cls(events[:, 0], events[:, 1], numbers)

    def counted(self, logged: TransitionCounts) -> csr_matrix:
        """Counts of next states, in row `state * events + event`."""
        events = self.numbers[logged.actions, logged.outcomes]
        offered, n_states = events >= 0, logged.shape[0]
        where = ((logged.states * len(self.parts) + events)[offered], logged.next_states[offered])
        shape = (n_states * len(self.parts), n_states)
        return csr_matrix((logged.counts[offered].astype(float), where), shape=shape)


def _prior_rows(
    prior: FeatureMoves, codes: Array, events: _Events, logged: TransitionCounts
) -> csr_matrix:
    """Give the prior over next states (columns, as codes) for each state and event (rows)."""

    def blocks() -> Iterator[csr_matrix]:
        step = max(_ROWS_AT_ONCE // len(events.parts), 1)
        for first in range(0, len(codes), step):
            states = to_states(codes[first : first + step], logged.bins)
            parts = np.tile(events.parts, len(states))
            outcomes = np.tile(events.outcomes, len(states))
            moves = prior.moves(states.repeat(len(events.parts), axis=0), parts, outcomes)
            shape = (len(parts), math.prod(logged.bins) + 1)
            offsets = np.searchsorted(moves.rows, np.arange(len(parts) + 1))
            block = csr_matrix((moves.probabilities, moves.codes, offsets), shape=shape)
            block.sort_indices()
            yield block

    return vstack(list(blocks()), format="csr")


def _require_room(prior: FeatureMoves, events: _Events, logged: TransitionCounts) -> None:
    """Estimate the model's size from a sample of its states, and refuse it if it is too large."""
    codes = to_codes(logged.state_bins, logged.bins)
    every = len(codes) * len(events.parts) // _ROWS_AT_ONCE
    if every > 1:
        lengths = np.diff(_prior_rows(prior, codes[::every], events, logged).indptr)
        by_event = lengths.reshape(-1, len(events.parts)).mean(axis=0)
        require_transition_count(len(codes) * by_event[events.numbers[events.numbers >= 0]].sum())


def _with_likely_states(
    logged: TransitionCounts, prior: FeatureMoves, events: _Events
) -> tuple[TransitionCounts, csr_matrix]:
    """Add the states that nobody was seen in, but that new students would probably reach.

    A state is also added if some row would have no next state without it. Returns the counts and
    the prior, both over the larger set of states.
    """
    codes = seen = to_codes(logged.state_bins, logged.bins)
    rows = _prior_rows(prior, codes, events, logged)
    visits = events.counted(logged) @ np.ones(len(codes))
    wanted = rows.T @ visits >= MIN_EXPECTED_VISITS
    wanted[codes] = True
    while True:
        stranded = np.flatnonzero(rows @ wanted.astype(float) == 0)
        if len(stranded):
            wanted[np.asarray(rows[stranded].argmax(axis=1)).ravel()] = True
        added = np.setdiff1d(np.flatnonzero(wanted), codes)
        if not len(added):
            break
        codes = np.concatenate([codes, added])
        require_model_size(len(codes), logged.shape[1])
        rows = vstack([rows, _prior_rows(prior, added, events, logged)], format="csr")

    order, n_events = np.argsort(codes), len(events.parts)
    codes = codes[order]
    rows = rows[(order[:, None] * n_events + np.arange(n_events)).ravel()]
    index = index_by_code(codes, logged.bins)
    rows.data[~wanted[rows.indices]] = 0
    rows.eliminate_zeros()
    rows = csr_matrix((rows.data, index[rows.indices], rows.indptr), (rows.shape[0], len(codes)))
    return logged.renumbered(to_states(codes, logged.bins), index[seen]), rows


def _successor_weights(
    logged: TransitionCounts, prior_rows: csr_matrix, events: _Events
) -> csr_matrix:
    """Add the counts to the prior, and round to whole numbers of at least 1.

    These are the fit's largest arrays, so the work is done in place.
    """
    _scale_rows(prior_rows, PRIOR_MOVES)
    weights = events.counted(logged) + prior_rows
    _scale_rows(weights, _RESOLUTION)
    np.maximum(np.rint(weights.data, out=weights.data), 1, out=weights.data)
    weights.sort_indices()
    return weights


def _scale_rows(matrix: csr_matrix, total: float) -> None:
    matrix.data *= np.repeat(total / (matrix @ np.ones(matrix.shape[1])), np.diff(matrix.indptr))
