"""Lists the tables in an input, which is a file, a folder or a zip, and reads their bytes."""

import codecs
import csv
import gzip
import hashlib
import io
import lzma
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.formats import file_hash

MAX_LINE_BYTES = 2**16
MAX_FILE_BYTES = 2**30
MAX_FILE_LINES = 50_000_000
MAX_INPUT_BYTES = 2**35

_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")
_SUFFIXES = (*_TABLE_SUFFIXES, ".txt", ".txt.gz")
# zipfile raises RuntimeError for an encrypted member and for an unknown compression.
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


@dataclass(frozen=True, slots=True)
class Location:
    """Where a file is. `given` is the user's path, and `member` the name in a folder or zip."""

    given: Path
    member: str = ""

    def __str__(self) -> str:
        return str(self.given / self.member)

    @property
    def portable(self) -> str:
        """The name without the folders above the input."""
        return Path(self.given.resolve().name, self.member).as_posix()

    @property
    def stem(self) -> str:
        return _stem(self.member or self.given.name)


class BadFile(Exception):
    """Something is wrong with the file being read. The code that catches this adds its name.

    If an option of the reader would settle the problem, `assume` holds a likely value for it. The
    reader then tries the file with that value, to tell the user at once what else it needs.
    `assume` is empty if an option is needed, but its value cannot be guessed.
    """

    def __init__(
        self, cause: str, line: int | None = None, assume: Mapping[str, Any] | None = None
    ) -> None:
        self.cause, self.line, self.assume = cause, None if line is None else int(line), assume

    def at(self, file: object, advice: str = "") -> EdNetError:
        line = "" if self.line is None else f", line {self.line}"
        return EdNetError(f"{file}{line}: {self.cause} {advice}".rstrip())


class Source:
    """One input, whose files are called its *members*. A single file has one member, named ""."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self._encoding, self._is_folder = path, encoding, path.is_dir()
        self._archive: zipfile.ZipFile | None = None
        self._digests: dict[str, bytes] = {}
        try:
            self.sizes = dict(_walk(path, "")) if self._is_folder else self._list_file()
        except FileNotFoundError as error:
            raise EdNetError(f"{error.filename} does not exist. Check the path.") from error
        except OSError as error:
            raise EdNetError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
        except _DAMAGE as error:
            if isinstance(error, EdNetError):
                raise
            raise EdNetError(f"{path} is truncated or is not a zip. Copy it again.") from error
        if (total := sum(self.sizes.values())) > MAX_INPUT_BYTES:
            raise EdNetError(
                f"{path} holds {total:,} bytes unpacked; the limit for one input is "
                f"{MAX_INPUT_BYTES:,}. Use a part of it."
            )

    def _list_file(self) -> dict[str, int]:
        path, size, suffix = self.path, self.path.stat().st_size, self.path.suffix.lower()
        if not path.is_file():
            raise EdNetError(f"{path} is not a regular file. Save the table to a file first.")
        if suffix in (".xlsm", ".xls", ".ods", ".numbers"):
            raise EdNetError(f"{path} is a spreadsheet. Save it as .xlsx or as CSV (UTF-8).")
        with path.open("rb") as file:
            if suffix == ".xlsx" or (suffix != ".zip" and file.read(4) != b"PK\x03\x04"):
                return {"": size}
        self._archive = zipfile.ZipFile(path)
        sizes: dict[str, int] = {}
        for info in self._archive.infolist():
            name = info.filename
            if name in sizes:
                raise EdNetError(f"{path} holds {name} twice. Pack it again with one copy.")
            if name.lower().endswith(_SUFFIXES) and not any(map(_is_hidden, name.split("/"))):
                sizes[name] = info.file_size
        return sizes

    def close(self) -> None:
        if self._archive:
            self._archive.close()

    def find(self, stem: str) -> str | None:
        """Return the member that is a table of this name, such as questions.csv, or None."""
        found = [name for name in self.sizes if _is_table(name) and _stem(name).lower() == stem]
        if len(found) > 1:
            raise EdNetError(f"{self.path} holds both {found[0]} and {found[1]}. Keep one.")
        return found[0] if found else None

    def logs(self) -> list[str]:
        """Return the members that are logs, which are all the tables but the catalog's.

        If there are no such tables, they are the .txt files that have tabs, as DataShop's do.
        """
        names = [n for n in self.sizes if _stem(n).lower() not in ("questions", "lectures")]
        # A workbook beside the CSV that was saved from it holds the same answers.
        names = [n for n in names if not (n[-5:] == ".xlsx" and f"{n[:-5]}.csv" in self.sizes)]
        return list(filter(_is_table, names)) or [n for n in names if not n or self._has_tabs(n)]

    def _has_tabs(self, member: str) -> bool:
        try:
            return b"\t" in next(self._pieces(member), b"").partition(b"\n")[0]
        except BadFile:
            return True  # so that reading it says what is wrong

    def _pieces(self, member: str) -> Iterator[bytes]:
        """Unpack a member piece by piece, so that one that is too large never fills the memory."""
        is_gzip = (member or self.path.name)[-3:].lower() == ".gz"
        _require_size(self.sizes[member])
        archive = self._archive
        try:
            with archive.open(member) if archive else (self.path / member).open("rb") as packed:
                file = gzip.open(packed) if is_gzip else packed  # noqa: SIM115
                while len(piece := file.read(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
                    _require_size(file.tell())
                    yield piece
                yield piece
        except OSError as error:
            raise BadFile(f"it cannot be read ({error.strerror or error}).") from error
        except _DAMAGE as error:
            raise BadFile(f"it cannot be unpacked ({error}). Download or copy it again.") from error

    def read(self, member: str) -> dict[str, bytes]:
        """Return a member's sheets by name, as UTF-8 lines. A text file is one sheet, named ""."""
        is_workbook = (member or self.path.name)[-5:].lower() == ".xlsx"
        pieces = self._pieces(member)
        data = b"".join(pieces if is_workbook else _within_line_limits(pieces))
        if self._is_folder:
            self._digests[member] = hashlib.sha256(data).digest()
        if is_workbook:
            return _sheets(data)
        # A byte-order mark overrules `encoding`. `recommend` writes one, so that its rounds can be
        # read together with an export in another encoding.
        if self._encoding and not data.startswith(codecs.BOM_UTF8):
            try:
                data = data.decode(self._encoding).encode()
            except UnicodeError as error:
                raise BadFile(
                    f"it is not {self._encoding} text ({error}). {option('encoding')} applies to "
                    "every file, the catalog included."
                ) from error
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return {"": data if data.endswith(b"\n") else data + b"\n"}

    def fingerprint(self, role: str) -> dict[str, str]:
        """Return the input's name and hash. A folder's hash covers the members that were read."""
        members = (os.fsencode(name) + b"\0" + own for name, own in sorted(self._digests.items()))
        folder_hash = hashlib.sha256(b"".join(members)).hexdigest()
        sha256 = folder_hash if self._is_folder else file_hash(self.path)
        return {"role": role, "name": self.path.resolve().name, "sha256": sha256}


