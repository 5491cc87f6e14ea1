"""Counting the labels of a DataFrame, and separating the rows whose label matches no node.

Spark only groups the rows by *raw label*, the input's own text. The groups are then matched to
nodes and summed by `hierspark.labels.counts`.
"""

from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.compute.reduction import Reduce
from hierspark.labels.counts import (
    LabelCounts,
    check_counts,
    count_nodes,
    count_raw_labels,
    match_labels,
)
from hierspark.options.steps import RowOptions
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.reduction import reducer
from hierspark.taxonomy import Taxonomy

_RAW_LABEL, _REASON = "hierspark_raw_label", "hierspark_reason"


def label_of(df: DataFrame, options: RowOptions) -> Column:
    """Return the column of true labels as raw labels: one string for each row, even for a set."""
    return columns.raw_labels(df, options.label_col, "label_col", options.label_separator)


def holds_sets(df: DataFrame, options: RowOptions) -> bool:
    """Return whether the labels are arrays or delimited strings. If so, outputs hold arrays."""
    field = columns.require(df, options.label_col, "label_col")
    return isinstance(field.dataType, T.ArrayType) or options.label_separator is not None


def count_rows(cluster: Cluster, df: DataFrame) -> int:
    """Count the rows in a pass of their own."""
    with cluster.stage("Counting rows"), arrow.task_errors():
        return df.count()


def count_labels(
    cluster: Cluster,
    df: DataFrame,
    taxonomy: Taxonomy,
    options: RowOptions,
    may_lack_labels: bool = False,
) -> LabelCounts:
    """Count the rows of each node, in one pass over `df`.

    With `may_lack_labels`, it is no error if there are no rows, or every label is null or empty.
    """
    groups = group_by_label(cluster, df, label_of(df, options), taxonomy)
    if may_lack_labels and not (raw_counts := groups(count_raw_labels)).has_labels:
        return LabelCounts.of_unlabelled(taxonomy, raw_counts)
    return count_label_groups(groups, taxonomy, options.on_invalid)


def group_by_label(cluster: Cluster, df: DataFrame, label: Column, taxonomy: Taxonomy) -> Reduce:
    """Aggregate `df` to a table of each raw ``label`` and its number of ``rows``."""
    with cluster.stage("Counting labels"):
        groups = df.groupBy(label.alias("label")).agg(F.count("*").alias("rows"))
        return reducer(cluster, groups, depth=int(taxonomy.depth.max()))


def count_label_groups(groups: Reduce, taxonomy: Taxonomy, on_invalid: str) -> LabelCounts:
    """Match the result of `group_by_label` to nodes, and count the rows of each node.

    A label without a node raises `InputError`, or warns if `on_invalid` is "skip".
    """
    raw_counts = groups(count_raw_labels)
    matched = match_labels(taxonomy, raw_counts)
    node_counts = groups(partial(count_nodes, matched.codes))
    return check_counts(matched, node_counts, on_invalid)


def usable_rows(df: DataFrame, label: Column, label_counts: LabelCounts) -> DataFrame:
    """Keep the rows whose raw `label` matched a node when `label_counts` was made."""
    if not label_counts.rejected_rows:
        return df
    return _join_unmatched(df, label, label_counts, "left_anti")


def rejected_rows(df: DataFrame, label: Column, label_counts: LabelCounts) -> DataFrame:
    """Keep the rows that `usable_rows` drops, and add a column ``reason``.

    If `df` has a column of that name, the new one gets trailing underscores.
    """
    reason = "reason"
    while reason in map(str.lower, df.columns):
        reason += "_"
    rows = _join_unmatched(df, label, label_counts, "inner")
    return rows.drop(_RAW_LABEL).withColumnRenamed(_REASON, reason)


def _join_unmatched(df: DataFrame, label: Column, label_counts: LabelCounts, how: str) -> DataFrame:
    unmatched = arrow.to_frame(df.sparkSession, label_counts.unmatched).toDF(_RAW_LABEL, _REASON)
    return df.join(F.broadcast(unmatched), label.eqNullSafe(F.col(_RAW_LABEL)), how)
