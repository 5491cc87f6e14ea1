"""Checking a DataFrame's input columns, and fitting the featuriser that suits them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.features.blocks import CombinedFeaturiser, Featuriser, Part, PartFeaturiser
from hierspark.features.embedding import EmbeddingFeaturiser
from hierspark.features.encoder import Encoder
from hierspark.features.frequent_terms import most_frequent, split_by_bucket, terms_per_bucket
from hierspark.features.table import TableFeaturiser
from hierspark.features.text import Analyzer, TextFeaturiser, count_terms
from hierspark.features.vectors import VectorFeaturiser, median_size
from hierspark.options.training import TrainOptions
from hierspark.spark.features import text_size
from hierspark.spark.features.embedding import fit_embedding, with_embeddings
from hierspark.spark.features.table import first_vectors, fit_table, holds_vectors
from hierspark.spark.io.arff import ATTRIBUTES
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import Columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, map_records, to_records
from hierspark.spark.runtime.text_numbers import feature_values

# The sample on which the scaling of vectors is fitted.
_MAX_SAMPLE_ROWS = 20_000
_MAX_SAMPLE_ENTRIES = 4_000_000

# Terms are summed in buckets. More text has more terms, and so gets more buckets.
_ROWS_PER_BUCKET = 10_000
_BYTES_PER_BUCKET = 2_000_000
_MAX_BUCKETS = 8192
_DEFAULT_MAX_TERMS = 2**20

_SCALAR_TYPES = T.NumericType | T.BooleanType | T.StringType | T.NullType


@dataclass(frozen=True)
class FittedFeatures:
    """A featuriser, and the mean number of non-zero features that it gives a row."""

    featuriser: Featuriser
    entries_per_row: float


def input_columns(
    df: DataFrame, text_cols: tuple[str, ...], features_cols: tuple[str, ...]
) -> list[Column]:
    """Select a model's input columns in its order: the texts, and then the others."""
    return feature_columns(df, text_cols, True) + feature_columns(df, features_cols, False)


def feature_columns(df: DataFrame, names: tuple[str, ...], is_text: bool) -> list[Column]:
    """Select the input columns `names`, refusing those of a type that no featuriser reads.

    With `is_text` they are cast to strings. Otherwise they hold numbers, categories or vectors,
    and the decimal commas of a semicolon-separated file become points.
    """
    option = "text_col" if is_text else "features_col"
    fields = [columns.require(df, name, option) for name in names]
    for field in fields:
        data_type = field.dataType
        if is_text and not (isinstance(data_type, T.AtomicType | T.NullType) or _are_texts(field)):
            raise InputError(
                f"--text-col {field.name!r} holds {data_type.simpleString()}, not text. "
                f"For vectors or arrays of numbers, use --features-col.{columns.field_hint(field)}"
            )
        if not (is_text or holds_vectors(field) or isinstance(data_type, _SCALAR_TYPES)):
            raise InputError(
                f"--features-col {field.name!r} holds {data_type.simpleString()}, not numbers, "
                "booleans, strings, Spark vectors or arrays of numbers. Convert it first."
                f"{columns.field_hint(field)}"
            )
    if is_text:
        return list(map(_text, fields))
    return [feature_values(df, field) for field in fields]


def _are_texts(field: T.StructField) -> bool:
    return isinstance(getattr(field.dataType, "elementType", None), T.StringType)


def _text(field: T.StructField) -> Column:
    """Cast a column to text. An array of texts becomes one, with a line for each."""
    values = columns.column_of(field)
    text = F.array_join(values, "\n") if _are_texts(field) else values.cast("string")
    return text_size.within_limit(text, field.name).alias(field.name)


def fit_features(
    cluster: Cluster,
    features: DataFrame,
    n_rows: int,
    options: TrainOptions,
    extra_texts: Sequence[str] = (),
) -> FittedFeatures:
    """Fit a text, vector or table featuriser, or one that combines several.

    Parameters
    ----------
    cluster : Cluster
        Runs the Spark jobs.
    features : DataFrame
        The `input_columns` of the training rows, under distinct names that need no quoting.
        The column that `with_embeddings` adds may follow them.
    n_rows : int
        The number of those rows. It may be 0 if there are `extra_texts` and only text columns.
    options : TrainOptions
        Says which of the columns are text, and how to featurise them.
    extra_texts : sequence of str
        Texts whose terms are counted as if each were a row that has it in every text column.
        Without rows, embeddings are centred on theirs.
    """
    n_text, n_inputs = len(options.text_col), len(options.feature_names)
    if options.features_col and not n_rows:
        raise InputError("--features-col needs labelled rows, and there are none. Drop it.")
    if options.fill_missing and not any(map(holds_vectors, features.schema.fields[:n_inputs])):
        raise InputError(
            "--fill-missing is for vectors and arrays; other columns are always filled. Drop it."
        )
    fitted: dict[tuple[int, ...], tuple[PartFeaturiser, float]] = {}
    if groups := _group_columns(features.schema, options):
        with cluster.stage("Measuring the features"):
            fitted = {group: _fit_columns(features, group, n_rows, options) for group in groups}
    if options.max_categories and not any(_has_categories(part) for part, _ in fitted.values()):
        raise InputError(
            "--max-categories cannot be honoured: no column holds categories. Drop it."
        )
    if n_text:
        with cluster.stage("Counting terms"):
            texts = features.select(features.columns[:n_text])
            text = _fit_text(cluster, texts, n_rows, options, extra_texts)
        fitted = {tuple(range(n_text)): text} | fitted
    parts = [Part(featuriser, inputs) for inputs, (featuriser, _) in fitted.items()]
    entries_per_row = sum(entries for _, entries in fitted.values())
    if options.embed:
        if n_rows:
            strings = [F.col(name) for name in features.columns[:n_text]]
            embedded = with_embeddings(cluster, features, strings, n_rows, options.embed)
            embedding = fit_embedding(embedded)
        else:
            embedding = EmbeddingFeaturiser.fit(Encoder.fetch(options.embed), pa.array(extra_texts))
        parts.append(Part(embedding, tuple(range(n_text))))
        entries_per_row += embedding.size
    if len(parts) == 1:
        return FittedFeatures(parts[0].featuriser, entries_per_row)
    return FittedFeatures(CombinedFeaturiser(tuple(parts)), entries_per_row)


