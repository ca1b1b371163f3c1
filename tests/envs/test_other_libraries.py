"""Other libraries' usual first lines."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from ednet_gym import EdNetError, load_mdp, policy_value
from ednet_gym.user_policies import policy_table

BASE, COURSE = "EdNet/Base-Original-v0", "EdNet/Course-Original-v0"
QUICK = {"n_steps": 64, "n_epochs": 1, "seed": 0}


@pytest.mark.parametrize("observation", ["index", "features", "onehot"])
def test_ppo_trains_and_its_model_is_a_policy(observation):
    env = gym.make(BASE, observation=observation)
    model = PPO("MlpPolicy", env, **QUICK).learn(128)
    start, _ = env.reset()
    table = policy_table(model, load_mdp(BASE))
    assert table[0].argmax() == model.predict(start, deterministic=True)[0]
    with pytest.raises(EdNetError, match="another environment"):
        policy_table(model, load_mdp("EdNet/Broad-Original-v0"))


def test_a_model_is_asked_about_many_states_in_batches():
    model = PPO("MlpPolicy", gym.make("EdNet/Rich-Original-v0", observation="features"), **QUICK)
    mdp = load_mdp("EdNet/Rich-Original-v0")
    expected, _ = model.predict(mdp.states.copy(), deterministic=True)
    assert policy_table(model, mdp).argmax(axis=1).tolist() == expected.tolist()


def test_maskable_ppo_is_scored_on_its_masked_actions():
    env = gym.make(BASE, unavailable="raise")
    model, mdp = MaskablePPO("MlpPolicy", env, **QUICK).learn(128), env.unwrapped.mdp
    masked = [
        model.predict(state, action_masks=mdp.available[state].copy(), deterministic=True)[0]
        for state in range(65)
    ]
    assert policy_value(mdp, model) == policy_value(mdp, masked)
    unmasked, _ = model.predict(np.arange(65), deterministic=True)
    assert not mdp.available[np.arange(65), unmasked].all()


@pytest.mark.parametrize("env_id", [BASE, COURSE])
def test_stable_baselines_takes_an_id(env_id):
    envs = make_vec_env(env_id, n_envs=2)
    envs.reset()
    assert envs.get_images()[0].shape == (96, 160, 3)
    assert PPO("MlpPolicy", env_id, **QUICK).learn(64).num_timesteps == 64


def test_a_model_trained_under_vecnormalize_is_scored_on_what_it_saw(tmp_path):
    def trained(**options):
        envs = VecNormalize(make_vec_env(BASE, env_kwargs={"observation": "onehot"}), **options)
        model = PPO("MlpPolicy", envs, **QUICK).learn(128)
        model.save(tmp_path / "model")
        return model, envs, PPO.load(tmp_path / "model")

    mdp, (model, envs, loaded) = load_mdp(BASE), trained()
    expected, _ = model.predict(envs.normalize_obs(mdp.observations()), deterministic=True)
    raw, _ = model.predict(mdp.observations(), deterministic=True)
    assert raw.tolist() != expected.tolist()
    reloaded = PPO.load(tmp_path / "model", env=envs)
    for policy in (model, reloaded, (loaded, envs), (model.policy, envs)):
        assert policy_table(policy, mdp).argmax(axis=1).tolist() == expected.tolist()
    elsewhere = PPO.load(tmp_path / "model", env=gym.make(BASE, observation="onehot"))
    for policy in (loaded, elsewhere, model.policy):
        with pytest.raises(EdNetError, match=r"VecNormalize.*\(model, normalizer\)"):
            policy_table(policy, mdp)
    untrained = VecNormalize(make_vec_env(BASE, env_kwargs={"observation": "onehot"}))
    with pytest.raises(EdNetError, match="seen no observation"):
        policy_table(PPO.load(tmp_path / "model", env=untrained), mdp)
    assert policy_table((loaded, None), mdp).argmax(axis=1).tolist() == raw.tolist()


def test_a_model_trained_under_gymnasiums_normalizer_is_scored_through_it_or_refused():
    env = gym.wrappers.NormalizeObservation(gym.make(BASE, observation="onehot"))
    model, mdp = PPO("MlpPolicy", env, **QUICK).learn(128), load_mdp(BASE)
    with pytest.raises(EdNetError, match=r"NormalizeObservation.*\(model, wrapped_env\)"):
        policy_table(model, mdp)
    env.update_running_mean = False
    seen = np.array([env.observation(row) for row in mdp.observations()])
    expected, _ = model.predict(seen, deterministic=True)
    assert policy_table((model, env), mdp).argmax(axis=1).tolist() == expected.tolist()


def test_a_plain_loaded_model_is_scored_without_a_word(tmp_path):
    env, mdp = gym.make(BASE, observation="onehot"), load_mdp(BASE)
    model = DQN("MlpPolicy", env, buffer_size=100, learning_starts=10, seed=0).learn(20)
    model.save(tmp_path / "model")
    loaded = DQN.load(tmp_path / "model", env=env)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert policy_value(mdp, loaded) == policy_value(mdp, model)
