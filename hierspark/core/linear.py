"""L2-regularised binary linear classifiers that share their rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

Loss = Literal["logistic", "svm"]


@dataclass(frozen=True)
class LinearFit:
    """A row of `weights`, a `bias` and whether it `converged`, for each problem."""

    weights: sparse.csr_matrix
    bias: np.ndarray
    converged: np.ndarray


@dataclass(frozen=True)
class LinearSolver:
    """Minimises ½‖w‖² + `c` Σ_i C_i loss(y_i (w·x_i + b)), by dual coordinate descent.

    The loss is logistic, or for ``"svm"`` the squared hinge. The bias is the weight of a constant
    feature of value `intercept`. A problem has converged when its duality gap is about
    `tolerance` of its objective. Weights below `prune` in size are dropped.
    """

    features: int
    loss: Loss = "logistic"
    intercept: float = 1.0
    tolerance: float = 0.02
    most_passes: int = 200
    prune: float = 0.0
    c: float = 1.0

    @cached_property
    def _scratch(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full(self.features, -1, np.int32), np.empty(self.features, np.int32)

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int = 0) -> LinearFit:
        """A problem for each column of `signed_costs`, which holds y_i C_i; 0 omits a row."""
        from hierspark.core import lanes, linear_kernel

        local = np.empty(rows.nnz, np.int32)
        count = linear_kernel.compact(rows.indptr, rows.indices, *self._scratch, local)
        used = self._scratch[1][:count]
        fits = []
        for first in range(0, signed_costs.shape[1], lanes.WIDTH):
            group = signed_costs[:, first : first + lanes.WIDTH]
            weights, converged = self._solve(rows, local, count, group, seed)
            problem, feature = np.nonzero(np.abs(weights[:-1].T) > self.prune)
            offsets = np.searchsorted(problem, np.arange(group.shape[1] + 1))
            kept = (weights[feature, problem], used[feature], offsets)
            matrix = sparse.csr_matrix(kept, (group.shape[1], self.features))
            fits.append(LinearFit(matrix, weights[-1] * np.float32(self.intercept), converged))
        return stack_fits(fits)

    def _solve(
        self, rows: sparse.csr_matrix, local: np.ndarray, count: int, group: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        from hierspark.core import linear_kernel

        size, problems = group.shape
        signed_costs, alphas, logits = (_aligned_zeros(size) for _ in range(3))
        weights, progress = _aligned_zeros(count + 1), _aligned_zeros(2)
        signed_costs[:, :problems] = self.c * group
        logits += linear_kernel.LEAST_LOGIT
        random = np.random.default_rng(seed)
        order = np.arange(size, dtype=np.int32)
        for _ in range(self.most_passes):
            random.shuffle(order)
            linear_kernel.descend(
                rows.indptr, local, rows.data, np.float32(self.intercept), order, signed_costs,
                self.loss == "logistic", alphas, logits, weights, progress,
            )  # fmt: skip
            converged = progress[0] <= self.tolerance * progress[1]
            if converged.all():
                break
        return weights[:, :problems], converged[:problems]


def stack_fits(fits: list[LinearFit]) -> LinearFit:
    """The problems of several fits, in order."""
    if len(fits) == 1:
        return fits[0]
    return LinearFit(
        sparse.vstack([fit.weights for fit in fits], format="csr"),
        np.concatenate([fit.bias for fit in fits]),
        np.concatenate([fit.converged for fit in fits]),
    )


def _aligned_zeros(rows: int) -> np.ndarray:
    """An array of lanes in which each row is exactly one cache line."""
    from hierspark.core.lanes import WIDTH

    buffer = np.zeros((rows + 1) * WIDTH, np.float32)
    skip = -buffer.ctypes.data // buffer.itemsize % WIDTH
    return buffer[skip : skip + rows * WIDTH].reshape(rows, WIDTH)
