"""What can be said from the labels alone: the best constant answer, and drift."""

import numpy as np
from scipy import sparse

from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.loss.edge_weights import EdgeWeights


def best_constant(
    weights: EdgeWeights, mass: Marginals, allowed: np.ndarray, is_single_path: bool
) -> LabelSets:
    """The answer of `allowed` nodes with the least risk over all rows; `mass` may be weighted.

    Including v spares its weight to the rows that hold it, and charges all the others. For
    label sets and DAGs, the answer may be all the nodes that pay for themselves.
    """
    step = (
        weights.beside * (mass.parents_count - mass.count)
        + weights.away * (mass.rows - mass.parents_count)
        - weights.held * mass.count
    )
    candidates = np.union1d([0], np.flatnonzero((step < 0) & (allowed > 0)))
    answers = weights.taxonomy.closure(candidates)
    if not is_single_path:
        answers = sparse.vstack([answers, answers.max(axis=0)], "csr")
    return LabelSets.of(weights.taxonomy, answers[int(np.argmin(answers @ step))])


def drift(own: Marginals, reference: Marginals) -> tuple[float, float]:
    """Σ w_v |p_own(v) − p_reference(v)| in nats, and what sampling noise alone would give.

    On a tree it is the earth mover's distance under the calibrated loss: the least mean cost of
    relabelling the reference's rows so that they are distributed like this table's.
    """
    pooled = (own.count + reference.count) / (own.rows + reference.rows)
    variance = pooled * (1 - pooled) * (1 / own.rows + 1 / reference.rows)
    weight = reference.edge_weight
    return float(weight @ np.abs(own.p - reference.p)), float(
        weight @ np.sqrt(2 / np.pi * variance)
    )
