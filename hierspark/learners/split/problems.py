"""The split-based learner of Wu, Zhang and Honavar: one choice among sets of siblings.

A *split* is one of the `SiblingGroups`, and its *classes* are the combinations of its nodes that rows
hold. A row whose combination is no class is shared equally among the largest classes within it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.problems import family_of
from hierspark.learners.multilabel.problems import Conditionals, SiblingGroups

MAX_COMBINATIONS = 64  # of several nodes, for each split


def combinations(families: SiblingGroups, closed: sparse.csr_matrix) -> tuple[np.ndarray, pa.Array]:
    """For each closed set and each split of which it holds any node, the split and those nodes."""
    split_of = np.full(closed.shape[1], -1, np.int32)
    split_of[families.node] = np.repeat(
        np.arange(len(families.offsets) - 1), np.diff(families.offsets)
    )
    row, node = closed.nonzero()
    order = np.lexsort((node, split_of[node], row))
    order = order[split_of[node[order]] >= 0]
    row, node, split = row[order], node[order], split_of[node[order]]
    starts = np.flatnonzero(np.diff(row, prepend=-1) | np.diff(split, prepend=-1))
    bounds = np.append(starts, len(node)).astype(np.int32)
    return split[starts], pa.ListArray.from_arrays(bounds, node.astype(np.int32))


@dataclass(frozen=True)
class Splits:
    """The `Problems`, one for each class: its `split`, its `members` and its `count` of rows."""

    marginals: Marginals
    split: np.ndarray
    members: sparse.csr_matrix
    count: np.ndarray

    @staticmethod
    def of(marginals: Marginals, split: np.ndarray, nodes: pa.Array, count: np.ndarray) -> Splits:
        """From classes in order of `split`, with a list of `nodes` for each."""
        flat = np.array(nodes.flatten(), np.int32)
        parts = (
            np.ones(len(flat), np.int32),
            flat,
            np.array(nodes.offsets) - nodes.offsets[0].as_py(),
        )
        members = sparse.csr_matrix(parts, (len(split), len(marginals.taxonomy)))
        members.check_format()
        return Splits(marginals, split, members, count)

    @staticmethod
    def candidates(marginals: Marginals, several: list[tuple[int, list[int]]]) -> Splits:
        """Uncounted: each split's empty set and single nodes, and these sets of `several`."""
        families, classes = SiblingGroups.of(marginals), list(several)
        for split, nodes in enumerate(np.split(families.node, families.offsets[1:])[:-1]):
            classes += [(split, []), *((split, [node]) for node in nodes.tolist())]
        classes.sort()
        return Splits.of(
            marginals,
            np.array([split for split, _ in classes], np.int32),
            pa.array([nodes for _, nodes in classes], pa.list_(pa.int32())),
            np.zeros(len(classes)),
        )

    def counted(self, count: np.ndarray) -> Splits:
        """With just the classes that have a `count`."""
        kept = np.flatnonzero(count)
        return Splits(self.marginals, self.split[kept], self.members[kept], count[kept])

    def shares(self, closed: sparse.csr_matrix, classes: slice = slice(None)) -> sparse.csr_matrix:
        """How much of each closed set falls to each of the `classes`, which span whole splits."""
        within = _containing(closed, self._needs[classes])
        largest = within > within @ self._subsets[classes, classes]
        largest.sort_indices()
        row, at = largest.nonzero()
        is_first = np.diff(row, prepend=-1) | np.diff(self.split[classes][at], prepend=-1)
        sizes = np.diff(np.flatnonzero(is_first), append=len(row))
        return sparse.csr_matrix((np.repeat(1 / sizes, sizes), (row, at)), largest.shape)

    @property
    def families(self) -> SiblingGroups:
        """The nodes and the parents of each split."""
        return self._binary.families

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.searchsorted(self.split, np.arange(len(self.families.offsets)))

    @cached_property
    def family_rows(self) -> np.ndarray:
        rows = self.marginals.parents_count[self.families.node[self.families.offsets[:-1]]]
        return rows * (np.diff(self.offsets) > 1)

    @property
    def nested_group_end(self) -> np.ndarray:
        return self._binary.nested_group_end

    def families_of(self, examples: TrainingBatch) -> sparse.csr_matrix:
        return self._binary.families_of(examples)

    def signed_costs(self, family: TrainingBatch, group: range) -> np.ndarray:
        """A row's share for the classes that it falls to, and −1 for the others."""
        split = family_of(self, group)
        start, stop = self.offsets[split : split + 2]
        shares = self.shares(family.truth(self.marginals.taxonomy), slice(start, stop))
        own = shares[:, group.start - start : group.stop - start].astype(np.float32).toarray()
        return np.where(own > 0, own, np.float32(-1)) * family.weights[:, None]

    @cached_property
    def _binary(self) -> Conditionals:
        return Conditionals(self.marginals, by_cost=False)

    @cached_property
    def _needs(self) -> sparse.csr_matrix:
        """The nodes that put a class within a closed set: for an empty class, its parents."""
        is_empty = self.members.getnnz(axis=1)[:, None] == 0
        needs = self.members + self.families.parents[self.split].multiply(is_empty)
        needs.eliminate_zeros()
        return needs

    @cached_property
    def _subsets(self) -> sparse.csr_matrix:
        """For each class, the smaller classes of its split that lie within it."""
        within = _containing(self.members + self.families.parents[self.split], self._needs).tocoo()
        within.data *= (within.row != within.col) & (
            self.split[within.row] == self.split[within.col]
        )
        within.eliminate_zeros()
        return within.tocsr()


def _containing(sets: sparse.csr_matrix, subsets: sparse.csr_matrix) -> sparse.csr_matrix:
    """For each of `sets`, the `subsets` that lie within it. None of those may be empty."""
    found = sets.astype(np.int32) @ subsets.T.astype(np.int32)
    found.data = found.data == subsets.getnnz(axis=1)[found.indices]
    found.eliminate_zeros()
    return found
