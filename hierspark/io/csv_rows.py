"""The rows of a delimited file, none of which is ever dropped or shifted silently."""

from __future__ import annotations

import codecs
import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.readers.delimited import (
    MAX_TITLE_ROWS,
    SEPARATORS,
    Row,
    blanked,
    encoding_of,
    first_rows,
    header_key,
    parse_rows,
)
from hierspark.taxonomy.readers.files import unpacking
from hierspark.taxonomy.spelling import MALFORMED

HEAD_BYTES = 2**20
_BATCH_ROWS, _SAMPLED_ROWS = 2_000, 500
_MAX_COLUMNS = 100_000
_NUMBER = r"\s*[-+]?(\d+|\d{1,3}(\.\d{3})+)?(,\d+)?([eE][-+]?\d+)?\s*"
_LIMIT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Expected:
    """What the job knows of the columns. Any of `names` marks the header, and stays text.

    A broken row is marked in its `label_cols`, to be rejected. Without any, it is an error.
    """

    names: tuple[str, ...] = ()
    label_cols: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """How a file is laid out. `line` is where its `header` ends."""

    separator: str
    line: int
    header: tuple[str, ...]
    decimal_commas: tuple[int, ...]

    @staticmethod
    def of(head: str, source: str, expected: Expected) -> Layout:
        """From the start of the file."""
        names = set(map(header_key, expected.names))
        by_name = "\t" if ".tsv" in source.lower() else ","
        candidates = []
        for separator in dict.fromkeys(by_name + SEPARATORS):
            if rows := first_rows(head, separator, _SAMPLED_ROWS):
                at, known = _header_row(rows, names)
                width = len(rows[at][1])
                agreeing = sum(len(cells) == width for _, cells in rows[at:]) / len(rows[at:])
                candidates.append(((known, agreeing * (width > 1)), separator, rows[at:]))
        if not candidates:
            raise InputError(f"{source} has no rows. Check the path.")
        _, separator, ((line, header), *body) = max(candidates, key=lambda each: each[0])
        if len(header) > _MAX_COLUMNS:
            raise InputError(f"{source} has over {_MAX_COLUMNS:,} columns. Check its line ends.")
        numbers = [
            at
            for at, name in enumerate(header)
            if separator == ";" and header_key(name) not in names and _are_numbers(body, at)
        ]
        return Layout(separator, line, tuple(header), tuple(numbers))

    @property
    def columns(self) -> list[str]:
        """The header, with blank and repeated names numbered as Spark would."""
        counts = Counter(name.lower() for name in self.header)
        return [
            f"_c{at}" if not name else f"{name}{at}" if counts[name.lower()] > 1 else name
            for at, name in enumerate(self.header)
        ]


def head_of(data: bytes, source: str) -> bytes:
    """The first bytes of a file's contents. `data` may be cut short."""
    head = io.BytesIO()
    with unpacking(data, source) as stream:
        try:
            while head.tell() < HEAD_BYTES and (piece := stream.read1(2**16)):  # type: ignore[attr-defined]
                head.write(piece)
        except EOFError:
            pass
    return head.getvalue()


def head_text(head: bytes) -> str:
    """Without a last line that may be cut short."""
    text = head.decode(encoding_of(head, is_whole=False), errors="replace")
    return text if len(head) < HEAD_BYTES else text.rpartition("\n")[0] or text


def text_lines(data: bytes, source: str) -> Iterator[str]:
    """A file's lines with their ends, decompressed as they are needed."""
    encoding = encoding_of(head_of(data, source), is_whole=False)
    if encoding == "utf-8-sig":
        decoder = codecs.getincrementaldecoder("utf-8")()
        with unpacking(data, source) as stream:
            try:
                while piece := stream.read(2**22):
                    decoder.decode(piece)
                decoder.decode(b"", final=True)
            except UnicodeDecodeError:
                encoding = "cp1252"
    with unpacking(data, source) as stream:
        yield from io.TextIOWrapper(stream, encoding, errors="replace", newline="")


