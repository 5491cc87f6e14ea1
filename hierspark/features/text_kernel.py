"""Compiled loops of the text featuriser.

`split_words` rewrites each row as " its words like this ", after which every n-gram of either
kind is a span of bytes, and a term is known by the 64-bit hash of its span.

``bounds`` always holds offsets as Arrow does: row r owns items ``bounds[r]:bounds[r + 1]``.
A hash table is a pair of arrays: ``keys[i]`` is the hash of term i, and ``slots``, whose length
is a power of two, holds term numbers or -1 and is probed linearly.
"""

import numpy as np

from hierspark.compute.jit import kernel
from hierspark.compute.lanes import prefetch

GAP, LETTER, UNSPACED, MARK = range(4)
SPACE = ord(" ")
_AHEAD = 16  # look-ups whose memory is on its way


@kernel
def split_words(
    text: np.ndarray, bounds: np.ndarray, classes: np.ndarray, words: np.ndarray, spaces: np.ndarray
) -> np.ndarray:
    """Copy the words of valid UTF-8 `text` to `words`, and return each row's bounds in words.

    Word w lies between the spaces at ``spaces[w]`` and ``spaces[w + 1]``. ``classes[c]`` is the
    class of code point c. A mark continues whatever precedes it.
    """
    word_bounds = bounds.copy()
    words[0], spaces[0], word_bounds[0] = SPACE, 0, 0
    size, count = 1, 0
    for row in range(len(bounds) - 1):
        at, stop = bounds[row], bounds[row + 1]
        current, start, previous = GAP, at, at
        while at <= stop:
            point = text[at] + 0 if at < stop else SPACE
            width = 1
            if point >= 0x80:
                width = 2 + (point >= 0xE0) + (point >= 0xF0)
                point &= 0x7F >> width
                for i in range(at + 1, at + width):
                    point = (point << 6) | (text[i] & 0x3F)
            found = classes[point] + 0
            if found != MARK and (found != current or found == UNSPACED):
                # The pair text[previous:at], if there is one, and then the word text[start:at].
                while current != GAP:
                    for i in range(previous, at):
                        words[size] = text[i]
                        size += 1
                    count += 1
                    words[size], spaces[count] = SPACE, size
                    size += 1
                    if previous == start:
                        break
                    previous = start
                previous = start if found == current else at
                current, start = found, at
            at += width
        word_bounds[row + 1] = count
    return word_bounds


@kernel
def word_spans(
    spaces: np.ndarray, bounds: np.ndarray, low: int, high: int, spans: np.ndarray
) -> np.ndarray:
    """Fill `spans` with the (start, stop) of `low` to `high` adjacent words; return row bounds."""
    span_bounds = bounds.copy()
    count = 0
    for row in range(len(bounds) - 1):
        for first in range(bounds[row], bounds[row + 1]):
            for n in range(low, min(high, bounds[row + 1] - first) + 1):
                spans[count, 0], spans[count, 1] = spaces[first] + 1, spaces[first + n]
                count += 1
        span_bounds[row + 1] = count
    return span_bounds


@kernel
def char_spans(
    edges: np.ndarray,
    spaces: np.ndarray,
    bounds: np.ndarray,
    low: int,
    high: int,
    spans: np.ndarray,
) -> np.ndarray:
    """As `word_spans`, for `low` to `high` code points within a word and the spaces around it.

    Code point c starts at byte ``edges[c]``, and `spaces` counts code points. A padded word
    that is shorter than `low` is one span.
    """
    span_bounds = bounds.copy()
    count = 0
    for row in range(len(bounds) - 1):
        for word in range(bounds[row], bounds[row + 1]):
            start, stop = spaces[word], spaces[word + 1] + 1
            for n in range(min(low, stop - start), min(high, stop - start) + 1):
                for first in range(start, stop - n + 1):
                    spans[count, 0], spans[count, 1] = edges[first], edges[first + n]
                    count += 1
        span_bounds[row + 1] = count
    return span_bounds


