"""Multinomial naive Bayes, which for two classes is a linear classifier."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.errors import InputError
from hierspark.linear.dual import LinearFit


@dataclass(frozen=True)
class NaiveBayes:
    """With `alpha` added to the count of every feature that the rows use.

    If `multiclass`, the problems are the classes of one model, and each gets the log likelihood of
    its positive rows in place of log odds.
    """

    alpha: float
    multiclass: bool = False

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int = 0) -> LinearFit:
        """The log odds for each column of `signed_costs`, whose sizes weigh the rows."""
        return self.from_sums(*class_sums(rows, signed_costs))

    def from_sums(self, counts: sparse.csr_matrix, totals: np.ndarray) -> LinearFit:
        """From `class_sums`, which may have been added up over partitions."""
        used, problems = np.unique(counts.indices), len(totals) // 2
        smoothed = counts[:, used].toarray() + self.alpha
        log_p = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        log_totals = np.log(totals + 1e-3, dtype=np.float32)
        if self.multiclass:
            log_p[problems:], log_totals[problems:] = 0, 0
        odds = sparse.csr_matrix(log_p[:problems] - log_p[problems:], dtype=np.float32)
        weights = sparse.csr_matrix(
            (odds.data, used[odds.indices], odds.indptr), (problems, counts.shape[1])
        )
        return LinearFit(
            weights, log_totals[:problems] - log_totals[problems:], np.ones(problems, bool)
        )


def class_sums(
    rows: sparse.csr_matrix, signed_costs: np.ndarray
) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Weighted sums of the features and of the rows: all positive classes, then all negative."""
    if rows.nnz and rows.data.min() < 0:
        raise InputError(
            "--base naive-bayes needs features that are not negative. Use another --base."
        )
    classes = np.hstack([np.maximum(signed_costs, 0), np.maximum(-signed_costs, 0)]).astype(
        np.float64
    )
    return sparse.csr_matrix(classes.T) @ rows, classes.sum(axis=0)
