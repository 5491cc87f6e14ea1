"""Indexing arrays that are laid out by offsets, as the rows of a CSR matrix are."""

import numpy as np
from scipy import sparse


def runs(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges ``offsets[k]:offsets[k + 1]`` for each k of `chosen`, joined, and their bounds."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    return np.arange(bounds[-1]) + np.repeat(offsets[chosen] - bounds[:-1], sizes), bounds


def entry_rows(matrix: sparse.csr_matrix) -> np.ndarray:
    """The row of each stored entry. Unlike ``nonzero``, it keeps the entries that are 0."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
