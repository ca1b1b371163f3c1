"""Results as figures: scores with their intervals, score against data size, and learning curves."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.bench.summary import LINE, AgentResult, Summary, episodes_text
from ednet_gym.core.figures import COLORS, MARKERS, line_style, literal, panels
from ednet_gym.core.tables import counted
from ednet_gym.core.types import Array
from ednet_gym.scoring.statistics import (
    PROFILE_THRESHOLDS,
    Interval,
    mean_interval,
    performance_profile,
)

_MOST_INTERVALS = 25
_MOST_PROFILES = 7
_MOST_CURVES = 12
_MOST_COLUMNS = 4


class _Scored(NamedTuple):
    name: str
    reference: bool
    score: Interval
    scores: Array  # tasks × seeds


def results_figure(results: Summary) -> Figure:
    """Draw intervals and profiles or, with several sizes of dataset, score against size."""
    if len(results.sizes) > 1:
        return _against_data_size(results)
    rows = [
        _Scored(_name(results, agent), agent.reference, aggregate.score, aggregate.matrix())
        for agent, aggregate in results.ranked()
    ]
    line = results.line_to_beat
    figure = _intervals_and_profiles(rows, _Scored(LINE, True, line.score, line.matrix()))
    size = f"{counted(len(results.tasks), 'task')} × {counted(len(results.seeds), 'seed')}"
    figure.suptitle(
        f"{size}, {episodes_text(run.episodes for run in results.runs)} episodes each", fontsize=10
    )
    return figure


def _name(results: Summary, agent: AgentResult) -> str:
    """The mark of an estimate comes first, since the middle of a long name is cut out."""
    return f"(estimate) {agent.variant}" if results.is_marked_estimate(agent) else agent.variant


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
        if score.has_width:
            axis.plot([score.low, score.high], [row, row], "|-", color=color, linewidth=2)
        axis.plot(score.value, row, marker, color=color, ms=4)
        names.append(f"{literal(name)} (knows the model)" if reference else literal(name))
    axis.set_yticks(range(len(agents)), names)
    axis.set_ylim(max(len(agents), 1) - 0.5, -0.5)
    axis.axvline(line.score.value, color="black", linestyle="--", linewidth=1)
    axis.set_title(f"Dashed: {line.name}, {line.score.value:.1f}", fontsize=10)
    interval = " and 95% interval" if line.scores.shape[1] > 1 else ""
    axis.set_xlabel(f"Score{interval} (runs below 0 count as 0)")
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


def _against_data_size(results: Summary) -> Figure:
    """Draw a panel for the overall score, and then one for each task."""
    variants: dict[str, list[tuple[AgentResult, Aggregate]]] = {}
    for agent, aggregate in reversed(results.ranked()):  # so the largest size comes first
        variants.setdefault(agent.variant, []).append((agent, aggregate))
    shown = sorted(variants.values(), key=lambda points: -points[0][1].score.value)[:_MOST_CURVES]
    tasks: list[str | None] = [task.name for task in results.tasks]
    if len(tasks) > 1:
        tasks.insert(0, None)
    figure, axes = _task_panels(len(tasks), len(shown))
    for axis, task in zip(axes, tasks, strict=True):
        for number, points in enumerate(shown):
            agent = points[0][0]
            scores = {sized.episodes or 0: _score_on(task, found) for sized, found in points}
            _draw_line(axis, _name(results, agent), agent.reference, scores, number)
        _draw_references(axis, results, task)
        axis.set(xscale="log", xlabel="Episodes")
        axis.set_xticks(results.sizes, [f"{size:,}" for size in results.sizes])
        axis.xaxis.set_minor_locator(NullLocator())
    _fit_to_lines(axes)
    _add_legend(figure, results, len(shown), len(variants))
    return figure


def curves_figure(results: Summary) -> Figure:
    """Draw a panel for each task, with a line for each agent that yielded its policies."""
    best_first = [agent for agent, _ in results.ranked()]
    best_first += [agent for agent in results.agents if not agent.aggregate]
    learners = [agent for agent in best_first if any(run.curve for run in agent.runs)]
    shown = learners[:_MOST_CURVES]
    figure, axes = _task_panels(len(results.tasks), len(shown))
    for axis, task in zip(axes, results.tasks, strict=True):
        for number, agent in enumerate(shown):
            if scores := _mean_curve(agent, task.name):
                _draw_line(axis, agent.name, agent.reference, scores, number)
        _draw_references(axis, results, task.name)
        axis.set_xlabel("Step")
        axis.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
    _fit_to_lines(axes)
    _add_legend(figure, results, len(shown), len(learners))
    return figure


def _mean_curve(agent: AgentResult, task: str) -> dict[int, Interval]:
    """Average the seeds' curves, at every step at which any of them has a point.

    Seeds may yield at different steps. Each counts with the last policy that it had yielded by
    then, so the mean starts once all have yielded, and it ends at the task's score.
    """
    curves = [np.array(run.curve) for run in agent.runs if run.task == task and run.curve]
    if not curves:
        return {}
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    steps = steps[steps >= max(curve[0, 0] for curve in curves)]
    held = np.array([c[np.searchsorted(c[:, 0], steps, side="right") - 1, 1] for c in curves])
    return {int(step): mean_interval(seeds) for step, seeds in zip(steps, held.T, strict=True)}


def _task_panels(count: int, lines: int) -> tuple[Figure, Any]:
    """Make a figure about as wide as a paper's text, with room below for a legend."""
    rows = math.ceil(count / _MOST_COLUMNS)
    columns = math.ceil(count / rows)
    width, legend_rows = max(5.5, 0.6 + 2.1 * columns), math.ceil((lines + 2) / 2)
    figure, axes = panels(rows, columns, width, 0.5 + 2.1 * rows + 0.2 * legend_rows, sharey=True)
    for axis in axes[count:]:
        axis.remove()
    for axis in axes[::columns]:
        axis.set_ylabel("Normalized score")
    return figure, axes[:count]


