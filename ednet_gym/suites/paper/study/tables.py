"""The study's tables."""

from collections.abc import Callable

from ednet_gym.core.tables import Table, interval, number, percent
from ednet_gym.suites.paper.fit.validation import validation_tables
from ednet_gym.suites.paper.study.analyses import OPE_ESTIMATORS
from ednet_gym.suites.paper.study.findings import Results, effect, feature_name
from ednet_gym.suites.paper.study.run import START

_VERDICTS = {1: "helps", 0: "unclear", -1: "hurts"}


def held_out_rounds(results: Results) -> list[Table]:
    tables = []
    for position, round_ in enumerate(results["rounds"], start=1):
        added = round_["features"][len(results["start_features"]) :]
        rows = [["None", number(round_["value"]), "", ""]] + [
            [
                feature_name(trial["feature"]),
                number(trial["value"]),
                interval(trial["gain"]),
                _VERDICTS[effect(trial, round_)],
            ]
            for trial in round_["tried"]
        ]
        tables.append(
            Table(
                f"Round {position}: added to the {' and '.join([START, *added])}",
                ["Feature added", "Held-out value", "Gain in the same model", "Verdict"],
                rows,
                [
                    f"The feature {name} was not tried: {why}"
                    for name, why in round_["refused"].items()
                ],
            )
        )
    return tables


def in_sample_rounds(results: Results) -> list[Table]:
    return [
        Table(
            f"{selection['estimator'].capitalize()}, in sample, round {position}",
            ["Feature", "Gain", "Value with it", "States seen"],
            [
                [
                    feature_name(trial["feature"])
                    + (", chosen" if trial["feature"] == round_["chosen"] else ""),
                    number(trial["gain"]),
                    number(trial["score"]),
                    f"{trial['states']:,}",
                ]
                for trial in round_["candidates"]
            ],
        )
        for selection in results["in_sample_selections"]
        for position, round_ in enumerate(selection["rounds"], start=1)
    ]


def validation(results: Results) -> list[Table]:
    return validation_tables(
        {
            f"{estimator.capitalize()}, {checked['name']}": figures
            for checked in results["validation"]
            for estimator, figures in checked["estimators"].items()
        }
    )


def simple_policies(results: Results) -> Table:
    found = results["simple_policies"]
    return Table(
        "Simple policies, in a pooled model of held-out students",
        ["Policy", "Value"],
        [
            ["Random questions", interval(found["random"])],
            ["Always the same part and level", interval(found["constant"])],
        ],
        ["The models have the starting features. Brackets hold 95% intervals."],
    )


def returns(results: Results) -> Table:
    return _by_model(
        results,
        "Exact values in sample",
        ["Its best policy", "Students' own", "States"],
        lambda m: [number(m["ecr"]), number(m["behavior"]), f"{m['states']:,}"],
    )


def unseen_actions(results: Results) -> Table:
    return Table(
        "States in which the counts model prefers an action that was never logged there",
        ["Features", "All states", "No penalty", "Penalty", "Value, no penalty", "Value, penalty"],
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


def off_policy(results: Results) -> Table:
    def estimated(estimate: Results) -> str:
        if estimate["value"] is None or estimate["stderr"] is None:
            return number(estimate["value"])
        return f"{number(estimate['value'])} ± {number(estimate['stderr'])}"

    def cells(model: Results) -> list[str]:
        found = model["off_policy"]
        return [
            *(number(found[key]) for key in ("logged_return", "model")),
            *(estimated(found[name]) for name in OPE_ESTIMATORS),
            number(found["wis"]["ess"]),
        ]

    columns = ["Students earned", "Model says", *map(str.upper, OPE_ESTIMATORS), "ESS of WIS"]
    return _by_model(results, "Estimates from the real episodes", columns, cells)


def robustness(results: Results) -> Table:
    kinds = ("strong_basic", "weak_basic", "strong_extended", "weak_extended")
    return _by_model(
        results,
        "The value of the original policy for other students",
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
    title = "Share of states that get each level: with the study's rewards → with the other rewards"
    return _by_model(results, title, columns, cells)


def _by_model(
    results: Results, title: str, columns: list[str], cells: Callable[[Results], list[str]]
) -> Table:
    rows = [[f"{m['estimator'].capitalize()}, {m['name']}", *cells(m)] for m in results["models"]]
    return Table(title, ["Model", *columns], rows)
