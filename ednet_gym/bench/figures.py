"""Scores as figures: intervals beside performance profiles, or score against data size."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.bench.tables import LINE, episode_counts, is_marked_estimate
from ednet_gym.core.figures import COLORS, MARKERS, line_style, literal, panels
from ednet_gym.core.tables import counted
from ednet_gym.core.types import Array
from ednet_gym.scoring.statistics import (
    PROFILE_THRESHOLDS,
    Interval,
    performance_profile,
)

if TYPE_CHECKING:
    from ednet_gym.bench.results import AgentResult, Results

_MOST_INTERVALS = 25
_MOST_PROFILES = 7
_MOST_CURVES = 12
_MOST_COLUMNS = 4


class _Scored(NamedTuple):
    name: str
    reference: bool
    score: Interval
    scores: Array  # tasks × seeds


def results_figure(results: "Results") -> Figure:
    if len(results.sizes) > 1:
        return _against_data_size(results)
    rows = [
        _Scored(_name(results, agent), agent.reference, aggregate.score, aggregate.matrix())
        for agent, aggregate in results.ranked()
    ]
    line = results.line_to_beat
    figure = _intervals_and_profiles(rows, _Scored(LINE, True, line.score, line.matrix()))
    size = f"{counted(len(results.tasks), 'task')} × {counted(len(results.seeds), 'seed')}"
    figure.suptitle(f"{size}, {episode_counts(results.agents[0])} episodes each", fontsize=10)
    return figure


def _name(results: "Results", agent: "AgentResult") -> str:
    """An estimate says so first, since a long name is cut short."""
    return f"(estimate) {agent.variant}" if is_marked_estimate(results, agent) else agent.variant


def _intervals_and_profiles(agents: Sequence[_Scored], line: _Scored) -> Figure:
    shown = sorted(agents, key=lambda agent: -agent.score.value)[:_MOST_INTERVALS]
    figure, (intervals, profiles) = panels(1, 2, 11, max(4.2, 1.6 + 0.27 * len(shown)))
    _draw_intervals(intervals, shown, line)
    _draw_profiles(profiles, [agent for agent in shown if not agent.reference], line)
    return figure


def _draw_intervals(axis: Any, agents: Sequence[_Scored], line: _Scored) -> None:
    names = []
    for row, (name, reference, score, _) in enumerate(agents):
        color, marker = (COLORS[-1], "D") if reference else (COLORS[0], "o")
        if score.low < score.high:
            axis.plot([score.low, score.high], [row, row], "|-", color=color, linewidth=2)
        axis.plot(score.value, row, marker, color=color, ms=4)
        names.append(f"{literal(name)} (knows the model)" if reference else literal(name))
    axis.set_yticks(range(len(agents)), names)
    axis.set_ylim(max(len(agents), 1) - 0.5, -0.5)
    axis.axvline(line.score.value, color="black", linestyle="--", linewidth=1)
    axis.set_title(f"Dashed: {line.name}, {line.score.value:.1f}", fontsize=10)
    interval = " and 95% interval" if line.scores.shape[1] > 1 else ""
    axis.set_xlabel(f"Normalized score: mean over tasks{interval}")
    axis.grid(axis="y", alpha=0.25)


def _draw_profiles(axis: Any, learners: Sequence[_Scored], line: _Scored) -> None:
    shown = learners[:_MOST_PROFILES]
    colors = [color for color in COLORS if color != "#000000"]  # black is the line to beat
    for number, agent in enumerate(shown):
        shares, style = performance_profile(agent.scores), line_style(number)
        style["color"] = colors[number]
        axis.plot(PROFILE_THRESHOLDS, shares, label=literal(agent.name), **style)
    shares = performance_profile(line.scores)
    axis.plot(PROFILE_THRESHOLDS, shares, "k--", linewidth=1, label=line.name)
    some = f", top {_MOST_PROFILES}" if len(learners) > len(shown) else ""
    axis.set_title(f"Performance profiles{some}", fontsize=10)
    axis.set(xlabel="Normalized score", ylabel="Share of runs above it", ylim=(-0.02, 1.02))
    lowest = min(row.scores.min() for row in [line, *shown])
    axis.set_xlim(max(min(lowest, 0) - 5, PROFILE_THRESHOLDS[0]), 102)
    axis.legend(fontsize=8, loc="lower left")


def _against_data_size(results: "Results") -> Figure:
    """A panel for each task, after one for all of them together."""
    curves: dict[str, list[tuple[AgentResult, Aggregate]]] = {}
    for agent, aggregate in reversed(results.ranked()):
        curves.setdefault(agent.variant, []).append((agent, aggregate))
    shown = sorted(curves.values(), key=lambda points: -points[0][1].score.value)[:_MOST_CURVES]
    tasks: list[str | None] = [task.name for task in results.tasks]
    if len(tasks) > 1:
        tasks.insert(0, None)
    rows = math.ceil(len(tasks) / _MOST_COLUMNS)
    columns = math.ceil(len(tasks) / rows)
    # About as wide as a paper's text, so that its letters need no shrinking there.
    width, legend_rows = max(5.5, 0.6 + 2.1 * columns), math.ceil((len(shown) + 2) / 2)
    figure, axes = panels(rows, columns, width, 0.5 + 2.1 * rows + 0.2 * legend_rows, sharey=True)
    for axis, task in zip(axes, tasks, strict=False):
        for number, points in enumerate(shown):
            _draw_curve(axis, _name(results, points[0][0]), points, task, number)
        _draw_references(axis, results, task)
    for axis in axes[len(tasks) :]:
        axis.remove()
    for axis in axes[::columns]:
        axis.set_ylabel("Normalized score")
    legend: dict[str, Any] = {}
    for axis in axes[: len(tasks)]:
        legend |= {name: line for line, name in zip(*axis.get_legend_handles_labels(), strict=True)}
    title = "Interquartile means over " + counted(len(results.seeds), "seed")
    if len(results.seeds) > 1:
        title += ", with 95% intervals"
    if len(curves) > len(shown):
        title += f". The top {len(shown)} of {len(curves)}"
    options: dict[str, Any] = {"ncols": 2, "fontsize": 9, "title_fontsize": 9, "frameon": False}
    figure.legend(legend.values(), legend, loc="outside lower center", title=title, **options)
    return figure


def _draw_curve(
    axis: Any,
    name: str,
    points: Sequence[tuple["AgentResult", Aggregate]],
    task: str | None,
    number: int,
) -> None:
    sizes, style = [agent.episodes for agent, _ in points], line_style(number)
    values, lows, highs = zip(*(_on(task, aggregate) for _, aggregate in points), strict=True)
    label = literal(name) + (" (knows the model)" if points[0][0].reference else "")
    axis.plot(sizes, values, marker=MARKERS[number % len(MARKERS)], ms=4, label=label, **style)
    axis.fill_between(sizes, lows, highs, color=style["color"], alpha=0.15, linewidth=0)


def _draw_references(axis: Any, results: "Results", task: str | None) -> None:
    line = _on(task, results.line_to_beat).value
    axis.axhline(line, color="black", linestyle="--", lw=1, label=LINE)
    logger = next((found.logger for found in results.tasks if found.name == task), None)
    if logger is not None:
        axis.axhline(logger, color="gray", linestyle=":", label="logger")
    axis.set(xscale="log", xlabel="Episodes")
    axis.set_xticks(results.sizes, [f"{size:,}" for size in results.sizes])
    axis.xaxis.set_minor_locator(NullLocator())
    axis.set_title("Mean over tasks" if task is None else literal(task), fontsize=10)


def _on(task: str | None, aggregate: Aggregate) -> Interval:
    if task is None:
        return aggregate.score
    return aggregate.task_interval(task)
