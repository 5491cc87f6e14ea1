"""Moving data between Spark and Python, always as Arrow: pandas would change nulls and types."""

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
from hierspark.spark.runtime.failures import explain
from hierspark.spark.runtime.worker import settle_imports

Columns = Sequence[pa.Array]
Task = Callable[[Iterator[Columns]], Iterable[Columns]]


@dataclass(frozen=True)
class TaskTable:
    """A table that a Python `task` computes from each partition of `source`.

    The task takes and gives batches as lists of arrays, by position; its output follows `schema`.
    """

    source: DataFrame
    task: Task
    schema: T.StructType

    def __post_init__(self) -> None:
        for field in self.schema:
            if _holds_months(field.dataType):
                raise InputError(
                    f"The column {field.name!r} holds a year-month interval, which Spark cannot "
                    "pass through Python. Cast it to a number or to text, or leave it out."
                )

    def frame(self) -> DataFrame:
        """The table as a lazy DataFrame."""
        task = self.task

        def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for columns in task(batch.columns for batch in batches if batch.num_rows):
                yield pa.record_batch(list(columns), names=_positions(len(columns)))
            settle_imports()

        # mapInArrow trips over dots and backticks, so names are restored only afterwards.
        source = self.source.toDF(*_positions(len(self.source.columns)))
        fields = zip(_positions(len(self.schema)), self.schema, strict=True)
        schema = T.StructType([T.StructField(name, field.dataType) for name, field in fields])
        return source.mapInArrow(run, schema).toDF(*self.schema.names)  # type: ignore[arg-type]


def passes_through_python(schema: T.StructType) -> bool:
    """Whether Python tasks can copy columns of these types to Parquet unchanged."""
    return not (_holds_months(schema) or re.search(r"[:<,]variant\b", schema.simpleString()))


def schema_of(**types: T.DataType) -> T.StructType:
    """A schema of nullable columns; unlike a DDL string, it needs no session."""
    return T.StructType([T.StructField(name, kind) for name, kind in types.items()])


def select(frame: DataFrame, columns: Iterable[Column]) -> DataFrame:
    """The columns under their positions as names, so that one may come twice."""
    return frame.select(*(column.alias(f"_{at}") for at, column in enumerate(columns)))


def collect(frame: DataFrame) -> pa.Table:
    """A small DataFrame on the driver."""
    with task_errors():
        if hasattr(type(frame), "toArrow"):
            return frame.toArrow()
        if not hasattr(type(frame), "_collect_as_arrow"):  # Spark 3.5's Connect client
            remote: Any = frame
            client = remote.sparkSession.client
            return client.to_table(remote._plan.to_proto(client))[0]
        from pyspark.sql.pandas.types import to_arrow_schema

        batches = frame._collect_as_arrow()  # type: ignore[operator]  # Spark 3.5
        return (
            pa.Table.from_batches(batches)
            if batches
            else to_arrow_schema(frame.schema).empty_table()
        )


def to_frame(spark: SparkSession, table: pa.Table) -> DataFrame:
    """A small Arrow table as a DataFrame."""
    # The client converts the table, so its version decides. Databricks' 3.5 has toArrow, too.
    if int(pyspark.__version__.partition(".")[0]) >= 4:
        return spark.createDataFrame(table)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)  # Spark 3.5
    return spark.createDataFrame(list(rows), from_arrow_schema(table.schema))


def slices(batches: Iterable[Columns], most_rows: int) -> Iterator[Columns]:
    """The batches cut down to size, since Spark's own batch size cannot be set everywhere."""
    for columns in batches:
        for start in range(0, len(columns[0]), most_rows):
            yield [column.slice(start, most_rows) for column in columns]


def dense_lists(matrix: np.ndarray) -> pa.Array:
    """A list for each row, without a copy."""
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def sparse_lists(matrix: sparse.csr_matrix) -> list[pa.Array]:
    """Each row's values, and their indices."""
    return [pa.ListArray.from_arrays(matrix.indptr, part) for part in (matrix.data, matrix.indices)]


def sparse_rows(values: pa.Array, indices: pa.Array, width: int) -> sparse.csr_matrix:
    """The inverse of `sparse_lists`."""
    offsets = np.concatenate([[0], np.cumsum(values.value_lengths())])
    parts = np.array(values.flatten(), np.float32), np.array(indices.flatten()), offsets
    return sparse.csr_matrix(parts, (len(values), width))


@contextmanager
def task_errors(is_reading: bool = False) -> Iterator[None]:
    """Raise hierspark's errors from tasks, and those of bad input, without Spark's wrapping.

    `is_reading` says that the block only opens an input.
    """
    try:
        yield
    except HiersparkError:
        raise
    except Exception as error:
        if explained := explain(error, is_reading):
            raise explained from error
        raise


def _holds_months(kind: T.DataType) -> bool:
    if isinstance(kind, T.StructType):
        return any(_holds_months(field.dataType) for field in kind)
    if isinstance(kind, T.MapType):
        return _holds_months(kind.keyType) or _holds_months(kind.valueType)
    if isinstance(kind, T.ArrayType):
        return _holds_months(kind.elementType)
    return isinstance(kind, T.YearMonthIntervalType)


def _positions(count: int) -> list[str]:
    return [f"_{position}" for position in range(count)]
