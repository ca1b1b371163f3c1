import copy
from itertools import count

import gymnasium as gym
import numpy as np
import pytest

from ednet_gym import (
    EdNetError,
    collect,
    load_dataset,
    load_mdp,
    monte_carlo,
    normalized_score,
    policy_value,
    score,
)
from ednet_gym.core.step import Step
from ednet_gym.user_policies import as_policy

COURSE_ID = "EdNet/Course-Original-v0"
COURSE = load_mdp(COURSE_ID)


class CountingPasses:
    """Takes the parts in order, knowing where it is only from the rewards that it remembers."""

    observation = "index"

    def reset(self, n):
        self.passes, self.seen = np.zeros(n, int), []

    def act(self, observations, rewards):
        self.seen.append((observations, rewards))
        self.passes += rewards > 0
        return 4 * np.minimum(self.passes, 6) + 2


IN_ORDER = 4 * COURSE.states[:, :7].argmin(axis=1) + 2


def test_a_memory_is_scored_as_the_table_that_acts_alike():
    card = score(CountingPasses(), "course-tutors-v0")
    numbers = card.to_dict()
    assert numbers["estimated"] and numbers["original"]["exact"] is None
    assert "estimated by simulating the same students" in str(card)
    exact = score(IN_ORDER, "course-tutors-v0").to_dict()
    for group in ("original", "strong", "weak"):
        width = numbers[group]["high"] - numbers[group]["low"]
        assert abs(numbers[group]["normalized"] - exact[group]["normalized"]) < width < 20
    assert normalized_score(IN_ORDER, "course-split-v0") == pytest.approx(
        exact["original"]["normalized"]
    )


def test_act_gets_every_row_and_an_ended_episode_repeats_itself():
    policy = CountingPasses()
    monte_carlo(COURSE, policy, rollouts=50)
    states, rewards = (np.array(column) for column in zip(*policy.seen, strict=True))
    assert states.shape[1] == 50 and not states[0].any() and not rewards[0].any()
    finished = states[:-1] == 14_844
    assert finished.any() and (states[1:][finished] == 14_844).all()
    assert not rewards[1:][finished].any()


@pytest.mark.parametrize("answer", [3, [1], [1, 28], [1, 0.5], [None, 1]])
def test_bad_answers_of_act(answer):
    policy = CountingPasses()
    policy.act = lambda observations, rewards: answer
    with pytest.raises(EdNetError, match=r"actions|whole number"):
        monte_carlo(COURSE, policy, rollouts=2)


def test_what_needs_a_table_refuses_a_memory():
    with pytest.raises(EdNetError, match="has a memory"):
        policy_value(COURSE, CountingPasses())
    with pytest.raises(EdNetError, match="no propensities"):
        collect(COURSE_ID, CountingPasses())
    calls = count()
    with pytest.raises(EdNetError, match=r"change from call to call.*reset\(n\)"):
        monte_carlo(COURSE, lambda seen: np.full(len(seen), next(calls)))


def batched_actions(given, states, rewards, first_ends_at=99):
    """A row a step."""
    policy, actions = as_policy(given, COURSE), []
    policy.reset(states.shape[1])
    for step, (now, paid) in enumerate(zip(states, rewards, strict=True)):
        last = Step.none(len(now))._replace(rewards=paid)
        if actions:
            last.actions[:] = actions[-1]
        last.terminated[0] = step >= first_ends_at
        actions.append(policy.choose(COURSE.observations()[now], last))
    return np.array(actions)


def test_a_recurrent_model_keeps_its_memory():
    from sb3_contrib import RecurrentPPO

    env = gym.make(COURSE_ID, observation="onehot")
    model = RecurrentPPO("MlpLstmPolicy", env, seed=0, policy_kwargs={"lstm_hidden_size": 8})
    states = np.random.default_rng(0).integers(14_844, size=(20, 3))
    inputs, expected, memory = COURSE.observations()[states[:, 1]], [], None
    for observation in inputs:
        action, memory = model.predict(observation, memory, deterministic=True)
        expected.append(action)
    assert batched_actions(model, states, 0 * states, first_ends_at=8)[:, 1].tolist() == expected
    assert model.predict(inputs, deterministic=True)[0].tolist() != expected
    assert monte_carlo(COURSE, model, rollouts=2, horizon=2).value == 0


def test_a_decision_transformer_acts_as_in_d3rlpys_own_wrapper():
    import d3rlpy

    d3rlpy.seed(0)
    model = d3rlpy.algos.DiscreteDecisionTransformerConfig(
        context_size=4,
        num_layers=1,
        batch_size=4,
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
        reward_scaler=d3rlpy.preprocessing.MultiplyRewardScaler(0.5),
    ).create()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    data = load_dataset("course-tutors-v0", 100, episodes=30)
    model.fit(data.to_d3rlpy(), n_steps=2, n_steps_per_epoch=2, **quiet)
    with pytest.raises(EdNetError, match="as_stateful_wrapper"):
        monte_carlo(COURSE, model)

    logits = []
    wrapper = model.as_stateful_wrapper(5, lambda row: logits.append(row) or int(row.argmax()))
    random = np.random.default_rng(0)
    states, rewards = random.integers(14_844, size=(7, 2)), random.integers(3, size=(7, 2))
    batched_actions(wrapper, states, rewards, first_ends_at=3)
    assert len(logits) == 10  # an ended episode is not asked
    ours, wrapper = logits[1:6:2] + logits[6:], copy.copy(wrapper)
    for state, reward in zip(states[:, 1], rewards[:, 1], strict=True):
        wrapper.predict(COURSE.observations()[state], reward)
    assert np.array(ours) == pytest.approx(np.array(logits[10:]), abs=1e-4)

    sampling = model.as_stateful_wrapper(5)  # d3rlpy's default sampler draws its actions
    values = [monte_carlo(COURSE, sampling, rollouts=40, horizon=40).value for _ in range(2)]
    assert values[0] == values[1] > 0
