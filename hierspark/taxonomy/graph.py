"""The `Taxonomy` class: a rooted tree or DAG (directed acyclic graph) of labels, held in arrays.

A node has an *id*, the string by which files and labels refer to it, and an *index*, its position
in the arrays. hierspark computes with indices, and accepts ids for the convenience of users.
"""

from __future__ import annotations

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, wraps
from numbers import Real
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy import sparse

from hierspark.compute.csr import from_arrays
from hierspark.compute.reachability import reachable
from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.options.base import specs
from hierspark.options.naming import python_names
from hierspark.options.taxonomy import Format, TaxonomyOptions
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.node_texts import NodeTexts
from hierspark.taxonomy.ordering import order_edges
from hierspark.taxonomy.paths import PATH_SEPARATOR
from hierspark.taxonomy.spelling import spell

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame

# The keyword of `Taxonomy.read` for each option: `id_col` for `taxonomy_id_col`.
_READ_KEYWORDS = {name: name.removeprefix("taxonomy_") for name in specs(TaxonomyOptions)}
_P = ParamSpec("_P")


def _accept_option_names(read: Callable[_P, Taxonomy]) -> Callable[_P, Taxonomy]:
    """Let `read` also take each keyword under its option's name, such as `taxonomy_id_col`."""

    @wraps(read)
    def wrapper(*args: Any, **kwargs: Any) -> Taxonomy:
        return read(*args, **{_READ_KEYWORDS.get(key, key): value for key, value in kwargs.items()})

    return wrapper


