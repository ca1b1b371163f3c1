"""What the tutor does on any model: reading histories, picking questions and exploring."""

import pickle
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

from ednet_gym import EdNetError, LogWarning, load_mdp, read_logs
from ednet_gym.tutor import Tutor
from tests.tutor.made_up import parameters, save


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save(tmp_path_factory.mktemp("tutor"), parameters(2))


@pytest.fixture(scope="module")
def tutor(folder):
    return Tutor(folder)


def test_every_form_of_a_history_gives_the_same_advice(course, class_model):
    tutor, logs = Tutor(class_model), read_logs(*course)
    rows = logs[logs.student_id == "pupil 3"][:12]
    pairs = list(zip(rows.item_id, rows.correct, strict=True))
    forms = [
        rows,
        rows.rename(columns={"item_id": "question_id"})[["question_id", "correct"]],
        iter(pairs),
        [[question, int(correct), 1500] for question, correct in pairs],
        [(np.str_(question), float(correct)) for question, correct in pairs],
        rows[["item_id", "correct"]].to_numpy(),
    ]
    assert {tutor.next_question(form) for form in forms} == {tutor.next_question(pairs)}
    assert tutor.next_question(rows[:0]) == tutor.next_question([])
    assert tutor.next_question(pairs).part in set(logs.part)
    with pytest.raises(EdNetError, match="40 students"):
        tutor.state(logs)


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ([("p1-l1-0", "False")], "True or False, not 'False'"),
        ([("p1-l1-0", 0.5)], "True or False, not 0.5"),
        ([("p1-l1-0", pd.NA)], "True or False"),
        ([("p1-l1-0", None)], "needs an answer"),
        ([("p1-l1-0", True, -1)], "elapsed_ms is a number"),
        ([("p1-l1-0", True, "3 s")], "must be a date"),
        (("p1-l1-0", True), "A history is a list"),
        (["p1-l1-0"], "A history is a list"),
        ({"p1-l1-0": True}, "A history is a list"),
        ("answers.csv", "A history is a list"),
        (None, "A history is a list"),
        (pd.DataFrame({"question": ["p1-l1-0"]}), "has \\['question'\\]"),
    ],
)
def test_a_bad_history_is_refused_with_its_cause(tutor, history, cause):
    with pytest.raises(EdNetError, match=cause):
        tutor.next_question(history)


@pytest.mark.parametrize(
    "stamps",
    [
        pd.date_range("2025-03-09 23:58", periods=4, freq="min"),
        ["2025-03-09 23:58", "2025-03-09 23:59", "2025-03-10 00:00", "2025-03-10 00:01"],
        ["9/28/2025 9:58", "9/28/2025 10:01", "9/30/2025 9:00", "10/1/2025 8:00"],
        1_741_564_680 + np.arange(4),
    ],
)
def test_a_frame_is_ordered_by_its_timestamps_as_a_file_is(tutor, stamps, tmp_path):
    pairs = [("p1-l1-0", False), ("p2-l1-0", True), ("p1-l2-0", True), ("p1-l3-0", True)]
    frame = pd.DataFrame(pairs, columns=["question_id", "correct"]).assign(timestamp=stamps)
    assert tutor.state(pairs) != tutor.state(pairs[::-1])
    for rows in (frame, frame[::-1], frame.iloc[[2, 0, 3, 1]]):
        rows.assign(student_id="a", part=1).to_csv(tmp_path / "log.csv", index=False)
        assert (
            tutor.state(rows) == tutor.state(read_logs(tmp_path / "log.csv")) == tutor.state(pairs)
        )


def test_a_list_is_ordered_by_its_dates(tutor):
    dated = [("p1-l2-0", True, "2025-03-02"), ("p1-l1-0", False, date(2025, 3, 1))]
    assert tutor.state(dated) == tutor.state([("p1-l1-0", False), ("p1-l2-0", True)])


def test_answers_to_new_questions_are_left_out_with_a_warning(tutor):
    known = [("p1-l2-0", True)]
    with pytest.warns(LogWarning, match=r"2 of 3 answers.*'new'.*Building the model again"):
        advice = tutor.next_question([("new", False), *known, ("new", True)])
    assert advice == tutor.next_question(known)


def test_bad_arguments_are_refused(tutor):
    with pytest.raises(EdNetError, match=r"Unknown question 'q0'.*such as 'p1-l1-0'"):
        tutor.predict([], "q0")
    for explore in (-0.1, 10, float("nan"), "0.1"):
        with pytest.raises(EdNetError, match="explore must be"):
            tutor.next_question([], explore=explore)
    for count in (0, 2.5, "3", 10**9):
        with pytest.raises(EdNetError, match="count"):
            tutor.next_questions([], count)
    with pytest.raises(EdNetError, match="exam needs a model of forgetting"):
        tutor.next_question([], exam="2099-06-01")
    with pytest.raises(EdNetError, match="seed must be"):
        tutor.next_question([], seed=-1)


def test_unseen_questions_come_first_and_then_the_one_seen_longest_ago(folder):
    tutor = Tutor(folder, policy=np.full(load_mdp(folder).n_states, 6))  # part 2 at level 3
    history = [("p2-l3-1", False)]
    for _ in range(5):
        advice = tutor.next_question(history)
        history.append((advice.question_id, False))
    assert [question for question, _ in history] == [f"p2-l3-{n}" for n in (1, 0, 2, 1, 0, 2)]


def test_the_propensity_is_how_often_the_part_and_level_are_served(tutor):
    history = [("p1-l2-0", True)]
    served = [tutor.next_question(history, explore=0.4, seed=seed) for seed in range(800)]
    counts = Counter((advice.part, advice.level, advice.propensity) for advice in served)
    propensities = [propensity for _, _, propensity in counts]
    assert sorted(propensities) == pytest.approx([0.05] * 7 + [0.65])
    assert chisquare(list(counts.values()), 800 * np.array(propensities)).pvalue > 0.01
    best = tutor.next_question(history)
    assert counts.most_common(1)[0][0][:2] == (best.part, best.level) and best.propensity == 1


def test_one_seed_repeats_itself_but_draws_anew_at_each_step(tutor):
    histories = [[("p1-l1-0", False)] * length for length in range(30)]
    first, again = ([tutor.next_question(h, 0.5, seed=0) for h in histories] for _ in range(2))
    assert first == again
    assert 5 < sum("at random" in advice.reason for advice in first) < 25
    assert len({tutor.next_question([], explore=1).question_id for _ in range(30)}) > 1


def test_parts_as_one_text_are_not_read_letter_by_letter():
    with pytest.raises(EdNetError, match="must be a list"):
        Tutor("EdNet/Course-Original-v0", parts="12")


@pytest.mark.parametrize("model", ["EdNet/Course-Original-v0", "EdNet/Base-Original-v0"])
def test_a_tutor_can_be_sent_to_another_process(model):
    policy = np.full(load_mdp(model).n_states, 1) if "Base" in model else None
    tutor, history = Tutor(model, policy), [("q1", True), ("q7", False)]
    before = tutor.state(history), tutor.next_question(history)
    copy = pickle.loads(pickle.dumps(tutor))
    assert (copy.state(history), copy.next_question(history)) == before
