"""Time the tutor on a history of 200 answers, beside pandas merely reading that history."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from ednet_gym.tutor import Tutor
from ednet_gym.tutor.serving import open_guide
from perf.timing import medians, report, seconds

ANSWERS = 200
STUDENTS = 100
MODEL = "EdNet/Course-Original-v0"

History = list[tuple[str, bool, float]]


def tutoring() -> None:
    tutor, histories = Tutor(MODEL), _histories()
    texts = [pd.DataFrame(history).to_csv() for history in histories]
    times = medians(
        {
            "ours": partial(_per_student, tutor.next_question, histories),
            "pandas": partial(_per_student, _read_csv, texts),
        }
    )
    report(
        f"The next question after {ANSWERS} answers, `{MODEL}`",
        f"{times['ours'] * 1000:.2f} ms",
        f"pandas reading those answers, {times['pandas'] * 1000:.2f} ms",
        times["pandas"] / times["ours"],
    )


def _histories() -> list[History]:
    """Generate students who get 60% of random questions right, so that none has finished."""
    catalog, random = open_guide(MODEL).catalog, np.random.default_rng(0)
    shape = (STUDENTS, ANSWERS)
    questions = random.choice(catalog.item_ids[~catalog.is_lecture], shape).tolist()
    correct, times = (random.random(shape) < 0.6).tolist(), random.uniform(5e3, 4e4, shape).tolist()
    return [list(zip(*row, strict=True)) for row in zip(questions, correct, times, strict=True)]


def _read_csv(text: str) -> object:
    return pd.read_csv(io.StringIO(text))


def _per_student(work: Callable[..., object], inputs: list[History] | list[str]) -> float:
    return seconds(lambda: [work(each) for each in inputs]) / len(inputs)
