"""Choosing the threshold at which a given fraction of the predictions is correct.

A prediction is *correct* if it is the true label or an ancestor of it. A higher threshold gives
broader predictions, and so more correct ones.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from hierspark.errors import InputError
from hierspark.labels.marginals import Marginals
from hierspark.model.decoding import RULES, Decoder, on_path

_SIGNIFICANCE = 0.1  # the chance that the true correctness lies below its bound
_MAX_POINTS = 200


@dataclass(frozen=True)
class CorrectnessCurve:
    """The thresholds that give each level of correctness, as measured on held-out rows.

    Attributes
    ----------
    rows : int
        The number of held-out rows.
    correctness : list of float
        Lower confidence bounds on the correctness, in descending order.
    thresholds : dict of str to list of float
        For each decoding rule, the threshold that achieves each bound.
    """

    rows: int
    correctness: list[float]
    thresholds: dict[str, list[float]]

    @staticmethod
    def fit(
        marginals: Marginals, scores: sparse.csr_matrix, labels: np.ndarray
    ) -> CorrectnessCurve:
        """Fit the curve to held-out rows.

        A row is wrong exactly when the threshold admits the first false node on its predicted
        path. So a threshold just above the (k + 1)th most probable of those nodes makes at most k
        mistakes, and the Clopper–Pearson bound turns k into a fraction.

        Parameters
        ----------
        marginals : Marginals
            The label counts of the training rows.
        scores : csr_matrix of shape (n_rows, n_nodes)
            P(subtree) for the held-out rows.
        labels : ndarray of shape (n_rows,)
            Their true nodes.
        """
        taxonomy, n_rows = marginals.taxonomy, len(labels)
        grid = np.linspace(0, 1, _MAX_POINTS) ** 2  # finest where mistakes are few
        mistakes = np.unique(np.round(grid * (n_rows - 1)).astype(int))
        is_false = ~on_path(scores, taxonomy, labels)
        thresholds = {}
        for rule in RULES:
            deepest = Decoder(marginals, rule, threshold=0.0).decode(scores)
            false_scores = np.where(is_false & on_path(scores, taxonomy, deepest), scores.data, -1)
            first_false = np.maximum.reduceat(false_scores, scores.indptr[:-1]).astype(np.float32)
            just_above = np.nextafter(np.sort(first_false)[::-1][mistakes], np.float32(2))
            thresholds[rule] = np.maximum(just_above, 0).tolist()
        bounds = special.betaincinv(n_rows - mistakes, mistakes + 1, _SIGNIFICANCE)
        return CorrectnessCurve(n_rows, bounds.tolist(), thresholds)

    def threshold(self, rule: str, correctness: float) -> float:
        """Return the lowest threshold whose bound reaches `correctness` under a decoding rule."""
        n_sufficient = sum(bound >= correctness for bound in self.correctness)
        if not n_sufficient:
            highest = np.floor(self.correctness[0] * 1e4) / 1e4
            raise InputError(
                f"--correctness {correctness:g} is more than the model's {self.rows:,} held-out "
                f"rows can vouch for. Ask for at most {highest:g}, or set --threshold."
            )
        return self.thresholds[rule][n_sufficient - 1]

    def to_json(self) -> dict[str, Any]:
        """Return the curve as `model.json` stores it."""
        return {"rows": self.rows, "correctness": self.correctness, "thresholds": self.thresholds}

    @staticmethod
    def from_json(stored: dict[str, Any]) -> CorrectnessCurve:
        """Rebuild a curve from the result of `to_json`."""
        return CorrectnessCurve(stored["rows"], stored["correctness"], stored["thresholds"])
