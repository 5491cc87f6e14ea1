"""Making another model's probabilities coherent, so that they can be decoded.

Scores are *coherent* if they could be P(subtree) for each node: the root has 1, no node exceeds a
parent, and siblings that exclude each other sum to at most their parent. The functions take an
array of shape (n_rows, n_nodes). The last two return the sparse matrix that decoders read.
"""

import numpy as np
from scipy import sparse

from hierspark.taxonomy import Taxonomy

_TOLERANCE = 1e-6  # siblings may exceed their parent by this fraction, through rounding


def sum_subtrees(p_label: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Compute P(subtree) from the probability that the label is exactly each node.

    A row that sums to more than 1 is rescaled. What a row lacks of 1 stays at the root.
    """
    p_label = p_label / np.maximum(p_label.sum(axis=1, keepdims=True, dtype=float), 1)
    return p_label @ taxonomy.closure(np.arange(len(taxonomy)))


def cap_children(p_subtree: np.ndarray, taxonomy: Taxonomy) -> sparse.csr_matrix:
    """Compute scores from P(subtree), lowering each node to its least probable parent."""
    p = np.array(p_subtree, np.float32)
    p[:, 0] = 1
    for level in taxonomy.levels[1:]:
        parents = taxonomy.edges[level]
        lowest = np.minimum.reduceat(p[:, parents.indices], parents.indptr[:-1], axis=1)
        p[:, level] = np.minimum(p[:, level], lowest)
    return sparse.csr_matrix(p)


def shrink_siblings(p_subtree: np.ndarray, taxonomy: Taxonomy) -> sparse.csr_matrix:
    """Compute scores from P(subtree), shrinking from the top down siblings that exceed a parent."""
    p = np.array(p_subtree, np.float32)
    p[:, 0] = 1
    children_sum = p @ taxonomy.edges.astype(float)
    for level in taxonomy.levels[1:]:
        parent = p[:, taxonomy.parent[level]]
        siblings_sum = children_sum[:, taxonomy.parent[level]]
        is_over = siblings_sum > parent * (1 + _TOLERANCE)
        scale = np.divide(parent, siblings_sum, out=np.ones_like(siblings_sum), where=is_over)
        p[:, level] = np.minimum(p[:, level] * scale, parent)
    # The children of every possible node are stored, even those with a probability of 0.
    is_stored = p[:, taxonomy.parent] > 0
    offsets = np.append(0, np.cumsum(is_stored.sum(axis=1)))
    return sparse.csr_matrix((p[is_stored], is_stored.nonzero()[1], offsets), p.shape)
