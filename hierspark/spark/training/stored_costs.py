"""Joining training rows to a stored cost matrix, the output of ``cost-matrix``.

The matrix has a row for each id (the layouts ``dense`` and ``path``) or for each label (the layout
``label``). It may number its nodes differently from the taxonomy, because it can add a leaf below
each interior label. Columns named ``stored_*`` are in the matrix's numbering.

For single labels the whole join runs in the JVM. Label sets go to `stored_set_costs`.
"""

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from scipy import sparse

from hierspark.errors import InputError, format_values
from hierspark.io.stored_output import StoredOutput
from hierspark.labels.counts import LabelCounts
from hierspark.labels.interior import Relabelling
from hierspark.labels.marginals import Marginals
from hierspark.loss.exact_costs import path_entries
from hierspark.loss.penalties import PENALTIES, Penalties
from hierspark.options.training import TrainOptions
from hierspark.spark.io.locations import locate
from hierspark.spark.io.stored_tables import read_stored_table
from hierspark.spark.labels.ids import require_unique_ids
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.training.stored_set_costs import join_set_costs
from hierspark.storage.costs import COSTS
from hierspark.storage.nodes import NODES, Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same


def stored_penalties(
    cluster: Cluster, taxonomy: Taxonomy, options: TrainOptions
) -> Penalties | None:
    """Read the penalties that the matrix of ``--costs-from`` was built with, if there are any."""
    if not options.costs_from:
        return None
    output = StoredOutput.open(locate(cluster.spark, options.costs_from), needs=COSTS)
    if not output.paths(PENALTIES):
        return None
    nodes = Nodes.from_table(output.read_table(NODES))
    require_same(taxonomy, nodes.given.taxonomy, f"--costs-from {options.costs_from}")
    return Penalties.from_table(output.read_table(PENALTIES), taxonomy)


def join_costs(
    cluster: Cluster,
    df: DataFrame,
    label_counts: LabelCounts,
    options: TrainOptions,
    as_sets: bool,
    all_costs: bool,
) -> DataFrame:
    """Attach to each row the costs that the learner reads, or refuse a matrix that does not match.

    Parameters
    ----------
    cluster : Cluster
        The Spark session.
    df : DataFrame
        The training rows, with the columns `label` and `id`.
    label_counts : LabelCounts
        The counts of their labels.
    options : TrainOptions
        The options, of which `costs_from` is the folder of the matrix.
    as_sets : bool
        Whether `label` holds sets of labels.
    all_costs : bool
        Attach the cost of every label, and not only of the row's true nodes and their children.

    Returns
    -------
    DataFrame
        `df` with two more array columns: the `costs`, and the `indices` of their nodes.
    """
    assert options.costs_from is not None
    source = f"--costs-from {options.costs_from}"
    output = StoredOutput.open(locate(cluster.spark, options.costs_from), needs=COSTS)
    nodes = Nodes.from_table(output.read_table(NODES))
    relabelling, layout = nodes.relabelling, output.record["layout"]
    require_same(label_counts.marginals.taxonomy, nodes.given.taxonomy, source)
    options.require_usable_costs(source, output.record["cost_kind"], layout)

    stored = read_stored_table(cluster.spark, output, COSTS)
    by_label = layout == "label"
    if as_sets or isinstance(stored.schema["label"].dataType, T.ArrayType):
        if by_label:
            raise InputError(
                f"{source} has a row for each label set, which training cannot join. Build it with "
                "--layout path, or drop --costs-from: exact costs are the same."
            )
        return join_set_costs(cluster, df, stored, label_counts, relabelling, all_costs, source)
    stored = stored.select(
        columns.as_text(stored, "id", "id_col").alias("id"),
        F.col("label_index").alias("stored_label"),
        F.col("costs").alias("stored_costs"),
        *([F.col("indices").alias("stored_indices")] if layout == "path" else []),
    )
    codes = label_counts.codes
    labels = pa.table({"label": codes.raw_labels, "stored_label": relabelling.label[codes.nodes]})
    labelled = df.join(F.broadcast(arrow.to_frame(cluster.spark, labels)), "label")
    with cluster.stage("Matching rows to their costs"):
        if not by_label:
            require_unique_ids(df, F.col("id"), options.id_col)
        _require_costs(labelled, stored, by_label, source)

    def cost_of(node: Column) -> Column:
        if layout == "path":
            return F.col("stored_costs")[F.array_position("stored_indices", node).cast("int") - 1]
        return F.col("stored_costs")[node]

    # Cutting a dense row down before the join keeps most of it out of the shuffle.
    needed_table = _needed_nodes(label_counts.marginals, relabelling, all_costs)
    needed = F.broadcast(arrow.to_frame(cluster.spark, needed_table))
    stored = stored.crossJoin(needed) if all_costs else stored.join(needed, "stored_label")
    key = "stored_label" if by_label else "id"
    costs = stored.select(key, F.transform("stored_nodes", cost_of).alias("costs"), "indices")
    return labelled.join(costs, key).select(*df.columns, "costs", "indices")


def _needed_nodes(marginals: Marginals, relabelling: Relabelling, all_costs: bool) -> pa.Table:
    """List for each `stored_label` the nodes whose costs are read: `indices` and `stored_nodes`.

    With `all_costs`, every label needs the same nodes, so there is one row and no `stored_label`.
    """
    table = {}
    if all_costs:
        needed = sparse.csr_matrix(marginals.direct_count)
        stored_node = relabelling.label
    else:
        labels = np.flatnonzero(marginals.direct_count)
        needed = path_entries(marginals.taxonomy, marginals.taxonomy.closure(labels))
        stored_node = relabelling.node
        table["stored_label"] = relabelling.label[labels]
    table["indices"] = pa.ListArray.from_arrays(needed.indptr, needed.indices)
    table["stored_nodes"] = pa.ListArray.from_arrays(needed.indptr, stored_node[needed.indices])
    return pa.table(table)


def _require_costs(df: DataFrame, stored: DataFrame, by_label: bool, source: str) -> None:
    """Raise an `InputError` unless the matrix has a row, with the same label, for each of `df`."""
    key = ["stored_label"] if by_label else ["id", "stored_label"]
    unmatched = df.join(stored.select(*key), key, "left_anti")
    values = _first_values(unmatched.select("label" if by_label else "id").distinct())
    if not values:
        return
    if by_label:
        problem = f"has no row for the labels {format_values(values)}"
    else:
        absent = unmatched.join(stored.select("id"), "id", "left_anti").select("id")
        if absent_ids := _first_values(absent):
            ids = format_values(absent_ids)
            problem = f"has no costs for {absent.count():,} training row(s), with ids {ids}"
        else:
            problem = f"has other labels than the input for the ids {format_values(values)}"
    raise InputError(f"{source} {problem}. Build the cost matrix from the same --input.")


def _first_values(df: DataFrame) -> list[str]:
    """Collect a few values of a DataFrame's only column, for an error message."""
    return arrow.collect(df.limit(6)).column(0).to_pylist()
