"""A compiled chain of binomial draws, for `hierspark.loss.permutations.first_positions`.

Each draw depends on the one before, so NumPy cannot vectorise them. The sampler is that of
Kachitvichyanukul and Schmeiser (1988), in their notation. Given the same bit generator it returns
what ``RandomState.binomial`` returns, so costs are the same with and without numba.
"""

import math

import numpy as np

from hierspark.compute.jit import kernel

_MAX_MEAN_BY_INVERSION = 30.0


@kernel
def passing_rows(
    probabilities: np.ndarray, counts: np.ndarray, pending: int, uniform: np.random.Generator
) -> np.ndarray:
    """Draw how many pending rows pass before the first row of each label.

    Parameters
    ----------
    probabilities : ndarray of shape (n_labels,)
        The probability that a pending row passes between the previous label and this one.
    counts : ndarray of shape (n_labels,)
        The rows of each label. After the first has passed, the others are pending.
    pending : int
        The number of rows that are pending at the start.
    uniform : Generator
        The source of uniform numbers.
    """
    passing = np.empty(len(counts), np.int64)
    for i in range(len(counts)):
        p = min(probabilities[i], 1.0 - probabilities[i])
        if p * pending <= _MAX_MEAN_BY_INVERSION:
            drawn = _by_inversion(pending, p, uniform)
        else:
            drawn = _by_rejection(pending, p, uniform)
        passing[i] = drawn if probabilities[i] <= 0.5 else pending - drawn
        pending += counts[i] - 1 - passing[i]
    return passing


@kernel
def _by_inversion(n: int, p: float, uniform: np.random.Generator) -> int:
    """Draw by walking up the distribution function. Restart if rounding leads far into the tail."""
    q = 1.0 - p
    mass_at_zero = math.exp(n * math.log(q))
    bound = int(min(n, n * p + 10.0 * math.sqrt(n * p * q + 1)))
    while True:
        u, mass = uniform.random(), mass_at_zero
        for y in range(bound + 1):
            if u <= mass:
                return y
            u -= mass
            mass *= (n - y) * p / ((y + 1) * q)


@kernel
def _by_rejection(n: int, p: float, uniform: np.random.Generator) -> int:
    """Draw by BTPE, which proposes from a triangle, two parallelograms and exponential tails."""
    q, peak = 1.0 - p, n * p + p
    mode = math.floor(peak)
    p1 = math.floor(2.195 * math.sqrt(n * p * q) - 4.6 * q) + 0.5
    middle = mode + 0.5
    left, right, c = middle - p1, middle + p1, 0.134 + 20.5 / (15.3 + mode)
    a_left, a_right = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    rate_left, rate_right = a_left * (1.0 + a_left / 2.0), a_right * (1.0 + a_right / 2.0)
    p2 = p1 * (1.0 + 2.0 * c)
    p3 = p2 + c / rate_left
    p4 = p3 + c / rate_right
    while True:
        u = uniform.random() * p4
        v = uniform.random()
        if u <= p1:
            return math.floor(middle - p1 * v + u)
        if u <= p2:
            x = left + (u - p1) / c
            v = v * c + 1.0 - abs(mode - x + 0.5) / p1
            if v > 1.0:
                continue
        elif v == 0.0:
            continue
        elif u <= p3:
            x = left + math.log(v) / rate_left
            v = v * (u - p2) * rate_left
        else:
            x = right - math.log(v) / rate_right
            v = v * (u - p3) * rate_right
        y = math.floor(x)
        if 0 <= y <= n and _is_accepted(n, p, mode, y, v):
            return y


@kernel
def _is_accepted(n: int, p: float, mode: int, y: int, v: float) -> bool:
    """Return whether `v` is at most P(y) / P(mode)."""
    q, k = 1.0 - p, abs(y - mode)
    variance = n * p * q
    if k <= 20 or k >= variance / 2.0 - 1:
        odds, ratio = p / q, 1.0
        for i in range(min(y, mode) + 1, max(y, mode) + 1):
            ratio *= odds * (n + 1) / i - odds
        return v <= ratio if y > mode else v * ratio <= 1.0

    # The normal curve settles most cases, and Stirling's formula the rest.
    log_v, normal = np.log(v), -k * k / (2 * variance)
    slack = (k / variance) * ((k * (k / 3.0 + 0.625) + 1 / 6) / variance + 0.5)
    if log_v < normal - slack or log_v > normal + slack:
        return log_v < normal
    x, f, z, w = y + 1.0, mode + 1.0, n + 1.0 - mode, n - y + 1.0
    log_ratio = (
        (mode + 0.5) * math.log(f / x)
        + (n - mode + 0.5) * math.log(z / w)
        + (y - mode) * math.log(w * p / (x * q))
    )
    for term in (f, z, x, w):
        s = term * term
        log_ratio += (13680 - (462 - (132 - (99 - 140 / s) / s) / s) / s) / term / 166320
    return not log_v > log_ratio
