"""Splitting text into columns when it has no known header to reveal the separator."""

import re
from collections.abc import Iterator
from itertools import pairwise

from hierspark.taxonomy.readers.delimited import SEPARATORS, Row, first_rows, rows_after
from hierspark.taxonomy.readers.lines import content_lines

_ALIGNED = re.compile(r"[^\s\d,;|]*\d[^\s,;|]* +[^\s,;|][^\t]*")  # a code, spaces, then text
_TITLED = re.compile(r"[^\s\d]*\d\S*\s+(?:[-:]\s+)?[^\s\d]{3,}(?:\s|$)")  # a code, then a word


def candidate_splits(text: str, source: str, is_requested: bool) -> Iterator[list[Row]]:
    """Yield the text's rows under each plausible way of splitting it, the most likely first.

    The ways are at fixed widths, at each separator that most lines have, and at white space. Lines
    that look like names of several words are split at white space only if `is_requested`, which
    means that the user gave a format or columns.
    """
    head = [line for _, line in content_lines(text, 200)]
    lines = content_lines(text)
    is_padded = 2 * sum("  " in line for line in head) > len(head)
    if is_padded and all(map(_ALIGNED.fullmatch, head)):
        fields = _fixed_width_fields([line for _, line in lines])
        yield [(number, [line[field] for field in fields]) for number, line in lines]
    for separator in sorted(SEPARATORS, key=lambda separator: separator != "\t"):  # tabs first
        rows = first_rows("\n".join(head), separator, 200)
        if 2 * sum(len(cells) > 1 for _, cells in rows) > len(head):
            content_numbers = {number for number, _ in lines}
            yield [
                row for row in rows_after(text, 0, separator, source) if row[0] in content_numbers
            ]
    words = [(number, line.split()) for number, line in lines]
    if not is_requested and _are_names([cells for _, cells in words]):
        return
    has_codes = len({line.split()[0] for line in head}) > 0.9 * len(head)
    has_titles = has_codes and 2 * sum(bool(_TITLED.match(line)) for line in head) > len(head)
    if not has_titles:
        yield words
    if has_codes:
        yield [(number, re.split(r"\s+(?:[-:]\s+)?", line, maxsplit=1)) for number, line in lines]
    if has_titles:
        yield words


def _fixed_width_fields(lines: list[str]) -> list[slice]:
    """Find the fields of fixed-width lines, which lie between positions that are blank in all.

    Such a position starts a field only if the field before it is padded or numeric in some line.
    Otherwise it may be a space between words.
    """
    blank = list(range(min(max(map(len, lines)), 1000)))
    for line in lines:
        blank = [position for position in blank if line[position : position + 1] in " "]
    starts = [0]
    for position in sorted({position + 1 for position in blank} - {*blank}):
        cells = [
            line[starts[-1] : position] for line in lines if line[position : position + 1].strip()
        ]
        if 2 * len(cells) > len(lines) and any(
            cell.endswith("  ") or cell.strip().isdigit() for cell in cells
        ):
            starts.append(position)
    return [slice(*ends) for ends in pairwise([*starts, None])]


def _are_names(rows: list[list[str]]) -> bool:
    """Return whether lines are names, such as `Pet Supplies`, rather than edges.

    In a list of edges, more of the first words would also occur as later words.
    """
    if 2 * sum(any(map(str.isdigit, cells[0])) for cells in rows) >= len(rows):
        return False
    first_words, other_words = (
        {cells[0] for cells in rows},
        {cell for cells in rows for cell in cells[1:]},
    )
    n_shared = len(first_words & other_words)
    return n_shared < max(min(len(first_words), len(other_words)) - n_shared, 1)
