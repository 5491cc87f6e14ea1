"""Reading numbers from columns of text, as CSV files give them, with a decimal point or comma.

Cells stay as typed until a step needs them as numbers, so a column can be both a feature and a
kept column. The decimal sign is decided for a whole column, by one pass over it.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.options.base import flag
from hierspark.spark.runtime import arrow, columns

# In a column's metadata: it comes from a file with semicolons, where 1,250 is a decimal.
SEMICOLONS = "hierspark_semicolons"
# In the metadata of a column of text: some of its values were stored as numbers with decimals.
FROM_NUMBERS = "hierspark_from_numbers"

_WITH_POINT = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"
_GROUPING = ". \u00a0\u202f"  # what may stand between thousands where decimals follow a comma
_THOUSANDS = rf"[1-9]\d{{0,2}}([{_GROUPING}]\d{{3}})+"
_WITH_COMMA = rf"^\s*[-+]?(\d*|{_THOUSANDS}),\d+([eE][-+]?\d+)?\s*$"
_GROUPED_INTEGER = rf"^\s*[-+]?{_THOUSANDS}\s*$"
_THOUSANDS_BY_COMMA = r"^\s*[-+]?[1-9]\d{0,2},\d{3}\s*$"


def holds_decimals(field: T.StructField) -> bool:
    """Return whether a column's values are, or were, numbers that can have lost trailing zeros."""
    member_type = getattr(field.dataType, "elementType", field.dataType)
    return isinstance(member_type, T.FractionalType) or FROM_NUMBERS in field.metadata


def feature_values(df: DataFrame, field: T.StructField) -> Column:
    """Return a column of features, with the decimal commas of a semicolon file made points.

    Elsewhere, text such as `1,2` may well be a category, and is left alone.
    """
    is_marked = field.metadata.get(SEMICOLONS)
    return _with_decimal_points(df, field) if is_marked else columns.column_of(field)


def numbers(df: DataFrame, name: str, option: str) -> Column:
    """Return the column that `option` names, as doubles. Text that is no number is infinite."""
    field = columns.scalar(df, name, option)
    if isinstance(field.dataType, T.NumericType | T.NullType):
        return columns.column_of(field).cast("double")
    if not isinstance(field.dataType, T.StringType):
        raise InputError(
            f"{flag(option)} {name!r} holds {field.dataType.simpleString()}, not numbers."
        )
    text = _with_decimal_points(df, field)
    return F.when(text.rlike(_WITH_POINT), text.cast("double")).when(text.isNotNull(), float("inf"))


def weights(df: DataFrame, weight_col: str, id_col: str) -> Column:
    """Return the weights as doubles. In a column of text, refuse one that is no number by name."""
    values = numbers(df, weight_col, "weight_col")
    field = columns.scalar(df, weight_col, "weight_col")
    if isinstance(field.dataType, T.StringType):
        # Without ids, a row is best found by its first cell.
        key = columns.lookup(df, id_col) or df.schema[0]
        bad_rows = df.where((values == float("inf")) | (values < 0)).limit(1)
        shown = [columns.column_of(field), columns.column_of(key).cast("string")]
        for row in arrow.collect(arrow.select(bad_rows, shown)).to_pylist():
            value, row_id = row.values()
            raise InputError(
                f"--weight-col {field.name!r} holds {value!r} in the row whose {key.name!r} is "
                f"{row_id!r}. Write a number that is not negative, such as 1200.5, or filter with "
                "--where."
            )
    return values


def _with_decimal_points(df: DataFrame, field: T.StructField) -> Column:
    """Rewrite `1.234,5` as `1234.5`, if the column shows that its decimal sign is the comma."""
    text = columns.column_of(field)
    has_comma, has_groups = text.rlike(_WITH_COMMA), text.rlike(_GROUPED_INTEGER)
    is_semicolon_file = F.lit(bool(field.metadata.get(SEMICOLONS)))
    kinds = {
        "comma": has_comma & (is_semicolon_file | ~text.rlike(_THOUSANDS_BY_COMMA)),
        "point": text.rlike(_WITH_POINT) & text.contains(".") & ~has_groups,
        "either": has_groups,
    }
    examples = [F.min(F.when(test, text)).alias(kind) for kind, test in kinds.items()]
    comma, point, either = arrow.collect(df.agg(*examples)).to_pylist()[0].values()
    if comma is None:
        return text
    if point and either:
        raise InputError(
            f"The column {field.name!r} holds both {comma!r} and {point!r}, so {either!r} can be "
            "read in two ways. Write all its numbers with the same decimal sign."
        )
    rewritten = F.translate(text, f",{_GROUPING}", ".")  # characters without a match are deleted
    return F.when(has_comma | has_groups, rewritten).otherwise(text)
