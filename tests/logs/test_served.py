"""A tutor's own rounds, and reading against a stored catalog."""

import pytest

from ednet_gym.core.errors import EdNetError
from ednet_gym.logs.clock import to_local

ROUND = "\ufeffstudent_id,question_id,part,level,propensity,order_id,reason,correct\n"


def test_rounds_keep_their_levels_and_propensities(read):
    first = ROUND + "'007,1,fractions,2,0.925,1,,1\nbo,3,angles,4,1e-05,1,,\ncy,,,,,,Finished,\n"
    found = read(ROUND + "'007,3,angles,1,1,2,,no\n", first)
    assert found.by_student == {"007": "1:1 3:0"}
    assert found.steps.levels.tolist() == [2, 1]
    assert found.steps.propensities.tolist() == [0.925, 1]


def test_rounds_follow_an_export_of_any_kind(read, write):
    text = "order_id,user_id,problem_id,correct,skill\n5001,Zoé,007,0,é\n"
    export = write("export.csv", text.encode("latin-1"))
    rounds = (ROUND + "Zoé,9,é,1,0.5,3,,1\n", ROUND + "Zoé,'007,é,1,0.5,2,,1\n")
    found = read(*rounds, export, contents=None, encoding="latin-1")
    assert found.by_student == {"Zoé": "007:0 007:1 9:1"}
    assert found.steps.levels is None and found.steps.propensities is None
    assert found.understood["with_propensity"] == 2


def test_a_level_alone_is_just_another_column(read):
    assert read("student_id,question_id,correct,part,level\na,1,1,x,B2\n").steps.levels is None


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("fractions,5,0.5", "level is '5'"),
        ("fractions,1,0", "propensity is '0'"),
        ("fractions,1,1.5", "propensity is '1.5'"),
        ("angles,1,0.5", "part is 'angles', but the catalog"),
    ],
)
def test_what_no_tutor_can_have_served(read, cells, message):
    with pytest.raises(EdNetError, match=f"line 2: {message}"):
        read(f"{ROUND}a,1,{cells},1,,1\n")


def test_a_ready_catalog(read):
    catalog = read("minus-one-answer.csv", contents="graded-questions.csv").steps.catalog
    found = read("minus-one-answer.csv", contents=catalog)
    assert found.steps.catalog is catalog and found.answers == "1:1 3:0"
    for text in ("student,question,correct\nbo,4,1\nann,1,0\n", "Name,1,4\nbo,,1\nann,0,\n"):
        newer = read(text, contents=catalog, cells="marks")
        assert newer.by_student == {"ann": "1:0", "bo": "4:1"} and not newer.warnings
        assert newer.steps.catalog.item_parts.tolist() == [*catalog.item_parts, 0]


def export(*answers):
    rows = (f"{answer},2025-03-03 09:00:{10 + i}\n" for i, answer in enumerate(answers))
    return "student_id,question_id,correct,timestamp\n" + "".join(rows)


def served(*rows):
    return ROUND + "".join(f"{s},{q},x,1,0.5,{order},,{mark}\n" for s, q, order, mark in rows)


def test_rounds_of_several_questions_stand_between_exports(read):
    first = served(("a", 7, 2, 1), ("a", 8, 3, ""), ("a", 9, 4, 0))
    second = served(("a", 6, 5, 1))
    found = read(second, export("a,1,1", "a,2,1", "a,3,1"), first, first, contents=None)
    assert found.answers == "1:1 7:1 9:0 2:1 6:1 3:1"


def test_a_round_that_the_export_holds_counts_once(read):
    history = export("a,7,1", "a,2,1", "a,8,0", "a,7,1", "b,1,1")
    found = read(history, served(("a", 7, 2, 1), ("a", 8, 3, 0), ("b", 7, 2, 0)), contents=None)
    assert found.by_student == {"a": "7:1 2:1 8:0 7:1", "b": "1:1 7:0"}
    assert found.understood["with_propensity"] == 3


