"""How much each block of features counts, when every block has linear classifiers of its own.

A *block* is a text column, a table, a vector or an embedding. Fitted together, a dense block swamps
a sparse one, and noise is fitted as eagerly as signal. Fitted apart, each can be judged on held-out
rows. A weighted sum of the blocks' margins is again one linear classifier, so a blend is stored,
scored and explained like any other model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy import special

from hierspark.learners.base.calibration import Choices
from hierspark.learners.base.segments import log_softmax

_TYPICAL_ROWS = 400  # a classifier with this many rows has the mean of a block's two weights
_PRIOR_ROWS = 1.0  # how firmly a small held-out set is pulled towards weights of 0
_MIN_GAIN = 2.0  # nats: by Akaike's criterion, what a block must add to earn its two weights
_OTHER_BLOCKS = 0.5  # the default weight of every block but the first


@dataclass(frozen=True)
class BlockWeights:
    """Two weights for each block, which may help large classifiers and mislead small ones.

    Attributes
    ----------
    ends : ndarray of shape (n_blocks, 2)
        The weight in a classifier that had very few training rows, and in one that had very many.
    """

    ends: np.ndarray

    @staticmethod
    def default(n_blocks: int) -> BlockWeights:
        """Trust the first block most, for want of held-out rows."""
        ends = np.full((n_blocks, 2), _OTHER_BLOCKS)
        ends[0] = 1
        return BlockWeights(ends)

    @staticmethod
    def fit(choices: Sequence[Choices]) -> BlockWeights:
        """Find the weights, none negative, under which the held-out rows' choices are most likely.

        `choices` has the same choices for each block, as that block's scorer sees them. A block
        that adds no more than chance would gets no weight at all.
        """
        first, start = choices[0], BlockWeights.default(len(choices)).ends.ravel()
        if not len(first.target):
            return BlockWeights.default(len(choices))
        shares, weight = _shares_of_ends(first.n_rows), first.weight
        if first.bounds is not None:  # a row that took none of the options says nothing
            taken = np.add.reduceat(first.target, first.bounds[:-1])
            weight = weight * np.repeat(taken > 0, np.diff(first.bounds))
        design = np.array([block.logits * share for block in choices for share in shares], "f4")

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            scores = np.einsum("k,kn", theta, design)
            if first.bounds is None:
                losses, p = np.logaddexp(0, scores) - first.target * scores, special.expit(scores)
            else:
                log_p = log_softmax(scores, first.bounds)
                losses, p = -first.target * log_p, np.exp(log_p)
            gradient = np.einsum("kn,n", design, weight * (p - first.target))
            pull = _PRIOR_ROWS * theta
            return (weight * losses).sum() + pull @ theta / 2, gradient + pull

        def minimise(start: np.ndarray, is_used: np.ndarray) -> scipy.optimize.OptimizeResult:
            is_free = np.repeat(is_used, 2)
            bounds = [(0, None if free else 0) for free in is_free]
            return scipy.optimize.minimize(
                objective, start * is_free, jac=True, bounds=bounds, tol=1e-5
            )

        is_used = np.ones(len(choices), bool)
        best = minimise(start, is_used)
        for block in np.argsort(best.x.reshape(-1, 2).sum(axis=1))[:-1]:  # the lightest first
            others = is_used & (np.arange(len(choices)) != block)
            without = minimise(best.x, others)
            if without.fun < best.fun + _MIN_GAIN:
                best, is_used = without, others
        return BlockWeights(best.x.reshape(-1, 2))

    @property
    def is_used(self) -> np.ndarray:
        """Whether each block counts at all."""
        return self.ends.max(axis=1) > 0

    def for_classifiers(self, n_rows: np.ndarray) -> np.ndarray:
        """Weigh each block in classifiers that had `n_rows` rows: shape (n_blocks, len(n_rows))."""
        return (self.ends @ _shares_of_ends(n_rows)).astype(np.float32)


def _shares_of_ends(n_rows: np.ndarray) -> np.ndarray:
    """Place classifiers between very few rows and very many: shape (2, len(n_rows))."""
    many = n_rows / (n_rows + _TYPICAL_ROWS)
    return np.array([1 - many, many])
