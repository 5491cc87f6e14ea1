"""From the probabilities of subtrees to an answer.

`scores` is a sparse matrix of P(subtree of v | x) that includes the root. It may leave out nodes
that cannot change the answer.
"""

import numpy as np
from scipy import sparse

from hierspark.taxonomy import Taxonomy


def least_risk(scores: sparse.csr_matrix) -> np.ndarray:
    """The deepest node more likely than not.

    A step down to v changes the expected loss by w_v (1 − 2 P(v | x)), whatever the weights
    (Ramaswamy, Tewari and Agarwal 2015). Such nodes form a path, so the deepest comes last.
    """
    return np.maximum.reduceat(scores.indices * (scores.data > 0.5), scores.indptr[:-1])


def most_likely(scores: sparse.csr_matrix, taxonomy: Taxonomy, is_label: np.ndarray) -> np.ndarray:
    """The label with the most probability of its own, that is, outside its children's subtrees."""
    own = (scores - scores @ taxonomy.edges).multiply(is_label[None, :]).tocsr()
    own.sort_indices()
    return np.asarray(own.argmax(axis=1)).ravel()
