"""Readers of tables in which each row is a path: with a column for each level, or in one column.

Columns are passed by position. A level is a list of columns, since it may have both a name and a
code.
"""

from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.options.taxonomy import TaxonomyOptions, listed
from hierspark.taxonomy.limits import MAX_DEPTH, MAX_EDGES, require_within
from hierspark.taxonomy.paths import PathTree, separator_in, split_paths
from hierspark.taxonomy.readers.lines import are_paths
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import add_names, add_texts, by_language, name_columns
from hierspark.taxonomy.readers.text import SAMPLE_SIZE, other_kind
from hierspark.taxonomy.spelling import NULL_WORDS

_MAX_CELLS = 10 * MAX_EDGES


Levels = tuple[list[list[int]], int | None]  # the columns of each level, and the column of ids


def find_levels(grid: Grid, options: TaxonomyOptions) -> Levels | None:
    """Return the levels from the top, if the options or the headers give them."""
    if names := listed(options.taxonomy_level_cols):
        levels = [[grid.position(name, "--taxonomy-level-cols") or 0] for name in names]
    elif levels := headers.levels(grid.header):
        levels = levels[::-1] if _is_bottom_up(grid, levels) else levels
    elif options.taxonomy_format == "levels":
        if grid.width > MAX_DEPTH:
            raise InputError(
                f"{grid.source} has {grid.width:,} columns. Set --taxonomy-level-cols."
            )
        name_column = grid.position(options.taxonomy_name_col, "--taxonomy-name-col")
        others = _id_column(grid, options, []), name_column
        levels = [[column] for column in range(grid.width) if column not in others]
    taken = [column for level in levels for column in level]
    return (levels, _id_column(grid, options, taken)) if levels else None


def infer_levels(grid: Grid, options: TaxonomyOptions) -> Levels | None:
    """Return levels that have no header, if half of the rows extend another row by one cell."""
    if grid.header or not 2 < grid.width <= 50 or options.taxonomy_columns:
        return None
    rows = grid.cells[:SAMPLE_SIZE].to_pylist()
    for start in (0, 1):  # after a column of ids, or none
        paths = {tuple(filter(None, cells[start:])) for cells in rows}
        if 2 * sum(len(path) > 1 and path[:-1] in paths for path in paths) >= len(rows):
            return [[column] for column in range(start, grid.width)], 0 if start else None
    return None


