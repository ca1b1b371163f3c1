"""The two ways to read logs: `read_logs` gives a data frame, and `read_steps` gives arrays."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ednet_gym.core.actions import LECTURE
from ednet_gym.core.errors import EdNetError, as_path, option, require_whole
from ednet_gym.core.types import Progress, StrPath, no_progress
from ednet_gym.logs.answers import Answers, read_answers
from ednet_gym.logs.catalog import Contents, read_contents
from ednet_gym.logs.ednet import Files, read_ednet
from ednet_gym.logs.header import Body, Header, HeaderFinder, named_places
from ednet_gym.logs.layouts import LOG_LAYOUTS
from ednet_gym.logs.merge import merge_answers
from ednet_gym.logs.options import ReadOptions, listed, option_with
from ednet_gym.logs.report import UNKNOWN_ITEM, LogWarning, Tally, make_report
from ednet_gym.logs.sources import BadFile, Location, Source
from ednet_gym.logs.steps import Catalog, Chunk, LoggedSteps, assemble, part_labels
from ednet_gym.logs.table import parse

MAX_UNKNOWN_SHARE = 0.05
# If none of this many chosen answers is in the catalog, the two must spell the choices differently.
_ENOUGH_ANSWERS = 100


def read_logs(
    logs: StrPath | Sequence[StrPath],
    contents: StrPath | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    pass_mark: float | None = None,
    skip_bad: bool = False,
    dates: str | None = None,
    cells: str | None = None,
    sheet: str | None = None,
    quizzes: str | None = None,
) -> pd.DataFrame:
    """Read students' logs into a table with a row for each answer or lecture.

    The rows are sorted by student, and each student's rows are in the order answered.

    Args:
        logs: Give one path or several. Each is a CSV or `.xlsx` file, a folder or a zip. The files
            can be tables of answers, gradebooks, EdNet's KT1 to KT4 files, review logs of Anki or
            FSRS, or exports of Moodle, Canvas, Google Forms, ASSISTments, DataShop, Eedi or
            Kaggle's Riiid competition.
        contents: This is the catalog, which says what part (topic) each question is in. It is a
            table of `question_id` and `part`, or EdNet's contents folder or zip. Without it, the
            parts are those that the logs name. If they name none, all questions are one part.
        columns: This gives your files' heading for any of `student_id`, `question_id`, `correct`,
            `max_score`, `user_answer`, `part`, `timestamp`, `order_id`, `elapsed_time`, `level`
            and `propensity`. An empty heading tells the reader to ignore that column.
        encoding: Name the files' encoding, such as `"cp1252"`, if it is not UTF-8.
        pass_mark: If the marks are scores, this is the lowest score that counts as correct. Where
            a file states each question's maximum, give a share of it, such as 0.5.
        skip_bad: If this is true, files that cannot be read are skipped and listed in the report.
        dates: Give `"day-first"` or `"month-first"` if dates such as 3/4/2025 could be either.
        cells: Give `"marks"` or `"answers"` if a gradebook's cells could be either.
        sheet: Name the workbook's sheet if several of them could be the log.
        quizzes: If several gradebooks have a column such as Q1, say whether their quizzes are the
            `"same"` or `"different"`. If they differ, each question's id starts with the name of
            its file.

    Returns:
        A data frame with the columns `student_id`, `item_id`, `part`, `correct`, `elapsed_ms`,
        `explanations`, `changes` and `timestamp`. `correct` is missing for a lecture.
        `explanations` counts those that the student opened before this row, and `changes` counts
        how often they changed this answer. `timestamp` is in milliseconds since 1970. A value
        that the log cannot show is missing. The tutor's own logs also have `level` and
        `propensity`. The frame's `attrs` hold a report, with the keys `understood`, `inputs`,
        `dropped`, `repaired` and `skipped`.

    Raises:
        EdNetError: An input cannot be read. The message names the file and the cause.

    Example:
        >>> import ednet_gym, pathlib, tempfile
        >>> text = "pupil,question_id,unit,correct\\nann,q1,angles,yes\\nann,q2,ratios,no\\n"
        >>> log = pathlib.Path(tempfile.mkdtemp(), "log.csv")
        >>> _ = log.write_text(text)
        >>> steps = ednet_gym.read_logs(log, columns={"student_id": "pupil", "part": "unit"})
        >>> steps[["item_id", "part", "correct"]].values.tolist()
        [['q1', 'angles', True], ['q2', 'ratios', False]]
    """
    options = ReadOptions(
        columns or {}, encoding, pass_mark, skip_bad, dates, cells, sheet, quizzes
    )
    steps = read_steps(logs, contents, keep_timestamps=True, **vars(options))
    students = np.repeat(np.arange(len(steps.student_ids), dtype=np.int32), np.diff(steps.offsets))
    item_codes, item_ids = pd.factorize(steps.catalog.item_ids)
    frame = pd.DataFrame(
        {
            "student_id": pd.Categorical.from_codes(students, steps.student_ids),
            "item_id": pd.Categorical.from_codes(item_codes[steps.items], item_ids),
            "part": part_labels(steps.catalog)[steps.items],
            "correct": pd.arrays.BooleanArray(steps.outcomes == 1, steps.outcomes == LECTURE),
            "elapsed_ms": steps.elapsed_ms,
            "explanations": pd.arrays.IntegerArray(
                steps.explanations, ~steps.has_materials[students]
            ),
            "changes": pd.arrays.IntegerArray(steps.changes, ~steps.has_changes[students]),
            "timestamp": steps.timestamps,
        },
        copy=False,
    )
    if steps.propensities is not None:
        frame["level"], frame["propensity"] = steps.levels, steps.propensities
    frame.attrs.update(steps.report)
    return frame


def read_steps(
    logs: StrPath | Sequence[StrPath],
    contents: StrPath | Catalog | None = None,
    *,
    progress: Progress = no_progress,
    batch_bytes: int = 2**23,
    keep_timestamps: bool = False,
    **reading: Any,
) -> LoggedSteps:
    """Read logs into flat arrays. `reading` takes the options of `read_logs`.

    `contents` may also be a model's catalog. Questions that it lacks are then added to it, in part
    0. `batch_bytes` is how much of EdNet's files is parsed at once, and does not change the result.
    The order of `logs` matters only if a student is in several files without times.
    """
    require_whole("batch_bytes", batch_bytes, 1)
    options = ReadOptions(**reading)
    is_list = isinstance(logs, Iterable) and not isinstance(logs, str | bytes)
    given: Any = logs if is_list else [logs]
    paths = [as_path("logs", path) for path in given]
    if not paths:
        raise EdNetError("No logs were given. Name at least one file, folder or zip.")
    try:
        known = Contents(contents) if isinstance(contents, Catalog) else None
        if contents is not None and not isinstance(contents, Catalog):
            known = read_contents(as_path("contents", contents), options)
        steps = _Reader(paths, known, options, keep_timestamps).read(batch_bytes, progress)
    except MemoryError:
        raise EdNetError(
            f"Ran out of memory while reading {_listed(paths)}. Use fewer logs, or split a "
            "large table by student."
        ) from None
    for warning in steps.report["understood"]["warnings"]:
        warnings.warn(warning, LogWarning, stacklevel=3)
    return steps


def _listed(paths: list[Path]) -> str:
    return ", ".join(map(str, paths[:3])) + (" and others" if len(paths) > 3 else "")


class _Reader:
    """Takes each file from its bytes to its answers, and then joins the files.

    The answers of EdNet's files are collected in `chunks`, and those of all others in `tables`.
    """

    def __init__(
        self, paths: list[Path], contents: Contents | None, options: ReadOptions, timestamps: bool
    ) -> None:
        self.paths, self.contents, self.options = paths, contents, options
        self.keep_timestamps, self.many_files = timestamps, len(paths) > 1
        self.tally = Tally()
        self.inputs: list[Mapping[str, str]] = []
        self.chunks: list[Chunk] = []
        self.tables: list[Answers] = []

    def read(self, batch_bytes: int, progress: Progress) -> LoggedSteps:
        # A worker parses one batch while this thread unpacks the next. Both release the GIL.
        with ThreadPoolExecutor(max_workers=1) as worker:
            pending = worker.submit(lambda: None)
            for batch in self._batches(batch_bytes, progress):
                pending.result()
                pending = worker.submit(copy_context().run, self._read_batch, batch)
            pending.result()
        self._require_named_columns()
        self._require_steps()
        self._require_telling_pass_mark()
        catalog = self.contents.catalog if self.contents else None
        served = 0
        if self.tables:
            chunk, catalog = merge_answers(self.tables, self.contents, self.options, self.tally)
            served = int(np.isfinite(chunk.columns.get("propensities", [])).sum())
            self.chunks.append(chunk)
            self.tables.clear()
        assert catalog is not None
        steps = assemble(self.chunks, catalog, self.keep_timestamps, served)
        inputs = sorted(self.inputs, key=lambda entry: (entry["name"], entry["sha256"]))
        inputs += [self.contents.fingerprint] if self.contents and self.contents.fingerprint else []
        return replace(steps, report=make_report(steps, inputs, served, self.tally))

    def _batches(self, batch_bytes: int, progress: Progress) -> Iterator[Files]:
        """Group EdNet's files that share a header. Any other file is a batch of its own."""
        waiting: dict[Header, list[tuple[Location, Body]]] = {}
        waiting_bytes = 0
        for file, body in self._bodies(progress):
            if not body.header.layout.is_ednet or "student_id" in body.header.places:
                yield [(file, body)]
                continue
            waiting.setdefault(body.header, []).append((file, body))
            waiting_bytes += len(body.text)
            if waiting_bytes >= batch_bytes:
                yield from waiting.values()
                waiting, waiting_bytes = {}, 0
        yield from waiting.values()

    def _bodies(self, progress: Progress) -> Iterator[tuple[Location, Body]]:
        """Open every file of every input, and split it at its header."""
        options, finder = self.options, self._finder(self.options)
        for path in self.paths:
            with closing(Source(path, options.encoding)) as source:
                if not (members := source.logs()):
                    raise EdNetError(f"{path} holds no logs. Give a folder or zip of .csv files.")
                self.many_files |= len(members) > 1
                activity = f"Reading {path.name or path}"
                for done, member in enumerate(members):
                    if done % 1000 == 0 and len(members) > 1:
                        progress(activity, done, len(members))
                    try:
                        if body := finder.find_body(source.read(member), options.sheet):
                            yield Location(path, member), body
                    except BadFile as problem:
                        self._skip(Location(path, member), problem)
                self.inputs.append(source.fingerprint("logs"))
                progress(activity, len(members), len(members))

    def _finder(self, options: ReadOptions) -> HeaderFinder:
        contents = self.contents
        is_open = contents is None or contents.is_open or options.quizzes == "different"
        known = contents.questions if contents else ()
        return HeaderFinder(LOG_LAYOUTS, options.columns, known, is_open)

    def _skip(self, file: Location, problem: BadFile) -> None:
        """Note that a file was skipped, or refuse it unless `skip_bad` was given."""
        if not self.options.skip_bad:
            advice = [f"Also, {other.cause}" for other in self._further_problems(file, problem)]
            if self.many_files:
                advice.append(f"To go on without such files, use {option_with('skip_bad', True)}.")
            raise problem.at(file, " ".join(advice)) from None
        # A new error is stored because this one's traceback keeps the file's bytes alive.
        self.tally.skipped[file] = BadFile(problem.cause, problem.line)

    def _further_problems(self, file: Location, problem: BadFile) -> Iterator[BadFile]:
        """Find the other options that a refused file needs, so that one message names them all.

        The file is read again and again, each time assuming a remedy for the last problem.
        """
        options = self.options
        while problem.assume and options != (options := options.assuming(problem.assume)):
            found = self._first_problem(file, options)
            if found is None or found.assume is None or found.cause == problem.cause:
                return
            problem = found
            yield problem

    def _first_problem(self, file: Location, options: ReadOptions) -> BadFile | None:
        """Read one file with these options, only to see what is wrong with it."""
        try:
            with closing(Source(file.given, options.encoding)) as source:
                body = self._finder(options).find_body(source.read(file.member), options.sheet)
            if body is None or body.header.layout.is_ednet:
                return None
            answers = read_answers(parse([body]), file, self.contents, options, Tally())
        except BadFile as problem:
            return problem
        except EdNetError:  # This involves the catalog too, and the real read will report it.
            return None
        return answers.ambiguity if self.keep_timestamps else None

    def _read_batch(self, batch: Files) -> None:
        """Parse a batch and collect its answers. A file gives the same ones in any batch."""
        (file, body), tally = batch[0], Tally()
        try:
            table = parse([body for _, body in batch])
            if not body.header.layout.is_ednet:
                answers = read_answers(table, file, self.contents, self.options, tally)
                self.tables += [answers] if len(answers.rows) else []
            elif self.contents is None:
                raise EdNetError(
                    f"{file} is an {body.header.layout.name} file, which needs its catalog. Give "
                    f"EdNet's contents, as in {option_with('contents', 'contents.zip')}."
                )
            else:
                self.chunks.append(read_ednet(table, batch, self.contents, self.options, tally))
                if not self.keep_timestamps:
                    del self.chunks[-1].columns["timestamps"]
            self.tally.add(tally)
        except BadFile as problem:
            if len(batch) == 1:
                return self._skip(file, problem)
            # Try smaller and smaller batches, until the file that is at fault stands alone.
            size = math.ceil(len(batch) / 8)
            for start in range(0, len(batch), size):
                self._read_batch(batch[start : start + size])

    def _require_named_columns(self) -> None:
        """Refuse a heading in `columns` that no file has, since it is probably mistyped."""
        headers = [*self.tally.headers, *(self.contents.headers if self.contents else ())]
        columns = self.options.columns
        found = {role for header in headers for role in named_places(header.headings, columns)}
        for role, heading in columns.items():
            if heading and role not in found and self.tally.headers:
                raise EdNetError(
                    f"No file has the column {heading!r}, which was given for {role}. The columns "
                    f"found are {listed(headers[0].headings)}."
                )

    def _require_telling_pass_mark(self) -> None:
        """Refuse a pass mark below every score, since it would make every answer correct."""
        scores, pass_mark = self.tally.scores, self.options.pass_mark
        if pass_mark is not None and len(scores) > 1 and pass_mark < min(scores):
            raise EdNetError(
                f"The pass mark {pass_mark:g} is below every score in {_listed(self.paths)}, so "
                f"every answer would be correct. The scores run from {min(scores):g} to "
                f"{max(scores):g}. Give the lowest that counts as correct, with "
                f"{option('pass_mark')}. If they all do, give {min(scores):.9g}."
            )

    def _require_steps(self) -> None:
        """Refuse logs that gave no steps, or that do not belong with the catalog."""
        tally, logs = self.tally, _listed(self.paths)
        catalog = self.contents.name if self.contents else ""
        steps = sum(len(chunk.columns["items"]) for chunk in self.chunks)
        steps += sum(len(answers.rows) for answers in self.tables)
        unknown = tally.dropped[UNKNOWN_ITEM]
        if unknown > MAX_UNKNOWN_SHARE * (steps + unknown):
            raise EdNetError(
                f"{unknown:,} of the {steps + unknown:,} steps in {logs} "
                f"({unknown / (steps + unknown):.1%}) are on items that are not in {catalog}, such "
                f"as {listed(sorted(tally.unknown_ids)[:3])}; the limit is {MAX_UNKNOWN_SHARE:.0%}."
                " Give the catalog of these logs, with its lectures.csv if they have lectures."
            )
        if tally.choices[False] >= _ENOUGH_ANSWERS and not tally.choices[True]:
            raise EdNetError(
                f"No user_answer in {logs} is the correct_answer of any question in {catalog}. "
                "Spell the choices the same way in both."
            )
        if not steps:
            causes = [f"{reason}: {count:,}" for reason, count in sorted((+tally.dropped).items())]
            skipped = [f" Skipped {problem.at(file)}" for file, problem in tally.skipped.items()]
            raise EdNetError(
                f"No steps were found in {logs}: there is no answered question or lecture."
                + (f" Dropped rows: {'; '.join(causes)}." if causes else "")
                + "".join(skipped[:1])
            )
