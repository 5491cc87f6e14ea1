"""Scoring how probably given labels are mistakes, by a model that was trained without their rows.

For a single label g on a tree, the score compares two ways in which a row could have got it:

    log (P(another label, mistaken for g) / P(g)) + log P(the most probable label)

A mistake is either a slip to one of the nearest labels, or any label at all. So a rare label that
the model merely knows poorly is less suspect than P(g) alone would say. The last term discounts
rows about which the model knows little. For label sets and DAGs, the score is
log P(the prediction) − log P(the given set).
"""

import numpy as np
from scipy import sparse

from hierspark.compute.csr import contains, entry_rows
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import label_probability, parent_entries
from hierspark.model.expectation import Forecaster

MIN_PROBABILITY = 1e-5  # below this, the model's probabilities rank nothing
_SLIP_SHARE = 0.1  # of P(mistaken for g). A slip explains g far better, so it needs little weight
_SUSPECT_SCORE, _SUSPECT_SET_SCORE = 0.0, np.log(100)


def suspicion(
    forecaster: Forecaster,
    scores: sparse.csr_matrix,
    given: sparse.csr_matrix,
    suggested: sparse.csr_matrix,
) -> tuple[np.ndarray, np.ndarray]:
    """Score the closed sets `given` beside those `suggested`, and mark the suspect ones."""
    log_given, log_best = (log_probabilities(forecaster, scores, s) for s in (given, suggested))
    if not forecaster.is_exclusive:
        score = np.maximum(log_best - log_given, 0)
        return score, score > _SUSPECT_SET_SCORE
    known, labels = forecaster.known, given.indices[given.indptr[1:] - 1]
    p_given = np.exp(log_given)
    ancestor, n_labels = _nearest_choice(known, labels)
    p_near = np.maximum(scores[np.arange(len(labels)), ancestor].A1 - p_given, 0)
    # Any label is drawn half by its rows, and half evenly.
    share = known.direct_count[labels] / known.rows + 1 / np.count_nonzero(known.direct_count)
    mistaken = (1 - _SLIP_SHARE) * share / 2 * np.maximum(1 - p_given, MIN_PROBABILITY)
    mistaken += _SLIP_SHARE * p_near / np.maximum(n_labels - 1, 1)
    score = np.log(mistaken) - log_given + log_best
    return score, (score > _SUSPECT_SCORE) & (log_best > log_given)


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
        terms = np.log(np.clip(chance, MIN_PROBABILITY, 1)) * is_decided
        unreached = closed > scores.astype(bool)
        return np.add.reduceat(terms, scores.indptr[:-1]) - unreached @ known.edge_weight

    labels = closed.indices[closed.indptr[1:] - 1]
    deepest = np.maximum.reduceat(np.arange(scores.nnz) * is_held, scores.indptr[:-1])
    is_opened = np.isin(deepest, parent_entry[scores.indices > 0])
    nodes = scores.indices[deepest]
    share = known.direct_count[labels] / np.maximum(known.count[nodes], 1)
    share = np.where(is_opened, nodes == labels, share)
    return np.log(label_probability(scores, parent_entry)[deepest] * share + MIN_PROBABILITY)


def _nearest_choice(known: Marginals, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the smallest subtree around each label that holds another, and count its labels."""
    taxonomy = known.taxonomy
    running = np.append(0, np.cumsum(known.direct_count > 0))  # in preorder, a subtree is a range
    n_labels = running[taxonomy.subtree_end] - running[:-1]
    nodes = labels.copy()
    is_counted = known.direct_count[labels] > 0
    while (is_alone := (n_labels[nodes] - is_counted < 1) & (nodes > 0)).any():
        nodes[is_alone] = taxonomy.parent[nodes[is_alone]]
    return nodes, n_labels[nodes] + ~is_counted