def read_levels(grid: Grid, options: TaxonomyOptions, found: Levels) -> ParsedEdges:
    """Read a table with a column for each level.

    Blank cells on the left repeat the row above, as in an outline. Other blank cells are skipped.
    """
    levels, id_column = found
    require_within(len(levels), MAX_DEPTH, "levels")
    require_within(len(levels) * len(grid), _MAX_CELLS, "cells")
    used = {column for level in levels for column in level}
    are_codes = used <= {*headers.codes(grid.header), *headers.ids(grid.header)}
    are_codes &= not options.taxonomy_level_cols  # else other names may be those of labelled rows
    row_names = name_columns(grid, options, *used) if options.taxonomy_name_col or are_codes else []
    name_and_code = [
        _name_and_code_columns(grid, level, None if row_names else options) for level in levels
    ]
    null = options.taxonomy_null
    cells_by_level = [
        zip(*(_column_values(grid, column, null) for column in level), strict=True)
        for level in name_and_code
    ]
    tree = PathTree()
    path: list[tuple[int, int]] = []  # the (level, node) pairs on the path of the latest row
    codes: list[tuple[int, str]] = []  # (node, code)
    # The node that each row has on each level, and lastly its lowest.
    row_nodes = np.full((len(levels) + 1, len(grid)), -1, np.int32)
    rows = zip(_column_values(grid, id_column), *cells_by_level, strict=True)
    for row, (row_id, *cells) in enumerate(rows):
        filled = [
            (level, name or code, code) for level, (name, code) in enumerate(cells) if name or code
        ]
        if not filled:
            continue
        path = [(level, node) for level, node in path if level < filled[0][0]]
        for level, name, code in filled:
            node = row_nodes[level, row] = tree.child(path[-1][1] if path else -1, name)
            path.append((level, node))
            if code:
                codes.append((node, code))
        row_nodes[-1, row] = node
        if row_id:
            codes.append((node, row_id))
    # Codes serve as ids only if they match the nodes one to one. Those that start again under each
    # parent do not, nor do row numbers.
    pairs = set(codes)
    are_ids = len(pairs) == len(dict(pairs)) == len({code for _, code in pairs}) > 0
    for node, code in pairs if are_ids else ():
        tree.identify(node, code)
    titles = ", ".join(grid.title(name) for name, _ in name_and_code[:8])
    ids_are = _describe_ids(grid, options, are_ids)
    parsed = tree.draft(f"a column for each level: {titles}; ids are {ids_are}")

    def ids_on(level: int) -> pa.Array:
        return parsed.children.take(pa.array(row_nodes[level], mask=row_nodes[level] < 0))

    if row_names:  # the cells of the levels no longer name the nodes, but labels may use them
        cells_and_ids = parsed.resolve_names(parsed.children.to_numpy(False)), parsed.children
        counts = Counter(cells_and_ids[0])
        parsed.aliases |= {
            cell: node.as_py()
            for cell, node in zip(*cells_and_ids, strict=True)
            if counts[cell] == 1
        }
        add_names(parsed, grid, ids_on(-1), row_names)
    elif grid.header and not options.taxonomy_level_cols:  # else it may be a table of labelled rows
        level_by_key = {
            headers.level_of(grid.header[level[0]]): n for n, level in enumerate(levels)
        }
        texts = {*headers.descriptions(grid.header), *headers.synonyms(grid.header)}
        for column in sorted(texts.difference(*name_and_code)):
            level = level_by_key.get(headers.level_of(grid.header[column]), -1)
            add_texts(parsed, grid, ids_on(level), [column], name_and_code[level][0])
            if level >= 0:
                used.add(column)
    lowest = pc.unique(grid.column(name_and_code[-1][0], null).drop_null()).to_pylist()
    if word := next((value for value in lowest if value.lower() in NULL_WORDS), None):
        parsed.cautions.append(
            f"{word!r} in {grid.title(name_and_code[-1][0])} was read as a node. "
            f"If it means an empty cell, set --taxonomy-null='{word}'."
        )
    skipped = sorted(set(range(min(used), max(used))) - used - {id_column})
    if skipped and not options.taxonomy_level_cols and headers.rank(grid.title(min(used))):
        parsed.cautions.append(
            f"The levels are {titles}, without {', '.join(map(grid.title, skipped[:8]))} between "
            "them. If that is wrong, set --taxonomy-level-cols."
        )
    return parsed


def find_path_column(grid: Grid, options: TaxonomyOptions) -> tuple[int, str] | None:
    """Return a column of paths and its separator, by the options, its header or its cells."""
    given = grid.position(options.taxonomy_path_col, "--taxonomy-path-col")
    named = headers.paths(grid.header) if given is None else [given]
    columns = named or list(range(min(grid.width, 50)))
    for column in by_language(grid, columns, options) if options.taxonomy_language else columns:
        sample = pc.unique(grid.column(column).drop_null())[:SAMPLE_SIZE].to_pylist()
        separator = options.path_separator or separator_in(sample)
        if given is not None or (named and separator and not other_kind(sample, allows_prose=True)):
            return column, separator or ">"
        is_spaced = any(f" {separator} " in path for path in sample)
        is_asked = options.path_separator or options.taxonomy_format
        is_filled = 2 * grid.column(column).null_count < len(grid)
        if separator and ((is_spaced and is_filled) or is_asked) and are_paths(sample, separator):
            return column, separator
    return None


def infer_path_column(grid: Grid, options: TaxonomyOptions) -> tuple[int, str] | None:
    """Return the last of at most two columns and its separator, if its cells are paths.

    If the user asked for paths, the names of any table will do, as those of a flat list.
    """
    is_requested = options.taxonomy_format == "paths"
    if not grid.width or (grid.width > 2 and not (is_requested and headers.names(grid.header))):
        return None
    column = headers.names(grid.header)[0] if grid.width > 2 else grid.width - 1
    sample = grid.column(column).drop_null()[:SAMPLE_SIZE].to_pylist()
    separator = separator_in(sample)
    if separator and are_paths(sample, separator):
        return column, separator
    return (column, ">") if is_requested else None


