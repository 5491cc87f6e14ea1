"""Users' columns and conditions, whatever characters their names hold."""

import difflib
import re
from collections.abc import Iterable

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError, format_values
from hierspark.options.base import flag
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, fold


def quoted(name: str) -> Column:
    """The column with exactly this name: a dot does not reach into a struct."""
    return F.col("`" + name.replace("`", "``") + "`")


def escape_glob(path: str) -> str:
    """A path that Spark's readers take literally."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def lookup(frame: DataFrame, name: str) -> T.StructField | None:
    """The column `name`, or else one that differs only in case, spaces or underscores."""
    fields = frame.schema.fields
    matches = ([f for f in fields if key(f.name) == key(name)] for key in (str, fold, _unspaced))
    found: list[T.StructField] = next(filter(None, matches), [])
    if len(found) > 1:
        raise InputError(f"The input has {len(found)} columns called {name!r}. Rename all but one.")
    return found[0] if found else None


def _unspaced(name: str) -> str:
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", "", fold(name))


def require(frame: DataFrame, name: str, option: str) -> T.StructField:
    """As `lookup`, but a missing column is an error that names the `option` to change."""
    if field := lookup(frame, name):
        return field
    near = difflib.get_close_matches(name, frame.columns, n=1)
    raise InputError(
        f"The input has no column {name!r}; it has {format_values(frame.columns, 20)}. "
        f"Set {flag(option)} to one of them"
        + (f", perhaps {near[0]!r}." if near else ".")
        + " For a column for each level, set --level-cols." * (option == "label_col")
    )


def scalar(frame: DataFrame, name: str, option: str) -> T.StructField:
    """As `require`, for a column that must hold one plain value in each row."""
    field = require(frame, name, option)
    if not isinstance(field.dataType, T.AtomicType | T.NullType):
        raise InputError(
            f"The column {name!r} holds {field.dataType.simpleString()}, but {flag(option)} needs "
            "one string or number in each row."
        )
    return field


def as_text(frame: DataFrame, name: str, option: str) -> Column:
    """A column of labels or ids as text: 123.0 is "123", and NaN is null."""
    field = scalar(frame, name, option)
    return _cast_to_text(quoted(field.name), field.dataType)


def raw_labels(frame: DataFrame, name: str, option: str, separator: str | None) -> Column:
    """As `as_text`, but also for arrays and delimited strings, whose members are joined."""
    field = require(frame, name, option)
    if isinstance(kind := field.dataType, T.ArrayType) and isinstance(
        kind.elementType, T.AtomicType | T.NullType
    ):
        members = F.transform(
            quoted(field.name), lambda member: _cast_to_text(member, kind.elementType)
        )
        return F.array_join(members, MEMBER_SEPARATOR, "")
    text = as_text(frame, name, option)
    if separator is None:
        return text
    # Spaces around a separator, and separators at either end, are not part of any label.
    literal = "".join(rf"\x{{{ord(character):x}}}" for character in separator)
    between = rf"(?:\s*{literal}\s*)+"
    return F.regexp_replace(
        F.regexp_replace(text, f"^{between}|{between}$", ""), between, MEMBER_SEPARATOR
    )


def _cast_to_text(column: Column, kind: T.DataType) -> Column:
    if not isinstance(kind, T.FractionalType):
        return column.cast("string")
    if isinstance(kind, T.DecimalType):
        return F.regexp_replace(column.cast("string"), r"(\.\d*[1-9])0+$|\.0+$", "$1")
    is_whole = (F.abs(column) < 1e18) & (column % 1 == 0)
    return F.when(is_whole, column.cast("long").cast("string")).when(
        ~F.isnan(column), column.cast("string")
    )


def numbers(frame: DataFrame, name: str, option: str) -> Column:
    """A column as doubles. In text, as from a CSV file, what is no number becomes infinite."""
    field = scalar(frame, name, option)
    column = quoted(field.name)
    if isinstance(field.dataType, T.NumericType | T.NullType):
        return column.cast("double")
    if not isinstance(field.dataType, T.StringType):
        raise InputError(
            f"{flag(option)} {name!r} holds {field.dataType.simpleString()}, not numbers."
        )
    is_number = column.rlike(r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$")
    return F.when(is_number, column.cast("double")).when(column.isNotNull(), float("inf"))


def kept(frame: DataFrame, names: Iterable[str], taken: Iterable[str]) -> list[T.StructField]:
    """The columns of ``--keep-col``, which must not clash with the output's own."""
    fields = {field.name: field for field in (require(frame, name, "keep_col") for name in names)}
    reserved = {name.lower() for name in taken}
    if clashes := [name for name in fields if name.lower() in reserved]:
        raise InputError(
            f"--keep-col {clashes[0]!r} has the name of a column that the output has anyway. "
            "Leave it out, or rename it in the input."
        )
    return list(fields.values())


def where(frame: DataFrame, condition: str | None) -> DataFrame:
    """The rows that meet the user's SQL condition."""
    if condition is None:
        return frame
    try:
        chosen = frame.where(condition)
        _ = chosen.schema  # Connect analyses a plan only when asked
    except PySparkException as error:
        raise InputError(f"--where {condition!r} is not valid here: {first_line(error)}") from error
    return chosen


def first_line(error: Exception) -> str:
    """Spark's message without the plan and the stack."""
    return str(error).strip().partition("\n")[0]


def require_spark_frame(value: object) -> None:
    """Refuse an argument that is not a Spark DataFrame, classic or Connect."""
    if not hasattr(type(value), "mapInArrow"):
        kind = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
        raise InputError(
            f"Expected a Spark DataFrame, not {kind.removeprefix('builtins.')}. "
            "Convert it with spark.createDataFrame()."
        )


spelled, spelled_labels = as_text, raw_labels  # the former names
