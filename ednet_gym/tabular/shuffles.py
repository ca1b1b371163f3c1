"""Two ways to relabel a tabular dataset. Each leaves a problem that is just as hard to learn."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ednet_gym.core.policies import Policy, TablePolicy
from ednet_gym.core.relabelling import RelabelledPolicy, Shuffled
from ednet_gym.core.types import Array
from ednet_gym.datasets.states import TabularDataset

# It takes each part's new number, and returns every state's features under those numbers.
RenameFeatures = Callable[[TabularDataset, dict[int, int]], Array]


def rename_parts(
    data: TabularDataset, random: np.random.Generator, rename: RenameFeatures | None = None
) -> Shuffled:
    """Give every part another's number, in the actions and in any features that name a part."""
    cycle = random.permutation(np.unique(data.action_parts[data.action_parts > 0])).tolist()
    new_part = dict(zip(cycle, [*cycle[1:], cycle[0]], strict=True))

    meanings = list(zip(data.action_parts.tolist(), data.action_levels.tolist(), strict=True))
    actions = [meanings.index((new_part.get(part, part), level)) for part, level in meanings]

    # The renamed rows of features are the same rows in another order, so sorting pairs them up.
    states = np.empty(data.n_states, dtype=np.int64)
    renamed = rename(data, new_part) if rename else data.state_bins
    states[np.lexsort(renamed.T)] = np.lexsort(data.state_bins.T)
    return _renumbered(data, states, np.array(actions))


def hide_meanings(data: TabularDataset, random: np.random.Generator) -> Shuffled:
    """Shuffle the states, actions, features and bins, and remove the labels that explain them.

    Only the start keeps its number, 0.
    """
    states = np.append(0, 1 + random.permutation(data.n_states - 1))
    order = random.permutation(len(data.features))
    columns = [random.permutation(data.bins[i] + 1)[data.state_bins[:, i]] for i in order]
    return _renumbered(
        data,
        states,
        random.permutation(data.n_actions),
        state_bins=np.column_stack(columns)[states.argsort()],
        bins=tuple(data.bins[i] for i in order),
        features=tuple(f"feature_{number}" for number in range(len(order))),
        outcomes=np.zeros_like(data.outcomes),
        action_table=np.zeros((data.n_actions, 2), dtype=np.int64),
        task="",
        no_estimate="this dataset does not allow one" if data.no_estimate else "",
    )


def _renumbered(data: TabularDataset, states: Array, actions: Array, /, **changes: Any) -> Shuffled:
    """`states` and `actions` hold each one's new number. The dataset no longer names its model."""
    shuffled = replace(
        data,
        states=states[data.states],
        actions=actions[data.actions],
        next_states=states[data.next_states],
        available=data.available[np.ix_(states.argsort(), actions.argsort())],
        model="",
        model_options={},
        model_fingerprint="",
        **changes,
    )

    def restore(policy: Policy) -> Policy:
        if isinstance(policy, TablePolicy):
            return TablePolicy(policy.table[np.ix_(states, actions)], data.available)
        seen = shuffled.observations(policy.observation or "index")[states]
        return RelabelledPolicy(policy, "index", lambda indices: seen[indices], actions)

    return Shuffled(shuffled, restore)