def read_path_column(grid: Grid, options: TaxonomyOptions, found: tuple[int, str]) -> ParsedEdges:
    """Read a column of paths, with the ids and the texts in other columns."""
    column, separator = found
    paths = grid.column(column).fill_null("").to_pylist()
    id_column = _id_column(grid, options, [column])
    if id_column is None and column == 1 and not options.taxonomy_path_col:
        is_numbered = grid.width == 2 or not grid.header  # as in a path on each line, after its id
        id_column = 0 if is_numbered and len(pc.unique(grid.column(0))) == len(grid) else None
    ids = _column_values(grid, id_column)
    has_ids = any(ids) and len(set(paths)) > len(paths) / 2
    tree = PathTree()
    ends = [
        tree.add(names, node_id if has_ids else None)
        for names, node_id in zip(split_paths(paths, separator), ids, strict=True)
    ]
    ids_are = _describe_ids(grid, options, has_ids)
    parsed = tree.draft(f"paths in {grid.title(column)}, split at {separator!r}; ids are {ids_are}")
    nodes = parsed.children.take(pa.array(ends, pa.int64(), mask=np.less(ends, 0)))
    are_of_ids = has_ids and all(
        path.strip(separator).endswith(node_id or "")
        for path, node_id in zip(paths, ids, strict=True)
    )
    if are_of_ids or options.taxonomy_name_col:  # the names are in another column
        return add_names(parsed, grid, nodes, name_columns(grid, options, column))
    # With a flag, it may be a table of labelled rows, whose descriptions are not those of nodes.
    others = () if options.taxonomy_path_col else set(range(grid.width)) - {column}
    return add_texts(parsed, grid, nodes, others, column)


def level_names(grid: Grid) -> list[int]:
    """Return the column of names of each level that the headers reveal."""
    return [_name_and_code_columns(grid, level)[0] for level in headers.levels(grid.header)]


def _is_bottom_up(grid: Grid, levels: list[list[int]]) -> bool:
    """Return whether the levels run upwards, as in `species,genus,family`.

    They do if each column has fewer distinct values than the one before, the last is never blank,
    and the first nearly determines the last.
    """
    if not headers.rank(grid.header[levels[0][0]]):
        return False
    columns = [grid.column(level[0]) for level in levels]
    counts = [pc.count_distinct(column).as_py() for column in columns]
    n_pairs = len(set(zip(columns[0].to_pylist(), columns[-1].to_pylist(), strict=True)))
    narrows = all(below > above for below, above in pairwise(counts))
    return narrows and not columns[-1].null_count and n_pairs < 1.5 * counts[0]


def _name_and_code_columns(
    grid: Grid, level: list[int], options: TaxonomyOptions | None = None
) -> tuple[int, int | None]:
    """Return a level's column of names, and its column of codes if it has one."""
    titles = [grid.header[column] if grid.header else "" for column in level]
    codes = [level[column] for column in headers.ids(titles)] if len(level) > 1 else []
    if not codes and len(level) == 2 and headers.names(titles) == [1]:  # Class, Class Title
        are_words = pc.match_substring_regex(grid.column(level[0]), r"\d").false_count
        codes = [] if are_words else level[:1]
    names = [column for column in level if column not in codes] or level
    if options and options.taxonomy_language:
        names = by_language(grid, names, options)
    return names[0], codes[0] if codes else None


def _id_column(grid: Grid, options: TaxonomyOptions, taken: list[int]) -> int | None:
    """Find the column of node ids, other than those already `taken`."""
    if options.taxonomy_id_col:
        return grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    if options.taxonomy_level_cols or options.taxonomy_path_col:
        return None  # this may be a table of labelled rows, whose ids identify rows and not nodes
    return next((column for column in headers.ids(grid.header) if column not in taken), None)


def _column_values(grid: Grid, column: int | None, null: str | None = None) -> list:
    """Return a column as a list, or a list of None if there is no column."""
    return [None] * len(grid) if column is None else grid.column(column, null).to_pylist()


def _describe_ids(grid: Grid, options: TaxonomyOptions, are_given: bool) -> str:
    """Say where the ids come from, and refuse a column of ids that was asked for in vain."""
    if options.taxonomy_id_col and not are_given:
        raise InputError(
            f"In {grid.source}, {options.taxonomy_id_col!r} does not have one id for each node. "
            "Drop --taxonomy-id-col, to have the paths as ids."
        )
    return "the file's" if are_given else "the paths"
