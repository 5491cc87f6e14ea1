"""Fitting linear classifiers from sums over batches of rows, which need never be in one place.

The caller supplies a function that applies any statistic to every batch and adds up the results,
for example with a Spark job. Naive Bayes needs one such pass. Logistic regression and the SVM need
one pass for a starting point, and one more for each step of L-BFGS.

A *problem* is one binary classifier. In a batch's `signed_costs`, of shape (n_rows, n_problems),
the sign is the class and the size is the row's weight. Dense weights have the shape
(n_features + 1, n_problems), with the bias in the last row.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from hierspark.linear import lbfgs
from hierspark.linear.dual import LinearFit, LinearSolver
from hierspark.linear.naive_bayes import NaiveBayes, class_sums
from hierspark.linear.primal import preconditioner
from hierspark.linear.pruning import Pruning

# A function from a batch's features and signed costs to terms that add up over batches.
Statistic = Callable[[sparse.csr_matrix, np.ndarray], tuple[Any, ...]]


def fit_from_sums(
    solver: LinearSolver | NaiveBayes,
    sum_batches: Callable[[Statistic], tuple[Any, ...]],
    seed: int,
) -> LinearFit:
    """Fit what `solver` would fit if it held all the rows.

    L-BFGS starts from the mean of rough fits to the single batches.

    Parameters
    ----------
    solver : LinearSolver or NaiveBayes
        The model to fit, with its settings.
    sum_batches : callable
        Applies its argument to the features and signed costs of every batch, and adds up the
        results term by term, as `hierspark.compute.reduction.merge` does.
    seed : int
        Seed for the order in which the rough fits visit their rows. It may be negative.

    Returns
    -------
    LinearFit
        One classifier for each problem.
    """
    if isinstance(solver, NaiveBayes):
        return solver.from_sums(*sum_batches(class_sums))
    # Tasks get a copy without the pruning budget, which is meant for the final weights.
    rough_solver = replace(solver, tolerance=0.2, pruning=Pruning(solver.pruning.threshold))

    def objective(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loss, gradient = sum_batches(partial(_loss_and_gradient, rough_solver, weights))
        return solver.primal.add_regulariser(weights, loss, gradient.densify())

    n_rows, weight_sums, hessian_diagonal = sum_batches(partial(_rough_fit, rough_solver, seed))
    start = weight_sums.densify() / np.float32(n_rows)
    curvature = preconditioner(hessian_diagonal.densify())
    del weight_sums, hessian_diagonal  # each is as large as the model
    weights, converged = lbfgs.minimise(objective, start, curvature)
    return solver.prune(weights, converged, n_rows)


@dataclass
class _FeatureSums:
    """An array of `size` rows, which holds `values` in the rows `indices` and zeros elsewhere.

    A batch uses few of the features, and a dense array for each batch would take longer to fill
    and add than the batch does to read. `indices` is None once `values` is the whole array.
    """

    size: int
    indices: np.ndarray | None
    values: np.ndarray

    def densify(self) -> np.ndarray:
        """Switch to dense storage, and return the whole array."""
        if self.indices is not None:
            dense = np.zeros((self.size, self.values.shape[1]), self.values.dtype)
            dense[self.indices] = self.values
            self.indices, self.values = None, dense
        return self.values

    def merged(self, other: _FeatureSums) -> _FeatureSums:
        """Add `other` in place, and return the sum."""
        self.densify()[slice(None) if other.indices is None else other.indices] += other.values
        return self


def _loss_and_gradient(
    solver: LinearSolver, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
) -> tuple[np.ndarray, _FeatureSums]:
    """Compute one batch's terms of the loss and of its gradient."""
    compact_rows, used_features = solver.compact(rows)
    indices = np.append(used_features, solver.n_features)  # the bias comes last
    used_weights = weights.take(indices, axis=0)
    loss, gradient = solver.primal.loss_and_gradient(used_weights, compact_rows, signed_costs)
    return loss, _FeatureSums(len(weights), indices, gradient)


def _rough_fit(
    solver: LinearSolver, seed: int, rows: sparse.csr_matrix, signed_costs: np.ndarray
) -> tuple[int, _FeatureSums, _FeatureSums]:
    """Fit one batch alone; return its row count, count × weights, and its Hessian's diagonal."""
    compact_rows, used_features = solver.compact(rows)
    fit = solver.fit_compact(compact_rows, used_features, signed_costs, seed)
    weights = np.vstack([fit.weights[:, used_features].T.toarray(), fit.bias])
    hessian_diagonal = solver.primal.hessian_diagonal(weights, compact_rows, signed_costs)
    sums = partial(_FeatureSums, solver.n_features + 1, np.append(used_features, solver.n_features))
    n_rows = len(signed_costs)
    return n_rows, sums(weights * np.float32(n_rows)), sums(hessian_diagonal)
