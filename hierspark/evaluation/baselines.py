"""The two constant classifiers that are scored beside the user's: the root, and the best one."""

import numpy as np
from scipy import sparse

from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.loss.edge_weights import EdgeWeights

BASELINES = ("baseline_root", "baseline_constant")


def baseline_predictions(
    weights: EdgeWeights, marginals: Marginals, allowed: np.ndarray, is_single_path: bool
) -> list[LabelSets]:
    """Find the root, and the constant prediction with the lowest calibrated risk.

    Parameters
    ----------
    weights : EdgeWeights
    marginals : Marginals
        The label counts of the scored rows, under their row weights.
    allowed : ndarray of shape (n_nodes,)
        Positive for the nodes, other than the root, that may be predicted.
    is_single_path : bool
        Whether the labels are single nodes of a tree. If not, the best constant may also be the
        set of all nodes that lower the risk.

    Returns
    -------
    list of LabelSets
        One prediction for each of `BASELINES`.
    """
    taxonomy = weights.taxonomy
    # Predicting a node saves its weight on the rows that hold it, and costs it on all others.
    loss_change = (
        weights.beside * (marginals.parents_count - marginals.count)
        + weights.away * (marginals.rows - marginals.parents_count)
        - weights.held * marginals.count
    )
    tolerance = 1e-12 * marginals.rows  # so that rounding in the sums of weights breaks no tie
    nodes = np.union1d([0], np.flatnonzero((loss_change < -tolerance) & (allowed > 0)))
    candidates = taxonomy.closure(nodes)
    if not is_single_path:
        candidates = sparse.vstack([candidates, candidates.max(axis=0)], "csr")
    changes = candidates @ loss_change
    best = candidates[int(np.argmax(changes <= changes.min() + tolerance))]
    return [LabelSets.of(taxonomy, np.zeros(1, int)), LabelSets.of(taxonomy, best)]
