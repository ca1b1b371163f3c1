"""What the suites that have a table of states share."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ednet_gym.core.policies import Policy
from ednet_gym.core.scorer import Scorer
from ednet_gym.core.suite import Suite
from ednet_gym.tabular.model import TabularModel

if TYPE_CHECKING:
    from ednet_gym.datasets.dataset import Dataset


class TabularSuite(Suite):
    ceiling = 100.0
    line = "the best constant action"

    @property
    def dataset_type(self) -> type["Dataset"]:
        from ednet_gym.datasets.states import TabularDataset

        return TabularDataset

    @cached_property
    def scorer(self) -> Scorer:
        from ednet_gym.tabular.scorer import ExactScorer

        return ExactScorer()

    def line_to_beat(self, model: TabularModel) -> Policy:
        from ednet_gym.tabular.values import best_constant

        return model.array_policy(np.full(model.n_states, best_constant(model)[0]))

    def reference_values(
        self, model: TabularModel, behavior: float | None = None
    ) -> dict[str, Any]:
        """Return the values of the reference policies, which `describe` prints."""
        from ednet_gym.tabular.values import best_constant, exact_scale

        (random, optimal), (action, constant) = exact_scale(model), best_constant(model)
        values = {
            "random": random,
            "behavior": behavior,
            "best_constant": constant,
            "optimal": optimal,
        }
        return {
            "fingerprint": model.fingerprint,
            "best_constant_action": action,
            "reference_values": values,
        }
