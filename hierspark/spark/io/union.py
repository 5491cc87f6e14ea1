"""Stacking the rows of two inputs, whose columns are matched by name."""

import warnings

from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T

from hierspark.errors import HiersparkWarning, format_values
from hierspark.spark.runtime import columns
from hierspark.spark.runtime.text_numbers import FROM_NUMBERS, holds_decimals


def union(first: DataFrame, second: DataFrame) -> DataFrame:
    """Stack the columns that both have. Where one holds text, the other's numbers become text."""
    pairs = [
        (field, other) for field in first.schema if (other := columns.lookup(second, field.name))
    ]
    paired = {field.name for pair in pairs for field in pair}
    if unpaired := sorted({*first.columns, *second.columns} - paired):
        warnings.warn(
            f"Not every --input has the columns {format_values(unpaired)}, so they are left out.",
            HiersparkWarning,
            stacklevel=2,
        )

    def column(df: DataFrame, own: T.StructField, other: T.StructField) -> Column:
        values = columns.column_of(own)
        if other.dataType == T.StringType() and isinstance(own.dataType, T.NumericType):
            values = columns.as_text(df, own.name, "input")
        metadata = other.metadata | own.metadata
        if T.StringType() in (own.dataType, other.dataType) and any(
            map(holds_decimals, (own, other))
        ):
            metadata[FROM_NUMBERS] = True
        return values.alias(own.name, metadata=metadata)

    top = first.select([column(first, own, other) for own, other in pairs])
    return top.union(second.select([column(second, own, other) for other, own in pairs]))
