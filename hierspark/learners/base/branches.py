"""The choices that a row makes on its way down a tree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hierspark.compute.csr import runs
from hierspark.labels.marginals import Marginals


@dataclass(frozen=True)
class Branches:
    """Every way on from every node that training rows took, in order of the parent.

    A branch leads to a child that has rows, or is the *stop* for rows labelled with an interior
    node itself; a stop's `node` is its `parent`. The branches of one parent are a *family*, and
    ``offsets[v]:offsets[v + 1]`` is the family of node v. A family of one needs no classifier.
    """

    parent: np.ndarray
    node: np.ndarray
    count: np.ndarray
    offsets: np.ndarray

    @staticmethod
    def of(marginals: Marginals) -> Branches:
        """The branches taken by the rows that `marginals` counted."""
        taxonomy = marginals.taxonomy
        children = np.flatnonzero(marginals.count)[1:]
        stops = np.flatnonzero((marginals.direct_count > 0) & ~taxonomy.is_leaf)
        parent = np.concatenate([taxonomy.parent[children], stops]).astype(np.int32)
        node = np.concatenate([children, stops]).astype(np.int32)
        count = np.concatenate([marginals.count[children], marginals.direct_count[stops]])
        order = np.lexsort((node, parent))
        offsets = np.searchsorted(parent[order], np.arange(len(taxonomy) + 1))
        return Branches(parent[order], node[order], count[order], offsets)

    def __len__(self) -> int:
        return len(self.node)

    def of_parents(self, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The branches of each of `parents` in turn, and where each family starts among them."""
        return runs(self.offsets, parents)

    @property
    def is_stop(self) -> np.ndarray:
        """Whether each branch ends at its parent."""
        return self.node == self.parent

    @property
    def is_trained(self) -> np.ndarray:
        """Whether each branch has a sibling to be told apart from."""
        return np.diff(self.offsets)[self.parent] > 1