def _within_line_limits(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Pass the pieces on, and refuse a line that is too long or a file with too many lines."""
    lines = 0
    open_line = 0  # the bytes since the last line end
    for piece in pieces:
        if lines or open_line or len(piece) == MAX_LINE_BYTES:  # a short file passes any limit
            end = b"\n" if b"\n" in piece else b"\r"
            if open_line + len(piece.partition(end)[0].rstrip(b"\r")) > MAX_LINE_BYTES:
                raise BadFile(
                    f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Check that this is a CSV file with one row a line.",
                    lines + 1,
                )
            if end in piece:
                open_line = len(piece) - 1 - piece.rfind(end)
            else:
                open_line += len(piece)
            if (lines := lines + piece.count(end)) > MAX_FILE_LINES:
                raise BadFile(f"it is over the limit of {MAX_FILE_LINES:,} lines. Split it.")
        yield piece


def _require_size(unpacked: int) -> None:
    if unpacked > MAX_FILE_BYTES:
        raise BadFile(
            f"it is too large unpacked; the limit for one file is {MAX_FILE_BYTES:,} bytes. "
            "Split it by student."
        )


def _sheets(workbook: bytes) -> dict[str, bytes]:
    """Return each sheet as the CSV that a spreadsheet would save, with one line for each row."""
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
            _require_size(sum(info.file_size for info in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # of styles that openpyxl does not know
            book = openpyxl.load_workbook(io.BytesIO(workbook), read_only=True, data_only=True)
            return {sheet.title: _as_csv(sheet) for sheet in book.worksheets}
    except (*_DAMAGE, KeyError, OSError, SyntaxError, TypeError) as error:
        raise BadFile(f"it is not a readable workbook ({error}). Save it again.") from error


def _as_csv(sheet: Any) -> bytes:
    sheet.reset_dimensions()  # a sheet may claim any size
    rows = list(sheet.values)
    width = max(map(len, rows), default=0)
    _require_size(width * sum(map(bool, rows)))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [" ".join(cell.splitlines()) if isinstance(cell, str) else cell for cell in row]
        + [None] * (width - len(row) if row else 0)
        for row in rows
    )
    return text.getvalue().encode()


def _stem(path: str) -> str:
    """Return a file's bare name, such as `u1` for `KT1/u1.csv` or `KT1/u1.csv.gz`."""
    name = path.rpartition("/")[2]
    if name[-3:].lower() == ".gz":
        name = name[:-3]
    return name.rpartition(".")[0] or name


def _is_table(name: str) -> bool:
    return name.lower().endswith(_TABLE_SUFFIXES)


def _is_hidden(name: str) -> bool:
    return name.startswith(("__MACOSX", "~$", ".")) and name != "."


def _walk(folder: Path | str, prefix: str) -> Iterator[tuple[str, int]]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not _is_hidden(entry.name)]
    for entry in sorted(entries, key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/")
        elif entry.name.lower().endswith(_SUFFIXES) and entry.is_file():
            yield prefix + entry.name, entry.stat().st_size
