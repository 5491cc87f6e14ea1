"""L2-regularised binary linear classifiers that share their rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.core import lbfgs
from hierspark.core.primal import Primal, preconditioner

_MOST_DUAL_PASSES = 60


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
class LinearSolver:
    """Minimises a `Primal` by dual coordinate descent, to within about `tolerance` of its value.

    That takes a few passes on sparse text, but crawls on few, dense features. L-BFGS finishes
    those. Weights below `prune` in size are dropped.
    """

    features: int
    primal: Primal
    tolerance: float = 0.008
    prune: float = 0.0

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int = 0) -> LinearFit:
        """A problem for each column of `signed_costs`, which holds y_i C_i; 0 omits a row."""
        from hierspark.core import lanes, linear_kernel

        local, (slot, used) = np.empty(rows.nnz, np.int32), self._scratch
        count = linear_kernel.compact(rows.indptr, rows.indices, slot, used, local)
        fits = []
        for first in range(0, signed_costs.shape[1], lanes.WIDTH):
            group = signed_costs[:, first : first + lanes.WIDTH]
            weights, converged = self._descend(rows, local, count, group, seed)
            if not converged.all():
                compact = sparse.csr_matrix((rows.data, local, rows.indptr), (len(group), count))
                weights, converged = self._finish(weights, compact, group)
            fits.append(self.pruned(weights, converged, used))
        return LinearFit.stack(fits)

    def pruned(self, weights: np.ndarray, converged: np.ndarray, features: np.ndarray) -> LinearFit:
        """From dense weights of these `features`, as `Primal` has them."""
        problem, feature = np.nonzero(np.abs(weights[:-1].T) > self.prune)
        offsets = np.searchsorted(problem, np.arange(len(converged) + 1))
        kept = weights[feature, problem], features[feature], offsets
        return LinearFit(
            sparse.csr_matrix(kept, (len(converged), self.features)), weights[-1].copy(), converged
        )

    @cached_property
    def _scratch(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full(self.features, -1, np.int32), np.empty(self.features, np.int32)

    def _descend(
        self, rows: sparse.csr_matrix, local: np.ndarray, count: int, group: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        from hierspark.core import linear_kernel

        size, problems = group.shape
        signed_costs, alphas, logits = (_aligned_zeros(size) for _ in range(3))
        weights, progress = _aligned_zeros(count + 1), _aligned_zeros(2)
        signed_costs[:, :problems] = self.primal.c * group
        logits += linear_kernel.LEAST_LOGIT
        random, order = np.random.default_rng(seed), np.arange(size, dtype=np.int32)
        for _ in range(_MOST_DUAL_PASSES):
            random.shuffle(order)
            linear_kernel.descend(
                rows.indptr, local, rows.data, order, signed_costs,
                self.primal.loss == "logistic", alphas, logits, weights, progress,
            )  # fmt: skip
            converged = progress[0] <= self.tolerance * progress[1]
            if converged.all():
                break
        return weights[:, :problems], converged[:problems]

    def _finish(
        self, weights: np.ndarray, rows: sparse.csr_matrix, signed_costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        def objective(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.primal.regularised(point, *self.primal.of_rows(point, rows, signed_costs))

        scaling = preconditioner(self.primal.curvature(weights, rows, signed_costs))
        return lbfgs.minimise(objective, weights, scaling, self.tolerance / 4)


def _aligned_zeros(rows: int) -> np.ndarray:
    """An array of lanes in which each row is exactly one cache line."""
    from hierspark.core.lanes import WIDTH

    buffer = np.zeros((rows + 1) * WIDTH, np.float32)
    skip = -buffer.ctypes.data // buffer.itemsize % WIDTH
    return buffer[skip : skip + rows * WIDTH].reshape(rows, WIDTH)
