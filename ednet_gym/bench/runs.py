"""Runs: an agent trained on one task and seed, and then scored. Each is stored as it finishes."""

import json
import uuid
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ednet_gym import ope
from ednet_gym._version import __version__
from ednet_gym.agents.registry import Agent
from ednet_gym.bench.processes import AgentError, Worker, Workers
from ednet_gym.core.errors import EdNetError, import_extra, option
from ednet_gym.core.files import require_folder, write_files
from ednet_gym.core.formats import content_hash, pack_arrays, read_arrays
from ednet_gym.core.policies import Policy, TablePolicy
from ednet_gym.core.sampling import derived_seed
from ednet_gym.core.spaces import MAX_PAIRS
from ednet_gym.core.suite import DEFAULT_TIMEOUT, GROUPS, TABLE, Record, Task
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.scoring.scorecard import off_policy, softened_target, with_monte_carlo
from ednet_gym.scoring.scores import Score, record_policy, score_record
from ednet_gym.scoring.statistics import Interval

_SUFFIX = ".run.npz"
_FEWEST_QUEUED = 64  # on a cluster, so that one which grows with its queue sees work waiting
_IDLE_SECONDS = 600  # on a cluster, after which a worker whose client was killed is ended


@dataclass(frozen=True)
class Run:
    agent: Agent
    task: Task
    seed: int  # the dataset's
    episodes: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)  # over the agent's own
    timeout: float = DEFAULT_TIMEOUT
    tables_only: bool = False  # whether any other policy fails the run
    with_checks: bool = False  # Monte Carlo and WIS beside the true values
    with_estimates: bool = False  # for offline selection


@dataclass(frozen=True)
class RunResult:
    """One agent, with one setting, trained on one dataset. A run with an `error` has no scores."""

    agent: str
    task: str
    seed: int
    episodes: int
    params: Mapping[str, Any]
    students: str = GROUPS[0]  # the group that it is ranked on
    error: str | None = None
    seconds: float = 0.0
    resumed: bool = False
    scores: Mapping[str, Score] = field(default_factory=dict)  # by group of students
    diagnostics: Mapping[str, float] = field(default_factory=dict)  # the suite's further figures
    off_policy: Mapping[str, Any] = field(default_factory=dict)  # as in a scorecard
    estimates: Mapping[str, float | None] = field(default_factory=dict)  # by off-policy estimator

    curve: tuple[tuple[int, float], ...] = ()

    @property
    def score(self) -> Score:
        return self.scores[self.students]

    @property
    def estimated(self) -> bool:
        """Whether its scores are means over fixed students, and not exact."""
        return any(score.exact is None for score in self.scores.values())

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "agent": self.agent,
            "task": self.task,
            "seed": self.seed,
            "episodes": self.episodes,
            "params": dict(self.params),
            "students": self.students,
            "error": self.error,
        }
        if self.error is not None:
            return found
        found |= {"seconds": self.seconds, "resumed": self.resumed, "estimated": self.estimated}
        found |= {group: score.to_dict() for group, score in self.scores.items()}
        found |= {**self.diagnostics, **self.off_policy}
        if self.estimates:
            found["estimates"] = dict(self.estimates)
        return found


class Finished(NamedTuple):
    run: Run
    result: RunResult
    record: Record | None  # None if it failed


@dataclass(frozen=True)
class _Stored:
    """What a run took time to find. The last three are None unless a run asked for them."""

    record: Record
    dataset: str  # its fingerprint
    seconds: float
    monte_carlo: Mapping[str, Sequence[float]] | None = None
    off_policy: Mapping[str, Any] | None = None
    estimates: Mapping[str, float | None] | None = None
    curve: Sequence[Sequence[Any]] = ()

    def lacks_checks(self, run: Run) -> bool:
        return run.with_checks and self.off_policy is None

    def lacks_estimates(self, run: Run) -> bool:
        return run.with_estimates and self.estimates is None

    def serves(self, run: Run, data: Dataset) -> bool:
        """A table is the whole policy, but a trace cannot answer anything new."""
        needs_policy = run.tables_only or self.lacks_checks(run) or self.lacks_estimates(run)
        return self.dataset == data.fingerprint and (TABLE in self.record or not needs_policy)


