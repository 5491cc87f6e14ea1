"""A table's marginals, and the choice of whose marginals weigh the edges."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from hierspark.core.interior import Relabelling
from hierspark.core.loss import EdgeWeights
from hierspark.core.marginals import Marginals
from hierspark.options.steps import LossOptions, MarginalsOptions, RowOptions
from hierspark.spark import columns
from hierspark.spark.arrow import collect
from hierspark.spark.cluster import Cluster
from hierspark.spark.labels import Census, count_labels
from hierspark.spark.locations import locate
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same


@dataclass(frozen=True)
class Weighing:
    """The nodes that weigh a table's edges, and whether they count the table's own rows."""

    nodes: Nodes
    is_own: bool

    @property
    def edge_weights(self) -> EdgeWeights:
        """Their weights, with a row left out of its own table's counts."""
        return EdgeWeights.of(self.nodes.marginals, leave_one_out=self.is_own)


def census_of(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: RowOptions
) -> Census:
    """Count the labels of `frame`."""
    label = columns.spelled(frame, options.label_col, "label_col")
    with cluster.stage("Counting labels"):
        return count_labels(frame, label, taxonomy, options.on_invalid)


def read_reference(spark: SparkSession, taxonomy: Taxonomy, options: LossOptions) -> Nodes | None:
    """The nodes that ``--marginals`` names: a job's output or a DataFrame; None for "self"."""
    source = options.marginals
    if source is None or str(source) == "self":
        return None
    if hasattr(source, "sparkSession"):
        nodes, what = Nodes.from_table(collect(source)), "The marginals"
    else:
        nodes, what = Nodes.read(locate(spark, source)), f"--marginals {source}"
    require_same(taxonomy, nodes.given.taxonomy, what)
    return nodes


def weigh(own: Marginals, reference: Nodes | None, options: MarginalsOptions) -> Weighing:
    """Weigh by the `reference` if there is one; it brings its own smoothing and added leaves."""
    counts = reference.given if reference else own
    relabelling = Relabelling.identity(own.taxonomy)
    if options.interior_labels == "leaf" or (reference and reference.relabelling.is_added.any()):
        is_label = (own.direct_count + counts.direct_count) > 0
        relabelling = Relabelling.to_leaves(own.taxonomy, is_label)
    smoothing = options.smoothing or (reference.smoothing if reference else 0.0)
    return Weighing(Nodes(counts, relabelling, smoothing), is_own=reference is None)
