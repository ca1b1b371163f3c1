"""Finding a table's header among title rows, and its separator."""

import csv
import re
from dataclasses import dataclass
from functools import lru_cache

from ednet_gym.logs import limits
from ednet_gym.logs.bad_file import BadFile

NUMBER_COLUMNS = frozenset({"timestamp", "elapsed_time"})
TEXT_COLUMNS = frozenset(
    {"student_id", "question_id", "user_answer", "correct", "action_type", "item_id"}
    | {"lecture_id", "bundle_id", "correct_answer", "part"}
)
_KNOWN = NUMBER_COLUMNS | TEXT_COLUMNS | {"solving_id", "cursor_time"}
_SPELLINGS = {name.replace("_", ""): name for name in _KNOWN}
_CONTENT = re.compile(rb"[^\s,;|\xef\xbb\xbf]")


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # known columns by their standard name, the others by their position
    separator: str

    def require(self, kind: str, *names: str) -> None:
        missing = [name for name in names if name not in self.names]
        if missing:
            raise BadFile(
                f"the header has no column {' or '.join(missing)}. {kind} needs {', '.join(names)}."
            )


@dataclass(frozen=True, slots=True)
class Body:
    """The lines under a header."""

    header: Header
    text: memoryview
    first_line: int
    n_lines: int


def find_body(data: bytes) -> Body | None:
    """Split a file at its header: the first line that names two known columns. None if blank."""
    start = 0
    for line in range(1, limits.MAX_TITLE_LINES + 2):
        end = data.find(b"\n", start) + 1
        if not end:
            break
        header = _parse_header(data[start:end])
        if header is not None:
            return Body(header, memoryview(data)[end:], line + 1, data.count(b"\n", end))
        start = end
    content = _CONTENT.search(data)
    if content is None:
        return None
    raise BadFile(
        "no header with known columns, such as question_id or timestamp, was found. "
        "Save the table as CSV (UTF-8), with its column names above the rows.",
        data.count(b"\n", 0, content.start()) + 1,
    )


@lru_cache(maxsize=256)
def _parse_header(line: bytes) -> Header | None:
    text = line.decode("utf-8-sig", errors="replace").rstrip("\n")
    if "\0" in text:
        return None
    try:
        # Spaces and quotes only mislead the sniffer about a single line.
        separator = csv.Sniffer().sniff(re.sub("[ \"']", "", text), ",;\t|").delimiter
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return None
    keys = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
    if "studentid" not in keys:
        # Merged KT files usually say user_id; unnoticed, everyone would become one student.
        keys = ["studentid" if key == "userid" else key for key in keys]
    known = [_SPELLINGS[key] for key in keys if key in _SPELLINGS]
    if len(known) < 2 and not {"question_id", "lecture_id"} & set(known):
        return None
    for name in known:
        if known.count(name) > 1:
            raise BadFile(f"the header has the column {name} twice. Remove one.")
    return Header(tuple(_SPELLINGS.get(key, str(i)) for i, key in enumerate(keys)), separator)
