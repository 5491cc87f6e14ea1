"""Finding the separator and the header of a CSV file, from its first rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import median_high, mode

from hierspark.errors import InputError, format_values
from hierspark.io.read_options import ReadOptions
from hierspark.taxonomy.readers.delimited import (
    MAX_TITLE_ROWS,
    SEPARATORS,
    Row,
    first_rows,
    header_key,
)

SAMPLED_ROWS = 500
_MAX_COLUMNS = 100_000
_SEPARATOR_LINE = re.compile(rf'"?sep=([{SEPARATORS}])"?[\r\n]')  # as Excel reads and writes it


@dataclass(frozen=True)
class Layout:
    """The separator and the columns of a CSV file.

    Attributes
    ----------
    separator : str
    columns : tuple of str
        The header, with blank and repeated names numbered as Spark numbers them.
    n_header_lines : int
        The number of lines above the first row, titles included.
    is_header_quoted : bool
        Whether a name starts with a quote, which shows that the file's writer quotes fields.
    """

    separator: str
    columns: tuple[str, ...]
    n_header_lines: int
    is_header_quoted: bool = False

    def positions(self, columns: Sequence[str], source: str) -> list[int]:
        """Find each of another file's `columns` in this one, which must have no others."""
        if self.columns == tuple(columns):
            return list(range(len(columns)))
        keys, wanted_keys = list(map(header_key, self.columns)), list(map(header_key, columns))
        if sorted(keys) != sorted(set(wanted_keys)):
            raise InputError(
                f"The CSV files have different headers: {source} has "
                f"{format_values(self.columns, 12)}, and another has {format_values(columns, 12)}. "
                "Pass each as its own --input."
            )
        return list(map(keys.index, wanted_keys))


def find_layout(head: str, source: str, options: ReadOptions) -> Layout:
    """Choose the separator that shows the most known names, or else the most regular rows."""
    declared = _SEPARATOR_LINE.match(head)
    usual = "\t" if ".tsv" in source.lower() else ","  # comes first, and so wins a tie
    names = set() if options.no_header else set(map(header_key, options.known_cols))
    candidates = []
    for separator in dict.fromkeys(declared[1] if declared else usual + SEPARATORS):
        if rows := first_rows(head, separator, SAMPLED_ROWS)[bool(declared) :]:
            start, n_known = (0, 0) if options.no_header else find_header(rows, names)
            widths = [len(fields) for _, fields in rows[start:]]
            width = mode(widths) if options.no_header else widths[0]
            # Any separator that is absent gives one regular column, as plain lines of text need.
            weight = 1 if width > 1 else 0.5 if options.no_header else 0
            regularity = weight * widths.count(width) / len(widths)
            candidates.append(((n_known, regularity), separator, width, rows[start]))
    if not candidates:
        raise InputError(f"{source} has no rows. Check the path.")
    _, separator, width, (line, header) = max(candidates, key=lambda candidate: candidate[0])
    if width > _MAX_COLUMNS:
        raise InputError(f"{source} has over {_MAX_COLUMNS:,} columns. Check its line ends.")
    if options.no_header:
        return Layout(separator, tuple(map(str, range(1, width + 1))), 1 if declared else 0)
    header_line = re.split(r"\r\n?|\n", head, maxsplit=line)[line - 1]
    is_quoted = f'{separator}"' in separator + header_line
    return Layout(separator, distinct_names(header), line, is_quoted)


def split_header(
    chunks: Iterator[bytes], source: str, options: ReadOptions
) -> tuple[Layout, Iterator[bytes]]:
    """Return the layout of the file that `chunks` start, and the chunks below its header."""
    first = next(chunks, b"")
    layout = find_layout(first.decode(), source, options)
    if layout.n_header_lines:
        first = re.split(rb"\r\n?|\n", first, maxsplit=layout.n_header_lines)[-1]
    return layout, chain([first], chunks)


def find_header(rows: list[Row], names: set[str]) -> tuple[int, int]:
    """Return the index of the header among `rows`, and how many of `names` it has.

    It is the row with the most of them, or else the first that is fuller than a title would be.
    """
    n_filled = [sum(map(bool, fields)) for _, fields in rows]
    n_known = [len(names & set(map(header_key, fields))) for _, fields in rows[:MAX_TITLE_ROWS]]
    min_filled = min(2, median_high(n_filled))
    first_full = next((i for i in range(len(n_known)) if n_filled[i] >= min_filled), 0)
    index = n_known.index(max(n_known)) if max(n_known) > n_known[first_full] else first_full
    return index, n_known[index]


def distinct_names(header: list[str]) -> tuple[str, ...]:
    """Number the blank and the repeated names of a header, as Spark numbers them."""
    counts = Counter(name.lower() for name in header)
    return tuple(
        f"_c{i}" if not name else f"{name}{i}" if counts[name.lower()] > 1 else name
        for i, name in enumerate(header)
    )
