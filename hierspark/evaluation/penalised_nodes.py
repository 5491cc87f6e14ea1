"""The mistakes about each node that the penalties list, and what they cost.

A listed node is charged the prices of the edges in its subtree, its own edge included. Each such
price is paid by a row that missed the node, by one that claimed it wrongly, or by one that has it
right and errs *inside* it. So a listed node includes the costs of those listed below it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.evaluation.grouped_counts import Pairs
from hierspark.loss.penalties import Penalties


@dataclass(frozen=True)
class PenalisedSums:
    """One classifier's sums over rows, for each listed node. Those of two parts add up.

    Attributes
    ----------
    missed_rows, wrong_rows : ndarray of shape (n_listed,)
        The number of rows that missed the node, and that claimed it wrongly.
    missed_loss, wrong_loss : ndarray of shape (n_listed,)
        The prices that those rows paid in the node's subtree, under the row weights.
    inside_loss : ndarray of shape (n_listed,)
        The prices that all other rows paid there.
    """

    missed_rows: np.ndarray
    wrong_rows: np.ndarray
    missed_loss: np.ndarray
    wrong_loss: np.ndarray
    inside_loss: np.ndarray

    @staticmethod
    def of(pairs: Pairs) -> PenalisedSums:
        """Sum one part of the input. Without penalties, the arrays are empty."""
        outcomes = pairs.outcomes
        if outcomes.penalties is None:
            return PenalisedSums(*np.zeros((5, 0)))
        difference, prices, listed = outcomes.difference, outcomes.prices, outcomes.penalties.nodes
        paid = difference.missed.multiply(prices.held).tocsr() + prices.of_wrong(difference.wrong)
        in_subtree = _sum_by_subtree(paid, outcomes.penalties)
        missed, wrong = difference.missed[:, listed], difference.wrong[:, listed]
        return PenalisedSums(
            missed.T @ pairs.rows,
            wrong.T @ pairs.rows,
            *(
                in_subtree.multiply(rows).T @ pairs.total_weight
                for rows in (missed, wrong, difference.shared[:, listed])
            ),
        )


def _sum_by_subtree(paid: sparse.csr_matrix, penalties: Penalties) -> sparse.csr_matrix:
    """Sum the columns of the nodes at or below each listed node, each of them once."""
    nodes = np.flatnonzero(paid.getnnz(axis=0))  # the closure of all nodes could be far larger
    return paid[:, nodes] @ penalties.taxonomy.closure(nodes)[:, penalties.nodes]
