"""Vectors in their Arrow form, with no Spark."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from hierspark.errors import InputError
from hierspark.features.vectors import (
    VectorFeaturiser,
    median_size,
    read_vectors,
    resize_vectors,
    sparse_vectors,
)

MATRIX = sparse.csr_matrix(np.array([[0, 2, 0], [0, 0, 0], [1, 0, 3]], np.float32))


def test_sparse_vectors_have_the_types_that_spark_expects():
    vectors = sparse_vectors(MATRIX, 4)
    types = [pa.int8(), pa.int32(), pa.list_(pa.int32()), pa.list_(pa.float64())]
    assert [field.type for field in vectors.type] == types
    assert vectors[2].as_py() == {"type": 0, "size": 4, "indices": [0, 2], "values": [1, 3]}
    assert len(sparse_vectors(MATRIX[:0], 4)) == 0


@pytest.mark.parametrize(("size", "expected"), [(2, [1, 0]), (4, [1, 0, 3, 0])])
def test_vectors_are_cut_or_padded(size, expected):
    resized = resize_vectors(sparse_vectors(MATRIX, 3)[2:], size)
    assert read_vectors(resized, size, np.float32).toarray().tolist() == [expected]


def test_the_odd_vector_is_blamed_even_if_it_comes_first():
    vectors = pa.array([[1.0], [1.0, 2.0], [3.0, 4.0]])
    with pytest.raises(InputError, match="size 1, where 2 is expected"):
        read_vectors(vectors, median_size(vectors), np.float32)


def test_sparse_and_dense_spark_vectors_become_one_matrix():
    vectors = pa.array(
        [
            {"type": 1, "size": None, "indices": None, "values": [9.0, 9.0, 9.0]},
            {"type": 0, "size": 3, "indices": [2], "values": [5.0]},
            {"type": 1, "size": None, "indices": None, "values": [1.0, 0.0, 2.0]},
            {"type": 0, "size": 3, "indices": [], "values": []},
        ]
    )
    matrix = VectorFeaturiser(3).transform([vectors[1:]])
    assert matrix.toarray().tolist() == [[0, 0, 5], [1, 0, 2], [0, 0, 0]]


@pytest.mark.parametrize(
    ("vector", "message"),
    [(None, "holds a null"), ([1, None], "NaN"), ([1, np.inf], "infinite"), ([1], "size 1")],
)
def test_bad_vectors_are_refused(vector, message):
    with pytest.raises(InputError, match=message):
        VectorFeaturiser(2).transform([pa.array([[0.0, 1.0], vector])])
