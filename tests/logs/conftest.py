import time
import warnings
import zipfile
from itertools import pairwise
from pathlib import Path

import pytest

from ednet_gym.logs import LogWarning, read_steps

QUESTIONS = """\
question_id,bundle_id,correct_answer,part
q1,b1,a,1
q2,b2,b,2
q3,b2,c,2
q4,b2,d,2
q5,b5,a,3
"""
LECTURES = "lecture_id,part\nl1,2\nl2,0\nl3,-1\n"


@pytest.fixture(autouse=True)
def _quietly():
    """In a log of five rows, one row is a large share. The report holds the warnings too."""
    with warnings.catch_warnings(action="ignore", category=LogWarning):
        yield


@pytest.fixture(autouse=True)
def in_zone():
    """Puts the computer in UTC, and gives a function that moves it to another time zone."""
    with pytest.MonkeyPatch.context() as patch:

        def move_to(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        move_to("UTC")
        yield move_to
    time.tzset()


@pytest.fixture(scope="session")
def contents(tmp_path_factory):
    """Bundle b2 has three questions; b1 and b5 have one."""
    folder = tmp_path_factory.mktemp("contents")
    (folder / "questions.csv").write_text(QUESTIONS)
    (folder / "lectures.csv").write_text(LECTURES)
    return folder


@pytest.fixture
def write(tmp_path):
    """Writes a file, or a zip if given a dict of members, and returns its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for member, text in content.items():
                    archive.writestr(member, text)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def as_lists():
    """Steps as plain values that compare with ==. NaN becomes None."""

    def as_lists(steps):
        fields = {**vars(steps.catalog), **vars(steps)}
        return {
            name: [None if value != value else value for value in array.tolist()]
            for name, array in fields.items()
            if hasattr(array, "tolist")
        }

    return as_lists


@pytest.fixture(scope="session")
def cases():
    """Small logs as people bring them. Every row is made up; the headings are real exports'."""
    return Path(__file__).parent / "cases"


@pytest.fixture
def read(cases, write):
    """Reads the cases of these names, or text as a file, with the cases' catalog by default."""

    def read(*logs, contents="questions.csv", **options):
        def path(given, name):
            if not isinstance(given, str):
                return given
            return write(name, given) if "\n" in given else cases / given

        paths = [path(log, f"log{i}.csv") for i, log in enumerate(logs)]
        steps = read_steps(paths, path(contents, "bank.csv"), keep_timestamps=True, **options)
        return Reading(steps)

    return read


class Reading:
    def __init__(self, steps):
        self.steps, self.dropped = steps, steps.report["dropped"]
        self.understood = steps.report["understood"]
        self.notes, self.warnings = (" ".join(self.understood[k]) for k in ("notes", "warnings"))
        ids, names = steps.catalog.item_ids, steps.catalog.part_names
        words = [f"{ids[i]}:{mark}" for i, mark in zip(steps.items, steps.outcomes, strict=True)]
        self.answers = " ".join(words)
        self.by_student = {
            student: " ".join(words[start:end])
            for student, (start, end) in zip(
                steps.student_ids, pairwise(steps.offsets), strict=True
            )
        }
        self.parts = [names[part - 1] for part in steps.catalog.item_parts[steps.items]]
        self.seconds = [None if ms != ms else ms / 1000 for ms in steps.elapsed_ms]
