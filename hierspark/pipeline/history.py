"""Reading and appending to a history, in a folder or a catalog table."""

import os
from typing import TYPE_CHECKING

import pyarrow as pa

from hierspark.errors import InputError
from hierspark.storage import history
from hierspark.storage.location import TABLE, ArrowLocation

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import SparkSession


def read_history(
    source: str | os.PathLike[str], spark: "SparkSession | None" = None
) -> "pd.DataFrame":
    """The metrics of every run in a ``--history``: the latest complete attempt of each run id.

    A folder needs no Spark. ``table:NAME`` needs `spark`, or an active session.
    """
    rows = read_rows(str(source), spark)
    if rows is None:
        raise InputError(f"There is no history at {source}. Pass the value of --history.")
    return history.latest_attempts(rows, source)


def read_rows(source: str, spark: "SparkSession | None") -> pa.Table | None:
    """All attempts, or None if the history has not begun."""
    if spark is None and not source.startswith(TABLE):
        return history.read_folder(ArrowLocation.of(source))
    from pyspark.sql import SparkSession

    from hierspark.spark import arrow
    from hierspark.spark.locations import locate

    spark, name = spark or SparkSession.active(), source.removeprefix(TABLE)
    if not source.startswith(TABLE):
        return history.read_folder(locate(spark, source))
    if not spark.catalog.tableExists(name):
        return None
    spark.catalog.refreshTable(name)
    return arrow.collect(spark.table(name))


def append(source: str, spark: "SparkSession", attempt: pa.Table) -> None:
    """Add one attempt. Nothing is ever changed or removed."""
    from hierspark.spark import arrow
    from hierspark.spark.locations import locate

    if source.startswith(TABLE):
        rows = arrow.to_frame(spark, attempt).coalesce(1)
        rows.write.mode("append").saveAsTable(source.removeprefix(TABLE))
    else:
        history.append_to_folder(locate(spark, source), attempt)
