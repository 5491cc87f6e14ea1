"""Compiled loops over the stored entries of a matrix of scores.

`parent` holds the position of each entry's parent, which comes before it. A root is its own parent.
"""

import numpy as np

from hierspark.compute.jit import kernel


@kernel
def sum_paths(parent: np.ndarray, values: np.ndarray) -> None:
    """Add to each entry's value those of its ancestors."""
    for entry in range(len(parent)):
        if parent[entry] != entry:
            values[entry] += values[parent[entry]]


@kernel
def sum_subtrees(parent: np.ndarray, values: np.ndarray) -> None:
    """Add to each entry's value those of its descendants."""
    for entry in range(len(parent) - 1, -1, -1):
        if parent[entry] != entry:
            values[parent[entry]] += values[entry]


@kernel
def share_out(parent: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """Replace each NaN in `new` by the same share of its parent that the entry has in `old`."""
    for entry in range(len(parent)):
        if np.isnan(new[entry]):
            above = parent[entry]
            new[entry] = new[above] * min(old[entry] / old[above], 1) if old[above] > 0 else 0


@kernel
def dot_pairs(
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    vectors: tuple[np.ndarray, np.ndarray, np.ndarray],
    bounds: np.ndarray,
    chosen: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Multiply row i by each of the vectors ``chosen[bounds[i]:bounds[i + 1]]``.

    `rows` and `vectors` are the offsets, indices and values of CSR matrices. `scratch` holds a zero
    for each of their columns.
    """
    row_offsets, row_indices, row_values = rows
    offsets, indices, values = vectors
    for row in range(len(bounds) - 1):
        for entry in range(row_offsets[row], row_offsets[row + 1]):
            scratch[row_indices[entry]] = row_values[entry]
        for pair in range(bounds[row], bounds[row + 1]):
            total = 0.0
            for entry in range(offsets[chosen[pair]], offsets[chosen[pair] + 1]):
                total += values[entry] * scratch[indices[entry]]
            out[pair] = total
        for entry in range(row_offsets[row], row_offsets[row + 1]):
            scratch[row_indices[entry]] = 0
