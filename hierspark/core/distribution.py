"""What can be said from the labels alone: the best constant answer, and drift."""

import numpy as np

from hierspark.core.loss import EdgeWeights
from hierspark.core.marginals import Marginals


def best_constant(weights: EdgeWeights, mass: Marginals, allowed: np.ndarray) -> int:
    """The `allowed` node of least risk as the answer for every row; `mass` may be weighted.

    Including v spares its weight to the rows that hold it, and charges all the others.
    """
    step = (
        weights.beside * (mass.parents_count - mass.count)
        + weights.away * (mass.rows - mass.parents_count)
        - weights.held * mass.count
    )
    candidates = np.union1d([0], np.flatnonzero((step < 0) & (allowed > 0)))
    return int(candidates[np.argmin(weights.taxonomy.closure(candidates) @ step)])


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
