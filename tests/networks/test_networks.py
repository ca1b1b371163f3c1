import subprocess
import sys
from pathlib import Path

import d3rlpy
import numpy as np
import pytest
import torch
from d3rlpy.algos import DiscreteBCConfig, DiscreteBCQConfig, DiscreteCQLConfig, DQNConfig

from ednet_gym import EdNetError, fit_d3rlpy, load_dataset, normalized_score, train_d3rlpy
from ednet_gym.networks import QuestionEncoderFactory, QuestionNetwork


@pytest.fixture(scope="module")
def data():
    return load_dataset("review-narrow-v0", seed=100, episodes=5)


@pytest.fixture
def network():
    torch.manual_seed(0)
    made = QuestionNetwork(5, hidden=(8, 6), embedding=3, columns=4)
    torch.nn.init.normal_(made.embeddings)
    return made.requires_grad_(False)


def test_it_is_one_plain_network_applied_to_each_question(network):
    first, second, last = network.layers
    plain = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), last)
    seen, actions = torch.randn(3, 5, 4), torch.tensor([4, 0, 2])
    expected = torch.tensor(
        [
            [plain(torch.cat([rows[q], rows.mean(dim=0), network.embeddings[q]])) for q in range(5)]
            for rows in seen
        ]
    )
    torch.testing.assert_close(network(seen), expected)
    torch.testing.assert_close(network(seen.flatten(1)), expected)
    torch.testing.assert_close(network(seen, actions), expected[range(3), actions])


@pytest.mark.parametrize("count", [0, 2000])
def test_greedy_takes_any_number_of_numpy_observations(network, count):
    seen = torch.randn(count, 20)
    assert network.greedy(seen.double().numpy()).tolist() == network(seen).argmax(dim=1).tolist()


def test_wrong_shapes_and_sizes_are_refused(network):
    for shape in [(5, 4), (2, 4, 5), (20,)]:
        with pytest.raises(EdNetError, match=r"takes a batch of observations \(5, 4\) or \(20,\)"):
            network(torch.zeros(shape))
    for actions in (torch.zeros(3, 1).long(), torch.zeros(2).long(), torch.zeros(3)):
        with pytest.raises(EdNetError, match="actions must be 3 whole numbers"):
            network(torch.zeros(3, 20), actions)
    for name, value in [("hidden", ()), ("hidden", 8), ("hidden", (8, 0)), ("embedding", 1.5)]:
        with pytest.raises(EdNetError, match=name):
            QuestionNetwork(5, **{name: value})


@pytest.mark.parametrize("config", [DiscreteBCConfig, DiscreteBCQConfig, DiscreteCQLConfig])
def test_d3rlpy_adds_no_layer_that_mixes_the_questions(config, data):
    learner = config(encoder_factory=QuestionEncoderFactory()).create()
    learner.build_with_dataset(data.to_d3rlpy("questions"))
    seen = data.batch(np.arange(45, 300, 60), "questions").observations
    # Untrained embeddings are equal, so reversing the questions must reverse the choice of row.
    turned = seen[:, ::-1].copy()
    chosen = [rows[range(5), learner.predict(rows)] for rows in (seen, turned)]
    assert np.array_equal(*chosen)


def test_other_encoders_keep_their_last_layer(data):
    QuestionEncoderFactory()
    learner = fit_d3rlpy(DQNConfig(), data, seed=0, steps=1)
    assert learner.impl.q_function[0](torch.zeros(1, 280)).q_value.shape == (1, 40)


def test_a_learner_is_saved_and_opened(data, tmp_path):
    config = DiscreteBCQConfig(encoder_factory=QuestionEncoderFactory([8], embedding=3))
    learner, seen = train_d3rlpy(config, data, seed=0, steps=3), data.batch(slice(60))
    learner.save(str(tmp_path / "bcq.d3"))
    opened = d3rlpy.load_learnable(str(tmp_path / "bcq.d3"))
    values = [one.predict_value(seen.observations, seen.actions) for one in (learner, opened)]
    assert np.array_equal(*values) and values[0].std() > 0


