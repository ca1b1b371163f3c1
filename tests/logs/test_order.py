"""Clocks, order columns, repeated rows, and students who are in several files."""

import io
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from ednet_gym.core.errors import EdNetError
from ednet_gym.logs import answer_order, answer_times

PLAIN = "student_id,question_id,correct\n"
TIMED = "student_id,question_id,correct,timestamp\n"
RANKED = "student_id,question_id,correct,order_id\n"
MARCH_4 = 1_709_542_800_000  # 2024-03-04 09:00 UTC


def test_equal_rows_are_attempts_under_a_coarse_or_constant_clock(read):
    assert read("date-only.csv").answers == "1:0 1:0 1:1 2:1"
    assert read("constant-timestamp.csv").answers == "1:1 2:0 1:1 2:0 1:1"


@pytest.mark.parametrize(
    ("first", "later", "steps"),
    [
        ("2024-03-04 09:00", "2024-03-04 09:01", 3),
        ("1709542800", "1709542860", 3),
        ("45355", "45356", 3),
        ("20240304", "20240305", 3),
        ("2024-03-04 09:00:07", "2024-03-04 09:00:07", 3),
        ("2024-03-04 09:00:00", "2024-03-04 09:00:07", 2),
        ("1709542800", "1709542807", 2),
    ],
)
def test_equal_rows_count_once_only_if_the_clock_shows_seconds(read, first, later, steps):
    found = read(TIMED + f"a,1,0,{first}\na,1,0,{first}\na,2,1,{later}\n")
    assert len(found.steps.items) == steps


@pytest.mark.parametrize(
    ("first", "later", "unit"),
    [
        ("1709542800", "1709542860", "seconds"),
        ("1709542800.0", "1709542860.0", "seconds"),
        ("1709542800000000", "1709542860000000", "microseconds"),
        ("1709542800000000000", "1709542860000000000", "nanoseconds"),
        ("45355.375", "45355.375694", "day numbers"),
        ("1709542800000", "1709542860", "milliseconds since 1970 and seconds"),
    ],
)
def test_a_numbers_size_tells_its_unit(read, first, later, unit):
    found = read(TIMED + f"a,2,1,{later}\na,1,0,{first}\n")
    assert found.steps.timestamps.tolist() == [MARCH_4, MARCH_4 + 60_000]
    assert found.answers == "1:0 2:1" and unit in found.notes


def test_epoch_seconds(read):
    assert read("epoch-seconds.csv").steps.timestamps.tolist() == [MARCH_4, MARCH_4 + 60_000]


def test_numbers_that_are_no_dates_only_give_an_order(read):
    found = read(TIMED + "a,2,1,2\na,1,0,1\na,1,0,1\n")
    assert found.answers == "1:0 1:0 2:1" and "not dates in any usual unit" in found.notes
    assert np.isnan(found.steps.timestamps).all()


def test_an_order_column_sorts_as_numbers(read):
    assert read("order-column.csv").answers == "1:0 2:1 3:1"
    assert read("order-column.csv", columns={"order_id": ""}).answers == "3:1 1:0 2:1"


def test_an_order_column_settles_ties_and_stands_in_for_missing_times(read):
    rows = (
        "a,3,1,2024-03-05,1\na,2,1,2024-03-04,9\na,1,1,2024-03-04,8\nb,2,0,,2\nb,1,0,2024-03-04,1\n"
    )
    found = read("student_id,question_id,correct,timestamp,order\n" + rows)
    assert found.by_student == {"a": "1:1 2:1 3:1", "b": "1:0 2:0"}


def test_an_order_that_starts_afresh_is_refused(read):
    text = RANKED + "a,1,1,1\na,2,1,2\na,3,1,1\na,4,1,2\n"
    with pytest.raises(EdNetError, match="recur within a student"):
        read(text)
    assert read(text, columns={"order_id": ""}).answers == "1:1 2:1 3:1 4:1"
    assert read(text, columns={"order_id": "order_id"}).answers == "1:1 3:1 2:1 4:1"
    assert not read(RANKED + "a,1,1,1\na,2,1,1\na,3,1,2\n").warnings


@pytest.mark.parametrize("cell", ["", "first"])
def test_an_order_that_is_no_number_is_refused(read, cell):
    with pytest.raises(EdNetError, match=r"line 3: .*columns={'order_id': ''}"):
        read(RANKED + f"a,1,1,1\na,2,1,{cell}\n")


