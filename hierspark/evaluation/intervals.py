"""95% intervals, and tests that allow for the number of comparisons."""

import numpy as np
from scipy import sparse, special

from hierspark.evaluation.metrics import divide
from hierspark.labels.marginals import Marginals, holds_all_parents

LEVEL = 0.05
_Z = special.ndtri(1 - LEVEL / 2)


def margin(variance: np.ndarray | float, rows: np.ndarray | float) -> np.ndarray:
    """Half of Student's interval for a mean whose squared influences sum to `variance`."""
    return special.stdtrit(_freedom(rows), 1 - LEVEL / 2) * _error(variance, rows)


def wilson(share: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The interval of a proportion, which stays honest at 0 and 1."""
    centre = (share * rows + _Z**2 / 2) / (rows + _Z**2)
    half = _Z * np.sqrt(np.maximum(share * (1 - share), 0) * rows + _Z**2 / 4) / (rows + _Z**2)
    return np.where(share > 0, centre - half, share), np.where(share < 1, centre + half, share)


def p_values(difference: np.ndarray, variance: np.ndarray, rows: float) -> np.ndarray:
    """Two-sided, against no difference; 1 where nothing can be said."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.abs(difference) / _error(variance, rows)
    return np.nan_to_num(2 * special.stdtr(_freedom(rows), -t), nan=1.0)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted so that the chance of any false finding among all of `p` stays below `LEVEL`."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def effect_on_weights(
    marginals: Marginals, usage: np.ndarray, truth: sparse.csr_matrix
) -> np.ndarray:
    """How one more row with each `truth` would change Σ usage_v w_v, by changing the counts.

    As w_v ≈ log n_parents − log n_v, a row adds 1/n_parents if it holds the parents, and takes
    1/n_v away if it holds v.
    """
    taxonomy = marginals.taxonomy
    up, down = (np.nan_to_num(divide(usage, n)) for n in (marginals.parents_count, marginals.count))
    if taxonomy.is_tree:
        return truth @ (taxonomy.child_edges @ up - down)
    return holds_all_parents(taxonomy, truth) @ up - truth @ down


def _freedom(rows: np.ndarray | float) -> np.ndarray:
    return np.where(np.asarray(rows) > 1, np.asarray(rows) - 1.0, np.nan)


def _error(variance: np.ndarray | float, rows: np.ndarray | float) -> np.ndarray:
    return np.sqrt(np.maximum(variance, 0) * rows / _freedom(rows))
