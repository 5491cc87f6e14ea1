"""Which weight vectors the cost-sensitive SVM has, and how they add up to a label's score."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from hierspark.labels.marginals import Marginals

Regulariser = Literal["tree", "plain"]


@dataclass(frozen=True)
class CompressedTree:
    """A tree of slots, parents first. A node's score sums the vectors on its slot's path.

    The optimum spreads a vector evenly over a chain of edges, so one slot stands for the whole
    chain: it ends at `node` and has that `length`. Slot 0 is the top, and its vector stays zero.
    The plain regulariser is the case in which every label hangs from the top.
    """

    node: np.ndarray
    parent: np.ndarray
    length: np.ndarray
    label_slots: np.ndarray

    @staticmethod
    def of(marginals: Marginals, regulariser: Regulariser) -> CompressedTree:
        """For the labels that have training rows."""
        taxonomy, labels = marginals.taxonomy, np.flatnonzero(marginals.direct_count)
        if regulariser == "plain":
            slots = np.arange(len(labels) + 1)
            return CompressedTree(np.insert(labels, 0, 0), 0 * slots, np.sign(slots), slots[1:])
        branches = np.bincount(taxonomy.parent[marginals.count > 0], minlength=len(taxonomy))
        node = np.union1d([0, *labels], np.flatnonzero(branches > 1))
        paths = taxonomy.closure(node)[:, node].sorted_indices()
        parent = paths.indices[np.maximum(paths.indptr[1:] - 2, 0)].astype(np.int64)
        depth = taxonomy.depth[node].astype(np.int64)
        return CompressedTree(node, parent, depth - depth[parent], np.searchsorted(node, labels))

    def __len__(self) -> int:
        return len(self.node)

    @property
    def labels(self) -> np.ndarray:
        """The nodes that compete for a row, in index order."""
        return self.node[self.label_slots]

    @cached_property
    def paths(self) -> sparse.csr_matrix:
        """For each label, a 1 at each slot on its path but the top."""
        paths = sparse.csr_matrix((len(self.label_slots), len(self)), dtype=np.float32)
        slots, bounds = self.label_slots, np.arange(len(self.label_slots) + 1)
        while slots.any():
            paths += sparse.csr_matrix((np.float32(slots > 0), slots, bounds), paths.shape)
            slots = self.parent[slots]
        return paths
