"""What `benchmark` returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ednet_gym._version import __version__
from ednet_gym.bench import tables
from ednet_gym.bench.aggregate import Aggregate, Place
from ednet_gym.bench.experiment import Setting
from ednet_gym.bench.runs import RunResult
from ednet_gym.bench.selection import OfflineSelection
from ednet_gym.core.errors import as_path
from ednet_gym.core.files import write_files
from ednet_gym.core.registry import find_suite
from ednet_gym.core.types import StrPath
from ednet_gym.scoring.scores import Score
from ednet_gym.scoring.statistics import probability_of_improvement

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class TaskResult:
    """What the agents on a task are measured against."""

    name: str
    suite: str
    students: str  # the group that its datasets are of, and that it is ranked on
    episodes: tuple[int, ...]  # the sizes of its datasets
    loggers: Sequence[float | None]  # by seed, the score of the policy that logged them, if known
    lines: Sequence[Mapping[str, Score]]  # the line to beat, by seed and group of students
    same_data_every_seed: bool
    scored_on_its_own_fit: bool

    @property
    def logger(self) -> float | None:
        return None if None in self.loggers else _over_seeds(self.loggers)

    @property
    def line_to_beat(self) -> dict[str, Score]:
        """By group of students. Like any score on a task, the interquartile mean over seeds."""

        def over_seeds(scores: list[Score]) -> Score:
            parts = ["value", "normalized", *(["low", "high"] if scores[0].exact is None else [])]
            found: dict[str, Any] = {p: _over_seeds(getattr(s, p) for s in scores) for p in parts}
            return Score(**found)

        return {group: over_seeds([line[group] for line in self.lines]) for group in self.lines[0]}


@dataclass(frozen=True)
class AgentResult:
    """One agent with one setting at one data size, over all tasks and seeds."""

    name: str  # tells it from every other row of the results
    agent: str
    params: Setting
    episodes: int | None  # None means each task's own number
    reference: bool  # whether it knows the model
    tuning_budget: str
    runs: tuple[RunResult, ...]
    aggregate: Aggregate | None  # None if any run failed
    place: Place | None = None

    @property
    def variant(self) -> str:
        """The agent and its setting, without the data size."""
        return tables.variant_name(self.agent, self.params)

    @property
    def estimated(self) -> bool:
        return any(run.estimated for run in self.runs)

    @property
    def means(self) -> dict[str, float]:
        """Of the seconds, and of each diagnostic that every run has."""
        measured = [{**run.diagnostics, "seconds": run.seconds} for run in self.runs]
        shared = [name for name in measured[0] if all(name in run for run in measured)]
        return {name: fmean(run[name] for run in measured) for name in shared}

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
        return summary


@dataclass(frozen=True, repr=False)
class Results:
    """What `benchmark` returns. It prints as the scores by task and the ranking.

    Attributes:
        agents: One for each agent, setting and data size, with its `name`, `params`, `runs` and
            `aggregate`. `aggregate.score` ranks it, and has `value`, `low` and `high`.
            `aggregate.by_task()` is its score on each task. `aggregate` is None if a run failed.
        runs: Every run, with its `scores` by group of students, or its `error`.
        tasks: Each task's `name`, `episodes`, `logger` score and `line_to_beat`.
        picks: With a grid, the settings that off-policy estimators pick, and their `regret`.

    Example:
        >>> import ednet_gym
        >>> results = ednet_gym.benchmark("optimal", tasks="base-random-v0", seeds=[0], episodes=5)
        >>> round(results.agents[0].aggregate.score.value)
        100
        >>> results.to_pandas()[["agent", "task", "seed", "episodes"]].values.tolist()
        [['optimal', 'base-random-v0', 0, 5]]
    """

    tasks: tuple[TaskResult, ...]
    seeds: tuple[int, ...]
    sizes: tuple[int | None, ...]  # the numbers of episodes asked for
    agents: tuple[AgentResult, ...]
    picks: tuple[OfflineSelection, ...]

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in tables.brief_tables(self))

    @property
    def runs(self) -> tuple[RunResult, ...]:
        return tuple(run for agent in self.agents for run in agent.runs)

    @cached_property
    def line_to_beat(self) -> Aggregate:
        """Aggregated as if it were an agent."""
        return aggregate_of(self.tasks, {task.name: task.lines for task in self.tasks})

    def ranked(self) -> list[tuple[AgentResult, Aggregate]]:
        """Those with no failed run: by data size, then learners before references, best first."""
        finished = [(agent, agent.aggregate) for agent in self.agents if agent.aggregate]
        return sorted(
            finished, key=lambda row: (row[0].episodes or 0, row[0].reference, -row[1].score.value)
        )

    def to_pandas(self) -> Any:
        """The runs as a table, with the columns of results.csv.

        Returns:
            A DataFrame with a row a run: `agent`, `task`, `seed`, `episodes`, a column for each
            parameter, `normalized`, and the other measures that docs/benchmark.md lists.
        """
        import pandas

        return pandas.DataFrame(tables.run_rows(self))

    def to_latex(self, path: StrPath | None = None) -> str:
        """The scores by task and overall, with the best in bold.

        Args:
            path: A file to write the table to as well.

        Returns:
            A `tabular`, scaled down if it is wider than the line. It needs the packages booktabs
            and graphicx.

        Raises:
            EdNetError: The file cannot be written.
        """
        table = tables.latex_table(self)
        if path is not None:
            write_files({as_path("path", path): table})
        return table

    def plot(self, path: StrPath | None = None) -> "Figure":
        """Score against data size if there are several sizes, and otherwise intervals and profiles.

        Args:
            path: A .pdf, .svg or .png file to write.

        Returns:
            The Matplotlib figure, to adjust or to show in a notebook.

        Raises:
            EdNetError: The file has another ending, or cannot be written.
        """
        from ednet_gym.bench.figures import results_figure
        from ednet_gym.core.figures import save_figure

        figure = results_figure(self)
        if path is not None:
            save_figure(figure, as_path("path", path))
        return figure

    def to_dict(self) -> dict[str, Any]:
        """What `ednet-gym bench --json` prints."""
        line = self.line_to_beat
        scores = {a.name: a.aggregate.matrix() for a in self.agents if a.aggregate}
        agents = [agent.to_dict() for agent in self.agents]
        for agent in agents:
            if agent["name"] in scores:
                above = probability_of_improvement(scores[agent["name"]], line.matrix())
                agent["probability_above_line"] = above
        exact = {t.name: {g: s.exact for g, s in t.line_to_beat.items()} for t in self.tasks}
        summary = ("regret", "regret_at_random", "answered")
        return {
            "version": __version__,
            "tasks": [task.name for task in self.tasks],
            "seeds": list(self.seeds),
            "episodes": self.sizes[0] if len(self.sizes) == 1 else list(self.sizes),
            "episodes_by_task": {task.name: list(task.episodes) for task in self.tasks},
            "loggers": {task.name: task.logger for task in self.tasks},
            "line_to_beat": line.to_dict() | {"exact": exact},
            "agents": agents,
            "probability_of_improvement": {
                name: {other: probability_of_improvement(a, b) for other, b in scores.items()}
                for name, a in scores.items()
            },
            "picks": [asdict(p) | {key: getattr(p, key) for key in summary} for p in self.picks],
            "runs": [run.to_dict() for run in self.runs],
        }


def aggregate_of(
    tasks: Sequence[TaskResult], scores: Mapping[str, Sequence[Mapping[str, Score]]]
) -> Aggregate:
    """From scores by task, seed and group of students."""
    by_group: dict[str, dict[str, list[float]]] = {}
    for task in tasks:
        for run in scores[task.name]:
            for group, score in run.items():
                by_group.setdefault(group, {}).setdefault(task.name, []).append(score.normalized)
    ceiling = max(find_suite(task.suite).ceiling for task in tasks)
    return Aggregate.of(by_group, ceiling, {task.name: task.students for task in tasks})


def _over_seeds(values: Iterable[Any]) -> float:
    return fmean(values)
