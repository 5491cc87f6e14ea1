"""Finding a DataFrame's features, and fitting their featuriser."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.features.frequent_terms import by_bucket, most_frequent, share_of
from hierspark.features.text import Analyzer, TextFeaturiser, count_terms
from hierspark.features.vectors import VectorFeaturiser, usual_size
from hierspark.model.classifier import Featuriser
from hierspark.options.training import TrainOptions
from hierspark.spark.features.table import FIRST_VECTORS, fit_table, holds_vectors
from hierspark.spark.io.arff import ATTRIBUTES
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import Columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, map_records, to_records

_SAMPLED_VECTORS, _SAMPLED_ENTRIES = 20_000, 4_000_000
_ROWS_FOR_A_BUCKET, _MAX_BUCKETS = 10_000, 8192
_PLAIN = T.NumericType | T.BooleanType | T.StringType | T.NullType


@dataclass(frozen=True)
class FittedFeatures:
    """A featuriser, and the mean number of non-zero features that it gives a row."""

    featuriser: Featuriser
    entries_per_row: float


def feature_columns(frame: DataFrame, names: tuple[str, ...], is_text: bool) -> list[Column]:
    """The text columns as strings, or the columns of numbers, categories and vectors."""
    fields = [
        columns.require(frame, name, "text_col" if is_text else "features_col") for name in names
    ]
    for field in fields:
        kind = field.dataType
        if is_text and not isinstance(kind, T.AtomicType | T.NullType):
            raise InputError(
                f"--text-col {field.name!r} holds {kind.simpleString()}, not text. "
                "For vectors or arrays of numbers, use --features-col."
            )
        if not (is_text or holds_vectors(field) or isinstance(kind, _PLAIN)):
            raise InputError(
                f"--features-col {field.name!r} holds {kind.simpleString()}, not numbers, "
                "booleans, strings, Spark vectors or arrays of numbers. Convert it first."
            )
    found = [columns.quoted(field.name) for field in fields]
    return [column.cast("string") for column in found] if is_text else found


def fit_features(
    cluster: Cluster, features: DataFrame, rows: int, options: TrainOptions
) -> FittedFeatures:
    """Fit on a DataFrame of just the `feature_columns`."""
    if not options.text_col:
        is_linear = options.has_built_in_base and options.base != "naive-bayes"
        with cluster.stage("Measuring the features"):
            first, *others = features.schema
            has_gaps = options.fill_missing or ATTRIBUTES in first.metadata
            if holds_vectors(first) and not (others or has_gaps or options.max_categories):
                return _fit_vectors(features, rows, is_linear)
            return FittedFeatures(*fit_table(features, rows, options, is_linear))
    analyzer = Analyzer(
        options.ngrams("word_ngrams", (1, 2)), options.ngrams("char_ngrams", (3, 5))
    )
    with cluster.stage("Counting terms"):
        return _fit_text(cluster, features, rows, analyzer, options)


def _fit_vectors(features: DataFrame, rows: int, scale: bool) -> FittedFeatures:
    first = arrow.collect(features.dropna().limit(FIRST_VECTORS)).column(0).combine_chunks()
    plain = VectorFeaturiser(usual_size(first))
    # Choosing by a hash makes the sample, and so the model, independent of the rows' order.
    wanted = _SAMPLED_ENTRIES * len(first) // max(plain.transform([first]).nnz, len(first))
    chosen = F.pmod(F.xxhash64(features.columns[0]), F.lit(rows)) < min(wanted, _SAMPLED_VECTORS)
    sample = (
        arrow.collect(features.where(chosen).limit(2 * _SAMPLED_VECTORS)).column(0).combine_chunks()
    )
    sample = sample if len(sample) else first
    featuriser = VectorFeaturiser.scaled_for(plain.transform([sample])) if scale else plain
    return FittedFeatures(featuriser, featuriser.transform([sample]).nnz / len(sample))


def _fit_text(
    cluster: Cluster, texts: DataFrame, rows: int, analyzer: Analyzer, options: TrainOptions
) -> FittedFeatures:
    most = options.max_features or 2**20
    buckets = min(max(4 * cluster.cores, rows // _ROWS_FOR_A_BUCKET), _MAX_BUCKETS)

    def count(batches: Iterator[Columns]) -> Keyed:
        for counts in count_terms(batches, analyzer):
            yield from by_bucket(counts, buckets)

    def choose(records: Keyed) -> Keyed:
        for _, own in groupby(records, key=lambda parcel: parcel[0]):
            yield 0, most_frequent((counts for _, counts in own), share_of(most, buckets))

    counted = to_records(texts, count, is_large=rows > _ROWS_FOR_A_BUCKET)
    in_order = counted.repartition(cluster.cores, "key").sortWithinPartitions("key")
    if not (candidates := collect_records(map_records(in_order, choose))):
        raise InputError("The text holds no words at all. Check --text-col.")
    frequent = most_frequent(candidates, most)
    vocabulary = TextFeaturiser.from_counts(frequent, rows, analyzer).vocabulary
    featuriser = TextFeaturiser(vocabulary, analyzer, counts=options.term_weights == "counts")
    return FittedFeatures(featuriser, pc.sum(frequent["rows"]).as_py() / rows)
