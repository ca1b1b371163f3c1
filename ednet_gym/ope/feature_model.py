"""A model of one step, learned from a dataset's features and told none of the task's rules.

A step is predicted piece by piece, each piece from the state, the action and the pieces before it:
the outcome, each feature of the next state, the reward, and whether the episode terminates. The
outcome is a regression's job (`outcome_model`). Every other piece has a decision tree, which learns
the few inputs that matter to it, and so carries over to states that were never logged.
"""

from dataclasses import dataclass

import numpy as np

from ednet_gym.core.types import Array
from ednet_gym.datasets.states import TabularDataset
from ednet_gym.ope.trees import Tree, grow_tree

_MAX_BRANCHES = 1_000_000
_REWARD_CLASSES = 16
_MOSTLY = 0.9


@dataclass(frozen=True, eq=False)
class Piece:
    """The tree that predicts one piece of a step, and the leaf of each logged step."""

    tree: Tree
    leaves: Array

    def mean_by_leaf(self, logged: Array) -> Array:
        return np.bincount(self.leaves, logged) / self.tree.counts.sum(axis=1)


@dataclass(frozen=True, eq=False)
class Branches:
    """The ways in which some steps can go. Each array has an entry for each way."""

    origins: Array  # the number of the step that the branch belongs to
    probabilities: Array
    next_states: Array
    reward_leaves: Array
    ending_leaves: Array


class FeatureModel:
    """The trees of one dataset. Outcomes are numbered from 0, among those that it contains."""

    def __init__(self, data: TabularDataset) -> None:
        self._features = [_small(column) for column in data.state_bins.T]
        self._traits = [_small(trait.clip(0)) for trait in (data.action_parts, data.action_levels)]
        self._prefixes, self._state_of_prefix = _prefix_tables(self._features)

        # The trees grow on the distinct steps, since those are far fewer than the logged ones.
        outcomes, reward_classes = _numbered(data.outcomes), _reward_classes(data.rewards)
        codes = data.states * data.n_actions + data.actions
        for column in (outcomes, data.next_states, reward_classes, data.terminated):
            codes = _numbered(codes) * (int(column.max()) + 1) + column
        _, rows, copies, repeats = np.unique(
            codes, return_index=True, return_inverse=True, return_counts=True
        )
        inputs = self._inputs(data.states[rows], data.actions[rows], outcomes[rows])

        def piece(classes: Array, n_classes: int) -> Piece:
            tree = grow_tree(inputs, classes[rows], repeats, n_classes)
            return Piece(tree, tree.leaves(inputs)[copies])

        # A feature's classes are its bins and, if it seldom changes, one more for staying as it is.
        self.moves = []
        for feature in data.state_bins.T:
            after, stays = feature[data.next_states], feature.max() + 1
            same = after == feature[data.states]
            classes = np.where(same, stays, after) if same.mean() > _MOSTLY else after
            self.moves.append(piece(_small(classes), stays + 1))
            inputs.append(_small(after[rows]))
        self.reward = piece(reward_classes, _REWARD_CLASSES)
        self.ending = piece(_small(data.terminated), 2)

    def branches(
        self, states: Array, actions: Array, outcomes: Array, probabilities: Array
    ) -> Branches:
        """Divide the probability of each (state, action, outcome) among the next states."""
        inputs = self._inputs(states, actions, outcomes)
        origins, prefixes = np.arange(len(states)), np.zeros(len(states), dtype=np.int64)
        for piece, feature, longer in zip(self.moves, self._features, self._prefixes, strict=True):
            leaves, before = piece.tree.leaves(inputs), feature[states[origins]]
            reached = np.column_stack([longer[prefixes], longer[prefixes, before]])
            # Only a class that leads to a real state counts. If the leaf has none, all are alike.
            counts = piece.tree.counts[leaves] * (reached >= 0)
            unknown = ~counts.any(axis=1)
            counts[unknown] = reached[unknown] >= 0
            rows, classes = np.nonzero(counts)
            probabilities = _thinned(
                (probabilities / counts.sum(axis=1))[rows] * counts[rows, classes]
            )
            rows, classes, probabilities = (
                column[probabilities > 0] for column in (rows, classes, probabilities)
            )

            origins, prefixes = origins[rows], reached[rows, classes]
            after = np.where(classes == longer.shape[1], before[rows], classes)
            inputs = [*(column[rows] for column in inputs), _small(after)]
        leaves_of = [piece.tree.leaves(inputs) for piece in (self.reward, self.ending)]
        return Branches(origins, probabilities, self._state_of_prefix[prefixes], *leaves_of)

    def _inputs(self, states: Array, actions: Array, outcomes: Array) -> list[Array]:
        """Return what a tree may split on. Of two equally good columns it takes the earlier.

        A tree may also ask whether a feature is below, at or above the action's part or level.
        """
        features = [feature[states] for feature in self._features]
        traits = [trait[actions] for trait in self._traits]
        graded = [now for now, ever in zip(features, self._features, strict=True) if ever.max() > 1]
        comparisons = [np.sign(feature - trait) + 1 for feature in graded for trait in traits]
        return [_small(outcomes), *comparisons, *features, *traits, _small(actions)]


def _prefix_tables(features: list[Array]) -> tuple[list[Array], Array]:
    """Number the prefixes of the states, where a prefix is a state's first few features.

    The first result has a table for each feature. It maps a prefix and that feature's value to the
    longer prefix, or to −1 if no state has it. The second maps each complete prefix to its state.
    """
    tables, prefixes = [], np.zeros(len(features[0]), dtype=np.int64)
    for bins in features:
        table = np.full((prefixes.max() + 1, int(bins.max()) + 1), -1, dtype=np.int32)
        longer = _numbered(prefixes * table.shape[1] + bins)
        table[prefixes, bins] = longer
        tables.append(table)
        prefixes = longer
    return tables, np.unique(prefixes, return_index=True)[1]


def _thinned(probabilities: Array) -> Array:
    """If there are too many branches, keep a few unlikely ones and give them the others' mass."""
    if len(probabilities) <= _MAX_BRANCHES:
        return probabilities
    least = probabilities.sum() / _MAX_BRANCHES
    unlikely = probabilities < least
    pooled = np.diff(np.cumsum(probabilities * unlikely) // least, prepend=0) * least
    return np.where(unlikely, pooled, probabilities)


def _reward_classes(rewards: Array) -> Array:
    """Give equal rewards one class. If there are too many values, neighbors share a class."""
    ranks = _numbered(rewards)
    return ranks * _REWARD_CLASSES // (ranks.max() + 1)


def _numbered(values: Array) -> Array:
    """Return each value's place among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def _small(numbers: Array) -> Array:
    """Convert to the narrowest signed type, since a column may have a million rows."""
    return numbers.astype(np.min_scalar_type(-int(numbers.max()) - 1))
