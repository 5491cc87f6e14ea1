"""Training the split learner: finding each split's classes across the cluster, and fitting them.

A *split* is a group of nodes with the same parents. Its *classes* are the combinations of those
nodes that rows hold. Only the commonest are kept, and a row with another combination is divided
among the largest classes within it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.multilabel.problems import SiblingGroups
from hierspark.learners.split.calibration import SplitCalibrator
from hierspark.learners.split.problems import MAX_COMBINATIONS, Splits, combinations
from hierspark.learners.split.scorer import SplitScorer
from hierspark.options.training import TrainOptions
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, map_records
from hierspark.spark.training.learner import Fitted, Learner
from hierspark.spark.training.per_node import base_defaults, fit_classifiers
from hierspark.spark.training.rows import TrainingRows

_COMBINATIONS = arrow.schema_of(split=T.IntegerType(), nodes=T.ArrayType(T.IntegerType()))


def split_learner(_all_rows: TrainingRows, options: TrainOptions) -> Learner:
    """Build the learner that fits a multiclass classifier to each split."""
    defaults = base_defaults(options)
    cache: dict[Marginals, tuple[Splits, int]] = {}  # the trials of C have the same rows

    def fit(rows: TrainingRows, c: float | None) -> Fitted:
        rows = rows.persisted()
        if rows.marginals not in cache:
            combined = _commonest_combinations(rows, options.max_combination)
            candidates = Splits.candidates(rows.marginals, combined)
            cache[rows.marginals] = _count_classes(rows, candidates)
        splits, n_divided = cache[rows.marginals]
        classifiers, summary = fit_classifiers(rows, splits, options, c, multiclass=True)
        calibration = SplitCalibrator.at(defaults.temperature)
        scorer = SplitScorer(rows.marginals, classifiers, calibration, splits)
        return Fitted(scorer, _extend_summary(summary, splits, n_divided))

    return Learner(fit, defaults.c)


def _commonest_combinations(
    rows: TrainingRows, max_size: int | None
) -> list[tuple[int, list[int]]]:
    """Find each split's commonest combinations of two to `max_size` nodes, as (split, nodes).

    They are counted and ranked on the cluster, so only the result reaches the driver.
    """
    if rows.marginals.is_single_path or max_size == 1:
        return []
    read = rows.read
    broadcast = rows.cluster.broadcast((rows.marginals.taxonomy, SiblingGroups.of(rows.marginals)))

    def list_combinations(batches: Iterator[Columns]) -> Iterator[Columns]:
        taxonomy, groups = broadcast.get()
        for batch in read(batches):
            split, nodes = combinations(groups, batch.truth(taxonomy))
            size = pc.list_value_length(nodes).to_numpy()
            kept = np.flatnonzero((size > 1) & (size <= (max_size or len(taxonomy))))
            yield [pa.array(split[kept]), nodes.take(kept)]

    df = TaskTable(rows.source, list_combinations, _COMBINATIONS).frame()
    counts = df.groupBy("split", "nodes").count()
    rank = F.row_number().over(Window.partitionBy("split").orderBy(F.desc("count"), "nodes"))
    table = arrow.collect(counts.withColumn("rank", rank).where(F.col("rank") <= MAX_COMBINATIONS))
    return list(zip(table["split"].to_pylist(), table["nodes"].to_pylist(), strict=True))


def _count_classes(rows: TrainingRows, candidates: Splits) -> tuple[Splits, int]:
    """Return the candidate classes that have rows, and the number of rows that were divided."""
    broadcast = rows.cluster.broadcast(candidates)

    def count(batches: Iterator[TrainingBatch]) -> Keyed:
        splits = broadcast.get()
        counts = np.zeros(len(splits.split) + 1)  # the last entry counts the divided rows
        for batch in batches:
            fractions = splits.fractions(batch.truth(splits.marginals.taxonomy))
            counts[:-1] += fractions.sum(axis=0).A1
            counts[-1] += np.count_nonzero((fractions.ceil() > fractions).getnnz(axis=1))
        yield 0, counts

    def add_up(records: Keyed) -> Keyed:
        yield 0, sum(counts for _, counts in records)

    (total,) = collect_records(map_records(rows.map(count).repartition(1), add_up))
    return candidates.with_counts(total[:-1].round(6)), int(total[-1])


def _extend_summary(summary: dict[str, Any], splits: Splits, n_divided: int) -> dict[str, Any]:
    """Add the numbers of splits, classes and divided rows to the classifiers' summary."""
    notes = []
    if n_divided:
        notes.append(
            f"{n_divided:,} rows hold a combination of siblings that is above --max-combination, "
            f"or not among its split's {MAX_COMBINATIONS} commonest. They were shared among "
            "smaller combinations, so predictions lean to fewer labels. --learner binarized has no "
            "such limit."
        )
    return summary | {
        "splits": len(splits.group_rows),
        "combinations": len(splits.split),
        "shared_rows": n_divided,
        "notes": notes + summary.get("notes", []),
    }
