"""Indexing arrays that are laid out by offsets, as the rows of a CSR matrix are."""

import numpy as np
import pyarrow as pa
from scipy import sparse


def runs(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate the index ranges of some rows.

    Parameters
    ----------
    offsets : ndarray of shape (n_rows + 1,)
        Row k occupies ``offsets[k]:offsets[k + 1]``.
    chosen : ndarray of shape (n_chosen,)
        The rows to take.

    Returns
    -------
    indices : ndarray
        The ranges of the chosen rows, one after another.
    bounds : ndarray of shape (n_chosen + 1,)
        The offsets of those ranges within `indices`.
    """
    sizes = offsets[chosen + 1] - offsets[chosen]
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    return np.arange(bounds[-1]) + np.repeat(offsets[chosen] - bounds[:-1], sizes), bounds


def entry_rows(matrix: sparse.csr_matrix) -> np.ndarray:
    """Return the row of each stored entry. Unlike ``nonzero``, this includes stored zeros."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def contains(matrix: sparse.csr_matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Look up the entries ``matrix[rows[i], columns[i]]`` of a boolean matrix.

    SciPy searches a row by bisection only if it is sorted, and otherwise reads all of it for each.
    """
    if not len(rows):
        return np.zeros(0, bool)
    return (matrix if matrix.has_sorted_indices else matrix.sorted_indices())[rows, columns].A1


def to_lists(matrix: sparse.csr_matrix) -> tuple[pa.Array, pa.Array]:
    """Convert a matrix to two Arrow columns: each row's indices, and its values."""
    indices = pa.ListArray.from_arrays(matrix.indptr, matrix.indices)
    return indices, pa.ListArray.from_arrays(matrix.indptr, matrix.data)


def from_lists(indices: pa.ChunkedArray, values: pa.ChunkedArray, width: int) -> sparse.csr_matrix:
    """Invert `to_lists`, raising `ValueError` if the columns do not make such a matrix."""
    lists = indices.combine_chunks()
    arrays = values.combine_chunks().flatten(), lists.flatten(), lists.offsets
    matrix = sparse.csr_matrix(tuple(map(np.array, arrays)), (len(lists), width))
    matrix.check_format()
    return matrix
