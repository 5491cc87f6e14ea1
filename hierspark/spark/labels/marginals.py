"""Reading the *reference* label counts that ``--marginals`` names."""

from typing import Any

from pyspark.sql import SparkSession

from hierspark.errors import InputError
from hierspark.options.steps import LossOptions
from hierspark.spark.io.locations import locate
from hierspark.spark.runtime import arrow
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same


def read_reference(spark: SparkSession, taxonomy: Taxonomy, options: LossOptions) -> Nodes | None:
    """Read the reference counts, and check that they are over `taxonomy`.

    Return None if the input's own counts are to be used.
    """
    if not options.has_reference:
        return None
    source = options.marginals
    nodes = read_nodes(spark, source)
    name = "The marginals" if _is_dataframe(source) else f"--marginals {source}"
    require_same(taxonomy, nodes.given.taxonomy, name)
    if not nodes.given.rows:
        raise InputError(f"{name} count no rows, so every loss would be 0. Give other marginals.")
    return nodes


def read_nodes(spark: SparkSession, source: Any) -> Nodes:
    """Read a ``nodes`` table from `source`, a DataFrame or the path of a job's output."""
    if _is_dataframe(source):
        return Nodes.from_table(arrow.collect(source))
    return Nodes.read(locate(spark, source))


def _is_dataframe(source: object) -> bool:
    return hasattr(source, "sparkSession")  # on Spark 3.5, Connect's has no common base class
