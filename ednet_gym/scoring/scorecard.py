"""The scorecard, which shows one policy's scores on a task beside its off-policy estimates."""

import copy
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ednet_gym import ope
from ednet_gym.core.policies import Policy, TablePolicy
from ednet_gym.core.rollouts import rewards_of, roll_out
from ednet_gym.core.sampling import stream
from ednet_gym.core.suite import GROUPS, Suite, Task
from ednet_gym.core.tables import Table, interval, number
from ednet_gym.core.types import StrPath
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.ope.estimator import why_no_estimate
from ednet_gym.ope.evaluation import Evaluation
from ednet_gym.ope.intervals import interval_ess
from ednet_gym.scoring.monte_carlo import monte_carlo
from ednet_gym.scoring.scores import Score, line_to_beat, score_policy, task_and_seed
from ednet_gym.scoring.statistics import Interval
from ednet_gym.user_policies import as_policy

SOFTENING = 0.1  # how often a softened policy acts at random
_STUDENTS = 1000
_STUDENTS_BESIDE_AN_INTERVAL = 10_000  # so that Monte Carlo is much less noisy than what it checks


@dataclass(frozen=True, repr=False)
class Scorecard:
    """It prints as two tables, and `to_dict` gives their numbers."""

    _numbers: dict[str, Any]
    _tables: tuple[Table, ...]

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._numbers)

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables)


def score(
    policy: Any,
    task: Dataset | str,
    seed: int | None = None,
    *,
    model: StrPath | None = None,
    observation: str | None = None,
) -> Scorecard:
    """Score a policy on each group of students, and estimate its value from the task's dataset.

    Args:
        policy: A function from observations to actions or probabilities, a trained d3rlpy or
            Stable-Baselines3 model, an array, or an object with `reset` and `act`.
        task: The dataset that the policy was trained on, or a task's id such as "course-tutors-v0".
        seed: The seed of that dataset, if `task` is an id. It is required on Review, where each
            seed has its own questions. Elsewhere the default is 0.
        model: A folder written by `build`, as in `load_dataset`.
        observation: The kind of observation that a function is given. The default is "onehot", or
            "flat" on Review.

    Returns:
        A scorecard. Print it to see its tables, or call `to_dict()` for the numbers. A tabular
        policy's scores are exact. Any other policy's are estimated by simulating the same students
        for every policy, and have an interval.

    Raises:
        EdNetError: There is no such task, the policy does not give valid actions or probabilities,
            or Review's seed is missing.

    Example:
        >>> import ednet_gym
        >>> card = ednet_gym.score([1] * 65, "base-behavior-v0")
        >>> sorted(card.to_dict()["weak"])
        ['exact', 'line_to_beat', 'monte_carlo', 'normalized']
    """
    found, seed = task_and_seed(task, seed, model)
    chosen = as_policy(policy, found.mdp(seed), observation)
    scores = with_monte_carlo(score_policy(chosen, found, seed), chosen, found, seed)
    estimated = scores[found.students].exact is None
    numbers: dict[str, Any] = {"task": found.name, "seed": seed, "estimated": estimated}
    for group, line in line_to_beat(found, seed).items():
        numbers[group] = scores[group].to_dict() | {"line_to_beat": line.normalized}
    data = task if isinstance(task, Dataset) else found.dataset(seed)
    numbers |= off_policy(chosen, found, data, seed)
    title = found.name if data is task else f"{found.name}, seed {seed}"
    tables = _scores_table(numbers, found.suite, title), _ope_table(numbers, found.suite, data)
    return Scorecard(numbers, tables)


def with_monte_carlo(
    scores: dict[str, Score], policy: Policy, task: Task, seed: int
) -> dict[str, Score]:
    """Add a Monte Carlo estimate to each exact score, unless no rollout was paid anything."""

    def checked(group: str, one: Score) -> Score:
        result = monte_carlo(task.mdp(seed, group), policy, seed=seed)
        if result.low is None or result.high is None:
            return one
        return replace(one, monte_carlo=Interval(result.value, result.low, result.high))

    return {g: one if one.exact is None else checked(g, one) for g, one in scores.items()}


def softened_target(policy: Policy, data: Dataset) -> Policy:
    """Return the policy with some random actions, without which most importance weights are 0."""
    return data._as_executed(policy).softened(SOFTENING)


def selection_estimates(policy: Policy, data: Dataset) -> dict[str, float | None]:
    """Return each selector's value of the policy. A selector that cannot take it is left out.

    `model_based` values the policy itself. The others are given the softened policy.
    """
    estimates = {}
    for name in ope.applicable(ope.SELECTORS, data):
        estimator = ope.ESTIMATORS[name]
        traits = estimator.traits
        if why_no_estimate(traits, data) or (policy.stateful and not traits.memory):
            continue
        target = policy if estimator is ope.model_based else softened_target(policy, data)
        estimates[name] = estimator(data, target, resamples=0).value
    return estimates


