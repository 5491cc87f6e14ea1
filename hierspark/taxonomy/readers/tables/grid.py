"""`Grid`, the table of text that all table readers take, whatever the source was."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.limits import MAX_EDGES, require_within
from hierspark.taxonomy.readers.delimited import (
    SEPARATORS,
    Row,
    first_rows,
    header_key,
    read_regular_columns,
    rows_after,
)
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

# What a spreadsheet would take for a formula. An export puts one more quote before it.
FORMULA = r"'*(?:[=@]|[-+].*[^\d.])"
_CELLS = pa.list_(pa.string())


@dataclass(frozen=True)
class Grid:
    """A table of trimmed text, whose rows may have different lengths.

    Columns and rows are referred to by position, from 0.

    Attributes
    ----------
    source : str
        The name of the file or table, for messages.
    header : tuple of str
        The headers of the columns, or an empty tuple if there are none.
    cells : pyarrow.ListArray of shape (n_rows,)
        The cells of each row. A value that was a list is joined by `MEMBER_SEPARATOR`.
    lines : ndarray of shape (n_rows,)
        The line number of each row in the source, for messages.
    is_header_guessed : bool
        Whether the first row became the header only because it differs from the others.
    """

    source: str
    header: tuple[str, ...]
    cells: pa.ListArray
    lines: np.ndarray
    is_header_guessed: bool = False
    _columns: dict[int, pa.Array] = field(default_factory=dict, init=False)

    @staticmethod
    def from_rows(source: str, header: Sequence[str], rows: Iterable[Row]) -> Grid:
        """Build from (line number, cells) pairs."""
        remaining = iter(rows)
        parts = [pa.array([], _CELLS)]
        lines: list[int] = []
        # Chunks this small do not trigger Python's garbage collector.
        while chunk := list(islice(remaining, 300)):
            numbers, texts = zip(*chunk, strict=True)
            lines += numbers
            parts.append(pa.array(texts, _CELLS))
            require_within(len(lines), MAX_EDGES, "rows")
        cells = pa.concat_arrays(parts)
        cells = pa.ListArray.from_arrays(cells.offsets, _clean_cells(cells.values))
        return Grid(source, tuple(header), cells, np.array(lines, np.int64))

    @staticmethod
    def from_text(source: str, header: Sequence[str], text: str, line: int, separator: str) -> Grid:
        """Build from the delimited text below a header that ends on line number `line`."""
        require_within(text.count("\n") - line, MAX_EDGES, "rows")
        columns = read_regular_columns(text, line, separator, len(header))
        if columns is None:
            return Grid.from_rows(source, header, rows_after(text, line, separator, source))
        columns = list(map(_clean_cells, columns))
        rows = np.flatnonzero(sum(pc.binary_length(column).to_numpy() for column in columns))
        return Grid(source, tuple(header), _columns_to_rows(columns, rows), rows + line)

    @staticmethod
    def from_arrow(source: str, table: pa.Table) -> Grid:
        """Build from an Arrow table. Columns that cannot be cast to text are left empty."""
        require_within(len(table), MAX_EDGES, "rows")
        columns = [_cast_to_text(column.combine_chunks()).fill_null("") for column in table.columns]
        rows = np.arange(len(table))
        return Grid(source, tuple(table.column_names), _columns_to_rows(columns, rows), rows + 1)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.header) or pc.max(self.cells.value_lengths()).as_py() or 0

    def column(self, position: int, null: str | None = None) -> pa.Array:
        """Return a column, with nulls for cells that are missing, empty or equal to `null`."""
        if position not in self._columns:  # cached, since the evidence is in the same columns
            offsets = self.cells.offsets.to_numpy()
            text = self.cells.values.take(
                pa.array(offsets[:-1] + position, mask=np.diff(offsets) <= position)
            )
            self._columns[position] = pc.if_else(pc.equal(text, ""), None, text)
        text = self._columns[position]
        return pc.if_else(pc.equal(text, null), None, text) if null else text

    def position(self, name: str | None, flag: str) -> int | None:
        """Find a column that the user gave by header or by number from 1, or return None for None.

        If there is no such column, raises an `InputError` that names the option `flag`.
        """
        if name is None:
            return None
        for normalise in (str, header_key):
            keys = list(map(normalise, self.header))
            if normalise(name) in keys:
                return keys.index(normalise(name))
        if re.fullmatch("[0-9]{1,6}", name) and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise InputError(
            f"{self.source} has no column {name!r}. Set {flag} to "
            + (f"one of {format_values(self.header, 20)}." if self.header else "a column's number.")
        )

    def title(self, position: int) -> str:
        """Describe a column for a message, by its header or its number."""
        return (
            repr(self.header[position])
            if self.header and self.header[position]
            else f"column {position + 1}"
        )

    def place(self, row: int) -> str:
        """Describe a row for a message, by its line number."""
        return f"line {self.lines[row]}"

    def overflows(self) -> list[str]:
        """Return an error message for each row that has text beyond the last header."""
        if not self.header:
            return []
        long_rows = np.flatnonzero(self.cells.value_lengths().to_numpy() > self.width)
        return [
            f"{self.place(row)}: {len(cells)} cells under {self.width} headers. "
            "Put double quotes around a cell that holds the separator."
            for row, cells in zip(
                long_rows.tolist(), self.cells.take(long_rows).to_pylist(), strict=True
            )
            if any(cells[self.width :])
        ]


def grids_under(text: str, source: str, is_header: Callable[[list[str]], bool]) -> Iterator[Grid]:
    """Yield, for each separator, the table under the first row that `is_header` accepts."""
    for separator in SEPARATORS:
        for line, cells in first_rows(text, separator):
            if is_header(cells):
                yield Grid.from_text(source, cells, text, line, separator)
                break


def _cast_to_text(column: pa.Array) -> pa.Array:
    """Cast a column to trimmed text, with 123.0 as "123" and NaN as null."""
    dtype = column.type
    if pa.types.is_dictionary(dtype):
        return _cast_to_text(column.dictionary_decode())
    if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
        offsets = np.append(0, np.cumsum(column.value_lengths().fill_null(0))).astype(np.int32)
        members = pa.ListArray.from_arrays(offsets, _cast_to_text(column.flatten()).fill_null(""))
        return pc.binary_join(members, MEMBER_SEPARATOR)
    if pa.types.is_floating(dtype):
        values = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_whole = (np.abs(values) < 1e18) & (values == np.rint(values))
        whole = pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(pa.string())
        others = pa.array(values, mask=np.isnan(values)).cast(pa.string())
        return pc.if_else(pa.array(is_whole), whole, others)
    try:
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    except pa.ArrowException:
        return pa.nulls(len(column), pa.string())
    return pc.replace_substring_regex(text, r"\.0+$", "") if pa.types.is_decimal(dtype) else text


def _clean_cells(cells: pa.Array) -> pa.Array:
    """Trim cells, and remove the quote that an export puts before a formula."""
    text = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(text, "'")).as_py():
        return pc.replace_substring_regex(text, f"(?s)^'({FORMULA})", r"\1")
    return text


def _columns_to_rows(columns: list[pa.Array], rows: np.ndarray) -> pa.ListArray:
    """Transpose columns into a list of cells for each of the given rows."""
    starts = np.cumsum([0, *map(len, columns)])[:-1]
    text = pa.concat_arrays([pa.array([], pa.string()), *columns])
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * len(columns)
    return pa.ListArray.from_arrays(offsets, text.take((rows[:, None] + starts).ravel()))
