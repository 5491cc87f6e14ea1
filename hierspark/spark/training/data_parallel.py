"""Fitting binary problems whose rows do not fit in one task.

The rows stay cached on the executors. Each pass over them computes sums, such as a gradient, for
several sibling problems at once, and the optimiser runs on the driver.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.problems import Problems, group_of
from hierspark.linear.batchwise import Statistic, fit_from_sums
from hierspark.linear.dual import LinearFit, LinearSolver
from hierspark.linear.naive_bayes import NaiveBayes
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, map_records, merged, total
from hierspark.spark.training.rows import TrainingRows


def fit_data_parallel(
    rows: TrainingRows, problems: Problems, chunk: range, base: LinearSolver | NaiveBayes, seed: int
) -> LinearFit:
    """Fit what `base` would fit if one task could hold all the rows of some problems.

    Parameters
    ----------
    rows : TrainingRows
        All the training rows.
    problems : Problems
        The learner's binary problems.
    chunk : range
        The problems to fit. They belong to one sibling group, and so train on the same rows.
    base : LinearSolver or NaiveBayes
        The base classifier.
    seed : int
        The seed of the training run, which may be negative.
    """
    group = group_of(problems, chunk)

    def select(batches: Iterator[TrainingBatch]) -> Keyed:
        for batch in batches:
            members = batch.take(problems.groups_of(batch)[:, group].nonzero()[0])
            if len(members):
                yield 0, (members.features, problems.signed_costs(members, chunk))

    n_rows = problems.group_rows[group]
    description = f"Training {len(chunk)} classifiers on {n_rows:,} rows, data-parallel"
    with rows.cluster.briefly() as cluster, cluster.stage(description):
        selected = cluster.persist(rows.map(select, is_large=True))
        return fit_from_sums(base, partial(_sum_batches, cluster, selected), seed)


def _sum_batches(cluster: Cluster, selected: DataFrame, function: Statistic) -> tuple[Any, ...]:
    """Sum ``function(features, signed_costs)`` over the batches in `selected`."""
    with cluster.briefly() as scope:
        broadcast = scope.broadcast(function)
        # One task for each core, since each task sends a whole gradient.
        sums = map_records(
            selected.coalesce(cluster.cores),
            lambda records: merged((key, list(broadcast.get()(*batch))) for key, batch in records),
        )
        return tuple(total(sums, cluster.cores))
