"""Turning the margins of independent node classifiers into probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from hierspark.labels.marginals import Marginals

_PRIOR_ROWS = 1.0  # how firmly a small held-out set is pulled towards the starting values


@dataclass(frozen=True)
class PlattCalibrator:
    """log odds of (node | parents) = scale × margin + offset, each linear in facts about the node.

    This is Platt's scaling, with the nodes sharing a few numbers, as most have too few held-out
    rows for their own. It also lets a weak classifier give way to its node's base rate.
    """

    of_scale: tuple[float, ...]
    of_offset: tuple[float, ...]

    @staticmethod
    def at(temperature: float) -> PlattCalibrator:
        """The sigmoid of (margin + bias) / `temperature`."""
        return PlattCalibrator((1 / temperature, 0, 0), (1 / temperature, 0, 0, 0, 0))

    def terms(
        self, marginals: Marginals, nodes: np.ndarray, bias: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scale and offset of each of `nodes`."""
        for_scale, for_offset = _facts(marginals, nodes, bias)
        return np.maximum(for_scale @ self.of_scale, 0), for_offset @ self.of_offset

    def fitted(
        self,
        marginals: Marginals,
        nodes: np.ndarray,
        bias: np.ndarray,
        margins: np.ndarray,
        holds: np.ndarray,
        weights: np.ndarray,
    ) -> PlattCalibrator:
        """By maximum likelihood, from an entry for each held-out row and node that it reached."""
        for_scale, for_offset = _facts(marginals, nodes, bias)
        design = np.hstack([for_scale * margins[:, None], for_offset])
        start = np.array(self.of_scale + self.of_offset)

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            odds, pull = design @ theta, _PRIOR_ROWS * (theta - start)
            value = weights @ (np.logaddexp(0, odds) - holds * odds) + pull @ (theta - start) / 2
            return value, design.T @ (weights * (special.expit(odds) - holds)) + pull

        theta = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x.tolist()
        return PlattCalibrator(
            tuple(theta[: len(self.of_scale)]), tuple(theta[len(self.of_scale) :])
        )


def _facts(
    marginals: Marginals, nodes: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the scale and the offset may depend on. Stored models rely on these definitions."""
    count, asked = marginals.count[nodes], marginals.parents_count[nodes]
    base_odds, rows = np.log((count + 0.5) / (asked - count + 0.5)), np.log(asked / 400)
    one = np.ones(len(nodes))
    return np.array([one, rows, base_odds]).T, np.array([bias, bias * rows, base_odds, rows, one]).T
