"""Making another model's probabilities coherent, so that they can be decoded.

Scores are *coherent* if they are P(subtree) for each node of a tree: the root has 1, and siblings
sum to at most their parent. Both functions take an array of shape (n_rows, n_nodes), and return
the sparse matrix that `hierspark.model.decoding` describes.
"""

import numpy as np
from scipy import sparse

from hierspark.taxonomy import Taxonomy

_TOLERANCE = 1e-6  # siblings may exceed their parent by this fraction, through rounding


def from_labels(p_label: np.ndarray, taxonomy: Taxonomy) -> sparse.csr_matrix:
    """Compute scores from the probability that the label is exactly each node.

    A row that sums to more than 1 is rescaled. What a row lacks of 1 stays at the root.
    """
    p_label = p_label / np.maximum(p_label.sum(axis=1, keepdims=True, dtype=float), 1)
    return from_subtrees(p_label @ taxonomy.closure(np.arange(len(taxonomy))), taxonomy)


def from_subtrees(p_subtree: np.ndarray, taxonomy: Taxonomy) -> sparse.csr_matrix:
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
