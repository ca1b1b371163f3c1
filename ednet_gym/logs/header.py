"""Finds a table's header below any title rows, with its separator, layout and columns' roles."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from ednet_gym.core.errors import option
from ednet_gym.logs.layouts import (
    CANVAS,
    GOOGLE_FORMS,
    GRADEBOOK,
    LOG_LAYOUTS,
    MAXIMA,
    ROUND_SIGNS,
    Heading,
    Layout,
)
from ednet_gym.logs.options import (
    column_option,
    column_options,
    either,
    encoding_advice,
    listed,
    option_with,
)
from ednet_gym.logs.sources import MAX_LINE_BYTES, BadFile

MAX_TITLE_LINES = 50

_CONTENT = re.compile(rb"[^\s,;|\"\xef\xbb\xbf]")
_NUMBER = r"\d+(?:[.,]\d+)?"
_UNIT = r" ?(?:pts?\.?|points?|marks?)"
# A heading that states its question's maximum, such as `Q1/4`, `Q1 (4)`, `Area /4.00`,
# `Area (out of 4)` or `Area - 4 marks`. `Quiz 3/4` and `6 / 2` do not match.
_MAXIMUM = re.compile(
    r"(?:(q[a-z]*(?<!quiz)\.? ?\d+\w?) ?[/(\[] ?"
    r"|(.+?)(?: /| ?[(\[]/ ?|[ (\[:-]+(?:out of|(?<=\()of|max[a-z.: ]*) ?))"
    rf"({_NUMBER})(?:{_UNIT})?[)\]]?|(.+?) ?[(\[:-] ?({_NUMBER}){_UNIT}[)\]]?",
    re.IGNORECASE,
)
_SLASHED_DATE = re.compile(rb"\b\d\d?/\d\d?/\d\d")
# Knowledge-tracing data sets often put a student's whole history on a few lines, or in one cell.
# We recognize them only to say that they are not read.
_SEQUENCES = re.compile(rb'\A(\w+,)?\d+,*\n(.*\n){1,4}?([01],)+[01],*\n|["\[]([01], ?){2,}[01]')
SEQUENCE_REFUSAL = (
    "a format that holds a whole sequence on one line is not read. Write a row for each answer, "
    "with student_id, question_id and correct."
)


@dataclass(frozen=True)
class Question:
    """One question's column in a gradebook.

    Attributes:
        ids: The first is the id in use. That is the catalog's if the catalog has the question, or
            else the column's own, which is "" unless it is headed like a question. The others are
            ids under which a catalog might list it.
        place: The position of the column that the question's heading is in.
        marks_place: The position of its marks, which some exports put in another column.
        maximum: Its full marks as the file writes them, or "".
    """

    ids: tuple[str, ...]
    place: int
    marks_place: int
    maximum: str = ""


@dataclass(frozen=True, eq=False)
class Header:
    """What a header line says. A *place* is a column's position, counted from 0."""

    layout: Layout
    headings: tuple[str, ...]
    places: Mapping[str, int]  # each role's column
    separator: str = ","
    spaced_quotes: bool = False  # as in "a", "b", where pyarrow would keep the quotes of "b"
    questions: tuple[Question, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name under which each column is parsed: its first role, or else its place."""
        roles = {place: role for role, place in reversed(list(self.places.items()))}
        return tuple(roles.get(i, str(i)) for i in range(len(self.headings)))

    @property
    def unused(self) -> list[int]:
        used = {place for each in self.questions for place in (each.place, each.marks_place)}
        return sorted(set(range(len(self.headings))) - used - set(self.places.values()))

    @property
    def has_quoting(self) -> bool:
        return self.layout.quotes_cells or self.separator != "\t"

    @property
    def has_ratings(self) -> bool:
        """Whether the marks are a flashcard app's ratings, from 1 (Again) to 4 (Easy)."""
        return key_of(self.heading("correct")) in map(key_of, self.layout.ratings)

    def with_role(self, role: str, place: int) -> "Header":
        header = replace(self, places={**self.places, role: place})
        vars(header)["names"] = self.names  # the columns were parsed under these
        return header

    def heading(self, role: str) -> str:
        return self.headings[self.places[role]] if role in self.places else role


@dataclass(frozen=True, slots=True)
class Body:
    """The lines under a header."""

    header: Header
    text: memoryview
    first_line: int
    n_lines: int


class HeaderFinder:
    """Finds each file's header, and splits the file there.

    `columns` holds the headings that the user named. `known` holds the ids of a catalog's
    questions. `is_open` says whether a gradebook may have questions that are not among them.
    """

    def __init__(
        self,
        layouts: Sequence[Layout],
        columns: Mapping[str, str],
        known: Container[str] = (),
        is_open: bool = True,
    ) -> None:
        self._layouts, self._columns = layouts, columns
        self._known, self._is_open = known, is_open
        self._parse = lru_cache(maxsize=256)(self._parse_line)  # a download repeats one header

    def find_body(self, sheets: Mapping[str, bytes], wanted: str | None) -> Body | None:
        """Return the rows of the `wanted` sheet, or else of the only sheet that has a header.

        A text file is one sheet, named "". The result is None if the file is blank.
        """
        if "" in sheets:
            return self._split(sheets[""])
        bodies, problems = {}, []
        named = {name: text for name, text in sheets.items() if name.lower() == str(wanted).lower()}
        if wanted and not named and len(sheets) > 1 and self._layouts is LOG_LAYOUTS:
            raise BadFile(f"no sheet is called {wanted!r}. It has {listed(list(sheets))}.")
        for name, text in (named or sheets).items():
            try:
                if body := self._split(text):
                    bodies[name] = body
            except BadFile as problem:
                problems.append(problem)
        if len(bodies) > 1:
            raise BadFile(
                f"the sheets {listed(list(bodies))} could each be the table. If this workbook is "
                f"a log, choose its sheet with {option_with('sheet', 'NAME')}. If it is a "
                "catalog, rename the right sheet to 'questions'."
            )
        if problems and not bodies:
            raise problems[0]
        return next(iter(bodies.values()), None)

    def _split(self, data: bytes) -> Body | None:
        """Split a sheet at the first line that has all the columns that its layout needs."""
        rejected: list[tuple[int, Header]] = []
        for line, start, end in _first_lines(data):
            try:
                header, complete = self._parse(data[start:end])
            except BadFile as problem:
                raise BadFile(problem.cause, line) from None
            # A row of data can hold numbers that look like questions' ids. So it is not taken as a
            # gradebook's header if an earlier line looked more like a header.
            if header.questions and any(
                len(above.places) > 1 or _filled(above) > _filled(header) for _, above in rejected
            ):
                continue
            if complete:
                for _, above in rejected:
                    header = _with_maxima(header, above.headings)
                first_line = line + data.count(b"\n", start, end)
                return Body(header, memoryview(data)[end:], first_line, data.count(b"\n", end))
            rejected.append((line, header))
        if not _CONTENT.search(data):
            return None
        if b"\0" in data[:MAX_LINE_BYTES]:
            raise BadFile(f"no header was found: it is not UTF-8 text. {encoding_advice()}", 1)
        if _SEQUENCES.search(data[: 8 * MAX_LINE_BYTES]):
            raise BadFile(SEQUENCE_REFUSAL)
        line, header = max(rejected, key=lambda each: (len(each[1].places), _filled(each[1])))
        raise self._incomplete(header, line, data[:MAX_LINE_BYTES])

    def _parse_line(self, raw: bytes) -> tuple[Header, bool]:
        """Read one line as a header, and say whether it has all the columns that it needs."""
        text = unicodedata.normalize("NFC", raw.decode("utf-8-sig", errors="replace"))
        # The separator is the commonest one in this line, outside quotes and decimal numbers. The
        # rows below are not searched, since their decimal commas and tags look like separators.
        separator = max(",;\t|", key=re.sub(r'"[^"]*"|(?<=\d),(?=\d+(;|$))', "", text).count)
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
        headings = tuple(" ".join(cell.split()) for cell in rows[0])
        keys = set(map(key_of, [*headings, *named_places(headings, self._columns)]))
        layout = next(
            layout
            for layout in self._layouts
            if keys.issuperset(map(key_of, layout.signs))
            and keys.isdisjoint(map(key_of, layout.unless))
        )
        columns = dict(self._columns)
        if keys >= ROUND_SIGNS and columns.get("student_id") == "":
            del columns["student_id"]  # a round names its students, even if the export does not
        places = assign(headings, layout, columns)
        header = Header(layout, headings, places, separator, f'{separator} "' in text)
        if self._layouts is LOG_LAYOUTS and not layout.is_ednet:
            header = self._as_gradebook(header)
        complete = "\0" not in text and len(rows) == 1 and not self._missing(header)
        if complete:
            _refuse_doubles(header)
        return header, complete

    def _missing(self, header: Header) -> list[str]:
        """Return the roles that the header needs and lacks."""
        needs = list(header.layout.needs)
        # If the user named a column of students, every table must have it. EdNet's files are the
        # exception, because each is named after its student.
        if self._layouts is LOG_LAYOUTS and not header.layout.is_ednet:
            needs += {"student_id"}.intersection(self._columns).difference(needs)
        waived = {role for role in ("student_id", "timestamp") if self._columns.get(role) == ""}
        present = set(header.places) | (set() if header.layout.is_ednet else waived)
        if "user_answer" in present:  # the catalog can mark it
            present.add("correct")
        return [role for role in needs if role not in present]

    def _as_gradebook(self, header: Header) -> Header:
        """Read the header as a gradebook's if it has columns of questions, or else leave it."""
        layout, found = question_columns(header.headings, "question_id" in header.places)
        places = assign(header.headings, layout, self._columns)
        if header.headings[:1] == ("",) and "student_id" not in (*places, *self._columns):
            places["student_id"] = 0  # pandas saves its index in a first column with no heading
        questions = []
        for question in found:
            known = [id for id in question.ids[1:] if id in self._known]
            own = question.ids[0] if self._is_open else ""
            if (known or own) and question.place not in places.values():
                questions.append(replace(question, ids=(*known, own)))
        if not questions:
            return header
        return replace(header, layout=layout, places=places, questions=tuple(questions))

    def _incomplete(self, header: Header, line: int, text: bytes) -> BadFile:
        """Explain which columns a header lacks, and every option that the file may need."""
        missing = self._missing(header) or list(header.layout.needs)
        named = named_places(header.headings, self._columns)
        absent = [self._columns[r] for r in missing if self._columns.get(r) and r not in named]
        sentences = [
            f"the header has no column {' or '.join(missing)}."
            if header.places
            else f"no header was found that names the columns {', '.join(missing)}.",
            f"The columns found are {listed(header.headings)}.",
            f"None is called {listed(absent)}." if absent else "",
            f"Name each, as in {column_options(dict.fromkeys(missing, 'HEADING'))}.",
        ]
        assume: dict[str, Any] = {}
        waiver = column_option(missing[0], "")
        if header.questions:
            sentences.append(f"If each row is another student, use {waiver}.")
            assume["columns"] = {missing[0]: ""}
        elif header.layout.advice and missing == ["timestamp"]:
            sentences.append(f"{header.layout.advice} To take them as they stand, use {waiver}.")
        elif self._layouts is LOG_LAYOUTS and not header.layout.is_ednet:
            sentences += self._likely_needs(header, missing, text)
        if any("\ufffd" in heading for heading in header.headings):
            sentences.append(f"The header is not UTF-8. {encoding_advice()}")
        elif "\ufffd" in text.decode(errors="replace")[:-1]:  # the last letter may be cut in two
            sentences.append(f"The text is not UTF-8. {encoding_advice()}")
        return BadFile(" ".join(filter(None, sentences)), line, assume)

    def _likely_needs(self, header: Header, missing: list[str], text: bytes) -> Iterator[str]:
        """Say what else a log may need. Its rows cannot be checked until its columns are known."""
        has_spare_column = len(header.unused) > len(missing)
        if has_spare_column and "student_id" not in (*header.places, *self._columns):
            yield (
                f"Name the students' column too, with {column_option('student_id')}, or use "
                f"{column_option('student_id', '')} if all the answers are one student's."
            )
        if "correct" in missing:
            yield (
                "If the marks are scores or ratings, give the lowest that counts as correct, with "
                f"{option('pass_mark')}."
            )
        if _SLASHED_DATE.search(text):
            yield f"If its dates could be read either way round, add {either('dates')}."
        if "question_id" in missing:
            yield (
                "A table with a column for each question needs headings such as Q1, or the ids of "
                f"a catalog, given as in {option_with('contents', 'questions.csv')}."
            )


@lru_cache(maxsize=MAX_LINE_BYTES)
def key_of(heading: str) -> str:
    """Reduce a heading to its letters and digits in lower case, which is how we match it."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading)).lower()


def is_name(heading: str) -> bool:
    """Whether a column of students holds their names, which two students may share."""
    return key_of(heading).endswith(("name", "student")) and key_of(heading) != "username"


def matching(headings: Sequence[str], wanted: Heading) -> list[int]:
    """Return the places of the headings that match. An exact spelling comes first."""
    pattern = re.compile(key_of(wanted)) if isinstance(wanted, str) else wanted
    found = [i for i, heading in enumerate(headings) if pattern.fullmatch(key_of(heading))]
    return sorted(found, key=lambda place: headings[place] != wanted)


def assign(headings: Sequence[str], layout: Layout, columns: Mapping[str, str]) -> dict[str, int]:
    """Give each role a column: the one that the user named, or else the layout's first match."""
    named = named_places(headings, columns)
    places = {}
    for role, candidates in layout.roles.items():
        found = [
            place
            for candidate in candidates
            for place in matching(headings, candidate)
            # A column that the user gave to one role plays no other, except for these two.
            if role in ("part", "surname") or place not in named.values()
        ]
        if role in named or (found and columns.get(role) != ""):
            places[role] = named[role] if role in named else found[0]
    # Some roles are useful only together with others, or in their absence.
    idle = {"user_answer"} if "correct" in places else set()
    if not {"part", "level", "propensity"} <= set(places):
        idle |= {"level", "propensity"}
    student = places.get("student_id")
    if student != places.get("surname"):
        idle |= {"first_name"}
    if student is None or not is_name(headings[student]):
        idle |= {"surname", "group"}
    if student is None or is_name(headings[student]):
        idle |= {"name"}
    idle |= {role for role in ("email", "login", "surname", "name") if places.get(role) == student}
    return {role: place for role, place in places.items() if role not in idle}


def named_places(headings: Sequence[str], columns: Mapping[str, str]) -> dict[str, int]:
    """Return the place of each of the user's `columns` that is among these headings."""
    places = {}
    for role, heading in columns.items():
        if heading and heading in headings:
            places[role] = headings.index(heading)
        elif key_of(heading) and (found := matching(headings, heading)):
            places[role] = found[0]
    return places


def _first_lines(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the number, start and end of each line that could be the header."""
    start = 0
    for line in range(1, MAX_TITLE_LINES + 2):
        end = data.find(b"\n", start) + 1
        if not end:
            return
        closed = end  # a quoted heading may hold line breaks
        while closed and data.count(b'"', start, closed) % 2:
            closed = data.find(b"\n", closed, start + MAX_LINE_BYTES) + 1
        if closed > end:
            yield line, start, closed
        yield line, start, end
        start = end


def question_columns(headings: Sequence[str], is_long: bool) -> tuple[Layout, list[Question]]:
    """Return the kind of gradebook that these headings suggest, and its possible questions.

    `is_long` says that the header also has a column of questions' ids. It is then a gradebook only
    if it is clearly an export of Canvas or Google Forms.
    """
    found = []
    for place, (heading, following) in enumerate(pairwise(headings)):
        own = re.fullmatch(CANVAS.question_pattern, heading)
        if own and re.fullmatch(_NUMBER, following):
            found.append(Question((heading, *own.groups()), place, place + 1, following))
    if found:
        return CANVAS, found

    titles: Counter[str] = Counter()
    for place, heading in enumerate(headings):
        if own := re.fullmatch(GOOGLE_FORMS.question_pattern, heading, re.IGNORECASE):
            titles[own[1]] += 1  # two questions of one form may have the same title
            nth = f" ({titles[own[1]]})" if titles[own[1]] > 1 else ""
            found.append(Question((own[1] + nth, heading + nth, own[1] + nth), place, place))
    if found or is_long:
        return GOOGLE_FORMS, found

    keys = {key_of(heading): place for place, heading in enumerate(headings)}
    for place, heading in enumerate(headings):
        stated = _MAXIMUM.fullmatch(heading[:200])
        name, maximum = filter(None, stated.groups()) if stated else (heading, "")
        own = re.fullmatch(GRADEBOOK.question_pattern, name, re.IGNORECASE)
        if key := key_of(name):
            # A column of chosen answers may have its points in another.
            twins = (f"{key}points", f"{key}score", f"{key}mark", f"points{key}")
            if not keys.keys().isdisjoint((f"{key}max", f"{key}outof", f"{key}possible")) and own:
                raise BadFile(
                    f"{name!r} has its maximum in a column. Put it in the heading instead, "
                    f"as in {name} /4."
                )
            marks = next((keys[twin] for twin in twins if twin in keys), place)
            found.append(Question((name if own else "", heading, name), place, marks, maximum))
    return GRADEBOOK, found


def _with_maxima(header: Header, above: Sequence[str]) -> Header:
    """Take the questions' maxima from a row above the header, if that row holds them."""
    if not any(re.fullmatch(f"({MAXIMA}|max):?", cell, re.IGNORECASE) for cell in above):
        return header
    maxima = {place: cell for place, cell in enumerate(above) if re.fullmatch(_NUMBER, cell)}
    questions = (replace(q, maximum=maxima.get(q.marks_place, q.maximum)) for q in header.questions)
    return replace(header, questions=tuple(questions))


def _filled(header: Header) -> int:
    return sum(map(bool, header.headings))


def _refuse_doubles(header: Header) -> None:
    spellings = Counter(heading.lower() for heading in header.headings)
    roles = [r for r in header.places if not (r == "part" and header.layout.has_kc_models)]
    doubles = [name for name in map(header.heading, roles) if name and spellings[name.lower()] > 1]
    doubles += [
        id for id, count in Counter(q.ids[0] for q in header.questions).items() if count > 1
    ]
    if doubles:
        raise BadFile(f"the header has the column {doubles[0]} twice. Remove or rename one.")
