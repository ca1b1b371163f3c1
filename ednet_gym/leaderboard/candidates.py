"""The trained policies that estimators are judged on, with their true values.

On a tabular task a candidate is a table, and its value is exact. On Review it is a small network.
Each dataset seed has its own questions there, so a candidate has a value for each seed, which is
its mean return over 1,000 simulated students who study those questions.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import Field

from ednet_gym.bench.processes import AgentError, Estimator
from ednet_gym.core.arrays import frozen
from ednet_gym.core.errors import EdNetError, require_choice
from ednet_gym.core.files import data_path
from ednet_gym.core.formats import content_hash, json_text, pack_arrays, read_arrays
from ednet_gym.core.registry import find_task
from ednet_gym.core.suite import Task
from ednet_gym.core.types import Array, Progress, no_progress
from ednet_gym.leaderboard.entries import (
    Number,
    Params,
    Sha256,
    Short,
    Strict,
    first_difference,
    read_validated,
)
from ednet_gym.leaderboard.measures import Truths
from ednet_gym.leaderboard.networks import Network
from ednet_gym.scoring.scorecard import true_value
from ednet_gym.scoring.scores import scored_model
from ednet_gym.user_policies import as_policy, policy_table

LIST_FILE, POLICIES_FILE = "candidates.json", "policies.npz"
_MAX_UNPACKED_BYTES = 64_000_000

Candidate: TypeAlias = Array | Network  # an array holds an action or probabilities for each state
Span = Annotated[float, Field(ge=1e-6)]  # the difference in return between the scores 0 and 100


class Origin(Strict):
    """How a policy was made, which is by `train(dataset(seed), seed, **settings)`."""

    agent: Short
    settings: Params
    seed: int


class TaskCandidates(Strict):
    """For networks, `values` and `span` have an item for each seed. Tables need only one."""

    origins: Annotated[list[Origin], Field(min_length=2)]
    values: list[Number] | list[list[Number]]  # over episodes as long as those in the datasets
    span: Span | list[Span]
    policies: Sha256
    datasets: list[Sha256]

    @property
    def are_tables(self) -> bool:
        return not isinstance(self.span, list)


class CandidateList(Strict):
    """The contents of candidates.json. Version 2 adds the networks."""

    format_version: Literal[1, 2]
    seeds: Annotated[list[int], Field(min_length=2, max_length=100)]  # of the scored datasets
    tasks: Annotated[dict[Short, TaskCandidates], Field(min_length=1)]


@dataclass(frozen=True)
class Candidates:
    folder: Path
    listed: CandidateList

    @classmethod
    def open(cls, folder: Path) -> "Candidates":
        if not (folder / LIST_FILE).is_file():
            raise EdNetError(
                f"{folder} has no {LIST_FILE}. The estimators' boards are in the leaderboards "
                "folder of a clone of ednet-gym."
            )
        return cls(folder, read_validated(CandidateList, folder / LIST_FILE))

    @property
    def fingerprint(self) -> str:
        """A hash of all the policies and datasets that an estimator is given."""
        return content_hash(
            {name: [t.policies, t.datasets] for name, t in self.listed.tasks.items()}
        )

    @property
    def are_tables(self) -> bool:
        return all(task.are_tables for task in self.listed.tasks.values())

    def policies(self, task: str) -> list[Candidate]:
        require_choice("task", task, tuple(self.listed.tasks))
        path, stated = self.folder / POLICIES_FILE, self.listed.tasks[task]
        arrays, absent = read_arrays(path, _MAX_UNPACKED_BYTES), np.empty(0)
        policies: list[Candidate] = []
        for name in (f"{task}_{number}" for number in range(len(stated.origins))):
            if stated.are_tables:
                policies.append(arrays.get(name, absent))
            else:
                parts = (arrays.get(f"{name}.{part}", absent) for part in Network._fields)
                policies.append(Network(*parts))
        if content_hash(*_named_arrays(task, policies).values()) != stated.policies:
            raise EdNetError(f"{path} does not match its hash of {task} in {LIST_FILE}.")
        return policies

    def truths(self, task: str, seeds: Sequence[int]) -> Truths:
        """The true values on these seeds' datasets. Those that are not stored are computed."""
        stated = self.listed.tasks[task]
        if not stated.are_tables and list(seeds) != self.listed.seeds:
            return _true_values(find_task(task), self.policies(task), seeds)
        try:
            values = np.broadcast_to(stated.values, (len(seeds), len(stated.origins)))
            return Truths(values, np.broadcast_to(stated.span, len(seeds)))
        except ValueError:
            raise EdNetError(
                f"{self.folder / LIST_FILE} does not have a value for each candidate of {task}."
            ) from None

    def estimates(
        self,
        estimator: Estimator,
        task: str,
        seeds: Sequence[int],
        progress: Progress = no_progress,
        only: slice = slice(None),
    ) -> Array:
        """An array of seeds × policies × (value, low, high), with NaN for whatever is missing."""
        found, policies = find_task(task), self.policies(task)[only]
        estimates: list[tuple[float | None, ...]] = []
        for seed in seeds:
            # The dataset must not name its model, since that would give the answers away.
            data = replace(
                found.dataset(seed), task="", model="", model_options={}, model_fingerprint=""
            )
            for policy in _as_given(found, policies):
                progress(task, len(estimates), len(seeds) * len(policies))
                try:
                    estimates.append(estimator(data, policy))
                except AgentError as error:
                    where = f"{task}, dataset seed {seed}"
                    raise EdNetError(f"The estimator failed on {where}: {error}") from None
        return np.array(estimates, dtype=float).reshape(len(seeds), len(policies), 3)

    def verify(self, progress: Progress = no_progress) -> None:
        """Recompute the true values and the datasets' hashes."""
        for done, (task, stated) in enumerate(self.listed.tasks.items()):
            progress("Verifying the estimators' candidates", done, len(self.listed.tasks))
            true = _measured(task, stated.origins, self.policies(task), self.listed.seeds)
            if where := first_difference(stated.model_dump(), true.model_dump(), task):
                raise EdNetError(f"{self.folder / LIST_FILE} differs from a fresh run at {where}.")


