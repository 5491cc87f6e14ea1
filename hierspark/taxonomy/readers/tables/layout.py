"""Finding a table's header, and which kind of taxonomy it holds."""

from collections import Counter
from collections.abc import Callable

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.delimited import (
    MAX_TITLE_ROWS,
    Row,
    header_key,
)
from hierspark.taxonomy.readers.lines import read_children
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.codes import read_codes
from hierspark.taxonomy.readers.tables.edges import read_edges, read_unlabelled_edges
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.levels import (
    read_levels,
    read_path_column,
    read_unlabelled_levels,
)
from hierspark.taxonomy.readers.tables.staggered import read_staggered

Reader = Callable[[Grid, TaxonomyOptions], ParsedEdges | None]
IsHeader = Callable[[list[str]], bool]

_BY_FORMAT: dict[str | None, tuple[Reader, ...]] = {
    "edges": (read_edges, read_unlabelled_edges),
    "parent-child": (read_edges,),
    "child-parent": (read_edges,),
    "children": (),
    "levels": (read_staggered, read_levels),
    "paths": (read_path_column,),
    "codes": (read_codes,),
}
_FIRST = (read_edges, read_staggered, read_levels, read_path_column)
_ALL = (*_FIRST, read_unlabelled_levels, read_unlabelled_edges, read_codes)
_MAX_HEADERS = 2_000


def read_grid(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """By the first reader that recognises it."""
    told = (
        "levels" if options.taxonomy_level_cols else "paths" if options.taxonomy_path_col else None
    )
    readers = _BY_FORMAT.get(options.taxonomy_format or told, _ALL)
    if readers is _ALL and headers.codes(grid.header):
        readers = (*_FIRST, read_codes, read_unlabelled_edges)
    return next(filter(None, (read(grid, options) for read in readers)), None)


def header_tests(options: TaxonomyOptions) -> list[IsHeader]:
    """Ways to know the header from a title above it, the surest first."""
    wanted = {header_key(name) for name in options.taxonomy_columns if not name.isdigit()}

    def is_plain(cells: list[str]) -> bool:
        keys = set(map(header_key, cells))
        return not (keys.isdisjoint(headers.IDS) or keys.isdisjoint(headers.PARENTS))

    def has(role: Callable[[list[str]], object]) -> IsHeader:
        return lambda cells: (
            1 < sum(map(bool, cells)) < _MAX_HEADERS
            and not any(">" in cell or cell.isdigit() for cell in cells)
            and not cells[0].startswith("# ")
            and bool(role(cells))
        )

    if wanted:
        return [lambda cells: wanted <= set(map(header_key, cells)), has(lambda cells: cells)]
    roles: tuple[Callable[[list[str]], object], ...] = (
        headers.parents,
        headers.children,
        headers.levels,
        headers.paths,
        headers.codes,
    )
    return [
        is_plain,
        *map(has, roles),
        has(lambda cells: headers.ids(cells) and headers.names(cells)),
    ]


def read_rows(source: str, rows: list[Row], options: TaxonomyOptions) -> ParsedEdges | None:
    """From the rows of a sheet."""
    for is_header in header_tests(options):
        for at, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
            if is_header(cells):
                if draft := read_grid(Grid.of_rows(source, cells, rows[at + 1 :]), options):
                    return draft
                break
    return read_bare_rows(source, rows, options)


def read_bare_rows(source: str, rows: list[Row], options: TaxonomyOptions) -> ParsedEdges | None:
    """Without a header that says anything. A first row that joins no other is taken for one."""
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in rows if cells]
    while len(rows) > 2 and _filled(rows[0]) == 1 and _is_apart(rows):  # a title
        rows = rows[1:] if rows[0][0] < 3 * MAX_TITLE_ROWS else []
    header = rows.pop(0)[1] if len(rows) > 2 and _is_header(rows) else []
    if options.taxonomy_format == "children" or not (options.taxonomy_format or header):
        cells = [cells for _, cells in rows]
        if draft := read_children(cells, is_certain=options.taxonomy_format == "children"):
            return draft
    draft = read_grid(Grid.of_rows(source, header, rows), options)
    if draft and header:
        draft.cautions.append(
            f"The row {header[:6]} shares nothing with the rest, so it was read as a header."
        )
    return draft


def _filled(row: Row) -> int:
    return sum(map(bool, row[1]))


def _is_apart(rows: list[Row]) -> bool:
    """Whether the first row shares no cell with another, while the others are wider or linked."""
    first = set(rows[0][1]) - {""}
    return all(first.isdisjoint(cells) for _, cells in rows[1:]) and _filled(rows[-1]) > 1


def _is_header(rows: list[Row]) -> bool:
    """Words above numbers, or the one row that shares no cell."""
    if any(character.isdigit() for cell in rows[0][1] for character in cell) or not _is_apart(rows):
        return False
    if all(any(map(str.isdigit, cells[0])) for _, cells in rows[1:100]):
        return True
    counts = Counter(cell for _, cells in rows for cell in set(cells) if cell)
    return all(any(counts[cell] > 1 for cell in cells) for _, cells in rows[1:])
