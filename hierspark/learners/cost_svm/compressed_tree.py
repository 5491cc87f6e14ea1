"""Which weight vectors the cost-sensitive SVM has, and how they add up to a label's score.

The tree regulariser Σ_u ‖f_u − f_parent(u)‖² gives each edge of the taxonomy a weight vector, and a
label's score is the sum along its path. Where a chain of edges has no branch and no label, the
optimum divides one vector evenly among them, so a single edge can stand for the chain. What remains
is the *compressed tree*. To tell them from the taxonomy's nodes, its nodes are called *vertices*.

The plain regulariser Σ_u ‖f_u‖² is the case in which every label is a child of the root.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from hierspark.labels.marginals import Marginals

Regulariser = Literal["tree", "plain"]


@dataclass(frozen=True)
class CompressedTree:
    """A tree with one weight vector for each vertex. Parents are numbered before their children.

    Vertex 0 is the root. It is its own parent, and its vector stays zero.

    Attributes
    ----------
    node : ndarray of shape (n_vertices,)
        The taxonomy node that each vertex stands for.
    parent : ndarray of shape (n_vertices,)
        The parent vertex.
    length : ndarray of shape (n_vertices,)
        The number of taxonomy edges that the edge to the parent stands for.
    label_vertices : ndarray of shape (n_labels,)
        The vertex of each label that has training rows, in ascending order.
    """

    node: np.ndarray
    parent: np.ndarray
    length: np.ndarray
    label_vertices: np.ndarray

    @staticmethod
    def of(marginals: Marginals, regulariser: Regulariser) -> CompressedTree:
        """Build the tree of the labels that have training rows."""
        taxonomy = marginals.taxonomy
        labels = np.flatnonzero(marginals.direct_count)
        if regulariser == "plain":
            vertices = np.arange(len(labels) + 1)
            return CompressedTree(
                node=np.insert(labels, 0, 0),
                parent=np.zeros_like(vertices),
                length=np.minimum(vertices, 1),
                label_vertices=vertices[1:],
            )
        n_children = np.bincount(taxonomy.parent[marginals.count > 0], minlength=len(taxonomy))
        node = np.union1d([0, *labels], np.flatnonzero(n_children > 1))
        # A path runs from the root to the vertex itself, so its last entry but one is the parent.
        paths = taxonomy.closure(node)[:, node].sorted_indices()
        parent = paths.indices[np.maximum(paths.indptr[1:] - 2, 0)].astype(np.int64)
        depth = taxonomy.depth[node].astype(np.int64)
        return CompressedTree(node, parent, depth - depth[parent], np.searchsorted(node, labels))

    def __len__(self) -> int:
        return len(self.node)

    @property
    def labels(self) -> np.ndarray:
        """The taxonomy nodes that are labels of training rows, in ascending order."""
        return self.node[self.label_vertices]

    @cached_property
    def paths(self) -> sparse.csr_matrix:
        """A matrix of labels × vertices, with a 1 at each vertex on a label's path but the root."""
        vertices = self.label_vertices
        indptr = np.arange(len(vertices) + 1)
        paths = sparse.csr_matrix((len(vertices), len(self)), dtype=np.float32)
        while vertices.any():
            paths += sparse.csr_matrix((np.float32(vertices > 0), vertices, indptr), paths.shape)
            vertices = self.parent[vertices]
        return paths
