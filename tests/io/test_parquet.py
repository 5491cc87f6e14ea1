"""Files with spliced matrices are the files that pyarrow would have written."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierspark.io import thrift
from hierspark.io.parquet import BatchWriter

FLOATS = pa.list_(pa.float32())


def lists(rows, width):
    values = np.random.default_rng(rows).standard_normal(rows * width).astype(np.float32)
    return pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * width, values)


def batch_with(costs):
    rows = len(costs)
    columns = {
        "id": pa.array([f"é{row}" for row in range(rows)]),
        "costs": costs,
        "costs.list": pa.array([{"a": [1.5, None], "b": row % 2 == 0} for row in range(rows)]),
        "none": pa.nulls(rows, pa.int64()),
        "when": pa.array([datetime(2020, 1, 1)] * rows),
        "price": pa.array([Decimal("-1.25")] * rows),
        "small": pa.array([-3] * rows, pa.int8()),
        "map": pa.array([[("k", 1)]] * rows, pa.map_(pa.string(), pa.int32())),
        "more": lists(rows, 40).cast(pa.list_(pa.field("element", pa.float32()))),
    }
    return pa.record_batch(list(columns.values()), list(columns), metadata={"key": "value"})


def written(batches):
    sink = pa.BufferOutputStream()
    writer = BatchWriter(sink, batches[0].schema)
    for batch in batches:
        writer.write(batch)
    writer.close()
    return sink.getvalue()


def assert_same_as_pyarrow(batches):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_batches(batches), sink)
    ours, theirs = pq.read_table(written(batches)), pq.read_table(sink.getvalue())
    assert ours.equals(theirs, check_metadata=True)


@given(
    st.lists(st.integers(1, 300), min_size=1, max_size=3), st.integers(0, 700), st.integers(0, 3)
)
def test_matrices_of_any_shape_are_read_back(sizes, width, skipped):
    assert_same_as_pyarrow([batch_with(lists(rows + skipped, width)[skipped:]) for rows in sizes])


def test_rows_wider_than_a_page_and_many_row_groups():
    assert_same_as_pyarrow([batch_with(lists(2, 270_001))] * 17)


@pytest.mark.parametrize("odd", [None, [], [1.0] * 49, [None] + [1.0] * 49])
def test_a_batch_that_is_no_matrix_may_come_first_or_later(odd):
    irregular = batch_with(pa.array([[2.0] * 50, odd], FLOATS))
    assert_same_as_pyarrow([batch_with(lists(3, 50)), irregular])
    assert_same_as_pyarrow([irregular, batch_with(lists(3, 50))])


def test_the_footer_accounts_for_every_byte_and_keeps_the_statistics():
    file = written([batch_with(lists(rows, 1000)) for rows in (200, 7)])
    footer, position = pq.read_metadata(pa.BufferReader(file)), 4
    for group in map(footer.row_group, range(2)):
        columns = list(map(group.column, range(group.num_columns)))
        for column in columns:
            assert (column.dictionary_page_offset or column.data_page_offset) == position
            position += column.total_compressed_size
        assert columns[0].statistics.min == "é0"
        assert columns[1].num_values == 1000 * group.num_rows
        assert group.total_byte_size == sum(column.total_uncompressed_size for column in columns)
    assert position + footer.serialized_size + 8 == len(file)


def test_pyarrows_footer_is_encoded_again_byte_for_byte():
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_batches([batch_with(lists(40, 3))]), sink, row_group_size=2)
    file = sink.getvalue().to_pybytes()
    footer = file[-8 - int.from_bytes(file[-8:-4], "little") : -8]
    assert thrift.encode(thrift.decode(footer)) == footer


def test_negative_numbers_and_distant_fields():
    struct = thrift.Struct({1: -(2**31), 40: thrift.Struct({300: -1})})
    assert thrift.decode(thrift.encode(struct)) == struct
