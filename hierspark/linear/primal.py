"""The objective of a binary linear classifier, as sums over rows that batches can compute apart.

For rows x_i with classes y_i = ±1 and weights C_i, the objective in the weights w and the bias b is

    ½‖w‖² + ½b² + c Σ_i C_i loss(y_i (w·x_i + b)).

Several such *problems* on the same rows are evaluated at once. Throughout the module:

- `weights` is dense, of shape (n_features + 1, n_problems), with the bias in the last row;
- `rows` is sparse, of shape (n_rows, n_features);
- `signed_costs` holds y_i C_i, and has the shape (n_rows, n_problems).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse, special

Loss = Literal["logistic", "svm"]


@dataclass(frozen=True)
class Primal:
    """The L2-regularised objective of logistic regression or of a linear SVM.

    Attributes
    ----------
    loss : {"logistic", "svm"}
        The loss of a margin m: log(1 + exp(−m)), or the squared hinge max(1 − m, 0)².
    c : float
        The weight of the loss against the regulariser.
    """

    loss: Loss
    c: float

    def loss_and_gradient(
        self, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute these rows' terms of the objective and its gradient, without the regulariser.

        Returns
        -------
        loss : ndarray of shape (n_problems,)
        gradient : ndarray of shape (n_features + 1, n_problems)
        """
        losses, derivatives, _ = self._pointwise_losses(weights, rows, signed_costs)
        loss = (self.c * np.abs(signed_costs) * losses).sum(axis=0, dtype=np.float64)
        return loss, _weighted_row_sums(rows, self.c * signed_costs * derivatives)

    def add_regulariser(
        self, weights: np.ndarray, loss: np.ndarray, gradient: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Complete the objective and its gradient, given `loss_and_gradient` of all the rows."""
        squared_norms = np.einsum("ij,ij->j", weights, weights, dtype=np.float64)
        return loss + squared_norms / 2, gradient + weights

    def hessian_diagonal(
        self, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
    ) -> np.ndarray:
        """Compute these rows' terms of the Hessian's diagonal, in the shape of `weights`."""
        _, _, second_derivatives = self._pointwise_losses(weights, rows, signed_costs)
        # `rows.power(2)` would sort the indices in place, and the caller may share those arrays.
        squares = sparse.csr_matrix((rows.data**2, rows.indices, rows.indptr), rows.shape)
        return _weighted_row_sums(squares, self.c * np.abs(signed_costs) * second_derivatives)

    def _pointwise_losses(
        self, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compute the loss at each margin, with its first and second derivatives."""
        margins = np.sign(signed_costs) * (rows @ weights[:-1] + weights[-1])
        if self.loss == "logistic":
            p_wrong = special.expit(-margins)
            return np.logaddexp(0, -margins), -p_wrong, p_wrong * (1 - p_wrong)
        slack = np.maximum(1 - margins, 0)
        return slack * slack, -2 * slack, np.float32(2) * (slack > 0)


def preconditioner(hessian_diagonal: np.ndarray) -> np.ndarray:
    """Build a diagonal preconditioner for L-BFGS from `Primal.hessian_diagonal` of all the rows.

    Features that occur together make the diagonal overstate how much their curvatures differ. With
    its square root, L-BFGS needs about half as many passes as with the diagonal itself or none.
    """
    return np.sqrt(1 + hessian_diagonal)


def _weighted_row_sums(rows: sparse.csr_matrix, coefficients: np.ndarray) -> np.ndarray:
    """Sum the rows, extended by a 1 for the bias, with each column of `coefficients` as weights."""
    coefficients = coefficients.astype(np.float32, copy=False)
    return np.vstack([rows.T @ coefficients, coefficients.sum(axis=0)])
