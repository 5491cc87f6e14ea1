"""Readers of tables with a row for each edge, or for each node and its parents or children.

Columns are passed by position: `child` is the column of ids, and `parent` the column of parents.
Where the headers do not settle which they are, the *parent overlap* does: the fraction of one
column's values that also occur in the other, as parents do among ids.
"""

import re
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError, format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import cautions, headers
from hierspark.taxonomy.readers.tables.codes import find_codes
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import add_names, name_columns
from hierspark.taxonomy.readers.text import SAMPLE_SIZE, other_kind
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_MAX_COLUMNS_TRIED = 12
_IRI = re.compile(r"<?\w+://\S+")
_MEASUREMENT = re.compile(r"(?i)true|false|yes|no|-?\d+\.\d{4,}(e[-+]?\d+)?|\W+")

Pair = tuple[int, int]  # the columns of ids, and of parents or children


def find_ordered_pair(grid: Grid, options: TaxonomyOptions) -> Pair | None:
    """Return the first two columns as (child, parent), if the user has said which is which."""
    orders = {"parent-child": (1, 0), "child-parent": (0, 1)}
    return orders.get(options.taxonomy_format or "") if grid.width > 1 else None


def find_parent_column(grid: Grid, options: TaxonomyOptions) -> Pair | None:
    """Return the columns of ids and of parents, if the headers or the options name the parents.

    Among several candidates, it is the first pair with a parent overlap of at least half.
    """
    header = grid.header
    parent = grid.position(options.taxonomy_parent_col, "--taxonomy-parent-col")
    parents = headers.parents(header) if parent is None else [parent]
    if not parents:
        return None
    named = _id_columns(grid, options)
    others = [column for column in range(grid.width) if column not in parents][:_MAX_COLUMNS_TRIED]
    ids = named or [column for column in others if _may_hold_ids(grid, column)] or others
    for pair in ((id_column, parent_column) for parent_column in parents for id_column in ids):
        if _parent_overlap(grid, *pair) >= 0.5:
            return pair
    if len(ids) > 1 and not named:
        ids = headers.names(header)
    is_certain = parent is not None or header_key(header[parents[0]]) in headers.PARENTS
    is_certain |= _is_supercategory(grid, parents[0]) and not headers.levels(header)
    return (ids[0], parents[0]) if ids and is_certain else None


def read_edges(grid: Grid, options: TaxonomyOptions, pair: Pair) -> ParsedEdges:
    """Read the edges in two columns. Parents that are never ids may be given by a row's name."""
    child, parent = pair
    nodes = grid.column(child)
    parents = grid.column(parent, options.taxonomy_null)
    names = name_columns(grid, options, child, parent)
    is_edge_list = headers.are_child_and_parent(grid.header, child, parent)
    are_groups = _is_supercategory(grid, parent) and not options.taxonomy_parent_col
    are_groups = are_groups and _parent_overlap(grid, child, parent) < 0.5
    if names and (
        are_groups
        or (
            not (is_edge_list or _parent_overlap(grid, child, parent))
            and _parent_overlap(grid, names[0], parent) >= 0.5
        )
    ):
        parents = _ids_of_names(parents, grid.column(names[0]), nodes, grid.source)
    members, rows = _split_lists(parents, nodes)
    children = nodes.take(rows)
    parsed = ParsedEdges(
        children.drop_null(),
        members.filter(children.is_valid()),
        f"an edge table, with ids in {grid.title(child)} and parents in {grid.title(parent)}",
    )
    parsed.errors += [
        f"{grid.place(row)}: the child is empty. Give every node an id."
        for row in np.flatnonzero(nodes.is_null().to_numpy(zero_copy_only=False)).tolist()
    ]
    is_edge_list |= not grid.header and grid.width == 2
    if are_groups:
        parsed.add_nodes(parsed.parents.drop_null())
    else:
        parsed.cautions += cautions.edge_cautions(grid, nodes, parents, not is_edge_list)
    return add_names(parsed, grid, nodes, names)


def find_child_column(grid: Grid, options: TaxonomyOptions) -> Pair | None:
    """Return the columns of ids and of lists of children, if the headers name both."""
    ids, children = _id_columns(grid, options), headers.children(grid.header)
    return (ids[0], children[0]) if ids and children else None


def read_child_column(grid: Grid, options: TaxonomyOptions, pair: Pair) -> ParsedEdges:
    """Read a table in which each row has an id and a list of children."""
    node, children = pair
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
    return add_names(parsed, grid, nodes, name_columns(grid, options, *pair))


def are_child_rows(grid: Grid, options: TaxonomyOptions) -> bool:
    """Return whether each row is a parent and then its children.

    Every parent must have one row, and some must be children too. Few nodes may have two parents.
    """
    if options.taxonomy_format or grid.header or grid.width < 3 or options.taxonomy_columns:
        return options.taxonomy_format == "children" and not grid.column(0).null_count
    if grid.column(0).null_count or _has_repeats(grid.column(0)):
        return False
    rows = grid.cells.to_pylist()
    child_lists = [list(filter(None, row[1:])) for row in rows]
    members = [child for children in child_lists for child in children]
    n_distinct = len(set(members))
    # Rows of one width may be a table of id, parent and name, where parents repeat.
    widths = set(map(len, child_lists)) - {0}
    return (
        max(widths, default=0) > 1
        and n_distinct >= len(members) * (0.5 if len(widths) > 1 else 1)
        and 3 * len({row[0] for row in rows}.intersection(members)) >= len(rows)
        and all(row[1 : len(rest) + 1] == rest for row, rest in zip(rows, child_lists, strict=True))
        and not other_kind([name for name in members if "://" not in name])
    )


