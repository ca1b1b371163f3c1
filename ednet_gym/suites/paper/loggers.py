"""The policies that log the datasets of the paper's kind of model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ednet_gym.core.arrays import normalized
from ednet_gym.core.policies import TablePolicy, random_policy, softened
from ednet_gym.core.rollouts import Behavior
from ednet_gym.core.suite import ModelSource, Task
from ednet_gym.core.types import Array
from ednet_gym.datasets.collecting import Episodes, RealStudents, SimulatedLogger
from ednet_gym.datasets.states import earlier_states
from ednet_gym.scoring.scores import on_scale
from ednet_gym.suites.paper.model import MDP
from ednet_gym.tabular.values import exact_scale, optimum, policy_value
from ednet_gym.user_policies import policy_table

MEDIUM_SCORE, MEDIUM_EPSILON = 50, 0.2


@dataclass(frozen=True, kw_only=True)
class TableLogger(SimulatedLogger):
    table: Callable[[ModelSource], Array]
    episodes: int = 500

    def behavior(self, task: Task) -> Behavior:
        return lambda mdp, *_: TablePolicy(self.table(task.source), mdp.available)

    def returns(self, task: Task, seed: int) -> float:
        return policy_value(task.mdp(), self.table(task.source))


@lru_cache(maxsize=4)
def medium_policy(mdp: MDP) -> Array:
    """In every state, the action that gives up a set share of what a random one gives up.

    By the performance difference lemma a share of one half scores about 50. Actions are few, so
    nearby shares are tried too, and the closest score wins.
    """
    best = optimum(mdp)
    regrets = best.values[:, None] - best.q_values
    typical = (regrets * random_policy(mdp.available)).sum(axis=1, keepdims=True)
    candidates = [
        # Rounded, so that a solver's last digits cannot decide between tied actions.
        np.where(mdp.available, np.abs(regrets - share * typical).round(5), np.inf).argmin(axis=1)
        for share in np.linspace(0.2, 0.8, 25)
    ]
    values = [policy_value(mdp, policy) for policy in candidates]
    scores = np.array([on_scale(value, exact_scale(mdp)).normalized for value in values])
    return candidates[np.abs(scores - MEDIUM_SCORE).argmin()]


def estimated_policy(mdp: MDP, states: Array, actions: Array) -> Array:
    """Estimate the policy that took these actions, even those that the model does not offer.

    The model's own behavior leaves out the steps that few students took, so they are added back.
    """
    counts = np.zeros_like(mdp.support)
    np.add.at(counts, (states, actions), 1)
    behavior = normalized(mdp.tables.behavior_weights + (counts - mdp.support) * mdp.available)
    unoffered = np.where(mdp.available, 0, normalized(counts))
    return unoffered + behavior * (1 - unoffered.sum(axis=1, keepdims=True))


def replay_steps(mdp: MDP, stored: dict[str, Array]) -> Episodes:
    """Turn the trajectories that `build` stores into episodes."""
    lengths = np.diff(stored["offsets"])
    actions, next_states, outcomes = (
        stored[name] for name in ("actions", "next_states", "outcomes")
    )
    propensities = stored.get("propensities")
    if propensities is None:
        states = earlier_states(next_states, lengths)
        propensities = estimated_policy(mdp, states, actions)[states, actions]
    rewards, never = mdp.payouts[actions, outcomes], np.zeros(len(actions), dtype=bool)
    return Episodes(lengths, actions, outcomes, rewards, never, propensities, next_states)


def _replay(source: ModelSource, stored: dict[str, Array]) -> tuple[Episodes, bool]:
    return replay_steps(source.model(), stored), "propensities" not in stored


def _behavior(source: ModelSource) -> Array:
    return source.model().behavior


def _random(source: ModelSource) -> Array:
    return random_policy(source.model().available)


def _medium(source: ModelSource) -> Array:
    # Bundled models carry the policy, so that their datasets do not depend on a solver.
    folder, mdp = source.folder, source.model()
    fixed = folder.arrays("medium")["policy"] if folder.has("medium") else medium_policy(mdp)
    return softened(policy_table(fixed, mdp), mdp.available, MEDIUM_EPSILON)


LOGGERS = (
    TableLogger(
        kind="behavior",
        about="simulated under the students' own fitted behavior",
        stream=0,
        table=_behavior,
    ),
    TableLogger(kind="random", about="simulated under the uniform policy", stream=1, table=_random),
    TableLogger(
        kind="medium",
        about="simulated under ε-greedy around a policy that scores about 50",
        stream=2,
        table=_medium,
    ),
)
OWN_LOGGERS = (*LOGGERS, RealStudents(replay=_replay))
