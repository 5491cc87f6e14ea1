"""The reader of taxonomies in JSON and YAML, once the text has been parsed.

A *record* is a mapping that describes one node, such as `{"id": 1, "name": "Jazz"}`. These shapes
are recognised:

- nested records: `{"name": "Music", "children": [{"name": "Jazz"}]}`
- flat records or lists, which are the rows of a table: `[{"id": 2, "parent": 1}]`
- a link map: `{"Music": ["Jazz"], "Jazz": ["Bebop"]}`, or from children to parents
- numbered labels: `{"0": "Music > Jazz"}`
- nested names: `{"Music": {"Jazz": ["Bebop"]}}`
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from hierspark.errors import InputError, format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.limits import MAX_EDGES, require_within
from hierspark.taxonomy.paths import PathTree
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.documents.records import (
    Document,
    Record,
    as_records,
    children_key,
    is_language_map,
    is_linked,
    records_to_grid,
    text_of,
)
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.edges import are_grouped, are_names, has_parents_first
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.header_row import to_grid
from hierspark.taxonomy.readers.tables.naming import add_texts, by_language, first_filled
from hierspark.taxonomy.readers.text import SAMPLE_SIZE, other_kind

_IDENTIFIER = re.compile(r"(/\w+/|\w+://|[A-Za-z]+:(?=\d{4}))\S+")  # a Freebase id, IRI or CURIE
_SETTING = re.compile(r"(true|false|-?\d+\.[\d.-]+)$", re.I)


def find_table(document: Document, options: TaxonomyOptions) -> Grid | None:
    """Return the table that flat records, rows or a model's numbered labels make up."""
    value, source = document.value, document.source
    if document.records:
        return records_to_grid(document.records, source)
    if isinstance(value, list) and value and not any(isinstance(item, dict) for item in value):
        rows = ([*map(text_of, item if isinstance(item, list) else [item])] for item in value)
        return to_grid(source, list(enumerate(rows, 1)), options)
    is_numbered = isinstance(value, dict) and len(value) > 1 and all(map(str.isdigit, value))
    if is_numbered and all(isinstance(item, str) for item in value.values()):
        return Grid.from_rows(source, ("id", "name"), enumerate(map(list, value.items()), 1))
    return None


def are_nested_records(document: Document, options: TaxonomyOptions) -> bool:
    """Return whether records contain their children, rather than refer to them.

    If the records have ids, a child that is given as text refers to another record. A single
    record must call them children or the like, or have little else: a package has authors too.
    """
    records = document.records
    if not records or is_linked(records):
        return False
    key = children_key(records[0])
    if len(records) == 1 and key and not (options.taxonomy_format or options.taxonomy_columns):
        is_named = headers.children([key]) or header_key(key).startswith(("sub", "child"))
        is_recurring = any(
            isinstance(item, dict) and key in item for item in _children(records[0], key)
        )
        if not (is_named or is_recurring or len(records[0]) <= 4):
            return False
    has_ids = headers.ids(list(records[0]))
    lists = (_children(record, children_key(record)) for record in records)
    return any(isinstance(item, dict) or not has_ids for children in lists for item in children)


def read_nested_records(document: Document, options: TaxonomyOptions, _: object) -> ParsedEdges:
    """Read records that contain their children. Their keys may differ from level to level."""
    records, parents, child_keys = _flatten(document.records)
    grid = records_to_grid(records, document.source)
    header = grid.header
    # In the options of a menu, `value` is the id and `label` is the name.
    menu_value = [header.index("value")] if {"value", "label"} <= {*header} else []
    id_column = grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    name_column = grid.position(options.taxonomy_name_col, "--taxonomy-name-col")
    name_columns = headers.names(header) if name_column is None else [name_column]
    if options.taxonomy_language or all(headers.split_language(header[c])[1] for c in name_columns):
        name_columns = by_language(grid, name_columns, options)
    ids = first_filled(grid, headers.ids(header) + menu_value if id_column is None else [id_column])
    names = first_filled(grid, name_columns).to_pylist()
    if ids.null_count == len(ids) and all(_IDENTIFIER.fullmatch(name or "") for name in names):
        ids = pa.array(names, pa.string())
    tree, nodes, errors = PathTree(), [-1] * (len(records) + 1), []
    for row, (node_id, name) in enumerate(zip(ids.to_pylist(), names, strict=True)):
        if node_id or name:
            nodes[row] = tree.child(nodes[parents[row]], name or node_id, node_id or "")
        else:
            keys = list(records[row])[:8]
            errors.append(f"a record has no id and no name, only {keys}. Set --taxonomy-id-col.")
    ids_are = "the paths" if ids.null_count == len(ids) else "their own"
    parsed = tree.draft(f"nested records; ids are {ids_are}")
    parsed.errors += errors
    if mixed := next((keys for keys in child_keys.values() if len(keys) > 1), None):
        parsed.cautions.append(
            f"The lists {format_values(sorted(mixed))} were all read as children. If one holds "
            "something else, remove it."
        )
    if errors:
        return parsed
    name_column = name_columns[0] if name_columns else None
    others = set(range(grid.width)) - {name_column}
    return add_texts(parsed, grid, parsed.children.take(nodes[:-1]), others, name_column)


