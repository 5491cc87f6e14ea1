"""Reducing a table of counts by label, on the driver if it fits there."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from hierspark.core.reduction import Reduce, merge
from hierspark.spark import arrow
from hierspark.spark.arrow import Columns, TaskTable
from hierspark.spark.cluster import Cluster

R = TypeVar("R")

MOST_CELLS_ON_DRIVER = 1_500_000
_CELLS_IN_A_TASK = 250_000
_MERGING_TASKS = 8
_RESULTS = arrow.schema_of(result=T.BinaryType())


def reducer(cluster: Cluster, cells: DataFrame, classifiers: int = 1) -> Reduce:
    """Few cells come to the driver. Many stay on the executors, and only their sums come."""
    most = MOST_CELLS_ON_DRIVER // classifiers
    table = arrow.collect(cells.limit(most + 1))
    if table.num_rows <= most:
        return lambda function: function(table)

    pinned, names = cluster.pin(cells), cells.columns
    tasks = max(cluster.cores, pinned.count() * classifiers // _CELLS_IN_A_TASK)

    def on_executors(function: Callable[[pa.Table], R]) -> R:
        shared = cluster.share(function)

        def apply(batches: Iterator[Columns]) -> Iterator[Columns]:
            if parts := [pa.table(list(batch), names) for batch in batches]:
                yield _packed(shared.get()(pa.concat_tables(parts)))

        def combine(batches: Iterator[Columns]) -> Iterator[Columns]:
            results = (result for (column,) in batches for result in column)
            if (merged := _merged(results)) is not None:
                yield _packed(merged)

        results = TaskTable(pinned.repartition(tasks, "label"), apply, _RESULTS).frame()
        if tasks > _MERGING_TASKS:
            results = TaskTable(results.repartition(_MERGING_TASKS), combine, _RESULTS).frame()
        return _merged(arrow.collect(results)["result"])  # type: ignore[no-any-return]

    return on_executors


def _packed(result: object) -> Columns:
    return [pa.array([pickle.dumps(result)], pa.binary())]


def _merged(results: Iterable[pa.BinaryScalar]) -> Any:
    unpacked = (pickle.loads(result.as_buffer()) for result in results)
    return reduce(merge, unpacked, next(unpacked, None))
