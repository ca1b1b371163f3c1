"""The held-out values of two simple policies, which put the learned policy's value in context."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ednet_gym.core.policies import random_policy
from ednet_gym.core.types import Array
from ednet_gym.suites.paper.fit.encoding import Encoding
from ednet_gym.suites.paper.fit.estimators import Settings
from ednet_gym.suites.paper.fit.two_stage import TwoStageModel
from ednet_gym.suites.paper.fit.validation import OptimalPolicy, fit_judge, summarized


def simple_policies(
    folds: Sequence[Encoding], features: Sequence[str], settings: Settings
) -> dict[str, Any]:
    """Value random choices and the best constant action, on the same test as the learned policy.

    Like the learned policy, the constant action is chosen without the held-out students.
    """
    random, constant, learned = [], [], []
    for fold in folds:
        model = TwoStageModel(settings.estimate(fold.episodes(features)))
        judge = fit_judge(fold.episodes(features, held_out=True), settings, len(folds))
        random.append(judge.value(random_policy(judge.tables.available)))
        constant.append(judge.value(_always(best_action(model), judge)))
        learned.append(OptimalPolicy(model).value_on(judge))
    return {
        "random": summarized(random),
        "constant": summarized(constant),
        "lead_over_constant": summarized(np.subtract(learned, constant)),
    }


def best_action(model: TwoStageModel) -> int:
    """Find the action that is worth most if it is taken at every step."""
    actions = np.flatnonzero(model.tables.available.any(axis=0)).tolist()
    return max(actions, key=lambda action: model.value(_always(action, model)))


def _always(action: int, model: TwoStageModel) -> Array:
    policy = np.zeros(model.tables.available.shape)
    policy[:, action] = 1
    return policy
