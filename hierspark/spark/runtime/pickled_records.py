"""Python objects as binary cells, which the JVM moves without ever unpacking them."""

import os
import pickle
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.compute.reduction import merge_all
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import context

_SCHEMA = arrow.schema_of(key=T.IntegerType(), parcel=T.BinaryType())
_PIECE_BYTES = 2**13
_PIECE = "<x12sII"  # a zero, as no pickle starts; the parcel; piece i of n
_MAX_PARTS_ON_DRIVER = 4
_MAX_ROW_BYTES = 2**23  # Connect never splits a row, and refuses a message of over 128 MiB
Keyed = Iterable[tuple[int, Any]]


def to_records(
    source: DataFrame, task: Callable[[Iterator[Columns]], Keyed], is_large: bool = False
) -> DataFrame:
    """(key, parcel) for each keyed object that `task` makes from a partition's batches.

    `is_large` says that a partition of the result may not fit in memory. Spark 3 sends 10,000
    cells to Python at once, whatever their size, so there such parcels travel in small pieces.
    """
    in_pieces = is_large and source.sparkSession.version.startswith("3.")

    def pack(batches: Iterator[Columns]) -> Iterator[Columns]:
        for key, content in task(batches):
            data = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
            if not in_pieces:
                yield [pa.array([key], pa.int32()), pa.array([data], pa.binary())]
                continue
            name, starts = os.urandom(12), range(0, len(data), _PIECE_BYTES)
            pieces = [
                struct.pack(_PIECE, name, number, len(starts)) + data[start : start + _PIECE_BYTES]
                for number, start in enumerate(starts)
            ]
            yield [pa.array([key] * len(pieces), pa.int32()), pa.array(pieces, pa.binary())]

    return TaskTable(source, pack, _SCHEMA).frame()


def unpickled(batches: Iterable[Columns]) -> Iterator[tuple[int, Any]]:
    """The keyed objects in batches of parcels, whose pieces may come in any order."""
    waiting: dict[bytes, dict[int, pa.Buffer]] = defaultdict(dict)
    for keys, cells in batches:
        for key, cell in zip(keys.to_pylist(), cells, strict=True):
            data = cell.as_buffer()
            if data[0] == pickle.PROTO[0]:
                yield key, pickle.loads(data)
                continue
            name, number, count = struct.unpack_from(_PIECE, data)
            waiting[name][number] = data[struct.calcsize(_PIECE) :]
            if len(waiting[name]) == count:
                pieces = waiting.pop(name)
                yield key, pickle.loads(b"".join(pieces[at] for at in range(count)))


def by_key(keyed: Keyed) -> Iterator[tuple[int, Iterator[Any]]]:
    """Each key's objects. Those of the first key, usually the only one, are streamed, not held."""
    rest: dict[int, list[Any]] = defaultdict(list)

    def only(key: int, pairs: Keyed) -> Iterator[Any]:
        for other, content in pairs:
            if other == key:
                yield content
            else:
                rest[other].append(content)

    pairs = iter(keyed)
    for first in islice(pairs, 1):
        yield first[0], only(first[0], chain([first], pairs))
    yield from ((key, iter(contents)) for key, contents in rest.items())


def map_records(records: DataFrame, task: Callable[[Keyed], Keyed]) -> DataFrame:
    """Apply `task` to the objects of each partition."""
    return to_records(records, lambda batches: task(unpickled(batches)))


def total(results: DataFrame, tasks: int) -> Any:
    """The merge of the parcels of some `tasks`, in two steps if the driver would get too many."""
    if tasks > _MAX_PARTS_ON_DRIVER:
        results = map_records(results.repartition(_MAX_PARTS_ON_DRIVER), merged)
    return merge_all(_collected(results))


def merged(results: Keyed) -> Keyed:
    """A partition's results as one, for `total`."""
    if (result := merge_all(content for _, content in results)) is not None:
        yield 0, result


def collect_records(records: DataFrame) -> list[Any]:
    """The objects, on the driver."""
    return list(_collected(records))


def _collected(records: DataFrame) -> Iterator[Any]:
    """The objects on the driver, each unpickled only when it is asked for."""
    is_classic = context(records.sparkSession) is not None
    batches = [arrow.collect(records).columns] if is_classic else _collect_in_slices(records)
    return (content for _, content in unpickled(batches))


def _collect_in_slices(records: DataFrame) -> Iterator[Columns]:
    """A batch for each parcel. The server slices them, so no shuffle can part a parcel's slices."""
    starts = f"sequence(1, length(parcel), {_MAX_ROW_BYTES})"
    slices = F.expr(f"transform({starts}, start -> substring(parcel, start, {_MAX_ROW_BYTES}))")
    table = arrow.collect(records.select("key", F.posexplode(slices).alias("number", "slice")))
    firsts = [at for at, number in enumerate(table["number"].to_pylist()) if number == 0]
    for first, end in pairwise([*firsts, table.num_rows]):
        data = b"".join(cell.as_buffer() for cell in table["slice"][first:end])
        yield [table["key"][first : first + 1], pa.array([data], pa.binary())]
