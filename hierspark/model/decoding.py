"""Choosing one node of a tree for each row, from the probabilities of subtrees.

Throughout, `scores` is a CSR matrix of shape (n_rows, n_nodes) with sorted indices. It holds
P(v | x), the probability that the label of row x is the node v or lies below it. A beam search
fills it, so a row stores only the root and the children of each node that the search *expanded*.
An *entry* is one stored value, and arrays "for each entry" line up with `scores.data`.

Nodes are numbered in preorder: the root is 0, and a node comes before its descendants. w_v is the
weight of the edge above v, and a *label* is a node that labels a training row or a node text.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from hierspark.compute.csr import entry_rows, sizes_of
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import BEAM_FLOOR, label_probability, parent_entries
from hierspark.taxonomy import Taxonomy

RULES = ("min-risk", "most-likely", "top-down")


@dataclass(frozen=True)
class Decoder:
    """A rule that chooses a node, followed by a back-off from nodes that are improbable or rare.

    It predicts only nodes that the model knows. Where the choice lies below the nodes that were
    scored, it takes the most frequent label there; a wider search would settle that.

    Attributes
    ----------
    marginals : Marginals
        The label counts of the training rows.
    rule : {"min-risk", "most-likely", "top-down"}
        The node of least expected loss, the most probable label, or the best child at each step.
    threshold : float or None
        Back off to the deepest ancestor that is at least this probable.
    leaves_only : bool
        Always predict a leaf, and so never back off.
    min_mass : float
        Back off from nodes that hold less than this fraction of the training rows.
    known : Marginals or None
        The counts of the training rows and the node texts together, if the model learned from both.
    """

    floor: ClassVar[float] = BEAM_FLOOR  # that of the first search

    marginals: Marginals
    rule: str = "min-risk"
    threshold: float | None = None
    leaves_only: bool = False
    min_mass: float = 0.0
    known: Marginals | None = None

    @property
    def _known(self) -> Marginals:
        return self.known or self.marginals

    @cached_property
    def is_label(self) -> np.ndarray:
        """Whether each node is a label and, with `leaves_only`, also a leaf."""
        is_label = self._known.direct_count > 0
        return is_label & self.marginals.taxonomy.is_leaf if self.leaves_only else is_label

    @cached_property
    def is_allowed(self) -> np.ndarray:
        """Whether each node may be predicted, where `leaves_only` is not set."""
        return allowed_nodes(self.marginals, self.known, self.min_mass)

    def decode(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Return the index of the predicted node for each row."""
        marginals = self.marginals
        nodes = self._apply_rule(scores)
        backs_off = self.threshold or self.min_mass or self.rule == "min-risk"
        if self.leaves_only or not backs_off:
            return nodes
        is_allowed = on_path(scores, marginals.taxonomy, nodes)
        is_allowed &= self.is_allowed[scores.indices]
        is_allowed &= scores.data >= np.float32(self.threshold or 0)
        return _deepest(scores, is_allowed)

    def top_labels(self, scores: sparse.csr_matrix, k: int) -> tuple[np.ndarray, ...]:
        """Find the `k` most probable labels of each row, most probable first.

        Returns
        -------
        offsets : ndarray of shape (n_rows + 1,)
            The labels of row i lie between `offsets[i]` and `offsets[i + 1]`.
        nodes, probabilities : ndarray of shape (offsets[-1],)
            Each label, and the probability that it is exactly the row's label.
        """
        p_label = label_probability(scores, parent_entries(scores, self.marginals.taxonomy))
        labels = np.flatnonzero(self._is_scored_label(scores))
        offsets, entries = best_of_rows(scores, labels, p_label, k)
        return offsets, scores.indices[entries], p_label[entries]

    def _apply_rule(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Choose each row's node, before any back-off."""
        if self.rule == "most-likely":
            p_label = label_probability(scores, parent_entries(scores, self.marginals.taxonomy))
            p_label[~self._is_scored_label(scores)] = -1
            return self._to_labels(scores.indices[argmax_by_group(p_label, scores.indptr)])
        if self.rule == "top-down":
            return self._to_labels(self._descend(scores, may_stop=not self.leaves_only))
        if self.leaves_only:
            return self._min_risk_leaf(scores)
        if self.threshold is None:
            return least_risk(scores)
        return self._descend(scores, may_stop=False)

    def _descend(self, scores: sparse.csr_matrix, may_stop: bool) -> np.ndarray:
        """Step from the root to the most probable child, until no child is scored.

        With `may_stop`, also stop at a node that is a more probable label than that child.
        """
        taxonomy = self.marginals.taxonomy
        parent_entry = parent_entries(scores, taxonomy)
        has_label = self._most_frequent_label[scores.indices] >= 0
        children = np.flatnonzero((scores.indices > 0) & has_label)
        children = children[np.argsort(parent_entry[children], kind="stable")]
        sibling_offsets = np.flatnonzero(np.diff(parent_entry[children], prepend=-1, append=-1))
        best = children[argmax_by_group(scores.data[children], sibling_offsets)]
        if may_stop:
            p_label = label_probability(scores, parent_entry) * self.is_label[scores.indices]
            best = best[scores.data[best] >= p_label[parent_entry[best]]]
        next_entry = np.arange(scores.nnz)  # an entry at which the descent ends points to itself
        next_entry[parent_entry[best]] = best
        current = scores.indptr[:-1]
        while (next_entry[current] != current).any():
            current = next_entry[current]
        return scores.indices[current]

    def _min_risk_leaf(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Find the leaf that minimises Σ w_v (1 − 2 P(v | x)) over its path.

        Σ w_v is the leaf's information, so below the scored nodes the most frequent leaf is best.
        """
        taxonomy = self.marginals.taxonomy
        leaf = self._most_frequent_label[scores.indices]
        parent_entry, depth = parent_entries(scores, taxonomy), taxonomy.depth[scores.indices]
        gain = 2 * self.marginals.edge_weight[scores.indices] * scores.data
        gain = path_sums(gain, parent_entry, depth)
        gain = np.where(leaf >= 0, gain - self.marginals.information[leaf], -np.inf)
        return leaf[argmax_by_group(gain, scores.indptr)]

    def _is_scored_label(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Mark the entries that are labels, and whose probability as a label is known.

        It is known if the node was expanded, or has no training rows below it.
        """
        marginals = self._known
        is_known = (marginals.count == marginals.direct_count)[scores.indices]
        is_known[parent_entries(scores, marginals.taxonomy)] = True
        return is_known & self.is_label[scores.indices]

    def _to_labels(self, nodes: np.ndarray) -> np.ndarray:
        """Replace each node that is not a label by the most frequent label below it."""
        return np.where(self.is_label[nodes], nodes, self._most_frequent_label[nodes])

    @cached_property
    def _most_frequent_label(self) -> np.ndarray:
        """The label with the most rows in each node's subtree, or −1 if it has none."""
        taxonomy = self.marginals.taxonomy
        labels = np.flatnonzero(self.is_label)
        labels = labels[np.argsort(-self.marginals.direct_count[labels], kind="stable")]
        rank = np.full(len(taxonomy), len(labels))
        rank[labels] = np.arange(len(labels))
        for level in reversed(taxonomy.levels):
            np.minimum.at(rank, taxonomy.parent[level], rank[level])
        return np.append(labels, -1)[rank]


def allowed_nodes(marginals: Marginals, known: Marginals | None, min_mass: float) -> np.ndarray:
    """Mark the root, and the nodes that the model knows and that hold at least `min_mass`."""
    is_allowed = ((known or marginals).count > 0) & (marginals.p >= min_mass)
    is_allowed[0] = True
    return is_allowed


def path_sums(values: np.ndarray, parent_entry: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Add to each entry's value, in place, those of its ancestors."""
    for level in range(1, depth.max(initial=0) + 1):
        entries = np.flatnonzero(depth == level)
        values[entries] += values[parent_entry[entries]]
    return values


def best_of_rows(
    scores: sparse.csr_matrix, entries: np.ndarray, values: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Keep each row's `k` of `entries` with the highest `values`. Return offsets, and those."""
    rows = entry_rows(scores)
    entries = entries[np.lexsort((-values[entries], rows[entries]))]
    rank_in_row = np.arange(len(entries)) - np.searchsorted(rows[entries], rows[entries])
    entries = entries[rank_in_row < k]
    return np.searchsorted(rows[entries], np.arange(scores.shape[0] + 1)), entries


def least_risk(scores: sparse.csr_matrix) -> np.ndarray:
    """Return each row's node of least expected loss: the deepest that is more likely than not.

    A step down to v changes the expected loss by w_v (1 − 2 P(v | x)), so it pays exactly when
    P(v | x) > 1/2, whatever the weights (Ramaswamy, Tewari and Agarwal 2015).
    """
    return _deepest(scores, scores.data > 0.5)


def on_path(scores: sparse.csr_matrix, taxonomy: Taxonomy, nodes: np.ndarray) -> np.ndarray:
    """Mark the entries that are their row's node in `nodes`, or an ancestor of it."""
    node = nodes[entry_rows(scores)]
    return (scores.indices <= node) & (node < taxonomy.subtree_end[scores.indices])


def probability(scores: sparse.csr_matrix, nodes: np.ndarray) -> np.ndarray:
    """Look up the score of each row's node in `nodes`; NaN where the search did not reach it."""
    rows = entry_rows(scores)
    is_node = scores.indices == nodes[rows]
    probabilities = np.full(len(nodes), np.nan)
    probabilities[rows[is_node]] = scores.data[is_node]
    return probabilities


def _deepest(scores: sparse.csr_matrix, is_marked: np.ndarray) -> np.ndarray:
    """Return each row's deepest marked node, or the root. Marked entries must lie on one path."""
    return np.maximum.reduceat(scores.indices * is_marked, scores.indptr[:-1])


def argmax_by_group(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the position of the first maximum between each two `offsets`, which must differ."""
    maxima = np.maximum.reduceat(values, offsets[:-1]).repeat(sizes_of(offsets))
    (positions,) = (values == maxima).nonzero()
    return positions[positions.searchsorted(offsets[:-1])]
