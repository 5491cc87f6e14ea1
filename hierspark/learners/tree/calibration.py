"""Calibrating the tree learner on held-out rows.

A *branch* leads from a parent to a child, or stops at the parent. Its score is
``scale × margin + offset``, and a softmax over the parent's branches gives P(branch | parent).

A classifier that saw few rows has small margins, and a rare branch has too low a bias. So the scale
and the offset are linear in *covariates* of the branch, such as its row counts. Eight coefficients
then correct every branch, however few rows were held out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.calibration import Choices, Coefficients, brier_score, fit_penalised
from hierspark.learners.base.problems import Margins
from hierspark.learners.base.scorer import Search
from hierspark.learners.base.segments import log_softmax
from hierspark.learners.tree.beam import Beam, ScoredBranches

_PRIOR_ROWS = 3.0  # how firmly a small held-out set is pulled towards the starting values


@dataclass(frozen=True)
class TreeCalibrator:
    """The coefficients that turn the margins of branches into probabilities.

    Attributes
    ----------
    scale_coef, offset_coef : tuple of float
        The coefficients of the covariates in the scale and in the offset.
    sharpness : float
        The power to which the beam search raises a path's probability.
    lookahead : float
        How much the scores of a node's children count towards the node's own probability.
    """

    scale_coef: Coefficients
    offset_coef: Coefficients
    sharpness: float = 1.0
    lookahead: float = 0.0

    @classmethod
    def at(cls, temperature: float) -> TreeCalibrator:
        """Build a plain softmax of (margin + bias) / `temperature`."""
        return cls((1 / temperature, 0, 0, 0), (1 / temperature, 0, 0, 0))

    def to_settings(self) -> dict[str, Any]:
        """Return the numbers under their stored keys."""
        return {
            "of_scale": self.scale_coef,
            "of_offset": self.offset_coef,
            "sharpness": self.sharpness,
            "lookahead": self.lookahead,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> TreeCalibrator:
        """Rebuild a calibrator from the result of `to_settings`."""
        coefficients = tuple(settings["of_scale"]), tuple(settings["of_offset"])
        return cls(*coefficients, settings["sharpness"], settings["lookahead"])

    def terms(self, branches: Branches, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the scale and the offset of each branch, given its classifier's `bias`."""
        for_scale, for_offset = _covariates(branches, bias)
        scale = np.maximum(for_scale @ self.scale_coef, 0.05 * abs(self.scale_coef[0]))
        return scale.astype(np.float32), (for_offset @ self.offset_coef).astype(np.float32)

    def fitted(self, branches: Branches, bias: np.ndarray, choices: Choices) -> TreeCalibrator:
        """Fit the coefficients by penalised maximum likelihood, starting from these."""
        branch, bounds = choices.problem, choices.bounds
        if bounds is None or not len(branch):
            return self
        for_scale, for_offset = _covariates(branches, bias)
        design = np.vstack([for_scale[branch].T * choices.margins, for_offset[branch].T])

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            # Unlike @, einsum wakes no BLAS threads, which would spin beside local executors.
            log_p = log_softmax(np.einsum("k,kn", theta, design), bounds)
            gradient = np.einsum("kn,n", design, choices.weight * (np.exp(log_p) - choices.target))
            return -(choices.weight * log_p)[choices.target > 0].sum(), gradient

        return TreeCalibrator(
            *fit_penalised(loss, self.scale_coef, self.offset_coef, _PRIOR_ROWS, tolerance=1e-5)
        )

    def with_lookahead(
        self, marginals: Marginals, margins: Margins, bias: np.ndarray, held_out: TrainingBatch
    ) -> tuple[TreeCalibrator, sparse.csr_matrix]:
        """Fit `sharpness` and `lookahead` by Brier score.

        Parameters
        ----------
        marginals : Marginals
            The label counts of the training rows.
        margins : callable
            Computes the margins of a parent's branches, for pairs of a held-out row and a parent.
        bias : ndarray of shape (n_branches,)
            The intercept of each branch's classifier.
        held_out : TrainingBatch
            Rows that the classifiers were not trained on.

        Returns
        -------
        calibrator : TreeCalibrator
            A copy with the two numbers.
        scores : csr_matrix of shape (n_rows, n_nodes)
            Its probabilities for the held-out rows.
        """
        branches = Branches.of(marginals)
        truth = marginals.taxonomy.closure(held_out.labels)
        tree = ScoredBranches.of(branches, *self.terms(branches, bias))
        beam = Beam.explore(tree, margins, len(held_out), Search())
        edge_weight = marginals.edge_weight
        start = np.array([1.0, 0.0])  # sharpness and lookahead

        def error(point: np.ndarray) -> float:
            penalty = _PRIOR_ROWS / len(held_out) * ((point - start) ** 2).sum()
            return brier_score(beam.scores(*point), truth, edge_weight, held_out.weights) + penalty

        settings = {"initial_simplex": [start, [1.15, 0.1], [1, 0.3]], "maxfev": 14, "xatol": 0.03}
        sharpness, lookahead = scipy.optimize.minimize(
            error, start, method="Nelder-Mead", bounds=[(0.5, 2), (0, 1)], options=settings
        ).x.tolist()
        calibrator = replace(self, sharpness=sharpness, lookahead=lookahead)
        return calibrator, beam.scores(sharpness, lookahead)


def _covariates(branches: Branches, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the covariates of the scale and of the offset, each of shape (n_branches, 4).

    These formulas are part of the stored format: a stored model holds only their coefficients.
    """
    parent_rows = np.bincount(branches.parent, branches.count)[branches.parent]
    log_rows = np.log(parent_rows / 400)  # 0 for a parent of a typical size
    log_siblings = np.log(np.diff(branches.offsets)[branches.parent] / 4)
    log_fraction = np.log(branches.count / parent_rows)
    for_scale = [np.ones(len(branches)), log_rows, log_siblings, log_fraction]
    for_offset = [bias, bias * log_rows, log_fraction, branches.is_stop]
    return np.array(for_scale).T, np.array(for_offset).T
