"""The runs of a benchmark, summed up by task and by agent. Tables and figures are made of these."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.bench.runs import RunResult, Setting
from ednet_gym.bench.selection import OfflineSelection, left_out_of_selection
from ednet_gym.bench.standings import Place
from ednet_gym.core.registry import find_suite
from ednet_gym.scoring.scores import Score

LINE = "line to beat"


@dataclass(frozen=True)
class TaskResult:
    """A task, with the scores that its agents are compared with."""

    name: str
    identity: str  # a hash of what decides its datasets
    suite: str
    students: str  # the group of students in its datasets, on which agents are ranked
    episodes: tuple[int, ...]  # the sizes of its datasets
    loggers: Sequence[float | None]  # the behavior policy's score for each seed, where it is known
    lines: Sequence[Mapping[str, Score]]  # the line to beat, by seed and group of students
    same_data_every_seed: bool = False
    scored_on_its_own_fit: bool = False

    @property
    def logger(self) -> float | None:
        """The behavior policy's mean score over seeds, if it is known."""
        return _mean(self.loggers)

    @property
    def line_to_beat(self) -> dict[str, Score]:
        """The mean over seeds, for each group of students."""

        def over_seeds(scores: list[Score]) -> Score:
            return Score(
                fmean(score.value for score in scores),
                fmean(score.normalized for score in scores),
                _mean([score.low for score in scores]),
                _mean([score.high for score in scores]),
            )

        return {group: over_seeds([line[group] for line in self.lines]) for group in self.lines[0]}


@dataclass(frozen=True)
class AgentResult:
    """One agent with one setting at one size of dataset, over all tasks and seeds."""

    name: str  # it differs from that of every other agent, setting and size in the results
    agent: str
    params: Setting
    episodes: int | None  # None means each task's own number
    reference: bool  # whether it knows the true model
    tuning_budget: str
    runs: tuple[RunResult, ...]
    aggregate: Aggregate | None  # None if any run failed
    place: Place | None = None  # where it would stand on the leaderboard
    division: str | None = None  # only a published entry has one

    @property
    def variant(self) -> str:
        """The agent's name with its setting, but without the size of dataset."""
        return variant_name(self.agent, self.params)

    @property
    def estimated(self) -> bool:
        return any(run.estimated for run in self.runs)

    @property
    def means(self) -> dict[str, float | None]:
        """The mean training time, and the mean of each diagnostic that every run has."""
        measured = [{**run.diagnostics, "seconds": run.seconds} for run in self.runs]
        shared = [name for name in measured[0] if all(name in run for run in measured)]
        return {name: _mean([run[name] for run in measured]) for name in shared}

    def to_dict(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "name": self.name,
            "agent": self.agent,
            "params": dict(self.params),
            "episodes": self.episodes,
            "reference": self.reference,
            "estimated": self.estimated,
            "tuning_budget": self.tuning_budget,
            "failed_runs": sum(run.error is not None for run in self.runs),
            "score": None,
            "iqm": None,
        }
        if self.aggregate:
            summary |= self.aggregate.to_dict() | self.means
        if self.place:
            summary["leaderboard"] = asdict(self.place)
        if self.division:
            summary["division"] = self.division
        return summary


