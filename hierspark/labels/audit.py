"""Measuring how evenly the rows of each node divide among its children."""

from dataclasses import dataclass

import numpy as np

from hierspark.labels.marginals import Marginals


@dataclass(frozen=True)
class Audit:
    """Statistics of each node's split into its children.

    Attributes
    ----------
    information : ndarray of shape (n_nodes,)
        The mean information, in nats, that the children add for a row of the node. On a tree
        with labels at the leaves, it is the entropy of the split.
    largest : ndarray of shape (n_nodes,)
        The child with the most rows. For a leaf, the node itself.
    largest_fraction : ndarray of shape (n_nodes,)
        The fraction of the node's rows that this child has.
    """

    information: np.ndarray
    largest: np.ndarray
    largest_fraction: np.ndarray

    @staticmethod
    def of(marginals: Marginals) -> "Audit":
        """Compute the statistics. The numbers are NaN for a node without rows or children."""
        taxonomy, count = marginals.taxonomy, marginals.count
        rows = np.where((count > 0) & ~taxonomy.is_leaf, count, np.nan)
        gained = taxonomy.child_edges @ (count * marginals.edge_weight)
        child, parent = taxonomy.edges.nonzero()
        order = np.argsort(count[child], kind="stable")
        largest = np.arange(len(taxonomy))
        largest[parent[order]] = child[order]  # the last assignment to a parent wins
        return Audit(gained / rows, largest, count[largest] / rows)
