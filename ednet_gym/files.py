"""Writing files so that a crash leaves the old ones whole, and reading arrays from strangers."""

import hashlib
import io
import json
import math
import os
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ednet_gym._types import Array
from ednet_gym.errors import EdNetError

# What NumPy and zipfile raise on bytes that are not what they claim to be.
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def data_path(name: str) -> Path:
    """A file or folder that is at the top of a clone, and inside the package in a wheel."""
    package = Path(__file__).parent
    return package / "_data" / name if (package / "_data").is_dir() else package.parent / name


@contextmanager
def staging(target: Path) -> Iterator[Path]:
    """An unused hidden name beside `target`. Whatever is still there afterwards is removed."""
    target = target.absolute()
    staged = target.parent / f".{os.urandom(16).hex()}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield staged
    except OSError as error:
        raise EdNetError(f"Could not write {target}: {error.strerror or error}.") from error
    finally:
        if staged.is_dir():
            shutil.rmtree(staged, ignore_errors=True)
        elif staged.exists():
            staged.unlink()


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


def _write(path: Path, content: bytes | str) -> None:
    with path.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(*parts: Any) -> str:
    """SHA-256 of arrays and JSON values, the same on any platform and however they were stored."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            plain = np.ascontiguousarray(part, dtype=part.dtype.newbyteorder("<"))
            digest.update(f"{plain.dtype.str}{plain.shape}".encode())
            digest.update(plain.data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()


def json_text(value: Any) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise EdNetError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise EdNetError(f"{path} is damaged: it is not valid JSON ({error}).") from error


def pack_arrays(arrays: Mapping[str, Any], uncompressed: Collection[str] = ()) -> bytes:
    """The bytes of an .npz file. Light compression: large models are written on every build."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compresslevel=1) as archive:
        for name, array in arrays.items():
            plain = name in uncompressed
            archive.compression = zipfile.ZIP_STORED if plain else zipfile.ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def read_arrays(path: Path, max_bytes: int) -> dict[str, Array]:
    """The arrays of an .npz file, refusing pickles and more than `max_bytes` unpacked."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _require_size(sum(member.file_size for member in members), max_bytes)
        arrays = {}
        for member in members:
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = _read_npy(file, member.file_size)
        return arrays


def read_array(path: Path, max_bytes: int) -> Array:
    """The array of an .npy file, refusing pickles and more than `max_bytes`."""
    with _reading(path), path.open("rb") as file:
        size = path.stat().st_size
        _require_size(size, max_bytes)
        return _read_npy(file, size)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except EdNetError as error:
        raise EdNetError(f"{path}: {error}") from None
    except FileNotFoundError:
        raise EdNetError(f"{path} does not exist.") from None
    except _DAMAGE as error:
        raise EdNetError(f"{path} is damaged or was not written by NumPy: {error}.") from error


def _require_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise EdNetError(f"its arrays unpack to {size:,} bytes; the limit is {max_bytes:,}.")


def _read_npy(file: IO[bytes], size: int) -> Array:
    npy: Any = np.lib.format
    version = npy.read_magic(file)
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise EdNetError("it holds pickled objects. Only plain numeric arrays are read.")
    # NumPy allocates what the header claims before it reads anything.
    if math.prod(shape) * dtype.itemsize > size:
        raise EdNetError(f"it is cut short: an array of shape {shape} does not fit in it.")
    file.seek(0)
    array: Array = npy.read_array(file, allow_pickle=False)
    return array
