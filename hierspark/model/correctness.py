"""The threshold at which a given share of predictions is the truth or an ancestor of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from hierspark.errors import InputError
from hierspark.labels.marginals import Marginals
from hierspark.model.decoding import RULES, Decoder, on_path

_DOUBT = 0.1  # the chance that the held-out rows flatter a threshold
_POINTS = 200


@dataclass(frozen=True)
class CorrectnessCurve:
    """Falling lower bounds on the `correctness`, and each rule's `thresholds` that give them."""

    rows: int
    correctness: list[float]
    thresholds: dict[str, list[float]]

    @staticmethod
    def fit(
        marginals: Marginals, scores: sparse.csr_matrix, labels: np.ndarray
    ) -> CorrectnessCurve:
        """From the scores of held-out rows.

        A row is wrong exactly when the threshold admits the first false node on its path. So a
        threshold just above the (k + 1)th most probable of those makes at most k mistakes, and
        Clopper and Pearson's bound turns k into a share.
        """
        taxonomy, rows = marginals.taxonomy, len(labels)
        mistakes = np.unique(np.round(np.linspace(0, 1, _POINTS) ** 2 * (rows - 1)).astype(int))
        is_false, thresholds = ~on_path(scores, taxonomy, labels), {}
        for rule in RULES:
            boldest = Decoder(marginals, rule, threshold=0.0).decode(scores)
            false = np.where(is_false & on_path(scores, taxonomy, boldest), scores.data, -1)
            first = np.sort(np.maximum.reduceat(false, scores.indptr[:-1]).astype(np.float32))
            above = np.nextafter(first[::-1][mistakes], np.float32(2))
            thresholds[rule] = np.maximum(above, 0).tolist()
        bounds = special.betaincinv(rows - mistakes, mistakes + 1, _DOUBT)
        return CorrectnessCurve(rows, bounds.tolist(), thresholds)

    def threshold(self, rule: str, correctness: float) -> float:
        """The lowest threshold that the held-out rows vouch for."""
        enough = sum(bound >= correctness for bound in self.correctness)
        if not enough:
            most = np.floor(self.correctness[0] * 1e4) / 1e4
            raise InputError(
                f"--correctness {correctness:g} is more than the model's {self.rows:,} held-out "
                f"rows can vouch for. Ask for at most {most:g}, or set --threshold."
            )
        return self.thresholds[rule][enough - 1]
