"""Dual coordinate descent for sixteen binary problems on the same rows, one in each lane.

A problem is  min ½‖w‖² + Σ_i C_i loss(y_i w·x_i)  and its weights are  w = Σ_i α_i y_i x_i.
A step solves for one α_i with the others fixed (Hsieh et al. 2008; Yu, Huang and Lin 2011). In it,
m = y_i w·x_i is the margin and q = ‖x_i‖².
"""

import numpy as np

from hierspark.compute.jit import kernel
from hierspark.compute.lanes import Lanes, any_positive, flip, load, maximum, minimum, store

MIN_LOGIT = -25.0
# Rows share the bias and common features, so other rows undo part of an exact step. Taking q a
# little smaller overshoots by that part; any factor above ½ still descends.
_RELAXATION = 0.75


@kernel
def compact(
    offsets: np.ndarray,
    features: np.ndarray,
    slot: np.ndarray,
    used: np.ndarray,
    local: np.ndarray,
) -> int:
    """Renumber the features that occur, so that their weights fit the processor's cache.

    Fills `local` with the new numbers and `used` with the old, and returns how many there are.
    `slot` is scratch space for all features, −1 before and after.
    """
    count = 0
    for entry in range(offsets[-1]):
        feature = features[entry]
        if slot[feature] < 0:
            slot[feature], used[count] = count, feature
            count += 1
        local[entry] = slot[feature]
    for feature in used[:count]:
        slot[feature] = -1
    return count


@kernel
def _sigmoid(z: Lanes) -> Lanes:
    """For |z| ≤ 25: exp(−z) is a Taylor series at −z/64, squared six times."""
    x = z * (-1 / 64)
    e = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(6):
        e = e * e
    return 1 / (1 + e)


@kernel
def _logistic_step(z: Lanes, alpha: Lanes, m: Lanes, q: np.float32, cost: Lanes) -> Lanes:
    """The logit of the best α/C: the root of  z + m + q (C σ(z) − α)."""
    # Mirror the equation so that its root is negative. There it is convex, and Newton is safe.
    curve, shift = q * cost, m - q * alpha
    side = shift + curve * 0.5
    shift = flip(side, side) - curve * 0.5
    z = minimum(flip(z, side), 0)
    for _ in range(20):
        p = _sigmoid(z)
        newton = z - (z + shift + curve * p) / (1 + curve * p * (1 - p))
        before, z = z, maximum(minimum(newton, 0), MIN_LOGIT)
        if not any_positive((z - before) * (z - before) - 0.01):
            break
    return flip(z, side)


@kernel
def descend(
    offsets: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    c: np.float32,
    logistic: bool,
    signed_costs: np.ndarray,
    alphas: np.ndarray,
    logits: np.ndarray,
    weights: np.ndarray,
    progress: np.ndarray,
) -> None:
    """One pass over the rows in `order`, for the logistic loss or else the squared hinge.

    `signed_costs` holds y_i C_i / c. The last row of `weights` is the bias. To `progress` are added
    the duality gap, summed as the rows are met, and a lower bound of the objective at the optimum.
    """
    constant = len(weights) - 1
    gap, total = load(progress, 0), load(progress, 1)
    for i in order:
        entries = range(np.uint64(offsets[i]), np.uint64(offsets[i + 1]))
        score, q = load(weights, constant), np.float32(1)
        for entry in entries:
            score += load(weights, features[entry]) * values[entry]
            q += values[entry] * values[entry]

        y = load(signed_costs, i) * c
        cost, m, before = flip(y, y), flip(score, y), load(alphas, i)
        if logistic:
            # The row's gap is C KL(α/C ‖ σ(−m)), here in its symmetric form that needs no log.
            z, best = load(logits, i), maximum(minimum(0 - m, -MIN_LOGIT), MIN_LOGIT)
            gap += (before - cost * _sigmoid(best)) * (z - best) * 0.5
            z = _logistic_step(z, before, m, q, cost)
            store(logits, i, z)
            alpha = cost * _sigmoid(z)
        else:
            slack = maximum(1 - m, 0)
            gap += cost * slack * slack + before * (before / maximum(4 * cost, 1e-30) - 1 + m)
            q *= np.float32(_RELAXATION)
            alpha = maximum((1 - m + q * before) * cost / (q * cost + 0.5), 0)
        store(alphas, i, alpha)

        change = flip(alpha - before, y)
        total += alpha if logistic else alpha * 0.5
        if any_positive(flip(change, change)):
            for entry in entries:
                feature = features[entry]
                store(weights, feature, load(weights, feature) + change * values[entry])
            store(weights, constant, load(weights, constant) + change)
    store(progress, 0, gap)
    store(progress, 1, total)
