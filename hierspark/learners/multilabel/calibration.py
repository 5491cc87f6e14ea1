"""Platt scaling for independent node classifiers.

The log odds of P(node | parents) are ``scale × margin + offset``. Most nodes have too few held-out
rows for a scale and an offset of their own. So both are linear in *covariates* of the node, such as
its row counts, and all nodes share eight coefficients. This also lets a weak classifier give way to
its node's base rate.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.calibration import Coefficients, fit_penalised

_PRIOR_ROWS = 1.0  # how firmly a small held-out set is pulled towards the starting values


@dataclass(frozen=True)
class PlattCalibrator:
    """The coefficients of the covariates in the scale and in the offset."""

    scale_coef: Coefficients
    offset_coef: Coefficients

    @classmethod
    def at(cls, temperature: float) -> PlattCalibrator:
        """Build a plain sigmoid of (margin + bias) / `temperature`."""
        return cls((1 / temperature, 0, 0), (1 / temperature, 0, 0, 0, 0))

    def to_settings(self) -> dict[str, Any]:
        """Return the coefficients under their stored keys."""
        return {"of_scale": self.scale_coef, "of_offset": self.offset_coef}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> PlattCalibrator:
        """Rebuild a calibrator from the result of `to_settings`."""
        return cls(tuple(settings["of_scale"]), tuple(settings["of_offset"]))

    def terms(
        self, marginals: Marginals, nodes: np.ndarray, bias: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the scale and the offset of each of `nodes`, given its classifier's `bias`."""
        for_scale, for_offset = _covariates(marginals, nodes, bias)
        return np.maximum(for_scale @ self.scale_coef, 0), for_offset @ self.offset_coef

    def fitted(
        self,
        marginals: Marginals,
        nodes: np.ndarray,
        bias: np.ndarray,
        margins: np.ndarray,
        is_true: np.ndarray,
        weights: np.ndarray,
    ) -> PlattCalibrator:
        """Fit the coefficients by penalised maximum likelihood, starting from these.

        The arrays have an entry for each held-out row and each node whose parents that row holds.

        Parameters
        ----------
        marginals : Marginals
            The label counts of the training rows.
        nodes, bias, margins : ndarray of shape (n_entries,)
            The node, its classifier's intercept, and that classifier's margin for the row.
        is_true, weights : ndarray of shape (n_entries,)
            Whether the row holds the node, and the row's weight.
        """
        for_scale, for_offset = _covariates(marginals, nodes, bias)
        design = np.hstack([for_scale * margins[:, None], for_offset])

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            logits = design @ theta
            value = weights @ (np.logaddexp(0, logits) - is_true * logits)
            return value, design.T @ (weights * (special.expit(logits) - is_true))

        return PlattCalibrator(*fit_penalised(loss, self.scale_coef, self.offset_coef, _PRIOR_ROWS))


def _covariates(
    marginals: Marginals, nodes: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the covariates of the scale and of the offset, with a row for each of `nodes`.

    These formulas are part of the stored format: a stored model holds only their coefficients.
    """
    count, parents_count = marginals.count[nodes], marginals.parents_count[nodes]
    base_logit = np.log((count + 0.5) / (parents_count - count + 0.5))
    log_rows = np.log(parents_count / 400)  # 0 for a problem of a typical size
    ones = np.ones(len(nodes))
    for_scale = [ones, log_rows, base_logit]
    for_offset = [bias, bias * log_rows, base_logit, log_rows, ones]
    return np.array(for_scale).T, np.array(for_offset).T
