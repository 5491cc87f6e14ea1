"""The split learner: finding each split's classes over the cluster, and fitting them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.multilabel.problems import SiblingGroups
from hierspark.learners.split.calibration import SplitCalibrator
from hierspark.learners.split.problems import MAX_COMBINATIONS, Splits, combinations
from hierspark.learners.split.scorer import SplitScorer
from hierspark.options.training import TrainOptions
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, map_records
from hierspark.spark.training.per_node import base_defaults, fit_classifiers
from hierspark.spark.training.rows import TrainingRows
from hierspark.spark.training.tuning import Fitted, Learner

_COMBINATIONS = arrow.schema_of(split=T.IntegerType(), nodes=T.ArrayType(T.IntegerType()))


def split_learner(_: TrainingRows, options: TrainOptions) -> Learner:
    """A multiclass classifier for each split."""
    defaults, known = base_defaults(options), {}

    def fit(rows: TrainingRows, c: float | None) -> Fitted:
        rows = rows.persisted()
        if rows.marginals not in known:  # the trials of C share their rows
            several = _commonest_combinations(rows, options.max_combination)
            known[rows.marginals] = _counted(rows, Splits.candidates(rows.marginals, several))
        splits, shared = known[rows.marginals]
        bank, summary = fit_classifiers(rows, splits, options, c, multiclass=True)
        scorer = SplitScorer(splits, bank, SplitCalibrator.at(defaults.temperature))
        return Fitted(scorer, _summary(splits, shared, summary))

    return Learner(fit, defaults.c)


def _commonest_combinations(rows: TrainingRows, most: int | None) -> list[tuple[int, list[int]]]:
    """For each split, its commonest sets of two to `most` nodes. Only they reach the driver."""
    if rows.marginals.is_single_path or most == 1:
        return []
    read, shared = (
        rows.read,
        rows.cluster.broadcast((rows.marginals.taxonomy, SiblingGroups.of(rows.marginals))),
    )

    def seen(batches: Iterator[Columns]) -> Iterator[Columns]:
        taxonomy, families = shared.get()
        for examples in read(batches):
            split, nodes = combinations(families, examples.truth(taxonomy))
            size = pc.list_value_length(nodes).to_numpy()
            kept = np.flatnonzero((size > 1) & (size <= (most or len(taxonomy))))
            yield [pa.array(split[kept]), nodes.take(kept)]

    counts = TaskTable(rows.source, seen, _COMBINATIONS).frame().groupBy("split", "nodes").count()
    rank = F.row_number().over(Window.partitionBy("split").orderBy(F.desc("count"), "nodes"))
    table = arrow.collect(counts.withColumn("rank", rank).where(F.col("rank") <= MAX_COMBINATIONS))
    return list(zip(table["split"].to_pylist(), table["nodes"].to_pylist(), strict=True))


def _counted(rows: TrainingRows, candidates: Splits) -> tuple[Splits, int]:
    """The `candidates` that rows fall to, and the number of rows that some split had to share."""
    shared = rows.cluster.broadcast(candidates)

    def tally(batches: Iterator[TrainingBatch]) -> Keyed:
        splits = shared.get()
        total = np.zeros(len(splits.split) + 1)
        for examples in batches:
            shares = splits.shares(examples.truth(splits.marginals.taxonomy))
            total += np.append(
                shares.sum(axis=0).A1, np.count_nonzero((shares.ceil() > shares).getnnz(axis=1))
            )
        yield 0, total

    totals = map_records(
        rows.map(tally).repartition(1), lambda records: [(0, sum(each for _, each in records))]
    )
    (total,) = collect_records(totals)
    return candidates.counted(total[:-1].round(6)), int(total[-1])


def _summary(splits: Splits, shared: int, of_bank: dict[str, Any]) -> dict[str, Any]:
    notes = [
        f"{shared:,} rows hold a combination of siblings that is above --max-combination, or not "
        f"among its split's {MAX_COMBINATIONS} commonest. They were shared among smaller "
        "combinations, so predictions lean to fewer labels. --learner binarized has no such limit."
    ] * bool(shared)
    return of_bank | {
        "splits": len(splits.family_rows),
        "combinations": len(splits.split),
        "shared_rows": shared,
        "notes": notes + of_bank.get("notes", []),
    }
