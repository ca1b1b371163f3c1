"""Tutoring with a Review model: infer what a student remembers, and ask what helps most.

The simulator's students have one ability for all questions. Real students have weak topics, so
the tutor gives them an ability in each topic, as `suites/ability.py` describes.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ednet_gym.core.actions import CORRECT
from ednet_gym.core.arrays import normalized
from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.tables import counted
from ednet_gym.core.types import Array
from ednet_gym.logs import Catalog, part_labels
from ednet_gym.suites.ability import AbilityPrior, Posterior, offset_weights
from ednet_gym.suites.guide import Advice, History, Plan, Request
from ednet_gym.suites.review.memory import normal_nodes
from ednet_gym.suites.review.stored import Bank
from ednet_gym.suites.topics import WITHIN_REACH, Topics

TOPIC_SD = 0.9  # how far an ability in a topic lies from the general one, in logits

# The hidden terms are integrated over these grids. A long history can single out any memory factor
# or ability, so their steps are equal.
_MEMORIES = np.linspace(-3, 3, 9)  # in standard deviations
_GENERAL_ABILITIES = 21
_ABILITIES = np.linspace(-5, 5, 21)  # in a topic, in logits from the mean
_NODES, _WEIGHTS = normal_nodes(7)  # of z, the student's own term for one question


@dataclass(frozen=True, eq=False)
class Belief:
    """What a history says about a student.

    Attributes:
        abilities: The probability of each memory factor and ability, in each topic.
        seen: The questions that the student has answered, in the catalog's order.
        last_correct: Whether the last answer to each of them was correct.
        last_day: When each of them was last answered.
        stability: The stability of each, by question, memory factor and z.
        weights: The probability of each memory factor, ability and z, for each question.
    """

    abilities: Posterior
    seen: Array
    last_correct: Array
    last_day: Array
    stability: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each array has one value for each question in the catalog.

    Attributes:
        now: The probability of a correct answer now.
        shown: The same, but with no credit for having seen a question that was then got wrong.
        gain: What asking the question now adds to its probability on the day of the exam.
    """

    now: Array
    shown: Array
    gain: Array


