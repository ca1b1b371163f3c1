"""Agents' intervals beside their performance profiles."""

from collections.abc import Mapping, Sequence
from typing import Any

from ednet_gym.bench.summary import score_matrix
from ednet_gym.report.plotting import COLORS, line_style, literal, panels, png
from ednet_gym.scoring.statistics import PROFILE_THRESHOLDS, performance_profile

_MOST_INTERVALS = 25
_MOST_PROFILES = 7


def score_figure(
    agents: Sequence[Mapping[str, Any]], line: Mapping[str, Any], description: str = ""
) -> bytes:
    shown = sorted((a for a in agents if a["iqm"]), key=lambda a: -a["iqm"]["value"])
    shown = shown[:_MOST_INTERVALS]
    figure, (intervals, profiles) = panels(1, 2, 11, max(4.2, 1.6 + 0.27 * len(shown)))

    for row, agent in enumerate(shown):
        iqm, color = agent["iqm"], COLORS[-1 if agent["reference"] else 0]
        intervals.plot([iqm["low"], iqm["high"]], [row, row], "|-", color=color, linewidth=2)
        intervals.plot(iqm["value"], row, "D" if agent["reference"] else "o", color=color, ms=4)
    names = [literal(a["name"]) + " (knows the model)" * a["reference"] for a in shown]
    intervals.set_yticks(range(len(shown)), names)
    intervals.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    value = line["iqm"]["value"]
    intervals.axvline(value, color="black", linestyle="--", linewidth=1)
    intervals.set_title(f"Dashed: the true best constant action, {value:.1f}", fontsize=10)
    intervals.set_xlabel("Normalized score: interquartile mean and 95% interval")
    intervals.grid(axis="y", alpha=0.25)

    learners = [agent for agent in shown if not agent["reference"]]
    for number, agent in enumerate(learners[:_MOST_PROFILES]):
        shares = performance_profile(score_matrix(agent["scores"]))
        style = line_style(number) | ({"color": COLORS[-1]} if number == 6 else {})
        profiles.plot(PROFILE_THRESHOLDS, shares, label=literal(agent["name"]), **style)
    shares = performance_profile(score_matrix(line["scores"]))
    profiles.plot(PROFILE_THRESHOLDS, shares, "k--", linewidth=1, label="true best constant")
    some = f", top {_MOST_PROFILES}" if len(learners) > _MOST_PROFILES else ""
    profiles.set_title(f"Performance profiles{some}", fontsize=10)
    profiles.set(xlabel="Normalized score", ylabel="Share of runs above it", ylim=(-0.02, 1.02))
    lowest = min(score_matrix(row["scores"]).min() for row in [line, *learners[:_MOST_PROFILES]])
    profiles.set_xlim(max(min(lowest, 0) - 5, PROFILE_THRESHOLDS[0]), 102)
    profiles.legend(fontsize=8, loc="lower left")
    return png(figure, description)
