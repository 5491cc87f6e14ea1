"""Finding the records in JSON or YAML, among whatever else the document holds."""

from typing import Any

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, spell

Record = dict[str, Any]

MAX_FIELDS = 200
_MAX_WRAPPERS = 4
_WRAPPERS = {"categories", "taxonomy", "hierarchy", "tree", "nodes", "classes", "labels", "data"}
_NO_CHILDREN = {
    "aliases", "ancestors", "attributes", "examples", "images", "keywords", "links", "mappings",
    "properties", "references", "related", "synonyms", "tags", "translations",
}  # fmt: skip


def unwrapped(value: Any) -> Any:
    """The taxonomy within ``{"version": 3, "categories": [...]}``."""
    if linked := _linked_within(value):
        return linked
    while isinstance(value, dict):
        inner = {key: each for key, each in value.items() if isinstance(each, list | dict)}
        wrappers = [each for key, each in inner.items() if header_key(key) in _WRAPPERS]
        only = next(iter(inner.values())) if len(inner) == 1 else None
        has_facts = any(isinstance(each, str) for each in value.values())
        if is_record(value):  # a root, unless what it holds are no records
            if not (wrappers and isinstance(only, dict) and not records(only)):
                break
            value = only
        elif len(wrappers) == 1 and (has_facts or records(wrappers[0])):
            value = wrappers[0]
        elif (
            is_record(only)
            or (records(only) and (has_facts or isinstance(only, list)))
            or (only and "version" in map(header_key, value))
        ):
            value = only
        else:
            break
    return value


def is_record(value: Any) -> bool:
    """Whether a mapping describes one node. In the other kind, the keys are nodes."""
    if not isinstance(value, dict) or len(value) > MAX_FIELDS:
        return False
    keys = list(value)
    has_text = [at for at, key in enumerate(keys) if isinstance(value[key], str) and value[key]]
    named = (*headers.ids(keys), *headers.names(keys), *headers.paths(keys))
    return not set(has_text).isdisjoint(named) or bool(headers.levels(keys) and has_text)


def records(value: Any) -> list[Record]:
    """One record, a list of them, records under their keys, or a table's columns."""
    if isinstance(value, list):
        if not value or not all(isinstance(each, dict) for each in value):
            return []
        first, last = value[0], value[-1]
        are_alike = min(len(value), len(first)) > 1 and first.keys() == last.keys()
        return value if are_alike or is_record(first) else []
    if is_record(value):
        return [value]
    if not isinstance(value, dict) or not value:
        return []
    if _are_columns(value):
        columns = (each.values() if isinstance(each, dict) else each for each in value.values())
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    if not all(isinstance(each, dict) for each in value.values()):
        return []
    first = next(iter(value.values()))
    links = (*headers.PARENTS, "parents", "children")
    if is_record(first) or any(header_key(k) in links for each in value.values() for k in each):
        return _keyed(value)
    return []


def is_linked(value: Any) -> bool:
    """Whether this is a list of records, of which one names another as its parent."""
    if not (isinstance(value, list) and records(value)):
        return False
    keys = list(value[0] | value[-1])
    if not (headers.ids(keys) and headers.parents(keys)):
        return False
    node, parent = keys[headers.ids(keys)[0]], keys[headers.parents(keys)[0]]
    pairs = [(text_of(each.get(node)), text_of(each.get(parent))) for each in value]
    return not {own for own, _ in pairs}.isdisjoint(up for own, up in pairs if up and up != own)


def children_key(record: Record) -> str | None:
    """The key that says so, or else that of its one list of records."""
    keys = list(record)
    if found := headers.children(keys):
        return keys[found[0]]
    lists = [
        key
        for key in keys
        if isinstance(record[key], list) and records(record[key])
        if header_key(key) not in _NO_CHILDREN and not headers.parents([key])
    ]
    lists = [key for key in lists if header_key(key).startswith(("sub", "child"))] or lists
    if len(lists) > 1:
        raise InputError(
            f"A record of the taxonomy has several lists that may be its children: "
            f"{format_values(lists)}. Rename the right one to 'children'."
        )
    return lists[0] if lists else None


def field(record: Record, given: str | None, guesses: list[int]) -> str:
    """The text under the `given` key, or else at the first of `guesses` that has some."""
    values = [record.get(given)] if given else map(list(record.values()).__getitem__, guesses)
    return next((each.strip() for each in values if isinstance(each, str) and each.strip()), "")


def text_of(value: Any) -> str:
    """A value as the cell of a table."""
    if isinstance(value, list):
        return MEMBER_SEPARATOR.join(text_of(each) for each in value if not isinstance(each, list))
    if isinstance(value, dict):  # a record that is referred to, as a parent may be
        return field(value, None, headers.ids(list(value)) + headers.names(list(value)))
    return (spell(value) or "").strip()


def _keyed(mapping: dict[str, Record]) -> list[Record]:
    """Keys that nothing refers to are names, and may recur under another parent."""
    lists = [
        each["children"] for each in mapping.values() if isinstance(each.get("children"), list)
    ]
    fields = list({key: None for each in mapping.values() for key in each})
    are_ids = (
        headers.parents(fields)
        or headers.ids(fields)
        or {"name", "title", "label"} & set(map(header_key, fields))
        or any(text_of(member) in mapping for each in lists for member in each)
        or all(any(map(str.isdigit, key)) for key in mapping)
    )
    return [{"id" if are_ids else "name": key} | each for key, each in mapping.items()]


def _are_columns(mapping: dict[str, Any]) -> bool:
    """As pandas writes a table: ``{"id": [...], "parent": [...]}``."""
    keys = set(map(header_key, mapping))
    return (
        not (keys.isdisjoint(headers.IDS) or keys.isdisjoint(headers.PARENTS))
        and all(isinstance(each, list | dict) for each in mapping.values())
        and len(set(map(len, mapping.values()))) == 1
    )


def _linked_within(value: Any) -> list[Record]:
    """The records of lists near the top that name their own parents, whatever holds them."""
    layer = [("", value)]
    for _ in range(_MAX_WRAPPERS):
        if keys := {key for key, each in layer if is_linked(each)}:
            keys = keys & _WRAPPERS or keys
            if len(keys) > 1:
                raise InputError(
                    f"There are taxonomies under {format_values(sorted(keys))}. Keep one."
                )
            return [record for key, each in layer if key in keys for record in records(each)]
        holders = [each for _, each in layer if isinstance(each, dict)]
        if any(map(_is_graph, holders)):
            raise InputError(
                "The taxonomy lists its nodes and its edges apart. Export the edges as "
                "child,parent, and pass the nodes as --names."
            )
        if any(headers.children(list(each)) for each in holders):
            break
        layer = [item for _, each in layer for item in _containers(each)]
    return []


def _containers(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, list):
        return [("", each) for each in value if isinstance(each, dict)]
    items = value.items() if isinstance(value, dict) else ()
    return [(key, each) for key, each in items if isinstance(each, list | dict)]


def _is_graph(mapping: dict[str, Any]) -> bool:
    edges = mapping.get("edges") or mapping.get("links")
    return isinstance(edges, list) and bool(records(mapping.get("nodes")))
