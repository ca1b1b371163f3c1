"""Joins the answers of all the tables into one list of students, one catalog and one order.

Exports often overlap, so much of this file is about counting a shared answer only once.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ednet_gym.core.errors import EdNetError
from ednet_gym.logs.answers import Answers
from ednet_gym.logs.catalog import Contents, gather_catalog, with_questions
from ednet_gym.logs.cells import MINUS_ONE
from ednet_gym.logs.clock import DAY_MS, MINUTE_MS, to_local
from ednet_gym.logs.header import key_of
from ednet_gym.logs.layouts import GRADEBOOK
from ednet_gym.logs.options import ReadOptions, column_option, either, listed
from ednet_gym.logs.order import NEARLY_ALL
from ednet_gym.logs.report import BLANK_ANSWER, IN_TWO_FILES, Tally
from ednet_gym.logs.rounds import place_rounds
from ednet_gym.logs.sources import BadFile
from ednet_gym.logs.steps import Catalog, Chunk
from ednet_gym.logs.table import Text

_FARTHEST_ZONE_MS = 15 * 60 * MINUTE_MS


def merge_answers(
    files: Sequence[Answers], contents: Contents | None, options: ReadOptions, tally: Tally
) -> tuple[Chunk, Catalog]:
    """Return every student's steps, and the catalog that their items refer to."""
    # Each file numbers its own students, questions and parts. Number them across all the files.
    students, questions, parts = (
        Text.stacked([Text(each.labels[name], each.rows.pop(name).to_numpy()) for each in files])
        for name in ("student", "question", "part")
    )
    _check_students(students.values.to_pylist(), files, options, tally)
    if contents is None and options.quizzes is None:
        _refuse_shared_headings(files)
    rows = pd.concat([each.rows for each in files], ignore_index=True)
    rows["student"] = students.codes
    sizes = [len(each.rows) for each in files]
    rows["file"] = np.repeat(np.arange(len(files), dtype=np.int32), sizes)
    # Questions that no catalog has are numbered after its items.
    items = rows["item"].to_numpy(copy=True)
    new_codes, new = pd.factorize(questions.codes[items < 0])
    items[items < 0] = new_codes + (len(contents.catalog.item_ids) if contents else 0)
    rows["item"] = items
    rows = _settle_minus_one(rows, tally)
    if len(files) > 1:
        rows = _join_either_way(rows, files, tally)

    if contents is None:
        catalog, items = gather_catalog(questions[rows.index], parts[rows.index], tally)
    else:
        catalog = with_questions(contents.catalog, questions.values.take(new).to_pylist())
        items = rows["item"].to_numpy()
    has_times = np.array([each.tick > 0 and not each.ambiguity for each in files])
    blank = np.broadcast_to(np.nan, len(rows))
    columns = {
        "items": items,
        "outcomes": rows["outcome"].to_numpy(),
        "elapsed_ms": np.asarray(rows.get("elapsed_ms", blank)),
        "timestamps": np.where(has_times[rows["file"]], rows.get("timestamp", blank), np.nan),
    }
    if "propensity" in rows:
        columns["levels"] = rows["level"].fillna(0).to_numpy()
        columns["propensities"] = rows["propensity"].to_numpy()
    student_files = np.zeros(len(students.values), dtype=np.intp)
    student_files[rows["student"]] = rows["file"]
    locations = [files[file].file for file in student_files.tolist()]
    ids = np.asarray(students.values, dtype=object)
    return Chunk.of(ids, locations, rows["student"].to_numpy(), columns), catalog


