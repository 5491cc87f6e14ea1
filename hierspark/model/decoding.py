"""From the probabilities of subtrees to an answer.

`scores` is a sparse matrix of P(subtree of v | x) with sorted indices. It holds the root, and the
children of every node that a search *opened*.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.csr import entry_rows
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy

RULES = ("min-risk", "most-likely", "top-down")


@dataclass(frozen=True)
class Decoder:
    """Chooses a node with rows by `rule`, then backs off from what is improbable or rare.

    An answer that `scores` lack is a guess from the marginals: a wider search would settle it.
    """

    marginals: Marginals
    rule: str = "min-risk"
    threshold: float | None = None
    leaves_only: bool = False
    min_mass: float = 0.0

    @cached_property
    def is_label(self) -> np.ndarray:
        """The nodes at which a descent may end."""
        is_label = self.marginals.direct_count > 0
        return is_label & self.marginals.taxonomy.is_leaf if self.leaves_only else is_label

    def decode(self, scores: sparse.csr_matrix) -> np.ndarray:
        """A node for each row."""
        marginals, nodes = self.marginals, self._choose(scores)
        if self.leaves_only:
            return nodes
        allowed = on_path(scores, marginals.taxonomy, nodes)
        allowed &= ((marginals.count > 0) & (marginals.p >= self.min_mass))[scores.indices]
        allowed &= scores.data >= np.float32(self.threshold or 0)
        if self.threshold or self.min_mass or self.rule == "min-risk":
            return _deepest(scores, allowed)
        return nodes

    def top_labels(self, scores: sparse.csr_matrix, k: int) -> tuple[np.ndarray, ...]:
        """The bounds of each row's `k` most probable labels, their nodes and probabilities."""
        own, row = _own(scores, self.marginals.taxonomy), entry_rows(scores)
        at = np.flatnonzero(self.is_label[scores.indices] & self._is_settled(scores))
        at = at[np.lexsort((-own[at], row[at]))]
        at = at[np.arange(len(at)) - np.searchsorted(row[at], row[at]) < k]
        return np.searchsorted(row[at], np.arange(scores.shape[0] + 1)), scores.indices[at], own[at]

    def _choose(self, scores: sparse.csr_matrix) -> np.ndarray:
        if self.rule == "most-likely":
            own = _own(scores, self.marginals.taxonomy)
            own[~(self.is_label[scores.indices] & self._is_settled(scores))] = -1
            return self._label_at(scores.indices[_first_largest(own, scores.indptr)])
        if self.rule == "top-down":
            return self._label_at(self._descend(scores, may_stop=not self.leaves_only))
        if self.leaves_only:
            return self._least_risk_leaf(scores)
        return least_risk(scores) if self.threshold is None else self._descend(scores, False)

    def _descend(self, scores: sparse.csr_matrix, may_stop: bool) -> np.ndarray:
        """Step to the most probable child, unless the node itself is a more probable label."""
        above, step = _above(scores, self.marginals.taxonomy), np.arange(scores.nnz)
        child = np.flatnonzero((scores.indices > 0) & (self._commonest[scores.indices] >= 0))
        child = child[np.argsort(above[child], kind="stable")]
        families = np.flatnonzero(np.diff(above[child], prepend=-1, append=-1))
        best = child[_first_largest(scores.data[child], families)]
        if may_stop:
            own = _own(scores, self.marginals.taxonomy) * self.is_label[scores.indices]
            best = best[scores.data[best] >= own[above[best]]]
        step[above[best]] = best
        at = scores.indptr[:-1]
        while (step[at] != at).any():
            at = step[at]
        return scores.indices[at]

    def _least_risk_leaf(self, scores: sparse.csr_matrix) -> np.ndarray:
        """The leaf with the least Σ w_v (1 − 2 P(v | x)) over its path.

        Σ w_v is the leaf's information, so below the nodes scored, the commonest leaf is best.
        """
        taxonomy, leaf = self.marginals.taxonomy, self._commonest[scores.indices]
        above, depth = _above(scores, taxonomy), taxonomy.depth[scores.indices]
        gain = 2 * self.marginals.edge_weight[scores.indices] * scores.data
        for level in range(1, depth.max(initial=0) + 1):
            at = np.flatnonzero(depth == level)
            gain[at] += gain[above[at]]
        gain = np.where(leaf >= 0, gain - self.marginals.information[leaf], -np.inf)
        return leaf[_first_largest(gain, scores.indptr)]

    def _is_settled(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Whether each entry's own probability is known: it was opened, or has no rows below."""
        marginals = self.marginals
        settled = (marginals.count == marginals.direct_count)[scores.indices]
        settled[_above(scores, marginals.taxonomy)] = True
        return settled

    def _label_at(self, nodes: np.ndarray) -> np.ndarray:
        return np.where(self.is_label[nodes], nodes, self._commonest[nodes])

    @cached_property
    def _commonest(self) -> np.ndarray:
        """The label with the most rows in each subtree, or −1."""
        taxonomy = self.marginals.taxonomy
        labels = np.flatnonzero(self.is_label)
        labels = labels[np.argsort(-self.marginals.direct_count[labels], kind="stable")]
        rank = np.full(len(taxonomy), len(labels))
        rank[labels] = np.arange(len(labels))
        for level in reversed(taxonomy.levels):
            np.minimum.at(rank, taxonomy.parent[level], rank[level])
        return np.append(labels, -1)[rank]


def least_risk(scores: sparse.csr_matrix) -> np.ndarray:
    """The deepest node more likely than not.

    A step down to v changes the expected loss by w_v (1 − 2 P(v | x)), whatever the weights
    (Ramaswamy, Tewari and Agarwal 2015). Such nodes form a path, so the deepest comes last.
    """
    return _deepest(scores, scores.data > 0.5)


def on_path(scores: sparse.csr_matrix, taxonomy: Taxonomy, nodes: np.ndarray) -> np.ndarray:
    """Whether each entry is its row's node or an ancestor of it."""
    node = nodes[entry_rows(scores)]
    return (scores.indices <= node) & (node < taxonomy.subtree_end[scores.indices])


def probability(scores: sparse.csr_matrix, nodes: np.ndarray) -> np.ndarray:
    """The score of each row's node, or NaN where that was not reached."""
    row, found = entry_rows(scores), np.full(len(nodes), np.nan)
    hit = scores.indices == nodes[row]
    found[row[hit]] = scores.data[hit]
    return found


def _above(scores: sparse.csr_matrix, taxonomy: Taxonomy) -> np.ndarray:
    """The position of each entry's parent; the root is its own."""
    start = entry_rows(scores) * len(taxonomy)
    return np.searchsorted(start + scores.indices, start + taxonomy.parent[scores.indices])


def _own(scores: sparse.csr_matrix, taxonomy: Taxonomy) -> np.ndarray:
    """Each entry's probability outside its children's subtrees."""
    below = np.bincount(_above(scores, taxonomy), scores.data * (scores.indices > 0), scores.nnz)
    return np.maximum(scores.data - below, 0)


def _deepest(scores: sparse.csr_matrix, on_a_path: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(scores.indices * on_a_path, scores.indptr[:-1])


def _first_largest(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The position of the largest value in each run between `bounds`; none may be empty."""
    largest = np.repeat(np.maximum.reduceat(values, bounds[:-1]), np.diff(bounds))
    at = np.flatnonzero(values == largest)
    return at[np.searchsorted(at, bounds[:-1])]
