"""Compiled dual coordinate descent for sixteen binary problems on the same rows.

Row i has the features x_i, the class y_i = ±1 and the cost C_i. Each problem is

    min ½‖w‖² + Σ_i C_i loss(y_i w·x_i),    and its weights are    w = Σ_i α_i y_i x_i.

A step solves for one dual variable α_i with the others fixed (Hsieh et al. 2008; Yu, Huang and Lin
2011). Within a step, m = y_i w·x_i is the margin, q = ‖x_i‖², σ is the logistic function, and
z = logit(α_i / C_i). The bias is the weight of a constant feature of value 1.

A value of type `Lanes` holds sixteen float32 numbers, one for each problem, and arithmetic acts on
all of them at once. `load` and `store` read and write a row of an array that is sixteen wide.
`flip(a, b)` is −a where b is negative and a elsewhere, so `flip(a, a)` is |a|.
"""

import numpy as np

from hierspark.compute.jit import kernel
from hierspark.compute.lanes import Lanes, any_positive, flip, load, maximum, minimum, store

MIN_LOGIT = -25.0  # stands for α = 0, which has no logit
# Rows share the bias and common features, so other rows undo part of an exact step. Taking q a
# little smaller overshoots by that part; any factor above ½ still descends.
_RELAXATION = 0.75


@kernel
def compact(
    indptr: np.ndarray,
    indices: np.ndarray,
    new_index: np.ndarray,
    used_features: np.ndarray,
    new_indices: np.ndarray,
) -> int:
    """Renumber the features that occur in a CSR matrix from 0, and return how many there are.

    Parameters
    ----------
    indptr, indices : ndarray
        The structure of the matrix.
    new_index : ndarray of shape (n_features,)
        Scratch space, which is all −1 before and after the call.
    used_features : ndarray of shape (n_features,)
        Output: the old number of each new one.
    new_indices : ndarray
        Output: `indices` in the new numbers.
    """
    n_used = 0
    for entry in range(indptr[-1]):
        feature = indices[entry]
        if new_index[feature] < 0:
            new_index[feature] = n_used
            used_features[n_used] = feature
            n_used += 1
        new_indices[entry] = new_index[feature]
    for feature in used_features[:n_used]:
        new_index[feature] = -1
    return n_used


@kernel
def _sigmoid(z: Lanes) -> Lanes:
    """Compute σ(z) for |z| ≤ 25, with e = exp(−z) as a Taylor series at −z/64 squared six times."""
    x = z * (-1 / 64)
    e = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(6):
        e = e * e
    return 1 / (1 + e)


@kernel
def _logistic_step(z: Lanes, alpha: Lanes, m: Lanes, q: np.float32, cost: Lanes) -> Lanes:
    """Find a row's best z, the root of z + m + q (C σ(z) − α), by Newton's method from `z`."""
    # Write the equation as z + shift + gain · σ(z) = 0, and mirror it where its root is positive.
    # For negative z it is convex, so Newton's method is safe.
    gain = q * cost
    value_at_zero = m - q * alpha + gain * 0.5
    shift = flip(value_at_zero, value_at_zero) - gain * 0.5
    z = minimum(flip(z, value_at_zero), 0)
    for _ in range(20):
        sigma = _sigmoid(z)
        newton = z - (z + shift + gain * sigma) / (1 + gain * sigma * (1 - sigma))
        previous_z, z = z, maximum(minimum(newton, 0), MIN_LOGIT)
        if not any_positive((z - previous_z) * (z - previous_z) - 0.01):
            break
    return flip(z, value_at_zero)


@kernel
def descend(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    order: np.ndarray,
    c: np.float32,
    is_logistic: bool,
    signed_costs: np.ndarray,
    alphas: np.ndarray,
    logits: np.ndarray,
    weights: np.ndarray,
    progress: np.ndarray,
) -> None:
    """Take one step for each row in `order`, updating the last four arrays in place.

    Parameters
    ----------
    indptr, indices, data : ndarray
        The rows, as a CSR matrix.
    order : ndarray
        The rows to visit.
    c : float32
        The factor of all costs.
    is_logistic : bool
        Whether the loss is logistic. Otherwise it is the squared hinge.
    signed_costs : ndarray of shape (n_rows, 16)
        y_i C_i / c.
    alphas, logits : ndarray of shape (n_rows, 16)
        α and z. Only the logistic loss uses z.
    weights : ndarray of shape (n_features + 1, 16)
        w, with the bias in the last row.
    progress : ndarray of shape (2, 16)
        The first row accumulates the duality gap, measured as each row is reached. The second
        accumulates a sum that, at the optimum, is a lower bound of the objective.
    """
    bias_row = len(weights) - 1
    gap, lower_bound = load(progress, 0), load(progress, 1)
    for i in order:
        entries = range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))
        score = load(weights, bias_row)
        q = np.float32(1)
        for entry in entries:
            score += load(weights, indices[entry]) * data[entry]
            q += data[entry] * data[entry]

        signed_cost = load(signed_costs, i) * c
        cost = flip(signed_cost, signed_cost)
        m = flip(score, signed_cost)
        old_alpha = load(alphas, i)
        if is_logistic:
            # The row's gap is C KL(α/C ‖ σ(−m)), here in its symmetric form that needs no log.
            z = load(logits, i)
            target_z = maximum(minimum(0 - m, -MIN_LOGIT), MIN_LOGIT)
            gap += (old_alpha - cost * _sigmoid(target_z)) * (z - target_z) * 0.5
            z = _logistic_step(z, old_alpha, m, q, cost)
            store(logits, i, z)
            alpha = cost * _sigmoid(z)
        else:
            slack = maximum(1 - m, 0)
            alpha_term = old_alpha * (old_alpha / maximum(4 * cost, 1e-30) - 1 + m)
            gap += cost * slack * slack + alpha_term
            q *= np.float32(_RELAXATION)
            alpha = maximum((1 - m + q * old_alpha) * cost / (q * cost + 0.5), 0)
        store(alphas, i, alpha)

        change = flip(alpha - old_alpha, signed_cost)
        lower_bound += alpha if is_logistic else alpha * 0.5
        if any_positive(flip(change, change)):
            for entry in entries:
                feature = indices[entry]
                store(weights, feature, load(weights, feature) + change * data[entry])
            store(weights, bias_row, load(weights, bias_row) + change)
    store(progress, 0, gap)
    store(progress, 1, lower_bound)
