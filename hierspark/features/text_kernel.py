"""Compiled loops of the text featuriser.

`split_words` rewrites each row as " its words like this ". After that, every n-gram of words or of
characters is a *span* of bytes, and a term is identified by the 64-bit hash of its span.

`offsets` are as in Arrow: row r owns the items `offsets[r]:offsets[r + 1]`. The caller allocates
the arrays that a kernel fills.

A hash table is a pair of arrays. `keys[i]` is the hash of term i. `slots` holds a term's number or
−1 in each slot, has a length that is a power of two, and is probed linearly.
"""

import numpy as np

from hierspark.compute.jit import kernel
from hierspark.compute.lanes import prefetch

# The classes of characters: a separator, a letter or digit, one of a script that is written
# without spaces, and a combining mark.
GAP, LETTER, UNSPACED, MARK = range(4)
SPACE = ord(" ")
_LOOKAHEAD = 16  # the number of look-ups between a prefetch and its use


@kernel
def split_words(
    text: np.ndarray,
    offsets: np.ndarray,
    classes: np.ndarray,
    words: np.ndarray,
    spaces: np.ndarray,
) -> np.ndarray:
    """Copy the words of each row, separated by single spaces, and return their row offsets.

    A word is a run of letters. In a run of unspaced characters, each character and each adjacent
    pair is a word. A mark continues whatever precedes it.

    Parameters
    ----------
    text, offsets : ndarray
        The rows as valid UTF-8, and their offsets in bytes.
    classes : ndarray
        `GAP`, `LETTER`, `UNSPACED` or `MARK` for each code point.
    words : ndarray
        Filled with the bytes of the words, with a space at each end.
    spaces : ndarray
        Filled with the position of each space: word w lies between `spaces[w]` and `spaces[w + 1]`.
    """
    word_offsets = offsets.copy()
    words[0], spaces[0], word_offsets[0] = SPACE, 0, 0
    size, count = 1, 0
    for row in range(len(offsets) - 1):
        position, stop = offsets[row], offsets[row + 1]
        # The class and the start of the word being read. If that word is an unspaced character
        # that follows another, `previous` is where the other starts; otherwise it equals `start`.
        current, start, previous = GAP, position, position
        while position <= stop:  # a space is imagined at `stop`, to end the last word
            code_point = text[position] + 0 if position < stop else SPACE
            width = 1
            if code_point >= 0x80:  # decode a character of several bytes
                width = 2 + (code_point >= 0xE0) + (code_point >= 0xF0)
                code_point &= 0x7F >> width
                for i in range(position + 1, position + width):
                    code_point = (code_point << 6) | (text[i] & 0x3F)
            char_class = classes[code_point] + 0
            if char_class != MARK and (char_class != current or char_class == UNSPACED):
                # A word ends here. Write the pair that it completes, if any, and then the word.
                while current != GAP:
                    for i in range(previous, position):
                        words[size] = text[i]
                        size += 1
                    count += 1
                    words[size], spaces[count] = SPACE, size
                    size += 1
                    if previous == start:
                        break
                    previous = start
                previous = start if char_class == current else position
                current, start = char_class, position
            position += width
        word_offsets[row + 1] = count
    return word_offsets


@kernel
def word_spans(
    spaces: np.ndarray, offsets: np.ndarray, min_n: int, max_n: int, spans: np.ndarray
) -> np.ndarray:
    """Fill `spans` with the (start, stop) bytes of each word n-gram, and return their row offsets.

    `spaces` and `offsets` come from `split_words`, and n runs from `min_n` to `max_n`.
    """
    span_offsets = offsets.copy()
    count = 0
    for row in range(len(offsets) - 1):
        for first in range(offsets[row], offsets[row + 1]):
            for n in range(min_n, min(max_n, offsets[row + 1] - first) + 1):
                spans[count, 0], spans[count, 1] = spaces[first] + 1, spaces[first + n]
                count += 1
        span_offsets[row + 1] = count
    return span_offsets


@kernel
def char_spans(
    char_starts: np.ndarray,
    spaces: np.ndarray,
    offsets: np.ndarray,
    min_n: int,
    max_n: int,
    spans: np.ndarray,
) -> np.ndarray:
    """Fill `spans` with the bytes of each character n-gram, and return their row offsets.

    An n-gram has `min_n` to `max_n` code points of one word and the two spaces around it. A padded
    word that is shorter than `min_n` is one span. Code point c starts at byte `char_starts[c]`.
    Here `spaces` counts code points, and `offsets` counts words.
    """
    span_offsets = offsets.copy()
    count = 0
    for row in range(len(offsets) - 1):
        for word in range(offsets[row], offsets[row + 1]):
            start, stop = spaces[word], spaces[word + 1] + 1
            for n in range(min(min_n, stop - start), min(max_n, stop - start) + 1):
                for first in range(start, stop - n + 1):
                    spans[count, 0], spans[count, 1] = char_starts[first], char_starts[first + n]
                    count += 1
        span_offsets[row + 1] = count
    return span_offsets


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
    """Return the slot that holds `key`, or the empty one where it belongs."""
    mask = len(slots) - 1
    slot = np.int64(key) & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _prefetch_slots(keys: np.ndarray, slots: np.ndarray, hashes: np.ndarray, i: int) -> None:
    """Start loading the memory that the look-ups after `hashes[i]` will need.

    A look-up reads a slot and then a key, so the slot is fetched twice as far ahead as the key.
    """
    if i + 2 * _LOOKAHEAD < len(hashes):
        mask = len(slots) - 1
        prefetch(slots, np.int64(hashes[i + 2 * _LOOKAHEAD]) & mask)
        prefetch(keys, slots[np.int64(hashes[i + _LOOKAHEAD]) & mask])


