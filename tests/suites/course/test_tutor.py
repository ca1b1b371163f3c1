"""The tutor on a Course."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

from ednet_gym import EdNetError, load_mdp
from ednet_gym.suites.metrics import auc
from ednet_gym.tutor import Tutor
from scripts import tutor_figures
from tests.tutor.made_up import parameters, save

FIXTURES = Path(__file__).parents[2] / "fixtures"


def passing(part, level=1):
    return [(f"p{part}-l{level}-{n}", True) for n in range(3)]


def mastering(part):
    return passing(part, level=4) * 5


def test_the_state_is_the_environments(tmp_path):
    folder = save(tmp_path, parameters(3))
    tutor, random = Tutor(folder), np.random.default_rng(0)
    env = gymnasium.make("EdNet/Custom-v0", model=folder, observation="index")
    visited = set()
    for seed in range(8):
        history, ended, part = [], False, 0
        env.reset(seed=seed)
        while not ended:
            part, level = random.integers(3) if random.random() < 0.2 else part, random.integers(4)
            state, _, ended, _, info = env.step(4 * part + level)
            history.append((f"p{part + 1}-l{level + 1}-0", info["outcome"]))
            assert tutor.state(history) == state
            visited.add(state)
    assert len(visited) > 50 and load_mdp(folder).rules.finished in visited


def test_a_students_weak_part_is_seen(tmp_path):
    (weak, weak_truth), (other, other_truth) = tutor_figures.weak_part(tmp_path, range(2))
    assert (weak_truth, other_truth) == pytest.approx((0.2, 0.7), abs=0.04)
    # With 14 answers in a part, a sound estimate still leans on the student's other parts.
    assert weak_truth < weak < weak_truth + 0.1
    assert other == pytest.approx(other_truth, abs=0.04)


def test_none_of_seven_gets_an_easy_question_and_a_reason_that_says_so(tmp_path):
    tutor_figures.SimulatedClass.of(0, weak=True).tutor(tmp_path)
    tutor = Tutor(tmp_path / "c", parts=["unit 0"])
    others = [(f"q{item}", item % 7 > 1) for item in range(80) if item % 5]
    failing = tutor.next_question(others + [(f"q{5 * n}", False) for n in range(7)])
    assert failing.level == 1 and failing.p_correct < 0.4
    assert failing.reason == "This student needs help with unit 0: 0 of 7 correct."
    coping = tutor.next_question(others + [(f"q{5 * n}", n % 3 < 2) for n in range(30)])
    assert coping.level > 1 and "20 of 30 correct" in coping.reason


@pytest.mark.parametrize("weak", [False, True])
def test_served_questions_are_predicted_rightly_in_a_class_of_30(tmp_path, weak):
    _, predicted, truth = tutor_figures.served_questions(tmp_path, range(4), weak).T
    assert len(truth) > 500
    # Most questions go to a very weak topic, whose estimate still leans on the other topics.
    overall, by_half = (0.05, 0.1) if weak else (0.03, 0.04)
    assert predicted.mean() == pytest.approx(truth.mean(), abs=overall)
    for half in (predicted < np.median(predicted), predicted >= np.median(predicted)):
        assert predicted[half].mean() == pytest.approx(truth[half].mean(), abs=by_half)


def test_in_a_class_no_question_is_predicted_easier_than_one_of_a_lower_level(tmp_path):
    group = tutor_figures.SimulatedClass.of(0, weak=False, answers=20)
    tutor = group.tutor(tmp_path)
    for part in range(5):
        served = Tutor(tmp_path / "c", parts=[f"unit {part}"]).next_questions([], 40)
        levels = {advice.question_id: advice.level for advice in served}
        assert len(levels) >= 35
        # Questions with fewer answers are predicted closer to a half, so compare levels' means.
        means = [
            np.mean([tutor.predict(group.histories[0], q) for q in levels if levels[q] == level])
            for level in sorted(set(levels.values()))
        ]
        assert (np.diff(means) < 0).all()


def test_a_weeks_work_is_different_questions_in_the_topics_still_to_master(tmp_path):
    tutor, history = Tutor(save(tmp_path, parameters(3))), mastering(2) + passing(3)[:1]
    week = tutor.next_questions(history, 11)
    assert week[0] == tutor.next_question(history)
    assert {advice.part for advice in week} == {1, 3}
    assert len({advice.question_id for advice in week}) == 11
    assert [a.p_correct for a in week] == [tutor.predict(history, a.question_id) for a in week]
    assert len(tutor.next_questions(history, 100)) == 24  # all that the two parts have
    assert tutor.next_questions(mastering(1) + mastering(2) + mastering(3), 5) == []


def test_the_level_is_the_hardest_with_a_chance_of_60_percent(tmp_path):
    tutor, levels = Tutor(save(tmp_path, parameters(1))), set()
    for correct in range(21):
        history = [("p1-l2-0", step * correct % 20 < correct) for step in range(20)]
        if (advice := tutor.next_question(history)).question_id:
            chances = {level: tutor.predict(history, f"p1-l{level}-0") for level in (1, 2, 3, 4)}
            assert advice.level == max((n for n in chances if chances[n] >= 0.6), default=1)
            levels.add(advice.level)
    assert levels == {1, 2, 3, 4}


@pytest.mark.parametrize("name", ["v2/fitted-course", "v2-release/course-model"])
def test_a_course_stored_without_abilities_still_serves(name):
    tutor = Tutor(FIXTURES / name)
    first = tutor.next_question([])
    right, wrong = ([(first.question_id, correct)] * 7 for correct in (True, False))
    assert tutor.predict(wrong, first.question_id) < first.p_correct - 0.15
    assert tutor.predict(right, first.question_id) > first.p_correct
    assert tutor.state(right) > 0


def test_stored_abilities_still_predict():
    tutor = Tutor(FIXTURES / "v3" / "course-with-abilities")
    history = [("q0", False), ("q5", False), ("q1", True)]
    assert tutor.predict(history, "q10") == pytest.approx(0.2331, abs=0.01)


def test_a_mastered_topic_is_done_and_comes_back_if_that_changes(tmp_path):
    tutor, history = Tutor(save(tmp_path, parameters(2))), mastering(1) + mastering(2)
    advice = tutor.next_question(history, explore=1)
    assert advice.question_id is None and "mastered every topic" in advice.reason
    assert tutor.next_question([*history, ("p2-l4-0", False)]).question_id is None
    assert tutor.next_question(history + [("p2-l1-0", False)] * 4).part == 2


def test_a_policy_of_your_own_plays_the_courses_rules(tmp_path):
    folder = save(tmp_path, parameters(2))
    first_unpassed = 4 * load_mdp(folder).states[:, 0]
    tutor = Tutor(folder, first_unpassed)
    assert [advice.part for advice in tutor.next_questions([], 8)] == [1, 1, 1, 2, 2, 2, 1, 1]
    assert "passed every topic" in tutor.next_question(passing(1) + passing(2)).reason


def test_the_whole_history_sets_the_level(tmp_path):
    tutor = Tutor(save(tmp_path, parameters(3)))
    strong = [("p1-l4-0", True)] * 20
    weak = [("p1-l1-0", False)] * 17 + passing(1)
    assert tutor.state(strong) == tutor.state(weak)
    assert tutor.next_question(strong).level > tutor.next_question(weak).level


def test_an_id_sets_what_is_expected_of_a_new_student():
    groups = ("Weak", "Original", "Strong")
    weak, original, strong = (Tutor(f"EdNet/Course-{g}-v0").predict([], "q1") for g in groups)
    assert weak < original < strong


def test_a_new_topic_waits_for_its_turn_however_hard_it_is():
    tutor = Tutor("EdNet/Course-Original-v0")
    assert [advice.part for advice in tutor.next_questions([], 3)] == [1, 2, 3]
    assert tutor.next_question([("q1", False), ("q7", False), ("q9", False)]).part == 1


def test_a_long_course_opens_its_topics_in_order(tmp_path):
    tutor = Tutor(save(tmp_path, parameters(40)))
    assert {advice.part for advice in tutor.next_questions([], 9)} == {1, 2, 3}
    history = [*mastering(2), ("p30-l1-0", False)]
    assert {advice.part for advice in tutor.next_questions(history, 20)} == {1, 3, 4, 30}
    with pytest.raises(EdNetError, match="parts="):
        tutor.state([])


@pytest.mark.parametrize("stored", [True, False])
def test_only_the_chosen_parts_are_taught_but_all_inform(tmp_path, stored):
    chosen = ["12", "3"]
    folder = save(tmp_path, parameters(12), parts=chosen if stored else None)
    tutor = Tutor(folder, parts=None if stored else chosen)
    served = [tutor.next_question([], explore=1, seed=seed) for seed in range(20)]
    assert {(advice.part, advice.propensity) for advice in served} == {(12, 1 / 8), (3, 1 / 8)}
    state = tutor.state(passing(5) + passing(12))
    assert load_mdp(folder, parts=chosen).states[state].tolist() == [1, 0, 0, 0, 0, 0]
    assert tutor.next_question(mastering(12)).part == 3
    assert tutor.next_question(mastering(12) + mastering(3)).question_id is None
    assert tutor.predict(passing(5), "p3-l1-0") > tutor.predict([], "p3-l1-0")


def test_a_level_without_questions_is_never_chosen(tmp_path):
    folder = save(tmp_path, parameters(2), levels=(1, 2))
    strong = [("p1-l2-0", True)] * 30
    assert Tutor(folder).next_question(strong).level == 2
    assert Tutor(folder).next_question(strong, explore=1).propensity == 1 / 4
    hardest_of_part_2 = np.full(load_mdp(folder).n_states, 7)
    advice = Tutor(folder, hardest_of_part_2).next_question([])
    assert (advice.part, advice.level, advice.propensity) == (2, 2, 1)


def test_predictions_hold_for_new_real_students(sample_steps, tmp_path):
    predicted, real = tutor_figures.held_out_predictions(sample_steps, tmp_path / "m", every=16)
    assert auc(predicted, real) >= 0.715
    for mean, accuracy in tutor_figures.quartiles(predicted, real):
        assert abs(mean - accuracy) <= 0.035


def test_a_course_teaches_the_learnable_skill_that_the_papers_optimum_avoids(tmp_path):
    mastered = tutor_figures.learning_class(tmp_path, students=30)
    assert mastered["the paper's optimum"] < 0.2
    assert mastered["a Course"] > 0.95 and mastered["random questions"] > 0.7
