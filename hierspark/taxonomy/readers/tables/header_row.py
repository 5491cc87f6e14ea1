"""Finding the header of a table among its first rows, below any titles."""

import re
from collections import Counter
from dataclasses import replace

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.delimited import MAX_TITLE_ROWS, Row, header_key
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid

SAMPLE_ROWS = 200
_MAX_HEADERS = 2_000
_NOT_A_HEADER = re.compile(r"[>{}]|^\d+$|^# |.{200}")


def find_header(rows: list[Row], options: TaxonomyOptions) -> tuple[int, int] | None:
    """Find the row that names the columns which the options give, or those that a reader needs.

    Returns
    -------
    (int, int) or None
        The rank of the evidence, of which 0 is the best, and the position of the row.
    """
    wanted = {header_key(name) for name in options.taxonomy_columns if not name.isdigit()}
    table = [cells for _, cells in rows[:SAMPLE_ROWS]]
    candidates = []
    for position, cells in enumerate(table[:MAX_TITLE_ROWS]):
        keys = set(map(header_key, cells))
        if wanted <= keys if wanted else keys & {*headers.IDS} and keys & {*headers.PARENTS}:
            candidates.append((0, position))
        elif 1 < _count_filled(cells) < _MAX_HEADERS and not any(map(_NOT_A_HEADER.search, cells)):
            roles = (
                headers.parents,
                headers.children,
                headers.levels,
                headers.paths,
                headers.codes,
            )
            signs = [role(cells) for role in roles] + [headers.ids(cells) and headers.names(cells)]
            if any(signs) and _stands_out(table, position):
                candidates.append((1 + list(map(bool, signs)).index(True), position))
    return min(candidates, default=None) if options.taxonomy_format != "children" else None


def to_grid(source: str, rows: list[Row], options: TaxonomyOptions) -> Grid:
    """Build a table from rows whose header, if any, has yet to be found, such as a sheet's.

    If no row has the words of a header, the first is one if it differs from all the others.
    """
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in rows if cells]
    if found := find_header(rows, options):
        return Grid.from_rows(source, rows[found[1]][1], rows[found[1] + 1 :])
    for _ in range(3 * MAX_TITLE_ROWS):
        if not (len(rows) > 2 and _count_filled(rows[0][1]) == 1 and _first_is_isolated(rows)):
            break
        del rows[0]  # a title
    header = rows.pop(0)[1] if len(rows) > 2 and _first_is_header(rows) else []
    return replace(Grid.from_rows(source, header, rows), is_header_guessed=bool(header))


def _stands_out(table: list[list[str]], position: int) -> bool:
    """Return whether a row is a header, rather than data that has a word such as "parent"."""
    cells = table[position]
    n_recurring = len({cell for row in table if row != cells for cell in row if cell} & {*cells})
    if 2 * n_recurring >= _count_filled(cells):
        return False
    if sum(bool(role(cells)) for role in (headers.ids, headers.names, headers.parents)) > 1:
        return True
    for column in headers.codes(cells):  # above codes, which have digits
        below = ["".join(row[column : column + 1]) for row in table[position + 1 :]]
        if 2 * sum(any(map(str.isdigit, cell)) for cell in below) > len(below):
            return True
    if any(_count_filled(above) >= _count_filled(cells) for above in table[:position]):
        return len(headers.levels(cells)) == _count_filled(cells)
    return bool(headers.levels(cells)) or not (n_recurring or re.fullmatch(r"\S*\d\S*", cells[0]))


def _count_filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _first_is_isolated(rows: list[Row]) -> bool:
    """Return whether no other row has a value of the first, and the last has several values."""
    first = set(rows[0][1]) - {""}
    return all(first.isdisjoint(cells) for _, cells in rows[1:]) and _count_filled(rows[-1][1]) > 1


def _first_is_header(rows: list[Row]) -> bool:
    """Return whether the first row is isolated, has no digits, and differs in kind from the rest.

    It differs if the rest start with numbers, or if each has a value in common with another.
    """
    if any(map(str.isdigit, "".join(rows[0][1]))) or not _first_is_isolated(rows):
        return False
    if all(any(map(str.isdigit, cells[0])) for _, cells in rows[1:100]):
        return True
    counts = Counter(cell for _, cells in rows for cell in set(cells) if cell)
    return all(any(counts[cell] > 1 for cell in cells) for _, cells in rows[1:])
