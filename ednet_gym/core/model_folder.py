"""Reading and writing a model's folder, which holds `model.json` and the .npz files it names."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.files import (
    is_bookkeeping,
    is_ours,
    locked,
    require_folder,
    require_ours,
    write_ours,
)
from ednet_gym.core.formats import (
    content_hash,
    file_hash,
    json_text,
    pack_arrays,
    read_arrays,
    read_json,
)
from ednet_gym.core.types import Array

FORMAT_VERSION = 3
TABLES = "tables"  # the paper's kind of model; format version 1 had no other, and names none
MANIFEST = "model.json"
MAX_UNPACKED_BYTES = 4 << 30

_ARRAY_FILE = re.compile(r"[a-z]+-[0-9a-f]{16}\.npz")


@dataclass(frozen=True, eq=False)
class ModelFolder:
    """A folder whose manifest has been read and checked."""

    path: Path
    manifest: dict[str, Any]

    @property
    def provenance(self) -> dict[str, Any]:
        return dict(self.manifest["provenance"])

    @property
    def kind(self) -> str:
        """The kind of model. The manifest keeps the model's settings under this name."""
        return str(self.manifest.get("kind", TABLES))

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.manifest[self.kind])

    def has(self, group: str) -> bool:
        return group in self.manifest["files"]

    def arrays(self, group: str) -> dict[str, Array]:
        checksum = self.manifest["files"][group]
        path = self.path / _array_file(group, checksum)
        if not path.is_file():
            raise _damaged(self.path, f"{path.name} is missing")
        if file_hash(path) != checksum:
            raise _damaged(self.path, f"{path.name} does not match its checksum")
        return read_arrays(path, MAX_UNPACKED_BYTES)


def open_model(folder: Path) -> ModelFolder:
    if not (folder / MANIFEST).is_file():
        cause = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise EdNetError(f"{folder} {cause}. A model is a folder written by `ednet-gym build`.")
    paths = [p for p in folder.iterdir() if p.name == MANIFEST or _ARRAY_FILE.fullmatch(p.name)]
    stats = map(Path.stat, sorted(paths))
    return _read_folder(
        folder, tuple((s.st_ino, s.st_size, s.st_ctime_ns, s.st_mtime_ns) for s in stats)
    )


# Models are immutable, so a process shares one copy for as long as its files are untouched.
@lru_cache(maxsize=12)
def _read_folder(folder: Path, stamps: object) -> ModelFolder:
    manifest = read_json(folder / MANIFEST)
    if not isinstance(manifest, dict) or "format_version" not in manifest:
        raise _damaged(folder, f"{MANIFEST} has no format version")
    if manifest["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise EdNetError(
            f"{folder} has format version {manifest['format_version']!r}, and this release reads "
            f"up to version {FORMAT_VERSION}. Upgrade ednet-gym."
        )
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    if manifest.get("checksum") != content_hash(content):
        raise _damaged(folder, f"{MANIFEST} does not match its checksum")
    if not all(isinstance(manifest.get(key), dict) for key in ("files", "provenance")):
        raise _damaged(folder, f"{MANIFEST} lacks its files or its provenance")
    return ModelFolder(folder, manifest)


def require_writable(folder: Path, force: bool) -> None:
    """Refuse a folder that is in use, before any work is done. A killed build's files may stay."""
    require_folder(folder)
    for path in folder.iterdir() if folder.is_dir() and not force else ():
        is_left_over = _ARRAY_FILE.fullmatch(path.name) and is_ours(folder, path.name)
        if not (is_left_over or is_bookkeeping(path)):
            raise EdNetError(
                f"{folder} already exists. Choose another folder, or replace its model with "
                f"{option('force=True', '--force')}."
            )
    if not _model_files(folder):
        require_ours(folder, [MANIFEST])


def save_folder(
    folder: Path,
    kind: str,
    settings: Mapping[str, Any],
    groups: Mapping[str, Mapping[str, Array]],
    provenance: Mapping[str, Any],
    force: bool = False,
) -> None:
    """Write a manifest and its groups of arrays. A crash leaves the old model or the new.

    Array files are named after their checksums, so they never replace an older model's. The new
    model takes over in a single step, when its manifest is renamed into place.
    """
    packed = {group: pack_arrays(arrays) for group, arrays in groups.items()}
    checksums = {group: hashlib.sha256(data).hexdigest() for group, data in packed.items()}
    content = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        kind: dict(settings),
        "files": checksums,
        "provenance": dict(provenance),
    }
    files: dict[str, bytes | str] = {
        MANIFEST: json_text({"checksum": content_hash(content), **content}),
        **{_array_file(group, checksums[group]): data for group, data in packed.items()},
    }
    # The check is made under the lock, or two builds could both find the folder empty.
    with locked(folder):
        require_writable(folder, force)
        write_ours(folder, files, prune=_ARRAY_FILE.fullmatch, adopt=_model_files(folder))


def _model_files(folder: Path) -> list[str]:
    """List the files of the model in the folder, if there is one."""
    try:
        checksums = open_model(folder).manifest["files"]
    except EdNetError:
        return []
    names = (_array_file(group, checksum) for group, checksum in checksums.items())
    return [MANIFEST, *filter(_ARRAY_FILE.fullmatch, names)]


def _array_file(group: str, checksum: str) -> str:
    return f"{group}-{checksum[:16]}.npz"


def _damaged(folder: Path, cause: str) -> EdNetError:
    return EdNetError(
        f"The model in {folder} is damaged: {cause}. Copy it again, or delete it and build anew."
    )
