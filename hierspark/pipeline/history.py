"""Reading and appending to the history of evaluations, in a folder or in a catalog table.

A *source* is the value of `--history`: a folder, or `table:NAME`. `hierspark.storage.history`
defines the rows. pyspark is imported only where it is used, since a folder can be read without it.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import pyarrow as pa

from hierspark.errors import HiersparkError, InputError, describe
from hierspark.io.location import TABLE, ArrowLocation, Location
from hierspark.options.naming import python_names
from hierspark.storage.history import (
    append_to_folder,
    latest_attempts,
    no_attempts,
    probe_folder,
    read_folder,
)

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import SparkSession


@python_names(history="source")
def read_history(source: str | os.PathLike[str], spark: SparkSession | None = None) -> pd.DataFrame:
    """Read the metrics of every run that was recorded in a history.

    Where a run id was evaluated more than once, only its latest complete result is returned.

    Parameters
    ----------
    source : str or path
        The folder or `"table:NAME"` that was given to `evaluate` as `history`.
    spark : SparkSession, optional
        The session to read with. By default a folder is read without Spark, and a table with the
        active session.

    Returns
    -------
    pandas.DataFrame
        A row for each run, classifier and metric, with the oldest run first. The columns are
        `classifier`, `metric`, `value`, `low`, `high`, `rows`, `run_id`, `time`, `passed`,
        `estimator`, `marginals_fingerprint` and `taxonomy_fingerprint`. If any run had penalties,
        `penalties_fingerprint` follows, which is null for the others.

    Examples
    --------
    >>> import tempfile
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
    >>> rows = [("tea", "tea"), ("jam", "jam"), ("jam", "jam"), ("jam", "tea")] * 50
    >>> df = spark.createDataFrame(rows, ["label", "prediction"])
    >>> folder = tempfile.mkdtemp()
    >>> _ = hierspark.evaluate(df, taxonomy, marginals="self", history=folder, run_id="monday")
    >>> runs = hierspark.read_history(folder).set_index(["run_id", "classifier", "metric"])
    >>> float(runs.value["monday", "prediction", "accuracy"])
    0.75
    """
    rows = _read_attempts(str(source), spark)
    if rows is None or not rows.num_rows:
        raise InputError(
            f"There is no history at {source}. Set `source` to the folder or table in which "
            "evaluations were recorded."
        )
    return latest_attempts(rows, source)


def open_history(source: str, spark: SparkSession) -> pd.DataFrame:
    """Check that a history can be read and appended to, and return its runs as `read_history` does.

    The result is empty for a new history. A missing table is created, and a missing folder is not.
    """
    try:
        rows = _read_attempts(source, spark)
        runs = latest_attempts(no_attempts() if rows is None else rows, source)
        if source.startswith(TABLE):
            _append_to_table(source, spark, no_attempts())
        else:
            probe_folder(_locate_folder(source, spark))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot append to --history {source}: {describe(error)}\n"
            "Check its name and your right to write there, or choose another."
        ) from error
    return runs


def append(source: str, spark: SparkSession, attempt: pa.Table) -> None:
    """Add the rows of one evaluation to a history, or raise `HiersparkError`."""
    try:
        if source.startswith(TABLE):
            _append_to_table(source, spark, attempt)
        else:
            append_to_folder(_locate_folder(source, spark), attempt)
    except Exception as error:
        raise HiersparkError(
            f"The run was not added to the history {source}: {describe(error)}"
        ) from error


def _read_attempts(source: str, spark: SparkSession | None) -> pa.Table | None:
    """Read all rows of a history, or return None if it does not exist yet."""
    if not source.startswith(TABLE):
        return read_folder(_locate_folder(source, spark))

    # This import comes first, because it explains a missing pyspark.
    from hierspark.spark.runtime.session import running_session

    # isort: split
    from hierspark.spark.runtime import arrow

    spark = spark or running_session()
    if spark is None:
        raise InputError(f"Reading {source} needs Spark. Start a SparkSession first.")
    name = source.removeprefix(TABLE)
    if not spark.catalog.tableExists(name):
        return None
    spark.catalog.refreshTable(name)  # other jobs may have appended to it
    return arrow.collect(spark.table(name))


def _locate_folder(source: str, spark: SparkSession | None) -> Location:
    if spark is None:
        return ArrowLocation.of(source)
    from hierspark.spark.io.locations import locate

    return locate(spark, source)


def _append_to_table(source: str, spark: SparkSession, rows: pa.Table) -> None:
    from pyspark.sql.pandas.types import from_arrow_schema

    from hierspark.spark.runtime import arrow

    if rows.num_rows:
        df = arrow.to_frame(spark, rows)
    else:  # Connect takes no empty Arrow table
        df = spark.createDataFrame([], from_arrow_schema(rows.schema))
    df.coalesce(1).write.mode("append").saveAsTable(source.removeprefix(TABLE))
