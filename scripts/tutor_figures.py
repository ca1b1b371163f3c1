"""Measure the figures of docs/tutor.md: python scripts/tutor_figures.py [LOGS CONTENTS]

Given EdNet's logs and contents, it also checks the predictions on held-out students.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

import ednet_gym
from ednet_gym.core.actions import LECTURE
from ednet_gym.core.arrays import offsets_of, ranges
from ednet_gym.core.types import Array
from ednet_gym.logs import LoggedSteps, read_steps
from ednet_gym.suites.course.fit.fitter import CourseFitter
from ednet_gym.suites.course.fit.histories import MAX_ANSWERS
from ednet_gym.suites.metrics import auc, folds_of
from ednet_gym.tutor import Tutor
from ednet_gym.tutor.assignment import Assignment
from ednet_gym.tutor.classroom import plan_class
from ednet_gym.tutor.serving import open_guide

History = list[tuple[str, bool]]

PARTS = 5  # of a simulated class
_HEADER = "student_id,question_id,part,correct"
_FIRST_ANSWER = datetime(2027, 4, 1, 9)
TODAY, EXAM = "2027-05-01", "2027-06-01"


def held_out_predictions(steps: LoggedSteps, folder: Path, every: int = 1) -> tuple[Array, Array]:
    """Fit half of the students, and predict the others' answers, each from their earlier ones."""
    is_fitted = folds_of(len(steps.student_ids), 2) == 0
    CourseFitter(onboarding=True).build(_of_students(steps, is_fitted), folder)
    tutor, random = Tutor(folder), np.random.default_rng(0)
    predicted, real = [], []
    for student in np.flatnonzero(~is_fitted):
        rows = np.arange(steps.offsets[student], steps.offsets[student + 1])
        rows = rows[steps.outcomes[rows] != LECTURE][:MAX_ANSWERS]
        ids, outcomes = steps.catalog.item_ids[steps.items[rows]], steps.outcomes[rows].tolist()
        history = list(zip(ids, outcomes, strict=True))
        for done in range(random.integers(every), len(history), every):
            predicted.append(tutor.predict(history[:done], ids[done]))
            real.append(outcomes[done])
    return np.array(predicted), np.array(real, dtype=bool)


def quartiles(predicted: Array, real: Array) -> list[tuple[float, float]]:
    """The mean prediction and the real accuracy in each quarter of the predictions."""
    groups = np.array_split(np.argsort(predicted, kind="stable"), 4)
    return [(predicted[group].mean(), real[group].mean()) for group in groups]


def _of_students(steps: LoggedSteps, chosen: Array) -> LoggedSteps:
    lengths = np.diff(steps.offsets)[chosen]
    rows = ranges(steps.offsets[:-1][chosen], lengths)
    by_student = ("student_ids", "has_times", "has_changes", "has_materials")
    by_step = ("items", "outcomes", "elapsed_ms", "explanations", "changes")
    columns = {name: getattr(steps, name)[chosen] for name in by_student}
    columns |= {name: getattr(steps, name)[rows] for name in by_step}
    return replace(steps, offsets=offsets_of(lengths), **columns)


def learning_class(folder: Path, students: int = 200) -> dict[str, float]:
    """Measure how much of a simulated class masters a new skill, under each way of choosing.

    Students know two skills from the start, and get 85% of those questions right. On the third they
    get 20% right until they master it, and 85% after. Each question on it has a 10% chance of
    bringing that about. Both models are fitted to a class that got random questions. Each student
    has time for 60 questions.
    """
    random = np.random.default_rng(0)
    skills = {f"{skill}{n}": skill for skill in ("add", "subtract", "divide") for n in range(20)}
    questions = list(skills)

    def teach(choose: Callable[[History], str | None]) -> tuple[History, bool]:
        history: History = []
        has_mastered = False
        while len(history) < 60 and (question := choose(history)):
            is_new = skills[question] == "divide" and not has_mastered
            history.append((question, random.random() < (0.2 if is_new else 0.85)))
            has_mastered |= is_new and random.random() < 0.1
        return history, has_mastered

    def share_mastering(choose: Callable[[History], str | None]) -> float:
        return float(np.mean([teach(choose)[1] for _ in range(students)]))

    logged = [teach(lambda _: str(random.choice(questions))) for _ in range(students)]
    rows = [
        f"s{student},{question},{skills[question]},{int(correct)}"
        for student, (history, _) in enumerate(logged)
        for question, correct in history
    ]
    (folder / "class.csv").write_text("\n".join([_HEADER, *rows]), "utf-8")
    ednet_gym.build(folder / "class.csv", out=folder / "course", course=True)
    ednet_gym.build(folder / "class.csv", out=folder / "paper")
    optimum = ednet_gym.policy_iteration(ednet_gym.load_mdp(folder / "paper")).policy
    course, paper = Tutor(folder / "course"), Tutor(folder / "paper", optimum)
    return {
        "random questions": float(np.mean([has_mastered for _, has_mastered in logged])),
        "the paper's optimum": share_mastering(lambda h: paper.next_question(h).question_id),
        "a Course": share_mastering(lambda h: course.next_question(h).question_id),
    }


