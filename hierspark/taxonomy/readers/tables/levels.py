"""Readers of tables in which each row is a path: with a column for each level, or in one column.

Columns are passed by position. A level is a list of columns, since it may have both a name and a
code. Each reader returns None for a table of another layout.
"""

from dataclasses import replace
from itertools import pairwise

import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.options.taxonomy import TaxonomyOptions, listed
from hierspark.taxonomy.limits import MAX_DEPTH, MAX_EDGES, require_within
from hierspark.taxonomy.paths import PathTree, separator_in, split_paths
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import add_column_names, find_name_column
from hierspark.taxonomy.spelling import NULL_WORDS

_MAX_CELLS = 10 * MAX_EDGES


def read_levels(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Read a table with a column for each level.

    Blank cells on the left repeat the row above, as in an outline. Other blank cells are skipped.
    """
    levels = _level_columns(grid, options)
    if not levels:
        return None
    require_within(len(levels), MAX_DEPTH, "levels")
    require_within(len(levels) * len(grid), _MAX_CELLS, "cells")
    id_column = _id_column(grid, options, [column for level in levels for column in level])
    row_ids = _column_values(grid, id_column)
    name_and_code = [_name_and_code_columns(grid, level) for level in levels]
    null = options.taxonomy_null
    cells_by_level = [
        zip(*(_column_values(grid, column, null) for column in level), strict=True)
        for level in name_and_code
    ]
    tree = PathTree()
    path: list[tuple[int, int]] = []  # the (level, node) pairs on the path of the latest row
    codes: list[tuple[int, str]] = []  # (node, code)
    for row_id, *cells in zip(row_ids, *cells_by_level, strict=True):
        filled = [
            (level, name or code, code) for level, (name, code) in enumerate(cells) if name or code
        ]
        if not filled:
            continue
        path = [(level, node) for level, node in path if level < filled[0][0]]
        for level, name, code in filled:
            path.append((level, tree.child(path[-1][1] if path else -1, name)))
            if code:
                codes.append((path[-1][1], code))
        if row_id:
            codes.append((path[-1][1], row_id))
    # Codes serve as ids only if they match the nodes one to one. Those that start again under each
    # parent do not, nor do row numbers.
    pairs = set(codes)
    are_ids = len(pairs) == len(dict(pairs)) == len({code for _, code in pairs})
    if are_ids:
        for node, code in pairs:
            tree.identify(node, code)
    titles = ", ".join(grid.title(name) for name, _ in name_and_code[:8])
    parsed = tree.draft(
        f"a column for each level: {titles}; ids are {_describe_ids(are_ids and bool(pairs))}"
    )
    parsed.errors += grid.overflows()
    lowest = pc.unique(grid.column(name_and_code[-1][0], null).drop_null()).to_pylist()
    if word := next((value for value in lowest if value.lower() in NULL_WORDS), None):
        parsed.cautions.append(
            f"{word!r} in {grid.title(name_and_code[-1][0])} was read as a node. "
            f"If it means an empty cell, set --taxonomy-null='{word}'."
        )
    used = {column for level in levels for column in level}
    skipped = [
        column
        for column in range(min(used), max(used))
        if column not in used and column != id_column
    ]
    if skipped and not options.taxonomy_level_cols and headers.rank(grid.title(min(used))):
        parsed.cautions.append(
            f"The levels are {titles}, without {', '.join(map(grid.title, skipped[:8]))} between "
            "them. If that is wrong, set --taxonomy-level-cols."
        )
    return parsed


def read_headerless_levels(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Read level columns that have no header, perhaps after a column of ids.

    They are recognised when at least half of the rows extend another row by one cell.
    """
    if grid.header or not 2 < grid.width <= 50 or options.taxonomy_columns:
        return None
    rows = grid.cells[:10_000].to_pylist()
    for start in (0, 1):
        paths = {tuple(filter(None, cells[start:])) for cells in rows}
        if 2 * sum(len(path) > 1 and path[:-1] in paths for path in paths) >= len(rows):
            as_levels = replace(
                options, taxonomy_format="levels", taxonomy_id_col="1" if start else None
            )
            return read_levels(grid, as_levels)
    return None


def read_path_column(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Read a column of paths, found by its header or else by the separators in its cells."""
    given_column = grid.position(options.taxonomy_path_col, "--taxonomy-path-col")
    candidates = headers.paths(grid.header) if given_column is None else [given_column]
    for column in candidates or range(min(grid.width, 50)):
        cells = grid.column(column)
        sample = pc.unique(cells.drop_null())[:10_000].to_pylist()
        separator = options.path_separator or separator_in(sample)
        if separator and (candidates or any(f" {separator} " in path for path in sample)):
            break
        if given_column is not None:
            separator = ">"
            break
    else:
        return None
    ids = _column_values(grid, _id_column(grid, options, [column]))
    tree = PathTree()
    paths = [path or "" for path in cells.to_pylist()]
    has_ids = any(ids) and len(set(paths)) > len(paths) / 2
    for names, node_id in zip(split_paths(paths, separator), ids, strict=True):
        tree.add(names, node_id if has_ids else None)
    parsed = tree.draft(
        f"paths in {grid.title(column)}, split at {separator!r}; ids are {_describe_ids(has_ids)}"
    )
    parsed.errors += grid.overflows()
    if has_ids and all(
        path.strip(separator).endswith(node_id or "")
        for path, node_id in zip(paths, ids, strict=True)
    ):
        # The paths consist of ids, so the names must come from another column.
        return add_column_names(parsed, grid, ids, find_name_column(grid, options, column))
    return parsed


def level_names(grid: Grid) -> list[int]:
    """Return the column of names of each level that the headers reveal."""
    return [_name_and_code_columns(grid, level)[0] for level in headers.levels(grid.header)]


def _level_columns(grid: Grid, options: TaxonomyOptions) -> list[list[int]]:
    """Return the columns of each level from the top, according to the options or the headers."""
    if names := listed(options.taxonomy_level_cols):
        return [[grid.position(name, "--taxonomy-level-cols") or 0] for name in names]
    levels = headers.levels(grid.header)
    if levels or options.taxonomy_format != "levels":
        return levels[::-1] if levels and _is_bottom_up(grid, levels) else levels
    id_column = _id_column(grid, options, [])
    if grid.width > MAX_DEPTH:
        raise InputError(f"{grid.source} has {grid.width:,} columns. Set --taxonomy-level-cols.")
    return [[column] for column in range(grid.width) if column != id_column]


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


def _name_and_code_columns(grid: Grid, level: list[int]) -> tuple[int, int | None]:
    """Return a level's column of names, and its column of codes if it has one."""
    titles = [grid.header[column] if grid.header else "" for column in level]
    codes = [level[column] for column in headers.ids(titles)] if len(level) > 1 else []
    if not codes and len(level) == 2 and headers.names(titles) == [1]:  # Class, Class Title
        are_words = pc.match_substring_regex(grid.column(level[0]), r"\d").false_count
        codes = [] if are_words else level[:1]
    names = [column for column in level if column not in codes] or level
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


def _describe_ids(are_given: bool) -> str:
    return "the file's" if are_given else "the paths"
