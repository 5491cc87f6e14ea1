"""Converting rows held in memory to the Arrow columns that Spark would give a featuriser.

This is the input side of `Model.predict`, which takes lists, dictionaries, NumPy arrays, SciPy
matrices and pandas objects. Spark's `Row` and `Vector` are recognised by their attributes, so that
pyspark is not imported.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.errors import InputError, format_values
from hierspark.features.records import field_value, has_field, joined_lines
from hierspark.features.table import TableColumn
from hierspark.features.vectors import matrix_to_vectors
from hierspark.taxonomy.spelling import spell


def is_spark_vector(value: Any) -> bool:
    """Return whether `value` is a `DenseVector` or a `SparseVector`."""
    return hasattr(type(value), "toArray")


def is_named_row(value: Any, names: Sequence[str]) -> bool:
    """Return whether `value` is one row that holds its values by column name.

    A dictionary always is. A Spark `Row`, a named tuple or a pandas Series is one if it has all
    the `names`; otherwise it is read by position. A Series that is called after one of the `names`
    is that column.
    """
    if isinstance(value, pd.Series):
        is_column = value.name in names or not value.index.is_unique
        return not is_column and all(has_field(value.index, name) for name in names)
    return isinstance(value, Mapping) or all(has_field(_field_names(value), n) for n in names)


def is_dict_of_columns(value: Any, is_vector: Mapping[str, bool]) -> bool:
    """Return whether `value` maps names to whole columns, as `DataFrame.to_dict` does.

    `is_vector` says for each of the model's columns whether one row's value is itself a sequence.
    """
    if not isinstance(value, Mapping):
        return False
    for name, holds_vectors in is_vector.items():
        column: Any = value.get(name)
        if pd.api.types.is_list_like(column) and not is_spark_vector(column):
            first = next(iter(column.values() if isinstance(column, Mapping) else column), None)
            if not holds_vectors or pd.api.types.is_list_like(first) or is_spark_vector(first):
                return True
    return False


def columns_to_frame(columns: Mapping[str, Any], names: Sequence[str]) -> pd.DataFrame:
    """Build a DataFrame with the columns `names` from a dictionary of columns."""
    _require_names([columns], names)
    names = [key for key in columns if any(has_field([key], name) for name in names)]
    # pandas takes a matrix as one column only if it is a list of its rows.
    selected = {
        name: list(columns[name]) if getattr(columns[name], "ndim", 1) == 2 else columns[name]
        for name in names
    }
    try:
        return pd.DataFrame(selected)
    except (TypeError, ValueError) as error:
        raise InputError(f"The dictionary's columns do not form a table: {error}") from error


def select_columns(named_rows: Sequence[Any], names: Sequence[str]) -> pd.DataFrame:
    """Build a DataFrame with the columns `names` from rows for which `is_named_row` holds.

    A name that only some dictionaries lack is a missing value in those rows.
    """
    records = [
        dict(zip(_field_names(row), row, strict=False)) if isinstance(row, tuple) else row
        for row in named_rows
    ]
    _require_names(records, names)
    return pd.DataFrame(
        {
            name: pd.Series([field_value(row, name) for row in records], dtype=object)
            for name in names
        }
    )


def text_columns(rows: Any, names: tuple[str, ...]) -> list[pa.Array]:
    """Return a string array for each of `names`.

    `rows` holds strings or tuples of strings, or is a pandas DataFrame with those columns.
    """
    if isinstance(rows, pd.DataFrame) and set(names) <= set(rows.columns):
        rows = rows[list(names)]
    texts = np.array(rows, object)
    try:
        if not isinstance(rows, pd.DataFrame) or tuple(rows.columns) == names:
            columns = texts.reshape(len(texts), len(names)).T
            return [pa.array(column, pa.string(), from_pandas=True) for column in columns]
    except (TypeError, ValueError):
        pass
    expected = "strings" if len(names) == 1 else f"tuples of {len(names)} strings"
    raise InputError(
        f"The model reads text. Pass a list of {expected}, or a pandas DataFrame with the "
        f"column(s) {', '.join(names)}."
    )


def table_columns(rows: Any, columns: Sequence[TableColumn]) -> list[pa.Array]:
    """Return an array for each of a table featuriser's `columns`.

    `rows` is a pandas DataFrame or a list of dictionaries with the columns' names, or holds tuples
    or vectors in the columns' order.
    """
    table = _to_table(rows, [column.name for column in columns])
    return [
        (vector_column if column.kind == "vector" else _scalar_column)(table[column.name])
        for column in columns
    ]


def mixed_columns(
    rows: Any, text_names: Sequence[str], is_vector: Sequence[tuple[str, bool]]
) -> list[pa.Array]:
    """Return a string array for each of `text_names`, and then an array for each other column.

    `is_vector` has the name of each other column, and whether it holds vectors. `rows` is as for
    `table_columns`. A tuple has one value for a column that is read both as text and otherwise.
    """
    table = _to_table(rows, list(dict.fromkeys([*text_names, *dict(is_vector)])))
    return [_string_column(table[name].astype(object).map(joined_lines)) for name in text_names] + [
        (vector_column if holds_vectors else _scalar_column)(table[name])
        for name, holds_vectors in is_vector
    ]


def _to_table(rows: Any, names: list[str]) -> pd.DataFrame:
    """Convert rows to a DataFrame that has each of `names` once. Tuples are read by position."""
    if isinstance(rows, list):
        rows = [row.toArray() if is_spark_vector(row) else row for row in rows]
    try:
        table = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows), dtype=object)
    except (TypeError, ValueError):
        table = None
    if table is None or isinstance(rows, str | dict):
        raise InputError(f"Pass a pandas DataFrame with the column(s) {format_values(names, 20)}.")
    if not len(table):
        table = pd.DataFrame(columns=names)
    elif list(table.columns) == list(range(len(names))):
        table = table.set_axis(names, axis=1)
    if absent := [name for name in names if list(table.columns).count(name) != 1]:
        raise InputError(
            f"The rows need one column for each of {format_values(absent)}. Pass a pandas "
            f"DataFrame with the model's columns, or tuples of {len(names)} values."
        )
    return table


def vector_column(rows: Any) -> pa.Array:
    """Return an array of sparse Spark vectors, in their Arrow form.

    `rows` is a matrix, dense or sparse, or a sequence of lists, arrays or Spark vectors.
    """
    try:
        matrix = _to_matrix(rows)
    except (TypeError, ValueError) as error:
        raise InputError(
            "Expected rows of numbers: a NumPy array of two dimensions, a SciPy matrix, or a list "
            "of equally long lists or Spark vectors."
        ) from error
    matrix.sum_duplicates()
    return matrix_to_vectors(matrix, matrix.shape[1])


def _require_names(records: Sequence[Any], names: Sequence[str]) -> None:
    """Refuse dictionaries, or the like, if one of `names` is in none of them."""
    absent = [name for name in names if not any(has_field(row.keys(), name) for row in records)]
    if absent:
        raise InputError(
            f"The rows lack the column(s) {format_values(absent)}. The model reads "
            f"{format_values(names, 20)}."
        )


def _field_names(row: Any) -> Sequence[str]:
    """Return the field names of a Spark `Row` or a named tuple, and none for anything else."""
    if not isinstance(row, tuple):
        return ()
    return getattr(row, "__fields__", None) or getattr(row, "_fields", ())


def _scalar_column(values: pd.Series) -> pa.Array:
    """Keep numbers and booleans as they are, and convert all other values to text."""
    if values.dtype.kind in "iufb":
        return pa.array(values, from_pandas=True)
    return _string_column(values)


def _string_column(values: pd.Series) -> pa.Array:
    texts = values.astype(object).map(spell, na_action="ignore")
    return pa.array(texts, pa.string(), from_pandas=True)


def _to_matrix(rows: Any) -> sparse.csr_matrix:
    """Copy `rows` to a float32 matrix. Raises TypeError or ValueError if they form none."""
    if not sparse.issparse(rows):
        if getattr(rows, "ndim", 1) != 2:
            rows = [_unwrap_vector(row) for row in rows]
            if any(map(is_spark_vector, rows)):
                return _stack_vectors(rows)
        rows = np.asarray(rows, np.float32) if len(rows) else np.empty((0, 1))
    if rows.ndim != 2:
        raise ValueError(f"The rows have {rows.ndim} dimension(s).")
    return sparse.csr_matrix(rows, dtype=np.float32, copy=True)


def _unwrap_vector(row: Any) -> Any:
    """Take the Spark vector out of a tuple or `Row` that holds nothing else."""
    is_wrapped = isinstance(row, tuple) and len(row) == 1 and is_spark_vector(row[0])
    return row[0] if is_wrapped else row


def _stack_vectors(vectors: list[Any]) -> sparse.csr_matrix:
    """Stack Spark vectors by their stored entries. NumPy would look up every zero in Python."""
    (size,) = set(map(len, vectors))  # a ValueError unless all have one size
    indices, values = [], []
    for vector in vectors:
        if is_spark_vector(vector) and hasattr(vector, "indices"):
            indices.append(vector.indices)
            values.append(vector.values)
        else:
            indices.append(np.arange(size))
            values.append(vector.toArray() if is_spark_vector(vector) else vector)
    offsets = np.cumsum([0, *map(len, indices)])
    entries = np.concatenate(values), np.concatenate(indices), offsets
    return sparse.csr_matrix(entries, (len(vectors), size), dtype=np.float32)
