import zipfile

import pytest

QUESTIONS = """\
question_id,bundle_id,correct_answer,part
q1,b1,a,1
q2,b2,b,2
q3,b2,c,2
q4,b2,d,2
q5,b5,a,3
"""
LECTURES = "lecture_id,part\nl1,2\nl2,0\nl3,-1\n"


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