def read_csv(
    data: bytes, source: str, columns: Sequence[str], expected: Expected
) -> Iterator[list[pa.Array]]:
    """Batches of these `columns` as text, with a null for an empty cell."""
    with _long_cells():
        layout = Layout.of(head_text(head_of(data, source)), source, expected)
    order = _positions(layout.columns, columns, source)
    below = filter("\x1a".__ne__, blanked(text_lines(data, source), layout.line))
    rows = parse_rows(below, layout.separator, source, trims=False)
    mend = _Mender(source, layout, expected)
    while batch := _next_batch(rows):
        whole = [row[1] if len(row[1]) == len(layout.header) else mend(row) for row in batch]
        cells = pa.array(whole, pa.list_(pa.string())).flatten()
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        yield [_column(cells, at, layout) for at in order]


def _next_batch(rows: Iterator[Row]) -> list[Row]:
    with _long_cells():
        return list(islice(rows, _BATCH_ROWS))


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lift the limit on a cell's length, which the whole process shares, for the block only."""
    with _LIMIT_LOCK:
        limit = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(limit)


def _column(cells: pa.Array, at: int, layout: Layout) -> pa.Array:
    column = cells.take(np.arange(at, len(cells), len(layout.header)))
    if at not in layout.decimal_commas:
        return column
    plain = pc.replace_substring(pc.replace_substring(column, ".", ""), ",", ".")
    return pc.if_else(pc.match_substring_regex(column, f"^{_NUMBER}$"), plain, column)


@dataclass(frozen=True)
class _Mender:
    source: str
    layout: Layout
    expected: Expected

    def __call__(self, row: Row) -> list[str]:
        """The cells of a row that has too many or too few."""
        (line, cells), width = row, len(self.layout.header)
        if len(cells) > width and not "".join(cells[width:]).strip():
            return cells[:width]
        problem = f"{self.source}, line {line}, has {len(cells)} cells under {width} headers"
        keys, wanted = (
            list(map(header_key, self.layout.header)),
            map(header_key, self.expected.label_cols),
        )
        labels = [keys.index(key) for key in wanted if key in keys]
        if not labels:
            raise InputError(
                f"{problem}. Put double quotes around text that holds the separator or a line "
                "break, or pass --on-invalid skip to set such rows aside."
            )
        mended = [*cells, *[""] * width][:width]
        for at in labels:
            mended[at] = ""
        mended[labels[0]] = f"{MALFORMED}{problem}: {cells!r}"
        return mended


def _header_row(rows: list[Row], names: set[str]) -> tuple[int, int]:
    """The first row with the most of `names`, else the first as full as the rows are."""
    top = [cells for _, cells in rows[:MAX_TITLE_ROWS]]
    filled = [sum(map(bool, cells)) for _, cells in rows]
    known = [len(names & set(map(header_key, cells))) for cells in top]
    least = min(2, median_high(filled))
    at = next((at for at, count in enumerate(filled[: len(top)]) if count >= least), 0)
    best = known.index(max(known)) if max(known) > known[at] else at
    return best, known[best]


def _are_numbers(rows: list[Row], at: int) -> bool:
    """Whether a column holds numbers that show, by a comma, that a point is no decimal sign."""
    cells = [cells[at] for _, cells in rows if at < len(cells) and cells[at]]
    return any("," in cell for cell in cells) and all(re.fullmatch(_NUMBER, cell) for cell in cells)


def _positions(own: list[str], wanted: Sequence[str], source: str) -> list[int]:
    if own == list(wanted):
        return list(range(len(own)))
    keys, wanted_keys = list(map(header_key, own)), list(map(header_key, wanted))
    if sorted(keys) != sorted(set(wanted_keys)):
        raise InputError(
            f"The CSV files have different headers: {source} has {format_values(own, 12)}, and another "
            f"has {format_values(wanted, 12)}. Pass each as its own --input."
        )
    return list(map(keys.index, wanted_keys))
