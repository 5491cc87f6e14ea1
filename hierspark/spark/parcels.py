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
Keyed = Iterable[tuple[int, Any]]


def to_parcels(source: DataFrame, task: Callable[[Iterator[Columns]], Keyed]) -> DataFrame:
    """(key, parcel) for each keyed object that `task` makes from a partition's batches."""

    def pack(batches: Iterator[Columns]) -> Iterator[Columns]:
        for key, content in task(batches):
            data = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
            yield [pa.array([key], pa.int32()), pa.array([data], pa.binary())]

    return TaskTable(source, pack, _PARCELS).frame()


def opened(batches: Iterable[Columns]) -> Iterator[tuple[int, Any]]:
    """The keyed objects in batches of parcels."""
    for keys, parcels in batches:
        for key, parcel in zip(keys.to_pylist(), parcels, strict=True):
            yield key, pickle.loads(parcel.as_buffer())


def map_parcels(parcels: DataFrame, task: Callable[[Keyed], Keyed]) -> DataFrame:
    """Apply `task` to the objects of each partition."""
    return to_parcels(parcels, lambda batches: task(opened(batches)))


def collect_parcels(parcels: DataFrame) -> list[Any]:
    """The objects, on the driver."""
    return [content for _, content in opened([arrow.collect(parcels).columns])]