@kernel
def hash_spans(text: np.ndarray, spans: np.ndarray, hashes: np.ndarray) -> None:
    """Mix the bytes of each span into its entry of `hashes`, which holds a seed."""
    for span in range(len(spans)):
        state = hashes[span]
        for i in range(spans[span, 0], spans[span, 1]):
            state = (state ^ text[i]) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(32)
        hashes[span] = state


@kernel
def _probe(keys: np.ndarray, slots: np.ndarray, key: int) -> np.int64:
    """The slot that holds `key`, or the empty one where it belongs."""
    mask = len(slots) - 1
    slot = np.int64(key) & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _fetch_ahead(keys: np.ndarray, slots: np.ndarray, hashes: np.ndarray, i: int) -> None:
    """Fetch the slot of a later hash, and the key in the slot of a nearer one."""
    if i + 2 * _AHEAD < len(hashes):
        mask = len(slots) - 1
        prefetch(slots, np.int64(hashes[i + 2 * _AHEAD]) & mask)
        prefetch(keys, slots[np.int64(hashes[i + _AHEAD]) & mask])


@kernel
def place(keys: np.ndarray, slots: np.ndarray) -> None:
    """Enter all `keys` in `slots`."""
    for term in range(len(keys)):
        slots[_probe(keys, slots, keys[term])] = term


@kernel
def find(keys: np.ndarray, slots: np.ndarray, hashes: np.ndarray, terms: np.ndarray) -> None:
    """Fill `terms` with the number of each hash, or -1."""
    for i in range(len(hashes)):
        _fetch_ahead(keys, slots, hashes, i)
        terms[i] = slots[_probe(keys, slots, hashes[i])]


@kernel
def count_rows(
    keys: np.ndarray,
    slots: np.ndarray,
    size: int,
    hashes: np.ndarray,
    bounds: np.ndarray,
    first_row: int,
    tallies: np.ndarray,
    is_new: np.ndarray,
) -> None:
    """Count the rows that hold each hash, in a table of `size` terms with room for them all.

    ``tallies[i]`` is (the rows with term i, the last of them), and rows are numbered from
    `first_row` > 0. New terms are appended to `keys`, and flagged where they first occur.
    """
    for row in range(len(bounds) - 1):
        for i in range(bounds[row], bounds[row + 1]):
            _fetch_ahead(keys, slots, hashes, i)
            slot = _probe(keys, slots, hashes[i])
            if slots[slot] < 0:
                slots[slot], keys[size], is_new[i] = size, hashes[i], True
                size += 1
            term = slots[slot]
            tallies[term, 0] += tallies[term, 1] != first_row + row
            tallies[term, 1] = first_row + row


@kernel
def weigh(
    terms: np.ndarray,
    bounds: np.ndarray,
    idf: np.ndarray,
    counts: bool,
    tf: np.ndarray,
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
) -> None:
    """Fill a CSR matrix with TF-IDF rows, where ``bounds[g]`` are group g's row bounds in `terms`.

    With `counts` the rows hold raw counts instead.
    `tf` is scratch space with a zero for each term, and is left so.
    """
    size = 0
    for row in range(bounds.shape[1] - 1):
        groups = 0
        for group in range(len(bounds)):
            start = size
            for i in range(bounds[group, row], bounds[group, row + 1]):
                term = terms[i]
                if term >= 0:
                    indices[size] = term
                    size += tf[term] == 0
                    tf[term] += 1
            if counts:
                for i in range(start, size):
                    data[i], tf[indices[i]] = tf[indices[i]], 0
                continue
            squares = 0.0
            for i in range(start, size):
                term = indices[i]
                weight = idf[term] * (1.0 + np.log(tf[term]) if tf[term] > 1 else 1.0)
                data[i], tf[term] = weight, 0
                squares += weight * weight
            for i in range(start, size):
                data[i] *= 1.0 / np.sqrt(squares)
            groups += size > start
        if not counts:
            for i in range(indptr[row], size):
                data[i] *= 1.0 / np.sqrt(groups)
        indptr[row + 1] = size
