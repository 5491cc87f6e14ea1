"""The bounds of Theorems 2 to 7 in Dekel (2009), on two estimators of the augmented risk R̄.

A *scan* estimates R̄ by reading the rows in random order until it finds a label at or below the
predicted node. The *landing strip* estimator chains T scans, whose sum is L, and stops once it
reaches the last rows, which are the strip.

`beta` has an entry for each classifier: the smallest marginal probability among the nodes that it
predicts. At 0 the bounds say nothing: they are 1 for a probability, and otherwise infinite. `m` is
the number of rows, `strip` the number in the strip, and `terms` is E[T].
"""

import numpy as np

from hierspark.evaluation.intervals import SIGNIFICANCE_LEVEL


def scan_failure(beta: np.ndarray, m: int) -> np.ndarray:
    """Bound the probability that one scan finds no such label (Theorem 2)."""
    return np.exp(-(m - 1) * beta)


def scan_bias(beta: np.ndarray, m: int) -> np.ndarray:
    """Bound how far the mean of the scans that do not fail lies below R̄ (Theorem 3)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (m - 1) * scan_failure(beta, m) / beta**2


def scan_variance(beta: np.ndarray) -> np.ndarray:
    """Bound σ², the variance of one scan (Theorem 4)."""
    with np.errstate(divide="ignore"):
        return 9 * np.log(beta) * (np.log(beta) - 1) + 0.0  # adding 0.0 turns −0.0 into 0.0


def landing_failure(beta: np.ndarray, strip: int) -> np.ndarray:
    """Bound the probability of jumping over the landing strip (Theorem 5)."""
    return np.exp(-strip * beta)


def landing_square_error(beta: np.ndarray, terms: float) -> np.ndarray:
    """Bound E[(L − T·R̄)²] = E[T]·σ² for one classifier (Theorem 6, which prints Var(L))."""
    with np.errstate(invalid="ignore"):
        return terms * scan_variance(beta)


def least_terms(beta: np.ndarray, m: int, strip: int) -> float:
    """Bound E[T] from below, for all the classifiers together (Theorem 7).

    The paper's numerator, m − strip, is one too many for a classifier that predicts the root.
    """
    with np.errstate(divide="ignore"):
        return float(max(m - strip - 1, 0) / (len(beta) + (1 / beta).sum()))


def chebyshev_margin(beta: np.ndarray, terms: float) -> np.ndarray:
    """Find the ε at which the one-tailed bound for k classifiers, kσ² / (σ² + E[T]·ε²), is 5%."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(scan_variance(beta) * (len(beta) / SIGNIFICANCE_LEVEL - 1) / terms)
