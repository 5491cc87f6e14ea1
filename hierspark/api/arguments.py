"""Checking the DataFrame and taxonomy that a Python function is given."""

import os
import warnings
from collections.abc import Callable, Iterable

from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import HiersparkError, HiersparkWarning, InputError
from hierspark.mlflow.flavour import fetch_model
from hierspark.model.classifier import Model
from hierspark.model.store import read_model
from hierspark.options.prediction import is_mlflow_uri
from hierspark.options.steps import RowOptions
from hierspark.pipeline.inputs import chosen_rows, with_taxonomy
from hierspark.spark.io.access import shared_scratch
from hierspark.spark.io.locations import locate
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


def as_model(model: Model | PathLike, spark: SparkSession) -> Model:
    """Return a `Model` itself, or read the one in a folder or in MLflow."""
    if is_mlflow_uri(model):
        return fetch_model(str(model))
    if isinstance(model, str | os.PathLike):
        return read_model(locate(spark, os.fspath(model)))
    if not isinstance(model, Model):
        raise InputError(
            f"Expected a Model or its folder, not {type(model).__name__}. Pass the result of "
            "hierspark.train, or the `local` attribute of an MLlib model."
        )
    return model


def record_or_warn(actions: Iterable[Callable[[], None]]) -> None:
    """Run the result of `recorders`. The work is done by then, so a failure is only a warning."""
    for record in actions:
        try:
            record()
        except HiersparkError as error:
            warnings.warn(str(error), HiersparkWarning, stacklevel=4)
