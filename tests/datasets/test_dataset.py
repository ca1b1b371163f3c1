import json
from dataclasses import replace

import numpy as np
import pytest

from ednet_gym import EdNetError, collect, concat, load_dataset, load_mdp, policy_value
from ednet_gym.core.formats import pack_arrays
from ednet_gym.suites.course.stored import save_course
from tests.helpers import make_dataset
from tests.suites.course import oracle

STEP = (0, 1, 1.0, 1, 0.5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rewards": [np.nan, 1]}, "rewards must be finite"),
        ({"rewards": [np.inf, 1]}, "rewards must be finite"),
        ({"rewards": ["a", "b"]}, "array of numbers"),
        ({"states": [0, 2]}, "states must be from 0 to 1"),
        ({"states": [0, 0.5]}, "whole numbers"),
        ({"states": [0, np.nan]}, "whole numbers"),
        ({"next_states": [-1, 0]}, "next_states must be from 0 to 1"),
        ({"actions": [0, 2]}, "actions must be from 0 to 1"),
        ({"gamma": 2}, "gamma must be from 0 to 1"),
        ({"gamma": np.nan}, "gamma"),
        ({"terminated": [True, False]}, "only on their last step"),
        ({"terminated": [True]}, "equally long"),
        ({"state_bins": [[0], [5]]}, "state_bins"),
        ({"state_bins": [[0]]}, "state_bins"),
        ({"action_table": [[1, 1]]}, "action_table"),
        ({"step_limit": 0}, "step_limit"),
    ],
)
def test_impossible_datasets_are_refused(change, cause):
    with pytest.raises(EdNetError, match=cause):
        replace(make_dataset([[STEP, STEP]]), **change)


def test_survival_counts_truncations_alone():
    data = make_dataset([[STEP], [STEP], [STEP] * 2, [STEP] * 3])
    assert data.survival == pytest.approx([1, 2 / 4, 1 / 4])
    ending = replace(data, terminated=[1, 0, 0, 0, 0, 0, 1], step_limit=4)
    assert ending.survival == pytest.approx([1, 2 / 3, 1 / 3, 1 / 3])
    assert ending.fingerprint != data.fingerprint


def test_saving_keeps_terminations(tmp_path):
    for task in ("course-split-v0", "base-random-v0"):
        data, path = load_dataset(task, 100, episodes=20), tmp_path / "data.npz"
        data.save(path)
        again = load_dataset(path)
        assert json.loads(np.load(path)["header"].item())["format_version"] == 3
        for name in ("fingerprint", "terminated", "action_levels", "no_estimate", "step_limit"):
            assert np.array_equal(getattr(again, name), getattr(data, name))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(EdNetError, match=r"damaged.*Copy it again"):
        load_dataset(path)


@pytest.mark.parametrize("env_id", ["EdNet/Course-Weak-v0", "EdNet/Base-Strong-v0"])
def test_collect_logs_a_policy_with_its_exact_propensities(env_id):
    mdp = load_mdp(env_id)
    policy = np.tile(0.8 * (np.arange(mdp.n_actions) == 1) + 0.2 / mdp.n_actions, (mdp.n_states, 1))
    data = collect(env_id, policy, episodes=3000, seed=1, steps=30)
    assert data.propensities == pytest.approx(mdp.executed(policy)[data.states, data.actions])
    returns = np.bincount(data.episodes, data.rewards * 0.99**data.steps)
    error = returns.mean() - policy_value(mdp, policy, horizon=30)
    assert abs(error) < 4 * returns.std() / np.sqrt(3000)
    assert data.fingerprint != collect(env_id, policy, 3000, seed=2, steps=30).fingerprint
    with pytest.raises(EdNetError, match="limit"):
        collect(env_id, policy, steps=10**9)


def test_concat_and_split_keep_whole_episodes():
    first, second = (load_dataset(f"course-{k}-v0", 100, episodes=10) for k in ("narrow", "split"))
    both = concat([first, second])
    assert both.n_episodes == 20 and both.no_estimate == second.no_estimate
    assert both.terminated.tolist() == [*first.terminated, *second.terminated]

    def episodes(data):
        rows = np.column_stack([data.actions, data.propensities, data.terminated])
        return sorted(part.tolist() for part in np.split(rows, data._offsets[1:-1]))

    fitting, checking = both.split(0.75, seed=0)
    assert (fitting.n_episodes, checking.n_episodes) == (15, 5)
    assert sorted(episodes(fitting) + episodes(checking)) == episodes(both)
    assert episodes(both.split(0.75, seed=1)[1]) != episodes(checking)
    for share in (0, 0.01, 80, np.nan, "0.5"):
        with pytest.raises(EdNetError, match="one side empty"):
            both.split(share)
    with pytest.raises(EdNetError, match="different environments"):
        concat([first, load_dataset("base-random-v0", episodes=1)])
    with pytest.raises(EdNetError, match="a list"):
        concat(first)


def test_a_task_does_not_pass_original_students_off_as_weak_ones():
    with pytest.raises(EdNetError, match="call collect"):
        load_dataset("tutors", model="EdNet/Course-Weak-v0")


def test_concat_knows_one_folder_by_two_paths_but_keeps_groups_of_students_apart(tmp_path):
    save_course(tmp_path / "m", oracle.small_parameters(), {})
    paths = (tmp_path / "m", tmp_path / "m" / ".." / "m")
    assert concat([load_dataset("random", episodes=2, model=p) for p in paths]).n_episodes == 4
    groups = [collect(f"EdNet/Base-{group}-v0", [1] * 65, 1) for group in ("Strong", "Weak")]
    with pytest.raises(EdNetError, match=r"Strong-v0' and 'EdNet/Base-Weak"):
        concat(groups)


@pytest.mark.parametrize("task", ["base-behavior-v0", "base-random-v0"])
def test_a_split_or_a_subset_is_independent_of_what_the_logger_drew(task):
    data = load_dataset(task)
    for one, other in (data.split(0.5), (data._subset(250, 0), data)):
        first, second = (
            np.bincount(part.actions[part.steps == 0], minlength=37) / part.n_episodes
            for part in (one, other)
        )
        assert np.abs(first - second).sum() / 2 < 0.3  # 0.15 to 0.19 by chance


def test_a_batch():
    data = load_dataset("course-narrow-v0", 100)
    rows = [5, len(data) - 1, 0]
    for given in (rows, np.array(rows, dtype=np.uint32), [5, -1, 0]):
        batch = data.batch(given, observation="features")
        assert np.array_equal(batch.observations, data.state_bins[data.states[rows]])
        assert np.array_equal(batch.next_observations, data.state_bins[data.next_states[rows]])
        assert batch.terminated.tolist() == data.terminated[rows].tolist()
    assert len(data.batch(data._last).actions) == 100 and data.batch([]).observations.shape == (
        0,
        34,
    )
    for bad in ([len(data)], [0.5], 3, [[0]], None, [True]):
        with pytest.raises(EdNetError, match="rows must be"):
            data.batch(bad)


def test_bad_paths_and_headers(tmp_path):
    (tmp_path / "deep.npz").write_bytes(pack_arrays({"header": np.array("[" * 100_000)}))
    with pytest.raises(EdNetError, match="not a dataset"):
        load_dataset(tmp_path / "deep.npz")
    for path in (None, 3):
        for call in (load_dataset, load_mdp, make_dataset([[STEP]]).save):
            with pytest.raises(EdNetError, match=r"Unknown|must be a path"):
                call(path)
