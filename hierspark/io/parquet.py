"""Writing record batches to a Parquet file, quickly where a column is a dense matrix.

A Parquet file is a sequence of *row groups* and a *footer* that describes them. A row group has a
*chunk* for each column, and a chunk is a sequence of *pages*. Beside each element of a list, a
page stores two *levels*: the repetition level says whether the element starts a row, and the
definition level whether it is null.

pyarrow spends most of its time on computing those levels one by one, which makes it 3 to 5 times
slower than this module on a cost matrix with 1,111 columns. In a matrix, every row has the same
levels. So pyarrow encodes each batch with empty lists in place of its matrices, and this module
splices in pages of its own and corrects the footer. The result is an ordinary Parquet file.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.io import thrift

_MAGIC = b"PAR1"  # the first and the last bytes of a Parquet file
_CODEC = "snappy"
_MIN_MATRIX_WIDTH = 32
_VALUES_PER_PAGE = 2**18  # one megabyte of float32, the usual size of a page
# A matrix is compressed only if a sample of it shrinks to less than this fraction of its size.
_MAX_COMPRESSED_FRACTION = 0.9
_SAMPLE_BYTES = 2**18

# Field numbers of the structs in the format's parquet.thrift.
# FileMetaData, the footer:
_FILE_ROWS, _FILE_GROUPS = 3, 4
# RowGroup:
_GROUP_CHUNKS, _GROUP_BYTES, _GROUP_START, _GROUP_STORED_BYTES, _GROUP_ORDINAL = 1, 2, 5, 6, 7
# ColumnChunk:
_CHUNK_UNUSED_OFFSET, _CHUNK_COLUMN = 2, 3
# ColumnMetaData, in which _BYTES is the size before compression and _STORED_BYTES that after it:
_PATH, _COLUMN_CODEC, _VALUES, _BYTES, _STORED_BYTES = 3, 4, 5, 6, 7
_DATA_START, _DICTIONARY_START = 9, 11
# Values of its enums PageType, Encoding (two) and CompressionCodec:
_DATA_PAGE, _PLAIN, _RUN_LENGTH, _UNCOMPRESSED = 0, 0, 3, 0


def pyarrow_writer(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    """Create pyarrow's writer. Lists get no dictionaries or statistics, which only cost time."""
    flat_columns = [field.name for field in schema if not pa.types.is_nested(field.type)]
    return pq.ParquetWriter(
        sink,
        schema,
        compression=_CODEC,
        use_dictionary=flat_columns,
        write_statistics=flat_columns,
        write_batch_size=2**16,
    )


class BatchWriter:
    """A writer of one Parquet file, with a row group for each batch.

    If the first batch has a matrix column, the file is spliced. Otherwise pyarrow writes all of it.

    Parameters
    ----------
    sink : file-like
        The destination, which needs the methods `write` and `tell` and the attribute `closed`.
    schema : pyarrow.Schema
        The schema of every batch.
    """

    def __init__(self, sink: Any, schema: pa.Schema) -> None:
        self._sink = sink
        self._schema = schema
        self._pyarrow_writer: pq.ParquetWriter | None = None
        self._footer: thrift.Struct | None = None  # of a spliced file, so far

    def write(self, batch: pa.RecordBatch) -> None:
        """Append a batch, which must not be empty."""
        if self._footer is not None:
            self._footer[_FILE_GROUPS] += _write_row_group(self._sink, batch)[_FILE_GROUPS]
            self._footer[_FILE_ROWS] += batch.num_rows
        elif self._pyarrow_writer is None and _find_matrices(batch):
            self._sink.write(_MAGIC)
            self._footer = _write_row_group(self._sink, batch)
        else:
            self._pyarrow_writer = self._pyarrow_writer or pyarrow_writer(self._sink, self._schema)
            self._pyarrow_writer.write_batch(batch)

    def close(self) -> None:
        """Write the footer, which completes the file."""
        if self._pyarrow_writer is not None:
            self._pyarrow_writer.close()
        elif self._footer is not None:
            encoded = thrift.encode(self._footer)
            self._sink.write(encoded + _encode_length(encoded) + _MAGIC)


def _find_matrices(batch: pa.RecordBatch) -> dict[str, np.ndarray]:
    """Return, as 2-D arrays, the columns of wide float32 lists with one length and no nulls."""
    matrices = {}
    for field, column in zip(batch.schema, batch.columns, strict=True):
        if field.type == pa.list_(pa.float32()) and field.nullable and not column.null_count:
            values = column.flatten()
            lengths = np.diff(column.offsets)
            if lengths.min() == lengths.max() >= _MIN_MATRIX_WIDTH and not values.null_count:
                matrices[field.name] = values.to_numpy().reshape(len(column), -1)
    return matrices


