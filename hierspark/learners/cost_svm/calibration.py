"""Turning the margins of all labels into one softmax, fitted on held-out rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch

_PRIOR_ROWS = 3.0  # how firmly a small held-out set is pulled towards the starting values
_BEST, _SAMPLED = 32, 32  # the labels that stand for all in a held-out row's softmax


@dataclass(frozen=True)
class CostSvmCalibrator:
    """A label's score is scale × margin + offset, each linear in a few facts about the label."""

    of_scale: tuple[float, ...]
    of_offset: tuple[float, ...]

    @staticmethod
    def at(temperature: float) -> CostSvmCalibrator:
        """A plain softmax of margin / `temperature`."""
        return CostSvmCalibrator((1 / temperature, 0, 0, 0), (0, 0, 0))

    def terms(self, marginals: Marginals) -> tuple[np.ndarray, np.ndarray]:
        """The scale and offset of each label that has rows."""
        facts = _facts(marginals)
        scale = np.maximum(facts @ self.of_scale, 0.05 * abs(self.of_scale[0]))
        return scale.astype(np.float32), (facts[:, 1:] @ self.of_offset).astype(np.float32)

    def sharpened(self, factor: float) -> CostSvmCalibrator:
        """With every score multiplied by `factor`."""
        return CostSvmCalibrator(
            tuple(factor * each for each in self.of_scale),
            tuple(factor * each for each in self.of_offset),
        )

    def fitted(
        self, marginals: Marginals, margins: Iterable[np.ndarray], held: TrainingBatch
    ) -> CostSvmCalibrator:
        """By maximum likelihood, starting from this one. `margins` come a few rows at a time."""
        known = marginals.direct_count[held.labels] > 0
        if not held.weights[known].any():
            return self
        truth = (np.cumsum(marginals.direct_count > 0) - 1)[held.labels]
        labels, margin, log_count = (part[known] for part in _shortlist(margins, truth))
        facts = _facts(marginals)[labels]
        design = np.concatenate([facts * margin[..., None], facts[..., 1:]], axis=2)
        weight = held.weights[known] / held.weights[known].mean()
        start = np.array(self.of_scale + self.of_offset)

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            log_share = special.log_softmax(design @ theta + log_count, axis=1)
            errors, pull = np.exp(log_share), _PRIOR_ROWS * (theta - start)
            errors[:, 0] -= 1
            value = pull @ (theta - start) / 2 - weight @ log_share[:, 0]
            return value, pull + np.tensordot(weight[:, None] * errors, design)

        theta = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x.tolist()
        return CostSvmCalibrator(
            tuple(theta[: len(self.of_scale)]), tuple(theta[len(self.of_scale) :])
        )


def _shortlist(margins: Iterable[np.ndarray], truth: np.ndarray) -> list[np.ndarray]:
    """Each row's truth, best rivals and evenly spaced others: labels, margins and log counts."""
    parts, done = [], 0
    for chunk in margins:
        rows, size = chunk.shape
        ranks = np.arange(min(size, _BEST + _SAMPLED))
        stride = max((size - _BEST) / _SAMPLED, 1)
        log_count = np.where(ranks < _BEST, 0, np.log(stride))
        ranks[_BEST:] = _BEST + (ranks[_BEST:] - _BEST + 0.5) * stride
        keys = -chunk
        keys[np.arange(rows), truth[done : done + rows]] = -np.inf
        labels, done = np.argsort(keys, axis=1)[:, ranks], done + rows
        parts.append((labels, np.take_along_axis(chunk, labels, 1), np.tile(log_count, (rows, 1))))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _facts(marginals: Marginals) -> np.ndarray:
    """What the scale and the offset may depend on. Stored models rely on these definitions."""
    labels = np.flatnonzero(marginals.direct_count)
    own, below = marginals.direct_count[labels], marginals.count[labels]
    share = np.log(own / own.mean())
    return np.array([np.ones(len(labels)), share, own < below, np.log(below / own)]).T
