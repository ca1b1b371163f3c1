"""A reference that knows the model, and always repeats the best single action."""

import numpy as np

from ednet_gym import load_mdp
from ednet_gym.tabular import TabularDataset, best_constant

KNOWS_MODEL = True
TUNING_BUDGET = "nothing to tune"


def train(data: TabularDataset, seed: int) -> object:
    action, _ = best_constant(load_mdp(data.model, **data.model_options))
    return np.full(data.n_states, action)
