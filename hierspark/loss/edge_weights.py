"""The calibrated loss in closed form, as a sum of edge weights.

A truth and a prediction are *closed* sets of nodes: they include all ancestors of their members.
A row *holds* the nodes of its truth. Each node v has a weight w_v, the estimate in nats of
−log p(v | its parents). The loss is the weight of the nodes that are in exactly one of the two
sets. This form serves trees and DAGs, single labels and label sets alike.

Sets are the rows of boolean CSR matrices with a column for each node. h(n) is the n-th harmonic
number.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.compute.csr import contains, entry_rows
from hierspark.labels.marginals import Marginals, harmonic
from hierspark.loss.penalties import MISSED, WRONG, Penalties
from hierspark.options.steps import CostKind
from hierspark.taxonomy import Taxonomy

# Each kind of cost is wrong + a × shared + b × missed, with these factors (a, b). On a tree, let y
# be the truth, u the prediction, λ their lowest common ancestor, and g(u) the estimate of
# −log p(u). Then shared = g(λ), missed = g(y) − g(λ) and wrong = g(u) − g(λ).
COST_TERMS: dict[CostKind, tuple[int, int]] = {
    "calibrated": (0, 1),
    "augmented": (-1, 0),
    "figure2": (0, 0),
}


class Difference:
    """The row-by-row overlap of true and predicted closed sets.

    Attributes
    ----------
    shared, missed, wrong : csr_matrix of shape (n_rows, n_nodes)
        The nodes in both sets, in the truth only, and in the prediction only.
    """

    def __init__(self, truth: sparse.csr_matrix, predicted: sparse.csr_matrix) -> None:
        self.shared = truth.multiply(predicted)
        self.missed = truth > predicted
        self.wrong = predicted > truth


@dataclass(frozen=True)
class Information:
    """The total weight, in nats, of each part of a comparison.

    Attributes
    ----------
    shared, missed, wrong : ndarray
        The weight of the nodes in both the truth and the prediction, in the truth only, and in the
        prediction only. All three have the same shape.
    """

    shared: np.ndarray
    missed: np.ndarray
    wrong: np.ndarray

    def cost(self, kind: CostKind = "calibrated") -> np.ndarray:
        """Combine the three parts into a cost of the given kind."""
        of_shared, of_missed = COST_TERMS[kind]
        return self.wrong + (of_shared * self.shared + of_missed * self.missed)


@dataclass(frozen=True)
class EdgeWeights:
    """The weight w_v = h(k_parents) − h(k_v) of each node v.

    k_v counts the rows that hold v, and k_parents those that hold all of its parents. Both leave
    out the row being scored, which is what makes the loss unbiased. So a node has three weights,
    depending on that row. With counts from another table, the three are equal.

    Attributes
    ----------
    taxonomy : Taxonomy
        The taxonomy whose nodes are weighed.
    held : ndarray of shape (n_nodes,)
        The weight for a row that holds the node.
    beside : ndarray of shape (n_nodes,)
        The weight for a row that holds all of the node's parents, but not the node.
    away : ndarray of shape (n_nodes,)
        The weight for any other row.
    """

    taxonomy: Taxonomy
    held: np.ndarray
    beside: np.ndarray
    away: np.ndarray

    @staticmethod
    def of(marginals: Marginals, *, leave_one_out: bool) -> EdgeWeights:
        """Compute the weights. Set `leave_one_out` if `marginals` count the rows to be scored."""
        away = marginals.edge_weight
        if not leave_one_out:
            return EdgeWeights(marginals.taxonomy, away, away, away)
        other_parents = harmonic(np.maximum(marginals.parents_count - 1, 0))
        held = other_parents - harmonic(np.maximum(marginals.count - 1, 0))
        beside = np.maximum(other_parents - harmonic(marginals.count), 0)
        return EdgeWeights(marginals.taxonomy, held, beside, away)

    @staticmethod
    def plug_in(marginals: Marginals) -> EdgeWeights:
        """Compute biased weights from log frequencies, counting half a row for an unseen node."""
        count, parents_count = np.maximum([marginals.count, marginals.parents_count], 0.5)
        weight = np.log(parents_count / count)
        return EdgeWeights(marginals.taxonomy, weight, weight, weight)

    def priced(self, penalties: Penalties | None) -> EdgeWeights:
        """Replace the weights by the prices of any `penalties`, to give the business loss."""
        if penalties is None:
            return self
        beside = penalties.price(WRONG, self.beside)
        away = beside if self.away is self.beside else penalties.price(WRONG, self.away)
        return EdgeWeights(self.taxonomy, penalties.price(MISSED, self.held), beside, away)

    def compare(self, truth: sparse.csr_matrix, predicted: sparse.csr_matrix) -> Information:
        """Compare row i of `predicted` with row i of `truth`, both closed sets, for every i."""
        return self.weigh(Difference(truth, predicted))

    def weigh(self, difference: Difference) -> Information:
        """Sum the weights of each row's shared, missed and wrong nodes."""
        wrong = self.of_wrong(difference.wrong) @ np.ones(len(self.held))
        return Information(difference.shared @ self.held, difference.missed @ self.held, wrong)

    def of_wrong(self, wrong: sparse.csr_matrix) -> sparse.csr_matrix:
        """Replace each entry of the boolean matrix of wrongly predicted nodes with its weight.

        A node gets its `away` weight if one of its parents is wrong too, and else `beside`.
        """
        weights = self.away[wrong.indices]
        if self.beside is not self.away and wrong.nnz:
            rows = entry_rows(wrong)
            if self.taxonomy.is_tree:  # looking up parents avoids listing wide nodes' children
                is_away = wrong[rows, self.taxonomy.parent[wrong.indices]].A1
            else:
                is_away = contains(wrong @ self.taxonomy.child_edges, rows, wrong.indices)
            weights = np.where(is_away, weights, self.beside[wrong.indices])
        return sparse.csr_matrix((weights, wrong.indices, wrong.indptr), wrong.shape)

    def compare_nodes(self, labels: np.ndarray, predictions: np.ndarray) -> Information:
        """Compare the node ``predictions[i]`` with the node ``labels[i]``, for every i."""
        return self.compare(self.taxonomy.closure(labels), self.taxonomy.closure(predictions))

    def compare_all(self, truth: sparse.csr_matrix, closure: sparse.csr_matrix) -> Information:
        """Compare every truth with every prediction.

        Parameters
        ----------
        truth : csr_matrix of shape (n_truths, n_nodes)
            Closed true sets.
        closure : csr_matrix of shape (n_predictions, n_nodes)
            Closed predicted sets.

        Returns
        -------
        Information
            With dense arrays of shape (n_truths, n_predictions).
        """
        held = truth.toarray()
        has_wrong_parent = (self.taxonomy.edges @ ~held.T).T
        weights = np.where(held, 0.0, np.where(has_wrong_parent, self.away, self.beside))
        shared = (closure @ (held * self.held).T).T
        missed = (truth @ self.held)[:, None] - shared
        return Information(shared, np.maximum(missed, 0), wrong=(closure @ weights.T).T)
