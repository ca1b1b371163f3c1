"""Training an entry's agent again on fresh datasets, and the division that follows from that.

There are two kinds of retraining. A blind one shuffles the dataset and removes its labels. A
labelled one keeps the labels, and hides only which model and seed the dataset came from.
"""

import re
import secrets
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from ednet_gym.agents.registry import read_agent
from ednet_gym.bench.processes import AgentError, MachineError, MissingModule, Worker, Workers
from ednet_gym.bench.sandbox import Sandbox, sandbox_problem
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.suite import Suite, Task
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.leaderboard.entries import (
    AgentEntry,
    EntryFolder,
    Number,
    Params,
    Sha256,
    Short,
    Strict,
)
from ednet_gym.scoring.scores import score_policy
from ednet_gym.scoring.statistics import overall_score

# The limits are in score points. They are constants, so that no submission can widen them.
ALLOWED_DROP = 10.0
ALLOWED_TASK_DROP = 30.0
# A drop outside this range is too far from the limit for further runs to change the verdict.
DOUBTFUL_DROPS = (5.0, 30.0)
MAX_RUNS_PER_TASK = 5
_RUNS_TO_FAIL_A_TASK = 3  # fewer runs of a single task could all be bad luck
_FRESH_SEEDS = (1_000_000, 2**31)

Status = Literal["passed", "flagged", "failed", "not run"]
Division = Literal["general", "domain-knowledge", "unchecked", "rejected", "reference"]
RunScores = Mapping[str, Sequence[float]]  # the normalized score of each run, by task


class Retraining(Strict):
    """The scores of one retraining, which count only for an entry with these hashes and params.

    Version 1 always has three runs of each task, and version 3 adds the params. From version 4,
    some tasks may have more runs than others.
    """

    format_version: Literal[1, 2, 3, 4]
    agent_sha256: Sha256
    policies_sha256: Sha256
    params: Params = {}  # noqa: RUF012 (pydantic copies it)
    seed: int
    scores: dict[Short, Annotated[list[Number], Field(min_length=1)]]
    error: str | None = None  # what the agent raised, in which case there are no scores

    def is_of(self, entry: AgentEntry) -> bool:
        shared = ("agent_sha256", "policies_sha256", "params")
        return all(getattr(self, name) == getattr(entry, name) for name in shared)


@dataclass(frozen=True)
class FallenTask:
    """A task on which even the best retrained run is too far below the submitted score."""

    task: str
    submitted: float
    best_retrained: float


@dataclass(frozen=True)
class Verdict:
    """`submitted` and `retrained` are the two scores that were compared."""

    status: Status
    submitted: float | None = None
    retrained: float | None = None
    fallen_tasks: Sequence[FallenTask] = ()


def sandbox_for(root: Path, trusted: bool) -> Sandbox | None:
    """The sandbox for a submitter's code, from which the boards in `root` cannot be read."""
    problem = sandbox_problem()
    if problem and not trusted:
        raise EdNetError(
            f"This runs the submitter's code, and there is no sandbox for it. {problem} If you "
            "have read the code and trust it with your files and network, add --trust-code."
        )
    return None if problem else Sandbox(hidden=(root.resolve(),))


