"""Recognising and parsing JSON and YAML, nested up to `MAX_NESTING` levels.

Numbers are kept as text, because they may be ids.
"""

import json
import re
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import yaml

from hierspark.errors import InputError
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.limits import MAX_EDGES, MAX_NESTING, require_within
from hierspark.taxonomy.readers.documents.records import Document
from hierspark.taxonomy.readers.text import LOG, Text, other_kind

_STACK_BYTES = 64 << 20
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_START = re.compile(r'[\[{]\s*($|["\[{\]}])')
_YAML_LINE = re.compile(r"---|- |[^\t]*:(\s|$)")
_BLOCK_SCALAR = re.compile(r"\w: [|>][-+]?$")


def is_json(text: Text, options: TaxonomyOptions) -> bool:
    """Return whether the options or the suffix say so, or the text starts as JSON does."""
    has_signs = text.suffix in ("json", "jsonl") or any(map(_JSON_START.match, text.head[:1]))
    return options.taxonomy_format == "json" or (has_signs and not is_yaml(text, options))


def is_yaml(text: Text, options: TaxonomyOptions) -> bool:
    """Return whether the options or the suffix say so."""
    return options.taxonomy_format == "yaml" or text.suffix in ("yaml", "yml")


def has_yaml_lines(text: Text, options: TaxonomyOptions) -> bool:
    """Return whether every line is a key or an item, or may be part of a longer text.

    Items that are indented under other items, with no keys, are the bullets of an outline.
    """
    head = text.head
    is_indented = any(line[0].isspace() for _, line in text.sample)
    if not head or (is_indented and not any(":" in line for line in head)):
        return False
    fits = list(map(bool, map(_YAML_LINE.match, head)))
    has_long_texts = fits[0] and any(map(_BLOCK_SCALAR.search, head))
    return (all(fits) or has_long_texts) and other_kind(head) != LOG


def read_json(file: Text, options: TaxonomyOptions, _: object) -> Document:
    """Parse one JSON value, or JSON Lines as a list."""
    source, text = file.source, _strip_fences(file.text)
    _require_few_open_brackets(text)
    decoder = json.JSONDecoder(
        parse_int=str,
        parse_float=lambda number: number.removesuffix(".0"),  # as pandas writes 7 beside a null
        object_pairs_hook=_build_mapping,
    )

    def parse() -> Any:
        values = []
        position = 0
        while next_token := re.compile(r"\S").search(text, position):
            value, position = decoder.raw_decode(text, next_token.start())
            values.append(value)
        return values[0] if len(values) == 1 else values

    try:
        return Document(source, _call_with_deep_stack(parse))
    except json.JSONDecodeError as error:
        raise InputError(f"{source} is not valid JSON: {error}. Correct that line.") from error


def read_yaml(file: Text, options: TaxonomyOptions, _: object) -> Document:
    """Parse one YAML document, or several as a list."""
    text = _strip_fences(file.text)
    try:
        try:
            value = _build_from_events(
                yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            )
        except yaml.MarkedYAMLError as error:
            if "nesting depth" not in str(error):  # the fast parser stops at 1,000 levels
                raise
            _require_few_open_brackets(text)  # which would take the slow parser very long
            value = _build_from_events(yaml.parse(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise InputError(f"{file.source} is not valid YAML: {error}") from error
    return Document(file.source, value)


def _require_few_open_brackets(text: str) -> None:
    depth = 0
    for bracket in re.sub(r"[^][{}]+", "", _STRING.sub("", text)):
        depth += 1 if bracket in "[{" else -1
        require_within(depth, MAX_NESTING, "levels of nesting")


def _strip_fences(text: str) -> str:
    """Blank the lines of Markdown code fences, which surround text that was pasted from a page."""
    return re.sub(r"(?m)^```.*", "", text) if "```" in text else text


def _build_from_events(events: Iterable[Any]) -> Any:
    """Build a value from a YAML parser's events, without recursion and without copying aliases."""
    # Sizes count values as if every alias were expanded.
    anchors: dict[str, tuple[Any, int]] = {}  # each anchor's value and size
    # For each unfinished collection: its start event, its items, and the size at its start.
    stack: list[tuple[Any, list[Any], int]] = [(None, [], 0)]
    size = 0
    value: Any
    for event in events:
        size_before = size
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append((event, [], size))
            require_within(len(stack), MAX_NESTING, "levels of nesting")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            event, value, size_before = stack.pop()
            if isinstance(event, yaml.MappingStartEvent):
                value = _build_mapping(list(zip(value[::2], value[1::2], strict=True)))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise yaml.YAMLError(f"the alias *{event.anchor} has no finished anchor before it")
            value, anchor_size = anchors[event.anchor]
            size += anchor_size
        elif isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
        else:
            continue
        size += 1
        require_within(size, 2 * MAX_EDGES, "values once its aliases are expanded")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            anchors[event.anchor] = value, size - size_before
        stack[-1][1].append(value)
    documents = stack[0][1]
    return documents[0] if len(documents) == 1 else documents


def _build_mapping(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    """Build a dict, refusing repeated keys and applying YAML's merge key, `<<`."""
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if isinstance(key, list | dict):
            raise InputError("The taxonomy has a list or mapping as a key. Use a name.")
        name = "null" if key is None else key
        if name in mapping:
            raise InputError(
                f"The taxonomy has the key {name!r} twice in one mapping. Merge the two."
            )
        mapping[name] = value
    bases = mapping["<<"] if isinstance(mapping.get("<<"), list) else [mapping.get("<<")]
    if not all(isinstance(base, dict) for base in bases):
        return mapping
    del mapping["<<"]  # in YAML's merge, earlier bases override later ones
    return {key: value for base in reversed(bases) for key, value in base.items()} | mapping


def _call_with_deep_stack(parse: Callable[[], Any]) -> Any:
    """Call `parse`, retrying on a thread with a larger stack if it exceeds the recursion limit.

    Python's JSON parser recurses. The caller must have checked the depth against `MAX_NESTING`.
    """
    try:
        return parse()
    except RecursionError:
        limit = sys.getrecursionlimit()
        stack_size = threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(limit + 2 * MAX_NESTING)
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(parse).result()
    except RecursionError as error:
        raise InputError("The JSON nests too deeply for this Python. Use an edge table.") from error
    finally:
        threading.stack_size(stack_size)
        sys.setrecursionlimit(limit)