@dataclass(frozen=True, eq=False)
class SimulatedClass:
    """A generated class. The question `q7` is item 7, and its part is 7 mod 5."""

    p_correct: Array  # the truth, by student and question
    histories: list[History]
    weak_parts: Array  # one a student

    @classmethod
    def of(cls, seed: int, weak: bool, students: int = 30, answers: int = 70) -> "SimulatedClass":
        """Each student answers random ones of 200 questions, whose easiness has the deviation 0.8.

        With `weak`, a student gets 20% correct in one part and 70% in the others. Without, they
        have one ability, normal with the mean 0.4 and the deviation 0.7.
        """
        random = np.random.default_rng(seed)
        parts, weak_parts = np.arange(200) % PARTS, np.arange(students) % PARTS
        # The factor keeps those shares correct on average over the questions.
        by_part = 1.13 * logit(np.where(parts == weak_parts[:, None], 0.2, 0.7))
        ability = by_part if weak else random.normal(0.4, 0.7, (students, 1))
        p_correct = expit(ability + random.normal(0, 0.8, len(parts)))
        histories = [
            [(f"q{item}", random.random() < p[item]) for item in random.permutation(200)[:answers]]
            for p in p_correct
        ]
        return cls(p_correct, histories, weak_parts)

    def write(self, path: Path) -> Path:
        rows = [
            f"s{student},{question},unit {int(question[1:]) % PARTS},{int(correct)},"
            f"{_FIRST_ANSWER + step * timedelta(hours=9)}"
            for student, history in enumerate(self.histories)
            for step, (question, correct) in enumerate(history)
        ]
        path.write_text("\n".join([f"{_HEADER},timestamp", *rows]), "utf-8")
        return path

    def tutor(self, folder: Path) -> Tutor:
        ednet_gym.build(self.write(folder / "c.csv"), out=folder / "c", course=True, force=True)
        return Tutor(folder / "c")


def weak_part(folder: Path, seeds: range) -> Array:
    """The mean prediction and the truth (columns), in the weak part and in another (rows)."""
    found = []
    for seed in seeds:
        group = SimulatedClass.of(seed, weak=True)
        tutor = group.tutor(folder)
        for history, truth, weak in zip(
            group.histories, group.p_correct, group.weak_parts, strict=True
        ):
            asked = {question for question, _ in history}
            for part in (weak, (weak + 1) % PARTS):
                new = [item for item in range(part, 200, PARTS) if f"q{item}" not in asked][:8]
                predicted = [tutor.predict(history, f"q{item}") for item in new]
                found.append((np.mean(predicted), truth[new].mean()))
    return np.reshape(found, (-1, 2, 2)).mean(axis=0)


def served_questions(folder: Path, seeds: range, weak: bool) -> Array:
    """For each of five questions served to each student: its level, prediction and truth."""
    found = []
    for seed in seeds:
        group = SimulatedClass.of(seed, weak)
        tutor = group.tutor(folder)
        for history, truth in zip(group.histories, group.p_correct, strict=True):
            for advice in tutor.next_questions(history, 5):
                item = int(str(advice.question_id)[1:])
                found.append((advice.level, advice.p_correct, truth[item]))
    return np.array(found)


def weeks_work(folder: Path, seed: int, kind: str) -> tuple[float, ...]:
    """Plan six questions for each student of a class in which everyone has one weak part.

    Returns the share of the questions in the part estimated to be weakest, the share in the truly
    weak part, the share of flagged parts that get a question, and the true chance of success.
    """
    group = SimulatedClass.of(seed, weak=True)
    log, is_review = group.write(folder / "week.csv"), kind == "review"
    with warnings.catch_warnings(action="ignore"):  # a Review fit says that it saw no repeats
        ednet_gym.build(log, out=folder / kind, course=not is_review, review=is_review, force=True)
    days = (EXAM, TODAY) if is_review else (None, None)
    assignment = Assignment.checked(is_review, 6, 0, *days)
    steps = read_steps(log, keep_timestamps=True)
    in_weakest, in_weak, helped, chances = [], [], [], []
    for student in plan_class(open_guide(folder / kind), steps, [], assignment):
        number, topics = int(student.student_id[1:]), student.plan.topics
        items = np.array([int(str(one.question_id)[1:]) for one in student.plan.questions])
        in_weakest += list(items % PARTS == topics.chances.argmin())
        in_weak += list(items % PARTS == group.weak_parts[number])
        helped += list(np.isin(np.flatnonzero(topics.needs_help), items % PARTS))
        chances += list(group.p_correct[number, items])
    return tuple(float(np.mean(values)) for values in (in_weakest, in_weak, helped, chances))


def main(folder: Path, logs: list[str]) -> None:
    for chooser, share in learning_class(folder).items():
        print(f"Mastered the learnable skill with {chooser}: {share:.0%}")
    for part, (predicted, truth) in zip(
        ("weak", "other"), weak_part(folder, range(100, 120)), strict=True
    ):
        print(f"In a student's {part} part: predicted {predicted:.3f}, true {truth:.3f}")
    for weak in (False, True):
        _, predicted, truth = served_questions(folder, range(100, 120), weak).mean(axis=0)
        print(f"Served, with weak={weak}: predicted {predicted:.3f}, true {truth:.3f}")
    for kind in ("course", "review"):
        figures = np.mean([weeks_work(folder, seed, kind) for seed in range(100, 110)], axis=0)
        in_weakest, in_weak, helped, chance = figures
        print(
            f"A week with a {kind} model: {in_weakest:.0%} of the questions are in the estimated "
            f"weakest topic, {in_weak:.0%} in the truly weak one, {helped:.0%} of the flagged "
            f"topics get a question, and the true chance is {chance:.0%}"
        )
    if logs:
        predicted, real = held_out_predictions(read_steps(*logs), folder / "half")
        print(f"AUC on {len(real):,} held-out answers: {auc(predicted, real):.3f}")
        for mean, accuracy in quartiles(predicted, real):
            print(f"Predicted {mean:.3f}, real {accuracy:.3f}")


if __name__ == "__main__":
    if len(sys.argv) not in (1, 3):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        main(Path(work), sys.argv[1:])
