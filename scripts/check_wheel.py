"""Use the built wheel as a new user would, outside the checkout and with no extras.

It runs the README's examples, the submitter's guide and the environments' tests. By default it
installs the newest versions of the dependencies. With --lowest, it installs the lowest versions
that pyproject.toml allows.

    python scripts/check_wheel.py [--lowest] [PYTHON]
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Shell lines that need a clone, a download or an extra are the ones that do not start like this.
RUNNABLE = re.compile(
    r"ednet-gym (?!build|select|study|recommend)(?!.*(cql|--retrain|--dask|mean-of))"
)


def run(*command: object, folder: Path, check: bool = True) -> subprocess.CompletedProcess[str]:
    print("$", *command, flush=True)
    words = list(map(str, command))
    finished = subprocess.run(words, cwd=folder, text=True, capture_output=True)
    if check and finished.returncode:
        sys.exit(finished.stdout + finished.stderr)
    return finished


def follow(page: Path, folder: Path) -> None:
    """Run a page's examples in order. Python that starts with `# name.py` is saved as that file."""
    folder.mkdir()
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "sh":
            for line in filter(RUNNABLE.match, code.splitlines()):
                run("sh", "-c", line, folder=folder)
        elif named := re.match(r"# (\w+\.py)\n", code):
            (folder / named[1]).write_text(code, encoding="utf-8")
        else:
            run("python", "-W", "error", "-c", code, folder=folder)


def lowest_versions() -> list[str]:
    """Each dependency, pinned to its lower bound."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [line.partition(",")[0].replace(">=", "==") for line in project["dependencies"]]


def main(python: str, lowest: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        # By default `build` makes the wheel from the source archive, which checks that too.
        run(sys.executable, "-m", "build", "--outdir", work / "dist", ROOT, folder=work)
        run(python, "-m", "venv", work / "venv", folder=work)
        os.environ["PATH"] = f"{work / 'venv' / 'bin'}{os.pathsep}{os.environ['PATH']}"
        pins = lowest_versions() if lowest else []
        run("pip", "install", "-q", *work.glob("dist/*.whl"), *pins, folder=work)
        run("pip", "check", folder=work)
        versions = "import gymnasium, sys; print(sys.version, 'Gymnasium', gymnasium.__version__)"
        print(run("python", "-c", versions, folder=work).stdout)

        follow(ROOT / "README.md", work / "readme")
        follow(ROOT / "docs" / "leaderboard.md", work / "guide")
        refusal = run("ednet-gym", "bench", "cql", folder=work, check=False)
        if refusal.returncode != 2 or 'pip install ".[d3rlpy]"' not in refusal.stderr:
            sys.exit(f"Without the extra, bench must give the install command: {refusal.stderr}")
        run("ednet-gym", "info", "cql", folder=work)

        tests = ("test_envs.py", "test_course_envs.py")
        for test in tests:
            shutil.copy(ROOT / "tests" / "envs" / test, work)
        run("pip", "install", "-q", "pytest", folder=work)
        print(run("python", "-m", "pytest", "-q", *tests, folder=work).stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", nargs="?", default=sys.executable)
    parser.add_argument("--lowest", action="store_true")
    main(**vars(parser.parse_args()))
