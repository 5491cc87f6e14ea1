"""Delimited text as people save it: any common encoding and separator, titles, blank rows."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from hierspark.errors import InputError

SEPARATORS = ",\t;|"
_MOST_TITLE_ROWS = 20
_FENCE = "```"  # ends a table that was pasted from Markdown


@dataclass(frozen=True)
class TextTable:
    """Trimmed cells under normalised headers, with each row's line in the file."""

    header: list[str]
    rows: list[list[str]]
    lines: list[int]


def decode(data: bytes) -> str:
    """UTF-16 or UTF-8 by the byte order mark; without one UTF-8, else Windows-1252."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def header_key(cell: str) -> str:
    """A header without case, spaces or punctuation: ``Parent ID`` is ``parentid``."""
    return re.sub(r"[\W_]", "", cell.casefold())


def read_delimited(
    data: bytes, source: str, is_header: Callable[[list[str]], bool]
) -> TextTable | None:
    """The table under the first row that `is_header` accepts, or None where there is none."""
    text = decode(data)
    for separator in SEPARATORS:
        for line, cells in islice(_rows(text, separator, source, strict=False), _MOST_TITLE_ROWS):
            header = [header_key(cell) for cell in cells]
            if is_header(header):
                rows = [row for row in _rows(text, separator, source, strict=True) if row[0] > line]
                return _table(header, rows, source)
    return None


def _table(header: list[str], rows: list[tuple[int, list[str]]], source: str) -> TextTable:
    width = len(header)
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{source}, line {line}: {len(cells)} cells under {width} headers. "
                "Put double quotes around a cell that holds the separator."
            )
    padded = [cells + [""] * (width - len(cells)) for _, cells in rows]
    return TextTable(header, padded, [line for line, _ in rows])


def _rows(text: str, separator: str, source: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and cells != [_FENCE]:
                yield reader.line_num, cells
    except csv.Error as error:
        if strict:
            raise InputError(
                f"{source}, line {reader.line_num}: {error}. Check the file's double quotes."
            ) from None
