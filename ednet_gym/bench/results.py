"""`Results`, which `benchmark` and `published` return, and the files that are written from it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ednet_gym._version import __version__
from ednet_gym.bench import frames, tables
from ednet_gym.bench.latex import latex_table
from ednet_gym.bench.summary import Summary
from ednet_gym.core.errors import EdNetError, as_path
from ednet_gym.core.files import locked, write_files, write_ours
from ednet_gym.core.formats import json_text
from ednet_gym.core.types import StrPath
from ednet_gym.scoring.statistics import probability_of_improvement

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = (
    *("results.json", "results.csv", "results.md", "results.png"),
    *("results-curves.csv", "results-curves.png"),
)


@dataclass(frozen=True, repr=False)
class Results(Summary):
    """The scores of some agents on some tasks. Print it to see them by task, and the ranking.

    Results of the same tasks, seeds and sizes of dataset can be added, as in `mine + theirs`.

    Attributes:
        agents: One item for each agent, setting and size of dataset, with its `name`, `params`,
            `runs` and `aggregate`. The score that ranks it is `aggregate.score`, which has a
            `value` and an interval from `low` to `high`. `aggregate.by_task()` gives its score on
            each task. If any of its runs failed, `aggregate` is None.
        runs: Every run, with its `scores` for each group of students, or else its `error`.
        tasks: Every task, with its `name`, `episodes`, `line_to_beat`, and the score of the
            behavior policy as `logger`.
        picks: If several settings were tried, the ones that the off-policy estimators would
            choose, and the `regret` of each choice.

    Example:
        >>> import ednet_gym
        >>> results = ednet_gym.benchmark("optimal", tasks="base-random-v0", seeds=[0], episodes=5)
        >>> round(results.agents[0].aggregate.score.value)
        100
        >>> results.to_pandas()[["agent", "task", "seed", "episodes"]].values.tolist()
        [['optimal', 'base-random-v0', 0, 5]]
    """

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in tables.brief_tables(self))

    def __add__(self, other: "Results") -> "Results":
        if not isinstance(other, Results):
            return NotImplemented
        _require_comparable(self, other)
        # One side may have asked for "the task's own size", and the other for that very number.
        size = dict(zip(other.sizes, self.sizes, strict=True))
        added = tuple(replace(agent, episodes=size[agent.episodes]) for agent in other.agents)
        return replace(self, agents=self.agents + added, picks=self.picks + other.picks)

    def to_pandas(self) -> Any:
        """Put the runs in a data frame, with the columns of results.csv.

        Returns:
            A DataFrame with one row for each run. Its columns are `agent`, `task`, `seed`,
            `episodes`, one for each parameter, `normalized`, and some further measures.
        """
        import pandas

        return pandas.DataFrame(frames.run_rows(self))

    def curves(self) -> Any:
        """Put the learning curves in a data frame. An agent has them if its `train` yields.

        Returns:
            A DataFrame with one row for each policy that was yielded. Its columns are `agent`,
            `task`, `seed`, `step` and `normalized`. If an agent was run with several settings or
            sizes of dataset, `agent` names them too, as in "mine (rate=0.1)".
        """
        import pandas

        return pandas.DataFrame(frames.curve_rows(self), columns=frames.CURVE_COLUMNS)

    def to_latex(self, path: StrPath | None = None) -> str:
        """Make a LaTeX table of the scores on each task and overall, with the best in bold.

        Args:
            path: If this is given, the table is also written to this file.

        Returns:
            A `tabular`, which is scaled down if it is wider than the line. It needs the packages
            booktabs and graphicx.

        Raises:
            EdNetError: The file cannot be written.
        """
        table = latex_table(self)
        if path is not None:
            write_files({as_path("path", path): table})
        return table

    def plot(self, path: StrPath | None = None) -> "Figure":
        """Draw the agents' scores with their intervals, beside their performance profiles.

        If several sizes of dataset were run, the figure shows score against size instead.

        Args:
            path: If this is given, the figure is also written to this .pdf, .svg or .png file.

        Returns:
            The Matplotlib figure, which you can adjust or show in a notebook.

        Raises:
            EdNetError: The file's name has another ending, or it cannot be written.
        """
        from ednet_gym.bench.figures import results_figure

        return _saved(results_figure(self), path)

    def plot_curves(self, path: StrPath | None = None) -> "Figure":
        """Draw the learning curves, with a panel for each task.

        Each line is an agent's mean over seeds, and its band is the 95% interval.

        Args:
            path: If this is given, the figure is also written to this .pdf, .svg or .png file.

        Returns:
            The Matplotlib figure, which you can adjust or show in a notebook.

        Raises:
            EdNetError: No agent has a learning curve, or the file cannot be written.
        """
        from ednet_gym.bench.figures import curves_figure

        if not any(run.curve for run in self.runs):
            raise EdNetError(
                "No agent has a learning curve. To get one, make train a generator that yields "
                "(step, policy) as it learns."
            )
        return _saved(curves_figure(self), path)

    def to_dict(self) -> dict[str, Any]:
        """Put everything in plain dictionaries and lists.

        Returns:
            The document that `ednet-gym bench --json` prints, and that results.json holds.
        """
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
            "suites": list(dict.fromkeys(task.suite for task in self.tasks)),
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
            "left_out_of_picks": self.left_out,
            "runs": [run.to_dict() for run in self.runs],
        }


def write_results(results: Results, folder: Path) -> None:
    """Write `FILES`. If no agent has a learning curve, an earlier sweep's curves are removed."""
    from ednet_gym.core.figures import png

    shown = [*reversed(tables.brief_tables(results)), *tables.detailed_tables(results)]
    page = ["# ednet-gym bench", "![The scores, with their intervals](results.png)"]
    contents: dict[str, str | bytes] = {
        "results.json": json_text(results.to_dict()),
        "results.csv": frames.results_csv(results),
        "results.png": png(results.plot()),
    }
    if any(run.curve for run in results.runs):
        page.append("![The learning curves](results-curves.png)")
        contents["results-curves.csv"] = frames.curves_csv(results)
        contents["results-curves.png"] = png(results.plot_curves())
    page += [f"## {table.title}\n\n{table.markdown()}" for table in shown]
    contents["results.md"] = "\n\n".join(page) + "\n"
    with locked(folder):
        write_ours(folder, contents, prune=lambda name: name in FILES)


