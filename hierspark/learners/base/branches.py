"""The branches of a tree: the choices that a row can make on its way down from the root.

A *branch* leads from a parent to one of its children that has training rows. A parent that is
itself the label of some rows has one more branch, its *stop*, which leads nowhere. The branches of
one parent are a *sibling group*.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hierspark.compute.csr import runs
from hierspark.labels.marginals import Marginals


@dataclass(frozen=True)
class Branches:
    """The branches that training rows took, sorted by parent and then by node.

    Attributes
    ----------
    parent : ndarray of shape (n_branches,)
        The node that each branch starts from.
    node : ndarray of shape (n_branches,)
        The child that it leads to. For a stop, this is the parent.
    count : ndarray of shape (n_branches,)
        The number of rows that took it.
    offsets : ndarray of shape (n_nodes + 1,)
        The branches of node v are ``offsets[v]:offsets[v + 1]``.
    """

    parent: np.ndarray
    node: np.ndarray
    count: np.ndarray
    offsets: np.ndarray

    @staticmethod
    def of(marginals: Marginals) -> Branches:
        """List the branches taken by the rows that `marginals` counted."""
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
        """Return the branches of each parent in turn, and the bounds of each parent's segment."""
        return runs(self.offsets, parents)

    @property
    def is_stop(self) -> np.ndarray:
        """Whether each branch ends at its parent."""
        return self.node == self.parent

    @property
    def is_trained(self) -> np.ndarray:
        """Whether each branch needs a classifier, which it does if it has a sibling."""
        return np.diff(self.offsets)[self.parent] > 1