def _draw_line(
    axis: Any, name: str, is_reference: bool, scores: dict[int, Interval], number: int
) -> None:
    places, style = list(scores), line_style(number)
    values, lows, highs = zip(*scores.values(), strict=True)
    label = f"{literal(name)} (knows the model)" if is_reference else literal(name)
    axis.plot(places, values, marker=MARKERS[number % len(MARKERS)], ms=3, label=label, **style)
    axis.fill_between(places, lows, highs, color=style["color"], alpha=0.15, linewidth=0)


def _draw_references(axis: Any, results: Summary, task: str | None) -> None:
    line = _score_on(task, results.line_to_beat).value
    axis.axhline(line, color="black", linestyle="--", lw=1, label=LINE)
    logger = next((found.logger for found in results.tasks if found.name == task), None)
    if logger is not None:
        axis.axhline(logger, color="gray", linestyle=":", label="logger")
    axis.set_title("Overall score" if task is None else literal(task), fontsize=10)


def _fit_to_lines(axes: Any) -> None:
    """With few seeds an interval can be far wider than the lines, and would flatten them."""
    values = np.concatenate([line.get_ydata() for axis in axes for line in axis.lines])
    margin = max(0.15 * float(np.ptp(values)), 5)
    axes[0].set_ylim(values.min() - margin, values.max() + margin)  # the panels share this axis


def _add_legend(figure: Figure, results: Summary, shown: int, total: int) -> None:
    legend: dict[str, Any] = {}
    for axis in figure.axes:
        legend |= {name: line for line, name in zip(*axis.get_legend_handles_labels(), strict=True)}
    title = f"Means over {counted(len(results.seeds), 'seed')}"
    if len(results.seeds) > 1:
        title += ", with 95% intervals"
    if total > shown:
        title += f", for the best {shown} of {total} agents"
    options: dict[str, Any] = {"ncols": 2, "fontsize": 9, "title_fontsize": 9, "frameon": False}
    figure.legend(legend.values(), legend, loc="outside lower center", title=title, **options)


def _score_on(task: str | None, aggregate: Aggregate) -> Interval:
    return aggregate.score if task is None else aggregate.task_interval(task)
