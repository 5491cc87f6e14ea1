"""Warnings about edge tables that were read literally, but may have meant something else."""

from collections.abc import Iterator
from itertools import permutations

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import format_values
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.levels import level_names
from hierspark.taxonomy.spelling import NULL_WORDS

_NO_PARENT = (*NULL_WORDS, "0", "-1", "#", "false", "00000000-0000-0000-0000-000000000000")
_MAX_CELLS_COMPARED = 2_000_000
# The rule under a Markdown header, or the row count that a SQL console prints.
_RULE_OR_FOOTER = r"^(:?-{3,}[-+:]*|\(\d+ rows?( affected)?\))$"


def edge_cautions(
    grid: Grid, nodes: pa.Array, parents: pa.Array, has_root_row: bool
) -> Iterator[str]:
    """Yield the text of each warning about an edge table.

    Parameters
    ----------
    grid : Grid
        The table.
    nodes, parents : pyarrow.StringArray of shape (n_rows,)
        Its columns of ids and of parents.
    has_root_row : bool
        Whether the root is expected to have a row. If not, as in a plain list of edges, the parent
        `0` is the root's usual id and gives no warning.
    """
    null_words = pa.array([word for word in _NO_PARENT if has_root_row or word != "0"])
    for word in pc.unique(
        parents.filter(pc.is_in(pc.ascii_lower(parents), null_words))
    ).to_pylist():
        if pc.index(nodes, word).as_py() < 0:
            yield (
                f"The parent {word!r} has no row of its own, and was read as a node. If it means "
                f"no parent, set --taxonomy-null='{word}'; if it is a node, give it a row."
            )
    is_float = {"parents": pc.ends_with(parents, ".0"), "ids": pc.ends_with(nodes, ".0")}
    for one, other in permutations(is_float):
        if pc.all(is_float[one]).as_py() and pc.any(is_float[other]).as_py() is False:
            yield (
                f"The {one} end in .0 and the {other} do not, so none match. Save both as whole "
                "numbers; in pandas, with astype('Int64')."
            )
    first_and_last = pa.concat_arrays([nodes[:1], nodes[-1:]])
    if decorations := first_and_last.filter(
        pc.match_substring_regex(first_and_last, _RULE_OR_FOOTER)
    ).to_pylist():
        yield (
            f"{format_values(decorations)} became node(s). "
            "If that is a rule or a footer, delete its line."
        )
    is_own = pc.and_not(
        pc.equal(nodes, parents), pc.is_in(nodes, pa.array(decorations, pa.string()))
    )
    if pc.any(is_own).as_py() and pc.is_in(parents, nodes, skip_nulls=True).false_count:
        own = pc.unique(nodes.filter(is_own))  # while other top nodes are marked otherwise
        yield (
            f"{len(own):,} node(s) are their own parent, which was read as having none: "
            f"{format_values(own[:9].to_pylist())}. Correct the parent, or leave it empty."
        )
    yield from _level_disagreements(grid, nodes, parents)


def _level_disagreements(grid: Grid, ids: pa.Array, parents: pa.Array) -> Iterator[str]:
    """Yield a warning if the table also has level columns, and they contradict some parents."""
    levels = level_names(grid)
    if not levels or len(grid) * len(levels) > _MAX_CELLS_COMPARED:
        return
    cells = zip(*(grid.column(column).to_pylist() for column in levels), strict=True)
    path_of = dict(zip(ids.to_pylist(), (tuple(filter(None, row)) for row in cells), strict=True))
    edges = zip(ids.to_pylist(), parents.to_pylist(), strict=True)
    conflicts = [
        node
        for node, parent in edges
        if parent and parent != node and path_of.get(parent) != path_of[node][:-1]
    ]
    if conflicts and len(conflicts) < len(grid) / 2:
        yield (
            f"For {len(conflicts):,} node(s) the level columns disagree with the parent's: "
            f"{format_values(conflicts)}. The parents were followed; "
            "or set --taxonomy-format levels."
        )
