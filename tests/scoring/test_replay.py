"""Any suite, through the toy one that has no table of states."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ednet_gym
from ednet_gym import EdNetError, ope
from ednet_gym.core.scorer import Scale
from ednet_gym.scoring.scores import on_scale, record_policy, score_record
from ednet_gym.user_policies import as_policy
from tests.toy_suite import ENV, TASK


def greedy(tallies):
    return tallies.argmax(axis=1)


def value_of_greedy(tallies=(0, 0, 0), steps=5, favorite=None):
    """By enumeration."""
    if favorite is None:
        return np.mean([value_of_greedy(favorite=one) for one in range(3)])
    if not steps:
        return 0
    action = int(np.argmax(tallies))
    p, change = 0.9 if action == favorite else 0.1, np.eye(3)[action]
    right, wrong = (value_of_greedy(tallies + s * change, steps - 1, favorite) for s in (1, -1))
    return p * (1 + right) + (1 - p) * wrong


def test_its_environments_work(toy_suite):
    env, envs = gym.make(ENV), gym.make_vec(ENV, 2000)
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=0)
    assert [env.step(0)[2] for _ in range(5)] == [False] * 4 + [True]
    (seen, _), total = envs.reset(seed=0), 0
    for _ in range(12):  # two episodes, each followed by a reset
        seen, rewards, *_ = envs.step(greedy(seen))
        total += rewards.mean()
    assert total / 2 == pytest.approx(value_of_greedy(), abs=0.08)


def test_its_datasets_work(toy_suite, tmp_path):
    data = ednet_gym.load_dataset(TASK, seed=100)
    batch = data.batch(slice(None))
    assert (batch.next_observations - batch.observations).sum(axis=1).tolist() == (
        2 * data.rewards - 1
    ).tolist()
    data.save(tmp_path / "data.npz")
    again = ednet_gym.concat(ednet_gym.load_dataset(tmp_path / "data.npz").split(0.5))
    assert (again.n_episodes, again.rewards.sum()) == (400, data.rewards.sum())
    own = ednet_gym.collect(ENV, greedy, episodes=10)
    assert own.actions.tolist() == greedy(own.batch(slice(None)).observations).tolist()


def test_importance_sampling_works_and_what_needs_a_table_says_so(toy_suite):
    data = ednet_gym.load_dataset(TASK, seed=100, episodes=3000)
    estimate = ope.wis(data, greedy, horizon=2)
    assert estimate.value == pytest.approx(value_of_greedy_over(2), abs=0.1)
    mdp = ednet_gym.load_mdp(ENV)
    for call in (
        lambda: ope.fqe(data, greedy),
        lambda: ednet_gym.policy_value(mdp, greedy),
        lambda: ednet_gym.policy_iteration(mdp),
        lambda: ednet_gym.normalized_score([0, 1], TASK, 0),
    ):
        with pytest.raises(EdNetError, match="table of states"):
            call()


def value_of_greedy_over(steps):
    return np.mean([value_of_greedy(steps=steps, favorite=one) for one in range(3)])


def test_scores_are_repeatable_and_their_intervals_hold_the_truth(toy_suite):
    zero, hundred = 5 * 1.1 / 3, 5 * 0.9
    truth, task = 100 * (value_of_greedy() - zero) / (hundred - zero), toy_suite.tasks[0]
    policy, covered = as_policy(greedy, task.mdp()), 0
    for seed in range(100, 200):
        record = record_policy(policy, task, seed, groups=["original"])
        found = score_record(record, task, seed, groups=["original"])["original"]
        covered += found.low <= truth <= found.high
    assert 90 <= covered < 100 and ednet_gym.normalized_score(greedy, TASK, 199) == found.normalized
    card = ednet_gym.score(greedy, TASK, 0)
    assert "no simulator can be fitted" in card.to_dict()["ope"]["model_based"]["note"]
    assert "Monte Carlo" in repr(card) and "True value" not in repr(card)


def test_the_scales_own_policies_score_its_ends_without_error():
    zero, hundred = np.random.default_rng(0).normal([[0], [5]], size=(2, 100))
    for returns, expected in ((zero, 0), (hundred, 100)):
        found = on_scale(returns, Scale(zero, hundred))
        assert (found.low, found.normalized, found.high) == pytest.approx([expected] * 3, abs=1e-9)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda trace: trace[:, :-1], "cut short"),
        (lambda trace: trace[:-1], "a row for each of 1,000"),
        (lambda trace: trace.astype(float), "whole numbers"),
        (lambda trace: trace + 1, "not from 0 to 2"),
        (lambda trace: trace - 1, "ends other episodes"),
        (lambda trace: np.hstack([trace, trace]), "goes on after"),
    ],
)
def test_a_damaged_trace_is_refused(toy_suite, damage, cause):
    task = toy_suite.tasks[0]
    record = record_policy(as_policy(greedy, task.mdp()), task, 0)
    with pytest.raises(EdNetError, match=cause):
        score_record(record | {"original": damage(record["original"])}, task, 0)
    with pytest.raises(EdNetError, match="no trace of the strong students"):
        score_record({"original": record["original"]}, task, 0)
