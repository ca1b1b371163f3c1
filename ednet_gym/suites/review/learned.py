"""A simulator of Review that is learned from one dataset, for `ope.model_based`.

It uses none of the true equations or parameters. It knows only the calendar, and how an observation
follows from the actions and answers so far. Three things are fitted:

1. A logistic regression gives the probability of a correct answer. Its features describe the
   question's history, the question's accuracy in the logs, and two traits of the student. These
   say how much better than expected the student has done on first attempts, and on spaced reviews.
2. A second regression gives each step's share of the reward. The logs may pay after every step, day
   or episode, so it is fitted to the sum of the shares since the last payment. It sees every answer
   up to the payment. Otherwise it would credit later actions with what they merely reveal.
3. Random factors make the rewards vary as the logged ones do. See `learned_variation`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ednet_gym.core.sampling import uniforms
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.ope.regression import PaymentFeatures, fit_logistic, fit_sums
from ednet_gym.suites.review.learned_features import (
    N_SITUATIONS,
    Asked,
    Histories,
    answer_features,
    reward_features,
    situations,
    stacked,
)
from ednet_gym.suites.review.learned_variation import Factors, Variation, fit_variation
from ednet_gym.suites.review.records import Calendar, ReviewSpaces

_STEPS_IN_A_BLOCK = 6000
_PRIOR_ANSWERS = 5  # a question's accuracy starts from this many answers of average accuracy
_PRIOR_INFORMATION = 2.0  # a trait starts at 0, with the weight of about ten answers


class _Logged(NamedTuple):
    """A block of logged episodes, with a row for each episode and a column for each step."""

    asked: Asked
    correct: Array
    rewards: Array
    happened: Array  # false after an episode was truncated


class _Students(NamedTuple):
    unlogged: Array  # whether the logs show nothing like each student's last step
    histories: Histories
    factors: Factors
    evidence: Array  # what `_evidence` gives, summed over the steps so far
    unpaid: list[tuple[Asked, Array, Array]]  # each step since the last payment


class LearnedReview(ReviewSpaces):
    def __init__(self, data: Dataset, calendar: Calendar) -> None:
        self.calendar, self.n_actions = calendar, data.n_actions
        # Payments are evenly spaced, and each is for this many steps.
        spacing = np.gcd.reduce(data.steps[data.rewards != 0] + 1) or 1
        self._span = int(np.gcd(spacing, calendar.steps))

        blocks = list(_replay(data, calendar))
        self._easiness = _easiness(blocks, data.n_actions)
        self._fit_answers(blocks)
        self._fit_rewards(blocks)
        logged = np.concatenate([situations(each.asked)[each.happened] for each in blocks])
        self._unlogged_situations = np.bincount(logged, minlength=N_SITUATIONS) == 0
        self._most_attempts = max(each.asked.attempts[each.happened].max() for each in blocks)
        self._unlogged_questions = np.bincount(data.actions, minlength=data.n_actions) == 0

    def reset(self, count: int, random: np.random.PCG64) -> _Students:
        histories = Histories(self.calendar, count, self.n_actions)
        factors = self._variation.lasting(count, self.n_actions, random)
        return _Students(np.zeros(count, dtype=bool), histories, factors, np.zeros((4, count)), [])

    def observe(self, students: _Students, kind: str) -> Array:
        return students.histories.records.observe().reshape(-1, *self.observation_shape(kind))

    def step(self, students: _Students, actions: Array, random: np.random.PCG64) -> Step:
        count, asked = len(actions), students.histories.ask(actions)
        logits = self._answer_features(asked, _traits(students.evidence)) @ self._personal
        correct = (uniforms(random, count) < expit(logits)).astype(np.int64)
        evidence = self._evidence(asked, correct)

        students.histories.answer(asked, correct)
        students.evidence[:] += evidence
        students.unpaid.append((asked, correct, evidence))
        students.unlogged[:] = self._unlogged_situations[situations(asked)]
        students.unlogged[:] |= self._unlogged_questions[actions] | self._is_overasked(asked)
        is_paid = len(students.unpaid) == self._span
        rewards = self._pay(students, random) if is_paid else np.zeros(count)
        ended = students.histories.records.step == self.calendar.steps
        return Step(actions, correct, rewards, np.full(count, ended))

    def _pay(self, students: _Students, random: np.random.PCG64) -> Array:
        steps, answers, evidences = zip(*students.unpaid, strict=True)
        students.unpaid.clear()
        asked, correct, evidence = stacked(steps), np.stack(answers, -1), np.stack(evidences, -1)
        features = self._payment_features(asked, correct, evidence, students.evidence)
        shares, rest = self._rewards.predict(features)
        shares[self._is_overasked(asked)] = self._low_share
        return (shares * self._variation.of_steps(students.factors, asked, random)).sum(1) + rest

    def _is_overasked(self, asked: Asked) -> Array:
        """Mark the steps that repeat a question more often than any logged student's was repeated.

        They earn as little as the worst logged steps. Otherwise a policy could collect one error of
        the regression many times over.
        """
        return asked.attempts > self._most_attempts

    def _fit_answers(self, blocks: list[_Logged]) -> None:
        """Fit a typical student first, and then the effect of differing from that student."""
        answers = [each.correct[each.happened] for each in blocks]
        features = [self._answer_features(each.asked, [])[each.happened] for each in blocks]
        self._typical = fit_logistic(features, answers)
        features.clear()
        for each in blocks:
            evidence = self._evidence(each.asked, each.correct)
            traits = _traits(evidence.cumsum(axis=-1) - evidence)
            features.append(self._answer_features(each.asked, traits)[each.happened])
        self._personal = fit_logistic(features, answers)

    def _fit_rewards(self, blocks: list[_Logged]) -> None:
        span, features, payments = self._span, [], []
        paying = np.s_[..., span - 1 :: span]
        for each in blocks:
            # These arrays have a row for each logged payment, and a column for each of its steps.
            logged = each.happened[paying].ravel()
            asked = Asked(*(column.reshape(-1, span)[logged] for column in each.asked))
            correct = each.correct.reshape(-1, span)[logged]
            evidence = self._evidence(each.asked, each.correct)
            so_far = evidence.cumsum(axis=-1)[paying].reshape(4, -1)[:, logged]
            evidence = evidence.reshape(4, -1, span)[:, logged]
            features.append(self._payment_features(asked, correct, evidence, so_far))
            payments.append(each.rewards[paying].ravel()[logged])
        self._rewards = fit_sums(features, payments)
        fitted = np.concatenate([self._rewards.predict(block)[0] for block in features])
        self._low_share = np.quantile(fitted, 0.05)

        def predictions() -> Iterator[tuple[Asked, Array, Array]]:
            for each, block, paid in zip(blocks, features, payments, strict=True):
                logged = each.happened[paying]
                shares, errors = np.zeros((*logged.shape, span)), np.zeros(logged.shape)
                shares[logged], rest = self._rewards.predict(block)
                errors[logged] = paid - shares[logged].sum(axis=1) - rest
                yield each.asked, shares, errors

        # A policy never sees a payment that ends the episode, so that one need not vary.
        is_seen = span < self.calendar.steps
        self._variation = fit_variation(predictions(), self.n_actions) if is_seen else Variation()

    def _answer_features(self, asked: Asked, traits: list[Array]) -> Array:
        return answer_features(asked, self._easiness[asked.questions], traits)

    def _evidence(self, asked: Asked, correct: Array) -> Array:
        """Return what each answer shows about the student, as four arrays.

        A surprise is the answer minus a typical student's probability, and its information is its
        variance. The arrays are the surprises in first attempts and in spaced reviews, and then the
        information in each.
        """
        expected = expit(self._answer_features(asked, []) @ self._typical)
        surprise, information = correct - expected, expected * (1 - expected)
        kinds = asked.is_first, asked.is_spaced
        return np.array([kind * each for each in (surprise, information) for kind in kinds])

    def _payment_features(
        self, asked: Asked, correct: Array, evidence: Array, so_far: Array
    ) -> PaymentFeatures:
        """`evidence` is that of each step, and `so_far` is each student's total at the payment."""
        traits = _traits(so_far)
        # Later answers to the same question show how well the student knew it at this step.
        is_later = np.triu(asked.questions[:, :, None] == asked.questions[:, None, :], 1)
        surprise, information = np.einsum("pst,ept->eps", is_later, evidence[[1, 3]])
        known = [np.broadcast_to(trait[:, None], correct.shape) for trait in traits]
        known.append(surprise / (information + 1))
        steps = reward_features(asked, correct, self._easiness[asked.questions], known)
        return PaymentFeatures(steps, np.column_stack([np.ones(len(correct)), *traits]))


