from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, logit

from ednet_gym import EdNetError
from ednet_gym.suites.course.fit import validation
from ednet_gym.suites.course.fit.histories import Endings, Histories
from ednet_gym.suites.course.fit.validation import (
    optimum_shares,
    predictions,
    replay,
    validate_course,
)
from tests.helpers import CORRECT, make_steps
from tests.suites.course.fit.simulated import known_parameters, one_history, simulated_steps

TWO_TYPES = known_parameters(
    1,
    shares=[0.5, 0.5],
    ability=logit([0.2, 0.8]),
    patience=logit([0.5, 0.25]),
    easiness=np.zeros((1, 4)),
    momentum=[0, 0, 0],
    familiar=0,
    encouraged=0,
)


@pytest.fixture
def few_replays(monkeypatch):
    monkeypatch.setattr(validation, "_SIMULATED_STUDENTS", 100)


def test_a_prediction_is_bayes_rule_on_that_students_answering_and_staying():
    two_students = Histories(1, np.array([0, 2, 3]), np.zeros(3, dtype=int), np.ones(3, dtype=bool))
    # After a correct answer, the types weigh 0.2 × 0.5 against 0.8 × 0.75.
    assert predictions(TWO_TYPES, two_students) == approx([0.5, (0.2 + 6 * 0.8) / 7, 0.5])


def test_onboarding_shifts_the_first_answers_and_staying_through_it_tells_nothing():
    parameters = replace(TWO_TYPES, onboarding=1.0, onboarding_answers=1)
    first = expit(TWO_TYPES.ability + 1)
    expected = [first.mean(), np.average([0.2, 0.8], weights=first)]
    assert predictions(parameters, one_history(1, [0, 0], [1, 1])) == approx(expected)


def test_a_very_long_history_does_not_underflow():
    assert predictions(TWO_TYPES, one_history(1, [0] * 5000, [1] * 5000))[-1] == approx(0.8)


def test_students_who_follow_the_model_are_predicted_well():
    truth = known_parameters(2, patience=[-3.5, -3.5])
    found = validate_course(simulated_steps(truth, 600), Endings())
    assert (found.students, found.types) == (600, 2)
    assert found.answers == sum(level.count for level in found.accuracy_by_level)
    assert found.auc > 0.7
    assert found.log_loss < found.constant_log_loss - 0.05
    for level in found.accuracy_by_level:
        assert level.model == approx(level.real, abs=0.01)
    for mean in (found.leaving_after_wrong, found.leaving_after_correct, found.earnings):
        assert mean.model == approx(mean.real, rel=0.08)
    assert found.leaving_after_wrong.model > found.leaving_after_correct.model
    assert 0.97 < min(found.optimum_kept) <= 1


def test_coin_flips_cannot_be_predicted_so_nothing_leaks(few_replays):
    random = np.random.default_rng(0)
    logs = [[(item, random.integers(2)) for item in random.permutation(150)] for _ in range(20)]
    found = validate_course(make_steps(logs, [1] * 150), Endings())
    assert found.auc == approx(0.5, abs=0.03)


def test_a_policy_for_the_wrong_model_keeps_less():
    # With no time pressure, level 4 pays four times as much unless it is hopeless.
    easy = known_parameters(1, easiness=[[9, 9, 9, 9]], patience=[-20, -20])
    hard = replace(easy, easiness=[[9, -20, -20, -20]])
    assert optimum_shares([easy, easy]) == approx([1, 1])
    assert optimum_shares([easy, hard]) == approx([0.25, 0], abs=1e-3)


def test_replayed_students_follow_the_rules():
    # Certain of an answer until the part is passed, and certain to miss afterwards.
    parameters = known_parameters(2, easiness=np.full((2, 4), 30), familiar=-60)
    parts = np.array([0, 0, 1, 0, 0, 0, 0, 1, 0, 0])
    asked = Histories(2, np.array([0, 9, 10]), 4 * parts, np.zeros(10, dtype=bool))
    replayed = replay(parameters, asked, np.random.default_rng(0))
    assert replayed.correct.tolist() == [1, 1, 1, 1, 1, 1, 0, 1, 0, 1]


def test_one_student_is_too_few():
    with pytest.raises(EdNetError, match="at least two"):
        validate_course(make_steps([[(0, CORRECT)]], [1]), Endings())


def test_what_cannot_be_measured_is_none():
    found = validate_course(make_steps([[(0, CORRECT)]] * 2, [1]), Endings())
    assert found.auc is None
    assert found.leaving_after_wrong.real is None


def test_the_command_gives_the_same_figures_as_text_and_as_json(cli, course, few_replays):
    arguments = ("validate", course[0], "--contents", course[1], "--course")
    document, text = cli(*arguments, "--json").json, cli(*arguments).out
    assert (document["students"], document["answers"]) == (40, 4800)
    assert f"AUC: {document['auc']:.3f}" in text
    assert f"{document['accuracy_by_level'][3]['model']:.1%}" in text
    assert cli(*arguments, "--seed", 1, "--json").json["auc"] != document["auc"]
