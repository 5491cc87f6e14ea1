"""Finding the user's columns, whatever characters their names hold, and converting their values.

Many functions take a column's `name` and an `option`, such as ``"label_col"``. That is the option
through which the user gave the name, and an error tells them to change it.

A name such as ``subjects.uri`` may also lead to a field inside a column of records. So select what
`lookup` or `require` found with `column_of`, and not by its name.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError, describe, format_values
from hierspark.options.base import flag
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, fold

_SCALAR_TYPES = (T.AtomicType, T.NullType)
_QUOTED = r"""(?:"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')"""
# A list of quoted labels, as Python, NumPy, JSON or R prints it.
_PRINTED_LIST = rf"^\s*(?:c\(|[\[({{])\s*(?:{_QUOTED}[\s,]*+)++[\])}}]\s*$"
_IN_BRACKETS = r"^\s*[\[{]\s*([^\[\]{}]*?)\s*[\]}]\s*$"


def quoted(name: str) -> Column:
    """Refer to the column with exactly this name, so that a dot does not reach into a struct."""
    return F.col("`" + name.replace("`", "``") + "`")


def escape_glob(path: str) -> str:
    """Escape the wildcards in a path, so that Spark's readers take it literally."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


class _NestedField(T.StructField):
    """The values under `key` in a column of structs or maps, or of arrays of those.

    Through any number of arrays, they form one flat array.
    """

    def __init__(self, parent: T.StructField, key: str, data_type: T.DataType) -> None:
        self.parent, self.key = parent, key
        self.n_arrays = _innermost(parent.dataType)[1]
        self.is_list = isinstance(data_type, T.ArrayType)
        is_wrapped = self.n_arrays and not self.is_list
        super().__init__(
            f"{parent.name}.{key}", T.ArrayType(data_type) if is_wrapped else data_type
        )

    def column(self) -> Column:
        records = column_of(self.parent)
        if not self.n_arrays:
            return records[self.key]
        for _ in range(self.n_arrays - 1):
            records = _flatten(records)
        values = F.transform(records, lambda record: record[self.key])
        return _flatten(values) if self.is_list else values


def _flatten(arrays: Column) -> Column:
    return F.flatten(F.filter(arrays, lambda array: array.isNotNull()))


def _innermost(data_type: T.DataType) -> tuple[T.DataType, int]:
    """Return the type inside any nested arrays, and the number of those arrays."""
    n_arrays = 0
    while isinstance(data_type, T.ArrayType):
        data_type, n_arrays = data_type.elementType, n_arrays + 1
    return data_type, n_arrays


def column_of(field: T.StructField) -> Column:
    """Refer to a column of the schema, or to a field that `lookup` found, under its name."""
    if isinstance(field, _NestedField):
        return field.column().alias(field.name)
    return quoted(field.name)


def lookup(df: DataFrame, name: str) -> T.StructField | None:
    """Find the column `name`, or else one that differs only in case, spaces, ``_`` or ``-``.

    If there is none, dots in `name` lead into structs, maps and arrays of them.
    """
    return _find(df.schema.fields, name)


def _find(
    fields: Sequence[T.StructField], name: str, parent: T.StructField | None = None
) -> T.StructField | None:
    """Find `name` among `fields`, which are those of `parent` or else of the DataFrame."""
    # A column's own name may have dots, so the longest start of `name` is tried first.
    head = name
    while head:
        if field := _match(fields, head):
            field = _NestedField(parent, field.name, field.dataType) if parent else field
            if head == name:
                return field
            rest, (record, _) = name[len(head) + 1 :], _innermost(field.dataType)
            if isinstance(record, T.StructType) and (inner := _find(record.fields, rest, field)):
                return inner
            if isinstance(record, T.MapType) and isinstance(record.keyType, T.StringType):
                is_record = isinstance(_innermost(record.valueType)[0], T.StructType | T.MapType)
                key = rest.partition(".")[0] if is_record else rest
                return _find([T.StructField(key, record.valueType)], rest, field)
        head = head.rpartition(".")[0]
    return None


def _match(fields: Sequence[T.StructField], name: str) -> T.StructField | None:
    for normalise in (str, fold, _unspaced):
        matches = [field for field in fields if normalise(field.name) == normalise(name)]
        if len(matches) > 1:
            raise InputError(
                f"The input has {len(matches)} columns called {name!r}. Rename all but one."
            )
        if matches:
            return matches[0]
    return None


def _leaf_names(fields: Iterable[T.StructField], prefix: str = "") -> Iterator[str]:
    """Yield the name of each column, or for a column of structs, the names of its fields."""
    for field in fields:
        record, _ = _innermost(field.dataType)
        if isinstance(record, T.StructType):
            yield from _leaf_names(record.fields, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def _unspaced(name: str) -> str:
    """Fold the case of a name, and remove what separates its words."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", "", fold(name))


