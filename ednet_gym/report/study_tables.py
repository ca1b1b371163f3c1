"""The study's tables."""

from collections.abc import Callable, Mapping
from typing import Any

from ednet_gym.study.analyses import ESTIMATORS
from ednet_gym.tabulate import Table, interval, number, percent

Results = Mapping[str, Any]


def selection_path(selection: Results) -> Table:
    return Table(
        f"{selection['estimator']} estimator, {selection['criterion']} criterion",
        ["Features", "States seen", "ECR in sample", "Gain", "Held out [95%]", "Gain [95%]"],
        [
            [
                f"+ {row['features'][-1]}" if position else ", ".join(row["features"]),
                f"{row['states']:,}",
                number(row["ecr"]),
                number(row["ecr_gain"]),
                interval(row["held_out"]),
                interval(row["held_out_gain"]),
            ]
            for position, row in enumerate(selection["path"])
        ],
    )


def unseen_actions(results: Results) -> Table:
    return Table(
        "States whose optimal action was never logged there (counts)",
        ["Representation", "States", "No penalty", "Penalty", "ECR, no penalty", "ECR, penalty"],
        [
            [
                model["name"],
                f"{model['states']:,}",
                str(unseen["without_penalty"]),
                str(unseen["with_penalty"]),
                number(unseen["ecr_without_penalty"]),
                number(unseen["ecr_with_penalty"]),
            ]
            for model in results["models"]
            if (unseen := model["unseen_actions"])
        ],
    )


def returns(results: Results) -> Table:
    def final(curve: Results) -> str:
        return interval({key: values[-1] for key, values in curve.items()})

    return _by_model(
        results,
        "Return from the start state",
        ["Optimal", "Monte Carlo [95%]", "Behavior", "Monte Carlo [95%]"],
        lambda m: [
            number(m["ecr"]),
            final(m["curve"]),
            number(m["behavior"]),
            final(m["behavior_curve"]),
        ],
    )


def off_policy(results: Results) -> Table:
    def cells(model: Results) -> list[str]:
        found = model["off_policy"]
        wis, *better = (interval(found[name]) for name in ESTIMATORS)
        sizes = [number(found[name]["ess"]) for name in ("wis", "mis")]
        values = [number(found[key]) for key in ("logged_return", "model")]
        return [*values, interval(found["wis_unsoftened"]), wis, sizes[0], *better, sizes[1]]

    columns = ["Logged", "Model", "WIS, unsoftened", "WIS", "ESS"]
    columns += [*(name.upper() for name in ESTIMATORS[1:]), "ESS of MIS"]
    return _by_model(results, "Estimates on the real trajectories", columns, cells)


def robustness(results: Results) -> Table:
    kinds = ("strong_basic", "weak_basic", "strong_extended", "weak_extended")
    return _by_model(
        results,
        "The original policy on other students",
        ["Original", "Strong", "Weak", "Strong, extended", "Weak, extended", "Single next state"],
        lambda m: [
            number(m["ecr"]),
            *(number(m["robustness"][kind]) for kind in kinds),
            percent(m["robustness"]["single_next_state"]),
        ],
    )


def levels(results: Results) -> Table:
    def cells(model: Results) -> list[str]:
        shares = (model[key]["by_level"] for key in ("choices", "other_choices"))
        return [f"{percent(a)} → {percent(b)}" for a, b in zip(*shares, strict=True)]

    columns = ["Lecture", *(f"Level {level}" for level in range(1, 5))]
    return _by_model(results, "Share of states: reward table → other reward table", columns, cells)


def prediction(results: Results) -> Table:
    return _by_validation(
        results,
        "Held-out steps",
        ["Log loss", "AUC", "Calibration error", "Reward MSE", "Called impossible"],
        lambda v: [
            *(number(v[key], 3) for key in ("log_loss", "auc", "calibration_error")),
            number(v["reward_mse"], 2),
            percent(v["impossible"], 1),
        ],
    )


def held_out_values(results: Results) -> Table:
    columns = {
        "real_return": "Real return",
        "simulated_return": "Simulated behavior",
        "in_sample": "ECR in sample",
        "on_counts": "On held-out counts",
        "on_pooled": "On held-out pooled",
    }
    return _by_validation(
        results,
        "Held-out returns and policy values [95%]",
        list(columns.values()),
        lambda figures: [interval(figures[key]) for key in columns],
    )


def _by_model(
    results: Results, title: str, columns: list[str], cells: Callable[[Results], list[str]]
) -> Table:
    rows = [[m["estimator"], m["name"], *cells(m)] for m in results["models"]]
    return Table(title, ["Estimator", "Representation", *columns], rows, text_columns=2)


def _by_validation(
    results: Results, title: str, columns: list[str], cells: Callable[[Results], list[str]]
) -> Table:
    rows = [
        [checked["name"], estimator, f"{checked['students']:,}", *cells(figures)]
        for checked in results["validation"]
        for estimator, figures in checked["estimators"].items()
    ]
    return Table(title, ["Representation", "Estimator", "Students", *columns], rows, text_columns=2)
