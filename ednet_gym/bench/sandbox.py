"""Running a submitter's code in a bubblewrap sandbox. It needs bubblewrap 0.7.0 or later.

The code has no network, and none of the maintainer's environment variables. It can read Python, the
installed packages and this package, and it can write only to a scratch folder in memory. Its use of
the processor and of other memory is not limited.
"""

import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ednet_gym.core.files import data_path

_PACKAGE = Path(__file__).parent.parent
_SCRATCH = "/tmp"
_SCRATCH_BYTES = 2**30
ENVIRONMENT = {
    "HOME": _SCRATCH,
    "USER": "nobody",  # PyTorch asks for a name
    "PYTHONPATH": str(_PACKAGE.parent),  # the sandbox shows only the package in this folder
    "PYTHONUSERBASE": site.getuserbase(),  # it shows only the installed packages in this one
}


@dataclass(frozen=True)
class Sandbox:
    """The `hidden` folders and the leaderboards stay unreadable, even inside a readable folder."""

    hidden: tuple[Path, ...] = ()

    def command(self, inner: Sequence[str]) -> list[str]:
        readable = _readable()
        covered = list(self._to_cover(readable))
        options = ["--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]
        options += ["--proc", "/proc", "--dev", "/dev", "--chdir", _SCRATCH]
        for scratch in (_SCRATCH, "/dev/shm"):  # the second is for multiprocessing's locks
            options += ["--size", str(_SCRATCH_BYTES), "--tmpfs", scratch]
        for path in map(str, readable):
            options += ["--ro-bind", path, path]
        for path in covered:
            options += ["--tmpfs", path]
        for path in (*covered, "/proc", "/dev", "/"):
            options += ["--remount-ro", path]
        return [shutil.which("bwrap") or "bwrap", *options, "--", *inner]

    def _to_cover(self, readable: list[Path]) -> Iterator[str]:
        """Every path that would show a hidden folder. Links can give one folder several paths."""
        installed = (folder / _PACKAGE.name / "_data" / "leaderboards" for folder in _site())
        hidden = {path.resolve() for path in (*self.hidden, data_path("leaderboards"), *installed)}
        for folder in sorted(filter(Path.is_dir, hidden), reverse=True):  # inner ones first
            for path in readable:
                if folder.is_relative_to(path.resolve()):
                    yield str(path / folder.relative_to(path.resolve()))


def sandbox_problem() -> str | None:
    """Why the sandbox cannot be used here, or None if it can."""
    if not shutil.which("bwrap"):
        return "bubblewrap (bwrap), which runs only on Linux, is not installed."
    command = Sandbox().command([sys.executable, "-c", f"import {_PACKAGE.name}"])
    tried = subprocess.run(
        command, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip()[-300:].rstrip(".")
        return (
            f"bubblewrap fails here: {said}. It must be version 0.7.0 or later, and on Ubuntu it "
            "needs a setting that the manual's page on leaderboards gives."
        )
    return None


def _site() -> list[Path]:
    own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [Path(folder) for folder in (*site.getsitepackages(), *own)]


def _readable() -> list[Path]:
    """The paths that Python needs, without any that lies inside another.

    A whole installation prefix is never given, since it may be a project's folder or a home folder.
    """
    interpreter = Path(sys.executable).resolve()
    prefixes = ("/", "/usr", sys.prefix, sys.base_prefix, interpreter.parent.parent)
    parts = ("bin", "lib", "lib64", "pyvenv.cfg")
    wanted = {Path(prefix, part) for prefix in prefixes for part in parts}
    wanted |= {*_site(), _PACKAGE, Path("/etc/ld.so.cache"), Path("/etc/alternatives")}
    found = set(filter(os.path.exists, wanted))
    return sorted(path for path in found if found.isdisjoint(path.parents))
