"""Estimating a table's mean from the labels of a sample: survey sampling's difference estimator.

Every row has an expected value e_i. A sampled row also has its true value y_i, and was drawn with
the probability π_i. Then (Σ_all e_i + Σ_sample (y_i − e_i) / π_i) / N is unbiased however poor the
expectations are, and the better they are the less it varies.

Rows are drawn by priority sampling (Duffield, Lund and Thorup 2007). It takes one pass and gives a
sample of a fixed size, whose terms in that sum are uncorrelated.
"""

import numpy as np
from scipy import special

from hierspark.evaluation.intervals import SIGNIFICANCE_LEVEL


def priorities(sizes: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Divide each row's size by a uniform number that its 64-bit hash gives. The largest win."""
    uniform = ((hashes.view(np.uint64) >> np.uint64(11)) + 0.5) / 2**53
    return sizes / uniform


def inclusion_probabilities(sizes: np.ndarray, threshold: float) -> np.ndarray:
    """Compute π of the drawn rows, given the highest priority among the others, or 0 for none."""
    return np.minimum(sizes / threshold, 1) if threshold else np.ones(len(sizes))


def difference_estimate(
    expected_total: float,
    n_rows: int,
    residuals: np.ndarray,
    spreads: np.ndarray,
    inclusion: np.ndarray,
) -> tuple[float, float, float]:
    """Estimate the mean over all rows, and its 95% interval.

    A sample that happens to lack the rare, large residuals looks both better and surer than it is.
    So the variance is at least what the model's own `spreads` imply, and Hall's (1992) cubic
    transformation stretches the interval towards the side of the residuals' skew.

    Parameters
    ----------
    expected_total : float
        Σ e_i over all rows.
    n_rows : int
        N.
    residuals, spreads, inclusion : ndarray of shape (n_sampled,)
        y_i − e_i, its expected standard deviation, and π_i.

    Returns
    -------
    value, low, high : float
    """
    terms = residuals / inclusion / n_rows
    value = expected_total / n_rows + terms.sum()
    observed = (1 - inclusion) @ terms**2
    variance = max(observed, (1 - inclusion) @ (spreads / inclusion / n_rows) ** 2)
    if len(terms) < 2 and variance:
        return value, np.nan, np.nan
    t = special.stdtrit(max(len(terms) - 1, 1), 1 - SIGNIFICANCE_LEVEL / 2)
    skew = ((1 - inclusion) * (1 - 2 * inclusion)) @ terms**3 / (variance**1.5 or 1)
    below, above = _unskewed(np.array([t, -t]), np.clip(skew, -0.6, 0.6))
    error = np.sqrt(variance)
    return value, value - error * max(below, t), value - error * min(above, -t)


def _unskewed(quantiles: np.ndarray, skew: float) -> np.ndarray:
    """Convert quantiles of a symmetric statistic to those of a studentised sum with this skew."""
    if abs(skew) < 1e-6:
        return quantiles
    return 3 / skew * (np.cbrt(1 + skew * (quantiles - skew / 6)) - 1)
