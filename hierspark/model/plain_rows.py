"""Lists, arrays and matrices, as the Arrow columns that Spark would give."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.errors import InputError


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
