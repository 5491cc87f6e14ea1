"""A fingerprint of a table's contents, whatever the order of its rows and wherever they lie."""

import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.spark.runtime import arrow, columns

_UNHASHABLE = re.compile(r"\b(map<|variant\b)")


def digest(rows: DataFrame, where: str | None = None) -> str:
    """The schema, and the count and summed hashes of the rows that meet `where`. One pass."""
    chosen = columns.where(rows, where)
    plain = chosen.toDF(*(f"_{at}" for at in range(len(rows.columns))))
    row_hash = F.xxhash64(*(part for field in plain.schema for part in _parts(field)))
    totals = plain.select(F.count("*"), F.sum(row_hash.cast("decimal(20,0)")).cast("string"))
    return f"{rows.schema.simpleString()} {[each[0].as_py() for each in arrow.collect(totals)]}"


def _parts(field: T.StructField) -> list[Column]:
    """The hash skips nulls, so it is told where they are."""
    value = F.col(field.name)
    if _UNHASHABLE.search(field.dataType.simpleString()):
        value = F.to_json(F.struct(value))
    return [value, value.isNull()]