def require(df: DataFrame, name: str, option: str) -> T.StructField:
    """Find a column as `lookup` does, and raise `InputError` if there is none."""
    if field := lookup(df, name):
        return field
    names = list(_leaf_names(df.schema))
    nearest = difflib.get_close_matches(name, names, n=1)
    suggestion = f", perhaps {nearest[0]!r}" if nearest else ""
    levels = " For a column for each level, set --level-cols." if option == "label_col" else ""
    raise InputError(
        f"The input has no column {name!r}; it has {format_values(names, 20)}. "
        f"Set {flag(option)} to one of them{suggestion}.{levels}"
    )


def scalar(df: DataFrame, name: str, option: str) -> T.StructField:
    """Find a column as `require` does, and check that it holds no arrays, maps or structs."""
    field = require(df, name, option)
    if not isinstance(field.dataType, _SCALAR_TYPES):
        raise InputError(
            f"The column {name!r} holds {field.dataType.simpleString()}, but {flag(option)} needs "
            f"one string or number in each row.{field_hint(field)}"
        )
    return field


def field_hint(field: T.StructField) -> str:
    """Return a sentence for an error that lists the fields of a column of structs, or else ""."""
    names = list(_leaf_names([field]))
    return "" if names == [field.name] else f" Name one of its fields: {format_values(names)}."


def as_text(df: DataFrame, name: str, option: str) -> Column:
    """Convert a column of labels or ids to strings: 123.0 becomes "123", and NaN null."""
    field = scalar(df, name, option)
    return _cast_to_text(column_of(field), field.dataType)


def raw_labels(df: DataFrame, name: str, option: str, separator: str | None) -> Column:
    """Convert a column of labels or label sets to one string for each row.

    A set is an array, or with a `separator`, a string: of members divided by it, perhaps in
    brackets, or a printed list such as ``['a', 'b']``. Its members are joined by
    `MEMBER_SEPARATOR`.
    """
    field = require(df, name, option)
    member_type = field.dataType.elementType if isinstance(field.dataType, T.ArrayType) else None
    if isinstance(member_type, _SCALAR_TYPES):
        members = F.transform(column_of(field), lambda member: _cast_to_text(member, member_type))
        return F.array_join(members, MEMBER_SEPARATOR, "")
    text = as_text(df, name, option)
    if separator is None:
        return text
    # Spaces around a separator, and separators at either end, are not part of any label.
    literal = "".join(rf"\x{{{ord(character):x}}}" for character in separator)
    between = rf"(?:\s*{literal}\s*)+"
    # Around a single label, brackets may be part of its id.
    inside = F.when(text.contains(separator), F.regexp_replace(text, _IN_BRACKETS, "$1"))
    stripped = F.regexp_replace(F.coalesce(inside, text), f"^{between}|{between}$", "")
    items = F.array_join(F.regexp_extract_all(text, F.lit(_QUOTED), 0), ",")
    listed = F.from_json(F.concat(F.lit("["), items, F.lit("]")), "array<string>")
    return F.coalesce(
        F.when(text.rlike(_PRINTED_LIST), F.array_join(listed, MEMBER_SEPARATOR)),
        F.regexp_replace(stripped, between, MEMBER_SEPARATOR),
    )


def _cast_to_text(column: Column, data_type: T.DataType) -> Column:
    """Cast to strings, so that a whole number reads the same in every numeric type."""
    if not isinstance(data_type, T.FractionalType):
        return column.cast("string")
    if isinstance(data_type, T.DecimalType):
        return F.regexp_replace(column.cast("string"), r"(\.\d*[1-9])0+$|\.0+$", "$1")
    is_whole = (F.abs(column) < 1e18) & (column % 1 == 0)
    return F.when(is_whole, column.cast("long").cast("string")).when(
        ~F.isnan(column), column.cast("string")
    )


def kept(df: DataFrame, names: Iterable[str], taken: Iterable[str]) -> list[T.StructField]:
    """Find the columns of ``--keep-col``, and check that none has a name that is `taken`."""
    fields = {field.name: field for field in (require(df, name, "keep_col") for name in names)}
    reserved = {name.lower() for name in taken}
    if clashes := [name for name in fields if name.lower() in reserved]:
        raise InputError(
            f"--keep-col {clashes[0]!r} has the name of a column that the output has anyway. "
            "Leave it out, or rename it in the input."
        )
    return list(fields.values())


def where(df: DataFrame, condition: str | None) -> DataFrame:
    """Keep the rows that meet the user's SQL condition, if there is one."""
    if condition is None:
        return df
    try:
        chosen = df.where(condition)
        _ = chosen.schema  # Connect analyses a plan only when asked
    except PySparkException as error:
        raise InputError(f"--where {condition!r} is not valid here: {describe(error)}") from error
    return chosen


def require_spark_frame(value: object) -> None:
    """Raise `InputError` unless `value` is a Spark DataFrame, classic or Connect."""
    if not hasattr(type(value), "mapInArrow"):
        type_name = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
        raise InputError(
            f"Expected a Spark DataFrame, not {type_name.removeprefix('builtins.')}. "
            "Convert it with spark.createDataFrame()."
        )