class ReviewGuide:
    """Asks the questions that add most to the exam mark, and favors the weakest topics.

    Args:
        bank: The model.
        quantiles: The students' abilities lie between these quantiles.
        is_syllabus: Whether the exam is on the whole bank. If not, it is on the questions that the
            student has seen, and new questions only fill the list up.
    """

    timed = True

    def __init__(self, bank: Bank, quantiles: tuple[float, float], is_syllabus: bool) -> None:
        self.catalog = Catalog(
            item_ids=np.array(bank.ids, dtype=object),
            item_parts=bank.parts,
            is_lecture=np.zeros(len(bank.ids), dtype=bool),
            part_names=bank.part_names,
        )
        self._part_labels = part_labels(self.catalog).tolist()
        self._topics, self._item_topics = np.unique(bank.parts - 1, return_inverse=True)
        self._parameters = parameters = bank.parameters
        self._is_syllabus = is_syllabus

        low, high = map(NormalDist().inv_cdf, np.clip(quantiles, 1e-4, 1 - 1e-4))
        deviations = np.linspace(low, high, _GENERAL_ABILITIES)
        offsets = _ABILITIES - parameters.ability_sd * deviations[:, None]
        self._ability_prior = AbilityPrior(
            grid=_ABILITIES,
            log_general=-(_MEMORIES[:, None] ** 2 + deviations**2) / 2,
            given_general=normalized(offset_weights(offsets, TOPIC_SD)),
        )
        memories = parameters.stability_sd * _MEMORIES[:, None]
        self._first_stability = parameters.first_stability(memories, _NODES)
        # The chance of a correct first answer, by easiness, ability and z. Many questions have
        # the same easiness, so they share a row.
        easiness, self._rows = np.unique(bank.easiness, return_inverse=True)
        logits = easiness[:, None] + parameters.ability_mean + _ABILITIES
        self._priors = parameters.prior(logits[..., None], parameters.spread * _NODES)
        self._mean_priors = self._priors @ _WEIGHTS

    def state(self, history: History) -> int:
        raise EdNetError("A Review model has no table of states, so a student has no state.")

    def p_correct(self, history: History, items: Array, now: float) -> Array:
        return self.forecast(self.belief(history), now, now).now[items]

    def plan(self, history: History, request: Request) -> Plan:
        if request.explore:
            raise EdNetError(
                f"The tutor does not explore with a Review model. Leave {option('explore')} at 0."
            )
        belief = self.belief(history)
        forecast = self.forecast(belief, request.now, request.exam)
        chances = np.bincount(self._item_topics, forecast.shown) / np.bincount(self._item_topics)
        topics = Topics.with_record(
            self.catalog, self._topics, chances, history.items, history.outcomes
        )
        questions = [
            Advice(
                question_id=self.catalog.item_ids[item],
                part=self._part_labels[item],
                level=None,
                p_correct=float(forecast.now[item]),
                propensity=None,
                reason=_last_answer(belief, item, request.now)
                or topics.reason(self._item_topics[item]),
            )
            for item in self._ranked(belief, forecast, topics)[: request.count].tolist()
        ]
        return Plan(topics, questions)

    def _ranked(self, belief: Belief, forecast: Forecast, topics: Topics) -> Array:
        """Order all the questions, so that the topics share them in proportion to their need.

        Within a topic, the question with the largest gain comes first, but a question counts for
        less if the student is unlikely to get it right. Every topic in which the student needs
        help gets one question before any gets a second, and mastered topics come last.
        """
        topic = self._item_topics
        is_extra = np.full(len(topic), not self._is_syllabus)
        is_extra[belief.seen] = False
        worth = forecast.gain * np.minimum(forecast.now / WITHIN_REACH, 1)
        by_topic = np.lexsort((-worth, is_extra, topic))
        given = np.empty(len(topic), dtype=int)  # how many questions of its topic come before each
        given[by_topic] = np.arange(len(topic)) - topic[by_topic].searchsorted(topic[by_topic])

        priority = worth * topics.needs[topic] / (1 + given)
        can_wait = ~topics.needs_help[topic] | (given > 0)
        return np.lexsort((-priority, topics.mastered[topic], is_extra, can_wait))

    def belief(self, history: History) -> Belief:
        parameters = self._parameters
        seen, places, attempts = np.unique(history.items, return_inverse=True, return_counts=True)
        order, starts = np.argsort(places, kind="stable"), np.cumsum(attempts) - attempts
        outcomes, days = history.outcomes[order] == CORRECT, history.days[order]
        priors = self._priors[self._rows[seen], None]

        # Once memory and ability are given, the questions are independent. So we follow all of
        # them together, attempt by attempt. The axes are question, memory, ability and z.
        stability = np.tile(self._first_stability, (len(seen), 1, 1))
        weights = np.tile(_WEIGHTS, (len(seen), len(_MEMORIES), len(_ABILITIES), 1))
        log_likelihoods = np.zeros(weights.shape[:-1])
        last_day = np.full(len(seen), -np.inf)
        for attempt in range(attempts.max(initial=0)):
            rows = np.flatnonzero(attempts > attempt)
            correct, day = outcomes[starts[rows] + attempt], days[starts[rows] + attempt]
            gaps = (day - last_day[rows]).clip(0)
            recalled = parameters.recall(gaps[:, None, None], stability[rows])
            forgotten = (1 - parameters.ceiling * recalled).clip(1e-9)
            joint = (1 - priors[rows]) * forgotten[:, :, None]  # the chance of a wrong answer
            joint[correct] = 1 - joint[correct]
            joint *= weights[rows]
            likelihood = joint @ np.ones(len(_NODES)) + 1e-300
            weights[rows] = joint / likelihood[..., None]
            log_likelihoods[rows] += np.log(likelihood)
            stability[rows] = parameters.next_stability(
                stability[rows], recalled, correct[:, None, None]
            )
            last_day[rows] = day

        # A first attempt says the most about ability, so it decides how recent a question is.
        by_age, topics = order[starts].argsort(), self._item_topics[seen]
        abilities = self._ability_prior.posterior(topics[by_age], log_likelihoods[by_age])
        weights *= abilities.in_topics(topics)[..., None]
        last_correct = outcomes[starts + attempts - 1]
        return Belief(abilities, seen, last_correct, last_day, stability, weights)

    def forecast(self, belief: Belief, now: float, exam: float) -> Forecast:
        """Apply P(correct) = prior + (1 - prior) × ceiling × recall to every question."""
        parameters, ceiling = self._parameters, self._parameters.ceiling
        p_now, gain = self._forecast_new(belief.abilities, exam - now)
        shown = p_now.copy()

        # Recall does not depend on ability, so we sum over that first. The axes that remain are
        # question, memory and z.
        misses = 1 - self._priors[self._rows[belief.seen]]
        miss, miss_squared = (np.einsum("qmaz,qaz->qmz", belief.weights, misses**n) for n in (1, 2))
        stability, last_day = belief.stability, belief.last_day[:, None, None]
        recalled = parameters.recall(now - last_day, stability)
        unasked = parameters.recall(exam - last_day, stability)
        if_wrong, if_correct = (
            parameters.recall(exam - now, parameters.next_stability(stability, recalled, correct))
            for correct in (False, True)
        )
        miss_and_wrong = miss_squared * (1 - ceiling * recalled)
        asked = miss_and_wrong * if_wrong + (miss - miss_and_wrong) * if_correct

        prior = 1 - miss.sum(axis=(1, 2))
        p_now[belief.seen] = prior + ceiling * (miss * recalled).sum(axis=(1, 2))
        shown[belief.seen] = np.where(belief.last_correct, p_now[belief.seen], prior)
        gain[belief.seen] = ceiling * (asked - miss * unasked).sum(axis=(1, 2))
        return Forecast(p_now, shown, gain)

    def _forecast_new(self, abilities: Posterior, days_left: float) -> tuple[Array, Array]:
        """Give each question's probability and gain, as if the student had never seen it."""
        parameters, stability = self._parameters, self._first_stability
        # The mean recall at the exam after each answer, by the posterior's row, ability and z.
        if_wrong, if_correct = (
            np.einsum("tma,mz->taz", abilities.rows, parameters.recall(days_left, after))
            for after in (parameters.lapse * stability, stability)
        )
        misses = 1 - self._priors
        gains = sum(
            np.tensordot(misses * chance, recalled * _WEIGHTS, axes=([1, 2], [1, 2]))
            for chance, recalled in ((misses, if_wrong), (self._priors, if_correct))
        )
        priors = self._mean_priors @ abilities.rows.sum(axis=1).T
        cells = self._rows, abilities.rows_of(np.arange(len(self._topics)))[self._item_topics]
        return priors[cells], parameters.ceiling * np.asarray(gains)[cells]


def _last_answer(belief: Belief, item: int, now: float) -> str | None:
    """Give the reason for reviewing a question, or None if the student has never seen it."""
    row = int(np.searchsorted(belief.seen, item))
    if row == len(belief.seen) or belief.seen[row] != item:
        return None
    days = now - belief.last_day[row]
    when = "within the last day" if days < 1 else f"{counted(round(days), 'day')} ago"
    if belief.last_correct[row]:
        return f"This student last got this question right {when}."
    return f"This student got this question wrong {when}."
