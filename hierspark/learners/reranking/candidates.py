"""The outcomes that a beam search tells apart for each row.

A search scores the children of the nodes that it *opens*. A row's *candidates* are the labels whose
own probability it found, and the subtrees that it reached but left closed. Every label belongs to
exactly one candidate, so their probabilities add up to 1.

`candidates_kernel` is imported where it is used, because importing numba is slow.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.compute.csr import entry_rows, from_arrays
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import label_probability, parent_entries
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class Candidates:
    """The candidates of a batch of rows, one row after another.

    Attributes
    ----------
    scores : csr_matrix of shape (n_rows, n_nodes)
        P(subtree) for the nodes that the search reached.
    parent : ndarray of shape (n_entries,)
        For each stored entry of `scores`, the position of its parent's entry.
    entry : ndarray of shape (n_candidates,)
        The position of each candidate among the entries.
    bounds : ndarray of shape (n_rows + 1,)
        The candidates of row i are ``bounds[i]:bounds[i + 1]``.
    is_subtree : ndarray of shape (n_candidates,)
        Whether the candidate is a closed subtree, and not a single label.
    probability : ndarray of shape (n_candidates,)
        The probability that the search gave it.
    """

    scores: sparse.csr_matrix
    parent: np.ndarray
    entry: np.ndarray
    bounds: np.ndarray
    is_subtree: np.ndarray
    probability: np.ndarray

    @staticmethod
    def of(scores: sparse.csr_matrix, marginals: Marginals) -> Candidates:
        """List the candidates in the `scores` of a scorer that has these `marginals`."""
        parent = parent_entries(scores, marginals.taxonomy)
        own_rows = marginals.direct_count[scores.indices]
        is_subtree = marginals.count[scores.indices] > own_rows
        is_subtree[parent[scores.indices > 0]] = False
        (entry,) = (is_subtree | (own_rows > 0)).nonzero()
        bounds = entry.searchsorted(scores.indptr)
        probability = label_probability(scores, parent)[entry]
        return Candidates(scores, parent, entry, bounds, is_subtree[entry], probability)

    @property
    def node(self) -> np.ndarray:
        """The node of each candidate."""
        return self.scores.indices[self.entry]

    def per_candidate(self, values: np.ndarray) -> np.ndarray:
        """Repeat each row's value for each of its candidates."""
        return np.repeat(values, np.diff(self.bounds))

    def hold(self, labels: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
        """Mark the candidate that each row's label belongs to."""
        label, node = self.per_candidate(labels), self.node
        end = np.where(self.is_subtree, taxonomy.subtree_end[node], node + 1)
        return (node <= label) & (label < end)  # in preorder, a subtree is a range

    def path_sums(self, values: np.ndarray) -> np.ndarray:
        """Sum a value for each entry along the path from the root to each candidate."""
        from hierspark.learners.reranking import candidates_kernel

        sums = values.astype(np.float64)
        candidates_kernel.sum_paths(self.parent, sums)
        return sums[self.entry]

    def similarities(self, features: sparse.csr_matrix, vectors: sparse.csr_matrix) -> np.ndarray:
        """Multiply each row of `features` by the row of `vectors` of each of its candidates."""
        from hierspark.learners.reranking import candidates_kernel

        products = np.empty(len(self.entry))
        candidates_kernel.dot_pairs(
            (features.indptr, features.indices, features.data),
            (vectors.indptr, vectors.indices, vectors.data),
            self.bounds, self.node, np.zeros(features.shape[1], np.float32), products,
        )  # fmt: skip
        return products

    def to_scores(self, probability: np.ndarray) -> sparse.csr_matrix:
        """Add up a new probability for each candidate, to give P(subtree) for the same entries."""
        from hierspark.learners.reranking import candidates_kernel

        scores, sums = self.scores, np.zeros(len(self.parent))
        sums[self.entry] = probability
        candidates_kernel.sum_subtrees(self.parent, sums)
        sums /= sums[scores.indptr[:-1]][entry_rows(scores)]  # so that the root has exactly 1
        return from_arrays(sums.astype(np.float32), scores.indices, scores.indptr, scores.shape[1])

    def extend(
        self, new_scores: sparse.csr_matrix, wider: sparse.csr_matrix, wider_parent: np.ndarray
    ) -> sparse.csr_matrix:
        """Carry the result of `to_scores` down to the further nodes of a wider search.

        Parameters
        ----------
        new_scores : csr_matrix of shape (n_rows, n_nodes)
            The result of `to_scores`.
        wider : csr_matrix of shape (n_rows, n_nodes)
            The scorer's own scores, for these nodes and more.
        wider_parent : ndarray of shape (wider.nnz,)
            The position of each of their parents.
        """
        from hierspark.learners.reranking import candidates_kernel

        def positions(scores: sparse.csr_matrix) -> np.ndarray:
            return entry_rows(scores) * scores.shape[1] + scores.indices

        values = np.full(wider.nnz, np.nan, np.float32)
        values[np.searchsorted(positions(wider), positions(new_scores))] = new_scores.data
        candidates_kernel.share_out(wider_parent, wider.data, values)
        return sparse.csr_matrix((values, wider.indices, wider.indptr), wider.shape)
