"""Reading a label map: a table of `old,new` that translates retired or merged labels."""

import re

import pyarrow as pa

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.readers.delimited import SEPARATORS, first_rows, rows_after
from hierspark.taxonomy.readers.tables.grid import Grid, grids_under
from hierspark.taxonomy.readers.tables.headers import words

# Words in a header that mark the column of old labels, and the column of new ones.
_OLD_WORDS = {"old", "from", "source", "retired", "obsolete", "previous", "before", "legacy"}
_NEW_WORDS = {"new", "to", "target", "replaced", "replacement", "current", "after", "successor"}


def read_label_map(
    content: str | pa.Table, source: str, taxonomy: Taxonomy | None
) -> dict[str, str | None]:
    """Read a label map, and resolve its new labels to node ids.

    A new label that the taxonomy lacks is looked up in the map again, so one file may span several
    versions of the taxonomy.

    Parameters
    ----------
    content : str or pyarrow.Table
        The table, as delimited text or as Arrow.
    source : str
        Its name, for messages.
    taxonomy : Taxonomy or None
        The current taxonomy. With None, the new labels are returned as they are written.

    Returns
    -------
    dict
        The new id of each old label, or None for a label with no successor.
    """
    pairs = _read_pairs(content, source, taxonomy)
    mapping: dict[str, str | None] = {}
    if conflicts := {old for old, new in pairs if mapping.setdefault(old, new) != new}:
        raise InputError(
            f"{source} maps {format_values(sorted(conflicts))} to more than one label. "
            "Map a node that was split to the parent of its parts."
        )
    if taxonomy is None:
        return mapping
    targets = list(set(mapping.values()) - {None})
    node_of = dict(zip(targets, LabelMatcher(taxonomy).match(targets).nodes, strict=True))
    resolved, unknown = {}, set()
    for old, new in mapping.items():
        visited = {old}
        while new and node_of[new] == NO_NODE and new in mapping and new not in visited:
            visited.add(new)
            new = mapping[new]
        if new and node_of[new] == NO_NODE:
            unknown.add(new)
        resolved[old] = taxonomy.ids[node_of[new]] if new else None
    if unknown:
        raise InputError(
            f"{source} maps to {len(unknown):,} label(s) that the taxonomy lacks: "
            f"{format_values(sorted(unknown))}. Correct them, or head the columns old,new."
        )
    return resolved


def _read_pairs(
    content: str | pa.Table, source: str, taxonomy: Taxonomy | None
) -> list[tuple[str, str | None]]:
    """Return the (old, new) labels of each row."""
    grid = (
        Grid.from_arrow(source, content)
        if isinstance(content, pa.Table)
        else _parse_text(content, source)
    )
    columns = _find_columns(grid.header) or ((0, 1) if grid.width == 2 else None)
    if columns is None:
        raise InputError(
            f"{source} needs two columns, the old label and the new. Head them old,new."
        )
    if overflows := grid.overflows():
        raise InputError(f"{source}, {overflows[0]}")
    pairs = list(zip(*(grid.column(column).to_pylist() for column in columns), strict=True))
    if not grid.header and taxonomy and len(pairs) > 1 and _starts_with_header(pairs, taxonomy):
        del pairs[0]
    return [(old, new) for old, new in pairs if old]


def _parse_text(text: str, source: str) -> Grid:
    """Split text into a table: under a recognised header, or else into two columns with none."""
    if grid := next(grids_under(text, source, lambda cells: bool(_find_columns(cells))), None):
        return grid
    separator = max(SEPARATORS, key=lambda s: sum(len(row) == 2 for _, row in first_rows(text, s)))
    return Grid.from_rows(source, (), rows_after(text, 0, separator, source))


def _find_columns(header: tuple[str, ...] | list[str]) -> tuple[int, int] | None:
    """Return the positions of the old and the new column, if the header names both."""
    old, new = (
        [
            column
            for column, cell in enumerate(header)
            if role_words & set(words(cell)) and ">" not in cell
        ]
        for role_words in (_OLD_WORDS, _NEW_WORDS)
    )
    return (old[0], new[0]) if old and new and old[0] != new[0] else None


def _starts_with_header(pairs: list[tuple[str, str]], taxonomy: Taxonomy) -> bool:
    """Return whether the first pair is a header such as `2017 code,2022 code`.

    It is if its new label has a word such as "code", and is neither a node nor an old label.
    """
    new = pairs[0][1] or ""
    is_node = LabelMatcher(taxonomy).match([new]).nodes[0] != NO_NODE
    return (
        not is_node
        and new not in dict(pairs)
        and bool(re.search(r"(?i)code|id\b|label|categ", new))
    )
