"""Choosing rows to label for training: those that the model doubts, and that differ."""

import numpy as np
from scipy import sparse

_BLOCK_ROWS = 2_000  # that are compared with each other at once


def doubtful_and_varied(
    features: sparse.csr_matrix, doubt: np.ndarray, label: np.ndarray, budget: int
) -> np.ndarray:
    """Pick rows one by one, each with the most doubt times unlikeness to those picked before.

    Parameters
    ----------
    features : csr_matrix of shape (n_rows, n_features)
    doubt : ndarray of shape (n_rows,)
        The probability that the most probable label is wrong.
    label : ndarray of shape (n_rows,)
        That label. Rows are compared only with those whose labels are near in the taxonomy's order.
    budget : int
        How many to pick.

    Returns
    -------
    ndarray of shape (min(budget, n_rows),)
        Their positions.
    """
    if budget >= len(doubt):
        return np.arange(len(doubt))
    lengths = np.sqrt(features.multiply(features).sum(axis=1).A1)
    unit = sparse.diags(1 / np.where(lengths, lengths, 1)) @ features
    blocks = np.array_split(np.argsort(label, kind="stable"), 1 + len(doubt) // _BLOCK_ROWS)
    ends = np.cumsum([len(block) for block in blocks]) * budget // len(doubt)
    picked = []
    for block, quota in zip(blocks, np.diff(ends, prepend=0), strict=True):
        similarity = (unit[block] @ unit[block].T).toarray()
        similarity[np.ix_(lengths[block] == 0, lengths[block] == 0)] = 1  # empty rows are all alike
        unlikeness = np.ones(len(block))
        for _ in range(quota):
            best = np.argmax(np.where(unlikeness < 0, -1, doubt[block] * unlikeness))
            picked.append(block[best])
            unlikeness = np.minimum(unlikeness, np.maximum(1 - similarity[best], 0))
            unlikeness[best] = -1
    return np.array(picked, int)
