"""Review's candidates, which are networks, and its own board of estimators."""

from fractions import Fraction

import numpy as np
import pytest

import ednet_gym
from ednet_gym.core.files import write_files
from ednet_gym.leaderboard.candidates import Candidates, Origin, candidate_files, published_folder
from ednet_gym.leaderboard.networks import RewardMemory
from tests.leaderboard.conftest import edit_json

PUBLISHED = Candidates.open(published_folder("review-estimators"))
TASK = "review-narrow-v0"
LOOKS_AT_THE_POLICY = """
import sys
def estimate(data, policy):
    assert (data.task, data.model, data.model_options) == ("", "", {})
    assert "torch" not in sys.modules
    return float(hasattr(policy, "act"))
"""


def test_three_tasks_have_24_distinct_candidates_from_poor_to_good():
    assert len(PUBLISHED.listed.tasks) == 3
    for task, stated in PUBLISHED.listed.tasks.items():
        values, spans = PUBLISHED.truths(task, PUBLISHED.listed.seeds)
        assert len(set(values[0])) >= 24 and (np.ptp(values, axis=1) > spans).all()
        assert {origin.seed for origin in stated.origins} == {100}
        policies = PUBLISHED.policies(task)
        assert sum(hasattr(network.policy(), "act") for network in policies) == 8
        assert sum(network.epsilon > 0 for network in policies) == 8


@pytest.mark.parametrize("number", [7, 22])
def test_a_stored_value_agrees_with_rollouts_of_other_students(number):
    task, seed = "review-random-v0", PUBLISHED.listed.seeds[1]
    model = ednet_gym.load_mdp("EdNet/Review-Original-v0", syllabus=seed, reward="daily")
    found = ednet_gym.monte_carlo(model, PUBLISHED.policies(task)[number].policy(), rollouts=1000)
    # Both are means of 1,000 returns whose standard deviation is about 2.
    assert PUBLISHED.listed.tasks[task].values[1][number] == pytest.approx(found.value, abs=0.3)


def test_a_network_chooses_as_exact_arithmetic_does():
    network = PUBLISHED.policies("review-tutors-v0")[0]
    data = ednet_gym.load_dataset(TASK, 100)
    observations = data._observe(np.array([0, 1, 17, 59]), "questions")
    exact = np.vectorize(Fraction)
    inputs = exact(np.rint(observations.astype(float) * 1024)) / 1024
    units = np.maximum(inputs @ exact(network.hidden) + exact(network.biases), 0)
    expected = (units @ exact(network.output)).argmax(axis=1)
    assert network.policy()(observations).tolist() == expected.tolist()


def test_the_memory_credits_a_reward_to_the_questions_since_the_last_one():
    memory = RewardMemory(1)
    steps = [([0, 0, 0], 0), ([1, 0, 0], 0), ([1, 1, 0], 6), ([1, 2, 0], -3)]
    for attempts, reward in steps:
        inputs = memory.inputs(np.array([attempts], "f4")[..., None], np.array([float(reward)]))
    assert inputs.tolist() == [[[1, 6, 1], [2, -3, 1], [0, 0, 1]]]


def test_an_estimator_is_submitted_to_reviews_board_and_verified(cli, tmp_path):
    origin = Origin(agent="regression", settings={}, seed=100)
    networks = [PUBLISHED.policies("review-tutors-v0")[number] for number in (0, 4)]
    files = candidate_files({TASK: [(origin, network) for network in networks]}, [5, 6])
    folder = tmp_path / "review-estimators" / "candidates"
    write_files({folder / name: content for name, content in files.items()})
    (tmp_path / "mine.py").write_text(LOOKS_AT_THE_POLICY)

    def submit(estimator, name):
        details = ("--name", name, "--author", "A", "--suite", "review", "--into", tmp_path)
        return cli("estimators", "submit", estimator, *details, "--json")

    # The candidate with a memory is by far the worse one.
    assert submit(tmp_path / "mine.py", "mine").json["rank_correlation"]["value"] == -1
    assert submit("wpdis", "wpdis").json["answered"] <= 0.5
    assert submit("fqe", "fqe").refused("table of states")
    verified = cli("leaderboard", "verify", tmp_path, "--estimators", "--json")
    assert verified.json == {"review-estimators": {"verified": ["mine", "wpdis"]}}

    edit_json(folder / "candidates.json", lambda listed: listed["tasks"][TASK]["values"].pop())
    assert cli("estimators", "verify", tmp_path, "--suite", "review").refused("fresh run", "values")
