"""Fitting a base from sums over batches of rows, which need never be in one place."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from hierspark.core import lbfgs
from hierspark.core.linear import LinearFit, LinearSolver
from hierspark.core.naive_bayes import NaiveBayes, class_sums
from hierspark.core.primal import preconditioner
from hierspark.core.pruning import Pruning

# A function of a batch's features and signed costs, and one that adds up its results.
Part = Callable[[sparse.csr_matrix, np.ndarray], tuple[Any, ...]]
Total = Callable[[Part], tuple[Any, ...]]


def fit_from_sums(base: LinearSolver | NaiveBayes, total: Total, seed: int) -> LinearFit:
    """What `base` would fit if it held all the rows. L-BFGS starts from the batches' mean."""
    if isinstance(base, NaiveBayes):
        return base.from_sums(*total(class_sums))
    primal = base.primal

    def objective(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return primal.regularised(weights, *total(partial(primal.of_rows, weights)))

    rows, guesses, curvature = total(
        partial(_survey, replace(base, tolerance=0.2, pruning=Pruning(base.pruning.least)), seed)
    )
    weights, converged = lbfgs.minimise(
        objective, guesses / np.float32(rows), preconditioner(curvature)
    )
    return base.pruned(weights, converged, rows)


def _survey(
    solver: LinearSolver, seed: int, rows: sparse.csr_matrix, signed_costs: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray]:
    fit, count = solver.fit(rows, signed_costs, seed), len(signed_costs)
    weights = np.vstack([fit.weights.T.toarray(), fit.bias])
    return count, weights * np.float32(count), solver.primal.curvature(weights, rows, signed_costs)