def test_one_answer_of_a_round_may_recur_by_chance(read):
    history = export("a,1,1", "a,7,1", "b,1,1", "b,2,1")
    found = read(history, served(("a", 7, 2, 1), ("b", 7, 2, 0)), contents=None)
    assert found.by_student == {"a": "1:1 7:1 7:1", "b": "1:1 7:0 2:1"}


def test_a_dated_round_counts_once_though_the_export_has_other_times(read):
    header = "student_id,question_id,part,timestamp,p_correct,reason,correct\n"
    first, second = (header + f"a,1,x,2025-03-0{d},.5,,1\na,2,x,2025-03-0{d},.5,,0\n" for d in "47")
    before = export("a,1,1", "a,2,0")
    held = before + "a,2,0,2025-03-04 23:10:01\na,1,1,2025-03-04 23:11:30\n"
    found = read(first, second, held, contents=None)
    assert found.answers == "1:1 2:0 2:0 1:1 1:1 2:0"
    assert (to_local(found.steps.timestamps) // 86_400_000 - 20_147).tolist() == [3, 3, 4, 4, 7, 7]
    on_paper = read(first, before + "a,1,0,2025-03-05 09:00:01\n", contents=None)
    assert on_paper.answers == "1:1 2:0 1:1 2:0 1:0"


@pytest.mark.parametrize(
    ("in_round", "in_export", "is_copy"),
    [
        ("2025-03-04", "2025-03-04 00:00:01", True),
        ("2025-03-04", "2025-03-04 23:59:59", True),
        ("2025-03-04", "2025-03-04", True),
        ("2025-03-04", "2025-03-05 00:00:01", False),
        ("2025-03-04", "2025-03-05", False),
        ("2025-03-04", "2025-07-04 09:00:01", False),
        ("2025-03-04 09:01", "2025-03-04 09:01:31", True),
        ("2025-03-04 09:01", "2025-03-04", True),
        ("2025-03-04 09:01", "2025-03-04 17:00:01", False),
    ],
)
@pytest.mark.parametrize("zone", ["UTC", "Pacific/Auckland", "America/Los_Angeles"])
def test_a_rounds_row_is_a_copy_only_if_its_time_says_so(
    read, in_zone, zone, in_round, in_export, is_copy
):
    in_zone(zone)
    header = "student_id,question_id,timestamp,order_id,p_correct,reason,correct\n"
    history = f"student_id,question_id,correct,timestamp\na,2,0,2025-03-01\na,1,1,{in_export}\n"
    found = read(history, f"{header}a,1,{in_round},2,.5,,1\n", contents=None)
    assert found.answers == ("2:0 1:1" if is_copy else "2:0 1:1 1:1")


def test_a_dated_round_follows_that_days_earlier_answers(read):
    header = "student_id,question_id,timestamp,order_id,p_correct,reason,correct\n"
    morning = export("a,1,0", "a,2,1")
    today = header + "a,2,2025-03-03,3,.5,,1\na,1,2025-03-03,4,.5,,1\n"
    found = read(today, morning, contents=None)
    assert found.answers == "1:0 2:1 2:1 1:1"
    assert (found.steps.timestamps % 60_000).tolist() == [10_000, 11_000, 11_000, 11_000]
    only_repeat = header + "a,2,2025-03-03,3,.5,,1\n"
    assert read(only_repeat, morning, contents=None).answers == "1:0 2:1 2:1"
    held = export("a,1,0", "a,2,1", "a,2,1", "a,1,1")
    assert read(today, held, contents=None).answers == "1:0 2:1 2:1 1:1"


@pytest.mark.parametrize("columns", [{}, {"student_id": ""}])
def test_a_log_without_students_must_be_named_as_its_round_is(read, write, columns):
    text = "question_id,correct\n1,0\n"
    done = "student_id,question_id,order_id,p_correct,reason,correct\ncards,2,2,.5,,1\n"
    assert read(write("cards.csv", text), done, columns=columns).by_student == {"cards": "1:0 2:1"}
    with pytest.raises(EdNetError, match="the round beside it is of 'cards'"):
        read(write("cards (1).csv", text), done, columns=columns)
