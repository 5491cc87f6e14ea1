"""Calibrating the split learner on held-out rows.

A *split* is a group of siblings, and its *classes* are combinations of them. A class's score is
``scale × margin + offset``, and a softmax over the split gives its probability. The log of the
scale, and the offset, are linear in *covariates* such as row counts, so all splits share six
coefficients. The classes of a split have one scale, since only differences of margins mean
anything.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hierspark.learners.base.calibration import Coefficients, fit_penalised
from hierspark.learners.base.segments import log_softmax
from hierspark.learners.split.problems import Splits

_PRIOR_ROWS = 1.0  # how firmly a small held-out set is pulled towards the starting values


@dataclass(frozen=True)
class SplitCalibrator:
    """The coefficients of the covariates in the log of the scale and in the offset."""

    log_scale_coef: Coefficients
    offset_coef: Coefficients

    @classmethod
    def at(cls, temperature: float) -> SplitCalibrator:
        """Build a plain softmax of (margin + bias) / `temperature`."""
        return cls((-float(np.log(temperature)), 0), (1 / temperature, 0, 0, 0))

    def to_settings(self) -> dict[str, Any]:
        """Return the coefficients under their stored keys."""
        return {"of_log_scale": self.log_scale_coef, "of_offset": self.offset_coef}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> SplitCalibrator:
        """Rebuild a calibrator from the result of `to_settings`."""
        return cls(tuple(settings["of_log_scale"]), tuple(settings["of_offset"]))

    def terms(self, splits: Splits, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the scale and the offset of each class, given its classifier's `bias`."""
        for_scale, for_offset = _covariates(splits, bias)
        return np.exp(for_scale @ self.log_scale_coef), for_offset @ self.offset_coef

    def fitted(
        self,
        splits: Splits,
        bias: np.ndarray,
        classes: np.ndarray,
        bounds: np.ndarray,
        margins: np.ndarray,
        targets: np.ndarray,
    ) -> SplitCalibrator:
        """Fit the coefficients by penalised maximum likelihood, starting from these.

        The data are pairs of a held-out row and a split, with an entry for each class of the split.

        Parameters
        ----------
        splits : Splits
            The classes of all splits.
        bias : ndarray of shape (n_classes,)
            The intercept of each class's classifier.
        classes : ndarray of shape (n_entries,)
            The class of each entry.
        bounds : ndarray of shape (n_pairs + 1,)
            The entries of pair k are ``bounds[k]:bounds[k + 1]``.
        margins, targets : ndarray of shape (n_entries,)
            The class's margin for the row, and how much of the row's weight belongs to the class.
        """
        for_scale, for_offset = (covariates[classes] for covariates in _covariates(splits, bias))
        n_scale = len(self.log_scale_coef)
        pair_weight = np.repeat(np.add.reduceat(targets, bounds[:-1]), np.diff(bounds))

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = np.exp(for_scale @ theta[:n_scale]) * margins
            log_p = log_softmax(scaled + for_offset @ theta[n_scale:], bounds)
            errors = pair_weight * np.exp(log_p) - targets
            gradient = np.concatenate([(errors * scaled) @ for_scale, errors @ for_offset])
            return -(targets @ log_p), gradient

        return SplitCalibrator(
            *fit_penalised(loss, self.log_scale_coef, self.offset_coef, _PRIOR_ROWS)
        )


def _covariates(splits: Splits, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the covariates of the log scale and of the offset, with a row for each class.

    These formulas are part of the stored format: a stored model holds only their coefficients.
    """
    split_rows = np.bincount(splits.split, splits.count)[splits.split]
    log_rows = np.log(split_rows / 400)  # 0 for a split of a typical size
    log_fraction = np.log(splits.count / split_rows)
    for_scale = [np.ones(len(log_rows)), log_rows]
    for_offset = [bias, bias * log_rows, log_fraction, splits.members.getnnz(axis=1)]
    return np.array(for_scale).T, np.array(for_offset).T
