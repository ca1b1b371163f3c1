import pickle
from dataclasses import fields

import numpy as np
import pytest

from ednet_gym import EdNetError, load_dataset, load_mdp, policy_value
from ednet_gym.core.formats import content_hash, pack_arrays
from ednet_gym.core.registry import find_suite
from ednet_gym.core.suite import find_source
from ednet_gym.suites.paper.suite import FAMILIES, environment_id
from tests.helpers import normalized

PAPER = find_suite("paper")
# A task that ends in -v0 never changes a byte of its datasets.
DATASETS = {
    "base-behavior-v0": "fd84fb262adfe156",
    "base-random-v0": "f7351a13a028f562",
    "base-medium-v0": "f58a728b22b11a9f",
    "rich-behavior-v0": "43c43062457d7b3c",
    "rich-random-v0": "19c09a70f84907f2",
    "rich-medium-v0": "676f911452472da9",
    "broad-behavior-v0": "a28361243c5e761d",
    "broad-random-v0": "a2c980e00b81f2ae",
    "broad-medium-v0": "91f7fe902c991d4a",
}


@pytest.mark.parametrize("task", PAPER.task_names)
def test_datasets_are_pinned(task):
    hashes = [load_dataset(task, seed).fingerprint for seed in PAPER.seeds]
    assert len(set(hashes)) == 5
    assert content_hash(hashes)[:16] == DATASETS[task]


def test_a_dataset_is_episodes_of_its_environment():
    data, mdp = load_dataset("broad-behavior-v0", seed=100), load_mdp("EdNet/Broad-Original-v0")
    assert np.array_equal(data.episodes * 200 + data.steps, np.arange(100_000))
    assert np.array_equal(data.truncated, data.steps == 199)
    assert not data.states[data.steps == 0].any()
    assert np.array_equal(data.states[data.steps > 0], data.next_states[~data.truncated])
    assert np.array_equal(data.propensities, mdp.behavior[data.states, data.actions])
    assert mdp.transitions[data.states * 37 + data.actions, data.next_states].all()
    returns = (data.rewards * 0.99**data.steps).reshape(500, 200).sum(axis=1)
    exact = policy_value(mdp, mdp.behavior, horizon=200)
    assert abs(returns.mean() - exact) < 4 * returns.std() / np.sqrt(500)


@pytest.mark.parametrize("family", FAMILIES)
def test_medium_and_random_logging_policies(family):
    mdp, data = load_mdp(environment_id(family)), load_dataset(f"{family}-medium-v0")
    fixed = find_source(environment_id(family)).folder.arrays("medium")["policy"]
    assert normalized(mdp, policy_value(mdp, fixed)) == pytest.approx(50, abs=3)
    followed = data.actions == fixed[data.states]
    assert np.allclose(data.propensities, 0.8 * followed + 0.2 / 28)
    assert followed.mean() == pytest.approx(0.8 + 0.2 / 28, abs=0.01)
    assert np.allclose(load_dataset(f"{family}-random-v0").propensities, 1 / 28)


def test_fewer_episodes_are_a_prefix_of_more():
    small, large = (load_dataset("base-random-v0", 1, episodes=n) for n in (20, 700))
    assert (small.n_episodes, large.n_episodes) == (20, 700)
    assert np.array_equal(small.rewards, large.rewards[:4000])
    assert not np.array_equal(large.rewards[:4000], large.rewards[100_000:104_000])


def test_a_dataset_holds_nothing_of_the_dynamics():
    data = pickle.loads(pickle.dumps(load_dataset("base-behavior-v0")))
    tables = [f.name for f in fields(data) if np.ndim(getattr(data, f.name)) > 1]
    assert tables == ["available", "state_bins"]
    assert not data.rewards.flags.writeable


def test_a_users_model_gives_the_same_tasks_and_its_logs(course_model):
    for kind in ("behavior", "random", "medium"):
        data = load_dataset(kind, model=course_model, episodes=10)
        assert (len(data), data.n_actions, data.propensities_estimated) == (2000, 17, False)
    logged = load_dataset("logged", model=course_model)
    assert (logged.n_episodes, len(logged), logged.propensities_estimated) == (40, 4800, True)
    assert len(load_dataset("logged", model=course_model, episodes=7)) == 840


def test_a_saved_dataset_opens_whole_and_damage_is_found(tmp_path):
    data, path = load_dataset("base-medium-v0", episodes=3), tmp_path / "data.npz"
    data.save(path)
    again = load_dataset(str(path))
    assert (again.fingerprint, again.task, again.bins) == (data.fingerprint, data.task, data.bins)
    with pytest.raises(EdNetError, match="opens whole"):
        load_dataset(path, episodes=2)
    path.write_bytes(pack_arrays({**np.load(path), "rewards": data.rewards + 1}))
    with pytest.raises(EdNetError, match="checksum"):
        load_dataset(path)
    path.write_bytes(pack_arrays({"x": np.ones(1)}))
    with pytest.raises(EdNetError, match="not a dataset"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("base-behavior-v1", {}, "Unknown task"),
        ("logged", {}, "a model that you built"),
        ("base-random-v0", {"seed": -1}, "seed"),
        ("base-random-v0", {"episodes": 0}, "episodes"),
        ("base-random-v0", {"episodes": 10**9}, "limit is 100,000"),
        ("logged", {"model": "EdNet/Base-Original-v0"}, "no trajectories"),
    ],
)
def test_bad_requests(task, options, cause):
    with pytest.raises(EdNetError, match=cause):
        load_dataset(task, **options)
