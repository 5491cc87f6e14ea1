"""Finding the column of a table that holds the names of its nodes."""

import pyarrow.compute as pc

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges, Texts
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid


def find_name_column(grid: Grid, options: TaxonomyOptions, *taken: int) -> int | None:
    """Return the position of the column of names, other than those already `taken`, or None.

    It is the column that the user gave, or one with a header such as `name`, or else the only
    column left. Beside `child,parent`, only the headers `name`, `title` and `description` count.
    """
    if options.taxonomy_name_col:
        return grid.position(options.taxonomy_name_col, "--taxonomy-name-col")
    is_plain = headers.are_child_and_parent(grid.header, *taken)
    unused = [column for column in range(grid.width) if column not in taken]
    is_obvious = (
        len(unused) == 1 and not headers.ids(grid.header) and _is_mostly_distinct(grid, unused[0])
    )
    by_header = (column for column in headers.names(grid.header, is_plain) if column in unused)
    return next(by_header, unused[0] if is_obvious else None)


def add_column_names(
    parsed: ParsedEdges, grid: Grid, nodes: Texts, column: int | None
) -> ParsedEdges:
    """Name `nodes`, which has the id of each row, from a column. Do nothing if `column` is None."""
    if column is None:
        return parsed
    parsed.read_as += f"; names are in {grid.title(column)}"
    return parsed.add_names(nodes, grid.column(column))


def _is_mostly_distinct(grid: Grid, column: int) -> bool:
    """Return whether most values of a column differ, as names do and statuses do not."""
    sample = grid.column(column).drop_null()[:10_000]
    return bool(2 * pc.count_distinct(sample).as_py() > len(sample))
