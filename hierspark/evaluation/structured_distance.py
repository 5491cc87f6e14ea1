"""Wu, Zhang and Honavar's distance between label sets.

The most specific labels of two sets are matched one to one at the least cost, the smaller set
being padded with a dummy label, and the cost is divided by the number of pairs. The root stands for
the dummy: a set with nothing else has decided nothing.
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

_MAX_TRIED = 120  # matchings of a pair; beyond it, a call to SciPy for each pair is faster
_MAX_COSTS = 2**20


class NodeDistance(Protocol):
    """A symmetric distance between nodes, and the `largest` that it gives."""

    @property
    def largest(self) -> float: ...

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class LevelDistance:
    """The paper's section 5, on a tree. `weights` has one for each level, from level 1 down."""

    taxonomy: Taxonomy
    weights: np.ndarray

    @staticmethod
    def of(marginals: Marginals) -> LevelDistance:
        """A level weighs the mean count of its nodes, over that of level 1."""
        depth = marginals.taxonomy.depth
        means = (np.bincount(depth, marginals.count) / np.bincount(depth))[1:]
        return LevelDistance(marginals.taxonomy, means / means[0])

    @property
    def largest(self) -> float:
        """From the root to the deepest level."""
        return float(self.weights.sum())

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The path's weight from a node to its ancestor, and half of it between other nodes."""
        height = np.cumsum(np.append(0, self.weights))[self.taxonomy.depth]
        common = self.taxonomy.lowest_common_ancestor(first, second)
        path = height[first] + height[second] - 2 * height[common]
        return np.where(common == np.minimum(first, second), path, path / 2)


@dataclass(frozen=True)
class ListedDistance:
    """The user's distances, by the sorted `keys` of their pairs. Other pairs get the largest."""

    keys: np.ndarray
    values: np.ndarray

    @staticmethod
    def key(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """One number for a pair of nodes, in either order."""
        return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)

    @property
    def largest(self) -> float:
        """Of those listed."""
        return float(self.values.max())

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """As listed, and 0 from a node to itself."""
        wanted = self.key(first, second)
        at = np.minimum(np.searchsorted(self.keys, wanted), len(self.keys) - 1)
        return np.where(self.keys[at] == wanted, self.values[at], self.largest) * (first != second)


@dataclass(frozen=True)
class StructuredDistance:
    """With a `far_dummy`, as in Definition 5, the dummy is at the largest distance from all."""

    nodes: NodeDistance
    far_dummy: bool

    def between(self, first: LabelSets, second: LabelSets) -> np.ndarray:
        """For each row."""
        if not (first.has_sets or second.has_sets):
            return self._cost(first.nodes, second.nodes)
        distance = np.empty(len(first))
        for rows, sizes in _by_sizes(first, second):
            members = map(_members, (first, second), (rows, rows), sizes)
            distance[rows] = self._matched(*sorted(members, key=lambda nodes: nodes.shape[1]))
        return distance

    def _matched(self, fewer: np.ndarray, more: np.ndarray) -> np.ndarray:
        cost = self._cost(fewer[:, :, None], more[:, None, :])
        # Every label of the larger set pays for a dummy, and is repaid if it gets a partner.
        padding = self._cost(np.zeros_like(more), more) * (fewer.shape != more.shape)
        total = padding.sum(axis=1) + _cheapest_matching(cost - padding[:, None, :])
        return np.maximum(total, 0) / more.shape[1]

    def _cost(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        cost = self.nodes.between(first, second)
        if self.far_dummy:
            return np.where((first == 0) != (second == 0), self.nodes.largest, cost)
        return cost


def _by_sizes(first: LabelSets, second: LabelSets) -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
    """Batches of the rows whose two sets have the same sizes."""
    left, right = (np.maximum(s.distinct.getnnz(axis=1), 1)[s.code] for s in (first, second))
    _, group = factorise(left.astype(np.int64) * (right.max(initial=0) + 1) + right)
    for rows in np.split(np.argsort(group), np.cumsum(np.bincount(group)))[:-1]:
        sizes = int(left[rows[0]]), int(right[rows[0]])
        step = max(_MAX_COSTS // math.prod(sizes), 1)
        yield from ((rows[start : start + step], sizes) for start in range(0, len(rows), step))


def _members(sets: LabelSets, rows: np.ndarray, size: int) -> np.ndarray:
    if size == 1:
        return LabelSets(sets.taxonomy, sets.distinct, sets.code[rows]).nodes[:, None]
    return sets.distinct.indices[sets.distinct.indptr[sets.code[rows], None] + np.arange(size)]


def _cheapest_matching(costs: np.ndarray) -> np.ndarray:
    """For each matrix, the least sum of one cell in each row, all in different columns."""
    _, height, width = costs.shape
    if height > 1 and math.perm(width, height) > _MAX_TRIED:
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        chosen = np.array([linear_sum_assignment(cost)[1] for cost in costs])
        return np.take_along_axis(costs, chosen[:, :, None], axis=2).sum(axis=(1, 2))
    cells, least = np.ascontiguousarray(costs.transpose(1, 2, 0)), np.full(len(costs), np.inf)
    for columns in permutations(range(width), height):
        np.minimum(least, cells[range(height), columns].sum(axis=0), out=least)
    return least
