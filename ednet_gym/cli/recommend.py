"""The `recommend` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ednet_gym.cli import common, log_options
from ednet_gym.cli.common import AsJson
from ednet_gym.cli.log_options import Contents
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.tables import Table, counted, percent

if TYPE_CHECKING:
    from ednet_gym.tutor.classroom import StudentPlan


def recommend(
    model: Annotated[str, typer.Argument(help="A folder written by build, or an environment id.")],
    logs: Annotated[
        list[Path] | None,
        typer.Argument(help="The students' answers so far: files, folders or zips."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write the questions to this CSV file instead of printing them."),
    ] = None,
    page: Annotated[
        Path | None,
        typer.Option(help="Write an HTML page that shows who needs help, and the plan."),
    ] = None,
    count: Annotated[int, typer.Option(help="How many questions each student gets.")] = 1,
    exam: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="The date of the exam. A Review model needs it."),
    ] = None,
    today: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help="With a Review model, choose the questions for this day instead of today.",
        ),
    ] = None,
    student: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="Add a student who has no answers yet. You can repeat this."
        ),
    ] = None,
    explore: Annotated[
        float,
        typer.Option(
            help="The probability of choosing the topic and level at random. "
            "A Review model does not take this."
        ),
    ] = 0.0,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Make the random choices repeatable.")
    ] = None,
    policy: Annotated[
        Path | None,
        typer.Option(
            help="Follow your own policy, which is a .npy file of actions or probabilities. "
            "A Review model does not take this."
        ),
    ] = None,
    contents: Contents = None,
    as_json: AsJson = False,
    column: log_options.Column = None,
    encoding: log_options.Encoding = None,
    pass_mark: log_options.PassMark = None,
    skip_bad: log_options.SkipBad = False,
    dates: log_options.Dates = None,
    cells: log_options.Cells = None,
    sheet: log_options.Sheet = None,
    quizzes: log_options.Quizzes = None,
) -> None:
    """Choose every student's next questions."""
    from ednet_gym.logs import describe
    from ednet_gym.tutor import classroom
    from ednet_gym.tutor.assignment import Assignment
    from ednet_gym.tutor.page import class_page
    from ednet_gym.tutor.serving import open_guide

    reading = log_options.read_options(
        column, encoding, pass_mark, skip_bad, dates, cells, sheet, quizzes
    )
    if not logs and not student:
        raise EdNetError("Give logs of the students' answers, or name new students with --student.")
    classroom.require_outputs(out, page)
    guide = open_guide(model, policy)
    assignment = Assignment.checked(guide.timed, count, explore, exam, today)
    with common.progress_display() as progress, log_options.printed_warnings():
        steps = None
        if logs:
            catalog = contents or guide.catalog
            steps = log_options.read_steps(logs, catalog, reading, progress, guide.timed)
        students = classroom.plan_class(guide, steps, student or (), assignment, seed, progress)
    # The page is made first, so that nothing is written if it is too large.
    sources = Path(model).resolve().name, [path.resolve().name for path in logs or ()]
    html = class_page(students, assignment, *sources) if page else ""

    blocks: list[Table | str] = [common.lines(*describe(steps.report))] if steps else []
    if out:
        classroom.write_output(out, classroom.next_file(students, guide.timed))
        blocks.append(common.lines(_summary(out, students)))
    elif not as_json:
        blocks.append(_table(students))
    if notes := _notes(students, count):
        blocks.append(common.lines(*notes))
    if page:
        classroom.write_output(page, html)
        blocks.append(common.lines(f"Wrote {page}."))
    advice = [
        {"student_id": one.student_id} | vars(advice)
        for one in students
        for advice in one.plan.advice
    ]
    common.show(as_json, {"students": advice, "logs": steps.report if steps else None}, blocks)


def _summary(out: Path, students: "list[StudentPlan]") -> str:
    sizes = [len(one.plan.questions) for one in students if one.plan.questions]
    questions = counted(sum(sizes), "question")
    return f"Wrote {out}, with {questions} for {counted(len(sizes), 'student')}."


def _notes(students: "list[StudentPlan]", count: int) -> list[str]:
    """Say who got less than was asked for, and why."""
    sizes = [len(one.plan.questions) for one in students]
    notes = []
    if finished := sizes.count(0):
        notes.append(f"{counted(finished, 'student')} finished the course and got no questions.")
    if short := sum(0 < size < count for size in sizes):
        notes.append(
            f"{counted(short, 'student')} got fewer than {count:,} questions, because the topics "
            "left to learn have no more."
        )
    return notes


def _table(students: "list[StudentPlan]") -> Table:
    cells = [
        [
            one.student_id,
            advice.question_id or "–",
            "–" if advice.part is None else str(advice.part),
            percent(advice.p_correct),
            advice.reason,
        ]
        for one in students
        for advice in one.plan.advice
    ]
    columns = ("Student", "Question", "Topic", "Chance correct", "Reason")
    notes = ["Add --out next.csv to write these to a file in which you can enter the answers."]
    return Table("Next questions", columns, cells, notes, text_columns=5)
