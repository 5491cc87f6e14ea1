"""Counting a DataFrame's labels, and setting aside the rows whose label is no node."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hierspark.core.census import Census, take_census
from hierspark.errors import InputError
from hierspark.options.steps import RowOptions
from hierspark.spark import columns
from hierspark.spark.arrow import collect, to_frame
from hierspark.spark.cluster import Cluster
from hierspark.taxonomy import Taxonomy

_MOST_STRAY_SPELLINGS = 1_000_000
_SPELLING, _REASON = "hierspark_spelling", "hierspark_reason"


def label_of(frame: DataFrame, options: RowOptions) -> Column:
    """The true labels, as text."""
    return columns.spelled(frame, options.label_col, "label_col")


def census_of(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: RowOptions
) -> Census:
    """Count the labels of `frame` in one aggregation."""
    most = 4 * len(taxonomy) + _MOST_STRAY_SPELLINGS
    counts = frame.groupBy(label_of(frame, options).alias("label")).count()
    with cluster.stage("Counting labels"):
        table = collect(counts.limit(most))
    if table.num_rows == most:
        raise InputError(
            f"The label column has over {most:,} distinct values, for a taxonomy of "
            f"{len(taxonomy):,} nodes. Check --label-col."
        )
    spellings = table["label"].combine_chunks()
    return take_census(spellings, table["count"].to_numpy(), taxonomy, options.on_invalid)


def usable_rows(frame: DataFrame, label: Column, census: Census) -> DataFrame:
    """The rows of `frame` whose `label` has a node."""
    return _join_unmatched(frame, label, census, "left_anti") if census.rejected_rows else frame


def rejected_rows(frame: DataFrame, label: Column, census: Census) -> DataFrame:
    """The other rows, with a `reason`."""
    reason = "reason"
    while reason in map(str.lower, frame.columns):
        reason += "_"
    rows = _join_unmatched(frame, label, census, "inner")
    return rows.drop(_SPELLING).withColumnRenamed(_REASON, reason)


def _join_unmatched(frame: DataFrame, label: Column, census: Census, how: str) -> DataFrame:
    unmatched = to_frame(frame.sparkSession, census.unmatched).toDF(_SPELLING, _REASON)
    return frame.join(F.broadcast(unmatched), label.eqNullSafe(F.col(_SPELLING)), how)
