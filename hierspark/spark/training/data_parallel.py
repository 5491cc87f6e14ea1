"""Fitting a group of siblings whose rows do not fit one task.

Each pass over the pinned rows sums something on the executors, for the whole group at once.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.problems import Problems, family_of
from hierspark.linear.batchwise import Part, fit_from_sums
from hierspark.linear.dual import LinearFit, LinearSolver
from hierspark.linear.naive_bayes import NaiveBayes
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, map_records, merged, total
from hierspark.spark.training.rows import TrainingRows


def fit_data_parallel(
    rows: TrainingRows, problems: Problems, group: range, base: LinearSolver | NaiveBayes, seed: int
) -> LinearFit:
    """What `base` would fit if it could hold all the rows of the group's family."""
    family = family_of(problems, group)
    family_rows = problems.family_rows[family]

    def select(batches: Iterator[TrainingBatch]) -> Keyed:
        for examples in batches:
            members = examples.take(problems.families_of(examples)[:, family].nonzero()[0])
            if len(members):
                yield 0, (members.features, problems.signed_costs(members, group))

    work = f"Training {len(group)} classifiers on {family_rows:,} rows, data-parallel"
    with rows.cluster.briefly() as cluster, cluster.stage(work):
        selected = cluster.persist(rows.map(select, is_large=True))
        return fit_from_sums(base, partial(_total, cluster, selected), seed)


def _total(cluster: Cluster, selected: DataFrame, part: Part) -> tuple[Any, ...]:
    """The sum of ``part(features, signed costs)`` over all batches."""
    with cluster.briefly() as brief:
        shared = brief.broadcast(part)
        # One task for each core, since each sends a whole gradient.
        sums = map_records(
            selected.coalesce(cluster.cores),
            lambda records: merged((key, list(shared.get()(*batch))) for key, batch in records),
        )
        return tuple(total(sums, cluster.cores))
