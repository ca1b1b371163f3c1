"""Everything measured of one policy on one task."""

import copy
from dataclasses import asdict, dataclass
from typing import Any

from ednet_gym._types import Array, StrPath
from ednet_gym.mdp.policies import policy_table, softened
from ednet_gym.mdp.students import STUDENT_TYPES
from ednet_gym.offline.dataset import Dataset
from ednet_gym.offline.tasks import Task, find_task, task_dataset
from ednet_gym.scoring import ope
from ednet_gym.scoring.exact import exact_scores, line_to_beat, value_over_episodes
from ednet_gym.scoring.monte_carlo import monte_carlo
from ednet_gym.tabulate import Table, interval, number

SOFTENING = 0.1


@dataclass(frozen=True, repr=False)
class Scorecard:
    """Prints as a table. `to_dict` gives the numbers."""

    _numbers: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._numbers)

    def __repr__(self) -> str:
        card = self._numbers
        values = Table(
            f"{card['task']}, dataset seed {card['seed']}",
            ["Students", "Exact", "Normalized", "Best constant", "Monte Carlo [95%]"],
            [
                [
                    students,
                    number(card[students]["exact"], 2),
                    number(card[students]["normalized"]),
                    number(card[students]["best_constant"]),
                    interval(card[students]["monte_carlo"]),
                ]
                for students in STUDENT_TYPES
            ],
            ["Normalized: 0 is random, 100 optimal, and the best constant the line to beat."],
        )
        target = card["ope_target"]
        estimates = Table(
            f"Off-policy estimates of the policy softened by ε = {target['epsilon']}",
            ["Estimator", "Value [95%]", "Effective sample size"],
            [["exact", number(target["exact"]), ""]]
            + [[n.upper(), interval(e), number(e["ess"])] for n, e in card["ope"].items()],
            [
                f"All are returns over the dataset's episodes, of up to {target['horizon']} steps.",
                *(["The propensities are estimated."] * target["propensities_estimated"]),
                *(f"{n.upper()}: {e['note']}." for n, e in card["ope"].items() if e["note"]),
            ],
        )
        return f"{values.text()}\n\n{estimates.text()}"


def score(
    policy: Any,
    task: str,
    seed: int = 0,
    *,
    model: StrPath | None = None,
    observation: str | None = None,
) -> Scorecard:
    """Exact values and Monte Carlo for each student type, and WIS and FQE on the task's dataset.

    Args:
        policy: An array of actions or probabilities, an .npy file of one, a callable on a batch
            of observations, or a fitted d3rlpy or Stable-Baselines3 model.
        seed: Of the dataset and of the rollouts.
        model: A folder written by `build`, as in `load_dataset`.
        observation: What a callable is given; "onehot" by default.
    """
    found = find_task(task, model)
    table = policy_table(policy, found.mdp(), observation)
    data = task_dataset(found, seed)
    numbers: dict[str, Any] = {"task": found.name, "seed": seed, **exact_scores(found, table)}
    for students, line in line_to_beat(found).items():
        numbers[students]["best_constant"] = line["normalized"]
        numbers[students]["monte_carlo"] = simulated(found, students, table, seed)
    return Scorecard(numbers | off_policy(found, table, data, seed, ("wis", "fqe")))


def simulated(task: Task, students: str, policy: Array, seed: int) -> dict[str, float]:
    result = monte_carlo(task.mdp(students), policy, seed=seed)
    return {"value": result.value, "low": result.low, "high": result.high}


def off_policy(
    task: Task, policy: Array, data: Dataset, seed: int, estimators: tuple[str, ...]
) -> dict[str, Any]:
    """Estimates of the softened policy, and its exact value. Unsoftened, most weights are 0."""
    mdp = task.mdp()
    target = softened(mdp.executed(policy), mdp.available, SOFTENING)
    return {
        "ope": {name: asdict(ope.ESTIMATORS[name](data, target, seed=seed)) for name in estimators},
        "ope_target": {
            "exact": value_over_episodes(mdp, target, data),
            "epsilon": SOFTENING,
            "horizon": int(data.steps.max()) + 1,
            "propensities_estimated": data.propensities_estimated,
        },
    }
