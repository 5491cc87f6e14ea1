"""Moving tables between Spark and Python.

They always travel as Arrow, because pandas would change their nulls and types.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyspark
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema
from scipy import sparse

from hierspark.errors import HiersparkError, InputError
from hierspark.features.text_limits import bounded_slices
from hierspark.spark.runtime.failures import explain
from hierspark.spark.runtime.worker import settle_imports

Columns = Sequence[pa.Array]  # a batch of rows
Task = Callable[[Iterator[Columns]], Iterable[Columns]]


@dataclass(frozen=True)
class TaskTable:
    """A table that a Python function computes from each partition of a DataFrame.

    Attributes
    ----------
    source : DataFrame
        The input.
    task : callable
        Takes the non-empty batches of one partition, and yields batches of the output. A batch is
        a list of Arrow arrays, in the order of the columns.
    schema : StructType
        The schema of the output.
    """

    source: DataFrame
    task: Task
    schema: T.StructType

    def __post_init__(self) -> None:
        for field in self.schema:
            if _has_year_month_interval(field.dataType):
                raise InputError(
                    f"The column {field.name!r} holds a year-month interval, which Spark cannot "
                    "pass through Python. Cast it to a number or to text, or leave it out."
                )

    def frame(self) -> DataFrame:
        """Return the table as a lazy DataFrame."""
        task = self.task

        def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for columns in task(batch.columns for batch in batches if batch.num_rows):
                yield pa.record_batch(list(columns), names=_positional_names(len(columns)))
            settle_imports()

        # mapInArrow trips over dots and backticks, so names are restored only afterwards.
        source = self.source.toDF(*_positional_names(len(self.source.columns)))
        fields = zip(_positional_names(len(self.schema)), self.schema, strict=True)
        schema = T.StructType([T.StructField(name, field.dataType) for name, field in fields])
        return source.mapInArrow(run, schema).toDF(*self.schema.names)  # type: ignore[arg-type]


def passes_through_python(schema: T.StructType) -> bool:
    """Return whether Python tasks can copy columns of these types to Parquet unchanged."""
    has_variant = re.search(r"[:<,]variant\b", schema.simpleString())
    return not (has_variant or _has_year_month_interval(schema))


def schema_of(**types: T.DataType) -> T.StructType:
    """Build a schema of nullable columns. Unlike parsing a DDL string, this needs no session."""
    return T.StructType([T.StructField(name, data_type) for name, data_type in types.items()])


def select(df: DataFrame, columns: Iterable[Column]) -> DataFrame:
    """Select columns under the names ``_0``, ``_1`` and so on, so that one may come twice."""
    return df.select(*(column.alias(f"_{i}") for i, column in enumerate(columns)))


def collect(df: DataFrame) -> pa.Table:
    """Bring a small DataFrame to the driver, as an Arrow table."""
    with task_errors():
        if hasattr(type(df), "toArrow"):
            return df.toArrow()
        if not hasattr(type(df), "_collect_as_arrow"):  # Spark 3.5's Connect client
            remote: Any = df
            client = remote.sparkSession.client
            return client.to_table(remote._plan.to_proto(client))[0]
        from pyspark.sql.pandas.types import to_arrow_schema

        batches = df._collect_as_arrow()  # type: ignore[operator]  # Spark 3.5
        if not batches:
            return to_arrow_schema(df.schema).empty_table()
        return pa.Table.from_batches(batches)


def to_frame(spark: SparkSession, table: pa.Table) -> DataFrame:
    """Convert a small Arrow table to a DataFrame."""
    # The client converts the table, so its version decides. Databricks' 3.5 has toArrow, too.
    if int(pyspark.__version__.partition(".")[0]) >= 4:
        return spark.createDataFrame(table)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)  # Spark 3.5
    return spark.createDataFrame(list(rows), from_arrow_schema(table.schema))


def slices(batches: Iterable[Columns], max_rows: int) -> Iterator[Columns]:
    """Cut batches to at most `max_rows` rows, and fewer if they hold much text.

    Spark's own batch size cannot be set everywhere.
    """
    for columns in batches:
        yield from bounded_slices(columns, max_rows)


def dense_lists(matrix: np.ndarray) -> pa.Array:
    """Convert a matrix to an Arrow array with a list for each row, without a copy."""
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def sparse_lists(matrix: sparse.csr_matrix) -> list[pa.Array]:
    """Convert a sparse matrix to two Arrow arrays: each row's values, and their indices."""
    return [pa.ListArray.from_arrays(matrix.indptr, part) for part in (matrix.data, matrix.indices)]


def sparse_rows(values: pa.Array, indices: pa.Array, width: int) -> sparse.csr_matrix:
    """Rebuild a float32 matrix of `width` columns from the two arrays of `sparse_lists`."""
    offsets = np.concatenate([[0], np.cumsum(values.value_lengths())])
    parts = np.array(values.flatten(), np.float32), np.array(indices.flatten()), offsets
    return sparse.csr_matrix(parts, (len(values), width))


@contextmanager
def task_errors(is_reading: bool = False) -> Iterator[None]:
    """Replace Spark's exceptions in a ``with`` block by hierspark's, where the cause is known.

    That covers errors that hierspark raised in a task, bad rows, unreadable files and full disks.
    `is_reading` says that the block only opens an input, so any missing file belongs to it.
    """
    try:
        yield
    except HiersparkError:
        raise
    except Exception as error:
        if explained := explain(error, is_reading):
            raise explained from error
        raise


def _has_year_month_interval(data_type: T.DataType) -> bool:
    if isinstance(data_type, T.StructType):
        return any(_has_year_month_interval(field.dataType) for field in data_type)
    if isinstance(data_type, T.MapType):
        return _has_year_month_interval(data_type.keyType) or _has_year_month_interval(
            data_type.valueType
        )
    if isinstance(data_type, T.ArrayType):
        return _has_year_month_interval(data_type.elementType)
    return isinstance(data_type, T.YearMonthIntervalType)


def _positional_names(count: int) -> list[str]:
    return [f"_{position}" for position in range(count)]
