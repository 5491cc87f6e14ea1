"""L-BFGS for several independent problems at once, one in each column.

SciPy's would give all problems one step length, and keeps its history in float64. Here one
evaluation, which is a pass over the whole table, serves every problem's own line search.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_HISTORY_BYTES, _MAX_HISTORY = 600e6, 10
_PATIENCE = 3


def minimise(
    objective: Objective,
    point: np.ndarray,
    curvature: np.ndarray,
    tolerance: float = 2e-3,
    most_passes: int = 200,
) -> tuple[np.ndarray, np.ndarray]:
    """The minimisers, and whether each converged. `curvature` is a diagonal preconditioner.

    A problem has converged when `_PATIENCE` steps together gain under `tolerance` of its value.
    """
    length = int(np.clip(_HISTORY_BYTES // (2 * point.nbytes), 3, _MAX_HISTORY))
    history: deque[tuple[np.ndarray, np.ndarray, np.ndarray]] = deque(maxlen=length)
    value, gradient = objective(point)
    # Until some curvature has been seen, aim to gain a tenth of the value.
    scale = _ratio(0.1 * value, _dot(gradient, gradient / curvature))
    step, values, converged = np.ones_like(scale), deque([value], _PATIENCE + 1), value < 0
    for _ in range(most_passes):
        move = -step * _direction(gradient, history, scale / curvature)
        new_value, new_gradient = objective(point + move)
        slope = _dot(gradient, move)
        accepted = new_value <= value + 1e-4 * slope

        # The objective is convex, so even a step that is refused teaches its curvature.
        change = new_gradient - gradient
        bend = _dot(move, change)
        history.append((move, change, _ratio(1, bend)))
        scale = np.where(bend > 0, _ratio(bend, _dot(change, change / curvature)), scale)
        step = np.where(accepted, 1, step / 2).astype(np.float32)
        point, gradient = point + move * accepted, np.where(accepted, new_gradient, gradient)
        value = np.where(accepted, new_value, value)

        values.append(value)
        if len(values) > _PATIENCE:
            converged = (values[0] - value <= tolerance * value) & (-slope <= tolerance * value)
            if converged.all():
                break
    return point, converged


def _direction(
    gradient: np.ndarray,
    history: deque[tuple[np.ndarray, np.ndarray, np.ndarray]],
    initial: np.ndarray,
) -> np.ndarray:
    """The inverse Hessian's estimate times the gradient, by the two-loop recursion."""
    direction, amounts = gradient.copy(), []
    for move, change, inverse_bend in reversed(history):
        amounts.append(inverse_bend * _dot(move, direction))
        direction -= amounts[-1] * change
    direction *= initial
    for (move, change, inverse_bend), amount in zip(history, reversed(amounts), strict=True):
        direction += (amount - inverse_bend * _dot(change, direction)) * move
    return direction


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def _ratio(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    return (numerator / np.where(denominator > 1e-30, denominator, np.inf)).astype(np.float32)
