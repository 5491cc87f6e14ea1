"""Tables in which a code is indented by columns, and its title follows it, as in the SOC."""

import re

from hierspark.errors import format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables.grid import Grid

_CODE = re.compile(r"[A-Za-z]*[-.]?\d[\w.-]*|[A-Z]{1,2}")
_SAMPLE = 200


def read_staggered(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Each code lies under the last one that is further to the left."""
    if options.taxonomy_columns:
        return None
    sample = list(filter(None, map(_entry, grid.cells[:_SAMPLE].to_pylist())))
    indented = sum(column > sample[0][0] for column, _, _ in sample)
    if not 2 * indented >= len(sample) > min(len(grid), _SAMPLE) / 2:
        return None
    edges, titles, strays = [], [], []
    above: list[tuple[int, str | None]] = [(-1, None)]
    for row, cells in enumerate(grid.cells.to_pylist()):
        if entry := _entry(cells):
            column, code, title = entry
            while above[-1][0] >= column:
                above.pop()
            edges.append((code, above[-1][1]))
            titles.append(title)
            above.append((column, code))
        elif edges or any(_CODE.fullmatch(cell) for cell in cells):  # the others are headings
            strays.append(grid.place(row))
    if len(dict(edges)) < len(edges):  # numbers that start again under each parent are no ids
        return None
    draft = ParsedEdges.of(edges, "codes that are indented by columns, each before its title")
    draft.errors += grid.overflows()
    if strays:
        draft.cautions.append(
            f"{len(strays):,} row(s) have no code with a title after it, and were left out: "
            f"{format_values(strays)}. If they are nodes, give them both."
        )
    return draft.name((code for code, _ in edges), titles)


def _entry(cells: list[str]) -> tuple[int, str, str] | None:
    filled = [(column, cell) for column, cell in enumerate(cells) if cell]
    if len(filled) < 2 or not _CODE.fullmatch(filled[0][1]):
        return None
    return None if _CODE.fullmatch(filled[1][1]) else (*filled[0], filled[1][1])
