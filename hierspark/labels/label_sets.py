"""A column of labels, each a set of nodes.

A single label is a set of one, so the same code serves single-label and multi-label data. A set
is *closed* when it includes all ancestors of its members. Its *most specific* members are those
with no child in the closed set. Sets are stored as the rows of boolean CSR matrices with a column
for each node. Node 0 is the root.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.taxonomy import Taxonomy

SHOWN_SEPARATOR = " | "
_MAX_SPAN_PER_VALUE = 16  # for a look-up table in `factorise`


@dataclass(frozen=True)
class LabelSets:
    """A dictionary-encoded column of label sets.

    Attributes
    ----------
    taxonomy : Taxonomy
        The taxonomy whose nodes the sets hold.
    distinct : csr_matrix of shape (n_sets, n_nodes)
        The most specific members of each distinct set. An empty set marks an invalid label;
        closed, it is the root alone.
    code : ndarray of shape (n_rows,)
        The position of each row's set in `distinct`.
    """

    taxonomy: Taxonomy
    distinct: sparse.csr_matrix
    code: np.ndarray

    @staticmethod
    def of(taxonomy: Taxonomy, labels: np.ndarray | sparse.csr_matrix) -> LabelSets:
        """Encode a column of labels.

        Parameters
        ----------
        taxonomy : Taxonomy
            The taxonomy whose nodes the labels are.
        labels : ndarray of shape (n_rows,) or csr_matrix of shape (n_rows, n_nodes)
            One node for each row, negative if the label is invalid. Or a boolean matrix of each
            row's members, which need be neither closed nor most specific.
        """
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
        """Select rows, and drop the sets that they do not use."""
        used, code = factorise(self.code[rows])
        return LabelSets(self.taxonomy, self.distinct[used], code)

    def moved(self, taxonomy: Taxonomy, node_of: np.ndarray) -> LabelSets:
        """Return the same sets in another taxonomy, where node u has the index ``node_of[u]``."""
        parts = self.distinct.data, node_of[self.distinct.indices], self.distinct.indptr
        distinct = sparse.csr_matrix(parts, (self.distinct.shape[0], len(taxonomy)))
        return LabelSets(taxonomy, distinct.sorted_indices(), self.code)

    @cached_property
    def closed(self) -> sparse.csr_matrix:
        """The distinct sets with all their ancestors, of shape (n_sets, n_nodes)."""
        if not self.has_sets:
            return self.taxonomy.closure(self._first_members)
        roots = self.taxonomy.closure(np.zeros_like(self._first_members))
        return self.taxonomy.close(self.distinct + roots)

    @property
    def has_sets(self) -> bool:
        """Whether some row has several most specific labels."""
        return bool(self.distinct.getnnz(axis=1).max(initial=0) > 1)

    @property
    def invalid(self) -> np.ndarray:
        """The boolean mask of the invalid sets, of shape (n_sets,)."""
        return self.distinct.getnnz(axis=1) == 0

    @property
    def nodes(self) -> np.ndarray:
        """The node of each row: the first if it has several, and the root if it is invalid."""
        return self._first_members[self.code]

    @cached_property
    def text(self) -> np.ndarray:
        """The node ids of each distinct set joined into one string, or None if it is invalid."""
        ids = pa.array(self.taxonomy.ids[self.distinct.indices], pa.string())
        joined = pc.binary_join(
            pa.ListArray.from_arrays(self.distinct.indptr, ids), SHOWN_SEPARATOR
        )
        text = joined.to_numpy(zero_copy_only=False)
        text[self.invalid] = None
        return text

    @property
    def texts(self) -> np.ndarray:
        """The `text` of each row, of shape (n_rows,)."""
        return self.text[self.code]

    @cached_property
    def _first_members(self) -> np.ndarray:
        """The first member of each distinct set, or the root if it is empty."""
        members = np.append(self.distinct.indices, 0)
        return np.where(self.invalid, 0, members[self.distinct.indptr[:-1]]).astype(np.int32)


def most_specific(taxonomy: Taxonomy, closed: sparse.csr_matrix) -> sparse.csr_matrix:
    """Keep the members of each closed set that have no child in that set."""
    specific = closed > closed @ taxonomy.edges
    specific.sort_indices()
    return specific


def factorise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dictionary-encode integers, without the sort that ``np.unique`` needs.

    Returns
    -------
    distinct : ndarray of shape (n_distinct,)
        The distinct values, in no guaranteed order.
    code : ndarray of shape (n_values,)
        The position of each value in `distinct`.
    """
    span = np.ptp(values) + 1 if len(values) else 0
    if not 0 < span <= _MAX_SPAN_PER_VALUE * len(values):
        encoded = pc.dictionary_encode(pa.array(values))
        return encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
    # A look-up table is several times faster than hashing a million distinct keys.
    offsets = values - values.min()
    is_present = np.zeros(span, bool)
    is_present[offsets] = True
    distinct = np.flatnonzero(is_present)
    position = np.empty(span, np.int32)
    position[distinct] = np.arange(len(distinct))
    return distinct + values.min(), position[offsets]