def _saved(figure: "Figure", path: StrPath | None) -> "Figure":
    from ednet_gym.core.figures import save_figure

    if path is not None:
        save_figure(figure, as_path("path", path))
    return figure


def _require_comparable(first: Summary, second: Summary) -> None:
    def require_equal(what: str, ours: list[Any], theirs: list[Any]) -> None:
        if ours != theirs:
            one, other = (", ".join(map(str, values)) for values in (ours, theirs))
            raise EdNetError(
                f"These results cannot be joined, because their {what} differ. The first has "
                f"{one}, and the second has {other}. Run both with the same {what}."
            )

    require_equal("tasks", [t.name for t in first.tasks], [t.name for t in second.tasks])
    require_equal("seeds", list(first.seeds), list(second.seeds))
    for ours, theirs in zip(first.tasks, second.tasks, strict=True):
        if ours.identity != theirs.identity:
            raise EdNetError(
                f"These results cannot be joined, because {ours.name} stands for different data "
                "in each."
            )
        sizes = f"numbers of episodes on {ours.name}"
        require_equal(sizes, list(ours.episodes), list(theirs.episodes))
    # A dataset of one's own may be smaller than the sizes that were asked for.
    if len(first.sizes) > 1 or len(second.sizes) > 1:
        require_equal("numbers of episodes", list(first.sizes), list(second.sizes))
    if shared := {a.name for a in first.agents} & {a.name for a in second.agents}:
        raise EdNetError(
            f"Both results have an agent called {min(shared)!r}. Give yours another name, as in "
            'benchmark({"mine": train}), or name the entries that you want in published().'
        )
