"""A column of labels. A single label is a set of one, so all code serves both."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.taxonomy import Taxonomy

SHOWN_SEPARATOR = " | "
_DENSE_SPAN = 16


@dataclass(frozen=True)
class LabelSets:
    """The `distinct` sets, as rows of most specific labels, and each row's `code` among them.

    An empty set marks a label that is invalid. Closed, it is the root alone.
    """

    taxonomy: Taxonomy
    distinct: sparse.csr_matrix
    code: np.ndarray

    @staticmethod
    def of(taxonomy: Taxonomy, labels: np.ndarray | sparse.csr_matrix) -> LabelSets:
        """From a node for each row, negative if invalid, or a boolean matrix of any members."""
        if not isinstance(labels, np.ndarray):
            return LabelSets._of_members(taxonomy, labels)
        nodes, code = factorise(labels)
        offsets = np.concatenate([[0], np.cumsum(nodes >= 0)])
        parts = np.ones(offsets[-1], bool), nodes[nodes >= 0], offsets
        return LabelSets(taxonomy, sparse.csr_matrix(parts, (len(nodes), len(taxonomy))), code)

    @staticmethod
    def _of_members(taxonomy: Taxonomy, members: sparse.csr_matrix) -> LabelSets:
        specific = most_specific(taxonomy, taxonomy.close(members))
        # Sets are told apart by a sum of random 64-bit numbers, one for each member.
        numbers = np.random.default_rng(0).integers(2**64, size=len(taxonomy), dtype=np.uint64)
        sums = np.zeros(specific.nnz + 1, np.uint64)
        np.cumsum(numbers[specific.indices], out=sums[1:])
        _, first, code = np.unique(
            np.diff(sums[specific.indptr]), return_index=True, return_inverse=True
        )
        return LabelSets(taxonomy, specific[first], code)

    def __len__(self) -> int:
        return len(self.code)

    def take(self, rows: np.ndarray | slice) -> LabelSets:
        """The given rows, with only the sets that they use."""
        used, code = factorise(self.code[rows])
        return LabelSets(self.taxonomy, self.distinct[used], code)

    def moved(self, taxonomy: Taxonomy, node_of: np.ndarray) -> LabelSets:
        """In another `taxonomy`, where each node has the index ``node_of[node]``."""
        parts = self.distinct.data, node_of[self.distinct.indices], self.distinct.indptr
        distinct = sparse.csr_matrix(parts, (self.distinct.shape[0], len(taxonomy)))
        return LabelSets(taxonomy, distinct.sorted_indices(), self.code)

    @cached_property
    def closed(self) -> sparse.csr_matrix:
        """The distinct sets with all their ancestors."""
        if not self.has_sets:
            return self.taxonomy.closure(self._firsts)
        return self.taxonomy.close(self.distinct + self.taxonomy.closure(0 * self._firsts))

    @property
    def has_sets(self) -> bool:
        """Whether some row has several most specific labels."""
        return bool(self.distinct.getnnz(axis=1).max(initial=0) > 1)

    @property
    def invalid(self) -> np.ndarray:
        """Whether each distinct set is."""
        return self.distinct.getnnz(axis=1) == 0

    @property
    def nodes(self) -> np.ndarray:
        """Each row's one label, or the first of several; the root if invalid."""
        return self._firsts[self.code]

    @cached_property
    def text(self) -> np.ndarray:
        """The ids of each distinct set, as one string; None if it is invalid."""
        ids = pa.array(self.taxonomy.ids[self.distinct.indices], pa.string())
        joined = pc.binary_join(
            pa.ListArray.from_arrays(self.distinct.indptr, ids), SHOWN_SEPARATOR
        )
        text = joined.to_numpy(zero_copy_only=False)
        text[self.invalid] = None
        return text

    @property
    def texts(self) -> np.ndarray:
        """Each row's `text`."""
        return self.text[self.code]

    @cached_property
    def _firsts(self) -> np.ndarray:
        members = np.append(self.distinct.indices, 0)
        return np.where(self.invalid, 0, members[self.distinct.indptr[:-1]]).astype(np.int32)


def most_specific(taxonomy: Taxonomy, closed: sparse.csr_matrix) -> sparse.csr_matrix:
    """The members of each closed set that have no child in it."""
    specific = closed > closed @ taxonomy.edges
    specific.sort_indices()
    return specific


def factorise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct integers and each value's position among them, without sorting."""
    if len(values) and (span := np.ptp(values) + 1) <= _DENSE_SPAN * len(values):
        # A look-up table is several times faster than hashing a million distinct keys.
        offsets, is_present = values - values.min(), np.zeros(span, bool)
        is_present[offsets] = True
        distinct, position = np.flatnonzero(is_present), np.empty(span, np.int32)
        position[distinct] = np.arange(len(distinct))
        return distinct + values.min(), position[offsets]
    encoded = pc.dictionary_encode(pa.array(values))
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
