"""Reports what was understood of the logs, and what was left out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ednet_gym.core.actions import LECTURE
from ednet_gym.core.tables import counted
from ednet_gym.core.types import Array
from ednet_gym.logs.header import Header
from ednet_gym.logs.options import listed
from ednet_gym.logs.sources import BadFile, Location
from ednet_gym.logs.steps import LoggedSteps
from ednet_gym.logs.table import Text

LARGE_SHARE = 0.1  # The user is told if more than this share of the answers is lost or changed.

# The reasons for leaving a row out never quote the logs, because a model stores them.
BLANK_ANSWER = "blank answer"
UNDATED = "missing or negative timestamp"
UNKNOWN_ITEM = "item not in the catalog"
REPEATED = "repeated row"
REPLACED = "response replaced by a later one"
LATER_ATTEMPT = "later attempt at a step"
SAME_ANSWER = "further row of one answer"
IN_TWO_FILES = "answer that another file has too"
PHANTOM = "phantom copy of a later row"
SUMMARY = "row of totals"
RESCHEDULED = "card rescheduled by hand"
# No answer is lost for these reasons, so they never lead to a warning.
_NO_LOSS = (REPLACED, LATER_ATTEMPT, SAME_ANSWER, IN_TWO_FILES, PHANTOM, SUMMARY, RESCHEDULED)


class LogWarning(UserWarning):
    """The logs were read or fitted, but perhaps not as their owner meant.

    For example, `read_logs` and `build` give it when a large share of the rows was left out.

    Example:
        >>> import ednet_gym, pathlib, tempfile, warnings
        >>> text = "student_id,question_id,part,correct\\nann,q1,angles,1\\nann,q2,angles,\\n"
        >>> log = pathlib.Path(tempfile.mkdtemp(), "log.csv")
        >>> _ = log.write_text(text)
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     steps = ednet_gym.read_logs(log)
        >>> [str(w.message) for w in caught if w.category is ednet_gym.LogWarning]
        ['1 of 2 rows (50%) were left out (blank answer: 1).']
    """


@dataclass(eq=False)
class Tally:
    """Collects what the user should be told while the files are read.

    `dropped` and `repaired` count rows by the reason why they were left out or changed.
    """

    headers: Counter[Header] = field(default_factory=Counter)  # how many files have each
    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    skipped: dict[Location, BadFile] = field(default_factory=dict)
    unknown_ids: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    warnings: set[str] = field(default_factory=set)
    # This counts chosen answers by whether they are the correct answer to any question at all.
    choices: Counter[bool] = field(default_factory=Counter)
    # The lowest and highest score of each file that a pass mark was applied to.
    scores: set[float] = field(default_factory=set)

    def drop(self, reason: str, rows: Array) -> None:
        self.dropped[reason] += int(np.count_nonzero(rows))

    def drop_unknown(self, items: Text) -> None:
        self.dropped[UNKNOWN_ITEM] += len(items.codes)
        self.unknown_ids.update(items.values.take(np.unique(items.codes)).to_pylist())

    def clip_times(self, elapsed_ms: Array) -> Array:
        self.repaired["negative elapsed time set to 0"] += int((elapsed_ms < 0).sum())
        return elapsed_ms.clip(min=0)

    def add(self, other: "Tally") -> None:
        for name, own in vars(self).items():
            own.update(getattr(other, name))


def make_report(
    steps: LoggedSteps, inputs: Sequence[Mapping[str, str]], served: int, tally: Tally
) -> dict[str, Any]:
    skipped = [
        {"file": file.portable, "line": problem.line, "cause": problem.cause}
        for file, problem in tally.skipped.items()
    ]
    return {
        "inputs": list(map(dict, inputs)),
        "dropped": dict(sorted((+tally.dropped).items())),
        "repaired": dict(sorted((+tally.repaired).items())),
        "skipped": sorted(skipped, key=lambda entry: (entry["file"], entry["cause"])),
        "understood": {
            "layouts": _layouts(tally.headers),
            "students": len(steps.student_ids),
            "steps": len(steps.items),
            "correct": int((steps.outcomes == 1).sum()),
            "lectures": int((steps.outcomes == LECTURE).sum()),
            "parts": steps.catalog.n_parts,
            "with_propensity": served,
            "notes": sorted(tally.notes - {""}),
            "warnings": [*_losses(tally, len(steps.items)), *sorted(tally.warnings)],
        },
    }


def shareable(report: Mapping[str, Any]) -> dict[str, Any]:
    """Keep a report's counts and hashes, and drop every file name, heading and cell."""
    read = report["understood"]
    layouts = [
        {"name": layout["name"], "files": layout["files"], "columns": {}, "unused": []}
        for layout in read["layouts"]
    ]
    return {
        "inputs": [{key: entry[key] for key in ("role", "sha256")} for entry in report["inputs"]],
        "dropped": dict(report["dropped"]),
        "repaired": dict(report["repaired"]),
        "skipped": [],
        "skipped_files": len(report["skipped"]),
        "understood": {**read, "layouts": layouts, "notes": [], "warnings": []},
    }