def _replay(data: Dataset, calendar: Calendar) -> Iterator[_Logged]:
    actions, correct = np.zeros((2, data.n_episodes, calendar.steps), dtype=np.int64)
    rewards, happened = np.zeros(actions.shape), np.zeros(actions.shape, dtype=bool)
    places = data.episodes, data.steps
    actions[places], correct[places] = data.actions, data.outcomes
    rewards[places], happened[places] = data.rewards, True
    size = _STEPS_IN_A_BLOCK // calendar.steps
    for first in range(0, data.n_episodes, size):
        rows = slice(first, first + size)
        histories, steps = Histories(calendar, len(actions[rows]), data.n_actions), []
        for questions, answers in zip(actions[rows].T, correct[rows].T, strict=True):
            steps.append(histories.ask(questions))
            histories.answer(steps[-1], answers)
        yield _Logged(stacked(steps), correct[rows], rewards[rows], happened[rows])


def _easiness(blocks: list[_Logged], n_questions: int) -> Array:
    """Return the log odds of a correct first answer to each question, minus those of all."""
    asked, right = np.zeros((2, n_questions))
    for each in blocks:
        firsts = each.asked.is_first & each.happened
        asked += np.bincount(each.asked.questions[firsts], minlength=n_questions)
        right += np.bincount(each.asked.questions[firsts], each.correct[firsts], n_questions)
    average = (right.sum() + 1) / (asked.sum() + 2)
    return logit((right + _PRIOR_ANSWERS * average) / (asked + _PRIOR_ANSWERS)) - logit(average)


def _traits(evidence: Array) -> list[Array]:
    """Return the student's advantage in log odds, on first attempts and on spaced reviews."""
    return list(evidence[:2] / (evidence[2:] + _PRIOR_INFORMATION))
