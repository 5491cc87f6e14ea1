"""The training rows on the cluster: featurising them, caching them and holding some out.

Tasks see the rows as `TrainingBatch` objects. They return *pickled records*: pairs of an integer
key and a Python object, which travel in a DataFrame as a key column and a binary column.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import sparse

from hierspark.features.blocks import Featuriser, encoder_of, parts_of
from hierspark.features.text import TextFeaturiser
from hierspark.labels.counts import LabelCodes, LabelCounts
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch, content_hashes, row_hashes
from hierspark.learners.base.node_rows import with_node_rows
from hierspark.loss.exact_costs import path_entries
from hierspark.loss.penalties import Penalties
from hierspark.options.training import TrainOptions
from hierspark.spark.features.embedding import EMBEDDING, with_embeddings
from hierspark.spark.features.fitting import fit_features, input_columns
from hierspark.spark.labels.counting import holds_sets, label_of, usable_rows
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import Columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, to_records, unpickled
from hierspark.spark.training import user_costs
from hierspark.spark.training.row_weights import relative_weights
from hierspark.spark.training.stored_costs import join_costs
from hierspark.taxonomy import Taxonomy

_PARTITION_BYTES = 64e6
_ENTRIES_PER_BATCH = 2_000_000
_NODE_ROWS_KEY = -1  # of the empty record that stands for the node rows


@dataclass(frozen=True)
class TrainingRows:
    """A distributed set of training rows.

    Attributes
    ----------
    cluster : Cluster
        The Spark session, which also owns what is cached and broadcast.
    source : DataFrame
        The rows, as input columns or as cached batches.
    read : callable
        Turns the Arrow batches of a partition of `source` into training batches.
    marginals : Marginals
        The label counts of the rows that `read` yields.
    n_features : int
        The number of features.
    entries_per_row : float
        The mean number of features that are not zero.
    costs_per_row : int
        The number of costs that a row carries if it has one for every node, and otherwise 0.
    is_persisted : bool
        Whether `source` holds cached batches.
    needed_features : ndarray of shape (n_features,) or None
        Set if a model of these rows will score only held-out rows. It marks the features that
        those rows use, and the weights of the others can be dropped.
    weight_share : float
        The fraction of ``--max-weights`` that a model of these rows may have.
    is_priced : bool
        Whether the rows' costs are the business's, and not the calibrated ones.
    penalties : Penalties or None
        The penalties in those costs.
    """

    cluster: Cluster
    source: DataFrame
    read: Callable[[Iterator[Columns]], Iterator[TrainingBatch]]
    marginals: Marginals
    n_features: int
    entries_per_row: float
    costs_per_row: int = 0
    is_persisted: bool = False
    needed_features: np.ndarray | None = None
    weight_share: float = 1.0
    is_priced: bool = False
    penalties: Penalties | None = None

    def map(
        self, task: Callable[[Iterator[TrainingBatch]], Keyed], is_large: bool = False
    ) -> DataFrame:
        """Apply a function to the batches of each partition.

        Parameters
        ----------
        task : callable
            Takes a partition's batches, and yields (key, object) pairs.
        is_large : bool
            Whether a partition of the result may be too large for a task's memory.

        Returns
        -------
        DataFrame
            The pairs, as pickled records.
        """
        read = self.read  # the task must not capture `self`, which cannot be pickled
        return to_records(self.source, lambda batches: task(read(batches)), is_large)

    def persisted(self) -> TrainingRows:
        """Featurise the rows once and cache them, in partitions of bounded size."""
        if self.is_persisted:
            return self
        row_bytes = 12 + 8 * (self.entries_per_row + self.costs_per_row)
        cores = self.cluster.cores
        partitions = cores * math.ceil(self.marginals.rows * row_bytes / _PARTITION_BYTES / cores)
        repartitioned = replace(self, source=self.source.repartition(max(partitions, 1)))
        return replace(
            self,
            source=self.cluster.persist(repartitioned._records()),
            read=lambda batches: (batch for _, batch in unpickled(batches)),
            is_persisted=True,
        )

    def hold_out(self, fraction: float, seed: int) -> tuple[TrainingRows, TrainingBatch]:
        """Set aside a random sample of about `fraction` of the rows.

        Returns
        -------
        rest : TrainingRows
            The other rows.
        held_out : TrainingBatch
            The sample, on the driver.
        """
        read = self.read

        def read_side(batches: Iterator[Columns], is_held_out: bool) -> Iterator[TrainingBatch]:
            for batch in read(batches):
                mask = batch.validation_mask(fraction, seed)
                yield batch.take(np.flatnonzero(mask == is_held_out))

        sample = replace(self, read=lambda batches: read_side(batches, is_held_out=True))
        held_out = TrainingBatch.concatenate(collect_records(sample._records()))
        labels = held_out.label_sets(self.marginals.taxonomy)
        held_out_counts = Marginals.from_sets(labels, np.ones(len(held_out), int))
        rest = replace(
            self,
            read=lambda batches: read_side(batches, is_held_out=False),
            marginals=self.marginals.merged(held_out_counts, sign=-1),
            needed_features=held_out.features.getnnz(axis=0) > 0,
        )
        return rest, held_out.take(held_out.canonical_order())

    def with_node_rows(self, node_rows: TrainingBatch) -> TrainingRows:
        """Add a batch from the driver, whose rows have one label each. It gets a partition."""
        rows = self.persisted()
        read, broadcast = rows.read, self.cluster.broadcast(node_rows)
        placeholder = self.cluster.spark.range(0, 1, 1, 1).select(
            F.lit(_NODE_ROWS_KEY).alias("key"), F.lit(None).cast("binary").alias("data")
        )

        def read_both(batches: Iterator[Columns]) -> Iterator[TrainingBatch]:
            for keys, data in batches:  # records, each of which is a whole batch
                is_real = keys.to_numpy() != _NODE_ROWS_KEY
                if not is_real.all():
                    yield broadcast.get()
                    keys, data = (column.filter(pa.array(is_real)) for column in (keys, data))
                yield from read(iter([[keys, data]]))

        counts = np.bincount(node_rows.labels, minlength=len(self.marginals.taxonomy))
        marginals = with_node_rows(self.marginals, counts)
        entries = self.entries_per_row * self.marginals.rows + node_rows.features.nnz
        return replace(
            rows,
            source=rows.source.union(placeholder),
            read=read_both,
            marginals=marginals,
            entries_per_row=entries / marginals.rows,
        )

    def only(self, features: range, weight_share: float) -> TrainingRows:
        """Set all features but `features` to zero, and allow a share of ``--max-weights``."""
        read = self.read

        def read_block(batches: Iterator[Columns]) -> Iterator[TrainingBatch]:
            return (batch.only(features) for batch in read(batches))

        entries = min(self.entries_per_row, len(features))
        return replace(self, read=read_block, entries_per_row=entries, weight_share=weight_share)

    def priced(self, is_priced: bool, penalties: Penalties | None = None) -> TrainingRows:
        """Give the rows the business's costs or the calibrated ones, dropping any of the other.

        Rows that bring no such costs get the exact ones, with any `penalties`.
        """
        if is_priced == self.is_priced:
            return self
        read = self.read

        def read_without_costs(batches: Iterator[Columns]) -> Iterator[TrainingBatch]:
            return (replace(batch, costs=None) for batch in read(batches))

        penalties = penalties if is_priced else None
        return replace(self, read=read_without_costs, is_priced=is_priced, penalties=penalties)

    def _records(self) -> DataFrame:
        """Return the batches themselves as pickled records."""
        return self.map(lambda batches: ((0, batch) for batch in batches))


def prepare_rows(
    cluster: Cluster,
    df: DataFrame,
    label_counts: LabelCounts,
    options: TrainOptions,
    all_costs: bool,
    node_texts: Sequence[str] = (),
) -> tuple[TrainingRows, Featuriser]:
    """Fit the featuriser, and attach each row's weight and costs.

    Parameters
    ----------
    cluster : Cluster
        The Spark session.
    df : DataFrame
        The input. Rows without a usable label are dropped.
    label_counts : LabelCounts
        The counts of its labels.
    options : TrainOptions
        The columns to read, and the settings of the featuriser.
    all_costs : bool
        Keep a row's cost for every label, and not only for its true nodes and their children.
    node_texts : sequence of str
        Texts from the taxonomy, whose terms join the vocabulary.

    Returns
    -------
    rows : TrainingRows
        The rows, which are featurised whenever they are read.
    featuriser : Featuriser
        The fitted featuriser.
    """
    marginals = label_counts.marginals
    df = usable_rows(df, label_of(df, options), label_counts)
    inputs = input_columns(df, options.text_col, options.features_col)
    features = [column.alias(f"feature_{i}") for i, column in enumerate(inputs)]
    selected = [label_of(df, options).alias("label"), *features]
    if options.weight_col:
        with cluster.stage("Checking the weights"):
            weights = relative_weights(df, options.weight_col, options.id_col)
        selected.append(weights.alias("weight"))
    if options.costs_col:
        selected.append(user_costs.costs_column(df, options.costs_col).alias("user_costs"))
    if options.costs_from:
        selected.append(columns.as_text(df, options.id_col, "id_col").alias("id"))
    source = df.select(*selected, *{EMBEDDING}.intersection(df.columns))
    if options.embed and marginals.rows:
        texts = [F.col(f"feature_{i}") for i in range(len(options.text_col))]
        source = with_embeddings(cluster, source, texts, int(marginals.rows), options.embed)
    feature_rows = source.select(_feature_names(source.columns))
    if options.costs_from:
        as_sets = holds_sets(df, options)
        source = join_costs(cluster, source, label_counts, options, as_sets, all_costs).drop("id")

    fitted = fit_features(cluster, feature_rows, int(marginals.rows), options, node_texts)
    featuriser, entries_per_row = fitted.featuriser, fitted.entries_per_row
    taxonomy, has_sets = marginals.taxonomy, not marginals.is_single_path
    reader = cluster.broadcast(
        _BatchReader(source.columns, label_counts.codes, featuriser, taxonomy, all_costs, has_sets)
    )
    has_dense_costs = options.costs_col or (all_costs and options.costs_from)
    costs_read = len(taxonomy) if has_dense_costs else 0
    costs_kept = costs_read if all_costs else 0
    batch_rows = math.ceil(_ENTRIES_PER_BATCH / (1 + entries_per_row + costs_read))

    def read(batches: Iterator[Columns]) -> Iterator[TrainingBatch]:
        return (reader.get().read(batch) for batch in arrow.slices(batches, batch_rows))

    n_features = featuriser.size
    rows = TrainingRows(cluster, source, read, marginals, n_features, entries_per_row, costs_kept)
    return rows, featuriser


def _feature_names(names: list[str]) -> list[str]:
    """Pick the names of the columns that the featuriser reads."""
    return [name for name in names if name.startswith("feature") or name == EMBEDDING]


@dataclass(frozen=True)
class _BatchReader:
    """A converter from Arrow columns to training batches, which runs on the executors.

    Attributes
    ----------
    names : list of str
        The names of the columns.
    codes : LabelCodes
        The map from raw labels to nodes.
    all_costs : bool
        Keep all of the user's costs, and not only those of the true nodes and their children.
    has_sets : bool
        Whether some rows have several labels, or the taxonomy is a DAG.
    """

    names: list[str]
    codes: LabelCodes
    featuriser: Featuriser
    taxonomy: Taxonomy
    all_costs: bool
    has_sets: bool

    def read(self, arrays: Columns) -> TrainingBatch:
        """Featurise one Arrow batch, and check its costs."""
        by_name = dict(zip(self.names, arrays, strict=True))
        inputs = [by_name[name] for name in _feature_names(self.names)]
        features = self.featuriser.transform(inputs)
        labels = self.codes.encode(by_name["label"])
        weights = costs = None
        if "weight" in by_name:
            weights = by_name["weight"].to_numpy(zero_copy_only=False)
        if "costs" in by_name:
            costs = arrow.sparse_rows(by_name["costs"], by_name["indices"], len(self.taxonomy))
        if "user_costs" in by_name:
            costs = self._user_costs(by_name["user_costs"], labels)
        batch = TrainingBatch.of(features, labels.nodes, weights, costs)
        n_exact = self.featuriser.size
        if encoder := encoder_of(self.featuriser):  # whose rounding varies with the batch
            n_exact -= encoder.size
            batch = replace(batch, keys=row_hashes(features[:, :n_exact]))
        text = parts_of(self.featuriser, len(inputs))[0].featuriser
        if isinstance(text, TextFeaturiser) and text.is_single_word.any():
            words = np.pad(text.is_single_word, (0, self.featuriser.size - text.size))
            contents = content_hashes(features, words, range(text.size, n_exact))
            batch = replace(batch, contents=contents)
        return replace(batch, sets=labels.distinct[labels.code]) if self.has_sets else batch

    def _user_costs(self, lists: pa.Array, labels: LabelSets) -> sparse.csr_matrix:
        """Check the arrays of ``--costs-col``, and keep the entries that the learner reads."""
        costs = user_costs.to_matrix(lists, len(self.taxonomy))
        if self.all_costs:
            return sparse.csr_matrix(costs)
        return path_entries(self.taxonomy, labels.closed)[labels.code].multiply(costs).tocsr()
