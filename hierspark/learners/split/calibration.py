"""Turning the margins of a split's classes into probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from hierspark.learners.base.beam import log_sum_exp
from hierspark.learners.split.problems import Splits

_PRIOR_ROWS = 1.0  # how firmly a small held-out set is pulled towards the starting values


@dataclass(frozen=True)
class SplitCalibrator:
    """A softmax of scale × margin + offset, where all splits share a few numbers.

    The classes of a split have one scale, since only differences of their margins mean anything.
    """

    of_log_scale: tuple[float, ...]
    of_offset: tuple[float, ...]

    @staticmethod
    def at(temperature: float) -> SplitCalibrator:
        """A plain softmax of (margin + bias) / `temperature`."""
        return SplitCalibrator((-float(np.log(temperature)), 0), (1 / temperature, 0, 0, 0))

    def terms(self, splits: Splits, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each class's scale and offset."""
        for_scale, for_offset = _facts(splits, bias)
        return np.exp(for_scale @ self.of_log_scale), for_offset @ self.of_offset

    def fitted(
        self,
        splits: Splits,
        bias: np.ndarray,
        classes: np.ndarray,
        bounds: np.ndarray,
        margins: np.ndarray,
        taken: np.ndarray,
    ) -> SplitCalibrator:
        """By maximum likelihood, from the weight `taken` by each class of held-out rows' splits."""
        for_scale, for_offset = (facts[classes] for facts in _facts(splits, bias))
        start, cut = np.array(self.of_log_scale + self.of_offset), len(self.of_log_scale)
        sizes = np.diff(bounds)
        weight = np.repeat(np.add.reduceat(taken, bounds[:-1]), sizes)

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = np.exp(for_scale @ theta[:cut]) * margins
            scores, pull = scaled + for_offset @ theta[cut:], _PRIOR_ROWS * (theta - start)
            log_share = scores - np.repeat(log_sum_exp(scores, bounds), sizes)
            excess = weight * np.exp(log_share) - taken
            slope = np.concatenate([(excess * scaled) @ for_scale, excess @ for_offset])
            return pull @ (theta - start) / 2 - taken @ log_share, pull + slope

        theta = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x.tolist()
        return SplitCalibrator(tuple(theta[:cut]), tuple(theta[cut:]))


def _facts(splits: Splits, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the scale and the offset may depend on. Stored models rely on these definitions."""
    asked = np.bincount(splits.split, splits.count)[splits.split]
    rows, share = np.log(asked / 400), np.log(splits.count / asked)
    for_offset = [bias, bias * rows, share, splits.members.getnnz(axis=1)]
    return np.array([np.ones(len(rows)), rows]).T, np.array(for_offset).T
