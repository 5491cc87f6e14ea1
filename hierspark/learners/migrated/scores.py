"""Converting P(subtree) from the nodes of one taxonomy to those of its next version."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.csr import entry_rows, runs
from hierspark.labels.marginals import Marginals
from hierspark.labels.migration import has_single_labels
from hierspark.learners.base.scorer import label_probability, parent_entries, root_scores
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.node_map import NodeMap

TRACE = 1e-12  # a score that only shows that a node was reached


@dataclass(frozen=True)
class ScoreMap:
    """A conversion of scores, in which a subtree that did not change keeps its score.

    Any other gains the scores of what moved in, and loses those of what moved out. A node that the
    search did not reach leaves its probability, which is below the search's floor, where it was.

    Attributes
    ----------
    node_map : NodeMap
    old, new : Marginals
        The counts that tell which nodes can be labels, before and after.
    """

    node_map: NodeMap
    old: Marginals
    new: Marginals

    @cached_property
    def is_exclusive(self) -> bool:
        """Whether each row has one label, so that one label's gain is the others' loss."""
        return has_single_labels(self.old)

    def __call__(self, scores: sparse.csr_matrix) -> sparse.csr_matrix:
        """Convert scores as `Scorer.scores` returns them to the same for the new taxonomy."""
        taxonomy = self.node_map.new
        p = scores.astype(np.float64) @ self._matrix
        if self.is_exclusive and (self.node_map.target < 0).any():
            p = _given_root(p)  # the labels that are left share out those that were dropped
        if not self.new.is_single_path:
            return coherent(p, taxonomy)
        if not self.old.is_single_path:  # siblings were scored independently, and may sum to more
            p = coherent(p, taxonomy)
            p.data = label_probability(p, parent_entries(p, taxonomy))
            p = _given_root(p @ taxonomy.closure(np.arange(len(taxonomy))))
        return coherent(p + TRACE * (p @ self._new_children), taxonomy)

    @cached_property
    def _matrix(self) -> sparse.csr_matrix:
        """`NodeMap.by_subtree`, without the nodes that have no label left below them."""
        return self.node_map.by_subtree @ sparse.diags(np.float64(self.new.count > 0))

    @cached_property
    def _new_children(self) -> sparse.csr_matrix:
        """The children of the labels that had none.

        Decoders take a node with no scored child for a subtree that the search left closed.
        """
        was_leaf = (self.old.direct_count > 0) & (self.old.count == self.old.direct_count)
        parents = np.append(was_leaf, False)[self.node_map.source]
        above, below = (sparse.diags(np.float64(mask)) for mask in (parents, self.new.count > 0))
        return (above @ self.node_map.new.child_edges @ below).tocsr()


def coherent(p: sparse.csr_matrix, taxonomy: Taxonomy) -> sparse.csr_matrix:
    """Make scores of any values: from 0 to 1, with 1 at the root, and no parent below a child."""
    p = p.multiply(p > 0).tocsr() + root_scores(*p.shape)
    reached = taxonomy.close(p)
    row_start = entry_rows(reached) * len(taxonomy)
    positions = row_start + reached.indices
    values = np.zeros(reached.nnz, np.float32)
    stored = np.searchsorted(positions, entry_rows(p) * len(taxonomy) + p.indices)
    values[stored] = np.minimum(p.data, 1)

    edges, bounds = runs(taxonomy.edges.indptr, reached.indices)
    child = np.repeat(np.arange(reached.nnz), np.diff(bounds))
    parent = np.searchsorted(positions, row_start[child] + taxonomy.edges.indices[edges])
    while (is_over := values[child] > values[parent]).any():
        np.maximum.at(values, parent[is_over], values[child[is_over]])
    return sparse.csr_matrix((values, reached.indices, reached.indptr), p.shape)


def _given_root(p: sparse.csr_matrix) -> sparse.csr_matrix:
    """Divide each row by its value for the root."""
    return sparse.diags(1 / np.maximum(p[:, 0].toarray().ravel(), TRACE)) @ p
