"""What a table's labels say of their taxonomy's splits."""

from dataclasses import dataclass

import numpy as np

from hierspark.labels.marginals import Marginals


@dataclass(frozen=True)
class Audit:
    """For each node, the split into its children.

    Attributes
    ----------
    information : the nats that a row of the node gains, on average, from its children; on a tree
        with labels at the leaves, the entropy of the split
    largest, largest_share : the child with the most rows, and its share of the node's rows
    """

    information: np.ndarray
    largest: np.ndarray
    largest_share: np.ndarray

    @staticmethod
    def of(marginals: Marginals) -> "Audit":
        """A node without rows or children has NaN for both numbers."""
        taxonomy, count = marginals.taxonomy, marginals.count
        rows = np.where((count > 0) & ~taxonomy.is_leaf, count, np.nan)
        gained = taxonomy.child_edges @ (count * marginals.edge_weight)
        child, parent = taxonomy.edges.nonzero()
        order, largest = np.argsort(count[child], kind="stable"), np.arange(len(taxonomy))
        largest[parent[order]] = child[order]
        return Audit(gained / rows, largest, count[largest] / rows)
