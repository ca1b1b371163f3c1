"""The study's figures. Each is a row of panels, and is drawn again as a column for phones."""

from collections.abc import Callable
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np

from ednet_gym.core.figures import COLORS, MARKERS, line_style, literal, panels, png
from ednet_gym.suites.paper.fit.estimators import ESTIMATORS
from ednet_gym.suites.paper.fit.features import FEATURES
from ednet_gym.suites.paper.study.findings import Results, effect

_LEVEL_NAMES = ["Lecture", "1", "2", "3", "4"]
_QUARTERS = ["lowest", "2nd", "3rd", "highest"]
_LEVEL_AXIS = "Level of the question (4 is hardest)"
_GAIN_AXES = {
    "value": "Held-out value\n(the line is the value without it)",
    "gain": "Gain on held-out students\n(95% interval)",
}
_MOST_PARTS = 20
_WIDE, _NARROW = 10, 4.2  # inches; the narrow width makes text 12 px high on a phone


def study_figures(results: Results, stacked: bool) -> dict[str, bytes]:
    """Draw a PNG for each figure whose analysis was run."""
    images = {}
    for name, kind in FIGURES.items():
        if not (subjects := kind.subjects(results)):
            continue
        count, height = len(subjects), kind.height(results)
        size = (count, 1, _NARROW, count * height + 1) if stacked else (1, count, _WIDE, height)
        figure, axes = panels(*size, sharex=kind.same_x, sharey=kind.same_y)
        for axis, subject in zip(axes, subjects, strict=True):
            kind.draw(axis, subject, results)
        handles, labels = axes[0].get_legend_handles_labels()
        if labels:
            columns = 1 if stacked else 3
            figure.legend(handles, labels, loc="outside upper center", ncols=columns)
        images[name] = png(figure)
    return images


def _gains(axis: Any, measure: str, results: Results) -> None:
    """Draw the first round's held-out values or gains. Only a clear effect has color."""
    round_ = results["rounds"][0]
    trials = round_["tried"]
    for row, trial in enumerate(trials):
        style = {
            "fmt": "o",
            "color": {1: COLORS[0], 0: COLORS[-1], -1: COLORS[5]}[effect(trial, round_)],
        }
        if measure == "value":
            axis.errorbar(trial["value"], row, **style)
        else:
            gain = trial["gain"]
            axis.errorbar(gain["value"], row, xerr=gain["high"] - gain["value"], **style)
    axis.axvline(round_["value"] if measure == "value" else 0, color="black", linewidth=1)
    axis.set_yticks(range(len(trials)), [fill(FEATURES[t["feature"]].label, 20) for t in trials])
    axis.set(ylim=(len(trials) - 0.5, -0.5), xlabel=_GAIN_AXES[measure])


def _returns(axis: Any, models: list[Results], _: Results) -> None:
    curves = [(m["name"], m["curve"], line_style(n)) for n, m in enumerate(models)]
    curves.append(("students' own", models[0]["behavior_curve"], {"color": "black"}))
    for name, curve, style in curves:
        axis.plot(curve["step"], curve["value"], label=name, **style)
        band = (curve["step"], curve["low"], curve["high"])
        axis.fill_between(*band, color=style["color"], alpha=0.18, linewidth=0)
    axis.set(
        title=models[0]["estimator"].capitalize(), xlabel="Step", ylabel="Points so far, discounted"
    )


def _robustness(axis: Any, models: list[Results], _: Results) -> None:
    series = {"original": [m["ecr"] for m in models]} | {
        key.replace("_", ", "): [m["robustness"][key] for m in models]
        for key in ("strong_basic", "strong_extended", "weak_basic", "weak_extended")
    }
    rows = np.arange(len(models))
    for n, (name, values) in enumerate(series.items()):
        axis.plot(values, rows + 0.12 * (n - 2), MARKERS[n], color=COLORS[n], label=name)
    axis.set_yticks(rows, [fill(m["name"], 18) for m in models])
    axis.set(title=models[0]["estimator"].capitalize(), xlabel="The policy's value")
    axis.set_ylim(len(models) - 0.5, -0.5)
    axis.locator_params(axis="x", nbins=4)
    axis.grid(axis="x", alpha=0.25)


