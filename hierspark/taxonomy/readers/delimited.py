"""Parsing delimited text as people save it: with titles and blank rows.

Lines are numbered from 1. In every function, `source` is the file's name, for messages.
"""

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
_HEAD_CHARACTERS = 2**20
_MAX_BLANK_ROWS = 10_000

Row = tuple[int, list[str]]  # the number of the line on which the row ends, and its fields


def header_key(field: str) -> str:
    """Normalise a header by removing case, spaces and punctuation: `Parent ID` gives `parentid`."""
    return re.sub(r"[\W_]", "", field.casefold())


def parse_rows(
    lines: Iterable[str], separator: str, source: str, trims: bool = True
) -> Iterator[Row]:
    """Yield the rows that are not blank. With `trims`, skip the spaces after each separator.

    A stray quote raises `InputError`, since it would swallow the rows after it.
    """
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=trims, strict=True)
    line = 0
    try:
        for fields in reader:
            line = reader.line_num
            # The first test only saves time: it accepts most rows without joining their fields.
            if (fields and fields[0][:1].isalnum()) or "".join(fields).strip() not in ("", FENCE):
                yield line, fields
    except csv.Error as error:
        raise InputError(
            f"{source}, from line {line + 1}: {error}. Check the file's double quotes."
        ) from error


def first_rows(text: str, separator: str, count: int = MAX_TITLE_ROWS) -> list[Row]:
    """Parse and trim the first `count` non-blank rows, to judge a separator or to find a header.

    This never raises: it stops at a row that cannot be parsed.
    """
    lines = io.StringIO(text[:_HEAD_CHARACTERS], newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        head = islice(reader, count + _MAX_BLANK_ROWS)
        for fields in islice(filter(lambda fields: "".join(fields).strip(), head), count):
            rows.append((reader.line_num, [field.strip() for field in fields]))
    except csv.Error:
        pass
    return rows


def rows_after(text: str, line: int, separator: str, source: str) -> Iterator[Row]:
    """Yield the non-blank rows below line number `line`, without parsing the lines up to it."""
    below = islice(io.StringIO(text, newline=""), line, None)
    # Empty lines stand in for those above, so that the others keep their numbers.
    return parse_rows(chain(repeat("", line), below), separator, source)


def read_regular_columns(text: str, line: int, separator: str, width: int) -> list[pa.Array] | None:
    """Parse the text below line number `line` with Arrow, if each line is a row of `width` fields.

    Arrow is many times faster than `rows_after`. But it does not number lines, and it accepts a
    stray quote, so it is used only for text that both would read alike.

    Returns
    -------
    list of pyarrow.StringArray, or None
        The columns, or None for irregular text. They start with a blank row, so that row i comes
        from line number `line + i`.
    """
    *header_lines, body = re.split(r"\r\n?|\n", text, maxsplit=line)
    field = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{separator}]*)'
    data = pa.array([f"\n{body}"], pa.large_string())
    is_regular = pc.match_substring_regex(data, rf"^{field}(?:[\r\n{separator}]{field})*$")
    if len(header_lines) < line or FENCE in body or is_regular.false_count:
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
