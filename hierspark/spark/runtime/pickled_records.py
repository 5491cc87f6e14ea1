"""Moving Python objects through Spark, as RDDs would if Spark Connect had them.

A *record* is a Python object with an integer key. A DataFrame of records has the columns ``key``
and ``data``, the pickled object, which the JVM moves without unpacking it. Repartition it by
``key`` to bring records together.
"""

import os
import pickle
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.compute.reduction import merge_all
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import context

Keyed = Iterable[tuple[int, Any]]  # records, as (key, object)

_SCHEMA = arrow.schema_of(key=T.IntegerType(), data=T.BinaryType())
_PIECE_BYTES = 2**13
# A zero byte, with which no pickle starts; the record's random id; the piece's number; the number
# of pieces.
_PIECE_HEADER = struct.Struct("<x12sII")
_MAX_PARTS_ON_DRIVER = 4
_MAX_ROW_BYTES = 2**23  # Connect never splits a row, and refuses a message of over 128 MiB


def to_records(
    source: DataFrame, task: Callable[[Iterator[Columns]], Keyed], is_large: bool = False
) -> DataFrame:
    """Build a lazy DataFrame of the records that `task` makes from each partition.

    Parameters
    ----------
    source : DataFrame
        The input.
    task : callable
        Takes a partition's batches, each a list of Arrow arrays, and yields (key, object).
    is_large : bool, default=False
        Whether a partition of the result may not fit in memory. Spark 3 sends 10,000 rows to
        Python at once, whatever their size, so there each record is cut into small pieces.
    """
    in_pieces = is_large and source.sparkSession.version.startswith("3.")

    def pickle_records(batches: Iterator[Columns]) -> Iterator[Columns]:
        for key, value in task(batches):
            data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            rows = _cut_into_pieces(data) if in_pieces else [data]
            yield [pa.array([key] * len(rows), pa.int32()), pa.array(rows, pa.binary())]

    return TaskTable(source, pickle_records, _SCHEMA).frame()


def map_records(records: DataFrame, task: Callable[[Keyed], Keyed]) -> DataFrame:
    """Replace the records of each partition by those that `task` makes from them."""
    return to_records(records, lambda batches: task(unpickled(batches)))


def collect_records(records: DataFrame) -> list[Any]:
    """Bring the objects to the driver, without their keys."""
    return list(_collect(records))


def total(records: DataFrame, n_tasks: int) -> Any:
    """Merge all objects into one on the driver. Return None if there are none.

    `n_tasks` is the number of partitions. If it is large, executors merge them into a few first.
    """
    if n_tasks > _MAX_PARTS_ON_DRIVER:
        records = map_records(records.repartition(_MAX_PARTS_ON_DRIVER), merged)
    return merge_all(_collect(records))


def merged(records: Keyed) -> Keyed:
    """Merge a partition's records, if it has any, into one with the key 0."""
    if (result := merge_all(value for _, value in records)) is not None:
        yield 0, result


def unpickled(batches: Iterable[Columns]) -> Iterator[tuple[int, Any]]:
    """Unpickle the records in batches of (key, data). Pieces may come in any order."""
    incomplete: dict[bytes, dict[int, pa.Buffer]] = defaultdict(dict)
    for keys, rows in batches:
        for key, row in zip(keys.to_pylist(), rows, strict=True):
            data = row.as_buffer()
            if data[0] == pickle.PROTO[0]:
                yield key, pickle.loads(data)
                continue
            record_id, number, n_pieces = _PIECE_HEADER.unpack_from(data)
            incomplete[record_id][number] = data[_PIECE_HEADER.size :]
            if len(incomplete[record_id]) == n_pieces:
                pieces = incomplete.pop(record_id)
                yield key, pickle.loads(b"".join(pieces[i] for i in range(n_pieces)))


def by_key(records: Keyed) -> Iterator[tuple[int, Iterator[Any]]]:
    """Group records by key. Exhaust each group before asking for the next.

    The objects of the first key, which is usually the only one, are streamed. The others wait in
    memory.
    """
    waiting: dict[int, list[Any]] = defaultdict(list)

    def stream(wanted_key: int, records: Keyed) -> Iterator[Any]:
        for key, value in records:
            if key == wanted_key:
                yield value
            else:
                waiting[key].append(value)

    records = iter(records)
    if first := next(records, None):
        yield first[0], stream(first[0], chain([first], records))
    for key, values in waiting.items():
        yield key, iter(values)


def _cut_into_pieces(data: bytes) -> list[bytes]:
    record_id, starts = os.urandom(12), range(0, len(data), _PIECE_BYTES)
    return [
        _PIECE_HEADER.pack(record_id, number, len(starts)) + data[start : start + _PIECE_BYTES]
        for number, start in enumerate(starts)
    ]


def _collect(records: DataFrame) -> Iterator[Any]:
    """Bring the records to the driver, and unpickle each object only when it is asked for."""
    is_classic = context(records.sparkSession) is not None
    batches = [arrow.collect(records).columns] if is_classic else _collect_in_slices(records)
    return (value for _, value in unpickled(batches))


def _collect_in_slices(records: DataFrame) -> Iterator[Columns]:
    """Collect records in slices that fit Connect's messages, and yield a batch for each record.

    The server slices them last of all, so a record's slices arrive together and in order.
    """
    starts = f"sequence(1, length(data), {_MAX_ROW_BYTES})"
    slices = F.expr(f"transform({starts}, start -> substring(data, start, {_MAX_ROW_BYTES}))")
    table = arrow.collect(records.select("key", F.posexplode(slices).alias("number", "slice")))
    first_rows = [row for row, number in enumerate(table["number"].to_pylist()) if number == 0]
    for first, end in pairwise([*first_rows, table.num_rows]):
        data = b"".join(piece.as_buffer() for piece in table["slice"][first:end])
        yield [table["key"][first : first + 1], pa.array([data], pa.binary())]
