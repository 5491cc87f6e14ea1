"""Checking that row ids are unique, as the cost matrix and joins need."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.spark.runtime import arrow

_MAX_IDS_SHOWN = 5


def require_unique_ids(df: DataFrame, row_id: Column, name: str) -> None:
    """Raise `InputError` if `row_id` has null or repeated values. The user calls it `name`."""
    counts = df.groupBy(row_id.alias("id")).count()
    is_faulty = (F.col("count") > 1) | F.col("id").isNull()
    faults = arrow.collect(counts.where(is_faulty).limit(_MAX_IDS_SHOWN + 1)).to_pylist()
    if not faults:
        return
    shown = [
        f"{'null' if fault['id'] is None else repr(fault['id'])} in {fault['count']:,} row(s)"
        for fault in faults[:_MAX_IDS_SHOWN]
    ]
    if len(faults) > _MAX_IDS_SHOWN:
        shown.append("and more")
    raise InputError(
        f"The id column {name!r} has null or duplicate ids: {', '.join(shown)}. "
        "Give every row its own id, or set --id-col to a column that does."
    )
