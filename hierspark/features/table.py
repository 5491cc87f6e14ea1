"""Features from the columns of an ordinary table: numbers, categories and vectors.

Fitting has two halves so that it can be distributed: `feature_sums` runs on each batch of rows,
and `TableFeaturiser.from_sums` takes the totals.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.errors import InputError
from hierspark.features.vectors import read_vectors

# Spark matches these patterns too, so they use only syntax that Java and RE2 have in common.
# Text with a leading zero, such as 007, is a code and not a number.
NUMBER_PATTERN = r"(?i)^([-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|true|false)$"
MISSING_PATTERN = r"(?i)^(|\?|na|n/a|#n/a|nan|null|none)$"
WHITESPACE = " \t\r\n\u00a0"

# For each feature: the numbers of values that are missing, that are not 0, and that are neither 0
# nor 1; then the sum of the values, and the sum of their squares.
SUM_NAMES = ("n_missing", "n_nonzero", "n_nonbinary", "total", "squares")


@dataclass(frozen=True)
class TableColumn:
    """One input column, and the features that it becomes.

    Attributes
    ----------
    name : str
        The name of the column.
    kind : {"number", "category", "vector"}
        A number is one feature, categories are one-hot encoded, and a vector keeps its entries.
    size : int
        The number of features.
    parts : sequence of str
        The categories, of which "" stands for null, or the names of a vector's entries if it has
        any. A category that is not listed gives no feature.
    allow_missing : bool
        Whether a vector may have null or NaN entries. A number may always be missing.
    """

    name: str
    kind: Literal["number", "category", "vector"]
    size: int = 1
    parts: Sequence[str] = ()
    allow_missing: bool = True

    def read(self, values: pa.Array) -> sparse.csr_matrix:
        """Return the raw features, of shape (n_rows, size). A missing value is NaN."""
        if pa.types.is_nested(values.type) != (self.kind == "vector"):
            raise InputError(
                f"The feature {self.name!r} was a {self.kind} in training, but is {values.type} "
                "here. Give the columns of training, in the same order."
            )
        if self.kind == "vector":
            return read_vectors(values, self.size, np.float64, self.allow_missing)
        if self.kind == "number":
            return sparse.csr_matrix(self._parse_numbers(values)[:, None])
        codes = pc.index_in(_trimmed_text(values), value_set=self._categories)
        offsets = np.append(0, np.cumsum(np.array(codes.is_valid())))
        return sparse.csr_matrix(
            (np.ones(offsets[-1]), np.array(codes.drop_null()), offsets), (len(values), self.size)
        )

    def feature_name(self, position: int) -> str:
        """Name one of the column's features, as `price`, `colour=red` or `embedding[3]`."""
        if self.kind == "vector":
            return self.parts[position] if self.parts else f"{self.name}[{position}]"
        return f"{self.name}={self.parts[position]}" if self.kind == "category" else self.name

    @cached_property
    def _categories(self) -> pa.Array:
        return pa.array(self.parts, pa.string())

    def _parse_numbers(self, values: pa.Array) -> np.ndarray:
        """Convert numbers, booleans or their text to floats, with NaN for a missing value."""
        try:
            if values.type in (pa.string(), pa.large_string()):
                text = pc.utf8_lower(_trimmed_text(values))
                for pattern, replacement in (("^true$", "1"), ("^false$", "0"), (r"^\+", "")):
                    text = pc.replace_substring_regex(text, pattern, replacement)
                values = pc.if_else(pc.match_substring_regex(text, MISSING_PATTERN), None, text)
            numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException as error:
            raise InputError(
                f"The feature {self.name!r} held numbers in training, but not here ({error}). "
                "Correct the value, or make it null."
            ) from error
        if (np.abs(numbers) > np.finfo(np.float32).max).any():
            raise InputError(
                f"The feature {self.name!r} holds an infinite value, or one beyond 3e38. "
                "Make it null, or filter with --where."
            )
        return numbers


