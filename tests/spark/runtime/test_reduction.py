"""Summing a function over the parts of a DataFrame."""

import pyarrow as pa
import pytest

from hierspark.spark.runtime import reduction


@pytest.mark.parametrize(
    ("batch_rows", "part_rows"), [([], None), ([1, 2, 1, 3], (4, 3)), ([9, 3], (4, 4, 4))]
)
def test_small_batches_are_joined_and_large_ones_cut(batch_rows, part_rows):
    batches = (pa.table({"id": range(n_rows)}) for n_rows in batch_rows)
    assert reduction._sum_in_order(4, lambda part: (part.num_rows,), batches) == part_rows
