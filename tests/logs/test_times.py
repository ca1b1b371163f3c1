import numpy as np
import pandas as pd
import pytest

from ednet_gym.core.errors import EdNetError
from ednet_gym.logs import answer_times, read_steps

# 2020-01-31 and 2020-02-01 at 13:05 UTC.
JANUARY, FEBRUARY = 1_580_475_900_000, 1_580_562_300_000


@pytest.fixture
def read_column(write, contents):
    def read_column(name, values, separator=";"):
        rows = [["student_id", "question_id", "correct", name]]
        rows += [["a", "q1", "1", value] for value in values]
        table = write("t.csv", "\n".join(map(separator.join, rows)))
        steps = read_steps(table, contents, keep_timestamps=True)
        return (steps.timestamps if name == "timestamp" else steps.elapsed_ms).tolist()

    return read_column


@pytest.mark.parametrize(
    "values",
    [
        ("1580562300000", "1580475900000"),
        ("1580562300000.0", "1580475900000.0"),
        ("1,580,562,300,000", "1,580,475,900,000"),
        ("1 580 562 300 000,00", "1 580 475 900 000,00"),
        ("1.580562300000E+12", "1.580475900000E+12"),
        ("2020-02-01 13:05:00", "2020-01-31T13:05"),
        ("2020-02-01T14:05:00+01:00", "2020-01-31T13:05:00Z"),
        ("2020/02/01 2:05:00 PM GMT+1", "2020/01/31 6:35:00 PM GMT+5:30"),
        ("Sat, 01 Feb 2020 13:05:00 GMT", "Fri Jan 31 13:05:00 2020"),
        ("2020/02/01 13:05", "2020/1/31 13:05"),
        ("01/02/2020 13:05", "31/01/2020 13:05"),
        ("2/1/20 1:05 PM", "1/31/20 1:05 PM"),
        ("01.02.2020 13:05", "31.01.2020 13:05"),
        ("1 Feb 2020 13:05", "January 31, 2020 13:05"),
    ],
)
def test_spellings_of_timestamps(read_column, values):
    assert read_column("timestamp", values) == [JANUARY, FEBRUARY]


@pytest.mark.parametrize(
    "values",
    [
        ("1234.5", "2000"),
        ("1234,5", "2000"),
        ("1,234.5", "2,000"),
        ("1.234,5", "2.000"),
        ("1\u00a0234,5", "2\u00a0000"),
        ("1.2345E+03", "2e3"),
    ],
)
def test_spellings_of_durations(read_column, values):
    assert read_column("elapsed_time", values) == [1234.5, 2000]


def test_between_commas_a_point_is_a_decimal_point(read_column):
    assert read_column("elapsed_time", ["12.345"], separator=",") == [12.345]


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("timestamp", ["1.57E+12"], "line 2: .* rounded by a spreadsheet"),
        ("timestamp", ["1565096151269", "1,56510E+12"], "line 3: .* rounded by a spreadsheet"),
        ("timestamp", ["02/01/2020", "01/02/2020"], "line 2: .* ambiguous"),
        ("timestamp", ["31/01/2020", "01/31/2020"], "line 3: .* cannot be read"),
        ("timestamp", ["2020-01-31", "2020-02-31"], "line 3: .* cannot be read"),
        ("timestamp", ["13:05:00"], "line 2: .* cannot be read"),
        ("timestamp", ["ms", "5", "6"], "line 2: .* cannot be read"),
        ("elapsed_time", ["5", "38,000"], "line 3: .* ambiguous"),
        ("elapsed_time", ["38.000"], "line 2: .* ambiguous"),
        ("elapsed_time", ["5", "inf"], "line 3: .* not a number"),
        ("elapsed_time", ["1.5", "2,5"], "line 3: .* not a number"),
    ],
)
def test_what_cannot_be_known_is_refused(read_column, name, values, message):
    with pytest.raises(EdNetError, match=message):
        read_column(name, values)


def test_rounded_timestamps_saved_again_as_plain_numbers_are_refused(write, contents):
    header = "timestamp,solving_id,question_id,user_answer,elapsed_time\n"
    rows = "".join(f"1570000000000,{i},q1,a,5\n" for i in range(10))
    with pytest.raises(EdNetError, match="line 2: every timestamp is rounded like 1570000000000"):
        read_steps(write("u1.csv", header + rows), contents)


@pytest.mark.parametrize(
    ("cell", "in_utc"),
    [
        ("2025-01-15 09:00:30", "2025-01-14 20:00:30"),
        ("2025-07-15 09:00:30", "2025-07-14 21:00:30"),
        ("15 July 2025 9:00 AM NZST", "2025-07-14 21:00"),
        ("15-07-2025", "2025-07-14 12:00"),
        ("20250715", "2025-07-14 12:00"),
        ("45853.375", "2025-07-14 21:00"),
        ("2025-07-15T09:00:30Z", "2025-07-15 09:00:30"),
        ("2025-07-15 09:00:30 UTC", "2025-07-15 09:00:30"),
        ("2025-07-15T09:00:30.5-04:00", "2025-07-15 13:00:30.5"),
        ("2025/07/15 9:00:30 AM GMT+2", "2025-07-15 07:00:30"),
        ("1752570030", "2025-07-15 09:00:30"),
    ],
)
def test_a_time_without_an_offset_is_local(read, in_zone, cell, in_utc):
    in_zone("Pacific/Auckland")
    found = read(f"student_id,question_id,correct,timestamp\na,1,1,{cell}\n")
    assert found.steps.timestamps.tolist() == [pd.Timestamp(in_utc, tz="UTC").timestamp() * 1000]


def test_the_hour_that_summer_time_skips_keeps_the_order(read, in_zone):
    in_zone("America/Los_Angeles")
    rows = "a,1,1,2025-03-09 02:50:00\na,2,0,2025-03-09 03:10:00\n"
    assert read("student_id,question_id,correct,timestamp\n" + rows).answers == "1:1 2:0"


def test_a_frames_dates_without_a_zone_are_local(in_zone):
    in_zone("Pacific/Auckland")
    local = pd.DataFrame({"timestamp": pd.to_datetime(["2025-07-15 09:00", None])})
    zoned = pd.DataFrame({"timestamp": pd.to_datetime(["2025-07-14 21:00", None], utc=True)})
    assert np.array_equal(answer_times(local), answer_times(zoned), equal_nan=True)
