"""Delimited text as people save it: any common encoding and separator, titles, blank rows."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hierspark.errors import InputError

SEPARATORS = ",\t;|"
MAX_TITLE_ROWS = 20
FENCE = "```"  # around a table that was pasted from Markdown
_HEAD_CHARACTERS, _MAX_BLANK_ROWS = 2**20, 10_000

Row = tuple[int, list[str]]  # the line on which it ends, and its cells


def encoding_of(data: bytes, is_whole: bool = True) -> str:
    """By the byte order mark; without one UTF-8, else Windows-1252."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, is_whole)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def decode(data: bytes) -> str:
    """The text of a whole file."""
    return data.decode(encoding_of(data), errors="replace").rstrip("\x1a")


def header_key(cell: str) -> str:
    """A header without case, spaces or punctuation: ``Parent ID`` is ``parentid``."""
    return re.sub(r"[\W_]", "", cell.casefold())


def parse_rows(
    lines: Iterable[str], separator: str, source: str, trims: bool = True
) -> Iterator[Row]:
    """The rows that are not blank. A stray quote is an error, since it would swallow rows."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=trims, strict=True), 0
    try:
        for cells in reader:
            line = reader.line_num
            if (cells and cells[0][:1].isalnum()) or "".join(cells).strip() not in ("", FENCE):
                yield line, cells
    except csv.Error as error:
        raise InputError(
            f"{source}, from line {line + 1}: {error}. Check the file's double quotes."
        ) from error


def first_rows(text: str, separator: str, count: int = MAX_TITLE_ROWS) -> list[Row]:
    """Trimmed, and read leniently, to judge a separator or find a header."""
    lines = io.StringIO(text[:_HEAD_CHARACTERS], newline="")
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    try:
        near = islice(reader, count + _MAX_BLANK_ROWS)
        for cells in islice(filter(lambda cells: "".join(cells).strip(), near), count):
            rows.append((reader.line_num, [cell.strip() for cell in cells]))
    except csv.Error:
        pass
    return rows


def rows_after(text: str, line: int, separator: str, source: str) -> Iterator[Row]:
    """`parse_rows` below a header, whatever lies above it."""
    return parse_rows(blanked(io.StringIO(text, newline=""), line), separator, source)


def regular_columns(text: str, line: int, separator: str, width: int) -> list[pa.Array] | None:
    """The cells from `line` down, with that line left blank, if each line is one full row.

    Arrow is many times faster than `rows_after`. But it numbers no lines and forgives a stray
    quote, so it gets only the text that both read alike.
    """
    *above, body = re.split(r"\r\n?|\n", text, maxsplit=line)
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{separator}]*)'
    data = pa.array([f"\n{body}"], pa.large_string())
    is_regular = pc.match_substring_regex(data, rf"^{cell}(?:[\r\n{separator}]{cell})*$")
    if len(above) < line or FENCE in body or is_regular.false_count:
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data[0].as_buffer()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def blanked(lines: Iterable[str], count: int) -> Iterator[str]:
    """With the first `count` emptied, so that the others keep their numbers."""
    return chain(repeat("", count), islice(lines, count, None))
