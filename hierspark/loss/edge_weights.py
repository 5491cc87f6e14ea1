"""The calibrated loss in closed form, as a sum of edge weights.

A truth and a prediction are sets of nodes, closed under ancestors. The loss is the weight of the
nodes in exactly one of them. This form serves trees and DAGs, single labels and label sets alike.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.compute.csr import entry_rows
from hierspark.labels.marginals import Marginals, harmonic
from hierspark.options.steps import CostKind
from hierspark.taxonomy import Taxonomy

# What each kind of cost adds to the wrong information, as multiples of (shared, missed). On a
# tree, with g(u) estimating −log p(u): shared = g(λ), missed = g(y) − g(λ), wrong = g(u) − g(λ).
COST_TERMS: dict[CostKind, tuple[int, int]] = {
    "calibrated": (0, 1),
    "augmented": (-1, 0),
    "figure2": (0, 0),
}


class Difference:
    """Row by row, the nodes in both closed sets, in the truth only, and in the prediction only."""

    def __init__(self, truth: sparse.csr_matrix, predicted: sparse.csr_matrix) -> None:
        self.shared = truth.multiply(predicted)
        self.missed = truth > predicted
        self.wrong = predicted > truth


@dataclass(frozen=True)
class Information:
    """The nats of the truth that a prediction `shared` or `missed`, and its own `wrong` ones."""

    shared: np.ndarray
    missed: np.ndarray
    wrong: np.ndarray

    def cost(self, kind: CostKind = "calibrated") -> np.ndarray:
        """The cost of the given kind."""
        of_shared, of_missed = COST_TERMS[kind]
        return self.wrong + (of_shared * self.shared + of_missed * self.missed)


@dataclass(frozen=True)
class EdgeWeights:
    """w_v = h(k_parents) − h(k_v), where k counts the rows other than the one being scored.

    Leaving a row out of its own table's counts is what makes the loss unbiased. It gives an edge
    three weights: for a row that holds the node (`held`), that holds only all of its parents
    (`beside`), or neither (`away`). With counts from another table the three are equal.
    """

    taxonomy: Taxonomy
    held: np.ndarray
    beside: np.ndarray
    away: np.ndarray

    @staticmethod
    def of(marginals: Marginals, *, leave_one_out: bool) -> EdgeWeights:
        """From the scored table's own marginals (`leave_one_out`), or from a reference's."""
        away = marginals.edge_weight
        if not leave_one_out:
            return EdgeWeights(marginals.taxonomy, away, away, away)
        other_parents = harmonic(np.maximum(marginals.parents_count - 1, 0))
        held = other_parents - harmonic(np.maximum(marginals.count - 1, 0))
        beside = np.maximum(other_parents - harmonic(marginals.count), 0)
        return EdgeWeights(marginals.taxonomy, held, beside, away)

    @staticmethod
    def plug_in(marginals: Marginals) -> EdgeWeights:
        """The logarithms of the observed shares, with half a row for an unseen node. Biased."""
        count, parents_count = np.maximum([marginals.count, marginals.parents_count], 0.5)
        weight = np.log(parents_count / count)
        return EdgeWeights(marginals.taxonomy, weight, weight, weight)

    def compare(self, truth: sparse.csr_matrix, predicted: sparse.csr_matrix) -> Information:
        """Row i of `predicted` against row i of `truth`; both are closed boolean matrices."""
        return self.choose_weighting(Difference(truth, predicted))

    def choose_weighting(self, difference: Difference) -> Information:
        """The weight of each part of a `difference`."""
        wrong = self.of_wrong(difference.wrong) @ np.ones(len(self.held))
        return Information(difference.shared @ self.held, difference.missed @ self.held, wrong)

    def of_wrong(self, wrong: sparse.csr_matrix) -> sparse.csr_matrix:
        """`wrong` with its weights. A node is beside the truth if no parent of it is wrong too."""
        weights = self.away[wrong.indices]
        if self.beside is not self.away and wrong.nnz:
            rows = entry_rows(wrong)
            if self.taxonomy.is_tree:  # looking up parents avoids listing wide nodes' children
                is_away = wrong[rows, self.taxonomy.parent[wrong.indices]].A1
            else:
                is_away = (wrong @ self.taxonomy.child_edges)[rows, wrong.indices].A1
            weights = np.where(is_away, weights, self.beside[wrong.indices])
        return sparse.csr_matrix((weights, wrong.indices, wrong.indptr), wrong.shape)

    def compare_nodes(self, labels: np.ndarray, predictions: np.ndarray) -> Information:
        """``predictions[i]`` against ``labels[i]``, for single nodes."""
        return self.compare(self.taxonomy.closure(labels), self.taxonomy.closure(predictions))

    def compare_all(self, truth: sparse.csr_matrix, closure: sparse.csr_matrix) -> Information:
        """Every row of `truth` against every row of `closure`, as dense matrices."""
        held = truth.toarray()
        has_wrong_parent = (self.taxonomy.edges @ ~held.T).T
        weights = np.where(held, 0.0, np.where(has_wrong_parent, self.away, self.beside))
        shared = (closure @ (held * self.held).T).T
        missed = (truth @ self.held)[:, None] - shared
        return Information(shared, np.maximum(missed, 0), wrong=(closure @ weights.T).T)