def test_a_student_in_two_terms(read):
    for files in (("autumn.csv", "spring.csv"), ("spring.csv", "autumn.csv")):
        found = read(*files)
        assert found.by_student == {"s1": "1:0 2:1", "s2": "1:1"} and not found.warnings


def test_exports_that_overlap_count_once(read):
    earlier = TIMED + "a,1,0,2024-03-04\na,1,0,2024-03-04\n"
    found = read(earlier, earlier + "a,1,0,2024-03-04\na,2,1,2024-03-05\n")
    assert found.answers == "1:0 1:0 1:0 2:1"
    assert found.dropped == {"answer that another file has too": 2}
    assert "counted once" in found.warnings  # a date alone cannot prove it


def test_order_ids_join_files_unless_they_start_afresh(read):
    assert read(RANKED + "a,3,1,30\na,1,1,10\n", RANKED + "a,2,1,20\n").answers == "1:1 2:1 3:1"
    afresh = read(RANKED + "a,2,1,2\na,1,1,1\n", RANKED + "a,3,1,1\na,4,1,2\n")
    assert afresh.answers == "1:1 2:1 3:1 4:1" and "order given" in afresh.warnings
    retaken = read(RANKED + "a,1,1,1\na,2,0,2\n", RANKED + "a,1,1,1\na,2,1,2\n")
    assert retaken.answers == "1:1 2:0 1:1 2:1"


@pytest.mark.parametrize(("header", "end"), [(PLAIN, "\n"), (TIMED, ",0\n")])
def test_files_without_a_clock_follow_each_other_unless_one_is_a_copy(read, header, end):
    first = f"{header}a,2,1{end}a,1,0{end}"
    found = read(first, f"{header}a,1,0{end}")
    assert found.answers == "2:1 1:0 1:0" and "order given" in found.warnings
    with pytest.raises(EdNetError, match=r"log0\.csv.*give only the fuller file"):
        read(first, f"{first}a,3,1{end}")


def with_columns(headings, *rows):
    return f"student_id,question_id,correct,{headings}\n" + "".join(f"{row}\n" for row in rows)


@pytest.mark.parametrize(
    ("headings", "later", "earlier"),
    [
        ("startTime", "1709542860", "1709542800"),
        ("Zeit", "04.03.2024 09:01", "04.03.2024 09:00"),
        ("Done", "Tue 5 Mar 2024", "Mon 4 Mar 2024"),
        ("Date,Time", "2024-03-04,1:05 PM", "2024-03-04,9:00 AM"),
        ("Datum,Uhrzeit", "04.03.2024,10:00", "04.03.2024,09:00"),
        ("Day,Start time", "2024-03-04 00:00:00,10:00:00", "2024-03-04 00:00:00,09:00:00"),
        ("At", "2024/03/04 1:10:31\u202fPM PST", "2024/03/04 9:10:31\u202fAM PST"),
        ("Date of birth,Sat", "2010-01-01,2024-03-05", "2010-01-01,2024-03-04"),
        ("Start,End", "2024-03-05,2024-03-06", "2024-03-04,2024-03-05"),
    ],
)
def test_a_column_of_dates_is_the_clock(read, headings, later, earlier):
    text = with_columns(headings, f"a,2,1,{later}", f"a,1,0,{earlier}")
    assert read(text).answers == "1:0 2:1"
    assert read(text, columns={"timestamp": ""}).answers == "2:1 1:0"


@pytest.mark.parametrize(
    ("headings", "first", "second", "message"),
    [
        ("Opened,Done", "2024-03-01,2024-03-05", "2024-03-02,2024-03-04", "different orders"),
        ("Checked", "2024-03-05", "", "dates only some of a student's rows"),
        ("order,Done", "1,2025-03-10", "2,2025-03-03", "different orders"),
        ("Abgabe", "5. März 2025", "4. März 2025", "holds no dates that can be read"),
        ("In", "20250303T101000Z", "20250303T091000Z", "holds no dates that can be read"),
        ("In", "45720.5", "45719.4", "holds no dates that can be read"),
        ("In", "25-04-01", "25-03-13", "may start with the year"),
        ("Week", "2", "1", "columns={'order_id': 'Week'}"),
        ("log_id", "9", "8", "columns={'order_id': 'log_id'}"),
        ("Date", "5 März", "4 März", "holds no dates that can be read"),
        ("Time", "10:05", "9:00", "columns={'timestamp': ''}"),
    ],
)
def test_a_doubtful_clock_is_refused(read, headings, first, second, message):
    with pytest.raises(EdNetError, match=message):
        read(with_columns(headings, f"a,2,1,{first}", f"a,1,0,{second}"))


