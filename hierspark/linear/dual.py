"""L2-regularised binary linear classifiers that share their rows."""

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
    """A row of `weights`, a `bias` and whether it `converged`, for each problem."""

    weights: sparse.csr_matrix
    bias: np.ndarray
    converged: np.ndarray

    @staticmethod
    def stack(fits: list[LinearFit]) -> LinearFit:
        """The problems of several fits, in order."""
        if len(fits) == 1:
            return fits[0]
        return LinearFit(
            sparse.vstack([fit.weights for fit in fits], format="csr"),
            np.concatenate([fit.bias for fit in fits]),
            np.concatenate([fit.converged for fit in fits]),
        )


@dataclass(frozen=True)
class Block:
    """Some `rows`, and the `state` of their descent: lanes of signed costs, duals and logits."""

    rows: sparse.csr_matrix
    state: np.ndarray

    @staticmethod
    def initial_state(signed_costs: np.ndarray) -> np.ndarray:
        """For up to sixteen problems."""
        from hierspark.linear.dual_kernel import MIN_LOGIT

        size, problems = signed_costs.shape
        state = _aligned_zeros(3 * size).reshape(3, size, -1)
        state[0, :, :problems], state[2] = signed_costs, MIN_LOGIT
        return state


Opener = Callable[[], Block]


@dataclass(frozen=True)
class LinearSolver:
    """Minimises a `Primal` by dual coordinate descent, to within about `tolerance` of its value.

    That takes a few passes on sparse text, but crawls on few, dense features. L-BFGS finishes
    those.
    """

    features: int
    primal: Primal
    tolerance: float = 0.008
    pruning: Pruning = field(default_factory=Pruning)

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int = 0) -> LinearFit:
        """A problem for each column of `signed_costs`, which holds y_i C_i; 0 omits a row."""
        from hierspark.compute import lanes

        compact, used = self.compacted(rows)
        fits = []
        for first in range(0, signed_costs.shape[1], lanes.WIDTH):
            group = signed_costs[:, first : first + lanes.WIDTH]
            opener = partial(Block, compact, Block.initial_state(group))
            solved = self._solve([opener], len(used), group.shape[1], seed)
            fits.append(self.pruned(*solved, len(group), used))
        return LinearFit.stack(fits)

    def compacted(self, rows: sparse.csr_matrix) -> tuple[sparse.csr_matrix, np.ndarray]:
        """The rows with a column for each feature that they use, and those features."""
        from hierspark.linear import dual_kernel

        local, (slot, used) = np.empty(rows.nnz, np.int32), self._scratch
        count = dual_kernel.compact(rows.indptr, rows.indices, slot, used, local)
        compact = sparse.csr_matrix((rows.data, local, rows.indptr), (rows.shape[0], count))
        return compact, used[:count].copy()

    def fit_blocks(self, blocks: Sequence[Opener], problems: int, seed: int) -> LinearFit:
        """The same, with only one block open at a time. Each must be a random share of the rows."""
        rows = sum(open_block().rows.shape[0] for open_block in blocks)
        return self.pruned(*self._solve(blocks, self.features, problems, seed), rows)

    def pruned(
        self, weights: np.ndarray, converged: np.ndarray, rows: int, used: np.ndarray | None = None
    ) -> LinearFit:
        """From dense weights as `Primal` has them, of all features or of those `used`."""
        features = np.arange(self.features) if used is None else used
        problem, place = np.nonzero(self.pruning.kept(weights[:-1], features, rows))
        offsets = np.searchsorted(problem, np.arange(len(converged) + 1))
        kept = weights[place, problem], features[place], offsets
        return LinearFit(
            sparse.csr_matrix(kept, (len(converged), self.features)), weights[-1].copy(), converged
        )

    @cached_property
    def _scratch(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full(self.features, -1, np.int32), np.empty(self.features, np.int32)

    def _solve(
        self, blocks: Sequence[Opener], features: int, problems: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        from hierspark.linear import dual_kernel

        weights, random = _aligned_zeros(features + 1), np.random.default_rng(seed)
        for _ in range(_MAX_DUAL_PASSES):
            progress = _aligned_zeros(2)
            for block in (blocks[at]() for at in random.permutation(len(blocks))):
                rows, (costs, alphas, logits) = block.rows, block.state
                order = random.permutation(len(costs))
                dual_kernel.descend(
                    rows.indptr, rows.indices, rows.data, order, np.float32(self.primal.c),
                    self.primal.loss == "logistic", costs, alphas, logits, weights, progress,
                )  # fmt: skip
            converged = progress[0] <= self.tolerance * progress[1]
            if converged.all():
                return weights[:, :problems], converged[:problems]
        return self._finish(blocks, weights[:, :problems])

    def _finish(
        self, blocks: Sequence[Opener], weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        primal, problems = self.primal, weights.shape[1]

        def batches() -> Iterator[tuple[sparse.csr_matrix, np.ndarray]]:
            for open_block in blocks:
                block = open_block()
                yield block.rows, block.state[0, :, :problems]

        def objective(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            sums = merge_all(list(primal.of_rows(point, *batch)) for batch in batches())
            return primal.regularised(point, *sums)

        curvature = merge_all(primal.curvature(weights, *batch) for batch in batches())
        return lbfgs.minimise(objective, weights, preconditioner(curvature), self.tolerance / 4)


def _aligned_zeros(rows: int) -> np.ndarray:
    """An array of lanes in which each row is exactly one cache line."""
    from hierspark.compute.lanes import WIDTH

    buffer = np.zeros((rows + 1) * WIDTH, np.float32)
    skip = -buffer.ctypes.data // buffer.itemsize % WIDTH
    return buffer[skip : skip + rows * WIDTH].reshape(rows, WIDTH)
