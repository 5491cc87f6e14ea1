"""Splitting text into columns: at the separator that its header shows, or else its lines."""

import re
from collections import Counter
from itertools import pairwise

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.delimited import SEPARATORS, Row, first_rows, rows_after
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.header_row import SAMPLE_ROWS, find_header, to_grid
from hierspark.taxonomy.readers.text import CODE, LOG, MARKUP, Text, other_kind

_ALIGNED = re.compile(r"[^\s\d,;|]*\d[^\s,;|]* +[^\s,;|][^\t]*")  # a code, spaces, then text
_TITLED = re.compile(r"[^\s\d,;|]*\d[^\s,;|]* +(?:[-:] +)?[^\s\d]{3,}(?: |$)")  # a code, a word
_AFTER_CODE = re.compile(r"\s+(?:[-:]\s+)?")
# The ways to split a line, besides `SEPARATORS`.
_FIXED_WIDTHS, _CODE_AND_TITLE, _WORDS = "at fixed widths", "after a code", "into words"


def find_delimited_header(text: Text, options: TaxonomyOptions) -> tuple[str, Row] | None:
    """Return the separator and the header of delimited text, or None if it shows no header.

    Of several separators, the one wins that gives the most rows the width of the header.
    """
    candidates = []
    for separator in SEPARATORS:
        rows = first_rows(text.text, separator, SAMPLE_ROWS)
        if found := find_header(rows, options):
            rank, position = found
            header, *below = (cells for _, cells in rows[position:])
            is_code = other_kind([", ".join(filter(None, header))]) in (LOG, CODE)
            if is_code and not options.taxonomy_columns and _has_other_starts(text):
                continue
            if rank == 0 or _is_table(text, separator, header, below):
                n_as_wide = sum(len(cells) == len(header) for cells in below)
                fit = rank == 0, n_as_wide, len(header) > 1, -rank
                candidates.append((fit, separator, rows[position]))
    return max(candidates, key=lambda candidate: candidate[0])[1:] if candidates else None


def read_delimited(text: Text, options: TaxonomyOptions, found: tuple[str, Row]) -> Grid:
    """Parse the table below the header that `find_delimited_header` found."""
    separator, (line, header) = found
    return Grid.from_text(text.source, header, text.text, line, separator)


def find_split(text: Text, options: TaxonomyOptions) -> str | None:
    """Return the way in which most lines of a text without a header split into columns, if any."""
    head = text.head
    is_requested = options.taxonomy_format or options.taxonomy_columns
    if not is_requested and _has_other_starts(text):
        return None
    if 2 * sum("  " in line for line in head) > len(head) and all(map(_ALIGNED.fullmatch, head)):
        return _FIXED_WIDTHS
    regularity = {}  # the number of rows with the commonest width
    for separator in SEPARATORS:
        widths = [len(cells) for _, cells in first_rows("\n".join(head), separator, len(head))]
        if 2 * sum(width > 1 for width in widths) > len(head):
            regularity[separator] = max(Counter(widths).values())
    has_codes = len({line.split()[0] for line in head}) > 0.9 * len(head)
    has_titles = has_codes and 2 * sum(bool(_TITLED.match(line)) for line in head) > len(head)
    if "\t" in regularity:
        return "\t"
    if has_titles and options.taxonomy_format not in ("children", "levels"):
        return _CODE_AND_TITLE
    if regularity:
        # Within a name or a sentence, a comma or a semicolon has a space after it.
        best = max(regularity, key=lambda mark: (_is_mostly_bare(mark, head), regularity[mark]))
        return best if is_requested or _is_mostly_bare(best, head) or not other_kind(head) else None
    rows = [line.split() for _, line in text.sample]
    words = [word for cells in rows for word in cells]
    is_punctuated = 50 * sum(word[-1] in '.,:;!?)"' for word in words) > len(words)
    lines = [" ".join(word for word in cells if "://" not in word) for cells in rows]
    is_other = is_punctuated or other_kind(lines) or _are_names(rows)
    return _WORDS if is_requested or not is_other else None


def read_split(text: Text, options: TaxonomyOptions, split: str) -> Grid:
    """Parse a text in the way that `find_split` found."""
    if split == _FIXED_WIDTHS:
        fields = _fixed_width_fields([line for _, line in text.lines])
        rows = [(number, [line[field] for field in fields]) for number, line in text.lines]
    elif split == _CODE_AND_TITLE:
        rows = [(number, _AFTER_CODE.split(line, maxsplit=1)) for number, line in text.lines]
    elif split == _WORDS:
        rows = [(number, line.split()) for number, line in text.lines]
    else:
        numbers = {number for number, _ in text.lines}
        rows = [row for row in rows_after(text.text, 0, split, text.source) if row[0] in numbers]
    return to_grid(text.source, rows, options)


def _has_other_starts(text: Text) -> bool:
    """Return whether what would be the first column looks like a log, markup or source code."""
    starts = [re.split(f"[{SEPARATORS}]", line, maxsplit=1)[0] for line in text.head]
    return other_kind(starts) in (LOG, MARKUP, CODE)


def _is_table(text: Text, separator: str, header: list[str], below: list[list[str]]) -> bool:
    """Return whether a row of short headers has rows below it that the separator divides too."""
    if other_kind(header) or (separator != "\t" and "\t" in "".join(header)):
        return False
    if separator in ",;" and not _is_mostly_bare(separator, text.head):  # it may be punctuation
        is_bare = any(line.startswith(separator.join(header[:2])) for line in text.head)
        if not (is_bare or (below and all(len(cell.split()) <= 2 for cell in header))):
            return False
    return 3 * sum(len(row) > 1 and not any(row[len(header) :]) for row in below) >= len(below)


def _is_mostly_bare(separator: str, lines: list[str]) -> bool:
    """Return whether most lines have the separator without a space after it."""
    return 2 * sum(line.count(separator) > line.count(f"{separator} ") for line in lines) > len(
        lines
    )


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
    first_words = {cells[0] for cells in rows}
    other_words = {cell for cells in rows for cell in cells[1:]}
    n_shared = len(first_words & other_words)
    return n_shared < max(min(len(first_words), len(other_words)) - n_shared, 1)
