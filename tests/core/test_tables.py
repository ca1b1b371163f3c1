import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ednet_gym.core.spreadsheets import marked, unmarked

FORMULAS = ["=1+1", "+a", "-2", "@SUM(A1)", "#N/A"]
NUMBERS = ["007", "1e5", "1E+5", "1.10", "1,000", "50%", "$5", "(5)", "123456789012", "'007"]
DATES = ["3/4", "1-2", "12:30", "1:30pm", "MARCH1", "2-Sep", "2024-01-31T10:00"]
KEPT = ["q1", "u007", "e5", "7", "0", "12345678901", "1a", "ex-1", "mark1", "'tis", "Zoë"]


@pytest.mark.parametrize("text", [*FORMULAS, *NUMBERS, *DATES, "TRUE", "false"])
def test_what_a_spreadsheet_would_run_or_convert_is_marked(text):
    assert marked(text) == "'" + text


@pytest.mark.parametrize("text", KEPT)
def test_what_it_would_keep_is_left_alone(text):
    assert marked(text) == text == unmarked(text)


@settings(max_examples=300)
@given(st.text("'=-07e. q", max_size=5))
def test_the_mark_comes_off_again(text):
    assert unmarked(marked(text)) == text
