"""Logistic regression and the squared-hinge SVM, fitted by dual coordinate descent.

A *problem* is one L2-regularised binary classifier. Problems that share their rows are solved
sixteen at a time, one in each *lane* of a SIMD vector, so the solver's arrays are sixteen float32
numbers wide. In `signed_costs`, of shape (n_rows, n_problems), the sign is the class, the size is
the row's weight, and 0 omits the row from that problem.

The compiled modules are imported inside the functions, because numba is slow to import and some
executors lack it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from hierspark.compute.reduction import merge_all
from hierspark.linear import lbfgs
from hierspark.linear.primal import Primal, preconditioner
from hierspark.linear.pruning import Pruning

_MAX_DUAL_PASSES = 60


@dataclass(frozen=True)
class LinearFit:
    """Fitted linear classifiers, one for each problem.

    Attributes
    ----------
    weights : csr_matrix of shape (n_problems, n_features)
    bias : ndarray of shape (n_problems,)
    converged : ndarray of bool, of shape (n_problems,)
        Whether the solver reached its tolerance.
    """

    weights: sparse.csr_matrix
    bias: np.ndarray
    converged: np.ndarray

    @staticmethod
    def stack(fits: list[LinearFit]) -> LinearFit:
        """Concatenate the problems of several fits, in order."""
        if len(fits) == 1:
            return fits[0]
        return LinearFit(
            sparse.vstack([fit.weights for fit in fits], format="csr"),
            np.concatenate([fit.bias for fit in fits]),
            np.concatenate([fit.converged for fit in fits]),
        )


@dataclass(frozen=True)
class Block:
    """Some training rows, with the solver's state for each of them.

    Attributes
    ----------
    rows : csr_matrix of shape (n_rows, n_features)
    state : ndarray of shape (3, n_rows, 16)
        The signed costs, the dual variables α, and (for the logistic loss) the logit of each α as
        a fraction of its upper bound. The solver changes the last two in place.
    """

    rows: sparse.csr_matrix
    state: np.ndarray

    @staticmethod
    def initial_state(signed_costs: np.ndarray) -> np.ndarray:
        """Build the `state` in which every α is zero, for up to sixteen problems."""
        from hierspark.linear.dual_kernel import MIN_LOGIT

        n_rows, n_problems = signed_costs.shape
        state = _aligned_zeros(3 * n_rows).reshape(3, n_rows, -1)
        state[0, :, :n_problems] = signed_costs
        state[2] = MIN_LOGIT
        return state


# Returns the same block at each call, which may load it from disk.
BlockLoader = Callable[[], Block]


@dataclass(frozen=True)
class LinearSolver:
    """A solver for L2-regularised binary linear classifiers that share their rows.

    Dual coordinate descent takes a few passes on sparse text, but is slow on a few dense features.
    L-BFGS takes over where it has not converged after 60 passes.

    Attributes
    ----------
    n_features : int
    primal : Primal
        The objective to minimise.
    tolerance : float
        Roughly how far above its minimum an objective may end, as a fraction of its value.
    pruning : Pruning
        Which of the fitted weights to keep.
    """

    n_features: int
    primal: Primal
    tolerance: float = 0.008
    pruning: Pruning = field(default_factory=Pruning)

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int = 0) -> LinearFit:
        """Fit one classifier for each column of `signed_costs`.

        Parameters
        ----------
        rows : csr_matrix of shape (n_rows, n_features)
        signed_costs : ndarray of shape (n_rows, n_problems)
            The class, +1 or −1, times the row's weight; 0 omits the row.
        seed : int
            Seed for the order in which the rows are visited. It may be negative.

        Returns
        -------
        LinearFit
        """
        return self.fit_compact(*self.compact(rows), signed_costs, seed)

    def compact(self, rows: sparse.csr_matrix) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Drop the columns that no row uses, so that the weights fit the processor's cache.

        Returns
        -------
        compact_rows : csr_matrix of shape (n_rows, n_used)
        used_features : ndarray of shape (n_used,)
            The original index of each remaining column.
        """
        from hierspark.linear import dual_kernel

        new_index, used_features = self._compaction_buffers
        indices = np.empty(rows.nnz, np.int32)
        n_used = dual_kernel.compact(rows.indptr, rows.indices, new_index, used_features, indices)
        compact_rows = sparse.csr_matrix((rows.data, indices, rows.indptr), (rows.shape[0], n_used))
        return compact_rows, used_features[:n_used].copy()

    def fit_compact(
        self,
        compact_rows: sparse.csr_matrix,
        used_features: np.ndarray,
        signed_costs: np.ndarray,
        seed: int,
    ) -> LinearFit:
        """Do what `fit` does, for rows that have been through `compact`."""
        from hierspark.compute import lanes

        fits = []
        for start in range(0, signed_costs.shape[1], lanes.WIDTH):
            costs = signed_costs[:, start : start + lanes.WIDTH]
            loader = partial(Block, compact_rows, Block.initial_state(costs))
            weights, converged = self._solve([loader], len(used_features), costs.shape[1], seed)
            fits.append(self.prune(weights, converged, len(costs), used_features))
        return LinearFit.stack(fits)

    def fit_blocks(self, loaders: Sequence[BlockLoader], n_problems: int, seed: int) -> LinearFit:
        """Fit up to sixteen problems, with only one block of rows in memory at a time.

        Parameters
        ----------
        loaders : sequence of callable
            One for each block, which must be a random sample of the rows. Changes to a block's
            `state` must last from one call of its loader to the next.
        n_problems : int
            How many lanes of the blocks' `state` are in use.
        seed : int
            Seed for the order in which blocks and rows are visited.

        Returns
        -------
        LinearFit
        """
        n_rows = sum(load().rows.shape[0] for load in loaders)
        weights, converged = self._solve(loaders, self.n_features, n_problems, seed)
        return self.prune(weights, converged, n_rows)

    def prune(
        self,
        weights: np.ndarray,
        converged: np.ndarray,
        n_rows: int,
        used_features: np.ndarray | None = None,
    ) -> LinearFit:
        """Convert dense weights to a sparse fit, without those that `pruning` drops.

        Parameters
        ----------
        weights : ndarray of shape (n_used + 1, n_problems)
            The last row is the bias.
        converged : ndarray of bool, of shape (n_problems,)
        n_rows : int
            The number of training rows, which decides how many weights may stay.
        used_features : ndarray of shape (n_used,), optional
            The feature of each row of `weights`. By default, all features in order.

        Returns
        -------
        LinearFit
        """
        n_problems = len(converged)
        features = np.arange(self.n_features) if used_features is None else used_features
        problem, position = np.nonzero(self.pruning.kept(weights[:-1], features, n_rows))
        indptr = np.searchsorted(problem, np.arange(n_problems + 1))
        kept_weights = sparse.csr_matrix(
            (weights[position, problem], features[position], indptr), (n_problems, self.n_features)
        )
        return LinearFit(kept_weights, weights[-1].copy(), converged)

    @cached_property
    def _compaction_buffers(self) -> tuple[np.ndarray, np.ndarray]:
        """Scratch space for `compact`, kept because it is as long as the whole vocabulary."""
        return np.full(self.n_features, -1, np.int32), np.empty(self.n_features, np.int32)

    def _solve(
        self, loaders: Sequence[BlockLoader], n_features: int, n_problems: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Minimise the objectives; return the dense weights and which problems converged."""
        from hierspark.linear import dual_kernel

        weights = _aligned_zeros(n_features + 1)
        random = np.random.default_rng(seed % 2**64)  # NumPy refuses negative seeds
        for _ in range(_MAX_DUAL_PASSES):
            progress = _aligned_zeros(2)
            for index in random.permutation(len(loaders)):
                block = loaders[index]()
                rows, (signed_costs, alphas, logits) = block.rows, block.state
                order = random.permutation(rows.shape[0])
                dual_kernel.descend(
                    rows.indptr, rows.indices, rows.data, order, np.float32(self.primal.c),
                    self.primal.loss == "logistic", signed_costs, alphas, logits, weights, progress,
                )  # fmt: skip
            duality_gap, lower_bound = progress
            converged = duality_gap <= self.tolerance * lower_bound
            if converged.all():
                return weights[:, :n_problems], converged[:n_problems]
        return self._finish_with_lbfgs(loaders, weights[:, :n_problems])

    def _finish_with_lbfgs(
        self, loaders: Sequence[BlockLoader], start: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Minimise from the weights `start`; return the weights and which problems converged."""
        primal = self.primal
        n_problems = start.shape[1]

        def batches() -> Iterator[tuple[sparse.csr_matrix, np.ndarray]]:
            for load in loaders:
                block = load()
                yield block.rows, block.state[0, :, :n_problems]

        def objective(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            terms = (list(primal.loss_and_gradient(weights, *batch)) for batch in batches())
            return primal.add_regulariser(weights, *merge_all(terms))

        diagonal = merge_all(primal.hessian_diagonal(start, *batch) for batch in batches())
        return lbfgs.minimise(objective, start, preconditioner(diagonal), self.tolerance / 4)


def _aligned_zeros(n_rows: int) -> np.ndarray:
    """Allocate zeros of shape (n_rows, 16), aligned so that each row is exactly one cache line."""
    from hierspark.compute.lanes import WIDTH

    buffer = np.zeros((n_rows + 1) * WIDTH, np.float32)
    padding = -buffer.ctypes.data // buffer.itemsize % WIDTH
    return buffer[padding : padding + n_rows * WIDTH].reshape(n_rows, WIDTH)
