"""The tutor's model of a student. All answers here are generated."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

from ednet_gym.suites.ability import JUMP_PROBABILITY, JUMP_SD
from ednet_gym.suites.course.fit import abilities
from ednet_gym.suites.course.fit.abilities import Abilities, fit_abilities

PARTS = np.arange(200) % 5


def generated(students, ability_sd, part_sd, seed=0):
    """The arguments of `fit_abilities`, for 60 answers a student, and the true easiness."""
    random = np.random.default_rng(seed)
    easiness = random.normal(0.5, 0.8, 200) + np.linspace(-1, 1, 5)[PARTS]
    in_topics = random.normal(0, ability_sd, (students, 1)) + random.normal(
        0, part_sd, (students, 5)
    )
    items = random.integers(200, size=(students, 60))
    logits = np.take_along_axis(in_topics, PARTS[items], axis=1) + easiness[items]
    correct = random.random(items.shape) < expit(logits)
    offsets = 60 * np.arange(students + 1)
    return (offsets, items.ravel(), correct.ravel().astype(np.int8), 4 * PARTS), easiness


@pytest.mark.parametrize(("ability_sd", "part_sd"), [(1.0, 0.2), (0.3, 1.0), (0.7, 0.6)])
def test_known_spreads_and_easiness_are_recovered(ability_sd, part_sd):
    answers, easiness = generated(500, ability_sd, part_sd)
    found = fit_abilities(*answers, ranked=False)
    assert (found.ability_sd, found.part_sd) == approx((ability_sd, part_sd), abs=0.1)
    errors = (found.easiness - easiness) / np.sqrt(found.variance)
    assert errors.std() == approx(1, abs=0.2)
    assert np.mean(found.easiness - easiness) == approx(0, abs=0.1)


def test_a_class_gets_easiness_shrunk_by_the_right_amount():
    slopes = []
    for seed in range(5):
        answers, easiness = generated(30, 0.7, 0.3, seed)
        slopes.append(np.polyfit(fit_abilities(*answers, ranked=False).easiness, easiness, 1)[0])
    assert np.mean(slopes) == approx(1, abs=0.1)


def test_a_large_log_is_fitted_from_a_sample_with_the_help_of_its_levels(monkeypatch):
    (*answers, slots), easiness = generated(600, 0.7, 0.3)
    monkeypatch.setattr(abilities, "_MAX_STEPS", 2000)
    levels = np.zeros(200, dtype=int)
    for part in range(5):
        levels[part == PARTS] = (-easiness[part == PARTS]).argsort().argsort() // 10
    plain, helped = (fit_abilities(*answers, s, True).easiness for s in (slots, slots + levels))
    assert np.std(helped - easiness) < 0.8 * np.std(plain - easiness)


def test_the_posterior_agrees_with_importance_sampling():
    model = Abilities.of_spreads(0.8, 0.7, np.array([0.5, -0.3, 1.0]), np.array([0.0, 0.0, 0.5]))
    items, correct = (
        np.array([1, 0, 1, 1, 0, 1]),
        np.array([0, 1, 0, 1, 1, 0]) == 1,
    )  # item i in part i
    random, draws = np.random.default_rng(0), 200_000
    offsets = stats.t.rvs(4, scale=0.7 / np.sqrt(2), size=(draws, 3), random_state=random)
    logits = random.normal(0, 0.8, (draws, 1)) + offsets + model.easiness
    p = expit(logits + random.normal(0, np.sqrt(model.variance), (draws, 3)))
    weights = np.where(correct, p[:, items], 1 - p[:, items]).prod(axis=1)

    posterior, each = model.posterior(items, items, correct), np.arange(3)
    found = (posterior.in_topics(each) * model.p_correct(each)).sum(axis=1)
    assert found == approx(np.average(p, axis=0, weights=weights), abs=0.005)


def test_a_change_in_the_record_is_followed_as_a_particle_filter_follows_it():
    model = Abilities.of_spreads(0.8, 0.7, np.zeros(1), np.zeros(1))
    correct = np.array([mark == "1" for mark in "0010000100000" + "1" * 9])
    random, draws = np.random.default_rng(0), 200_000
    offsets = stats.t.rvs(4, scale=0.7 / np.sqrt(2), size=draws, random_state=random)
    logits = random.normal(0, 0.8, draws) + offsets
    for is_correct in correct:
        weights = expit(logits if is_correct else -logits)
        logits = random.choice(logits, draws, p=weights / weights.sum())
        logits += (random.random(draws) < JUMP_PROBABILITY) * random.normal(0, JUMP_SD, draws)

    items = np.zeros(len(correct), dtype=int)
    found = model.posterior(items, items, correct).in_topics(items[:1]) @ expit(abilities.GRID)
    assert found.item() == approx(expit(logits).mean(), abs=0.01)
    assert found.item() > correct.mean() + 0.25


def test_very_long_and_opposite_records_do_not_underflow():
    model, items = Abilities.of_spreads(0.1, 0.05, np.zeros(2), np.zeros(2)), np.arange(20_000) % 2
    posterior, each = model.posterior(items, items, items == 1), np.arange(2)
    assert (posterior.in_topics(each) * model.p_correct(each)).sum(axis=1) == approx(
        [0, 1], abs=0.02
    )
