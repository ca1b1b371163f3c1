"""The estimators that learn a model over features, and its parts."""

from dataclasses import replace

import numpy as np
import pytest

from ednet_gym import load_dataset, load_mdp, ope
from ednet_gym.ope import feature_model
from ednet_gym.ope.trees import grow_tree
from tests.helpers import make_dataset, value_over_episodes

COURSE = load_mdp("EdNet/Course-Original-v0")


def in_order(level):
    return np.eye(28)[4 * COURSE.states[:, :7].argmin(axis=1) + level - 1]


def test_a_tree_learns_a_rule_and_ignores_the_rest():
    inputs = list(np.random.default_rng(0).integers(5, size=(4, 2000)))
    rule = (inputs[1] <= 2) & (inputs[3] == 1)
    tree = grow_tree(inputs, rule.astype(int), np.ones(2000), 2)
    assert len(tree.counts) == 3
    assert (tree.counts.argmax(axis=1)[tree.leaves(inputs)] == rule).all()


def test_a_tree_does_not_split_on_noise():
    *inputs, coins = np.random.default_rng(0).integers(2, size=(20, 2000))
    assert len(grow_tree(inputs, coins, np.ones(2000), 2).counts) == 1


def test_the_trees_learn_the_courses_rules_for_states_that_were_never_logged():
    data = load_dataset("course-tutors-v0", seed=100)
    model, random = feature_model.FeatureModel(data), np.random.default_rng(0)
    states = np.flatnonzero(data.counts.sum(axis=1) == 0)[:-1]
    actions, correct = random.integers(28, size=len(states)), random.integers(2, size=len(states))
    found = model.branches(states, actions, correct, np.ones(len(states)))
    moves = COURSE.rules.next_states[states, actions, correct][found.origins]
    rewards = (COURSE.rules.payouts[states, actions] * correct)[found.origins]
    paid = model.reward.mean_by_leaf(data.rewards)[found.reward_leaves]
    assert len(states) > 5000
    assert found.probabilities @ ((found.next_states == moves) & (paid == rewards)) > 0.99 * len(
        states
    )


def test_gfqe_values_a_policy_that_tabular_fqe_cannot_see():
    data, policy = load_dataset("course-students-v0", seed=100), in_order(3)
    truth = value_over_episodes(COURSE, policy, data)
    assert ope.gfqe(data, policy, resamples=0).value == pytest.approx(truth, rel=0.2)
    assert ope.fqe(data, policy, resamples=0).value < 0.6 * truth


def test_hybrid_undoes_confounding_that_the_step_before_left_in_the_state():
    """Half of the students are able, and only they earn the second step's reward. The logger
    gives them action 1 first nine times in ten, which leads to state 2, and others once in ten.
    """

    def episode(able, action):
        first = (0, action, 0, 1 + action, 0.9 if action == able else 0.1)
        return [first, (1 + action, 0, able, 0, 1)]

    episodes = 9 * [episode(1, 1), episode(0, 0)] + [episode(1, 0), episode(0, 1)]
    data = make_dataset(1000 * episodes, n_states=3, gamma=1)
    assert ope.gfqe(data, [1, 0, 0], resamples=0).value == pytest.approx(0.9, abs=0.01)
    assert ope.hybrid(data, [1, 0, 0], resamples=0).value == pytest.approx(0.5, abs=0.02)


def test_thinning_too_many_branches_keeps_the_value(monkeypatch):
    data = load_dataset("base-behavior-v0", seed=100, episodes=100)
    policy = load_mdp(data.model).behavior
    whole = ope.gfqe(data, policy, horizon=20)
    monkeypatch.setattr(feature_model, "_MAX_BRANCHES", 10_000)
    thinned = ope.gfqe(data, policy, horizon=20)
    assert 0 < abs(thinned.value - whole.value) < 0.02 * 20  # a step's reward is from -4 to 4


def test_rewards_of_many_values_and_any_numbering_of_outcomes():
    rewards = np.random.default_rng(0).normal(size=(200, 2)) / 10 + [0, 5]
    data = make_dataset([[(0, 0, low, 1, 0.5), (1, 1, high, 1, 0.5)] for low, high in rewards])
    data = replace(data, outcomes=np.full(len(data), -1))
    assert ope.gfqe(data, [0, 1]).value == pytest.approx(rewards.mean(axis=0) @ [1, 0.5])
