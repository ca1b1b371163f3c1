"""The formats of logs and catalogs that the reader knows.

A layout only declares which heading plays which role, such as student_id or correct. Headings match
in any letter case, with or without their spaces and punctuation.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

Heading = str | re.Pattern[str]  # a pattern matches a heading's lower-case letters and digits
Roles = dict[str, tuple[Heading, ...]]


@dataclass(frozen=True, eq=False)
class Layout:
    """One format of table.

    Attributes:
        name: What the report calls the format.
        roles: The headings that can play each role. The first that a file has is used.
        needs: The roles that a file must have.
        signs: A file is in this format if it has all of these headings.
        unless: A file is not in this format if it has any of these headings.
        is_ednet: Whether files of this format are read by `ednet`, many at a time.
        clock_in_ms: Whether timestamps are milliseconds. If not, their size tells their unit.
        elapsed_unit_ms: The unit of the elapsed times, in milliseconds.
        quotes_cells: If this is false, a quotation mark between tabs is part of the text.
        one_answer: A student's rows that agree in all of these roles are one answer.
        part_pattern: If a cell lists several parts, this pattern's group picks one.
        has_kc_models: Whether several columns offer parts, as DataShop's knowledge components do.
        marks: The format's own words for right (True), wrong (False) and no answer (None).
        ratings: The headings under which a mark is a flashcard's rating, from 1 to 4.
        bookkeeping: Headings that we do not use, and that are known not to name students.
        advice: What to tell the user if the file lacks its timestamp.
        question_pattern: In a gradebook, this matches a question's heading without its maximum.
            Its first group is the question's id, and a catalog may use any group as the id.
    """

    name: str
    roles: Roles
    needs: tuple[str, ...] = ("question_id", "correct")
    signs: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    is_ednet: bool = False
    clock_in_ms: bool = False
    elapsed_unit_ms: int = 1
    quotes_cells: bool = True
    one_answer: tuple[str, ...] = ()
    part_pattern: str = ""
    has_kc_models: bool = False
    marks: Mapping[str, bool | None] = field(default_factory=dict)
    ratings: tuple[str, ...] = ()
    bookkeeping: tuple[str, ...] = ()
    advice: str = ""
    question_pattern: str = ""


def _own_names(*roles: str) -> Roles:
    return {role: (role,) for role in roles}


_QUESTION = ("question_id", "item_id", "problem_id", "question")
_PART = (
    *("part", "skill_name", "skill", "skill_id", "topic"),
    re.compile("(kc|knowledgecomponent|concept|standard|(learning)?objective|tag)(id|name)?"),
)
_ORDER = ("order_id", "order")
# These tell apart two students who have one name.
_IDENTITY: Roles = {
    "email": (re.compile("(student|school|your)?e?mail(add?resse?)?"),),
    "login": (
        *("username", "login", "ID number", "SIS ID", "SID"),
        re.compile("(student|pupil|candidate|roll|admission|matric[a-z]*)(no|number|id)"),
    ),
}
_NAME = ("student name", "full name", "student", "first name", "forename", "given name", "name")
_SURNAME = ("surname", "last name", "family name")
ROUND_SIGNS = frozenset(("pcorrect", "reason"))  # the headings that only `recommend` writes
# The label of a gradebook's row of maxima.
POINTS = "(score|points|marks?|grade)"
MAXIMA = (
    rf"(max(imum)?\.? |full |possible |available )?{POINTS}( possible| available)?|out of"
    r"|(max(imum)?\.?|total) possible|maximum"
)

# People who merge KT files usually add a column user_id. Without this they would be one student.
_KT_STUDENT: Roles = {"student_id": ("student_id", "user_id")}
KT_ACTIONS = Layout(
    "EdNet KT2 to KT4",
    signs=("action_type",),
    roles=_KT_STUDENT
    | _own_names("timestamp", "action_type", "item_id", "user_answer", "cursor_time"),
    needs=("timestamp", "action_type", "item_id", "user_answer"),
    is_ednet=True,
    clock_in_ms=True,
)
KT1 = Layout(
    "EdNet KT1",
    signs=("solving_id",),
    roles=_KT_STUDENT
    | _own_names("timestamp", "question_id", "correct", "user_answer", "elapsed_time"),
    needs=("timestamp", "question_id", "correct", "elapsed_time"),
    is_ednet=True,
    clock_in_ms=True,
)
KAGGLE_RIIID = Layout(
    "Kaggle Riiid",
    signs=("content_id", "answered_correctly"),
    unless=("correct",),
    roles={
        "student_id": ("user_id",),
        "question_id": ("content_id",),
        "correct": ("answered_correctly",),
        "part": ("part",),
        "timestamp": ("timestamp",),
        "order_id": ("row_id",),
        "is_lecture": ("content_type_id",),
        "bundle_id": ("task_container_id",),
        "prior_time": ("prior_question_elapsed_time",),
    },
    needs=("student_id", "question_id", "correct", "is_lecture"),
    clock_in_ms=True,
    marks={"-1": None},
)
ASSISTMENTS = Layout(
    "ASSISTments",
    signs=("order_id", "problem_id"),
    unless=("question_id",),
    roles={
        "student_id": ("user_id", "student_id"),
        "question_id": ("problem_id",),
        "correct": ("correct",),
        "part": _PART,
        "part_id": ("skill_id",),  # some skills have an id and no name
        "timestamp": ("start_time", "timestamp"),
        "order_id": ("order_id", "problem_log_id"),
        "elapsed_time": ("ms_first_response", "elapsed_time"),
    },
    one_answer=("order_id", "question_id"),
    part_pattern=r"(\d+)(?:_\d+)+",
)
ASSISTMENTS_2012 = replace(ASSISTMENTS, signs=("problem_log_id", "problem_id"))

_DATASHOP: Roles = {
    "student_id": ("Anon Student Id",),
    "question_id": ("Problem Name",),
    "step": ("Step Name",),
    "attempt": ("Problem View",),
    # DataShop adds the last two models by itself, so any model that an author wrote comes first.
    "part": (re.compile("kc(?!category|singlekc|uniquestep).*"), "KC Single-KC", "KC Unique-step"),
    "order_id": ("Row",),
}
_WRONG_OUTCOMES = ("hint", "initial_hint", "hint_level_change", "jit", "error", "bug")
DATASHOP_TRANSACTIONS = Layout(
    "DataShop transactions",
    signs=("Anon Student Id", "Outcome"),
    roles=_DATASHOP
    | {
        "correct": ("Outcome",),
        "attempt_at_step": ("Attempt At Step",),
        "timestamp": ("Time",),
        "elapsed_time": ("Duration (sec)",),
    },
    needs=("question_id", "correct", "attempt_at_step"),
    elapsed_unit_ms=1000,
    quotes_cells=False,
    # A step is listed once for each sample that holds it, and sometimes for each component.
    one_answer=("question_id", "attempt", "timestamp"),
    part_pattern=r"(.*?)\s*~~.*",
    has_kc_models=True,
    marks={"ok": True, "ok_ambiguous": True, "study": None, "unknown": None}
    | dict.fromkeys(_WRONG_OUTCOMES, False),
)
DATASHOP_STEPS = replace(
    DATASHOP_TRANSACTIONS,
    name="DataShop student steps",
    signs=("Anon Student Id", "Problem Name"),
    roles=_DATASHOP
    | {
        "correct": ("First Attempt", "Correct First Attempt"),
        "timestamp": ("First Transaction Time", "Step Start Time"),
        "elapsed_time": ("Step Duration (sec)",),
    },
    needs=("question_id", "correct"),
)

_EEDI_SUBJECT = r"\[\s*\d+\s*,\s*(\d+).*\]"  # the list starts with mathematics as a whole
EEDI = Layout(
    "Eedi",
    signs=("QuestionId", "UserId", "AnswerId", "IsCorrect"),
    unless=("correct", "user_answer"),
    roles={
        "student_id": ("UserId",),
        "question_id": ("QuestionId",),
        "correct": ("IsCorrect",),
        "part": ("part", "SubjectId"),
        "timestamp": ("DateAnswered", "timestamp"),
        "answer_id": ("AnswerId",),
    },
    one_answer=("answer_id", "question_id"),
    part_pattern=_EEDI_SUBJECT,
    needs=("question_id", "correct", "timestamp"),
    advice="Eedi's rows are not in time order: add DateAnswered from its answer metadata, joined "
    "on AnswerId.",
)
ANSWER_TABLE = Layout(
    "answer table",
    roles={
        "student_id": ("student_id", "user_id", "student", "email", "email address", "username"),
        "question_id": _QUESTION,
        "correct": ("correct", "is_correct"),
        "max_score": (
            re.compile("(max(imum)?|possible)(score|points?|marks?|grade)?|outof"),
            re.compile("(points|marks)(possible|available)"),
        ),
        "part": _PART,
        "order_id": _ORDER,
        "attempt": ("attempt", "attempt number"),
        "name": (*_NAME, *_SURNAME),
    }
    | _own_names("user_answer", "timestamp", "elapsed_time", "level", "propensity")
    | _IDENTITY,
)


def _flashcards(
    name: str, card: str, rating: str, when: str, duration: str, *others: str
) -> Layout:
    """Declare a flashcard log. It is a table of answers with some further headings."""
    own = {"question_id": card, "correct": rating, "timestamp": when, "elapsed_time": duration}
    roles = ANSWER_TABLE.roles | {role: (*ANSWER_TABLE.roles[role], own[role]) for role in own}
    return Layout(name, roles, signs=(card, rating, when), ratings=(rating,), bookkeeping=others)


ANKI = _flashcards(
    "Anki review log", "cid", "ease", "id", "time", "usn", "ivl", "lastIvl", "factor", "type"
)
FSRS = _flashcards(
    "FSRS review log", "card_id", "review_rating", "review_time", "review_duration", "review_state"
)

GRADEBOOK = Layout(  # Moodle's grades report is one
    "gradebook",
    roles={
        "student_id": (
            *("student_id", "user_id", "id", "student", "student name", "name", "full name"),
            *("email", "email address", "username", *_SURNAME),
        ),
        "first_name": ("first name", "forename", "given name", "name"),
        "group": ("class", "section", "form", "group"),
        "surname": _SURNAME,
        "name": (*_NAME, *_SURNAME),
        "state": ("state", "status"),
        "timestamp": ("timestamp", "started on", "started", "submitted"),
        "order_id": (*_ORDER, "attempt"),
    }
    | _IDENTITY,
    needs=("student_id",),
    marks=dict.fromkeys(("absent", "excused", "requires grading", "not yet graded")),
    question_pattern=r"((?:(?:q|question|item|problem|task|exercise)[\W_]{0,2})?\d+(?:\.\d+)?[a-z]?"
    r"(?:[:.)] .*)?)",
)
# A question's column holds the chosen answer. The next holds the points, under their maximum.
CANVAS = replace(
    GRADEBOOK,
    name="Canvas student analysis",
    roles=GRADEBOOK.roles | _own_names("n_incorrect"),
    question_pattern=r"((\d+):.*)",
)
GOOGLE_FORMS = replace(
    GRADEBOOK,
    name="Google Forms quiz",
    roles=GRADEBOOK.roles | {"order_id": ()},
    question_pattern=r"(.+?) ?\[score\]",
)

QUESTIONS = Layout(
    "table of questions",
    roles={"question_id": _QUESTION, "part": _PART} | _own_names("bundle_id", "correct_answer"),
    needs=("question_id", "part"),
)
EEDI_QUESTIONS = replace(
    QUESTIONS,
    signs=("QuestionId", "SubjectId"),
    unless=("part",),
    roles=_own_names("question_id", "bundle_id", "correct_answer") | {"part": ("SubjectId",)},
    part_pattern=_EEDI_SUBJECT,
)
LECTURES = Layout(
    "table of lectures", roles=_own_names("lecture_id", "part"), needs=("lecture_id", "part")
)

# A file takes the first layout whose signs it has, so each list ends with one that has no signs.
LOG_LAYOUTS = (
    *(KT_ACTIONS, KT1, KAGGLE_RIIID, ASSISTMENTS, ASSISTMENTS_2012),
    *(DATASHOP_TRANSACTIONS, DATASHOP_STEPS, EEDI, ANKI, FSRS, ANSWER_TABLE),
)
CATALOG_LAYOUTS = {"question": (EEDI_QUESTIONS, QUESTIONS), "lecture": (LECTURES,)}

ROLES = {role for layout in (*LOG_LAYOUTS, CANVAS, QUESTIONS, LECTURES) for role in layout.roles}
