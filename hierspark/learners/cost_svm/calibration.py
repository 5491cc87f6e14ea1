"""Calibrating the cost-sensitive SVM on held-out rows.

A *label* here is a node that is the label of some training row. Its score is
``scale × margin + offset``, and one softmax over all labels gives its probability. The scale and
the offset are linear in *covariates* of the label, such as its row count, so all labels share seven
coefficients.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.calibration import Coefficients, fit_penalised

_PRIOR_ROWS = 3.0  # how firmly a small held-out set is pulled towards the starting values
# The fit approximates each row's softmax by its best labels and a sample of the others.
_BEST_LABELS = 32
_SAMPLED_LABELS = 32


@dataclass(frozen=True)
class CostSvmCalibrator:
    """The coefficients of the covariates in the scale and in the offset."""

    scale_coef: Coefficients
    offset_coef: Coefficients

    @classmethod
    def at(cls, temperature: float) -> CostSvmCalibrator:
        """Build a plain softmax of margin / `temperature`."""
        return cls((1 / temperature, 0, 0, 0), (0, 0, 0))

    def to_settings(self) -> dict[str, Any]:
        """Return the coefficients under their stored keys."""
        return {"of_scale": self.scale_coef, "of_offset": self.offset_coef}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> CostSvmCalibrator:
        """Rebuild a calibrator from the result of `to_settings`."""
        return cls(tuple(settings["of_scale"]), tuple(settings["of_offset"]))

    def terms(self, marginals: Marginals) -> tuple[np.ndarray, np.ndarray]:
        """Compute the scale and the offset of each label."""
        covariates = _covariates(marginals)
        scale = np.maximum(covariates @ self.scale_coef, 0.05 * abs(self.scale_coef[0]))
        offset = covariates[:, 1:] @ self.offset_coef
        return scale.astype(np.float32), offset.astype(np.float32)

    def sharpened(self, factor: float) -> CostSvmCalibrator:
        """Return a calibrator whose scores are `factor` times as large."""
        return CostSvmCalibrator(
            tuple(factor * coef for coef in self.scale_coef),
            tuple(factor * coef for coef in self.offset_coef),
        )

    def fitted(
        self, marginals: Marginals, margins: Iterable[np.ndarray], held_out: TrainingBatch
    ) -> CostSvmCalibrator:
        """Fit the coefficients by penalised maximum likelihood, starting from these.

        Parameters
        ----------
        marginals : Marginals
            The label counts of the training rows.
        margins : iterable of ndarray of shape (n_chunk_rows, n_labels)
            The margins of the held-out rows, a few rows at a time.
        held_out : TrainingBatch
            Rows that the SVM was not trained on. Those with a label that it never saw are ignored.
        """
        known = marginals.direct_count[held_out.labels] > 0
        if not held_out.weights[known].any():
            return self
        true_column = (np.cumsum(marginals.direct_count > 0) - 1)[held_out.labels]
        labels, margin, log_count = (array[known] for array in _shortlist(margins, true_column))
        covariates = _covariates(marginals)[labels]
        design = np.concatenate([covariates * margin[..., None], covariates[..., 1:]], axis=2)
        weight = held_out.weights[known] / held_out.weights[known].mean()

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            log_p = special.log_softmax(design @ theta + log_count, axis=1)
            errors = np.exp(log_p)
            errors[:, 0] -= 1  # the true label comes first
            return -(weight @ log_p[:, 0]), np.tensordot(weight[:, None] * errors, design)

        coefficients = fit_penalised(loss, self.scale_coef, self.offset_coef, _PRIOR_ROWS)
        return CostSvmCalibrator(*coefficients)


def _shortlist(margins: Iterable[np.ndarray], true_column: np.ndarray) -> list[np.ndarray]:
    """Choose for each row its true label, its best other labels, and the rest at even ranks.

    Returns
    -------
    labels, margins, log_count : ndarray of shape (n_rows, n_chosen)
        The chosen labels, their margins, and the log of the number of labels that each stands for.
    """
    parts = []
    start = 0
    for chunk in margins:
        n_rows, n_labels = chunk.shape
        ranks = np.arange(min(n_labels, _BEST_LABELS + _SAMPLED_LABELS))
        stride = max((n_labels - _BEST_LABELS) / _SAMPLED_LABELS, 1)
        log_count = np.tile(np.where(ranks < _BEST_LABELS, 0, np.log(stride)), (n_rows, 1))
        ranks[_BEST_LABELS:] = _BEST_LABELS + (ranks[_BEST_LABELS:] - _BEST_LABELS + 0.5) * stride
        sort_keys = -chunk
        sort_keys[np.arange(n_rows), true_column[start : start + n_rows]] = -np.inf
        labels = np.argsort(sort_keys, axis=1)[:, ranks]
        parts.append((labels, np.take_along_axis(chunk, labels, 1), log_count))
        start += n_rows
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _covariates(marginals: Marginals) -> np.ndarray:
    """Compute the covariates, of shape (n_labels, 4). The offset uses all but the first.

    These formulas are part of the stored format: a stored model holds only their coefficients.
    """
    labels = np.flatnonzero(marginals.direct_count)
    own_rows, subtree_rows = marginals.direct_count[labels], marginals.count[labels]
    log_rows = np.log(own_rows / own_rows.mean())
    has_rows_below = own_rows < subtree_rows
    log_subtree_ratio = np.log(subtree_rows / own_rows)
    return np.array([np.ones(len(labels)), log_rows, has_rows_below, log_subtree_ratio]).T
