"""Reading ``--marginals``."""

from pyspark.sql import SparkSession

from hierspark.options.steps import LossOptions
from hierspark.spark.arrow import collect
from hierspark.spark.locations import locate
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same


def read_reference(spark: SparkSession, taxonomy: Taxonomy, options: LossOptions) -> Nodes | None:
    """The nodes that ``--marginals`` names: a job's output or a DataFrame; None for "self"."""
    source = options.marginals
    if not options.has_reference:
        return None
    if hasattr(source, "sparkSession"):
        nodes, what = Nodes.from_table(collect(source)), "The marginals"
    else:
        nodes, what = Nodes.read(locate(spark, source)), f"--marginals {source}"
    require_same(taxonomy, nodes.given.taxonomy, what)
    return nodes
