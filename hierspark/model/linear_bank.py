"""A linear classifier for each binary problem."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.core.beam import Margins
from hierspark.core.linear import LinearFit

if TYPE_CHECKING:
    from hierspark.model.margin_kernel import Tables


@dataclass(frozen=True)
class LinearBank:
    """A row of sparse `weights` and a `bias` for each problem, in families by `offsets`."""

    offsets: np.ndarray
    weights: sparse.csr_matrix
    bias: np.ndarray

    @staticmethod
    def of(offsets: np.ndarray, features: int, fits: dict[range, LinearFit]) -> LinearBank:
        """From the groups that were trained. The other problems get no weights."""
        lengths, bias = np.zeros(offsets[-1], int), np.zeros(offsets[-1], np.float32)
        if not fits:
            return LinearBank(
                offsets, sparse.csr_matrix((len(bias), features), dtype=np.float32), bias
            )
        groups = sorted(fits, key=lambda group: group.start)
        trained, fit = np.concatenate(groups), LinearFit.stack([fits[group] for group in groups])
        lengths[trained], bias[trained] = np.diff(fit.weights.indptr), fit.bias
        parts = fit.weights.data, fit.weights.indices, np.concatenate([[0], np.cumsum(lengths)])
        return LinearBank(offsets, sparse.csr_matrix(parts, (len(bias), features)), bias)

    def __reduce__(self) -> tuple[Any, ...]:
        return LinearBank, (self.offsets, self.weights, self.bias)

    def margins(self, features: sparse.csr_matrix) -> Margins:
        """w·x, without the bias."""
        from hierspark.model import margin_kernel

        sizes = np.diff(self.offsets)

        def of_pairs(rows: np.ndarray, families: np.ndarray) -> np.ndarray:
            bounds = np.concatenate([[0], np.cumsum(sizes[families])])
            out = np.zeros(bounds[-1], np.float32)
            order = np.argsort(families, kind="stable")  # a family's table then stays in the cache
            margin_kernel.add_margins(
                self._tables, features.indptr, features.indices, features.data,
                rows.astype(np.int32), families.astype(np.int32), order, bounds, out,
            )  # fmt: skip
            return out

        return of_pairs

    @cached_property
    def _tables(self) -> Tables:
        from hierspark.model import margin_kernel

        weights, unseen = self.weights, np.full(self.weights.shape[1], -1, np.int32)
        counts = margin_kernel.count_features(self.offsets, weights.indptr, weights.indices, unseen)
        sizes = 2 ** np.ceil(np.log2(1.5 * counts + 1)).astype(np.int64)
        tables = margin_kernel.Tables(
            offsets=self.offsets,
            table_offsets=np.concatenate([[0], np.cumsum(sizes)]),
            table=np.zeros((sizes.sum(), 3), np.uint32),
            sibling=np.empty(weights.nnz, np.uint32),
            weight=np.empty(weights.nnz, np.float32),
        )
        margin_kernel.fill(tables, weights.indptr, weights.indices, weights.data)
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
    def restore(offsets: np.ndarray, features: int, table: pa.Table) -> LinearBank:
        """The inverse of `columns`."""
        indices, values = (table[name].combine_chunks() for name in ("features", "weights"))
        parts = values.flatten(), indices.flatten(), indices.offsets
        weights = sparse.csr_matrix(tuple(map(np.array, parts)), (offsets[-1], features))
        weights.check_format()
        return LinearBank(offsets, weights, np.array(table["bias"]))