def run_all(
    runs: Sequence[Run],
    *,
    jobs: int = 1,
    dask: str | None = None,
    folder: Path | None = None,
    resume: bool = False,
    fresh: bool = False,
    progress: Progress = no_progress,
) -> Generator[Finished, None, None]:
    """Yield runs as they finish. One starts only when there is room, so few are in memory."""
    require_resumable(folder, resume, fresh)
    waiting = iter(runs)
    under_way: dict[Future[Any], Run] = {}
    with _submitting(jobs, dask) as (submit, room):
        if folder and fresh:  # all at once, so that resuming afterwards finds none of the old runs
            for prefix in {_prefix(run.agent) for run in runs}:
                for path in folder.glob(f"{prefix}-*{_SUFFIX}"):
                    path.unlink()
        progress("Running", 0, len(runs))
        for done in range(1, len(runs) + 1):
            for run in islice(waiting, room - len(under_way)):
                earlier = _read(folder / stored_name(run)) if folder and resume else None
                under_way[submit(_execute, run, earlier)] = run
            future = wait(under_way, return_when=FIRST_COMPLETED).done.pop()
            run, (result, stored, is_new) = under_way.pop(future), future.result()
            if folder and is_new:
                _write(folder / stored_name(run), stored)
            progress("Running", done, len(runs))
            yield Finished(run, result, stored.record if stored else None)


def require_timeout(timeout: float) -> None:
    if not (isinstance(timeout, int | float) and 0 < timeout <= 1e6):
        raise EdNetError(
            f"{option('timeout')} must be above 0 and at most a million seconds, not {timeout!r}."
        )


def require_resumable(folder: Path | None, resume: bool, fresh: bool) -> None:
    """No key can see all that an agent depends on, so the user says whether old runs still hold."""
    resuming, restarting = option("resume=True", "--resume"), option("fresh=True", "--fresh")
    if resume and fresh:
        raise EdNetError(f"Give {resuming} or {restarting}, not both.")
    if resume and folder is None:
        raise EdNetError(f"{resuming} needs the folder that holds the runs, and none is given.")
    require_folder(folder)
    if folder and not (resume or fresh) and any(folder.glob(f"*{_SUFFIX}")):
        raise EdNetError(
            f"{folder} holds earlier runs. Give {restarting} to train again, or {resuming} to "
            "reuse them, if nothing that the agent imports or reads has changed."
        )


def stored_name(run: Run) -> str:
    """It changes with the agent's file, its parameters, its dataset and our version."""
    agent, task = run.agent, run.task
    code = [np.frombuffer(agent.source, np.uint8), str(agent.path) if agent.siblings else None]
    params = repr(sorted({**agent.params, **run.params}.items()))  # JSON makes a tuple a list
    dataset = [task.identity, run.seed, run.episodes or task.logger.episodes]
    return f"{_prefix(agent)}-{content_hash(*code, params, dataset, __version__)[:32]}{_SUFFIX}"


def _prefix(agent: Agent) -> str:
    return content_hash(agent.name)[:12]


def _write(path: Path, stored: _Stored) -> None:
    header = {name: value for name, value in vars(stored).items() if name != "record"}
    write_files({path: pack_arrays({"header": json.dumps(header), **stored.record})})


def _read(path: Path) -> _Stored | None:
    """None if the file is missing or damaged."""
    with suppress(ValueError, KeyError, TypeError):
        record = read_arrays(path, max_bytes=16 * MAX_PAIRS)
        return _Stored(record, **json.loads(record.pop("header").item()))
    return None


def _execute(
    worker: Worker, run: Run, earlier: _Stored | None
) -> tuple[RunResult, _Stored | None, bool]:
    """The result, what is to be stored, and whether any of that is new."""
    task, seed = run.task, run.seed
    make_dataset = _shared_dataset if run.with_estimates else _shared_dataset.__wrapped__
    data = make_dataset(task, task.identity, seed, run.episodes)
    result = RunResult(run.agent.name, task.name, seed, data.n_episodes, run.params, task.students)
    reused = earlier if earlier and earlier.serves(run, data) else None
    try:
        policy, stored = (None, reused) if reused else _train(worker, run, data)
        scores = score_record(stored.record, task, seed)
        if stored.lacks_checks(run) or stored.lacks_estimates(run):
            if policy is None or TABLE in stored.record:
                policy = data.array_policy(stored.record[TABLE])
            stored = _examined(stored, run, policy, data, scores)
    except AgentError as error:
        return replace(result, error=str(error)), None, False
    for group, rollouts in (stored.monte_carlo or {}).items():
        scores[group] = replace(scores[group], monte_carlo=Interval(*rollouts))
    result = replace(
        result,
        seconds=stored.seconds,
        resumed=reused is not None,
        scores=scores,
        curve=tuple((step, score) for step, score in stored.curve),
        diagnostics=task.suite.scorer.diagnostics(stored.record, task.mdp(seed), data),
        off_policy=stored.off_policy or {},
        estimates=(run.with_estimates and stored.estimates) or {},
    )
    return result, stored, stored is not reused