def test_what_the_encoder_cannot_serve_is_refused(data):
    encoder, quantiles = QuestionEncoderFactory(), d3rlpy.models.QRQFunctionFactory()
    with pytest.raises(EdNetError, match="one output for each of 40 rows"):
        fit_d3rlpy(DQNConfig(encoder_factory=encoder, q_func_factory=quantiles), data, 0, 1)
    implicit = d3rlpy.models.IQNQFunctionFactory()
    with pytest.raises(EdNetError, match="does not suit d3rlpy's DiscreteIQN"):
        fit_d3rlpy(DQNConfig(encoder_factory=encoder, q_func_factory=implicit), data, 0, 1)
    course = load_dataset("course-narrow-v0", seed=100, episodes=2)
    with pytest.raises(EdNetError, match="not rows of 7 columns"):
        fit_d3rlpy(DQNConfig(encoder_factory=encoder), course, 0, 1)


def test_default_bcq_has_an_imitator_of_its_own_that_constrains_it(data):
    config = DiscreteBCQConfig(encoder_factory=QuestionEncoderFactory(), learning_rate=0.01)
    learner, seen = fit_d3rlpy(config, data, seed=0, steps=60), data.batch(slice(None)).observations
    best = learner.impl.q_function[0](torch.tensor(seen)).q_value.argmax(dim=1).numpy()
    assert (learner.predict(seen) != best).any()  # with one shared network, it never differed


def test_a_learner_that_version_02_saved_opens_as_it_was(data):
    learner = d3rlpy.load_learnable(str(Path(__file__).parents[1] / "fixtures/v3/bcq.d3"))
    batch = data.batch([7, 70])
    values = learner.predict_value(batch.observations, batch.actions)
    assert values == pytest.approx([0.142137, 0.169458], abs=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "error::torch.jit.TracerWarning")
def test_an_exported_policy_takes_any_number_of_rows(data, tmp_path):
    learner = fit_d3rlpy(DQNConfig(encoder_factory=QuestionEncoderFactory()), data, 0, steps=3)
    torch.nn.init.normal_(learner.impl.q_function[0].encoder.embeddings)  # so that nothing ties
    learner.save_policy(str(tmp_path / "policy.pt"))
    seen = data.batch(slice(1, 50)).observations
    exported = torch.jit.load(tmp_path / "policy.pt")(torch.tensor(seen))
    assert exported.tolist() == learner.predict(seen).tolist()


@pytest.mark.parametrize("train", [fit_d3rlpy, train_d3rlpy])
def test_a_learner_is_scored_only_on_the_syllabus_that_it_learned(train, data):
    learner = train(DQNConfig(encoder_factory=QuestionEncoderFactory([4])), data, 0, steps=3)
    assert normalized_score(learner, data) == normalized_score(learner, "review-cram-v0", 100)
    with pytest.raises(EdNetError, match=r"trained on syllabus 100, .* on syllabus 0"):
        normalized_score(learner, data.task, seed=0)


def test_dropout_that_shows_only_after_the_first_step_is_refused(data):
    dropout = torch.nn.Dropout(0.1)

    def policy(flat):  # every count is 0 at first, and dropping a 0 changes nothing
        return dropout(torch.tensor(flat[:, ::7])).argmin(dim=1).numpy()

    with pytest.raises(EdNetError, match="dropout"):
        normalized_score(policy, data)
    dropout.eval()
    assert normalized_score(policy, data) > 40


def test_help_works_without_pytorch():
    code = "import sys, ednet_gym; sys.modules.update(torch=None, d3rlpy=None); "
    shown = subprocess.check_output([sys.executable, "-c", code + "help(ednet_gym.networks)"])
    assert b"QuestionNetwork" in shown
