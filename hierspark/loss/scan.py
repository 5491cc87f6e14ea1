"""Rows of the cost matrix by first-hit scans: Dekel's Figure 2, in O(d) a row.

g(u) = h(a(u)), with a(u) the number of labels read before the first one in the subtree of u, is
an unbiased estimate of −log p(u). `hierspark.loss.permutations` draws the reading orders.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from hierspark.compute.jit import has_numba
from hierspark.loss.edge_weights import COST_TERMS, Information
from hierspark.loss.exact_costs import path_cells
from hierspark.loss.permutations import Permutations
from hierspark.options.steps import CostKind
from hierspark.taxonomy import Taxonomy


class Scan(ABC):
    """The scan of one block. Each call takes the block's next `rows` rows."""

    def __init__(self, taxonomy: Taxonomy, rings: Permutations, kind: CostKind) -> None:
        self.taxonomy, self.rings, self.kind = taxonomy, rings, kind
        self._next_row = 0
        distinct, self._cells_of_row = np.unique(rings.labels, return_inverse=True)
        self._distinct = distinct
        self._cells: sparse.csr_matrix | None = None

    def dense(self, rows: int) -> np.ndarray:
        """A float32 row of all nodes for each row."""
        return self._dense(self._advance(rows), rows)

    def path(self, rows: int) -> sparse.csr_matrix:
        """The `path_cells` of each row, with zero costs stored like any other."""
        if self._cells is None:
            self._cells = path_cells(self.taxonomy, self.taxonomy.closure(self._distinct))
        start = self._advance(rows)
        cells = self._cells[self._cells_of_row[start : start + rows]]
        costs = self._path(start, cells)
        return sparse.csr_matrix((costs, cells.indices, cells.indptr), cells.shape)

    def compare(self, predictions: np.ndarray) -> Information:
        """For each row, the information of the nodes in its row of `predictions`."""
        start = self._advance(len(predictions))
        labels = self.rings.labels[start : start + len(predictions), None]
        common = self.taxonomy.lowest_common_ancestor(labels, predictions)
        g = self._at(start, np.hstack([labels, predictions, common]).astype(np.int32))
        node, shared = np.hsplit(g[:, 1:].astype(np.float64), 2)
        return Information(shared, missed=g[:, :1] - shared, wrong=node - shared)

    def _advance(self, rows: int) -> int:
        self._next_row += rows
        return self._next_row - rows

    @abstractmethod
    def _dense(self, start: int, rows: int) -> np.ndarray: ...

    @abstractmethod
    def _at(self, start: int, nodes: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _path(self, start: int, cells: sparse.csr_matrix) -> np.ndarray: ...


def start_scan(taxonomy: Taxonomy, rings: Permutations, kind: CostKind) -> Scan:
    """The fastest scan that this Python can run. Both give the same numbers."""
    return (CompiledScan if has_numba() else NumpyScan)(taxonomy, rings, kind)


class CompiledScan(Scan):
    """Sweeps the rings once, keeping the latest two hits of every node."""

    def __init__(self, taxonomy: Taxonomy, rings: Permutations, kind: CostKind) -> None:
        from hierspark.loss import scan_kernel

        super().__init__(taxonomy, rings, kind)
        self._kernel = scan_kernel
        self._sweep = scan_kernel.start_sweep(taxonomy, rings, COST_TERMS[kind])

    def _dense(self, start: int, rows: int) -> np.ndarray:
        costs = np.empty((rows, len(self.taxonomy)), np.float32)
        self._kernel.dense_costs(self._sweep, start, costs)
        return costs

    def _at(self, start: int, nodes: np.ndarray) -> np.ndarray:
        g = np.empty(nodes.shape, np.float32)
        self._kernel.information_at(self._sweep, start, nodes, g)
        return g

    def _path(self, start: int, cells: sparse.csr_matrix) -> np.ndarray:
        costs = np.empty(cells.nnz, np.float32)
        self._kernel.path_costs(self._sweep, start, cells.indptr, cells.indices, costs)
        return costs


class NumpyScan(Scan):
    """For executors without numba: finds hits by binary search and running maxima."""

    def __init__(self, taxonomy: Taxonomy, rings: Permutations, kind: CostKind) -> None:
        super().__init__(taxonomy, rings, kind)
        self._size = len(rings.labels)
        self._offsets = np.concatenate([[0], np.cumsum(rings.held)])
        node_keys = np.repeat(np.arange(len(taxonomy)) * self._size, rings.held)
        # For each round, every hit as node × ring size + place, in order.
        self._hits = [node_keys + taxonomy.closure(ring).tocsc().indices for ring in rings.ring]

    def _dense(self, start: int, rows: int) -> np.ndarray:
        rings, nodes = self.rings, np.arange(len(self.taxonomy))
        row = np.arange(start, start + rows, dtype=np.int32)[:, None]
        absent = rings.held == 0
        g = np.tile(rings.beyond * absent, (rows, 1))
        for hits, ring, place in zip(self._hits, rings.ring, rings.place, strict=True):
            latest = np.full(g.shape, -2 * self._size, np.int32)
            present = nodes[~absent]
            latest[0, present] = start - self._distance(hits, start, present, back=0)
            hit_rows, hit_nodes = self.taxonomy.closure(ring[start : start + rows]).nonzero()
            latest[hit_rows, hit_nodes] = start + hit_rows
            passed = row - np.maximum.accumulate(latest, axis=0)
            passed -= (row - place[row]) % self._size < passed
            g += rings.harmonic.take(passed, mode="clip")

        labels = rings.labels[start : start + rows]
        own_rows, own_nodes = self.taxonomy.closure(labels).nonzero()
        g[own_rows, own_nodes] = self._information(start + own_rows, own_nodes)
        distinct, inverse = np.unique(labels, return_inverse=True)
        common = self.taxonomy.lowest_common_ancestor(distinct[:, None], nodes)[inverse]
        return self._cost(g, g[row - start, common], g[row - start, labels[:, None]])

    def _path(self, start: int, cells: sparse.csr_matrix) -> np.ndarray:
        rows, nodes = cells.nonzero()
        labels = self.rings.labels[start + rows]
        common = self.taxonomy.lowest_common_ancestor(labels, nodes)
        g = sparse.csr_matrix(
            (self._information(start + rows, nodes), cells.indices, cells.indptr), cells.shape
        )
        return self._cost(g.data, g[rows, common].A1, g[rows, labels].A1)

    def _at(self, start: int, nodes: np.ndarray) -> np.ndarray:
        rows = np.repeat(np.arange(start, start + len(nodes)), nodes.shape[1])
        return self._information(rows, nodes.ravel()).reshape(nodes.shape)

    def _cost(self, node: np.ndarray, common: np.ndarray, label: np.ndarray) -> np.ndarray:
        return Information(shared=common, missed=label - common, wrong=node - common).cost(
            self.kind
        )

    def _information(self, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """g(u) for pairs of a row and a node."""
        rings = self.rings
        labels = rings.labels[rows]
        is_own = (nodes <= labels) & (labels < self.taxonomy.subtree_end[nodes])
        found = rings.held[nodes] > is_own
        g = rings.beyond[nodes] * ~found
        rows, nodes = rows[found], nodes[found]
        for hits, place in zip(self._hits, rings.place, strict=True):
            own = (rows - place[rows]) % self._size
            passed = self._distance(hits, rows, nodes, back=0)
            itself = passed == own
            passed[itself] = self._distance(hits, rows[itself], nodes[itself], back=1)
            g[found] += rings.harmonic[passed - (own < passed)]
        return g

    def _distance(
        self, hits: np.ndarray, rows: np.ndarray | int, nodes: np.ndarray, back: int
    ) -> np.ndarray:
        """How far behind each row's start the node's latest hit lies, or the one before it."""
        latest = np.searchsorted(hits, nodes.astype(np.int64) * self._size + rows, side="right") - 1
        first = self._offsets[nodes]
        return (rows - hits[first + (latest - back - first) % self.rings.held[nodes]]) % self._size
