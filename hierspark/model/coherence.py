"""Making another model's probabilities coherent: siblings sum to at most their parent."""

import numpy as np
from scipy import sparse

from hierspark.taxonomy import Taxonomy

_ROUNDING = 1e-6


def from_labels(own: np.ndarray, taxonomy: Taxonomy) -> sparse.csr_matrix:
    """Scores from P(label). A sum above 1 is rescaled; what is short of 1 stays at the root."""
    own = own / np.maximum(own.sum(axis=1, keepdims=True, dtype=float), 1)
    return from_subtrees(own @ taxonomy.closure(np.arange(len(taxonomy))), taxonomy)


def from_subtrees(given: np.ndarray, taxonomy: Taxonomy) -> sparse.csr_matrix:
    """Scores from P(subtree), rescaled from the top down. The root gets 1."""
    p = np.array(given, np.float32)
    p[:, 0] = 1
    family_sum = p @ taxonomy.edges.astype(float)
    for level in taxonomy.levels[1:]:
        parent, total = p[:, taxonomy.parent[level]], family_sum[:, taxonomy.parent[level]]
        is_over = total > parent * (1 + _ROUNDING)
        scale = np.divide(parent, total, out=np.ones_like(total), where=is_over)
        p[:, level] = np.minimum(p[:, level] * scale, parent)
    reached = p[:, taxonomy.parent] > 0
    bounds = np.append(0, np.cumsum(reached.sum(axis=1)))
    return sparse.csr_matrix((p[reached], reached.nonzero()[1], bounds), p.shape)
