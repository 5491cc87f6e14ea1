"""Readers of tables with a row for each edge, or for each node and its parents or children.

Columns are passed by position: `child` is the column of ids, and `parent` the column of parents.
Where the headers do not settle which they are, the *parent overlap* does: the fraction of one
column's values that also occur in the other, as parents do among ids.
"""

from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError, format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import cautions, headers
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import add_column_names, find_name_column
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_MAX_COLUMNS_TRIED = 12


def read_edges(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Read a table whose headers, or the user's options, identify a column of parents or children.

    Among several candidate columns, the first pair with a parent overlap of at least half is used.
    Returns None for another layout.
    """
    header = grid.header
    child = grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    parent = grid.position(options.taxonomy_parent_col, "--taxonomy-parent-col")
    if options.taxonomy_format in ("parent-child", "child-parent") and grid.width > 1:
        child, parent = (1, 0) if options.taxonomy_format == "parent-child" else (0, 1)
    ids = headers.ids(header) if child is None else [child]
    parents = headers.parents(header) if parent is None else [parent]
    if child is None and ids and header_key(header[ids[0]]) in ("child", "childid"):
        ids = ids[:1]  # a column called "child" wins, even if another fits the parents better
    if not parents and ids and (child_lists := headers.children(header)):
        return _read_child_lists(grid, ids[0], child_lists[0], options)
    if not parents:
        return None
    is_certain = parent is not None or header_key(header[parents[0]]) in headers.PARENTS
    others = [column for column in range(grid.width) if column not in parents][:_MAX_COLUMNS_TRIED]
    ids = ids or [column for column in others if _may_hold_ids(grid, column)] or others
    for pair in ((id_column, parent_column) for parent_column in parents for id_column in ids):
        if _parent_overlap(grid, *pair) >= 0.5:
            return _read_edge_columns(grid, *pair, options)
    if child is None and len(ids) > 1 and not headers.ids(header):
        ids = headers.names(header)
    if not ids:
        return None
    pair = ids[0], parents[0]
    if is_certain:
        return _read_edge_columns(grid, *pair, options, _parents_are_names(grid, *pair, options))
    if header_key(header[parents[0]]) == headers.SUPERCATEGORY and not headers.levels(header):
        parsed = _read_edge_columns(grid, *pair, options, are_names=True)
        return parsed.add_nodes(parsed.parents.drop_null())
    return None


def read_inferred_edges(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Read a table with no informative header, inferring from the values which column is which.

    Adds a warning about the guess. Raises `InputError` if several guesses fit, and returns None if
    none does.
    """
    columns = range(min(grid.width, _MAX_COLUMNS_TRIED))
    usable = [column for column in columns if _may_hold_ids(grid, column)]
    if grid.width == 2 and len(usable) == 2:
        first, second = grid.column(0), grid.column(1)
        if not (_parent_overlap(grid, 0, 1) or _are_grouped(first, second)):
            return None
        pairs = [(1, 0) if has_parents_first(first, second, grid.source) else (0, 1)]
    else:
        unique = [
            column
            for column in usable
            if not (grid.column(column).null_count or _has_repeats(grid.column(column)))
        ]
        pairs = [
            pair
            for pair in permutations(usable, 2)
            if pair[0] in unique and _parent_overlap(grid, *pair) >= 0.5
        ]
    if len(pairs) > 1:
        titles = " or ".join(dict.fromkeys(grid.title(parent) for _, parent in pairs))
        raise InputError(
            f"In {grid.source}, the parents may be in {titles}, with more than one reading. "
            "Set --taxonomy-id-col and --taxonomy-parent-col."
        )
    if not pairs:
        return None
    parsed = _read_edge_columns(
        grid, *pairs[0], options, _parents_are_names(grid, *pairs[0], options)
    )
    parsed.cautions.append(
        f"No header names the parents, so {grid.title(pairs[0][1])} was taken for them. If that is "
        "wrong, set --taxonomy-id-col and --taxonomy-parent-col, by name or number, or "
        "--taxonomy-format."
    )
    return parsed


def has_parents_first(first: pa.Array, second: pa.Array, source: str) -> bool:
    """Return whether `first` holds the parents of some edges and `second` the children.

    The parents are the side with more nulls; or else the only side with repeats, since few nodes
    have several parents; or else the side with far fewer values of its own, since there are fewer
    top nodes than leaves. Raises `InputError`, naming `source`, if none of these decides.
    """
    if first.null_count != second.null_count:
        return bool(first.null_count > second.null_count)
    if _has_repeats(first) != _has_repeats(second):
        return _has_repeats(first)
    only_first, only_second = (
        pc.is_in(pc.unique(one), other).false_count
        for one, other in ((first, second), (second, first))
    )
    if max(only_first, only_second) > 2 * min(only_first, only_second):
        return bool(only_first < only_second)
    raise InputError(
        f"{source} does not show which side holds the parents. Set --taxonomy-format to "
        "parent-child or child-parent."
    )


def _read_edge_columns(
    grid: Grid, child: int, parent: int, options: TaxonomyOptions, are_names: bool = False
) -> ParsedEdges:
    """Read the edges in two columns. With `are_names`, a parent may be given by a row's name."""
    nodes = grid.column(child)
    parents = grid.column(parent, options.taxonomy_null)
    name_column = find_name_column(grid, options, child, parent)
    if are_names and name_column is not None:
        parents = _ids_of_names(parents, grid.column(name_column), nodes, grid.source)
    members, rows = _split_lists(parents, nodes)
    children = nodes.take(rows)
    parsed = ParsedEdges(
        children.drop_null(),
        members.filter(children.is_valid()),
        f"an edge table, with ids in {grid.title(child)} and parents in {grid.title(parent)}",
    )
    parsed.errors += grid.overflows()
    parsed.errors += [
        f"{grid.place(row)}: the child is empty. Give every node an id."
        for row in np.flatnonzero(nodes.is_null().to_numpy(zero_copy_only=False)).tolist()
    ]
    is_edge_list = headers.are_child_and_parent(grid.header, child, parent) or (
        not grid.header and grid.width == 2
    )
    parsed.cautions += cautions.edge_cautions(grid, nodes, parents, has_root_row=not is_edge_list)
    return add_column_names(parsed, grid, nodes, name_column)


def _parents_are_names(grid: Grid, child: int, parent: int, options: TaxonomyOptions) -> bool:
    """Return whether the parents occur among the names, and never among the ids."""
    is_plain = headers.are_child_and_parent(grid.header, child, parent)
    if is_plain or _parent_overlap(grid, child, parent):
        return False
    name_column = find_name_column(grid, options, child, parent)
    return name_column is not None and _parent_overlap(grid, name_column, parent) >= 0.5


def _read_child_lists(
    grid: Grid, node: int, children: int, options: TaxonomyOptions
) -> ParsedEdges:
    """Read a table in which each row has an id and a list of children."""
    nodes = grid.column(node)
    members, rows = _split_lists(grid.column(children), nodes)
    is_edge = members.is_valid()
    parsed = ParsedEdges(
        members.filter(is_edge),
        nodes.take(rows).filter(is_edge),
        f"linked records, with ids in {grid.title(node)} and children in {grid.title(children)}",
    ).add_nodes(nodes.drop_null())
    if nodes.null_count:
        parsed.errors.append(f"{nodes.null_count:,} record(s) have no id.")
    return add_column_names(parsed, grid, nodes, find_name_column(grid, options, node, children))


def _split_lists(lists: pa.Array, ids: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Split cells that list several ids. Return all the ids, and the row of each.

    `a|b` is split only if it is not itself an id, and both `a` and `b` are.
    """
    has_separator = pc.match_substring_regex(lists, f"[|;,{MEMBER_SEPARATOR}]")
    if not pc.any(has_separator).as_py():  # `true_count` can crash pyarrow 14
        return lists, np.arange(len(lists))
    known = set(ids.to_pylist())
    cells = []
    for cell in lists.to_pylist():
        parts = [cell] if cell is None or cell in known else cell.split(MEMBER_SEPARATOR)
        if len(parts) == 1 and cell and cell not in known:
            for separator in "|;,":
                pieces = [piece.strip() for piece in cell.split(separator)]
                if known.issuperset(pieces):
                    parts = pieces
        cells.append([part or None for part in parts])
    split = pa.array(cells, pa.list_(pa.string()))
    return split.flatten(), pc.list_parent_indices(split).to_numpy()


def _ids_of_names(parents: pa.Array, names: pa.Array, ids: pa.Array, source: str) -> pa.Array:
    """Replace each parent that is a node's name with that node's id."""
    counts = pc.value_counts(names.filter(pc.is_in(names, parents.drop_null())))
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if len(repeated):
        raise InputError(
            f"{source} gives parents by name, and several nodes are called "
            f"{format_values(repeated.to_pylist())}. Give the parents' ids."
        )
    return pc.coalesce(ids.take(pc.index_in(parents, names, skip_nulls=True)), parents)


def _parent_overlap(grid: Grid, child: int, parent: int) -> float:
    """Compute the fraction of the distinct parents that are also the child in some row."""
    nodes, parents = grid.column(child), grid.column(parent)
    distinct = pc.unique(parents.filter(pc.not_equal(parents, nodes)))
    members = pc.unique(pc.split_pattern(distinct, MEMBER_SEPARATOR).flatten())
    return float(len(pc.unique(nodes.filter(pc.is_in(nodes, members)))) / max(len(members), 1))


def _are_grouped(first: pa.Array, second: pa.Array) -> bool:
    """Return whether one column is unique, and the other repeats often enough to be its groups.

    Titles repeat too, but seldom.
    """
    fewer, more = sorted(pc.count_distinct(column).as_py() for column in (first, second))
    is_full = not first.null_count + second.null_count
    return bool(is_full and more == len(first) and fewer <= 0.75 * more)


def _has_repeats(column: pa.Array) -> bool:
    return bool(pc.count_distinct(column).as_py() < len(column) - column.null_count)


def _may_hold_ids(grid: Grid, column: int) -> bool:
    """Return whether a column may hold ids, rather than levels or row numbers."""
    return not (grid.header and headers.is_counter(grid.header[column]))
