"""The shapes that a taxonomy takes in JSON and YAML."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.delimited import header_key
from hierspark.taxonomy.draft import Draft
from hierspark.taxonomy.formats import headers
from hierspark.taxonomy.formats.edges import has_parents_first
from hierspark.taxonomy.grid import Grid
from hierspark.taxonomy.limits import MOST_EDGES, require_within
from hierspark.taxonomy.paths import PathTree
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, spell

_MOST_FIELDS = 200


def read_document(value: Any, source: str, options: TaxonomyOptions) -> Draft | Grid:
    """Nested records, nested names or a map of links; flat records come back as a table."""
    value = _unwrapped(value)
    records = _records(value)
    if records and any(_nested_records(record) for record in records):
        return _nested(records, options)
    if records:
        return _table(records, source)
    if isinstance(value, list) and value and not any(isinstance(each, dict) for each in value):
        rows = [each if isinstance(each, list) else [each] for each in value]
        return Grid.of_rows(source, (), enumerate(([*map(_text, row)] for row in rows), 1))
    return _links(value, source, options) or _names(value)


def _unwrapped(value: Any) -> Any:
    """The records within ``{"version": 3, "categories": [...]}``."""
    while isinstance(value, dict) and not _is_record(value):
        inner = [each for each in value.values() if isinstance(each, list | dict)]
        if len(inner) != 1:
            break
        (only,) = inner
        has_facts = any(isinstance(each, str) for each in value.values())
        if not (has_facts or _is_record(only) or (isinstance(only, list) and _records(only))):
            break
        value = only
    return value


def _is_record(value: Any) -> bool:
    """Whether a mapping describes one node. In the other kind, the keys are nodes."""
    if not isinstance(value, dict) or len(value) > _MOST_FIELDS:
        return False
    keys = list(value)
    has_text = [at for at, key in enumerate(keys) if isinstance(value[key], str)]
    named = (*headers.ids(keys), *headers.names(keys), *headers.paths(keys))
    return not set(has_text).isdisjoint(named) or bool(headers.levels(keys) and has_text)


def _records(value: Any) -> list[dict[str, Any]]:
    """One record, a list of them, or records under their ids."""
    if isinstance(value, list):
        are_mappings = all(isinstance(each, dict) for each in value)
        return value if value and are_mappings and _is_record(value[0]) else []
    if _is_record(value):
        return [value]
    if not (isinstance(value, dict) and value and all(isinstance(v, dict) for v in value.values())):
        return []
    first = next(iter(value.values()))
    keys = [key for key in first if header_key(key) in (*headers.PARENTS, "parents", "children")]
    return [{"id": key} | each for key, each in value.items()] if keys or _is_record(first) else []


def _nested_records(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Its children: under a key that says so, or else in its one list of records."""
    keys = list(record)
    found = [keys[at] for at in headers.children(keys)]
    found = found or [
        key
        for key in keys
        if isinstance(record[key], list) and _records(record[key]) and not headers.parents([key])
    ]
    below = record[found[0]] if found else None
    if isinstance(below, list) and any(isinstance(each, dict) for each in below):
        return [each if isinstance(each, dict) else {"name": _text(each)} for each in below]
    return _records(below) if isinstance(below, dict) else []


def _nested(tops: list[dict[str, Any]], options: TaxonomyOptions) -> Draft:
    tree, errors, has_ids = PathTree(), [], False
    waiting, seen = [(-1, record) for record in tops], dict[int, int]()
    while waiting:
        parent, record = waiting.pop()
        keys = list(record)
        node_id = _field(record, options.taxonomy_id_col, [keys[at] for at in headers.ids(keys)])
        name = _field(record, options.taxonomy_name_col, [keys[at] for at in headers.names(keys)])
        if not (node_id or name):
            errors.append(
                f"a record has no id and no name, only {keys[:8]}. Set --taxonomy-id-col."
            )
            continue
        node = tree.child(parent, name or node_id, node_id)
        has_ids |= bool(node_id)
        # An alias of a record with an id is one more edge, and its children are there already.
        if not node_id or seen.setdefault(id(record), node) == node:
            listed = [record[keys[at]] for at in headers.children(keys)]
            below = _nested_records(record) or [
                {"name": _text(each)} for each in (listed[0] if listed else None) or ()
            ]
            waiting += [(node, each) for each in below]
    draft = tree.draft(f"nested records; ids are {'their own' if has_ids else 'the paths'}")
    draft.errors += errors
    return draft


def _field(record: dict[str, Any], given: str | None, guesses: list[str]) -> str:
    values = (record.get(key) for key in ([given] if given else guesses))
    return next((each.strip() for each in values if isinstance(each, str) and each.strip()), "")


def _table(records: list[dict[str, Any]], source: str) -> Grid:
    header = list(dict.fromkeys(key for record in records for key in record))[:_MOST_FIELDS]
    rows = ([_text(record.get(key)) for key in header] for record in records)
    return Grid.of_rows(source, header, enumerate(rows, 1))


def _links(value: Any, source: str, options: TaxonomyOptions) -> Draft | None:
    """``{parent: [children]}`` or ``{child: parent}``. It shows in keys that are also values."""
    if not isinstance(value, dict):
        return None
    lists = {key: each if isinstance(each, list) else [each] for key, each in value.items()}
    if any(isinstance(member, list | dict) for each in lists.values() for member in each):
        return None
    pairs = [(key.strip(), _text(m)) for key, each in lists.items() for m in each if _text(m)]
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
    return Draft.of([*((key.strip(), None) for key in value), *edges], f"a map from {kind}")


def _names(value: Any) -> Draft:
    tree, waiting, count = PathTree(), [(-1, value)], 0
    while waiting:
        parent, value = waiting.pop()
        for name, below in _entries(value):
            require_within(count := count + 1, MOST_EDGES, "entries")
            waiting.append((tree.child(parent, name) if name else parent, below))
    return tree.draft("nested names; ids are the paths")


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    """Names, each with what lies below it. An item of a list has no name of its own."""
    if isinstance(value, dict):
        yield from ((key.strip(), below) for key, below in value.items())
    elif isinstance(value, list):
        yield from (("", below) for below in value)
    elif name := _text(value):
        yield name, None


def _text(value: Any) -> str:
    if isinstance(value, list):
        return MEMBER_SEPARATOR.join(_text(each) for each in value if not isinstance(each, list))
    if isinstance(value, dict):  # a record that is referred to, as a parent may be
        keys = list(value)
        return _field(value, None, [keys[at] for at in (*headers.ids(keys), *headers.names(keys))])
    return (spell(value) or "").strip()
