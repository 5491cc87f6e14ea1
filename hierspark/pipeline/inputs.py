"""A job's rows and its taxonomy, as every step wants them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from hierspark.model.store import read_marginals
from hierspark.options.jobs import PredictJob
from hierspark.options.steps import RowOptions
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.spark.io.locations import locate
from hierspark.spark.io.sources import read_sources
from hierspark.spark.labels.implied_taxonomy import implied_taxonomy
from hierspark.spark.labels.marginals import read_nodes
from hierspark.spark.labels.relabelling import (
    require_mapped_columns,
    with_level_labels,
    with_mapped_labels,
)
from hierspark.spark.runtime import columns
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class Inputs:
    """Tables whose labels are in one column, under today's ids, and their `taxonomy`."""

    tables: list[DataFrame]
    taxonomy: Taxonomy


def read_rows(spark: SparkSession, sources: Sequence[str], options: RowOptions) -> DataFrame:
    """The rows that meet ``--where``, with any level columns joined into a label."""
    return chosen_rows(read_sources(spark, sources, options), options)


def chosen_rows(frame: DataFrame, options: RowOptions) -> DataFrame:
    """As `read_rows`, for a DataFrame."""
    return columns.where(with_level_labels(frame, options), options.where)


def with_taxonomy(
    tables: list[DataFrame], taxonomy: Taxonomy | None, options: RowOptions
) -> Inputs:
    """Where none is given, that of a stored output which the job reads, else the labels' own."""
    if not options.has_classifiers:  # else the evaluation checks, once it knows their names
        require_mapped_columns(options, [])
    taxonomy = taxonomy or _stored_taxonomy(tables[0].sparkSession, options)
    tables = [with_mapped_labels(table, options, taxonomy) for table in tables]
    if taxonomy is None:
        separator = options.path_separator if isinstance(options, TaxonomyOptions) else None
        taxonomy = implied_taxonomy(tables, options, separator)
    return Inputs(tables, taxonomy)


def _stored_taxonomy(spark: SparkSession, options: RowOptions) -> Taxonomy | None:
    if isinstance(options, PredictJob) and options.model:
        return read_marginals(locate(spark, options.model)).taxonomy
    stored = options.stored_outputs  # any will do, as the job refuses those that disagree
    return read_nodes(spark, stored.popitem()[1]).given.taxonomy if stored else None
