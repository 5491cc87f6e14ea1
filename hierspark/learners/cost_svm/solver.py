"""The cost-sensitive SVM of Dekel's Eq. 4, on rows in memory.

It minimises Σ_v ‖w_v‖² + C Σ_i weight_i Σ_u [M(i,u) − M(i,y_i) + f_u(x_i) − f_y(x_i)]₊, where u
runs over the labels that have training rows, and f_u sums the w_v on u's path in a `CompressedTree`.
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

INTERCEPT = 0.3  # the value of a constant last feature, whose weights are the biases
_CELLS_AT_ONCE = 2**20
_MAX_PASSES = 300
# The duality gap, as a share of the objective. Small problems can afford the finer one.
_FINE_GAP, _COARSE_GAP, _CHEAP_CELLS = 0.002, 0.02, 5e7


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Ranges of rows, each small enough to hold as a dense array of that `width`."""
    step = max(1, _CELLS_AT_ONCE // width)
    return (slice(start, start + step) for start in range(0, rows, step))


@dataclass(frozen=True)
class Block:
    """Rows as the solver reads them: with the constant feature, and `truth` and costs by slot.

    Row i's costs are ``costs[cost_row[i]]``. Its duals lie between 0 and `bound[i]`.
    """

    features: sparse.csr_matrix
    truth: np.ndarray
    bound: np.ndarray
    cost_row: np.ndarray
    costs: np.ndarray

    def add_weights(self, beta: sparse.csr_matrix, weights: np.ndarray) -> None:
        """Add Xᵀ `beta` to the dense `weights`."""
        by_feature = self.features.T.tocsr()
        for part in chunks(*weights.shape):
            weights[part] += (by_feature[part] @ beta).toarray()


@dataclass(frozen=True)
class CostSvm:
    """The problem, for rows with these `marginals`."""

    marginals: Marginals
    regulariser: Regulariser
    c: float

    @cached_property
    def skeleton(self) -> CompressedTree:
        """The slots that have weights."""
        return CompressedTree.of(self.marginals, self.regulariser)

    def block(self, batches: Iterable[TrainingBatch]) -> Block:
        """The rows in canonical order, with their own costs or else their labels' exact ones."""
        parts, own_costs, ties = [], [], []
        for batch in batches:
            if batch.costs is not None:
                own_costs.append(self._by_slot(batch.costs[:, self.skeleton.labels].toarray()))
                ties.append(row_hashes(batch.costs))
            parts.append(replace(batch, costs=None))
        examples = TrainingBatch.concatenate(parts)
        parts.clear()
        order = np.argsort(np.concatenate(ties)) if ties else np.arange(len(examples))
        examples = examples.take(order)
        order, examples = order[again := examples.canonical_order()], examples.take(again)
        if own_costs:
            cost_row, costs = order, np.concatenate(own_costs)
        else:
            labels, cost_row = np.unique(examples.labels, return_inverse=True)
            costs = self._exact_costs(labels)
        constant = sparse.csr_matrix(np.full((len(examples), 1), INTERCEPT, np.float32))
        return Block(
            sparse.hstack([examples.features, constant], "csr", np.float32),
            self.skeleton.label_slots[np.searchsorted(self.skeleton.labels, examples.labels)],
            np.float32(self.c) * examples.weights,
            cost_row,
            costs,
        )

    def solve(self, block: Block, dense_bytes: float, seed: int) -> Solution:
        """To convergence, with at most `dense_bytes` for the weights of frequent features."""
        slots, (rows, features) = len(self.skeleton), block.features.shape
        holders = np.bincount(block.features.indices, minlength=features)
        frequent = np.argsort(-holders, kind="stable")[: max(1, int(dense_bytes / 4 / slots))]
        frequent = frequent[holders[frequent] > 2 + slots / 200]  # where a dense row is quicker
        dense = np.zeros((len(frequent), slots), np.float32)
        ascent = Ascent(self.skeleton, block, Duals.zero(rows, slots), frequent, dense)
        random = np.random.default_rng(seed)
        for passes in range(1, _MAX_PASSES + 1):
            ascent.visit(random.permutation(rows))
            tolerance = _FINE_GAP if passes * rows * slots < _CHEAP_CELLS else _COARSE_GAP
            if converged := ascent.gaps.sum() <= tolerance * ascent.objectives.sum():
                break
        return Solution(ascent.weights(), ascent.duals().alpha.nnz, passes, bool(converged))

    def _exact_costs(self, labels: np.ndarray) -> np.ndarray:
        exact = ExactCosts(EdgeWeights.of(self.marginals, leave_one_out=True), "calibrated")
        parts = (labels[part] for part in chunks(len(labels), len(exact.taxonomy)))
        return np.concatenate(
            [self._by_slot(exact.dense(part)[:, self.skeleton.labels]) for part in parts]
        )

    def _by_slot(self, costs: np.ndarray) -> np.ndarray:
        by_slot = np.full((len(costs), len(self.skeleton)), -np.inf, np.float32)
        by_slot[:, self.skeleton.label_slots] = costs
        return by_slot


@dataclass(frozen=True)
class Duals:
    """For each row and slot, the non-zero `alpha`, and `beta`: the weights are Xᵀ `beta`."""

    alpha: sparse.csr_matrix
    beta: sparse.csr_matrix

    @staticmethod
    def zero(rows: int, slots: int) -> Duals:
        """Where the ascent starts."""
        return Duals(*[sparse.csr_matrix((rows, slots), dtype=np.float32)] * 2)

    def gain(self, block: Block) -> float:
        """Σ α (M(u) − M(y)). The dual objective is this less the regulariser."""
        alpha = self.alpha.tocoo()
        row = block.cost_row[alpha.row]
        costs = block.costs[row, alpha.col] - block.costs[row, block.truth[alpha.row]]
        return float(np.sum(alpha.data * costs, dtype=np.float64))


@dataclass(frozen=True)
class Solution:
    """`weights` is features × slots, a few features at a time. `duals` counts the non-zero α."""

    weights: Iterable[np.ndarray]
    duals: int
    passes: int
    converged: bool


class Ascent:
    """Passes over a `block`, from `duals` whose weights for the features `frequent` are `dense`."""

    def __init__(
        self,
        skeleton: CompressedTree,
        block: Block,
        duals: Duals,
        frequent: np.ndarray,
        dense: np.ndarray,
    ) -> None:
        from hierspark.learners.cost_svm import solver_kernel as kernel

        x = block.features
        home = np.full(x.shape[1], -1, np.int32)
        home[frequent] = np.arange(len(frequent))
        rare = x.copy()
        rare.data[(home >= 0)[rare.indices]] = 0
        rare.eliminate_zeros()
        self._rare = rare = rare.T.tocsr()
        self._tree = skeleton.parent.astype(np.uint32), skeleton.length.astype(np.float32)
        self._weights = kernel.Weights(home, dense, rare.indptr, rare.indices, rare.data)
        self._rows = kernel.Rows(
            x.indptr, x.indices, x.data, block.truth, block.bound, block.cost_row, block.costs
        )
        self.gaps, self.objectives = np.zeros((2, x.shape[0]))
        self._fill_pool(duals)

    def visit(self, order: np.ndarray, caution: float = 1.0) -> None:
        """Improve these rows' duals, and note their shares of the gap and of the dual objective."""
        from hierspark.learners.cost_svm.solver_kernel import ascend

        while True:
            state = self._rows, self._weights, self._pool, *self._tree
            order = order[ascend(*state, float(caution), order, self.gaps, self.objectives) :]
            if not len(order):
                return
            self._fill_pool(self.duals())

    def duals(self) -> Duals:
        """As they are now."""
        pool = self._pool
        bounds = np.concatenate([[0], np.cumsum(pool.size)])
        at = np.repeat(pool.start - bounds[:-1], pool.size) + np.arange(bounds[-1])
        shape = len(self.gaps), len(self._tree[0])
        parts = [
            sparse.csr_matrix((values[at], pool.slot[at], bounds), shape)
            for values in (pool.alpha, pool.beta)
        ]
        for part in parts:
            part.eliminate_zeros()
        return Duals(*parts)

    def weights(self) -> Iterator[np.ndarray]:
        """Features × slots, a few features at a time."""
        home, dense, beta = self._weights.home, self._weights.dense, self.duals().beta
        for part in chunks(len(home), dense.shape[1]):
            weights, is_frequent = (self._rare[part] @ beta).toarray(), home[part] >= 0
            weights[is_frequent] = dense[home[part][is_frequent]]
            yield weights

    def _fill_pool(self, duals: Duals) -> None:
        from hierspark.learners.cost_svm.solver_kernel import Pool

        both = duals.alpha + 1j * duals.beta  # on the union of their cells
        spare = (0, both.nnz // 2 + 32 * both.shape[0] + both.shape[1])
        self._pool = Pool(
            both.indptr[:-1].astype(np.int64),
            np.diff(both.indptr).astype(np.int64),
            np.pad(both.indices.astype(np.uint32), spare),
            np.pad(both.data.real.astype(np.float32), spare),
            np.pad(both.data.imag.astype(np.float32), spare),
            np.array([both.nnz]),
        )


def pruned(weights: Iterable[np.ndarray], least: float, most: float) -> sparse.csr_matrix:
    """Without the weights below `least`, or below more where over `most` would remain."""
    kept: list[sparse.csr_matrix] = []
    count = 0
    for part in weights:
        at = np.flatnonzero(np.abs(part) > least)
        bounds = np.searchsorted(at, np.arange(len(part) + 1) * part.shape[1])
        kept.append(sparse.csr_matrix((part.ravel()[at], at % part.shape[1], bounds), part.shape))
        count += len(at)
        while count > most:
            least = 1.2 * least or 1e-6
            for each in kept:
                each.data[np.abs(each.data) <= least] = 0
                each.eliminate_zeros()
            count = sum(each.nnz for each in kept)
    return sparse.vstack(kept, "csr")
