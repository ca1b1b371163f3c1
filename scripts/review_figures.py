"""Draw the pictures of Review: python -m scripts.review_figures [LOGS CONTENTS]

The schedules need only the package. The forgetting curves are drawn if EdNet's logs are given.
"""

import io
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

import ednet_gym
from ednet_gym.core.figures import panels, png
from ednet_gym.core.rollouts import roll_out
from ednet_gym.core.types import Array
from ednet_gym.logs import read_steps
from ednet_gym.suites.review.fit import with_logits
from ednet_gym.suites.review.fitter import bundled_parameters
from ednet_gym.suites.review.likelihood import predict
from ednet_gym.suites.review.pairs import Pairs
from ednet_gym.suites.review.schedules import in_turn
from ednet_gym.suites.review.validation import by_gap
from ednet_gym.user_policies import as_policy

DOCS = Path(__file__).parent.parent / "docs"
ENVIRONMENT, TASK = "EdNet/Review-Original-v0", "review-random-v0"
CORRECT, WRONG, INK, MUTED, FAINT = "#0072B2", "#E69F00", "#1F2933", "#616E7C", "#D3D9E0"
AGENTS = {
    "Cramming": ("repeats until right", "#C2410C"),
    "Leitner": ("reviews after 8 or 16 days", "#6B7785"),
    "Hardest in turn": ("learns difficulty from logs", "#009E73"),
    "Informed tutor": ("is told what each student knows", "#6D3FC0"),
}


def policies(seed: int) -> dict[str, Any]:
    review, data = ednet_gym.load_mdp(ENVIRONMENT), ednet_gym.load_dataset(TASK, seed)
    hardest = np.argsort(np.bincount(data.actions, data.outcomes) / np.bincount(data.actions))[:36]
    learned = as_policy(lambda seen: hardest[in_turn(seen[:, hardest])], review, "questions")
    cramming, leitner, informed = map(review.schedule, ("cramming", "leitner", "informed"))
    return dict(zip(AGENTS, (cramming, leitner, learned, informed), strict=True))


def study(policy: Any) -> tuple[Array, Array, Array]:
    """Return a typical student's questions and answers, and the mean mark after each day."""
    review, random = ednet_gym.load_mdp(ENVIRONMENT), np.random.PCG64(0)
    students, calendar = review.reset(1000, random), review.calendar
    traits = np.stack([students.priors.mean(axis=1), np.log(students.stabilities[:, 0])], axis=1)
    typical = np.abs((traits - np.median(traits, axis=0)) / traits.std(axis=0)).sum(axis=1).argmin()

    def mark(day: int) -> float:
        return float(review.probabilities(students, day).sum(axis=1).mean())

    steps, marks = [], [mark(0)]
    for turn in roll_out(review, students, policy, calendar.steps, random):
        steps.append((turn.step.actions[typical], turn.step.outcomes[typical]))
        if len(steps) % calendar.per_day == 0:
            marks.append(mark(len(marks)))
    marks += map(mark, range(len(marks), calendar.exam_day + 1))
    questions, answers = np.array(steps).T
    return questions, answers, np.array(marks)


def schedules() -> Figure:
    by_seed = [policies(seed) for seed in range(5)]
    figure = Figure(figsize=(10, 6.1), dpi=130)
    grid = figure.add_gridspec(2, 4, height_ratios=(1.5, 1), hspace=0.42, wspace=0.1)
    grid.update(left=0.075, right=0.985, top=0.775, bottom=0.08)
    curves, ends = figure.add_subplot(grid[1, :]), {}
    for column, (name, (about, color)) in enumerate(AGENTS.items()):
        score = np.mean(
            [ednet_gym.normalized_score(p[name], TASK, s) for s, p in enumerate(by_seed)]
        )
        questions, answers, marks = study(by_seed[0][name])
        axis = figure.add_subplot(grid[0, column])
        _draw_schedule(axis, questions, answers, labelled=column == 0)
        heading: dict[str, Any] = {
            "transform": axis.transAxes,
            "size": 11.5,
            "color": color,
            "weight": "bold",
        }
        axis.text(0, 1.13, name, **heading)
        axis.text(0.04, 0.04, f"Score {score:.0f}".replace("-", "−"), **heading)
        axis.text(0, 1.045, about, transform=axis.transAxes, size=9, color=MUTED)
        curves.plot(marks, color=color, linewidth=2)
        ends[name] = marks[-1]
    _draw_exam(curves, ends)

    title = "Twenty days to study 40 real questions, three a day. Which comes next?"
    figure.text(0.075, 0.95, title, size=14, weight="bold", color=INK)
    about = "One simulated student under four tutors. Asking at random scores 0."
    figure.text(0.075, 0.905, about, size=10, color=MUTED)
    dots = [Line2D([], [], ls="", marker=m, color=c) for m, c in (("o", CORRECT), ("X", WRONG))]
    place: dict[str, Any] = {
        "loc": "center right",
        "bbox_to_anchor": (0.99, 0.912),
        "handletextpad": 0,
    }
    figure.legend(dots, ["correct", "wrong"], ncols=2, frameon=False, labelcolor=MUTED, **place)
    for axis in figure.axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.spines[:].set_color(FAINT)
        axis.tick_params(color=FAINT, labelcolor=MUTED, labelsize=8.5)
    return figure


