"""Relabels a Review dataset for retraining, and translates the learned policy back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ednet_gym.core.errors import require_choice
from ednet_gym.core.policies import Policy
from ednet_gym.core.relabelling import RelabelledPolicy, Shuffled
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.suites.review.dataset import ComputedObservations, ReviewDataset
from ednet_gym.suites.review.observations import ObservationTables
from ednet_gym.suites.review.records import COLUMNS, ReviewSpaces


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlindDataset(ComputedObservations):
    """A Review dataset with no calendar, no outcomes and no names for its columns."""

    _kind: ClassVar[str] = "blind"
    _step_arrays: ClassVar[Mapping[str, Any]] = {**Dataset._step_arrays, "starts": np.int64}
    _other_arrays: ClassVar[Mapping[str, Any]] = {
        "asked": np.int64,
        "left": np.float32,
        "until": np.int16,
        "elapsed": np.float32,
        "unasked": np.float32,
        "bounds": np.float32,
    }

    n_actions: int
    starts: Array  # stored for each step, because splitting the dataset leaves the tables whole
    bounds: Array
    # The fields of `ObservationTables`:
    asked: Array
    left: Array
    until: Array
    elapsed: Array
    unasked: Array

    @classmethod
    def _own_fields(cls, model: Any, lengths: Array, recorded: Any) -> dict[str, Any]:
        raise NotImplementedError("A blind dataset is made from another, and never logged.")

    @property
    def _tables(self) -> ObservationTables:  # type: ignore[override]
        return ObservationTables(self.asked, self.left, self.until, self.elapsed, self.unasked)

    def column_bounds(self) -> Array:
        return self.bounds


def shuffle(data: ReviewDataset, blind: bool, random: np.random.Generator) -> Shuffled:
    """Remove the names of the model and syllabus. If blind, also reorder questions and columns."""
    if not blind:
        unnamed = replace(data, task="", model="", model_options={}, model_fingerprint="")
        return Shuffled(unnamed, _sees_nothing_hidden)
    questions, columns = random.permutation(data.n_actions), random.permutation(len(COLUMNS))
    labels = questions.argsort()
    relabelled = replace(data, actions=labels[data.actions])
    steps: dict[str, Any] = relabelled._arrays | {"outcomes": np.zeros_like(data.outcomes)}
    hidden = BlindDataset(
        **steps,
        gamma=data.gamma,
        step_limit=data.step_limit,
        no_estimate="this dataset supports none" if data.no_estimate else "",
        n_actions=data.n_actions,
        starts=data.starts,
        **data._tables.relabelled(labels, columns)._asdict(),
        bounds=data.column_bounds().take(columns, axis=1),
    )
    cells = (questions[:, None] * len(COLUMNS) + columns).ravel()

    def relabel(observations: Array) -> Array:
        flat = observations.reshape(len(observations), -1)
        return flat.take(cells, axis=1).reshape(observations.shape)

    def restore(policy: Policy) -> Policy:
        return RelabelledPolicy(_sees_nothing_hidden(policy), policy.observation, relabel, labels)

    return Shuffled(hidden, restore)


def _sees_nothing_hidden(policy: Policy) -> Policy:
    """Refuse a policy that asks for an observation which only the simulator can give."""
    if policy.observation is not None:
        require_choice("observation", policy.observation, ReviewSpaces.observation_kinds)
    return policy
