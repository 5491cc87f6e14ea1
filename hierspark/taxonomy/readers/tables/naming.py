"""Which column of a table names its nodes."""

import pyarrow.compute as pc

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges, Texts
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid


def name_column(grid: Grid, options: TaxonomyOptions, *taken: int) -> int | None:
    """Where the names are, if anywhere. Beside ``child,parent`` none is guessed."""
    if options.taxonomy_name_col:
        return grid.position(options.taxonomy_name_col, "--taxonomy-name-col")
    is_plain = headers.are_child_and_parent(grid.header, *taken)
    rest = [at for at in range(grid.width) if at not in taken]
    is_obvious = len(rest) == 1 and not headers.ids(grid.header) and _varies(grid, rest[0])
    found = [at for at in headers.names(grid.header, is_plain) if at in rest] or rest * is_obvious
    return found[0] if found else None


def with_names(draft: ParsedEdges, grid: Grid, nodes: Texts, name: int | None) -> ParsedEdges:
    """With the `nodes` of the rows named by the column `name`, if there is one."""
    if name is None:
        return draft
    draft.read_as += f"; names are in {grid.title(name)}"
    return draft.name(nodes, grid.column(name))


def _varies(grid: Grid, at: int) -> bool:
    """As names do, and a status does not."""
    sample = grid.column(at).drop_null()[:10_000]
    return bool(2 * pc.count_distinct(sample).as_py() > len(sample))