def read_child_rows(grid: Grid, options: TaxonomyOptions, _: object) -> ParsedEdges:
    """Read rows that each hold a parent and then its children."""
    rows = grid.cells.to_pylist()
    edges = [(child, row[0]) for row in rows for child in row[1:] if child]
    parsed = ParsedEdges.from_pairs(edges, "a parent and then its children on each line")
    return parsed.add_nodes(grid.column(0))


def infer_pair(grid: Grid, options: TaxonomyOptions) -> Pair | None:
    """Infer the columns of ids and of parents from their values, where no header names them.

    Of just two columns, one must have many values of the other, or sort them into groups. Of more,
    one must be unique and have a parent overlap of at least half with another. Raises `InputError`
    if several pairs fit.
    """
    columns = range(min(grid.width, _MAX_COLUMNS_TRIED) if len(grid) > 1 else 0)
    usable = [column for column in columns if _may_hold_ids(grid, column)]
    given = grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    if grid.width == 2 and len(usable) == 2:
        first, second = grid.column(0), grid.column(1)
        is_linked = _are_linked(first, second)
        if not (is_linked or are_grouped(first, second)):
            return None
        nesting = None if is_linked or options.taxonomy_format else find_codes(grid, options)
        if nesting and not any(
            map(str.isdigit, nesting[1])
        ):  # codes whose titles recur, as in MeSH
            return None
        child = int(has_parents_first(first, second, grid.source)) if given is None else given
        pairs = [(child, 1 - child)]
    else:
        unique = [
            column
            for column in (usable if given is None else [given])
            if not (grid.column(column).null_count or _has_repeats(grid.column(column)))
        ]
        pairs = [
            pair
            for pair in permutations(usable, 2)
            if pair[0] in unique and _parent_overlap(grid, *pair) >= 0.5
        ]
        pairs = [pair for pair in pairs if are_names(grid.column(pair[0]))]
    if len(pairs) > 1:
        titles = " or ".join(dict.fromkeys(grid.title(parent) for _, parent in pairs))
        raise InputError(
            f"In {grid.source}, the parents may be in {titles}, with more than one reading. "
            "Set --taxonomy-id-col and --taxonomy-parent-col."
        )
    return pairs[0] if pairs else None


def read_inferred_edges(grid: Grid, options: TaxonomyOptions, pair: Pair) -> ParsedEdges:
    """Read the columns that `infer_pair` found, with a warning about the guess."""
    parsed = read_edges(grid, options, pair)
    parsed.cautions.append(
        f"No header names the parents, so {grid.title(pair[1])} was taken for them. If that is "
        "wrong, set --taxonomy-id-col and --taxonomy-parent-col, by name or number, or "
        "--taxonomy-format."
    )
    return parsed


def _are_linked(first: pa.Array, second: pa.Array) -> bool:
    """Return whether two columns share values as edges do, with few parents for each child."""
    is_edge = pc.not_equal(first, second)
    one, other = (pc.unique(column.filter(is_edge)) for column in (first, second))
    n_shared = len(one.filter(pc.is_in(one, other)))
    n_edges, (fewer, more) = len(first.filter(is_edge)), sorted([len(one), len(other)])
    is_joined = (3 * n_shared >= fewer and 4 * more >= n_edges) or more >= 0.9 * n_edges
    return n_shared > 0 and is_joined and are_names(one, other)


def are_grouped(first: pa.Array, second: pa.Array) -> bool:
    """Return whether one column is unique, and the other repeats often enough to be its groups.

    Titles repeat too, but seldom.
    """
    fewer, more = sorted(pc.count_distinct(column).as_py() for column in (first, second))
    is_full = not first.null_count + second.null_count
    return is_full and more == len(first) and fewer <= 0.75 * more and are_names(first, second)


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


def _id_columns(grid: Grid, options: TaxonomyOptions) -> list[int]:
    """Return the columns that the options or the headers give as ids, the most likely first."""
    given = grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    ids = headers.ids(grid.header) if given is None else [given]
    # A column called "child" wins, even if another fits the parents better.
    is_child = len(ids) > 1 and header_key(grid.header[ids[0]]) in ("child", "childid")
    return ids[:1] if is_child else ids


def _is_supercategory(grid: Grid, column: int) -> bool:
    return bool(grid.header) and header_key(grid.header[column]) == headers.SUPERCATEGORY


def are_names(*columns: pa.Array) -> bool:
    """Return whether columns hold ids or names, rather than sentences, code, flags or fractions."""
    for column in columns:
        values = pc.unique(column.drop_null()[:SAMPLE_SIZE]).to_pylist()
        if other_kind([value for value in values if not _IRI.fullmatch(value)]):
            return False
        if values and all(map(_MEASUREMENT.fullmatch, values)):
            return False
    return True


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


def _has_repeats(column: pa.Array) -> bool:
    return bool(pc.count_distinct(column).as_py() < len(column) - column.null_count)


def _may_hold_ids(grid: Grid, column: int) -> bool:
    """Return whether a column may hold ids, rather than levels or row numbers."""
    return not (grid.header and headers.is_counter(grid.header[column]))
