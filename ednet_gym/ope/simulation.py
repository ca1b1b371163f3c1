"""A policy's value in a simulator that was learned from the dataset, and the warnings about it.

A learned simulator has `reset`, `observe` and `step`, as a true one does. Its students also have
`unlogged`, which marks those whose last step was of a kind that the logs never show.
"""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from ednet_gym.core.policies import Policy, TablePolicy
from ednet_gym.core.rollouts import roll_out
from ednet_gym.core.sampling import stream
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.datasets.states import TabularDataset
from ednet_gym.ope.estimator import Found
from ednet_gym.ope.evaluation import Evaluation
from ednet_gym.ope.learned_table import LearnedTable, Simulated
from ednet_gym.user_policies import policy_table

MIN_EPISODES = 20
STUDENTS = 500
_WARN_ABOVE, _REFUSE_ABOVE = 0.01, 0.95  # shares of a policy's steps that the logs never show

# A simulator must not refer to its dataset, or neither would ever be freed.
_SIMULATORS: WeakKeyDictionary[Dataset, Any] = WeakKeyDictionary()


def simulated_value(evaluation: Evaluation) -> Found:
    data, policy = evaluation.whole_data, evaluation.policy
    if policy.observation not in (None, *data.observation_kinds):
        return _no_estimate(
            "the policy reads what is hidden in each student, and logs do not show it"
        )
    if data.n_episodes < MIN_EPISODES:
        return _no_estimate(
            f"it takes {MIN_EPISODES} episodes to fit a simulator, and there are {data.n_episodes}"
        )
    simulator = learned_simulator(data)
    if simulator is None:
        return _no_estimate("no simulator can be fitted to this kind of dataset")
    if isinstance(policy, TablePolicy):
        value, unlogged = simulator.solve(policy.table, evaluation.step_weights)
    else:
        if isinstance(data, TabularDataset) and not data.available.all():
            policy = _OnlyAvailable(policy, data)
        value, unlogged = _simulate(simulator, policy, evaluation.step_weights, evaluation.seed)

    strays = f"{unlogged:.0%} of the policy's choices are of a kind that the logs never show"
    if unlogged > _REFUSE_ABOVE:
        return _no_estimate(strays)
    warnings = []
    if unlogged > _WARN_ABOVE:
        warnings.append(f"The value is partly a guess, because {strays}.")
    if data.propensities is None:
        warnings.append(
            "The logs have no propensities. If their logger knew more about the students than "
            "they show, the value may be far off."
        )
    if data.rewards.any() and not data.rewards[~data._last].any() and len(data) > data.n_episodes:
        warnings.append("The value is rough, because the logs pay only at the end of an episode.")
    return Found(value, note=" ".join(warnings))


def learned_simulator(data: Dataset) -> Any:
    """Return the dataset's simulator, or None if it has none. It is fitted on the first call."""
    if data not in _SIMULATORS:
        if isinstance(data, TabularDataset):
            _SIMULATORS[data] = LearnedTable(data)
        else:
            _SIMULATORS[data] = data._fit_simulator()
    return _SIMULATORS[data]


def _simulate(simulator: Any, policy: Policy, step_weights: Array, seed: int) -> Simulated:
    """Every policy meets the same students with the same luck, which steadies comparisons."""
    luck, choices = stream(seed, "learned students"), stream(seed, "choices for learned students")
    students = simulator.reset(STUDENTS, luck)
    turns = roll_out(simulator, students, policy, len(step_weights), luck, choices)
    value = steps = unlogged = 0.0
    for weight, turn in zip(step_weights, turns, strict=False):
        value += weight * turn.step.rewards.mean()
        steps += weight * turn.running.sum()
        unlogged += weight * students.unlogged[turn.running].sum()
    return Simulated(float(value), float(unlogged / steps))


def _no_estimate(reason: str) -> Found:
    return Found(None, note=f"There is no estimate, because {reason}.")


class _OnlyAvailable(Policy):
    """Replaces a policy's unavailable actions, by the rule that the environment follows."""

    def __init__(self, policy: Policy, data: TabularDataset) -> None:
        super().__init__(policy.n_actions, "index", policy.stateful)
        self._policy, self._data = policy, data

    def reset(self, count: int) -> None:
        self._policy.reset(count)

    def choose(self, observations: Array, last: Step) -> Array:
        data, kind = self._data, self._policy.observation
        seen = data.observation_table(kind)[observations] if kind else None
        intended = self._policy.probabilities(seen, last)
        allowed = intended * data.available[observations]
        refused = (intended - allowed).sum(axis=1, keepdims=True)
        return allowed + refused * self._replacements[observations] if refused.any() else allowed

    @cached_property
    def _replacements(self) -> Array:
        """What the environment does in each state when it is given an unavailable action."""
        data = self._data
        unavailable = data.array_policy(data.available.argmin(axis=1))
        return policy_table(data._as_executed(unavailable), data)
