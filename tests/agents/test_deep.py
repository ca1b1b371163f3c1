from dataclasses import replace

import d3rlpy
import gymnasium as gym
import numpy as np
import pytest
from d3rlpy.algos import DQNConfig
from d3rlpy.preprocessing import MinMaxRewardScaler, StandardObservationScaler, StandardRewardScaler

from ednet_gym import EdNetError, load_dataset, load_mdp, train_d3rlpy
from ednet_gym.agents.deep import _Batches, fit_d3rlpy
from ednet_gym.suites.baselines import NEURAL
from ednet_gym.user_policies import policy_table
from tests.agents.helpers import ONE_PAYMENT_OR_MANY, train
from tests.helpers import make_dataset


@pytest.fixture(scope="module")
def data():
    return load_dataset("base-behavior-v0", seed=100, episodes=10)


@pytest.mark.parametrize("name", NEURAL)
def test_each_baseline_is_masked_seeded_quiet_and_tidy(name, data, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    mask = data.available & (np.random.default_rng(0).random(data.available.shape) < 0.4)
    data = replace(data, available=mask)
    first, again, other = (train(name, data, seed, steps=4) for seed in (0, 0, 1))
    assert mask[np.arange(65), first].all()
    assert first.tolist() == again.tolist() != other.tolist()
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("suite", "episodes"), [("course", 15), ("review", 3)])
def test_quick_batches_are_d3rlpys_own(suite, episodes):
    data = load_dataset(f"{suite}-random-v0", seed=100, episodes=episodes)
    assert data.terminated.any() and data.truncated.any() == (suite == "course")
    scalers = {
        "observation_scaler": StandardObservationScaler(),
        "reward_scaler": StandardRewardScaler(),
    }
    learner, buffer = fit_d3rlpy(DQNConfig(**scalers), data, 0, steps=1), data.to_d3rlpy()
    ours = _Batches(data, learner).at(np.arange(len(data)))
    steps = [buffer.transition_picker(*buffer.buffer[row]) for row in range(len(data))]
    theirs = d3rlpy.TorchMiniBatch.from_batch(
        d3rlpy.dataset.TransitionMiniBatch.from_transitions(steps),
        gamma=0.99,
        compute_returns_to_go=False,
        device="cpu:0",
        **{name: getattr(learner, name) for name in scalers},
    )
    for field, expected in vars(theirs).items():
        if field not in ("device", "numpy_batch"):
            assert np.array_equal(getattr(ours, field), expected), field


def test_scalers_are_fitted_to_each_dataset_and_the_config_is_left_alone(data):
    config = DQNConfig(
        observation_scaler=StandardObservationScaler(), reward_scaler=StandardRewardScaler()
    )
    for each in (data, replace(data, rewards=data.rewards + 10)):
        learner = fit_d3rlpy(config, each, 0, steps=1)
        assert learner.reward_scaler.mean == pytest.approx(each.rewards.mean(), rel=1e-5)
    seen = data.observations("onehot")[data.states]
    assert learner.observation_scaler.mean == pytest.approx(seen.mean(axis=0), abs=1e-6)
    assert not config.reward_scaler.built


def test_a_scaler_that_divides_by_zero_is_refused(data):
    flat = replace(data, rewards=np.ones(len(data)))
    with pytest.raises(EdNetError, match="MinMaxRewardScaler divides by zero"):
        train_d3rlpy(DQNConfig(reward_scaler=MinMaxRewardScaler()), flat, 0, steps=1)


@pytest.mark.parametrize(
    "config",
    [
        d3rlpy.algos.CQLConfig(),
        d3rlpy.algos.DiscreteDecisionTransformerConfig(),
        d3rlpy.algos.DiscreteRandomPolicyConfig(),
        DQNConfig,
    ],
)
def test_other_configs_are_refused(config, data):
    with pytest.raises(EdNetError, match="config of a discrete d3rlpy algorithm"):
        train_d3rlpy(config, data, 0, steps=1)


@pytest.mark.parametrize("name", ["dqn", "iql"])
@pytest.mark.slow
def test_nothing_is_expected_after_a_termination(name):
    cut_off = replace(ONE_PAYMENT_OR_MANY, terminated=np.zeros(len(ONE_PAYMENT_OR_MANY), bool))
    quick = {"steps": 200, "hidden": (16,), "batch_size": 32, "target_update_interval": 5}
    quick |= {"learning_rate": 0.02, "gamma": 0.9}
    assert train(name, ONE_PAYMENT_OR_MANY, **quick)[0] == 0
    assert train(name, cut_off, **quick)[0] == 1


def test_the_learner_has_every_action_even_if_one_was_never_logged():
    data = make_dataset([[(0, 1, 1, 0, 1)]], n_actions=3)
    assert fit_d3rlpy(DQNConfig(), data, 0, steps=1).action_size == 3


def test_a_fitted_learner_goes_on_learning_online(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    learner, env = fit_d3rlpy(DQNConfig(), data, 0, 5), gym.make(data.model, observation="onehot")
    buffer = d3rlpy.dataset.create_fifo_replay_buffer(9999, data.to_d3rlpy().episodes, env=env)
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    learner.fit_online(env, buffer, n_steps=10, **quiet)
    assert learner.grad_step == 5 + 10 and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_it_learns_a_detour_and_names_actions_as_the_dataset_does():
    rows = [(0, 2, 0.1, 0, 0.5), (0, 5, 0, 1, 0.5), (1, 2, 0.5, 1, 0.5), (1, 5, 0, 0, 0.5)]
    data = make_dataset([[row] for row in rows], n_states=2, n_actions=7)
    config = DQNConfig(learning_rate=0.003, gamma=0.8, target_update_interval=20)
    assert train_d3rlpy(config, data, 0, steps=300).tolist() == [5, 2]


@pytest.mark.parametrize("kind", ["onehot", "features"])
def test_a_model_fitted_by_d3rlpy_itself_is_a_policy(data, kind):
    model, mdp = d3rlpy.algos.DiscreteCQLConfig().create(), load_mdp(data.model)
    with pytest.raises(EdNetError, match="not been fitted"):
        policy_table(model, mdp)
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    model.fit(data.to_d3rlpy(kind), n_steps=3, n_steps_per_epoch=3, **quiet)
    expected = model.predict(data.observations(kind).astype(np.float32))
    assert policy_table(model, mdp).argmax(axis=1).tolist() == expected.tolist()
