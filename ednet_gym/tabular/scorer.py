"""The scorer of the suites that have a table of states."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.policies import Policy, TablePolicy, random_policy
from ednet_gym.core.scorer import TABLE, PolicyRecord, Returns, Scale, Scorer
from ednet_gym.core.types import Array
from ednet_gym.datasets.collecting import STEPS
from ednet_gym.scoring.replay import record_traces, replay_traces
from ednet_gym.tabular.model import TabularModel
from ednet_gym.tabular.values import exact_scale, optimum
from ednet_gym.user_policies import policy_table


class ExactScorer(Scorer):
    """Scores a tabular policy exactly, and a policy with a memory by simulating fixed students.

    A table is stored as one action for each state, as probabilities, or as `uint8` weights.
    """

    def record(self, policy: Policy, models: Mapping[str, Any], seed: int) -> PolicyRecord:
        if not isinstance(policy, TablePolicy):
            return record_traces(policy, models, seed)
        if np.count_nonzero(policy.table) == len(policy.table):
            return {TABLE: policy.table.argmax(axis=1).astype(np.int32)}
        return {TABLE: policy.table}

    def returns(
        self, record: PolicyRecord, models: Mapping[str, Any], seed: int
    ) -> dict[str, Returns]:
        if TABLE not in record:
            return replay_traces(record, models, seed)
        table = _stored_table(record, next(iter(models.values())))
        by_type: dict[TabularModel, float] = {}
        values: dict[str, Returns] = {}
        for group, mdp in models.items():
            if not by_type.keys() >= set(mdp.types):  # a Course's groups share their types
                by_type.update(zip(mdp.types, mdp.type_values(table), strict=True))
            values[group] = float(
                np.average([by_type[one] for one in mdp.types], weights=mdp.shares)
            )
        return values

    def scale(self, model: Any, group: str, seed: int) -> Scale:
        return exact_scale(model)

    def episode_scale(self, model: Any, steps: int) -> tuple[float, float]:
        every_step = np.ones(steps)
        optima = [
            one.follow(policy_table(optimum(one).policy, one)).expected_return(every_step)
            for one in model.types
        ]
        zero = model.follow(random_policy(model.available)).expected_return(every_step)
        return zero, float(np.average(optima, weights=model.shares))

    def smaller(self, record: PolicyRecord) -> PolicyRecord:
        """Reduce 64-bit probabilities to 32 bits, or those to 255ths of each state's largest."""
        table = record.get(TABLE)
        if table is None or table.dtype.kind != "f":
            return record
        if table.itemsize > 4:
            return {TABLE: table.astype(np.float32)}
        return {TABLE: np.rint(255 * table / table.max(axis=1, keepdims=True)).astype(np.uint8)}

    def diagnostics(self, record: PolicyRecord, model: Any, data: Any) -> dict[str, float]:
        """Return how often a table asks for an unavailable action, and for an unlogged one.

        An action is unlogged if it is available but was never logged in that state. Both figures
        are expected shares of an episode's first 200 steps.
        """
        if TABLE not in record:
            return {}
        table = _stored_table(record, model)
        kinds = {"unavailable": ~model.available, "unlogged": model.available & (data.counts == 0)}
        visits = model.follow(table).visits(np.ones(STEPS), model.n_states)
        return {
            kind: float(visits @ (table * pairs).sum(axis=1) / visits.sum())
            for kind, pairs in kinds.items()
        }


def _stored_table(record: PolicyRecord, model: TabularModel) -> Array:
    if len(record) > 1:
        raise EdNetError("A run has both a table and traces.")
    table = record[TABLE]
    if table.ndim == 2 and table.dtype == np.uint8:
        table = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    return model.array_policy(table).table
