"""Finding the records in a JSON or YAML document, among whatever else it holds.

A *record* is a mapping that describes one node, such as `{"id": 2, "parent": 1}`. Its keys are
interpreted like the headers of a table. Records are *linked* if one names another as its parent. A
*wrapper* is a mapping that holds the taxonomy beside metadata.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, spell

Record = dict[str, Any]

MAX_FIELDS = 200
_MAX_WRAPPER_DEPTH = 4
_LANGUAGE_TAG = re.compile(r"(?!id$)[a-z]{2}([-_][A-Za-z]{2,4})?")
# Keys under which a document usually holds its taxonomy.
_WRAPPER_KEYS = {
    "categories", "taxonomy", "hierarchy", "tree", "nodes", "classes", "labels", "data",
}  # fmt: skip
# Keys whose lists of records are not children.
_NOT_CHILDREN_KEYS = {
    "aliases", "ancestors", "attributes", "examples", "images", "keywords", "links", "mappings",
    "properties", "references", "related", "synonyms", "tags", "translations",
}  # fmt: skip


@dataclass(frozen=True)
class Document:
    """A parsed JSON or YAML value, and the name `source` by which messages call it."""

    source: str
    root: Any

    @cached_property
    def value(self) -> Any:
        """The part that holds the taxonomy."""
        return _unwrap(self.root)

    @cached_property
    def records(self) -> list[Record]:
        """That part as a list of records, which is empty if it has another shape."""
        return as_records(self.value)


def records_to_grid(records: list[Record], source: str) -> Grid:
    """Build a table with a row for each record, and a column for each key and language."""
    flat = [
        {
            f"{key} ({tag})" if tag else key: text
            for key, item in record.items()
            for tag, text in (item.items() if is_language_map(item) else [("", item)])
        }
        if dict in map(type, record.values())
        else record
        for record in records
    ]
    header = list(dict.fromkeys(key for record in flat for key in record))[:MAX_FIELDS]
    rows = ([text_of(record.get(key)) for key in header] for record in flat)
    return Grid.from_rows(source, header, enumerate(rows, 1))


def is_language_map(value: Any) -> bool:
    """Return whether a value has a text in each of some languages: `{"en": "Pear"}`."""
    return isinstance(value, dict) and bool(value) and all(map(_LANGUAGE_TAG.fullmatch, value))


def _unwrap(value: Any) -> Any:
    """Strip the wrappers around a taxonomy, as in `{"version": 3, "categories": [...]}`."""
    if linked := _find_linked_records(value):
        return linked
    while isinstance(value, dict):
        containers = {key: item for key, item in value.items() if isinstance(item, list | dict)}
        wrappers = [item for key, item in containers.items() if header_key(key) in _WRAPPER_KEYS]
        only_container = next(iter(containers.values())) if len(containers) == 1 else None
        has_metadata = any(isinstance(item, str) for item in value.values())
        if is_record(value):  # the root node, unless it only wraps nested names
            if not wrappers or not isinstance(only_container, dict) or as_records(only_container):
                break
            value = only_container
        elif len(wrappers) == 1 and (has_metadata or as_records(wrappers[0])):
            value = wrappers[0]
        elif (
            is_record(only_container)
            or (as_records(only_container) and (has_metadata or isinstance(only_container, list)))
            or (only_container and "version" in map(header_key, value))
        ):
            value = only_container
        else:
            break
    return value


def is_record(value: Any) -> bool:
    """Return whether a value is a mapping that describes one node, not one whose keys are nodes."""
    if not isinstance(value, dict) or len(value) > MAX_FIELDS:
        return False
    keys = list(value)
    has_text = [
        position
        for position, item in enumerate(value.values())
        if item and (isinstance(item, str) or is_language_map(item))
    ]
    identifying = (*headers.ids(keys), *headers.names(keys), *headers.paths(keys))
    return not set(has_text).isdisjoint(identifying) or bool(headers.levels(keys) and has_text)


def as_records(value: Any) -> list[Record]:
    """Convert a value to a list of records, which is empty if the value holds none.

    The value may be one record, a list of records, a mapping to records, or a table's columns.
    """
    if isinstance(value, list):
        if not value or not all(isinstance(item, dict) for item in value):
            return []
        first, last = value[0], value[-1]
        are_alike = min(len(value), len(first)) > 1 and first.keys() == last.keys()
        return value if are_alike or is_record(first) else []
    if is_record(value):
        return [value]
    if not isinstance(value, dict) or not value:
        return []
    if _are_columns(value):
        columns = (item.values() if isinstance(item, dict) else item for item in value.values())
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    if not all(isinstance(item, dict) for item in value.values()):
        return []
    first = next(iter(value.values()))
    links = (*headers.PARENTS, "parents", "children")
    if is_record(first) or any(header_key(key) in links for item in value.values() for key in item):
        return _records_from_keys(value)
    return []


def is_linked(value: Any) -> bool:
    """Return whether a value is a list of records, of which one names another as its parent."""
    if not (isinstance(value, list) and as_records(value)):
        return False
    keys = list(value[0] | value[-1])
    if not (headers.ids(keys) and headers.parents(keys)):
        return False
    id_key, parent_key = keys[headers.ids(keys)[0]], keys[headers.parents(keys)[0]]
    pairs = [(text_of(record.get(id_key)), text_of(record.get(parent_key))) for record in value]
    parents = (parent for node, parent in pairs if parent and parent != node)
    return not {node for node, _ in pairs}.isdisjoint(parents)


def children_key(record: Record) -> str | None:
    """Return the key of a record's children: `children` or the like, or its only record list."""
    keys = list(record)
    if positions := headers.children(keys):
        return keys[positions[0]]
    lists = [
        key
        for key in keys
        if isinstance(record[key], list) and as_records(record[key])
        if header_key(key) not in _NOT_CHILDREN_KEYS and not headers.parents([key])
    ]
    lists = [key for key in lists if header_key(key).startswith(("sub", "child"))] or lists
    if len(lists) > 1:
        raise InputError(
            f"A record of the taxonomy has several lists that may be its children: "
            f"{format_values(lists)}. Rename the right one to 'children'."
        )
    return lists[0] if lists else None


