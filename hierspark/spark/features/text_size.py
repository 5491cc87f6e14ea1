"""Keeping large texts within the memory of a Python worker, before they reach it."""

from contextlib import suppress

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.features.text_limits import MAX_TEXT_BYTES, TEXT_TOO_LONG
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.cluster import Cluster

_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
_BATCH_BYTES = 32 << 20  # on average, which leaves room for batches of longer texts


def within_limit(text: Column, name: str) -> Column:
    """Return `text`, which fails the query if one is too long. `name` is for the message."""
    message = (
        f"--text-col {name!r} {TEXT_TOO_LONG} Shorten it, or leave its row out with --where, by "
        f"the condition octet_length(`{name}`) <= {MAX_TEXT_BYTES}."
    )
    return F.when(F.octet_length(text) > MAX_TEXT_BYTES, F.raise_error(message)).otherwise(text)


def text_bytes(df: DataFrame) -> int:
    """Sum the sizes of all the strings of `df`, in one pass."""
    df = df.toDF(*(f"_{position}" for position in range(len(df.columns))))  # names may repeat
    texts = [field.name for field in df.schema if isinstance(field.dataType, T.StringType)]
    sums = arrow.collect(df.agg(F.lit(0), *(F.sum(F.octet_length(name)) for name in texts)))
    return sum(column[0].as_py() or 0 for column in sums.columns)


def batches_ignore_size(cluster: Cluster) -> bool:
    """Return whether Spark sends Python a fixed number of rows at once, as it does before 4.0."""
    return cluster.spark.version.startswith("3.")


def shrink_batches(cluster: Cluster, row_bytes: float) -> None:
    """Have Spark send Python fewer rows at once if they are large, until `cluster` is closed."""
    rows = 1 + int(_BATCH_BYTES / (1 + row_bytes))
    with suppress(PySparkException):  # a managed platform may hide the setting
        if not 0 < int(cluster.spark.conf.get(_BATCH_ROWS) or 0) <= rows:
            cluster.configure(_BATCH_ROWS, str(rows))
