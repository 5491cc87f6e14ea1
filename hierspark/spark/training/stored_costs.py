"""Joining training rows to the output of ``cost-matrix``."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from scipy import sparse

from hierspark.errors import InputError, format_values
from hierspark.io.stored_output import StoredOutput
from hierspark.labels.counts import LabelCounts
from hierspark.loss.exact_costs import path_cells
from hierspark.options.training import TrainOptions
from hierspark.spark.io.locations import locate
from hierspark.spark.io.stored_tables import read_stored_table
from hierspark.spark.labels.ids import require_unique_ids
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.training.stored_set_costs import join_set_costs
from hierspark.storage.costs import COSTS
from hierspark.storage.nodes import NODES, Nodes
from hierspark.taxonomy.comparison import require_same


def join_costs(
    cluster: Cluster,
    rows: DataFrame,
    label_counts: LabelCounts,
    options: TrainOptions,
    as_sets: bool,
) -> DataFrame:
    """`rows`, which have `label` and `id`, with the `costs` and `indices` that training reads."""
    assert options.costs_from is not None
    source, folder = f"--costs-from {options.costs_from}", locate(cluster.spark, options.costs_from)
    output = StoredOutput.open(folder, needs=COSTS)
    record, nodes = output.record, Nodes.from_table(output.read_table(NODES))
    require_same(label_counts.marginals.taxonomy, nodes.given.taxonomy, source)
    options.require_usable_costs(source, record["cost_kind"], record["layout"])
    all_labels = options.learner == "cost-svm"

    stored = read_stored_table(cluster.spark, output, COSTS)
    by_label = record["layout"] == "label"
    if as_sets or isinstance(stored.schema["label"].dataType, T.ArrayType):
        if by_label:
            raise InputError(
                f"{source} has a row for each label set, which training cannot join. Build it with "
                "--layout path, or drop --costs-from: exact costs are the same."
            )
        return join_set_costs(
            cluster, rows, stored, label_counts, nodes.relabelling, all_labels, source
        )
    key = "stored_label" if by_label else "id"
    stored = stored.select(
        columns.spelled(stored, "id", "id_col").alias("id"),
        F.col("label_index").alias("stored_label"),
        F.col("costs").alias("stored_costs"),
        *([F.col("indices").alias("stored_indices")] if record["layout"] == "path" else []),
    )
    by_spelling, by_node = (
        F.broadcast(arrow.to_frame(cluster.spark, t))
        for t in _cells(label_counts, nodes, all_labels)
    )
    expected = rows.join(by_spelling, "label")
    with cluster.stage("Matching rows to their costs"):
        if not by_label:
            require_unique_ids(rows, F.col("id"), options.id_col)
        _require_costs(expected, stored, by_label, source)

    # Cutting a dense row down before the join keeps it out of the shuffle.
    position = (
        (lambda cell: F.array_position("stored_indices", cell).cast("int") - 1)
        if record["layout"] == "path"
        else (lambda cell: cell)
    )
    costs = F.transform("stored_cells", lambda cell: F.col("stored_costs")[position(cell)])
    cells = stored.crossJoin(by_node) if all_labels else stored.join(by_node, "stored_label")
    cut = cells.select(key, costs.alias("costs"), "indices")
    return expected.join(cut, key).select(*rows.columns, "costs", "indices")


def _cells(label_counts: LabelCounts, nodes: Nodes, all_labels: bool) -> tuple[pa.Table, pa.Table]:
    """Each spelling's label as the matrix numbers it, and each label's cells in both numberings.

    With `all_labels` there is one row of cells, which serves every label.
    """
    taxonomy, relabelling = label_counts.marginals.taxonomy, nodes.relabelling
    labels = np.flatnonzero(label_counts.marginals.direct_count)
    if all_labels:
        cells, place, key = (
            sparse.csr_matrix(label_counts.marginals.direct_count),
            relabelling.label,
            {},
        )
    else:
        cells, place = path_cells(taxonomy, taxonomy.closure(labels)), relabelling.node
        key = {"stored_label": relabelling.label[labels]}
    return (
        pa.table(
            {
                "label": label_counts.codes.spellings,
                "stored_label": relabelling.label[label_counts.codes.nodes],
            }
        ),
        pa.table(
            {
                **key,
                "indices": pa.ListArray.from_arrays(cells.indptr, cells.indices),
                "stored_cells": pa.ListArray.from_arrays(cells.indptr, place[cells.indices]),
            }
        ),
    )


def _require_costs(expected: DataFrame, stored: DataFrame, by_label: bool, source: str) -> None:
    key = ["stored_label"] if by_label else ["id", "stored_label"]
    lacking = expected.join(stored.select(*key), key, "left_anti")
    found = arrow.collect(lacking.select("label" if by_label else "id").distinct().limit(6)).column(
        0
    )
    if not len(found):
        return
    if by_label:
        problem = f"has no row for the labels {format_values(found.to_pylist())}"
    elif not lacking.join(stored.select("id"), "id", "left_anti").isEmpty():
        absent = lacking.join(stored.select("id"), "id", "left_anti").select("id")
        ids = arrow.collect(absent.limit(6)).column(0).to_pylist()
        problem = (
            f"has no costs for {absent.count():,} training row(s), with ids {format_values(ids)}"
        )
    else:
        problem = f"has other labels than the input for the ids {format_values(found.to_pylist())}"
    raise InputError(f"{source} {problem}. Build the cost matrix from the same --input.")
