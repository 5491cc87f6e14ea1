"""Lists, arrays and matrices, as the Arrow columns that Spark would give."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.errors import InputError, format_values
from hierspark.features.table import TableColumn
from hierspark.taxonomy.spelling import spell


def text_columns(rows: Any, names: tuple[str, ...]) -> list[pa.Array]:
    """From strings, from tuples of them, or from a pandas DataFrame that has the `names`."""
    if isinstance(rows, pd.DataFrame) and set(names) <= set(rows.columns):
        rows = rows[list(names)]
    cells = np.array(rows, object)
    try:
        if not isinstance(rows, pd.DataFrame) or tuple(rows.columns) == names:
            columns = cells.reshape(len(cells), len(names)).T
            return [pa.array(column, pa.string(), from_pandas=True) for column in columns]
    except (TypeError, ValueError):
        pass
    each = "strings" if len(names) == 1 else f"tuples of {len(names)} strings"
    raise InputError(
        f"The model reads text. Pass a list of {each}, or a pandas DataFrame with the column(s) "
        f"{', '.join(names)}."
    )


def table_columns(rows: Any, columns: Sequence[TableColumn]) -> list[pa.Array]:
    """From a pandas DataFrame or dictionaries with the columns' names, or from tuples in order."""
    names = [column.name for column in columns]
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
            f"The rows need one column for each of {format_values(absent)}. Pass a pandas DataFrame "
            f"with the model's columns, or tuples of {len(names)} values."
        )
    return [
        (vector_column if column.kind == "vector" else _plain_column)(table[column.name])
        for column in columns
    ]


def _plain_column(values: pd.Series) -> pa.Array:
    if values.dtype.kind in "iufb":
        return pa.array(values, from_pandas=True)
    return pa.array(
        values.astype(object).map(spell, na_action="ignore"), pa.string(), from_pandas=True
    )


def vector_column(rows: Any) -> pa.Array:
    """From a matrix, dense or sparse, or from a list of its rows."""
    try:
        if not sparse.issparse(rows):
            rows = rows if hasattr(rows, "columns") or isinstance(rows, np.ndarray) else list(rows)
            if not len(rows):
                return pa.array([], pa.list_(pa.float32()))
            rows = np.asarray(rows, np.float32)
        matrix = sparse.csr_matrix(rows, dtype=np.float32, copy=True) if rows.ndim == 2 else None
    except (TypeError, ValueError):
        matrix = None
    if matrix is None:
        raise InputError(
            "Expected rows of numbers: a NumPy array of two dimensions, a SciPy matrix, or a list "
            "of equally long lists."
        )
    matrix.sum_duplicates()
    count, size = matrix.shape
    parts = {
        "type": np.zeros(count, np.int8),
        "size": np.full(count, size),
        "indices": pa.LargeListArray.from_arrays(matrix.indptr, matrix.indices),
        "values": pa.LargeListArray.from_arrays(matrix.indptr, matrix.data),
    }
    return pa.StructArray.from_arrays(list(parts.values()), list(parts))
