"""Flashcard logs, pass marks, and files that need several options."""

import pytest

from ednet_gym.core.errors import EdNetError

FSRS = "card_id,review_rating,review_time"
SCORES = "student_id,question_id,correct\n"


def test_ankis_table_gives_times_and_counts_rescheduled_cards(read):
    found = read("manual-entry.csv", contents=None)
    assert found.answers == "71:1 72:1 71:1 72:0"
    assert found.dropped == {"card rescheduled by hand": 2}
    assert (found.steps.timestamps[1], found.seconds[1]) == (1_780_000_009_000, 3.17)
    assert not found.warnings


def test_named_columns_and_a_pass_mark_still_leave_rescheduled_cards_out(read):
    columns = {"question_id": "cid", "correct": "ease", "timestamp": "id", "student_id": ""}
    found = read("manual-entry.csv", contents=None, columns=columns, pass_mark=2)
    assert found.answers == "71:1 72:1 71:1 72:0"


def test_a_pass_mark_can_make_hard_a_wrong_answer(read):
    found = read("fsrs-log.csv", contents=None, pass_mark=3)
    assert found.steps.outcomes.tolist() == [0, 1, 1, 0, 1, 0]


def test_a_flashcard_log_may_have_several_learners(read):
    rows = "7,1,1780000000000,ann\n7,3,1780000001000,bo\n"
    found = read(f"{FSRS},user_id\n{rows}", contents=None)
    assert found.by_student == {"ann": "7:0", "bo": "7:1"}
    with pytest.raises(EdNetError, match="no column student_id"):
        read(f"{FSRS},learner\n{rows}", contents=None)


def test_a_column_of_marks_is_preferred_to_the_ratings(read):
    rows = "7,2,1780000000000,0\n7,2,1780000001000,1\n"
    assert read(f"{FSRS},correct\n{rows}", contents=None).answers == "7:0 7:1"


def test_a_rating_on_another_scale_is_refused(read):
    with pytest.raises(EdNetError, match=r"line 2: review_rating is '5'.*pass_mark"):
        read(f"{FSRS}\n7,5,1780000000000\n", contents=None)


def test_a_row_of_totals_is_not_a_card(read):
    found = read(f"{FSRS}\n7,1,1780000000000\n8,3,1780000001000\nTotal,4,\n", contents=None)
    assert found.answers == "7:0 8:1"


def test_a_cell_that_is_not_a_rating_asks_for_one(read):
    with pytest.raises(EdNetError, match="Write a rating from 1"):
        read(f"{FSRS}\n7,about 1,1780000000000\n", contents=None)


def test_card_ids_that_a_spreadsheet_rounded_are_refused(read):
    with pytest.raises(EdNetError, match=r"line 2: the id '1\.71168E\+12' was rounded"):
        read(f"{FSRS}\n1.71168E+12,3,2026-05-04T08:00:00+00:00\n", contents=None)


def test_a_pass_mark_is_judged_by_all_files_together(read):
    strong, weak = SCORES + "a,1,80\na,2,90\n", SCORES + "b,1,20\n"
    assert read(strong, weak, pass_mark=50).answers == "1:1 2:1 1:0"
    with pytest.raises(EdNetError, match=r"from 80 to 90\..*If they all do, give 80\."):
        read(strong, pass_mark=50)
    assert read(strong, pass_mark=80).answers == "1:1 2:1"
    assert read(SCORES + "a,1,80\na,2,80\n", pass_mark=50).answers == "1:1 2:1"
    assert read(strong + "a,3,wrong\n", pass_mark=50).answers == "1:1 2:1 3:0"


def test_the_example_of_a_pass_mark_suits_the_scores(read):
    with pytest.raises(EdNetError, match="pass_mark=3"):
        read(SCORES + "a,1,1\na,2,5\n")


def test_one_refusal_names_every_option_that_the_rows_need(read, write):
    text = "question_id,correct,deck,timestamp\né,1,x,3/4/2025\nb,4,y,4/3/2025\n"
    log = write("cards.csv", text.encode("latin-1"))
    with pytest.raises(EdNetError, match=r"encoding=.*'student_id': ''.*pass_mark=3.*dates="):
        read(log, contents=None)
    options = {"encoding": "latin-1", "pass_mark": 3, "dates": "day-first"}
    assert read(log, contents=None, columns={"student_id": ""}, **options).answers == "b:1 é:0"


def test_one_refusal_names_every_option_that_unknown_headings_may_need(read):
    with pytest.raises(EdNetError) as refusal:
        read("who,card,grade,when\nann,7,4,3/4/2025\n", contents=None)
    for words in (
        "'question_id': 'HEADING', 'correct': 'HEADING'",
        "student_id",
        "pass_mark",
        "dates=",
    ):
        assert words in str(refusal.value)
