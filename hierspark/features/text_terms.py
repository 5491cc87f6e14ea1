"""Splitting Arrow strings into terms: normalisation, words and n-grams.

A term's *field* is the position of its text column, and its *kind* says whether it is an n-gram of
words or of characters. `text_kernel` is imported where it is used, because importing numba is slow.
"""

import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.features.text_limits import MAX_TEXT_BYTES, TEXT_TOO_LONG, cut_between_words

KINDS = ("char", "word")

# Text is analysed about this many bytes at a time, which keeps the n-grams in the CPU's cache.
CHUNK_BYTES = 1 << 17

# The scripts that are written without spaces between words.
# Unicode gives the kana length and repeat signs, which are listed last, to no script.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー〆〱-〵"


@dataclass(frozen=True)
class Analyzer:
    """The n-grams to take from a text, once it is NFKC-normalised and lower-cased.

    A word is a run of letters and digits, each with its combining marks. In scripts written
    without spaces, each character and each adjacent pair is a word: 東, 東京, 京.

    Parameters
    ----------
    word_ngrams : (int, int) or None
        The minimum and maximum number of words in a term, which are joined by single spaces.
        None gives no such terms.
    char_ngrams : (int, int) or None
        The minimum and maximum number of code points in a term. They are taken from one word,
        padded with a space on each side. None gives no such terms.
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
                case [int(min_n), int(max_n)] if 1 <= min_n <= max_n:
                    object.__setattr__(self, name, (min_n, max_n))  # JSON and YAML give lists
                case other:
                    raise InputError(
                        f"{name} must be two integers with 1 <= least <= most, not {other!r}."
                    )


@dataclass(frozen=True)
class Terms:
    """The terms of one field and kind in some rows, in order and with repeats.

    Attributes
    ----------
    field : int
        The position of the text column.
    kind : {"char", "word"}
        The kind of the n-grams.
    text : ndarray of uint8
        The rows' words in UTF-8, separated by spaces.
    spans : ndarray of shape (n_terms, 2)
        The start and stop of each term in `text`.
    offsets : ndarray of shape (n_rows + 1,)
        The terms of row i lie between `offsets[i]` and `offsets[i + 1]`.
    """

    field: int
    kind: str
    text: np.ndarray
    spans: np.ndarray
    offsets: np.ndarray

    def hashes(self) -> np.ndarray:
        """Compute the hash of each term."""
        return _hash_spans(self.field, KINDS.index(self.kind), self.text, self.spans)

    def filter(self, mask: np.ndarray) -> "Terms":
        """Keep the terms for which `mask` is true."""
        if mask.all():
            return self
        offsets = np.append(0, np.cumsum(mask))[self.offsets]
        return replace(self, spans=self.spans[mask], offsets=offsets)

    def strings(self, positions: np.ndarray) -> pa.Array:
        """Return the text of the terms at these `positions`."""
        starts, stops = self.spans[positions].T
        offsets = np.append(0, np.cumsum(stops - starts))
        data = self.text[np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)]
        buffers = pa.py_buffer(offsets), pa.py_buffer(data)
        return pa.LargeStringArray.from_buffers(len(starts), *buffers).cast(pa.string())


def split_rows(columns: Sequence[pa.Array]) -> Iterator[tuple[list[pa.Array], bool]]:
    """Check text columns, and cut them into chunks of rows.

    Yields
    ------
    fields : list of pyarrow.Array
        The chunk of each column.
    is_long : bool
        Whether the chunk is one row that is too long for `extract_terms`, and needs `stream_terms`.
    """
    fields = [_as_text(column) for column in columns]
    if len({len(field) for field in fields}) != 1:
        raise InputError(
            "Expected one or more text columns of one length, "
            f"but the lengths are {[len(field) for field in fields]}."
        )
    if len(fields[0]) == 1 and sum(field.nbytes for field in fields) < CHUNK_BYTES:
        yield fields, False
        return
    sizes = np.array([pc.binary_length(field).to_numpy() for field in fields])
    if sizes.max(initial=0) > MAX_TEXT_BYTES:
        raise InputError(f"A row {TEXT_TOO_LONG} Shorten the text, or leave the row out.")
    row_sizes = (sizes + 1).sum(axis=0)  # the extra byte bounds the number of empty rows in a chunk
    is_long = row_sizes > CHUNK_BYTES
    is_start = np.diff(np.cumsum(row_sizes) // CHUNK_BYTES, prepend=-1) > 0
    is_start[1:] |= is_long[:-1]
    for start, stop in pairwise([*np.flatnonzero(is_start), len(row_sizes)]):
        yield [field[start:stop] for field in fields], is_long[start]


def extract_terms(field: int, strings: pa.Array, analyzer: Analyzer) -> Iterator[Terms]:
    """Yield the word n-grams and then the character n-grams of one field of a chunk."""
    words, spaces, offsets = _split_words(strings)
    if analyzer.word_ngrams:
        yield _word_ngrams(field, words, spaces, offsets, *analyzer.word_ngrams)
    if analyzer.char_ngrams:
        yield _char_ngrams(field, words, offsets, *analyzer.char_ngrams)


def stream_terms(field: int, text: pa.Array, analyzer: Analyzer) -> Iterator[Terms]:
    """Yield the terms of an array of one long string, a piece at a time.

    The terms of each kind come in the same order as from `extract_terms`.
    """
    from hierspark.features.text_kernel import SPACE

    carried = np.array([SPACE], np.uint8)  # the last words, whose n-grams may go on
    pieces = list(cut_between_words(text[0].as_buffer(), CHUNK_BYTES))  # views, not copies
    for piece in pieces:
        words, _, offsets = _split_words(piece)
        if analyzer.word_ngrams:
            joined = np.concatenate([carried, words[1:]])
            spaces = np.flatnonzero(joined == SPACE)
            n_words = len(spaces) - 1
            n_carried = 0 if piece is pieces[-1] else min(analyzer.word_ngrams[1] - 1, n_words)
            end = spaces[n_words - n_carried]
            all_words = np.array([0, n_words], np.int64)
            terms = _word_ngrams(field, joined, spaces, all_words, *analyzer.word_ngrams)
            yield terms.filter(terms.spans[:, 0] < end)
            carried = joined[end:]
        if analyzer.char_ngrams:
            yield _char_ngrams(field, words, offsets, *analyzer.char_ngrams)


def hash_vocabulary(vocabulary: pa.Table) -> np.ndarray:
    """Hash each row's `field`, `kind` and `term`, with the same result as `Terms.hashes`."""
    text, offsets = _buffers(_as_text(vocabulary["term"]))
    kinds = pc.index_in(vocabulary["kind"], pa.array(KINDS)).to_numpy()
    spans = np.column_stack([offsets[:-1], offsets[1:]])
    return _hash_spans(vocabulary["field"].to_numpy(), kinds, text, spans)


