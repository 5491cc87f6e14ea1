"""The reader of tables in which a code's column shows its depth, as in the US occupation codes.

Each row has one code, followed by its title:

    1,  ,   Cooks
     ,  17, Bakers
"""

import re

import pyarrow as pa

from hierspark.errors import format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import add_names, add_texts, name_columns

_CODE = re.compile(r"[A-Za-z]*[-.]?\d[\w.-]*|[A-Z]{1,2}")
_SAMPLE_ROWS = 200


def is_staggered(grid: Grid, options: TaxonomyOptions) -> bool:
    """Return whether most rows are a code and a title, half of them indented, and no code recurs.

    Codes that start again under each parent are not ids.
    """
    if set(options.taxonomy_columns) - {options.taxonomy_name_col}:
        return False
    sample = list(filter(None, map(_parse_row, grid.cells[:_SAMPLE_ROWS].to_pylist())))
    n_indented = sum(column > sample[0][0] for column, _, _ in sample)
    if not 2 * n_indented >= len(sample) > min(len(grid), _SAMPLE_ROWS) / 2:
        return False
    codes = [entry[1] for entry in map(_parse_row, grid.cells.to_pylist()) if entry]
    return len(set(codes)) == len(codes)


def read_staggered(grid: Grid, options: TaxonomyOptions, _: object) -> ParsedEdges:
    """Read each code as a child of the last code further left."""
    edges, titles, skipped_rows = [], [], []
    row_codes: list[str | None] = [None] * len(grid)
    ancestors: list[tuple[int, str | None]] = [(-1, None)]  # (column, code)
    for row, cells in enumerate(grid.cells.to_pylist()):
        if entry := _parse_row(cells):
            column, code, title = entry
            while ancestors[-1][0] >= column:
                ancestors.pop()
            edges.append((code, ancestors[-1][1]))
            titles.append(title)
            row_codes[row] = code
            ancestors.append((column, code))
        elif edges or any(_CODE.fullmatch(cell) for cell in cells):  # else it is a heading
            skipped_rows.append(grid.place(row))
    parsed = ParsedEdges.from_pairs(
        edges, "codes that are indented by columns, each before its title"
    )
    if skipped_rows:
        parsed.cautions.append(
            f"{len(skipped_rows):,} row(s) have no code with a title after it, and were left out: "
            f"{format_values(skipped_rows)}. If they are nodes, give them both."
        )
    nodes = pa.array(row_codes, pa.string())
    parsed.add_names(parsed.children, titles)
    if options.taxonomy_name_col or options.taxonomy_language:
        return add_names(parsed, grid, nodes, name_columns(grid, options))
    others = set(range(grid.width)).difference(name_columns(grid, options))
    return add_texts(parsed, grid, nodes, others, None)


def _parse_row(cells: list[str]) -> tuple[int, str, str] | None:
    """Return a row's (column of the code, code, title), or None if it has no code and title."""
    filled = [(column, cell) for column, cell in enumerate(cells) if cell]
    if len(filled) < 2 or not _CODE.fullmatch(filled[0][1]):
        return None
    return None if _CODE.fullmatch(filled[1][1]) else (*filled[0], filled[1][1])
