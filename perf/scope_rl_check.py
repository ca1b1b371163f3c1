"""The IS and DR estimators beside SCOPE-RL's, at a short horizon: make cross-check"""

import sys

import numpy as np
from scope_rl.ope import discrete

from ednet_gym import load_dataset, load_mdp, ope, policy_iteration
from ednet_gym.core.policies import softened
from ednet_gym.ope.evaluation import Evaluation
from ednet_gym.ope.fitted_q import FittedQ
from ednet_gym.user_policies import policy_table

HORIZON = 8
TOLERANCE = 1e-6  # SCOPE-RL adds 1e-10 to the mean weight
PEERS = {
    "ois": discrete.TrajectoryWiseImportanceSampling,
    "wis": discrete.SelfNormalizedTIS,
    "pdis": discrete.PerDecisionImportanceSampling,
    "wpdis": discrete.SelfNormalizedPDIS,
    "dr": discrete.DoublyRobust,
    "wdr": discrete.SelfNormalizedDR,
}


def largest_difference(task: str) -> float:
    data = load_dataset(task, seed=100)
    mdp = load_mdp(data.model)
    policy = softened(policy_table(policy_iteration(mdp).policy, mdp), mdp.available, 0.9)
    evaluation = Evaluation.of(data, policy, HORIZON)
    short, rows = evaluation.data, np.arange(len(evaluation.data))

    # SCOPE-RL takes Q for every action, but uses only Q(s, a) and V(s). Give it a table with ours.
    q_logged, values = FittedQ(evaluation).along_episodes()
    chosen = policy[short.states, short.actions]
    q_values = np.outer((values - chosen * q_logged) / (1 - chosen), np.ones(mdp.n_actions))
    q_values[rows, short.actions] = q_logged

    differences = []
    for name, peer in PEERS.items():
        theirs = peer().estimate_policy_value(
            step_per_trajectory=HORIZON,
            action=short.actions,
            reward=short.rewards,
            pscore=short.propensities,
            evaluation_policy_action_dist=policy[short.states],
            state_action_value_prediction=q_values,
            gamma=mdp.gamma,
        )
        ours = ope.ESTIMATORS[name](data, policy, horizon=HORIZON, resamples=0, min_ess=0).value
        differences.append(abs(ours - theirs))
        print(f"{task:18} {name:6} ours {ours:12.8f}   SCOPE-RL {theirs:12.8f}")
    return float(np.max(differences))


if __name__ == "__main__":
    worst = np.max([largest_difference(task) for task in ("base-behavior-v0", "rich-random-v0")])
    print(f"Largest difference: {worst:.1e}")
    sys.exit(0 if worst < TOLERANCE else 1)
