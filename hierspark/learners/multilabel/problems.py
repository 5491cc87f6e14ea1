"""A binary problem for each node, on the rows that hold all of its parents.

This is the reduction for label sets and DAGs, where siblings do not exclude each other. With edge
costs as row weights it is one-vs-rest; with equal weights, the binarized learner of Wu, Zhang and
Honavar.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.csr import runs
from hierspark.labels.marginals import Marginals, holds_all
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.problems import family_of
from hierspark.learners.tree.problems import MIN_EDGE_COST
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class SiblingGroups:
    """The nodes that have rows, grouped by their set of parents, parents first.

    Family f is ``node[offsets[f]:offsets[f + 1]]``, and row f of `parents` holds its parents.
    """

    node: np.ndarray
    offsets: np.ndarray
    parents: sparse.csr_matrix

    @staticmethod
    def of(marginals: Marginals) -> SiblingGroups:
        """For the rows that `marginals` counted."""
        nodes = np.flatnonzero(marginals.count)[1:]
        parents = marginals.taxonomy.edges[nodes]
        keys = [row[::-1] for row in parents.tolil().rows]
        order = sorted(range(len(nodes)), key=keys.__getitem__)
        firsts = [at for at, k in enumerate(order) if at == 0 or keys[k] != keys[order[at - 1]]]
        return SiblingGroups(
            nodes[order].astype(np.int32), np.array([*firsts, len(nodes)]), parents[order][firsts]
        )

    def levels(self, taxonomy: Taxonomy) -> list[np.ndarray]:
        """The families at each depth, from the top down."""
        depth = taxonomy.depth[self.node[self.offsets[:-1]]]
        return [np.flatnonzero(depth == level) for level in np.unique(depth)]

    def held_by(self, closed: sparse.csr_matrix) -> sparse.csr_matrix:
        """For each closed set, the families whose parents are all in it."""
        return holds_all(closed, self.parents)

    def opened_by(
        self, nodes: sparse.csr_matrix, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row, with each family of `level` whose parents are all among its `nodes`."""
        row, at = holds_all(nodes, self.parents[level]).nonzero()
        return row, level[at]

    def least_parent(
        self, scores: sparse.csr_matrix, row: np.ndarray, family: np.ndarray
    ) -> np.ndarray:
        """For such pairs, the least score among the parents."""
        entry, bounds = runs(self.parents.indptr, family)
        found = scores[np.repeat(row, np.diff(bounds)), self.parents.indices[entry]].A1
        return np.minimum.reduceat(found, bounds[:-1])


@dataclass(frozen=True)
class Conditionals:
    """The `Problems`. Rows weigh their edge's cost if `by_cost`; `users_costs` give signs too."""

    marginals: Marginals
    by_cost: bool
    users_costs: bool = False

    @cached_property
    def families(self) -> SiblingGroups:
        """A problem for each of their nodes."""
        return SiblingGroups.of(self.marginals)

    @property
    def offsets(self) -> np.ndarray:
        return self.families.offsets

    @cached_property
    def is_certain(self) -> np.ndarray:
        """Whether every row that holds a problem's parents holds its node too."""
        return (self.marginals.count == self.marginals.parents_count)[self.families.node]

    @cached_property
    def family_rows(self) -> np.ndarray:
        starts = self.offsets[:-1]
        rows = self.marginals.parents_count[self.families.node] * ~self.is_certain
        return np.maximum.reduceat(rows, starts) if len(starts) else rows

    @property
    def nested_group_end(self) -> np.ndarray:
        taxonomy, parents = self.marginals.taxonomy, self.families.parents.indices
        if not taxonomy.is_tree:
            return np.arange(1, len(self.offsets))
        return np.searchsorted(parents, taxonomy.subtree_end[parents])

    def families_of(self, examples: TrainingBatch) -> sparse.csr_matrix:
        return self.families.held_by(examples.truth(self.marginals.taxonomy))

    def signed_costs(self, family: TrainingBatch, group: range) -> np.ndarray:
        """Positive where the row holds the node."""
        nodes = self.families.node[group]
        holds = family.truth(self.marginals.taxonomy)[:, nodes].toarray()
        costs = np.ones(holds.shape)
        if self.by_cost:
            costs, least = (
                np.where(holds, self._weights.held[nodes], self._weights.beside[nodes]),
                MIN_EDGE_COST,
            )
            parents = self.families.parents[family_of(self, group)].indices
            # Below several parents, no two cells of the matrix differ by just this edge.
            if family.costs is not None and len(parents) == 1:
                own = family.costs[:, [*parents, *nodes]].toarray()
                costs = np.abs(own[:, :1] - own[:, 1:])
                if self.users_costs:
                    holds, least = own[:, 1:] < own[:, :1], 0
            costs = np.maximum(costs, least)
        signed = np.where(holds, costs, -costs) * family.weights[:, None] * ~self.is_certain[group]
        return signed.astype(np.float32)

    @cached_property
    def _weights(self) -> EdgeWeights:
        return EdgeWeights.of(self.marginals, leave_one_out=True)
