"""Tables with a column for each level, or with a column of paths."""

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
from hierspark.taxonomy.readers.tables.naming import name_column, with_names
from hierspark.taxonomy.spelling import NULL_WORDS

_MAX_CELLS = 10 * MAX_EDGES


def read_levels(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """A blank cell is skipped. Blanks on the left repeat the row above, as in an outline."""
    levels = _level_columns(grid, options)
    if not levels:
        return None
    require_within(len(levels), MAX_DEPTH, "levels")
    require_within(len(levels) * len(grid), _MAX_CELLS, "cells")
    id_at = _id_column(grid, options, [at for level in levels for at in level])
    row_ids = _cells(grid, id_at)
    named = [_names_and_codes(grid, level) for level in levels]
    null = options.taxonomy_null
    columns = [zip(*(_cells(grid, at, null) for at in level), strict=True) for level in named]
    tree, above = PathTree(), list[tuple[int, int]]()  # the last row's levels and nodes
    codes: list[tuple[int, str]] = []
    for row_id, *cells in zip(row_ids, *columns, strict=True):
        filled = [(level, name or code, code) for level, (name, code) in enumerate(cells)]
        if not (filled := [each for each in filled if each[1]]):
            continue
        above = [each for each in above if each[0] < filled[0][0]]
        for level, name, code in filled:
            above.append((level, tree.child(above[-1][1] if above else -1, name)))
            codes += [(above[-1][1], code)] * bool(code)
        codes += [(above[-1][1], row_id)] * bool(row_id)
    # Codes that start again under each parent, or ids that number rows, identify no node.
    pairs = set(codes)
    if are_ids := len(pairs) == len(dict(pairs)) == len({code for _, code in pairs}):
        for node, code in pairs:
            tree.identify(node, code)
    titles = ", ".join(grid.title(name) for name, _ in named[:8])
    draft = tree.draft(
        f"a column for each level: {titles}; ids are {_ids(are_ids and bool(pairs))}"
    )
    draft.errors += grid.overflows()
    lowest = pc.unique(grid.column(named[-1][0], null).drop_null()).to_pylist()
    if word := next((each for each in lowest if each.lower() in NULL_WORDS), None):
        draft.cautions.append(
            f"{word!r} in {grid.title(named[-1][0])} was read as a node. If it means an empty "
            f"cell, set --taxonomy-null='{word}'."
        )
    used = {at for level in levels for at in level}
    between = [at for at in range(min(used), max(used)) if at not in used and at != id_at]
    if between and not options.taxonomy_level_cols and headers.rank(grid.title(min(used))):
        draft.cautions.append(
            f"The levels are {titles}, without {', '.join(map(grid.title, between[:8]))} between "
            "them. If that is wrong, set --taxonomy-level-cols."
        )
    return draft


def read_unlabelled_levels(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """With no header, perhaps after an id. It shows in rows that are another's with a cell more."""
    if grid.header or not 2 < grid.width <= 50 or options.taxonomy_columns:
        return None
    rows = grid.cells[:10_000].to_pylist()
    for start in (0, 1):
        paths = {tuple(filter(None, cells[start:])) for cells in rows}
        if 2 * sum(len(path) > 1 and path[:-1] in paths for path in paths) >= len(rows):
            told = replace(
                options, taxonomy_format="levels", taxonomy_id_col="1" if start else None
            )
            return read_levels(grid, told)
    return None


def read_path_column(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """The column that is named so, or else the one whose cells have arrows."""
    given = grid.position(options.taxonomy_path_col, "--taxonomy-path-col")
    named = headers.paths(grid.header) if given is None else [given]
    for at in named or range(min(grid.width, 50)):
        cells = grid.column(at)
        sample = pc.unique(cells.drop_null())[:10_000].to_pylist()
        separator = options.path_separator or separator_in(sample)
        if separator and (named or any(f" {separator} " in path for path in sample)):
            break
        if given is not None:
            separator = ">"
            break
    else:
        return None
    ids, tree = _cells(grid, _id_column(grid, options, [at])), PathTree()
    paths = [path or "" for path in cells.to_pylist()]
    has_ids = any(ids) and len(set(paths)) > len(paths) / 2
    for names, node_id in zip(split_paths(paths, separator), ids, strict=True):
        tree.add(names, node_id if has_ids else None)
    draft = tree.draft(
        f"paths in {grid.title(at)}, split at {separator!r}; ids are {_ids(has_ids)}"
    )
    draft.errors += grid.overflows()
    if has_ids and all(
        path.strip(separator).endswith(own or "") for path, own in zip(paths, ids, strict=True)
    ):
        return with_names(draft, grid, ids, name_column(grid, options, at))  # paths of ids
    return draft


def level_names(grid: Grid) -> list[int]:
    """The column that names each level, by the headers."""
    return [_names_and_codes(grid, level)[0] for level in headers.levels(grid.header)]


def _level_columns(grid: Grid, options: TaxonomyOptions) -> list[list[int]]:
    if names := listed(options.taxonomy_level_cols):
        return [[grid.position(name, "--taxonomy-level-cols") or 0] for name in names]
    if (found := headers.levels(grid.header)) or options.taxonomy_format != "levels":
        return found[::-1] if found and _is_bottom_up(grid, found) else found
    taken = _id_column(grid, options, [])
    if grid.width > MAX_DEPTH:
        raise InputError(f"{grid.source} has {grid.width:,} columns. Set --taxonomy-level-cols.")
    return [[at] for at in range(grid.width) if at != taken]


def _is_bottom_up(grid: Grid, levels: list[list[int]]) -> bool:
    """As ``species,genus,family``: never blank, and fewer values in each column than the last."""
    if not headers.rank(grid.header[levels[0][0]]):
        return False
    columns = [grid.column(level[0]) for level in levels]
    counts = [pc.count_distinct(column).as_py() for column in columns]
    pairs = len(set(zip(columns[0].to_pylist(), columns[-1].to_pylist(), strict=True)))
    narrows = all(below > above for below, above in pairwise(counts))
    return narrows and not columns[-1].null_count and pairs < 1.5 * counts[0]


def _names_and_codes(grid: Grid, level: list[int]) -> tuple[int, int | None]:
    titles = [grid.header[at] if grid.header else "" for at in level]
    codes = [level[at] for at in headers.ids(titles)] if len(level) > 1 else []
    if not codes and len(level) == 2 and headers.names(titles) == [1]:  # Class, Class Title
        are_words = pc.match_substring_regex(grid.column(level[0]), r"\d").false_count
        codes = [] if are_words else level[:1]
    names = [at for at in level if at not in codes] or level
    return names[0], codes[0] if codes else None


def _id_column(grid: Grid, options: TaxonomyOptions, taken: list[int]) -> int | None:
    if options.taxonomy_id_col:
        return grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    if options.taxonomy_level_cols or options.taxonomy_path_col:
        return None  # this may be a table of labelled rows, whose ids are no nodes'
    return next((at for at in headers.ids(grid.header) if at not in taken), None)


def _cells(grid: Grid, at: int | None, null: str | None = None) -> list:
    return [None] * len(grid) if at is None else grid.column(at, null).to_pylist()


def _ids(are_given: bool) -> str:
    return "the file's" if are_given else "the paths"