def _check_students(
    ids: list[str], files: Sequence[Answers], options: ReadOptions, tally: Tally
) -> None:
    """Refuse logs in which one id may be several students, or several ids may be one student."""
    is_named = "student_id" in options.columns
    _check_identities(files, is_named)
    nameless = [each.file for each in files if "student_id" not in each.header.places]
    if len(nameless) > 1 and not is_named:
        raise EdNetError(
            f"Neither {nameless[0]} nor {nameless[1]} has a column student_id. Add one or, if each "
            f"file is another student's, use {column_option('student_id', '')}."
        )
    served = {id for each in files if each.is_round for id in each.labels["student"].to_pylist()}
    if len(nameless) == 1 and len(served) == 1 and nameless[0].stem not in served:
        raise EdNetError(
            f"{nameless[0]} names no student, and the round beside it is of {min(served)!r}. A "
            "round is a file that `recommend` wrote. If both files are that student's, name the "
            "first file after the student, or add a column student_id to it."
        )
    first = {id.casefold(): id for id in reversed(ids)}
    if other := next((id for id in ids if first[id.casefold()] != id), None):
        cause = (
            f"The students {first[other.casefold()]!r} and {other!r} differ only in letter case."
        )
        if not is_named:
            heading = files[0].header.heading("student_id")
            raise EdNetError(
                f"{cause} If they are one, spell the id one way. If they are two, use "
                f"{column_option('student_id', heading)}."
            )
        tally.warnings.add(f"{cause} They were taken as two.")


def _check_identities(files: Sequence[Answers], is_named: bool) -> None:
    """Refuse an id with two names or addresses, and two ids with one address or login.

    `is_named` says that the user chose the column of ids, so that shared addresses are allowed.
    """
    values: dict[tuple[str, str], str] = {}
    owners: dict[tuple[str, str], str] = {}
    for answers in files:
        for role, student, value, line in answers.identities:
            heading = answers.header.heading(role)
            # One file may have first names, and another full names.
            kind = key_of(heading) if role == "name" else role
            if values.setdefault((kind, student), value) != value:
                cause = f"{student!r} has another {heading} here than in an earlier row."
            elif role not in ("email", "login") or is_named:
                continue
            elif owners.setdefault((role, value), student) != student:
                cause = f"{student!r} has the same {heading} as {owners[role, value]!r}."
            else:
                continue
            remedy = column_option("student_id", "HEADING" if role == "group" else heading)
            raise BadFile(
                f"{cause} Name the column that tells students apart, as in {remedy}, or ignore "
                f"this one with {column_option(role, '')}.",
                line,
            ).at(answers.file)


def _refuse_shared_headings(files: Sequence[Answers]) -> None:
    """Refuse gradebooks that share a heading such as Q1, which may or may not be one question."""
    numbered = [each for each in files if each.header.layout is GRADEBOOK]
    ids = Counter(question.ids[0] for each in numbered for question in each.header.questions)
    if shared := [id for id, count in ids.items() if count > 1]:
        raise EdNetError(
            f"Several gradebooks have the columns {listed(shared, most=3)}. Say whether they are "
            f"of one quiz, with {either('quizzes')}."
        )


