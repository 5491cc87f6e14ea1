"""Carrying label counts and label sets to a new version of their taxonomy."""

import numpy as np
from scipy import sparse

from hierspark.labels.label_sets import most_specific
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy.node_map import NodeMap


def has_single_labels(marginals: Marginals) -> bool:
    """Return whether every row has one most specific label, on a tree or a DAG."""
    return bool(marginals.direct_count.sum() == marginals.rows)


def migrate_sets(closed: sparse.csr_matrix, node_map: NodeMap) -> sparse.csr_matrix:
    """Map the most specific members of closed sets, and close them again. Some may become empty."""
    return node_map.new.close(most_specific(node_map.old, closed) @ node_map.by_label)


def migrate_marginals(marginals: Marginals, node_map: NodeMap) -> Marginals:
    """Compute the counts that the same rows would have in the new taxonomy.

    They are exact for single labels. Counts do not show which labels of a set occur together, so
    for a subtree that gained or lost nodes, those are taken to have had rows of their own.
    """
    direct_count = marginals.direct_count @ node_map.by_label
    if has_single_labels(marginals):
        return Marginals.from_counts(node_map.new, direct_count)

    new = node_map.new
    labels_below = direct_count @ new.closure(np.arange(len(new)))
    count = np.clip(marginals.count @ node_map.by_subtree, direct_count, labels_below)
    # No estimate may exceed an exact count above it, or fall short of any count below it.
    ceiling = np.where(node_map.by_subtree.getnnz(axis=0) == 1, count, marginals.count[0])
    for level in new.levels[1:]:
        child, parent = new.edges[level].nonzero()
        np.minimum.at(ceiling, level[child], ceiling[parent])
    count = np.minimum(count, ceiling)
    for level in reversed(new.levels[1:]):
        child, parent = new.edges[level].nonzero()
        np.maximum.at(count, parent, count[level[child]])
    parents_count = count[new.parent]
    if not new.is_tree:
        parents_count[1:] = _rows_with_all_parents(marginals, node_map, count)
    return Marginals(new, np.minimum(direct_count, count), count, parents_count)


def _rows_with_all_parents(old: Marginals, node_map: NodeMap, count: np.ndarray) -> np.ndarray:
    """Estimate `parents_count` below the root: as it was, or as if parents were independent."""
    edges = node_map.new.edges[1:]
    of_parents, starts = count[edges.indices], edges.indptr[:-1]
    independent = np.multiply.reduceat(of_parents / max(count[0], 1), starts) * count[0]
    estimate = np.rint(independent).astype(count.dtype)
    source = node_map.source[1:]
    is_kept = (source >= 0) & ~node_map.is_moved[1:] & (np.diff(edges.indptr) > 1)
    estimate[is_kept] = old.parents_count[source[is_kept]]
    return np.clip(estimate, count[1:], np.minimum.reduceat(of_parents, starts))
