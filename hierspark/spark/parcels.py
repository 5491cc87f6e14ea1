"""Python objects as binary cells, which the JVM moves without ever unpacking them."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from hierspark.spark import arrow
from hierspark.spark.arrow import Columns, TaskTable

_PARCELS = arrow.schema_of(key=T.IntegerType(), parcel=T.BinaryType())
_PIECE_BYTES = 2**13
Keyed = Iterable[tuple[int, Any]]


def to_parcels(
    source: DataFrame, task: Callable[[Iterator[Columns]], Keyed], in_pieces: bool = False
) -> DataFrame:
    """(key, parcel) for each keyed object that `task` makes from a partition's batches.

    Spark 3 sends 10,000 cells to Python at once, whatever their size. There a partition of
    unbounded size needs its parcels `in_pieces`, of which only the last has the key. Pieces must
    stay in order, so they may be cached but not shuffled.
    """

    def pack(batches: Iterator[Columns]) -> Iterator[Columns]:
        for key, content in task(batches):
            data = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
            size = _PIECE_BYTES if in_pieces else len(data)
            pieces = [data[start : start + size] for start in range(0, len(data), size)]
            yield [
                pa.array([None] * (len(pieces) - 1) + [key], pa.int32()),
                pa.array(pieces, pa.binary()),
            ]

    return TaskTable(source, pack, _PARCELS).frame()


def opened(batches: Iterable[Columns]) -> Iterator[tuple[int, Any]]:
    """The keyed objects in batches of parcels."""
    pieces = []
    for keys, parcels in batches:
        for key, piece in zip(keys.to_pylist(), parcels, strict=True):
            pieces.append(piece.as_buffer())
            if key is not None:
                yield key, pickle.loads(b"".join(pieces) if len(pieces) > 1 else pieces[0])
                pieces = []


def map_parcels(parcels: DataFrame, task: Callable[[Keyed], Keyed]) -> DataFrame:
    """Apply `task` to the objects of each partition."""
    return to_parcels(parcels, lambda batches: task(opened(batches)))


def collect_parcels(parcels: DataFrame) -> list[Any]:
    """The objects, on the driver."""
    return [content for _, content in opened([arrow.collect(parcels).columns])]