@kernel
def insert_keys(keys: np.ndarray, slots: np.ndarray) -> None:
    """Enter all `keys`, which are distinct, in the empty `slots`."""
    for term in range(len(keys)):
        slots[_probe(keys, slots, keys[term])] = term


@kernel
def look_up(keys: np.ndarray, slots: np.ndarray, hashes: np.ndarray, terms: np.ndarray) -> None:
    """Fill `terms` with the term number of each hash, or −1 if the table lacks it."""
    for i in range(len(hashes)):
        _prefetch_slots(keys, slots, hashes, i)
        terms[i] = slots[_probe(keys, slots, hashes[i])]


@kernel
def count_rows(
    keys: np.ndarray,
    slots: np.ndarray,
    size: int,
    hashes: np.ndarray,
    offsets: np.ndarray,
    first_row: int,
    row_counts: np.ndarray,
    is_new: np.ndarray,
    is_first: np.ndarray,
) -> None:
    """Count the rows that contain each term, adding new terms to the hash table.

    Parameters
    ----------
    keys, slots, size
        A hash table of `size` terms, with room for all the `hashes`.
    hashes, offsets : ndarray
        The terms of some rows, and their row offsets.
    first_row : int
        The number of the first of these rows. It is positive, and above that of any earlier row,
        unless this is a further piece of that row.
    row_counts : ndarray of shape (len(keys), 2)
        For each term, the number of rows that contain it and the last of those. It is updated.
    is_new : ndarray of shape (len(hashes),)
        Set to True at the first occurrence of each new term.
    is_first : ndarray of shape (len(hashes),)
        Filled with whether each occurrence is the first of its term in its row.
    """
    for row in range(len(offsets) - 1):
        for i in range(offsets[row], offsets[row + 1]):
            _prefetch_slots(keys, slots, hashes, i)
            slot = _probe(keys, slots, hashes[i])
            if slots[slot] < 0:
                slots[slot], keys[size], is_new[i] = size, hashes[i], True
                size += 1
            term = slots[slot]
            is_first[i] = first = row_counts[term, 1] != first_row + row
            row_counts[term, 0] += first
            row_counts[term, 1] = first_row + row


@kernel
def tally(terms: np.ndarray, tf: np.ndarray) -> np.ndarray:
    """Add the occurrences of known `terms` to `tf`. Return those that were at 0, in order."""
    new_terms, size = np.empty_like(terms), 0
    for term in terms:
        if term >= 0:
            new_terms[size] = term
            size += tf[term] == 0
            tf[term] += 1
    return new_terms[:size].copy()


@kernel
def weigh(
    terms: np.ndarray,
    repeats: np.ndarray,
    offsets: np.ndarray,
    idf: np.ndarray,
    unknown_idf: float,
    counts: bool,
    tf: np.ndarray,
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
) -> None:
    """Fill a CSR matrix with TF-IDF rows, in which each group of terms has the same length.

    Parameters
    ----------
    terms : ndarray
        The feature index of each occurrence of a term, or −1 for an unknown term.
    repeats : ndarray
        The number of occurrences that each of `terms` stands for. Empty if each stands for one.
    offsets : ndarray of shape (n_groups, n_rows + 1)
        The row offsets into `terms` of each group, which is one text column and kind of n-gram.
    idf : ndarray of shape (n_features,)
        The inverse document frequencies.
    unknown_idf : float
        The weight with which an unknown term counts towards its group's length.
    counts : bool
        Whether to write raw counts instead.
    tf : ndarray of shape (n_features,)
        Scratch space, which holds zeros before and after.
    data, indices, indptr : ndarray
        The matrix to fill.
    """
    size = 0
    for row in range(offsets.shape[1] - 1):
        n_groups = 0
        for group in range(len(offsets)):
            start, n_unknown = size, 0
            for i in range(offsets[group, row], offsets[group, row + 1]):
                term = terms[i]
                if term >= 0:
                    indices[size] = term
                    size += tf[term] == 0  # keep the index only at its first occurrence
                    tf[term] += repeats[i] if len(repeats) else 1
                else:
                    n_unknown += 1
            if counts:
                for i in range(start, size):
                    data[i], tf[indices[i]] = tf[indices[i]], 0
                continue
            squares = n_unknown * unknown_idf**2
            for i in range(start, size):
                term = indices[i]
                weight = idf[term] * (1.0 + np.log(tf[term]) if tf[term] > 1 else 1.0)
                data[i], tf[term] = weight, 0
                squares += weight * weight
            for i in range(start, size):
                data[i] *= 1.0 / np.sqrt(squares)
            n_groups += squares > 0
        if not counts:
            for i in range(indptr[row], size):
                data[i] *= 1.0 / np.sqrt(n_groups)
        indptr[row + 1] = size
