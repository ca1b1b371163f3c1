"""Exact scores of a policy on a task."""

from typing import Any

import numpy as np

from ednet_gym._types import Array
from ednet_gym.mdp.model import MDP
from ednet_gym.mdp.references import references
from ednet_gym.mdp.students import STUDENT_TYPES
from ednet_gym.mdp.values import policy_chain, policy_value
from ednet_gym.offline.dataset import Dataset
from ednet_gym.offline.tasks import STEPS, Task


def exact_scores(task: Task, policy: Any) -> dict[str, dict[str, float]]:
    """The value and the normalized score for each student type."""
    scores = {}
    for students in STUDENT_TYPES:
        mdp = task.mdp(students)
        value = policy_value(mdp, policy)
        scores[students] = {"exact": value, "normalized": references(mdp).normalized(value)}
    return scores


def line_to_beat(task: Task) -> dict[str, dict[str, float]]:
    """The scores of the action that is best to always take for original students."""
    mdp = task.mdp()
    return exact_scores(task, np.full(mdp.n_states, references(mdp).best_constant[0]))


def visits(mdp: MDP, policy: Array, step_weights: Array) -> Array:
    """Σₜ step_weights[t] × the distribution of the state at step t."""
    forward = policy_chain(mdp, mdp.executed(policy)).T
    here, total = np.zeros((2, mdp.n_states))
    here[0] = 1
    for weight in step_weights:
        total += weight * here
        here = forward @ here
    summed: Array = total
    return summed


def value_over_episodes(mdp: MDP, policy: Array, data: Dataset) -> float:
    """The exact return over episodes as long as the dataset's: what its estimators aim at."""
    survival = np.bincount(data.steps) / data.n_episodes
    weights = survival * mdp.gamma ** np.arange(len(survival))
    rewards = (mdp.executed(policy) * mdp.rewards).sum(axis=1)
    return float(visits(mdp, policy, weights[weights > 1e-15]) @ rewards)


def stray_shares(mdp: MDP, policy: Array, data: Dataset) -> dict[str, float]:
    """The expected share of a 200-step episode in which the policy asks for an action that is
    unavailable, or one that is available but was never logged in that state.
    """
    kinds = {"unavailable": ~mdp.available, "unlogged": mdp.available & (data.counts == 0)}
    share_of_time = visits(mdp, policy, np.full(STEPS, 1 / STEPS))
    return {
        kind: float(share_of_time @ (policy * pairs).sum(axis=1)) for kind, pairs in kinds.items()
    }
