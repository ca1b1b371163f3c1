from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

from ednet_gym import EdNetError, load_dataset, load_mdp
from ednet_gym.core.formats import content_hash
from ednet_gym.core.registry import find_suite, find_task, own_tasks
from ednet_gym.scoring.scores import logger_score
from ednet_gym.suites.course.stored import save_course
from tests.suites.course import oracle

COURSE = find_suite("course")
# A task that ends in -v0 never changes a byte of its datasets.
DATASETS = {
    "course-students-v0": "074672fa75a857f9",
    "course-random-v0": "e134e35980e7b514",
    "course-tutors-v0": "e4eb415e2fd341f4",
    "course-narrow-v0": "edf7a189eabe7360",
    "course-confounded-v0": "0051636de15ffeff",
    "course-split-v0": "77e2b43362f5ce3a",
    "course-delayed-v0": "39160a7a1a82a987",
}


def dataset(kind, **options):
    return load_dataset(f"course-{kind}-v0", 100, **options)


def first_unpassed(data):
    return data.state_bins[data.states, :7].argmin(axis=1) + 1


@pytest.mark.parametrize("task", COURSE.task_names)
def test_datasets_are_pinned(task):
    hashes = [load_dataset(task, seed).fingerprint for seed in COURSE.seeds]
    assert len(set(hashes)) == 5
    assert content_hash(hashes)[:16] == DATASETS[task]


@pytest.mark.parametrize("kind", ["students", "random", "tutors", "narrow", "confounded", "split"])
def test_episodes_follow_the_rules_and_end_once(kind):
    data = dataset(kind)
    assert data.n_episodes == (100 if kind == "narrow" else 1000) and data.steps.max() < 200
    assert np.array_equal(data.terminated + 1 * data.truncated, data._last)
    assert data.terminated[data.next_states == 14_844].all() and data.states.max() < 14_844
    assert kind == "split" or (data.steps[data.truncated] == 199).all()
    assert np.array_equal(data.states[data.steps > 0], data.next_states[~data._last])
    for row in range(2000):
        before, after = data.state_bins[[data.states[row], data.next_states[row]]].tolist()
        expected = oracle.answer(before, data.actions[row], data.outcomes[row])
        assert (tuple(after), data.rewards[row]) == expected


@pytest.mark.parametrize(
    ("kind", "supported"),
    [("students", 28), ("random", 28), ("tutors", 28), ("confounded", 28), ("split", 14)],
)
def test_inverse_propensities_count_the_actions_with_support(kind, supported):
    """E[1 ÷ propensity] is that count only if the propensities are the true ones."""
    data = dataset(kind, episodes=3000)
    weights = 1 / data.propensities[data.steps < 7]
    assert abs(weights.mean() - supported) < 4 * weights.std() / np.sqrt(len(weights)) + 0.2


def test_the_students_logger():
    data, habits = dataset("students"), load_mdp("EdNet/Course-Original-v0").parameters.habits
    parts, of_part = data.actions // 4, habits.sum(axis=1)
    later = 0.92 * (parts == np.roll(parts, 1)) + 0.08 * of_part[parts]
    expected = (
        np.where(data.steps, later, of_part[parts]) * habits.take(data.actions) / of_part[parts]
    )
    assert data.propensities == pytest.approx(expected)


def test_the_narrow_and_confounded_loggers():
    data = dataset("narrow")
    intended = data.actions == 4 * first_unpassed(data) - 3
    assert data.propensities == pytest.approx(0.9 * intended + 0.1 / 28)

    data = dataset("confounded")
    intended = data.propensities > 0.5
    assert np.array_equal(data.action_parts[data.actions][intended], first_unpassed(data)[intended])
    levels = np.unique(np.stack([data.episodes, data.actions % 4])[:, intended], axis=1)
    shares = load_mdp("EdNet/Course-Original-v0").shares
    assert len(set(levels[0])) == len(levels[0])
    expected = np.array([*shares[:3], shares[3:].sum()]) * len(levels[0])
    assert chisquare(np.bincount(levels[1]), expected).pvalue > 1e-3


def test_tutors_draw_their_first_part_and_level_uniformly():
    data = dataset("tutors")
    assert chisquare(np.bincount(data.actions[data.steps == 0])).pvalue > 1e-3
    assert np.unique(data.propensities) == pytest.approx([0.2 / 28, 0.8 + 0.2 / 28])


def test_split_episodes_keep_to_a_half_and_stop_once_it_is_passed():
    data = dataset("split")
    listens = (data.actions < 16)[data._offsets[:-1]][data.episodes]
    assert np.array_equal(data.actions < 16, listens)
    passed = data.state_bins[data.next_states, :7]
    done = np.where(listens, passed[:, :4].all(axis=1), passed[:, 4:].all(axis=1))
    assert np.array_equal(data._last, done | data.terminated | (data.steps == 199))
    assert "support" in data.no_estimate


