import sys
from types import SimpleNamespace

import numpy as np
import pytest

from ednet_gym import EdNetError, collect, load_dataset
from ednet_gym.core.registry import find_suite


@pytest.fixture
def data():
    """Episodes of 1, 4, 7 and 10 steps."""
    whole = load_dataset("base-behavior-v0", episodes=4)
    return whole._select(whole.steps <= 3 * whole.episodes)


@pytest.fixture
def minari(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    import minari

    return minari


def test_to_pandas(data):
    frame = data.to_pandas()
    assert frame.groupby("episode").size().tolist() == [1, 4, 7, 10]
    assert frame.index[frame.truncated].tolist() == [0, 4, 11, 21]
    assert frame.next_state.tolist() == data.next_states.tolist()


@pytest.mark.parametrize("kind", ["onehot", "features", "index"])
def test_to_d3rlpy_keeps_every_transition_and_action(data, kind, capfd):
    buffer = data.to_d3rlpy(kind)
    assert capfd.readouterr().out == ""
    assert data.actions.max() < 36 and buffer.dataset_info.action_size == 37
    assert buffer.transition_count == len(data)
    table = data.observations(kind).reshape(data.n_states, -1)
    for row in range(len(data)):
        step = buffer.transition_picker(*buffer.buffer[row])
        assert np.array_equal(step.observation, table[data.states[row]])
        assert np.array_equal(step.next_observation, table[data.next_states[row]])
        assert (step.action[0], step.reward[0]) == (data.actions[row], data.rewards[row])
        assert step.terminal == 0


@pytest.mark.parametrize("kind", ["index", "features", "onehot"])
def test_to_minari_loads_and_recovers_its_environment(data, kind, minari):
    data.to_minari("ednet/check-v0", kind)
    loaded = minari.load_dataset("ednet/check-v0")
    episodes, table = list(loaded.iterate_episodes()), data.observations(kind)
    assert (loaded.total_steps, loaded.action_space.n) == (len(data), 37)
    for column, expected in {
        lambda e: e.observations[:-1]: table[data.states],
        lambda e: e.observations[1:]: table[data.next_states],
        lambda e: e.actions: data.actions,
        lambda e: e.rewards: data.rewards,
        lambda e: e.truncations: data.truncated,
        lambda e: e.terminations: np.zeros(len(data)),
        lambda e: e.infos["propensity"][1:]: data.propensities,
    }.items():
        assert np.array_equal(np.concatenate(list(map(column, episodes))), expected)
    env = loaded.recover_environment()
    assert np.array_equal(env.reset(seed=0)[0], table[0])
    with pytest.raises(EdNetError, match="already holds"):
        data.to_minari("ednet/check-v0")


def test_to_minari_with_a_users_model_and_no_id(course_model, minari):
    data = load_dataset("logged", model=course_model, episodes=2)
    with pytest.raises(EdNetError, match="name-v0"):
        data.to_minari("mydata")
    first, second = data.to_minari(), data.to_minari()
    assert first.id == second.id
    assert second.recover_environment().action_space.n == 17


def test_a_missing_extra_gives_the_install_command(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(EdNetError, match=r'pip install "\.\[minari\]"'):
        data.to_minari()


def test_every_adapter_keeps_terminations(minari):
    data = load_dataset("course-split-v0", 100, episodes=12)
    assert data.terminated.any() and data.truncated.any()
    assert data.to_pandas().terminated.tolist() == data.terminated.tolist()

    buffer, table = data.to_d3rlpy(), data.observations()
    steps = [buffer.transition_picker(*pair) for pair in buffer.buffer]
    assert [step.terminal for step in steps] == data.terminated.tolist()
    assert [step.reward[0] for step in steps] == data.rewards.tolist()
    after = np.array([step.next_observation for step in steps])
    assert np.array_equal(after[~data.terminated], table[data.next_states[~data.terminated]])

    stored = data.to_minari()
    for flags, expected in (("terminations", data.terminated), ("truncations", data.truncated)):
        assert np.array_equal(np.concatenate([getattr(e, flags) for e in stored]), expected)
    assert stored.recover_environment().action_space.n == 28


def test_minari_normalizes_undiscounted_returns_and_is_told_of_delayed_rewards(minari):
    stored = load_dataset("course-delayed-v0", 100, episodes=3).to_minari()
    assert "the environment pays them as they come" in stored.storage.metadata["description"]
    at_random = collect("EdNet/Course-Original-v0", np.full((14_845, 28), 1 / 28), 3000)
    zero, hundred = (stored.storage.metadata[f"ref_{end}_score"] for end in ("min", "max"))
    assert zero == pytest.approx(at_random.rewards.sum() / 3000, abs=0.15) and 14 < hundred < 28
    assert minari.get_normalized_score(stored, np.array([zero, hundred])).tolist() == [0, 1]


def test_minari_normalizes_random_data_of_the_papers_suite_to_zero(minari):
    data = load_dataset("base-random-v0", 100, episodes=100)
    stored, returns = data.to_minari(), np.bincount(data.episodes, data.rewards)
    scores = minari.get_normalized_score(stored, returns)
    assert abs(scores.mean()) < 3 * scores.std() / np.sqrt(len(scores)) < 0.12
    assert stored.recover_environment().spec.max_episode_steps == 200


@pytest.mark.parametrize("task", ["base-random-v0", "course-tutors-v0", "review-cram-v0"])
def test_a_datasets_environment_is_the_one_that_it_came_from(task):
    data = load_dataset(task, 101, episodes=2)
    env = data.make_env()
    assert env.unwrapped.mdp.fingerprint == data.model_fingerprint
    first = data.to_d3rlpy().episodes[0].observations[0]
    assert np.array_equal(env.reset(seed=0)[0], first)
    assert data.make_env(render_mode="ansi").render_mode == "ansi"


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize("task", ["base-random-v0", "course-tutors-v0", "review-cram-v0"])
def test_a_dataset_for_retraining_gives_no_environment(task, blind):
    suite = find_suite(task.split("-")[0].replace("base", "paper"))
    shuffled = suite.shuffle(load_dataset(task, 101, episodes=2), blind, np.random.default_rng(0))
    with pytest.raises(EdNetError, match="names none"):
        shuffled.data.make_env()


def test_what_cannot_fit_in_memory_is_refused_with_its_size(monkeypatch, minari):
    data = load_dataset("review-random-v0", 100, episodes=2000)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))
    for convert in (data.to_d3rlpy, data.to_minari):
        with pytest.raises(EdNetError, match=r"0\.1 GB"):
            convert()
    with pytest.raises(EdNetError, match=r"0\.3 GB"):
        data.batch(slice(None))
