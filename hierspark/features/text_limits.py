"""The limits on the size of a text, and the cutting of batches and texts that bounds memory."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_TEXT_BYTES = 64_000_000  # of one cell, in UTF-8
MAX_TERM_BYTES = 10_000  # a longer word or word n-gram does not enter a vocabulary
MAX_UNBROKEN_BYTES = 1 << 20  # a text is cut after this many, even inside a word
BATCH_BYTES = 8 << 20  # the features of a batch can take ten times its text

TEXT_TOO_LONG = f"holds a text of more than {MAX_TEXT_BYTES // 10**6} MB, which is the limit."

# Characters before which a cut changes neither the normal form nor the words: ASCII other than
# letters and digits, and the ideographic space, commas and full stop.
_BREAK = re.compile(rb"[\x00-/:-@\[-`{-\x7f]|\xe3\x80[\x80-\x82]|\xef\xbc\x8c")
_CHARACTER_START = re.compile(rb"[^\x80-\xbf]|(?<=[\x80-\xbf]{3})|\Z")


def bounded_slices(columns: Sequence[pa.Array], max_rows: int) -> Iterator[list[pa.Array]]:
    """Cut a batch into slices of at most `max_rows` rows and `BATCH_BYTES` of text, or one row."""
    if len(columns[0]) == 1:
        yield list(columns)
        return
    sizes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if column.type in (pa.string(), pa.large_string()):
            sizes += pc.binary_length(column).fill_null(0).to_numpy()
    offsets, start = np.append(0, np.cumsum(sizes)), 0
    while start < len(sizes):
        stop = int(np.searchsorted(offsets, offsets[start] + BATCH_BYTES, "right")) - 1
        stop = min(max(stop, start + 1), start + max_rows)
        yield [column[start:stop] for column in columns]
        start = stop


def cut_between_words(text: pa.Buffer, min_bytes: int) -> Iterator[pa.Array]:
    """Cut UTF-8 text at the first break after each `min_bytes`, into arrays of one string."""
    view, start = memoryview(text), 0
    while start < len(view):
        last = min(start + MAX_UNBROKEN_BYTES, len(view))
        cut = _BREAK.search(view, start + min_bytes, last) or _CHARACTER_START.search(view, last)
        assert cut is not None
        offsets = pa.py_buffer(np.array([start, cut.start()], np.int64))
        yield pa.LargeStringArray.from_buffers(1, offsets, text)
        start = cut.start()
