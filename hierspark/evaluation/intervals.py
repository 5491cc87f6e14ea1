"""95% confidence intervals, and significance tests that allow for the number of comparisons.

A `variance` here is that of an estimate: the sum of the squared influences of its `rows` rows,
before Bessel's correction. With fewer than two rows, the t interval is NaN.
"""

import numpy as np
from scipy import special

SIGNIFICANCE_LEVEL = 0.05
_Z = special.ndtri(1 - SIGNIFICANCE_LEVEL / 2)


def margin(variance: np.ndarray | float, rows: np.ndarray | float) -> np.ndarray:
    """Compute the half-width of Student's t interval."""
    t = special.stdtrit(_degrees_of_freedom(rows), 1 - SIGNIFICANCE_LEVEL / 2)
    return t * _standard_error(variance, rows)


def wilson(p: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute Wilson's interval for a proportion `p`, which keeps its width at 0 and 1."""
    centre = (p * rows + _Z**2 / 2) / (rows + _Z**2)
    half_width = _Z * np.sqrt(np.maximum(p * (1 - p), 0) * rows + _Z**2 / 4) / (rows + _Z**2)
    return np.where(p > 0, centre - half_width, p), np.where(p < 1, centre + half_width, p)


def p_values(difference: np.ndarray, variance: np.ndarray, rows: float) -> np.ndarray:
    """Test each difference against 0 by a two-sided t test. An undefined test gives 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.abs(difference) / _standard_error(variance, rows)
    return np.nan_to_num(2 * special.stdtr(_degrees_of_freedom(rows), -t), nan=1.0)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust p-values by Holm's method, which bounds the chance of any false finding among them."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _degrees_of_freedom(rows: np.ndarray | float) -> np.ndarray:
    return np.where(np.asarray(rows) > 1, np.asarray(rows) - 1.0, np.nan)


def _standard_error(variance: np.ndarray | float, rows: np.ndarray | float) -> np.ndarray:
    return np.sqrt(np.maximum(variance, 0) * rows / _degrees_of_freedom(rows))
