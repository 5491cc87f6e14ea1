"""Fitting a base from sums over batches of rows, which need never be in one place."""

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

# A function of a batch's features and signed costs, and one that merges its results.
Part = Callable[[sparse.csr_matrix, np.ndarray], tuple[Any, ...]]
Total = Callable[[Part], tuple[Any, ...]]


@dataclass
class _FeatureSums:
    """Some rows, those `at`, of an array of `size` rows that is otherwise zero.

    A batch uses few of the features, and a dense array for each batch would take longer to fill
    and add than the batch does to read. `at` is None once the array is dense.
    """

    size: int
    at: np.ndarray | None
    values: np.ndarray

    def dense(self) -> np.ndarray:
        if self.at is not None:
            values = np.zeros((self.size, self.values.shape[1]), self.values.dtype)
            values[self.at] = self.values
            self.at, self.values = None, values
        return self.values

    def merged(self, other: "_FeatureSums") -> "_FeatureSums":
        """Add `other` in place."""
        self.dense()[slice(None) if other.at is None else other.at] += other.values
        return self


def fit_from_sums(base: LinearSolver | NaiveBayes, total: Total, seed: int) -> LinearFit:
    """What `base` would fit if it held all the rows. L-BFGS starts from the batches' mean."""
    if isinstance(base, NaiveBayes):
        return base.from_sums(*total(class_sums))
    rough = replace(base, tolerance=0.2, pruning=Pruning(base.pruning.least))

    def objective(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loss, gradient = total(partial(_loss_and_gradient, rough, weights))
        return base.primal.regularised(weights, loss, gradient.dense())

    rows, guesses, curvature = total(partial(_survey, rough, seed))
    start, diagonal = guesses.dense() / np.float32(rows), preconditioner(curvature.dense())
    del guesses, curvature
    return base.pruned(*lbfgs.minimise(objective, start, diagonal), rows)


def _loss_and_gradient(
    solver: LinearSolver, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
) -> tuple[np.ndarray, _FeatureSums]:
    compact, used = solver.compacted(rows)
    at = np.append(used, solver.features)  # the bias comes last
    loss, gradient = solver.primal.of_rows(weights.take(at, axis=0), compact, signed_costs)
    return loss, _FeatureSums(len(weights), at, gradient)


def _survey(
    solver: LinearSolver, seed: int, rows: sparse.csr_matrix, signed_costs: np.ndarray
) -> tuple[int, _FeatureSums, _FeatureSums]:
    fit, count = solver.fit(rows, signed_costs, seed), len(signed_costs)
    compact, used = solver.compacted(rows)
    weights = np.vstack([fit.weights[:, used].T.toarray(), fit.bias])
    curvature = solver.primal.curvature(weights, compact, signed_costs)
    sums = partial(_FeatureSums, solver.features + 1, np.append(used, solver.features))
    return count, sums(weights * np.float32(count)), sums(curvature)
