"""Parsing JSON and YAML of any depth up to the limit, with every scalar kept as text."""

import json
import re
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import yaml

from hierspark.errors import InputError
from hierspark.taxonomy.limits import MAX_EDGES, MAX_NESTING, require_within

_STACK_BYTES = 64 << 20
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_NULLS = ("", "~", "null", "Null", "NULL")


def parse_json(text: str, source: str) -> Any:
    """One value, or JSON Lines as a list."""
    depth = 0
    for bracket in re.sub(r"[^][{}]+", "", _STRING.sub("", text)):
        depth += 1 if bracket in "[{" else -1
        require_within(depth, MAX_NESTING, "levels of nesting")
    decoder = json.JSONDecoder(
        parse_int=str,
        parse_float=lambda number: number.removesuffix(".0"),  # as pandas writes 7 beside a null
        object_pairs_hook=_mapping,
    )

    def parse() -> Any:
        values, at = [], 0
        while following := re.compile(r"\S").search(text, at):
            value, at = decoder.raw_decode(text, following.start())
            values.append(value)
        return values[0] if len(values) == 1 else values

    try:
        return _with_room(parse)
    except json.JSONDecodeError as error:
        raise InputError(f"{source} is not valid JSON: {error}. Correct that line.") from error


def parse_yaml(text: str, source: str) -> Any:
    """One document, or several as a list."""
    try:
        try:
            return _built(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        except yaml.MarkedYAMLError as error:
            if "nesting depth" not in str(error):
                raise
        return _built(yaml.parse(text, yaml.SafeLoader))  # the fast parser stops at 1,000 levels
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from error


def _built(events: Iterable[Any]) -> Any:
    """From the parser's events, so that nothing recurses and an alias is not expanded."""
    anchors: dict[str, tuple[Any, int]] = {}  # a value, and its size were it expanded
    open_: list[tuple[Any, list[Any], int]] = [(None, [], 0)]  # a start, its items, the size then
    size = 0
    value: Any
    for event in events:
        before = size
        if isinstance(event, yaml.CollectionStartEvent):
            open_.append((event, [], size))
            require_within(len(open_), MAX_NESTING, "levels of nesting")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            event, value, before = open_.pop()
            if isinstance(event, yaml.MappingStartEvent):
                value = _mapping(list(zip(value[::2], value[1::2], strict=True)))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise yaml.YAMLError(f"the alias *{event.anchor} has no finished anchor before it")
            value, expanded = anchors[event.anchor]
            size += expanded
        elif isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
        else:
            continue
        require_within(size := size + 1, 2 * MAX_EDGES, "values once its aliases are expanded")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            anchors[event.anchor] = value, size - before
        open_[-1][1].append(value)
    documents = open_[0][1]
    return documents[0] if len(documents) == 1 else documents


def _mapping(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if isinstance(key, list | dict):
            raise InputError("The taxonomy has a list or mapping as a key. Use a name.")
        if (name := "null" if key is None else key) in mapping:
            raise InputError(
                f"The taxonomy has the key {name!r} twice in one mapping. Merge the two."
            )
        mapping[name] = value
    bases = mapping["<<"] if isinstance(mapping.get("<<"), list) else [mapping.get("<<")]
    if not all(isinstance(each, dict) for each in bases):
        return mapping
    del mapping["<<"]  # YAML's merge, in which the first base counts
    return {key: value for each in reversed(bases) for key, value in each.items()} | mapping


def _with_room(parse: Callable[[], Any]) -> Any:
    """The standard library's parser recurses. A nesting that was checked first gets the room."""
    try:
        return parse()
    except RecursionError:
        limit, stack = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(limit + 2 * MAX_NESTING)
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(parse).result()
    except RecursionError as error:
        raise InputError("The JSON nests too deeply for this Python. Use an edge table.") from error
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(limit)
