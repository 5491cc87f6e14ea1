"""Decoding where a row may hold several paths: label sets, and single labels on a DAG.

Throughout, `scores` is a CSR matrix of shape (n_rows, n_nodes) with P(v | x), the probability that
row x holds the node v, for the nodes that a search reached. The root is node 0, and w_v is the
weight of the edge above v. A set is *closed* if it holds every ancestor of its members.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.csr import contains, entry_rows
from hierspark.labels.label_sets import most_specific
from hierspark.labels.marginals import Marginals
from hierspark.model.decoding import allowed_nodes

UNDECIDED = -1  # in place of a node that only the scores of all nodes can settle
# Top-down decoding compares P(node | parents) with its threshold, so it can choose a node whose
# own probability is far lower. The search must go down to this.
_TOP_DOWN_FLOOR = 1e-4


@dataclass(frozen=True)
class SetDecoder:
    """A rule that predicts every node whose probability exceeds a threshold.

    Attributes
    ----------
    marginals : Marginals
        The label counts of the training rows.
    threshold : float
        Including v changes the expected loss by w_v (1 − 2 P(v | x)), so 1/2 gives the least risk.
    min_mass : float
        Leave out nodes that hold less than this fraction of the training rows.
    top_down : bool
        Compare P(v | its parents) with the threshold, as Wu, Zhang and Honavar do.
    known : Marginals or None
        The counts of the training rows and the node texts together, if the model learned from both.
        A node that has neither is never predicted.
    """

    marginals: Marginals
    threshold: float = 0.5
    min_mass: float = 0.0
    top_down: bool = False
    known: Marginals | None = None

    @cached_property
    def floor(self) -> float:
        """The floor of a search that reaches every node that could be chosen."""
        return _TOP_DOWN_FLOOR if self.top_down else self.threshold

    @cached_property
    def is_allowed(self) -> np.ndarray:
        """Whether each node may be predicted."""
        return allowed_nodes(self.marginals, self.known, self.min_mass)

    def sets(self, scores: sparse.csr_matrix) -> sparse.csr_matrix:
        """Return the most specific nodes of each row's `closed` set, which may be just the root."""
        return most_specific(self.marginals.taxonomy, self.closed(scores))

    def closed(self, scores: sparse.csr_matrix) -> sparse.csr_matrix:
        """Return a boolean matrix of the nodes that pass together with all their ancestors."""
        nodes = scores.indices
        p = self._given_parents(scores) if self.top_down else scores.data
        is_probable = (p > self.threshold) | (p >= 1)
        passes = (is_probable & self.is_allowed[nodes]) | (nodes == 0)
        chosen = sparse.csr_matrix((passes, nodes.copy(), scores.indptr.copy()), scores.shape)
        chosen.eliminate_zeros()
        while len(orphans := self._lacking_a_parent(chosen)):
            chosen.data[orphans] = False
            chosen.eliminate_zeros()
        return chosen

    def one_node(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Return the node of each `closed` set that has the least expected loss as a lone label."""
        chosen = self.closed(scores)
        rows, nodes = entry_rows(chosen), chosen.indices
        # Every chosen node adds to the gain, so a node with a chosen child is never the best.
        is_specific = ~contains(chosen @ self.marginals.taxonomy.edges, rows, nodes)
        rows, nodes = rows[is_specific], nodes[is_specific]
        ancestors = self.marginals.taxonomy.closure(nodes).tocoo()  # a row for each candidate
        p = scores[rows[ancestors.row], ancestors.col].A1
        # The small allowance prefers the deeper of two nodes whose edge weighs nothing.
        weight = self.marginals.edge_weight[ancestors.col] + 1e-9
        break_even = 0.0 if self.top_down else self.threshold
        gain = np.bincount(ancestors.row, weight * (p - break_even), len(nodes))
        order = np.lexsort((gain, rows))
        last_of_row = np.flatnonzero(np.diff(rows[order], append=-1))
        return nodes[order[last_of_row]]

    def one_of_all(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Do what `one_node` does for scores of all nodes, leaving no row `UNDECIDED`."""
        return self.one_node(scores)

    def _given_parents(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Divide each stored score by that of the node's least probable parent."""
        # The root has no parents, so it borrows those of node 1: itself.
        parents = self.marginals.taxonomy.edges[np.maximum(scores.indices, 1)]
        rows = np.repeat(entry_rows(scores), parents.getnnz(axis=1))
        p_parents = np.minimum.reduceat(scores[rows, parents.indices].A1, parents.indptr[:-1])
        return scores.data / np.maximum(p_parents, 1e-30)

    def _lacking_a_parent(self, chosen: sparse.csr_matrix) -> np.ndarray:
        """Return the positions in `chosen.data` of nodes with a parent that is not in their row."""
        parents = self.marginals.taxonomy.edges[chosen.indices]
        if not parents.nnz:
            return np.empty(0, int)
        entries = entry_rows(parents)  # for each parent, the position of its child
        is_chosen = chosen[entry_rows(chosen)[entries], parents.indices].A1
        return entries[~is_chosen]
