"""Operations on an array that is cut into segments, such as the scores of groups of siblings.

Segment k is ``values[bounds[k]:bounds[k + 1]]``. No segment may be empty.
"""

import numpy as np

from hierspark.compute.csr import sizes_of


def log_sum_exp(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Compute log Σ exp(value) for each segment."""
    starts = bounds[:-1]
    largest = np.maximum.reduceat(values, starts)
    shifted = np.exp(values - largest.repeat(sizes_of(bounds)))
    return largest + np.log(np.add.reduceat(shifted, starts))


def log_softmax(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Turn scores into log probabilities, normalised within each segment."""
    return values - log_sum_exp(values, bounds).repeat(sizes_of(bounds))


def among_best(values: np.ndarray, row: np.ndarray, width: int) -> np.ndarray:
    """Mark the `width` largest values of each row. `row` gives each value's row, and is sorted."""
    if width == 1 and len(row) and row[0] == row[-1]:
        return values == np.maximum.reduce(values)
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    sizes = np.diff(starts, append=len(row))
    if width == 1:
        return values == np.repeat(np.maximum.reduceat(values, starts), sizes)
    rank = np.empty(len(values), int)
    rank[np.lexsort((-values, row))] = np.arange(len(values)) - np.repeat(starts, sizes)
    return rank < width
