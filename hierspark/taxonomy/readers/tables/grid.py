"""A table of text, from wherever it came: delimited text, a sheet, Arrow, or JSON records."""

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
    regular_columns,
    rows_after,
)
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

# What a spreadsheet would take for a formula. An export puts one more quote before it.
FORMULA = r"'*(?:[=@]|[-+].*[^\d.])"
_CELLS = pa.list_(pa.string())


@dataclass(frozen=True)
class Grid:
    """Trimmed `cells` in ragged rows, under a `header` if there is one.

    A cell that was a list has its members joined by `MEMBER_SEPARATOR`.
    """

    source: str
    header: tuple[str, ...]
    cells: pa.ListArray
    lines: np.ndarray
    _columns: dict[int, pa.Array] = field(default_factory=dict, init=False)

    @staticmethod
    def of_rows(source: str, header: Sequence[str], rows: Iterable[Row]) -> Grid:
        """From rows of text."""
        rest, parts, lines = iter(rows), [pa.array([], _CELLS)], list[int]()
        while chunk := list(islice(rest, 300)):  # too few to wake the garbage collector
            numbers, texts = zip(*chunk, strict=True)
            lines += numbers
            parts.append(pa.array(texts, _CELLS))
            require_within(len(lines), MAX_EDGES, "rows")
        cells = pa.concat_arrays(parts)
        cells = pa.ListArray.from_arrays(cells.offsets, _as_meant(cells.values))
        return Grid(source, tuple(header), cells, np.array(lines, np.int64))

    @staticmethod
    def of_text(source: str, header: Sequence[str], text: str, line: int, separator: str) -> Grid:
        """From the delimited text below a `header`, which ends on `line`."""
        require_within(text.count("\n") - line, MAX_EDGES, "rows")
        if (columns := regular_columns(text, line, separator, len(header))) is None:
            return Grid.of_rows(source, header, rows_after(text, line, separator, source))
        columns = list(map(_as_meant, columns))
        rows = np.flatnonzero(sum(pc.binary_length(each).to_numpy() for each in columns))
        return Grid(source, tuple(header), _by_row(columns, rows), rows + line)

    @staticmethod
    def of_arrow(source: str, table: pa.Table) -> Grid:
        """From columns of any type that has a spelling; the others stay empty."""
        require_within(len(table), MAX_EDGES, "rows")
        columns = [as_text(column.combine_chunks()).fill_null("") for column in table.columns]
        rows = np.arange(len(table))
        return Grid(source, tuple(table.column_names), _by_row(columns, rows), rows + 1)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.header) or pc.max(self.cells.value_lengths()).as_py() or 0

    def column(self, at: int, null: str | None = None) -> pa.Array:
        """With a null for a cell that is empty, or holds the text `null`."""
        if at not in self._columns:  # each reader that is tried asks again
            offsets = self.cells.offsets.to_numpy()
            text = self.cells.values.take(pa.array(offsets[:-1] + at, mask=np.diff(offsets) <= at))
            self._columns[at] = pc.if_else(pc.equal(text, ""), None, text)
        text = self._columns[at]
        return pc.if_else(pc.equal(text, null), None, text) if null else text

    def position(self, name: str | None, flag: str) -> int | None:
        """Of the column that a user named, by its header or by its number from 1."""
        if name is None:
            return None
        for spelled in (str, header_key):
            if spelled(name) in (keys := list(map(spelled, self.header))):
                return keys.index(spelled(name))
        if re.fullmatch("[0-9]{1,6}", name) and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise InputError(
            f"{self.source} has no column {name!r}. Set {flag} to "
            + (f"one of {format_values(self.header, 20)}." if self.header else "a column's number.")
        )

    def title(self, at: int) -> str:
        """A column, for a message."""
        return repr(self.header[at]) if self.header and self.header[at] else f"column {at + 1}"

    def place(self, row: int) -> str:
        """A row, for a message."""
        return f"line {self.lines[row]}"

    def overflows(self) -> list[str]:
        """A message for each row that has text beyond the last header."""
        if not self.header:
            return []
        long = np.flatnonzero(self.cells.value_lengths().to_numpy() > self.width)
        return [
            f"{self.place(row)}: {len(cells)} cells under {self.width} headers. "
            "Put double quotes around a cell that holds the separator."
            for row, cells in zip(long.tolist(), self.cells.take(long).to_pylist(), strict=True)
            if any(cells[self.width :])
        ]


def grids_under(text: str, source: str, is_header: Callable[[list[str]], bool]) -> Iterator[Grid]:
    """For each separator, the table under the first row that `is_header` accepts."""
    for separator in SEPARATORS:
        for line, cells in first_rows(text, separator):
            if is_header(cells):
                yield Grid.of_text(source, cells, text, line, separator)
                break


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed, with 123.0 as "123" and NaN as null."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column.dictionary_decode())
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        offsets = np.append(0, np.cumsum(column.value_lengths().fill_null(0))).astype(np.int32)
        members = pa.ListArray.from_arrays(offsets, as_text(column.flatten()).fill_null(""))
        return pc.binary_join(members, MEMBER_SEPARATOR)
    if pa.types.is_floating(kind):
        values = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_whole = (np.abs(values) < 1e18) & (values == np.rint(values))
        whole = pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(pa.string())
        others = pa.array(values, mask=np.isnan(values)).cast(pa.string())
        return pc.if_else(pa.array(is_whole), whole, others)
    try:
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    except pa.ArrowException:
        return pa.nulls(len(column), pa.string())
    return pc.replace_substring_regex(text, r"\.0+$", "") if pa.types.is_decimal(kind) else text


def _as_meant(cells: pa.Array) -> pa.Array:
    """Trimmed, and without the quote that guards a formula."""
    text = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(text, "'")).as_py():
        return pc.replace_substring_regex(text, f"(?s)^'({FORMULA})", r"\1")
    return text


def _by_row(columns: list[pa.Array], rows: np.ndarray) -> pa.ListArray:
    starts = np.cumsum([0, *map(len, columns)])[:-1]
    text = pa.concat_arrays([pa.array([], pa.string()), *columns])
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * len(columns)
    return pa.ListArray.from_arrays(offsets, text.take((rows[:, None] + starts).ravel()))