def true_value(
    policy: Policy, task: Task, data: Dataset, horizon: int | None = None, students: int = _STUDENTS
) -> float:
    """Return what the estimators aim at, which has the dataset's rewards and its truncation.

    A tabular policy's value is exact. Any other's is the mean over this many simulated students.
    """
    weights = (data.survival * data.gamma ** np.arange(len(data.survival)))[:horizon]
    weights, model = weights[weights > 1e-15], task.source.model(**data.model_options)
    if isinstance(policy, TablePolicy):
        return float(model.follow(model.executed(policy.table)).expected_return(weights))
    luck, choices = stream(0, "original students"), stream(0, "choices for original students")
    turns = roll_out(model, model.reset(students, luck), policy, len(weights), luck, choices)
    rewards = rewards_of(turns).mean(axis=0)
    return float(rewards @ weights[: len(rewards)])


def off_policy(policy: Policy, task: Task, data: Dataset, seed: int) -> dict[str, Any]:
    """Return the model-based estimate, WIS and the policy's true value, in a form fit for JSON.

    If WIS has no interval over whole episodes but has one over their first steps, that is added as
    `ope_short`.
    """

    def target(wis: ope.Estimate, horizon: int) -> dict[str, Any]:
        students = _STUDENTS if wis.low is None else _STUDENTS_BESIDE_AN_INTERVAL
        value = true_value(policy, task, data, horizon, students)
        exact = value if isinstance(policy, TablePolicy) else None
        return {"value": value, "exact": exact, "horizon": horizon}

    if policy.stateful:
        wis = ope.Estimate(None, note="There is no estimate, because the policy has a memory.")
    else:
        wis = ope.wis(data, policy, seed=seed)
    found = {
        "ope": {"model_based": asdict(ope.model_based(data, policy)), "wis": asdict(wis)},
        "ope_target": target(wis, len(data.survival))
        | {"propensities_estimated": data.propensities_estimated},
    }
    if wis.ess is not None and wis.low is None:
        horizon = Evaluation.of(data, policy, None).longest_horizon(interval_ess(data))
        short = ope.wis(data, policy, horizon=horizon, seed=seed) if horizon else wis
        if short.low is not None:
            found["ope_short"] = target(short, horizon) | {"wis": asdict(short)}
    return found


def _scores_table(card: dict[str, Any], suite: Suite, title: str) -> Table:
    rows = []
    for group in GROUPS:
        if not (one := card.get(group)):
            continue
        line = number(one["line_to_beat"])
        if card["estimated"]:
            normalized = interval(one | {"value": one["normalized"]})
            rows.append([group, number(one["value"], 2), normalized, line])
        else:
            exact = number(one["exact"], 2)
            simulated = interval(one["monte_carlo"]) if "monte_carlo" in one else "never paid"
            rows.append([group, exact, number(one["normalized"]), line, simulated])

    notes = [
        f"Acting at random scores 0, and {suite.hundred} scores 100.",
        f"The line to beat is the score of {suite.line}.",
    ]
    columns = ["Students", "Exact return", "Score", "Line to beat", "Monte Carlo return [95%]"]
    if card["estimated"]:
        columns = ["Students", "Return", "Score [95%]", "Line to beat"]
        notes.append("These scores are estimated by simulating the same students for every policy.")
    return Table(f"Scores on {title}", columns, rows, notes)


def _ope_table(card: dict[str, Any], suite: Suite, data: Dataset) -> Table:
    whole = card["ope_target"]
    found = [
        ("Model-based", card["ope"]["model_based"], whole),
        ("WIS", card["ope"]["wis"], whole),
    ]
    if short := card.get("ope_short"):
        found.append(("WIS", short["wis"], short))

    rows, notes = [], ["WIS is weighted importance sampling."]
    for name, estimate, target in found:
        value = number(estimate["value"], 2)
        if estimate["low"] is not None:
            value += f" [{number(estimate['low'], 2)}, {number(estimate['high'], 2)}]"
        steps = str(target["horizon"]) if target is whole else f"first {target['horizon']}"
        rows.append([name, steps, value, number(target["value"], 2), number(estimate["ess"])])
        if estimate["note"]:
            notes.append(f"{name}: {estimate['note']}")
    if data.truncated.any():
        notes.append("The returns in this table are cut off where the logged episodes are.")
    if whole["propensities_estimated"]:
        notes.append("The propensities are estimated.")
    notes += _difference_in_rewards(suite, data)
    truth = "Monte Carlo" if whole["exact"] is None else "True value"
    columns = ["Estimator", "Steps", "Estimate [95%]", truth, "Effective episodes"]
    return Table("The return as estimated from the dataset alone", columns, rows, notes, 2)


def _difference_in_rewards(suite: Suite, data: Dataset) -> list[str]:
    """Say so if the dataset logs another reward than the one that scores are made of."""
    scored = suite.scoring_options.get("reward")
    logged = data.model_options.get("reward", scored)
    if logged == scored:
        return []
    meanings = {t.logger.model_options(0).get("reward"): t.logger.reveals for t in suite.tasks}
    return [
        f"The return in the first table is the {scored} over an episode. This table adds up the "
        f"logged rewards instead, which give {meanings[logged]}."
    ]
