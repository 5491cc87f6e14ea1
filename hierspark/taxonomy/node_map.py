"""Which node of a new version of a taxonomy stands for each node of the old one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.taxonomy.comparison import Changes
from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher


@dataclass(frozen=True, eq=False)
class NodeMap:
    """A map from the nodes of one taxonomy to those of its next version.

    Attributes
    ----------
    old, new : Taxonomy
    target : ndarray of shape (n_old_nodes,)
        The new node that takes over each old node's own rows, or −1 if they are dropped.
    source : ndarray of shape (n_new_nodes,)
        The old node that each new node continues, or −1 if it was added.
    orphans : tuple of int
        The removed nodes for which no successor was named. Each has its parent's target.
    """

    old: Taxonomy
    new: Taxonomy
    target: np.ndarray
    source: np.ndarray
    orphans: tuple[int, ...] = ()

    @staticmethod
    def between(old: Taxonomy, new: Taxonomy, label_map: Mapping[str, str | None]) -> NodeMap:
        """Match each old node: by `label_map`, or else by its id, an alias, or its name.

        `label_map` is a result of `read_label_map`. Its labels that `old` lacks are ignored.
        """
        matched = LabelMatcher(old).match(list(label_map)).nodes if label_map else np.zeros(0, int)
        pairs = zip(matched, label_map.values(), strict=True)
        listed = {old.ids[node]: new_id for node, new_id in pairs if node != NO_NODE}
        listed |= label_map  # an exact id wins over another spelling
        new_ids = Changes.between(old, new).new_ids
        added = [node for node, node_id in enumerate(new.ids) if node_id not in old]
        added_by_place = {(new.parent[node], new.names[node]): node for node in added}

        target, orphans = np.full(len(old), -1, np.int32), []
        for node, node_id in enumerate(old.ids):  # parents come first
            above = target[old.parent[node]] if node else 0
            if node_id in listed:
                new_id = listed[node_id]
                target[node] = new.index(new_id) if new_id else -1
            elif node_id in new or node_id in new.aliases:
                target[node] = new.index(node_id if node_id in new else new.aliases[node_id])
            elif (above, old.names[node]) in added_by_place:
                target[node] = added_by_place[above, old.names[node]]
            elif node_id in new_ids:
                target[node] = new.index(new_ids[node_id])
            else:
                target[node] = above
                orphans += [node] if node else []

        # Of the nodes that merge, the one that keeps its id goes on, or else the highest.
        heirs = np.setdiff1d(np.flatnonzero(target >= 0), orphans).astype(int)
        heirs = heirs[np.lexsort((old.depth[heirs], old.ids[heirs] != new.ids[target[heirs]]))]
        continued, first = np.unique(target[heirs], return_index=True)
        source = np.full(len(new), -1, np.int32)
        source[continued] = heirs[first]
        return NodeMap(old, new, target, source, tuple(orphans))

    def then(self, later: NodeMap) -> NodeMap:
        """Compose this map with one that starts from its new taxonomy."""
        target = np.append(later.target, -1)[self.target]
        return NodeMap(self.old, later.new, target, np.append(self.source, -1)[later.source])

    @cached_property
    def by_label(self) -> sparse.csr_matrix:
        """`target` as a matrix of shape (n_old_nodes, n_new_nodes), with at most one 1 a row."""
        kept = np.flatnonzero(self.target >= 0)
        entries = np.ones(len(kept), np.int32), (kept, self.target[kept])
        return sparse.csr_matrix(entries, (len(self.old), len(self.new)))

    @cached_property
    def by_subtree(self) -> sparse.csr_matrix:
        """The matrix M that turns sums over the old subtrees into sums over the new ones.

        If the leaf x moves from a to b, the column of a says a − x, that of b says b + x, and that
        of an untouched node names only the node. With C for the matrices that mark each node's
        ancestors, M solves C_old M = `by_label` C_new, which is done from the root down.
        """
        old, new = self.old, self.new
        wanted = self.by_label @ new.closure(np.arange(len(new))).astype(np.int32)
        solved = sparse.csr_matrix(wanted.shape, dtype=np.int32)
        nodes = sparse.identity(len(old), np.int32, "csr")
        for level in old.levels:
            lacking = wanted[level] - old.closure(level).astype(np.int32) @ solved
            solved = solved + nodes[level].T.tocsr() @ lacking
        return solved

    @cached_property
    def is_moved(self) -> np.ndarray:
        """Whether each new node continues an old one, below other parents."""
        parents = self.old.edges[np.maximum(self.source, 0)] @ self.by_label
        return (self.source >= 0) & ((parents.astype(bool) != self.new.edges).getnnz(axis=1) > 0)

    @cached_property
    def is_continued(self) -> np.ndarray:
        """Whether each old node is the source of a new one."""
        return np.isin(np.arange(len(self.old)), self.source)
