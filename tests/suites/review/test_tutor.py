import copy
from dataclasses import replace

import numpy as np
import pytest

from ednet_gym import EdNetError
from ednet_gym.suites.guide import History, Request
from ednet_gym.suites.review.memory import ReviewParameters
from ednet_gym.suites.review.stored import Bank
from ednet_gym.suites.review.tutor import TOPIC_SD, ReviewGuide
from tests.suites.review.oracle import PlainStudent, prior_of

PARAMETERS = ReviewParameters(1.2, 0.75, 1.7, 1.2, 3.4, 0.1, 0.7)
EASINESS = np.array([-1.0, 0.5, 0.0, -0.5])
BANK = Bank(PARAMETERS, tuple("abcd"), np.ones(4, np.int16), ("all",), EASINESS, np.full(4, 50))
# Question, correct, day.
ANSWERS = [(0, 0, 0.0), (1, 1, 0.1), (0, 1, 2.0), (2, 0, 3.0), (0, 1, 6.0), (1, 0, 7.0)]


def history_of(answers):
    items, outcomes, days = np.array(answers, dtype=float).reshape(-1, 3).T
    return History(items.astype(int), outcomes.astype(int), days, *np.full((3, len(days)), np.nan))


def choose(answers, count=4, now=10.0, exam=30.0, is_syllabus=True, explore=0.0):
    request = Request(count, explore, np.random.default_rng(0), now, exam)
    return ReviewGuide(BANK, (0, 1), is_syllabus).plan(history_of(answers), request).questions


@pytest.mark.parametrize("terms", [{}, {"decay": 0.25, "lapse": 0.3, "link": 1.0}])
def test_forecasts_are_those_of_students_sampled_and_weighted_by_their_answers(terms):
    parameters, topics = replace(PARAMETERS, **terms), np.array([0, 0, 1, 0])
    random, totals, total = np.random.default_rng(0), np.zeros((4, 3)), 0.0
    for _ in range(8000):
        offsets = TOPIC_SD * random.standard_t(4, 2) / 2**0.5
        abilities, z = random.normal(0.1, 0.7) + offsets[topics], random.normal(0, 1.2, 4)
        priors = [prior_of(parameters, *one) for one in zip(abilities, EASINESS, z, strict=True)]
        stability = 1.7 * random.lognormal(0, 1.2) * np.exp(parameters.link * z / 1.2)
        student, weight = PlainStudent(parameters, priors, stability), 1.0
        for question, correct, day in ANSWERS:
            p = student.probability(question, day)
            weight *= p if correct else 1 - p
            student.answer(question, day, correct)
        total += weight
        for question in range(4):
            p, asked = student.probability(question, 10), 0.0
            for correct, probability in ((True, p), (False, 1 - p)):
                after = copy.copy(student)
                after.stabilities, after.history = [*after.stabilities], [*map(list, after.history)]
                after.answer(question, 10, correct)
                asked += probability * after.probability(question, 30)
            totals[question] += weight * np.array([p, student.probability(question, 30), asked])

    now, unasked, asked = (totals / total).T
    bank = replace(BANK, parameters=parameters, parts=topics + 1, part_names=("x", "y"))
    guide = ReviewGuide(bank, (0, 1), is_syllabus=True)
    forecast = guide.forecast(guide.belief(history_of(ANSWERS)), 10, 30)
    assert forecast.now == pytest.approx(now, abs=0.012)
    assert forecast.gain == pytest.approx(asked - unasked, abs=0.004)


def test_reasons_cite_the_students_own_record():
    assert {one.question_id: one.reason for one in choose(ANSWERS)} == {
        "a": "This student last got this question right 4 days ago.",
        "b": "This student got this question wrong 3 days ago.",
        "c": "This student got this question wrong 7 days ago.",
        "d": "This student needs help with all: 3 of 6 correct.",
    }


def test_a_question_just_answered_comes_last():
    assert choose([*ANSWERS, (2, 0, 10.0)])[-1].question_id == "c"


def test_a_bank_that_is_no_syllabus_only_fills_the_list_up():
    assert choose([(1, 1, 9.9)], count=1)[0].question_id != "b"
    assert choose([(1, 1, 9.9)], count=2, is_syllabus=False)[0].question_id == "b"


def test_a_new_student_starts_with_neither_the_hardest_question_nor_the_easiest():
    order = [one.question_id for one in choose([], count=9)]
    assert sorted(order) == list("abcd") and order[0] == "c"


def test_cards_that_were_learned_are_mastered_until_they_fade():
    days = enumerate([0, 1, 3, 8, 20])
    learned = history_of([(card, n > 0, day) for n, day in days for card in range(4)])
    guide = ReviewGuide(BANK, (0, 1), is_syllabus=True)
    soon, later = (
        guide.plan(learned, Request(1, 0, np.random.default_rng(0), now, now + 30)).topics
        for now in (21, 5000)
    )
    assert soon.mastered.all() and not later.mastered.any()


def test_a_very_long_history_stays_finite():
    answers = [(0, step % 9 > 0, step * 30.0) for step in range(600)]
    assert all(0 < one.p_correct < 1 for one in choose(answers, now=18e3, exam=18e3))


def test_exploring_is_refused():
    with pytest.raises(EdNetError, match="explore"):
        choose(ANSWERS, explore=0.1)
