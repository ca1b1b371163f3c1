"""How a suite scores a policy.

Scoring has two halves. First the policy is run, and what it does is recorded as plain arrays. Then
its returns are computed from that record alone. A leaderboard's entry stores the record, so anyone
can check its scores without running its code.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

from ednet_gym.core.policies import Policy
from ednet_gym.core.types import AnyDataset, Array

# This is an exact expected return, or else the return of each simulated student.
Returns: TypeAlias = float | Array
# A tabular policy's record is its table, under the key TABLE. Any other policy's record is the
# actions that it took, under the name of each group of students.
PolicyRecord: TypeAlias = dict[str, Array]
TABLE = "table"


class Scale(NamedTuple):
    """The returns that score 0 and 100."""

    zero: Returns
    hundred: Returns


class Scorer(Protocol):
    """Turns a policy into a record, and a record into returns.

    `models` has a model for each group of students. `seed` decides which students are simulated,
    so that every policy is scored on the same ones.
    """

    def record(self, policy: Policy, models: Mapping[str, Any], seed: int) -> PolicyRecord:
        """Run the policy, and record what it does."""

    def returns(
        self, record: PolicyRecord, models: Mapping[str, Any], seed: int
    ) -> dict[str, Returns]:
        """Compute each group's returns. The record may be a stranger's, so check it first."""

    def scale(self, model: Any, group: str, seed: int) -> Scale:
        """Compute the returns of the policies that score 0 and 100."""

    def episode_scale(self, model: Any, steps: int) -> tuple[float, float]:
        """Compute the undiscounted returns of those two policies over this many steps."""

    def smaller(self, record: PolicyRecord) -> PolicyRecord:
        """Lower the record's precision if possible, for an entry that would be too large."""
        return record

    def diagnostics(self, record: PolicyRecord, model: Any, data: AnyDataset) -> dict[str, float]:
        """Measure anything else that the detailed results should show about a run."""
        return {}
