"""Compiled loops that compute the margins of sparse linear classifiers.

The classifiers of a *sibling group* are always scored together. Their weights are laid out so that
one look-up of a feature, in the group's hash table, finds that feature's weight in all of them.
"""

from typing import NamedTuple

import numpy as np

from hierspark.compute.jit import kernel
from hierspark.compute.lanes import prefetch


class Tables(NamedTuple):
    """A hash table of features, with linear probing, for each sibling group.

    Attributes
    ----------
    offsets : ndarray of shape (n_groups + 1,)
        The classifiers of group g are ``offsets[g]:offsets[g + 1]``.
    table_offsets : ndarray of shape (n_groups + 1,)
        The hash table of group g is ``table[table_offsets[g]:table_offsets[g + 1]]``.
    table : ndarray of shape (n_slots + 1, 2)
        For each slot, its feature + 1 (0 if the slot is free), and where its entries start in
        `sibling` and `weight`. They end where those of the next slot start.
    sibling : ndarray of shape (n_weights,)
        Each entry's classifier, counted from the start of its group.
    weight : ndarray of shape (n_weights,)
        That classifier's weight for the slot's feature.
    """

    offsets: np.ndarray
    table_offsets: np.ndarray
    table: np.ndarray
    sibling: np.ndarray
    weight: np.ndarray


@kernel
def _hash_slot(first: int, size: int, feature: int) -> int:
    """Hash `feature` to one of the `size` slots that start at `first`."""
    return first + ((feature * 0x9E3779B1 & 0xFFFFFFFF) * size >> 32)


@kernel
def _find_slot(table: np.ndarray, first: int, size: int, feature: int) -> int:
    """Find the slot that holds `feature`, or else the free slot where it belongs."""
    slot = _hash_slot(first, size, feature)
    while table[slot, 0] != 0 and table[slot, 0] != feature + 1:
        slot = slot + 1 if slot + 1 < first + size else first
    return slot


@kernel
def count_features(
    offsets: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    last_group: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to `counts` the number of distinct features that each sibling group uses.

    `indptr` and `indices` are those of the CSR weights. `last_group` is scratch space that holds
    −1 for every feature.
    """
    for group in range(len(counts)):
        for feature in indices[indptr[offsets[group]] : indptr[offsets[group + 1]]]:
            counts[group] += last_group[feature] != group
            last_group[feature] = group


@kernel
def fill_tables(tables: Tables, indptr: np.ndarray, slots: np.ndarray, values: np.ndarray) -> None:
    """Fill the empty hash tables, and sort each group's weights by slot, in place.

    On entry, ``tables.sibling`` and ``tables.weight`` hold the indices and data of a CSR matrix
    with a row for each classifier, and `indptr` bounds its rows. `slots` and `values` are scratch
    space for as many of each as the largest group has.
    """
    offsets, table_offsets, table, sibling, weight = tables
    for group in range(len(offsets) - 1):
        first, size = table_offsets[group], table_offsets[group + 1] - table_offsets[group]
        begin, end = indptr[offsets[group]], indptr[offsets[group + 1]]
        # A counting sort. First note each entry's slot and value, and count the slot.
        for entry in range(end - begin):
            feature, values[entry] = sibling[begin + entry], weight[begin + entry]
            slot = _find_slot(table, first, size, feature)
            table[slot, 0], slots[entry] = feature + 1, slot - first
            table[slot, 1] += 1
        # Turn each count into the end of the slot's entries.
        stop = begin
        for slot in range(first, first + size):
            stop += table[slot, 1]
            table[slot, 1] = stop
        # Fill each slot from its end, which leaves its start in the table.
        for classifier in range(offsets[group], offsets[group + 1]):
            for entry in range(indptr[classifier] - begin, indptr[classifier + 1] - begin):
                table[first + slots[entry], 1] -= 1
                position = table[first + slots[entry], 1]
                sibling[position], weight[position] = classifier - offsets[group], values[entry]
    table[-1, 1] = len(weight)


@kernel
def add_margins(
    tables: Tables,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add w·x to `out` for pairs of a row and a sibling group.

    A large model misses the cache at every look-up, so each loop prefetches for the next one.

    Parameters
    ----------
    tables : Tables
        The weights.
    indptr, indices, values : ndarray
        The features x, as the arrays of a CSR matrix.
    rows, groups : ndarray of shape (n_pairs,)
        The pairs.
    order : ndarray of shape (n_pairs,)
        The order in which to visit them.
    bounds : ndarray of shape (n_pairs + 1,)
        The margins of pair k go to ``out[bounds[k]:bounds[k + 1]]``.
    slots : ndarray
        Scratch space, as long as the longest row.
    out : ndarray
        The margins, changed in place.
    """
    _, table_offsets, table, sibling, weight = tables
    for pair in order:
        first = table_offsets[groups[pair]]
        size = table_offsets[groups[pair] + 1] - first
        if size == 1:  # the group has no weights
            continue
        out_start = np.uint64(bounds[pair])
        start, stop = np.uint64(indptr[rows[pair]]), np.uint64(indptr[rows[pair] + 1])
        for entry in range(start, stop):
            prefetch(table, _hash_slot(first, size, indices[entry]))
        for entry in range(start, stop):
            slots[entry - start] = slot = _find_slot(table, first, size, indices[entry])
            prefetch(sibling, table[slot, 1])
            prefetch(weight, table[slot, 1])
        for entry in range(start, stop):
            slot, value = slots[entry - start], values[entry]
            for position in range(np.uint64(table[slot, 1]), np.uint64(table[slot + 1, 1])):
                out[out_start + sibling[position]] += weight[position] * value
