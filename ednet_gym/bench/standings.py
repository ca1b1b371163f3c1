"""Entries in order, and where a new score would stand among them."""

from collections.abc import Mapping, Sequence
from typing import Any

from ednet_gym.bench.entry import Entry
from ednet_gym.bench.retrain import Retraining, verdict
from ednet_gym.bench.summary import aggregate, constant_line, overlap
from ednet_gym.files import data_path, read_json
from ednet_gym.offline.tasks import SEEDS, TASKS, find_task

STANDINGS_FILE = "standings.json"
PUBLISHED = data_path("leaderboards")

_SHOWN = {
    "name",
    "author",
    "description",
    "link",
    "reference",
    "tuning_budget",
    "versions",
    "training_seconds",
}


def published_standings() -> dict[str, Any]:
    """The standings as of this release."""
    standings: dict[str, Any] = read_json(PUBLISHED / STANDINGS_FILE)
    return standings


def make_standings(
    entries: Sequence[Entry], retrainings: Mapping[str, Retraining], estimators: Any
) -> dict[str, Any]:
    """References, and entries that did not pass retraining, are listed last and get no rank."""
    rows = [
        entry.model_dump(include=_SHOWN)
        | aggregate([run.model_dump() for run in entry.runs], list(TASKS))
        | {
            "retrain": verdict(entry, retrainings[entry.name])._asdict()
            if entry.name in retrainings
            else {"status": "not run"}
        }
        for entry in entries
    ]
    rows = _rounded(rows)
    rows.sort(key=lambda row: (not _competes(row), -row["iqm"]["value"], row["name"]))
    for row in rows:
        others = [other for other in rows if other is not row]
        placed = place(row["iqm"], others) if _competes(row) else {}
        row |= {"rank": placed.get("rank"), "not_separated": placed.get("not_separated", [])}
    return {
        "format_version": 1,
        "tasks": list(TASKS),
        "seeds": list(SEEDS),
        "line_to_beat": _rounded(constant_line([find_task(name) for name in TASKS], len(SEEDS))),
        "entries": rows,
        "estimators": estimators,
    }


def place(iqm: Mapping[str, float], rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The rank of a score among `rows` and itself, and the rows that it is not separated from."""
    rivals = [row for row in rows if _competes(row)]
    return {
        "rank": 1 + sum(row["iqm"]["value"] > iqm["value"] + 1e-4 for row in rivals),
        "of": len(rivals) + 1,
        "not_separated": [row["name"] for row in rivals if overlap(iqm, row["iqm"])],
    }


def _competes(row: Mapping[str, Any]) -> bool:
    return not row["reference"] and row["retrain"]["status"] in ("passed", "not run")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, 6) + 0.0 if isinstance(value, float) else value
