"""Rows of the cost matrix by first-hit scans: Figure 2 of Dekel (2009), in O(nodes) for a row.

A scan reads the labels of the other rows in random order. A label in the subtree of a node u is
a *hit* of u. With a(u) labels before the first hit, and h the harmonic number, g(u) = h(a(u)) is
an unbiased estimate of −log p(u). The cost of predicting u for the label y is a linear function
of g(u), g(y) and g of their lowest common ancestor.

A table is scanned in blocks. `Permutations` has a shuffled order of the block for each round, and
row t reads it backwards from position t, cyclically, skipping itself. So the first hit for row t
is the *latest* hit at or before position t. Scans need single labels on a tree.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.jit import has_numba
from hierspark.loss.edge_weights import COST_TERMS, Information
from hierspark.loss.exact_costs import path_entries
from hierspark.loss.penalties import MISSED, WRONG, Penalties
from hierspark.loss.permutations import Permutations
from hierspark.options.steps import CostKind
from hierspark.taxonomy import Taxonomy


class Scan(ABC):
    """The scan of one block. Each call continues with the block's next rows.

    Parameters
    ----------
    taxonomy : Taxonomy
        A tree.
    permutations : Permutations
        The block's labels and their random orders.
    kind : {"calibrated", "augmented", "figure2"}
        The kind of cost.
    penalties : Penalties, optional
        The prices of the edges in `dense` and `path`.
    """

    def __init__(
        self,
        taxonomy: Taxonomy,
        permutations: Permutations,
        kind: CostKind,
        penalties: Penalties | None = None,
    ) -> None:
        self.taxonomy = taxonomy
        self.permutations = permutations
        self.kind = kind
        self.penalties = penalties
        self._next_row = 0

    def dense(self, rows: int) -> np.ndarray:
        """Compute the cost of every node, as a float32 array of shape (rows, n_nodes)."""
        return self._dense(self._advance(rows), rows)

    def path(self, rows: int) -> sparse.csr_matrix:
        """Compute the costs of each row's own nodes and their children. Zeros are stored too."""
        entries_of_label, label_of_row = self._path_entries
        start = self._advance(rows)
        entries = entries_of_label[label_of_row[start : start + rows]]
        costs = self._path(start, entries)
        return sparse.csr_matrix((costs, entries.indices, entries.indptr), entries.shape)

    def compare(self, predictions: np.ndarray) -> Information:
        """Compare the next rows' labels with predicted nodes, of shape (rows, n_classifiers).

        The arrays of the result have the same shape.
        """
        start = self._advance(len(predictions))
        labels = self.permutations.labels[start : start + len(predictions), None]
        common = self.taxonomy.lowest_common_ancestor(labels, predictions)
        g = self._information_at(start, np.hstack([labels, predictions, common]).astype(np.int32))
        node, shared = np.hsplit(g[:, 1:].astype(np.float64), 2)
        return Information(shared, missed=g[:, :1] - shared, wrong=node - shared)

    @cached_property
    def _path_entries(self) -> tuple[sparse.csr_matrix, np.ndarray]:
        """The path layout of each distinct label, and the position of each row's label."""
        labels, label_of_row = np.unique(self.permutations.labels, return_inverse=True)
        return path_entries(self.taxonomy, self.taxonomy.closure(labels)), label_of_row

    def _advance(self, rows: int) -> int:
        """Move past the next `rows` rows, and return the index of the first."""
        self._next_row += rows
        return self._next_row - rows

    @abstractmethod
    def _dense(self, start: int, rows: int) -> np.ndarray:
        """Compute the cost of every node for `rows` rows from `start` on."""

    @abstractmethod
    def _information_at(self, start: int, nodes: np.ndarray) -> np.ndarray:
        """Compute g(u) at the nodes ``nodes[i]`` for each row ``start + i``."""

    @abstractmethod
    def _path(self, start: int, entries: sparse.csr_matrix) -> np.ndarray:
        """Compute the cost of each stored entry, for the rows from `start` on."""


def start_scan(
    taxonomy: Taxonomy,
    permutations: Permutations,
    kind: CostKind,
    penalties: Penalties | None = None,
) -> Scan:
    """Start a compiled scan, or a NumPy scan if numba is missing. Both give the same numbers."""
    return (CompiledScan if has_numba() else NumpyScan)(taxonomy, permutations, kind, penalties)


class CompiledScan(Scan):
    """A scan that sweeps the positions once, and keeps the latest two hits of every node."""

    def __init__(
        self,
        taxonomy: Taxonomy,
        permutations: Permutations,
        kind: CostKind,
        penalties: Penalties | None = None,
    ) -> None:
        from hierspark.loss import scan_kernel

        super().__init__(taxonomy, permutations, kind, penalties)
        self._kernel = scan_kernel
        self._sweep = scan_kernel.start_sweep(taxonomy, permutations, COST_TERMS[kind], penalties)

    def _dense(self, start: int, rows: int) -> np.ndarray:
        costs = np.empty((rows, len(self.taxonomy)), np.float32)
        self._kernel.dense_costs(self._sweep, start, costs)
        return costs

    def _information_at(self, start: int, nodes: np.ndarray) -> np.ndarray:
        g = np.empty(nodes.shape, np.float32)
        self._kernel.information_at(self._sweep, start, nodes, g)
        return g

    def _path(self, start: int, entries: sparse.csr_matrix) -> np.ndarray:
        costs = np.empty(entries.nnz, np.float32)
        self._kernel.path_costs(self._sweep, start, entries.indptr, entries.indices, costs)
        return costs


