"""Decoding where a row may hold several paths: label sets, and single labels on a DAG."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.compute.csr import entry_rows
from hierspark.labels.label_sets import most_specific
from hierspark.labels.marginals import Marginals


@dataclass(frozen=True)
class SetDecoder:
    """Answers with every node more probable than `threshold`, of at least `min_mass`.

    Including v changes the expected loss by w_v (1 − 2 P(v | x)), so one half gives the least risk.
    With `top_down`, it is P(v | its parents) that must pass, as in Wu, Zhang and Honavar.
    """

    marginals: Marginals
    threshold: float = 0.5
    min_mass: float = 0.0
    top_down: bool = False

    def sets(self, scores: sparse.csr_matrix) -> sparse.csr_matrix:
        """Each row's most specific labels. They always form a valid subtree, at least the root."""
        return most_specific(self.marginals.taxonomy, self.closed(scores))

    def closed(self, scores: sparse.csr_matrix) -> sparse.csr_matrix:
        """The chosen nodes, each with all of its ancestors."""
        taxonomy, (rows, nodes), p = self.marginals.taxonomy, _entries(scores), scores.data
        if self.top_down:
            parents = taxonomy.edges[np.maximum(nodes, 1)]
            above = scores[np.repeat(rows, parents.getnnz(axis=1)), parents.indices].A1
            p = p / np.maximum(np.minimum.reduceat(above, parents.indptr[:-1]), 1e-30)
        allowed = (self.marginals.count > 0) & (self.marginals.p >= self.min_mass)
        passes = ((p > self.threshold) | (p >= 1)) & allowed[nodes] | (nodes == 0)
        chosen = sparse.csr_matrix((passes, nodes.copy(), scores.indptr.copy()), scores.shape)
        chosen.eliminate_zeros()
        # Drop the nodes that lack a parent, until none does.
        needed = taxonomy.edges.getnnz(axis=1)
        while chosen.nnz:
            rows, nodes = _entries(chosen)
            parents = taxonomy.edges[nodes]
            held = chosen[np.repeat(rows, needed[nodes]), parents.indices] if parents.nnz else []
            lacking = np.repeat(np.arange(len(nodes)), needed[nodes])[
                ~np.asarray(held, bool).ravel()
            ]
            if not len(lacking):
                break
            chosen.data[lacking] = False
            chosen.eliminate_zeros()
        return chosen

    def one_node(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Of the `closed` set, the node whose ancestors and itself have the least expected loss."""
        rows, nodes = _entries(self.closed(scores))
        cells = self.marginals.taxonomy.closure(nodes).tocoo()
        p = scores[rows[cells.row], cells.col].A1
        # The small allowance prefers the deeper of two nodes whose edge weighs nothing.
        gains = (self.marginals.edge_weight[cells.col] + 1e-9) * (
            p - self.threshold * (not self.top_down)
        )
        order = np.lexsort((np.bincount(cells.row, gains, len(nodes)), rows))
        return nodes[order[np.flatnonzero(np.diff(rows[order], append=-1))]]


def _entries(matrix: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    return entry_rows(matrix), matrix.indices
