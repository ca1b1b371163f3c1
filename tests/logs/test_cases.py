"""Logs as people bring them. `cases/expected.json` has each one's arguments and right reading."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
import typer

from ednet_gym.cli import log_options
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import no_progress

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
REFUSED = {
    "three-line.csv": "refused",
    "mark-below-all.csv": "refused",
    "same-name.csv": "may_refuse",
    "masked-id.csv": "may_refuse",
}


@pytest.fixture
def read_arguments(monkeypatch):
    """The steps that a command receives from these arguments."""
    monkeypatch.chdir(CASES)
    app = typer.Typer()
    found = []

    @app.command()
    def command(
        logs: log_options.Logs,
        contents: log_options.Contents = None,
        column: log_options.Column = None,
        encoding: log_options.Encoding = None,
        pass_mark: log_options.PassMark = None,
        skip_bad: log_options.SkipBad = False,
        dates: log_options.Dates = None,
        cells: log_options.Cells = None,
        sheet: log_options.Sheet = None,
        quizzes: log_options.Quizzes = None,
    ):
        reading = log_options.read_options(
            column, encoding, pass_mark, skip_bad, dates, cells, sheet, quizzes
        )
        found.append(log_options.read_steps(logs, contents, reading, no_progress))

    def run(*arguments):
        app(list(arguments), standalone_mode=False)
        return found.pop()

    return run


def marks(steps):
    text = "".join(map(str, steps.outcomes))
    return sorted(text[start:end] for start, end in pairwise(steps.offsets))


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in REFUSED])
def test_a_case_is_read_rightly(read_arguments, name):
    case = EXPECTED[name]
    steps = read_arguments(name, *case["arguments"])
    assert marks(steps) == case["marks"]
    if "parts" in case:
        assert steps.catalog.n_parts == case["parts"]


@pytest.mark.parametrize("name", REFUSED)
def test_a_case_is_refused_for_its_own_cause(read_arguments, name):
    with pytest.raises(EdNetError, match=EXPECTED[name][REFUSED[name]]):
        read_arguments(name, *EXPECTED[name]["arguments"])


def test_the_flags_reach_the_reader(read_arguments):
    logs = ["order-column.csv", "three-line.csv", "--skip-bad", "--column", "order_id="]
    assert marks(read_arguments(*logs)) == ["101"]
    dated = read_arguments("day-or-month.csv", "--dates", "month-first")
    assert "no times were kept" not in " ".join(dated.report["understood"]["notes"])
    grid = ["no-parts.csv", "--contents", "answer-grid.questions.csv", "--cells", "answers"]
    assert marks(read_arguments(*grid)) == ["000", "000"]
    quiz = read_arguments("no-parts.csv", "--quizzes", "different")
    assert quiz.catalog.item_ids[0] == "no-parts: Q1"
    with pytest.raises(EdNetError, match="takes NAME=HEADING"):
        read_arguments("no-parts.csv", "--column", "pupil")


def test_the_remedy_for_one_name_with_two_addresses(read_arguments):
    steps = read_arguments("same-name.csv", "--column", "student_id=Email")
    assert marks(steps) == EXPECTED["same-name.csv"]["marks"]


def test_the_remedy_for_one_id_with_two_names(read_arguments):
    steps = read_arguments("masked-id.csv", "--column", "student_id=name")
    assert marks(steps) == EXPECTED["masked-id.csv"]["marks"]


@pytest.mark.parametrize(
    ("name", "layout", "questions"),
    [
        ("average-row.csv", "gradebook", ["Q. 1", "Q. 2", "Q. 3"]),
        ("score-out-of.csv", "Google Forms quiz", ["2+2", "3x3"]),
        (
            "answers-as-marks.csv",
            "Canvas student analysis",
            ["501: Is 7 prime?", "502: Is 9 prime?", "503: Is 15 prime?"],
        ),
    ],
)
def test_a_quiz_is_read_as_downloaded(read_arguments, name, layout, questions):
    steps = read_arguments(name)
    assert marks(steps) == EXPECTED[name]["marks"]
    assert steps.catalog.item_ids.tolist() == questions
    understood = steps.report["understood"]
    assert (understood["layouts"][0]["name"], understood["warnings"]) == (layout, [])
    assert "all questions are one part" in " ".join(understood["notes"])
