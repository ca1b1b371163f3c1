"""A teacher's week with a generated class of 30, on a Course model and on a Review model."""

import csv
import re
import warnings
from dataclasses import dataclass
from datetime import date

import numpy as np
import pytest

from ednet_gym import Tutor, build
from ednet_gym.cli import main
from scripts.tutor_figures import EXAM, PARTS, TODAY, SimulatedClass, weeks_work

CELL = re.compile(
    r'<td(?: class="(\w+)")?>\D*(\d+)% chance <small>(?:(\d+) of (\d+) correct|no answers yet)'
    r"</small>(.*?)</td>",
    re.DOTALL,
)


def record(topic, marks):
    """Answers to the first questions of `unit <topic>`."""
    return [(f"q{topic + PARTS * n}", int(mark)) for n, mark in enumerate(marks)]


# Each of these has 9 of 13 in the units 1 to 4. They differ in unit 0, which they answered last.
ELSEWHERE = [answer for topic in range(1, PARTS) for answer in record(topic, "1101101011011")]
CASES = {
    "perfect": ELSEWHERE + record(0, "1" * 13),
    "weak": ELSEWHERE + record(0, "0100010000100"),
    "learned": ELSEWHERE + record(0, "0100010000100" + "1" * 12),
    "slipped": ELSEWHERE + record(0, "1" * 12 + "0100010000100"),
}


@dataclass
class Cell:
    verdict: str
    percent: int
    correct: int
    answers: int
    questions: list


@dataclass
class Week:
    kind: str
    group: SimulatedClass
    tutor: Tutor
    html: str
    rows: list

    def cells(self, student):
        table = self.html.partition('<table class="everyone">')[2]
        row = table.partition(f'<th scope="row"><bdi>{student}<')[2].partition("</tr>")[0]
        return [
            Cell(verdict, int(percent), int(correct), int(answers), re.findall(r"q\d+", rest))
            for verdict, percent, correct, answers, rest in CELL.findall(row)
        ]

    def questions(self, student, topic):
        wanted = student, f"unit {topic}"
        return [row for row in self.rows if (row["student_id"], row["part"]) == wanted]

    @property
    def students(self):
        return sorted({row["student_id"] for row in self.rows})


@pytest.fixture(scope="module", params=["course", "review"])
def week(request, tmp_path_factory):
    kind, folder = request.param, tmp_path_factory.mktemp("week")
    group = SimulatedClass.of(100, weak=True, students=25)
    log, model = group.write(folder / "export.csv"), folder / "model"
    with warnings.catch_warnings(action="ignore"):  # a Review fit says that it saw no repeats
        build(log, out=model, **{kind: True})
    tutor = Tutor(model)

    easiest = sorted(range(65, 200, PARTS), key=lambda item: -group.p_correct[0, item])[:3]
    lucky = ELSEWHERE + record(0, "0" * 13) + [(f"q{item}", 1) for item in easiest]
    with log.open("a", encoding="utf-8") as file:
        for name, answers in (CASES | {"lucky": lucky}).items():
            for step, (question, mark) in enumerate(answers):
                when = f"2027-04-30 {9 + step // 60}:{step % 60:02}:00"
                file.write(f"\n{name},{question},unit {int(question[1:]) % PARTS},{mark},{when}")

    out, page = folder / "next.csv", folder / "class.html"
    days = ["--today", TODAY, "--exam", EXAM] if kind == "review" else []
    words = ["recommend", model, log, "--count", 6, "--out", out, "--page", page, *days]
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, words)))
    assert not stopped.value.code
    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    return Week(kind, group, tutor, page.read_text("utf-8"), rows)


def test_13_of_13_gets_no_more_questions_on_that_topic(week):
    assert week.cells("perfect")[0].verdict == "mastered"
    assert not week.questions("perfect", 0)


def test_every_flagged_topic_gets_a_question(week):
    flagged = {
        (student, topic)
        for student in week.students
        for topic, cell in enumerate(week.cells(student))
        if cell.verdict == "help"
    }
    weak = {(f"s{student}", topic) for student, topic in enumerate(week.group.weak_parts)}
    assert len(flagged & weak) >= 23 and len(flagged - weak) <= 12
    assert all(week.questions(student, topic) for student, topic in flagged)


def test_three_easy_correct_answers_do_not_drop_a_topic(week):
    cell = week.cells("lucky")[0]
    assert (cell.verdict, cell.correct, cell.answers) == ("help", 3, 16)
    assert len(week.questions("lucky", 0)) >= 3


def test_3_of_13_is_flagged_and_gets_most_of_the_week(week):
    cell = week.cells("weak")[0]
    assert cell.verdict == "help" and cell.percent < 45
    reasons = [row["reason"] for row in week.questions("weak", 0)]
    assert len(reasons) > 3
    assert "unit 0 is this student's weakest topic: 3 of 13 correct." in reasons


def test_recent_answers_count_more(week):
    learned, slipped = week.cells("learned")[0], week.cells("slipped")[0]
    assert (learned.correct, learned.answers) == (slipped.correct, slipped.answers) == (15, 25)
    assert learned.verdict == "mastered" and not week.questions("learned", 0)
    assert learned.percent > slipped.percent + 25 and week.questions("slipped", 0)


def test_the_page_the_file_and_the_reasons_agree(week):
    assert len(week.students) == 30
    listed = {
        (student, int(topic)): re.findall(r"q\d+", rest)
        for topic, section in re.findall(r"<h3><bdi>unit (\d)(.*?)</section>", week.html, re.DOTALL)
        for student, rest in re.findall(r'"row"><bdi>(\w+)(.*?)</tr>', section, re.DOTALL)
    }
    for student in week.students:
        cells = week.cells(student)
        assert len(cells) == PARTS
        for topic, cell in enumerate(cells):
            rows = week.questions(student, topic)
            assert cell.questions == [row["question_id"] for row in rows]
            assert listed.get((student, topic)) == (cell.questions if cell.percent < 50 else None)
            assert (cell.verdict == "mastered") == (cell.percent >= 80)
            assert not (rows and cell.verdict == "mastered")
            for reason in (row["reason"] for row in rows):
                assert len(reason.split()) <= 12 and reason.count(".") == 1
                if "correct" in reason:
                    assert f": {cell.correct} of {cell.answers} correct" in reason
                if "weakest" in reason:
                    assert cell.percent == min(other.percent for other in cells)
                if "needs help" in reason:
                    assert cell.verdict == "help"


def test_the_page_gives_the_true_record_its_date_and_its_source(week):
    history = week.group.histories[7]
    for topic, cell in enumerate(week.cells("s7")):
        questions = [f"q{item}" for item in range(topic, 200, PARTS)]
        marks = [correct for question, correct in history if question in questions]
        assert (cell.correct, cell.answers) == (sum(marks), len(marks))
        if week.kind == "course":
            chance = np.mean([week.tutor.predict(history, question) for question in questions])
            assert cell.percent == round(100 * chance)
    assert f'<time datetime="{TODAY if week.kind == "review" else date.today()}">' in week.html
    assert "from the answers in <span><bdi>export.csv</bdi>" in week.html


@pytest.mark.parametrize("kind", ["course", "review"])
def test_most_of_the_week_is_in_the_weak_topic_and_easier_than_is_usual_there(tmp_path, kind):
    _, in_weak, helped, chance = weeks_work(tmp_path, 101, kind)
    assert in_weak > 0.55 and helped == 1
    assert chance > 0.25  # a typical question of the weak topic has 0.2
