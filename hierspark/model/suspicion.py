"""Scoring how strongly a model disagrees with given labels."""

import numpy as np
from scipy import sparse

from hierspark.compute.csr import contains, entry_rows
from hierspark.learners.base.scorer import label_probability, parent_entries
from hierspark.model.expectation import Forecaster

# The log ratio from which a label is called suspect. About one label in thirty is assumed wrong,
# and then a wrong one is often near the right one.
SUSPECT_SCORE = np.log(100)
_MIN_PROBABILITY = 1e-5  # below this, the model's probabilities rank nothing


def log_probabilities(
    forecaster: Forecaster, scores: sparse.csr_matrix, closed: sparse.csr_matrix
) -> np.ndarray:
    """Compute log P of one label or label set for each row, given with its ancestors.

    Below the nodes that the search reached, a node gets its share of its ancestor's rows.
    """
    known, rows = forecaster.known, entry_rows(scores)
    is_held = contains(closed, rows, scores.indices)
    parent_entry = parent_entries(scores, known.taxonomy)
    if not forecaster.is_exclusive:
        given_parent = scores.data / np.maximum(scores.data[parent_entry], 1e-30)
        chance = np.where(is_held, given_parent, 1 - given_parent)
        is_decided = is_held[parent_entry] & (scores.indices > 0)
        terms = np.log(np.clip(chance, _MIN_PROBABILITY, 1)) * is_decided
        unreached = closed > scores.astype(bool)
        return np.add.reduceat(terms, scores.indptr[:-1]) - unreached @ known.edge_weight

    labels = closed.indices[closed.indptr[1:] - 1]
    deepest = np.maximum.reduceat(np.arange(scores.nnz) * is_held, scores.indptr[:-1])
    is_opened = np.isin(deepest, parent_entry[scores.indices > 0])
    nodes = scores.indices[deepest]
    share = known.direct_count[labels] / np.maximum(known.count[nodes], 1)
    share = np.where(is_opened, nodes == labels, share)
    return np.log(label_probability(scores, parent_entry)[deepest] * share + _MIN_PROBABILITY)
