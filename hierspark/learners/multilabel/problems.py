"""A binary problem for each node, on the rows that hold all of the node's parents.

A row *holds* its labels and their ancestors. Nodes with the same parents train on the same rows,
and form a *sibling group*.

This is the reduction for label sets and DAGs, where siblings do not exclude each other. With edge
costs as row weights it is one-vs-rest. With equal weights it is the binarized learner of Wu, Zhang
and Honavar.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.csr import runs
from hierspark.labels.marginals import Marginals, holds_all
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.problems import MIN_EDGE_COST, group_of
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.penalties import Penalties
from hierspark.taxonomy import Taxonomy

_MAX_CALIBRATION_ENTRIES = 500_000


@dataclass(frozen=True)
class SiblingGroups:
    """The nodes that have training rows, grouped by their set of parents.

    A group comes after the groups that hold its parents. The root is in no group.

    Attributes
    ----------
    node : ndarray of shape (n_grouped_nodes,)
        The nodes, group by group.
    offsets : ndarray of shape (n_groups + 1,)
        Group g is ``node[offsets[g]:offsets[g + 1]]``.
    parents : csr_matrix of shape (n_groups, n_nodes)
        The parents of each group.
    """

    node: np.ndarray
    offsets: np.ndarray
    parents: sparse.csr_matrix

    @staticmethod
    def of(marginals: Marginals) -> SiblingGroups:
        """Group the nodes of the rows that `marginals` counted."""
        nodes = np.flatnonzero(marginals.count)[1:]
        parents = marginals.taxonomy.edges[nodes]
        keys = [row[::-1] for row in parents.tolil().rows]  # each node's parents, the last first
        order = sorted(range(len(nodes)), key=keys.__getitem__)
        starts = [i for i in range(len(order)) if i == 0 or keys[order[i]] != keys[order[i - 1]]]
        offsets = np.array([*starts, len(nodes)])
        return SiblingGroups(nodes[order].astype(np.int32), offsets, parents[order][starts])

    def levels(self, taxonomy: Taxonomy) -> list[np.ndarray]:
        """List the groups at each depth, from the top down."""
        depth = taxonomy.depth[self.node[self.offsets[:-1]]]
        return [np.flatnonzero(depth == level) for level in np.unique(depth)]

    def opened_by(
        self, nodes: sparse.csr_matrix, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pair each row with the groups of one level whose parents are all among its `nodes`.

        Parameters
        ----------
        nodes : csr_matrix of shape (n_rows, n_nodes)
            The nodes of each row.
        level : ndarray
            The groups to consider.

        Returns
        -------
        row, group : ndarray of shape (n_pairs,)
            The pairs, sorted by row.
        """
        row, position = holds_all(nodes, self.parents[level]).nonzero()
        return row, level[position]

    def min_parent_score(
        self, scores: sparse.csr_matrix, row: np.ndarray, group: np.ndarray
    ) -> np.ndarray:
        """Find, for each (row, group) pair, the row's lowest score among the group's parents."""
        entry, bounds = runs(self.parents.indptr, group)
        parent_scores = scores[np.repeat(row, np.diff(bounds)), self.parents.indices[entry]].A1
        return np.minimum.reduceat(parent_scores, bounds[:-1])

    def calibration_pairs(
        self, truth: sparse.csr_matrix, problem_offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pair held-out rows with the groups whose parents they hold, skipping rows if too many.

        Parameters
        ----------
        truth : csr_matrix of shape (n_rows, n_nodes)
            The nodes that each row holds.
        problem_offsets : ndarray of shape (n_groups + 1,)
            The bounds of each group's problems. A pair needs a margin for each of them.

        Returns
        -------
        row, group : ndarray of shape (n_pairs,)
            The pairs, sorted by row.
        """
        row, group = holds_all(truth, self.parents).nonzero()
        step = 1 + np.diff(problem_offsets)[group].sum() // _MAX_CALIBRATION_ENTRIES
        kept = row % step == 0
        return row[kept], group[kept]


@dataclass(frozen=True)
class Conditionals:
    """The `Problems` of label sets and DAGs: whether a row holds a node, given its parents.

    Attributes
    ----------
    marginals : Marginals
        The label counts of the training rows.
    by_cost : bool
        Weigh each row by the cost of the edge above the node. Otherwise only row weights count.
    user_costs : bool
        Whether the batches hold the user's own costs. Those have no floor, and also decide the
        class: a row is positive if the node costs less than its parent.
    penalties : Penalties or None
        The prices of the exact edge costs.
    """

    marginals: Marginals
    by_cost: bool
    user_costs: bool = False
    penalties: Penalties | None = None

    @cached_property
    def groups(self) -> SiblingGroups:
        """The sibling groups, whose nodes have a problem each."""
        return SiblingGroups.of(self.marginals)

    @property
    def offsets(self) -> np.ndarray:
        """The bounds of each group's problems."""
        return self.groups.offsets

    @cached_property
    def is_certain(self) -> np.ndarray:
        """Whether every row that holds a problem's parents holds its node too."""
        return (self.marginals.count == self.marginals.parents_count)[self.groups.node]

    @cached_property
    def group_rows(self) -> np.ndarray:
        """The number of rows of each group, or 0 if all of its nodes are certain."""
        starts = self.offsets[:-1]
        rows = np.where(self.is_certain, 0, self.marginals.parents_count[self.groups.node])
        return np.maximum.reduceat(rows, starts) if len(starts) else rows

    @property
    def nested_group_end(self) -> np.ndarray:
        """The exclusive end of the groups below each group's parent. On a DAG, none count."""
        taxonomy, parents = self.marginals.taxonomy, self.groups.parents.indices
        if not taxonomy.is_tree:
            return np.arange(1, len(self.offsets))
        return np.searchsorted(parents, taxonomy.subtree_end[parents])

    def groups_of(self, batch: TrainingBatch) -> sparse.csr_matrix:
        """Mark the sibling groups of each row: those whose parents it holds."""
        return holds_all(batch.truth(self.marginals.taxonomy), self.groups.parents)

    def signed_costs(self, batch: TrainingBatch, chunk: range) -> np.ndarray:
        """Compute each row's weight for each node, positive if the row holds the node."""
        nodes = self.groups.node[chunk]
        positive = batch.truth(self.marginals.taxonomy)[:, nodes].toarray()
        costs = np.ones(positive.shape)
        if self.by_cost:
            edges = self._edge_weights
            costs = np.where(positive, edges.held[nodes], edges.beside[nodes])
            min_cost = MIN_EDGE_COST
            parents = self.groups.parents[group_of(self, chunk)].indices
            # Below several parents, no two entries of the cost matrix differ by just this edge.
            if batch.costs is not None and len(parents) == 1:
                node_costs = batch.costs[:, [*parents, *nodes]].toarray()
                gains = node_costs[:, :1] - node_costs[:, 1:]
                costs = np.abs(gains)
                if self.user_costs:
                    positive = gains > 0
                    min_cost = 0
            costs = np.maximum(costs, min_cost)
        signed = np.where(positive, costs, -costs) * batch.weights[:, None]
        return (signed * ~self.is_certain[chunk]).astype(np.float32)

    @cached_property
    def _edge_weights(self) -> EdgeWeights:
        """The exact edge costs, from counts that leave the row itself out."""
        return EdgeWeights.of(self.marginals, leave_one_out=True).priced(self.penalties)
