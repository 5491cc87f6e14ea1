"""From a list of edges to a validated graph in canonical order."""

import warnings
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.errors import HiersparkWarning, InputError, examples

ADDED_ROOT = "ALL"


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
    ids = pc.unique(pa.concat_arrays([children, parents.drop_null()]))
    ids = ids.take(pc.sort_indices(ids))
    child = pc.index_in(children, value_set=ids).to_numpy()
    parent = pc.index_in(parents, value_set=ids).fill_null(-1).to_numpy()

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
    order, depth = _parents_first(edges, root)
    if len(order) < len(ids):
        cycle = " -> ".join(repr(ids[node].as_py()) for node in _find_cycle(edges, order))
        raise InputError(
            f"The taxonomy has a cycle (child -> parent): {cycle}. Remove one of these edges."
        )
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


def _find_cycle(edges: sparse.csr_matrix, reached: np.ndarray) -> list[int]:
    """Every node that the walk missed has a missed parent, so following them must repeat."""
    missed = np.ones(edges.shape[0], bool)
    missed[reached] = False
    node = int(missed.argmax())
    trail: dict[int, int] = {}
    while node not in trail:
        trail[node] = len(trail)
        parents = edges.indices[edges.indptr[node] : edges.indptr[node + 1]]
        node = int(parents[missed[parents]][0])
    return [*list(trail)[trail[node] :], node]


def _warn_of_undeclared(ids: pa.Array, tops: np.ndarray, declared: np.ndarray) -> None:
    undeclared = np.setdiff1d(tops, declared)
    if len(declared) and len(undeclared):
        warnings.warn(
            f"{len(undeclared):,} parent(s) have no row of their own and became top nodes: "
            f"{examples(node.as_py() for node in ids.take(undeclared))}. "
            "If that is a misspelling, correct it; otherwise add a row with an empty parent.",
            HiersparkWarning,
            stacklevel=2,
        )


def _unused_root_id(ids: pa.Array) -> str:
    root = ADDED_ROOT
    while pc.index(ids, root).as_py() >= 0:
        root += "_"
    return root
