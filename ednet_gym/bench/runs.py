"""A run trains one agent on one dataset, and scores its policy.

`train_and_score` does one run. `run_all` does many, side by side, and stores each as it finishes.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ednet_gym._version import __version__
from ednet_gym.agents.registry import Agent
from ednet_gym.bench import storage
from ednet_gym.bench.cluster import Submit, cluster
from ednet_gym.bench.processes import AgentError, RemotePolicy, Worker, Workers
from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.formats import content_hash
from ednet_gym.core.policies import Policy, TablePolicy
from ednet_gym.core.sampling import derived_seed
from ednet_gym.core.scorer import TABLE, PolicyRecord
from ednet_gym.core.suite import DEFAULT_TIMEOUT, GROUPS, Task
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.scoring.scores import Score, record_policy, score_record, scored_model
from ednet_gym.scoring.statistics import Interval

Setting: TypeAlias = Mapping[str, Any]  # keyword arguments for `train`
Curve: TypeAlias = tuple[tuple[int, float], ...]  # each yielded step, with its normalized score

_MOST_KNOWN_SCORES = 1000
_known_scores: dict[str, dict[str, Score]] = {}  # by a hash of the record and its models


@dataclass(frozen=True)
class Run:
    """What to train, and what to measure besides the scores."""

    agent: Agent
    task: Task
    seed: int  # the seed of the dataset
    episodes: int | None = None  # None means the task's own number
    params: Setting = field(default_factory=dict)  # these override the agent's own
    timeout: float = DEFAULT_TIMEOUT
    tables_only: bool = False  # fail the run unless its policy is a table
    with_details: bool = False  # add Monte Carlo and off-policy estimates, to print
    with_estimates: bool = False  # add the estimates that offline selection chooses by


@dataclass(frozen=True)
class RunResult:
    """What one run measured. A run that failed has an `error`, and no scores."""

    agent: str
    task: str
    seed: int
    episodes: int
    params: Setting
    students: str = GROUPS[0]  # the group of students that it is ranked on
    dataset: str = ""  # the fingerprint of its dataset
    error: str | None = None
    seconds: float | None = None  # the time that training took, without any scoring
    resumed: bool = False
    scores: Mapping[str, Score] = field(default_factory=dict)  # by group of students
    curve: Curve = ()  # empty unless `train` is a generator
    diagnostics: Mapping[str, float] = field(default_factory=dict)  # the suite's further figures
    off_policy: Mapping[str, Any] | None = None  # as in a scorecard, if details were asked for
    estimates: Mapping[str, float | None] | None = None  # by estimator, if they were asked for

    @property
    def score(self) -> Score:
        return self.scores[self.students]

    @property
    def estimated(self) -> bool:
        """Whether its scores come from simulating students, and so are not exact."""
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
        found |= {**self.diagnostics, **(self.off_policy or {})}
        if self.curve:
            found["curve"] = [list(point) for point in self.curve]
        if self.estimates:
            found["estimates"] = dict(self.estimates)
        return found


class Finished(NamedTuple):
    """A run with its result and its policy's record, which is None if the run failed."""

    run: Run
    result: RunResult
    record: PolicyRecord | None


def train_and_score(worker: Worker, run: Run, earlier: Finished | None = None) -> Finished:
    """Do one run. If an `earlier` one from the folder can be reused, nothing is trained."""
    task, seed = run.task, run.seed
    data = _dataset(run)
    result = RunResult(
        run.agent.name,
        task.name,
        seed,
        data.n_episodes,
        run.params,
        task.students,
        data.fingerprint,
    )
    try:
        if earlier and earlier.record and _can_reuse(earlier.result, earlier.record, run, data):
            record = earlier.record
            policy = data.array_policy(record[TABLE]) if TABLE in record else None
            result = replace(earlier.result, resumed=True)
        else:
            policy, record, curve, seconds = _train(worker, run, data)
            result = replace(
                result,
                seconds=seconds,
                scores=_score(record, task, seed, task.groups),
                curve=curve,
                diagnostics=task.suite.scorer.diagnostics(record, task.mdp(seed), data),
            )
        if policy is not None:
            result = _with_estimates(result, run, policy, data)
    except AgentError as error:
        return Finished(run, replace(result, error=str(error), scores={}, curve=()), None)
    return Finished(run, result, record)


def _train(worker: Worker, run: Run, data: Dataset) -> tuple[Policy, PolicyRecord, Curve, float]:
    """Return the final policy, its record, the learning curve and the seconds of training."""
    task, seed = run.task, run.seed
    curve: list[tuple[int, float]] = []
    record: PolicyRecord = {}

    def add_point(step: int, policy: Policy) -> None:
        """A point on the curve needs only the group of students that the task is ranked on."""
        nonlocal record
        record = _record(policy, task, seed, [task.students])
        scores = _score(record, task, seed, [task.students])
        curve.append((step, scores[task.students].normalized))

    agent_seed = derived_seed(seed, "agent")
    policy, seconds = worker.train(run.agent, data, agent_seed, run.timeout, run.params, add_point)
    if run.tables_only and not isinstance(policy, TablePolicy):
        raise AgentError(f"its policy has a memory, and {task.suite.title} takes only tables")
    # Reuse the record of the curve's last point, so that the run's score equals that point's.
    if other_groups := [group for group in task.groups if group not in record]:
        record |= _record(policy, task, seed, other_groups)
    return policy, record, tuple(curve), seconds


def _record(policy: Policy, task: Task, seed: int, groups: list[str]) -> PolicyRecord:
    """Turn a policy into plain arrays: its table, or else its actions with each group."""
    if isinstance(policy, RemotePolicy):
        return {group: policy.trace(task.mdp(seed, group), group, seed) for group in groups}
    return record_policy(policy, task, seed, groups=groups)


