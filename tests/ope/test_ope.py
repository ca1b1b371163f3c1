from dataclasses import replace

import numpy as np
import pytest

from ednet_gym import (
    EdNetError,
    collect,
    load_dataset,
    load_mdp,
    ope,
    policy_iteration,
    policy_value,
)
from ednet_gym.core.policies import random_policy
from ednet_gym.ope.evaluation import Evaluation
from tests.helpers import make_dataset, value_over_episodes

BASE = load_mdp("EdNet/Base-Original-v0")
POLICY = np.array([[0.75, 0.25], [0.25, 0.75]])
# The ratios are 1.5 then 0.5, and 0.5 then 1.5 twice over. γ is 0.5, so the returns are 2, 2 and 7.
EPISODES = [
    [(0, 0, 1, 1, 0.5), (1, 0, 2, 1, 0.5)],
    [(0, 1, 0, 1, 0.5), (1, 1, 4, 1, 0.5)],
    [(0, 0, 3, 1, 0.5), (1, 1, 8, 1, 0.5)],
]
# Weights: 1.5, 0.75; 0.5, 0.75; 1.5, 2.25. In the dataset's own model V(1) = 5 at the second step,
# and at the first Q(0, ·) = 4.5, 2.5 and V(0) = 4. Surprises: -3.5, 0; -2.5, -2; -1.5, 2.
HAND_WORKED = {
    "ois": (1.5 + 1.5 + 15.75) / 3,
    "wis": 18.75 / 3.75,
    "pdis": (6 + 0.5 * 22.5) / 3,
    "wpdis": 6 / 3.5 + 0.5 * 22.5 / 3.75,
    "dr": (-8.75 + 12 + 0.5 * (3 + 17.5)) / 3,
    "wdr": -8.75 / 3.5 + 4 + 0.5 * (3 / 3.75 + 5),
    "fqe": 4,
    # The actions' mean rewards are 2 and 4, and every step leads to state 1.
    "sfqe": 0.75 * 24 / 12 + 0.25 * 40 / 11 + 0.5 * (0.25 * 22 / 11 + 0.75 * 52 / 12),
    "mis": 6 / 3.5 + 0.5 * (0.5 * 2 + 1.5 * 12) / 3.5,
}


@pytest.mark.parametrize("name", HAND_WORKED)
def test_hand_worked_values(name):
    estimate = ope.ESTIMATORS[name](make_dataset(EPISODES), POLICY, min_ess=0)
    assert estimate.value == pytest.approx(HAND_WORKED[name])
    if name not in ("fqe", "sfqe", "mis"):
        assert estimate.ess == pytest.approx(3.75**2 / (2 * 0.75**2 + 2.25**2))
    assert estimate.low is None and estimate.high is None and "no interval" in estimate.note


@pytest.mark.parametrize("name", ["ois", "wis", "pdis", "wpdis", "mis", "dr", "wdr"])
def test_too_few_effective_episodes_leave_only_a_models_value(name):
    estimate = ope.ESTIMATORS[name](make_dataset(EPISODES), POLICY)
    assert estimate.value == (pytest.approx(HAND_WORKED[name]) if "dr" in name else None)
    assert estimate.stderr is None
    assert (
        "no interval" if "dr" in name else "effective episodes and it takes 10"
    ) in estimate.note


def test_horizon_keeps_the_first_steps():
    assert ope.wis(make_dataset(EPISODES), POLICY, horizon=1, min_ess=0).value == pytest.approx(
        6 / 3.5
    )
    assert ope.fqe(make_dataset(EPISODES), POLICY, horizon=1).value == pytest.approx(1.5)


def test_an_ended_episode_keeps_its_weight():
    data = make_dataset([EPISODES[0][:1], *EPISODES[1:]])
    assert ope.wpdis(data, POLICY, min_ess=0).value == pytest.approx(6 / 3.5 + 0.5 * 21 / 4.5)


def test_fqe_fills_an_unlogged_pair_with_its_actions_mean():
    data = make_dataset([[(0, 0, 1, 1, 0.5), (1, 1, 6, 1, 0.5)]])
    assert ope.fqe(data, [1, 1]).value == pytest.approx(6 + 0.5 * 6)


@pytest.mark.parametrize("name", ["ois", "wis", "pdis", "wpdis", "mis"])
def test_all_weights_zero_gives_no_number(name):
    estimate = ope.ESTIMATORS[name](make_dataset([EPISODES[1]]), [0, 0])
    assert (estimate.value, estimate.ess) == (None, 0)
    assert "all weights are 0" in estimate.note


@pytest.fixture(scope="module")
def many_short_episodes():
    """Of 1 to 4 steps."""
    data = collect("EdNet/Base-Original-v0", random_policy(BASE.available), 20_000, 100, steps=4)
    return data._select(data.steps <= data.episodes % 4)


@pytest.mark.parametrize("name", ope.ESTIMATORS)
def test_convergence_to_the_exact_value(name, many_short_episodes):
    policy = 0.9 * random_policy(BASE.available) + 0.1 * np.eye(37)[np.full(65, 4)]
    exact = np.mean([policy_value(BASE, policy, horizon=length) for length in (1, 2, 3, 4)])
    assert value_over_episodes(BASE, policy, many_short_episodes) == pytest.approx(exact)
    estimate = ope.ESTIMATORS[name](many_short_episodes, policy, resamples=0)
    assert estimate.value == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("name", ["ois", "wis", "pdis", "wpdis", "mis"])
