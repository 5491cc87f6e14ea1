"""Summing a function over the parts of a DataFrame.

Both functions here return a `Reduce`. Called with a function of an Arrow table, it applies that
function to every part of the DataFrame and returns the sum of the results.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame

from hierspark.compute.reduction import Reduce, in_parts, merge_all, rows_in_a_part
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, to_records, total

T = TypeVar("T")
_PartFunction = Callable[[pa.Table], Any]

# These count an entry for each group and classifier.
MAX_ENTRIES_ON_DRIVER = 1_500_000
_ENTRIES_IN_A_TASK = 1_000_000  # many, since a task's result is as large as the taxonomy


def reducer(cluster: Cluster, groups: DataFrame, n_classifiers: int = 1, depth: int = 1) -> Reduce:
    """Return a `Reduce` over grouped counts, which keeps the rows of a ``label`` in one part.

    A small table is collected. A large one is cached, and only the sums come to the driver.

    Parameters
    ----------
    cluster : Cluster
        The session, which keeps any cache until it is closed.
    groups : DataFrame
        The result of an aggregation, with a ``label`` column.
    n_classifiers : int, default=1
        The number of columns of predictions. With more of them, fewer rows fit in memory.
    depth : int, default=1
        The depth of the taxonomy, of which the same holds.
    """
    max_rows = MAX_ENTRIES_ON_DRIVER // n_classifiers
    part_rows = rows_in_a_part(depth, n_classifiers)
    table = arrow.collect(groups.limit(max_rows + 1))
    if table.num_rows <= max_rows:
        return in_parts(table, part_rows)

    groups, cores = cluster.persist(groups), cluster.cores
    n_tasks = cores * (1 + groups.count() * n_classifiers // (_ENTRIES_IN_A_TASK * cores))
    by_label = groups.repartition(n_tasks, "label")
    return _ExecutorReduce(cluster, by_label, n_tasks, partial(_sum_by_label, part_rows))


def row_reducer(cluster: Cluster, rows: DataFrame, max_rows: int) -> Reduce:
    """Return a `Reduce` over parts of at most `max_rows` rows, without a shuffle.

    Unlike with `reducer`, the rows of a label may be in many parts.
    """
    n_tasks = sys.maxsize  # unknown, so assume too many for the driver to merge
    return _ExecutorReduce(cluster, rows, n_tasks, partial(_sum_in_order, max_rows))


@dataclass(frozen=True)
class _ExecutorReduce:
    """A `Reduce` that runs `sum_partition` on each of the `n_tasks` partitions of `df`."""

    cluster: Cluster
    df: DataFrame
    n_tasks: int
    sum_partition: Callable[[_PartFunction, Iterator[pa.Table]], Any]

    def __call__(self, function: Callable[[pa.Table], T]) -> T:
        # The task must not refer to self, as a DataFrame cannot be pickled.
        names, sum_partition = self.df.columns, self.sum_partition
        broadcast = self.cluster.broadcast(function)

        def task(batches: Iterator[Columns]) -> Keyed:
            tables = (pa.table(list(batch), names) for batch in batches)
            if (result := sum_partition(broadcast.get(), tables)) is not None:
                yield 0, result

        return total(to_records(self.df, task), self.n_tasks)


def _sum_by_label(part_rows: int, function: _PartFunction, batches: Iterator[pa.Table]) -> Any:
    """Sum `function` over parts that hold whole labels. Return None if there are no rows."""
    tables = list(batches)
    return in_parts(pa.concat_tables(tables), part_rows)(function) if tables else None


def _sum_in_order(max_rows: int, function: _PartFunction, batches: Iterator[pa.Table]) -> Any:
    """Sum `function` over runs of at most `max_rows` rows. Return None if there are no rows."""
    return merge_all(map(function, _regroup(batches, max_rows)))


def _regroup(batches: Iterator[pa.Table], max_rows: int) -> Iterator[pa.Table]:
    """Cut up large batches and join small ones, whose results can be as large as they are."""
    pieces: list[pa.Table] = []
    n_rows = 0
    for batch in batches:
        for start in range(0, batch.num_rows, max_rows):
            piece = batch.slice(start, max_rows)
            if n_rows + piece.num_rows > max_rows:
                yield pa.concat_tables(pieces)
                pieces, n_rows = [], 0
            pieces.append(piece)
            n_rows += piece.num_rows
    if pieces:
        yield pa.concat_tables(pieces)
