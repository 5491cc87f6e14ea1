"""The binary problems of one-vs-rest among siblings, weighted by the cost matrix.

A *branch* leads from a parent to a child v, or *stops* at the parent. Its problem trains on the
rows whose label is the parent or lies below it. Row i is positive if it takes the branch, and it
weighs the cost of that edge, |M(i, v) − M(i, parent)|, where M(i, u) is the cost of predicting u.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.labels.marginals import Marginals, harmonic
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.problems import MIN_EDGE_COST
from hierspark.loss.penalties import MISSED, WRONG, Penalties


@dataclass(frozen=True)
class OneVsRest:
    """The `Problems` of a tree with single labels. Sibling group v holds the branches of node v.

    Attributes
    ----------
    marginals : Marginals
        The label counts of the training rows.
    by_cost : bool
        Weigh each row by its edge cost. Otherwise only the row weights count.
    user_costs : bool
        Whether the batches hold the user's own costs. Those have no floor, and also decide the
        class: a row is positive if the child costs less than the parent.
    penalties : Penalties or None
        The prices of the exact edge costs.
    """

    marginals: Marginals
    by_cost: bool = True
    user_costs: bool = False
    penalties: Penalties | None = None

    @cached_property
    def branches(self) -> Branches:
        """The branch of each problem."""
        return Branches.of(self.marginals)

    @property
    def offsets(self) -> np.ndarray:
        """The bounds of each node's problems."""
        return self.branches.offsets

    @property
    def group_rows(self) -> np.ndarray:
        """The number of rows of each node, or 0 if it has fewer than two branches."""
        return np.where(np.diff(self.offsets) > 1, self.marginals.count, 0)

    @property
    def nested_group_end(self) -> np.ndarray:
        """The exclusive end of each node's subtree."""
        return self.marginals.taxonomy.subtree_end

    def groups_of(self, batch: TrainingBatch) -> sparse.csr_matrix:
        """Mark the sibling groups of each row: those of its label and the label's ancestors."""
        return self.marginals.taxonomy.closure(batch.labels)

    def signed_costs(self, batch: TrainingBatch, chunk: range) -> np.ndarray:
        """Compute each row's edge cost for each branch, positive if the row takes the branch."""
        parent, nodes = self.branches.parent[chunk.start], self.branches.node[chunk]
        labels, weights = batch.labels[:, None], batch.weights[:, None]
        is_stop = nodes == parent
        ends = np.where(is_stop, parent + 1, self.marginals.taxonomy.subtree_end[nodes])
        positive = (nodes <= labels) & (labels < ends)  # in preorder, a subtree is a range
        if not self.by_cost:
            return np.where(positive, weights, -weights)

        # The exact edge cost is h(parent's rows) − h(branch's rows), where h is the harmonic number
        # and both counts leave the row itself out. A stop counts as an edge to an imagined leaf.
        h_parent = harmonic(self.marginals.count[parent] - 1)
        count = self.branches.count[chunk]
        costs = np.where(
            positive,
            np.float32(h_parent - harmonic(count - 1)),
            np.float32(h_parent - harmonic(count)),
        )
        if self.penalties:
            side = np.where(positive, MISSED, WRONG)
            priced = self.penalties.price(side, costs, nodes)
            # A stop has its node's factors, but does not pay that node's sums again.
            costs = np.where(is_stop, self.penalties.factors[side, nodes] * costs, priced)
            costs = costs.astype(np.float32)
        min_cost = MIN_EDGE_COST
        if batch.costs is not None:
            node_costs = batch.costs[:, [parent, *nodes[~is_stop]]].toarray()
            gains = node_costs[:, :1] - node_costs[:, 1:]
            costs[:, ~is_stop] = np.abs(gains)
            if self.user_costs:
                positive[:, ~is_stop] = gains > 0
                min_cost = 0
        signs = np.where(positive, np.float32(1), np.float32(-1))
        return signs * np.maximum(costs, min_cost) * weights
