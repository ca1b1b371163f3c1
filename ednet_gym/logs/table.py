"""Parses the lines below a header into columns. Regular files are parsed many at a time."""

import csv
import io
from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ednet_gym.core.types import Array
from ednet_gym.logs.header import Body, Header
from ednet_gym.logs.options import encoding_advice
from ednet_gym.logs.sources import BadFile

# How programs write a cell with no value, in lower case. An id is never taken as missing.
MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "-", "--", ".", "\u2013", "\u2014")

_NUMBER_ROLES = ("timestamp", "elapsed_time", "order_id", "prior_time")
_BLOCK_BYTES = 2**20  # small enough for the processor's cache, and longer than any line


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text, stored as its distinct values and each row's index into them.

    Logs repeat few values many times, so we work on `values` and then `spread` the results.
    """

    values: Any  # pyarrow strings
    codes: Array

    @staticmethod
    def of(values: Any, codes: Array | None = None) -> "Text":
        """Make a column from values that may repeat. Without `codes`, each value is one row."""
        distinct = pc.dictionary_encode(values)
        if codes is None or len(distinct.dictionary) < len(values):
            indices = distinct.indices.to_numpy()
            codes = indices if codes is None else indices.take(codes)
        return Text(distinct.dictionary, codes)

    @staticmethod
    def stacked(texts: "Sequence[Text]") -> "Text":
        """Stack the columns into one, each under the one before."""
        firsts = np.cumsum([0, *(len(text.values) for text in texts)], dtype=np.int32)
        codes = [text.codes + first for text, first in zip(texts, firsts, strict=False)]
        return Text.of(pa.concat_arrays([text.values for text in texts]), np.concatenate(codes))

    def joined(self, other: "Text", between: str) -> "Text":
        cells = (text.values.take(text.codes) for text in (self, other))
        return Text.of(pc.utf8_trim_whitespace(pc.binary_join_element_wise(*cells, between)))

    def __getitem__(self, rows: Array) -> "Text":
        return Text(self.values, self.codes[rows])

    def is_missing(self) -> Array:
        return Text(pc.utf8_lower(self.values), self.codes).among(*MISSING)

    def among(self, *choices: str) -> Array:
        return self.spread(pc.is_in(self.values, pa.array(choices, pa.string())))

    def matches(self, pattern: str) -> Array:
        """Mark the rows whose whole cell matches the pattern, in any letter case."""
        return self.spread(pc.match_substring_regex(self.values, f"(?i)^(?:{pattern})$"))

    def all_match(self, pattern: str) -> bool:
        return bool((self.matches(pattern) | self.is_missing()).all())

    def spread(self, per_value: Any) -> Array:
        """Turn a result for each distinct value into a result for each row."""
        return np.asarray(per_value).take(self.codes)


@dataclass(eq=False)
class LogTable:
    """The rows of one or more files with the same header."""

    header: Header
    columns: dict[str, Any]  # pyarrow arrays, by role or else by position
    lines: Array  # each row's line, counted on through all the files

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(self.lines)

    def __setitem__(self, name: str, text: Text) -> None:
        self.columns[name] = pa.DictionaryArray.from_arrays(text.codes, text.values)

    def text(self, *names: str, lower: bool = False) -> Text:
        """Return a column without the spaces around its values. Several columns are stacked.

        A column that the table lacks is blank.
        """
        if names[0] not in self.columns:
            return Text(pa.array([""]), np.zeros(len(self), dtype=np.int32))
        column = self.columns[names[0]]
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if len(names) > 1:
            column = pa.concat_arrays([self.columns[name].cast(pa.string()) for name in names])
        column = pc.dictionary_encode(column, null_encoding="encode")
        values = column.dictionary
        if pa.types.is_binary(values.type):  # an unused column may be in any encoding
            values = pa.array([cell.decode(errors="replace") for cell in values.to_pylist()])
        values = values.cast(pa.string()).fill_null("")
        if not pc.all(pc.string_is_ascii(values)).as_py():
            values = pc.replace_substring_regex(values, "[\u00a0\u202f]", " ")
            values = pc.utf8_normalize(values, "NFC")  # macOS stores an accent on its own
        values = pc.utf8_trim_whitespace(values)
        if not self.header.has_quoting:  # a spreadsheet may still have added quotes on saving
            values = pc.replace_substring_regex(values, '^"(.*)"$', r"\1")
        return Text.of(pc.utf8_lower(values) if lower else values, column.indices.to_numpy())

    def assign(self, role: str, place: int) -> None:
        """Give a role to a column that was recognized by its cells instead of its heading."""
        self[role] = self.text(self.header.names[place])
        self.header = self.header.with_role(role, place)

    def unused(self) -> dict[int, Text]:
        """Return the columns that play no role and are not empty, by their places."""
        texts = {place: self.text(self.header.names[place]) for place in self.header.unused}
        return {place: text for place, text in texts.items() if not text.is_missing().all()}

    def take(self, rows: Array) -> "LogTable":
        """Keep these rows. The other rows' distinct values go too, so that they affect nothing."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        for name, column in columns.items():
            if pa.types.is_dictionary(column.type):
                columns[name] = pc.dictionary_encode(column.dictionary_decode())
        return LogTable(self.header, columns, self.lines[rows])

    def without(self, rows: Array) -> "LogTable":
        return self.take(np.flatnonzero(~rows)) if rows.any() else self

    def refuse(
        self, wrong: Array, text: Text, cause: str, assume: Mapping[str, Any] | None = None
    ) -> None:
        """Refuse the first row that is marked `wrong`, if any. Its cell replaces {} in `cause`."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = text.values[int(text.codes[row])].as_py()
            cause = cause.replace("{}", repr(cell[:60]), 1)
            raise BadFile(cause, self.lines[row % len(self)], assume)


def parse(bodies: Sequence[Body]) -> LogTable:
    """Parse files that share a header into one table.

    The quickest way, with timestamps as whole numbers, is tried first, and then they are tried as
    text. A file that is still irregular, for example because its rows differ in length, is
    rewritten first. That works only on one file, so the caller must then split the batch.
    """
    header, first = bodies[0].header, bodies[0].first_line
    text = b"".join(body.text for body in bodies)
    lines = np.arange(first, first + sum(body.n_lines for body in bodies), dtype=np.int32)
    for whole_numbers in (True, False):
        with suppress(pa.ArrowInvalid):
            columns = _columns(text, header, whole_numbers)
            last = columns[header.names[-1]]
            # pyarrow takes the end of the text as a closing quote, so that cell keeps its line end.
            cell = last[-1].as_py() if len(last) else None
            in_quote = isinstance(cell, str | bytes) and cell[-1:] in ("\n", b"\n")
            if len(last) == len(lines) and not in_quote and not header.spaced_quotes:
                return LogTable(header, columns, lines)
        if len(bodies) > 1:
            raise BadFile("some file is irregular.")
    text, lines = _regularize(bodies[0])
    return LogTable(header, _columns(text, header, whole_numbers=False), lines)


def _columns(text: bytes, header: Header, whole_numbers: bool) -> dict[str, Any]:
    types = dict.fromkeys(header.names, pa.binary())
    types |= {header.names[question.marks_place]: pa.string() for question in header.questions}
    for name in set(header.places).intersection(types) - {"cursor_time"}:  # which is never read
        is_number = whole_numbers and name in _NUMBER_ROLES
        types[name] = pa.int64() if is_number else pa.dictionary(pa.int32(), pa.string())
    table = pa.schema(types).empty_table()
    if text:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.csv.ReadOptions(
                column_names=header.names, block_size=_BLOCK_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                quote_char='"' if header.has_quoting and b'"' in text else False,  # faster without
                ignore_empty_lines=False,  # so that a row's position gives its file and line
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""]),
        )
    columns = {  # most unused columns are never looked at
        name: column if types[name] == pa.binary() else column.combine_chunks()
        for name, column in zip(header.names, table.columns, strict=True)
    }
    return columns | {role: columns[header.names[place]] for role, place in header.places.items()}


def _regularize(body: Body) -> tuple[bytes, Array]:
    """Rewrite a file so that each row is one full line, and return each row's original line."""
    width, separator = len(body.header.names), body.header.separator
    try:
        str(body.text, "utf-8")
    except UnicodeDecodeError as error:
        line = body.first_line + bytes(body.text[: error.start]).count(b"\n")
        cause = f"the text is not UTF-8. {encoding_advice()}"
        raise BadFile(cause, line, assume={"encoding": "latin-1"}) from error
    dialect: dict[str, Any] = {"delimiter": separator, "lineterminator": "\n"}
    if not body.header.has_quoting:
        dialect |= {"quoting": csv.QUOTE_NONE, "quotechar": None}
    output, lines, line = io.StringIO(), array("i"), body.first_line
    source = io.TextIOWrapper(io.BytesIO(body.text), "utf-8", newline="\n")
    reader = csv.reader(source, skipinitialspace=True, strict=True, **dialect)
    writer = csv.writer(output, **dialect)
    try:
        for cells in reader:
            if "".join(cells).strip():
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise BadFile(
                        f"the row has {len(cells)} values and the header has {width}. Complete "
                        f"or remove the row, and quote any value that holds {separator!r}.",
                        line,
                    )
                writer.writerow([cell.replace("\n", " ") for cell in cells[:width]])
                lines.append(line)
            line = body.first_line + reader.line_num
    except csv.Error as error:
        raise BadFile(f"a quote is misplaced or never closed ({error}). Fix it.", line) from error
    return output.getvalue().encode(), np.asarray(lines)