@dataclass(frozen=True, repr=False)
class Summary:
    """All that a benchmark found. `Results` adds the ways of showing it."""

    tasks: tuple[TaskResult, ...]
    seeds: tuple[int, ...]
    sizes: tuple[int | None, ...]  # the numbers of episodes that were asked for
    agents: tuple[AgentResult, ...]
    picks: tuple[OfflineSelection, ...] = ()

    @property
    def runs(self) -> tuple[RunResult, ...]:
        return tuple(run for agent in self.agents for run in agent.runs)

    @property
    def left_out(self) -> list[str]:
        """Sentences that say which tasks and policies took no part in offline selection."""
        sentences = [
            sentence
            for (agent, _), runs in grids(self.agents).items()
            for sentence in left_out_of_selection(agent, runs)
        ]
        sentences += [sentence for selection in self.picks for sentence in selection.left_out]
        return list(dict.fromkeys(sentences))

    @cached_property
    def line_to_beat(self) -> Aggregate:
        """The line to beat, summed up as if it were an agent."""
        return aggregate_of(self.tasks, {task.name: task.lines for task in self.tasks})

    def ranked(self) -> list[tuple[AgentResult, Aggregate]]:
        """Return the agents that had no failed run, with the best first for each size of dataset.

        References come after the agents that learn. Agents that are all below 0 tie at 0, so their
        plain means decide their order.
        """

        def order(row: tuple[AgentResult, Aggregate]) -> tuple[float, ...]:
            agent, scores = row
            size = agent.episodes or 0
            return size, agent.reference, -scores.score.value, -scores.matrix().mean()

        return sorted(((a, a.aggregate) for a in self.agents if a.aggregate), key=order)

    def is_marked_estimate(self, agent: AgentResult) -> bool:
        """An agent's scores are marked as estimates only on tasks where others can be exact."""
        can_be_exact = any(task.lines[0][task.students].exact is not None for task in self.tasks)
        return agent.estimated and can_be_exact

    def label(self, agent: AgentResult, name: str | None = None) -> str:
        """Return the agent's name for a table, marked if it is an estimate or a reference."""
        text = name or agent.name
        if self.is_marked_estimate(agent):
            text += " (estimate)"
        if agent.reference:
            text += " *"
        return text

    @property
    def short_task_names(self) -> dict[str, str]:
        """Each task's name, without the first and last words that all of the names share."""
        names = [task.name for task in self.tasks]
        words = [name.split("-") for name in names]
        first, last = _shared_words(words), _shared_words([name[::-1] for name in words])
        short = ["-".join(name[first : len(name) - last]) for name in words]
        return dict(zip(names, short if all(short) else names, strict=True))


def grids(agents: Iterable[AgentResult]) -> dict[tuple[str, int | None], list[RunResult]]:
    """Return the runs that offline selection chooses among, by agent and size of dataset."""
    found: dict[tuple[str, int | None], list[RunResult]] = {}
    for agent in agents:
        found.setdefault((agent.agent, agent.episodes), []).extend(agent.runs)
    return {key: runs for key, runs in found.items() if any(r.estimates is not None for r in runs)}


def aggregate_of(
    tasks: Sequence[TaskResult], scores: Mapping[str, Sequence[Mapping[str, Score]]]
) -> Aggregate:
    """Sum up scores that are given by task, then by seed, and then by group of students."""
    by_group: dict[str, dict[str, list[float]]] = {}
    for task in tasks:
        for run in scores[task.name]:
            for group, score in run.items():
                by_group.setdefault(group, {}).setdefault(task.name, []).append(score.normalized)
    ceiling = max(find_suite(task.suite).ceiling for task in tasks)
    return Aggregate.of(by_group, ceiling, {task.name: task.students for task in tasks})


def aggregate_runs(tasks: Sequence[TaskResult], runs: Sequence[RunResult]) -> Aggregate | None:
    """Sum up one agent's runs, which are in the order of their seeds. Give None if any failed."""
    if any(run.error is not None for run in runs):
        return None
    return aggregate_of(
        tasks, {t.name: [r.scores for r in runs if r.task == t.name] for t in tasks}
    )


def variant_name(agent: str, params: Setting) -> str:
    return f"{agent} ({setting_text(params)})" if params else agent


def setting_text(params: Setting) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())


def episodes_text(counts: Iterable[int]) -> str:
    """Return a text such as "1,000", or "100 to 1,000" if the counts differ."""
    ordered = sorted(set(counts))
    return f"{ordered[0]:,}" if len(ordered) == 1 else f"{ordered[0]:,} to {ordered[-1]:,}"


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


def _shared_words(names: list[list[str]]) -> int:
    """Count the words that all of the names begin with."""
    count = 0
    for words in zip(*names, strict=False):
        if len(set(words)) > 1:
            break
        count += 1
    return count
