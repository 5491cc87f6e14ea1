"""Pickled results on their way to the driver."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hierspark.spark.runtime import arrow, pickled_records


@pytest.mark.portable
def test_a_result_larger_than_a_message_of_connect_arrives(spark, monkeypatch):
    is_connect, largest_cells, collect = os.environ.get("HIERSPARK_TEST_SPARK"), [], arrow.collect
    sizes = [1, (140 if is_connect else 10) * 2**20 // 4, 3]

    def watched(frame):
        table = collect(frame)
        largest_cells.append(max(cell.as_buffer().size for cell in table.columns[-1]))
        return table

    def task(batches):
        for (ids,) in batches:
            yield from ((0, np.arange(sizes[at], dtype=np.int32)) for at in ids.to_pylist())

    monkeypatch.setattr(arrow, "collect", watched)
    results = pickled_records.collect_records(
        pickled_records.to_records(spark.range(3, numPartitions=2), task)
    )
    for result, size in zip(results, sizes, strict=True):
        assert_array_equal(result, np.arange(size, dtype=np.int32))
    # Since 4.1 a server cuts up large messages itself, so arriving proves too little.
    assert max(largest_cells) < 128 * 2**20
