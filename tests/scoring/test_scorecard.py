import json

import numpy as np
import pytest

from ednet_gym import (
    MDP,
    EdNetError,
    load_dataset,
    load_mdp,
    monte_carlo,
    normalized_score,
    policy_iteration,
    policy_value,
    score,
)
from ednet_gym.core.policies import random_policy
from ednet_gym.core.registry import find_task
from ednet_gym.scoring.scores import record_policy, score_record
from ednet_gym.tabular.scorer import ExactScorer
from tests.helpers import make_dataset, two_state_tables

BASE = load_mdp("EdNet/Base-Original-v0")
COURSE = load_mdp("EdNet/Course-Original-v0")


def test_the_optimum_and_random_set_the_scale():
    best = policy_iteration(BASE)
    card = score(best.policy, "base-behavior-v0")
    numbers = json.loads(json.dumps(card.to_dict(), allow_nan=False))
    assert numbers["original"]["exact"] == pytest.approx(best.ecr)
    assert numbers["original"]["normalized"] == pytest.approx(100)
    assert numbers["weak"]["normalized"] < 99
    assert numbers["ope"]["wis"]["ess"] < 10 and numbers["ope"]["wis"]["value"] is None
    assert "WIS: There is no estimate" in str(card) and "ope_short" not in numbers
    truth = policy_value(BASE, best.policy, horizon=200)
    assert numbers["ope_target"]["exact"] == pytest.approx(truth)
    assert numbers["ope"]["model_based"]["value"] == pytest.approx(truth, rel=0.15)

    near = 0.03 * np.eye(37)[best.policy] + 0.97 * random_policy(BASE.available)
    short = score(near, "base-random-v0", 100).to_dict()["ope_short"]
    assert short["exact"] == pytest.approx(policy_value(BASE, near, horizon=short["horizon"]))
    assert abs(short["wis"]["value"] - short["exact"]) < 3 * short["wis"]["stderr"]

    numbers = score(random_policy(BASE.available), "base-random-v0").to_dict()
    assert [numbers[s]["normalized"] for s in ("original", "strong", "weak")] == pytest.approx(
        [0, 0, 0], abs=1e-6
    )
    assert numbers["ope"]["wis"]["ess"] == pytest.approx(500)
    assert numbers["ope"]["wis"]["low"] < numbers["ope"]["wis"]["high"]


def test_an_exam_mark_is_told_apart_from_the_gain_and_nothing_simulated_is_called_exact():
    policy = load_mdp("EdNet/Review-Original-v0").schedule("in_turn")
    card = score(policy, load_dataset("review-exam-v0", 100, episodes=50))
    numbers = card.to_dict()
    assert numbers["original"]["normalized"] == normalized_score(policy, "review-exam-v0", 100)
    assert numbers["original"]["value"] < 10 < numbers["ope_target"]["value"]
    assert numbers["original"]["exact"] is None and numbers["ope_target"]["exact"] is None
    assert "first table is the gain" in str(card) and "which give an exam mark" in str(card)


def test_a_logged_task_says_that_propensities_are_estimated(course_model):
    card = score(load_mdp(course_model).behavior, "logged", model=course_model)
    assert "propensities are estimated" in str(card)
    data = load_dataset("logged", model=course_model)
    assert card.to_dict()["ope_target"]["horizon"] == data.steps.max() + 1


def test_monte_carlo_of_a_deterministic_chain():
    result = monte_carlo(MDP(two_state_tables()), [1, 1, 4], horizon=3)
    assert result.curve == pytest.approx([1, 1.99, 1.99 + 0.99**2])
    # No sample of 100 rules out that 3 episodes in 100 earn nothing.
    assert result.low == pytest.approx(0.97 * result.value, rel=1e-3)


def test_monte_carlo_gives_no_interval_until_a_rollout_is_paid():
    short, longer = (monte_carlo(COURSE, [0] * COURSE.n_states, horizon=h) for h in (2, 3))
    assert (short.value, short.low, short.high) == (0, None, None)
    assert np.isnan(longer.curve_low[:2]).all() and 0 < longer.low < longer.high


def test_monte_carlo_intervals_allow_for_the_few_students_who_leave_at_once():
    policy = COURSE.array_policy([0] * COURSE.n_states)
    exact = policy_value(COURSE, policy, horizon=20)
    results = [monte_carlo(COURSE, policy, rollouts=30, horizon=20, seed=s) for s in range(100)]
    assert sum(result.low <= exact <= result.high for result in results) >= 90


def test_monte_carlo_intervals_cover_the_exact_value():
    policy = np.arange(65) % 37  # unavailable in some states
    exact = policy_value(BASE, policy, horizon=50)
    results = [monte_carlo(BASE, policy, horizon=50, seed=seed) for seed in range(200)]
    assert 180 <= sum(result.low <= exact <= result.high for result in results) <= 198


def test_shares_of_steps_on_unavailable_and_unlogged_actions():
    mdp = MDP(two_state_tables())
    data = make_dataset([[(0, 1, 1, 1, 1), (1, 4, -2, 2, 1)]], n_states=3, n_actions=7)
    shares = ExactScorer().diagnostics({"table": np.array([0, 4, 4])}, mdp, data)
    assert shares == pytest.approx({"unavailable": 1 / 200, "unlogged": 198 / 200})


def test_swapped_arguments_are_named():
    for function in (normalized_score, score):
        for policy in (np.ones(65), lambda seen: seen):
            with pytest.raises(EdNetError, match="policy, it comes first"):
                function("base-random-v0", policy)


def test_probabilities_at_a_lower_precision_keep_their_score():
    task, scorer = find_task("base-random-v0"), ExactScorer()
    weights = np.exp(2 * np.random.default_rng(0).normal(size=(65, 37)))
    record = record_policy(BASE.array_policy(weights / weights.sum(1, keepdims=True)), task, 0)
    smallest = scorer.smaller(scorer.smaller(record))
    assert smallest["table"].itemsize == 1 and scorer.smaller(smallest) is smallest
    full, small = (score_record(one, task, 0)["original"].normalized for one in (record, smallest))
    assert 0 < abs(full - small) < 0.1
