"""L-BFGS for a batch of independent convex problems, one in each column.

`scipy.optimize.minimize` cannot replace this module, because it solves one problem at a time. An
evaluation here is a pass over the whole table, so calling SciPy for each problem would multiply the
passes, and joining the problems into one would give them all the same step length. Here one
evaluation serves every problem's own line search. SciPy also keeps its history in float64, which
takes twice the memory.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
# For each recent step: the move, the change in the gradient, and 1 / (move · change).
_History = deque[tuple[np.ndarray, np.ndarray, np.ndarray]]

_MAX_HISTORY_BYTES = 600e6
_MAX_HISTORY_STEPS = 10
_MAX_STEPS = 200
_PATIENCE = 3  # the number of steps over which progress is measured


def minimise(
    objective: Objective, point: np.ndarray, curvature: np.ndarray, tolerance: float = 2e-3
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise each problem, with one evaluation of `objective` for each step.

    Parameters
    ----------
    objective : callable
        Maps a point to the values, of shape (n_problems,) and not negative, and their gradient.
    point : ndarray of shape (n_parameters, n_problems)
        Where to start.
    curvature : ndarray of shape (n_parameters, n_problems)
        A diagonal preconditioner, which divides the gradient.
    tolerance : float
        A problem has converged when three steps together gain less than this fraction of its value.

    Returns
    -------
    point : ndarray of shape (n_parameters, n_problems)
    converged : ndarray of bool, of shape (n_problems,)
    """
    history_steps = int(np.clip(_MAX_HISTORY_BYTES // (2 * point.nbytes), 3, _MAX_HISTORY_STEPS))
    history: _History = deque(maxlen=history_steps)
    value, gradient = objective(point)
    recent_values = deque([value], maxlen=_PATIENCE + 1)
    converged = np.zeros(len(value), bool)
    # Until some curvature has been seen, aim to gain a tenth of the value.
    scale = _safe_divide(0.1 * value, _dot(gradient, gradient / curvature))
    step_length = np.ones_like(scale)
    for _ in range(_MAX_STEPS):
        move = -step_length * _inverse_hessian_product(gradient, history, scale / curvature)
        new_value, new_gradient = objective(point + move)
        slope = _dot(gradient, move)
        accepted = new_value <= value + 1e-4 * slope  # Armijo's condition

        # The objective is convex, so even a rejected step gives a valid measure of its curvature.
        change = new_gradient - gradient
        slope_change = _dot(move, change)
        history.append((move, change, _safe_divide(1, slope_change)))
        new_scale = _safe_divide(slope_change, _dot(change, change / curvature))
        scale = np.where(slope_change > 0, new_scale, scale)

        step_length = np.where(accepted, 1, step_length / 2).astype(np.float32)
        point = point + move * accepted
        gradient = np.where(accepted, new_gradient, gradient)
        value = np.where(accepted, new_value, value)

        recent_values.append(value)
        if len(recent_values) > _PATIENCE:
            recent_gain = recent_values[0] - value
            converged = (recent_gain <= tolerance * value) & (-slope <= tolerance * value)
            if converged.all():
                break
    return point, converged


def _inverse_hessian_product(
    gradient: np.ndarray, history: _History, initial_diagonal: np.ndarray
) -> np.ndarray:
    """Multiply the gradient by the estimated inverse Hessian, with the two-loop recursion."""
    product = gradient.copy()
    coefficients = []
    for move, change, reciprocal in reversed(history):
        coefficients.append(reciprocal * _dot(move, product))
        product -= coefficients[-1] * change
    product *= initial_diagonal
    for move, change, reciprocal in history:
        product += (coefficients.pop() - reciprocal * _dot(change, product)) * move
    return product


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute the dot product of each pair of columns."""
    return np.einsum("ij,ij->j", first, second)


def _safe_divide(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    """Divide, giving float32, with 0 where the denominator is not clearly positive."""
    return (numerator / np.where(denominator > 1e-30, denominator, np.inf)).astype(np.float32)
