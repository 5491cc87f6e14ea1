"""What a reader found, before it is checked and ordered."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import format_values

Texts = Iterable[str | None]


@dataclass
class ParsedEdges:
    """Edges, where a null parent marks a top node, and how the file was `read_as`.

    `errors` stop the reading, and `cautions` do not. `aliases` are other ids of nodes.
    """

    children: pa.Array
    parents: pa.Array
    read_as: str
    named: list[pa.Table] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    @staticmethod
    def of(edges: Iterable[tuple[str, str | None]], read_as: str) -> ParsedEdges:
        """From (child, parent) pairs."""
        children, parents = [], []
        for child, parent in edges:
            children.append(child)
            parents.append(parent)
        return ParsedEdges(pa.array(children, pa.string()), pa.array(parents, pa.string()), read_as)

    def declare(self, nodes: pa.Array) -> ParsedEdges:
        """Add `nodes`, which are top nodes unless an edge gives them a parent."""
        self.children = pa.concat_arrays([self.children, nodes])
        self.parents = pa.concat_arrays([self.parents, pa.nulls(len(nodes), pa.string())])
        return self

    def name(self, nodes: Texts, names: Texts) -> ParsedEdges:
        """Give nodes their names. Of a node's several, the last counts."""
        pairs = pa.table({"node": _array(nodes), "name": _array(names)})
        self.named.append(pairs.filter(pc.not_equal(pairs["name"], "")))
        return self

    def names_of(self, ids: np.ndarray) -> np.ndarray:
        """A node without a name is named by its id, and one with several adds a caution."""
        if not self.named:
            return ids
        found = own = pa.array(ids, pa.string())
        for pairs in self.named:
            nodes, names = (column.combine_chunks() for column in pairs.columns)
            at = pc.index_in(nodes, own)
            names, at = names.filter(at.is_valid()), at.drop_null().to_numpy()
            last = np.full(len(own), -1)
            last[at] = np.arange(len(at))
            found = pc.coalesce(names.take(pa.array(last, mask=last < 0)), found)
            earlier = np.flatnonzero(last[at] != np.arange(len(at)))
            differs = pc.not_equal(names.take(earlier), found.take(at[earlier]))
            if renamed := pc.unique(own.take(at[earlier]).filter(differs)):
                self.cautions.append(
                    f"{len(renamed):,} id(s) have more than one name, and keep the last: "
                    f"{format_values(renamed[:9].to_pylist())}. If they differ, give each its own id."
                )
        return found.to_numpy(zero_copy_only=False)


def _array(texts: Texts) -> pa.Array:
    return texts if isinstance(texts, pa.Array) else pa.array(list(texts), pa.string())
