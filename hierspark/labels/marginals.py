"""The number of rows at each node, and the information that follows from those counts.

A row *holds* a node if one of its labels is that node or lies below it. The nodes that a row
holds are its *closed* set. Of m rows, n_u hold the node u, so its marginal probability is
p(u) = n_u / m. Information is in nats. It is estimated with harmonic numbers h(n) in place of
logarithms, which keeps it finite for a node without rows.
"""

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
    """Compute h(n) = 1 + 1/2 + ... + 1/n, with h(0) = 0. For fractions it is ψ(n + 1) − ψ(1)."""
    return digamma(np.asarray(n, np.float64) + 1) - digamma(1.0)


def holds_all_parents(taxonomy: Taxonomy, closed: sparse.csr_matrix) -> sparse.csr_matrix:
    """Mark, for each closed set, the nodes whose parents are all in it. The root is not marked."""
    return holds_all(closed, taxonomy.edges)


def holds_all(sets: sparse.csr_matrix, groups: sparse.csr_matrix) -> sparse.csr_matrix:
    """Mark the groups of nodes that lie wholly within each set.

    Parameters
    ----------
    sets : csr_matrix of shape (n_sets, n_nodes)
        Boolean sets of nodes.
    groups : csr_matrix of shape (n_groups, n_nodes)
        Boolean groups of nodes. An empty group is never marked.

    Returns
    -------
    csr_matrix of shape (n_sets, n_groups)
        Boolean, with sorted indices.
    """
    held = sets.astype(np.int32) @ groups.T.astype(np.int32)
    held.data = held.data == np.diff(groups.indptr)[held.indices]
    held.eliminate_zeros()
    held.sort_indices()
    return held


@dataclass(frozen=True, eq=False)
class Marginals:
    """The number of rows that hold each node. Weights or smoothing make the counts fractional.

    Attributes
    ----------
    taxonomy : Taxonomy
        The taxonomy whose nodes are counted.
    direct_count : ndarray of shape (n_nodes,)
        The rows that have the node as a most specific label.
    count : ndarray of shape (n_nodes,)
        The rows that hold the node, n_u.
    parents_count : ndarray of shape (n_nodes,)
        The rows that hold all of the node's parents. For the root, all rows.
    """

    taxonomy: Taxonomy
    direct_count: np.ndarray
    count: np.ndarray
    parents_count: np.ndarray

    @staticmethod
    def from_counts(taxonomy: Taxonomy, direct_count: np.ndarray) -> Marginals:
        """Build the marginals of single labels from the number of rows labelled with each node."""
        labels = np.flatnonzero(direct_count)
        return Marginals.from_sets(LabelSets.of(taxonomy, labels), direct_count[labels])

    @staticmethod
    def from_sets(labels: LabelSets, rows: np.ndarray) -> Marginals:
        """Count label sets. A row counts once for a node, however many of its labels lie below.

        Parameters
        ----------
        labels : LabelSets
            A column of n labels.
        rows : ndarray of shape (n,)
            The number or weight of the rows that each label stands for. The counts get its dtype.
        """
        taxonomy, closed = labels.taxonomy, labels.closed
        rows = np.bincount(labels.code, rows, closed.shape[0]).astype(rows.dtype)
        count = closed.T @ rows
        parents_count = count[taxonomy.parent]
        if not taxonomy.is_tree:
            parents_count[1:] = (holds_all_parents(taxonomy, closed).T @ rows)[1:]
        return Marginals(taxonomy, labels.distinct.T @ rows, count, parents_count)

    def merged(self, other: Marginals, sign: int = 1) -> Marginals:
        """Add the counts of `other`, or subtract them if `sign` is −1."""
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
        """The number of rows m, including any pseudo-counts."""
        return self.count[0].item()

    @property
    def p(self) -> np.ndarray:
        """The fraction of rows that hold each node, p(u)."""
        return self.count / (self.rows or 1)

    @property
    def information(self) -> np.ndarray:
        """The estimate h(m) − h(n_u) of each node's −log p(u)."""
        return harmonic(self.rows) - harmonic(self.count)

    @property
    def edge_weight(self) -> np.ndarray:
        """The estimate h(n_parents) − h(n_u) of each node's −log p(u | its parents)."""
        return harmonic(self.parents_count) - harmonic(self.count)

    def mean_below(self, weight: np.ndarray) -> np.ndarray:
        """On a tree, average over each node's rows the `weight` of the nodes they hold below it."""
        running = np.cumsum(self.count * weight)  # in preorder, a subtree is a range
        return (running[self.taxonomy.subtree_end - 1] - running) / np.maximum(self.count, 1)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the taxonomy and the counts. Equal fingerprints mean equal losses."""
        counts = np.concatenate([self.count, self.parents_count]).astype("<f8")
        digest = hashlib.sha256(self.taxonomy.fingerprint.encode() + counts.tobytes())
        return digest.hexdigest()[:32]

    def smoothed(self, pseudo_count: float) -> Marginals:
        """Add `pseudo_count` rows at every leaf."""
        if not pseudo_count:
            return self
        extra = Marginals.from_counts(self.taxonomy, self.taxonomy.is_leaf * float(pseudo_count))
        return self.merged(extra)


def require_single_path(marginals: Marginals, what: str, alternative: str) -> None:
    """Raise `InputError` for label sets or a DAG.

    The message names `what` needs single labels on a tree, and the `alternative` to use.
    """
    if marginals.is_single_path:
        return
    is_tree = marginals.taxonomy.is_tree
    reason = "some rows have several labels" if is_tree else "the taxonomy is a DAG"
    raise InputError(f"{what} needs single labels on a tree, but {reason}. Use {alternative}.")
