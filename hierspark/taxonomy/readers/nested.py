"""The reader of taxonomies in JSON and YAML, once the text has been parsed.

A *record* is a mapping that describes one node, such as `{"id": 1, "name": "Jazz"}`. These shapes
are recognised:

- nested records: `{"name": "Music", "children": [{"name": "Jazz"}]}`
- flat records or lists, which are the rows of a table: `[{"id": 2, "parent": 1}]`
- a link map: `{"Music": ["Jazz"], "Jazz": ["Bebop"]}`, or from children to parents
- numbered labels: `{"0": "Music > Jazz"}`
- nested names: `{"Music": {"Jazz": ["Bebop"]}}`
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from hierspark.errors import InputError, format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.limits import MAX_EDGES, require_within
from hierspark.taxonomy.paths import PathTree
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.records import (
    MAX_FIELDS,
    Record,
    as_records,
    children_key,
    field,
    is_linked,
    text_of,
    unwrap,
)
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.edges import has_parents_first
from hierspark.taxonomy.readers.tables.grid import Grid


def read_document(value: Any, source: str, options: TaxonomyOptions) -> ParsedEdges | Grid:
    """Read a parsed JSON or YAML value. A shape that is really a table is returned as a `Grid`."""
    value = unwrap(value)
    if records := as_records(value):
        if _are_nested(records):
            return _read_nested_records(records, options)
        return _records_to_grid(records, source)
    if isinstance(value, list) and value and not any(isinstance(item, dict) for item in value):
        rows = [item if isinstance(item, list) else [item] for item in value]
        return Grid.from_rows(source, (), enumerate(([*map(text_of, row)] for row in rows), 1))
    return (
        _read_link_map(value, source, options)
        or _numbered_labels_to_grid(value, source)
        or _read_nested_names(value)
    )


def _are_nested(records: list[Record]) -> bool:
    """Return whether records contain their children, rather than refer to them.

    If the records have ids, a child that is given as text refers to another record.
    """
    if is_linked(records):
        return False
    has_ids = headers.ids(list(records[0]))
    lists = (_children(record, children_key(record)) for record in records)
    return any(isinstance(item, dict) or not has_ids for children in lists for item in children)


def _children(record: Record, key: str | None) -> list[Any]:
    """Return the children that a record holds under `key`, as records or as text."""
    children = None if key is None else record[key]
    if isinstance(children, dict):
        return as_records(children) or [
            {"name": name, "children": item} for name, item in children.items()
        ]
    return list(filter(None, children)) if isinstance(children, list) else []


def _read_nested_records(top_records: list[Record], options: TaxonomyOptions) -> ParsedEdges:
    """Read records that contain their children."""
    tree = PathTree()
    errors = []
    has_ids = False
    stack = [(-1, 0, record) for record in top_records]  # (parent, depth, record)
    # Keyed by `id(record)`. Holding the record stops Python from reusing its id.
    seen: dict[int, tuple[int, Record]] = {}
    child_keys = defaultdict[int, set[str]](set)  # the keys that held children, at each depth
    while stack:
        parent, depth, record = stack.pop()
        keys = list(record)
        # In the options of a menu, `value` is the id and `label` is the name.
        value_position = [keys.index("value")] if {"value", "label"} <= record.keys() else []
        node_id = field(record, options.taxonomy_id_col, headers.ids(keys) + value_position)
        name = field(record, options.taxonomy_name_col, headers.names(keys))
        if not (node_id or name):
            errors.append(
                f"a record has no id and no name, only {keys[:8]}. Set --taxonomy-id-col."
            )
            continue
        node = tree.child(parent, name or node_id, node_id)
        has_ids |= bool(node_id)
        # A YAML alias of a record with an id adds one edge. Its children are in the tree already.
        if node_id and seen.setdefault(id(record), (node, record))[0] != node:
            continue
        key = children_key(record)
        for item in _children(record, key):
            child_keys[depth].add(str(key))
            child = item if isinstance(item, dict) else {"name": text_of(item)}
            stack.append((node, depth + 1, child))
    parsed = tree.draft(f"nested records; ids are {'their own' if has_ids else 'the paths'}")
    parsed.errors += errors
    if mixed := next((keys for keys in child_keys.values() if len(keys) > 1), None):
        parsed.cautions.append(
            f"The lists {format_values(sorted(mixed))} were all read as children. If one holds "
            "something else, remove it."
        )
    return parsed


def _records_to_grid(records: list[Record], source: str) -> Grid:
    """Build a table with a row for each record and a column for each key."""
    header = list(dict.fromkeys(key for record in records for key in record))[:MAX_FIELDS]
    rows = ([text_of(record.get(key)) for key in header] for record in records)
    return Grid.from_rows(source, header, enumerate(rows, 1))


def _numbered_labels_to_grid(value: Any, source: str) -> Grid | None:
    """Build an `id,name` table from `{"0": "A > B", "1": "A > C"}`, a model's list of labels."""
    if not isinstance(value, dict) or not value:
        return None
    if not all(key.isdigit() and isinstance(item, str) for key, item in value.items()):
        return None
    return Grid.from_rows(source, ("id", "name"), enumerate(map(list, value.items()), 1))


def _read_link_map(value: Any, source: str, options: TaxonomyOptions) -> ParsedEdges | None:
    """Read `{parent: [children]}` or `{child: parent}`, or return None for another shape.

    Such a map is recognised by keys that also occur as values, or by single values that repeat.
    """
    if not isinstance(value, dict):
        return None
    lists = {key: item if isinstance(item, list) else [item] for key, item in value.items()}
    if any(isinstance(member, list | dict) for item in lists.values() for member in item):
        return None
    pairs = [
        (key.strip(), text_of(member)) for key in lists for member in lists[key] if text_of(member)
    ]
    is_requested = options.taxonomy_format in ("parent-child", "child-parent", "children")
    has_lists = any(isinstance(item, list) for item in value.values())
    is_unlinked = all(member not in value for _, member in pairs)
    if not is_requested and has_lists and is_unlinked:
        return None
    keys, members = (pa.array([pair[side] for pair in pairs], pa.string()) for side in (0, 1))
    if is_requested:
        parents_first = options.taxonomy_format != "child-parent"
    elif is_unlinked and len({member for _, member in pairs}) == len(pairs):
        return None
    else:
        parents_first = has_lists and has_parents_first(keys, members, source)
    edges = [pair[::-1] if parents_first else pair for pair in pairs]
    kind = "parents to their children" if parents_first else "children to their parents"
    return ParsedEdges.from_pairs(
        [*((key.strip(), None) for key in value), *edges], f"a map from {kind}"
    )


def _read_nested_names(value: Any) -> ParsedEdges:
    """Read nested mappings and lists in which every key and every string is a name."""
    tree = PathTree()
    stack = [(-1, value)]
    count = 0
    while stack:
        parent, value = stack.pop()
        for name, children in _entries(value):
            count += 1
            require_within(count, MAX_EDGES, "entries")
            stack.append((tree.child(parent, name) if name else parent, children))
    return tree.draft("nested names; ids are the paths")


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
