"""The distance between label sets of Wu, Zhang and Honavar (2005).

The smaller of two sets of most specific labels is padded with a *dummy* label. The labels are then
matched one to one at the lowest total distance, which is divided by the number of pairs. The root,
node 0, stands for the dummy, because a set with nothing else has decided nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Protocol

import numpy as np

from hierspark.labels.label_sets import LabelSets, factorise
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy

_MAX_ENUMERATED_MATCHINGS = 120  # beyond this, calling SciPy for each pair of sets is faster
_MAX_COSTS_IN_A_BATCH = 2**20


class NodeDistance(Protocol):
    """A symmetric distance between nodes."""

    @property
    def largest(self) -> float:
        """The largest distance between any two nodes."""

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Compute the distances between two arrays of nodes, which are broadcast together."""


@dataclass(frozen=True)
class LevelDistance:
    """The node distance of the paper's section 5, which weighs the levels of a tree.

    A node and its ancestor are apart by the weights of the levels between them. Other nodes are
    apart by the mean of their distances to their lowest common ancestor.

    Attributes
    ----------
    taxonomy : Taxonomy
    weights : ndarray of shape (depth,)
        The weight of each level, from level 1 down.
    """

    taxonomy: Taxonomy
    weights: np.ndarray

    @staticmethod
    def of(marginals: Marginals) -> LevelDistance:
        """Weigh each level by the mean count of its nodes, relative to that of level 1."""
        depth = marginals.taxonomy.depth
        means = (np.bincount(depth, marginals.count) / np.bincount(depth))[1:]
        return LevelDistance(marginals.taxonomy, means / means[0])

    @property
    def largest(self) -> float:
        """The distance from the root to the deepest level."""
        return float(self.weights.sum())

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Compute the distances between two arrays of nodes."""
        from_root = np.cumsum(np.append(0, self.weights))[self.taxonomy.depth]
        common = self.taxonomy.lowest_common_ancestor(first, second)
        path = from_root[first] + from_root[second] - 2 * from_root[common]
        is_ancestor = common == np.minimum(first, second)  # ancestors have lower indices
        return np.where(is_ancestor, path, path / 2)


@dataclass(frozen=True)
class ListedDistance:
    """Node distances that the user has listed. A pair that is not listed gets the largest.

    Attributes
    ----------
    keys : ndarray of shape (n_pairs,)
        The `key` of each listed pair, in ascending order.
    values : ndarray of shape (n_pairs,)
        The distance of each.
    """

    keys: np.ndarray
    values: np.ndarray

    @staticmethod
    def key(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Encode each pair of nodes as one integer, which does not depend on their order."""
        return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)

    @property
    def largest(self) -> float:
        """The largest listed distance."""
        return float(self.values.max())

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Look up the distances between two arrays of nodes. A node is at 0 from itself."""
        keys = self.key(first, second)
        position = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        distance = np.where(self.keys[position] == keys, self.values[position], self.largest)
        return distance * (first != second)


@dataclass(frozen=True)
class StructuredDistance:
    """The distance between label sets.

    Attributes
    ----------
    node_distance : NodeDistance
    is_dummy_farthest : bool
        Whether the dummy is at the largest distance from every label, as in the paper's
        Definition 5. Otherwise it is where the root is.
    """

    node_distance: NodeDistance
    is_dummy_farthest: bool

    def between(self, first: LabelSets, second: LabelSets) -> np.ndarray:
        """Compute the distance between the two sets of each row."""
        if not (first.has_sets or second.has_sets):
            return self._cost(first.nodes, second.nodes)
        distance = np.empty(len(first))
        for rows, first_size, second_size in _batches_by_size(first, second):
            members = _members(first, rows, first_size), _members(second, rows, second_size)
            smaller, larger = members if first_size <= second_size else members[::-1]
            distance[rows] = self._match(smaller, larger)
        return distance

    def _match(self, smaller: np.ndarray, larger: np.ndarray) -> np.ndarray:
        """Compute the distances between sets that are given as rows of nodes."""
        cost = self._cost(smaller[:, :, None], larger[:, None, :])
        # Every label of the larger set pays for a dummy, and is repaid if it gets a partner.
        dummy_cost = self._cost(np.zeros_like(larger), larger) * (smaller.shape != larger.shape)
        total = dummy_cost.sum(axis=1) + _cheapest_matching(cost - dummy_cost[:, None, :])
        return np.maximum(total, 0) / larger.shape[1]

    def _cost(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Compute the distances between nodes, of which 0 is the dummy."""
        cost = self.node_distance.between(first, second)
        if self.is_dummy_farthest:
            return np.where((first == 0) != (second == 0), self.node_distance.largest, cost)
        return cost


def _batches_by_size(first: LabelSets, second: LabelSets) -> Iterator[tuple[np.ndarray, int, int]]:
    """Yield batches of rows, each with the size of all its first sets and all its second sets."""
    first_sizes, second_sizes = (
        np.maximum(sets.distinct.getnnz(axis=1), 1)[sets.code] for sets in (first, second)
    )
    radix = second_sizes.max(initial=0) + 1
    _, group = factorise(first_sizes.astype(np.int64) * radix + second_sizes)
    for rows in np.split(np.argsort(group), np.cumsum(np.bincount(group)))[:-1]:
        first_size, second_size = int(first_sizes[rows[0]]), int(second_sizes[rows[0]])
        batch_rows = max(_MAX_COSTS_IN_A_BATCH // (first_size * second_size), 1)
        for start in range(0, len(rows), batch_rows):
            yield rows[start : start + batch_rows], first_size, second_size


def _members(sets: LabelSets, rows: np.ndarray, size: int) -> np.ndarray:
    """Return the nodes of some rows' sets, all of one size, in shape (n_rows, size)."""
    if size == 1:  # this covers empty sets, which stand for the root
        return LabelSets(sets.taxonomy, sets.distinct, sets.code[rows]).nodes[:, None]
    return sets.distinct.indices[sets.distinct.indptr[sets.code[rows], None] + np.arange(size)]


def _cheapest_matching(costs: np.ndarray) -> np.ndarray:
    """For each matrix of a stack, find the lowest cost of giving each row its own column."""
    n_matrices, height, width = costs.shape
    if height > 1 and math.perm(width, height) > _MAX_ENUMERATED_MATCHINGS:
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        chosen = np.array([linear_sum_assignment(cost)[1] for cost in costs])
        return np.take_along_axis(costs, chosen[:, :, None], axis=2).sum(axis=(1, 2))
    entries = np.ascontiguousarray(costs.transpose(1, 2, 0))
    lowest = np.full(n_matrices, np.inf)
    for columns in permutations(range(width), height):
        np.minimum(lowest, entries[range(height), columns].sum(axis=0), out=lowest)
    return lowest
