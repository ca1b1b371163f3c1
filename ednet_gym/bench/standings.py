"""The leaderboards' standings that ship with the package, and where a new score would stand."""

from typing import Any

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.files import data_path
from ednet_gym.core.formats import read_json

STANDINGS_FILE = "standings.json"
PUBLISHED = data_path("leaderboards")


def published_standings(suite_name: str) -> dict[str, Any]:
    """Read a suite's standings as of this release. A suite without a board has no entries."""
    path = PUBLISHED / suite_name / STANDINGS_FILE
    standings = read_json(path) if path.exists() else {"entries": []}
    rows = standings.get("entries") if isinstance(standings, dict) else None
    if not isinstance(rows, list) or not all("score" in row for row in rows):
        raise EdNetError(f"{path} is out of date or damaged. Run `ednet-gym leaderboard update`.")
    return dict(standings)
