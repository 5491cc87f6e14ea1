"""The classes of the split-based learner, each of which is one binary problem.

A row *holds* its labels and their ancestors. A *split* is a sibling group: nodes that have the same
parents. Its *classes* are combinations of those nodes that rows hold, the empty one included. A row
whose own combination is not a class is divided equally among the largest classes within it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.labels.marginals import Marginals, holds_all
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.problems import group_of
from hierspark.learners.multilabel.problems import Conditionals, SiblingGroups

MAX_COMBINATIONS = 64  # the most classes of two or more nodes that a split keeps


def combinations(groups: SiblingGroups, truth: sparse.csr_matrix) -> tuple[np.ndarray, pa.Array]:
    """List the combination that each row holds in each split where it holds any node.

    Parameters
    ----------
    groups : SiblingGroups
        The splits.
    truth : csr_matrix of shape (n_rows, n_nodes)
        The nodes that each row holds.

    Returns
    -------
    split : ndarray of shape (n_combinations,)
        The split of each combination.
    nodes : pyarrow.ListArray of length n_combinations
        Its nodes, sorted.
    """
    split_of = np.full(truth.shape[1], -1, np.int32)
    split_of[groups.node] = np.repeat(np.arange(len(groups.offsets) - 1), np.diff(groups.offsets))
    row, node = truth.nonzero()
    order = np.lexsort((node, split_of[node], row))
    order = order[split_of[node[order]] >= 0]
    row, node, split = row[order], node[order], split_of[node[order]]
    starts = _pair_starts(row, split)
    bounds = np.append(starts, len(node)).astype(np.int32)
    return split[starts], pa.ListArray.from_arrays(bounds, node.astype(np.int32))


@dataclass(frozen=True)
class Splits:
    """The classes of all splits, which are the `Problems` of the split learner.

    Attributes
    ----------
    marginals : Marginals
        The label counts of the training rows.
    split : ndarray of shape (n_classes,)
        The split of each class, sorted.
    members : csr_matrix of shape (n_classes, n_nodes)
        The nodes of each class.
    count : ndarray of shape (n_classes,)
        The number of training rows of each class. A divided row counts as a fraction.
    """

    marginals: Marginals
    split: np.ndarray
    members: sparse.csr_matrix
    count: np.ndarray

    @staticmethod
    def of(marginals: Marginals, split: np.ndarray, nodes: pa.Array, count: np.ndarray) -> Splits:
        """Build the classes from an Arrow array with a list of `nodes` for each."""
        indices = np.array(nodes.flatten(), np.int32)
        indptr = np.array(nodes.offsets) - nodes.offsets[0].as_py()
        shape = len(split), len(marginals.taxonomy)
        members = sparse.csr_matrix((np.ones(len(indices), np.int32), indices, indptr), shape)
        members.check_format()
        return Splits(marginals, split, members, count)

    @staticmethod
    def candidates(marginals: Marginals, combined: list[tuple[int, list[int]]]) -> Splits:
        """List the possible classes, with counts of 0.

        They are each split's empty set, its single nodes, and the (split, nodes) in `combined`.
        """
        groups = SiblingGroups.of(marginals)
        classes = list(combined)
        for split, nodes in enumerate(np.split(groups.node, groups.offsets[1:])[:-1]):
            classes += [(split, []), *((split, [node]) for node in nodes.tolist())]
        classes.sort()
        return Splits.of(
            marginals,
            np.array([split for split, _ in classes], np.int32),
            pa.array([nodes for _, nodes in classes], pa.list_(pa.int32())),
            np.zeros(len(classes)),
        )

    def with_counts(self, count: np.ndarray) -> Splits:
        """Set the count of each class, and drop the classes without rows."""
        kept = np.flatnonzero(count)
        return Splits(self.marginals, self.split[kept], self.members[kept], count[kept])

    def fractions(
        self, truth: sparse.csr_matrix, classes: slice = slice(None)
    ) -> sparse.csr_matrix:
        """Compute the fraction of each row that belongs to each class.

        Parameters
        ----------
        truth : csr_matrix of shape (n_rows, n_nodes)
            The nodes that each row holds.
        classes : slice
            The classes to consider, which must span whole splits.

        Returns
        -------
        csr_matrix of shape (n_rows, n_selected_classes)
            A row's fractions sum to 1 in each split where it has a class.
        """
        within = holds_all(truth, self._required_nodes[classes])
        largest = within > within @ self._subsets[classes, classes]  # in no other class of the row
        largest.sort_indices()
        row, column = largest.nonzero()
        sizes = np.diff(_pair_starts(row, self.split[classes][column]), append=len(row))
        return sparse.csr_matrix((np.repeat(1 / sizes, sizes), (row, column)), largest.shape)

    @property
    def groups(self) -> SiblingGroups:
        """The nodes and the parents of each split."""
        return self._node_problems.groups

    @cached_property
    def offsets(self) -> np.ndarray:
        """The bounds of each split's classes."""
        return np.searchsorted(self.split, np.arange(len(self.groups.offsets)))

    @cached_property
    def group_rows(self) -> np.ndarray:
        """The number of rows of each split, or 0 if it has only one class."""
        rows = self.marginals.parents_count[self.groups.node[self.groups.offsets[:-1]]]
        return np.where(np.diff(self.offsets) > 1, rows, 0)

    @property
    def nested_group_end(self) -> np.ndarray:
        """The exclusive end of the splits whose rows all belong to each split."""
        return self._node_problems.nested_group_end

    def groups_of(self, batch: TrainingBatch) -> sparse.csr_matrix:
        """Mark the splits of each row: those whose parents it holds."""
        return self._node_problems.groups_of(batch)

    def signed_costs(self, batch: TrainingBatch, chunk: range) -> np.ndarray:
        """Weigh each row by its fraction in the classes that it belongs to, and by −1 elsewhere."""
        split = group_of(self, chunk)
        start, stop = self.offsets[split : split + 2]
        of_split = self.fractions(batch.truth(self.marginals.taxonomy), slice(start, stop))
        of_chunk = of_split[:, chunk.start - start : chunk.stop - start]
        fractions = of_chunk.astype(np.float32).toarray()
        return np.where(fractions > 0, fractions, np.float32(-1)) * batch.weights[:, None]

    @cached_property
    def _node_problems(self) -> Conditionals:
        """The binarized learner's problems, which have the same sibling groups and rows."""
        return Conditionals(self.marginals, by_cost=False)

    @cached_property
    def _required_nodes(self) -> sparse.csr_matrix:
        """The nodes that a row must hold to contain each class: for an empty one, its parents."""
        is_empty = self.members.getnnz(axis=1)[:, None] == 0
        required = self.members + self.groups.parents[self.split].multiply(is_empty)
        required.eliminate_zeros()
        return required

    @cached_property
    def _subsets(self) -> sparse.csr_matrix:
        """For each class, the smaller classes of its split that lie within it."""
        with_parents = self.members + self.groups.parents[self.split]
        within = holds_all(with_parents, self._required_nodes).tocoo()
        same_split = self.split[within.row] == self.split[within.col]
        within.data *= same_split & (within.row != within.col)
        within.eliminate_zeros()
        return within.tocsr()


def _pair_starts(row: np.ndarray, split: np.ndarray) -> np.ndarray:
    """Find where each run of equal (row, split) pairs starts."""
    return np.flatnonzero(np.diff(row, prepend=-1) | np.diff(split, prepend=-1))
