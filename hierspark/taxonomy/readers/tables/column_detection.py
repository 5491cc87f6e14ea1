"""The ways in which text without a known header may divide into columns."""

import re
from collections.abc import Iterator
from itertools import pairwise

from hierspark.taxonomy.readers.delimited import SEPARATORS, Row, first_rows, rows_after
from hierspark.taxonomy.readers.lines import content_lines

_ALIGNED = re.compile(r"[^\s\d,;|]*\d[^\s,;|]* +[^\s,;|][^\t]*")
_TITLED = re.compile(r"[^\s\d]*\d\S*\s+(?:[-:]\s+)?[^\s\d]{3,}(?:\s|$)")  # a code, then a word


def splittings(text: str, source: str, is_told: bool) -> Iterator[list[Row]]:
    """The rows: at fixed widths, by each separator that most lines have, and by white space."""
    head = [line for _, line in content_lines(text, 200)]
    lines = content_lines(text)
    is_padded = 2 * sum("  " in line for line in head) > len(head)
    if is_padded and all(map(_ALIGNED.fullmatch, head)):
        fields = _fixed_fields([line for _, line in lines])
        yield [(at, [line[each] for each in fields]) for at, line in lines]
    for separator in sorted(SEPARATORS, key="\t".__ne__):
        rows = first_rows("\n".join(head), separator, 200)
        if 2 * sum(len(cells) > 1 for _, cells in rows) > len(head):
            kept = {at for at, _ in lines}
            yield [row for row in rows_after(text, 0, separator, source) if row[0] in kept]
    words = [(at, line.split()) for at, line in lines]
    if not is_told and _are_names([cells for _, cells in words]):
        return
    has_codes = len({line.split()[0] for line in head}) > 0.9 * len(head)
    has_titles = has_codes and 2 * sum(bool(_TITLED.match(line)) for line in head) > len(head)
    if not has_titles:
        yield words
    if has_codes:
        yield [(at, re.split(r"\s+(?:[-:]\s+)?", line, maxsplit=1)) for at, line in lines]
    if has_titles:
        yield words


def _fixed_fields(lines: list[str]) -> list[slice]:
    """Between the places where every line is blank. Words end only where some line is padded."""
    blank = list(range(min(max(map(len, lines)), 1000)))
    for line in lines:
        blank = [at for at in blank if line[at : at + 1] in " "]
    starts = [0]
    for at in sorted({at + 1 for at in blank} - {*blank}):
        cells = [line[starts[-1] : at] for line in lines if line[at : at + 1].strip()]
        if 2 * len(cells) > len(lines) and any(
            cell.endswith("  ") or cell.strip().isdigit() for cell in cells
        ):
            starts.append(at)
    return [slice(*ends) for ends in pairwise([*starts, None])]


def _are_names(rows: list[list[str]]) -> bool:
    """Whether lines are names such as ``Pet Supplies``. As edges, words would join up more."""
    if 2 * sum(any(map(str.isdigit, cells[0])) for cells in rows) >= len(rows):
        return False
    first, rest = {cells[0] for cells in rows}, {cell for cells in rows for cell in cells[1:]}
    inner = len(first & rest)
    return inner < max(min(len(first), len(rest)) - inner, 1)
