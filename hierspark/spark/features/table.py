"""Fitting the featuriser of an ordinary table: the kind of each column, and its statistics.

A column of strings holds categories, unless all its values are numbers or stand for a missing one.
"""

import warnings
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import HiersparkWarning, InputError
from hierspark.features.table import (
    MISSING_PATTERN,
    NUMBER_PATTERN,
    SUM_NAMES,
    WHITESPACE,
    TableColumn,
    TableFeaturiser,
    feature_sums,
)
from hierspark.features.vectors import median_size
from hierspark.options.training import TrainOptions
from hierspark.spark.io.arff import ATTRIBUTES
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable

_FIRST_VECTORS = 100  # from which a column's vector size is inferred
_DEFAULT_MAX_CATEGORIES = 10_000
_MAX_BATCH_ENTRIES = 2_000_000
_MAX_DENSE_SIZE = 2000  # a longer vector is sparse, or Spark's own batch would not have fitted


def holds_vectors(field: T.StructField) -> bool:
    """Return whether a column holds Spark vectors or arrays of numbers."""
    data_type = field.dataType
    if isinstance(data_type, T.ArrayType):
        return isinstance(data_type.elementType, T.NumericType)
    return data_type.simpleString() == "vector"


def first_vectors(df: DataFrame, name: str) -> pa.Array:
    """Collect the first few vectors of the column `name` that are not null."""
    return arrow.collect(df.select(name).dropna().limit(_FIRST_VECTORS)).column(0).combine_chunks()


def require_same_attributes(schema: T.StructType, featuriser: TableFeaturiser) -> None:
    """Refuse the features of an ARFF file whose header is not that of training."""
    for field, column in zip(schema, featuriser.columns, strict=True):
        attributes = field.metadata.get(ATTRIBUTES)  # the ARFF reader's names for the entries
        if not (attributes and column.parts):
            continue
        for expected, given in zip_longest(column.parts, attributes):
            if given != expected:
                raise InputError(
                    f"The input has the feature {given!r} where the model has {expected!r}. "
                    "Give a file with the ARFF header of training."
                )


def fit_table(
    features: DataFrame, names: Sequence[str], n_rows: int, options: TrainOptions, scale: bool
) -> tuple[TableFeaturiser, float]:
    """Fit a table featuriser.

    Parameters
    ----------
    features : DataFrame
        Columns of `options.features_col`, under names that need no quoting.
    names : sequence of str
        Their own names.
    n_rows : int
        The number of rows.
    options : TrainOptions
        Gives `max_categories` and `fill_missing`.
    scale : bool
        Whether to scale the features as the linear learners expect.

    Returns
    -------
    featuriser : TableFeaturiser
    entries_per_row : float
        The mean number of non-zero features that it gives a row.
    """
    columns = _infer_columns(features, names, n_rows, options)
    sums = _sum_features(features, columns)
    featuriser = TableFeaturiser.from_sums(columns, sums, n_rows, scale)
    n_missing, n_nonzero = sums.T[:2]
    density = np.where(featuriser.centre, 1, (n_missing + n_nonzero) / n_rows)  # centring fills in
    return featuriser, float(density.sum())


def _infer_columns(
    features: DataFrame, names: Sequence[str], n_rows: int, options: TrainOptions
) -> list[TableColumn]:
    """Decide whether each column is a vector, a category or a number."""
    profiles = _profile_strings(features)
    max_categories = options.max_categories or _DEFAULT_MAX_CATEGORIES
    columns = []
    for field, name in zip(features.schema, names, strict=True):
        profile = profiles.get(field.name)
        if holds_vectors(field):
            size = median_size(first_vectors(features, field.name))
            attributes = field.metadata.get(ATTRIBUTES, ())
            parts = tuple(attributes) if len(attributes) == size else ()
            allow_missing = bool(parts) or options.fill_missing  # an ARFF file may hold "?"
            columns.append(TableColumn(name, "vector", size, parts, allow_missing))
        elif profile and profile["n_others"]:
            counts = _count_categories(features, field.name, max_categories)
            _warn_of_poor_categories(name, profile, counts, n_rows)
            columns.append(TableColumn(name, "category", len(counts), tuple(counts)))
        else:
            columns.append(TableColumn(name, "number"))
    return columns


def _profile_strings(features: DataFrame) -> dict[str, dict]:
    """Count in each string column the numbers, and the other values that are not missing.

    A column's profile has `n_numbers`, `n_others`, and an `example` of the others.
    """
    profiles = []
    for field in features.schema:
        if isinstance(field.dataType, T.StringType):
            text = _trimmed(field.name)
            other = F.when(~text.rlike(NUMBER_PATTERN) & ~text.rlike(MISSING_PATTERN), text)
            profile = F.struct(
                F.count_if(text.rlike(NUMBER_PATTERN)).alias("n_numbers"),
                F.count(other).alias("n_others"),
                F.min(other).alias("example"),
            )
            profiles.append(profile.alias(field.name))
    return arrow.collect(features.agg(*profiles)).to_pylist()[0] if profiles else {}


def _count_categories(features: DataFrame, name: str, max_categories: int) -> dict[str, int]:
    """Return a column's most frequent values with their numbers of rows, most frequent first."""
    counts = features.groupBy(_trimmed(name).alias("value")).count()
    top = arrow.collect(counts.orderBy(F.desc("count"), "value").limit(max_categories)).to_pydict()
    return dict(zip(top["value"], top["count"], strict=True))


def _warn_of_poor_categories(name: str, profile: dict, counts: dict[str, int], n_rows: int) -> None:
    """Warn if a column of categories looks like mistyped numbers, or like free text."""
    if profile["n_numbers"] > 9 * profile["n_others"]:
        warnings.warn(
            f"--features-col {name!r} is read as categories, because it holds "
            f"{profile['example']!r} among its numbers. If it is numeric, correct such values.",
            HiersparkWarning,
            stacklevel=2,
        )
    if sum(count for count in counts.values() if count > 1) < n_rows / 10:
        warnings.warn(
            f"Few rows share a value of --features-col {name!r}, so its categories "
            "teach little. For raw text, use --text-col.",
            HiersparkWarning,
            stacklevel=2,
        )


def _trimmed(name: str) -> Column:
    """Return a string column as the featuriser will read it: trimmed, and "" for null."""
    return F.coalesce(F.btrim(name, F.lit(WHITESPACE)), F.lit(""))


def _sum_features(features: DataFrame, columns: Sequence[TableColumn]) -> np.ndarray:
    """Add up `feature_sums` over all the rows."""
    shape = sum(column.size for column in columns), len(SUM_NAMES)
    entries_per_row = sum(
        1 if column.kind == "category" else min(column.size, _MAX_DENSE_SIZE) for column in columns
    )

    def sum_partition(batches: Iterator[Columns]) -> Iterator[Columns]:
        sums = np.zeros(shape)
        for batch in arrow.slices(batches, 1 + _MAX_BATCH_ENTRIES // entries_per_row):
            sums += feature_sums(columns, batch)
        present = np.flatnonzero(sums.any(axis=1))
        yield [pa.array(present), *map(pa.array, sums[present].T)]

    schema = arrow.schema_of(feature=T.LongType(), **dict.fromkeys(SUM_NAMES, T.DoubleType()))
    partial_sums = TaskTable(features, sum_partition, schema).frame()
    present, *totals = arrow.collect(partial_sums.groupBy("feature").sum(*SUM_NAMES)).columns
    sums = np.zeros(shape)
    sums[present.to_numpy()] = np.column_stack([total.to_numpy() for total in totals])
    return sums
