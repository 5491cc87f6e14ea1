"""Finding the nodes of a DAG that sets of nodes reach, in time proportional to the result."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy import sparse

from hierspark.compute.csr import entry_rows, runs


def reachable(
    sets: sparse.csr_matrix, edges: sparse.csr_matrix, level: np.ndarray
) -> sparse.csr_matrix:
    """Add to each set all the nodes that can be reached from its members.

    Levels are visited once each, from the highest. By then every path into a level has arrived,
    so nothing is compared with what is already reached, which would take time for every level.

    Parameters
    ----------
    sets : sparse matrix of shape (n_sets, n_nodes)
        Marks the members of each set.
    edges : csr_matrix of shape (n_nodes, n_nodes)
        Row v marks the nodes that are one step from v.
    level : ndarray of shape (n_nodes,)
        Integers that fall along every edge.

    Returns
    -------
    csr_matrix of shape (n_sets, n_nodes)
        Boolean, with sorted indices.
    """
    sets = sparse.csr_matrix(sets != 0)
    if not sets.nnz:
        return sets
    # An entry is one integer, with its row in the high bits and its node in the low ones.
    node_bits = sets.shape[1].bit_length()
    node_mask = (1 << node_bits) - 1
    dtype = np.int32 if sets.shape[0] << node_bits < 2**31 else np.int64  # int32 sorts faster
    level = level.astype(np.min_scalar_type(-1 - abs(level).max()))  # for a radix sort
    waiting: dict[int, list[np.ndarray]] = defaultdict(list)

    def arrive(entries: np.ndarray) -> None:
        levels = level[entries & node_mask]
        order = np.argsort(levels, kind="stable")
        entries, levels = entries[order], levels[order]
        starts = np.flatnonzero(levels[1:] != levels[:-1]) + 1
        for start, stop in pairwise([0, *starts.tolist(), len(entries)]):
            waiting[int(levels[start])].append(entries[start:stop])

    arrive((entry_rows(sets) << node_bits | sets.indices).astype(dtype))
    reached, current = [], max(waiting)
    while waiting:
        if current in waiting:
            entries = np.sort(np.concatenate(waiting.pop(current)))
            entries = entries[np.append(True, entries[1:] != entries[:-1])]
            reached.append(entries)
            nodes = entries & node_mask
            positions, bounds = runs(edges.indptr, nodes)
            if len(positions):
                arrive(np.repeat(entries - nodes, np.diff(bounds)) | edges.indices[positions])
        current -= 1

    entries = np.sort(np.concatenate(reached))
    offsets = np.searchsorted(entries, np.arange(sets.shape[0] + 1, dtype=dtype) << node_bits)
    parts = np.ones(len(entries), bool), entries & node_mask, offsets
    return sparse.csr_matrix(parts, sets.shape)
