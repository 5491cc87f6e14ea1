"""The linear classifiers of all binary problems, in one sparse matrix.

A *sibling group* is a range of problems that are always scored together. For speed, scoring uses a
second layout of the weights, with a hash table of features for each group (`margin_kernel.Tables`).
"""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import from_lists, offsets_of, sizes_of, to_lists
from hierspark.learners.base.problems import Margins
from hierspark.linear.dual import LinearFit

if TYPE_CHECKING:
    from hierspark.learners.base.margin_kernel import Tables

_SLOTS_PER_FEATURE = 1.6  # the size of a hash table, relative to the features in it
_TABLES_LOCK = threading.Lock()  # two threads must not reorder the same weights in place


@dataclass
class LinearClassifiers:
    """A row of sparse `weights` and a `bias` for each problem.

    An unpickled copy, such as an executor's, is the only owner of its weights. It reorders them in
    place for scoring, and so never holds them twice.

    Attributes
    ----------
    offsets : ndarray of shape (n_groups + 1,)
        The problems of sibling group g are ``offsets[g]:offsets[g + 1]``.
    bias : ndarray of shape (n_problems,)
        The intercepts.
    """

    offsets: np.ndarray
    _weights: sparse.csr_matrix | None
    bias: np.ndarray
    _owns_weights: bool = False
    _shape: tuple[int, int] = field(init=False, repr=False, default=(0, 0))

    @staticmethod
    def of(offsets: np.ndarray, n_features: int, fits: dict[range, LinearFit]) -> LinearClassifiers:
        """Assemble the fits of ranges of problems. The other problems get no weights."""
        shape = offsets[-1], n_features
        bias = np.zeros(offsets[-1], np.float32)
        if not fits:
            return LinearClassifiers(offsets, sparse.csr_matrix(shape, dtype=np.float32), bias)
        chunks = sorted(fits, key=lambda chunk: chunk.start)
        fit = LinearFit.stack([fits[chunk] for chunk in chunks])
        trained = np.concatenate(chunks)
        bias[trained] = fit.bias
        lengths = np.zeros(offsets[-1], int)
        lengths[trained] = np.diff(fit.weights.indptr)
        arrays = fit.weights.data, fit.weights.indices, np.concatenate([[0], np.cumsum(lengths)])
        return LinearClassifiers(offsets, sparse.csr_matrix(arrays, shape), bias)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the hash tables, as a copy that owns its weights."""
        return LinearClassifiers, (self.offsets, self.weights, self.bias, True)

    @property
    def weights(self) -> sparse.csr_matrix:
        """The weights, of shape (n_problems, n_features)."""
        if self._weights is None:  # they were reordered in place, so read them from the tables
            _, table_offsets, table, sibling, weight = self._tables
            features = np.repeat(table[:-1, 0] - 1, np.diff(table[:, 1]))
            problems = sibling + np.repeat(self.offsets[:-1], np.diff(table[table_offsets, 1]))
            self._weights = sparse.csr_matrix((weight, (problems, features)), self._shape)
        return self._weights

    def margins(self, features: sparse.csr_matrix) -> Margins:
        """Return a function that computes w·x, without the bias, for (row, sibling group) pairs."""
        from hierspark.learners.base import margin_kernel

        with _TABLES_LOCK:
            tables = self._tables
        sizes, longest_row = self._group_sizes, sizes_of(features.indptr).max(initial=0)

        def pair_margins(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
            bounds = offsets_of(sizes[groups])
            out = np.zeros(bounds[-1], np.float32)
            order = groups.argsort(kind="stable")  # a group's table then stays in the cache
            margin_kernel.add_margins(
                tables, features.indptr, features.indices, features.data,
                rows.astype(np.int32), groups.astype(np.int32), order, bounds,
                np.empty(longest_row, np.int64), out,
            )  # fmt: skip
            return out

        return pair_margins

    @cached_property
    def _group_sizes(self) -> np.ndarray:
        return sizes_of(self.offsets)

    @cached_property
    def _tables(self) -> Tables:
        """The weights in the layout for scoring."""
        from hierspark.learners.base import margin_kernel

        weights = self.weights
        self._shape = weights.shape
        unseen = np.full(weights.shape[1], -1, np.int32)
        counts = np.zeros(len(self.offsets) - 1, np.int64)
        margin_kernel.count_features(self.offsets, weights.indptr, weights.indices, unseen, counts)
        table_offsets = np.append(0, np.cumsum((_SLOTS_PER_FEATURE * counts).astype(int) + 1))
        table = np.zeros((table_offsets[-1] + 1, 2), np.uint32)
        indices, values = (
            array if self._owns_weights and array.flags.writeable else array.copy()
            for array in (weights.indices, weights.data)
        )
        tables = margin_kernel.Tables(self.offsets, table_offsets, table, indices, values)
        largest_group = sizes_of(weights.indptr[self.offsets]).max(initial=0)
        scratch = (np.empty(largest_group, array.dtype) for array in (indices, values))
        margin_kernel.fill_tables(tables, weights.indptr, *scratch)
        self._weights = None if self._owns_weights else weights
        return tables

    def columns(self) -> dict[str, pa.Array]:
        """Return the stored columns, with a row for each problem."""
        features, weights = to_lists(self.weights)
        return {"bias": pa.array(self.bias), "features": features, "weights": weights}

    @staticmethod
    def restore(offsets: np.ndarray, n_features: int, table: pa.Table) -> LinearClassifiers:
        """Rebuild the classifiers from a table that has their `columns`."""
        weights = from_lists(table["features"], table["weights"], n_features)
        if len(table) != offsets[-1]:
            raise ValueError(f"it has {len(table):,} classifiers, not {offsets[-1]:,}")
        return LinearClassifiers(offsets, weights, np.array(table["bias"]))
