"""Indexing arrays that are laid out by offsets, as the rows of a CSR matrix are.

Prediction calls these for a single row too, where the overhead of a call is all that counts. So
they use the methods of arrays, which cost a fraction of functions such as `np.diff`.
"""

from copy import copy
from functools import lru_cache

import numpy as np
import pyarrow as pa
from scipy import sparse


def from_arrays(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, n_columns: int
) -> sparse.csr_matrix:
    """Build a matrix from arrays that are known to be valid, and to have no spare entries."""
    if len(indptr) != 2 or n_columns >= 2**31:
        return sparse.csr_matrix((data, indices, indptr), (len(indptr) - 1, n_columns))
    matrix = copy(_empty_row(n_columns))  # SciPy's checks take longer than scoring one row
    matrix.data = data
    matrix.indices = indices.astype(np.int32, copy=False)
    matrix.indptr = indptr.astype(np.int32, copy=False)
    return matrix


@lru_cache(maxsize=64)
def _empty_row(n_columns: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((1, n_columns))


def sizes_of(offsets: np.ndarray) -> np.ndarray:
    """Return the length of each range between two neighbouring `offsets`."""
    return offsets[1:] - offsets[:-1]


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Invert `sizes_of`, starting from 0."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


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
    starts = offsets[chosen]
    sizes = offsets[chosen + 1] - starts
    bounds = offsets_of(sizes)
    return np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(sizes), bounds


def entry_rows(matrix: sparse.csr_matrix) -> np.ndarray:
    """Return the row of each stored entry. Unlike ``nonzero``, this includes stored zeros."""
    return np.arange(matrix.shape[0]).repeat(sizes_of(matrix.indptr))


def contains(matrix: sparse.csr_matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Look up the entries ``matrix[rows[i], columns[i]]`` of a boolean matrix.

    SciPy searches a row by bisection only if it is sorted, and otherwise reads all of it for each.
    """
    if not len(rows):
        return np.zeros(0, bool)
    if matrix.shape[0] == 1:
        dense = np.zeros(matrix.shape[1], bool)
        dense[matrix.indices[matrix.data.astype(bool)]] = True
        return dense[columns]
    columns = columns.copy()  # SciPy fails on an index array that was unpickled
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
