"""Training rows in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Examples:
    """Features and labels, and where the rows bring their own, M(i, u) on their path cells."""

    features: sparse.csr_matrix
    labels: np.ndarray
    costs: sparse.csr_matrix | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Examples:
        """The given rows, in that order."""
        costs = None if self.costs is None else self.costs[rows]
        return Examples(self.features[rows], self.labels[rows], costs)

    @staticmethod
    def concatenate(parts: Sequence[Examples]) -> Examples:
        """The rows of all `parts`."""
        has_costs = parts[0].costs is not None
        return Examples(
            sparse.vstack([part.features for part in parts], format="csr"),
            np.concatenate([part.labels for part in parts]),
            sparse.vstack([part.costs for part in parts], format="csr") if has_costs else None,
        )

    def in_canonical_order(self) -> Examples:
        """Sorted by content, so that a model does not depend on the order in which rows came."""
        keys = [row_hashes(self.features), self.labels]
        if self.costs is not None:
            keys.insert(0, row_hashes(self.costs))
        return self.take(np.lexsort(keys))


def row_hashes(matrix: sparse.csr_matrix) -> np.ndarray:
    """A 32-bit hash of each row's entries, whatever their order."""
    entries = matrix.indices.astype(np.uint32) * np.uint32(0x9E3779B1)
    entries += matrix.data.view(np.uint32) >> np.uint32(12)  # without the bits that rounding moves
    entries ^= entries >> np.uint32(15)
    entries *= np.uint32(0x85EBCA6B)
    entries ^= entries >> np.uint32(13)
    sums = np.concatenate([np.zeros(1, np.uint32), np.cumsum(entries, dtype=np.uint32)])
    return np.diff(sums[matrix.indptr])
