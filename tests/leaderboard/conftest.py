import json
import shutil
from pathlib import Path

import pytest

from ednet_gym.cli import main
from ednet_gym.core.formats import file_hash, pack_arrays, read_arrays
from ednet_gym.core.registry import find_task
from ednet_gym.core.suite import SUITES

FIXTURES = Path(__file__).parents[1] / "fixtures"


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    assert not stopped.value.code


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not path.name.startswith(".ednet-gym")}


def edit_json(path, change):
    document = json.loads(path.read_text("utf-8"))
    change(document)
    path.write_text(json.dumps(document))


def forge(path, content):
    """Replace an entry's file and bring its hash up to date, as a careful cheat would.

    `content` is bytes, or a function from the file's arrays to bytes or to other arrays.
    """
    content = content(read_arrays(path, 10**9)) if callable(content) else content
    path.write_bytes(content if isinstance(content, bytes) else pack_arrays(content))
    hashed = {f"{path.stem}_sha256": file_hash(path)}
    edit_json(path.with_name("entry.json"), lambda entry: entry.update(hashed))


@pytest.fixture(scope="session")
def _paper_boards(tmp_path_factory):
    root = shutil.copytree(FIXTURES / "v1-board", tmp_path_factory.mktemp("boards") / "boards")
    shutil.rmtree(root / "retrained")
    run("leaderboard", "update", root)
    shutil.rmtree(root / "older-pages-1")
    return root


@pytest.fixture
def boards(_paper_boards, tmp_path):
    """A folder whose paper's board has one real entry, `first`, not yet retrained."""
    return shutil.copytree(_paper_boards, tmp_path / "boards")


@pytest.fixture
def small_suite(monkeypatch):
    """Registers the suite `small`: these tasks of a bundled one, with one seed."""

    def register(*names, **changes):
        tasks = tuple(map(find_task, names))
        own = {"name": "small", "environments": {}, "seeds": (0,), "tasks": tasks, **changes}
        monkeypatch.setitem(SUITES, "small", type("Small", (type(tasks[0].suite),), own)())
        return SUITES["small"]

    return register


@pytest.fixture
def submit(cli, tmp_path):
    """Submits this source, or a built-in agent, into the folder `boards`."""

    def submit(source, suite, *options, name="mine"):
        agent = source
        if "def train" in source:
            agent = tmp_path / "mine.py"
            agent.write_text(source)
        where = ("--suite", suite, "--into", tmp_path / "boards")
        return cli("submit", agent, "--name", name, "--author", "A", *where, *options)

    return submit
