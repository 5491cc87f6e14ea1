"""What a model's own probabilities say about its predictions, before any label is known.

`scores` and its *entries* are as in `decoding`, and `predicted` holds each row's predicted nodes
with their ancestors. A subtree is *closed* if the search reached it but scored no child.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.csr import contains, entry_rows
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import label_probability, parent_entries
from hierspark.loss.penalties import Penalties
from hierspark.model.decoding import argmax_by_group
from hierspark.model.priced_decoding import Prices


@dataclass(frozen=True)
class Expectations:
    """The expectations for a batch of rows. Each attribute has a value for each row.

    Attributes
    ----------
    loss : ndarray
        The expected calibrated loss of the prediction.
    business_loss : ndarray
        The same under the penalties. NaN without any.
    accuracy : ndarray
        The probability that the prediction is exactly right.
    label : ndarray
        The most probable label. For label sets and DAGs, the last predicted node.
    label_probability : ndarray
        Its probability. For label sets and DAGs, `accuracy`.
    """

    loss: np.ndarray
    business_loss: np.ndarray
    accuracy: np.ndarray
    label: np.ndarray
    label_probability: np.ndarray


@dataclass(frozen=True)
class Forecaster:
    """The calculator of `Expectations`.

    Attributes
    ----------
    marginals : Marginals or None
        The counts that weigh the edges. Without them, the expected loss is NaN.
    known : Marginals
        The counts that tell which nodes can be labels.
    is_exclusive : bool
        Whether each row has a single label on a tree.
    penalties : Penalties or None
    """

    marginals: Marginals | None
    known: Marginals
    is_exclusive: bool
    penalties: Penalties | None = None

    @cached_property
    def prices(self) -> Prices | None:
        """The prices of the business loss, if there are penalties."""
        if self.marginals is None or self.penalties is None:
            return None
        return Prices.of(self.marginals, self.penalties)

    @cached_property
    def weights(self) -> Prices | None:
        """The edge weights, as the prices of the calibrated loss."""
        weight = self.marginals.edge_weight if self.marginals else None
        return None if weight is None else Prices(weight, weight)

    def expect(self, scores: sparse.csr_matrix, predicted: sparse.csr_matrix) -> Expectations:
        """Compute the expectations of a batch of rows."""
        rows, starts = entry_rows(scores), scores.indptr[:-1]
        is_predicted = contains(predicted, rows, scores.indices)
        parent_entry = parent_entries(scores, self.known.taxonomy)
        is_closed = _is_closed(scores, parent_entry)

        def expected_loss(prices: Prices | None, below: np.ndarray) -> np.ndarray:
            """Start from all predicted nodes being wrong, and correct that by the scores."""
            if prices is None:
                return np.full(len(starts), np.nan)
            nodes = scores.indices
            slope = np.where(is_predicted, -prices.wrong[nodes], prices.missed[nodes])
            terms = scores.data * (slope + is_closed * below[nodes])
            return np.maximum(predicted @ prices.wrong + np.add.reduceat(terms, starts), 0)

        loss, business_loss = map(expected_loss, (self.weights, self.prices), self._means_below)
        last = predicted.indices[predicted.indptr[1:] - 1]  # the deepest, where there is one path
        if not self.is_exclusive:
            accuracy = self._set_probability(scores, is_predicted, parent_entry)
            return Expectations(loss, business_loss, accuracy, last, accuracy)
        p_label = self.label_probabilities(scores, parent_entry)
        accuracy = np.add.reduceat(p_label * (scores.indices == last[rows]), starts)
        best = argmax_by_group(p_label, scores.indptr)
        return Expectations(loss, business_loss, accuracy, scores.indices[best], p_label[best])

    def label_probabilities(
        self, scores: sparse.csr_matrix, parent_entry: np.ndarray | None = None
    ) -> np.ndarray:
        """Compute for each entry the probability that its node is itself a label of the row."""
        if parent_entry is None:
            parent_entry = parent_entries(scores, self.known.taxonomy)
        nodes, is_closed = scores.indices, _is_closed(scores, parent_entry)
        share = np.where(is_closed, self._own_share[nodes], self._is_label[nodes])
        return label_probability(scores, parent_entry) * share

    def _set_probability(
        self, scores: sparse.csr_matrix, is_predicted: np.ndarray, parent_entry: np.ndarray
    ) -> np.ndarray:
        """Multiply the chances of the decisions below predicted nodes, as if they were independent.

        A set with a most specific node that has never been a label gets 0.
        """
        is_decided = is_predicted[parent_entry] & (scores.indices > 0)
        given_parent = np.minimum(scores.data / np.maximum(scores.data[parent_entry], 1e-30), 1)
        chance = np.where(is_predicted, given_parent, 1 - given_parent).astype(np.float64)
        chance[~is_decided] = 1
        is_specific = is_predicted.copy()
        is_specific[parent_entry[is_decided & is_predicted]] = False
        if self.known.taxonomy.is_tree:  # on a DAG, only the first parent is known here
            chance[is_specific & ~self._is_label[scores.indices]] = 0
        else:
            chance[is_specific & (scores.indices == 0) & ~self._is_label[0]] = 0
        return np.multiply.reduceat(chance, scores.indptr[:-1])

    @cached_property
    def _is_label(self) -> np.ndarray:
        return self.known.direct_count > 0

    @cached_property
    def _own_share(self) -> np.ndarray:
        """The share of each subtree's rows that its top node labels."""
        return self.known.direct_count / np.maximum(self.known.count, 1)

    @cached_property
    def _means_below(self) -> list[np.ndarray]:
        """For `weights` and `prices`, the mean cost of missing what lies below each node."""
        return [
            self.known.mean_below(prices.missed)
            if prices and self.known.taxonomy.is_tree
            else np.zeros(len(self.known.taxonomy))
            for prices in (self.weights, self.prices)
        ]


def _is_closed(scores: sparse.csr_matrix, parent_entry: np.ndarray) -> np.ndarray:
    is_closed = np.ones(len(parent_entry), bool)
    is_closed[parent_entry[scores.indices > 0]] = False
    return is_closed
