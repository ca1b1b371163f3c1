"""The estimator that fits a simulator, on Review and on the tabular suites."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from ednet_gym import EdNetError, collect, load_dataset, load_mdp, monte_carlo, ope
from ednet_gym.core.policies import UniformPolicy
from ednet_gym.core.rollouts import rewards_of, roll_out
from ednet_gym.ope import simulation
from ednet_gym.ope.regression import PaymentFeatures, fit_logistic, fit_sums
from ednet_gym.ope.simulation import learned_simulator

ENVIRONMENT = "EdNet/Review-Original-v0"
REVIEW = load_mdp(ENVIRONMENT, syllabus=100)
TEN_POINTS = 0.2  # of the normalized score, in marks


@pytest.fixture(scope="module")
def tutors():
    return load_dataset("review-tutors-v0", 100)


class ReviewsWhatPaid:
    """Asks 30 questions, then cycles through the ten whose first attempts paid most or least."""

    observation = "questions"

    def __init__(self, sign):
        self.sign = sign

    def reset(self, n):
        self.rewards = []

    def act(self, observations, rewards):
        self.rewards.append(rewards)
        step = len(self.rewards) - 1
        if step < 30:
            return np.full(len(rewards), step)
        return np.argsort(-self.sign * np.array(self.rewards[1:31]), axis=0)[step % 10]


class Remembering:
    """Follows a table, but as an object with a memory."""

    observation = "index"

    def __init__(self, table):
        self.table = table

    def reset(self, n):
        pass

    def act(self, observations, rewards):
        return self.table[observations]


def test_the_regressions_recover_known_coefficients():
    random, truth = np.random.default_rng(0), np.array([0.5, -0.3, 0.0])
    steps = random.normal(size=(2, 3000, 4, 3))
    correct = random.random(steps.shape[:2]) < expit(steps[:, :, 0] @ truth)
    assert fit_logistic(steps[:, :, 0], correct) == pytest.approx(truth, abs=0.07)

    payments = 2 * np.exp(steps @ truth).sum(axis=2) + 7 + random.normal(size=(2, 3000))
    steps = np.concatenate([steps, np.ones((2, 3000, 4, 1))], axis=-1)
    blocks = [PaymentFeatures(block, np.ones((3000, 1))) for block in steps]
    shares, rest = fit_sums(blocks, payments).predict(blocks[0])
    assert shares == pytest.approx(2 * np.exp(steps[0, ..., :3] @ truth), rel=0.1)
    assert rest == pytest.approx(7, abs=0.4)


@pytest.mark.parametrize("task", ["tutors", "random"])
def test_it_values_schedules_that_the_logger_never_followed(task, tutors):
    data = tutors if task == "tutors" else load_dataset("review-random-v0", 100)
    for name in ("in_turn", "leitner", "cramming"):
        policy = REVIEW.schedule(name)
        truth = monte_carlo(REVIEW, policy, rollouts=2000).value
        estimate = ope.model_based(data, policy)
        assert estimate.value == pytest.approx(truth, abs=1.5 * TEN_POINTS)
        assert (estimate.stderr, estimate.low) == (None, None)


def test_a_policy_with_a_memory_gains_from_reading_simulated_rewards(tutors):
    policies = ReviewsWhatPaid(1), ReviewsWhatPaid(-1)
    truths = [monte_carlo(REVIEW, policy, rollouts=2000).value for policy in policies]
    estimates = [ope.model_based(tutors, policy).value for policy in policies]
    assert truths[0] - truths[1] > 3 * TEN_POINTS
    assert estimates == pytest.approx(truths, abs=1.5 * TEN_POINTS)
    with pytest.raises(EdNetError, match=r"memory\. Use ope\.model_based"):
        ope.wis(tutors, policies[0])


def test_simulated_rewards_vary_as_real_ones_do(tutors):
    def spreads(model):
        random = np.random.PCG64(0)
        turns = roll_out(model, model.reset(1000, random), UniformPolicy(40), 60, random)
        rewards = rewards_of(turns)
        return rewards.std(), rewards.sum(axis=1).std()

    assert spreads(learned_simulator(tutors)) == pytest.approx(spreads(REVIEW), rel=0.2)


def test_it_follows_the_logs_and_not_the_true_model():
    data, policy = load_dataset("review-narrow-v0", 100), REVIEW.schedule("in_turn")
    value = ope.model_based(data, policy).value
    unnamed = replace(data, task="", model="", model_options={}, model_fingerprint="")
    assert ope.model_based(unnamed, policy).value == value
    tripled = replace(unnamed, rewards=3 * data.rewards)
    assert ope.model_based(tripled, policy).value == pytest.approx(3 * value)
    assert ope.model_based(replace(data, rewards=0 * data.rewards), policy).value == 0


def test_a_dataset_is_fitted_once_and_then_freed():
    data = load_dataset("review-narrow-v0", 100)
    simulator = weakref.ref(learned_simulator(data))
    ope.model_based(data, REVIEW.schedule("in_turn"), horizon=5)
    assert learned_simulator(data) is simulator()
    del data
    gc.collect()
    assert simulator() is None


def test_truncated_episodes_and_a_horizon():
    data, policy = load_dataset("review-random-v0", 100, episodes=300), UniformPolicy(40)
    cut = data._select(data.steps < 10 + data.episodes % 20)
    mean_return = cut.rewards.sum() / 300
    assert ope.model_based(cut, policy).value == pytest.approx(mean_return, rel=0.05)
    first_days = data.rewards[data.steps < 9].sum() / 300
    assert ope.model_based(data, policy, horizon=9).value == pytest.approx(first_days, rel=0.08)


@pytest.mark.parametrize("environment", [ENVIRONMENT, "EdNet/Base-Original-v0"])
def test_too_little_data_and_unlogged_actions_are_named(environment):
    n_actions = load_mdp(environment).n_actions

    def mixing(share):
        """Takes action 1 with this probability, and otherwise action 2."""
        row = share * np.eye(n_actions)[1] + (1 - share) * np.eye(n_actions)[2]
        return lambda seen: np.tile(row, (len(seen), 1))

    data = collect(environment, mixing(1), episodes=100, seed=100, steps=30)
    few = ope.model_based(data._select(data.episodes < 5), mixing(1))
    assert few.value is None and "takes 20 episodes" in few.note and "there are 5" in few.note
    assert "never show" not in ope.model_based(data, mixing(1)).note
    some = ope.model_based(data, mixing(0.8))
    assert some.value is not None and "partly a guess" in some.note
    most = ope.model_based(data, mixing(0))
    assert most.value is None and "100% of the policy's choices" in most.note


def test_endless_repeats_are_flagged_and_earn_little(tutors):
    def constant(seen):
        return np.zeros(len(seen), dtype=int)

    estimate = ope.model_based(tutors, constant)
    assert "partly a guess" in estimate.note
    assert estimate.value == pytest.approx(monte_carlo(REVIEW, constant).value, abs=2 * TEN_POINTS)


def test_it_says_when_the_logs_or_the_policy_hide_something(tutors):
    in_turn = REVIEW.schedule("in_turn")
    for task, warning in (("confounded", "may be far off"), ("final", "only at the end")):
        estimate = ope.model_based(load_dataset(f"review-{task}-v0", 100, episodes=50), in_turn)
        assert estimate.value is not None and warning in estimate.note
    informed = ope.model_based(tutors, REVIEW.schedule("informed"))
    assert informed.value is None and "hidden" in informed.note
    with pytest.raises(EdNetError, match=r"Use ope\.model_based"):
        ope.gfqe(tutors, in_turn)


@pytest.mark.parametrize("task", ["course-tutors-v0", "base-behavior-v0"])
def test_simulating_a_table_agrees_with_solving_for_it(task, monkeypatch):
    monkeypatch.setattr(simulation, "STUDENTS", 10_000)
    data = load_dataset(task, 100, episodes=200)
    table = 4 * data.state_bins[:, :7].argmin(axis=1) + 2
    if task.startswith("base"):
        table = np.arange(data.n_states) % 37  # some of these actions are unavailable
    solved, simulated = (
        ope.model_based(data, policy, horizon=30).value for policy in (table, Remembering(table))
    )
    assert simulated == pytest.approx(solved, abs=0.2 if task.startswith("course") else 0.5)
