"""A linear classifier for each branch, and scoring by descending them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.core.branches import Branches

if TYPE_CHECKING:
    from hierspark.model.descent_kernel import Tree

_NODES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Search:
    """Which nodes need their children scored: those above `floor`, and the best `labels`."""

    floor: float = 0.5
    labels: int = 0


EVERYTHING = Search(floor=-1.0)


@dataclass(frozen=True)
class BranchWeights:
    """P(branch | parent, x) is the softmax of ``weights @ x + bias`` over the family."""

    branches: Branches
    weights: sparse.csr_matrix
    bias: np.ndarray

    def __reduce__(self) -> tuple[Any, ...]:
        return BranchWeights, (self.branches, self.weights, self.bias)

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        """P(subtree | x) at the nodes that `search` reaches. A child never exceeds its parent."""
        from hierspark.model import descent_kernel

        size, rows = len(self.branches.offsets) - 1, features.shape[0]
        parts, done = [], 0
        while done < rows:
            ends = np.zeros(rows - done + 1, np.int64)
            nodes = np.empty(_NODES_AT_ONCE + size, np.int32)
            probabilities = np.empty(len(nodes), np.float32)
            fitted = descent_kernel.descend(
                self._tree, features.indptr[done:], features.indices, features.data,
                search.floor, search.labels, ends[1:], nodes, probabilities,
            )  # fmt: skip
            reached = probabilities[: ends[fitted]], nodes[: ends[fitted]], ends[: fitted + 1]
            parts.append(sparse.csr_matrix(reached, (fitted, size)))
            done += fitted
        return sparse.vstack(parts, format="csr")

    @cached_property
    def _tree(self) -> Tree:
        from hierspark.model import descent_kernel

        offsets, weights = self.branches.offsets, self.weights
        unseen = np.full(weights.shape[1], -1, np.int32)
        counts = descent_kernel.count_features(offsets, weights.indptr, weights.indices, unseen)
        sizes = 2 ** np.ceil(np.log2(1.5 * counts + 1)).astype(np.int64)
        tree = descent_kernel.Tree(
            offsets=offsets,
            node=self.branches.node,
            bias=self.bias,
            table_offsets=np.concatenate([[0], np.cumsum(sizes)]),
            table=np.zeros((sizes.sum(), 3), np.uint32),
            sibling=np.empty(weights.nnz, np.uint32),
            weight=np.empty(weights.nnz, np.float32),
        )
        descent_kernel.fill_tables(tree, weights.indptr, weights.indices, weights.data)
        return tree

    def table(self) -> pa.Table:
        """A row for each branch: its parent's and its own index, its bias and sparse weights."""
        offsets = self.weights.indptr
        return pa.table(
            {
                "parent": self.branches.parent,
                "index": self.branches.node,
                "bias": self.bias,
                "features": pa.ListArray.from_arrays(offsets, self.weights.indices),
                "weights": pa.ListArray.from_arrays(offsets, self.weights.data),
            }
        )

    @staticmethod
    def from_table(table: pa.Table, branches: Branches, features: int) -> BranchWeights:
        """The inverse of `table`."""
        indices, values = (table[name].combine_chunks() for name in ("features", "weights"))
        parts = values.flatten(), indices.flatten(), indices.offsets
        weights = sparse.csr_matrix(tuple(map(np.array, parts)), (len(branches), features))
        weights.check_format()
        return BranchWeights(branches, weights, np.array(table["bias"]))
