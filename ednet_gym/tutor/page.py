"""The class page, which shows a teacher who needs help where, and what each student gets next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.pages import render
from ednet_gym.suites import topics as verdicts
from ednet_gym.suites.guide import Advice
from ednet_gym.tutor.assignment import Assignment
from ednet_gym.tutor.classroom import StudentPlan
from ednet_gym.tutor.days import local_date

MAX_CELLS = 200_000  # students × topics; a browser is slow to show more
_FILES_NAMED = 5


@dataclass(frozen=True)
class _Cell:
    """One student in one topic."""

    student: str
    percent: int
    correct: int
    answers: int
    needs_help: bool
    mastered: bool
    questions: list[Advice]


def class_page(
    students: Sequence[StudentPlan], assignment: Assignment, model: str, logs: Sequence[str]
) -> str:
    """Render the page. `model` and `logs` are the names that it gives as its source."""
    topics = students[0].plan.topics
    is_answered = np.any([student.plan.topics.answers for student in students], axis=0)
    asked = {str(advice.part) for student in students for advice in student.plan.questions}
    shown = [
        place
        for place, part in enumerate(topics.parts)
        if is_answered[place] or topics.catalog.part_names[part] in asked
    ]
    if len(students) * len(shown) > MAX_CELLS:
        raise EdNetError(
            f"The page would show {len(students):,} students in {len(shown):,} topics, and it has "
            f"room for {MAX_CELLS:,} cells. Give the logs of one class, or leave out "
            f"{option('page')}."
        )
    names = [verdicts.topic_name(topics.catalog, topics.parts[place]) for place in shown]
    rows = [[_cell(student, place) for place in shown] for student in students]
    struggling = []
    for name, column in zip(names, zip(*rows, strict=True), strict=True):
        if cells := [cell for cell in column if cell.needs_help]:
            struggling.append((name, sorted(cells, key=lambda cell: cell.percent)))
    is_timed = not math.isnan(assignment.exam)
    return render(
        "ednet_gym.tutor",
        "class.html",
        today=local_date(assignment.today) if is_timed else date.today(),
        exam=local_date(assignment.exam) if is_timed else None,
        model=model,
        logs=logs[:_FILES_NAMED],
        other_logs=len(logs[_FILES_NAMED:]),
        topics=names,
        hidden_topics=len(topics.parts) - len(shown),
        rows=list(zip(students, rows, strict=True)),
        struggling=sorted(struggling, key=lambda topic: -len(topic[1])),
        verdicts=verdicts,
    )


def _cell(student: StudentPlan, place: int) -> _Cell:
    topics = student.plan.topics
    name = topics.catalog.part_names[topics.parts[place]]
    return _Cell(
        student=student.student_id,
        percent=topics.percents[place],
        correct=topics.correct[place],
        answers=topics.answers[place],
        needs_help=topics.needs_help[place],
        mastered=topics.mastered[place],
        questions=[advice for advice in student.plan.questions if str(advice.part) == name],
    )
