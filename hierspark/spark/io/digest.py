"""Fingerprinting a DataFrame, so that a job can tell whether its input has changed."""

import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.spark.runtime import arrow, columns

_UNHASHABLE_TYPE = re.compile(r"\b(map<|variant\b)")


def digest(df: DataFrame, where: str | None = None) -> str:
    """Compute a fingerprint that does not depend on the order or partitioning of the rows.

    Parameters
    ----------
    df : DataFrame
        The rows, which are read once.
    where : str, optional
        A SQL condition. Only the rows that meet it count.

    Returns
    -------
    str
        The schema, the number of rows and the sum of their hashes.
    """
    renamed = columns.where(df, where).toDF(*(f"_{i}" for i in range(len(df.columns))))
    row_hash = F.xxhash64(*(column for field in renamed.schema for column in _hash_inputs(field)))
    totals = renamed.select(F.count("*"), F.sum(row_hash.cast("decimal(20,0)")).cast("string"))
    return f"{df.schema.simpleString()} {[total[0].as_py() for total in arrow.collect(totals)]}"


def _hash_inputs(field: T.StructField) -> list[Column]:
    """Return a column in hashable form, and whether it is null, since Spark's hash skips nulls."""
    value = F.col(field.name)
    if _UNHASHABLE_TYPE.search(field.dataType.simpleString()):
        value = F.to_json(F.struct(value))
    return [value, value.isNull()]
