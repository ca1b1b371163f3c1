"""Models and policies that come from counting a dataset's steps. The tabular agents use them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from ednet_gym.core.arrays import normalized
from ednet_gym.core.types import Array
from ednet_gym.datasets.states import TabularDataset as TabularDataset


class CountModel(NamedTuple):
    counts: Array
    rewards: Array
    transitions: csr_matrix


def count_model(data: TabularDataset) -> CountModel:
    """Estimate a model from the relative frequencies in a dataset.

    If a step leads to a state from which no step was logged, it is dropped. That is repeated until
    every remaining step leads somewhere known.

    Args:
        data: A dataset of the paper's suite or of the Course.

    Returns:
        `counts` and the mean `rewards` have a row for each state and a column for each action. The
        sparse `transitions` have a row for each pair of a state and an action. A pair that was
        never logged stays where it is and pays 0. A step that terminated leads to no state.

    Example:
        >>> from ednet_gym import load_dataset, tabular
        >>> data = load_dataset("base-random-v0", seed=100, episodes=5)
        >>> tabular.count_model(data).transitions.shape
        (2405, 65)
    """
    used = np.ones(len(data), dtype=bool)
    while True:
        alive = np.bincount(data.states[used], minlength=data.n_states) > 0
        followed = alive[data.next_states] | data.terminated
        if followed[used].all():
            break
        used &= followed
    size, shape = data.available.size, data.available.shape
    pairs = (data.states * data.n_actions + data.actions)[used]
    counts = np.bincount(pairs, minlength=size)
    unseen = np.flatnonzero(counts == 0)
    going_on = ~data.terminated[used]
    rows = np.concatenate([pairs[going_on], unseen])
    columns = np.concatenate([data.next_states[used][going_on], unseen // data.n_actions])
    shares = 1 / np.maximum(counts, 1)
    return CountModel(
        counts.reshape(shape),
        (np.bincount(pairs, data.rewards[used], size) * shares).reshape(shape),
        csr_matrix((shares[rows], (rows, columns)), shape=(size, data.n_states)),
    )


def cloned_policy(data: TabularDataset) -> Array:
    """Return the policy that takes each available action as often as it was logged in that state.

    In a state with no logged step, it uses the frequencies over all states.

    Args:
        data: A dataset of the paper's suite or of the Course.

    Returns:
        An array of probabilities, with a row for each state.

    Example:
        >>> from ednet_gym import load_dataset, tabular
        >>> data = load_dataset("base-random-v0", seed=100, episodes=5)
        >>> tabular.cloned_policy(data).shape
        (65, 37)
    """
    policy = np.zeros(data.available.shape)
    for weights in (data.counts, data.counts.sum(axis=0), 1):
        policy = np.where(policy.any(axis=1, keepdims=True), policy, weights * data.available)
    return normalized(policy)


def action_means(data: TabularDataset) -> Array:
    """Return each action's mean reward, or the lowest logged reward if it was never taken.

    Args:
        data: A dataset of the paper's suite or of the Course.

    Returns:
        A number for each action.

    Example:
        >>> from ednet_gym import load_dataset, tabular
        >>> data = load_dataset("base-random-v0", seed=100, episodes=5)
        >>> tabular.action_means(data).shape
        (37,)
    """
    counts = data.counts.sum(axis=0)
    totals = np.bincount(data.actions, data.rewards, data.n_actions)
    return np.where(counts > 0, totals / np.maximum(counts, 1), data.rewards.min())


def best_available(data: TabularDataset, scores: Array) -> Array:
    """Choose the available action with the highest score in each state.

    Args:
        data: A dataset of the paper's suite or of the Course.
        scores: An array with a score for each action, or for each state and action.

    Returns:
        An action for each state.

    Example:
        >>> from ednet_gym import load_dataset, tabular
        >>> data = load_dataset("base-random-v0", seed=100, episodes=5)
        >>> tabular.best_available(data, tabular.action_means(data)).shape
        (65,)
    """
    return np.where(data.available, scores, -np.inf).argmax(axis=1)
