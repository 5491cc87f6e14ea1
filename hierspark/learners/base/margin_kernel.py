"""Sparse weights laid out so that one look-up of a feature serves a whole family."""

from typing import NamedTuple

import numpy as np

from hierspark.compute.jit import kernel
from hierspark.compute.lanes import prefetch


class Tables(NamedTuple):
    """A hash table of features for each family.

    Family f's classifiers are ``offsets[f]:offsets[f + 1]``, and its table is the rows
    ``table_offsets[f]:table_offsets[f + 1]`` of `table`. A row there is (feature + 1, start), with
    0 first if it is free. From its start to the next row's lie the `sibling` and `weight` of each
    classifier that uses the feature.
    """

    offsets: np.ndarray
    table_offsets: np.ndarray
    table: np.ndarray
    sibling: np.ndarray
    weight: np.ndarray


@kernel
def _home(first: int, size: int, feature: int) -> int:
    """The row at which the search for `feature` starts."""
    return first + ((feature * 0x9E3779B1 & 0xFFFFFFFF) * size >> 32)


@kernel
def _find(table: np.ndarray, first: int, size: int, feature: int) -> int:
    """The row that holds `feature`, or else the free row where it belongs."""
    row = _home(first, size, feature)
    while table[row, 0] != 0 and table[row, 0] != feature + 1:
        row = row + 1 if row + 1 < first + size else first
    return row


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
def regroup(tables: Tables, starts: np.ndarray) -> None:
    """Fill `table`, and sort each family's weights by it, in place.

    `sibling` and `weight` arrive as the indices and data of a CSR row for each classifier.
    """
    offsets, table_offsets, table, sibling, weight = tables
    for f in range(len(offsets) - 1):
        first, size = table_offsets[f], table_offsets[f + 1] - table_offsets[f]
        begin, end = starts[offsets[f]], starts[offsets[f + 1]]
        rows, values = sibling[begin:end].copy(), weight[begin:end].copy()
        for at, feature in enumerate(rows):
            row = _find(table, first, size, feature)
            table[row, 0], rows[at] = feature + 1, row - first
            table[row, 1] += 1
        stop = begin
        for row in range(first, first + size):
            stop += table[row, 1]
            table[row, 1] = stop
        for classifier in range(offsets[f], offsets[f + 1]):
            for at in range(starts[classifier] - begin, starts[classifier + 1] - begin):
                table[first + rows[at], 1] -= 1
                place = table[first + rows[at], 1]
                sibling[place], weight[place] = classifier - offsets[f], values[at]
    table[-1, 1] = len(weight)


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
    """Add w·x for each pair of a row and a family to its run of `out`, taking pairs in `order`.

    A large model misses the cache at every look-up, so each loop fetches ahead for the next.
    """
    _, table_offsets, table, sibling, weight = tables
    found = np.empty(np.diff(starts).max() if len(order) else 0, np.int64)
    for pair in order:
        first = table_offsets[families[pair]]
        size, run = table_offsets[families[pair] + 1] - first, np.uint64(bounds[pair])
        if size == 1:
            continue
        own = slice(starts[rows[pair]], starts[rows[pair] + 1])
        for feature in features[own]:
            prefetch(table, _home(first, size, feature))
        for entry, feature in enumerate(features[own]):
            found[entry] = row = _find(table, first, size, feature)
            prefetch(sibling, table[row, 1])
            prefetch(weight, table[row, 1])
        for entry, value in enumerate(values[own]):
            row = found[entry]
            for at in range(np.uint64(table[row, 1]), np.uint64(table[row + 1, 1])):
                out[run + sibling[at]] += weight[at] * value
