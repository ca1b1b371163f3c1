import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from ednet_gym import MDP, EdNetError, policy_iteration, policy_value
from ednet_gym.core.arrays import row_numbers
from ednet_gym.suites.paper.fit.encoding import Encoding, Measurements
from ednet_gym.suites.paper.fit.estimators import Settings, fit_counts
from ednet_gym.suites.paper.fit.features import FEATURES, REPRESENTATIONS
from ednet_gym.suites.paper.fit.pooled import correct_probabilities, fit_pooled
from ednet_gym.suites.paper.students import Perturbation
from ednet_gym.suites.paper.tables import RewardTable, require_model_size
from tests.helpers import CORRECT, LECTURE, WRONG, random_steps, tally

STATES = [[0], [1], [2], [3]]


def fitted(steps, features, settings):
    measurements = Measurements(steps, features, settings.max_steps)
    return settings.estimate(Encoding(measurements).episodes(features))


def test_dead_ends_are_removed_repeatedly():
    rows = [(0, 1, 1, 1, 1), (1, 1, 1, 1, 2), (1, 2, 1, 2, 1), (2, 1, 1, 3, 1)]
    tables = fit_counts(tally(rows, STATES), RewardTable())
    assert tables.states.tolist() == [[0], [1]]
    assert tables.support[:, 1:3].tolist() == [[1, 0], [2, 0]]
    with pytest.raises(EdNetError, match="Too little data"):
        fit_counts(tally([(0, 1, 1, 1, 1), (1, 1, 1, 2, 1)], STATES), RewardTable())


def test_min_support_and_the_most_logged_fallback():
    rows = [(0, 1, 1, 1, 2), (0, 2, 1, 1, 2), (0, 3, 1, 1, 1)]
    rows += [(1, 1, 1, 1, 9), (1, 2, 1, 1, 3), (1, 3, 1, 1, 2)]
    mdp = MDP(fit_counts(tally(rows, STATES[:2]), RewardTable(), min_support=3))
    assert mdp.behavior[:, 1:4].tolist() == [[0.5, 0.5, 0], [0.75, 0.25, 0]]
    assert np.array_equal(mdp.available, mdp.behavior > 0)


POOLED_ROWS = [
    (0, 1, CORRECT, 2, 10),
    (1, 1, CORRECT, 2, 30),
    (1, 1, WRONG, 1, 60),
    (2, 2, WRONG, 1, 50),
    (2, 2, CORRECT, 2, 250),
    (2, 3, CORRECT, 2, 99),
]


def test_pooled_availability_and_behavior():
    mdp = MDP(fit_pooled(tally(POOLED_ROWS, STATES[:3]), RewardTable()))
    assert (mdp.available == [False, True, True, False, False, False, False]).all()
    assert mdp.behavior[1, 1:3] == pytest.approx([92.5 / 100, 7.5 / 100])


def test_pooled_correctness_matches_a_plain_ridge_fit():
    counted = tally(POOLED_ROWS, STATES[:3])
    rows = np.array(POOLED_ROWS)

    def probability(weights, state, action):
        return 1 / (1 + np.exp(-weights[state] - weights[3 + action]))

    def loss(weights):
        p = probability(weights, rows[:, 0], rows[:, 1])
        return -rows[:, 4] @ np.log(np.where(rows[:, 2], p, 1 - p)) + weights @ weights / 2

    weights = minimize(loss, np.zeros(10)).x
    found = correct_probabilities(counted, counted)
    assert found[1, 1] == pytest.approx((30 + 100 * probability(weights, 1, 1)) / 190, abs=1e-4)
    assert found[1, 2] == pytest.approx(probability(weights, 1, 2), abs=1e-4)


