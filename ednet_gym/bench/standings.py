"""The leaderboards' standings that ship with the package, and where a new score would stand."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ednet_gym.agents.registry import Agent
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.files import data_path
from ednet_gym.core.formats import read_json
from ednet_gym.scoring.statistics import TIE, Interval

STANDINGS_FILE = "standings.json"
PUBLISHED = data_path("leaderboards")


@dataclass(frozen=True)
class Place:
    """Where a score would stand among all ranked entries, and in the general division alone."""

    rank: int
    of: int
    not_separated: list[str]  # the entries whose intervals overlap the score's
    general_rank: int
    general_of: int


def published_standings(suite_name: str) -> dict[str, Any]:
    """Read a suite's standings as of this release. A suite without a board has no entries."""
    path = PUBLISHED / suite_name / STANDINGS_FILE
    standings = read_json(path) if path.exists() else {"entries": []}
    rows = standings.get("entries") if isinstance(standings, dict) else None
    if not isinstance(rows, list) or not all("score" in row for row in rows):
        raise EdNetError(f"{path} is out of date or damaged. Run `ednet-gym leaderboard update`.")
    return dict(standings)


def published_place(
    suite_name: str, agent: Agent, params: Mapping[str, Any], score: Interval
) -> Place | None:
    """Compare a score on a whole suite with the board's ranked entries, but not the agent's own."""
    rivals = [
        row
        for row in published_standings(suite_name)["entries"]
        if row["rank"] is not None and not _is_entry_of(row, agent, params)
    ]
    if not rivals:
        return None
    general = [row for row in rivals if row["division"] == "general"]

    def rank_among(rows: list[dict[str, Any]]) -> int:
        return 1 + sum(row["score"]["value"] > score.value + TIE for row in rows)

    def overlaps(other: Mapping[str, float]) -> bool:
        return max(score.low, other["low"]) <= min(score.high, other["high"]) + TIE

    return Place(
        rank=rank_among(rivals),
        of=len(rivals) + 1,
        not_separated=[row["name"] for row in rivals if overlaps(row["score"])],
        general_rank=rank_among(general),
        general_of=len(general) + 1,
    )


def _is_entry_of(row: Mapping[str, Any], agent: Agent, params: Mapping[str, Any]) -> bool:
    usual = {**agent.defaults, **agent.params}
    if {**usual, **params} != usual:
        return False
    if agent.built_in:
        return bool(row["name"] == agent.built_in)
    return row.get("agent_sha256") == hashlib.sha256(agent.source).hexdigest()
