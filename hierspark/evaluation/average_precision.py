"""Average precision: the mean, over the true cells, of the precision at each one's score.

Only the true cells' scores matter as thresholds. One pass gathers them, and a second weighs all
cells at and between them, which is exact. Where there are too many, their quantiles stand in. A gap
between two of K quantiles holds 1/K of the true weight, and the precision moves within it by no
more than the logarithm of the weight above it does, so the error is of the order of log(cells)/K
whatever the scale of the scores. A score that many true cells share is itself a quantile.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.evaluation.metrics import divide


@dataclass(frozen=True)
class ScoredCells:
    """(rows, nodes) `scores`, which of them are `true`, and each row's `weight`."""

    scores: np.ndarray
    true: sparse.csr_matrix
    weight: np.ndarray

    def of_true(self) -> tuple[np.ndarray, np.ndarray]:
        """The score and weight of each true cell."""
        row, node = self.true.nonzero()
        return self.scores[row, node].astype(np.float64), self.weight[row]


@dataclass(frozen=True)
class Thresholds:
    """At `most` so many ascending `scores` of true cells, with the `weight` behind each."""

    scores: np.ndarray
    weight: np.ndarray
    most: int

    @staticmethod
    def of(scores: np.ndarray, weight: np.ndarray, most: int) -> Thresholds:
        """All distinct scores, or else their quantiles."""
        distinct, code = np.unique(scores[weight > 0], return_inverse=True)
        weight = np.bincount(code, weight[weight > 0], len(distinct))
        if len(distinct) <= most:
            return Thresholds(distinct, weight, most)
        step = weight.sum() / most
        steps = np.diff(np.round(np.cumsum(weight) / step), prepend=0)
        return Thresholds(distinct[steps > 0], step * steps[steps > 0], most)

    def merged(self, other: Thresholds) -> Thresholds:
        """Of both parts."""
        return Thresholds.of(
            np.append(self.scores, other.scores), np.append(self.weight, other.weight), self.most
        )


@dataclass(frozen=True)
class Ranking:
    """The `true` and `total` weight of cells: at threshold k in bin 2k + 1, and below it in 2k."""

    true: np.ndarray
    total: np.ndarray

    @staticmethod
    def of(cells: ScoredCells, thresholds: np.ndarray) -> Ranking:
        """For one part of the cells. Parts add up."""
        padded = np.append(thresholds, np.nan)

        def binned(scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
            below = np.searchsorted(thresholds, scores)
            bins = 2 * below + (padded[below] == scores)
            return np.bincount(bins, weight, 2 * len(thresholds) + 1)

        weight = np.repeat(cells.weight, cells.scores.shape[1])
        return Ranking(binned(*cells.of_true()), binned(cells.scores.ravel(), weight))

    def average_precision(self) -> float:
        """NaN if no cell is true. Cells between two thresholds take the precision halfway."""
        true, total = self.true[::-1], self.total[::-1]
        unreached = 0.5 * (np.arange(len(true)) % 2 == 0)
        precision = divide(*(np.cumsum(each) - unreached * each for each in (true, total)))
        return float(divide(true[true > 0] @ precision[true > 0], true.sum()))
