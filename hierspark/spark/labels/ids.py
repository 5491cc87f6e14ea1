"""Row ids, where they must be real: in the cost matrix and in joins."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.spark.runtime.arrow import collect


def require_unique_ids(frame: DataFrame, row_id: Column, name: str) -> None:
    """Refuse null or repeated values in `row_id`, the user's column `name`."""
    rows = frame.groupBy(row_id.alias("id")).count()
    faults = collect(rows.where((F.col("count") > 1) | F.col("id").isNull()).limit(6)).to_pylist()
    if faults:
        listed = ", ".join(
            f"{'null' if fault['id'] is None else repr(fault['id'])} in {fault['count']:,} row(s)"
            for fault in faults[:5]
        )
        raise InputError(
            f"The id column {name!r} has null or duplicate ids: {listed}"
            f"{', and more' if len(faults) > 5 else ''}. "
            "Give every row its own id, or set --id-col to a column that does."
        )
