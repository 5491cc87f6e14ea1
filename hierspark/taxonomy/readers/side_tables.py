"""Finding a table that accompanies a taxonomy, such as that of names, by its header."""

from collections.abc import Callable, Iterator, Sequence

from hierspark.errors import InputError
from hierspark.taxonomy.readers import ncbi
from hierspark.taxonomy.readers.delimited import MAX_TITLE_ROWS
from hierspark.taxonomy.readers.tables.grid import Grid, grids_under
from hierspark.taxonomy.readers.tables.workbook import Workbook, read_sheets
from hierspark.taxonomy.readers.text import Text


def find_table(
    content: Text | Grid | Workbook | ncbi.Dump,
    is_header: Callable[[Sequence[str]], bool],
    expected: str,
) -> Grid:
    """Return the table under the first row that `is_header` accepts.

    Without one, raise an `InputError` that asks for the columns that `expected` describes.
    """
    source = content.source
    grids: Iterator[Grid]
    if isinstance(content, Text):
        grids = grids_under(content.text, source, is_header)
    elif isinstance(content, Workbook):
        grids = (
            Grid.from_rows(source, cells, rows[position + 1 :])
            for rows in read_sheets(content.data, source, None).values()
            for position, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS])
            if is_header(cells)
        )
    else:
        grids = iter([content] if isinstance(content, Grid) and is_header(content.header) else [])
    if (grid := next(grids, None)) is None:
        raise InputError(f"{source} has no header that names its columns. Head them {expected}.")
    if overflows := grid.overflows():
        raise InputError(f"{source}, {overflows[0]}")
    return grid
