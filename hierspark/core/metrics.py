"""Metrics of a classifier, from the counts of its distinct (truth, prediction) pairs."""

import numpy as np

from hierspark.core.loss import EdgeWeights


def pair_metrics(
    weights: EdgeWeights, labels: np.ndarray, predictions: np.ndarray, rows: np.ndarray
) -> dict[str, float | None]:
    """`calibrated_risk`, `accuracy`, and `h_f1` micro-averaged over closed sets less the root."""
    truth, predicted = weights.taxonomy.closure(labels), weights.taxonomy.closure(predictions)
    both, true, claimed = (
        rows @ (sets.getnnz(axis=1) - 1) for sets in (truth.multiply(predicted), truth, predicted)
    )
    return {
        "calibrated_risk": np.average(weights.compare(truth, predicted).cost(), weights=rows),
        "accuracy": np.average(labels == predictions, weights=rows),
        "h_f1": 2 * both / (true + claimed) if true + claimed else None,
    }
