"""From a list of edges to a validated graph in canonical order."""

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
    """Nodes in canonical order; row v of `edges` holds the parents of v."""

    ids: pa.Array
    edges: sparse.csr_matrix
    depth: np.ndarray
    root_added: bool


def order_edges(children: pa.Array, parents: pa.Array) -> OrderedGraph:
    """Number the nodes parents first: on a tree, in preorder with siblings sorted by id.

    A null parent, or a node that is its own parent, declares a top node.
    """
    if len(children) == 0:
        raise InputError("The taxonomy has no nodes. Give at least one child,parent row.")
    encoded = pc.dictionary_encode(pa.concat_arrays([children, parents]))
    by_id = pc.sort_indices(encoded.dictionary).to_numpy()
    ids, rank = encoded.dictionary.take(by_id), np.full(len(by_id) + 1, -1, np.int32)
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
        raise InputError("\n".join(_cycles(edges, ids)))
    edges = edges[order][:, order]
    edges.sort_indices()
    return OrderedGraph(ids.take(order), edges, depth[order], root_added)


def _parents_first(edges: sparse.csr_matrix, root: int) -> tuple[np.ndarray, np.ndarray]:
    """Walk depth first, entering a node from the last of its parents. Nodes on cycles stay out."""
    by_parent = edges.tocsc()
    offsets, children = by_parent.indptr.tolist(), by_parent.indices.tolist()
    waiting = np.diff(edges.indptr).tolist()
    depth = [0] * len(waiting)
    order, stack = [], [root]
    while stack:
        node = stack.pop()
        order.append(node)
        below = depth[node] + 1
        for child in reversed(children[offsets[node] : offsets[node + 1]]):
            if depth[child] < below:
                depth[child] = below
            waiting[child] -= 1
            if not waiting[child]:
                stack.append(child)
    return np.array(order), np.array(depth, np.int32)


def _preorder(edges: sparse.csr_matrix, root: int) -> tuple[np.ndarray, np.ndarray]:
    """`_parents_first` for a tree, with no Python for each node."""
    size, by_parent = edges.shape[0], edges.tocsc()
    child, parent = by_parent.indices, np.repeat(np.arange(size), np.diff(by_parent.indptr))
    is_first = np.diff(parent, prepend=-1) > 0
    # SciPy's walk rescans a node's edges at each return, so give it only two: to the first child,
    # through a node of its own that sorts first, and then to the next sibling.
    sources = [size + parent[is_first], parent[is_first], size + child[:-1][~is_first[1:]]]
    targets = [parent[is_first], size + child[is_first], size + child[~is_first]]
    links = np.ones(sum(map(len, sources))), (np.concatenate(sources), np.concatenate(targets))
    walk = csgraph.depth_first_order(sparse.csr_matrix(links, (2 * size,) * 2), size + root)[0]

    above, depth = np.full(size, root), (np.arange(size) != root).astype(np.int32)
    above[child] = parent
    for _ in range(size.bit_length()):  # each round doubles the steps taken
        if (above == root).all():
            break
        depth, above = depth + depth[above], above[above]
    return walk[walk >= size] - size, depth


def _cycles(edges: sparse.csr_matrix, ids: pa.Array) -> Iterator[str]:
    """A message for each knot of nodes that lie above one another, with one cycle through it."""
    _, knot = csgraph.connected_components(edges, connection="strong")
    _, firsts, sizes = np.unique(knot, return_index=True, return_counts=True)
    starts = np.sort(firsts[sizes > 1])
    for node in starts[:_MAX_CYCLES].tolist():
        trail: dict[int, int] = {}
        while node not in trail:
            trail[node] = len(trail)
            parents = edges.indices[edges.indptr[node] : edges.indptr[node + 1]]
            node = int(parents[knot[parents] == knot[node]][0])
        cycle = [repr(each) for each in ids.take([*list(trail)[trail[node] :], node]).to_pylist()]
        shown = " -> ".join(cycle if len(cycle) < 30 else [*cycle[:20], "...", *cycle[-2:]])
        yield f"The taxonomy has a cycle (child -> parent): {shown}. Remove one of these edges."
    if len(starts) > _MAX_CYCLES:
        yield f"It has {len(starts) - _MAX_CYCLES:,} more cycles."


def _warn_of_undeclared(ids: pa.Array, tops: np.ndarray, declared: np.ndarray) -> None:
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
    root = ADDED_ROOT
    while pc.index(ids, root).as_py() >= 0:
        root += "_"
    return root
