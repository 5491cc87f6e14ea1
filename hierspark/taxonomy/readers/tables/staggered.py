"""The reader of tables in which a code's column shows its depth, as in the US occupation codes.

Each row has one code, followed by its title:

    1,  ,   Cooks
     ,  17, Bakers
"""

import re

from hierspark.errors import format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables.grid import Grid

_CODE = re.compile(r"[A-Za-z]*[-.]?\d[\w.-]*|[A-Z]{1,2}")
_SAMPLE_ROWS = 200


def read_staggered(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Read each code as a child of the last code further left. Return None for other layouts."""
    if options.taxonomy_columns:
        return None
    sample = list(filter(None, map(_parse_row, grid.cells[:_SAMPLE_ROWS].to_pylist())))
    n_indented = sum(column > sample[0][0] for column, _, _ in sample)
    if not 2 * n_indented >= len(sample) > min(len(grid), _SAMPLE_ROWS) / 2:
        return None
    edges, titles, skipped_rows = [], [], []
    ancestors: list[tuple[int, str | None]] = [(-1, None)]  # (column, code)
    for row, cells in enumerate(grid.cells.to_pylist()):
        if entry := _parse_row(cells):
            column, code, title = entry
            while ancestors[-1][0] >= column:
                ancestors.pop()
            edges.append((code, ancestors[-1][1]))
            titles.append(title)
            ancestors.append((column, code))
        elif edges or any(_CODE.fullmatch(cell) for cell in cells):  # else it is a heading
            skipped_rows.append(grid.place(row))
    if len(dict(edges)) < len(edges):  # codes that start again under each parent are not ids
        return None
    parsed = ParsedEdges.from_pairs(
        edges, "codes that are indented by columns, each before its title"
    )
    parsed.errors += grid.overflows()
    if skipped_rows:
        parsed.cautions.append(
            f"{len(skipped_rows):,} row(s) have no code with a title after it, and were left out: "
            f"{format_values(skipped_rows)}. If they are nodes, give them both."
        )
    return parsed.add_names((code for code, _ in edges), titles)


def _parse_row(cells: list[str]) -> tuple[int, str, str] | None:
    """Return a row's (column of the code, code, title), or None if it has no code and title."""
    filled = [(column, cell) for column, cell in enumerate(cells) if cell]
    if len(filled) < 2 or not _CODE.fullmatch(filled[0][1]):
        return None
    return None if _CODE.fullmatch(filled[1][1]) else (*filled[0], filled[1][1])
