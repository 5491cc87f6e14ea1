"""The taxonomy: a rooted tree or DAG of string ids, held in arrays."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy import sparse

from hierspark.errors import InputError
from hierspark.options.base import specs
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.ordering import order_edges
from hierspark.taxonomy.paths import PATH_SEPARATOR
from hierspark.taxonomy.spelling import spell


@dataclass(frozen=True, eq=False, repr=False)
class Taxonomy:
    """An immutable hierarchy of labels. Make one with `read` or `from_edges`.

    Nodes are numbered parents first, from the root at 0. On a tree the order is preorder with
    siblings sorted by id, so a subtree is a range. Methods take and return these indices; `index`
    and `ids` translate.

    Attributes
    ----------
    ids, names : arrays of str
    edges : sparse boolean matrix whose row v holds the parents of v
    depth : the length of the longest path from the root to each node
    root_added : whether the root was added above several top nodes
    aliases : other ids by which labels may name a node, such as an OBO ``alt_id``
    """

    ids: np.ndarray
    names: np.ndarray
    edges: sparse.csr_matrix
    depth: np.ndarray
    root_added: bool
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        edges = self.edges
        for array in (self.ids, self.names, self.depth, edges.data, edges.indices, edges.indptr):
            _read_only(array)

    @staticmethod
    def read(source: Any, **options: Any) -> Taxonomy:
        """Read a taxonomy of any kind, which is detected from its contents.

        Parameters
        ----------
        source
            A path, on this machine or wherever the running Spark reads; ``"table:NAME"``; a
            file's bytes; or a Spark, pandas or Arrow table.
        names
            A ``node,name`` table that names the nodes.
        format, id_col, parent_col, name_col, path_col, level_cols, sheet, path_separator, part_of
            Overrides of the detection, as the jobs' flags ``--taxonomy-format`` and so on.
        null
            What a parent or level column holds for none, such as ``"0"`` or ``"NULL"``.
        """
        from hierspark.taxonomy.readers import reading

        known = specs(TaxonomyOptions)
        full = {f"taxonomy_{k}" if f"taxonomy_{k}" in known else k: v for k, v in options.items()}
        return reading.read(source, TaxonomyOptions.of(full)).told()

    @staticmethod
    def from_edges(
        edges: Iterable[tuple[Any, Any]], names: Mapping[Any, str] | None = None
    ) -> Taxonomy:
        """Build from (child, parent) pairs; a top node's parent is None.

        >>> Taxonomy.from_edges([("jazz", "music"), ("music", None), ("sport", None)]).ids.tolist()
        ['ALL', 'music', 'jazz', 'sport']
        """
        pairs = [(spell(child), spell(parent) or None) for child, parent in edges]
        return Taxonomy.from_arrow(
            pa.array([child for child, _ in pairs], pa.string()),
            pa.array([parent for _, parent in pairs], pa.string()),
            {spell(node) or "": name for node, name in (names or {}).items()},
        )

    @staticmethod
    def from_arrow(children: pa.Array, parents: pa.Array, names: Mapping[str, str]) -> Taxonomy:
        """As `from_edges`, from two string arrays. A node without a name is named by its id."""
        if children.null_count or pc.index(children, "").as_py() >= 0:
            raise InputError("The taxonomy has an edge with an empty child. Give every node an id.")
        graph = order_edges(children, parents)
        ids = graph.ids.to_numpy(zero_copy_only=False)
        named = np.array([names.get(node) or node for node in ids], object) if names else ids
        return Taxonomy(ids, named, graph.edges, graph.depth, graph.root_added)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, node_id: object) -> bool:
        return node_id in self._indices

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Taxonomy) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        shape = "tree" if self.is_tree else "DAG"
        return f"<Taxonomy: {shape} of {len(self):,} nodes, depth {self.depth.max()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Executors get the defining arrays only, and rebuild what they use of the rest.
        return Taxonomy, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the ids and edges. Names and the order of the file do not change it."""
        encoded = [node.encode() for node in self.ids]
        digest = hashlib.sha256()
        for numbers in (
            [len(self)],
            list(map(len, encoded)),
            self.edges.indptr,
            self.edges.indices,
        ):
            digest.update(np.asarray(numbers, "<i8").tobytes())
        digest.update(b"".join(encoded))
        return digest.hexdigest()[:32]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {node: index for index, node in enumerate(self.ids)}

    def index(self, node_id: str) -> int:
        """The index of the node with this id."""
        if node_id not in self:
            raise InputError(f"The taxonomy has no node {node_id!r}. Its ids are in `.ids`.")
        return self._indices[node_id]

    @property
    def is_tree(self) -> bool:
        """Whether no node has several parents."""
        return bool(self.edges.nnz == len(self) - 1)

    @cached_property
    def parent(self) -> np.ndarray:
        """Each node's parent, or its first parent on a DAG. The root is its own."""
        return _read_only(np.insert(self.edges.indices[self.edges.indptr[1:-1]], 0, 0))

    @cached_property
    def child_edges(self) -> sparse.csr_matrix:
        """A sparse boolean matrix whose row v holds the children of v."""
        return self.edges.T.tocsr()

    @cached_property
    def is_leaf(self) -> np.ndarray:
        """Whether each node has no children."""
        return _read_only(np.diff(self.child_edges.indptr) == 0)

    @cached_property
    def levels(self) -> tuple[np.ndarray, ...]:
        """The nodes at each depth, from the root down."""
        by_depth = _read_only(np.argsort(self.depth, kind="stable"))
        return tuple(np.split(by_depth, np.cumsum(np.bincount(self.depth))[:-1]))

    @cached_property
    def subtree_end(self) -> np.ndarray:
        """On a tree, the subtree of v is ``range(v, subtree_end[v])``."""
        self.require_tree("A subtree as a range")
        end = np.arange(1, len(self) + 1, dtype=np.int32)
        for level in reversed(self.levels):
            np.maximum.at(end, self.parent[level], end[level])
        return _read_only(end)

    def parents(self, node: int) -> np.ndarray:
        """The nodes directly above `node`."""
        return self.edges[node].indices

    def children(self, node: int) -> np.ndarray:
        """The nodes directly below `node`."""
        return self.child_edges[node].indices

    def ancestors(self, node: int) -> np.ndarray:
        """`node` and all above it, from the root down."""
        return self.closure([node]).indices

    def subtree(self, node: int) -> np.ndarray:
        """`node` and all below it, in index order."""
        return _reachable(self._singletons([node]), self.child_edges).indices

    def closure(self, nodes: ArrayLike) -> sparse.csr_matrix:
        """A sparse boolean matrix whose row i holds ``nodes[i]`` and its ancestors, in order."""
        if not self.is_tree:
            return _reachable(self._singletons(nodes), self.edges)
        node = np.asarray(nodes, np.int32)
        offsets = np.concatenate([[0], np.cumsum(self.depth[node] + 1)])
        members = np.zeros(offsets[-1], np.int32)
        slot = offsets[1:] - 1
        while len(node):
            members[slot] = node
            below_root = node > 0
            node, slot = self.parent[node[below_root]], slot[below_root] - 1
        shape = (len(offsets) - 1, len(self))
        return sparse.csr_matrix((np.ones(len(members), bool), members, offsets), shape)

    def close(self, sets: sparse.csr_matrix) -> sparse.csr_matrix:
        """Each row of a sparse boolean matrix of nodes, with all their ancestors."""
        return _reachable(sets, self.edges)

    def lowest_common_ancestor(self, first: ArrayLike, second: ArrayLike) -> np.ndarray:
        """On a tree, the deepest node above or at both; arrays are paired by broadcasting."""
        self.require_tree("A unique lowest common ancestor")
        common, other = np.minimum(first, second), np.maximum(first, second)
        while (apart := other >= self.subtree_end[common]).any():
            common = np.where(apart, self.parent[common], common)
        return common

    def path(self, node: int) -> str:
        """The names from the top down to `node`, through first parents, without an added root."""
        names = [self.names[node]]
        while node > 0:
            node = self.parent[node]
            if node > 0 or not self.root_added:
                names.append(self.names[node])
        return PATH_SEPARATOR.join(reversed(names))

    def require_tree(self, what: str) -> None:
        """Refuse a DAG, for `what` has no meaning there."""
        if not self.is_tree:
            node = int(np.diff(self.edges.indptr).argmax())
            parents = " and ".join(map(repr, self.ids[self.parents(node)]))
            raise InputError(
                f"{what} needs a tree, but {self.ids[node]!r} has the parents {parents}. "
                "Keep one parent for each node."
            )

    def _singletons(self, nodes: ArrayLike) -> sparse.csr_matrix:
        members = np.asarray(nodes, np.int32)
        rows = len(members)
        return sparse.csr_matrix(
            (np.ones(rows, bool), members, np.arange(rows + 1)), (rows, len(self))
        )


def _reachable(sets: sparse.csr_matrix, edges: sparse.csr_matrix) -> sparse.csr_matrix:
    """Each row of `sets` with all that `edges` lead to from it."""
    frontier = sets
    while frontier.nnz:
        frontier = (frontier @ edges) > sets
        sets = sets + frontier
    sets.sort_indices()
    return sets


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