class NumpyScan(Scan):
    """A scan without numba, which finds hits by binary search and running maxima."""

    def __init__(
        self,
        taxonomy: Taxonomy,
        permutations: Permutations,
        kind: CostKind,
        penalties: Penalties | None = None,
    ) -> None:
        super().__init__(taxonomy, permutations, kind, penalties)
        self._block_rows = len(permutations.labels)
        self._offsets = np.concatenate([[0], np.cumsum(permutations.subtree_rows)])
        node_keys = np.repeat(
            np.arange(len(taxonomy)) * self._block_rows, permutations.subtree_rows
        )
        # For each round, the sorted keys of all hits: node × block rows + position.
        self._hits = [
            node_keys + taxonomy.closure(shuffled).tocsc().indices
            for shuffled in permutations.shuffled
        ]

    def _dense(self, start: int, rows: int) -> np.ndarray:
        permutations, nodes = self.permutations, np.arange(len(self.taxonomy))
        row = np.arange(start, start + rows, dtype=np.int32)[:, None]
        absent = permutations.subtree_rows == 0
        present = nodes[~absent]
        g = np.tile(permutations.g_outside * absent, (rows, 1))
        for hits, shuffled, position in zip(
            self._hits, permutations.shuffled, permutations.position, strict=True
        ):
            latest = np.full(g.shape, -2 * self._block_rows, np.int32)
            latest[0, present] = start - self._distance(hits, start, present, back=0)
            hit_rows, hit_nodes = self.taxonomy.closure(shuffled[start : start + rows]).nonzero()
            latest[hit_rows, hit_nodes] = start + hit_rows
            passed = row - np.maximum.accumulate(latest, axis=0)
            # A row does not count itself among the labels that it passes.
            passed -= (row - position[row]) % self._block_rows < passed
            g += permutations.harmonic.take(passed, mode="clip")

        # At a row's own ancestors the latest hit may be the row itself, so recompute those.
        labels = permutations.labels[start : start + rows]
        own_rows, own_nodes = self.taxonomy.closure(labels).nonzero()
        g[own_rows, own_nodes] = self._information(start + own_rows, own_nodes)
        if self.penalties:
            entries = np.repeat(row.ravel(), len(nodes)), np.tile(nodes, rows)
            g = self._priced(self.penalties, *entries, g.ravel()).reshape(g.shape)
        distinct, inverse = np.unique(labels, return_inverse=True)
        common = self.taxonomy.lowest_common_ancestor(distinct[:, None], nodes)[inverse]
        return self._cost(g, g[row - start, common], g[row - start, labels[:, None]])

    def _path(self, start: int, entries: sparse.csr_matrix) -> np.ndarray:
        rows, nodes = entries.nonzero()
        labels = self.permutations.labels[start + rows]
        common = self.taxonomy.lowest_common_ancestor(labels, nodes)
        values = self._information(start + rows, nodes)
        if self.penalties:
            values = self._priced(self.penalties, start + rows, nodes, values)
        g = sparse.csr_matrix((values, entries.indices, entries.indptr), entries.shape)
        return self._cost(g.data, g[rows, common].A1, g[rows, labels].A1)

    def _information_at(self, start: int, nodes: np.ndarray) -> np.ndarray:
        rows = np.repeat(np.arange(start, start + len(nodes)), nodes.shape[1])
        return self._information(rows, nodes.ravel()).reshape(nodes.shape)

    def _cost(self, node: np.ndarray, common: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Combine g at the predicted node, the lowest common ancestor and the label."""
        information = Information(shared=common, missed=label - common, wrong=node - common)
        return information.cost(self.kind).astype(np.float32, copy=False)

    def _priced(
        self, penalties: Penalties, rows: np.ndarray, nodes: np.ndarray, g: np.ndarray
    ) -> np.ndarray:
        """Replace each g(u) by the sum of the prices on the way from the root to u.

        The pairs of `rows` and `nodes` are sorted, and include the ancestors of their nodes.
        """
        taxonomy, labels = self.taxonomy, self.permutations.labels[rows]
        row_start = rows.astype(np.int64) * len(taxonomy)
        parent = np.searchsorted(row_start + nodes, row_start + taxonomy.parent[nodes])
        side = np.where((nodes <= labels) & (labels < taxonomy.subtree_end[nodes]), MISSED, WRONG)
        total = penalties.price(side, np.maximum(g - g[parent], 0), nodes)
        depth = taxonomy.depth[nodes]
        for level in range(1, depth.max(initial=0) + 1):
            entries = np.flatnonzero(depth == level)
            total[entries] += total[parent[entries]]
        return total

    def _information(self, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Compute g(u) for each pair of ``rows[i]`` and ``nodes[i]``."""
        permutations = self.permutations
        labels = permutations.labels[rows]
        is_own = (nodes <= labels) & (labels < self.taxonomy.subtree_end[nodes])
        has_hit = permutations.subtree_rows[nodes] > is_own
        g = permutations.g_outside[nodes] * ~has_hit
        rows, nodes = rows[has_hit], nodes[has_hit]
        for hits, position in zip(self._hits, permutations.position, strict=True):
            own = (rows - position[rows]) % self._block_rows
            passed = self._distance(hits, rows, nodes, back=0)
            itself = passed == own
            passed[itself] = self._distance(hits, rows[itself], nodes[itself], back=1)
            g[has_hit] += permutations.harmonic[passed - (own < passed)]
        return g

    def _distance(
        self, hits: np.ndarray, rows: np.ndarray | int, nodes: np.ndarray, back: int
    ) -> np.ndarray:
        """Measure how far before a row's start a node's latest hit lies, skipping `back` hits."""
        latest = (
            np.searchsorted(hits, nodes.astype(np.int64) * self._block_rows + rows, side="right")
            - 1
        )
        first = self._offsets[nodes]
        hit = first + (latest - back - first) % self.permutations.subtree_rows[nodes]  # wraps round
        return (rows - hits[hit]) % self._block_rows
