"""The cost-sensitive SVM of Dekel's Eq. 4, solved on rows in memory.

Row i has the features x_i and the true label y_i, and M(i,u) is the cost of predicting u for it.
The problem is to minimise

    Σ_v ‖w_v‖² + C Σ_i weight_i Σ_u max(0, M(i,u) − M(i,y_i) + f_u(x_i) − f_{y_i}(x_i)),

where u runs over the labels that have training rows, and the score f_u sums the vectors w_v on the
path to u. The paths are those of a `CompressedTree`, whose nodes are called *vertices*.

The solver maximises the dual, which has a variable α between 0 and C · weight_i for each row and
wrong label. A row's α determine its coefficient β at each vertex, and the weights are Xᵀβ. The
compiled loops are imported inside the methods, because numba is slow to import.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch, row_hashes
from hierspark.learners.cost_svm.compressed_tree import CompressedTree, Regulariser
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.exact_costs import ExactCosts
from hierspark.loss.penalties import Penalties

INTERCEPT = 0.3  # the value of a constant last feature; its weights times this are the biases
_MAX_CHUNK_ENTRIES = 2**20
_MAX_PASSES = 300
_MAX_RELATIVE_SCALE = 10  # beyond this, a heavier row only slows the solver
# The duality gap at convergence, as a fraction of the objective. The fine tolerance holds for as
# long as the work done, in passes × rows × vertices, is small.
_FINE_TOLERANCE = 0.002
_COARSE_TOLERANCE = 0.02
_MAX_FINE_WORK = 5e7


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Split rows into slices, each small enough to hold as a dense array of that `width`."""
    step = max(1, _MAX_CHUNK_ENTRIES // width)
    return (slice(start, start + step) for start in range(0, n_rows, step))


@dataclass(frozen=True)
class Block:
    """Training rows in the form that the solver reads.

    Attributes
    ----------
    features : csr_matrix of shape (n_rows, n_features + 1)
        X, with the constant feature last.
    truth : ndarray of shape (n_rows,)
        The vertex of each row's true label.
    max_alpha : ndarray of shape (n_rows,)
        The upper bound of each row's α: C times its weight.
    cost_row : ndarray of shape (n_rows,)
        Each row's index in `costs`. Rows with the same costs may share one.
    costs : ndarray of shape (n_cost_rows, n_vertices)
        M, with −∞ at the vertices that are not labels.
    """

    features: sparse.csr_matrix
    truth: np.ndarray
    max_alpha: np.ndarray
    cost_row: np.ndarray
    costs: np.ndarray

    def add_weights(self, beta: sparse.csr_matrix, weights: np.ndarray) -> None:
        """Add Xᵀ `beta` to the dense `weights`, in place."""
        by_feature = self.features.T.tocsr()
        for chunk in chunks(*weights.shape):
            weights[chunk] += (by_feature[chunk] @ beta).toarray()


@dataclass(frozen=True)
class CostSvm:
    """The optimisation problem of the cost-sensitive SVM.

    Attributes
    ----------
    marginals : Marginals
        The label counts of all training rows.
    regulariser : {"tree", "plain"}
        Whether labels share the vectors of their common ancestors, or have one vector each.
    c : float
        C, the weight of the loss against the regulariser.
    user_costs : bool
        Whether the batches hold the user's own costs.
    penalties : Penalties or None
        The prices of the exact costs.
    """

    marginals: Marginals
    regulariser: Regulariser
    c: float
    user_costs: bool = False
    penalties: Penalties | None = None

    @cached_property
    def tree(self) -> CompressedTree:
        """The vertices that have weights."""
        return CompressedTree.of(self.marginals, self.regulariser)

    def block(self, batches: Iterable[TrainingBatch]) -> Block:
        """Join batches into one block, in an order that depends only on the rows' contents.

        Rows that bring no costs get the exact calibrated costs of their labels.
        """
        parts, given_costs, cost_hashes = [], [], []
        for batch in batches:
            if batch.costs is not None:
                given_costs.append(self._by_vertex(batch.costs[:, self.tree.labels].toarray()))
                cost_hashes.append(row_hashes(batch.costs))
            parts.append(replace(batch, costs=None))
        rows = TrainingBatch.concatenate(parts)
        parts.clear()

        # The canonical sort is stable, so sorting by costs first breaks its ties.
        by_costs = np.argsort(np.concatenate(cost_hashes)) if given_costs else np.arange(len(rows))
        rows = rows.take(by_costs)
        canonical = rows.canonical_order()
        rows = rows.take(canonical)
        if given_costs:
            cost_row = by_costs[canonical]
            costs = np.concatenate(given_costs)
            labels = np.empty_like(rows.labels)
            labels[cost_row] = rows.labels
        else:
            labels, cost_row = np.unique(rows.labels, return_inverse=True)
            costs = self._exact_costs(labels, self.penalties)
        weights = rows.weights
        if self.user_costs or self.penalties:
            weights = weights * _relative(self._rescale(costs, labels)[cost_row])

        constant = sparse.csr_matrix(np.full((len(rows), 1), INTERCEPT, np.float32))
        return Block(
            features=sparse.hstack([rows.features, constant], "csr", np.float32),
            truth=self._vertices(rows.labels),
            max_alpha=np.float32(self.c) * weights,
            cost_row=cost_row,
            costs=costs,
        )

    def solve(self, block: Block, dense_bytes: float, seed: int) -> Solution:
        """Run dual coordinate ascent until the duality gap is small.

        Parameters
        ----------
        block : Block
            All the training rows.
        dense_bytes : float
            The memory for dense weights of the most frequent features, which make a pass quicker.
        seed : int
            Seed for the order in which the rows are visited. It may be negative.

        Returns
        -------
        Solution
        """
        n_rows, n_features = block.features.shape
        n_vertices = len(self.tree)
        frequency = np.bincount(block.features.indices, minlength=n_features)
        max_dense = max(1, int(dense_bytes / 4 / n_vertices))
        frequent = np.argsort(-frequency, kind="stable")[:max_dense]
        frequent = frequent[frequency[frequent] > 2 + n_vertices / 200]  # where dense is quicker
        dense = np.zeros((len(frequent), n_vertices), np.float32)
        ascent = DualAscent(self.tree, block, Duals.zero(n_rows, n_vertices), frequent, dense)
        random = np.random.default_rng(seed % 2**64)  # NumPy refuses negative seeds
        for n_passes in range(1, _MAX_PASSES + 1):
            ascent.run_pass(random.permutation(n_rows))
            work = n_passes * n_rows * n_vertices
            tolerance = _FINE_TOLERANCE if work < _MAX_FINE_WORK else _COARSE_TOLERANCE
            converged = bool(ascent.gaps.sum() <= tolerance * ascent.objectives.sum())
            if converged:
                break
        return Solution(ascent.weights(), ascent.duals().alpha.nnz, n_passes, converged)

    def _rescale(self, costs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Bring each row of `costs` to the size of its label's calibrated costs, in place.

        A cost is a margin that the row must reach. Tenfold costs for some labels would give them
        tenfold weights, whose noise then decides every other row. So a row's scale, which is
        returned, goes into its weight instead, and no margin exceeds the largest calibrated one.
        """
        scales, columns = np.empty(len(costs), np.float32), self.tree.label_vertices
        for chunk in chunks(len(costs), len(self.marginals.taxonomy)):
            calibrated = self._exact_costs(labels[chunk], None)[:, columns]
            own = np.take_along_axis(costs[chunk], self._vertices(labels[chunk])[:, None], 1)
            margins = costs[chunk, columns] - own
            scale = np.abs(margins).sum(axis=1) / np.maximum(calibrated.sum(axis=1), 1e-9)
            largest = calibrated.max(axis=1, keepdims=True)
            costs[chunk, columns] = np.minimum(margins / np.maximum(scale, 1e-30)[:, None], largest)
            scales[chunk] = scale
        return scales

    def _vertices(self, labels: np.ndarray) -> np.ndarray:
        return self.tree.label_vertices[np.searchsorted(self.tree.labels, labels)]

    def _exact_costs(self, labels: np.ndarray, penalties: Penalties | None) -> np.ndarray:
        """Compute a row of `Block.costs` for each of these true labels."""
        weights = EdgeWeights.of(self.marginals, leave_one_out=True)
        exact = ExactCosts(weights.priced(penalties), "calibrated")
        parts = (exact.dense(labels[chunk]) for chunk in chunks(len(labels), len(exact.taxonomy)))
        return np.concatenate([self._by_vertex(part[:, self.tree.labels]) for part in parts])

    def _by_vertex(self, label_costs: np.ndarray) -> np.ndarray:
        """Widen a column for each label to a column for each vertex, filling with −∞."""
        costs = np.full((len(label_costs), len(self.tree)), -np.inf, np.float32)
        costs[:, self.tree.label_vertices] = label_costs
        return costs


def _relative(scales: np.ndarray) -> np.ndarray:
    """Divide the rows' scales by their median, so that the unit of the costs does not matter."""
    if not scales.any():
        return scales
    return np.minimum(scales / np.median(scales[scales > 0]), np.float32(_MAX_RELATIVE_SCALE))


@dataclass(frozen=True)
class Duals:
    """The dual variables of a block's rows.

    Attributes
    ----------
    alpha : csr_matrix of shape (n_rows, n_vertices)
        α, at the vertices of wrong labels.
    beta : csr_matrix of shape (n_rows, n_vertices)
        β, which follows from α. The weights are Xᵀβ.
    """

    alpha: sparse.csr_matrix
    beta: sparse.csr_matrix

    @staticmethod
    def zero(n_rows: int, n_vertices: int) -> Duals:
        """Build the all-zero duals from which the ascent starts."""
        zeros = sparse.csr_matrix((n_rows, n_vertices), dtype=np.float32)
        return Duals(zeros, zeros)

    def linear_term(self, block: Block) -> float:
        """Compute Σ α (M(i,u) − M(i,y_i)). The dual objective is this less the regulariser."""
        alpha = self.alpha.tocoo()
        cost_row = block.cost_row[alpha.row]
        costs = block.costs[cost_row, alpha.col] - block.costs[cost_row, block.truth[alpha.row]]
        return float(np.sum(alpha.data * costs, dtype=np.float64))


@dataclass(frozen=True)
class Solution:
    """The result of a solver.

    Attributes
    ----------
    weights : iterable of ndarray
        Consecutive chunks of the rows of an array of shape (n_features + 1, n_vertices), which may
        be too large to hold whole. They can be read once.
    n_duals : int
        The number of non-zero α.
    n_passes : int
        The number of passes over the rows or, with shards, of rounds.
    converged : bool
    """

    weights: Iterable[np.ndarray]
    n_duals: int
    n_passes: int
    converged: bool


class DualAscent:
    """The state of dual coordinate ascent on one block, in the arrays that the kernel reads.

    Only the `frequent` features have explicit weights. Those of the others are computed from β.

    Parameters
    ----------
    tree : CompressedTree
    block : Block
    duals : Duals
        Where to start.
    frequent : ndarray of shape (n_frequent,)
        The features that have explicit weights.
    dense : ndarray of shape (n_frequent, n_vertices)
        Their weights at `duals`. Each pass updates this array in place.

    Attributes
    ----------
    gaps, objectives : ndarray of shape (n_rows,)
        Each row's term of the duality gap and of the dual objective, as of its latest visit.
    """

    def __init__(
        self,
        tree: CompressedTree,
        block: Block,
        duals: Duals,
        frequent: np.ndarray,
        dense: np.ndarray,
    ) -> None:
        from hierspark.learners.cost_svm.solver_kernel import Rows, Weights

        features = block.features
        dense_row = np.full(features.shape[1], -1, np.int32)
        dense_row[frequent] = np.arange(len(frequent))
        rare = features.copy()
        rare.data[(dense_row >= 0)[rare.indices]] = 0
        rare.eliminate_zeros()
        rare = rare.T.tocsr()
        self._rare_by_feature = rare
        self._parent = tree.parent.astype(np.uint32)
        self._length = tree.length.astype(np.float32)
        self._weights = Weights(dense_row, dense, rare.indptr, rare.indices, rare.data)
        csr_arrays = features.indptr, features.indices, features.data
        self._rows = Rows(*csr_arrays, block.truth, block.max_alpha, block.cost_row, block.costs)
        self.gaps, self.objectives = np.zeros((2, features.shape[0]))
        self._rebuild_pool(duals)

    def run_pass(self, order: np.ndarray, n_shards: int = 1) -> None:
        """Improve the duals of the rows in `order`, counting each change `n_shards` times."""
        from hierspark.learners.cost_svm.solver_kernel import ascend

        while True:
            state = self._rows, self._weights, self._pool, self._parent, self._length
            n_done = ascend(*state, float(n_shards), order, self.gaps, self.objectives)
            if n_done == len(order):
                return
            order = order[n_done:]
            self._rebuild_pool(self.duals())

    def duals(self) -> Duals:
        """Copy the current dual variables out of the kernel's pool."""
        pool = self._pool
        indptr = np.concatenate([[0], np.cumsum(pool.size)])
        entries = np.repeat(pool.start - indptr[:-1], pool.size) + np.arange(indptr[-1])
        shape = len(self.gaps), len(self._parent)
        # Dropping zeros rewrites a matrix's index arrays in place, so the two share none.
        alpha = sparse.csr_matrix((pool.alpha[entries], pool.vertex[entries], indptr.copy()), shape)
        beta = sparse.csr_matrix((pool.beta[entries], pool.vertex[entries], indptr), shape)
        alpha.eliminate_zeros()
        beta.eliminate_zeros()
        return Duals(alpha, beta)

    def weights(self) -> Iterator[np.ndarray]:
        """Yield the current weights, as features × vertices, a chunk of features at a time."""
        dense_row, dense = self._weights.dense_row, self._weights.dense
        beta = self.duals().beta
        for chunk in chunks(len(dense_row), dense.shape[1]):
            weights = (self._rare_by_feature[chunk] @ beta).toarray()
            is_frequent = dense_row[chunk] >= 0
            weights[is_frequent] = dense[dense_row[chunk][is_frequent]]
            yield weights

    def _rebuild_pool(self, duals: Duals) -> None:
        """Pack `duals` into a new pool for the kernel, with room to grow."""
        from hierspark.learners.cost_svm.solver_kernel import Pool

        # As the two parts of complex numbers, α and β share the union of their non-zero entries.
        both = duals.alpha + 1j * duals.beta
        n_rows, n_vertices = both.shape
        padding = (0, both.nnz // 2 + 32 * n_rows + n_vertices)
        self._pool = Pool(
            start=both.indptr[:-1].astype(np.int64),
            size=np.diff(both.indptr).astype(np.int64),
            vertex=np.pad(both.indices.astype(np.uint32), padding),
            alpha=np.pad(both.data.real.astype(np.float32), padding),
            beta=np.pad(both.data.imag.astype(np.float32), padding),
            n_used=np.array([both.nnz]),
        )


def prune(weights: Iterable[np.ndarray], threshold: float, max_weights: float) -> sparse.csr_matrix:
    """Stack chunks of dense weights into one sparse matrix, without the small weights.

    Weights of up to `threshold` in size are dropped. Whenever more than `max_weights` remain, the
    threshold rises by a fifth.
    """
    kept: list[sparse.csr_matrix] = []
    n_kept = 0
    for chunk in weights:
        n_rows, width = chunk.shape
        entries = np.flatnonzero(np.abs(chunk) > threshold)
        indptr = np.searchsorted(entries, np.arange(n_rows + 1) * width)
        arrays = chunk.ravel()[entries], entries % width, indptr
        kept.append(sparse.csr_matrix(arrays, chunk.shape))
        n_kept += len(entries)
        while n_kept > max_weights:
            threshold = 1.2 * threshold or 1e-6
            for matrix in kept:
                matrix.data[np.abs(matrix.data) <= threshold] = 0
                matrix.eliminate_zeros()
            n_kept = sum(matrix.nnz for matrix in kept)
    return sparse.vstack(kept, "csr")