def _settle_minus_one(rows: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """Decide what the mark -1 means, once for all the files that contain it.

    If any of them has another mark for a wrong answer, it means no answer. If not, it means wrong.
    """
    is_minus = rows["outcome"] == MINUS_ONE
    if not is_minus.any():
        return rows
    if (rows["outcome"][rows["file"].isin(rows["file"][is_minus])] == 0).any():
        tally.drop(BLANK_ANSWER, is_minus.to_numpy())
        return rows[~is_minus]
    tally.notes.add("No other mark means wrong, so -1 was taken as wrong.")
    return rows.assign(outcome=rows["outcome"].mask(is_minus, 0))


def _join_either_way(rows: pd.DataFrame, files: Sequence[Answers], tally: Tally) -> pd.DataFrame:
    """Join the files, and refuse if the order depends on how a date such as 3/4/2025 is read."""
    joined = _join(rows, files, tally)
    if answers := next((each for each in files if each.ambiguity), None):
        swapped = rows.assign(timestamp=rows["swapped"].fillna(rows["timestamp"]))
        if answers.ambiguity and not _join(swapped, files, Tally()).index.equals(joined.index):
            raise answers.ambiguity.at(answers.file)
    return joined


def _join(rows: pd.DataFrame, files: Sequence[Answers], tally: Tally) -> pd.DataFrame:
    """Sort the rows by student. Put each student's files in one order, without copies."""
    is_shared = rows["file"] != rows.groupby("student")["file"].transform("first")
    is_shared = rows["student"].isin(rows["student"][is_shared])
    shared = rows[is_shared].reindex(columns=rows.columns.union(["timestamp", "rank"]))
    shared["tick"] = np.array([each.tick for each in files])[shared["file"]]
    is_round = np.array([each.is_round for each in files])[shared["file"]]
    joined = _join_exports(shared[~is_round], files, tally)
    if is_round.any():
        joined = place_rounds(joined, shared[is_round])
    tally.dropped[IN_TWO_FILES] += len(shared) - len(joined)
    return pd.concat([rows[~is_shared], joined[rows.columns]]).sort_values("student", kind="stable")


def _join_exports(rows: pd.DataFrame, files: Sequence[Answers], tally: Tally) -> pd.DataFrame:
    """Order each student's answers from several files, and drop the copies among them.

    A student's answers go by their times if they all have one, or else by order_id. Failing both,
    the files follow each other in the order given.
    """

    def throughout(holds: pd.Series) -> pd.Series:
        """Mark the rows of the students for whom this holds in every row."""
        return ~rows["student"].isin(rows["student"][~holds])

    def never_restarts(numbers: pd.Series) -> pd.Series:
        """Mark the rows of the students whose numbers run on from one file to the next.

        If the numbers start again in each file, then one number stands for different answers.
        """
        own = rows.assign(number=numbers)[throughout(numbers.notna())]
        answers = pd.util.hash_pandas_object(own[["item", "outcome"]], index=False)
        in_file = answers.groupby([own["student"], own["number"], own["file"]]).transform("sum")
        agree = in_file.groupby([own["student"], own["number"]]).transform("nunique") == 1
        return throughout(agree.reindex(rows.index, fill_value=False))

    timed = throughout(rows["timestamp"].notna() & (rows["tick"] > 0))
    # Timestamps that are plain numbers can give the order too, unless they are all the same.
    counts = rows["timestamp"].mask(timed)
    dated = timed | (never_restarts(counts) & (counts.nunique() > 1))
    ranked = never_restarts(rows["rank"])
    _check_file_order(rows[~dated & ~ranked], files, tally)
    rows = rows.assign(
        time=rows["timestamp"].where(dated, 0),
        place=rows["rank"].where(ranked, 0),
        tick=rows["tick"].where(timed, 0),
    )
    placed = rows.assign(place=rows["place"].where(~dated, 0))[dated | ranked]
    # Compare the files with the finest clocks first, and then bring in the coarser ones.
    for tick in np.unique(placed["tick"]):
        copies = _copies(placed[placed["tick"] <= tick], tick, files, tally)
        rows, placed = rows.drop(copies), placed.drop(copies)
    rows = rows.drop(_shifted_copies(rows[rows["tick"].between(1, MINUTE_MS)], files))
    return rows.take(np.lexsort([rows[name] for name in ("place", "time", "student")]))


def _copies(rows: pd.DataFrame, tick: int, files: Sequence[Answers], tally: Tally) -> pd.Index:
    """Find the answers that another file has too, in the files whose clock has this tick.

    A *tick* is the finest unit of time that a file shows, such as a second or a day.

    A *slot* is one student's answers within one tick. Of equal answers in a slot, we keep those
    from a file with a finer clock, or else from the file that has the most answers in the slot.
    """
    times = rows["time"].to_numpy()
    if tick == DAY_MS:
        times = to_local(times)
    if tick > 1:
        times = times // tick
    slots = rows.groupby(["student", times, "place"], sort=False).ngroup()
    sources = rows["file"].where(rows["tick"] == tick, -1)  # the finer files count as one
    rows = rows[["item", "outcome"]].assign(slot=slots, source=sources)
    rows["size"] = rows.groupby(["slot", "source"], sort=False)["item"].transform("size")
    # One file can have the same answer twice in a slot. The second is a copy only if another file
    # has it twice too.
    rows["nth"] = rows.groupby(["slot", "source", "item", "outcome"], sort=False).cumcount()
    rows = rows.take(np.lexsort((-rows["size"], rows["source"] >= 0)))
    is_copy = rows.duplicated(["slot", "item", "outcome", "nth"])
    if tick == DAY_MS and is_copy.any():
        # Overlapping exports share all of a day's answers. If only some agree, the student has more
        # likely taken the same quiz again.
        in_part = is_copy.groupby([rows["slot"], rows["source"]]).transform("nunique") > 1
        if in_part.any():
            raise EdNetError(
                f"{files[rows['source'][in_part].iloc[0]].file} shares only some of a student's "
                "answers on one date with another file, so they may be copies or separate "
                "attempts. If they are separate attempts, give the files in order, with "
                f"{column_option('timestamp', '')}. Otherwise add the time of day to the dates."
            )
        tally.warnings.add(
            f"{is_copy.sum():,} answers are in two files with the same date, and were counted "
            "once. If they are separate attempts, put the files' rows in one table."
        )
    return rows.index[is_copy]


def _shifted_copies(rows: pd.DataFrame, files: Sequence[Answers]) -> pd.Index:
    """Find copies whose times differ by under a second, because one export rounded them.

    This also refuses two files that have the same answers in different time zones.
    """
    names = ["time", "file", "outcome", "item", "student"]
    order = np.lexsort([rows[name] for name in ("time", "outcome", "item", "student")])
    gaps, to_file, *same = (np.diff(rows[name].to_numpy()[order]) for name in names)
    is_pair = (to_file != 0) & ~np.any(same, axis=0) & (gaps < _FARTHEST_ZONE_MS)
    later, minutes = rows.take(order[1:][is_pair]), np.rint(gaps[is_pair] / MINUTE_MS)
    shift = 15 * np.rint(np.median(minutes) / 15) if len(later) else 0  # in quarter hours
    fits = abs(gaps[is_pair] - shift * MINUTE_MS) < rows["tick"].max() + 1000
    if shift and fits.mean() >= NEARLY_ALL and later["time"][fits].nunique() > 1:
        raise EdNetError(
            f"{files[later['file'].iloc[0]].file} has the same answers as another file, but "
            f"{shift:.0f} minutes later, as if in another time zone. Export both in one zone, or "
            "give only the fuller file."
        )
    return later.index[gaps[is_pair] < 1000]


def _check_file_order(rows: pd.DataFrame, files: Sequence[Answers], tally: Tally) -> None:
    """Check that files without times or numbers can safely be taken in the order given."""
    rows = rows[rows.groupby("student")["file"].transform("nunique") > 1]
    if rows.empty:
        return
    answer = ["student", "item", "outcome"]
    rows = rows.assign(nth=rows.groupby([*answer, "file"]).cumcount())
    by_file = rows.duplicated([*answer, "nth"], keep=False).groupby(rows["file"])
    if (is_copy := by_file.all() & (by_file.size() > 1)).any():
        raise EdNetError(
            f"The answers in {files[is_copy.idxmax()].file} are all in other files too, and no "
            "timestamp shows whether the students really answered twice. If they did, put the "
            "rows in one table. If this file is a copy or an earlier export, give only the "
            "fuller file."
        )
    cause = "in several files, with no timestamp or order_id to order their answers by"
    own = rows.drop_duplicates(["student", "file"])
    own = own.assign(given=[files[file].file.given for file in own["file"]])
    if folders := own["given"][own.duplicated(["student", "given"])].tolist():
        raise EdNetError(
            f"In {folders[0]}, students are {cause}. Give the files one by one, in order."
        )
    count = rows["student"].nunique()
    tally.warnings.add(f"{count:,} students are {cause}. The files were taken in the order given.")