def test_pooled_moves_converge_to_the_logged_frequencies():
    rows = [(0, 1, 1, 1, 1), (1, 1, 1, 1, 30_000), (1, 1, 1, 2, 10_000), (2, 1, 1, 2, 5)]
    mdp = MDP(fit_pooled(tally(rows, STATES[:3]), RewardTable()))
    assert mdp.transitions[7 + 1].toarray()[0] == pytest.approx([0, 0.75, 0.25], abs=1e-3)


@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from(list(FEATURES)), min_size=1, max_size=4, unique=True),
    st.sampled_from(["pooled", "counts"]),
    st.sampled_from(["original", "strong", "weak"]),
)
def test_any_features_give_a_sound_model(seed, features, estimator, students):
    tables = fitted(random_steps(seed), features, Settings(estimator, min_support=2))
    mdp = MDP(tables, Perturbation(students, filters="extended"))
    assert np.allclose(mdp.transitions.sum(axis=1), 1) and mdp.transitions.min() >= 0
    assert policy_value(mdp, mdp.behavior) <= policy_iteration(mdp).ecr + 1e-6
    assert_moves_are_possible(mdp)


def test_all_twelve_features_at_once():
    mdp = MDP(fitted(random_steps(0, 3, 12), list(FEATURES), Settings(min_support=2)))
    assert_moves_are_possible(mdp)


def assert_moves_are_possible(mdp):
    states, outcomes = row_numbers(mdp.joint.offsets) // mdp.n_actions, mdp.joint.outcomes
    for column, name in enumerate(mdp.features):
        after = mdp.states[mdp.joint.next_states, column]
        change = (after - mdp.states[states, column]) * (states > 0)
        if name in ("av_fam", "expl_received", "lects_consumed"):
            assert change.min() >= 0
        if name in ("correct_so_far", "av_time", "sec_guess"):
            assert not change[outcomes == LECTURE].any()
        if name == "lects_consumed":
            assert not change[outcomes != LECTURE].any()
        if name == "correct_so_far":
            assert (change[outcomes == WRONG] <= 0).all()
            assert (change[outcomes == CORRECT] >= 0).all()
        if name == "prev_correct":
            assert np.array_equal(after, outcomes + 1)


def test_too_little_or_too_much():
    with pytest.raises(EdNetError, match="no action was logged 100 times"):
        fitted(random_steps(0), ["ssl"], Settings())
    with pytest.raises(EdNetError, match="200,000 states"):
        require_model_size(200_001, 37)


@pytest.mark.parametrize("min_support", [1, 20])
def test_counts_on_the_real_sample_match_a_plain_dense_model(sample_steps, min_support):
    features = REPRESENTATIONS["base"]
    steps = Encoding(Measurements(sample_steps, features, 0)).episodes(features)
    mdp = MDP(Settings("counts", min_support, 0).estimate(steps))

    moves, earned = np.zeros((65, 37, 65)), np.zeros((65, 37))
    np.add.at(moves, (steps.codes, steps.actions, steps.next_codes), 1)
    paid = np.array([[0, -8, -6, -4, -2], [0, 1, 2, 3, 4], [0] * 5])
    np.add.at(earned, (steps.codes, steps.actions), paid[steps.outcomes, steps.actions % 5])
    logged = moves.sum(axis=2)
    allowed = logged >= np.minimum(min_support, logged.max(axis=1, keepdims=True))
    weights = logged * allowed / np.maximum((logged * allowed).sum(axis=1, keepdims=True), 1)
    moves, earned = moves / np.maximum(logged, 1)[..., None], earned / np.maximum(logged, 1)
    best, own = np.zeros((2, 65))
    for _ in range(2000):
        best = np.where(allowed, earned + 0.99 * (moves @ best), -np.inf).max(axis=1)
        own = (weights * (earned + 0.99 * (moves @ own))).sum(axis=1)
    assert policy_iteration(mdp).ecr == pytest.approx(best[0], abs=1e-3)
    assert policy_value(mdp, mdp.behavior) == pytest.approx(own[0], abs=1e-3)
