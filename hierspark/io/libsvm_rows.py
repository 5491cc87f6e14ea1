"""Parsing lines of `label index:value ...`, as LIBSVM and the LSHTC challenges write them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.errors import InputError

_VALUE = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LABELS = r"[^\s,]+(?:\s*,\s*[^\s,]+)*"
_ENTRY = rf"(?:^|\s+)\d{{1,10}}:{_VALUE}"
_LINE = rf"^(?P<labels>{_LABELS})??(?:\s+qid:\d+)?(?P<entries>(?:{_ENTRY})*)$"
# Lines that are no rows: a blank one, the heading of an LSHTC file, and the numbers of rows,
# features and labels that start a file of the Extreme Classification Repository.
_NO_ROW = r"^(|Data|\d+ \d+ \d+)$"


def is_libsvm(head: str) -> bool:
    """Return whether at least half of the first lines end in a space and `index:value`."""
    uncommented = (line.partition("#")[0].strip() for line in head.splitlines()[:50])
    if not (lines := list(filter(None, uncommented))):
        return False
    ends_in_entry = [bool(re.search(rf"\s\d+:{_VALUE}$", line[-100:])) for line in lines]
    # The last column of a table may hold times such as 12:30, but its header does not.
    may_be_header = not ends_in_entry[0] and not re.match(_NO_ROW, lines[0])
    if may_be_header and re.search(r"[,;\t]|^\D*$", lines[0]):
        return False
    return 2 * sum(ends_in_entry) >= len(lines)


def read_libsvm(lines: pa.Array) -> tuple[np.ndarray, pa.Array, sparse.csr_matrix]:
    """Parse an array of lines.

    Returns
    -------
    indices : ndarray of shape (n_rows,)
        The lines that are rows, rather than comments, headings or blanks.
    labels : pyarrow.ListArray
        The labels of each row, or null if it has none.
    features : csr_matrix of shape (n_rows, largest index + 1)
        The features, at the indices that the file gives them.
    """
    text = pc.utf8_trim(pc.replace_substring_regex(lines, r"(^|\s)#.*", ""), " \t\r\n\ufeff\x1a")
    is_row = pc.invert(pc.match_substring_regex(text, _NO_ROW))
    text = text.filter(is_row)
    is_unlabelled = pc.match_substring_regex(text, rf"^\d+:{_VALUE}(\s|$)")
    parts = pc.extract_regex(text, _LINE)
    if parts.null_count:
        raise InputError(
            f"The line {text.filter(parts.is_null())[0].as_py()[:80]!r} is not of the form "
            "'label index:value index:value'. Join several labels with commas."
        )
    labels = pc.split_pattern_regex(
        pc.if_else(is_unlabelled, None, parts.field("labels")), r"\s*,\s*"
    )
    entries = pc.utf8_trim_whitespace(parts.field("entries"))
    tokens = pc.ascii_split_whitespace(pc.if_else(pc.equal(entries, ""), None, entries))
    numbers = pc.split_pattern(tokens.flatten(), ":").flatten()
    indices, values = pc.utf8_ltrim(numbers, "+").cast(pa.float64()).to_numpy().reshape(-1, 2).T
    if (width := int(indices.max(initial=0)) + 1) >= 2**31:
        raise InputError(f"The feature index {width - 1} is over 2^31 - 2. Renumber the features.")
    offsets = np.append(0, np.cumsum(tokens.value_lengths().fill_null(0)))
    features = sparse.csr_matrix(
        (values.copy(), indices.astype(np.int32), offsets), (len(text), width)
    )
    features.sum_duplicates()
    return np.flatnonzero(is_row.to_numpy(zero_copy_only=False)), labels, features
