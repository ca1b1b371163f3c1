import gymnasium as gym
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO

from ednet_gym import EdNetError, load_mdp, policy_value
from ednet_gym.mdp.policies import policy_table

BASE = "EdNet/Base-Original-v0"


@pytest.mark.parametrize("observation", ["index", "features", "onehot"])
def test_ppo_trains_and_its_model_is_a_policy(observation):
    env = gym.make(BASE, observation=observation)
    model = PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(128)
    start, _ = env.reset()
    table = policy_table(model, load_mdp(BASE))
    assert table[0].argmax() == model.predict(start, deterministic=True)[0]
    with pytest.raises(EdNetError, match="another representation"):
        policy_table(model, load_mdp("EdNet/Broad-Original-v0"))


def test_maskable_ppo_never_takes_an_unavailable_action():
    env = gym.make(BASE, unavailable="raise")
    model = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(128)
    assert policy_value(env.unwrapped.mdp, model) > -800
