"""From Arrow strings to terms: normalisation, words and n-grams."""

import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError

KINDS = ("char", "word")

# Text is analysed about this many bytes at a time, which keeps the n-grams in the CPU's cache.
CHUNK_BYTES = 1 << 17

# Unicode gives the kana length and repeat signs, which are listed last, to no script.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー〆〱-〵]"


@dataclass(frozen=True)
class Analyzer:
    """Which terms to take from a text, once it is NFKC-normalised and lower-cased.

    A word is a run of letters and digits, each with its combining marks. In scripts written
    without spaces, each character and each adjacent pair is a word: 東, 東京, 京.

    Parameters
    ----------
    word_ngrams
        The least and most words in a term, joined with one space; None for no such terms.
    char_ngrams
        The least and most code points in a term, taken within a word padded with a space on
        each side; None for no such terms.
    """

    word_ngrams: tuple[int, int] | None = (1, 1)
    char_ngrams: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.word_ngrams is None and self.char_ngrams is None:
            raise InputError("Text gives no terms: set word_ngrams, char_ngrams or both.")
        for name in ("word_ngrams", "char_ngrams"):
            match getattr(self, name):
                case None:
                    pass
                case [int(low), int(high)] if 1 <= low <= high:
                    object.__setattr__(self, name, (low, high))  # JSON and YAML give lists
                case other:
                    raise InputError(
                        f"{name} must be two integers with 1 <= least <= most, not {other!r}."
                    )


@dataclass(frozen=True)
class Terms:
    """The terms of one field and kind in some rows, in order and with repeats.

    Term i is the bytes ``text[spans[i, 0]:spans[i, 1]]``, and row r has the terms
    ``bounds[r]:bounds[r + 1]``.
    """

    field: int
    kind: str
    text: np.ndarray
    spans: np.ndarray
    bounds: np.ndarray

    def hashes(self) -> np.ndarray:
        """The hash of each term."""
        return _hashes(self.field, KINDS.index(self.kind), self.text, self.spans)

    def strings(self, chosen: np.ndarray) -> pa.Array:
        """The terms at the positions `chosen`."""
        starts, stops = self.spans[chosen].T
        offsets = np.append(0, np.cumsum(stops - starts))
        data = self.text[np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)]
        strings = pa.LargeStringArray.from_buffers(len(starts), *map(pa.py_buffer, (offsets, data)))
        return strings.cast(pa.string())


