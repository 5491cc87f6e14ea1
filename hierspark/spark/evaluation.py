"""Scoring predictions against true labels."""

import warnings
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from hierspark.core.metrics import pair_metrics
from hierspark.errors import HiersparkWarning
from hierspark.options.steps import EvaluateOptions
from hierspark.spark import arrow, columns
from hierspark.spark.cluster import Cluster
from hierspark.spark.labels import Census
from hierspark.spark.marginals import Weighing, census_of, read_reference, weigh
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher

_METRICS = pa.schema(
    {
        "classifier": pa.string(),
        "metric": pa.string(),
        **dict.fromkeys(("value", "low", "high"), pa.float64()),
        "rows": pa.int64(),
    }
)


@dataclass(frozen=True)
class Scores:
    """The `metrics` table, and what it was made from."""

    metrics: pa.Table
    weighing: Weighing
    census: Census


def score(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: EvaluateOptions
) -> Scores:
    """The metrics of each prediction column, and of always answering the root."""
    reference = read_reference(cluster.spark, taxonomy, options)
    label = columns.spelled(frame, options.label_col, "label_col")
    predicted = {
        name: columns.spelled(frame, name, "prediction_col") for name in options.prediction_col
    }
    census = census_of(cluster, frame, taxonomy, options)
    weighing = weigh(census.marginals, reference, options)
    weights, moved = weighing.edge_weights, weighing.nodes.relabelling
    found = {}
    for name, prediction in predicted.items():
        pairs = census.usable(frame, label).groupBy(label.alias("label"), prediction.alias("node"))
        counts = arrow.collect(pairs.count())
        labels = moved.label[census.codes.encode(counts["label"].combine_chunks())]
        nodes, rows = (
            LabelMatcher(taxonomy).match(counts["node"].to_pylist()).nodes,
            counts["count"].to_numpy(),
        )
        if invalid := rows[nodes == NO_NODE].sum():
            warnings.warn(
                f"{invalid:,} prediction(s) in {name!r} match no node and were scored as the root.",
                HiersparkWarning,
                stacklevel=2,
            )
        found[name] = pair_metrics(weights, labels, moved.node[np.maximum(nodes, 0)], rows)
        found[name]["invalid_rate"] = invalid / rows.sum()
    found["baseline:root"] = pair_metrics(weights, labels, np.zeros_like(labels), rows)
    records = [
        {"classifier": name, "metric": metric, "value": value, "rows": census.rows["used"]}
        for name, metrics in found.items()
        for metric, value in metrics.items()
    ]
    return Scores(pa.Table.from_pylist(records, _METRICS), weighing, census)