def text_of(value: Any) -> str:
    """Convert a value to the text of a table's cell. A list is joined by `MEMBER_SEPARATOR`."""
    if isinstance(value, list):
        return MEMBER_SEPARATOR.join(text_of(item) for item in value if not isinstance(item, list))
    if isinstance(value, dict):  # a reference to a record, such as {"parent": {"id": 1}}
        keys = list(value)
        fields = (value[keys[position]] for position in headers.ids(keys) + headers.names(keys))
        return next((text.strip() for text in fields if isinstance(text, str) and text.strip()), "")
    return (spell(value) or "").strip()


def _records_from_keys(mapping: dict[str, Record]) -> list[Record]:
    """Convert `{key: record}` to records, using each key as the id or as the name.

    Keys that nothing refers to are names, since they may recur under another parent.
    """
    lists = [
        item["children"] for item in mapping.values() if isinstance(item.get("children"), list)
    ]
    fields = list({key: None for item in mapping.values() for key in item})
    are_ids = (
        headers.parents(fields)
        or headers.ids(fields)
        or {"name", "title", "label"} & set(map(header_key, fields))
        or any(text_of(member) in mapping for item in lists for member in item)
        or all(any(map(str.isdigit, key)) for key in mapping)
    )
    return [{"id" if are_ids else "name": key} | item for key, item in mapping.items()]


def _are_columns(mapping: dict[str, Any]) -> bool:
    """Return whether a mapping holds a table's columns: `{"id": [...], "parent": [...]}`."""
    keys = set(map(header_key, mapping))
    return (
        not (keys.isdisjoint(headers.IDS) or keys.isdisjoint(headers.PARENTS))
        and all(isinstance(item, list | dict) for item in mapping.values())
        and len(set(map(len, mapping.values()))) == 1
    )


def _find_linked_records(value: Any) -> list[Record]:
    """Search the top few levels of a document for lists of linked records, and concatenate them."""
    layer = [("", value)]
    for _ in range(_MAX_WRAPPER_DEPTH):
        if keys := {key for key, item in layer if is_linked(item)}:
            keys = keys & _WRAPPER_KEYS or keys
            if len(keys) > 1:
                raise InputError(
                    f"There are taxonomies under {format_values(sorted(keys))}. Keep one."
                )
            return [record for key, item in layer if key in keys for record in as_records(item)]
        if any(isinstance(item, dict) and headers.children(list(item)) for _, item in layer):
            break
        layer = [item for _, item in layer for item in _containers(item)]
    return []


def _containers(value: Any) -> list[tuple[str, Any]]:
    """Return the lists and mappings directly inside a value, each with its key or an empty one."""
    if isinstance(value, list):
        return [("", item) for item in value if isinstance(item, dict)]
    items = value.items() if isinstance(value, dict) else ()
    return [(key, item) for key, item in items if isinstance(item, list | dict)]
