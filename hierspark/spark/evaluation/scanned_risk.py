"""The two estimators that read rows in random order: the scan and the landing strip.

The rows are made again from their cells, with a hash of (seed, cell, copy) as their place in the
order. So these estimators need no id, and do not depend on the order of the input.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.evaluation import intervals
from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.grouped_counts import GroupedCountsReader
from hierspark.evaluation.landing_strip import land
from hierspark.evaluation.metrics import METRICS
from hierspark.loss.permutations import Permutations, block_count
from hierspark.loss.scan import start_scan
from hierspark.spark.labels.counting import usable_rows
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster

_COPIES_AT_ONCE = 4096
_FIGURES = ["value", "low", "high"]


def with_scans(
    cluster: Cluster, cells: DataFrame, found: Assessment, metrics: pd.DataFrame
) -> pd.DataFrame:
    """`metrics` with each classifier's information from scans. Intervals keep their width."""
    rounds, seed, count = found.options.rounds, found.options.seed, len(found.names)
    blocks, shared = (
        block_count(found.label_counts.rows["used"], rounds),
        cluster.broadcast((found.reader, found.own)),
    )

    def scan(batches: Iterator[Columns]) -> Iterator[Columns]:
        reader, own = shared.get()
        for hashes, weight, labels, predictions in _in_order(batches, reader):
            for block in np.unique(hashes % blocks).tolist():
                rows = hashes % blocks == block
                rings = Permutations.draw(own, labels[rows], rounds, seed, block)
                parts = start_scan(own.taxonomy, rings, "calibrated").compare(predictions[rows])
                yield [
                    arrow.dense_lists(
                        (
                            weight[rows] @ np.array([parts.shared, parts.missed, parts.wrong])
                        ).reshape(1, -1)
                    )
                ]

    dealt = _shuffled_rows(cells, found).repartition(blocks, F.pmod("hash", F.lit(blocks)))
    sums = arrow.collect(
        TaskTable(dealt, scan, arrow.schema_of(sums=T.ArrayType(T.DoubleType()))).frame()
    )
    means = np.sum(sums["sums"].to_pylist(), axis=0).reshape(3, count) / found.total_weight

    table = metrics.set_index(["classifier", "metric"])
    for name, about in METRICS.items():
        if about.edges is not None:
            rows = [(classifier, name) for classifier in found.names]
            figures = table.loc[rows, _FIGURES].to_numpy()
            shifted = figures + (np.dot(about.edges, means) - figures[:, 0])[:, None]
            table.loc[rows, _FIGURES] = np.maximum(shifted, about.least)
    return table.reset_index()


def with_landing_strip(
    cluster: Cluster, cells: DataFrame, found: Assessment, metrics: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`metrics` with both risks from the landing strip, and each classifier's L, T and failure.

    The strip estimates the augmented risk. The calibrated one adds the labels' own information, in
    closed form. A failure leaves both null.
    """
    shared, most = cluster.broadcast(found.reader), found.options.landing_rows

    def estimate(batches: Iterator[Columns]) -> Iterator[Columns]:
        reader = shared.get()
        for _, _, labels, predictions in _in_order(batches, reader):
            landings = land(reader.weights.taxonomy, labels, predictions)
            sums = [
                None if (t := each.terms) is None else [len(t), t.sum(), t.var()]
                for each in landings
            ]
            yield [pa.array(sums, pa.list_(pa.float64()))]

    sample = _shuffled_rows(cells, found).orderBy("hash").limit(most).repartition(1)
    sums = arrow.collect(
        TaskTable(sample, estimate, arrow.schema_of(sums=T.ArrayType(T.DoubleType()))).frame()
    )
    terms, total, variance = np.array([each or [np.nan] * 3 for each in sums["sums"].to_pylist()]).T

    table = metrics.set_index(["classifier", "metric"])
    calibrated, augmented = (
        [(name, risk) for name in found.names] for risk in ("calibrated_risk", "augmented_risk")
    )
    own_information = table.value[calibrated].to_numpy() - table.value[augmented].to_numpy()
    half = intervals.margin(variance / terms, terms)
    figures = np.array([total / terms, total / terms - half, total / terms + half]).T
    table.loc[augmented, _FIGURES] = figures
    table.loc[calibrated, _FIGURES] = figures + own_information[:, None]
    landings = {
        "landing_l": total,
        "landing_t": terms,
        "landing_mean": total / terms,
        "landing_failed": np.isnan(terms),
    }
    return table.reset_index(), pd.DataFrame(landings)


def _shuffled_rows(cells: DataFrame, found: Assessment) -> DataFrame:
    """(hash, weight, label, predictions...), with each cell's rows at their mean weight."""
    keys = ["label", *(f"prediction_{j}" for j in range(len(found.names)))]
    usable = usable_rows(cells, F.col("label"), found.label_counts)
    cells = usable.groupBy(*keys).agg(F.sum("rows").alias("rows"), F.sum("weight").alias("weight"))
    # Two steps keep the arrays short for a cell of millions of rows.
    last, step = F.col("rows") - 1, F.lit(_COPIES_AT_ONCE).cast("long")
    runs = cells.select(
        "*", F.explode(F.sequence(F.lit(0).cast("long"), last, step)).alias("first")
    )
    copies = runs.select(
        "*", F.explode(F.sequence("first", F.least(F.col("first") + step - 1, last))).alias("copy")
    )
    cell = (F.coalesce(F.col(key), F.lit("")) for key in keys)
    row_hash = F.xxhash64(F.lit(found.options.seed).cast("long"), *cell, "copy")
    return copies.select(row_hash.alias("hash"), F.col("weight") / F.col("rows"), *keys)


def _in_order(
    batches: Iterator[Columns], reader: GroupedCountsReader
) -> Iterator[tuple[np.ndarray, ...]]:
    """A whole partition, if it has rows, as (hashes, weights, labels, predictions)."""
    if parts := [pa.table(list(batch), list(map(str, range(len(batch))))) for batch in batches]:
        hashes, weight, labels, *predictions = pa.concat_tables(parts).sort_by("0").columns
        predicted = [reader.predictions(each) for each in predictions]
        if any(each.has_sets for each in predicted):
            raise InputError(
                "Scans cannot score a prediction of several labels. Use --estimator exact."
            )
        nodes = np.array([each.nodes for each in predicted]).T
        yield hashes.to_numpy(), weight.to_numpy(), reader.labels(labels).nodes, nodes
