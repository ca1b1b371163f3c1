"""Packs arrays and JSON into bytes, reads them safely from any file, and hashes them."""

import hashlib
import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array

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


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    """Return the bytes of an .npz file. It is compressed lightly, so that `build` stays fast."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def read_arrays(path: Path, max_bytes: int) -> dict[str, Array]:
    """Read an .npz file. Refuse it if it holds pickles, or unpacks to more than `max_bytes`."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _require_size(sum(member.file_size for member in members), max_bytes)
        arrays = {}
        for member in members:
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = _read_npy(file, member.file_size)
        return arrays


def read_array(path: Path, max_bytes: int) -> Array:
    """Read an .npy file. Refuse it if it holds pickles, or is larger than `max_bytes`."""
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
    return npy.read_array(file, allow_pickle=False)


def pack_texts(texts: Iterable[str]) -> Array:
    """Store texts as the bytes of JSON, since NumPy's strings are all padded to the longest."""
    return np.frombuffer(json.dumps(list(texts)).encode(), dtype=np.uint8)


def unpack_texts(array: Array) -> list[str]:
    return json.loads(array.tobytes())


def json_text(value: Any) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise EdNetError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise EdNetError(f"{path} is damaged: it is not valid JSON ({error}).") from error


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(*parts: Any) -> str:
    """Hash arrays and JSON values with SHA-256. The result is the same on every platform."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            plain = np.ascontiguousarray(part, dtype=part.dtype.newbyteorder("<"))
            digest.update(f"{plain.dtype.str}{plain.shape}".encode())
            digest.update(plain.data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()
