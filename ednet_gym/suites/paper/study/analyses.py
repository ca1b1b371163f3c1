"""The paper's analyses of one fitted model and its optimal policy."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack, vstack

from ednet_gym import ope
from ednet_gym.core.actions import EPISODE_STEPS, LEVELS
from ednet_gym.core.arrays import offsets_of, row_numbers
from ednet_gym.core.policies import softened
from ednet_gym.core.types import Array
from ednet_gym.datasets.states import TabularDataset
from ednet_gym.scoring.scorecard import SOFTENING
from ednet_gym.suites.paper.fit.encoding import Trajectories
from ednet_gym.suites.paper.fit.estimators import Settings
from ednet_gym.suites.paper.fit.two_stage import TwoStageModel
from ednet_gym.suites.paper.fit.validation import summarized
from ednet_gym.suites.paper.loggers import replay_steps
from ednet_gym.suites.paper.model import MDP
from ednet_gym.suites.paper.students import FILTER_SETS, Perturbation
from ednet_gym.suites.paper.tables import RewardTable, Tables
from ednet_gym.tabular.solver import solve
from ednet_gym.tabular.values import policy_value
from ednet_gym.user_policies import policy_table

OPE_ESTIMATORS = ("wis", "wpdis", "wdr", "mis", "fqe")
ROLLOUTS = 100
_RESAMPLES = 100
_PAIRS_AT_ONCE = 20_000
_CURVE_STEPS = np.r_[0:10, 19:1000:10]


def analyze(
    episodes: Trajectories, settings: Settings, other_rewards: RewardTable
) -> dict[str, Any]:
    """Fit a model to all of the episodes, and run every analysis on it."""
    tables = settings.estimate(episodes)
    model = TwoStageModel(tables)
    mdp, (policy, values) = model.mdp, model.optimum()
    return {
        "estimator": settings.estimator,
        "features": list(episodes.features),
        "states": mdp.n_states,
        "ecr": float(values[0]),
        "behavior": model.value(mdp.behavior),
        "unseen_actions": unseen_actions(tables) if settings.estimator == "counts" else None,
        "curve": return_curve(model, policy_table(policy, mdp)),
        "behavior_curve": return_curve(model, mdp.behavior),
        "off_policy": on_real_trajectories(model, policy, episodes),
        "robustness": robustness(model, policy),
        "state_values": state_values(mdp, values),
        "choices": choices(mdp, policy),
        "other_choices": choices_under(tables, other_rewards),
    }


def unseen_actions(tables: Tables) -> dict[str, Any]:
    """Count the states whose optimal action was never logged there, if all actions are allowed."""
    mdp = MDP(tables, unavailable="penalize")
    everything = np.ones((mdp.n_states + 1, mdp.n_actions), dtype=bool)
    penalized, penalized_values = solve(mdp.transitions, mdp.rewards, everything[1:], mdp.gamma)

    # Without the penalty an unseen action is worth 0: it leads to an extra state that pays nothing.
    to_sink = np.append(~mdp.available.ravel(), everything[0])[:, None]
    moves = vstack([mdp.moves, csr_matrix((mdp.n_actions, mdp.n_states))])
    rewards = np.vstack([mdp.rewards * mdp.available, np.zeros(mdp.n_actions)])
    free, free_values = solve(
        hstack([moves, csr_matrix(to_sink, dtype=float)], format="csr"),
        rewards,
        everything,
        mdp.gamma,
    )
    states = np.arange(mdp.n_states)
    return {
        "without_penalty": int((~mdp.available[states, free[:-1]]).sum()),
        "with_penalty": int((~mdp.available[states, penalized]).sum()),
        "ecr_without_penalty": float(free_values[0]),
        "ecr_with_penalty": float(penalized_values[0]),
    }


def return_curve(model: TwoStageModel, policy: Array) -> dict[str, list[float]]:
    """Simulate the mean discounted return so far, with its interval, along an episode."""
    rewards = model.simulate(policy, ROLLOUTS, EPISODE_STEPS, seed=0)
    returns = np.cumsum(rewards * model.tables.gamma ** np.arange(EPISODE_STEPS), axis=1)
    points = [summarized(returns[:, step]) for step in _CURVE_STEPS]
    return {"step": (_CURVE_STEPS + 1).tolist()} | {
        key: [round(point[key], 3) for point in points] for key in ("value", "low", "high")
    }


def on_real_trajectories(
    model: TwoStageModel, policy: Array, episodes: Trajectories
) -> dict[str, Any]:
    """Estimate the policy's value from the students' own steps, with some random actions in it."""
    mdp = model.mdp
    data = _as_dataset(mdp, episodes)
    target = softened(policy_table(policy, mdp), mdp.available, SOFTENING)
    estimates = {n: ope.ESTIMATORS[n](data, target, resamples=_RESAMPLES) for n in OPE_ESTIMATORS}
    step_weights = data.survival * mdp.gamma ** np.arange(len(data.survival))
    return {
        "logged_return": float(data.rewards @ mdp.gamma**data.steps / data.n_episodes),
        "model": model.follow(target).expected_return(step_weights),
        **{name: asdict(estimate) for name, estimate in estimates.items()},
    }


def _as_dataset(mdp: MDP, episodes: Trajectories) -> TabularDataset:
    """Turn real episodes into a dataset. Propensities are estimated unless a tutor logged them."""
    replayed = replay_steps(mdp, episodes.in_model(mdp.tables))
    return TabularDataset(
        episodes=row_numbers(offsets_of(replayed.lengths)),
        actions=replayed.actions,
        outcomes=replayed.outcomes,
        rewards=replayed.rewards,
        propensities=replayed.propensities,
        propensities_estimated=episodes.propensities is None,
        gamma=mdp.gamma,
        **TabularDataset._own_fields(mdp, replayed.lengths, replayed.recorded),
    )


def robustness(model: TwoStageModel, policy: Array) -> dict[str, float]:
    """Value the policy for strong and weak students.

    Also find the share of pairs of a state and an action that have only one likely next state.
    Those pairs are the same for every kind of student.
    """
    # Each pair is perturbed on its own, so those that the policy never takes can be left out.
    tables, taken = model.tables, policy_table(policy, model.mdp)
    followed = replace(
        tables, behavior_weights=taken, outcome_weights=tables.outcome_weights * taken[..., None]
    )
    values = {
        f"{kind}_{filters}": policy_value(
            MDP(followed, Perturbation(kind, filters=filters)), policy
        )
        for filters in FILTER_SETS
        for kind in ("strong", "weak")
    }
    pairs, single = np.flatnonzero(tables.available), 0
    for first in range(0, len(pairs), _PAIRS_AT_ONCE):
        moves = model.transitions[pairs[first : first + _PAIRS_AT_ONCE]]
        likely = np.add.reduceat(moves.data >= tables.likely, moves.indptr[:-1])
        single += int(np.count_nonzero(likely <= 1))
    return values | {"single_next_state": single / len(pairs)}


def state_values(mdp: MDP, values: Array) -> dict[str, Any]:
    """Average the optimal value by two features, weighted by visits. Unvisited cells are None."""
    names = ["correct_so_far", "av_time" if "av_time" in mdp.features else "topic_fam"]
    columns = [mdp.features.index(name) for name in names]
    cells = tuple(mdp.states[1:, column] - 1 for column in columns)
    visits = mdp.support[1:].sum(axis=1)
    weights, totals = np.zeros((2, *(mdp.bins[column] for column in columns)))
    np.add.at(weights, cells, visits)
    np.add.at(totals, cells, visits * values[1:])
    means = (totals / np.maximum(weights, 1)).astype(object)
    means[weights == 0] = None
    return {"rows": names[0], "columns": names[1], "values": means.tolist()}


def choices(mdp: MDP, policy: Array) -> dict[str, list[Any]]:
    """Find the share of the logged states in which the policy chooses each activity."""
    chosen = policy[mdp.support.any(axis=1)]
    shares = np.bincount(chosen, minlength=mdp.n_actions) / len(chosen)
    return {
        "by_part_and_level": shares[:-2].reshape(-1, LEVELS + 1).tolist(),
        "lectures_of_no_part": shares[-2:].tolist(),  # EdNet's parts 0 and −1
        "by_level": np.bincount(mdp.action_levels, shares).tolist(),
    }


def choices_under(tables: Tables, rewards: RewardTable) -> dict[str, list[Any]]:
    model = TwoStageModel(replace(tables, rewards=rewards))
    return choices(model.mdp, model.optimum()[0])
