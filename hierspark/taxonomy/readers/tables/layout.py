"""Finding the header of a table, and the reader for its layout.

A reader takes a `Grid` and the user's options. It returns `ParsedEdges`, or None if the table has
another layout.
"""

from collections import Counter
from collections.abc import Callable

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.delimited import MAX_TITLE_ROWS, Row, header_key
from hierspark.taxonomy.readers.lines import read_children
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.codes import read_codes
from hierspark.taxonomy.readers.tables.edges import read_edges, read_inferred_edges
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.levels import (
    read_headerless_levels,
    read_levels,
    read_path_column,
)
from hierspark.taxonomy.readers.tables.staggered import read_staggered

Reader = Callable[[Grid, TaxonomyOptions], ParsedEdges | None]
IsHeader = Callable[[list[str]], bool]

# The readers to try, in order, for each format that a user may ask for.
_READERS_BY_FORMAT: dict[str | None, tuple[Reader, ...]] = {
    "edges": (read_edges, read_inferred_edges),
    "parent-child": (read_edges,),
    "child-parent": (read_edges,),
    "children": (),
    "levels": (read_staggered, read_levels),
    "paths": (read_path_column,),
    "codes": (read_codes,),
}
# With no format given, the readers that rely on clear signs come before those that guess.
_SURE_READERS = (read_edges, read_staggered, read_levels, read_path_column)
_ALL_READERS = (*_SURE_READERS, read_headerless_levels, read_inferred_edges, read_codes)
_MAX_HEADERS = 2_000


def read_grid(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Read a table with the first reader that recognises it, or return None."""
    requested = options.taxonomy_format
    if not requested and options.taxonomy_level_cols:
        requested = "levels"
    elif not requested and options.taxonomy_path_col:
        requested = "paths"
    readers = _READERS_BY_FORMAT.get(requested, _ALL_READERS)
    if readers is _ALL_READERS and headers.codes(grid.header):
        readers = (*_SURE_READERS, read_codes, read_inferred_edges)
    return next(filter(None, (read(grid, options) for read in readers)), None)


def header_tests(options: TaxonomyOptions) -> list[IsHeader]:
    """Return tests that tell a header row from the titles above it, the most reliable first."""
    wanted = {header_key(name) for name in options.taxonomy_columns if not name.isdigit()}

    def has_id_and_parent(cells: list[str]) -> bool:
        keys = set(map(header_key, cells))
        return not (keys.isdisjoint(headers.IDS) or keys.isdisjoint(headers.PARENTS))

    def has_role(role: Callable[[list[str]], object]) -> IsHeader:
        return lambda cells: (
            1 < sum(map(bool, cells)) < _MAX_HEADERS
            and not any(">" in cell or cell.isdigit() for cell in cells)
            and not cells[0].startswith("# ")
            and bool(role(cells))
        )

    if wanted:
        return [lambda cells: wanted <= set(map(header_key, cells)), has_role(lambda cells: cells)]
    roles: tuple[Callable[[list[str]], object], ...] = (
        headers.parents,
        headers.children,
        headers.levels,
        headers.paths,
        headers.codes,
    )
    return [
        has_id_and_parent,
        *map(has_role, roles),
        has_role(lambda cells: headers.ids(cells) and headers.names(cells)),
    ]


def read_rows(source: str, rows: list[Row], options: TaxonomyOptions) -> ParsedEdges | None:
    """Read rows whose header, if any, has yet to be found, such as those of a sheet."""
    for is_header in header_tests(options):
        for position, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
            if is_header(cells):
                if parsed := read_grid(
                    Grid.from_rows(source, cells, rows[position + 1 :]), options
                ):
                    return parsed
                break
    return read_headerless_rows(source, rows, options)


def read_headerless_rows(
    source: str, rows: list[Row], options: TaxonomyOptions
) -> ParsedEdges | None:
    """Read rows that have no recognised header, skipping any titles above them.

    A first row that has nothing in common with the others is taken for a header, with a warning.
    """
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in rows if cells]
    while len(rows) > 2 and _count_filled(rows[0]) == 1 and _first_row_is_isolated(rows):  # a title
        rows = rows[1:] if rows[0][0] < 3 * MAX_TITLE_ROWS else []
    header = rows.pop(0)[1] if len(rows) > 2 and _first_row_is_header(rows) else []
    if options.taxonomy_format == "children" or not (options.taxonomy_format or header):
        is_requested = options.taxonomy_format == "children"
        if parsed := read_children([cells for _, cells in rows], is_requested):
            return parsed
    parsed = read_grid(Grid.from_rows(source, header, rows), options)
    if parsed and header:
        parsed.cautions.append(
            f"The row {header[:6]} shares nothing with the rest, so it was read as a header."
        )
    return parsed


def _count_filled(row: Row) -> int:
    """Count the cells of a row that are not empty."""
    return sum(map(bool, row[1]))


def _first_row_is_isolated(rows: list[Row]) -> bool:
    """Return whether no other row has a value of the first, and the last has several values."""
    first = set(rows[0][1]) - {""}
    return all(first.isdisjoint(cells) for _, cells in rows[1:]) and _count_filled(rows[-1]) > 1


def _first_row_is_header(rows: list[Row]) -> bool:
    """Return whether the first row is isolated, has no digits, and differs in kind from the rest.

    It differs if the rest start with numbers, or if each has a value in common with another.
    """
    if any(
        character.isdigit() for cell in rows[0][1] for character in cell
    ) or not _first_row_is_isolated(rows):
        return False
    if all(any(map(str.isdigit, cells[0])) for _, cells in rows[1:100]):
        return True
    counts = Counter(cell for _, cells in rows for cell in set(cells) if cell)
    return all(any(counts[cell] > 1 for cell in cells) for _, cells in rows[1:])
