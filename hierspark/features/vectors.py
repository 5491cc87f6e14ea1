"""Features that arrive as numbers: Spark vectors or arrays, as Arrow gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.errors import InputError

_DENSE = 1  # the `type` of a dense Spark vector


@dataclass(frozen=True)
class VectorFeaturiser:
    """Takes vectors x of one `size` to `scale` × (x − `centre`) / `spread`, or just scales them."""

    size: int
    scale: float = 1.0
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None

    @staticmethod
    def scaled_for(sample: sparse.csr_matrix) -> "VectorFeaturiser":
        """One that gives rows like `sample` a mean squared length of 1, as linear learners expect.

        Dense features may be in any units, so each is standardised too.
        """
        rows, size = sample.shape
        if sample.nnz < rows * size / 2:
            return VectorFeaturiser(
                size, float(np.sqrt(rows / (np.square(sample.data, dtype=float).sum() or rows)))
            )
        values = sample.toarray().astype(np.float64)
        centre, spread = values.mean(axis=0), values.std(axis=0)
        varies = spread > 1e-6 * np.abs(centre)
        return VectorFeaturiser(
            size, max(varies.sum().item(), 1) ** -0.5, centre, np.where(varies, spread, np.inf)
        )

    def transform(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """One float32 row for each vector of the one column."""
        (vectors,) = columns
        matrix = read_vectors(vectors, self.size, np.float32)
        if self.centre is not None:
            matrix = sparse.csr_matrix((matrix.toarray() - self.centre) / self.spread)
        matrix = (matrix * self.scale).astype(np.float32)
        matrix.eliminate_zeros()
        return matrix


def read_vectors(
    vectors: pa.Array, size: int, dtype: type, has_gaps: bool = False
) -> sparse.csr_matrix:
    """A row for each vector. With `has_gaps`, a null or NaN entry is kept as NaN."""
    if not pa.types.is_nested(vectors.type):
        raise InputError(f"The features column holds {vectors.type}, where vectors are expected.")
    if vectors.null_count:
        raise InputError("The features column holds a null. Fill it, or filter with --where.")
    sizes = vector_sizes(vectors)
    if (wrong := sizes != size).any():
        raise InputError(
            f"The features column holds a vector of size {sizes[wrong][0]}, where "
            f"{size} is expected. Make all vectors with the same featuriser."
        )
    is_struct = pa.types.is_struct(vectors.type)
    values = vectors.field("values") if is_struct else vectors
    lengths = values.value_lengths().to_numpy()
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    indices = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    if is_struct:
        is_sparse = vectors.field("type").to_numpy() != _DENSE
        listed = vectors.field("indices").filter(pa.array(is_sparse)).flatten().to_numpy()
        if ((listed < 0) | (listed >= size)).any():
            raise InputError("A sparse vector has an index beyond its size. Build it again.")
        indices[np.repeat(is_sparse, lengths)] = listed

    data = (
        values.flatten().cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy(zero_copy_only=False)
    )
    if (np.isinf(data) if has_gaps else ~np.isfinite(data)).any():
        raise InputError(
            "The features column holds a null, NaN or infinite value. Filter with --where, or "
            "train with --fill-missing to put the training mean for a null or NaN."
        )
    return sparse.csr_matrix((data, indices, offsets), (len(vectors), size))


def sparse_vectors(matrix: sparse.csr_matrix, size: int) -> pa.Array:
    """The rows as Spark vectors of this `size`, without any columns beyond it."""
    matrix = matrix[:, :size] if matrix.shape[1] > size else matrix
    rows, offsets = matrix.shape[0], matrix.indptr.astype(np.int32)
    parts = [pa.array(np.zeros(rows, np.int8)), pa.array(np.full(rows, size, np.int32))]
    for entries in (matrix.indices.astype(np.int32), matrix.data.astype(np.float64)):
        parts.append(pa.ListArray.from_arrays(offsets, entries))
    return pa.StructArray.from_arrays(parts, ["type", "size", "indices", "values"])


def resized(vectors: pa.Array, size: int) -> pa.Array:
    """Vectors of one size, cut or padded with zeros to another."""
    return sparse_vectors(read_vectors(vectors, usual_size(vectors), np.float64), size)


def usual_size(vectors: pa.Array) -> int:
    """The size that the features should have, judged by some that are not null."""
    if not len(vectors) or not (size := int(np.median(vector_sizes(vectors)))):
        raise InputError(
            "The features column holds only null or empty vectors. Check --features-col."
        )
    return size


def vector_sizes(vectors: pa.Array) -> np.ndarray:
    """The length of each array, or the size of each Spark vector."""
    if not pa.types.is_struct(vectors.type):
        return vectors.value_lengths().to_numpy()
    is_dense = pc.equal(vectors.field("type"), _DENSE)
    return pc.if_else(
        is_dense, vectors.field("values").value_lengths(), vectors.field("size")
    ).to_numpy()
