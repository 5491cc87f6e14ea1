"""The two estimators of the risk that read single rows in random order (Dekel, 2009).

A *scan* estimates a node's information from the number of rows that pass before one is labelled at
or below it. `--estimator scan` runs scans for every row. `--estimator landing-strip` chains scans
through one sample, and stops on reaching its last rows.

Both group the rows by label and predictions, and expand each group into copies again. A hash of
(seed, group, copy) is a row's place in the order. So they need no ids, and do not depend on the
order of the input.
"""

from collections.abc import Callable, Iterator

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
from hierspark.spark.evaluation.outcomes import count_groups
from hierspark.spark.labels.counting import usable_rows
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster

_COPIES_AT_ONCE = 4096
_ESTIMATE_COLUMNS = ["value", "low", "high"]


def estimate_by_scans(
    cluster: Cluster, df: DataFrame, assessment: Assessment, metrics: pd.DataFrame
) -> pd.DataFrame:
    """Estimate the metrics that are measured in nats by scans.

    Parameters
    ----------
    cluster : Cluster
    df : DataFrame
        `label`, `prediction_J` for each classifier J, and optionally `weight`.
    assessment : Assessment
    metrics : pandas.DataFrame
        The table of metrics in closed form.

    Returns
    -------
    pandas.DataFrame
        `metrics` with those values replaced. Their intervals move with them, and keep their width.
    """
    rounds, seed = assessment.options.rounds, assessment.options.seed
    # The estimate is unbiased for any number of blocks. Passing the number of nodes, as the cost
    # matrix does to save time on a very large taxonomy, would change what a seed gives there.
    n_blocks = block_count(assessment.n_rows, rounds)
    broadcast = cluster.broadcast((assessment.reader, assessment.own_marginals))

    def scan_blocks(batches: Iterator[Columns]) -> Iterator[Columns]:
        reader, marginals = broadcast.get()
        for hashes, weight, labels, predictions in _read_partition(batches, reader):
            for block in np.unique(hashes % n_blocks).tolist():
                rows = hashes % n_blocks == block
                permutations = Permutations.draw(marginals, labels[rows], rounds, seed, block)
                scan = start_scan(marginals.taxonomy, permutations, "calibrated")
                nats = scan.compare(predictions[rows])
                sums = weight[rows] @ np.array([nats.shared, nats.missed, nats.wrong])
                yield [arrow.dense_lists(sums.reshape(1, -1))]

    blocks = _hashed_rows(df, assessment).repartition(n_blocks, F.pmod("hash", F.lit(n_blocks)))
    totals = np.sum(_collect_lists(blocks, scan_blocks), axis=0)
    # The mean shared, missed and wrong information of each classifier.
    means = totals.reshape(3, len(assessment.names)) / assessment.total_weight

    table = metrics.set_index(["classifier", "metric"])
    for name, definition in METRICS.items():
        if definition.information_terms is not None:
            keys = [(classifier, name) for classifier in assessment.names]
            estimates = table.loc[keys, _ESTIMATE_COLUMNS].to_numpy()
            shift = np.dot(definition.information_terms, means) - estimates[:, 0]
            shifted = np.maximum(estimates + shift[:, None], definition.min_value)
            table.loc[keys, _ESTIMATE_COLUMNS] = shifted
    return table.reset_index()


