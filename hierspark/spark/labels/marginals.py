"""Reading ``--marginals``."""

from typing import Any

from pyspark.sql import SparkSession

from hierspark.options.steps import LossOptions
from hierspark.spark.io.locations import locate
from hierspark.spark.runtime.arrow import collect
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same


def read_reference(spark: SparkSession, taxonomy: Taxonomy, options: LossOptions) -> Nodes | None:
    """The nodes that ``--marginals`` names: a job's output or a DataFrame; None for "self"."""
    source = options.marginals
    if not options.has_reference:
        return None
    nodes = read_nodes(spark, source)
    what = "The marginals" if hasattr(source, "sparkSession") else f"--marginals {source}"
    require_same(taxonomy, nodes.given.taxonomy, what)
    return nodes


def read_nodes(spark: SparkSession, source: Any) -> Nodes:
    """From a job's output, or from a DataFrame of its ``nodes`` table."""
    if hasattr(source, "sparkSession"):
        return Nodes.from_table(collect(source))
    return Nodes.read(locate(spark, source))
