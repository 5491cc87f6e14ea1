"""The cost matrix of a DataFrame."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import HiersparkWarning
from hierspark.labels.counts import LabelCounts, sum_label_counts
from hierspark.labels.marginals import Marginals, require_single_path
from hierspark.loss.permutations import block_count
from hierspark.options.steps import CostOptions
from hierspark.report.progress import log, size
from hierspark.spark.costs.task import CostTask
from hierspark.spark.labels.counting import group_by_label, holds_sets, label_of, usable_rows
from hierspark.spark.labels.ids import require_unique_ids
from hierspark.spark.labels.marginals import read_reference
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import TaskTable
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.placement import partition_keys
from hierspark.storage.weighting import Weighting, choose_weighting
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_CELLS_IN_A_BATCH = 2**22
_HUGE_BYTES = 20e9
_MAX_CELLS_RISKED = 10**9  # a larger matrix is not begun on ids that may be refused
_OWN_COLUMNS = ("id", "label", "label_index", "costs", "indices")
_CHANGED = (
    "The input of cost_matrix has changed since its labels were counted, or changes with every "
    "read. Save it as a table first, and call cost_matrix on that."
)


@dataclass(frozen=True)
class CostTable:
    """The `costs`, yet to be computed, and what they were made from.

    Tasks leave out a block with a null or repeated id, since equal ids meet there anyway. So
    `check_ids`, which names such ids, is needed only where the `rows` written are not counted, or
    fall short.
    """

    costs: TaskTable
    weighting: Weighting
    label_counts: LabelCounts
    rows: int
    estimator: str
    check_ids: Callable[[], None]


def cost_table(
    cluster: Cluster,
    frame: DataFrame,
    taxonomy: Taxonomy,
    options: CostOptions,
    is_lazy: bool = False,
) -> CostTable:
    """Count and check the rows of `frame`, and plan their costs.

    A table that `is_lazy` is used after the call, when nothing would free a cache.
    """
    reference = read_reference(cluster.spark, taxonomy, options)
    keep, as_sets = columns.kept(frame, options.keep_col, _OWN_COLUMNS), holds_sets(frame, options)
    if options.layout == "label":
        with cluster.briefly() as counting:
            rows, count, label_counts = _label_rows(counting, frame, taxonomy, options)
    else:
        rows, count, label_counts = _pinned_rows(cluster, frame, taxonomy, options, is_lazy)
    scans = options.closed_form_reason() is None and taxonomy.is_tree and not as_sets
    if options.estimator == "scan" or options.permutations:
        require_single_path(
            label_counts.marginals, "A scan", "--estimator exact, without --permutations"
        )
        scans = True

    weighting = choose_weighting(label_counts.marginals, reference, options)
    own = weighting.nodes.relabelling.marginals(label_counts.marginals)
    cells = _announce_size(own, count, options.layout)
    blocks = block_count(count, options.rounds, len(own.taxonomy))
    task = cluster.broadcast(
        CostTask(
            codes=label_counts.codes,
            own=own,
            weighting=weighting,
            kind=options.cost_kind,
            is_path=options.layout == "path",
            as_sets=as_sets,
            rounds=options.rounds if scans else 0,
            seed=options.seed,
            blocks=blocks,
            batch_rows=max(1, _CELLS_IN_A_BATCH * count // cells),
        )
    )
    schema = arrow.schema_of(
        id=rows.schema["id"].dataType,
        label=T.ArrayType(T.StringType()) if as_sets else T.StringType(),
        label_index=T.ArrayType(T.IntegerType()) if as_sets else T.IntegerType(),
        costs=T.ArrayType(T.FloatType()),
    )
    if options.layout == "path":
        schema.add("indices", T.ArrayType(T.IntegerType()))
    table = TaskTable(
        _deal(rows, blocks, options.seed),
        lambda batches: task.get().partition(batches),
        T.StructType([*schema, *keep]),
    )

    @cache
    def check_ids() -> None:
        with cluster.stage("Checking ids"):
            require_unique_ids(rows, columns.as_text(rows, "id", "id_col"), options.id_col)

    if cells > _MAX_CELLS_RISKED:
        check_ids()
    return CostTable(table, weighting, label_counts, count, "scan" if scans else "exact", check_ids)


def _pinned_rows(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: CostOptions, is_lazy: bool
) -> tuple[DataFrame, int, LabelCounts]:
    """(id, label, kept columns), read once so that the counts and the scans see the same rows."""
    keep = columns.kept(frame, options.keep_col, _OWN_COLUMNS)
    rows = frame.select(
        columns.quoted(columns.scalar(frame, options.id_col, "id_col").name).alias("id"),
        label_of(frame, options).alias("label"),
        *(columns.quoted(field.name).alias(f"kept_{at}") for at, field in enumerate(keep)),
    )
    if is_lazy:
        with cluster.stage("Reading ids and labels"), arrow.task_errors():
            rows = cluster.hold(rows)
            checked = _unless_changed(rows)
    else:
        rows = checked = cluster.persist(rows)
    with cluster.briefly() as counting:
        counts = group_by_label(counting, rows, F.col("label"))
        label_counts = sum_label_counts(counts, taxonomy, options.on_invalid)
    return (
        usable_rows(checked, F.col("label"), label_counts),
        label_counts.rows["used"],
        label_counts,
    )


def _unless_changed(rows: DataFrame) -> DataFrame:
    """`rows`, which fail when they are used if their ids and labels are not those of now."""
    row_hash = F.xxhash64("id", "label").cast("decimal(38, 0)")
    checksum = rows.agg(F.concat_ws(" ", F.count("*"), F.sum(row_hash)).alias("checksum"))
    is_changed = F.col("checksum") != arrow.collect(checksum)["checksum"][0].as_py()
    # It has no rows, or else raises. Being broadcast, it does so before any row is used.
    alarm = checksum.where(F.when(is_changed, F.raise_error(_CHANGED).cast("boolean")))
    return rows.join(F.broadcast(alarm), how="left_anti")


def _label_rows(
    cluster: Cluster, frame: DataFrame, taxonomy: Taxonomy, options: CostOptions
) -> tuple[DataFrame, int, LabelCounts]:
    """(id, label) for each distinct label or set, whose id is that of its nodes."""
    counts = group_by_label(cluster, frame, label_of(frame, options))
    label_counts = sum_label_counts(counts, taxonomy, options.on_invalid)
    codes = label_counts.codes
    # Through the census's own spellings, since the ids themselves may never occur.
    spelling_of = dict(zip(codes.nodes.tolist(), codes.raw_labels.to_pylist(), strict=True))

    def distinct(table: pa.Table) -> tuple[tuple[str, str], ...]:
        sets = codes.read(table["label"])
        rows = zip(sets.text, sets.distinct.tolil().rows, strict=True)
        return tuple(
            (text, MEMBER_SEPARATOR.join(map(spelling_of.__getitem__, nodes)))
            for text, nodes in rows
            if text
        )

    labels = dict(counts(distinct))
    table = pa.table({"id": list(labels), "label": list(labels.values())})
    return arrow.to_frame(cluster.spark, table), len(labels), label_counts


def _deal(rows: DataFrame, blocks: int, seed: int) -> DataFrame:
    """The rows with a hash of (seed, id) in front, and a partition for each block."""
    row_hash = F.xxhash64(F.lit(seed).cast("long"), columns.as_text(rows, "id", "id_col"))
    hashed = rows.select(row_hash.alias("hash"), "*")
    keys = F.split(F.lit(",".join(map(str, partition_keys(blocks)))), ",").cast("array<int>")
    block = F.pmod("hash", F.lit(blocks)).cast("int")
    return hashed.repartition(blocks, F.element_at(keys, block + 1))


def _announce_size(own: Marginals, rows: int, layout: str) -> int:
    """Say how large the matrix will be, and return its number of cells."""
    nodes, labels = (
        len(own.taxonomy),
        rows if layout == "label" else np.count_nonzero(own.direct_count),
    )
    cells = {
        "dense": int(own.rows) * nodes,
        "path": int(own.parents_count.sum()),
        "label": int(labels) * nodes,
    }
    sizes = {name: count * (8 if name == "path" else 4) for name, count in cells.items()}
    log.info(
        f"  Expect {size(sizes[layout])} before compression: {rows:,} rows, {cells[layout]:,} costs"
    )
    if layout == "dense" and sizes["dense"] > _HUGE_BYTES:
        warnings.warn(
            f"The dense cost matrix will take {size(sizes['dense'])}. --layout path, which is all "
            f"that one-vs-rest reads, takes {size(sizes['path'])}, and --layout label "
            f"{size(sizes['label'])}. train needs no stored matrix at all.",
            HiersparkWarning,
            stacklevel=2,
        )
    return cells[layout]
