"""Cautions about tables that were read to the letter, and may have meant something else."""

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
_FURNITURE = r"^(:?-{3,}[-+:]*|\(\d+ rows?( affected)?\))$"  # of Markdown and SQL consoles


def of_edges(grid: Grid, nodes: pa.Array, parents: pa.Array, has_root_row: bool) -> Iterator[str]:
    """Where a root need not have a row, as in a list of edges, 0 is its usual id."""
    marks = pa.array([each for each in _NO_PARENT if has_root_row or each != "0"])
    for mark in pc.unique(parents.filter(pc.is_in(pc.ascii_lower(parents), marks))).to_pylist():
        if pc.index(nodes, mark).as_py() < 0:
            yield (
                f"The parent {mark!r} has no row of its own, and was read as a node. If it means "
                f"no parent, set --taxonomy-null='{mark}'; if it is a node, give it a row."
            )
    ends_in_zero = {"parents": pc.ends_with(parents, ".0"), "ids": pc.ends_with(nodes, ".0")}
    for (one, these), (other, those) in permutations(ends_in_zero.items()):
        if pc.all(these).as_py() and pc.any(those).as_py() is False:
            yield (
                f"The {one} end in .0 and the {other} do not, so none match. Save both as whole "
                "numbers; in pandas, with astype('Int64')."
            )
    ends = pa.concat_arrays([nodes[:1], nodes[-1:]])
    if odd := ends.filter(pc.match_substring_regex(ends, _FURNITURE)).to_pylist():
        yield f"{format_values(odd)} became node(s). If that is a rule or a footer, delete its line."
    yield from _disagreements(grid, nodes, parents)


def _disagreements(grid: Grid, ids: pa.Array, parents: pa.Array) -> Iterator[str]:
    """If an edge table has level columns too, and they say something else."""
    levels = level_names(grid)
    if not levels or len(grid) * len(levels) > _MAX_CELLS_COMPARED:
        return
    cells = zip(*(grid.column(at).to_pylist() for at in levels), strict=True)
    path = dict(zip(ids.to_pylist(), (tuple(filter(None, row)) for row in cells), strict=True))
    edges = zip(ids.to_pylist(), parents.to_pylist(), strict=True)
    odd = [node for node, up in edges if up and up != node and path.get(up) != path[node][:-1]]
    if odd and len(odd) < len(grid) / 2:
        yield (
            f"For {len(odd):,} node(s) the level columns disagree with the parent's: "
            f"{format_values(odd)}. The parents were followed; or set --taxonomy-format levels."
        )
