"""Operations on an array that is cut into segments, such as the scores of groups of siblings.

Segment k is ``values[bounds[k]:bounds[k + 1]]``. No segment may be empty.
"""

import numpy as np


def log_sum_exp(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Compute log Σ exp(value) for each segment."""
    largest = np.maximum.reduceat(values, bounds[:-1])
    shifted = np.exp(values - np.repeat(largest, np.diff(bounds)))
    return largest + np.log(np.add.reduceat(shifted, bounds[:-1]))


def log_softmax(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Turn scores into log probabilities, normalised within each segment."""
    return values - np.repeat(log_sum_exp(values, bounds), np.diff(bounds))


def among_best(values: np.ndarray, row: np.ndarray, width: int) -> np.ndarray:
    """Mark the `width` largest values of each row. `row` gives each value's row, and is sorted."""
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    sizes = np.diff(starts, append=len(row))
    if width == 1:
        return values == np.repeat(np.maximum.reduceat(values, starts), sizes)
    rank = np.empty(len(values), int)
    rank[np.lexsort((-values, row))] = np.arange(len(values)) - np.repeat(starts, sizes)
    return rank < width
