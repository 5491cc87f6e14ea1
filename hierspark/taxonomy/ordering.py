"""Validating a list of edges, and numbering its nodes in canonical order.

In canonical order, parents come before their children, and the order depends only on the ids and
the edges. Stored outputs and fingerprints rely on it. A *top node* is a node with no parent.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse import csgraph

from hierspark.errors import HiersparkWarning, InputError, format_values

ADDED_ROOT = "ALL"
_MAX_CYCLES = 8


@dataclass(frozen=True)
class OrderedGraph:
    """A rooted graph whose nodes are in canonical order.

    Attributes
    ----------
    ids : pyarrow.StringArray of shape (n_nodes,)
    edges : sparse matrix of bool, shape (n_nodes, n_nodes)
        Row v marks the parents of node v.
    depth : ndarray of shape (n_nodes,)
        The length of the longest path from the root.
    root_added : bool
        Whether a root was added above several top nodes.
    """

    ids: pa.Array
    edges: sparse.csr_matrix
    depth: np.ndarray
    root_added: bool


def order_edges(children: pa.Array, parents: pa.Array) -> OrderedGraph:
    """Number the nodes parents first. On a tree this is preorder, with siblings sorted by id.

    Parameters
    ----------
    children, parents : pyarrow.StringArray of shape (n_edges,)
        The ids at the ends of each edge. A null parent, or a node that is its own parent, declares
        a top node. Repeated edges count once.

    Raises
    ------
    InputError
        If there are no edges, or they form cycles. Each cycle has one line of the message.
    """
    if len(children) == 0:
        raise InputError("The taxonomy has no nodes. Give at least one child,parent row.")
    encoded = pc.dictionary_encode(pa.concat_arrays([children, parents]))
    by_id = pc.sort_indices(encoded.dictionary).to_numpy()
    ids = encoded.dictionary.take(by_id)
    rank = np.full(len(by_id) + 1, -1, np.int32)  # the last entry maps a null parent to -1
    rank[by_id] = np.arange(len(by_id))
    child, parent = np.split(rank[encoded.indices.fill_null(-1).to_numpy()], 2)

    is_edge = (parent >= 0) & (parent != child)
    tops = np.flatnonzero(np.bincount(child[is_edge], minlength=len(ids)) == 0)
    _warn_of_undeclared(ids, tops, declared=child[~is_edge])
    child, parent = child[is_edge], parent[is_edge]

    root_added = len(tops) != 1
    root = len(ids) if root_added else int(tops[0])
    if root_added:
        ids = pa.concat_arrays([ids, pa.array([_unused_root_id(ids)], ids.type)])
        child = np.concatenate([child, tops])
        parent = np.concatenate([parent, np.full(len(tops), root)])

    edges = sparse.csr_matrix((np.ones(len(child), bool), (child, parent)), (len(ids), len(ids)))
    is_tree = edges.nnz == len(ids) - 1
    order, depth = (_preorder if is_tree else _parents_first)(edges, root)
    if len(order) < len(ids):
        raise InputError("\n".join(_describe_cycles(edges, ids)))
    edges = edges[order][:, order]
    edges.sort_indices()
    return OrderedGraph(ids.take(order), edges, depth[order], root_added)


def _parents_first(edges: sparse.csr_matrix, root: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the order and depths of a DAG's nodes. Nodes on or below a cycle are left out.

    The search is depth first, and enters a node once it has visited all the node's parents.
    """
    by_parent = edges.tocsc()
    offsets, children = by_parent.indptr.tolist(), by_parent.indices.tolist()
    waiting = np.diff(edges.indptr).tolist()  # the number of parents not yet visited
    depth = [0] * len(waiting)
    order, stack = [], [root]
    while stack:
        node = stack.pop()
        order.append(node)
        child_depth = depth[node] + 1
        for child in reversed(children[offsets[node] : offsets[node + 1]]):
            if depth[child] < child_depth:
                depth[child] = child_depth
            waiting[child] -= 1
            if not waiting[child]:
                stack.append(child)
    return np.array(order), np.array(depth, np.int32)


def _preorder(edges: sparse.csr_matrix, root: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute the same as `_parents_first` for a tree, without a Python loop over the nodes."""
    size = edges.shape[0]
    by_parent = edges.tocsc()
    child, parent = by_parent.indices, np.repeat(np.arange(size), np.diff(by_parent.indptr))
    is_first = np.diff(parent, prepend=-1) > 0
    # SciPy's search rescans a node's edges whenever it returns there, which is quadratic in the
    # number of children. So search a graph in which node v is `size + v` and has at most two edges:
    # to its first child, through the helper node v so that it sorts first, and to its next sibling.
    sources = [size + parent[is_first], parent[is_first], size + child[:-1][~is_first[1:]]]
    targets = [parent[is_first], size + child[is_first], size + child[~is_first]]
    links = np.ones(sum(map(len, sources))), (np.concatenate(sources), np.concatenate(targets))
    walk = csgraph.depth_first_order(sparse.csr_matrix(links, (2 * size,) * 2), size + root)[0]

    # Find depths by pointer jumping: `ancestor[v]` is `depth[v]` edges above v, and each round
    # doubles that distance until it reaches the root.
    ancestor = np.full(size, root)
    ancestor[child] = parent
    depth = (np.arange(size) != root).astype(np.int32)
    for _ in range(size.bit_length()):
        if (ancestor == root).all():
            break
        depth, ancestor = depth + depth[ancestor], ancestor[ancestor]
    return walk[walk >= size] - size, depth


def _describe_cycles(edges: sparse.csr_matrix, ids: pa.Array) -> Iterator[str]:
    """Yield a message with one cycle for each strongly connected component of several nodes."""
    _, component = csgraph.connected_components(edges, connection="strong")
    _, firsts, sizes = np.unique(component, return_index=True, return_counts=True)
    starts = np.sort(firsts[sizes > 1])
    for node in starts[:_MAX_CYCLES].tolist():
        trail: dict[int, int] = {}
        while node not in trail:
            trail[node] = len(trail)
            parents = edges.indices[edges.indptr[node] : edges.indptr[node + 1]]
            node = int(parents[component[parents] == component[node]][0])
        members = [*list(trail)[trail[node] :], node]
        cycle = list(map(repr, ids.take(members).to_pylist()))
        shown = " -> ".join(cycle if len(cycle) < 30 else [*cycle[:20], "...", *cycle[-2:]])
        yield f"The taxonomy has a cycle (child -> parent): {shown}. Remove one of these edges."
    if len(starts) > _MAX_CYCLES:
        yield f"It has {len(starts) - _MAX_CYCLES:,} more cycles."


def _warn_of_undeclared(ids: pa.Array, tops: np.ndarray, declared: np.ndarray) -> None:
    """Warn of top nodes that appear only as parents, if other top nodes have rows of their own."""
    undeclared = np.setdiff1d(tops, declared)
    if len(declared) and len(undeclared):
        warnings.warn(
            f"{len(undeclared):,} parent(s) have no row of their own and became top nodes: "
            f"{format_values(node.as_py() for node in ids.take(undeclared))}. "
            "If that is a misspelling, correct it; otherwise add a row with an empty parent.",
            HiersparkWarning,
            stacklevel=2,
        )


def _unused_root_id(ids: pa.Array) -> str:
    """Return `ADDED_ROOT`, with underscores appended until no node has that id."""
    root = ADDED_ROOT
    while pc.index(ids, root).as_py() >= 0:
        root += "_"
    return root