def _draw_schedule(axis: Any, questions: Array, answers: Array, labelled: bool) -> None:
    order = list(dict.fromkeys(questions))
    rows, days = np.array([order.index(one) + 1 for one in questions]), np.arange(len(answers)) / 3
    for row in set(rows):
        axis.plot(days[rows == row], rows[rows == row], color=FAINT, linewidth=1.2, zorder=1)
    for answer, marker, color, size in ((1, "o", CORRECT, 17), (0, "X", WRONG, 25)):
        shown = answers == answer
        axis.scatter(days[shown], rows[shown], size, color, marker=marker, linewidths=0, zorder=2)
    axis.set(xlim=(-0.8, 20.5), ylim=(41.5, -0.5), xticks=range(0, 21, 5))
    axis.set_yticks([1, 10, 20, 30, 40] if labelled else [])
    axis.set_xlabel("Day", size=9, color=MUTED, labelpad=1)
    if labelled:
        axis.set_ylabel("Question, by first asking", size=9, color=MUTED)


def _draw_exam(axis: Any, ends: dict[str, float]) -> None:
    axis.axvspan(0, 20, color="#F3F5F8", zorder=0)
    axis.axvline(33, color=MUTED, linewidth=0.8, linestyle=":")
    for day, label in ((10, "study"), (26.5, "forget"), (33, "exam")):
        axis.text(day, 1.03, label, transform=axis.get_xaxis_transform(), ha="center", color=MUTED)
    height = -np.inf
    for name in sorted(ends, key=ends.__getitem__):
        height = max(ends[name], height + 1.05)  # so that labels do not touch
        axis.text(
            33.4, height, f"{ends[name]:.1f}  {name}", va="center", size=9, color=AGENTS[name][1]
        )
    axis.set(xlim=(0, 39.5), xticks=[*range(0, 31, 5), 33])
    axis.set_xlabel("Day", size=9, color=MUTED, labelpad=1)
    axis.set_ylabel("Expected mark out of 40,\nmean of 1,000 students", size=9, color=MUTED)


def forgetting(pairs: Pairs) -> Figure:
    """Draw how often second attempts were correct, and what the bundled model predicts."""
    pairs, parameters = pairs.select(pairs.lengths > 1), bundled_parameters()
    pairs = replace(pairs, lengths=pairs.lengths.clip(max=2))
    ones, seconds = np.ones(pairs.students.max() + 1), pairs.repeats()
    levels, sds = np.log(parameters.stability) * ones, parameters.stability_sd * ones
    columns = pairs.gaps(seconds), pairs.correct[seconds], predict(pairs, parameters, levels, sds)
    figure, (axis,) = panels(1, 1, 6.4, 3.3)
    for first_correct, color, name in ((True, CORRECT, "correct"), (False, WRONG, "wrong")):
        chosen = pairs.correct[pairs.starts] == first_correct
        rows = by_gap(*(column[chosen] for column in columns))
        print(f"After a {name} first attempt:", *rows, sep="\n")
        days, answers, real, fitted = (
            np.array([row[key] for row in rows])
            for key in ("median_days", "answers", "observed", "predicted")
        )
        errors = 1.96 * np.sqrt(real * (1 - real) / answers)
        axis.errorbar(days, real, errors, fmt="o", color=color, label=f"Real, after a {name} first")
        axis.plot(days, fitted, color=color, label="The bundled model")
    axis.set(xscale="log", xlabel="Time since the first attempt", ylabel="Second attempts correct")
    axis.set_xticks([1 / 144, 1 / 24, 1, 7, 30], ["10 min", "1 hour", "1 day", "1 week", "1 month"])
    axis.minorticks_off()
    handles, labels = axis.get_legend_handles_labels()
    order = (2, 0, 3, 1)  # Matplotlib lists lines before error bars
    axis.legend([handles[n] for n in order], [labels[n] for n in order], frameon=False, fontsize=9)
    return figure


def save(figure: Figure, name: str) -> None:
    """Save a figure with few colors, which takes a third of the space."""
    image = Image.open(io.BytesIO(png(figure))).convert("RGB")
    image.quantize(255, Image.Quantize.MAXCOVERAGE).save(DOCS / name, optimize=True)


if __name__ == "__main__":
    if len(sys.argv) not in (1, 3):
        sys.exit(__doc__)
    save(schedules(), "review-schedules.png")
    if sys.argv[1:]:
        steps = read_steps(sys.argv[1], sys.argv[2], keep_timestamps=True)
        save(forgetting(with_logits(Pairs.from_steps(steps))), "review-curve.png")