def _write_row_group(sink: pa.NativeFile, batch: pa.RecordBatch) -> thrift.Struct:
    """Write a batch as a row group, and return the footer of a file with only that row group."""
    matrices = _find_matrices(batch)
    file, footer = _encode_with_pyarrow(batch, emptied=matrices)
    (group,) = footer[_FILE_GROUPS]
    group[_GROUP_START] = sink.tell()
    for chunk in group[_GROUP_CHUNKS]:
        chunk[_CHUNK_UNUSED_OFFSET] = 0
        column = chunk[_CHUNK_COLUMN]
        name = column[_PATH][0].decode()
        if name in matrices:
            _write_matrix(sink, matrices[name], column)
        else:
            _copy_pages(sink, file, column)
    group[_GROUP_BYTES] = sum(chunk[_CHUNK_COLUMN][_BYTES] for chunk in group[_GROUP_CHUNKS])
    group[_GROUP_STORED_BYTES] = sink.tell() - group[_GROUP_START]
    group.pop(_GROUP_ORDINAL, None)
    return footer


def _encode_with_pyarrow(
    batch: pa.RecordBatch, emptied: Iterable[str]
) -> tuple[pa.Buffer, thrift.Struct]:
    """Encode a batch with empty lists in the `emptied` columns; return the file and its footer."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    zero_offsets = np.zeros(len(batch) + 1, np.int32)
    for name in emptied:
        columns[name] = pa.ListArray.from_arrays(zero_offsets, columns[name].values[:0])
    stream = pa.BufferOutputStream()
    with pyarrow_writer(stream, batch.schema) as writer:
        writer.write_batch(pa.record_batch([*columns.values()], schema=batch.schema), len(batch))
    file = stream.getvalue()
    # A file ends with its footer, four bytes for the footer's length, and four magic bytes.
    footer_length = int.from_bytes(file[-8:-4].to_pybytes(), "little")
    return file, thrift.decode(file[-8 - footer_length : -8].to_pybytes())


def _copy_pages(sink: pa.NativeFile, file: pa.Buffer, column: thrift.Struct) -> None:
    """Copy a column's pages from pyarrow's file, and update their offsets in `column`."""
    offset_fields = column.keys() & {_DICTIONARY_START, _DATA_START}
    start = min(column[field] for field in offset_fields)
    for field in offset_fields:
        column[field] += sink.tell() - start
    sink.write(file[start : start + column[_STORED_BYTES]])


def _write_matrix(sink: pa.NativeFile, matrix: np.ndarray, column: thrift.Struct) -> None:
    """Write the pages of a matrix, and update the metadata in `column` to describe them."""
    # The later fields, such as statistics, describe the empty lists that pyarrow encoded.
    for field in [field for field in column if field > _DATA_START]:
        del column[field]
    column.update({_VALUES: matrix.size, _DATA_START: sink.tell(), _BYTES: 0})
    pages = list(_split_into_pages(matrix))
    # Costs that average several scans are nearly random bits, which Snappy would only copy.
    sample = pages[0][1][:_SAMPLE_BYTES]
    compresses = len(pa.compress(sample, _CODEC)) < _MAX_COMPRESSED_FRACTION * len(sample)
    if not compresses:
        column[_COLUMN_CODEC] = _UNCOMPRESSED
    for levels, values in pages:
        size = len(levels) + len(values)
        parts = (
            [pa.compress(b"".join([levels, values]), _CODEC)] if compresses else [levels, values]
        )
        header = _page_header(len(values) // matrix.itemsize, size, sum(map(len, parts)))
        for part in (header, *parts):
            sink.write(part)
        column[_BYTES] += len(header) + size
    column[_STORED_BYTES] = sink.tell() - column[_DATA_START]


def _page_header(n_values: int, size: int, stored_size: int) -> bytes:
    """Encode the PageHeader of a page with plain values and run-length encoded levels."""
    data_header = thrift.Struct({1: n_values, 2: _PLAIN, 3: _RUN_LENGTH, 4: _RUN_LENGTH})
    return thrift.encode(thrift.Struct({1: _DATA_PAGE, 2: size, 3: stored_size, 5: data_header}))


def _split_into_pages(matrix: np.ndarray) -> Iterator[tuple[bytes, pa.Buffer]]:
    """Yield the encoded levels and the values of each page. A page holds whole rows."""
    width = matrix.shape[1]
    new_row, same_row = 0, 1  # repetition levels
    not_null = 3  # the definition level of a nullable value in a nullable list
    row_repetition = _encode_run(new_row, 1) + _encode_run(same_row, width - 1)
    rows_per_page = max(_VALUES_PER_PAGE // width, 1)
    for start in range(0, len(matrix), rows_per_page):
        rows = matrix[start : start + rows_per_page]
        repetition = row_repetition * len(rows)
        definition = _encode_run(not_null, rows.size)
        levels = _encode_length(repetition) + repetition + _encode_length(definition) + definition
        yield levels, pa.py_buffer(rows)


def _encode_run(level: int, count: int) -> bytes:
    """Encode `count` repeats of a level in Parquet's run-length encoding."""
    return thrift.varint(count << 1) + bytes([level])


def _encode_length(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little")
