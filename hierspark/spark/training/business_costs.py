"""Judging held-out predictions by what they cost the business."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.calibration import brier_scores
from hierspark.loss.penalties import Penalties
from hierspark.model.priced_decoding import Prices, least_losses
from hierspark.model.table_decoding import TableDecoder


@dataclass(frozen=True)
class BusinessCosts:
    """The costs that a model will decode by: `penalties`, or else `label_costs`.

    Attributes
    ----------
    marginals : Marginals
        The label counts of all training rows.
    penalties : Penalties or None
    label_costs : ndarray of shape (n_labels, n_nodes) or None
        The mean of ``--costs-col`` for each label.
    """

    marginals: Marginals
    penalties: Penalties | None
    label_costs: np.ndarray | None

    def __bool__(self) -> bool:
        return self.penalties is not None or self.label_costs is not None

    def losses(
        self, scores: sparse.csr_matrix, rows: TrainingBatch, known: Marginals
    ) -> np.ndarray:
        """Decode the `scores` of a scorer that has the counts `known`, and price each answer."""
        if self.penalties:
            prices = Prices.of(self.marginals, self.penalties)
            return least_losses(scores, rows.truth(known.taxonomy), known, prices)
        assert self.label_costs is not None
        nodes = TableDecoder(self.marginals, label_costs=self.label_costs).decode(scores)
        return self.label_costs[np.searchsorted(self._labels, rows.labels), nodes]

    def errors(
        self, scores: sparse.csr_matrix, rows: TrainingBatch, known: Marginals
    ) -> np.ndarray:
        """Add to `losses` the Brier score in the same unit, so that a few rows do not decide."""
        brier = brier_scores(scores, rows.truth(known.taxonomy), self._edge_prices())
        return brier + self.losses(scores, rows, known)

    def _edge_prices(self) -> np.ndarray:
        """Put one price on each edge: the mean of its two, or its weight in the table's unit."""
        marginals, labels = self.marginals, self._labels
        if self.penalties:
            prices = Prices.of(marginals, self.penalties)
            return (prices.missed + prices.wrong) / 2
        assert self.label_costs is not None
        of_root = self.label_costs[:, 0] - self.label_costs[np.arange(len(labels)), labels]
        rows = marginals.direct_count[labels]
        unit = rows @ of_root / (rows @ marginals.information[labels] or 1)
        return marginals.edge_weight * max(unit, 0)

    @property
    def _labels(self) -> np.ndarray:
        return np.flatnonzero(self.marginals.direct_count)