def test_day_or_month(read):
    text = TIMED + "a,1,0,3/4/2025\na,2,1,4/3/2025\n"
    with pytest.raises(EdNetError, match=r"line 2: .*dates='day-first' or dates='month-first'"):
        read(text)
    assert read(text, dates="day-first").answers == "2:1 1:0"
    assert read(text, dates="month-first").answers == "1:0 2:1"
    with pytest.raises(EdNetError, match="ambiguous"):
        read(TIMED + "a,1,0,3/4/2025\n", TIMED + "a,2,1,2025-03-20\n")
    either = read(TIMED + "a,2,1,3/5/2025\na,1,0,3/4/2025\n")
    assert either.answers == "1:0 2:1" and np.isnan(either.steps.timestamps).all()


def test_ties_follow_the_direction_of_their_own_file(read):
    backward = TIMED + "a,4,1,2025-03-10\na,3,1,2025-03-10\na,2,1,2025-03-03\na,1,1,2025-03-03\n"
    forward = TIMED + "b,1,1,2025-03-03\nb,2,1,2025-03-03\nb,3,1,2025-03-10\n"
    assert read(backward, forward).by_student == {"a": "1:1 2:1 3:1 4:1", "b": "1:1 2:1 3:1"}
    one_day_each = "".join(f"s{d},{q},1,2025-03-0{d}\n" for d in range(9, 0, -1) for q in (2, 1))
    assert set(read(TIMED + one_day_each).by_student.values()) == {"1:1 2:1"}


def test_two_students_in_falling_dates_are_too_few_to_tell_the_direction(read):
    rows = "".join(f"s{day},{q},1,2025-03-0{day}\n" for day in (2, 1) for q in (2, 1))
    with pytest.raises(EdNetError, match="may be newest first"):
        read(TIMED + rows)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("skill", ["x", "y", "x", "x", "y"]),
        ("skill,order", ["x,1", "y,1", "x,2", "x,3", "y,3"]),
        ("Standard", ["x", "y", "x", "x", "y"]),
        ("part,day", [f"{part},2025-03-03" for part in "xyxxy"]),
        ("KC,at", [f"{kc},2025-03-03 09:00:0{s}" for kc, s in zip("xyxxy", "11233", strict=True)]),
    ],
)
@pytest.mark.parametrize("contents", [None, "questions.csv"])
def test_the_rows_of_an_answers_skills_count_once(read, headings, cells, contents):
    answers = ["a,1,0", "a,1,0", "a,2,1", "a,1,0", "a,1,0"]
    text = with_columns(headings, *map("{},{}".format, answers, cells))
    assert read(text, contents=contents).answers == "1:0 2:1 1:0"


def test_questions_numbered_afresh_in_each_part_are_refused(read):
    with pytest.raises(EdNetError, match="an id of its own"):
        read(with_columns("part", "a,1,1,x", "a,1,1,y", "b,1,1,x", "b,1,0,y"), contents=None)


def test_exports_overlap_to_the_coarser_of_two_clocks(read):
    first, second = (TIMED + f"a,1,0,2025-03-03 09:0{minute}:10\n" for minute in (0, 5))
    cut = TIMED + "a,1,0,2025-03-03 09:00\na,2,1,2025-03-03 09:02\n"
    dates = TIMED + "a,1,0,2025-03-03\n"
    for files in permutations([first, second, cut, dates], 4):
        if files.index(first) < files.index(second):
            assert read(*files).answers == "1:0 2:1 1:0"


def test_an_export_whose_seconds_were_rounded_overlaps_too(read):
    exact = TIMED + "a,1,1,2025-03-03 09:00:12.7\na,2,0,2025-03-03 09:01:40.2\n"
    rounded = TIMED + "a,1,1,2025-03-03 09:00:13\na,2,0,2025-03-03 09:01:40\n"
    assert read(rounded, exact).answers == "1:1 2:0"


def test_the_fuller_export_orders_a_shared_day(read):
    late, whole = ("".join(f"a,{q},1,2025-03-03\n" for q in qs) for qs in ("23", "123"))
    assert read(TIMED + late, TIMED + whole).answers == "1:1 2:1 3:1"


