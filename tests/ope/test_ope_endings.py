"""The estimators on a Course of two parts, where the policy decides when an episode ends."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from ednet_gym import EdNetError, collect, load_dataset, load_mdp, ope
from ednet_gym.suites.course.parameters import Parameters
from ednet_gym.suites.course.stored import save_course
from tests.helpers import make_dataset, value_over_episodes
from tests.suites.course import oracle

THREE_TO_ONE = np.log(3)
HARD, EASY = 3, 4  # part 1 at level 4, and part 2 at level 1
START = (0, 0, 0, 0, 0, 0)
UNBIASED = ("ois", "pdis", "dr")
SHRUNK = ("sfqe", "gfqe", "hybrid", "model_based")  # these are right only in the limit


def two_parts(folder, ability, patience, easiness, momentum=(0, 0, 0), encouraged=0.0):
    parameters = Parameters(
        part_names=("a", "b"),
        shares=np.full(len(ability), 1 / len(ability)),
        ability=ability,
        patience=patience,
        easiness=easiness,
        momentum=momentum,
        familiar=0.0,
        encouraged=encouraged,
        habits=np.full((2, 4), 1 / 8),
    )
    save_course(folder / "course", parameters, {})
    return folder / "course", load_mdp(folder / "course")


def numbers(course):
    return {tuple(row): number for number, row in enumerate(course.states.tolist())}


def brute_force(course, policy, horizon):
    """The expected return, over every type, action, answer and decision to leave."""
    number = numbers(course)
    return oracle.value(course.parameters, lambda state: policy[number[state]], horizon)


def mostly_in_order(course, share):
    """Asks the first part that is not passed with probability `share`, and otherwise the other."""
    policy = np.zeros((course.n_states, 8))
    policy[:, HARD] = np.where(course.states[:, 0] == 0, share, 1 - share)
    policy[:, EASY] = 1 - policy[:, HARD]
    return policy


def every_episode(folder, course, horizon):
    """Each possible episode, exactly as often as it is likely: all probabilities are quarters."""
    p, number, rows = course.parameters, numbers(course), []
    dice = list(product((HARD, EASY), range(4), (False, True)))
    throws = product(range(len(p.shares)), *[dice] * horizon)
    right = (4 * expit(p.ability[:, None] + p.easiness.ravel())).round().tolist()
    for episode, (kind, *steps) in enumerate(throws):
        state = START
        for action, die, leaves in steps:
            correct = die < right[kind][action]
            after, reward = oracle.answer(state, action, correct)
            rows.append((episode, number[state], action, correct, reward, number[after], leaves))
            state = after
            if leaves:
                break
    names = ("episodes", "states", "actions", "outcomes", "rewards", "next_states", "terminated")
    columns = dict(zip(names, np.array(rows).T, strict=True))
    template = collect(folder, mostly_in_order(course, 0.5), episodes=1, steps=horizon)
    return replace(template, **columns, propensities=np.full(len(rows), 0.5))


@pytest.fixture(scope="module", params=[[0], [-THREE_TO_ONE, 0]], ids=["one type", "two types"])
def exhaustive(request, tmp_path_factory):
    ability, easiness = request.param, [[0] * 4, [THREE_TO_ONE] * 4]
    folder, course = two_parts(tmp_path_factory.mktemp("c"), ability, [0] * len(ability), easiness)
    return course, every_episode(folder, course, horizon=4)


@pytest.mark.parametrize("name", ope.ESTIMATORS)
def test_on_every_possible_episode_the_estimate_is_exact(name, exhaustive):
    course, data = exhaustive
    policy = mostly_in_order(course, 0.8)
    truth = brute_force(course, policy, 4)
    assert value_over_episodes(course, policy, data) == pytest.approx(truth)
    error = abs(ope.ESTIMATORS[name](data, policy, resamples=0).value / truth - 1)
    if name in SHRUNK:
        assert error < 0.05
    elif len(course.types) > 1 and name in ("fqe", "mis"):
        assert 1e-4 < error < 0.05  # the bias of taking the state for Markov
    else:
        assert error < 1e-9


def sampled(folder, ability, patience):
    easiness = [[1.5, 1, 0.5, 0.5], [1.5, 1, 0.5, 0]]
    folder, course = two_parts(folder, ability, patience, easiness, (0, 0.3, 0.5), -1.0)
    data = collect(folder, mostly_in_order(course, 0.7), episodes=8000, seed=100, steps=15)
    assert (data.next_states == course.n_states - 1).sum() > 1000 and data.truncated.any()
    return course, data


@pytest.fixture(scope="module")
def one_type(tmp_path_factory):
    return sampled(tmp_path_factory.mktemp("one"), [0.5], [-2.0])


@pytest.fixture(scope="module")
def three_types(tmp_path_factory):
    return sampled(tmp_path_factory.mktemp("three"), [-1, 0.5, 2], [-1.5, -2, -3])


def assert_near_brute_force(name, course, data, horizon):
    policy = mostly_in_order(course, 0.85)
    truth = brute_force(course, policy, horizon or 15)
    estimate = ope.ESTIMATORS[name](data, policy, horizon=horizon, resamples=0)
    loggers = brute_force(course, mostly_in_order(course, 0.7), horizon or 15)
    assert abs(estimate.value - truth) < (truth - loggers) / 2


@pytest.mark.parametrize("horizon", [None, 7])
@pytest.mark.parametrize("name", ope.ESTIMATORS)
def test_students_who_finish_or_leave(name, horizon, one_type):
    assert_near_brute_force(name, *one_type, horizon)


@pytest.mark.parametrize("name", UNBIASED)
def test_hidden_types_do_not_bias_importance_sampling(name, three_types):
    assert_near_brute_force(name, *three_types, None)


def test_the_target_runs_to_the_step_limit_although_every_logged_episode_terminated():
    episodes = [[(0, 0, 1, 0, 0.5), (0, 1, 0, 1, 0.5)]]
    data = replace(make_dataset(episodes), terminated=[False, True], step_limit=4)
    assert ope.fqe(data, [0, 0]).value == pytest.approx(1 + 1 / 2 + 1 / 4 + 1 / 8)


@pytest.mark.parametrize("task, why", [("split", "no support"), ("delayed", "delayed")])
def test_tasks_that_cannot_be_estimated_say_why(task, why):
    data = load_dataset(f"course-{task}-v0", seed=100, episodes=5)
    for estimator in ope.ESTIMATORS.values():
        estimate = estimator(data, np.zeros(data.n_states))
        assert estimate.value is None and why in estimate.note


@pytest.mark.parametrize("name", ope.ESTIMATORS)
def test_a_callable_gets_the_observations_asked_for(name):
    data = load_dataset("course-narrow-v0", seed=100, episodes=30)

    def first_unpassed(features):
        return 4 * features[:, :7].argmin(axis=1) + 1

    estimator, table = ope.ESTIMATORS[name], first_unpassed(data.state_bins)
    options = {"horizon": 5, "resamples": 0, "min_ess": 0}
    found = estimator(data, first_unpassed, observation="features", **options)
    assert found.value > 0 and found == estimator(data, table, **options)
    with pytest.raises(EdNetError, match="observation"):
        estimator(data, first_unpassed, observation="pixels")
