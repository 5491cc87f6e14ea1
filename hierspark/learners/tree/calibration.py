"""Turning the margins of sibling classifiers into probabilities, fitted on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.beam import BEAM_FLOOR, Beam, Margins, log_sum_exp
from hierspark.learners.base.branches import Branches

_PRIOR_ROWS = 3.0  # how firmly a small held-out set is pulled towards the starting values


def brier(
    scores: sparse.csr_matrix,
    truth: sparse.csr_matrix,
    edge_weight: np.ndarray,
    weights: np.ndarray,
) -> float:
    """The mean of Σ_v w_v (P(v) − [v is true])².

    It equals the calibrated loss for a confident answer. Unlike the risk it is smooth, and least
    only for honest probabilities, so it is the better guide on a few held-out rows.
    """
    errors = scores - truth
    errors.data **= 2
    return float(np.average(errors @ edge_weight, weights=weights))


@dataclass(frozen=True)
class TreeCalibrator:
    """A branch's score is scale × margin + offset, each linear in a few facts about the branch.

    A classifier that saw few rows has small margins, and a rare branch too low a bias. Tying both
    to the counts corrects every branch with eight numbers, however few rows were held out.
    `sharpness` and `lookahead` are those of `Beam.scores`.
    """

    of_scale: tuple[float, ...]
    of_offset: tuple[float, ...]
    sharpness: float = 1.0
    lookahead: float = 0.0

    @staticmethod
    def at(temperature: float) -> TreeCalibrator:
        """A plain softmax of (margin + bias) / `temperature`."""
        return TreeCalibrator((1 / temperature, 0, 0, 0), (1 / temperature, 0, 0, 0))

    def terms(self, branches: Branches, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each branch's scale and offset."""
        for_scale, for_offset = _facts(branches, bias)
        scale = np.maximum(for_scale @ self.of_scale, 0.05 * abs(self.of_scale[0]))
        return scale.astype(np.float32), (for_offset @ self.of_offset).astype(np.float32)

    def fitted(
        self, marginals: Marginals, margins: Margins, bias: np.ndarray, held: TrainingBatch
    ) -> tuple[TreeCalibrator, sparse.csr_matrix]:
        """Starting from this one: first each family's softmax, then the weighing of paths.

        The scores of the `held` rows come with it.
        """
        branches, truth = Branches.of(marginals), marginals.taxonomy.closure(held.labels)
        local = self._fit_families(branches, margins, bias, held, truth)
        beam = Beam.explore(
            branches, margins, *local.terms(branches, bias), len(held), BEAM_FLOOR, 1
        )
        edge_weight, start = marginals.edge_weight, np.array([1.0, 0.0])

        def error(point: np.ndarray) -> float:
            pull = _PRIOR_ROWS / len(held) * ((point - start) ** 2).sum()
            return brier(beam.scores(*point), truth, edge_weight, held.weights) + pull

        settings = {"initial_simplex": [start, [1.15, 0.1], [1, 0.3]], "maxfev": 14, "xatol": 0.03}
        best = optimize.minimize(
            error, start, method="Nelder-Mead", bounds=[(0.5, 2), (0, 1)], options=settings
        ).x.tolist()
        return replace(local, sharpness=best[0], lookahead=best[1]), beam.scores(*best)

    def _fit_families(
        self,
        branches: Branches,
        margins: Margins,
        bias: np.ndarray,
        held: TrainingBatch,
        truth: sparse.csr_matrix,
    ) -> TreeCalibrator:
        """Maximum likelihood of the branch that each row takes from each node of its path."""
        row, parent = truth.nonzero()
        taken = np.where(parent == held.labels[row], parent, np.roll(parent, -1))
        pairs = branches.parent.astype(np.int64) * truth.shape[1] + branches.node
        usable = np.isin(
            parent.astype(np.int64) * truth.shape[1] + taken, pairs[branches.is_trained]
        )
        if not usable.any():
            return self
        row, parent, taken = row[usable], parent[usable], taken[usable]
        branch, bounds = branches.of_parents(parent)
        sizes, (for_scale, for_offset) = np.diff(bounds), _facts(branches, bias)
        design = np.vstack([for_scale[branch].T * margins(row, parent), for_offset[branch].T])
        is_taken = branches.node[branch] == np.repeat(taken, sizes)
        weight = np.repeat(held.weights[row] / held.weights.mean(), sizes)
        start = np.array(self.of_scale + self.of_offset)

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            # Unlike @, einsum wakes no BLAS threads, which would spin beside local executors.
            scores = np.einsum("k,kn", theta, design)
            log_share = scores - np.repeat(log_sum_exp(scores, bounds), sizes)
            pull = _PRIOR_ROWS * (theta - start)
            value = pull @ (theta - start) / 2 - (weight * log_share)[is_taken].sum()
            return value, pull + np.einsum("kn,n", design, weight * (np.exp(log_share) - is_taken))

        theta = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-5).x.tolist()
        return TreeCalibrator(tuple(theta[:4]), tuple(theta[4:]))


def _facts(branches: Branches, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the scale and the offset may depend on. Stored models rely on these definitions."""
    family_rows = np.bincount(branches.parent, branches.count)[branches.parent]
    rows = np.log(family_rows / 400)  # 0 for a family of a typical size
    siblings = np.log(np.diff(branches.offsets)[branches.parent] / 4)
    share = np.log(branches.count / family_rows)
    for_scale = [np.ones(len(branches)), rows, siblings, share]
    return np.array(for_scale).T, np.array([bias, bias * rows, share, branches.is_stop]).T