def _values(axis: Any, models: list[Results], _: Results) -> None:
    grid = models[0]["state_values"]
    _heatmap(axis, grid["values"], "The best policy's value", _QUARTERS, _QUARTERS)
    across, up = (FEATURES[grid[side]].label.capitalize() for side in ("columns", "rows"))
    axis.set(title=_title(models[0]), xlabel=f"{across}, by quarter", ylabel=f"{up}, by quarter")


def choice_rows(choices: Results, parts: list[str]) -> list[tuple[str, list[float]]]:
    """Arrange every action's share in a table, with one row for each part.

    If there are more than `_MOST_PARTS` parts, the least chosen ones are added up in one row.
    """
    shares = np.array(choices["by_part_and_level"])
    order = np.argsort(-shares.sum(axis=1), kind="stable")
    rows = [(parts[part], shares[part].tolist()) for part in np.sort(order[:_MOST_PARTS])]
    if len(others := order[_MOST_PARTS:]):
        rows.append((f"{len(others):,} others", shares[others].sum(axis=0).tolist()))
    no_questions = [np.nan] * (len(_LEVEL_NAMES) - 1)
    for part, share in zip(("0", "−1"), choices["lectures_of_no_part"], strict=True):
        rows.append((f"none ({part})", [share, *no_questions]))
    return rows


def _choices(axis: Any, models: list[Results], results: Results) -> None:
    parts, shares = zip(*choice_rows(models[0]["choices"], results["parts"]), strict=True)
    names = [fill(literal(part), 20, max_lines=2, placeholder="…") for part in parts]
    _heatmap(axis, 100 * np.array(shares), "Share of states (%)", names, _LEVEL_NAMES)
    axis.invert_yaxis()
    axis.set(title=_title(models[0]), xlabel=_LEVEL_AXIS, ylabel="Part")


def _rewards(axis: Any, models: list[Results], _: Results) -> None:
    tables = [("choices", "the study's rewards", ""), ("other_choices", "the other rewards", "//")]
    for n, (key, label, hatch) in enumerate(tables):
        shares = 100 * np.array(models[0][key]["by_level"])
        x = np.arange(len(shares)) + 0.4 * n - 0.2
        bars = axis.bar(x, shares, 0.38, color=COLORS[n], hatch=hatch, label=label)
        axis.bar_label(bars, fmt="%.0f")
    axis.set_xticks(range(len(_LEVEL_NAMES)), _LEVEL_NAMES)
    axis.set(
        title=_title(models[0]), xlabel=_LEVEL_AXIS, ylabel="Share of states (%)", ylim=(0, 110)
    )


def _calibration(axis: Any, checked: Results, _: Results) -> None:
    axis.plot([0, 1], [0, 1], color=COLORS[-1], linewidth=1, label="perfect")
    for n, (estimator, figures) in enumerate(checked["estimators"].items()):
        x, y = ([row[key] for row in figures["calibration"]] for key in ("predicted", "observed"))
        axis.plot(x, y, marker=MARKERS[n], label=estimator, **line_style(n))
    axis.set_title(checked["name"].capitalize())
    axis.set(xlabel="Predicted share correct", ylabel="Held-out students' share correct")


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


def _title(model: Results) -> str:
    return f"{model['estimator'].capitalize()}, {model['name']}"


def _models_by_estimator(results: Results) -> list[list[Results]]:
    groups = ([m for m in results["models"] if m["estimator"] == name] for name in ESTIMATORS)
    return [group for group in groups if group]


@dataclass(frozen=True)
class _Plot:
    """How to draw one figure. It gets one panel for each of its subjects."""

    draw: Callable[[Any, Any, Results], None]  # draws one panel, given its axis and its subject
    subjects: Callable[[Results], list[Any]] = _models_by_estimator
    height: Callable[[Results], float] = lambda _: 3.7
    same_x: bool = False
    same_y: bool = True


FIGURES = {
    "gains": _Plot(
        _gains, lambda r: list(_GAIN_AXES) if r["rounds"] and r["rounds"][0]["tried"] else []
    ),
    "returns": _Plot(_returns),
    "robustness": _Plot(_robustness, same_x=True),
    "values": _Plot(_values, same_y=False),
    "choices": _Plot(
        _choices,
        height=lambda results: 2.4 + 0.35 * min(len(results["parts"]), _MOST_PARTS),
        same_y=False,
    ),
    "rewards": _Plot(_rewards),
    "calibration": _Plot(_calibration, lambda results: results["validation"]),
}