@lru_cache(maxsize=1)
def _shared_dataset(task: Task, identity: str, seed: int, episodes: int | None) -> Dataset:
    """Estimators fit their models once for each object. `identity` tells a rebuilt model."""
    return task.dataset(seed, episodes)


def _train(worker: Worker, run: Run, data: Dataset) -> tuple[Policy, _Stored]:
    seed = derived_seed(run.seed, "agent")
    task, curve, record = run.task, [], {}

    def score_yielded(step: int, policy: Policy) -> None:
        nonlocal record
        record = record_policy(policy, task, run.seed, groups=[task.students])
        scores = score_record(record, task, run.seed, groups=[task.students])
        curve.append((step, scores[task.students].normalized))

    policy, seconds = worker.train(run.agent, data, seed, run.timeout, run.params, score_yielded)
    if run.tables_only and not isinstance(policy, TablePolicy):
        raise AgentError(f"its policy has a memory, and {run.task.suite.title} takes only tables")
    if others := [group for group in task.groups if group not in record]:
        record |= record_policy(policy, task, run.seed, groups=others)
    return policy, _Stored(record, data.fingerprint, seconds, curve=curve)


def _examined(
    stored: _Stored, run: Run, policy: Policy, data: Dataset, scores: dict[str, Score]
) -> _Stored:
    """With what the run asks for besides scores. No estimator takes a policy with a memory."""
    if stored.lacks_checks(run):
        checked = with_monte_carlo(scores, policy, run.task, run.seed)
        stored = replace(
            stored,
            monte_carlo={g: one.monte_carlo for g, one in checked.items() if one.monte_carlo},
            off_policy={} if policy.stateful else off_policy(policy, run.task, data, run.seed),
        )
    if stored.lacks_estimates(run):
        estimates = {}
        if not (policy.stateful or data.no_estimate):
            target = softened_target(policy, data)
            for name in ope.applicable(ope.SELECTORS, data):
                estimates[name] = ope.ESTIMATORS[name](data, target, resamples=0).value
        stored = replace(stored, estimates=estimates)
    return stored


@contextmanager
def _submitting(jobs: int, dask: str | None) -> Iterator[tuple[Callable[..., Future[Any]], int]]:
    """How to submit a call that takes a worker, and how many to have under way at once."""
    if not dask:
        with Workers(jobs) as workers:
            yield workers.submit, jobs
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(dask, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EdNetError(f"Cannot reach a Dask scheduler at {dask}: {error}") from error
    sweep, on_cluster = uuid.uuid4().hex, client.get_executor(pure=False)
    with client:
        try:
            yield (
                lambda *call: on_cluster.submit(_call_on_cluster, sweep, *call),
                max(_FEWEST_QUEUED, 2 * sum(client.nthreads().values())),
            )
        finally:
            with suppress(OSError):  # the cluster may be what failed
                client.run(_end_on_cluster, sweep, on_error="ignore")


# On a cluster's machine, which may be serving other people's sweeps too.
_workers_by_sweep: dict[str, Workers] = {}


def _call_on_cluster(sweep: str, function: Callable[..., Any], *arguments: Any) -> Any:
    def then_idle(worker: Worker) -> Any:
        try:
            return function(worker, *arguments)
        finally:
            worker.end_if_idle_for(_IDLE_SECONDS)

    return _workers_by_sweep.setdefault(sweep, Workers()).call(then_idle)


def _end_on_cluster(sweep: str) -> None:
    _workers_by_sweep.setdefault(sweep, Workers()).close()
