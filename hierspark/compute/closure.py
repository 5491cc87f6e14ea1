"""The maximum-weight closure of a directed graph, by Picard's reduction to a minimum cut."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

# SciPy's maximum flow takes 32-bit integers. The positive weights of a group add up to this.
_GROUP_TOTAL = 2**30
_UNLIMITED = 2**31 - 1


def max_weight_closure(
    weights: np.ndarray, tails: np.ndarray, heads: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Find the set of vertices with the largest total weight, among those that no edge leaves.

    Parameters
    ----------
    weights : ndarray of shape (n_vertices,)
        The weight of each vertex, which may be −∞.
    tails, heads : ndarray of shape (n_edges,)
        The set may hold ``tails[k]`` only together with ``heads[k]``.
    group : ndarray of shape (n_vertices,)
        Numbers the parts of the graph, between which there is no edge. The weights of each are
        rounded to a billionth of the sum of its positive ones.

    Returns
    -------
    ndarray of shape (n_vertices,)
        Marks the members of the smallest such set.
    """
    n_vertices = len(weights)
    source, sink, vertices = n_vertices, n_vertices + 1, np.arange(n_vertices)
    totals = np.bincount(group, np.maximum(weights, 0))[group]
    scaled = np.ceil(np.abs(weights) / np.where(totals, totals, 1) * _GROUP_TOTAL)
    capacities = np.append(np.minimum(scaled, _UNLIMITED), np.full(len(tails), _UNLIMITED))
    starts = np.append(np.where(weights > 0, source, vertices), tails)
    ends = np.append(np.where(weights > 0, vertices, sink), heads)
    network = sparse.csr_matrix((capacities.astype(np.int32), (starts, ends)), (sink + 1, sink + 1))

    flow = csgraph.maximum_flow(network, source, sink).flow
    has_room = sparse.csr_matrix(network > flow)
    is_reached = np.zeros(sink + 1, bool)
    is_reached[csgraph.breadth_first_order(has_room, source, return_predecessors=False)] = True
    return is_reached[:n_vertices]
