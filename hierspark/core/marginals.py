"""Label counts, closed under ancestors, and the information that they give each node and edge."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import digamma

from hierspark.taxonomy import Taxonomy


def harmonic(n: ArrayLike) -> np.ndarray:
    """h(n) = 1 + 1/2 + ... + 1/n with h(0) = 0, extended to fractions as ψ(n + 1) − ψ(1)."""
    return digamma(np.asarray(n, np.float64) + 1) - digamma(1.0)


def holds_all_parents(taxonomy: Taxonomy, closed: sparse.csr_matrix) -> sparse.csr_matrix:
    """For each closed set, the nodes but the root whose parents are all in it."""
    held = closed.astype(np.int32) @ taxonomy.child_edges.astype(np.int32)
    held.data = held.data == np.diff(taxonomy.edges.indptr)[held.indices]
    held.eliminate_zeros()
    held.sort_indices()
    return held


@dataclass(frozen=True, eq=False)
class Marginals:
    """How many rows hold each node.

    Attributes
    ----------
    direct_count : rows labelled with the node itself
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
        closed = taxonomy.closure(labels)
        count = closed.T @ direct_count[labels]
        parents_count = count[taxonomy.parent]
        if not taxonomy.is_tree:
            parents_count[1:] = (holds_all_parents(taxonomy, closed).T @ direct_count[labels])[1:]
        return Marginals(taxonomy, direct_count, count, parents_count)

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
        return replace(
            self,
            direct_count=self.direct_count + extra.direct_count,
            count=self.count + extra.count,
            parents_count=self.parents_count + extra.parents_count,
        )
