"""Features that arrive as numbers: an Arrow column of arrays or of Spark vectors.

In Arrow, a Spark vector is a struct of `type`, `size`, `indices` and `values`. A sparse one fills
all four. A dense one has only its `type` and `values`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.errors import InputError

_SPARSE, _DENSE = 0, 1  # the `type` of a Spark vector
_SPARK_VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


@dataclass(frozen=True)
class VectorFeaturiser:
    """A featuriser that maps each vector x to `scale` × (x − `centre`) / `spread`.

    Attributes
    ----------
    size : int
        The length of every vector.
    scale : float
        The factor that all features share.
    centre, spread : ndarray of shape (size,) or None
        Each feature's mean and standard deviation, or None if vectors are only scaled. A constant
        feature has an infinite spread, and so becomes 0.
    """

    size: int
    scale: float = 1.0
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None

    @staticmethod
    def fit(sample: sparse.csr_matrix) -> VectorFeaturiser:
        """Scale rows like `sample` to a mean squared length of 1, as the linear learners expect.

        Dense features may be in any units, so each of them is standardised too.
        """
        n_rows, size = sample.shape
        if sample.nnz < n_rows * size / 2:
            sum_of_squares = np.square(sample.data, dtype=float).sum() or n_rows
            return VectorFeaturiser(size, float(np.sqrt(n_rows / sum_of_squares)))
        values = sample.toarray().astype(np.float64)
        centre, spread = values.mean(axis=0), values.std(axis=0)
        varies = spread > 1e-6 * np.abs(centre)  # by more than the rounding of float32
        scale = max(varies.sum().item(), 1) ** -0.5
        return VectorFeaturiser(size, scale, centre, np.where(varies, spread, np.inf))

    def transform(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """Convert one column of vectors to a float32 matrix of shape (n_rows, size)."""
        (vectors,) = columns
        matrix = read_vectors(vectors, self.size, np.float32)
        if self.centre is not None:
            matrix = sparse.csr_matrix((matrix.toarray() - self.centre) / self.spread)
        matrix = (matrix * self.scale).astype(np.float32)
        matrix.eliminate_zeros()
        return matrix

    def describe(self, features: np.ndarray, column_names: Sequence[str]) -> pd.DataFrame:
        """Return a table of the `features`, which have no name but their position."""
        return pd.DataFrame({"feature": features})


def read_vectors(
    vectors: pa.Array, size: int, dtype: type, allow_missing: bool = False
) -> sparse.csr_matrix:
    """Check a column of vectors, and convert it to a matrix of shape (n_rows, size).

    Parameters
    ----------
    vectors : pyarrow.Array
        Arrays of numbers, or Spark vectors. None of them may be null.
    size : int
        The length that every vector must have.
    dtype : type
        The NumPy type of the result.
    allow_missing : bool
        Whether a null or NaN entry is kept as NaN. Otherwise it is an error.
    """
    if not pa.types.is_nested(vectors.type):
        raise InputError(f"The features column holds {vectors.type}, where vectors are expected.")
    if vectors.null_count:
        raise InputError("The features column holds a null. Fill it, or filter with --where.")
    sizes = _vector_sizes(vectors)
    if (is_wrong := sizes != size).any():
        raise InputError(
            f"The features column holds a vector of size {sizes[is_wrong][0]}, where "
            f"{size} is expected. Make all vectors with the same featuriser."
        )
    is_spark_vector = pa.types.is_struct(vectors.type)
    values = vectors.field("values") if is_spark_vector else vectors
    lengths = values.value_lengths().to_numpy()
    offsets = np.append(0, np.cumsum(lengths))
    # Every row is numbered as if it were dense, and then the sparse ones get their own indices.
    indices = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    if is_spark_vector:
        is_sparse = vectors.field("type").to_numpy() != _DENSE
        listed = vectors.field("indices").filter(pa.array(is_sparse)).flatten().to_numpy()
        if ((listed < 0) | (listed >= size)).any():
            raise InputError("A sparse vector has an index beyond its size. Build it again.")
        indices[np.repeat(is_sparse, lengths)] = listed

    entries = values.flatten().cast(pa.from_numpy_dtype(dtype), safe=False)
    data = entries.to_numpy(zero_copy_only=False)
    if (np.isinf(data) if allow_missing else ~np.isfinite(data)).any():
        raise InputError(
            "The features column holds a null, NaN or infinite value. Filter with --where, or "
            "train with --fill-missing to put the training mean for a null or NaN."
        )
    return sparse.csr_matrix((data, indices, offsets), (len(vectors), size))


def matrix_to_vectors(matrix: sparse.csr_matrix, size: int) -> pa.Array:
    """Wrap the rows of a matrix as sparse vectors of this `size`, without copying their entries.

    The result has the fields of a Spark vector, but keeps the matrix's number types.
    """
    n_rows = matrix.shape[0]
    fields = {
        "type": np.full(n_rows, _SPARSE, np.int8),
        "size": np.full(n_rows, size, np.int32),
        "indices": pa.LargeListArray.from_arrays(matrix.indptr, matrix.indices),
        "values": pa.LargeListArray.from_arrays(matrix.indptr, matrix.data),
    }
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def sparse_vectors(matrix: sparse.csr_matrix, size: int) -> pa.Array:
    """Convert rows to vectors of Spark's own type, cut or padded with zeros to this `size`."""
    kept = matrix[:, :size] if matrix.shape[1] > size else matrix
    return matrix_to_vectors(kept, size).cast(_SPARK_VECTOR)


def resize_vectors(vectors: pa.Array, size: int) -> pa.Array:
    """Cut vectors that all have one size, or pad them with zeros, to another `size`."""
    return sparse_vectors(read_vectors(vectors, median_size(vectors), np.float64), size)


def median_size(vectors: pa.Array) -> int:
    """Infer a column's vector size from some of its non-null vectors.

    Taking the median lets `read_vectors` blame the odd vector, even if that comes first.
    """
    size = int(np.median(_vector_sizes(vectors))) if len(vectors) else 0
    if not size:
        raise InputError(
            "The features column holds only null or empty vectors. Check --features-col."
        )
    return size


def _vector_sizes(vectors: pa.Array) -> np.ndarray:
    """Return the length of each array, or the size of each Spark vector."""
    if not pa.types.is_struct(vectors.type):
        return vectors.value_lengths().to_numpy()
    is_dense = pc.equal(vectors.field("type"), _DENSE)
    n_values = vectors.field("values").value_lengths()
    return pc.if_else(is_dense, n_values, vectors.field("size")).to_numpy()