def _group_columns(schema: T.StructType, options: TrainOptions) -> list[tuple[int, ...]]:
    """Group the positions of the columns of `features_col` by the part that will read them.

    Without text they are one part. Beside text, each column of vectors is a part of its own.
    """
    positions = tuple(range(len(options.text_col), len(options.feature_names)))
    if not options.text_col:
        return [positions]
    scalars = tuple(position for position in positions if not holds_vectors(schema[position]))
    vectors = [(position,) for position in positions if position not in scalars]
    return [scalars, *vectors] if scalars else [*vectors]


def _fit_columns(
    features: DataFrame, positions: Sequence[int], n_rows: int, options: TrainOptions
) -> tuple[PartFeaturiser, float]:
    """Fit the featuriser of the columns at `positions`, and count its entries in a mean row."""
    features = features.select([features.columns[position] for position in positions])
    # Naive Bayes needs the values as they are, and a scikit-learn base may have its own scaling.
    scale = options.has_built_in_base and options.base != "naive-bayes"
    first, *others = features.schema
    allow_missing = options.fill_missing or ATTRIBUTES in first.metadata  # as ARFF files do
    if holds_vectors(first) and not (others or allow_missing):
        return _fit_vectors(features, n_rows, scale)
    names = [options.feature_names[position] for position in positions]
    return fit_table(features, names, n_rows, options, scale)


def _has_categories(featuriser: PartFeaturiser) -> bool:
    return isinstance(featuriser, TableFeaturiser) and any(
        column.kind == "category" for column in featuriser.columns
    )


def _fit_vectors(features: DataFrame, n_rows: int, scale: bool) -> tuple[VectorFeaturiser, float]:
    """Find the size of a column of vectors and, from a sample of them, their scaling."""
    (name,) = features.columns
    first = first_vectors(features, name)
    unscaled = VectorFeaturiser(median_size(first))
    n_entries = max(unscaled.transform([first]).nnz, len(first))
    n_wanted = min(_MAX_SAMPLE_ENTRIES * len(first) // n_entries, _MAX_SAMPLE_ROWS)
    # Choosing by a hash makes the sample, and so the model, independent of the rows' order.
    is_sampled = F.pmod(F.xxhash64(name), F.lit(n_rows)) < n_wanted
    sampled = arrow.collect(features.where(is_sampled).limit(2 * _MAX_SAMPLE_ROWS))
    sample = sampled.column(0).combine_chunks() if len(sampled) else first
    featuriser = VectorFeaturiser.fit(unscaled.transform([sample])) if scale else unscaled
    return featuriser, featuriser.transform([sample]).nnz / len(sample)


def _fit_text(
    cluster: Cluster,
    texts: DataFrame,
    n_rows: int,
    options: TrainOptions,
    extra_texts: Sequence[str],
) -> tuple[TextFeaturiser, float]:
    """Build a vocabulary of the most frequent terms, and count its entries in a mean row.

    Each partition counts its terms and splits them into buckets by hash. After a shuffle, each
    bucket is summed and cut to its most frequent terms, so the driver receives few others.
    """
    analyzer = Analyzer(
        options.ngrams("word_ngrams", (1, 2)), options.ngrams("char_ngrams", (3, 5))
    )
    max_terms = options.max_features or _DEFAULT_MAX_TERMS
    if extra_texts:
        extra = arrow.to_frame(
            cluster.spark, pa.table({"text": pa.array(extra_texts, pa.string())})
        )
        extra = extra.select([F.col("text").alias(name) for name in texts.columns])
        texts, n_rows = texts.union(extra) if n_rows else extra, n_rows + len(extra_texts)
    n_bytes = text_size.text_bytes(texts)
    if text_size.batches_ignore_size(cluster):
        text_size.shrink_batches(cluster, n_bytes / n_rows)
    full_buckets = max(n_rows / _ROWS_PER_BUCKET, n_bytes / _BYTES_PER_BUCKET)
    n_buckets = min(max(4 * cluster.cores, int(full_buckets)), _MAX_BUCKETS)
    n_kept = terms_per_bucket(max_terms, n_buckets)

    def count_partition(batches: Iterator[Columns]) -> Keyed:
        for counts in count_terms(batches, analyzer):
            yield from split_by_bucket(counts, n_buckets)

    def sum_buckets(records: Keyed) -> Keyed:
        for _, bucket in groupby(records, key=itemgetter(0)):
            yield 0, most_frequent((counts for _, counts in bucket), n_kept)

    counted = to_records(texts, count_partition, is_large=full_buckets > 1)
    by_bucket = counted.repartition(cluster.cores, "key").sortWithinPartitions("key")
    candidates = collect_records(map_records(by_bucket, sum_buckets))
    if not candidates:
        raise InputError("The text holds no words at all. Check --text-col.")
    terms = most_frequent(candidates, max_terms)
    raw_counts = options.term_weights == "counts"
    featuriser = TextFeaturiser.from_counts(terms, n_rows, analyzer, raw_counts)
    if n_rows > len(extra_texts):  # a vocabulary of names alone lacks most words of any text
        featuriser = featuriser.with_unknown_terms()
    return featuriser, pc.sum(terms["rows"]).as_py() / n_rows
