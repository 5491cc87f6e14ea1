"""Checking the DataFrame and taxonomy that a Python function is given."""

import os

from pyspark.sql import DataFrame

from hierspark.errors import InputError
from hierspark.options.steps import RowOptions
from hierspark.pipeline.inputs import chosen_rows, with_taxonomy
from hierspark.spark.io.access import shared_scratch
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.columns import require_spark_frame
from hierspark.taxonomy import Taxonomy

PathLike = str | os.PathLike[str]


def prepare(
    df: DataFrame, taxonomy: Taxonomy | None, options: RowOptions
) -> tuple[Cluster, DataFrame, Taxonomy]:
    """Select the rows of `df` and settle their taxonomy, as a job does with its input.

    Returns
    -------
    cluster : Cluster
        The DataFrame's session. Close it unless the result is lazy.
    rows : DataFrame
        The rows that meet ``where``, with their labels in one column.
    taxonomy : Taxonomy
        The one given, else that of a stored output in `options`, else the one the labels imply.
    """
    require_spark_frame(df)
    if not isinstance(taxonomy, Taxonomy | None):
        raise InputError(
            f"Expected a Taxonomy, not {type(taxonomy).__name__}. Use Taxonomy.read()."
        )
    spark = df.sparkSession
    scratch = shared_scratch(spark, options.scratch)
    inputs = with_taxonomy([chosen_rows(df, options)], taxonomy, options)
    return Cluster(spark, scratch), inputs.tables[0], inputs.taxonomy