@pytest.mark.parametrize(
    "text",
    [
        with_columns("timestamp", "a,3,1,2025-03-10", "a,2,1,2025-03-10", "a,1,1,2025-03-03"),
        with_columns("Timestamp", "a,2,1,1709542860", "a,3,1,1709542860", "a,1,1,1709542800"),
        with_columns("order_id", "a,3,1,10", "a,1,1,2", "a,2,1,9"),
        with_columns("timestamp,order", "a,2,1,,2", "a,1,1,2025-03-03,1"),
        with_columns("Done", "a,2,1,13/3/2025", "a,1,1,4/3/2025", "a,3,1,1/4/2025"),
        with_columns("note", "a,2,1,x", "a,1,1,y"),
    ],
)
def test_a_frame_is_ordered_as_its_file_is(read, text):
    steps = read(text).steps
    frame = pd.read_csv(io.StringIO(text)).set_index("correct", drop=False)
    order = answer_order(frame)
    assert frame["question_id"].iloc[order].tolist() == (steps.items + 1).tolist()
    np.testing.assert_array_equal(answer_times(frame)[order], steps.timestamps)


def test_frames_with_datetimes_and_gaps():
    def frame(*days):
        return pd.DataFrame({"timestamp": pd.to_datetime(days, utc=True)})

    assert answer_order(frame("2025-03-04", "2025-03-04", "2025-03-03")).tolist() == [2, 1, 0]
    assert answer_order(frame("2025-03-03", None, "2025-03-04")).tolist() == [0, 1, 2]
    assert answer_order(frame()).tolist() == []
    assert answer_times(frame("2024-03-04 09:00")).tolist() == [MARCH_4]
    with pytest.raises(EdNetError, match="some rows have no timestamp"):
        answer_order(frame("2025-03-04", None, "2025-03-03"))


def test_undated_files_in_a_folder_have_no_order(read, write):
    files = [write(f"term/week{n}.csv", f"{PLAIN}a,{n % 3},1\n") for n in (2, 10)]
    with pytest.raises(EdNetError, match="Give the files one by one, in order"):
        read(files[0].parent)
    assert read(*files).answers == "2:1 1:1"


def test_an_undated_export_inside_a_fuller_one_is_refused(read):
    with pytest.raises(EdNetError, match=r"log1\.csv are all in other files"):
        read(PLAIN + "a,3,1\na,2,0\na,1,1\n", PLAIN + "a,2,0\na,1,1\n")


def test_a_quiz_taken_again_on_one_date_is_no_overlap(read):
    logs = [TIMED + f"a,1,1,2025-03-03\na,2,{mark},2025-03-03\n" for mark in "01"]
    with pytest.raises(EdNetError, match=r"shares only some .*columns={'timestamp': ''}"):
        read(*logs)
    assert read(*logs, columns={"timestamp": ""}).answers == "1:1 2:0 1:1 2:1"


def test_exports_in_two_time_zones_are_refused(read):
    utc = TIMED + "a,1,1,2025-03-03T08:00:12Z\na,2,0,2025-03-03T08:01:40Z\n"
    with pytest.raises(EdNetError, match="330 minutes later"):
        read(utc, TIMED + "a,1,1,2025-03-03 13:30\na,2,0,2025-03-03 13:31\n")
    again = read(utc, TIMED + "a,1,1,2025-03-03 09:00:12\na,2,0,2025-03-03 09:04:05\n")
    assert again.answers == "1:1 2:0 1:1 2:0"


def test_attempts_that_run_against_their_numbers(read):
    text = with_columns("attempt,date", "a,1,1,2,2025-03-03", "a,1,0,1,2025-03-03")
    with pytest.raises(EdNetError, match=r"line 3: .*columns={'order_id': 'attempt'}"):
        read(text)
    assert read(text, columns={"order_id": "attempt"}).answers == "1:0 1:1"
    assert read(text, columns={"attempt": ""}).answers == "1:1 1:0"
    assert read(with_columns("attempt", "a,1,0,1", "a,1,1,2", "a,1,1,1")).answers == "1:0 1:1 1:1"


def test_a_due_date_is_no_clock(read):
    text = with_columns("Due date", "a,2,1,2025-03-09", "a,1,0,2025-03-03")
    assert read(text).answers == "2:1 1:0"
