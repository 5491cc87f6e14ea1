"""Reference rows: the scores and true labels of rows that the model was not trained on.

A model stores its held-out rows in this form, which holds none of their features. Any way of
decoding can be tried on them later, to see how far its expectations can be trusted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import from_lists, to_lists
from hierspark.learners.base.scorer import parent_entries
from hierspark.taxonomy import Taxonomy

_MIN_SCORE = 1e-4
_MAX_ENTRIES = 1_500_000


@dataclass(frozen=True)
class ReferenceRows:
    """Rows with known labels.

    Attributes
    ----------
    scores : csr_matrix of shape (n_rows, n_nodes)
        P(subtree), without the negligible values.
    truth : csr_matrix of shape (n_rows, n_nodes)
        Each row's labels and their ancestors.
    """

    scores: sparse.csr_matrix
    truth: sparse.csr_matrix

    @staticmethod
    def of(
        scores: sparse.csr_matrix, truth: sparse.csr_matrix, taxonomy: Taxonomy
    ) -> ReferenceRows:
        """Drop the negligible scores. A node that was opened keeps a child, which shows that."""
        parent_entry = parent_entries(scores, taxonomy)
        is_kept = scores.data >= _MIN_SCORE
        children = np.flatnonzero(scores.indices > 0)
        parents, first = np.unique(parent_entry[children], return_index=True)
        is_kept[children[first[is_kept[parents]]]] = True
        offsets = np.append(0, np.cumsum(is_kept))[scores.indptr]
        kept = scores.data[is_kept], scores.indices[is_kept], offsets
        return ReferenceRows(sparse.csr_matrix(kept, scores.shape), truth.astype(bool))

    def __len__(self) -> int:
        return int(self.scores.shape[0])

    def merged(self, other: ReferenceRows) -> ReferenceRows:
        """Append the rows of `other`."""
        pairs = (self.scores, other.scores), (self.truth, other.truth)
        return ReferenceRows(*(sparse.vstack(pair, "csr") for pair in pairs))

    def thinned(self) -> ReferenceRows:
        """Skip rows at even steps, if that is needed to keep a model small."""
        rows = np.arange(0, len(self), 1 + self.scores.nnz // _MAX_ENTRIES)
        return ReferenceRows(self.scores[rows], self.truth[rows])

    def table(self) -> pa.Table:
        """Return the stored form, in which nodes are indices."""
        nodes, scores = to_lists(self.scores)
        return pa.table({"nodes": nodes, "scores": scores, "truth": to_lists(self.truth)[0]})

    @staticmethod
    def from_table(table: pa.Table, n_nodes: int) -> ReferenceRows:
        """Invert `table`."""
        truth = from_lists(table["truth"], table["truth"], n_nodes)
        truth.data = np.ones(truth.nnz, bool)
        return ReferenceRows(from_lists(table["nodes"], table["scores"], n_nodes), truth)
