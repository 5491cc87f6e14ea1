"""Sparse weights laid out so that one look-up of a feature serves a whole family."""

from typing import NamedTuple

import numpy as np

from hierspark.core.jit import kernel


class Tables(NamedTuple):
    """A hash table of features for each family.

    Family f's classifiers are ``offsets[f]:offsets[f + 1]``, and its table is the rows
    ``table_offsets[f]:table_offsets[f + 1]`` of `table`, a power of two in number. A row there is
    (feature + 1, start, stop), with 0 first if it is free; ``start:stop`` selects the `sibling`
    and `weight` of each classifier that uses the feature.
    """

    offsets: np.ndarray
    table_offsets: np.ndarray
    table: np.ndarray
    sibling: np.ndarray
    weight: np.ndarray


@kernel
def _find(table: np.ndarray, first: int, size: int, feature: int) -> int:
    """The row that holds `feature`, or else the free row where it belongs."""
    at = (feature * 0x9E3779B1 >> 16) & (size - 1)
    while table[first + at, 0] != 0 and table[first + at, 0] != feature + 1:
        at = (at + 1) & (size - 1)
    return first + at


@kernel
def count_features(
    offsets: np.ndarray, starts: np.ndarray, features: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """How many distinct features each family uses. `seen` is −1 for every feature."""
    counts = np.zeros(len(offsets) - 1, np.int64)
    for f in range(len(counts)):
        for feature in features[starts[offsets[f]] : starts[offsets[f + 1]]]:
            counts[f] += seen[feature] != f
            seen[feature] = f
    return counts


@kernel
def fill(tables: Tables, starts: np.ndarray, features: np.ndarray, values: np.ndarray) -> None:
    """Regroup each family's weights by feature; they arrive as a CSR row for each classifier."""
    offsets, table_offsets, table, sibling, weight = tables
    for f in range(len(offsets) - 1):
        first, size = table_offsets[f], table_offsets[f + 1] - table_offsets[f]
        for feature in features[starts[offsets[f]] : starts[offsets[f + 1]]]:
            row = _find(table, first, size, feature)
            table[row, 0] = feature + 1
            table[row, 2] += 1
        start = starts[offsets[f]]
        for row in range(first, first + size):
            count = table[row, 2]
            table[row, 1] = table[row, 2] = start
            start += count
        for classifier in range(offsets[f], offsets[f + 1]):
            for entry in range(starts[classifier], starts[classifier + 1]):
                row = _find(table, first, size, features[entry])
                sibling[table[row, 2]] = classifier - offsets[f]
                weight[table[row, 2]] = values[entry]
                table[row, 2] += 1


@kernel
def add_margins(
    tables: Tables,
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    families: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add w·x for each pair of a row and a family to its run of `out`, taking pairs in `order`."""
    _, table_offsets, table, sibling, weight = tables
    for pair in order:
        first = table_offsets[families[pair]]
        size, run = table_offsets[families[pair] + 1] - first, np.uint64(bounds[pair])
        if size == 1:
            continue
        for entry in range(np.uint64(starts[rows[pair]]), np.uint64(starts[rows[pair] + 1])):
            row = _find(table, first, size, features[entry])
            for at in range(np.uint64(table[row, 1]), np.uint64(table[row, 2])):
                out[run + sibling[at]] += weight[at] * values[entry]
