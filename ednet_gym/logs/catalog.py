"""Reads the catalog of questions from its own tables, or gathers it from the answers."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.types import Array
from ednet_gym.logs.cells import UNGRADED, Ids, read_parts
from ednet_gym.logs.header import Header, HeaderFinder
from ednet_gym.logs.layouts import CATALOG_LAYOUTS
from ednet_gym.logs.options import ReadOptions, column_option, option_with
from ednet_gym.logs.report import LARGE_SHARE, Tally
from ednet_gym.logs.sources import BadFile, Location, Source
from ednet_gym.logs.steps import Catalog
from ednet_gym.logs.table import MISSING, Text, parse

MAX_PARTS = 1_000
NO_SKILL = "(no skill)"  # the part of the questions for which a log names none
ONLY_PART = "all questions"  # the one part of a log that names no parts at all

_NO_PART = ("", "NA", "NULL", "null", ".")  # as R, databases and DataShop write no value
_NO_ANSWER = (*MISSING, "-1", "-1.0", "-1,0", "\u22121")


class Contents:
    """A catalog, with indexes for looking up its questions, lectures, bundles and choices.

    `fingerprint` identifies the file that it was read from. It is None for a model's own catalog.
    """

    def __init__(
        self,
        catalog: Catalog,
        name: str = "the model's catalog",
        fingerprint: Mapping[str, str] | None = None,
        headers: Sequence[Header] = (),
    ) -> None:
        self.catalog, self.name = catalog, name
        self.fingerprint, self.headers = fingerprint, headers
        self.is_open = fingerprint is None  # logs may be newer than a model, and add questions
        self.questions = Ids(catalog.item_ids[~catalog.is_lecture].tolist())
        self.lectures = Ids(catalog.item_ids[catalog.is_lecture].tolist())
        self.bundles, self.question_bundles = self._index(catalog.bundle_ids)
        self.choices, self.question_keys = self._index(catalog.correct_answers)
        self.bundle_sizes = np.bincount(self.question_bundles[self.question_bundles >= 0])

    def _index(self, labels: Array | None) -> tuple[Ids, Array]:
        """Return the distinct labels, and each question's position among them or -1."""
        cells = [""] * len(self.questions) if labels is None else labels[~self.catalog.is_lecture]
        ids = Ids(sorted(set(cells) - {""}))
        return ids, ids.find(pa.array(cells, pa.string()))

    def is_blank(self, answers: Text) -> Array:
        """Mark answers such as NA and -1 as blank, unless they are some question's answer."""
        return answers.among(*_NO_ANSWER) & answers.spread(self.choices.find(answers.values) < 0)

    def grade(self, questions: Array, answers: Text, file: Location, tally: Tally) -> Array:
        """Mark chosen answers against their questions' correct answers."""
        if not len(self.choices):
            raise EdNetError(
                f"{file} gives the chosen answers, but {self.name} has no correct_answer to mark "
                f"them against. Add that column to the catalog."
            )
        keys = self.question_keys[questions]
        choices = answers.spread(self.choices.find(answers.values))
        tally.drop("question without a correct answer", keys < 0)
        recognized = int(np.count_nonzero(choices >= 0))
        tally.choices.update({True: recognized, False: len(choices) - recognized})
        return np.where(keys < 0, np.int8(UNGRADED), choices == keys)


def read_contents(path: Path, options: ReadOptions) -> Contents:
    headers: list[Header] = []
    with closing(Source(path, options.encoding)) as source:
        member = "" if "" in source.sizes else source.find("questions")
        if member is None:
            raise EdNetError(
                f"{path} holds no questions.csv. Give EdNet's contents folder or zip, or a table "
                "with the columns question_id and part."
            )
        name = str(Location(path, member))
        rows = _read_items(source, member, "question", options, headers)
        if not (n_questions := len(rows)):
            raise EdNetError(f"{name} lists no questions. Add a row for each.")
        if member := source.find("lectures"):
            rows += _read_items(source, member, "lecture", options, headers)
        fingerprint = source.fingerprint("contents")
    ids, labels, keys, bundles = np.array(rows, dtype=object).T.copy()
    parts, part_names = _number_parts(labels[:n_questions], labels[n_questions:], name)
    is_lecture = np.arange(len(ids)) >= n_questions
    optional = (column if any(column) else None for column in (keys, bundles))
    return Contents(
        Catalog(ids, parts, is_lecture, part_names, *optional), name, fingerprint, headers
    )


