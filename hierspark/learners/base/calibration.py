"""What the learners' calibrators share: their protocol, their fit and the score that judges them.

A calibrator turns a classifier's margin into the score ``scale × margin + offset``, which a softmax
or a sigmoid turns into a probability. Most nodes have too few held-out rows for a scale and an
offset of their own. So both are functions of a few *covariates* of the node, such as its number of
training rows, and all nodes share the coefficients.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy import sparse

Coefficients = tuple[float, ...]
CalibratorT = TypeVar("CalibratorT", bound="Calibrator")


class Calibrator(Protocol):
    """The few numbers that turn a scorer's margins into probabilities."""

    @classmethod
    def at(cls: type[CalibratorT], temperature: float) -> CalibratorT:
        """Build the calibrator that only divides scores by `temperature`."""

    def to_settings(self) -> dict[str, Any]:
        """Return the numbers under their stored keys, for JSON."""

    @classmethod
    def from_settings(cls: type[CalibratorT], settings: dict[str, Any]) -> CalibratorT:
        """Rebuild a calibrator from the result of `to_settings`."""


@dataclass(frozen=True)
class Choices:
    """The choices that held-out rows made along their true paths, and a scorer's view of them.

    There is an *entry* for each option that a row had, such as each child of one of its nodes.

    Attributes
    ----------
    problem : ndarray of shape (n_entries,)
        The classifier of the option.
    n_rows : ndarray of shape (n_entries,)
        The number of rows that this classifier was trained on.
    margins, logits : ndarray of shape (n_entries,)
        Its margin for the row, without the bias, and the score that the calibration makes of it.
    target : ndarray of shape (n_entries,)
        1 if the row took the option and 0 if not, or a fraction for a row that was divided.
    weight : ndarray of shape (n_entries,)
        The row's weight, relative to the mean.
    bounds : ndarray of shape (n_choices + 1,) or None
        The entries ``bounds[k]:bounds[k + 1]`` exclude each other. None if each stands alone.
    """

    problem: np.ndarray
    n_rows: np.ndarray
    margins: np.ndarray
    logits: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    bounds: np.ndarray | None


def fit_penalised(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    scale_coef: Coefficients,
    offset_coef: Coefficients,
    prior_rows: float,
    tolerance: float = 1e-6,
) -> tuple[Coefficients, Coefficients]:
    """Minimise ``loss(θ) + prior_rows × ‖θ − θ₀‖² / 2`` by L-BFGS.

    Parameters
    ----------
    loss : callable
        Returns the negative log likelihood of the held-out rows and its gradient, given θ: the
        coefficients of the scale followed by those of the offset.
    scale_coef, offset_coef : tuple of float
        The starting coefficients θ₀.
    prior_rows : float
        The strength of the penalty, which keeps a fit on few rows close to θ₀.
    tolerance : float
        The optimiser's tolerance.

    Returns
    -------
    scale_coef, offset_coef : tuple of float
        The fitted coefficients.
    """
    start = np.array(scale_coef + offset_coef)

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(theta)
        penalty_gradient = prior_rows * (theta - start)
        return value + penalty_gradient @ (theta - start) / 2, gradient + penalty_gradient

    result = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", tol=tolerance)
    theta = tuple(result.x.tolist())
    return theta[: len(scale_coef)], theta[len(scale_coef) :]


def brier_score(
    scores: sparse.csr_matrix,
    truth: sparse.csr_matrix,
    edge_weight: np.ndarray,
    row_weights: np.ndarray,
) -> float:
    """Compute the mean over rows of Σ_v w_v (P(v) − [v is true])².

    For a confident prediction this equals the calibrated loss. Unlike that loss it is smooth, and
    only the true probabilities minimise it, so it is the better guide on a few held-out rows.

    Parameters
    ----------
    scores : csr_matrix of shape (n_rows, n_nodes)
        P(v), the probability that the row's label is node v or lies below it.
    truth : csr_matrix of shape (n_rows, n_nodes)
        Each row's labels and their ancestors.
    edge_weight : ndarray of shape (n_nodes,)
        w_v, the weight of the edge above each node.
    row_weights : ndarray of shape (n_rows,)
        The weight of each row in the mean.
    """
    return float(np.average(brier_scores(scores, truth, edge_weight), weights=row_weights))


def brier_scores(
    scores: sparse.csr_matrix, truth: sparse.csr_matrix, edge_weight: np.ndarray
) -> np.ndarray:
    """Compute each row's term of `brier_score`."""
    errors = scores - truth
    errors.data **= 2
    return errors @ edge_weight
