"""Rows of the cost matrix in closed form, whole or on the path layout's cells."""

from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import holds_all_parents
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.options.steps import CostKind
from hierspark.taxonomy import Taxonomy

_CELLS_AT_ONCE = 2**20
_CACHED_CELLS = 2**25


def path_cells(taxonomy: Taxonomy, closed: sparse.csr_matrix) -> sparse.csr_matrix:
    """The cells that one-vs-rest reads: each row's own nodes and their children."""
    cells = closed + holds_all_parents(taxonomy, closed).astype(bool)
    cells.sort_indices()
    return cells


class ExactCosts:
    """M(i, u), the loss of predicting u with its ancestors, averaged over all permutations."""

    def __init__(self, weights: EdgeWeights, kind: CostKind) -> None:
        self.weights, self.kind, self.taxonomy = weights, kind, weights.taxonomy
        self._rows: dict[str, np.ndarray] = {}

    def dense(self, labels: np.ndarray | LabelSets) -> np.ndarray:
        """One float32 row of all nodes for each row's label or set."""
        sets = self._as_sets(labels)
        if len(self._rows) * len(self.taxonomy) > _CACHED_CELLS:
            self._rows.clear()
        if new := [at for at, text in enumerate(sets.text) if text not in self._rows]:
            information = self.weights.compare_all(sets.closed[new], self._closure)
            costs = information.cost(self.kind).astype(np.float32, order="C")
            self._rows.update(zip(sets.text[new], costs, strict=True))
        return np.stack([self._rows[text] for text in sets.text])[sets.code]

    def path(self, labels: np.ndarray | LabelSets) -> sparse.csr_matrix:
        """The `path_cells` of each row, with zero costs stored like any other."""
        sets = self._as_sets(labels)
        cells = path_cells(self.taxonomy, sets.closed)
        rows, nodes = cells.nonzero()
        costs = np.empty(cells.nnz, np.float32)
        for start in range(0, cells.nnz, _CELLS_AT_ONCE):
            part = slice(start, start + _CELLS_AT_ONCE)
            truth, predicted = sets.closed[rows[part]], self.taxonomy.closure(nodes[part])
            costs[part] = self.weights.compare(truth, predicted).cost(self.kind)
        return sparse.csr_matrix((costs, cells.indices, cells.indptr), cells.shape)[sets.code]

    def _as_sets(self, labels: np.ndarray | LabelSets) -> LabelSets:
        return labels if isinstance(labels, LabelSets) else LabelSets.of(self.taxonomy, labels)

    @cached_property
    def _closure(self) -> sparse.csr_matrix:
        return self.taxonomy.closure(np.arange(len(self.taxonomy))).astype(np.float64)
