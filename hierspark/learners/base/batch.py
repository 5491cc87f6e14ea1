"""Training rows in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.labels.label_sets import LabelSets
from hierspark.taxonomy import Taxonomy

_GOLDEN = 0x9E3779B1


@dataclass(frozen=True)
class TrainingBatch:
    """Rows of features with their labels and weights.

    `costs` holds the cells of M(i, u) that the learner reads, where the rows bring their own.
    `sets` holds the most specific labels where some rows have several; `labels` is then the first.
    `keys` are hashes of the features, which order and split rows however they are partitioned.
    """

    features: sparse.csr_matrix
    labels: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    costs: sparse.csr_matrix | None = None
    sets: sparse.csr_matrix | None = None

    @staticmethod
    def of(
        features: sparse.csr_matrix,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        costs: sparse.csr_matrix | None = None,
    ) -> TrainingBatch:
        """With keys made from the features, and by default equal weights."""
        weights = np.ones(len(labels)) if weights is None else weights
        return TrainingBatch(
            features, labels, weights.astype(np.float32), row_hashes(features), costs
        )

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: np.ndarray) -> TrainingBatch:
        """The given rows, in that order."""
        return TrainingBatch(
            **{name: part[rows] for name, part in vars(self).items() if part is not None}
        )

    @staticmethod
    def concatenate(parts: Sequence[TrainingBatch]) -> TrainingBatch:
        """The rows of all `parts`."""
        joined = {}
        for name, first in vars(parts[0]).items():
            pieces = [getattr(part, name) for part in parts]
            if first is not None:
                joined[name] = (
                    sparse.vstack(pieces, "csr")
                    if sparse.issparse(first)
                    else np.concatenate(pieces)
                )
        return TrainingBatch(**joined)

    def label_sets(self, taxonomy: Taxonomy) -> LabelSets:
        """The labels, of either kind."""
        return LabelSets.of(taxonomy, self.labels if self.sets is None else self.sets)

    def truth(self, taxonomy: Taxonomy) -> sparse.csr_matrix:
        """Each row's labels with their ancestors."""
        return taxonomy.closure(self.labels) if self.sets is None else taxonomy.close(self.sets)

    def canonical_order(self) -> np.ndarray:
        """By label and content, so that a model does not depend on the order in which rows came."""
        ties = [
            row_hashes(part.astype(np.float32, copy=False))
            for part in (self.costs, self.sets)
            if part is not None
        ]
        return np.lexsort([*ties, self.weights, self.keys, self.labels])

    def validation_mask(self, share: float, seed: int) -> np.ndarray:
        """About `share` of the rows. Duplicates fall on one side, so they flatter no model."""
        return _mixed(self.keys + np.uint32(seed * _GOLDEN % 2**32)) < share * 2**32


def row_hashes(matrix: sparse.csr_matrix) -> np.ndarray:
    """A 32-bit hash of each row's entries, whatever their order."""
    entries = matrix.indices.astype(np.uint32) * np.uint32(_GOLDEN)
    entries += matrix.data.view(np.uint32) >> np.uint32(12)  # without the bits that rounding moves
    sums = np.zeros(len(entries) + 1, np.uint32)
    np.cumsum(_mixed(entries), out=sums[1:])
    return np.diff(sums[matrix.indptr])


def _mixed(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> np.uint32(15)) * np.uint32(0x85EBCA6B)
    return values ^ values >> np.uint32(13)