def _read_items(
    source: Source, member: str, kind: str, options: ReadOptions, headers: list[Header]
) -> list[tuple[str, ...]]:
    """Read each item's id, part, correct answer and bundle. Of several parts it takes the first."""
    finder = HeaderFinder(CATALOG_LAYOUTS[kind], options.columns)
    try:
        body = finder.find_body(source.read(member), f"{kind}s")
        if body is None:
            return []
        headers.append(body.header)
        table = parse([body])
        texts = [table.text(f"{kind}_id"), read_parts(table)]
        texts += [table.text("correct_answer", lower=True), table.text("bundle_id")]
        items: dict[str, tuple[str, ...]] = {}
        for line, *row in zip(table.lines, *(t.spread(t.values) for t in texts), strict=True):
            item, part = row[:2]
            if any(row) and not item:
                raise BadFile(f"the row has no {kind}_id. Fill it in or remove the row.", line)
            if item and not part and kind == "question":
                raise BadFile(f"question {item!r} has no part. Fill it in.", line)
            if item and items.setdefault(item, tuple(row))[2:] != tuple(row[2:]):
                raise BadFile(f"{item!r} is listed twice, with different values. Keep one.", line)
        return list(items.values())
    except BadFile as problem:
        raise problem.at(Location(source.path, member)) from None


def with_questions(catalog: Catalog, ids: Sequence[str]) -> Catalog:
    """Add questions that have no part. They come last, so that every item keeps its index."""
    if not ids:
        return catalog
    cells = {"item_ids": ids, "item_parts": 0, "is_lecture": False}
    longer = {
        name: np.append(column, np.full(len(ids), cells.get(name, ""), column.dtype))
        for name, column in vars(catalog).items()
        if isinstance(column, np.ndarray)
    }
    return Catalog(part_names=catalog.part_names, **longer)


def gather_catalog(questions: Text, parts: Text, tally: Tally) -> tuple[Catalog, Array]:
    """Make a catalog of the answered questions, and return it with each answer's item.

    A question that appears under several parts goes in its commonest one.
    """
    ids, labels = questions.values.to_pylist(), parts.values.to_pylist()
    named = ~parts.among(*_NO_PART)
    pairs = (questions.codes.astype(np.int64) * len(labels) + parts.codes)[named]
    counts = pd.Series(pairs).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    commonest: dict[int, str] = {}
    moved = 0
    for pair, count in counts.items():
        question, part = divmod(pair, len(labels))
        if commonest.setdefault(question, labels[part]).lower() != labels[part].lower():
            moved += count
    tally.repaired["answer put in its question's commonest part"] += moved
    if moved > LARGE_SHARE * len(questions.codes):
        raise EdNetError(
            f"{moved:,} answers name another part than most answers to the same question do. If "
            "each part numbers its questions from the start again, give every question an id of "
            "its own. Otherwise give a table of question_id and part, as in "
            f"{option_with('contents', 'questions.csv')}."
        )
    if not commonest:
        tally.notes.add(
            "The logs name no parts (topics or skills), so all questions are one part. To have "
            "more, give a table of question_id and part, as in "
            f"{option_with('contents', 'questions.csv')}, or name the log's column of topics "
            f"with {column_option('part')}."
        )

    used = sorted(pd.unique(questions.codes), key=lambda i: (_natural_order(ids[i]), ids[i]))
    items = np.zeros(len(ids), dtype=np.int32)
    items[used] = np.arange(len(used))
    chosen = [commonest.get(i, NO_SKILL if commonest else ONLY_PART) for i in used]
    item_parts, part_names = _number_parts(chosen, [], "The log")
    item_ids = np.array(ids, dtype=object)[used]
    catalog = Catalog(item_ids, item_parts, np.zeros(len(used), bool), part_names)
    return catalog, questions.spread(items)


def _number_parts(questions: Any, lectures: Any, source: str) -> tuple[Array, tuple[str, ...]]:
    """Number the parts from their labels, in any letter case. Return the numbers and the names."""
    spellings = {label.lower(): label for label in reversed(questions)}
    if len(spellings) > MAX_PARTS:
        raise EdNetError(
            f"{source} has {len(spellings):,} different parts; the limit is {MAX_PARTS:,}. Group "
            f"the questions into fewer parts, or name a coarser column: {column_option('part')}."
        )
    labels = sorted(spellings, key=lambda label: (label == NO_SKILL, _natural_order(label), label))
    numbers = {"": -1, "-1": -1} | {label: i for i, label in enumerate(labels, start=1)}
    parts = [numbers.get(label.lower(), 0) for label in (*questions, *lectures)]
    return np.array(parts, np.int16), tuple(spellings[label] for label in labels)


def _natural_order(label: str) -> list[Any]:
    """Return a sorting key that puts part 2 before part 10."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"(\d{1,18})", label))]
