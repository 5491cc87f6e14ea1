"""Keeping a model within a budget of non-zero weights, by dropping the smallest.

A *problem* is one binary classifier. The number of distinct terms in a text grows about as
n_rows^0.75 (Heaps' law), so a problem's allowance of weights grows in the same way with its
training rows. Problems that are fitted together pool their allowances.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

_HEAPS_EXPONENT = 0.75


@dataclass(frozen=True)
class Pruning:
    """A rule for which fitted weights to keep. The default keeps all that are not zero.

    Attributes
    ----------
    threshold : float
        Weights of up to this size are dropped.
    scale : float
        Each problem is allowed `scale` × n_rows^0.75 weights.
    needed : ndarray of bool, of shape (n_features,), optional
        For a model that will score only known rows, the features that those rows use. The weights
        of all other features are dropped.
    """

    threshold: float = 0.0
    scale: float = math.inf
    needed: np.ndarray | None = None

    @staticmethod
    def within(
        budget: int, threshold: float, n_rows: np.ndarray, n_features: np.ndarray
    ) -> Pruning:
        """Find, by bisection, the largest `scale` that keeps all problems within a budget.

        Parameters
        ----------
        budget : int
            The number of weights that all problems together may have.
        threshold : float
            Weights of up to this size are dropped whatever the budget.
        n_rows : ndarray of shape (n_problems,)
            The number of training rows of each problem.
        n_features : ndarray of shape (n_problems,)
            An upper bound of the number of features that those rows use.

        Returns
        -------
        Pruning
        """
        if n_features.sum() <= budget:
            return Pruning(threshold)
        unit_allowances = n_rows**_HEAPS_EXPONENT
        low, high = 0.0, float(n_features.max())
        for _ in range(50):
            scale = (low + high) / 2
            if np.minimum(n_features, scale * unit_allowances).sum() <= budget:
                low = scale
            else:
                high = scale
        return Pruning(threshold, low)

    def kept(self, weights: np.ndarray, features: np.ndarray, n_rows: int) -> np.ndarray:
        """Select the weights to keep, among those of problems that were fitted together.

        Parameters
        ----------
        weights : ndarray of shape (n_used, n_problems)
            The weights without the bias.
        features : ndarray of shape (n_used,)
            The feature of each row of `weights`.
        n_rows : int
            The number of training rows.

        Returns
        -------
        keep : ndarray of bool, of shape (n_problems, n_used)
            A mask for the transpose of `weights`.
        """
        sizes = np.abs(weights)
        allowance = self.scale * n_rows**_HEAPS_EXPONENT * weights.shape[1]
        keep = sizes > self.threshold
        if np.count_nonzero(keep) > allowance:
            candidates = sizes[keep]
            largest_dropped = -int(allowance) - 1
            candidates.partition(largest_dropped)
            keep = sizes > candidates[largest_dropped]
        return keep.T if self.needed is None else keep.T & self.needed[features]