def analyse(columns: Sequence[pa.Array], analyzer: Analyzer) -> Iterator[list[Terms]]:
    """For each chunk of rows, the terms of every field and kind."""
    fields = [_as_text(column) for column in columns]
    if len({len(field) for field in fields}) != 1:
        raise InputError(
            "Expected one or more text columns of one length, "
            f"but the lengths are {[len(field) for field in fields]}."
        )
    ends = np.cumsum(sum(pc.binary_length(field).to_numpy() + 1 for field in fields))
    starts = np.flatnonzero(np.diff(ends // CHUNK_BYTES, prepend=-1))
    for start, stop in pairwise([*starts, len(ends)]):
        yield [
            terms
            for position, field in enumerate(fields)
            for terms in _ngrams(position, _normalise(field[start:stop]), analyzer)
        ]


def hash_vocabulary(vocabulary: pa.Table) -> np.ndarray:
    """The hash of each (field, kind, term), equal to that from `Terms.hashes`."""
    text, offsets = _buffers(_as_text(vocabulary["term"]))
    kinds = pc.index_in(vocabulary["kind"], pa.array(KINDS)).to_numpy()
    spans = np.column_stack([offsets[:-1], offsets[1:]])
    return _hashes(vocabulary["field"].to_numpy(), kinds, text, spans)


def _hashes(
    field: int | np.ndarray, kind: int | np.ndarray, text: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    from hierspark.features import text_kernel

    hashes = np.empty(len(spans), np.uint64)
    hashes[:] = (field * len(KINDS) + kind + 1) << 8  # clear of the bits that the first byte flips
    text_kernel.hash_spans(text, spans, hashes)
    return hashes


def _ngrams(field: int, strings: pa.Array, analyzer: Analyzer) -> Iterator[Terms]:
    from hierspark.features import text_kernel

    text, offsets = _buffers(strings)
    # An unspaced character has 3 bytes or more, and is written 3 times with 2 spaces.
    words = np.empty(4 * len(text) + 1, np.uint8)
    spaces = np.empty(len(text) + 1, np.int64)
    classes = _classes(_code_point_limit(text))
    bounds = text_kernel.split_words(text, offsets, classes, words, spaces)
    spaces = spaces[: bounds[-1] + 1]
    words = words[: spaces[-1] + 1]

    if analyzer.word_ngrams:
        low, high = analyzer.word_ngrams
        spans = np.empty((len(spaces) * (high - low + 1), 2), np.int64)
        span_bounds = text_kernel.word_spans(spaces, bounds, low, high, spans)
        yield Terms(field, "word", words, spans[: span_bounds[-1]], span_bounds)
    if analyzer.char_ngrams:
        low, high = analyzer.char_ngrams
        edges = np.append(np.flatnonzero(words & 0xC0 != 0x80), len(words))
        spaces = np.flatnonzero(words[edges[:-1]] == text_kernel.SPACE)
        spans = np.empty(((len(edges) + len(spaces)) * (high - low + 1), 2), np.int64)
        span_bounds = text_kernel.char_spans(edges, spaces, bounds, low, high, spans)
        yield Terms(field, "char", words, spans[: span_bounds[-1]], span_bounds)


def _as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """`column` as one large_string array, with empty strings for nulls."""
    if column.type not in (pa.string(), pa.large_string(), pa.null()):
        raise InputError(f"A text column must hold strings, not {column.type}. Cast it to string.")
    column = column.cast(pa.large_string()).fill_null("")
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _buffers(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of a large_string array and its offsets from 0.

    Both are copies, since numba would compile each kernel again for read-only arrays.
    """
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, 8 * strings.offset)
    return np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]].copy(), offsets - offsets[0]


def _normalise(strings: pa.Array) -> pa.Array:
    """NFKC, then lower case. Invalid UTF-8, which Spark lets through, separates words."""
    is_ascii = pc.string_is_ascii(strings)
    if is_ascii.false_count == 0:
        return pc.utf8_lower(strings)  # ascii_lower corrupts an array whose first offset is not 0
    # Older pyarrow's utf8_normalize only decomposes, so Python normalises these rows in one string.
    mask = pc.invert(is_ascii)
    text, offsets = _buffers(strings.filter(mask))
    text[text == ord("\n")] = ord(" ")
    lines = np.insert(text, offsets[1:-1], ord("\n")).tobytes().decode(errors="replace")
    normal = pa.array([unicodedata.normalize("NFKC", lines)], pa.large_string())
    rows = pc.split_pattern(normal, "\n").flatten()
    return pc.utf8_lower(pc.replace_with_mask(strings, mask, rows))


def _code_point_limit(text: np.ndarray) -> int:
    """A bound on the code points in `text`, so that most processes classify few of them."""
    top = text.max(initial=0)
    return 0x800 if top < 0xE0 else 0x10000 if top < 0xF0 else sys.maxunicode + 1


@cache
def _classes(limit: int) -> np.ndarray:
    """The class of each code point below `limit`."""
    from hierspark.features.text_kernel import GAP, LETTER, MARK, UNSPACED

    points = np.arange(limit, dtype="<u4")
    points[0xD800:0xE000] = 0  # surrogates have no UTF-8
    whole = pa.array([points.tobytes().decode("utf-32-le")])
    is_letter, is_unspaced, is_mark = (
        _matches(whole, pattern, limit) for pattern in (r"[\pL\pN]", _UNSPACED, r"[\pM]")
    )
    conditions = [is_mark, is_letter & is_unspaced, is_letter]
    return np.select(conditions, [MARK, UNSPACED, LETTER], GAP).astype(np.uint8)


def _matches(whole: pa.Array, character_set: str, limit: int) -> np.ndarray:
    """Whether each code point below `limit`, all of which are in `whole`, is in a regex set."""
    kept = pc.replace_substring_regex(whole, f"[^{character_set[1:]}+", "")[0].as_py()
    matches = np.zeros(limit, bool)
    matches[np.frombuffer(kept.encode("utf-32-le"), "<u4")] = True
    return matches
