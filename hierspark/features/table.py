"""Features from the columns of an ordinary table: numbers, categories and vectors."""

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

# Text that counts as a number, in a syntax that Java and RE2 share. 007 is a code, not a number.
NUMBER = r"(?i)^([-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|true|false)$"
NO_NUMBER = r"(?i)^(|\?|na|n/a|#n/a|nan|null|none)$"
BLANKS = " \t\r\n\u00a0"
MOMENTS = ("missing", "nonzero", "not_one", "total", "squares")


@dataclass(frozen=True)
class TableColumn:
    """How one input column becomes `size` features.

    The `parts` are its categories, of which "" stands for null, or the names of a vector's entries.
    A vector may hold NaN only where it `has_gaps`.
    """

    name: str
    kind: Literal["number", "category", "vector"]
    size: int = 1
    parts: Sequence[str] = ()
    has_gaps: bool = True

    def read(self, values: pa.Array) -> sparse.csr_matrix:
        """The features before filling and scaling. A missing value is NaN."""
        if pa.types.is_nested(values.type) != (self.kind == "vector"):
            raise InputError(
                f"The feature {self.name!r} was a {self.kind} in training, but is {values.type} "
                "here. Give the columns of training, in the same order."
            )
        if self.kind == "vector":
            return read_vectors(values, self.size, np.float64, self.has_gaps)
        if self.kind == "number":
            return sparse.csr_matrix(self._numbers(values)[:, None])
        codes = pc.index_in(_text(values), value_set=self._categories)
        offsets = np.concatenate([[0], np.cumsum(np.array(codes.is_valid()))])
        return sparse.csr_matrix(
            (np.ones(offsets[-1]), np.array(codes.drop_null()), offsets), (len(values), self.size)
        )

    def feature_name(self, at: int) -> str:
        """``price``, ``colour=red``, ``embedding[3]``, or the name that a vector's entry has."""
        if self.kind == "vector":
            return self.parts[at] if self.parts else f"{self.name}[{at}]"
        return f"{self.name}={self.parts[at]}" if self.kind == "category" else self.name

    @cached_property
    def _categories(self) -> pa.Array:
        return pa.array(self.parts, pa.string())

    def _numbers(self, values: pa.Array) -> np.ndarray:
        try:
            if values.type in (pa.string(), pa.large_string()):
                text = pc.utf8_lower(_text(values))
                for pattern, number in (("^true$", "1"), ("^false$", "0"), (r"^\+", "")):
                    text = pc.replace_substring_regex(text, pattern, number)
                values = pc.if_else(pc.match_substring_regex(text, NO_NUMBER), None, text)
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
    """Takes each feature x, or its `fill` where x is missing, to (x − `centre`) × `factor`."""

    columns: tuple[TableColumn, ...]
    fill: np.ndarray
    centre: np.ndarray
    factor: np.ndarray

    @staticmethod
    def from_moments(
        columns: Sequence[TableColumn], sums: np.ndarray, rows: int, scale: bool
    ) -> TableFeaturiser:
        """From the total `moments` of `rows` rows. Each feature's fill is its mean.

        To `scale` is to standardise dense features, leave 0/1 features as they are among them,
        and give the rows a mean squared length of 1.
        """
        missing, nonzero, not_one, total, squares = sums.T
        fill = total / np.maximum(rows - missing, 1)
        if not scale:
            return TableFeaturiser(tuple(columns), fill, np.zeros_like(fill), np.ones_like(fill))
        is_dense = (not_one > 0) & (2 * nonzero >= rows - missing)
        centre = np.where(is_dense, fill, 0)
        power = np.maximum((squares + missing * fill**2) / rows - centre**2, 0)
        # A sparse feature is not centred, and its non-zero values get a mean square of 1.
        unit = np.where(is_dense, power, squares / np.maximum(nonzero, 1))
        for column, end in zip(columns, np.cumsum([c.size for c in columns]), strict=True):
            span = slice(end - column.size, end)
            if column.kind == "vector" and not column.parts and is_dense[span].mean() < 0.5:
                # A sparse vector, such as TF-IDF, keeps its proportions and weighs as one column.
                centre[span], power[span] = 0, (squares + missing * fill**2)[span] / rows
                unit[span] = power[span].sum()
        varies = unit > 1e-12 * centre**2
        factor = varies / np.sqrt(np.where(varies, unit, 1))
        length = np.sqrt((power * factor**2).sum()) or 1.0
        return TableFeaturiser(tuple(columns), fill, centre, factor / length)

    @property
    def size(self) -> int:
        """The number of features."""
        return len(self.fill)

    def transform(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """One float32 row for each row of the columns."""
        matrix = read_columns(self.columns, columns)
        gaps = np.isnan(matrix.data)
        matrix.data[gaps] = self.fill[matrix.indices[gaps]]
        if self.centre.any():
            every_row = sparse.csr_matrix(np.ones((matrix.shape[0], 1)))
            matrix = matrix - every_row @ sparse.csr_matrix(self.centre)
        matrix.data *= self.factor[matrix.indices]
        matrix = matrix.astype(np.float32)
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix

    def describe(self, features: np.ndarray) -> pd.DataFrame:
        """The name of each `feature`, and its `column`."""
        starts = np.cumsum([0, *(column.size for column in self.columns)])
        owners = np.searchsorted(starts, features, side="right") - 1
        named = [
            (self.columns[owner].feature_name(at - starts[owner]), self.columns[owner].name)
            for at, owner in zip(features, owners, strict=True)
        ]
        return pd.DataFrame(named, columns=["feature", "column"])


def read_columns(columns: Sequence[TableColumn], batch: Sequence[pa.Array]) -> sparse.csr_matrix:
    """The features of all columns side by side, before filling and scaling."""
    blocks = [column.read(values) for column, values in zip(columns, batch, strict=True)]
    return sparse.hstack(blocks, format="csr")


def moments(matrix: sparse.csr_matrix) -> np.ndarray:
    """The `MOMENTS` of each feature, which add up over batches."""
    missing, values = np.isnan(matrix.data), np.nan_to_num(matrix.data)
    terms = missing, values != 0, (values != 0) & (values != 1), values, values**2
    return np.column_stack([np.bincount(matrix.indices, term, matrix.shape[1]) for term in terms])


def _text(values: pa.Array) -> pa.Array:
    """Without outer spaces, and "" for null or NaN."""
    text = pc.if_else(values.is_null(nan_is_null=True), "", values.cast(pa.string()))
    return pc.utf8_trim(text, BLANKS)