def test_delayed_is_tutors_paid_at_the_end():
    delayed, tutors = dataset("delayed"), dataset("tutors")
    assert (
        np.array_equal(delayed.actions, tutors.actions)
        and not delayed.rewards[~delayed._last].any()
    )
    assert np.array_equal(
        delayed.rewards[delayed._last], np.bincount(tutors.episodes, tutors.rewards)
    )


def test_fewer_episodes_are_the_start_of_more():
    small, large = dataset("narrow"), dataset("narrow", episodes=1200)
    assert np.array_equal(small.next_states, large.next_states[: len(small)])
    assert large.n_episodes == 1200 and large.survival.tolist() == [1] * 200


def test_the_loggers_scores():
    """Against a separate implementation's, and for one of them against a fresh simulation."""
    scores = [logger_score(task, 0) for task in COURSE.tasks]
    assert scores == pytest.approx([22, 0, 52, 64, 84, 39, 52], abs=2.5)
    task = find_task("course-split-v0")
    assert task.logger.returns(task, 0) == pytest.approx(task.logger.simulated_value(task.mdp()))


def test_an_own_course_has_five_simulated_tasks_and_its_logs(tmp_path):
    # The first student passes both parts and goes on, the second leaves, the third is censored.
    trajectories = {
        "offsets": np.array([0, 8, 10, 11]),
        "actions": np.array([1, 2, 3, 4, 4, 4, 0, 0, 5, 5, 7], dtype=np.uint8),
        "outcomes": np.array([1, 1, 1, 1, 1, 1, 0, 1, 1, 0, 1], dtype=np.int8),
        "left": np.array([False, True, False]),
    }
    save_course(tmp_path / "m", oracle.small_parameters(), {}, {"trajectories": trajectories})
    tasks = own_tasks(tmp_path / "m")
    assert list(tasks) == ["students", "random", "tutors", "narrow", "delayed", "logged"]
    assert {task.dataset(0, 2).n_actions for task in tasks.values()} == {8}
    data = load_dataset("logged", model=tmp_path / "m")
    assert data.rewards.tolist() == [0, 0, 2, 0, 0, 1, 0, 0, 0] and data.propensities_estimated
    assert (np.flatnonzero(data.terminated).tolist(), data.truncated[8]) == ([5, 7], True)
    # Six of eight steps stayed in their part, which is four by chance and half of the rest.
    assert data.propensities[:4] == pytest.approx([1 / 8, 3 / 16, 3 / 16, 1 / 16])
    with pytest.raises(EdNetError, match="Unknown task 'split'"):
        load_dataset("course-split-v0", model=tmp_path / "m")


def test_the_logged_task_keeps_to_the_chosen_parts(tmp_path):
    # The second student answers only in part 1, and the first leaves after an answer there.
    trajectories = {
        "offsets": np.array([0, 5, 6, 8]),
        "actions": np.array([9, 0, 10, 9, 1, 2, 7, 8], dtype=np.uint8),
        "outcomes": np.array([1, 0, 1, 1, 1, 1, 0, 1], dtype=np.int8),
        "left": np.array([True, True, False]),
        "propensities": np.full(8, 0.125),
    }

    def logged(*parts):
        extras = {"trajectories": trajectories}
        save_course(tmp_path, oracle.small_parameters(4), {}, extras, force=True, parts=parts)
        return load_dataset("logged", model=tmp_path)

    some = logged(3, 2)
    assert some.actions.tolist() == [1, 2, 1, 7, 0] and some.episodes.tolist() == [0, 0, 0, 1, 1]
    assert some.rewards.tolist() == [0, 0, 2, 0, 0] and some.propensities_estimated
    assert some.terminated.tolist() == [False, False, True, False, False]
    reordered = logged(3, 2, 1)
    assert reordered.actions.tolist() == [1, 8, 2, 1, 9, 10, 7, 0]
    assert not reordered.propensities_estimated and (reordered.propensities == 0.125).all()
    with pytest.raises(EdNetError, match="no answer in the parts part 4"):
        logged(4)


def test_unavailable_is_no_option_but_a_dataset_that_stored_it_still_opens():
    with pytest.raises(EdNetError, match="Unknown option 'unavailable'"):
        load_mdp("EdNet/Course-Original-v0", unavailable="penalize")
    data = load_dataset(Path(__file__).parents[2] / "fixtures/v3/course-with-unavailable.npz")
    assert data.fingerprint.startswith("70192fc81befe074")
    assert load_mdp(data.model, **data.model_options).fingerprint == data.model_fingerprint