def _hash_spans(
    field: int | np.ndarray, kind: int | np.ndarray, text: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Hash each span of `text`, seeded by its field and by its kind's position in `KINDS`."""
    from hierspark.features import text_kernel

    hashes = np.empty(len(spans), np.uint64)
    hashes[:] = (field * len(KINDS) + kind + 1) << 8  # clear of the bits that the first byte flips
    text_kernel.hash_spans(text, spans, hashes)
    return hashes


def _split_words(strings: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Normalise `strings`, and return the words, spaces and offsets of `split_words`."""
    from hierspark.features import text_kernel

    text, byte_offsets = _buffers(_normalise(strings))
    # An unspaced character has 3 bytes or more, and is written 3 times with 2 spaces.
    words = np.empty(4 * len(text) + 1, np.uint8)
    spaces = np.empty(len(text) + 1, np.int64)
    classes = _character_classes(_code_point_limit(text))
    offsets = text_kernel.split_words(text, byte_offsets, classes, words, spaces)
    spaces = spaces[: offsets[-1] + 1]
    return words[: spaces[-1] + 1], spaces, offsets


def _word_ngrams(
    field: int, words: np.ndarray, spaces: np.ndarray, offsets: np.ndarray, min_n: int, max_n: int
) -> Terms:
    from hierspark.features import text_kernel

    spans = np.empty((len(spaces) * (max_n - min_n + 1), 2), np.int64)
    span_offsets = text_kernel.word_spans(spaces, offsets, min_n, max_n, spans)
    return Terms(field, "word", words, spans[: span_offsets[-1]], span_offsets)


def _char_ngrams(
    field: int, words: np.ndarray, offsets: np.ndarray, min_n: int, max_n: int
) -> Terms:
    from hierspark.features import text_kernel

    is_first_byte = words & 0xC0 != 0x80  # UTF-8 continues a character with 10xxxxxx
    char_starts = np.concatenate([is_first_byte.nonzero()[0], [len(words)]])
    spaces = (words[char_starts[:-1]] == text_kernel.SPACE).nonzero()[0]
    spans = np.empty(((len(char_starts) + len(spaces)) * (max_n - min_n + 1), 2), np.int64)
    span_offsets = text_kernel.char_spans(char_starts, spaces, offsets, min_n, max_n, spans)
    return Terms(field, "char", words, spans[: span_offsets[-1]], span_offsets)


def _as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Convert `column` to one large_string array, with empty strings for nulls."""
    if column.type not in (pa.string(), pa.large_string(), pa.null()):
        raise InputError(f"A text column must hold strings, not {column.type}. Cast it to string.")
    column = column.cast(pa.large_string())
    column = column.fill_null("") if column.null_count else column
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _buffers(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the bytes of a large_string array, and its offsets counted from 0.

    Both are copies, since numba would compile each kernel again for read-only arrays.
    """
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, 8 * strings.offset)
    return np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]].copy(), offsets - offsets[0]


def _normalise(strings: pa.Array) -> pa.Array:
    """Apply NFKC, and then lower case. Invalid UTF-8, which Spark allows, separates words."""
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
    """Return a bound on the code points in UTF-8 `text`, so that only those need classifying."""
    highest_byte = text.max(initial=0)
    if highest_byte < 0xE0:  # no character has more than two bytes
        return 0x800
    return 0x10000 if highest_byte < 0xF0 else sys.maxunicode + 1


@cache
def _character_classes(limit: int) -> np.ndarray:
    """Return the class, for `split_words`, of each code point below `limit`."""
    from hierspark.features.text_kernel import GAP, LETTER, MARK, UNSPACED

    code_points = np.arange(limit, dtype="<u4")
    code_points[0xD800:0xE000] = 0  # surrogates have no UTF-8
    characters = pa.array([code_points.tobytes().decode("utf-32-le")])
    is_letter, is_unspaced, is_mark = (
        _matches(characters, pattern, limit) for pattern in (r"\pL\pN", _UNSPACED, r"\pM")
    )
    conditions = [is_mark, is_letter & is_unspaced, is_letter]
    return np.select(conditions, [MARK, UNSPACED, LETTER], GAP).astype(np.uint8)


def _matches(characters: pa.Array, character_set: str, limit: int) -> np.ndarray:
    """Mark the code points below `limit` that match the regex `[character_set]`.

    `characters` holds one string with all of those code points.
    """
    kept = pc.replace_substring_regex(characters, f"[^{character_set}]+", "")[0].as_py()
    matches = np.zeros(limit, bool)
    matches[np.frombuffer(kept.encode("utf-32-le"), "<u4")] = True
    return matches
