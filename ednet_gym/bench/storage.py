"""The folder in which finished runs are kept, so that a sweep can be resumed.

Each run is one .npz file. It holds the policy's record, and the run's result as JSON.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.files import require_folder, write_files
from ednet_gym.core.formats import content_hash, pack_arrays, read_arrays
from ednet_gym.core.scorer import PolicyRecord
from ednet_gym.core.spaces import MAX_PAIRS

_SUFFIX = ".run.npz"


def require_resumable(folder: Path | None, resume: bool, fresh: bool) -> None:
    """Refuse a folder that holds runs, unless the user says whether to reuse them.

    We cannot see everything that an agent depends on, so only the user knows if they still hold.
    """
    resuming, restarting = option("resume=True", "--resume"), option("fresh=True", "--fresh")
    if resume and fresh:
        raise EdNetError(f"Give {resuming} or {restarting}, not both.")
    if resume and folder is None:
        raise EdNetError(f"{resuming} needs the folder that holds the runs, and none is given.")
    require_folder(folder)
    if folder and not (resume or fresh) and any(folder.glob(f"*{_SUFFIX}")):
        raise EdNetError(
            f"{folder} holds earlier runs. Give {restarting} to train again, or {resuming} to "
            "reuse them, if nothing that the agent imports or reads has changed."
        )


def file_name(agent_name: str, key: str) -> str:
    """The first part of a name tells the agent, so that all of its runs can be deleted."""
    return f"{content_hash(agent_name)[:12]}-{key}{_SUFFIX}"


def delete_runs(folder: Path, agent_names: Iterable[str]) -> None:
    for name in agent_names:
        for path in folder.glob(file_name(name, "*")):
            path.unlink()


def write_run(path: Path, result: Mapping[str, Any], record: PolicyRecord) -> None:
    write_files({path: pack_arrays({"header": json.dumps(result), **record})})


def read_run(path: Path) -> tuple[Any, PolicyRecord]:
    """Return what `write_run` was given."""
    record = read_arrays(path, max_bytes=16 * MAX_PAIRS)
    return json.loads(record.pop("header").item()), record
