from dataclasses import replace

import numpy as np
import pytest

from ednet_gym import MDP, EdNetError, load_dataset, normalized_score
from ednet_gym.suites.baselines import TABULAR
from ednet_gym.suites.paper.fit.fitter import PaperFitter
from ednet_gym.tabular.counts import count_model
from ednet_gym.user_policies import policy_table
from tests.agents.helpers import ONE_PAYMENT_OR_MANY, train
from tests.helpers import make_dataset, random_steps


def single_steps(*rows, n_states=2, n_actions=3):
    """From rows of (state, action, reward, next state, count)."""
    episodes = [[(*row[:4], 0.5)] for row in rows for _ in range(row[4])]
    return make_dataset(episodes, n_states, n_actions, gamma=0.9)


# In state 0, action 0 pays 1 for ever. Action 1 pays nothing now but leads to 3 a step.
DETOUR = single_steps((0, 0, 1, 0, 30), (0, 1, 0, 1, 10), (1, 0, 3, 1, 60))


def test_cloning_myopia_and_planning():
    assert train("behavior-cloning", DETOUR).tolist() == [[0.75, 0.25, 0], [1, 0, 0]]
    assert train("constant", DETOUR).tolist() == [0, 0]
    assert train("myopic", DETOUR).tolist() == [0, 0]
    assert train("policy-iteration", DETOUR).argmax(axis=1).tolist() == [1, 0]


def test_myopic_follows_a_state_once_its_evidence_outweighs_the_prior():
    data = single_steps((0, 0, 1, 0, 10), (0, 1, 2, 0, 10), (1, 0, 4, 1, 10), (1, 1, 0, 1, 10))
    assert train("myopic", data, prior_steps=1).tolist() == [1, 0]
    assert train("myopic", data, prior_steps=1000).tolist() == [0, 0]


def test_the_penalty_prefers_a_known_loss_to_an_unseen_action():
    data = single_steps((0, 2, -8, 0, 5), (0, 1, 4, 1, 1))  # the second ends in a dead end
    assert train("policy-iteration", data)[0].tolist() == [0, 0, 1]


def test_one_lucky_step_fools_only_plain_policy_iteration():
    data = single_steps((0, 0, 4, 0, 1), (0, 1, 4, 0, 75), (0, 1, -2, 0, 25), (0, 2, -2, 0, 99))
    assert train("policy-iteration", data)[0].argmax() == 0
    assert train("pessimistic", data)[0] == 1
    assert train("spibb", data)[0] == pytest.approx([1 / 200, 199 / 200, 0])


def test_spibb_plans_through_its_trusted_actions():
    assert train("spibb", DETOUR, min_count=10).tolist() == [[0, 1, 0], [1, 0, 0]]
    assert train("spibb", DETOUR, min_count=11)[0].tolist() == [0.75, 0.25, 0]


def test_the_pooled_agent_nears_the_optimum_with_plenty_of_data():
    data = load_dataset("base-random-v0", 100, episodes=3000)
    assert normalized_score(train("pooled", data), "base-random-v0") > 97
    with pytest.raises(EdNetError, match="only a dataset of the paper's suite"):
        MDP.from_dataset(load_dataset("course-narrow-v0", episodes=1))


@pytest.mark.parametrize("name", [*TABULAR, "random", "pooled"])
@pytest.mark.parametrize("task", ["logged", "medium"])
def test_agents_need_only_the_dataset_and_respect_masks(name, task, tmp_path):
    fitter = PaperFitter(None, "ssl,av_fam", "counts", 2)
    fitter.build(random_steps(0), tmp_path / "m", trajectories=True)
    data = replace(load_dataset(task, model=tmp_path / "m", episodes=3), model="", task="")
    assert not policy_table(train(name, data), data)[~data.available].any()


def test_a_terminated_step_pays_and_leads_nowhere():
    # Nothing leaves state 1, so the last step is dropped. The second ends there, and counts.
    data = single_steps((0, 0, 1, 0, 3), (0, 0, 5, 1, 1), (0, 1, 9, 1, 1))
    model = count_model(replace(data, terminated=np.arange(5) == 3))
    assert model.counts[0].tolist() == [4, 0, 0]
    assert model.rewards[0, 0] == 2
    assert model.transitions[0].toarray().tolist() == [[0.75, 0]]


@pytest.mark.parametrize("name", ["policy-iteration", "pessimistic", "spibb", "model-based"])
def test_planners_expect_nothing_after_a_termination(name):
    cut_off = replace(ONE_PAYMENT_OR_MANY, terminated=np.zeros(len(ONE_PAYMENT_OR_MANY), bool))
    assert policy_table(train(name, ONE_PAYMENT_OR_MANY), cut_off)[0, 0] == 1
    assert policy_table(train(name, cut_off), cut_off)[0, 1] == 1