def describe(report: Mapping[str, Any]) -> list[str]:
    """Write a report as lines for a person to check. Its warnings are printed elsewhere."""
    read = report["understood"]
    answers = read["steps"] - read["lectures"]
    lectures = f" and {counted(read['lectures'], 'lecture')}" if read["lectures"] else ""
    lines = [
        f"Read {counted(answers, 'answer')} ({read['correct'] / max(answers, 1):.0%} correct)"
        f"{lectures} of {counted(read['students'], 'student')}, in "
        f"{counted(read['parts'], 'part')}."
    ]
    for layout in read["layouts"]:
        used = [r if r == heading else f"{r}={heading}" for r, heading in layout["columns"].items()]
        lines.append(f"  {layout['name']}, {counted(layout['files'], 'file')}: {', '.join(used)}")
        if layout["unused"]:
            lines.append(f"    Not used: {listed(layout['unused'], most=12)}")
    lines += [f"  {note}" for note in read["notes"]]
    lines += [f"  Left out: {reason} ({count:,})" for reason, count in report["dropped"].items()]
    lines += [f"  Changed: {reason} ({count:,})" for reason, count in report["repaired"].items()]
    for entry in report["skipped"]:
        line = f", line {entry['line']}" if entry["line"] else ""
        lines.append(f"  Skipped {entry['file']}{line}: {entry['cause']}")
    return lines


def _layouts(headers: Counter[Header]) -> list[dict[str, Any]]:
    files: Counter[tuple[str, tuple[tuple[str, str], ...], tuple[str, ...]]] = Counter()
    for header, count in headers.items():
        columns = tuple((role, header.heading(role)) for role in header.places)
        unused = tuple(filter(None, (header.headings[place] for place in header.unused)))
        files[header.layout.name, columns, unused] += count
    return [
        {"name": name, "files": count, "columns": dict(columns), "unused": list(unused)}
        for (name, columns, unused), count in sorted(files.items())
    ]


def _losses(tally: Tally, steps: int) -> list[str]:
    lost = +Counter({why: count for why, count in tally.dropped.items() if why not in _NO_LOSS})
    warnings = []
    if lost.total() > LARGE_SHARE * (steps + lost.total()):
        reasons = "; ".join(f"{why}: {count:,}" for why, count in sorted(lost.items()))
        warnings.append(
            f"{lost.total():,} of {steps + lost.total():,} rows "
            f"({lost.total() / (steps + lost.total()):.0%}) were left out ({reasons})."
        )
    if len(tally.skipped) > LARGE_SHARE * tally.headers.total():
        files = counted(len(tally.skipped), "file")
        warnings.append(f"{files} could not be read and gave no steps.")
    return warnings
