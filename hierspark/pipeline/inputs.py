"""Preparing the rows and the taxonomy that a job or a Python function works on."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hierspark.model.store import read_marginals
from hierspark.options.jobs import ModelJob
from hierspark.options.prediction import PredictOptions
from hierspark.options.steps import FeatureOptions, RowOptions
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.options.unlabelled import ReferenceOptions
from hierspark.spark.io.locations import locate
from hierspark.spark.io.sources import read_sources
from hierspark.spark.labels.implied_taxonomy import implied_taxonomy
from hierspark.spark.labels.marginals import read_nodes
from hierspark.spark.labels.numeric_labels import require_unambiguous
from hierspark.spark.labels.relabelling import (
    require_mapped_columns,
    with_level_labels,
    with_mapped_labels,
)
from hierspark.spark.runtime import columns
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class Inputs:
    """The prepared rows of a job, and their taxonomy.

    Attributes
    ----------
    tables : list of DataFrame
        The rows of `--input`, and then any of `--test-input`. Their labels are in one column, and
        `--label-map` has been applied to them.
    taxonomy : Taxonomy
    """

    tables: list[DataFrame]
    taxonomy: Taxonomy


def read_rows(spark: SparkSession, sources: Sequence[str], options: RowOptions) -> DataFrame:
    """Read files or catalog tables as one DataFrame, and apply `chosen_rows` to it."""
    if not sources and isinstance(options, FeatureOptions):  # a model of the taxonomy alone
        names = dict.fromkeys([options.label_col, *options.feature_names])
        return spark.range(0).select([F.lit(None).cast("string").alias(name) for name in names])
    return chosen_rows(read_sources(spark, sources, options), options)


def chosen_rows(df: DataFrame, options: RowOptions) -> DataFrame:
    """Join any `--level-cols` into one label, and keep the rows that meet `--where`."""
    has_labels = not isinstance(options, ReferenceOptions)
    return columns.where(with_level_labels(df, options) if has_labels else df, options.where)


def with_taxonomy(
    tables: list[DataFrame], taxonomy: Taxonomy | None, options: RowOptions
) -> Inputs:
    """Apply `--label-map` to the tables, and settle which taxonomy their labels belong to.

    If `taxonomy` is None, it is taken from `--model`, `--marginals` or `--costs-from`. Failing
    that, it is built from the paths in the labels.
    """
    if not options.has_classifiers:  # an evaluation checks this once it knows their names
        require_mapped_columns(options, [])
    taxonomy = taxonomy or _stored_taxonomy(tables[0].sparkSession, options)
    tables = [with_mapped_labels(table, options, taxonomy) for table in tables]
    if taxonomy is None:
        separator = options.path_separator if isinstance(options, TaxonomyOptions) else None
        taxonomy = implied_taxonomy(tables, options, separator)
    if not isinstance(options, PredictOptions):  # which only copies the labels
        for table in tables:
            require_unambiguous(table, options.label_col, taxonomy)
    return Inputs(tables, taxonomy)


def reference_rows(
    spark: SparkSession, taxonomy: Taxonomy, options: ReferenceOptions
) -> DataFrame | None:
    """Read the labelled rows of `--reference`, to which `--where` does not apply."""
    if options.reference is None:
        return None
    rows = options.reference
    if options.reference_sources:
        rows = read_sources(spark, options.reference_sources, options)
    columns.require_spark_frame(rows)
    rows = with_mapped_labels(with_level_labels(rows, options), options, taxonomy)
    require_unambiguous(rows, options.label_col, taxonomy)
    return rows


def _stored_taxonomy(spark: SparkSession, options: RowOptions) -> Taxonomy | None:
    """Read the taxonomy of an output of another job that the options name, if there is one."""
    if isinstance(options, ModelJob) and options.model:
        return read_marginals(locate(spark, options.model)).taxonomy
    outputs = list(options.stored_outputs.values())
    # Any of them will do, because the job later refuses those whose taxonomy differs.
    return read_nodes(spark, outputs[-1]).given.taxonomy if outputs else None
