"""Maps from retired or merged ids to today's."""

import re

import pyarrow as pa

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.readers.delimited import SEPARATORS, first_rows, rows_after
from hierspark.taxonomy.readers.tables.grid import Grid, grids_under
from hierspark.taxonomy.readers.tables.headers import words

_OLD = {"old", "from", "source", "retired", "obsolete", "previous", "before", "legacy"}
_NEW = {"new", "to", "target", "replaced", "replacement", "current", "after", "successor"}


def read_label_map(
    content: str | pa.Table, source: str, taxonomy: Taxonomy | None
) -> dict[str, str | None]:
    """Each old label's new id, or None where it has no successor.

    A new label that `taxonomy` lacks is looked up again, so one file may span several versions.
    """
    pairs = _pairs(content, source, taxonomy)
    mapping: dict[str, str | None] = {}
    if split := {old for old, new in pairs if mapping.setdefault(old, new) != new}:
        raise InputError(
            f"{source} maps {format_values(sorted(split))} to more than one label. "
            "Map a node that was split to the parent of its parts."
        )
    if taxonomy is None:
        return mapping
    targets = list(set(mapping.values()) - {None})
    node_of = dict(zip(targets, LabelMatcher(taxonomy).match(targets).nodes, strict=True))
    final, unknown = {}, set()
    for old, new in mapping.items():
        passed = {old}
        while new and node_of[new] == NO_NODE and new in mapping and new not in passed:
            passed.add(new)
            new = mapping[new]
        if new and node_of[new] == NO_NODE:
            unknown.add(new)
        final[old] = taxonomy.ids[node_of[new]] if new else None
    if unknown:
        raise InputError(
            f"{source} maps to {len(unknown):,} label(s) that the taxonomy lacks: "
            f"{format_values(sorted(unknown))}. Correct them, or head the columns old,new."
        )
    return final


def _pairs(
    content: str | pa.Table, source: str, taxonomy: Taxonomy | None
) -> list[tuple[str, str | None]]:
    grid = (
        Grid.of_arrow(source, content) if isinstance(content, pa.Table) else _grid(content, source)
    )
    columns = _columns(grid.header) or ((0, 1) if grid.width == 2 else None)
    if columns is None:
        raise InputError(
            f"{source} needs two columns, the old label and the new. Head them old,new."
        )
    if overflows := grid.overflows():
        raise InputError(f"{source}, {overflows[0]}")
    pairs = list(zip(*(grid.column(at).to_pylist() for at in columns), strict=True))
    if not grid.header and taxonomy and len(pairs) > 1 and _is_heading(pairs, taxonomy):
        del pairs[0]
    return [(old, new) for old, new in pairs if old]


def _grid(text: str, source: str) -> Grid:
    if grid := next(grids_under(text, source, lambda cells: bool(_columns(cells))), None):
        return grid
    separator = max(SEPARATORS, key=lambda s: sum(len(row) == 2 for _, row in first_rows(text, s)))
    return Grid.of_rows(source, (), rows_after(text, 0, separator, source))


def _columns(header: tuple[str, ...] | list[str]) -> tuple[int, int] | None:
    old, new = (
        [at for at, cell in enumerate(header) if signs & set(words(cell)) and ">" not in cell]
        for signs in (_OLD, _NEW)
    )
    return (old[0], new[0]) if old and new and old[0] != new[0] else None


def _is_heading(pairs: list[tuple[str, str]], taxonomy: Taxonomy) -> bool:
    """Such as ``2017 code,2022 code``: words that name no node, and no later row either."""
    new = pairs[0][1] or ""
    is_node = LabelMatcher(taxonomy).match([new]).nodes[0] != NO_NODE
    return (
        not is_node
        and new not in dict(pairs)
        and bool(re.search(r"(?i)code|id\b|label|categ", new))
    )
