"""A batch of training rows in memory.

Each row has a hash of its features. Rows are ordered, sampled and held out by that hash, so a
model does not depend on how the input was partitioned or sorted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hierspark.labels.label_sets import LabelSets
from hierspark.taxonomy import Taxonomy

_HASH_MULTIPLIER = 0x9E3779B1  # about 2**32 divided by the golden ratio


@dataclass(frozen=True)
class TrainingBatch:
    """Rows of features with their labels and weights.

    Attributes
    ----------
    features : csr_matrix of shape (n_rows, n_features)
        The features, as float32.
    labels : ndarray of shape (n_rows,)
        The index of each row's label, or of its first label if it has several.
    weights : ndarray of shape (n_rows,)
        The row weights.
    keys : ndarray of shape (n_rows,)
        A 32-bit hash of each row's features.
    costs : csr_matrix of shape (n_rows, n_nodes) or None
        The entries of the cost matrix that the learner reads, if the rows bring their own costs.
    sets : csr_matrix of shape (n_rows, n_nodes) or None
        Each row's most specific labels. None for single labels on a tree.
    contents : ndarray of shape (n_rows,) or None
        A coarser hash than `keys`, which near duplicates share.
    closed : csr_matrix of shape (n_rows, n_nodes) or None
        The result of `truth`, if it was computed in advance.
    """

    features: sparse.csr_matrix
    labels: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    costs: sparse.csr_matrix | None = None
    sets: sparse.csr_matrix | None = None
    contents: np.ndarray | None = None
    closed: sparse.csr_matrix | None = None

    @staticmethod
    def of(
        features: sparse.csr_matrix,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        costs: sparse.csr_matrix | None = None,
    ) -> TrainingBatch:
        """Build a batch, hashing the features for its keys. By default every row weighs 1."""
        weights = np.ones(len(labels)) if weights is None else weights
        keys = row_hashes(features)
        return TrainingBatch(features, labels, weights.astype(np.float32), keys, costs)

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: np.ndarray) -> TrainingBatch:
        """Select the rows at the given positions, in that order."""
        columns = {name: column[rows] for name, column in vars(self).items() if column is not None}
        return TrainingBatch(**columns)

    def only(self, features: range) -> TrainingBatch:
        """Set all features but `features` to zero. The rows keep their keys."""
        block = self.features[:, features.start : features.stop]
        arrays = block.data, block.indices + features.start, block.indptr
        return replace(self, features=sparse.csr_matrix(arrays, self.features.shape))

    @staticmethod
    def concatenate(batches: Sequence[TrainingBatch]) -> TrainingBatch:
        """Join one or more batches into one. A column that any of them lacks is dropped."""
        columns = {}
        for name, first in vars(batches[0]).items():
            pieces = [getattr(batch, name) for batch in batches]
            if sparse.issparse(first):
                columns[name] = sparse.vstack(pieces, "csr")
            elif all(piece is not None for piece in pieces):
                columns[name] = np.concatenate(pieces)
        return TrainingBatch(**columns)

    def label_sets(self, taxonomy: Taxonomy) -> LabelSets:
        """Return the labels as sets, whether the rows have one label or several."""
        return LabelSets.of(taxonomy, self.labels if self.sets is None else self.sets)

    def truth(self, taxonomy: Taxonomy) -> sparse.csr_matrix:
        """Mark each row's labels and their ancestors, in a matrix of shape (n_rows, n_nodes)."""
        if self.closed is not None:
            return self.closed
        return taxonomy.closure(self.labels) if self.sets is None else taxonomy.close(self.sets)

    def canonical_order(self) -> np.ndarray:
        """Return the positions that sort the rows by label and content, however they arrived."""
        tie_breakers = [
            row_hashes(matrix.astype(np.float32, copy=False))
            for matrix in (self.costs, self.sets)
            if matrix is not None
        ]
        return np.lexsort([*tie_breakers, self.weights, self.keys, self.labels])

    def validation_mask(self, fraction: float, seed: int) -> np.ndarray:
        """Select a random sample of the rows by the hash of their features.

        Duplicate rows are selected together, so no model is validated on a row that it has seen.

        Parameters
        ----------
        fraction : float
            The expected proportion selected.
        seed : int
            A salt for the hash, of any size and sign.

        Returns
        -------
        ndarray of shape (n_rows,)
            Whether each row is selected.
        """
        salt = np.uint32(seed * _HASH_MULTIPLIER % 2**32)
        keys = self.keys if self.contents is None else self.contents
        return _mix_bits(keys + salt) < fraction * 2**32


def row_hashes(matrix: sparse.csr_matrix) -> np.ndarray:
    """Hash each row of a float32 matrix to 32 bits, whatever the order of its entries."""
    entries = matrix.indices.astype(np.uint32) * np.uint32(_HASH_MULTIPLIER)
    entries += matrix.data.view(np.uint32) >> np.uint32(12)  # drop the bits that rounding changes
    return _row_sums(_mix_bits(entries), matrix.indptr)


def content_hashes(features: sparse.csr_matrix, words: np.ndarray, others: range) -> np.ndarray:
    """Hash each row by which of the features in the mask `words` it has, and by its `others`.

    So texts that differ only in word order, repetition or punctuation get the same hash.
    """
    present = _mix_bits((features.indices.astype(np.uint32) + 1) * np.uint32(_HASH_MULTIPLIER))
    hashes = _row_sums(present * words[features.indices], features.indptr)
    return hashes + row_hashes(features[:, others.start : others.stop]) if others else hashes


def _row_sums(entries: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Add up the 32-bit entries of each row, with overflow."""
    sums = np.zeros(len(entries) + 1, np.uint32)
    np.cumsum(entries, out=sums[1:])
    return np.diff(sums[offsets])


def _mix_bits(values: np.ndarray) -> np.ndarray:
    """Scramble 32-bit values, so that similar inputs give unrelated outputs."""
    values = (values ^ values >> np.uint32(15)) * np.uint32(0x85EBCA6B)
    return values ^ values >> np.uint32(13)
