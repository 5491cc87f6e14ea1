"""Reading `--costs-col`, and averaging it by label, so that decoding can follow it."""

import warnings
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T
from scipy import sparse

from hierspark.errors import HiersparkWarning, InputError
from hierspark.labels.counts import LabelCodes, LabelCounts
from hierspark.options.training import TrainOptions
from hierspark.spark.labels.counting import label_of, usable_rows
from hierspark.spark.runtime import columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.reduction import row_reducer

_MAX_ENTRIES = 2**23  # of the table of labels by nodes
_MIN_AGREEMENT = 0.9  # below this share of rows, the costs tell more than the labels do


def costs_column(df: DataFrame, name: str) -> Column:
    """Check that ``--costs-col`` holds arrays of numbers, and cast them to floats."""
    field = columns.require(df, name, "costs_col")
    data_type = field.dataType
    if isinstance(data_type, T.ArrayType) and isinstance(data_type.elementType, T.NumericType):
        return columns.column_of(field).cast("array<float>")
    raise InputError(
        f"--costs-col {name!r} holds {data_type.simpleString()}, not arrays of numbers."
    )


def to_matrix(lists: pa.Array, n_nodes: int) -> np.ndarray:
    """Check the arrays of ``--costs-col``, and stack them to the shape (n_rows, n_nodes)."""
    values = lists.flatten().to_numpy(zero_copy_only=False)
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    if (lengths != n_nodes).any() or not np.isfinite(values).all():
        raise InputError(
            f"Each row of --costs-col must hold {n_nodes:,} finite costs: one for "
            "each node, the root included, in the order of `index` in a nodes table."
        )
    return values.reshape(-1, n_nodes)


def mean_label_costs(
    cluster: Cluster, df: DataFrame, label_counts: LabelCounts, options: TrainOptions
) -> tuple[np.ndarray | None, str]:
    """Average the costs of each label's rows, or warn that decoding cannot follow them.

    Returns
    -------
    label_costs : ndarray of shape (n_labels, n_nodes) or None
    note : str
        What the training summary says about it.
    """
    assert options.costs_col
    marginals = label_counts.marginals
    labels, n_nodes = np.flatnonzero(marginals.direct_count), len(marginals.taxonomy)
    if not marginals.is_single_path:
        return None, _cannot_follow("single labels on a tree")
    if len(labels) * n_nodes > _MAX_ENTRIES:
        return None, _cannot_follow(f"at most {_MAX_ENTRIES:,} pairs of a label and a node")
    df = usable_rows(df, label_of(df, options), label_counts)
    costs = costs_column(df, options.costs_col)
    rows = df.select(label_of(df, options).alias("label"), costs.alias("costs"))
    with cluster.stage("Averaging the costs of each label"):
        reduce = row_reducer(cluster, rows, 1 + _MAX_ENTRIES // 4 // n_nodes)
        sums, n_agreeing = reduce(partial(_sum_by_label, label_counts.codes, labels, n_nodes))
    if n_agreeing < _MIN_AGREEMENT * marginals.rows:
        return None, _cannot_follow("a row's label to be its cheapest answer")
    note = "Predictions minimise the expected cost under each label's mean of --costs-col."
    return (sums / marginals.direct_count[labels, None]).astype(np.float32), note


def _cannot_follow(needs: str) -> str:
    note = (
        f"Decoding cannot follow --costs-col: that needs {needs}. The costs shape training only, "
        "and predictions minimise the calibrated loss. If you can, state them as --penalties."
    )
    warnings.warn(note, HiersparkWarning, stacklevel=3)
    return note


def _sum_by_label(
    codes: LabelCodes, labels: np.ndarray, n_nodes: int, rows: pa.Table
) -> list[np.ndarray]:
    """Sum each label's costs, and count the rows for which no answer is cheaper than the label."""
    nodes = codes.encode(rows["label"]).nodes
    costs = to_matrix(rows["costs"].combine_chunks(), n_nodes)
    regret = costs[np.arange(len(nodes)), nodes] - costs.min(axis=1)
    rows_of_label = sparse.identity(len(labels), format="csr")[np.searchsorted(labels, nodes)].T
    return [rows_of_label @ costs, np.sum(regret <= 1e-4 * np.ptp(costs, axis=1))]