def published_folder(board: str) -> Path:
    """Where the candidates that ship with the package are."""
    return data_path("leaderboards") / board / "candidates"


def candidate_files(
    trained: Mapping[str, Sequence[tuple[Origin, Candidate]]], seeds: Sequence[int]
) -> dict[str, bytes | str]:
    """The contents of a folder of candidates, from each task's trained policies."""
    tasks: dict[str, TaskCandidates] = {}
    arrays: dict[str, Array] = {}
    for task, pairs in trained.items():
        policies = [_compact(policy) for _, policy in pairs]
        tasks[task] = _measured(task, [origin for origin, _ in pairs], policies, seeds)
        arrays |= _named_arrays(task, policies)
    listed = CandidateList(format_version=2, seeds=list(seeds), tasks=tasks)
    return {LIST_FILE: json_text(listed.model_dump()), POLICIES_FILE: pack_arrays(arrays)}


def _measured(
    name: str, origins: list[Origin], policies: list[Candidate], seeds: Sequence[int]
) -> TaskCandidates:
    if seen := {origin.seed for origin in origins} & set(seeds):
        raise EdNetError(f"A candidate of {name} was trained on the scored seed {min(seen)}.")
    task = find_task(name)
    if isinstance(policies[0], Network):
        values, spans = _true_values(task, policies, seeds)
    else:  # every seed has the same model, so one stands for them all
        (values,), (spans,) = _true_values(task, policies, seeds[:1])
    return TaskCandidates(
        origins=origins,
        values=values.tolist(),
        span=spans.tolist(),
        policies=content_hash(*_named_arrays(name, policies).values()),
        datasets=[task.dataset(seed).fingerprint for seed in seeds],
    )


def _true_values(task: Task, policies: list[Candidate], seeds: Sequence[int]) -> Truths:
    values, spans = [], []
    for seed in seeds:
        data, model = task.dataset(seed), scored_model(task, seed)
        given = _as_given(task, policies)
        values.append([true_value(as_policy(policy, model), task, data) for policy in given])
        zero, hundred = task.suite.scorer.scale(model, task.students, 0)
        spans.append(np.mean(hundred) - np.mean(zero))
    return Truths(np.array(values), np.array(spans))


def _as_given(task: Task, policies: list[Candidate]) -> Iterator[Any]:
    """The policies as an estimator gets them. A table says how the policy really acts."""
    for policy in policies:
        if isinstance(policy, Network):
            yield policy.policy()
        else:
            model = task.mdp()
            yield frozen(model.executed(policy_table(policy, model)))


def _named_arrays(task: str, policies: list[Candidate]) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for number, policy in enumerate(policies):
        if isinstance(policy, Network):
            arrays |= {f"{task}_{number}.{part}": a for part, a in policy._asdict().items()}
        else:
            arrays[f"{task}_{number}"] = policy
    return arrays


def _compact(policy: Candidate) -> Candidate:
    if isinstance(policy, Network):
        return policy
    return policy.astype(np.uint8 if policy.ndim == 1 else np.float32)
