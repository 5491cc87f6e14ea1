"""Lines of ``label index:value ...``, as LIBSVM and the LSHTC challenges write them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.errors import InputError

_VALUE = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LABELS, _ENTRY = r"[^\s,]+(?:\s*,\s*[^\s,]+)*", rf"(?:^|\s+)\d{{1,10}}:{_VALUE}"
_LINE = rf"^(?P<labels>{_LABELS})??(?:\s+qid:\d+)?(?P<entries>(?:{_ENTRY})*)$"
# Blank; the heading of an LSHTC file; or rows, features and labels, as extreme classification has.
_NO_ROW = r"^(|Data|\d+ \d+ \d+)$"


def is_libsvm(head: str) -> bool:
    """Whether most of the first lines end in ``index:value``, after a space."""
    lines = [line for each in head.splitlines()[:50] if (line := each.partition("#")[0].strip())]
    ends = [re.search(rf"\s\d+:{_VALUE}$", line[-100:]) for line in lines]
    is_table = (
        bool(lines)
        and not ends[0]
        and not re.match(_NO_ROW, lines[0])
        and re.search(r"[,;\t]|^\D*$", lines[0])
    )
    return not is_table and 2 * sum(map(bool, ends)) >= len(lines) > 0


def read_libsvm(lines: pa.Array) -> tuple[np.ndarray, pa.Array, sparse.csr_matrix]:
    """Which lines are rows, their lists of labels, and their features, numbered as written."""
    text = pc.utf8_trim(pc.replace_substring_regex(lines, r"(^|\s)#.*", ""), " \t\r\n\ufeff\x1a")
    is_row = pc.invert(pc.match_substring_regex(text, _NO_ROW))
    text = text.filter(is_row)
    is_entry_first = pc.match_substring_regex(text, rf"^\d+:{_VALUE}(\s|$)")
    parts = pc.extract_regex(text, _LINE)
    if parts.null_count:
        raise InputError(
            f"The line {text.filter(parts.is_null())[0].as_py()[:80]!r} is not of the form "
            "'label index:value index:value'. Join several labels with commas."
        )
    labels = pc.split_pattern_regex(
        pc.if_else(is_entry_first, None, parts.field("labels")), r"\s*,\s*"
    )
    entries = pc.utf8_trim_whitespace(parts.field("entries"))
    tokens = pc.ascii_split_whitespace(pc.if_else(pc.equal(entries, ""), None, entries))
    numbers = pc.split_pattern(tokens.flatten(), ":").flatten()
    values = pc.utf8_ltrim(numbers, "+").cast(pa.float64()).to_numpy()
    if (width := int(values[::2].max(initial=0)) + 1) >= 2**31:
        raise InputError(f"The feature index {width - 1} is over 2^31 - 2. Renumber the features.")
    offsets = np.append(0, np.cumsum(tokens.value_lengths().fill_null(0)))
    features = sparse.csr_matrix(
        (values[1::2].copy(), values[::2].astype(np.int32), offsets), (len(text), width)
    )
    features.sum_duplicates()
    return np.flatnonzero(is_row.to_numpy(zero_copy_only=False)), labels, features
