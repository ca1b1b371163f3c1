"""Planning for a whole class, and writing everyone's next questions to a file."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.files import require_ours, write_ours
from ednet_gym.core.formats import content_hash
from ednet_gym.core.spreadsheets import marked
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.logs import LoggedSteps
from ednet_gym.suites.guide import Guide, Plan
from ednet_gym.tutor.assignment import Assignment
from ednet_gym.tutor.days import local_date
from ednet_gym.tutor.history import HistoryReader

_COLUMNS = ("student_id", "question_id", "part", "level", "propensity", "order_id")
_TIMED_COLUMNS = ("student_id", "question_id", "part", "timestamp", "order_id")
_WORKBOOKS = (".xlsx", ".xls", ".ods")


@dataclass(frozen=True, eq=False)
class StudentPlan:
    """One student's plan. The file and the class page are both written from these."""

    student_id: str
    steps: int  # how many steps the student has logged, even on questions that the model lacks
    day: float  # the day that a timed guide chose for
    plan: Plan


def plan_class(
    guide: Guide,
    steps: LoggedSteps | None,
    roster: Iterable[str],
    assignment: Assignment,
    seed: int | None = None,
    progress: Progress = no_progress,
) -> list[StudentPlan]:
    """Plan for the students in `steps`, and then for those on the `roster` who have no answers."""
    histories = HistoryReader(guide.catalog, guide.timed)
    logged = () if steps is None else histories.split(steps)
    students = {name: (history, length) for name, history, length in logged}
    for name in map(str.strip, roster):
        if not name:
            raise EdNetError("A student's id cannot be blank.")
        students.setdefault(name, (histories.read([]), 0))

    plans: list[StudentPlan] = []
    for name, (history, length) in students.items():
        progress("Recommending", len(plans), len(students))
        # Each student has their own seed, so that equal histories get different draws.
        own_seed = None if seed is None else int(content_hash([seed, name]), 16)
        request = assignment.request(history, own_seed)
        plans.append(StudentPlan(name, length, request.now, guide.plan(history, request)))
    return plans


def next_file(students: Iterable[StudentPlan], timed: bool) -> bytes:
    """Make the CSV file of questions. Once its `correct` column is filled in, it is a log."""
    columns = (*(_TIMED_COLUMNS if timed else _COLUMNS), "p_correct", "reason", "correct")
    text = io.StringIO()
    text.write(",".join(columns) + "\n")
    # Text is always quoted, since a spreadsheet may also split at a semicolon, a tab or a return.
    writer = csv.DictWriter(
        text, columns, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
    )
    for student in students:
        writer.writerows(_rows(student, timed))
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to recognize UTF-8


def _rows(student: StudentPlan, timed: bool) -> Iterator[dict[str, Any]]:
    for order_id, advice in enumerate(student.plan.advice, start=student.steps + 1):
        # A reason may begin with a topic's name, which could look like a formula.
        cells: dict[str, Any] = {
            "student_id": marked(student.student_id),
            "reason": marked(advice.reason),
        }
        if advice.question_id is not None and advice.p_correct is not None:
            cells |= {
                "question_id": marked(advice.question_id),
                "part": marked(str(advice.part)),
                "level": advice.level,
                "propensity": advice.propensity,
                "order_id": order_id,
                "timestamp": str(local_date(student.day)) if timed else None,
                "p_correct": round(advice.p_correct, 3),
            }
        yield cells


def require_outputs(out: Path | None, page: Path | None) -> None:
    """Refuse unusable names for the two files before any work is done."""
    if out and out.suffix.lower() in _WORKBOOKS:
        raise EdNetError(f"`recommend` writes CSV, which would not open as {out}. End it in .csv.")
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise EdNetError(f"A browser would not open the page as {page}. End it in .html.")
    if out and page and out.resolve() == page.resolve():
        raise EdNetError(f"{option('out')} and {option('page')} name the same file.")
    for path in filter(None, (out, page)):
        require_ours(path.parent, [path.name])


def write_output(path: Path, content: bytes | str) -> None:
    write_ours(path.parent, {path.name: content})