def find_links(document: Document, options: TaxonomyOptions) -> tuple[pa.Array, pa.Array] | None:
    """Return the keys and the values of `{parent: [children]}` or `{child: parent}`, in pairs.

    Such a map is recognised by keys that also occur as values, or by single values that repeat.
    """
    value = document.value
    if not isinstance(value, dict) or document.records:
        return None
    lists = {key: item if isinstance(item, list) else [item] for key, item in value.items()}
    if any(isinstance(member, list | dict) for item in lists.values() for member in item):
        return None
    pairs = [
        (key.strip(), text_of(member)) for key in lists for member in lists[key] if text_of(member)
    ]
    keys, members = (pa.array([pair[side] for pair in pairs], pa.string()) for side in (0, 1))
    is_requested = options.taxonomy_format in ("parent-child", "child-parent", "children")
    has_lists = list in map(type, value.values())
    has_links = any(member in value and member != key for key, member in pairs)
    has_groups = not has_lists and not any(_SETTING.match(member) for _, member in pairs)
    is_map = are_names(keys, members) if has_links else has_groups and are_grouped(keys, members)
    if is_requested or (pairs and is_map):
        return keys, members
    return None


def read_links(
    document: Document, options: TaxonomyOptions, links: tuple[pa.Array, pa.Array]
) -> ParsedEdges:
    """Read the map that `find_links` found."""
    if options.taxonomy_format in ("parent-child", "child-parent", "children"):
        parents_first = options.taxonomy_format != "child-parent"
    else:
        has_lists = list in map(type, document.value.values())
        parents_first = has_lists and has_parents_first(*links, document.source)
    children, parents = links[::-1] if parents_first else links
    kind = "parents to their children" if parents_first else "children to their parents"
    parsed = ParsedEdges(children, parents, f"a map from {kind}")
    return parsed.add_nodes(pa.array(map(str.strip, document.value), pa.string()))


def are_nested_names(document: Document, options: TaxonomyOptions) -> bool:
    """Return whether the keys and strings are names, and most keys hold a collection or nothing.

    In settings and in the answers of servers, most keys hold one value.
    """
    if options.taxonomy_format in ("json", "yaml"):
        return True
    entries = [
        entry for entry in islice(_walk(document.value, PathTree()), SAMPLE_SIZE) if entry[0]
    ]
    scalars = [text_of(item) for _, item in entries if item and not isinstance(item, list | dict)]
    n_leaves = len(scalars) + sum(not item for _, item in entries)
    # Nothing but a tree is written as nested mappings that all end in empty ones.
    is_bare_tree = all(isinstance(item, dict) for _, item in entries) and n_leaves < len(entries)
    return (
        0 < n_leaves >= 2 * len(scalars)
        and not any(_SETTING.match(scalar) or scalar.isdigit() for scalar in scalars)
        and (is_bare_tree or not other_kind([*(name for name, _ in entries), *scalars]))
    )


def read_nested_names(document: Document, options: TaxonomyOptions, _: object) -> ParsedEdges:
    """Read nested mappings and lists in which every key and every string is a name."""
    tree = PathTree()
    for count, _ in enumerate(_walk(document.value, tree)):
        require_within(count, MAX_EDGES, "entries")
    return tree.draft("nested names; ids are the paths")


def _flatten(top_records: list[Record]) -> tuple[list[Record], list[int], dict[int, set[str]]]:
    """List nested records with parents first.

    Returns
    -------
    records : list of dict
        The texts of each record, without its children.
    parents : list of int
        The position of each record's parent, or -1.
    child_keys : dict of int to set of str
        The keys that held children, at each depth.
    """
    records: list[Record] = []
    parents = []
    child_keys = defaultdict[int, set[str]](set)
    stack = [(-1, 0, record) for record in top_records]  # (parent, depth, record)
    # Keyed by `id(record)`. Holding the record stops Python from reusing its id.
    seen: dict[int, Record] = {}
    while stack:
        parent, depth, record = stack.pop()
        key = children_key(record)
        texts = {
            field: item
            for field, item in record.items()
            if isinstance(item, str)
            or (item and field != key and (is_language_map(item) or headers.synonyms([field])))
        }
        records.append(texts)
        parents.append(parent)
        require_within(len(records), MAX_EDGES, "records")
        # A YAML alias of a record with an id adds one edge. Its children are listed already.
        if id(record) in seen and headers.ids(list(texts)):
            continue
        seen[id(record)] = record
        for item in _children(record, key):
            child_keys[depth].add(str(key))
            child = item if isinstance(item, dict) else {"name": text_of(item)}
            stack.append((len(records) - 1, depth + 1, child))
    return records, parents, child_keys


def _children(record: Record, key: str | None) -> list[Any]:
    """Return the children that a record holds under `key`, as records or as text."""
    children = None if key is None else record[key]
    if isinstance(children, dict):
        return as_records(children) or [
            {"name": name, "children": item} for name, item in children.items()
        ]
    return list(filter(None, children)) if isinstance(children, list) else []


def _walk(value: Any, tree: PathTree) -> Iterator[tuple[str, Any]]:
    """Add nested names to `tree`, and yield each of them with what it holds."""
    stack = [(-1, value)]
    while stack:
        parent, value = stack.pop()
        for name, children in _entries(value):
            if isinstance(value, dict | list) or parent < 0:
                yield (
                    (text_of(children), None)
                    if isinstance(children, str) and not name
                    else (name, children)
                )
            stack.append((tree.child(parent, name) if name else parent, children))


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the (name, children) pairs in a value. An item of a list has an empty name."""
    if isinstance(value, dict):
        yield from ((key.strip(), children) for key, children in value.items())
    elif isinstance(value, list):
        if records := as_records(value):  # whose keys would become nodes
            raise InputError(
                f"The taxonomy has records with the keys {format_values(records[0])} among other "
                "things. Keep only the list of records that is the taxonomy, or use plain names."
            )
        yield from (("", children) for children in value)
    elif name := text_of(value):
        yield name, None