def test_the_logging_policy_gets_its_mean_return(name):
    data = load_dataset("base-behavior-v0", episodes=50)
    estimate = ope.ESTIMATORS[name](data, BASE.behavior, resamples=20)
    assert estimate.value == pytest.approx(data.rewards @ 0.99**data.steps / 50)
    assert estimate.ess == pytest.approx(50)


def test_intervals_cover_the_truth_when_weights_are_even():
    exact, covered = policy_value(BASE, BASE.behavior, horizon=20), 0
    for seed in range(100, 160):
        estimate = ope.wis(
            collect("EdNet/Base-Original-v0", BASE.behavior, 500, seed, steps=20), BASE.behavior
        )
        covered += estimate.low <= exact <= estimate.high
    assert covered >= 52


def test_a_standard_error_is_withheld_wherever_it_would_mislead():
    data = load_dataset("base-random-v0", seed=108)
    uniform, best = random_policy(BASE.available), np.eye(37)[policy_iteration(BASE).policy]
    far = ope.wis(data, 0.9 * best + 0.1 * uniform, horizon=1)
    assert far.value is not None and far.stderr is None and "effective episodes" in far.note

    # The logger never takes action 2, so the weights are even, but they average only 0.9.
    logger = np.eye(37)[np.full(65, 1)]
    narrow = collect("EdNet/Base-Original-v0", logger, 300, 100, steps=1)
    unlogged = ope.wis(narrow, 0.9 * logger + 0.1 * np.eye(37)[2])
    assert unlogged.ess > 150 and unlogged.stderr is None and "do not show" in unlogged.note

    seldom_paid = replace(narrow, rewards=1.0 * (narrow.episodes < 3))
    rare = ope.wis(seldom_paid, logger)
    assert rare.stderr is None and "too few of the logged returns" in rare.note
    assert ope.wis(narrow, logger).stderr > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ope.ESTIMATORS)
@pytest.mark.parametrize("propensity", [0.001, 0.5, 1])
def test_no_nan_or_overflow_at_1000_steps(name, propensity):
    random = np.random.default_rng(0)
    episodes = [
        [(0, random.integers(2), 1, 0, propensity) for _ in range(1000 - 25 * n)] for n in range(20)
    ]
    data = make_dataset(episodes, gamma=0.99)
    estimate = ope.ESTIMATORS[name](data, POLICY, resamples=10, min_ess=0)
    numbers = [estimate.value, estimate.low, estimate.high, estimate.ess, estimate.stderr]
    assert all(number is None or np.isfinite(number) for number in numbers)
    if name in ("wis", "wpdis", "wdr", "fqe", "sfqe", "mis", "gfqe", "hybrid", "model_based"):
        assert estimate.value == pytest.approx(100, abs=2)
    elif estimate.value is None:
        assert "too large" in estimate.note


def test_mass_on_unavailable_actions_moves_to_the_behavior_policy():
    data = load_dataset("base-random-v0", episodes=50)
    lectures = np.zeros(65, dtype=int)
    moved, direct = (
        ope.wis(data, policy, horizon=3, min_ess=0) for policy in (lectures, BASE.behavior)
    )
    assert (moved.value, moved.ess) == pytest.approx((direct.value, direct.ess))
    with pytest.raises(EdNetError, match="now holds another one"):
        ope.wis(replace(data, model="EdNet/Rich-Original-v0"), lectures)


def test_a_deterministic_optimum_has_no_wis():
    data = load_dataset("base-behavior-v0")
    assert ope.wis(data, policy_iteration(BASE).policy).value is None
    with pytest.raises(EdNetError, match="horizon"):
        ope.wis(data, BASE.behavior, horizon=0)


@pytest.mark.parametrize("name", ope.ESTIMATORS)
def test_only_importance_sampling_with_exact_propensities_gives_an_interval(name):
    data = load_dataset("base-behavior-v0", seed=100, episodes=120)
    estimate, estimated = (
        ope.ESTIMATORS[name](one, BASE.behavior, horizon=10, resamples=20)
        for one in (data, replace(data, propensities_estimated=True))
    )
    assert (estimated.low, estimated.stderr) == (None, None) and "no interval" in estimated.note
    if name in ("ois", "wis", "pdis", "wpdis"):
        assert estimate.low < estimate.value < estimate.high and estimate.stderr > 0
        assert not estimate.note
    else:
        assert (estimate.low, estimate.stderr) == (None, None) and "bias" in estimate.note


@pytest.mark.parametrize("name", ope.ESTIMATORS)
def test_without_propensities_only_a_model_gives_a_value(name):
    estimate = ope.ESTIMATORS[name](replace(make_dataset(7 * EPISODES), propensities=None), POLICY)
    assert (estimate.value is not None) == (name.endswith("fqe") or name == "model_based")
    if estimate.value is None:
        assert "no propensities were logged. Use model_based" in estimate.note


def test_even_weights_on_the_episodes_that_end_at_once_are_no_estimate():
    """Only students who left early never strayed from this policy, and they passed no part."""
    data = load_dataset("course-confounded-v0", seed=100, episodes=3000)
    policy = 4 * data.state_bins[:, :7].argmin(axis=1)
    policy[data.state_bins[:, -1] > 0] = 27
    weights = np.exp(Evaluation.of(data, policy, None).final_log_weights)
    assert weights.sum() ** 2 / (weights @ weights) > 10 and weights.mean() < 0.1
    estimate = ope.wis(data, policy)
    assert estimate.value is None and estimate.ess < 2
