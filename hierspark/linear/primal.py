"""The objective of a linear classifier, in sums over rows that partitions can compute apart.

Weights are dense, with a column for each problem and a last row for the bias.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse, special

Loss = Literal["logistic", "svm"]


@dataclass(frozen=True)
class Primal:
    """½‖w‖² + ½b² + `c` Σ_i C_i loss(y_i (w·x_i + b)); ``"svm"`` is the squared hinge."""

    loss: Loss
    c: float

    def of_rows(
        self, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' part of each objective, and of its gradient."""
        losses, slopes, _ = self._losses(weights, rows, signed_costs)
        value = (self.c * np.abs(signed_costs) * losses).sum(axis=0, dtype=np.float64)
        return value, _summed(rows, self.c * signed_costs * slopes)

    def regularised(
        self, weights: np.ndarray, loss: np.ndarray, gradient: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The whole objectives and gradient, from the sums of `of_rows`."""
        return loss + np.einsum(
            "ij,ij->j", weights, weights, dtype=np.float64
        ) / 2, gradient + weights

    def curvature(
        self, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
    ) -> np.ndarray:
        """The rows' part of the Hessian's diagonal."""
        _, _, curves = self._losses(weights, rows, signed_costs)
        # Unlike `power`, this does not sort in place arrays that the caller may share.
        squares = sparse.csr_matrix((rows.data**2, rows.indices, rows.indptr), rows.shape)
        return _summed(squares, self.c * np.abs(signed_costs) * curves)

    def _losses(
        self, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The loss at each margin, with its first and second derivatives."""
        margins = np.sign(signed_costs) * (rows @ weights[:-1] + weights[-1])
        if self.loss == "logistic":
            p = special.expit(-margins)
            return np.logaddexp(0, -margins), -p, p * (1 - p)
        slack = np.maximum(1 - margins, 0)
        return slack * slack, -2 * slack, np.float32(2) * (slack > 0)


def preconditioner(curvature: np.ndarray) -> np.ndarray:
    """From the sum of `Primal.curvature`.

    Features that occur together make the diagonal overstate how much they differ. Its square root
    needs about half the passes of either the diagonal or none.
    """
    return np.sqrt(1 + curvature)


def _summed(rows: sparse.csr_matrix, amounts: np.ndarray) -> np.ndarray:
    amounts = amounts.astype(np.float32, copy=False)
    return np.vstack([rows.T @ amounts, amounts.sum(axis=0)])
