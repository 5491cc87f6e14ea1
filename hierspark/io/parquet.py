"""Writing batches as a Parquet file, quickly where a column is a dense matrix.

Parquet stores two *levels* beside each element of a list, and pyarrow spends most of its time on
working them out one by one. In a matrix they are the same for every row. So pyarrow encodes each
batch with its matrices left empty, and their pages are made here and put in the gaps.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.io import thrift

_MAGIC, _CODEC = b"PAR1", "snappy"
_MIN_WIDTH = 32
_CELLS_IN_A_PAGE = 2**18  # the usual megabyte
_SAMPLE_BYTES, _MAX_PACKED_FRACTION = 2**18, 0.9

# Field numbers and constants of the format's parquet.thrift.
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_CHUNKS, _GROUP_BYTES, _GROUP_START, _GROUP_STORED_BYTES, _GROUP_ORDINAL = 1, 2, 5, 6, 7
_CHUNK_UNUSED_OFFSET, _CHUNK_COLUMN = 2, 3
_PATH, _VALUES, _BYTES, _STORED_BYTES, _DATA_START, _DICTIONARY_START = 3, 5, 6, 7, 9, 11
_COLUMN_CODEC = 4
_DATA_PAGE, _PLAIN, _RUNS, _UNCOMPRESSED = 0, 0, 3, 0


def pyarrow_writer(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    """A writer without dictionaries and statistics for lists, where they only cost time."""
    flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
    return pq.ParquetWriter(
        sink,
        schema,
        compression=_CODEC,
        use_dictionary=flat,
        write_statistics=flat,
        write_batch_size=2**16,
    )


class BatchWriter:
    """Writes a row group for each batch, to a `sink` that has ``write`` and ``tell``."""

    def __init__(self, sink: Any, schema: pa.Schema) -> None:
        self._sink, self._schema = sink, schema
        self._plain: pq.ParquetWriter | None = None
        self._footer: thrift.Struct | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        """Add a batch, which must not be empty. The first decides who lays out the file."""
        if self._footer is not None:
            self._footer[_FILE_GROUPS] += _write_group(self._sink, batch)[_FILE_GROUPS]
            self._footer[_FILE_ROWS] += batch.num_rows
        elif self._plain is None and _matrices(batch):
            self._sink.write(_MAGIC)
            self._footer = _write_group(self._sink, batch)
        else:
            self._plain = self._plain or pyarrow_writer(self._sink, self._schema)
            self._plain.write_batch(batch)

    def close(self) -> None:
        """Write the footer."""
        if self._plain is not None:
            self._plain.close()
        elif self._footer is not None:
            encoded = thrift.encode(self._footer)
            self._sink.write(encoded + _length(encoded) + _MAGIC)


def _matrices(batch: pa.RecordBatch) -> dict[str, np.ndarray]:
    """The columns of float32 lists that have one length and no nulls."""
    found = {}
    for field, column in zip(batch.schema, batch.columns, strict=True):
        if field.type == pa.list_(pa.float32()) and field.nullable and not column.null_count:
            values, lengths = column.flatten(), np.diff(column.offsets)
            if lengths.min() == lengths.max() >= _MIN_WIDTH and not values.null_count:
                found[field.name] = values.to_numpy().reshape(len(column), -1)
    return found


def _write_group(sink: pa.NativeFile, batch: pa.RecordBatch) -> thrift.Struct:
    """Write the pages of `batch`, and return the footer of a file that had no others."""
    matrices = _matrices(batch)
    body, footer = _encoded(batch, emptied=matrices)
    (group,) = footer[_FILE_GROUPS]
    group[_GROUP_START] = sink.tell()
    for chunk in group[_GROUP_CHUNKS]:
        column, chunk[_CHUNK_UNUSED_OFFSET] = chunk[_CHUNK_COLUMN], 0
        if (name := column[_PATH][0].decode()) in matrices:
            _write_matrix(sink, matrices[name], column)
        else:
            _copy_pages(sink, body, column)
    group[_GROUP_BYTES] = sum(chunk[_CHUNK_COLUMN][_BYTES] for chunk in group[_GROUP_CHUNKS])
    group[_GROUP_STORED_BYTES] = sink.tell() - group[_GROUP_START]
    group.pop(_GROUP_ORDINAL, None)
    return footer


def _encoded(batch: pa.RecordBatch, emptied: Iterable[str]) -> tuple[pa.Buffer, thrift.Struct]:
    """pyarrow's file of `batch` with empty lists in some columns, and its footer."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    no_cells = np.zeros(len(batch) + 1, np.int32)
    for name in emptied:
        columns[name] = pa.ListArray.from_arrays(no_cells, columns[name].values[:0])
    stream = pa.BufferOutputStream()
    with pyarrow_writer(stream, batch.schema) as writer:
        writer.write_batch(pa.record_batch([*columns.values()], schema=batch.schema), len(batch))
    file = stream.getvalue()
    length = int.from_bytes(file[-8:-4].to_pybytes(), "little")
    return file, thrift.decode(file[-8 - length : -8].to_pybytes())


def _copy_pages(sink: pa.NativeFile, body: pa.Buffer, column: thrift.Struct) -> None:
    starts = column.keys() & {_DICTIONARY_START, _DATA_START}
    start = min(column[field] for field in starts)
    for field in starts:
        column[field] += sink.tell() - start
    sink.write(body[start : start + column[_STORED_BYTES]])


def _write_matrix(sink: pa.NativeFile, matrix: np.ndarray, column: thrift.Struct) -> None:
    for field in [field for field in column if field > _DATA_START]:  # facts of the empty lists
        del column[field]
    column.update({_VALUES: matrix.size, _DATA_START: sink.tell(), _BYTES: 0})
    pages = list(_pages(matrix))
    # Means of several scans are nearly random bits, which Snappy would only copy.
    sample = pages[0][1][:_SAMPLE_BYTES]
    if not (compresses := len(pa.compress(sample, _CODEC)) < _MAX_PACKED_FRACTION * len(sample)):
        column[_COLUMN_CODEC] = _UNCOMPRESSED
    for levels, values in pages:
        size, parts = len(levels) + len(values), [levels, values]
        if compresses:
            parts = [pa.compress(b"".join(parts), _CODEC)]
        content = thrift.Struct({1: len(values) // matrix.itemsize, 2: _PLAIN, 3: _RUNS, 4: _RUNS})
        header = thrift.encode(
            thrift.Struct({1: _DATA_PAGE, 2: size, 3: sum(map(len, parts)), 5: content})
        )
        for part in (header, *parts):
            sink.write(part)
        column[_BYTES] += len(header) + size
    column[_STORED_BYTES] = sink.tell() - column[_DATA_START]


def _pages(matrix: np.ndarray) -> Iterator[tuple[bytes, pa.Buffer]]:
    """Each page's two kinds of level, and its values."""
    width = matrix.shape[1]
    new_row, same_row, present = 0, 1, 3  # a nullable value in a nullable list is three deep
    row_levels, step = _run(new_row, 1) + _run(same_row, width - 1), _CELLS_IN_A_PAGE // width or 1
    for start in range(0, len(matrix), step):
        rows = matrix[start : start + step]
        repetition, definition = row_levels * len(rows), _run(present, rows.size)
        levels = _length(repetition) + repetition + _length(definition) + definition
        yield levels, pa.py_buffer(rows)


def _run(level: int, count: int) -> bytes:
    return thrift.varint(count << 1) + bytes([level])


def _length(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little")
