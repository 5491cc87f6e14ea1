"""One-vs-rest among siblings, weighted by the cost matrix.

A branch's binary problem runs on the rows that hold its parent. A row is positive when it takes
the branch, and weighs the cost of that edge, |M(i, v) − M(i, π(v))|.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hierspark.core.branches import Branches
from hierspark.core.examples import Examples
from hierspark.core.linear import LinearFit, LinearSolver, stack_fits
from hierspark.core.marginals import Marginals, harmonic

# An edge that nearly all rows take costs almost nothing, yet its classifier must still say when
# a sibling is the better choice.
LEAST_EDGE_COST = 1.0
# A smaller weight moves a probability by under a thousandth or so, for a feature of typical size.
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True)
class OneVsRest:
    """Fits any of the branches, given the rows that hold their parents."""

    marginals: Marginals
    branches: Branches
    c: float
    seed: int

    def fit(self, examples: Examples, groups: Iterable[range]) -> LinearFit:
        """A classifier for each branch of `groups`; a group is a run of siblings."""
        examples = examples.in_canonical_order()
        solver = LinearSolver(examples.features.shape[1], prune=_LEAST_WEIGHT)
        fits = []
        for group in groups:
            parent = self.branches.parent[group.start]
            subtree = parent, self.marginals.taxonomy.subtree_end[parent]
            family = examples.take(np.arange(*np.searchsorted(examples.labels, subtree)))
            seed = (self.seed + group.start) % 2**64
            fits.append(
                solver.fit(family.features, self.c * self.signed_costs(family, group), seed)
            )
        return stack_fits(fits)

    def signed_costs(self, family: Examples, group: range) -> np.ndarray:
        """The edge cost of each row and branch: positive where the row takes the branch."""
        parent, nodes = self.branches.parent[group.start], self.branches.node[group]
        is_stop = nodes == parent
        ends = np.where(is_stop, parent + 1, self.marginals.taxonomy.subtree_end[nodes])
        takes = (nodes <= family.labels[:, None]) & (family.labels[:, None] < ends)

        # The closed form leaves the row itself out. A stop is an edge to an imagined leaf.
        others, count = harmonic(self.marginals.count[parent] - 1), self.branches.count[group]
        costs = np.where(takes, *(np.float32(others - harmonic(n)) for n in (count - 1, count)))
        if family.costs is not None:
            own = family.costs[:, [parent, *nodes[~is_stop]]].toarray()
            costs[:, ~is_stop] = np.abs(own[:, 1:] - own[:, :1])
        costs = np.maximum(costs, LEAST_EDGE_COST)
        return np.where(takes, costs, -costs)