@dataclass(frozen=True)
class TableFeaturiser:
    """A featuriser that fills missing values, and maps each feature x to (x − centre) × factor.

    Attributes
    ----------
    columns : tuple of TableColumn
        The input columns, whose features stand side by side in this order.
    fill : ndarray of shape (size,)
        The value that replaces a missing one: the feature's mean in training.
    centre, factor : ndarray of shape (size,)
        The shift and the multiplier of each feature.
    """

    columns: tuple[TableColumn, ...]
    fill: np.ndarray
    centre: np.ndarray
    factor: np.ndarray

    @staticmethod
    def from_sums(
        columns: Sequence[TableColumn], sums: np.ndarray, n_rows: int, scale: bool
    ) -> TableFeaturiser:
        """Build a featuriser from the statistics of the training rows.

        Parameters
        ----------
        columns : sequence of TableColumn
            The input columns.
        sums : ndarray of shape (size, 5)
            The total of `feature_sums` over all the rows.
        n_rows : int
            The number of rows.
        scale : bool
            Whether to scale as the linear learners expect. A dense feature is then standardised.
            A sparse or 0/1 feature is not centred, and its non-zero values get a mean square of 1.
            Last, one common factor gives the rows a mean squared length of 1.
        """
        n_missing, n_nonzero, n_nonbinary, total, squares = sums.T
        fill = total / np.maximum(n_rows - n_missing, 1)
        if not scale:
            return TableFeaturiser(tuple(columns), fill, np.zeros_like(fill), np.ones_like(fill))
        is_dense = (n_nonbinary > 0) & (2 * n_nonzero >= n_rows - n_missing)
        centre = np.where(is_dense, fill, 0)
        raw_mean_square = (squares + n_missing * fill**2) / n_rows
        mean_square = np.maximum(raw_mean_square - centre**2, 0)  # after centring
        squared_unit = np.where(is_dense, mean_square, squares / np.maximum(n_nonzero, 1))
        for column, start in zip(columns, _first_features(columns), strict=True):
            span = slice(start, start + column.size)
            if column.kind == "vector" and not column.parts and is_dense[span].mean() < 0.5:
                # A sparse vector, such as TF-IDF, keeps its proportions and weighs as one column.
                centre[span], mean_square[span] = 0, raw_mean_square[span]
                squared_unit[span] = mean_square[span].sum()
        varies = squared_unit > 1e-12 * centre**2  # a constant feature gets a factor of 0
        factor = varies / np.sqrt(np.where(varies, squared_unit, 1))
        row_length = np.sqrt((mean_square * factor**2).sum()) or 1.0
        return TableFeaturiser(tuple(columns), fill, centre, factor / row_length)

    @property
    def size(self) -> int:
        """The number of features."""
        return len(self.fill)

    def transform(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """Convert an array for each input column to a float32 matrix of shape (n_rows, size)."""
        matrix = _raw_features(self.columns, columns)
        is_missing = np.isnan(matrix.data)
        matrix.data[is_missing] = self.fill[matrix.indices[is_missing]]
        if self.centre.any():
            # A sparse outer product, so that the features that are not centred stay sparse.
            ones = sparse.csr_matrix(np.ones((matrix.shape[0], 1)))
            matrix = matrix - ones @ sparse.csr_matrix(self.centre)
        matrix.data *= self.factor[matrix.indices]
        matrix = matrix.astype(np.float32)
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix

    def describe(self, features: np.ndarray, column_names: Sequence[str] = ()) -> pd.DataFrame:
        """Return the name of each `feature`, and of its `column`: by default, as in training."""
        column_names = column_names or [column.name for column in self.columns]
        starts = _first_features(self.columns)
        owners = np.searchsorted(starts, features, side="right") - 1
        rows = [
            (self.columns[owner].feature_name(feature - starts[owner]), column_names[owner])
            for feature, owner in zip(features, owners, strict=True)
        ]
        return pd.DataFrame(rows, columns=["feature", "column"])


def feature_sums(columns: Sequence[TableColumn], batch: Sequence[pa.Array]) -> np.ndarray:
    """Compute the sums of `SUM_NAMES` over a batch of rows, as an array of shape (size, 5)."""
    matrix = _raw_features(columns, batch)
    is_missing, values = np.isnan(matrix.data), np.nan_to_num(matrix.data)
    terms = is_missing, values != 0, (values != 0) & (values != 1), values, values**2
    return np.column_stack([np.bincount(matrix.indices, term, matrix.shape[1]) for term in terms])


def _raw_features(columns: Sequence[TableColumn], batch: Sequence[pa.Array]) -> sparse.csr_matrix:
    """Put the features of all columns side by side, before filling and scaling."""
    blocks = [column.read(values) for column, values in zip(columns, batch, strict=True)]
    return sparse.hstack(blocks, format="csr")


def _first_features(columns: Sequence[TableColumn]) -> np.ndarray:
    """Return the index of each column's first feature."""
    return np.cumsum([0, *(column.size for column in columns[:-1])])


def _trimmed_text(values: pa.Array) -> pa.Array:
    """Cast to strings without outer whitespace. Null and NaN become the empty string."""
    text = pc.if_else(values.is_null(nan_is_null=True), "", values.cast(pa.string()))
    return pc.utf8_trim(text, WHITESPACE)
