"""The shapes that a taxonomy takes in JSON and YAML."""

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
    children_key,
    field,
    is_linked,
    records,
    text_of,
    unwrapped,
)
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.edges import has_parents_first
from hierspark.taxonomy.readers.tables.grid import Grid


def read_document(value: Any, source: str, options: TaxonomyOptions) -> ParsedEdges | Grid:
    """Nested records, nested names or a map of links; flat records come back as a table."""
    value = unwrapped(value)
    if found := records(value):
        return _nested(found, options) if _are_nested(found) else _table(found, source)
    if isinstance(value, list) and value and not any(isinstance(each, dict) for each in value):
        rows = [each if isinstance(each, list) else [each] for each in value]
        return Grid.of_rows(source, (), enumerate(([*map(text_of, row)] for row in rows), 1))
    return _links(value, source, options) or _numbered(value, source) or _names(value)


def _are_nested(found: list[Record]) -> bool:
    """Children that are text refer to other records, if the records have ids."""
    if is_linked(found):
        return False
    has_ids = headers.ids(list(found[0]))
    lists = (_children(record, children_key(record)) for record in found)
    return any(isinstance(each, dict) or not has_ids for below in lists for each in below)


def _children(record: Record, key: str | None) -> list[Any]:
    below = None if key is None else record[key]
    if isinstance(below, dict):
        return records(below) or [{"name": k, "children": each} for k, each in below.items()]
    return list(filter(None, below)) if isinstance(below, list) else []


def _nested(tops: list[Record], options: TaxonomyOptions) -> ParsedEdges:
    tree, errors, has_ids = PathTree(), [], False
    waiting, seen = [(-1, 0, record) for record in tops], dict[int, tuple[int, Record]]()
    followed = defaultdict[int, set[str]](set)  # the keys of children, at each depth
    while waiting:
        parent, depth, record = waiting.pop()
        keys = list(record)
        value = [keys.index("value")] if {"value", "label"} <= record.keys() else []  # of a menu
        node_id = field(record, options.taxonomy_id_col, headers.ids(keys) + value)
        name = field(record, options.taxonomy_name_col, headers.names(keys))
        if not (node_id or name):
            errors.append(
                f"a record has no id and no name, only {keys[:8]}. Set --taxonomy-id-col."
            )
            continue
        node = tree.child(parent, name or node_id, node_id)
        has_ids |= bool(node_id)
        # An alias of a record with an id is one more edge, and its children are there already.
        if node_id and seen.setdefault(id(record), (node, record))[0] != node:
            continue
        key = children_key(record)
        for each in _children(record, key):
            followed[depth].add(str(key))
            child = each if isinstance(each, dict) else {"name": text_of(each)}
            waiting.append((node, depth + 1, child))
    draft = tree.draft(f"nested records; ids are {'their own' if has_ids else 'the paths'}")
    draft.errors += errors
    if mixed := next((keys for keys in followed.values() if len(keys) > 1), None):
        draft.cautions.append(
            f"The lists {format_values(sorted(mixed))} were all read as children. If one holds "
            "something else, remove it."
        )
    return draft


def _table(found: list[Record], source: str) -> Grid:
    header = list(dict.fromkeys(key for record in found for key in record))[:MAX_FIELDS]
    rows = ([text_of(record.get(key)) for key in header] for record in found)
    return Grid.of_rows(source, header, enumerate(rows, 1))


def _numbered(value: Any, source: str) -> Grid | None:
    """``{"0": "A > B", "1": "A > C"}``, as a model's labels are kept."""
    if not isinstance(value, dict) or not value:
        return None
    if not all(key.isdigit() and isinstance(each, str) for key, each in value.items()):
        return None
    return Grid.of_rows(source, ("id", "name"), enumerate(map(list, value.items()), 1))


def _links(value: Any, source: str, options: TaxonomyOptions) -> ParsedEdges | None:
    """``{parent: [children]}`` or ``{child: parent}``. It shows in keys that are also values."""
    if not isinstance(value, dict):
        return None
    lists = {key: each if isinstance(each, list) else [each] for key, each in value.items()}
    if any(isinstance(member, list | dict) for each in lists.values() for member in each):
        return None
    pairs = [(key.strip(), text_of(m)) for key, each in lists.items() for m in each if text_of(m)]
    told = options.taxonomy_format in ("parent-child", "child-parent", "children")
    has_lists = any(isinstance(each, list) for each in value.values())
    if not told and has_lists and all(member not in value for _, member in pairs):
        return None
    keys, members = (pa.array([pair[at] for pair in pairs], pa.string()) for at in (0, 1))
    if told:
        parents_first = options.taxonomy_format != "child-parent"
    elif all(member not in value for _, member in pairs) and len(pairs) == len(
        dict(p[::-1] for p in pairs)
    ):
        return None
    else:
        parents_first = has_lists and has_parents_first(keys, members, source)
    edges = [pair[::-1] if parents_first else pair for pair in pairs]
    kind = "parents to their children" if parents_first else "children to their parents"
    return ParsedEdges.of([*((key.strip(), None) for key in value), *edges], f"a map from {kind}")


def _names(value: Any) -> ParsedEdges:
    tree, waiting, count = PathTree(), [(-1, value)], 0
    while waiting:
        parent, value = waiting.pop()
        for name, below in _entries(value):
            require_within(count := count + 1, MAX_EDGES, "entries")
            waiting.append((tree.child(parent, name) if name else parent, below))
    return tree.draft("nested names; ids are the paths")


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    """Names, each with what lies below it. An item of a list has no name of its own."""
    if isinstance(value, dict):
        yield from ((key.strip(), below) for key, below in value.items())
    elif isinstance(value, list):
        if found := records(value):  # whose keys would become nodes
            raise InputError(
                f"The taxonomy has records with the keys {format_values(found[0])} among other things. "
                "Keep only the list of records that is the taxonomy, or use plain names."
            )
        yield from (("", below) for below in value)
    elif name := text_of(value):
        yield name, None
