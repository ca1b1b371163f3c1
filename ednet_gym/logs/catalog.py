"""Reading the questions and lectures tables, and finding the logs' ids in them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ednet_gym._types import Array
from ednet_gym.errors import EdNetError
from ednet_gym.logs import limits
from ednet_gym.logs.bad_file import BadFile, Location
from ednet_gym.logs.header import find_body
from ednet_gym.logs.sources import Source, open_source
from ednet_gym.logs.steps import Catalog
from ednet_gym.logs.table import parse_any

Record = dict[str, str]


class Ids:
    """Finds ids in a list: as spelled or, where that is unambiguous, in another letter case."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._ids = pa.array(ids, pa.string())
        lowered = pc.utf8_lower(self._ids)
        self._ignore_case = len(pc.unique(lowered)) == len(ids)
        self._keys = lowered if self._ignore_case else self._ids

    def __len__(self) -> int:
        return len(self._ids)

    def find(self, values: Any) -> Array:
        """Each value's position in the list, or -1."""
        keys = pc.utf8_lower(values) if self._ignore_case else values
        return np.asarray(pc.index_in(keys, self._keys).fill_null(-1))


@dataclass(frozen=True, eq=False)
class Contents:
    """The catalog, and what only the readers need of it. Questions come before lectures."""

    catalog: Catalog
    questions: Ids
    lectures: Ids
    bundles: Ids  # empty without a bundle_id column
    choices: Ids  # every correct answer; empty without a correct_answer column
    question_bundles: Array  # into bundles, or -1
    question_keys: Array  # into choices, or -1
    bundle_sizes: Array
    questions_file: Location
    fingerprint: dict[str, str]


def is_catalog_name(member: str) -> bool:
    return member.rpartition("/")[2][:-4].lower() in ("questions", "lectures")


def read_contents(path: Path) -> Contents:
    with open_source(path) as source:
        questions_member = "" if "" in source.sizes else _find_member(source, "questions")
        if questions_member is None:
            raise EdNetError(
                f"{path} holds no questions.csv. Give EdNet's contents folder or zip, or a table "
                "with the columns question_id and part."
            )
        questions = _read_items(source, questions_member, "question_id")
        lectures_member = _find_member(source, "lectures")
        lectures = _read_items(source, lectures_member, "lecture_id") if lectures_member else {}
        fingerprint = source.fingerprint("contents")
    questions_file = Location(path, questions_member)
    if not questions:
        raise EdNetError(f"{questions_file} lists no questions. Add a row for each.")
    bundles, question_bundles = _encode([row.get("bundle_id", "") for row in questions.values()])
    choices, keys = _encode([row.get("correct_answer", "").lower() for row in questions.values()])
    return Contents(
        catalog=_catalog(questions, lectures, questions_file),
        questions=Ids(list(questions)),
        lectures=Ids(list(lectures)),
        bundles=bundles,
        choices=choices,
        question_bundles=question_bundles,
        question_keys=keys,
        bundle_sizes=np.bincount(question_bundles[question_bundles >= 0]),
        questions_file=questions_file,
        fingerprint=fingerprint,
    )


def _find_member(source: Source, stem: str) -> str | None:
    found = [name for name in source.sizes if PurePosixPath(name).stem.lower() == stem]
    if len(found) > 1:
        raise EdNetError(f"{source.path} holds both {found[0]} and {found[1]}. Keep one.")
    return found[0] if found else None


def _read_items(source: Source, member: str, id_column: str) -> dict[str, Record]:
    try:
        body = find_body(source.read(member))
        if body is None:
            return {}
        body.require("This catalog table", id_column, "part")
        table = parse_any(body)
        names = [n for n in (id_column, "part", "bundle_id", "correct_answer") if n in table]
        columns = [text.spread(text.values) for text in map(table.text, names)]
        items: dict[str, Record] = {}
        for line, *cells in zip(table.lines, *columns, strict=True):
            if any(cells):
                _add_item(items, dict(zip(names, cells, strict=True)), id_column, line)
        return items
    except BadFile as problem:
        raise problem.at(Location(source.path, member)) from None


def _add_item(items: dict[str, Record], row: Record, id_column: str, line: int) -> None:
    item = row[id_column]
    row["part"] = _part_label(row["part"])
    if not item:
        raise BadFile(f"the row has no {id_column}. Fill it in or remove the row.", line)
    if item.lower() in ("total", "totals", "grand total"):
        raise BadFile("this is a row of totals, not an item. Remove it.", line)
    if not row["part"] and id_column == "question_id":
        raise BadFile(f"question {item!r} has no part. Fill it in.", line)
    if items.setdefault(item, row) != row:
        raise BadFile(f"{item!r} is listed twice, with different values. Keep one row.", line)


def _part_label(cell: str) -> str:
    """Undo what spreadsheets and data frames do to a part: 5 as 5.0 or 5e+00, none as #N/A."""
    label = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if re.fullmatch(r"(?i)nan|n/a|#n/a|#[a-z/0]+[!?]", label):
        return ""
    if re.fullmatch(r"(?i)-?\d+([.,]0+|([.,]\d+)?e\+\d\d?)", label):
        return f"{float(label.replace(',', '.')):.15g}"
    return label


def _encode(labels: list[str]) -> tuple[Ids, Array]:
    ids = Ids(sorted(set(labels) - {""}))
    return ids, ids.find(pa.array(labels, pa.string()))


def _natural_order(label: str) -> list[Any]:
    """Sorts part 2 before part 10."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"(\d{1,18})", label))]


def _catalog(questions: dict[str, Record], lectures: dict[str, Record], file: Location) -> Catalog:
    spellings = {row["part"].lower(): row["part"] for row in reversed(questions.values())}
    if len(spellings) > limits.MAX_PARTS:
        raise EdNetError(
            f"{file} has {len(spellings):,} different parts; the limit is {limits.MAX_PARTS:,}. "
            "Group the questions into fewer parts."
        )
    labels = sorted(sorted(spellings), key=_natural_order)
    numbers = {"": -1, "-1": -1} | {label: i for i, label in enumerate(labels, start=1)}
    rows = [*questions.values(), *lectures.values()]
    return Catalog(
        item_ids=np.array([*questions, *lectures], dtype=object),
        item_parts=np.array([numbers.get(row["part"].lower(), 0) for row in rows], np.int16),
        is_lecture=np.arange(len(rows)) >= len(questions),
        part_names=tuple(spellings[label] for label in labels),
    )