def _score(record: PolicyRecord, task: Task, seed: int, groups: Sequence[str]) -> dict[str, Score]:
    """Score a record, unless the very same one has been scored on these models before.

    An agent that ignores its data gives one record for all the tasks that share a model.
    """
    models = [scored_model(task, seed, group).fingerprint for group in groups]
    students_seed = None if TABLE in record else seed  # a table's value is exact
    key = content_hash(models, list(groups), students_seed, list(record), *record.values())
    scores = _known_scores.get(key) or score_record(record, task, seed, groups=groups)
    if len(_known_scores) >= _MOST_KNOWN_SCORES:
        _known_scores.clear()
    _known_scores[key] = scores
    return dict(scores)


def _with_estimates(result: RunResult, run: Run, policy: Policy, data: Dataset) -> RunResult:
    """Add whatever the run asks for besides its scores, unless the result has it already."""
    if not _lacks_estimates(result, run):
        return result
    from ednet_gym.scoring import scorecard  # the estimators are slow to import

    if run.with_details and result.off_policy is None:
        result = replace(
            result,
            scores=scorecard.with_monte_carlo(dict(result.scores), policy, run.task, run.seed),
            off_policy=scorecard.off_policy(policy, run.task, data, run.seed),
        )
    if run.with_estimates and result.estimates is None:
        result = replace(result, estimates=scorecard.selection_estimates(policy, data))
    return result


def _lacks_estimates(result: RunResult, run: Run) -> bool:
    lacks_details = run.with_details and result.off_policy is None
    return lacks_details or (run.with_estimates and result.estimates is None)


def _can_reuse(result: RunResult, record: PolicyRecord, run: Run, data: Dataset) -> bool:
    """Whether a stored run is enough for this run, so that it need not be trained again.

    Further estimates need the policy itself. A stored table is the policy, but a stored list of the
    actions that it took is not.
    """
    needs_policy = run.tables_only or _lacks_estimates(result, run)
    return result.dataset == data.fingerprint and (TABLE in record or not needs_policy)


def _dataset(run: Run) -> Dataset:
    """Estimators fit their models once for each dataset object, so their runs share the object."""
    if run.with_details or run.with_estimates:
        return _shared_dataset(run.task, run.task.identity, run.seed, run.episodes)
    return run.task.dataset(run.seed, run.episodes)


@lru_cache(maxsize=1)
def _shared_dataset(task: Task, identity: str, seed: int, episodes: int | None) -> Dataset:
    """`identity` is in the cache's key because a model may be built again in the same folder."""
    return task.dataset(seed, episodes)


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
    """Call `train_and_score` for each run, and yield the runs in the order that they finish.

    A run starts only when a worker has room for it, so few records are in memory at once.
    """
    storage.require_resumable(folder, resume, fresh)
    activity = "Training on " + " and ".join(dict.fromkeys(run.task.suite.title for run in runs))
    waiting = iter(runs)
    under_way: dict[Future[Any], Finished | None] = {}  # each with its earlier run, if any
    with cluster(dask) if dask else _this_machine(jobs) as (submit, room):
        if folder and fresh:  # all at once, so that resuming afterwards finds none of the old runs
            storage.delete_runs(folder, {run.agent.name for run in runs})
        progress(activity, 0, len(runs))
        for done in range(1, len(runs) + 1):
            for run in islice(waiting, room - len(under_way)):
                earlier = _load(folder, run) if folder and resume else None
                under_way[submit(train_and_score, run, earlier)] = earlier
            future = wait(under_way, return_when=FIRST_COMPLETED).done.pop()
            earlier, finished = under_way.pop(future), future.result()
            run, result, record = finished
            result = replace(result, resumed=False)
            if folder and record and not (earlier and earlier.result == result):
                storage.write_run(folder / stored_name(run), asdict(result), record)
            progress(activity, done, len(runs))
            yield finished


@contextmanager
def _this_machine(jobs: int) -> Iterator[tuple[Submit, int]]:
    with Workers(jobs) as workers:
        yield workers.submit, jobs


def stored_name(run: Run) -> str:
    """A run's file name changes with the agent's code, its parameters, its data and our version."""
    agent, task = run.agent, run.task
    code = [np.frombuffer(agent.source, np.uint8), str(agent.path) if agent.siblings else None]
    params = repr(sorted({**agent.params, **run.params}.items()))  # JSON makes a tuple a list
    dataset = [task.identity, run.seed, run.episodes or task.logger.episodes]
    return storage.file_name(agent.name, content_hash(*code, params, dataset, __version__)[:32])


def _load(folder: Path, run: Run) -> Finished | None:
    """Return the stored run, or None if its file is missing or damaged."""
    try:
        fields, record = storage.read_run(folder / stored_name(run))
        scores = {group: _loaded_score(**score) for group, score in fields["scores"].items()}
        curve = tuple((step, score) for step, score in fields["curve"])
        # The task may have been given another name since, and JSON makes a tuple a list.
        fields |= {"scores": scores, "curve": curve, "task": run.task.name, "params": run.params}
        return Finished(run, RunResult(**fields), record)
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def _loaded_score(monte_carlo: list[float] | None, **fields: Any) -> Score:
    return Score(**fields, monte_carlo=Interval(*monte_carlo) if monte_carlo else None)


def require_timeout(timeout: float) -> None:
    if not (isinstance(timeout, int | float) and 0 < timeout <= 1e6):
        raise EdNetError(
            f"{option('timeout')} must be above 0 and at most a million seconds, not {timeout!r}."
        )
