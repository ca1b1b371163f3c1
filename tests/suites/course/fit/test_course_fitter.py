import json
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from ednet_gym import EdNetError
from ednet_gym.core.model_folder import open_model
from ednet_gym.suites.course.fit.fitter import CourseFitter
from ednet_gym.suites.course.fit.mixture import BUNDLED_LEAVING_RATE
from ednet_gym.suites.course.stored import environment_parameters, read_parameters
from ednet_gym.suites.question_bank import read_questions
from tests.helpers import CORRECT, LECTURE, WRONG, make_steps
from tests.suites.course.fit.simulated import known_parameters, simulated_steps

build_course = partial(CourseFitter().build, trajectories=True)
describe_course = CourseFitter().describe


def by_student(offsets, *columns):
    """Each student's rows of these columns, in an order that does not depend on the students'."""
    return sorted([column[a:b].tolist() for column in columns] for a, b in pairwise(offsets))


def test_trajectories_hold_each_students_first_answers(tmp_path):
    logs = [
        [(0, WRONG), (2, LECTURE), (1, CORRECT)],
        [(2, LECTURE)],
        [(0, WRONG)] * 205,
        [(0, CORRECT)] * 3 + [(1, CORRECT)] * 3,
    ]
    summary = build_course(make_steps(logs, [1, 2], lectures=[1]), tmp_path / "model")
    stored = open_model(tmp_path / "model").arrays("trajectories")
    assert by_student(stored["offsets"], stored["actions"] // 4, stored["outcomes"]) == [
        [[0] * 200, [0] * 200],
        [[0, 0, 0, 1, 1, 1], [1] * 6],
        [[0, 1], [0, 1]],
    ]
    assert stored["left"].tolist() == (np.diff(stored["offsets"]) == 2).tolist()
    assert "propensities" not in stored
    assert (summary["students"], summary["steps"]) == (3, 208)
    assert list(summary["dropped"].values()) == [2, 5]
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary


def test_logged_levels_and_propensities_are_kept(tmp_path):
    # The logged level 4 is the easiest here, so refitted levels would be the reverse.
    truth = known_parameters(2, easiness=[[-1.5, -0.5, 0.5, 1.5]] * 2)
    steps = simulated_steps(truth, 40, length=30)
    assert build_course(steps, tmp_path / "model")["levels"] == "logged"
    model = open_model(tmp_path / "model")
    stored = model.arrays("trajectories")
    assert by_student(stored["offsets"], stored["actions"], stored["propensities"]) == by_student(
        steps.offsets, steps.items, steps.propensities
    )
    assert (np.diff(read_parameters(model).easiness) > 0).all()
    assert read_questions(model.arrays("questions"))[1].tolist() == [1, 2, 3, 4] * 2


def test_questions_are_stored_with_their_levels_even_without_trajectories(tmp_path):
    truth = known_parameters(1, easiness=[[-1.5, -0.5, 0.5, 1.5]])
    steps = simulated_steps(truth, 40, length=30, logged=False)
    build_course(steps, tmp_path / "model", trajectories=False)
    model = open_model(tmp_path / "model")
    assert read_questions(model.arrays("questions"))[1].tolist() == [4, 3, 2, 1]
    assert not model.has("trajectories")


def test_a_class_keeps_all_its_skills_and_is_told_what_is_uncertain(tmp_path):
    steps = simulated_steps(known_parameters(232), 30, length=50, logged=False)
    summary = build_course(steps, tmp_path / "model")
    assert read_parameters(open_model(tmp_path / "model")).n_parts == 232
    assert summary["types"] < 5
    unseen = sorted(set(range(1, 233)) - set(steps.catalog.item_parts[steps.items].tolist()))
    text = "\n".join(describe_course(summary))
    assert f"taken to be average: {unseen[0]}, {unseen[1]}" in text
    assert f"and {len(unseen) - 5} more" in text
    assert "--parts" in text


@pytest.mark.parametrize("lengths", [[20] * 30, [20, 50] * 15, range(20, 80, 2), [12]])
def test_a_quiz_or_a_term_that_ends_is_not_students_leaving(tmp_path, lengths):
    random = np.random.default_rng(0)
    logs = [
        list(zip(random.integers(8, size=n), random.random(n) < 0.4, strict=True)) for n in lengths
    ]
    summary = build_course(make_steps(logs, [1, 2] * 4), tmp_path / "model")
    model = open_model(tmp_path / "model")
    assert read_parameters(model).p_leave() == pytest.approx(BUNDLED_LEAVING_RATE)
    assert not model.arrays("trajectories")["left"].any()
    assert not summary["warnings"]
    assert sum("bundled Course's rate, 0.7%" in line for line in describe_course(summary)) == 1


def test_levels_never_invert_in_a_class(tmp_path):
    for seed in range(4):
        truth = known_parameters(5, seed, easiness=np.zeros((5, 4)))  # so the levels are all noise
        steps = simulated_steps(truth, 30, seed, length=20, logged=False)
        build_course(steps, tmp_path / str(seed))
        assert (np.diff(read_parameters(open_model(tmp_path / str(seed))).easiness) <= 0).all()


def test_parts_choose_the_environment_and_not_the_fit(tmp_path):
    steps = simulated_steps(known_parameters(12), 30)
    summary = CourseFitter(parts="12, 3").build(steps, tmp_path / "model")
    model = open_model(tmp_path / "model")
    assert read_parameters(model).n_parts == 12
    assert environment_parameters(model, None).part_names == ("12", "3")
    assert f"leave after {summary['leaving_rate']['value']:.2%}" in describe_course(summary)[1]
    assert "--parts" not in "\n".join(describe_course(summary))
    with pytest.raises(EdNetError, match="Unknown part 'fractions'"):
        CourseFitter(parts=["fractions"]).build(steps, tmp_path / "other")
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize("students", [1, 8])
@pytest.mark.parametrize("log", [[(0, CORRECT)], [(0, CORRECT)] * 200, [(0, WRONG)] * 200])
def test_logs_without_variety_give_one_type_and_no_certainty(tmp_path, log, students):
    summary = build_course(make_steps([log] * students, [1]), tmp_path / "model")
    accuracy = summary["accuracy_by_part"]["1"]
    assert summary["types"] == 1
    assert 0 < accuracy["low"] < accuracy["value"] < accuracy["high"] < 1
    assert (accuracy["value"] > 0.5) == (log[0][1] == CORRECT)


def test_lectures_alone_are_refused(tmp_path):
    with pytest.raises(EdNetError, match="no answers"):
        build_course(make_steps([[(1, LECTURE)]], [1], lectures=[1]), tmp_path / "model")


def test_a_stored_fit_still_opens():
    model = open_model(Path(__file__).parents[3] / "fixtures" / "v2" / "fitted-course")
    assert read_parameters(model).fingerprint.startswith("f4254531b7a56f17")
    assert environment_parameters(model, None).part_names == ("3", "1")
    stored = model.arrays("trajectories")
    assert stored["offsets"][[1, -1]].tolist() == [42, 509]
    assert stored["actions"][:6].tolist() == [5, 6, 7, 7, 3, 1]
    assert (stored["outcomes"].sum(), stored["left"].sum()) == (312, 12)
    assert np.allclose(stored["propensities"], np.linspace(0.1, 0.2, 509))
    assert read_questions(model.arrays("questions"))[1].tolist() == [1, 2, 3, 4] * 3
