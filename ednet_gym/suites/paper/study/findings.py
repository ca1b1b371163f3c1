"""Turns the study's results into answers to a reader's questions."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ednet_gym.core.tables import number, percent
from ednet_gym.suites.paper.fit.estimators import dropped_parts_warning
from ednet_gym.suites.paper.fit.features import FEATURES
from ednet_gym.suites.paper.fit.selection import NO_GAIN
from ednet_gym.suites.paper.study.run import START

Results = Mapping[str, Any]

_AT_THE_CEILING = 0.95  # a value above this share of the highest possible one is suspect


class Finding(NamedTuple):
    question: str
    answer: str
    section: str  # the anchor of its evidence in the report


def caveats(results: Results) -> list[str]:
    """Say which students and parts the models leave out. A reader needs this first."""
    found = []
    if left_out := results["students_left_out"]:
        reasons = "; ".join(f"{n:,} have {why.partition(': ')[2]}" for why, n in left_out.items())
        found.append(
            f"Only {results['students']:,} of {results['students_read']:,} students could be used: "
            f"{reasons}."
        )
    if dropped := dropped_parts_warning(results["dropped_parts"], len(results["parts"])):
        found.append(dropped)
    return found


def main_findings(results: Results) -> list[Finding]:
    """Answer the questions on the report's first screen. Each always gets an answer."""
    return [
        Finding("Which features help on held-out students?", _features(results), "features"),
        Finding("Does the learned policy beat the students' own?", _advantage(results), "held-out"),
        Finding("How well do simple policies do?", _context(results), "held-out"),
    ]


def further_findings(results: Results) -> list[Finding]:
    """Answer the other questions, and leave out any whose analysis was not run."""
    questions: list[tuple[str, Callable[[Results], str | None], str]] = [
        ("Can a policy's value in its own model be trusted?", _optimism, "in-sample"),
        ("How well do the models predict new students?", _prediction, "held-out"),
        ("Do the real logs confirm the policy's value?", _confirmation, "off-policy"),
        ("What does the policy ask?", _levels, "choices"),
        ("Does the policy suit other students?", _other_students, "other-students"),
    ]
    return [
        Finding(question, found, section)
        for question, answer, section in questions
        if (found := answer(results))
    ]


def direction(difference: Results) -> int:
    """Return 1 if the whole interval is above 0, −1 if it is below, and otherwise 0."""
    return int(difference["low"] > NO_GAIN) - int(difference["high"] < -NO_GAIN)


def effect(trial: Results, round_: Results) -> int:
    """Return 1 if a feature helps, −1 if it hurts, and 0 if that is unclear.

    A feature changes the held-out model as well as the policy. So the held-out value must move, and
    the policy must also do clearly better, or worse, than the old one in the same held-out model.
    """
    paired = direction(trial["gain"])
    return paired if paired * (trial["value"] - round_["value"]) > 0 else 0


def feature_name(name: str) -> str:
    return f"{FEATURES[name].label} ({name})"


def _features(results: Results) -> str:
    rounds = results["rounds"]
    tried = {trial["feature"] for round_ in rounds for trial in round_["tried"]}
    if not tried:
        return "No further feature could be tried, given these logs and settings."
    helpful: dict[str, str] = {}
    for round_ in rounds:
        added = round_["features"][len(results["start_features"]) :]
        after = f", after adding {', '.join(added)}," if added else ""
        for trial in round_["tried"]:
            name = trial["feature"]
            if effect(trial, round_) > 0 and name not in helpful:
                helpful[name] = (
                    f"“{FEATURES[name].label.capitalize()}” ({name}){after} raises the policy's "
                    f"value from {number(round_['value'])} to {number(trial['value'])}."
                )
    if not helpful:
        return f"None of the {len(tried)} features that were tried clearly raises the value."
    verb = "helps" if len(helpful) == 1 else "help"
    sentences = [f"Of the {len(tried)} features that were tried, {len(helpful)} {verb}."]
    sentences += helpful.values()
    if len(helpful) < len(tried):
        sentences.append("No other feature clearly helps, and a small gain may be luck.")
    return " ".join(sentences)


def _advantage(results: Results) -> str:
    if not (pooled := _validated(results).get("pooled")):
        return "These logs are too few to tell."
    first, second = (direction(pooled[f"advantage_on_{judge}"]) for judge in ("pooled", "counts"))
    if first * second < 0:
        verdict, check = "These logs cannot tell.", "finds the opposite"
    elif first:
        verdict = "Yes, in simulation." if first > 0 else "No, it does worse."
        check = "agrees" if second else "is too noisy to confirm or refute that"
    else:
        verdict = "These logs cannot tell."
        check = (
            "finds a difference, but it is the less reliable" if second else "cannot tell either"
        )
    return (
        f"{verdict} In a model of held-out students it is worth "
        f"{number(pooled['on_pooled']['value'])} points, and their own choices are worth "
        f"{number(pooled['behavior_on_pooled']['value'])}. The difference is "
        f"{_with_interval(pooled['advantage_on_pooled'])}. A second model, made from raw counts, "
        f"{check}. No real student has tried the policy."
    )


