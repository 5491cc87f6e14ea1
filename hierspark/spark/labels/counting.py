"""Counting a DataFrame's labels, and setting aside the rows whose label is no node."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.compute.reduction import Reduce
from hierspark.labels.counts import LabelCounts, sum_label_counts
from hierspark.options.steps import RowOptions
from hierspark.spark.runtime import columns
from hierspark.spark.runtime.arrow import task_errors, to_frame
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.reduction import reducer
from hierspark.taxonomy import Taxonomy

_SPELLING, _REASON = "hierspark_spelling", "hierspark_reason"


def label_of(frame: DataFrame, options: RowOptions) -> Column:
    """The true labels, as text."""
    return columns.raw_labels(frame, options.label_col, "label_col", options.label_separator)


def holds_sets(frame: DataFrame, options: RowOptions) -> bool:
    """Whether the labels come as sets, so that they are given back as arrays."""
    field = columns.require(frame, options.label_col, "label_col")
    return isinstance(field.dataType, T.ArrayType) or options.label_separator is not None


def count_rows(cluster: Cluster, frame: DataFrame) -> int:
    """The number of rows, from a pass of its own."""
    with cluster.stage("Counting rows"), task_errors():
        return frame.count()


def group_by_label(cluster: Cluster, frame: DataFrame, label: Column) -> Reduce:
    """The rows with each spelling, from one aggregation."""
    with cluster.stage("Counting labels"):
        return reducer(cluster, frame.groupBy(label.alias("label")).agg(F.count("*").alias("rows")))


def count_labels(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: RowOptions
) -> LabelCounts:
    """Count and match the labels of `frame`."""
    counts = group_by_label(cluster, frame, label_of(frame, options))
    return sum_label_counts(counts, taxonomy, options.on_invalid)


def usable_rows(frame: DataFrame, label: Column, label_counts: LabelCounts) -> DataFrame:
    """The rows of `frame` whose `label` has a node."""
    return (
        _join_unmatched(frame, label, label_counts, "left_anti")
        if label_counts.rejected_rows
        else frame
    )


def rejected_rows(frame: DataFrame, label: Column, label_counts: LabelCounts) -> DataFrame:
    """The other rows, with a `reason`."""
    reason = "reason"
    while reason in map(str.lower, frame.columns):
        reason += "_"
    rows = _join_unmatched(frame, label, label_counts, "inner")
    return rows.drop(_SPELLING).withColumnRenamed(_REASON, reason)


def _join_unmatched(
    frame: DataFrame, label: Column, label_counts: LabelCounts, how: str
) -> DataFrame:
    unmatched = to_frame(frame.sparkSession, label_counts.unmatched).toDF(_SPELLING, _REASON)
    return frame.join(F.broadcast(unmatched), label.eqNullSafe(F.col(_SPELLING)), how)
