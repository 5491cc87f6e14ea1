"""One-vs-rest among siblings, weighted by the cost matrix.

A branch's binary problem runs on the rows that hold its parent. A row is positive when it takes
the branch, and weighs the cost of that edge, |M(i, v) − M(i, π(v))|.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.labels.marginals import Marginals, harmonic
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.branches import Branches

# An edge that nearly all rows take costs almost nothing, yet its classifier must still say when
# a sibling is the better choice.
MIN_EDGE_COST = 1.0


@dataclass(frozen=True)
class OneVsRest:
    """The `Problems` of a tree with single labels; a family is numbered as its parent.

    Without `by_cost` all rows weigh alike. With `users_costs` the examples' costs are the user's
    own: they give the signs too, and have no floor.
    """

    marginals: Marginals
    by_cost: bool = True
    users_costs: bool = False

    @cached_property
    def branches(self) -> Branches:
        """A problem for each."""
        return Branches.of(self.marginals)

    @property
    def offsets(self) -> np.ndarray:
        return self.branches.offsets

    @property
    def family_rows(self) -> np.ndarray:
        return self.marginals.count * (np.diff(self.offsets) > 1)

    @property
    def nested_group_end(self) -> np.ndarray:
        return self.marginals.taxonomy.subtree_end

    def families_of(self, examples: TrainingBatch) -> sparse.csr_matrix:
        return self.marginals.taxonomy.closure(examples.labels)

    def signed_costs(self, family: TrainingBatch, group: range) -> np.ndarray:
        """The edge cost of each row and branch: positive where the row takes the branch."""
        parent, nodes = self.branches.parent[group.start], self.branches.node[group]
        is_stop = nodes == parent
        ends = np.where(is_stop, parent + 1, self.marginals.taxonomy.subtree_end[nodes])
        takes = (nodes <= family.labels[:, None]) & (family.labels[:, None] < ends)

        if not self.by_cost:
            return np.where(takes, family.weights[:, None], -family.weights[:, None])

        # The closed form leaves the row itself out. A stop is an edge to an imagined leaf.
        others, count = harmonic(self.marginals.count[parent] - 1), self.branches.count[group]
        costs = np.where(takes, *(np.float32(others - harmonic(n)) for n in (count - 1, count)))
        least = MIN_EDGE_COST
        if family.costs is not None:
            own = family.costs[:, [parent, *nodes[~is_stop]]].toarray()
            gains = own[:, :1] - own[:, 1:]
            costs[:, ~is_stop] = np.abs(gains)
            if self.users_costs:
                takes[:, ~is_stop], least = gains > 0, 0
        return (
            np.where(takes, np.float32(1), np.float32(-1))
            * np.maximum(costs, least)
            * family.weights[:, None]
        )
