"""The bounds of Dekel's Theorems 2 to 7.

β is the least p(u) among the nodes that a classifier outputs, m the number of rows and l the length
of the landing strip. At β = 0 the bounds say nothing: 1 for a probability, else infinite.
"""

import numpy as np

from hierspark.evaluation.intervals import LEVEL


def scan_failure(beta: np.ndarray, m: int) -> np.ndarray:
    """Theorem 2: the chance that one scan finds no hit."""
    return np.exp(-(m - 1) * beta)


def scan_bias(beta: np.ndarray, m: int) -> np.ndarray:
    """Theorem 3: how far the mean of the scans that do not fail can lie below R̄."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (m - 1) * scan_failure(beta, m) / beta**2


def scan_variance(beta: np.ndarray) -> np.ndarray:
    """Theorem 4: σ², the variance of one scan."""
    with np.errstate(divide="ignore"):
        return 9 * np.log(beta) * (np.log(beta) - 1) + 0.0


def landing_failure(beta: np.ndarray, strip: int) -> np.ndarray:
    """Theorem 5: the chance of jumping over the landing strip."""
    return np.exp(-strip * beta)


def landing_square_error(beta: np.ndarray, terms: float) -> np.ndarray:
    """Theorem 6: E[(L − T·R̄)²] = E[T]·σ², for one classifier. The paper prints Var(L) instead."""
    with np.errstate(invalid="ignore"):
        return terms * scan_variance(beta)


def least_terms(beta: np.ndarray, m: int, strip: int) -> float:
    """Theorem 7: E[T] is at least this, for all the classifiers together. The paper has m − l."""
    with np.errstate(divide="ignore"):
        return float(max(m - strip - 1, 0) / (len(beta) + (1 / beta).sum()))


def chebyshev_margin(beta: np.ndarray, terms: float) -> np.ndarray:
    """The ε at which the one-tailed bound kσ² / (σ² + E[T] ε²) falls to `LEVEL`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(scan_variance(beta) * (len(beta) / LEVEL - 1) / terms)