def retrain(
    folder: EntryFolder[AgentEntry],
    suite: Suite,
    sandbox: Sandbox | None,
    *,
    blind: bool,
    timeout: float,
    jobs: int = 1,
    seed: int | None = None,
    progress: Progress = no_progress,
) -> Retraining:
    """Train once on each task, and then again on those tasks that leave the verdict in doubt.

    An error that the agent raises goes into the record. If the machine is at fault, this raises
    `EdNetError` and gives no record, since the agent may be sound.
    """
    seed = secrets.randbits(52) if seed is None else seed
    entry, submitted = folder.entry, _submitted(folder.entry, suite)
    agent = read_agent(folder.code_path, entry.name, entry.params)

    def train_and_score(worker: Worker, task: Task, attempt: int) -> float:
        # The seeds are unrelated, so the agent cannot work out the others from its own.
        streams = np.random.SeedSequence([seed, blind, zlib.crc32(task.name.encode()), attempt])
        labels, *others = map(np.random.default_rng, streams.spawn(4))
        data_seed, agent_seed, students_seed = (int(r.integers(*_FRESH_SEEDS)) for r in others)
        shuffled = suite.shuffle(task.dataset(data_seed), blind, labels)
        try:
            policy, _ = worker.train(agent, shuffled.data, agent_seed, timeout)
            scores = score_policy(
                shuffled.restore(policy),
                task,
                data_seed,
                students_seed=students_seed,
                groups=[task.students],
            )
        except MissingModule as error:
            versions = ", ".join(map(" ".join, entry.versions.items()))
            raise EdNetError(
                f"Nothing was recorded, because {entry.name} needs a package that is not installed "
                f"here: {error}. It was submitted with {versions}."
            ) from None
        except MachineError as error:
            raise EdNetError(
                f"Nothing was recorded, because {entry.name} could not finish {task.name} on this "
                f"machine: {error}. Try again with more memory or disk space, fewer --jobs or a "
                "longer --timeout."
            ) from None
        except AgentError as error:
            raise AgentError(f"on {task.name}: {error}") from None
        return scores[task.students].normalized

    scores: dict[str, list[float]] = {name: [] for name in suite.task_names}
    tasks, failure = list(suite.tasks), None
    activity = f"Retraining {entry.name} {'blind' if blind else 'with labels'}"
    try:
        # Each retraining has its own workers, since a process could remember labels that it saw.
        with Workers(jobs, sandbox) as workers:
            for attempt in range(MAX_RUNS_PER_TASK):
                futures = {t.name: workers.submit(train_and_score, t, attempt) for t in tasks}
                for done, (name, future) in enumerate(futures.items(), start=1):
                    scores[name].append(future.result())
                    progress(f"{activity}, round {attempt + 1}", done, len(futures))
                doubtful = tasks_in_doubt(submitted, scores)
                tasks = [task for task in suite.tasks if task.name in doubtful]
    except AgentError as error:
        # The record is published, so it must not name the maintainer's folders.
        scores, failure = {}, re.sub(r"(?<![\w/])/(?:[^\s/'\"]+/)+", "", str(error))[:500]
    return Retraining(
        format_version=4,
        agent_sha256=entry.agent_sha256,
        policies_sha256=entry.policies_sha256,
        params=entry.params,
        seed=seed,
        scores=scores,
        error=failure,
    )


def tasks_in_doubt(submitted: RunScores, retrained: RunScores) -> list[str]:
    """The tasks that deserve another run, so that one unlucky dataset does not decide."""
    drop = _score(submitted) - _score(retrained)
    smallest, largest = DOUBTFUL_DROPS
    if drop > largest:
        return []
    if drop > smallest:
        return list(submitted)
    return [fallen.task for fallen in _fallen_tasks(submitted, retrained)]


def compare(submitted: RunScores, retrained: RunScores) -> Verdict:
    """Whether the score that ranks an entry held up, both overall and on every task."""
    fallen = [
        each
        for each in _fallen_tasks(submitted, retrained)
        if len(retrained[each.task]) >= _RUNS_TO_FAIL_A_TASK
    ]
    before, after = _score(submitted), _score(retrained)
    held_up = before - after <= ALLOWED_DROP and not fallen
    return Verdict("passed" if held_up else "flagged", before, after, fallen)


def judge(entry: AgentEntry, suite: Suite, record: Retraining | None) -> Verdict:
    if record is None:
        return Verdict("not run")
    submitted = _submitted(entry, suite)
    if record.error is not None:
        return Verdict("failed", _score(submitted))
    return compare(submitted, record.scores)


def division(reference: bool, fresh: Verdict, blind: Verdict) -> Division:
    """`fresh` says whether the score was reproduced at all, with or without the labels."""
    if reference:
        return "reference"
    if fresh.status in ("flagged", "failed"):
        return "rejected"
    if "not run" in (fresh.status, blind.status):
        return "unchecked"
    return "general" if blind.status == "passed" else "domain-knowledge"


def _fallen_tasks(submitted: RunScores, retrained: RunScores) -> list[FallenTask]:
    fallen = []
    for task, runs in submitted.items():
        # One task has few retrained runs, so the best of them stands for it.
        before, after = _score({task: runs}), _score({task: [max(retrained[task])]})
        if before - after > ALLOWED_TASK_DROP:
            fallen.append(FallenTask(task, before, after))
    return fallen


def _score(runs: RunScores) -> float:
    """The score that ranks entries. It is taken task by task, as some may have more runs."""
    return fmean(overall_score(np.array([scores])) for scores in runs.values())


def _submitted(entry: AgentEntry, suite: Suite) -> RunScores:
    return entry.normalized(suite)[suite.tasks[0].students]
