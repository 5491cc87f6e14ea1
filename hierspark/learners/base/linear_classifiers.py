"""A linear classifier for each binary problem."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.learners.base.beam import Margins
from hierspark.linear.dual import LinearFit

if TYPE_CHECKING:
    from hierspark.learners.base.margin_kernel import Tables


_SLOTS_PER_FEATURE = 1.6
_REGROUPING = threading.Lock()


@dataclass
class LinearClassifiers:
    """A row of sparse `weights` and a `bias` for each problem, in families by `offsets`.

    Scoring needs the weights in another order. A bank that `_owns` them, as an executor's copy
    does, reorders them in place, and so never holds them twice.
    """

    offsets: np.ndarray
    _weights: sparse.csr_matrix | None
    bias: np.ndarray
    _owns: bool = False
    _shape: tuple[int, int] = field(init=False, repr=False, default=(0, 0))

    @staticmethod
    def of(offsets: np.ndarray, features: int, fits: dict[range, LinearFit]) -> LinearClassifiers:
        """From the groups that were trained. The other problems get no weights."""
        lengths, bias = np.zeros(offsets[-1], int), np.zeros(offsets[-1], np.float32)
        if not fits:
            return LinearClassifiers(
                offsets, sparse.csr_matrix((len(bias), features), dtype=np.float32), bias
            )
        groups = sorted(fits, key=lambda group: group.start)
        trained, fit = np.concatenate(groups), LinearFit.stack([fits[group] for group in groups])
        lengths[trained], bias[trained] = np.diff(fit.weights.indptr), fit.bias
        parts = fit.weights.data, fit.weights.indices, np.concatenate([[0], np.cumsum(lengths)])
        return LinearClassifiers(offsets, sparse.csr_matrix(parts, (len(bias), features)), bias)

    def __reduce__(self) -> tuple[Any, ...]:
        return LinearClassifiers, (self.offsets, self.weights, self.bias, True)

    @property
    def weights(self) -> sparse.csr_matrix:
        """A row for each problem."""
        if self._weights is None:
            _, table_offsets, table, sibling, weight = self._tables
            features = np.repeat(table[:-1, 0] - 1, np.diff(table[:, 1]))
            problems = sibling + np.repeat(self.offsets[:-1], np.diff(table[table_offsets, 1]))
            self._weights = sparse.csr_matrix((weight, (problems, features)), self._shape)
        return self._weights

    def margins(self, features: sparse.csr_matrix) -> Margins:
        """w·x, without the bias."""
        from hierspark.learners.base import margin_kernel

        with _REGROUPING:
            sizes, tables = np.diff(self.offsets), self._tables

        def of_pairs(rows: np.ndarray, families: np.ndarray) -> np.ndarray:
            bounds = np.concatenate([[0], np.cumsum(sizes[families])])
            out = np.zeros(bounds[-1], np.float32)
            order = np.argsort(families, kind="stable")  # a family's table then stays in the cache
            margin_kernel.add_margins(
                tables, features.indptr, features.indices, features.data,
                rows.astype(np.int32), families.astype(np.int32), order, bounds, out,
            )  # fmt: skip
            return out

        return of_pairs

    @cached_property
    def _tables(self) -> Tables:
        from hierspark.learners.base import margin_kernel

        weights = self.weights
        self._shape, unseen = weights.shape, np.full(weights.shape[1], -1, np.int32)
        counts = margin_kernel.count_features(self.offsets, weights.indptr, weights.indices, unseen)
        table_offsets = np.append(0, np.cumsum((_SLOTS_PER_FEATURE * counts).astype(int) + 1))
        table = np.zeros((table_offsets[-1] + 1, 2), np.uint32)
        parts = (
            part if self._owns and part.flags.writeable else part.copy()
            for part in (weights.indices, weights.data)
        )
        tables = margin_kernel.Tables(self.offsets, table_offsets, table, *parts)
        margin_kernel.regroup(tables, weights.indptr)
        self._weights = None if self._owns else weights
        return tables

    def columns(self) -> dict[str, pa.Array]:
        """For the stored table."""
        starts = self.weights.indptr
        return {
            "bias": pa.array(self.bias),
            "features": pa.ListArray.from_arrays(starts, self.weights.indices),
            "weights": pa.ListArray.from_arrays(starts, self.weights.data),
        }

    @staticmethod
    def restore(offsets: np.ndarray, features: int, table: pa.Table) -> LinearClassifiers:
        """The inverse of `columns`."""
        indices, values = (table[name].combine_chunks() for name in ("features", "weights"))
        parts = values.flatten(), indices.flatten(), indices.offsets
        weights = sparse.csr_matrix(tuple(map(np.array, parts)), (offsets[-1], features))
        weights.check_format()
        return LinearClassifiers(offsets, weights, np.array(table["bias"]))
