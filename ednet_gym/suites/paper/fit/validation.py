"""How well a model, and its optimal policy, do on students that it was not fitted to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ednet_gym.core.actions import CORRECT, EPISODE_STEPS, LECTURE, WRONG
from ednet_gym.core.arrays import row_numbers
from ednet_gym.core.tables import Table, interval, number, percent
from ednet_gym.core.types import Array, Progress, no_progress
from ednet_gym.scoring.statistics import mean_interval
from ednet_gym.suites import metrics
from ednet_gym.suites.paper.fit.encoding import (
    Encoding,
    Trajectories,
    index_by_code,
    state_index,
    to_codes,
)
from ednet_gym.suites.paper.fit.estimators import ESTIMATORS, Settings
from ednet_gym.suites.paper.fit.two_stage import TwoStageModel
from ednet_gym.suites.paper.model import MDP

FOLDS = 5
CLIP = 1e-3  # counts give probabilities of 0 and 1, and so an infinite log loss
ROLLOUTS = 200  # in each fold


def summarized(values: ArrayLike) -> dict[str, float]:
    """The mean of independent values and its 95% interval, ready for JSON."""
    return mean_interval(np.asarray(values))._asdict()


def fit_judge(held_out: Trajectories, settings: Settings, folds: int) -> TwoStageModel:
    """Fit a judge, which is a model of the held-out students in which policies are valued.

    They are only one fold of the students, so an action needs only that share of the usual support.
    """
    support = max(settings.support_needed // folds, 1)
    return TwoStageModel(replace(settings, min_support=support).estimate(held_out))


class OptimalPolicy:
    """A model's optimal policy, in a form that other models of the same students can follow."""

    def __init__(self, model: TwoStageModel) -> None:
        self._actions, values = model.optimum()
        self.ecr = float(values[0])
        tables = model.tables
        self._features, self._bins = tables.features, tables.bins
        self._codes = to_codes(tables.states, tables.bins)

    def on(self, judge: MDP) -> Array:
        """Give the policy as a table over the judge's states, which may have more features.

        In a state that its own model lacks, the policy does what the logged students did.
        """
        columns = [judge.features.index(name) for name in self._features]
        index = index_by_code(self._codes, self._bins)
        own = index[to_codes(judge.states[:, columns], self._bins)]
        chosen = np.arange(judge.n_actions) == self._actions[own, None]
        return np.where(own[:, None] >= 0, chosen, judge.behavior)

    def value_on(self, judge: TwoStageModel) -> float:
        return judge.value(self.on(judge.mdp))


def validate(
    folds: Sequence[Encoding],
    features: Sequence[str],
    settings: Settings,
    progress: Progress = no_progress,
) -> dict[str, dict[str, Any]]:
    """Measure each estimator on held-out students, over all folds.

    A judge favors policies from its own estimator, so each policy faces a judge of both kinds.
    """
    found: dict[str, dict[str, list[Any]]] = {name: defaultdict(list) for name in ESTIMATORS}
    for seed, fold in enumerate(folds):
        progress(f"Validating {', '.join(features)}", seed, len(folds))
        training, held_out = fold.episodes(features), fold.episodes(features, held_out=True)
        judges = {
            name: fit_judge(held_out, settings.with_estimator(name), len(folds))
            for name in ESTIMATORS
        }
        behavior = {name: judge.value(judge.mdp.behavior) for name, judge in judges.items()}
        for estimator, columns in found.items():
            model = TwoStageModel(settings.with_estimator(estimator).estimate(training))
            policy = OptimalPolicy(model)
            measured = step_checks(model, held_out) | _returns(model, held_out, seed)
            for name, judge in judges.items():
                value = policy.value_on(judge)
                measured[f"on_{name}"] = [value]
                measured[f"behavior_on_{name}"] = [behavior[name]]
                measured[f"advantage_on_{name}"] = [value - behavior[name]]
            for key, values in measured.items():
                columns[key].append(values)
    return {
        estimator: _summary({key: np.concatenate(parts) for key, parts in columns.items()})
        for estimator, columns in found.items()
    }


