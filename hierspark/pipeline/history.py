"""Reading and appending to a history, in a folder or a catalog table."""

import os
from typing import TYPE_CHECKING

import pyarrow as pa

from hierspark.errors import HiersparkError, InputError, describe
from hierspark.io.location import TABLE, ArrowLocation
from hierspark.storage import history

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
    if rows is None or not rows.num_rows:
        raise InputError(f"There is no history at {source}. Pass the value of --history.")
    return history.latest_attempts(rows, source)


def read_rows(source: str, spark: "SparkSession | None") -> pa.Table | None:
    """All attempts, or None if the history has not begun."""
    if spark is None and not source.startswith(TABLE):
        return history.read_folder(ArrowLocation.of(source))
    from pyspark.sql import SparkSession

    from hierspark.spark.io.locations import locate
    from hierspark.spark.runtime import arrow

    spark, name = spark or SparkSession.active(), source.removeprefix(TABLE)
    if not source.startswith(TABLE):
        return history.read_folder(locate(spark, source))
    if not spark.catalog.tableExists(name):
        return None
    spark.catalog.refreshTable(name)
    return arrow.collect(spark.table(name))


def check(source: str, spark: "SparkSession") -> None:
    """Refuse a history that cannot be read or appended to. A missing table is created, empty."""
    from hierspark.spark.io.locations import locate

    try:
        if (rows := read_rows(source, spark)) is not None:
            history.latest_attempts(rows, source)
        if source.startswith(TABLE):
            _append_to_table(source, spark, history.no_attempts())
        else:
            history.probe_folder(locate(spark, source))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot append to --history {source}: {describe(error)}\n"
            "Check its name and your right to write there, or choose another."
        ) from error


def append(source: str, spark: "SparkSession", attempt: pa.Table) -> None:
    """Add one attempt. Nothing is ever changed or removed."""
    from hierspark.spark.io.locations import locate

    try:
        if source.startswith(TABLE):
            _append_to_table(source, spark, attempt)
        else:
            history.append_to_folder(locate(spark, source), attempt)
    except Exception as error:
        raise HiersparkError(
            f"The run was not added to the history {source}: {describe(error)}"
        ) from error


def _append_to_table(source: str, spark: "SparkSession", rows: pa.Table) -> None:
    from pyspark.sql.pandas.types import from_arrow_schema

    from hierspark.spark.runtime import arrow

    if rows.num_rows:
        frame = arrow.to_frame(spark, rows)
    else:  # Connect takes no empty Arrow table
        frame = spark.createDataFrame([], from_arrow_schema(rows.schema))
    frame.coalesce(1).write.mode("append").saveAsTable(source.removeprefix(TABLE))
