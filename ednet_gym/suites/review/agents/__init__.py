"""Review's built-in agents. Each file's defaults are its setting, for all the tasks."""

from pathlib import Path

from ednet_gym.core.files import data_path
from ednet_gym.core.suite import BuiltInAgent
from ednet_gym.suites.baselines import RANDOM, agents_in

_HERE = Path(__file__).parent
_DEEP_RL = ("bc", "dqn", "cql", "bcq", "iql", "crr", "flat-cql", "decision-transformer", "online")
_REGRESSIONS = ("myopic", "decomposition", "decomposition-memory", "a-learning", "by-delay")

AGENTS = RANDOM | agents_in(_HERE, "in-turn", "leitner", "sm2", "hardest-in-turn")
# A copy named fsrs.py would hide the package that it imports.
AGENTS["fsrs"] = BuiltInAgent(_HERE / "fsrs_scheduler.py", extra="fsrs")
AGENTS |= agents_in(_HERE, "planner", "informed")
AGENTS |= agents_in(data_path("baselines") / "review", *_DEEP_RL, *_REGRESSIONS, extra="d3rlpy")