def step_checks(model: TwoStageModel, episodes: Trajectories) -> dict[str, Any]:
    """The model's predictions for real steps.

    A step is impossible if its state, action, outcome or next state has probability 0. Where the
    model lacks the state or the action, it predicts that action's accuracy over all states.
    """
    tables = model.tables
    index = state_index(tables)
    states, next_states = index[episodes.codes], index[episodes.next_codes]
    actions, outcomes = episodes.actions, episodes.outcomes
    known = (states >= 0) & tables.available[states, actions]

    probabilities = model.outcome_probabilities
    typical = tables.action_accuracies
    predicted = np.where(known, probabilities[states, actions, CORRECT], typical[actions])

    paid = model.mdp.payouts
    expected = predicted * paid[actions, CORRECT] + (1 - predicted) * paid[actions, WRONG]
    possible = known & (next_states >= 0) & (probabilities[states, actions, outcomes] > 0)
    if possible.any():
        successors = model.transitions.right
        rows = tables.successor_rows[states, actions, outcomes][possible]
        possible[possible.copy()] = np.asarray(successors[rows, next_states[possible]]).ravel() > 0
    answered = outcomes != LECTURE
    return {
        "predicted": predicted[answered],
        "correct": outcomes[answered] == CORRECT,
        "squared_error": (paid[actions, outcomes] - expected) ** 2,
        "impossible": ~possible,
    }


def _returns(model: TwoStageModel, episodes: Trajectories, seed: int) -> dict[str, Any]:
    """Give real students' discounted returns, and those of simulated episodes just as long."""
    mdp, students = model.mdp, row_numbers(episodes.offsets)
    steps = np.arange(len(students)) - episodes.offsets[students]
    rewards = mdp.payouts[episodes.actions, episodes.outcomes] * (steps < EPISODE_STEPS)
    survival = np.bincount(steps)[:EPISODE_STEPS] / (students[-1] + 1)
    simulated = model.simulate(mdp.behavior, ROLLOUTS, len(survival), seed)
    return {
        "real_return": np.bincount(students, rewards * mdp.gamma**steps),
        "simulated_return": simulated @ (survival * mdp.gamma ** np.arange(len(survival))),
    }


def _summary(columns: dict[str, Array]) -> dict[str, Any]:
    predicted, correct = columns.pop("predicted"), columns.pop("correct")
    return {
        "log_loss": metrics.log_loss(np.clip(predicted, CLIP, 1 - CLIP), correct),
        "auc": metrics.auc(predicted, correct),
        "calibration_error": metrics.calibration_error(predicted, correct),
        "calibration": metrics.calibration(predicted, correct),
        "reward_mse": float(columns.pop("squared_error").mean()),
        "impossible": float(columns.pop("impossible").mean()),
        **{key: summarized(values) for key, values in columns.items()},
    }


def validation_tables(models: Mapping[str, Mapping[str, Any]]) -> list[Table]:
    """Lay out the figures of `validate` as tables, with a row for each named model."""

    def intervals(*keys: str) -> list[list[str]]:
        return [[name, *(interval(found[key]) for key in keys)] for name, found in models.items()]

    predictions = [
        [
            name,
            *(number(found[key], 3) for key in ("auc", "log_loss", "calibration_error")),
            percent(found["impossible"], 1),
        ]
        for name, found in models.items()
    ]
    return [
        Table(
            "Predicting held-out students' answers",
            ["Model", "AUC", "Log loss", "Calibration error", "Steps called impossible"],
            predictions,
            ["AUC is 0.5 by chance, and higher is better. For the others, lower is better."],
        ),
        Table(
            "The return of held-out students' own choices",
            ["Model", "They earned", "The model simulates"],
            intervals("real_return", "simulated_return"),
            ["Simulated episodes are as long as the real ones. Brackets hold 95% intervals."],
        ),
        *(
            Table(
                f"Each model's best policy, in a {judge} model of held-out students",
                ["Model", "Its policy", "Students' own", "Difference"],
                intervals(f"on_{judge}", f"behavior_on_{judge}", f"advantage_on_{judge}"),
            )
            for judge in ESTIMATORS
        ),
    ]
