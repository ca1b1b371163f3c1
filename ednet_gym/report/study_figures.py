"""The study's figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ednet_gym.fit.settings import ESTIMATORS
from ednet_gym.report.plotting import COLORS, MARKERS, line_style, literal, panels, png

Results = Mapping[str, Any]

_LEVEL_NAMES = ["lecture", "1", "2", "3", "4"]
_MOST_PARTS = 20


def study_figures(results: Results) -> dict[str, bytes]:
    models = {
        estimator: found
        for estimator in ESTIMATORS
        if (found := [m for m in results["models"] if m["estimator"] == estimator])
    }
    figures = {
        "returns": _returns(models),
        "robustness": _robustness(models),
        "values": _values(models),
        "choices": _choices(models, results["parts"]),
        "rewards": _rewards(models),
    }
    if results["selections"]:
        figures["selection"] = _selection(results["selections"])
    if results["validation"]:
        figures["calibration"] = _calibration(results["validation"])
    return {name: png(figure) for name, figure in figures.items()}


def _selection(selections: list[Any]) -> Any:
    figure, axes = panels(1, len(selections), 10, 3.9, sharey=True)
    for axis, selection in zip(axes, selections, strict=True):
        path = selection["path"]
        x = np.arange(len(path))
        axis.plot(x, [row["ecr"] for row in path], marker="o", label="in sample", **line_style(0))
        held = [row["held_out"] for row in path]
        axis.errorbar(
            x,
            [h["value"] for h in held],
            [h["high"] - h["value"] for h in held],
            marker="s",
            capsize=3,
            label="held out, 95% interval",
            **line_style(1),
        )
        names = ["base", *(f"+ {row['features'][-1]}" for row in path[1:])]
        axis.set_xticks(x, names, rotation=25, ha="right")
        axis.set_title(f"{selection['estimator']}, chosen {selection['criterion']}", fontsize=11)
        axis.set(xlabel="Representation", xlim=(-0.4, len(path) - 0.6))
    axes[0].set_ylabel("Value of the optimal policy")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _returns(models: Results) -> Any:
    figure, axes = panels(1, len(models), 10, 4.2, sharey=True)
    for axis, (estimator, found) in zip(axes, models.items(), strict=True):
        curves = [(m["name"], m["curve"], line_style(n)) for n, m in enumerate(found)]
        curves.append(("behavior (base)", found[0]["behavior_curve"], {"color": "black"}))
        for name, curve, style in curves:
            axis.plot(curve["step"], curve["value"], label=name, **style)
            band = (curve["step"], curve["low"], curve["high"])
            axis.fill_between(*band, color=style["color"], alpha=0.18, linewidth=0)
        axis.set(title=estimator, xlabel="Step")
    axes[0].set_ylabel("Discounted return so far, 95% band")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def _robustness(models: Results) -> Any:
    figure, axes = panels(1, len(models), 10, 4.2, sharey=True)
    for axis, (estimator, found) in zip(axes, models.items(), strict=True):
        series = {"original": [m["ecr"] for m in found]} | {
            key.replace("_", ", "): [m["robustness"][key] for m in found]
            for key in ("strong_basic", "strong_extended", "weak_basic", "weak_extended")
        }
        x = np.arange(len(found))
        for n, (name, values) in enumerate(series.items()):
            axis.plot(x + 0.12 * (n - 2), values, MARKERS[n], color=COLORS[n], label=name)
        axis.set_xticks(x, [m["name"] for m in found], rotation=25, ha="right")
        axis.set(title=estimator, xlabel="Representation")
        axis.grid(axis="y", alpha=0.25)
    axes[0].set_ylabel("Value of the original policy")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _heatmap(axis: Any, values: Any, label: str, rows: list[str], columns: list[str]) -> None:
    grid = np.array(values, dtype=float)
    image = axis.imshow(grid, cmap="cividis", aspect="auto", origin="lower")
    for (row, column), value in np.ndenumerate(grid):
        if not np.isnan(value):
            color = "black" if image.norm(value) > 0.55 else "white"
            axis.text(column, row, f"{value:.0f}", ha="center", va="center", color=color)
    axis.set_yticks(range(len(rows)), rows)
    axis.set_xticks(range(len(columns)), columns)
    axis.figure.colorbar(image, ax=axis, label=label).formatter.set_useOffset(False)


def _values(models: Results) -> Any:
    figure, axes = panels(1, len(models), 10, 3.9)
    for axis, (estimator, found) in zip(axes, models.items(), strict=True):
        grid, bins = found[0]["state_values"], ["1 (lowest)", "2", "3", "4"]
        _heatmap(axis, grid["values"], "Optimal state value", bins, bins)
        axis.set_title(f"{estimator}, {found[0]['name']}")
        axis.set(xlabel=f"{grid['columns']} bin", ylabel=f"{grid['rows']} bin")
    return figure


def _choices(models: Results, parts: list[str]) -> Any:
    figure, axes = panels(1, len(models), 10, 1.8 + 0.3 * min(len(parts), _MOST_PARTS))
    for axis, (estimator, found) in zip(axes, models.items(), strict=True):
        shares = 100 * np.array(found[0]["choices"]["by_part_and_level"])
        shown = np.sort(np.argsort(-shares.sum(axis=1), kind="stable")[:_MOST_PARTS])
        names = [literal(parts[part]) for part in shown]
        _heatmap(axis, shares[shown], "Share of states (%)", names, _LEVEL_NAMES)
        some = f" (the {_MOST_PARTS} most chosen)" if len(parts) > _MOST_PARTS else ""
        axis.set(title=f"{estimator}, {found[0]['name']}", xlabel="Level", ylabel=f"Part{some}")
    return figure


def _rewards(models: Results) -> Any:
    figure, axes = panels(1, len(models), 10, 3.7, sharey=True)
    for axis, (estimator, found) in zip(axes, models.items(), strict=True):
        tables = {"choices": "reward table", "other_choices": "other reward table"}
        for n, (key, label) in enumerate(tables.items()):
            shares = 100 * np.array(found[0][key]["by_level"])
            x = np.arange(len(shares)) + 0.4 * n - 0.2
            bars = axis.bar(x, shares, 0.38, color=COLORS[n], hatch="//" * n, label=label)
            axis.bar_label(bars, fmt="%.0f", fontsize=9)
        axis.set_xticks(range(len(_LEVEL_NAMES)), _LEVEL_NAMES)
        axis.set(title=f"{estimator}, {found[0]['name']}", xlabel="Level", ylim=(0, 108))
    axes[0].set_ylabel("Share of states (%)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _calibration(validation: list[Any]) -> Any:
    figure, axes = panels(1, len(validation), 10, 3.9, sharey=True)
    for axis, checked in zip(axes, validation, strict=True):
        axis.plot([0, 1], [0, 1], color=COLORS[-1], linewidth=1, label="perfect")
        for n, (estimator, figures) in enumerate(checked["estimators"].items()):
            x, y = (
                [row[key] for row in figures["calibration"]] for key in ("predicted", "observed")
            )
            axis.plot(x, y, marker=MARKERS[n], label=estimator, **line_style(n))
        axis.set_title(literal(checked["name"]), fontsize=10)
        axis.set_xlabel("Predicted accuracy")
    axes[0].set_ylabel("Accuracy of held-out students")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