def estimate_by_landing_strip(
    cluster: Cluster, df: DataFrame, assessment: Assessment, metrics: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Estimate both risks by the landing strip, in one task. Parameters are as for the scans.

    The strip estimates the augmented risk. The calibrated risk adds the information of the true
    labels, in closed form.

    Returns
    -------
    metrics : pandas.DataFrame
        With both risks replaced. They are NaN for a classifier whose estimator failed.
    landings : pandas.DataFrame
        A row for each classifier, with the sum of its terms `landing_l`, their number `landing_t`,
        `landing_mean` and `landing_failed`.
    """
    broadcast = cluster.broadcast(assessment.reader)

    def summarise_terms(batches: Iterator[Columns]) -> Iterator[Columns]:
        reader = broadcast.get()
        for _, _, labels, predictions in _read_partition(batches, reader):
            runs = [landing.terms for landing in land(reader.weights.taxonomy, labels, predictions)]
            summaries = [
                [np.nan] * 3 if terms is None else [len(terms), terms.sum(), terms.var()]
                for terms in runs
            ]
            yield [pa.array(summaries, pa.list_(pa.float64()))]

    sample = _hashed_rows(df, assessment).orderBy("hash").limit(assessment.options.landing_rows)
    n_terms, total, variance = np.array(_collect_lists(sample.repartition(1), summarise_terms)).T
    mean = total / n_terms
    margin = intervals.margin(variance / n_terms, n_terms)
    estimates = np.array([mean, mean - margin, mean + margin]).T

    table = metrics.set_index(["classifier", "metric"])
    calibrated = [(name, "calibrated_risk") for name in assessment.names]
    augmented = [(name, "augmented_risk") for name in assessment.names]
    label_information = table.value[calibrated].to_numpy() - table.value[augmented].to_numpy()
    table.loc[augmented, _ESTIMATE_COLUMNS] = estimates
    table.loc[calibrated, _ESTIMATE_COLUMNS] = estimates + label_information[:, None]
    landings = {
        "landing_l": total,
        "landing_t": n_terms,
        "landing_mean": mean,
        "landing_failed": np.isnan(n_terms),
    }
    return table.reset_index(), pd.DataFrame(landings)


def _hashed_rows(df: DataFrame, assessment: Assessment) -> DataFrame:
    """Expand the valid groups to (hash, mean weight, label, predictions...) for each row."""
    keys = ["label", *(f"prediction_{j}" for j in range(len(assessment.names)))]
    groups = usable_rows(count_groups(df), F.col("label"), assessment.label_counts)
    groups = groups.groupBy(*keys).agg(F.sum("rows").alias("rows"), F.sum("weight").alias("weight"))
    # Exploding in two steps keeps the arrays short for a group of millions of rows.
    last, step = F.col("rows") - 1, F.lit(_COPIES_AT_ONCE).cast("long")
    starts = F.explode(F.sequence(F.lit(0).cast("long"), last, step)).alias("first")
    copies = F.explode(F.sequence("first", F.least(F.col("first") + step - 1, last))).alias("copy")
    rows = groups.select("*", starts).select("*", copies)
    texts = (F.coalesce(F.col(key), F.lit("")) for key in keys)
    row_hash = F.xxhash64(F.lit(assessment.options.seed).cast("long"), *texts, "copy")
    return rows.select(row_hash.alias("hash"), F.col("weight") / F.col("rows"), *keys)


def _read_partition(
    batches: Iterator[Columns], reader: GroupedCountsReader
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield a partition of `_hashed_rows` once, in order of hash, unless it is empty.

    The arrays are the hashes, the weights, the true nodes, and the predicted nodes in shape
    (n_rows, n_classifiers).
    """
    tables = [pa.table(list(batch), list(map(str, range(len(batch))))) for batch in batches]
    if not tables:
        return
    hashes, weight, labels, *columns = pa.concat_tables(tables).sort_by("0").columns
    predictions = [reader.read_predictions(column) for column in columns]
    if any(sets.has_sets for sets in predictions):
        raise InputError(
            "Scans cannot score a prediction of several labels. Use --estimator exact."
        )
    predicted = np.array([sets.nodes for sets in predictions]).T
    yield hashes.to_numpy(), weight.to_numpy(), reader.read_labels(labels).nodes, predicted


def _collect_lists(
    df: DataFrame, task: Callable[[Iterator[Columns]], Iterator[Columns]]
) -> list[list[float]]:
    """Run a task on each partition, and collect the one column of lists that it yields."""
    schema = arrow.schema_of(sums=T.ArrayType(T.DoubleType()))
    return list(arrow.collect(TaskTable(df, task, schema).frame())["sums"].to_pylist())
