"""The training rows on the cluster, as batches of `TrainingBatch`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T
from scipy import sparse

from hierspark.errors import InputError
from hierspark.labels.counts import LabelCodes, LabelCounts
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.loss.exact_costs import path_cells
from hierspark.model.classifier import Featuriser
from hierspark.options.steps import BAD_WEIGHT
from hierspark.options.training import TrainOptions
from hierspark.spark.features.fitting import feature_columns, fit_features
from hierspark.spark.labels.counting import holds_sets, label_of, usable_rows
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import Columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, to_records, unpickled
from hierspark.spark.training.stored_costs import join_costs
from hierspark.taxonomy import Taxonomy

_PARTITION_BYTES = 64e6
_ENTRIES_IN_A_BATCH = 2_000_000


@dataclass(frozen=True)
class TrainingRows:
    """`read` turns the batches of a partition of `source` into the examples of `marginals`.

    Where a model of these rows will score only held-out rows, `needed_features` marks theirs.
    """

    cluster: Cluster
    source: DataFrame
    read: Callable[[Iterator[Columns]], Iterator[TrainingBatch]]
    marginals: Marginals
    features: int
    entries_per_row: float
    costs_per_row: int = 0
    is_persisted: bool = False
    needed_features: np.ndarray | None = None

    def map(
        self, task: Callable[[Iterator[TrainingBatch]], Keyed], is_large: bool = False
    ) -> DataFrame:
        """The parcels that `task` makes from each partition's examples."""
        read = self.read
        return to_records(self.source, lambda batches: task(read(batches)), is_large)

    def persisted(self) -> TrainingRows:
        """Featurised once and kept, in partitions of bounded size, for several passes."""
        if self.is_persisted:
            return self
        size = self.marginals.rows * (12 + 8 * (self.entries_per_row + self.costs_per_row))
        cores = self.cluster.cores
        spread = replace(
            self, source=self.source.repartition(cores * math.ceil(size / _PARTITION_BYTES / cores))
        )
        records = self.cluster.persist(spread.map(lambda batches: ((0, each) for each in batches)))
        return replace(
            self,
            source=records,
            read=lambda batches: (each for _, each in unpickled(batches)),
            is_persisted=True,
        )

    def hold_out(self, share: float, seed: int) -> tuple[TrainingRows, TrainingBatch]:
        """The other rows, and about `share` of them, brought to the driver."""
        read = self.read

        def side(batches: Iterator[TrainingBatch], held: bool) -> Iterator[TrainingBatch]:
            return (
                each.take(np.flatnonzero(each.validation_mask(share, seed) == held))
                for each in batches
            )

        held = TrainingBatch.concatenate(
            collect_records(self.map(lambda batches: ((0, each) for each in side(batches, True))))
        )
        counts = Marginals.from_sets(
            held.label_sets(self.marginals.taxonomy), np.ones(len(held), int)
        )
        rest = replace(
            self,
            read=lambda batches: side(read(batches), False),
            marginals=self.marginals.merged(counts, sign=-1),
            needed_features=held.features.getnnz(axis=0) > 0,
        )
        return rest, held.take(held.canonical_order())


def prepare_rows(
    cluster: Cluster, frame: DataFrame, label_counts: LabelCounts, options: TrainOptions
) -> tuple[TrainingRows, Featuriser]:
    """Fit the featuriser, and attach each row's weight and costs."""
    frame, marginals = (
        usable_rows(frame, label_of(frame, options), label_counts),
        label_counts.marginals,
    )
    inputs = feature_columns(frame, options.feature_names, is_text=bool(options.text_col))
    named = [column.alias(f"feature_{at}") for at, column in enumerate(inputs)]
    chosen = [label_of(frame, options).alias("label"), *named]
    if options.weight_col:
        chosen.append(columns.numbers(frame, options.weight_col, "weight_col").alias("weight"))
    if options.costs_col:
        chosen.append(_own_costs(frame, options.costs_col).alias("own_costs"))
    if options.costs_from:
        chosen.append(columns.spelled(frame, options.id_col, "id_col").alias("id"))
    source = frame.select(chosen)
    if options.costs_from:
        source = join_costs(
            cluster, source, label_counts, options, holds_sets(frame, options)
        ).drop("id")

    fitted = fit_features(cluster, frame.select(named), int(marginals.rows), options)
    featuriser, all_costs = fitted.featuriser, options.learner == "cost-svm"
    reader = cluster.broadcast(
        _Reader(
            source.columns,
            label_counts.codes,
            featuriser,
            marginals.taxonomy,
            all_costs,
            not marginals.is_single_path,
        )
    )
    is_wide = bool(options.costs_col or (all_costs and options.costs_from))
    costs = is_wide * len(marginals.taxonomy)
    batch_rows = math.ceil(_ENTRIES_IN_A_BATCH / (1 + fitted.entries_per_row + costs))

    def read(batches: Iterator[Columns]) -> Iterator[TrainingBatch]:
        return (reader.get().examples(batch) for batch in arrow.slices(batches, batch_rows))

    return TrainingRows(
        cluster, source, read, marginals, featuriser.size, fitted.entries_per_row, costs * all_costs
    ), featuriser


def _own_costs(frame: DataFrame, name: str) -> Column:
    field = columns.require(frame, name, "costs_col")
    if not (
        isinstance(field.dataType, T.ArrayType)
        and isinstance(field.dataType.elementType, T.NumericType)
    ):
        raise InputError(
            f"--costs-col {name!r} holds {field.dataType.simpleString()}, not arrays of numbers."
        )
    return columns.quoted(field.name).cast("array<float>")


@dataclass(frozen=True)
class _Reader:
    """From a batch with these `names` to examples, with `all_costs` or those of the path cells."""

    names: list[str]
    codes: LabelCodes
    featuriser: Featuriser
    taxonomy: Taxonomy
    all_costs: bool
    has_sets: bool

    def examples(self, batch: Columns) -> TrainingBatch:
        given = dict(zip(self.names, batch, strict=True))
        features = self.featuriser.transform(
            [given[n] for n in self.names if n.startswith("feature")]
        )
        labels, weights, costs = self.codes.encode(given["label"]), None, None
        if "weight" in given:
            weights = given["weight"].to_numpy(zero_copy_only=False)
            if not (np.isfinite(weights) & (weights >= 0)).all():
                raise InputError(BAD_WEIGHT)
        if "costs" in given:
            costs = arrow.sparse_rows(given["costs"], given["indices"], len(self.taxonomy))
        if "own_costs" in given:
            costs = self._own_costs(given["own_costs"], labels)
        examples = TrainingBatch.of(features, labels.nodes, weights, costs)
        return replace(examples, sets=labels.distinct[labels.code]) if self.has_sets else examples

    def _own_costs(self, lists: pa.Array, labels: LabelSets) -> sparse.csr_matrix:
        values = lists.flatten().to_numpy(zero_copy_only=False)
        if (
            lists.value_lengths().fill_null(0).to_numpy() != len(self.taxonomy)
        ).any() or not np.isfinite(values).all():
            raise InputError(
                f"Each row of --costs-col must hold {len(self.taxonomy):,} finite costs: one for "
                "each node, the root included, in the order of `index` in a nodes table."
            )
        costs = values.reshape(len(labels), -1)
        if self.all_costs:
            return sparse.csr_matrix(costs)
        return path_cells(self.taxonomy, labels.closed)[labels.code].multiply(costs).tocsr()
