"""Bringing row weights of any magnitude into a range in which they can be squared and summed.

Every result of an evaluation is a ratio, so it does not depend on the unit of the weights.
"""

import math

_MAX_EXPONENT = 450  # 2^±450 can be squared, and summed over any table, in a float64


def weight_unit(smallest: float, largest: float) -> float:
    """Choose the number by which to divide weights, from the extremes of the positive ones.

    It is a power of two, so dividing rounds nothing. It brings the largest weight to about 1, or
    higher if the square of the smallest would otherwise be 0.
    """
    low, high = (math.frexp(weight)[1] - 1 for weight in (smallest, largest))
    return math.ldexp(1, max(min(high, low + _MAX_EXPONENT), high - _MAX_EXPONENT))
