"""Joining rows with label sets to their stored costs.

A single label's cells come from a small table, in the JVM. Sets are too many for that, so here
Python tasks compare the labels and cut each row down.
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
from hierspark.loss.exact_costs import path_cells
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster


def join_set_costs(
    cluster: Cluster,
    rows: DataFrame,
    stored: DataFrame,
    label_counts: LabelCounts,
    relabelling: Relabelling,
    all_labels: bool,
    source: str,
) -> DataFrame:
    """`rows`, with the `costs` and `indices` of their path cells, or of `all_labels`."""
    is_list = isinstance(stored.schema["label"].dataType, T.ArrayType)
    theirs = stored.select(
        columns.spelled(stored, "id", "id_col").alias("id"),
        (F.array_join("label", SHOWN_SEPARATOR) if is_list else F.col("label")).alias(
            "stored_label"
        ),
        *(
            F.col(name).alias(f"stored_{name}")
            for name in ("costs", "indices")
            if name in stored.columns
        ),
    )
    names, shared = (
        rows.columns,
        cluster.broadcast((label_counts.codes, relabelling, label_counts.marginals.direct_count)),
    )

    def cut(batches: Iterator[Columns]) -> Iterator[Columns]:
        codes, moved, direct_count = shared.get()
        for batch in batches:
            own, (stored_label, values, *indices) = batch[: len(names)], batch[len(names) :]
            labels = codes.encode(own[names.index("label")])
            differs = moved.labels(labels).texts != stored_label.to_numpy(zero_copy_only=False)
            if differs.any():
                ids = format_values(own[names.index("id")].filter(pa.array(differs)).to_pylist())
                raise InputError(
                    f"{source} has no costs, or other labels than the input, for the ids {ids}. "
                    "Build the cost matrix from the same --input."
                )
            if all_labels:
                cells, place = sparse.csr_matrix(direct_count)[0 * labels.code], moved.label
            else:
                cells, place = path_cells(codes.taxonomy, labels.closed)[labels.code], moved.node
            if indices:
                matrix = arrow.sparse_rows(values, indices[0], len(moved.taxonomy))
            else:
                matrix = values.flatten().to_numpy().reshape(len(labels), -1)
            cells.data = np.asarray(matrix[cells.nonzero()[0], place[cells.indices]]).ravel()
            yield [*own, *arrow.sparse_lists(cells)]

    added = arrow.schema_of(costs=T.ArrayType(T.FloatType()), indices=T.ArrayType(T.IntegerType()))
    joined = rows.join(theirs, "id", "left").select(*names, *theirs.columns[1:])
    return TaskTable(joined, cut, T.StructType([*rows.schema, *added])).frame()
