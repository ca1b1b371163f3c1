import pytest

from ednet_gym import MDP, load_mdp, policy_iteration
from ednet_gym.suites.paper.fit.estimators import fit_counts
from ednet_gym.suites.paper.fit.two_stage import TwoStageModel
from ednet_gym.suites.paper.study import analyses
from ednet_gym.suites.paper.study.simple_policies import best_action
from ednet_gym.suites.paper.tables import RewardTable
from ednet_gym.tabular import best_constant
from tests.helpers import CORRECT, WRONG, tally, two_state_tables, write_course


def test_the_penalty_removes_an_unseen_action():
    # State 2 only ever lost 2 and stayed, so anything unseen looks better there.
    rows = [(0, 1, CORRECT, 1, 1), (1, 4, CORRECT, 2, 1), (2, 4, WRONG, 2, 1)]
    found = analyses.unseen_actions(fit_counts(tally(rows, [[0], [1], [2]]), RewardTable()))
    assert found == pytest.approx(
        {
            "without_penalty": 1,
            "with_penalty": 0,
            "ecr_without_penalty": 1 + 0.99 * 4,
            "ecr_with_penalty": 1 + 0.99 * 4 - 0.99**2 * 200,
        }
    )


def test_choices_and_what_another_reward_table_does_to_them():
    mdp = MDP(two_state_tables())
    policy = policy_iteration(mdp).policy
    assert analyses.choices(mdp, policy)["by_level"] == pytest.approx([0, 1 / 3, 0, 0, 2 / 3])
    flat = RewardTable((1, 1, 1, 1), (-1, -1, -1, -1))
    assert analyses.choices_under(mdp.tables, flat)["by_level"][1] == pytest.approx(2 / 3)
    assert analyses.robustness(TwoStageModel(mdp.tables), policy)["single_next_state"] == 1


def test_state_values_are_weighted_by_visits():
    rows = [(0, 1, 1, 1, 1), (1, 1, 1, 1, 3), (2, 2, 1, 2, 1), (3, 4, 1, 3, 1)]
    states = [[0, 0, 0], [1, 2, 3], [2, 2, 3], [1, 4, 1]]
    counted = tally(rows, states, ("topic_fam", "correct_so_far", "av_time"), (4, 4, 4))
    mdp = MDP(fit_counts(counted, RewardTable()))
    grid = analyses.state_values(mdp, policy_iteration(mdp).values)["values"]
    assert (grid[1][2], grid[3][0]) == pytest.approx((125, 400)) and grid[0][0] is None


def test_the_best_constant_action_is_the_suites_line_to_beat():
    mdp = load_mdp("EdNet/Base-Original-v0")
    assert best_action(TwoStageModel(mdp.tables)) == best_constant(mdp)[0]


def test_too_few_students(cli, tmp_path):
    answers, catalog = write_course(tmp_path, students=3)
    finished = cli("study", answers, "--contents", catalog, "--out", tmp_path / "out")
    assert finished.refused("need at least 5") and not (tmp_path / "out").exists()
