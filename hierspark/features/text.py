"""TF-IDF features from text columns.

Fitting has two halves so that it can be distributed: `count_terms` runs on each partition, and
`TextFeaturiser.from_counts` takes the totals. Terms are looked up by 64-bit hashes, but a
vocabulary holds the terms themselves, so the hash function is no part of a stored model.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.errors import InputError
from hierspark.features.frequent_terms import most_frequent
from hierspark.features.text_terms import Analyzer, Terms, analyse, hash_vocabulary

__all__ = ["COUNTS_SCHEMA", "VOCABULARY_SCHEMA", "Analyzer", "TextFeaturiser", "count_terms"]

_KEY = {"field": pa.int32(), "kind": pa.string(), "term": pa.string()}
COUNTS_SCHEMA = pa.schema({**_KEY, "rows": pa.int64()})
VOCABULARY_SCHEMA = pa.schema({**_KEY, "idf": pa.float32()})

# Spare capacity, and the copy made while growing, take the peak to about three times this.
FLUSH_BYTES = 48 << 20


def count_terms(batches: Iterable[Sequence[pa.Array]], analyzer: Analyzer) -> Iterator[pa.Table]:
    """Count the rows that hold each term, in bounded memory.

    Each item of `batches` has one string array for each text column. The result follows
    `COUNTS_SCHEMA`. A term comes once for each flush, so sum `rows` by (field, kind, term).
    """
    counter = _RowCounter()
    for columns in batches:
        for chunk in analyse(columns, analyzer):
            for terms in chunk:
                counter.add(terms)
            if counter.nbytes > FLUSH_BYTES:
                yield counter.table()
                counter = _RowCounter()
    if counter.nbytes:
        yield counter.table()


class TextFeaturiser:
    """Turns text columns into sparse rows of unit length.

    A term that occurs tf times in a row has the weight (1 + ln tf) · idf. Each (field, kind)
    group is scaled to unit length, so that a long description does not drown a short title, and
    then so is the row.

    Parameters
    ----------
    vocabulary
        A table that follows `VOCABULARY_SCHEMA`. A row's position is its feature index.
    analyzer
        The analyzer with which the terms were counted.
    counts
        Give each term the weight tf instead, and scale nothing.
    """

    def __init__(self, vocabulary: pa.Table, analyzer: Analyzer, counts: bool = False) -> None:
        self.vocabulary = vocabulary.select(VOCABULARY_SCHEMA.names).cast(VOCABULARY_SCHEMA)
        self.analyzer = analyzer
        self.counts = counts

    @classmethod
    def from_counts(cls, counts: pa.Table, rows: int, analyzer: Analyzer) -> "TextFeaturiser":
        """Make a feature of each of the distinct terms in `counts`, by (field, kind, term).

        For a term found in df of all the `rows`, idf = 1 + ln((1 + rows) / (1 + df)).
        """
        totals = counts.sort_by([(name, "ascending") for name in _KEY])
        df = totals["rows"].to_numpy()
        if df.max(initial=0) > rows:
            raise InputError(f"A term was counted in {df.max()} rows, but there are only {rows}.")
        idf = 1 + np.log((1 + rows) / (1 + df))
        return cls(totals.append_column("idf", pa.array(idf.astype(np.float32))), analyzer)

    @classmethod
    def fit(cls, columns: Sequence[pa.Array], analyzer: Analyzer) -> "TextFeaturiser":
        """Make a feature of every term in `columns`."""
        parts = chain([COUNTS_SCHEMA.empty_table()], count_terms([columns], analyzer))
        return cls.from_counts(most_frequent(parts, None), len(columns[0]), analyzer)

    @property
    def size(self) -> int:
        """The number of features."""
        return self.vocabulary.num_rows

    def transform(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """One float32 row for each row of `columns`, without the terms that are unknown.

        A row's indices are distinct but not sorted, and do not depend on the other rows.
        """
        if len(columns) < self._fields:
            raise InputError(
                f"The vocabulary needs {self._fields} text columns, but got {len(columns)}."
            )
        tf = np.zeros(self.size, np.int32)
        blocks = [self._weigh(chunk, tf) for chunk in analyse(columns, self.analyzer)]
        if not blocks:
            return sparse.csr_matrix((0, self.size), dtype=np.float32)
        data, indices, lengths = map(np.concatenate, zip(*blocks, strict=True))
        indptr = np.append(0, np.cumsum(lengths))
        return sparse.csr_matrix((data, indices, indptr), shape=(len(lengths), self.size))

    def __reduce__(self) -> tuple[type, tuple[pa.Table, Analyzer, bool]]:
        return type(self), (self.vocabulary, self.analyzer, self.counts)

    @cached_property
    def _fields(self) -> int:
        return pc.max(self.vocabulary["field"]).as_py() + 1 if self.size else 0

    @cached_property
    def _idf(self) -> np.ndarray:
        return self.vocabulary["idf"].to_numpy().copy()

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        starts = range(0, max(self.size, 1), 2**16)  # in slices, to keep the worker small
        keys = np.concatenate([hash_vocabulary(self.vocabulary.slice(at, 2**16)) for at in starts])
        return keys, _slots(keys, len(keys))

    def _weigh(self, chunk: list[Terms], tf: np.ndarray) -> tuple[np.ndarray, ...]:
        """The CSR data, indices and row lengths of one chunk."""
        from hierspark.features import text_kernel

        hashes = np.concatenate([terms.hashes() for terms in chunk])
        features = np.empty(len(hashes), np.int32)
        text_kernel.find(*self._table, hashes, features)

        bounds = np.stack([terms.bounds for terms in chunk])
        bounds[1:] += np.cumsum(bounds[:-1, -1:], axis=0)
        data, indices = np.empty(len(hashes), np.float32), np.empty(len(hashes), np.int32)
        indptr = np.zeros(bounds.shape[1], np.int64)
        text_kernel.weigh(features, bounds, self._idf, self.counts, tf, data, indices, indptr)
        return data[: indptr[-1]], indices[: indptr[-1]], np.diff(indptr)


class _RowCounter:
    """A growing hash table of terms, with the number of rows that hold each."""

    def __init__(self) -> None:
        self.nbytes = 0
        self._size = 0
        self._next_row = 1
        self._keys = np.empty(0, np.uint64)
        self._slots = _slots(self._keys, 0)
        self._tallies = np.zeros((0, 2), np.int64)
        self._new_terms: list[tuple[int, str, pa.Array]] = []

    def add(self, terms: Terms) -> None:
        from hierspark.features import text_kernel

        hashes = terms.hashes()
        self._reserve(self._size + len(hashes))
        is_new = np.zeros(len(hashes), bool)
        table = self._keys, self._slots, self._size
        text_kernel.count_rows(*table, hashes, terms.bounds, self._next_row, self._tallies, is_new)
        self._next_row += len(terms.bounds)
        if is_new.any():
            strings = terms.strings(np.flatnonzero(is_new))
            self._new_terms.append((terms.field, terms.kind, strings))
            self._size += len(strings)
            # A key, a tally and two slots for each term, and the Arrow array's own overhead.
            self.nbytes += strings.nbytes + 32 * len(strings) + 1024

    def table(self) -> pa.Table:
        fields, kinds, strings = zip(*self._new_terms, strict=True)
        run = np.repeat(np.arange(len(strings)), list(map(len, strings)))
        columns = [pa.array(fields, pa.int32()).take(run), pa.array(kinds).take(run)]
        columns += [pa.concat_arrays(strings), self._tallies[: self._size, 0].copy()]
        return pa.table(columns, schema=COUNTS_SCHEMA)

    def _reserve(self, size: int) -> None:
        if size > len(self._keys):
            keys, tallies = self._keys[: self._size], self._tallies[: self._size]
            capacity = 1 << (size - 1).bit_length()
            self._slots = _slots(keys, capacity)
            self._keys = np.empty(capacity, np.uint64)
            self._tallies = np.zeros((capacity, 2), np.int64)
            self._keys[: self._size], self._tallies[: self._size] = keys, tallies


def _slots(keys: np.ndarray, capacity: int) -> np.ndarray:
    """The slots of a hash table that holds `keys`, and is at most half full at `capacity`."""
    from hierspark.features import text_kernel

    slots = np.full(2 << (capacity - 1).bit_length(), -1, np.int32)
    text_kernel.place(keys, slots)
    return slots
