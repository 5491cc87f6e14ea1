"""Fitting the featuriser of an ordinary table: its columns' kinds, categories and moments."""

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
    BLANKS,
    MOMENTS,
    NO_NUMBER,
    NUMBER,
    TableColumn,
    TableFeaturiser,
    moments,
    read_columns,
)
from hierspark.features.vectors import usual_size
from hierspark.options.training import TrainOptions
from hierspark.spark.io.arff import ATTRIBUTES
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable

FIRST_VECTORS = 100
_MAX_CATEGORIES = 10_000
_ENTRIES_IN_A_BATCH = 2_000_000


def holds_vectors(field: T.StructField) -> bool:
    """Whether a column is of Spark vectors or of arrays of numbers."""
    kind = field.dataType
    is_numbers = isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType)
    return is_numbers or kind.simpleString() == "vector"


def require_same_attributes(schema: T.StructType, featuriser: TableFeaturiser) -> None:
    """Refuse the features of an ARFF file whose header is not that of training."""
    for field, column in zip(schema, featuriser.columns, strict=True):
        given = field.metadata.get(ATTRIBUTES)
        for ours, theirs in zip_longest(column.parts, given) if given and column.parts else ():
            if ours != theirs:
                raise InputError(
                    f"The input has the feature {theirs!r} where the model has {ours!r}. "
                    "Give a file with the ARFF header of training."
                )


def fit_table(
    features: DataFrame, rows: int, options: TrainOptions, scale: bool
) -> tuple[TableFeaturiser, float]:
    """The featuriser, and the mean number of non-zero features that it gives a row."""
    names = dict(zip(features.columns, options.features_col, strict=True))
    categories = _categories(features, names, rows, options.max_categories or _MAX_CATEGORIES)
    if options.fill_missing and not any(map(holds_vectors, features.schema)):
        raise InputError(
            "--fill-missing is for vectors and arrays; other columns are always filled. Drop it."
        )
    if options.max_categories and not categories:
        raise InputError(
            "--max-categories cannot be honoured: no column holds categories. Drop it."
        )
    columns = []
    for field in features.schema:
        name, parts = names[field.name], field.metadata.get(ATTRIBUTES, ())
        if holds_vectors(field):
            first = arrow.collect(features.select(field.name).dropna().limit(FIRST_VECTORS))
            size = usual_size(first.column(0).combine_chunks())
            parts = tuple(parts) if len(parts) == size else ()
            has_gaps = bool(parts) or options.fill_missing
            columns.append(TableColumn(name, "vector", size, parts, has_gaps))
        elif parts := categories.get(field.name):
            columns.append(TableColumn(name, "category", len(parts), parts))
        else:
            columns.append(TableColumn(name, "number"))
    sums = _total_moments(features, columns)
    featuriser = TableFeaturiser.from_moments(columns, sums, rows, scale)
    missing, nonzero = sums.T[:2]
    return featuriser, float(np.where(featuriser.centre, 1, (missing + nonzero) / rows).sum())


def _categories(
    features: DataFrame, names: dict[str, str], rows: int, most: int
) -> dict[str, tuple[str, ...]]:
    """The `most` frequent values of each column of strings that are not all numbers."""
    strings = [field.name for field in features.schema if isinstance(field.dataType, T.StringType)]
    if not strings:
        return {}
    tallies = arrow.collect(features.agg(*(_tally(name).alias(name) for name in strings)))
    found = {}
    for name, tally in tallies.to_pylist()[0].items():
        if not tally["others"]:
            continue
        if tally["numbers"] > 9 * tally["others"]:
            _warn(
                f"--features-col {names[name]!r} is read as categories, because it holds "
                f"{tally['example']!r} among its numbers. If it is numeric, correct such values."
            )
        counts = features.groupBy(_trimmed(name).alias("value")).count()
        top = arrow.collect(counts.orderBy(F.desc("count"), "value").limit(most)).to_pydict()
        if sum(count for count in top["count"] if count > 1) < rows / 10:
            _warn(
                f"Few rows share a value of --features-col {names[name]!r}, so its categories "
                "teach little. For raw text, use --text-col."
            )
        found[name] = tuple(top["value"])
    return found


def _trimmed(name: str) -> Column:
    return F.coalesce(F.btrim(name, F.lit(BLANKS)), F.lit(""))


def _tally(name: str) -> Column:
    text = _trimmed(name)
    other = F.when(~text.rlike(NUMBER) & ~text.rlike(NO_NUMBER), text)
    return F.struct(
        F.count_if(text.rlike(NUMBER)).alias("numbers"),
        F.count(other).alias("others"),
        F.min(other).alias("example"),
    )


def _total_moments(features: DataFrame, columns: Sequence[TableColumn]) -> np.ndarray:
    size = sum(column.size for column in columns)
    # A row of a very wide column is sparse, or else Spark's own batch would not have fitted.
    width = sum(1 if column.kind == "category" else min(column.size, 2000) for column in columns)

    def add_up(batches: Iterator[Columns]) -> Iterator[Columns]:
        sums = np.zeros((size, len(MOMENTS)))
        for batch in arrow.slices(batches, 1 + _ENTRIES_IN_A_BATCH // width):
            sums += moments(read_columns(columns, batch))
        seen = np.flatnonzero(sums.any(axis=1))
        yield [pa.array(seen), *map(pa.array, sums[seen].T)]

    schema = arrow.schema_of(feature=T.LongType(), **dict.fromkeys(MOMENTS, T.DoubleType()))
    parts = TaskTable(features, add_up, schema).frame()
    seen, *totals = arrow.collect(parts.groupBy("feature").sum(*MOMENTS)).columns
    sums = np.zeros((size, len(MOMENTS)))
    sums[seen.to_numpy()] = np.column_stack([total.to_numpy() for total in totals])
    return sums


def _warn(message: str) -> None:
    warnings.warn(message, HiersparkWarning, stacklevel=2)
