"""`ParsedEdges`, the result of every reader: edges that are not yet checked or ordered."""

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
    """The edges that a reader parsed, with the names, aliases and problems that it found.

    The `add_*` methods change the object and return it, so that calls can be chained.

    Attributes
    ----------
    children, parents : pyarrow.StringArray of shape (n_edges,)
        The ids at the ends of each edge. A null parent declares a node without giving it a parent.
    read_as : str
        A description of the format for the user, which can follow the words "read as".
    name_tables : list of pyarrow.Table
        Tables of `node,name`. Later tables override earlier ones.
    description_tables, synonym_tables : list of pyarrow.Table
        Tables of `node,text`.
    aliases : dict of str to str
        Other ids of nodes, each with the id that it stands for.
    unusable_ids : dict of str to str
        Ids that stand for no single node, each with a reason that can follow "the label is".
    errors : list of str
        Problems for which the source is refused. They are collected, to be reported together.
    cautions : list of str
        Problems that become warnings.
    """

    children: pa.Array
    parents: pa.Array
    read_as: str
    name_tables: list[pa.Table] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    description_tables: list[pa.Table] = field(default_factory=list)
    synonym_tables: list[pa.Table] = field(default_factory=list)
    unusable_ids: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def from_pairs(edges: Iterable[tuple[str, str | None]], read_as: str) -> ParsedEdges:
        """Build from (child, parent) pairs."""
        children, parents = [], []
        for child, parent in edges:
            children.append(child)
            parents.append(parent)
        return ParsedEdges(pa.array(children, pa.string()), pa.array(parents, pa.string()), read_as)

    def add_nodes(self, nodes: pa.Array) -> ParsedEdges:
        """Declare nodes, which are top nodes unless an edge gives them a parent."""
        self.children = pa.concat_arrays([self.children, nodes])
        self.parents = pa.concat_arrays([self.parents, pa.nulls(len(nodes), pa.string())])
        return self

    def add_names(self, nodes: Texts, names: Texts) -> ParsedEdges:
        """Name some nodes. Empty names are ignored, and a later name replaces an earlier one."""
        pairs = pa.table({"node": _to_arrow(nodes), "name": _to_arrow(names)})
        self.name_tables.append(pairs.filter(pc.not_equal(pairs["name"], "")))
        return self

    def add_descriptions(self, nodes: Texts, texts: Texts) -> ParsedEdges:
        """Give some nodes a definition or a note. A node may repeat; empty texts are ignored."""
        self.description_tables.append(_text_table(nodes, texts))
        return self

    def add_synonyms(self, nodes: Texts, texts: Texts) -> ParsedEdges:
        """Give some nodes another name. A node may repeat; empty texts are ignored."""
        self.synonym_tables.append(_text_table(nodes, texts))
        return self

    def resolve_names(self, ids: np.ndarray) -> np.ndarray:
        """Return the name of each id, or the id itself if it has none.

        Adds a caution if one table gives a node different names.
        """
        if not self.name_tables:
            return ids
        node_ids = pa.array(ids, pa.string())
        resolved = node_ids
        for pairs in self.name_tables:
            nodes, names = (column.combine_chunks() for column in pairs.columns)
            node_of_row = pc.index_in(nodes, node_ids)
            names = names.filter(node_of_row.is_valid())
            node_of_row = node_of_row.drop_null().to_numpy()
            last_row = np.full(len(node_ids), -1)  # the last row that names each node
            last_row[node_of_row] = np.arange(len(node_of_row))
            resolved = pc.coalesce(names.take(pa.array(last_row, mask=last_row < 0)), resolved)
            earlier_rows = np.flatnonzero(last_row[node_of_row] != np.arange(len(node_of_row)))
            differs = pc.not_equal(
                names.take(earlier_rows), resolved.take(node_of_row[earlier_rows])
            )
            if renamed := pc.unique(node_ids.take(node_of_row[earlier_rows]).filter(differs)):
                self.cautions.append(
                    f"{len(renamed):,} id(s) have more than one name, and keep the last: "
                    f"{format_values(renamed[:9].to_pylist())}. If they differ, give each its own "
                    "id."
                )
        return resolved.to_numpy(zero_copy_only=False)


def _text_table(nodes: Texts, texts: Texts) -> pa.Table:
    trimmed = pc.utf8_trim_whitespace(_to_arrow(texts))
    return pa.table({"node": _to_arrow(nodes), "text": trimmed}).filter(pc.not_equal(trimmed, ""))


def _to_arrow(texts: Texts) -> pa.Array:
    return texts if isinstance(texts, pa.Array) else pa.array(list(texts), pa.string())
