"""Tables with a row for each edge, or for each node and its parents or children."""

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
from hierspark.taxonomy.readers.tables.naming import name_column, with_names
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_MAX_COLUMNS_TRIED = 12


def read_edges(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """By the headers, or else by which column's values recur in which."""
    header = grid.header
    child = grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    parent = grid.position(options.taxonomy_parent_col, "--taxonomy-parent-col")
    if options.taxonomy_format in ("parent-child", "child-parent") and grid.width > 1:
        child, parent = (1, 0) if options.taxonomy_format == "parent-child" else (0, 1)
    ids = headers.ids(header) if child is None else [child]
    parents = headers.parents(header) if parent is None else [parent]
    if child is None and ids and header_key(header[ids[0]]) in ("child", "childid"):
        ids = ids[:1]  # whatever else recurs among the parents
    if not parents and ids and (lists := headers.children(header)):
        return _linked(grid, ids[0], lists[0], options)
    if not parents:
        return None
    is_certain = parent is not None or header_key(header[parents[0]]) in headers.PARENTS
    others = [at for at in range(grid.width) if at not in parents][:_MAX_COLUMNS_TRIED]
    ids = ids or [at for at in others if header and not headers.is_counter(header[at])] or others
    for pair in ((node, above) for above in parents for node in ids):
        if _recurring(grid, *pair) >= 0.5:
            return _edge_table(grid, *pair, options)
    if child is None and len(ids) > 1 and not headers.ids(header):
        ids = headers.names(header)
    if not ids:
        return None
    pair = ids[0], parents[0]
    if is_certain:
        return _edge_table(grid, *pair, options, _are_names(grid, *pair, options))
    if header_key(header[parents[0]]) == headers.SUPERCATEGORY and not headers.levels(header):
        draft = _edge_table(grid, *pair, options, are_names=True)
        return draft.declare(draft.parents.drop_null())
    return None


def read_unlabelled_edges(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """With headers that say nothing, or none."""
    usable = [at for at in range(min(grid.width, _MAX_COLUMNS_TRIED)) if _may_hold_ids(grid, at)]
    if grid.width == 2 and len(usable) == 2:
        first, second = grid.column(0), grid.column(1)
        if not (_recurring(grid, 0, 1) or _are_grouped(first, second)):
            return None
        pairs = [(1, 0) if has_parents_first(first, second, grid.source) else (0, 1)]
    else:
        unique = [at for at in usable if not (each := grid.column(at)).null_count + _repeats(each)]
        pairs = [
            pair
            for pair in permutations(usable, 2)
            if pair[0] in unique and _recurring(grid, *pair) >= 0.5
        ]
    if len(pairs) > 1:
        titles = " or ".join(dict.fromkeys(grid.title(parent) for _, parent in pairs))
        raise InputError(
            f"In {grid.source}, the parents may be in {titles}, with more than one reading. "
            "Set --taxonomy-id-col and --taxonomy-parent-col."
        )
    if not pairs:
        return None
    draft = _edge_table(grid, *pairs[0], options, _are_names(grid, *pairs[0], options))
    draft.cautions.append(
        f"No header names the parents, so {grid.title(pairs[0][1])} was taken for them. If that is "
        "wrong, set --taxonomy-id-col and --taxonomy-parent-col, by name or number, or "
        "--taxonomy-format."
    )
    return draft


def has_parents_first(first: pa.Array, second: pa.Array, source: str) -> bool:
    """Which way some edges point. A taxonomy has few tops, and few nodes with several parents."""
    if first.null_count != second.null_count:
        return bool(first.null_count > second.null_count)
    if _repeats(first) != _repeats(second):
        return _repeats(first)
    tops, leaves = (
        pc.is_in(pc.unique(one), other).false_count
        for one, other in ((first, second), (second, first))
    )
    if max(tops, leaves) > 2 * min(tops, leaves):
        return bool(tops < leaves)
    raise InputError(
        f"{source} does not show which side holds the parents. Set --taxonomy-format to "
        "parent-child or child-parent."
    )


def _edge_table(
    grid: Grid, child: int, parent: int, options: TaxonomyOptions, are_names: bool = False
) -> ParsedEdges:
    """If the parents `are_names`, those that name a row stand for its id."""
    nodes, above = grid.column(child), grid.column(parent, options.taxonomy_null)
    name = name_column(grid, options, child, parent)
    if are_names and name is not None:
        above = _ids_of_names(above, grid.column(name), nodes, grid.source)
    members, row = _members(above, nodes)
    children = nodes.take(row)
    draft = ParsedEdges(
        children.drop_null(),
        members.filter(children.is_valid()),
        f"an edge table, with ids in {grid.title(child)} and parents in {grid.title(parent)}",
    )
    draft.errors += grid.overflows()
    draft.errors += [
        f"{grid.place(at)}: the child is empty. Give every node an id."
        for at in np.flatnonzero(nodes.is_null().to_numpy(zero_copy_only=False)).tolist()
    ]
    is_edge_list = headers.are_child_and_parent(grid.header, child, parent) or (
        not grid.header and grid.width == 2
    )
    draft.cautions += cautions.of_edges(grid, nodes, above, has_root_row=not is_edge_list)
    return with_names(draft, grid, nodes, name)


def _are_names(grid: Grid, child: int, parent: int, options: TaxonomyOptions) -> bool:
    """Whether the parents are found among the names, and never among the ids."""
    if headers.are_child_and_parent(grid.header, child, parent) or _recurring(grid, child, parent):
        return False
    name = name_column(grid, options, child, parent)
    return name is not None and _recurring(grid, name, parent) >= 0.5


def _linked(grid: Grid, node: int, children: int, options: TaxonomyOptions) -> ParsedEdges:
    nodes = grid.column(node)
    members, row = _members(grid.column(children), nodes)
    is_edge = members.is_valid()
    draft = ParsedEdges(
        members.filter(is_edge),
        nodes.take(row).filter(is_edge),
        f"linked records, with ids in {grid.title(node)} and children in {grid.title(children)}",
    ).declare(nodes.drop_null())
    draft.errors += [f"{nodes.null_count:,} record(s) have no id."] * bool(nodes.null_count)
    return with_names(draft, grid, nodes, name_column(grid, options, node, children))


def _members(lists: pa.Array, ids: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Each cell's ids, and the row of each. ``a|b`` is two, if it is no id but they both are."""
    listed = pc.match_substring_regex(lists, f"[|;,{MEMBER_SEPARATOR}]")
    if not pc.any(listed).as_py():  # `true_count` can crash pyarrow 14
        return lists, np.arange(len(lists))
    known, cells = set(ids.to_pylist()), []
    for cell in lists.to_pylist():
        parts = [cell] if cell is None or cell in known else cell.split(MEMBER_SEPARATOR)
        for separator in "|;," if len(parts) == 1 and cell and cell not in known else "":
            if known.issuperset(pieces := [each.strip() for each in cell.split(separator)]):
                parts = pieces
        cells.append([part or None for part in parts])
    split = pa.array(cells, pa.list_(pa.string()))
    return split.flatten(), pc.list_parent_indices(split).to_numpy()


def _ids_of_names(parents: pa.Array, names: pa.Array, ids: pa.Array, source: str) -> pa.Array:
    counts = pc.value_counts(names.filter(pc.is_in(names, parents.drop_null())))
    if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
        raise InputError(
            f"{source} gives parents by name, and several nodes are called "
            f"{format_values(repeated.to_pylist())}. Give the parents' ids."
        )
    return pc.coalesce(ids.take(pc.index_in(parents, names, skip_nulls=True)), parents)


def _recurring(grid: Grid, child: int, parent: int) -> float:
    """The share of the distinct parents that are also the child of some row."""
    nodes, above = grid.column(child), grid.column(parent)
    distinct = pc.unique(above.filter(pc.not_equal(above, nodes)))
    members = pc.unique(pc.split_pattern(distinct, MEMBER_SEPARATOR).flatten())
    return float(len(pc.unique(nodes.filter(pc.is_in(nodes, members)))) / max(len(members), 1))


def _are_grouped(first: pa.Array, second: pa.Array) -> bool:
    """Whether one column puts the other in groups. Titles repeat too, but seldom."""
    fewer, more = sorted(pc.count_distinct(each).as_py() for each in (first, second))
    is_full = not first.null_count + second.null_count
    return bool(is_full and more == len(first) and fewer <= 0.75 * more)


def _repeats(column: pa.Array) -> bool:
    return bool(pc.count_distinct(column).as_py() < len(column) - column.null_count)


def _may_hold_ids(grid: Grid, at: int) -> bool:
    return not (grid.header and headers.is_counter(grid.header[at]))
