"""Also run against the built wheel with the newest Gymnasium, so it uses no extras or fixtures."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

from ednet_gym import load_mdp, policy_value

COURSE = "EdNet/Course-Original-v0"
IN_ORDER = 4 * load_mdp(COURSE).states[:, :7].argmin(axis=1) + 2


def assert_mean(returns, expected):
    assert abs(np.mean(returns) - expected) < 4 * np.std(returns) / np.sqrt(len(returns))


@pytest.mark.parametrize("env_id", [COURSE, "EdNet/Course-Weak-v0"])
def test_episodes_terminate_and_earn_the_exact_value(env_id):
    env, returns, finished = gym.make(env_id), [], 0
    env.reset(seed=0)
    for _ in range(2000):
        (state, _), rewards, terminated = env.reset(), [], False
        while not terminated:
            state, reward, terminated, truncated, info = env.step(IN_ORDER[state])
            rewards.append(reward)
        assert not truncated and list(info) == [
            "action_mask",
            "executed_action",
            "part",
            "level",
            "outcome",
        ]
        returns.append(rewards @ 0.99 ** np.arange(len(rewards)))
        finished += state == 14_844
    assert 0 < finished < 2000
    assert_mean(returns, policy_value(env.unwrapped.mdp, IN_ORDER))


def test_the_vector_environment_gives_each_member_a_new_student():
    size = 4000
    envs = gym.make_vec(COURSE, size)
    states, _ = envs.reset(seed=0)
    returns, episode, step = np.zeros((size, 3)), np.zeros(size, int), np.zeros(size)
    ended = np.zeros(size, bool)
    while episode.min() < 2:
        states, rewards, terminated, truncated, info = envs.step(IN_ORDER[states])
        assert not any(column[ended].any() for column in (states, rewards, terminated, truncated))
        assert np.array_equal(info["part"] == -1, ended)
        returns[np.arange(size), np.minimum(episode, 2)] += rewards * 0.99**step
        step, ended = np.where(ended, 0, step + 1), terminated | truncated
        episode += ended
    for number in (0, 1):
        assert_mean(returns[:, number], policy_value(envs.mdp, IN_ORDER))
    assert (
        abs(np.corrcoef(returns[:, :2].T)[0, 1]) < 0.06
    )  # an unchanged hidden type would link them


def test_each_member_is_truncated_by_its_own_clock():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(
        gym.make_vec(COURSE, 200, max_episode_steps=20)
    )
    envs.reset(seed=0)
    steps, ended, cut_at = np.zeros(200, int), np.zeros(200, bool), set()
    for time in range(60):
        _, _, terminated, truncated, _ = envs.step(np.zeros(200, int))
        steps, ended = np.where(ended, 0, steps + 1), terminated | truncated
        assert np.array_equal(truncated, steps == 20)
        cut_at |= {time} if truncated.any() else set()
    assert len(cut_at) > 5


def test_rendering():
    text, picture = (gym.make(COURSE, render_mode=mode) for mode in ("ansi", "rgb_array"))
    lines, frames = [], []
    for env, shown in ((text, lines), (picture, frames)):
        env.reset(seed=0)
        for _ in range(4):
            shown.append(env.render())
            env.step(5)
    assert lines[2].startswith("part 2 level 2: correct (+0) -> state ")
    assert lines[2].endswith(": passed none, run 2 in part 2 at level 2, misses 0")
    assert "(+2)" in lines[3] and lines[3].endswith("passed 2, run none, misses 0")
    assert (frames[0].shape, frames[0].dtype) == ((96, 160, 3), np.uint8)
    filled = [(frame[:70] != frames[0][:70]).any(axis=2).sum() for frame in frames]
    assert np.array(filled) / filled[3] == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=0.02)

    envs = gym.make_vec(COURSE, 2, render_mode="ansi")
    envs.reset(seed=0)
    assert envs.render() == ("state 0: start",) * 2
    envs.step([0, 27])
    assert envs.render()[1].startswith("part 7 level 4: ")


def test_copies_go_on_alike():
    env = gym.make(COURSE, observation="features")
    env.reset(seed=0)
    copies = [env, pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    first, *others = ([one.step(2)[0].tolist() for _ in range(30)] for one in copies)
    assert others == [first, first] and copies[2].unwrapped.mdp is env.unwrapped.mdp


def test_some_parts_alone():
    env = gym.make(COURSE, parts=[5, 6], observation="onehot")
    assert (env.action_space.n, env.observation_space.shape) == (8, (19,))
