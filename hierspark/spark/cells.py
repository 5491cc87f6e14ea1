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

    pinned = cluster.pin(cells)
    tasks = max(cluster.cores, pinned.count() * classifiers // _CELLS_IN_A_TASK)
    parts = pinned.repartition(tasks, "label")
    return _on_executors(cluster, parts, _whole, is_wide=tasks > _MERGING_TASKS)


def row_reducer(cluster: Cluster, rows: DataFrame, most_rows: int) -> Reduce:
    """Rows stay where they are, and pass in parts of `most_rows`. A label may be in many parts."""

    def cut(batches: Iterator[Columns]) -> Iterator[list[Columns]]:
        # A part's result can be as large as a small batch, so several batches make a part.
        part: list[Columns] = []
        size = 0
        for batch in arrow.slices(batches, most_rows):
            if size + len(batch[0]) > most_rows:
                yield part
                part, size = [], 0
            part.append(batch)
            size += len(batch[0])
        yield part

    return _on_executors(cluster, rows, cut, is_wide=True)


def _whole(batches: Iterator[Columns]) -> Iterator[list[Columns]]:
    yield list(batches)


def _on_executors(
    cluster: Cluster,
    frame: DataFrame,
    cut: Callable[[Iterator[Columns]], Iterator[list[Columns]]],
    is_wide: bool,
) -> Reduce:
    names = frame.columns

    def on_executors(function: Callable[[pa.Table], R]) -> R:
        shared = cluster.share(function)

        def apply(batches: Iterator[Columns]) -> Iterator[Columns]:
            parts = (
                [pa.table(list(each), names) for each in part] for part in cut(batches) if part
            )
            return _packed(_merged(shared.get()(pa.concat_tables(part)) for part in parts))

        def combine(batches: Iterator[Columns]) -> Iterator[Columns]:
            return _packed(_merged(each for (column,) in batches for each in _unpacked(column)))

        results = TaskTable(frame, apply, _RESULTS).frame()
        if is_wide:
            results = TaskTable(results.repartition(_MERGING_TASKS), combine, _RESULTS).frame()
        return _merged(_unpacked(arrow.collect(results)["result"]))  # type: ignore[no-any-return]

    return on_executors


def _packed(result: object) -> Iterator[Columns]:
    if result is not None:
        yield [pa.array([pickle.dumps(result)], pa.binary())]


def _unpacked(results: Iterable[pa.BinaryScalar]) -> Iterator[Any]:
    return (pickle.loads(result.as_buffer()) for result in results)


def _merged(results: Iterator[Any]) -> Any:
    return reduce(merge, results, next(results, None))
