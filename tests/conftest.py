import gc
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from ednet_gym.cli import main
from ednet_gym.core.registry import register_suite
from ednet_gym.core.suite import SUITES
from ednet_gym.logs import read_steps
from ednet_gym.suites.paper.fit.fitter import PaperFitter
from tests.helpers import write_course
from tests.toy_suite import ToySuite

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


def pytest_sessionstart():
    gc.disable()


def pytest_collection_finish():
    """Keep the garbage collector from searching PyTorch and the other imports again and again."""
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("needs chromium on PATH, or CHROMIUM set to a browser")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(scope="session")
def ednet_dir():
    folder = Path(os.environ.get("EDNET_SAMPLE", ROOT.parent / "shared" / "ednet"))
    if not (folder / "sample").is_dir():
        pytest.skip("needs the real EdNet sample; set EDNET_SAMPLE to its folder")
    return folder


@pytest.fixture(scope="session")
def sample_steps(ednet_dir):
    return read_steps(ednet_dir / "sample", ednet_dir / "contents")


@pytest.fixture(scope="session")
def course(tmp_path_factory):
    """The answer table and the catalog of a generated course."""
    return write_course(tmp_path_factory.mktemp("course"))


@pytest.fixture(scope="session")
def course_model(course, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "course"
    fitter = PaperFitter(features="topic_fam,correct_so_far")
    fitter.build(read_steps(*course), folder, trajectories=True)
    return folder


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        """Whether it was one message with these words, and exit status 2."""
        assert self.status == 2, self.out + self.err
        assert "Traceback" not in self.err
        assert all(word in self.err for word in words), self.err
        return True


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Finished(stopped.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def toy_suite(tmp_path_factory):
    """Registered for one test."""
    suite = ToySuite(tmp_path_factory.mktemp("toy"))
    register_suite(suite)
    yield suite
    del SUITES[suite.name]
    for env_id in suite.environments:
        del gymnasium.registry[env_id]
