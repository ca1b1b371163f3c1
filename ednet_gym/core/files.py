"""Writing files so that a crash leaves the old ones whole, and nobody else's are replaced.

Every file is written under a hidden `.partial` name and then renamed. `write_ours` also keeps a
ledger in the folder, with the hash of each file that it wrote. A file that is not in the ledger,
or no longer has that hash, is somebody's work and is never replaced.
"""

import hashlib
import os
import re
import shutil
import socket
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.formats import file_hash, json_text, read_json

LOCK = ".ednet-gym.lock"
LEDGER = ".ednet-gym.json"
# The name says who is writing the file, so that a later command can tell if it was abandoned.
_PARTIAL = re.compile(r"\.(?P<computer>[0-9a-f]{8})(?P<process>[0-9a-f]{8})[0-9a-f]{16}\.partial")
_ABANDONED_AFTER = 86_400  # seconds


def require_folder(path: Path | None) -> None:
    """Refuse this folder, before any work is done, if a file is in its way."""
    if path is not None:
        existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        if not existing.is_dir():
            raise EdNetError(f"{existing} is a file. Choose a folder to write to.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and hold its lock. The holder may take the lock again."""
    from filelock import FileLock  # slow to import, and only writers need it

    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder.resolve() / LOCK, is_singleton=True))
        except OSError as error:
            raise EdNetError(f"Could not write {folder}: {error.strerror or error}.") from error
        yield


@contextmanager
def staging(target: Path) -> Iterator[Path]:
    """Give an unused hidden name beside `target`, and remove whatever is left there afterwards.

    A command that is killed cannot do that, so this also removes what such commands have left.
    """
    target = target.absolute()
    staged = target.parent / f".{_this_computer()}{os.getpid():08x}{os.urandom(8).hex()}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        for path in filter(_is_abandoned, target.parent.glob(".*.partial")):
            _remove(path)
        yield staged
    except OSError as error:
        raise EdNetError(f"Could not write {target}: {error.strerror or error}.") from error
    finally:
        _remove(staged)


def _this_computer() -> str:
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"


def _is_abandoned(path: Path) -> bool:
    """Whether this is a partial file whose process has ended, or that nobody has touched for a day.

    Only the age can tell on a shared disk, where the writer may be on another computer.
    """
    import psutil  # slow to import, and seldom needed

    if not (name := _PARTIAL.fullmatch(path.name)):
        return False
    if name["computer"] == _this_computer() and not psutil.pid_exists(int(name["process"], 16)):
        return True
    try:
        return time.time() - path.stat().st_mtime > _ABANDONED_AFTER
    except FileNotFoundError:  # its writer has just finished
        return False


def _remove(path: Path) -> None:
    """Remove a partial file or folder if we can. Failing to do so must not stop a command."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


@contextmanager
def replacing(contents: Mapping[Path, bytes | str]) -> Iterator[None]:
    """Write every file under a temporary name. After the block, rename them, last one first.

    If a rename fails, those before it are undone.
    """
    with ExitStack() as stack:
        staged, backups = {}, {}
        for path, content in contents.items():
            staged[path] = stack.enter_context(staging(path))
            _write(staged[path], content)
            if len(contents) > 1 and path.exists():
                backups[path] = shutil.copyfile(path, stack.enter_context(staging(path)))
        yield
        with ExitStack() as undo:
            for path in reversed(staged):
                staged[path].replace(path)
                if path in backups:
                    undo.callback(backups[path].replace, path)
                elif len(contents) > 1:
                    undo.callback(path.unlink)
            undo.pop_all()


def write_files(contents: Mapping[Path, bytes | str]) -> None:
    """Replace the files, but none of them unless all could be written."""
    with replacing(contents):
        pass


def write_folder(folder: Path, contents: Mapping[str, bytes | str]) -> None:
    """Create a folder that appears with all its files or not at all."""
    with staging(folder) as staged:
        staged.mkdir()
        for name, content in contents.items():
            _write(staged / name, content)
        staged.rename(folder)


def is_ours(folder: Path, name: str) -> bool:
    """Whether the file with this name in the folder is still exactly as `write_ours` left it."""
    return _matches(folder / name, _ledger(folder).get(name, []))


def require_ours(folder: Path, names: Iterable[str]) -> None:
    """Refuse to go on if writing these files would destroy someone's work."""
    require_folder(folder)
    ledger = _ledger(folder)
    for name in names:
        if os.path.lexists(folder / name) and not _matches(folder / name, ledger.get(name, [])):
            raise EdNetError(
                f"{folder / name} was not written by ednet-gym, or has been changed since, so it "
                "is not replaced. Move it, or write somewhere else."
            )


def write_ours(
    folder: Path,
    contents: Mapping[str, bytes | str],
    *,
    prune: Callable[[str], object] | None = None,
    adopt: Collection[str] = (),
) -> None:
    """Write these files into the folder, replacing only files of ours, and record them as ours.

    Args:
        folder: The folder that holds the files and the ledger.
        contents: The content of each file, by its name in the folder.
        prune: Tells which names belong to this kind of output. Files of ours with such names are
            removed unless they are written now, and so is every partial file.
        adopt: The names of files that may be replaced although the ledger lacks them.
    """
    written = {name: [hashlib.sha256(_bytes(data)).hexdigest()] for name, data in contents.items()}
    # Without the lock, two writers would each drop the other's files from the ledger.
    with locked(folder):
        require_ours(folder, contents.keys() - adopt)
        ledger = _ledger(folder)
        ledger |= {name: [file_hash(folder / name)] for name in adopt if (folder / name).is_file()}
        # Both hashes are recorded first, so that after a crash either version counts as ours.
        either = {name: sorted({*ledger.get(name, []), *new}) for name, new in written.items()}
        write_files({folder / LEDGER: json_text(ledger | either)})
        write_files({folder / name: data for name, data in contents.items()})
        if prune:
            for name in filter(prune, ledger.keys() - written):
                if _matches(folder / name, ledger.pop(name)):
                    (folder / name).unlink()
            for path in folder.iterdir():
                if _PARTIAL.fullmatch(path.name):
                    _remove(path)
        write_files({folder / LEDGER: json_text(ledger | written)})


def is_bookkeeping(path: Path) -> bool:
    """Whether this is a lock, a ledger or a file that was being written."""
    return path.name in (LOCK, LEDGER) or bool(_PARTIAL.fullmatch(path.name))


def data_path(name: str) -> Path:
    """Find a file or folder that lies at the top of a clone, but inside the package in a wheel."""
    package = Path(__file__).parent.parent
    return package / "_data" / name if (package / "_data").is_dir() else package.parent / name


def _ledger(folder: Path) -> dict[str, list[str]]:
    """Read the folder's ledger. A missing or damaged one counts as empty.

    The folder may have come from a stranger, so names that lead out of it are ignored.
    """
    with suppress(ValueError, AttributeError, TypeError):
        root = folder.resolve()
        return {
            name: list(map(str, hashes))
            for name, hashes in read_json(folder / LEDGER).items()
            if (root / name).resolve().is_relative_to(root)
        }
    return {}


def _matches(path: Path, hashes: Collection[str]) -> bool:
    return bool(hashes) and path.is_file() and file_hash(path) in hashes


def _bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _write(path: Path, content: bytes | str) -> None:
    with path.open("wb") as file:
        file.write(_bytes(content))
        file.flush()
        os.fsync(file.fileno())
