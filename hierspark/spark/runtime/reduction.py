"""Reducing a table of counts by label, on the driver if it fits there."""

import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame

from hierspark.compute.reduction import Reduce, in_parts
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, merged, to_records, total

R = TypeVar("R")

MAX_CELLS_ON_DRIVER = 1_500_000
_CELLS_IN_A_PART = 250_000
# A task's result has a size that follows the nodes, so it should stand for many cells.
_CELLS_IN_A_TASK = 1_000_000


def reducer(cluster: Cluster, cells: DataFrame, classifiers: int = 1) -> Reduce:
    """Few cells come to the driver. Many stay on the executors, and only their sums come."""
    most, part_cells = MAX_CELLS_ON_DRIVER // classifiers, max(_CELLS_IN_A_PART // classifiers, 1)
    table = arrow.collect(cells.limit(most + 1))
    if table.num_rows <= most:
        return in_parts(table, part_cells)

    persisted, cores = cluster.persist(cells), cluster.cores
    tasks = cores * (1 + persisted.count() * classifiers // (_CELLS_IN_A_TASK * cores))
    reduce = _on_executors(cluster, persisted.repartition(tasks, "label"), _whole, tasks)
    return lambda function: reduce(lambda table: in_parts(table, part_cells)(function))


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

    return _on_executors(cluster, rows, cut, sys.maxsize)


def _whole(batches: Iterator[Columns]) -> Iterator[list[Columns]]:
    yield list(batches)


def _on_executors(
    cluster: Cluster,
    frame: DataFrame,
    cut: Callable[[Iterator[Columns]], Iterator[list[Columns]]],
    tasks: int,
) -> Reduce:
    names = frame.columns

    def on_executors(function: Callable[[pa.Table], R]) -> R:
        shared = cluster.broadcast(function)

        def apply(batches: Iterator[Columns]) -> Keyed:
            parts = (
                [pa.table(list(each), names) for each in part] for part in cut(batches) if part
            )
            return merged((0, shared.get()(pa.concat_tables(part))) for part in parts)

        return total(to_records(frame, apply), tasks)

    return on_executors
