"""The objective of `LinearSolver`, in sums over rows that partitions can compute apart.

Weights are dense, with a column for each problem and a last row for the constant feature.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from hierspark.core.linear import LinearFit, LinearSolver


@dataclass(frozen=True)
class Primal:
    """The problem that `solver` would solve."""

    solver: LinearSolver

    def loss(
        self, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' part of each objective, and of its gradient."""
        rows, signs, costs = (
            self._with_constant(rows),
            np.sign(signed_costs),
            self.solver.c * np.abs(signed_costs),
        )
        losses, slopes, _ = self._losses(signs * (rows @ weights))
        return (costs * losses).sum(axis=0, dtype=np.float64), rows.T @ (costs * signs * slopes)

    def regularised(
        self, weights: np.ndarray, loss: np.ndarray, gradient: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The whole objectives and gradient, from the sums of `loss`."""
        return loss + np.einsum(
            "ij,ij->j", weights, weights, dtype=np.float64
        ) / 2, gradient + weights

    def survey(
        self, rows: sparse.csr_matrix, signed_costs: np.ndarray, all_rows: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' part of a first guess at the weights, and of the Hessian's diagonal there."""
        fit = replace(self.solver, prune=0.0, tolerance=0.1).fit(rows, signed_costs, seed)
        weights = np.vstack([fit.weights.T.toarray(), fit.bias / np.float32(self.solver.intercept)])
        rows = self._with_constant(rows)
        _, _, curves = self._losses(np.sign(signed_costs) * (rows @ weights))
        curvature = rows.power(2).T @ (self.solver.c * np.abs(signed_costs) * curves)
        return weights * np.float32(rows.shape[0] / all_rows), curvature

    def start(self, weights: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the sums of `survey`: the mean of the parts' own solutions, and a preconditioner."""
        return weights, np.sqrt(1 + curvature)

    def fit(self, weights: np.ndarray, converged: np.ndarray) -> LinearFit:
        """In the solver's own form."""
        kept = weights[:-1].T * (np.abs(weights[:-1].T) > self.solver.prune)
        return LinearFit(
            sparse.csr_matrix(kept), weights[-1] * np.float32(self.solver.intercept), converged
        )

    def _losses(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The loss at each margin, with its first and second derivatives."""
        if self.solver.loss == "logistic":
            p = special.expit(-margins)
            return np.logaddexp(0, -margins), -p, p * (1 - p)
        slack = np.maximum(1 - margins, 0)
        return slack * slack, -2 * slack, np.float32(2) * (slack > 0)

    def _with_constant(self, rows: sparse.csr_matrix) -> sparse.csr_matrix:
        constant = np.full((rows.shape[0], 1), self.solver.intercept, np.float32)
        return sparse.hstack([rows, sparse.csr_matrix(constant)], "csr")
