"""Rows of the cost matrix in closed form.

The entry M(i, u) is the loss of predicting the node u, with its ancestors, for row i. It is the
mean of the paper's randomised estimate over all permutations of the other rows, and depends only
on the row's label. The *dense* layout has an entry for every node. The *path* layout has only the
entries that one-vs-rest training reads.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.csr import contains, entry_rows
from hierspark.labels.label_sets import LabelSets, factorise
from hierspark.labels.marginals import holds_all_parents
from hierspark.loss.edge_weights import EdgeWeights, Information
from hierspark.options.steps import CostKind
from hierspark.taxonomy import Taxonomy

_ENTRIES_AT_ONCE = 2**22
_MAX_CACHED_ENTRIES = 2**25


def path_entries(taxonomy: Taxonomy, closed: sparse.csr_matrix) -> sparse.csr_matrix:
    """Mark the entries of the path layout: the nodes of each closed set, and their children.

    On a DAG, a child is included if all of its parents are in the set. Both `closed` and the
    result are boolean, of shape (n_rows, n_nodes).
    """
    entries = closed + holds_all_parents(taxonomy, closed).astype(bool)
    entries.sort_indices()
    return entries


class ExactCosts:
    """A calculator of cost matrix rows, which caches the dense row of each distinct label.

    Its methods take labels as `LabelSets`, or as an array with one node for each row.

    Parameters
    ----------
    weights : EdgeWeights
        The weight of each node.
    kind : {"calibrated", "augmented", "figure2"}
        The kind of cost.
    """

    def __init__(self, weights: EdgeWeights, kind: CostKind) -> None:
        self.weights = weights
        self.kind = kind
        self.taxonomy = weights.taxonomy
        self._cached_rows: dict[str, np.ndarray] = {}

    def dense(self, labels: np.ndarray | LabelSets) -> np.ndarray:
        """Compute the cost of every node, as a float32 array of shape (n_rows, n_nodes)."""
        sets = self._as_sets(labels)
        if len(self._cached_rows) * len(self.taxonomy) > _MAX_CACHED_ENTRIES:
            self._cached_rows.clear()
        if new := [index for index, text in enumerate(sets.text) if text not in self._cached_rows]:
            information = self.weights.compare_all(sets.closed[new], self._closure)
            costs = information.cost(self.kind).astype(np.float32, order="C")
            self._cached_rows.update(zip(sets.text[new], costs, strict=True))
        return np.stack([self._cached_rows[text] for text in sets.text])[sets.code]

    def path(self, labels: np.ndarray | LabelSets) -> sparse.csr_matrix:
        """Compute the path layout, of shape (n_rows, n_nodes). Costs of zero are stored too."""
        sets = self._as_sets(labels)
        entries = path_entries(self.taxonomy, sets.closed)
        rows, nodes = entries.nonzero()
        # The truth holds every ancestor of an entry's node, so only the node itself can be wrong.
        is_held, weights = contains(sets.closed, rows, nodes), self.weights
        distinct, code = factorise(nodes)
        shared = self._path_weights(distinct)[is_held.astype(int), code]
        missed = np.maximum((sets.closed @ weights.held)[rows] - shared, 0)
        information = Information(shared, missed, wrong=np.where(is_held, 0, weights.beside[nodes]))
        costs = information.cost(self.kind).astype(np.float32)
        return sparse.csr_matrix((costs, entries.indices, entries.indptr), entries.shape)[sets.code]

    def _path_weights(self, nodes: np.ndarray) -> np.ndarray:
        """Sum the `held` weights of each node's ancestors, without and with the node itself."""
        sums = np.empty((2, len(nodes)))
        step = 1 + _ENTRIES_AT_ONCE // (1 + int(self.taxonomy.depth.max()))
        for start in range(0, len(nodes), step):
            part = slice(start, start + step)
            closed = self.taxonomy.closure(nodes[part])
            sums[1, part] = closed @ self.weights.held
            closed.data = closed.indices != nodes[part][entry_rows(closed)]
            sums[0, part] = closed @ self.weights.held
        return sums

    def _as_sets(self, labels: np.ndarray | LabelSets) -> LabelSets:
        return labels if isinstance(labels, LabelSets) else LabelSets.of(self.taxonomy, labels)

    @cached_property
    def _closure(self) -> sparse.csr_matrix:
        """The closed set of every node, of shape (n_nodes, n_nodes)."""
        return self.taxonomy.closure(np.arange(len(self.taxonomy))).astype(np.float64)
