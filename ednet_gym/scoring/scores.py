"""Computes a policy's normalized scores on a task, with the scorer of the task's suite.

Scoring takes two steps. `record_policy` runs the policy, and records its choices in plain arrays.
`score_record` computes the scores from those arrays alone, so it can check a submitted entry
without running its code.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.policies import Policy
from ednet_gym.core.registry import find_task
from ednet_gym.core.scorer import PolicyRecord, Returns, Scale
from ednet_gym.core.suite import Task
from ednet_gym.core.types import StrPath
from ednet_gym.datasets.collecting import dataset_task
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.scoring.statistics import Interval, mean_interval, task_scores
from ednet_gym.user_policies import as_policy


@dataclass(frozen=True)
class Score:
    """A policy's score on one group of students.

    `value` is its discounted return. If that was estimated by simulation, `low` and `high` are the
    95% interval of `normalized`. If it is exact, they are None.
    """

    value: float
    normalized: float
    low: float | None = None
    high: float | None = None
    monte_carlo: Interval | None = None  # a simulated value, to compare with the exact one

    @property
    def exact(self) -> float | None:
        """The value if it is exact, and otherwise None."""
        return self.value if self.low is None else None

    def to_dict(self) -> dict[str, Any]:
        score: dict[str, Any] = {"exact": self.exact, "normalized": self.normalized}
        if self.exact is None:
            score |= {"value": self.value, "low": self.low, "high": self.high}
        if self.monte_carlo:
            score["monte_carlo"] = self.monte_carlo._asdict()
        return score


def normalized_score(
    policy: Any,
    task: Dataset | str,
    seed: int | None = None,
    *,
    model: StrPath | None = None,
    observation: str | None = None,
) -> float:
    """Score a policy, on a scale from 0 for acting at random to 100 for the suite's reference.

    On the Course and the paper's suite, the score of a policy without a memory is exact. Any other
    score is estimated by simulating the same 1,000 students for every policy. Either way, this is
    quick enough to call in a training loop.

    Args:
        policy: A function from observations to actions or their probabilities, a trained d3rlpy or
            Stable-Baselines3 model, an array, or an object with `reset` and `act`.
        task: The dataset that the policy was trained on. You can also give a task's id, such as
            "course-tutors-v0".
        seed: With a task's id, the seed of the dataset that the policy was trained on. Review
            needs it, because each seed has its own questions. Elsewhere it only chooses the
            simulated students, and is 0 by default.
        model: A folder written by `build`. The task is then a kind of task, such as "random".
        observation: The kind of observation that a function is given. The default is "flat" on
            Review and "onehot" elsewhere.

    Returns:
        The score. On the paper's suite, the optimal policy scores 100. On the other suites, a tutor
        who is told what is hidden in each student does.

    Raises:
        EdNetError: The task does not exist, the policy gives invalid answers, Review's seed is
            missing, or the policy is known to have been trained on other questions.

    Example:
        >>> import ednet_gym
        >>> data = ednet_gym.load_dataset("base-random-v0", seed=100, episodes=5)
        >>> best = ednet_gym.policy_iteration(ednet_gym.load_mdp(data.model))
        >>> round(ednet_gym.normalized_score(best.policy, data))
        100
    """
    found, seed = task_and_seed(task, seed, model)
    chosen = as_policy(policy, found.mdp(seed), observation)
    return score_policy(chosen, found, seed, groups=[found.students])[found.students].normalized


def task_and_seed(task: Dataset | str, seed: int | None, model: StrPath | None) -> tuple[Task, int]:
    """Find what to score on, from a dataset or from a task's id and a seed."""
    if not isinstance(task, Dataset):
        found = find_task(task, model)
        return found, found.scored_seed(seed)
    if seed is not None or model is not None:
        raise EdNetError(
            "A dataset already says which students and questions it came from. Give it without "
            "a seed or a model."
        )
    return dataset_task(task, task.task), task.syllabus or 0


def record_policy(
    policy: Policy,
    task: Task,
    seed: int,
    *,
    students_seed: int | None = None,
    groups: Iterable[str] | None = None,
) -> PolicyRecord:
    """Run the policy on each group of students, and record what it chooses.

    It acts in the model that the seed's dataset came from, and sees the same kind of reward. The
    seed also decides the simulated students, unless `students_seed` is given.
    """
    models = {group: task.mdp(seed, group) for group in groups or task.groups}
    return task.suite.scorer.record(
        policy, models, seed if students_seed is None else students_seed
    )


def score_record(
    record: PolicyRecord,
    task: Task,
    seed: int,
    *,
    students_seed: int | None = None,
    groups: Iterable[str] | None = None,
) -> dict[str, Score]:
    """Score a record on each group of students. Give the arguments that made the record."""
    scorer, cohort = task.suite.scorer, seed if students_seed is None else students_seed
    models = {group: scored_model(task, seed, group) for group in groups or task.groups}
    return {
        group: on_scale(returns, scorer.scale(models[group], group, cohort))
        for group, returns in scorer.returns(record, models, cohort).items()
    }


def score_policy(policy: Policy, task: Task, seed: int, **which: Any) -> dict[str, Score]:
    """Record a policy and score the record. `which` may hold `students_seed` and `groups`."""
    return score_record(record_policy(policy, task, seed, **which), task, seed, **which)


def line_to_beat(task: Task, seed: int) -> dict[str, Score]:
    """Score the suite's simple policy, which a useful agent should beat."""
    return score_policy(task.suite.line_to_beat(task.mdp(seed)), task, seed)


def logger_score(task: Task, seed: int) -> float | None:
    """Score the policy that logged this seed's dataset. Return None if it is not known."""
    returns = task.logger.returns(task, seed)
    if returns is None:
        return None
    scale = task.suite.scorer.scale(scored_model(task, seed), task.students, seed)
    return on_scale(returns, scale).normalized


def logger_task_score(task: Task) -> float | None:
    """Combine the logger's scores on the leaderboard's seeds, in the same way as an entry's."""
    runs = [logger_score(task, seed) for seed in task.suite.seeds]
    return None if None in runs else float(task_scores(np.array([runs]))[0])


def scored_model(task: Task, seed: int, students: str | None = None) -> Any:
    return task.mdp(seed, students, **task.suite.scoring_options)


def on_scale(returns: Returns, scale: Scale) -> Score:
    """Normalize an exact value, or the simulated students' returns, to the scale of 0 to 100."""
    value, zero, hundred = (float(np.mean(each)) for each in (returns, *scale))
    if not hundred - zero > 1e-6:
        raise EdNetError(
            "This model has no scale to score on: its best policy is no better than acting at "
            "random. Build it from more logs."
        )
    share = (value - zero) / (hundred - zero)
    if np.ndim(returns) == 0:
        return Score(value, 100 * share)
    # The score is a ratio of means, so its interval comes from the delta method. If the returns for
    # 0 and 100 were simulated with the same students as the policy's, most of the noise cancels.
    residuals = np.asarray(returns - scale.zero - share * (scale.hundred - scale.zero))
    _, low, high = mean_interval(100 * (share + residuals / (hundred - zero)))
    return Score(value, 100 * share, low, high)
