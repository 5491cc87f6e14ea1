"""Label counts, closed under ancestors, and the information that they give each node and edge."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import digamma

from hierspark.errors import InputError
from hierspark.labels.label_sets import LabelSets
from hierspark.taxonomy import Taxonomy


def harmonic(n: ArrayLike) -> np.ndarray:
    """h(n) = 1 + 1/2 + ... + 1/n with h(0) = 0, extended to fractions as ψ(n + 1) − ψ(1)."""
    return digamma(np.asarray(n, np.float64) + 1) - digamma(1.0)


def holds_all_parents(taxonomy: Taxonomy, closed: sparse.csr_matrix) -> sparse.csr_matrix:
    """For each closed set, the nodes but the root whose parents are all in it."""
    return holds_all(closed, taxonomy.edges)


def holds_all(sets: sparse.csr_matrix, groups: sparse.csr_matrix) -> sparse.csr_matrix:
    """For each of `sets`, the `groups` that are not empty and lie wholly in it."""
    held = sets.astype(np.int32) @ groups.T.astype(np.int32)
    held.data = held.data == np.diff(groups.indptr)[held.indices]
    held.eliminate_zeros()
    held.sort_indices()
    return held


@dataclass(frozen=True, eq=False)
class Marginals:
    """How many rows hold each node.

    Attributes
    ----------
    direct_count : rows that have the node as a most specific label
    count : rows that hold the node, that is, whose label is the node or lies below it
    parents_count : rows that hold all of the node's parents; for the root, all rows
    """

    taxonomy: Taxonomy
    direct_count: np.ndarray
    count: np.ndarray
    parents_count: np.ndarray

    @staticmethod
    def from_counts(taxonomy: Taxonomy, direct_count: np.ndarray) -> Marginals:
        """From the number of rows that have each node as their one label."""
        labels = np.flatnonzero(direct_count)
        return Marginals.from_sets(LabelSets.of(taxonomy, labels), direct_count[labels])

    @staticmethod
    def from_sets(labels: LabelSets, rows: np.ndarray) -> Marginals:
        """From `labels` that stand for `rows` rows each. A row counts once for a node."""
        taxonomy, closed = labels.taxonomy, labels.closed
        rows = np.bincount(labels.code, rows, closed.shape[0]).astype(rows.dtype)
        count = closed.T @ rows
        parents_count = count[taxonomy.parent]
        if not taxonomy.is_tree:
            parents_count[1:] = (holds_all_parents(taxonomy, closed).T @ rows)[1:]
        return Marginals(taxonomy, labels.distinct.T @ rows, count, parents_count)

    def merged(self, other: Marginals, sign: int = 1) -> Marginals:
        """With the rows of `other` added, or for a `sign` of −1 taken away."""
        return Marginals(
            self.taxonomy,
            self.direct_count + sign * other.direct_count,
            self.count + sign * other.count,
            self.parents_count + sign * other.parents_count,
        )

    @property
    def is_single_path(self) -> bool:
        """Whether the taxonomy is a tree, and every row has one most specific label in it."""
        return self.taxonomy.is_tree and bool(self.direct_count.sum() == self.rows)

    @property
    def rows(self) -> float:
        """The number of rows, pseudo-counts included."""
        return self.count[0].item()

    @property
    def p(self) -> np.ndarray:
        """p(u), the share of rows that hold u."""
        return self.count / self.rows

    @property
    def information(self) -> np.ndarray:
        """h(m) − h(n_u): the estimate of −log p(u), finite even for a node without rows."""
        return harmonic(self.rows) - harmonic(self.count)

    @property
    def edge_weight(self) -> np.ndarray:
        """h(n_parents) − h(n_u): the estimate of −log p(u | its parents)."""
        return harmonic(self.parents_count) - harmonic(self.count)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the taxonomy and the counts: equal marginals give equal losses."""
        counts = np.concatenate([self.count, self.parents_count]).astype("<f8")
        return hashlib.sha256(self.taxonomy.fingerprint.encode() + counts.tobytes()).hexdigest()[
            :32
        ]

    def smoothed(self, pseudo_count: float) -> Marginals:
        """With `pseudo_count` more rows at every leaf."""
        if not pseudo_count:
            return self
        extra = Marginals.from_counts(self.taxonomy, self.taxonomy.is_leaf * float(pseudo_count))
        return self.merged(extra)


def require_single_path(marginals: Marginals, what: str, alternative: str) -> None:
    """Refuse label sets and DAGs, for `what` has no meaning there."""
    if not marginals.is_single_path:
        found = (
            "some rows have several labels"
            if marginals.taxonomy.is_tree
            else "the taxonomy is a DAG"
        )
        raise InputError(f"{what} needs single labels on a tree, but {found}. Use {alternative}.")