def _context(results: Results) -> str:
    pooled, simple = _validated(results).get("pooled"), results["simple_policies"]
    if not (pooled and simple):
        return "These logs are too few to tell."
    learned, own = pooled["on_pooled"]["value"], pooled["behavior_on_pooled"]["value"]
    random, constant = simple["random"]["value"], simple["constant"]["value"]

    answer = f"On the same test, choosing questions at random is worth {number(random)}. "
    if number(own) == number(random):
        answer += "The students' own choices score the same. "
    elif own < random:
        answer += "So the students' own choices score below random ones, and are easy to beat. "
    else:
        answer += "So the students' own choices score above random ones. "

    answer += f"Always asking about one topic, at one difficulty, is worth {number(constant)}"
    if constant >= learned:
        answer += ", which is at least as much as the learned policy"
    elif random < constant:
        share = (constant - random) / (learned - random)
        answer += f", which is {percent(share)} of the way from random to the learned policy"
    return (
        f"{answer}. The learned policy's lead over it is "
        f"{_with_interval(simple['lead_over_constant'])}."
    )


def _optimism(results: Results) -> str | None:
    validated = _validated(results)
    pooled, counts = _starting_model(results, "pooled"), _starting_model(results, "counts")
    if not (validated and pooled and counts):
        return None
    ceiling = results["ceiling"]
    answer = (
        f"The pooled model promises {number(pooled['ecr'])}, and on held-out students its policy "
        f"is worth {number(validated['pooled']['on_pooled']['value'])}. The paper's model of raw "
        f"counts promises {number(counts['ecr'])}, and its policy is worth "
        f"{number(validated['counts']['on_pooled']['value'])} on the same test."
    )
    if ceiling > 0 and counts["ecr"] >= _AT_THE_CEILING * ceiling:
        answer += (
            f" No policy can be worth more than {ceiling:,.0f}, the highest reward at every step. "
            "The counts model comes so close because it has a loop of states in which the few "
            "logged answers happened to earn that reward. This is a sign of too little data."
        )
    return answer


def _prediction(results: Results) -> str | None:
    validated = _validated(results)
    if not validated or validated["pooled"]["auc"] is None:
        return None
    counts, pooled = validated["counts"], validated["pooled"]
    return (
        "Given one correct and one wrong answer, the pooled model picks out the correct one "
        f"{percent(pooled['auc'])} of the time. The counts model does so {percent(counts['auc'])} "
        "of the time, and guessing would give 50%. The pooled model gives a probability of 0 to "
        f"{percent(pooled['impossible'], 1)} of the held-out students' real steps, and the counts "
        f"model to {percent(counts['impossible'], 1)}."
    )


def _confirmation(results: Results) -> str | None:
    if not (model := _starting_model(results, "pooled")):
        return None
    found = model["off_policy"]
    estimate = found["wis"]
    if estimate["value"] is None:
        return (
            "The logs cannot check it. So few students chose as the policy does that reweighting "
            f"all {results['students']:,} of them leaves an effective sample size of "
            f"{number(estimate['ess'])}."
        )
    error = "with an error of unknown size"
    if estimate["stderr"] is not None:
        error = f"with a standard error of {number(estimate['stderr'])}"
    return (
        f"Reweighting the students' own episodes gives the policy {number(estimate['value'])}, "
        f"{error}. The model says "
        f"{number(found['model'])} for episodes as long, and the students earned "
        f"{number(found['logged_return'])}."
    )


def _levels(results: Results) -> str | None:
    if not (model := _starting_model(results, "pooled")):
        return None

    def commonest(shares: list[float]) -> str:
        level = shares.index(max(shares))
        activity = f"a question of level {level}" if level else "a lecture"
        return f"{activity}, in {percent(shares[level])} of states"

    return (
        f"Its most common choice is {commonest(model['choices']['by_level'])}. With the other "
        f"reward table it is {commonest(model['other_choices']['by_level'])}."
    )


def _other_students(results: Results) -> str | None:
    if not (model := _starting_model(results, "pooled")):
        return None
    strong, weak = (number(model["robustness"][f"{kind}_basic"]) for kind in ("strong", "weak"))
    return (
        f"In its own model the policy is worth {number(model['ecr'])}. It is worth {strong} if "
        f"that model is shifted toward stronger students, and {weak} if toward weaker ones."
    )


def _validated(results: Results) -> Results:
    """Return each estimator's held-out figures for the starting features."""
    return next((v["estimators"] for v in results["validation"] if v["name"] == START), {})


def _starting_model(results: Results, estimator: str) -> Results:
    models = results["models"]
    return next((m for m in models if (m["name"], m["estimator"]) == (START, estimator)), {})


def _with_interval(estimate: Results) -> str:
    value, low, high = (number(estimate[key]) for key in ("value", "low", "high"))
    return f"{value} (95% interval {low} to {high})"
