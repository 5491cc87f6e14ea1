"""Refusing labels that were stored as numbers, where the number could be either of two ids."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.labels.mistaken_labels import ambiguous_numbers, refuse_ambiguous_numbers
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.text_numbers import holds_decimals
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR


def require_unambiguous(df: DataFrame, name: str, taxonomy: Taxonomy) -> None:
    """Check the labels or predictions in the column `name`, if `df` has it.

    This takes a pass only over decimals, and only for a taxonomy with ids such as 10.2 and 10.20.
    """
    field = columns.lookup(df, name)
    if field and holds_decimals(field) and (ambiguous := ambiguous_numbers(taxonomy)):
        members = F.split(columns.raw_labels(df, name, "label_col", None), MEMBER_SEPARATOR)
        numbers = df.select(F.explode(members).alias("number"))
        found = arrow.collect(numbers.where(F.col("number").isin(*ambiguous)).limit(1))
        refuse_ambiguous_numbers(found[0].to_pylist(), ambiguous, f"The column {field.name!r}")
