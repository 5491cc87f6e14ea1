"""TF-IDF features from text columns.

A term is identified by its `field` (the position of its text column), its `kind` (`"word"` or
`"char"`) and its text. Terms are looked up by 64-bit hashes, but a vocabulary holds their text,
so the hash function is no part of a stored model.

Fitting has two halves so that it can be distributed: `count_terms` runs on each partition, and
`TextFeaturiser.from_counts` takes the totals. `text_kernel` is imported where it is used, because
importing numba is slow.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.compute.csr import from_arrays, offsets_of, sizes_of
from hierspark.errors import InputError
from hierspark.features.frequent_terms import most_frequent
from hierspark.features.text_limits import MAX_TERM_BYTES
from hierspark.features.text_terms import (
    Analyzer,
    Terms,
    extract_terms,
    hash_vocabulary,
    split_rows,
    stream_terms,
)

__all__ = ["COUNTS_SCHEMA", "VOCABULARY_SCHEMA", "Analyzer", "TextFeaturiser", "count_terms"]

_TERM_KEY = {"field": pa.int32(), "kind": pa.string(), "term": pa.string()}
COUNTS_SCHEMA = pa.schema({**_TERM_KEY, "rows": pa.int64()})
VOCABULARY_SCHEMA = pa.schema({**_TERM_KEY, "idf": pa.float32()})

# The size at which a task emits its counts and starts again. Spare capacity, and the copy that is
# made while growing, take its peak memory to about three times this.
FLUSH_BYTES = 48 << 20
# A text's terms are counted until the distinct ones take this much, at about 1.2 million of them.
MAX_BYTES_OF_ONE_TEXT = 48 << 20
_BYTES_PER_TERM = 36  # besides its text: an offset, a key, two counts and two slots
_TERMS_HASHED_AT_ONCE = 2**16  # hashing copies the terms, so this keeps a worker's memory small


def count_terms(batches: Iterable[Sequence[pa.Array]], analyzer: Analyzer) -> Iterator[pa.Table]:
    """Count the rows that contain each term, in bounded memory.

    Parameters
    ----------
    batches : iterable of sequences of pyarrow.Array
        Each batch has a string array for each text column.
    analyzer : Analyzer
        Which terms to count.

    Yields
    ------
    pyarrow.Table
        Counts that follow `COUNTS_SCHEMA`. A term may be in several tables, which `most_frequent`
        adds up.
    """
    counter = _TermCounter()
    for columns in batches:
        for fields, is_long in split_rows(columns):
            # Fields share no terms, so a flush between them counts no row twice.
            for field, strings in enumerate(fields):
                if is_long:
                    counter.add_pieces(stream_terms(field, strings, analyzer))
                else:
                    for terms in extract_terms(field, strings, analyzer):
                        counter.add(terms)
                if counter.nbytes > FLUSH_BYTES:
                    yield counter.to_table()
                    counter = _TermCounter()
    if counter.nbytes:
        yield counter.to_table()


class TextFeaturiser:
    """A featuriser that turns text columns into TF-IDF rows of unit length.

    A term that occurs tf times in a row has the weight (1 + ln tf) · idf. The terms of each field
    and kind are scaled to unit length, so that a long description does not drown a short title,
    and then so is the whole row.

    Parameters
    ----------
    vocabulary : pyarrow.Table
        The terms, following `VOCABULARY_SCHEMA`. A term's position is its feature index.
    analyzer : Analyzer
        The analyzer with which the terms were counted.
    counts : bool
        Whether to give each term the weight tf instead, and scale nothing.
    unknown_idf : float
        The weight with which a term outside the vocabulary counts towards those lengths. With 0,
        the few known terms of an unfamiliar text are scaled up, and a model is too sure of it.
        A text so long that it is read in pieces always gets 0.
    """

    def __init__(
        self,
        vocabulary: pa.Table,
        analyzer: Analyzer,
        counts: bool = False,
        unknown_idf: float = 0.0,
    ) -> None:
        self.vocabulary = vocabulary.select(VOCABULARY_SCHEMA.names).cast(VOCABULARY_SCHEMA)
        self.analyzer = analyzer
        self.counts = counts
        self.unknown_idf = unknown_idf

    @classmethod
    def from_counts(
        cls, term_counts: pa.Table, n_rows: int, analyzer: Analyzer, counts: bool = False
    ) -> TextFeaturiser:
        """Make a feature of each term in `term_counts`, which lists each once, in sorted order.

        A term that is in df of the `n_rows` rows gets idf = 1 + ln((1 + n_rows) / (1 + df)).
        """
        terms = term_counts.sort_by([(name, "ascending") for name in _TERM_KEY])
        frequency = terms["rows"].to_numpy()
        if frequency.max(initial=0) > n_rows:
            raise InputError(
                f"A term was counted in {frequency.max()} rows, but there are only {n_rows}."
            )
        idf = 1 + np.log((1 + n_rows) / (1 + frequency))
        return cls(terms.append_column("idf", pa.array(idf.astype(np.float32))), analyzer, counts)

    @classmethod
    def fit(cls, columns: Sequence[pa.Array], analyzer: Analyzer) -> TextFeaturiser:
        """Make a feature of every term in text columns that are held in memory."""
        tables = chain([COUNTS_SCHEMA.empty_table()], count_terms([columns], analyzer))
        return cls.from_counts(most_frequent(tables), len(columns[0]), analyzer)

    def with_unknown_terms(self) -> TextFeaturiser:
        """Return a copy in which an unknown term takes as much room as the rarest known one."""
        rarest = float(self._idf.max(initial=0))
        return TextFeaturiser(self.vocabulary, self.analyzer, self.counts, rarest)

    @property
    def size(self) -> int:
        """The number of features."""
        return self.vocabulary.num_rows

    def transform(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """Convert a string array for each text column to a float32 matrix of shape (n_rows, size).

        A row's indices are distinct but not sorted, and do not depend on the other rows.
        """
        if len(columns) < self.n_fields:
            raise InputError(
                f"The vocabulary needs {self.n_fields} text columns, but got {len(columns)}."
            )
        scratch = np.zeros(self.size, np.int32)
        blocks = [
            (self._weigh_long_row if is_long else self._weigh_chunk)(fields, scratch)
            for fields, is_long in split_rows(columns)
        ]
        if not blocks:
            return sparse.csr_matrix((0, self.size), dtype=np.float32)
        data, indices, lengths = map(np.concatenate, zip(*blocks, strict=True))
        return from_arrays(data, indices, offsets_of(lengths), self.size)

    def describe(self, features: np.ndarray, column_names: Sequence[str]) -> pd.DataFrame:
        """Return each `feature` as its term, with its `kind` and its `column` in `column_names`."""
        terms = self.vocabulary.take(features).to_pandas()
        column = np.array(column_names, object)[terms.field]
        return pd.DataFrame({"feature": terms.term, "kind": terms.kind, "column": column})

    @cached_property
    def is_single_word(self) -> np.ndarray:
        """Whether each feature is one whole word."""
        is_word = pc.equal(self.vocabulary["kind"], "word")
        return pc.and_not(is_word, pc.match_substring(self.vocabulary["term"], " ")).to_numpy()

    def __reduce__(self) -> tuple[type, tuple[pa.Table, Analyzer, bool, float]]:
        """Pickle without the cached hash table, which each worker builds for itself."""
        return type(self), (self.vocabulary, self.analyzer, self.counts, self.unknown_idf)

    @cached_property
    def n_fields(self) -> int:
        """The number of text columns, up to the last that has a term."""
        return pc.max(self.vocabulary["field"]).as_py() + 1 if self.size else 0

    @cached_property
    def _idf(self) -> np.ndarray:
        return self.vocabulary["idf"].to_numpy().copy()  # numba recompiles for a read-only array

    @cached_property
    def _hash_table(self) -> tuple[np.ndarray, np.ndarray]:
        """The hash of each term, and the slots in which a hash finds its feature index."""
        starts = range(0, max(self.size, 1), _TERMS_HASHED_AT_ONCE)
        slices = (self.vocabulary.slice(start, _TERMS_HASHED_AT_ONCE) for start in starts)
        keys = np.concatenate([hash_vocabulary(terms) for terms in slices])
        return keys, _build_slots(keys, len(keys))

    def _weigh_chunk(self, fields: list[pa.Array], scratch: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the CSR data, indices and row lengths of a chunk. `scratch` holds `size` zeros."""
        groups = [
            terms
            for field, strings in enumerate(fields)
            for terms in extract_terms(field, strings, self.analyzer)
        ]
        features = np.concatenate([self._look_up(terms) for terms in groups])
        offsets = np.array([terms.offsets for terms in groups])
        offsets[1:] += offsets[:-1, -1:].cumsum(axis=0)  # now into the concatenated `features`
        return self._weigh(features, np.empty(0, np.int32), offsets, scratch)

    def _weigh_long_row(
        self, fields: list[pa.Array], scratch: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return what `_weigh_chunk` would for one row, but hold only a piece's terms at once."""
        from hierspark.features import text_kernel

        groups: list[np.ndarray] = []  # the distinct features of each field and kind
        for field, text in enumerate(fields):
            by_kind = {kind: [np.empty(0, np.int32)] for kind in ("word", "char")}
            for terms in stream_terms(field, text, self.analyzer):
                by_kind[terms.kind].append(text_kernel.tally(self._look_up(terms), scratch))
            groups += map(np.concatenate, by_kind.values())
        features = np.concatenate(groups)
        repeats = scratch[features]
        scratch[features] = 0
        bounds = np.cumsum([0, *map(len, groups)], dtype=np.int64)
        return self._weigh(features, repeats, np.column_stack([bounds[:-1], bounds[1:]]), scratch)

    def _look_up(self, terms: Terms) -> np.ndarray:
        """Return the feature index of each term, or −1 if it is unknown."""
        from hierspark.features import text_kernel

        features = np.empty(len(terms.spans), np.int32)
        text_kernel.look_up(*self._hash_table, terms.hashes(), features)
        return features

    def _weigh(
        self, features: np.ndarray, repeats: np.ndarray, offsets: np.ndarray, scratch: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Run `text_kernel.weigh`, and return the CSR data, indices and row lengths."""
        from hierspark.features import text_kernel

        data, indices = np.empty(len(features), np.float32), np.empty(len(features), np.int32)
        indptr = np.zeros(offsets.shape[1], np.int64)
        matrix = data, indices, indptr
        weighting = self._idf, self.unknown_idf, self.counts
        text_kernel.weigh(features, repeats, offsets, *weighting, scratch, *matrix)
        # Views would keep the room that repeated and unknown terms did not need.
        return data[: indptr[-1]].copy(), indices[: indptr[-1]].copy(), sizes_of(indptr)


class _TermCounter:
    """A growing hash table of terms, with the number of rows that contain each.

    Attributes
    ----------
    nbytes : int
        An estimate of the memory that the terms take.
    """

    def __init__(self) -> None:
        self.nbytes = 0
        self._size = 0
        self._next_row = 1
        self._keys = np.empty(0, np.uint64)  # each term's hash, in order of first occurrence
        self._slots = _build_slots(self._keys, 0)
        self._row_counts = np.zeros((0, 2), np.int64)  # each term's rows, and the last of them
        self._new_terms: list[tuple[int, str, pa.Array]] = []  # field, kind and text, in that order

    def add(self, terms: Terms) -> None:
        """Count the rows of `terms`."""
        self._count(terms)
        self._next_row += len(terms.offsets)

    def add_pieces(self, pieces: Iterable[Terms]) -> None:
        """Count the pieces of one text as one row, up to `MAX_BYTES_OF_ONE_TEXT`.

        Where it stops depends on that text alone, and not on what was counted before.
        """
        nbytes = 0
        for piece in pieces:
            terms, is_first = self._count(piece)
            nbytes += int((np.diff(terms.spans[is_first]) + _BYTES_PER_TERM).sum())
            if nbytes > MAX_BYTES_OF_ONE_TEXT:
                break
        self._next_row += 1

    def _count(self, terms: Terms) -> tuple[Terms, np.ndarray]:
        """Count the terms that are not too long, and keep the text of those that are new.

        Return those terms, and whether each occurs for the first time in its row.
        """
        from hierspark.features import text_kernel

        if terms.kind == "word":
            terms = terms.filter(terms.spans[:, 1] - terms.spans[:, 0] <= MAX_TERM_BYTES)
        hashes = terms.hashes()
        self._reserve(self._size + len(hashes))
        is_new, is_first = np.zeros((2, len(hashes)), bool)
        hash_table = self._keys, self._slots, self._size
        text_kernel.count_rows(
            *hash_table, hashes, terms.offsets, self._next_row, self._row_counts, is_new, is_first
        )
        if is_new.any():
            strings = terms.strings(np.flatnonzero(is_new))
            self._new_terms.append((terms.field, terms.kind, strings))
            self._size += len(strings)
            # A key, two counts and two slots for each term, and the Arrow array's own overhead.
            self.nbytes += strings.nbytes + 32 * len(strings) + 1024
        return terms, is_first

    def to_table(self) -> pa.Table:
        """Return the counts, following `COUNTS_SCHEMA`. There must be at least one term."""
        fields, kinds, strings = zip(*self._new_terms, strict=True)
        group = np.repeat(np.arange(len(strings)), list(map(len, strings)))
        columns = {
            "field": pa.array(fields, pa.int32()).take(group),
            "kind": pa.array(kinds).take(group),
            "term": pa.concat_arrays(strings),
            "rows": self._row_counts[: self._size, 0].copy(),
        }
        return pa.table(columns, schema=COUNTS_SCHEMA)

    def _reserve(self, size: int) -> None:
        """Grow the arrays to a power of two, if they have no room for `size` terms."""
        if size > len(self._keys):
            keys, row_counts = self._keys[: self._size], self._row_counts[: self._size]
            capacity = _next_power_of_two(size)
            self._slots = _build_slots(keys, capacity)
            self._keys = np.empty(capacity, np.uint64)
            self._row_counts = np.zeros((capacity, 2), np.int64)
            self._keys[: self._size], self._row_counts[: self._size] = keys, row_counts


def _build_slots(keys: np.ndarray, capacity: int) -> np.ndarray:
    """Build the slots of a hash table of `keys`, which is at most half full at `capacity` keys."""
    from hierspark.features import text_kernel

    slots = np.full(2 * _next_power_of_two(capacity), -1, np.int32)
    text_kernel.insert_keys(keys, slots)
    return slots


def _next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()
