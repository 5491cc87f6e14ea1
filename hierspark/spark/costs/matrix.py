"""Planning the cost matrix of a DataFrame, on the driver.

`cost_table` takes four steps.

1. Read the ids and labels once, and count the labels.
2. Choose the estimator, and the counts that weigh the edges.
3. Assign the rows to *blocks* by a hash of their id, with a partition for each block. A block is
   a random sample that does not depend on the cluster, so the seed alone decides the costs.
4. Return a lazy table, in which a `CostTask` computes the costs of each block.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import HiersparkWarning
from hierspark.labels.counts import LabelCounts
from hierspark.labels.marginals import Marginals, require_single_path
from hierspark.labels.raw_labels import LabelCodes
from hierspark.loss.penalties import Penalties
from hierspark.loss.penalties_file import read_penalties
from hierspark.loss.permutations import block_count
from hierspark.options.steps import CostOptions
from hierspark.report.progress import log, size
from hierspark.spark.costs.task import CostTask
from hierspark.spark.labels import counting
from hierspark.spark.labels.ids import require_unique_ids
from hierspark.spark.labels.marginals import read_reference
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import TaskTable
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.placement import partition_keys
from hierspark.storage.weighting import Weighting, choose_weighting
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_ENTRIES_IN_A_BATCH = 2**22
_MAX_QUIET_DENSE_BYTES = 20e9
_MAX_ENTRIES_UNCHECKED = 10**9  # a larger matrix is not begun on ids that may be refused
_OUTPUT_COLUMNS = ("id", "label", "label_index", "costs", "indices")
_CHANGED_INPUT = (
    "The input of cost_matrix has changed since its labels were counted, or changes with every "
    "read. Save it as a table first, and call cost_matrix on that."
)


@dataclass
class CostTable:
    """A cost matrix that is yet to be computed, and what it is made from.

    Attributes
    ----------
    costs : TaskTable
        The lazy ``costs`` table.
    weighting : Weighting
        The counts that weigh the edges.
    label_counts : LabelCounts
        The counts of the input's labels.
    rows : int
        The number of rows that `costs` will have, if the ids are valid.
    estimator : {"scan", "exact"}
        How the costs are computed.
    penalties : Penalties or None
        The prices that the costs carry.
    """

    costs: TaskTable
    weighting: Weighting
    label_counts: LabelCounts
    rows: int
    estimator: str
    penalties: Penalties | None
    _cluster: Cluster
    _id_col: str
    _unchecked_rows: DataFrame | None

    def check_ids(self) -> None:
        """Raise `InputError` for null or repeated ids. Only the first call reads the rows.

        Equal ids meet in one block anyway, and a task leaves such a block out. So a caller that
        counts the rows of `costs` can save this pass, unless they fall short of `rows`.
        """
        if (rows := self._unchecked_rows) is not None:
            with self._cluster.stage("Checking ids"):
                require_unique_ids(rows, columns.as_text(rows, "id", "id_col"), self._id_col)
            self._unchecked_rows = None


def cost_table(
    cluster: Cluster, df: DataFrame, taxonomy: Taxonomy, options: CostOptions, is_lazy: bool = False
) -> CostTable:
    """Count and check the labels of `df`, and plan their costs.

    Parameters
    ----------
    cluster : Cluster
        The session, which keeps the working data until it is closed.
    df : DataFrame
        The rows, with their labels in one column.
    taxonomy : Taxonomy
        The taxonomy of the labels.
    options : CostOptions
        The columns to read, and the kind, layout and estimator of the costs.
    is_lazy : bool, default=False
        Whether the result goes to the user as a DataFrame. Then nothing is cached, since nothing
        would free the cache, and the ids are checked now, since nothing will count the rows.
    """
    penalties = read_penalties(options, taxonomy)
    reference = read_reference(cluster.spark, taxonomy, options)
    kept_fields = columns.kept(df, options.keep_col, _OUTPUT_COLUMNS)
    has_sets = counting.holds_sets(df, options)
    if options.layout == "label":
        rows, n_rows, label_counts = _read_distinct_labels(cluster, df, taxonomy, options)
    else:
        selected = _select_input(df, kept_fields, options)
        rows, label_counts = _read_rows(cluster, selected, taxonomy, options, is_lazy)
        n_rows = label_counts.rows["used"]

    estimator = _choose_estimator(label_counts.marginals, has_sets, options)
    weighting = choose_weighting(label_counts.marginals, reference, options)
    marginals = weighting.nodes.relabelling.marginals(label_counts.marginals)
    n_entries = _report_size(marginals, n_rows, options.layout)

    n_blocks = block_count(n_rows, options.rounds, len(marginals.taxonomy))
    blocks = _partition_by_block(rows, n_blocks, options.seed, is_cached=not is_lazy)

    task = cluster.broadcast(
        CostTask(
            codes=label_counts.codes,
            marginals=marginals,
            weighting=weighting,
            penalties=penalties and penalties.relabelled(weighting.nodes.relabelling),
            kind=options.cost_kind,
            is_path=options.layout == "path",
            has_sets=has_sets,
            rounds=options.rounds if estimator == "scan" else 0,
            seed=options.seed,
            n_blocks=n_blocks,
            batch_rows=max(1, _ENTRIES_IN_A_BATCH * n_rows // n_entries),
        )
    )
    schema = _output_schema(rows.schema["id"].dataType, has_sets, options.layout, kept_fields)
    costs = TaskTable(blocks, lambda batches: task.get().compute_partition(batches), schema)
    table = CostTable(
        costs, weighting, label_counts, n_rows, estimator, penalties, cluster, options.id_col, rows
    )
    if is_lazy or n_entries > _MAX_ENTRIES_UNCHECKED:
        table.check_ids()
    return table


def _select_input(
    df: DataFrame, kept_fields: list[T.StructField], options: CostOptions
) -> DataFrame:
    """Select the ``id``, the raw ``label`` and the columns to copy to the output."""
    id_field = columns.scalar(df, options.id_col, "id_col")
    return df.select(
        columns.column_of(id_field).alias("id"),
        counting.label_of(df, options).alias("label"),
        *(columns.column_of(field).alias(f"kept_{i}") for i, field in enumerate(kept_fields)),
    )


def _read_rows(
    cluster: Cluster, rows: DataFrame, taxonomy: Taxonomy, options: CostOptions, is_lazy: bool
) -> tuple[DataFrame, LabelCounts]:
    """Count the labels of `rows`, and return the usable rows with those counts.

    The rows are read only once, so that the counts and the costs are of the same rows.
    """
    if is_lazy:
        with cluster.stage("Reading ids and labels"), arrow.task_errors():
            rows = cluster.hold(rows)
            guarded = _fail_if_changed(rows)
    else:
        rows = guarded = cluster.persist(rows)
    with cluster.briefly() as scope:
        groups = counting.group_by_label(scope, rows, F.col("label"), taxonomy)
        label_counts = counting.count_label_groups(groups, taxonomy, options.on_invalid)
    return counting.usable_rows(guarded, F.col("label"), label_counts), label_counts


def _fail_if_changed(rows: DataFrame) -> DataFrame:
    """Return the same rows, in a plan that fails if their ids or labels differ from now."""
    row_hash = F.xxhash64("id", "label").cast("decimal(38, 0)")
    checksum = rows.agg(F.concat_ws(" ", F.count("*"), F.sum(row_hash)).alias("checksum"))
    is_changed = F.col("checksum") != arrow.collect(checksum)["checksum"][0].as_py()
    # The guard has no rows, or else raises. Being broadcast, it does so before any row is used.
    guard = checksum.where(F.when(is_changed, F.raise_error(_CHANGED_INPUT).cast("boolean")))
    return rows.join(F.broadcast(guard), how="left_anti")


def _read_distinct_labels(
    cluster: Cluster, df: DataFrame, taxonomy: Taxonomy, options: CostOptions
) -> tuple[DataFrame, int, LabelCounts]:
    """Count the labels of `df`, and make a row (``id``, ``label``) for each distinct label or set.

    Return those rows, their number, and the counts of `df`.
    """
    with cluster.briefly() as scope:
        groups = counting.group_by_label(scope, df, counting.label_of(df, options), taxonomy)
        label_counts = counting.count_label_groups(groups, taxonomy, options.on_invalid)
        codes = label_counts.codes
        # A task can encode only raw labels that occur in the input, which a node's id may not.
        raw_label_of = dict(zip(codes.nodes.tolist(), codes.raw_labels.to_pylist(), strict=True))
        labels = dict(groups(partial(_distinct_sets, codes, raw_label_of)))
    table = pa.table({"id": list(labels), "label": list(labels.values())})
    return arrow.to_frame(cluster.spark, table), len(labels), label_counts


def _distinct_sets(
    codes: LabelCodes, raw_label_of: dict[int, str], groups: pa.Table
) -> tuple[tuple[str, str], ...]:
    """List the valid sets among grouped labels, each as its joined node ids and as a raw label."""
    sets = codes.read(groups["label"])
    return tuple(
        (node_ids, MEMBER_SEPARATOR.join(raw_label_of[node] for node in nodes))
        for node_ids, nodes in zip(sets.text, sets.distinct.tolil().rows, strict=True)
        if node_ids
    )


def _choose_estimator(marginals: Marginals, has_sets: bool, options: CostOptions) -> str:
    """Return "scan" if the options ask for it or nothing rules it out, and otherwise "exact"."""
    if options.estimator == "scan" or options.permutations:
        require_single_path(marginals, "A scan", "--estimator exact, without --permutations")
        return "scan"
    can_scan = marginals.taxonomy.is_tree and not has_sets and not options.closed_form_reason()
    return "scan" if can_scan else "exact"


def _report_size(marginals: Marginals, n_rows: int, layout: str) -> int:
    """Log the size of the matrix, warn if it is huge, and return its number of entries."""
    n_nodes = len(marginals.taxonomy)
    n_labels = n_rows if layout == "label" else int(np.count_nonzero(marginals.direct_count))
    entries = {
        "dense": int(marginals.rows) * n_nodes,
        "path": int(marginals.parents_count.sum()),
        "label": n_labels * n_nodes,
    }
    # A cost takes 4 bytes, and so does the index that the path layout stores beside it.
    n_bytes = {name: count * (8 if name == "path" else 4) for name, count in entries.items()}
    log.info(
        f"  Expect {size(n_bytes[layout])} before compression: "
        f"{n_rows:,} rows, {entries[layout]:,} costs"
    )
    if layout == "dense" and n_bytes["dense"] > _MAX_QUIET_DENSE_BYTES:
        warnings.warn(
            f"The dense cost matrix will take {size(n_bytes['dense'])}. --layout path, which is "
            f"all that one-vs-rest reads, takes {size(n_bytes['path'])}, and --layout label "
            f"{size(n_bytes['label'])}. train needs no stored matrix at all.",
            HiersparkWarning,
            stacklevel=2,
        )
    return entries[layout]


def _partition_by_block(rows: DataFrame, n_blocks: int, seed: int, is_cached: bool) -> DataFrame:
    """Put a ``hash`` of the seed and id before each row, and make a partition of each block."""
    row_hash = F.xxhash64(F.lit(seed).cast("long"), columns.as_text(rows, "id", "id_col"))
    hashed = rows.select(row_hash.alias("hash"), "*")
    if n_blocks == 1 and is_cached:
        return hashed.coalesce(1)
    block = F.pmod("hash", F.lit(n_blocks)).cast("int")
    # One string makes a far smaller plan than a literal for each key.
    keys = F.split(F.lit(",".join(map(str, partition_keys(n_blocks)))), ",").cast("array<int>")
    return hashed.repartition(n_blocks, F.element_at(keys, block + 1))


def _output_schema(
    id_type: T.DataType, has_sets: bool, layout: str, kept_fields: list[T.StructField]
) -> T.StructType:
    schema = arrow.schema_of(
        id=id_type,
        label=T.ArrayType(T.StringType()) if has_sets else T.StringType(),
        label_index=T.ArrayType(T.IntegerType()) if has_sets else T.IntegerType(),
        costs=T.ArrayType(T.FloatType()),
    )
    if layout == "path":
        schema.add("indices", T.ArrayType(T.IntegerType()))
    return T.StructType([*schema, *kept_fields])
