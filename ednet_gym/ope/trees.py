"""A classification tree over small whole numbers, which decides its own size."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from ednet_gym.core.types import Array

_SEARCH_COST = 4.0  # the log likelihood that the best of some dozens of useless splits gains
_MAX_DEPTH = 100


@dataclass(frozen=True)
class Split:
    """A test of `low <= inputs[column] <= high`. Each child is a split or a leaf's number."""

    column: int
    low: int
    high: int
    yes: "Split | int"
    no: "Split | int"


@dataclass(frozen=True, eq=False)
class Tree:
    root: Split | int
    counts: Array  # how many training rows of each class fell in each leaf

    def leaves(self, inputs: list[Array]) -> Array:
        """Return the leaf of each row. `inputs` has an array for each column."""
        found = np.empty(len(inputs[0]), dtype=np.int32)
        pending = [(self.root, np.arange(len(found)))]
        while pending:
            node, rows = pending.pop()
            if isinstance(node, int):
                found[rows] = node
            else:
                values = inputs[node.column][rows]
                inside = (node.low <= values) & (values <= node.high)
                pending += [(node.yes, rows[inside]), (node.no, rows[~inside])]
        return found


def grow_tree(inputs: list[Array], classes: Array, repeats: Array, n_classes: int) -> Tree:
    """Predict `classes` from `inputs`, where each row stands for `repeats` observations."""
    sizes = np.array([int(column.max()) + 1 for column in inputs])
    starts = np.cumsum(sizes) - sizes
    cells = (np.column_stack(inputs) + starts) * n_classes + classes[:, None]
    # Each column is asked whether it has one value, and whether it has at most that value.
    columns = np.repeat(np.arange(len(sizes)), sizes)
    values = np.arange(sizes.sum()) - starts[columns]
    leaf_counts: list[Array] = []

    def grow(rows: Array, depth: int) -> Split | int:
        whole = np.bincount(classes[rows], repeats[rows], n_classes)
        if np.count_nonzero(whole) > 1 and depth < _MAX_DEPTH:
            weights = repeats[rows].repeat(len(sizes))
            equal = np.bincount(cells[rows].ravel(), weights, len(values) * n_classes)
            equal = equal.reshape(-1, n_classes)
            at_most = equal.cumsum(axis=0) - columns[:, None] * whole
            yes = np.vstack([equal, at_most])
            gains = _entropy(whole) - _entropy(yes) - _entropy(whole - yes)
            if _is_worthwhile(gains.max(), whole):
                is_range, best = divmod(int(gains.round(6).argmax()), len(values))
                column, high = int(columns[best]), int(values[best])
                low, asked = 0 if is_range else high, inputs[column][rows]
                inside = (low <= asked) & (asked <= high)
                children = grow(rows[inside], depth + 1), grow(rows[~inside], depth + 1)
                return Split(column, low, high, *children)
        leaf_counts.append(whole)
        return len(leaf_counts) - 1

    root = grow(np.arange(len(classes)), 0)
    return Tree(root, np.array(leaf_counts))


def _entropy(counts: Array) -> Array:
    """Return minus the log likelihood of the last axis's counts under their own shares."""
    total = counts.sum(axis=-1)
    return xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)


def _is_worthwhile(gain: float, counts: Array) -> bool:
    """A split must pass Schwarz's criterion or, as a fixed rule does, explain a third of all."""
    price = _SEARCH_COST + (np.count_nonzero(counts) - 1) * np.log(counts.sum()) / 2
    return bool(gain > min(price, _entropy(counts) / 3))
