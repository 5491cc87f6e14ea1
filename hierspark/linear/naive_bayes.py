"""Multinomial naive Bayes, which for two classes is a linear classifier.

A *problem* is one binary classifier. In `signed_costs`, of shape (n_rows, n_problems), the sign is
the class and the size is the row's weight. Fitting has two halves so that it can be distributed:
`class_sums` runs on each batch of rows, and `NaiveBayes.from_sums` takes the totals.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.errors import InputError
from hierspark.linear.dual import LinearFit


@dataclass(frozen=True)
class NaiveBayes:
    """A solver that fits multinomial naive Bayes to each problem. Its margins are log odds.

    Attributes
    ----------
    alpha : float
        The pseudo-count that is added to every feature that the rows use.
    multiclass : bool
        Whether the problems are the classes of one model. A problem's margin is then the joint log
        likelihood of its positive class, and its negative rows are ignored.
    """

    alpha: float
    multiclass: bool = False

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int = 0) -> LinearFit:
        """Fit one classifier for each column of `signed_costs`. `seed` has no effect."""
        return self.from_sums(*class_sums(rows, signed_costs))

    def from_sums(self, feature_counts: sparse.csr_matrix, class_counts: np.ndarray) -> LinearFit:
        """Fit from the results of `class_sums`, which may have been added up over batches."""
        n_problems = len(class_counts) // 2
        used_features = np.unique(feature_counts.indices)
        smoothed = feature_counts[:, used_features].toarray() + self.alpha
        log_probs = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        log_priors = np.log(class_counts + 1e-3, dtype=np.float32)
        if self.multiclass:
            log_probs[n_problems:] = 0
            log_priors[n_problems:] = 0
        log_ratios = log_probs[:n_problems] - log_probs[n_problems:]
        ratios = sparse.csr_matrix(log_ratios, dtype=np.float32)
        weights = sparse.csr_matrix(
            (ratios.data, used_features[ratios.indices], ratios.indptr),
            (n_problems, feature_counts.shape[1]),
        )
        bias = log_priors[:n_problems] - log_priors[n_problems:]
        return LinearFit(weights, bias, converged=np.ones(n_problems, bool))


def class_sums(
    rows: sparse.csr_matrix, signed_costs: np.ndarray
) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Add up the weighted features and the weights of each class of each problem.

    The results list the positive class of every problem first, and then the negative classes.

    Returns
    -------
    feature_counts : csr_matrix of shape (2 * n_problems, n_features)
    class_counts : ndarray of shape (2 * n_problems,)
    """
    if rows.nnz and rows.data.min() < 0:
        raise InputError(
            "--base naive-bayes needs features that are not negative. Use another --base."
        )
    row_weights = np.maximum(np.hstack([signed_costs, -signed_costs]), 0).astype(np.float64)
    return sparse.csr_matrix(row_weights.T) @ rows, row_weights.sum(axis=0)