@dataclass(frozen=True, eq=False, repr=False)
class Taxonomy:
    """An immutable hierarchy of labels: a tree, or a DAG if some node has several parents.

    Create one with `Taxonomy.read` or `Taxonomy.from_edges`.

    Every node has an **id**, which is a string, and an **index**, which is its position in `ids`
    and in the other arrays. The root has the index 0, and parents come before their children. On a
    tree the order is preorder with siblings sorted by id, so each subtree is a range of indices.

    Methods take a node in either form, and return nodes in the same form: ids for a string, and
    indices for an integer. A string may also be a unique name or a path, as a label may. An integer
    is always an index, so pass a numeric id as a string: `"11"`, not `11`. A negative index counts
    from the end. An unknown string or an index out of range raises `InputError`.

    `len(taxonomy)` counts the nodes, and `node_id in taxonomy` tests for an exact id. Two
    taxonomies are equal if they have the same ids and edges.

    Attributes
    ----------
    ids : ndarray of str, shape (n_nodes,)
        The id of each node.
    names : ndarray of str, shape (n_nodes,)
        The display name of each node, or its id if it has none. Names need not be unique.
    edges : sparse matrix of bool, shape (n_nodes, n_nodes)
        `edges[child, parent]` is true for each edge.
    depth : ndarray of int, shape (n_nodes,)
        The number of edges on the longest path from the root to each node.
    root_added : bool
        Whether the source had several top nodes, so that a root, `"ALL"`, was added above them.
    aliases : dict of str to str
        Other ids that labels may use, each with the id that it stands for: an OBO `alt_id`, a
        replaced id, or in RDF a notation or a local name.
    unusable_ids : dict of str to str
        Ids that stand for no single node, each with the reason, such as `"obsolete; consider X:2"`.
    descriptions, synonyms : mapping of str to tuple of str
        The definitions and the other names that the source gives, by id. Nodes without any are
        absent. They stay on the driver: a taxonomy that is pickled or stored has none.

    Examples
    --------
    >>> from hierspark import Taxonomy
    >>> taxonomy = Taxonomy.from_edges(
    ...     [("10", None), ("11", "10"), ("12", "10"), ("20", None)],
    ...     names={"10": "Music", "11": "Jazz", "12": "Rock", "20": "Sport"},
    ... )
    >>> taxonomy
    <Taxonomy: tree of 5 nodes, depth 2>
    >>> taxonomy.ids.tolist()
    ['ALL', '10', '11', '12', '20']
    >>> taxonomy.path("11")
    'Music > Jazz'

    An id or a name gives ids, and an index gives indices:

    >>> taxonomy.children("10").tolist(), taxonomy.children("Music").tolist()
    (['11', '12'], ['11', '12'])
    >>> taxonomy.children(1).tolist()
    [2, 3]

    The arrays are looked up by index:

    >>> int(taxonomy.depth[taxonomy.index("11")])
    2
    """

    ids: np.ndarray
    names: np.ndarray
    edges: sparse.csr_matrix
    depth: np.ndarray
    root_added: bool
    aliases: Mapping[str, str] = field(default_factory=dict)
    unusable_ids: Mapping[str, str] = field(default_factory=dict)
    descriptions: Mapping[str, tuple[str, ...]] = field(default_factory=NodeTexts)
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=NodeTexts)

    def __post_init__(self) -> None:
        edges = self.edges
        for array in (self.ids, self.names, self.depth, edges.data, edges.indices, edges.indptr):
            _read_only(array)

    @staticmethod
    @_accept_option_names
    @python_names(taxonomy="source", **_READ_KEYWORDS)
    def read(
        source: str | os.PathLike[str] | bytes | DataFrame | pd.DataFrame | pa.Table,
        *,
        names: str | os.PathLike[str] | None = None,
        format: Format | None = None,
        id_col: str | int | None = None,
        parent_col: str | int | None = None,
        name_col: str | int | None = None,
        path_col: str | int | None = None,
        level_cols: str | Sequence[str | int] = (),
        null: str | int | None = None,
        sheet: str | None = None,
        language: str | None = None,
        path_separator: str | None = None,
        part_of: bool = False,
        encoding: str | None = None,
    ) -> Taxonomy:
        r"""Read a taxonomy from a file or a table, detecting its format from the contents.

        Most sources need no keywords. A guess gives a warning, and an ambiguous source gives an
        error, each naming the keyword to set. Give a column by its header or its number, from 1.

        The names of the jobs' options are accepted too: `taxonomy_id_col` for `id_col`, and so on.

        Parameters
        ----------
        source : str, path, bytes or DataFrame
            A path on this machine or wherever the running Spark session reads; `"table:NAME"` for
            a catalog table; the bytes of a file; or a Spark, pandas or Arrow table.
        names : str or path, optional
            A second table, with the columns `node,name`, that names the nodes.
        format : str, optional
            The format, if detection fails: `"edges"`, `"parent-child"`, `"child-parent"`,
            `"children"`, `"paths"`, `"levels"`, `"codes"`, `"outline"`, `"json"`, `"yaml"`, `"obo"`
            or `"arff"`. In RDF that has both concepts and classes, `"skos"` or `"owl"` chooses.
        id_col : str or int, optional
            The column of ids or codes.
        parent_col : str or int, optional
            The column of parents.
        name_col : str or int, optional
            The column of names.
        path_col : str or int, optional
            The column of paths, such as `Music > Jazz`.
        level_cols : list of str or int, optional
            The column of each level, from the top. One string may list them with commas.
        null : str or int, optional
            The value that means "none" in the parent or level columns, such as `"0"` or `"NULL"`.
        sheet : str, optional
            The sheet to read, if several sheets of a workbook hold a taxonomy.
        language : str, optional
            The language of the names, such as `"de"` or `"pt-BR"`, if the source has several. By
            default it is English, or else the language that the source uses most.
        path_separator : str, optional
            The text between the names of a path. By default it is detected.
        part_of : bool, default False
            In an OBO or OWL file, whether to follow `part_of` links as well as `is_a`.
        encoding : str, optional
            The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.

        Returns
        -------
        Taxonomy
            The taxonomy. Where the source has no ids, the id of a node is its path.

        Raises
        ------
        InputError
            If the source cannot be read or is not a valid taxonomy. The message lists all problems.

        Examples
        --------
        >>> from pathlib import Path
        >>> from hierspark import Taxonomy
        >>> _ = Path("taxonomy.csv").write_text("id,parent,name\n1,,Music\n2,1,Jazz\n")
        >>> Taxonomy.read("taxonomy.csv").path("2")
        'Music > Jazz'

        From a table with a column for each level:

        >>> import pandas as pd
        >>> df = pd.DataFrame({"floor": ["Men", "Men"], "rack": ["Hats", "Shoes"]})
        >>> Taxonomy.read(df, level_cols=["floor", "rack"]).ids.tolist()
        ['Men', 'Men > Hats', 'Men > Shoes']
        """
        arguments = locals()
        options = {name: arguments[keyword] for name, keyword in _READ_KEYWORDS.items()}

        from hierspark.taxonomy.readers import reading  # which imports this module

        # The caller is two frames further up than usual, because of the decorators.
        return reading.read(source, TaxonomyOptions(**options)).told(stacklevel=5)

    @staticmethod
    def from_edges(
        edges: Iterable[tuple[Any, Any]], names: Mapping[Any, str] | None = None
    ) -> Taxonomy:
        """Build a taxonomy from (child, parent) pairs.

        Parameters
        ----------
        edges : iterable of (child, parent)
            The ids at the two ends of each edge, in any order. The parent of a top node is `None`.
            Numbers become strings: both `7` and `7.0` give the id `"7"`.
        names : dict, optional
            The name of each id. A node without a name is named by its id.

        Returns
        -------
        Taxonomy
            The taxonomy, with the root `"ALL"` added if there are several top nodes.

        Raises
        ------
        InputError
            If there are no edges, a child is empty, or the edges form a cycle.

        Examples
        --------
        >>> from hierspark import Taxonomy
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
        """Build a taxonomy from two Arrow arrays, which is faster than `from_edges` for many edges.

        Parameters
        ----------
        children : pyarrow.StringArray of shape (n_edges,)
            The id of the child of each edge.
        parents : pyarrow.StringArray of shape (n_edges,)
            The id of the parent of each edge, or null for a top node.
        names : dict of str to str
            The name of each id. A node without a name is named by its id.

        Returns
        -------
        Taxonomy
            The taxonomy, with the root `"ALL"` added if there are several top nodes.

        Examples
        --------
        >>> import pyarrow as pa
        >>> from hierspark import Taxonomy
        >>> Taxonomy.from_arrow(pa.array(["music", "jazz"]), pa.array([None, "music"]), {})
        <Taxonomy: tree of 2 nodes, depth 1>
        """
        if children.null_count or pc.index(children, "").as_py() >= 0:
            raise InputError("The taxonomy has an edge with an empty child. Give every node an id.")
        graph = order_edges(children, parents)
        ids = graph.ids.to_numpy(zero_copy_only=False)
        node_names = np.array([names.get(node) or node for node in ids], object) if names else ids
        return Taxonomy(ids, node_names, graph.edges, graph.depth, graph.root_added)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, node_id: object) -> bool:
        return node_id in self._index_by_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Taxonomy) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        shape = "tree" if self.is_tree else "DAG"
        return f"<Taxonomy: {shape} of {len(self):,} nodes, depth {self.depth.max()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Cached properties are not pickled: an executor recomputes those that it uses. Nor are
        # descriptions and synonyms, which may be many times the size of the rest.
        graph = self.ids, self.names, self.edges, self.depth, self.root_added
        return Taxonomy, (*graph, self.aliases, self.unusable_ids)

    def __deepcopy__(self, memo: object = None) -> Taxonomy:
        return self  # it is immutable, and a copy through `__reduce__` would lose the texts

    __copy__ = __deepcopy__

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the ids and edges, as 32 hexadecimal digits.

        Stored outputs record it, to detect a different taxonomy. It does not depend on the names
        or on the order of the source's rows.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> plain = Taxonomy.from_edges([("jazz", "music")])
        >>> named = Taxonomy.from_edges([("jazz", "music")], names={"jazz": "Jazz"})
        >>> plain.fingerprint == named.fingerprint
        True
        """
        encoded_ids = [node.encode() for node in self.ids]
        id_lengths = list(map(len, encoded_ids))
        digest = hashlib.sha256()
        for numbers in ([len(self)], id_lengths, self.edges.indptr, self.edges.indices):
            digest.update(np.asarray(numbers, "<i8").tobytes())
        digest.update(b"".join(encoded_ids))
        return digest.hexdigest()[:32]

    @property
    def is_tree(self) -> bool:
        """Whether every node but the root has exactly one parent.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> Taxonomy.from_edges([("opera", "music"), ("opera", "theatre")]).is_tree
        False
        """
        return bool(self.edges.nnz == len(self) - 1)

    @cached_property
    def parent(self) -> np.ndarray:
        """The index of each node's parent, as an array of shape (n_nodes,).

        The root is its own parent. On a DAG this is the parent with the lowest index; `parents`
        returns them all.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("music", "arts"), ("jazz", "music")])
        >>> taxonomy.ids.tolist(), taxonomy.parent.tolist()
        (['arts', 'music', 'jazz'], [0, 0, 1])
        """
        return _read_only(np.insert(self.edges.indices[self.edges.indptr[1:-1]], 0, 0))

    @cached_property
    def child_edges(self) -> sparse.csr_matrix:
        """The transpose of `edges`: a sparse matrix whose row v marks the children of node v.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
        >>> taxonomy.child_edges.getnnz(axis=1).tolist()  # the number of children
        [2, 0, 0]
        """
        return self.edges.T.tocsr()

    @cached_property
    def is_leaf(self) -> np.ndarray:
        """Whether each node has no children, as a boolean array of shape (n_nodes,).

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
        >>> taxonomy.ids[taxonomy.is_leaf].tolist()
        ['jazz', 'rock']
        """
        return _read_only(np.diff(self.child_edges.indptr) == 0)

    @cached_property
    def levels(self) -> tuple[np.ndarray, ...]:
        """The indices of the nodes at each depth: one array for each depth, from the root down.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
        >>> [taxonomy.ids[level].tolist() for level in taxonomy.levels]
        [['music'], ['jazz', 'rock']]
        """
        by_depth = _read_only(np.argsort(self.depth, kind="stable"))
        return tuple(np.split(by_depth, np.cumsum(np.bincount(self.depth))[:-1]))

    @cached_property
    def subtree_end(self) -> np.ndarray:
        """The exclusive end of each node's subtree, as an array of shape (n_nodes,).

        The subtree of node v is `range(v, subtree_end[v])`. On a DAG this raises `InputError`.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
        >>> taxonomy.subtree_end.tolist()
        [3, 2, 3]
        """
        self.require_tree("A subtree as a range")
        end = np.arange(1, len(self) + 1, dtype=np.int32)
        for level in reversed(self.levels):
            np.maximum.at(end, self.parent[level], end[level])
        return _read_only(end)

    def index(self, node_id: str) -> int:
        """Return the index of a node.

        Parameters
        ----------
        node_id : str
            The node's id. As with a label, an alias, a unique name or a path also works, and one
            that differs only in letter case, outer spaces or leading zeros works with a warning.

        Returns
        -------
        int
            The node's position in `ids` and in the other arrays.

        Raises
        ------
        InputError
            If no node matches, or several do.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("11", "10")], names={"10": "Music", "11": "Jazz"})
        >>> taxonomy.index("11"), taxonomy.index("Jazz"), taxonomy.index("Music > Jazz")
        (1, 1, 1)
        """
        if not isinstance(node_id, str):
            raise InputError(f"The taxonomy has no node {node_id!r}. Pass an id as a string.")
        if node_id in self._index_by_id:
            return self._index_by_id[node_id]
        return self._match(str(node_id))

    def parents(self, node: int | str) -> np.ndarray:
        """Return the nodes directly above a node.

        Parameters
        ----------
        node : str or int
            An id, unique name or path; or an index.

        Returns
        -------
        ndarray of shape (n_parents,)
            Ids if `node` is a string, and otherwise indices. The root has no parents.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("opera", "music"), ("opera", "theatre")])
        >>> taxonomy.parents("opera").tolist()
        ['music', 'theatre']
        """
        return self._in_form_of(node, self.edges[self._to_indices(node)].indices)

    def children(self, node: int | str) -> np.ndarray:
        """Return the nodes directly below a node.

        Parameters
        ----------
        node : str or int
            An id, unique name or path; or an index.

        Returns
        -------
        ndarray of shape (n_children,)
            Ids if `node` is a string, and otherwise indices.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
        >>> taxonomy.children("music").tolist()
        ['jazz', 'rock']
        >>> taxonomy.children(0).tolist()
        [1, 2]
        """
        return self._in_form_of(node, self.child_edges[self._to_indices(node)].indices)

    def ancestors(self, node: int | str) -> np.ndarray:
        """Return a node and all the nodes above it, from the root down.

        Parameters
        ----------
        node : str or int
            An id, unique name or path; or an index.

        Returns
        -------
        ndarray of shape (n_ancestors,)
            Ids if `node` is a string, and otherwise indices. The last is the node itself.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("music", "arts"), ("jazz", "music")])
        >>> taxonomy.ancestors("jazz").tolist()
        ['arts', 'music', 'jazz']
        """
        return self._in_form_of(node, self.closure([self._to_index(node)]).indices)

    def subtree(self, node: int | str) -> np.ndarray:
        """Return a node and all the nodes below it, in index order.

        Parameters
        ----------
        node : str or int
            An id, unique name or path; or an index.

        Returns
        -------
        ndarray of shape (n_descendants,)
            Ids if `node` is a string, and otherwise indices. The first is the node itself.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("music", "arts"), ("jazz", "music")])
        >>> taxonomy.subtree("music").tolist()
        ['music', 'jazz']
        """
        start = self._one_hot([self._to_index(node)])
        return self._in_form_of(node, reachable(start, self.child_edges, -self.depth).indices)

    def path(self, node: int | str) -> str:
        """Return the names from the top of the taxonomy down to a node.

        Parameters
        ----------
        node : str or int
            An id, unique name or path; or an index.

        Returns
        -------
        str
            The names, joined by `" > "`. An added root is left out. On a DAG the path goes through
            each node's first parent.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("11", "10")], names={"10": "Music", "11": "Jazz"})
        >>> taxonomy.path("11")
        'Music > Jazz'
        """
        index = self._to_index(node)
        names = [self.names[index]]
        while index > 0:
            index = self.parent[index]
            if index > 0 or not self.root_added:
                names.append(self.names[index])
        return PATH_SEPARATOR.join(reversed(names))

    def lowest_common_ancestor(self, first: ArrayLike, second: ArrayLike) -> Any:
        """Return the deepest node whose subtree holds both nodes, for one pair or for many.

        Parameters
        ----------
        first, second : str, int or array-like
            Nodes, as ids, unique names or paths; or as indices. Arrays are paired by broadcasting.

        Returns
        -------
        str, int or ndarray
            Ids if either argument holds a string, and otherwise indices.

        Raises
        ------
        InputError
            If the taxonomy is a DAG, where there may be several such nodes.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("ski", "sport")])
        >>> taxonomy.lowest_common_ancestor("jazz", "rock")
        'music'
        >>> taxonomy.lowest_common_ancestor("jazz", ["jazz", "rock", "ski"]).tolist()
        ['jazz', 'music', 'ALL']
        """
        self.require_tree("A unique lowest common ancestor")
        pair = self._to_indices(first), self._to_indices(second)
        # In preorder, climb from the earlier node until its subtree reaches the later one.
        ancestor, later = np.minimum(*pair), np.maximum(*pair)
        while (is_outside := later >= self.subtree_end[ancestor]).any():
            ancestor = np.where(is_outside, self.parent[ancestor], ancestor)
        return self.ids[ancestor] if _has_strings(first) or _has_strings(second) else ancestor

    def closure(self, nodes: ArrayLike) -> sparse.csr_matrix:
        """Mark each of some nodes and its ancestors in a row of an indicator matrix.

        Parameters
        ----------
        nodes : array-like of shape (n_rows,)
            Ids, unique names or paths; or indices.

        Returns
        -------
        sparse matrix of bool, shape (n_rows, n_nodes)
            Row i marks `nodes[i]` and its ancestors, with sorted indices. The columns follow `ids`.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
        >>> taxonomy.ids.tolist()
        ['music', 'jazz', 'rock']
        >>> taxonomy.closure(["rock", "music"]).toarray().tolist()
        [[True, False, True], [True, False, False]]
        """
        current = np.array(self._to_indices(nodes), np.int32, ndmin=1)
        if current.ndim > 1:
            raise InputError(
                "closure() takes a flat list of nodes. For sets of nodes, use close()."
            )
        if not self.is_tree:
            return reachable(self._one_hot(current), self.edges, self.depth)
        if len(current) == 1:  # as in predicting one row, where whole arrays would only cost time
            path = [int(current[0])]
            while path[-1]:
                path.append(int(self.parent[path[-1]]))
            members, offsets = np.array(path[::-1], np.int32), np.array([0, len(path)])
            return from_arrays(np.ones(len(path), bool), members, offsets, len(self))
        # Fill each row from its end, moving all the nodes up by one level in each round.
        offsets = np.concatenate([[0], np.cumsum(self.depth[current] + 1)])
        members = np.zeros(offsets[-1], np.int32)
        position = offsets[1:] - 1
        while len(current):
            members[position] = current
            below_root = current > 0
            current, position = self.parent[current[below_root]], position[below_root] - 1
        shape = (len(offsets) - 1, len(self))
        return sparse.csr_matrix((np.ones(len(members), bool), members, offsets), shape)

    def close(self, sets: sparse.csr_matrix | Iterable[Iterable[int | str]]) -> sparse.csr_matrix:
        """Add the ancestors of their members to sets of nodes.

        Parameters
        ----------
        sets : sparse matrix of bool, shape (n_rows, n_nodes), or list of lists
            The members of each set: as a row of an indicator matrix, or as a list of ids, unique
            names, paths or indices.

        Returns
        -------
        sparse matrix of bool, shape (n_rows, n_nodes)
            Row i marks the members of set i and their ancestors. The columns follow `ids`.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("ski", "sport")])
        >>> closed = taxonomy.close([["jazz", "ski"], ["rock"]])
        >>> [taxonomy.ids[row.indices].tolist() for row in closed]
        [['ALL', 'music', 'jazz', 'sport', 'ski'], ['ALL', 'music', 'rock']]
        """
        members = sets if sparse.issparse(sets) else self._multi_hot(sets)
        return reachable(members, self.edges, self.depth)

    def require_tree(self, what: str) -> None:
        """Raise `InputError` if the taxonomy is a DAG, naming a node with several parents.

        Parameters
        ----------
        what : str
            The operation that needs a tree. It starts the message.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> Taxonomy.from_edges([("opera", "music"), ("opera", "theatre")]).require_tree("A plot")
        Traceback (most recent call last):
        hierspark.errors.InputError: A plot needs a tree, but 'opera' has the parents 'music' and...
        """
        if not self.is_tree:
            node = int(np.diff(self.edges.indptr).argmax())
            parents = " and ".join(map(repr, self.ids[self.parents(node)]))
            raise InputError(
                f"{what} needs a tree, but {self.ids[node]!r} has the parents {parents}. "
                "Keep one parent for each node."
            )

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {node: index for index, node in enumerate(self.ids)}

    @cached_property
    def _matcher(self) -> LabelMatcher:
        return LabelMatcher(self)

    def _match(self, label: str) -> int:
        """Return the index of the node that a string other than an id refers to."""
        matches = self._matcher.match([label])
        index = int(matches.nodes[0])
        if index == NO_NODE:
            reason = self._matcher.reason(label)
            if reason.startswith("ambiguous"):
                raise InputError(f"{label!r} is {reason}. Pass the node's id or its whole path.")
            if reason.startswith("obsolete"):
                raise InputError(f"{label!r} is {reason}. Pass the id of a current node.")
            nearest = self._matcher.nearest(label)
            hint = (
                f"Did you mean {format_values(nearest)}?" if nearest else "Its ids are in `.ids`."
            )
            raise InputError(f"The taxonomy has no node {label!r}. {hint}")
        if matches.corrected[0]:
            message = f"{label!r} matches no node exactly, and was read as {self.ids[index]!r}."
            warnings.warn(message, HiersparkWarning, stacklevel=3)
        return index

    def _to_index(self, node: Any) -> int:
        """Return the index of one node. A negative index counts from the end, as in a list."""
        if isinstance(node, str):
            return self.index(node)
        if not isinstance(node, int | np.integer):
            node = node.item() if isinstance(node, np.ndarray) and node.size == 1 else node
            if not (isinstance(node, Real) and float(node).is_integer()):
                raise InputError(f"Expected one node, as a string id or an index, not {node!r}.")
        index, n_nodes = int(node), len(self.ids)
        if -n_nodes <= index < n_nodes:
            return index % n_nodes
        remedy = "Pass an id as a string"
        if (match := self._matcher.match([str(index)]).nodes[0]) != NO_NODE:
            remedy = f"For the node with that id, pass the string {self.ids[match]!r}"
        raise InputError(
            f"The index {index} is out of range: the taxonomy has {n_nodes:,} nodes. {remedy}."
        )

    def _to_indices(self, nodes: Any) -> Any:
        """Return the index of one node, or the indices of an array of nodes in the same shape."""
        if np.isscalar(nodes):
            return self._to_index(nodes)
        array = _as_array(nodes)
        if array.dtype.kind in "iu" and array.size and 0 <= array.min() <= array.max() < len(self):
            return array
        indices = [self._to_index(node) for node in array.flat]
        return np.array(indices, np.int32).reshape(array.shape)

    def _in_form_of(self, node: Any, indices: np.ndarray) -> np.ndarray:
        """Return `indices` as ids if the caller gave `node` as a string."""
        return self.ids[indices] if _has_strings(node) else indices

    def _one_hot(self, indices: ArrayLike) -> sparse.csr_matrix:
        """Build an indicator matrix with one node in each row."""
        members = np.asarray(indices, np.int32)
        n_rows = len(members)
        return sparse.csr_matrix(
            (np.ones(n_rows, bool), members, np.arange(n_rows + 1)), (n_rows, len(self))
        )

    def _multi_hot(self, sets: Iterable[Iterable[int | str]]) -> sparse.csr_matrix:
        """Build an indicator matrix with one set of nodes in each row."""
        members, offsets = list[int](), [0]
        for nodes in sets if isinstance(sets, Iterable) else [sets]:
            if isinstance(nodes, str) or not isinstance(nodes, Iterable):
                raise InputError("close() takes a list of sets. For single nodes, use closure().")
            members += sorted(set(map(self._to_index, nodes)))
            offsets.append(len(members))
        shape = (len(offsets) - 1, len(self))
        return sparse.csr_matrix((np.ones(len(members), bool), members, offsets), shape)


def _as_array(nodes: Any) -> np.ndarray:
    """Convert nodes to an array, without turning the indices in a mixed list into strings."""
    with suppress(ValueError):  # lists of different lengths
        if (array := np.asarray(nodes)).dtype.kind != "U":
            return array
    return np.asarray(nodes, object)


def _has_strings(nodes: Any) -> bool:
    """Return whether a node, or any node of an array, is a string."""
    array = np.asarray(nodes)
    return array.dtype.kind not in "iuf" and any(isinstance(node, str) for node in array.flat)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
