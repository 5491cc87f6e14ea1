"""Taking the names, descriptions and synonyms of nodes from the columns of a table."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.languages import Languages, language_of
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.text import SAMPLE_SIZE
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR


def name_columns(grid: Grid, options: TaxonomyOptions, *taken: int) -> list[int]:
    """Return the column of names and then its translations, leaving out columns that are `taken`.

    It is the column that the user gave, or one with a header such as `name`, or else the only
    column left. Beside `child,parent`, only the headers `name`, `title` and `description` count.
    """
    header = grid.header
    if (given := grid.position(options.taxonomy_name_col, "--taxonomy-name-col")) is not None:
        return by_language(grid, [given], options)
    unused = [column for column in range(grid.width) if column not in taken]
    if headers.are_child_and_parent(header, *taken):
        columns = headers.names(header, is_exact=True)
    else:
        is_obvious = len(unused) == 1 and not headers.ids(header)
        others = unused if is_obvious else headers.subjects(header)
        columns = headers.names(header) + [c for c in others if _is_mostly_distinct(grid, c)]
    columns = [column for column in dict.fromkeys(columns) if column in unused]
    if header and not options.taxonomy_language:
        stems = [headers.split_language(header[column])[0] for column in columns]
        columns = [column for column, stem in zip(columns, stems, strict=True) if stem == stems[0]]
    return by_language(grid, columns, options)


def by_language(grid: Grid, columns: list[int], options: TaxonomyOptions) -> list[int]:
    """Sort columns by the language in their headers, and refuse one that none of them has.

    Unless the user chose a language, a header without any comes first.
    """
    tags = {column: _language(grid, column) for column in columns}
    rank = Languages(tags.values(), options.taxonomy_language, grid.source).rank
    is_chosen = bool(options.taxonomy_language)
    return sorted(columns, key=lambda c: (bool(tags[c]) and not is_chosen, rank(tags[c])))


def first_filled(grid: Grid, columns: Sequence[int]) -> pa.Array:
    """Return each row's first cell among some columns that is not empty, or else null."""
    return pc.coalesce(*map(grid.column, columns), pa.nulls(len(grid), pa.string()))


def add_names(parsed: ParsedEdges, grid: Grid, nodes: pa.Array, columns: list[int]) -> ParsedEdges:
    """Give `nodes`, which has each row's id, the names in `columns` and the table's other texts."""
    if columns:
        parsed.read_as += f"; names are in {grid.title(columns[0])}"
        parsed.add_names(nodes, first_filled(grid, columns))
    others = set(range(grid.width)).difference(columns)
    return add_texts(parsed, grid, nodes, others, columns[0] if columns else None)


def add_texts(
    parsed: ParsedEdges, grid: Grid, nodes: pa.Array, columns: Collection[int], name: int | None
) -> ParsedEdges:
    """Add the descriptions and synonyms among `columns` that have the language of column `name`."""
    language = "" if name is None else language_of(_language(grid, name))
    columns = [c for c in columns if language_of(_language(grid, c)) in ("", language or "en")]
    for column in filter(columns.__contains__, headers.descriptions(grid.header)):
        parsed.add_descriptions(
            nodes, pc.replace_substring(grid.column(column), MEMBER_SEPARATOR, " ")
        )
    for column in filter(columns.__contains__, headers.synonyms(grid.header)):
        cells = grid.column(column)
        marks = (MEMBER_SEPARATOR, "|", "\n", ";")
        used = (mark for mark in marks if pc.any(pc.match_substring(cells, mark)).as_py())
        lists = pc.split_pattern(cells, next(used, ","))
        parsed.add_synonyms(nodes.take(pc.list_parent_indices(lists)), lists.flatten())
    return parsed


def _language(grid: Grid, column: int) -> str:
    return headers.split_language(grid.header[column])[1] if grid.header else ""


def _is_mostly_distinct(grid: Grid, column: int) -> bool:
    """Return whether most values of a column differ, as names do and statuses do not."""
    sample = grid.column(column).drop_null()[:SAMPLE_SIZE]
    return bool(2 * pc.count_distinct(sample).as_py() > len(sample))
