"""Keeping a model within a number of weights, by dropping each group's smallest.

The terms that a family meets grow about as rows^0.75, and so does its share of the budget.
"""

import math
from dataclasses import dataclass

import numpy as np

_GROWTH = 0.75


@dataclass(frozen=True)
class Pruning:
    """Drops weights of up to `least` in size, and past `scale` × rows^0.75 for each problem.

    A model that will score only known rows also drops the features that are not `needed` there.
    """

    least: float = 0.0
    scale: float = math.inf
    needed: np.ndarray | None = None

    @staticmethod
    def within(budget: int, least: float, rows: np.ndarray, features: np.ndarray) -> "Pruning":
        """For problems with these numbers of `rows`, which use at most so many `features`."""
        if features.sum() <= budget:
            return Pruning(least)
        low, high, shares = 0.0, float(features.max()), rows**_GROWTH
        for _ in range(50):
            scale = (low + high) / 2
            fits = np.minimum(features, scale * shares).sum() <= budget
            low, high = (scale, high) if fits else (low, scale)
        return Pruning(least, low)

    def kept(self, weights: np.ndarray, features: np.ndarray, rows: int) -> np.ndarray:
        """Which of a group's weights stay, as problems × `features`; they come transposed."""
        sizes, most = np.abs(weights), self.scale * rows**_GROWTH * weights.shape[1]
        keep = sizes > self.least
        if np.count_nonzero(keep) > most:
            candidates, first_dropped = sizes[keep], -int(most) - 1
            candidates.partition(first_dropped)
            keep = sizes > candidates[first_dropped]
        return keep.T if self.needed is None else keep.T & self.needed[features]
