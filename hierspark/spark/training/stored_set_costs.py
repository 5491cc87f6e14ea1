"""Joining training rows that have label sets to a stored cost matrix.

For single labels, a small table lists the costs that each label needs, and the JVM selects them.
There are too many distinct sets for that, so here Python tasks check each row's labels against the
matrix and select its costs.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from scipy import sparse

from hierspark.errors import InputError, format_values
from hierspark.labels.counts import LabelCounts
from hierspark.labels.interior import Relabelling
from hierspark.labels.label_sets import SHOWN_SEPARATOR
from hierspark.loss.exact_costs import path_entries
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster


def join_set_costs(
    cluster: Cluster,
    df: DataFrame,
    stored: DataFrame,
    label_counts: LabelCounts,
    relabelling: Relabelling,
    all_costs: bool,
    source: str,
) -> DataFrame:
    """Attach to each row the costs that the learner reads.

    Parameters
    ----------
    cluster : Cluster
        The Spark session.
    df : DataFrame
        The training rows, with the columns `label` and `id`.
    stored : DataFrame
        The cost matrix, with a row for each id.
    label_counts : LabelCounts
        The counts of the training labels.
    relabelling : Relabelling
        The map from the taxonomy's nodes to the matrix's, which may have added leaves.
    all_costs : bool
        Attach the cost of every label, and not only of the row's true nodes and their children.
    source : str
        The name of the matrix in error messages.

    Returns
    -------
    DataFrame
        `df` with two more array columns: the `costs`, and the `indices` of their nodes. Reading it
        fails if the matrix lacks a row, or has other labels for it.
    """
    is_list = isinstance(stored.schema["label"].dataType, T.ArrayType)
    label_text = F.array_join("label", SHOWN_SEPARATOR) if is_list else F.col("label")
    cost_names = [name for name in ("costs", "indices") if name in stored.columns]
    stored = stored.select(
        columns.as_text(stored, "id", "id_col").alias("id"),
        label_text.alias("stored_label"),
        *(F.col(name).alias(f"stored_{name}") for name in cost_names),
    )
    names = df.columns
    joined_names = [*names, *stored.columns[1:]]
    broadcast = cluster.broadcast(
        (label_counts.codes, relabelling, label_counts.marginals.direct_count)
    )

    def select_costs(batches: Iterator[Columns]) -> Iterator[Columns]:
        codes, relabelling, direct_count = broadcast.get()
        for batch in batches:
            by_name = dict(zip(joined_names, batch, strict=True))
            labels = codes.encode(by_name["label"])
            stored_labels = by_name["stored_label"].to_numpy(zero_copy_only=False)
            differs = relabelling.labels(labels).texts != stored_labels
            if differs.any():
                ids = format_values(by_name["id"].filter(pa.array(differs)).to_pylist())
                raise InputError(
                    f"{source} has no costs, or other labels than the input, for the ids {ids}. "
                    "Build the cost matrix from the same --input."
                )
            if all_costs:
                needed = sparse.csr_matrix(direct_count)[np.zeros(len(labels), int)]
                stored_node = relabelling.label
            else:
                needed = path_entries(codes.taxonomy, labels.closed)[labels.code]
                stored_node = relabelling.node
            costs = by_name["stored_costs"]
            if "stored_indices" in by_name:
                n_nodes = len(relabelling.taxonomy)
                matrix = arrow.sparse_rows(costs, by_name["stored_indices"], n_nodes)
            else:
                matrix = costs.flatten().to_numpy().reshape(len(labels), -1)
            row = needed.nonzero()[0]
            needed.data = np.asarray(matrix[row, stored_node[needed.indices]]).ravel()
            yield [*batch[: len(names)], *arrow.sparse_lists(needed)]

    added = arrow.schema_of(costs=T.ArrayType(T.FloatType()), indices=T.ArrayType(T.IntegerType()))
    joined = df.join(stored, "id", "left").select(*joined_names)
    return TaskTable(joined, select_costs, T.StructType([*df.schema, *added])).frame()
