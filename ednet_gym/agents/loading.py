"""Runs a user's Python file, and the files beside it that it imports."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from ednet_gym.core.errors import EdNetError

# A file's own name may be taken or not importable, so every file runs under this one.
USER_MODULE = "ednet_gym.agents.user_file"
# The environment variable that tells a spawned process which file that module stands for.
USER_FILE = "EDNET_USER_FILE"


def load_function(source: bytes, path: Path, name: str, signature: str) -> Any:
    """Run a user's file as a fresh module, and return its function `name`."""
    module = sys.modules[USER_MODULE] = ModuleType(USER_MODULE)
    run_source(source, path, module.__dict__)
    function = getattr(module, name, None)
    if not callable(function):
        raise EdNetError(f"{path.name} defines no function {name}({signature}).")
    return function


def run_source(source: bytes, path: Path, namespace: dict[str, Any]) -> None:
    namespace["__file__"] = str(path)
    exec(compile(decode_source(source), str(path), "exec", dont_inherit=True), namespace)


@contextmanager
def beside(path: Path) -> Iterator[None]:
    """Let a file import from its own folder, as a script can.

    Afterwards those modules are forgotten, so that no state carries over to the next run.
    """
    folder, loaded_before = path.parent, set(sys.modules)
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        loaded = set(sys.modules) - loaded_before
        from_folder = {name for name in loaded if "." not in name and _is_from(folder, name)}
        for name in loaded:
            if name.partition(".")[0] in from_folder:
                del sys.modules[name]
        if str(folder) in sys.path:
            sys.path.remove(str(folder))


def _is_from(folder: Path, name: str) -> bool:
    """Whether the loaded module `name` is a file or a package in `folder`."""
    attributes = getattr(sys.modules[name], "__dict__", {})
    places = [attributes.get("__file__"), *attributes.get("__path__", ())]
    return str(folder / f"{name}.py") in places or str(folder / name) in places
